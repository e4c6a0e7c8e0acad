"""Time loading a fastText model and building vectors for unknown words against gensim, and time add_subwords.

    python benchmarks/subwords.py model.bin --vectors glove.6B.50d.txt

The unknown words join the first half of one word to the second half of another.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
from gensim.models.fasttext import load_facebook_vectors
from vector_files import check_equal_vectors, compare_times

import glovekit as gk


def generate_unknown_words(vectors, word_count):
    rng, words = random.Random(0), set()
    known_words = [word.lower() for word in vectors.words if word.isascii() and word.isalpha()]
    while len(words) < word_count:
        first, second = rng.sample(known_words, 2)
        if (word := first[: len(first) // 2 + 1] + second[len(second) // 2 :]) not in vectors:
            words.add(word)
    return rng.sample(sorted(words), word_count)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, help="a fastText .bin file of English")
    parser.add_argument("--vectors", type=Path, help="vectors to pass to add_subwords; by default the model's")
    parser.add_argument("--words", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    path, runs = arguments.model, arguments.runs

    print(f"{'seconds':<13} {'glovekit':>8} {'gensim':>8} {'ratio':>7} {'first call':>11}")
    imported, gensim_vectors = compare_times(
        "load", lambda: gk.load(path), lambda: load_facebook_vectors(str(path)), runs
    )
    check_equal_vectors(imported, gensim_vectors)
    words = generate_unknown_words(imported, arguments.words)
    embedding, expected = compare_times(
        "unknown words", lambda: imported.embedding_matrix(words), lambda: gensim_vectors[words], runs
    )
    if not np.array_equal(embedding.matrix, expected):
        raise SystemExit("The two libraries disagree on the vectors of the unknown words.")

    vectors = gk.load(arguments.vectors) if arguments.vectors else imported
    start_time = time.perf_counter()
    fitted = gk.add_subwords(vectors)
    seconds = time.perf_counter() - start_time
    compare_times("fitted table", lambda: fitted.embedding_matrix(words), lambda: gensim_vectors[words], runs)
    print(f"add_subwords took {seconds:.2f} s for {len(vectors):,} words with {vectors.dim} dimensions.")


if __name__ == "__main__":
    main()
