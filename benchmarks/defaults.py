"""Compare the defaults with nearby settings, on the first 10 thousand, 1 million and all tokens of a corpus.

    python benchmarks/defaults.py CORPUS --sets DIRECTORY --reference VECTORS

Evaluation sets hardly cover a small corpus, so there is also "agreement": the mean cosine x 100, in the centered
reference vectors, between each of a model's most frequent words and its five nearest neighbors among them.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from training import PAIRS, compute_scores

import glovekit as gk


def read_first_tokens(corpus, token_count):
    with corpus.open(encoding="utf-8") as lines:
        for line in lines:
            words = line.split()[:token_count]
            yield words
            if (token_count := token_count - len(words)) == 0:
                return


def compute_agreement(vectors, reference):
    word_counts = zip(vectors.words, vectors.word_counts, strict=True)
    words = [word for word, count in word_counts if count >= 5 and (reference.find(word) or 0) > 100][:3000]
    nearest = gk.WordVectors(words, vectors.embedding_matrix(words).matrix).most_similar_batch(words, 5)
    pairs = [(word, neighbor.word) for word, neighbors in zip(words, nearest, strict=True) for neighbor in neighbors]
    return 100 * reference.similarity_batch(pairs).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--sets", type=Path, required=True, help=f"a directory with the analogies and {', '.join(PAIRS)}"
    )
    parser.add_argument("--reference", required=True, help="vectors from a far larger corpus, most frequent word first")
    options = parser.parse_args()
    reference = gk.load(options.reference, limit=10_000)
    reference = gk.WordVectors(reference.words, reference.matrix - reference.matrix.mean(axis=0))
    warnings.simplefilter("ignore", gk.GlovekitWarning)

    for token_count in (10_000, 1_000_000, None):
        counts = gk.count(read_first_tokens(options.corpus, token_count) if token_count else options.corpus)
        defaults = gk.fit(counts, dim=1).settings
        x_max, rate, epochs = defaults["x_max"], defaults["learning_rate"], defaults["epochs"]
        print(f"\n{defaults['tokens']:,} tokens: x_max {x_max}, learning_rate {rate}, epochs {epochs}")
        print(f"{'':<16}agreement  analogy  similarity")
        for name, overrides in {
            "defaults": {},
            "x_max / 4": {"x_max": x_max / 4},
            "x_max x 4": {"x_max": x_max * 4},
            "rate / 3": {"learning_rate": rate / 3},
            "rate x 2": {"learning_rate": rate * 2},
            "epochs / 3": {"epochs": epochs // 3},
            "epochs x 3": {"epochs": epochs * 3},
            "100 and 0.05": {"x_max": 100, "learning_rate": 0.05, "epochs": 25},
        }.items():
            vectors = gk.fit(counts, **{"epochs": epochs, **overrides})
            analogy, similarity = compute_scores(vectors, options.sets) if token_count != 10_000 else (np.nan, np.nan)
            print(f"{name:<16}{compute_agreement(vectors, reference):9.1f}{analogy:9.1f}{similarity:12.1f}", flush=True)


if __name__ == "__main__":
    main()
