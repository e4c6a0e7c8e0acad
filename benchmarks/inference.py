"""Measure how often a held-out word's trained vector is among the 10 nearest neighbors of its inferred vector.

The words are removed from the model before inference, so neither the transform nor any context uses their vectors.
For a stricter test, pass a text that the model was not trained on.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import glovekit as gk

WINDOW = 15


def sample_contexts(model, arguments):
    """Map random words of medium frequency to random context windows, each of which contains the word once."""
    lines = [model.lookup.tokenize(line) for line in Path(arguments.text).read_text(encoding="utf-8").splitlines()]
    row_by_word = {word: row for row, word in enumerate(model.words)}
    tokens = [token for line in lines for token in (*line, "\n")]
    token_rows = np.fromiter((row_by_word.get(token, len(model)) for token in tokens), np.int32, len(tokens))
    counts = np.bincount(token_rows, minlength=len(model) + 1)[:-1]
    rng = np.random.default_rng(arguments.seed)
    min_count, max_count = arguments.counts
    contexts_by_word = {}
    for row in rng.choice(
        np.flatnonzero((counts >= min_count) & (counts <= max_count)), arguments.words, replace=False
    ):
        word = model.words[row]
        contexts_by_word[word] = []
        for index in rng.choice(np.flatnonzero(token_rows == row), arguments.contexts, replace=False):
            left = " ".join(tokens[max(index - WINDOW, 0) : index]).split("\n")[-1].split()
            right = " ".join(tokens[index + 1 : index + 1 + WINDOW]).split("\n")[0].split()
            left, right = ([token for token in side if token != word] for side in (left, right))
            contexts_by_word[word].append([*left, word, *right])
    return contexts_by_word


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a saved model or a vector file")
    parser.add_argument("text", help="a plain UTF-8 file, to sample contexts from and to fit the transform to")
    parser.add_argument("--words", type=int, default=200, help="the number of held-out words")
    parser.add_argument("--contexts", type=int, default=20, help="the number of contexts of each word")
    parser.add_argument(
        "--counts", type=int, nargs=2, default=(100, 1000), help="the range of their counts in the text"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    model = gk.load(arguments.model)
    contexts_by_word = sample_contexts(model, arguments)
    reduced_model = gk.load(arguments.model, words=[word for word in model if word not in contexts_by_word])

    def report_recall(method, vectors):
        results = model.most_similar_batch(np.array(vectors), 10)
        hits = [word in dict(neighbors) for word, neighbors in zip(contexts_by_word, results, strict=True)]
        print(f"{method:<40} {np.mean(hits):6.1%}")

    def infer_vectors(transform):
        return [
            gk.infer(reduced_model, word, contexts, transform=transform)[word]
            for word, contexts in contexts_by_word.items()
        ]

    word, contexts = next(iter(contexts_by_word.items()))
    start_time = time.perf_counter()
    fitted_transform = gk.infer(reduced_model, word, contexts, corpus=arguments.text).transform
    print(f"Fitted the transform in {time.perf_counter() - start_time:.1f} s")
    print(f"{len(contexts_by_word)} words, {arguments.contexts} contexts each; trained vector among the 10 nearest:")
    report_recall("infer, with the text as corpus", infer_vectors(fitted_transform))
    if reduced_model.word_counts is not None:
        report_recall("infer, from the model alone", infer_vectors(gk.infer(reduced_model, word, contexts).transform))
    documents = [[token for context in contexts for token in context] for contexts in contexts_by_word.values()]
    report_recall("mean of the contexts", reduced_model.embed_batch(documents))
    report_recall("frequency-weighted mean of the contexts", reduced_model.embed_batch(documents, pooling="frequency"))


if __name__ == "__main__":
    main()
