"""Time queries and the analogy set against gensim in one process, and compare their results."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

import glovekit as gk


def time_interleaved(functions, rounds):
    """Return each function's median seconds and last result. Interleaving exposes all to the same machine load."""
    seconds, results = [[] for _ in functions], [None] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            start_time = time.perf_counter()
            results[index] = function()
            seconds[index].append(time.perf_counter() - start_time)
    return [statistics.median(times) for times in seconds], results


def print_comparison(task, seconds, note):
    glovekit_seconds, gensim_seconds = seconds
    print(
        f"{task:<22} glovekit {glovekit_seconds:8.4f} s   gensim {gensim_seconds:8.4f} s   "
        f"{gensim_seconds / glovekit_seconds:5.2f} times as fast   {note}"
    )


def time_neighbors(vectors, gensim_vectors, rounds):
    words = [vectors.words[row] for row in np.random.default_rng(0).integers(len(vectors), size=1000)]
    # The first query of each library builds its caches.
    vectors.most_similar(words[0])
    gensim_vectors.most_similar(words[0])
    single_query_seconds = [
        time_interleaved([partial(model.most_similar, word) for model in (vectors, gensim_vectors)], 1)[0]
        for word in words[:300]
    ]
    print_comparison("one query", np.median(single_query_seconds, axis=0), "")
    seconds, results = time_interleaved(
        [lambda: vectors.most_similar_batch(words), lambda: [*map(gensim_vectors.most_similar, words)]], rounds
    )
    match_count = sum(
        dict(glovekit_result).keys() == dict(gensim_result).keys()
        for glovekit_result, gensim_result in zip(*results, strict=True)
    )
    print_comparison("1,000 queries", seconds, f"{match_count} with the same ten words")


def time_analogies(vectors, gensim_vectors, path, rounds):
    functions = [
        lambda: gk.evaluate(vectors, path)[path.name].score,
        lambda: gensim_vectors.evaluate_word_analogies(path, restrict_vocab=len(vectors))[0],
    ]
    seconds, (glovekit_result, gensim_result) = time_interleaved(functions, rounds)
    print_comparison("the analogy set", seconds, f"{glovekit_result:.2%} and {gensim_result:.2%} correct")


def time_command(vectors):
    with tempfile.TemporaryDirectory() as directory:
        vectors.save(Path(directory, "model"))
        command = [sys.executable, "-m", "glovekit", "similar", Path(directory, "model"), vectors.words[-1]]
        (seconds,), _ = time_interleaved([lambda: subprocess.run(command, check=True, capture_output=True)], 9)
    print(f"{'glovekit similar':<22} {seconds:.3f} s for the entire process, on {len(vectors):,} words")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="a vector file, such as glove.6B.50d.txt")
    parser.add_argument("--analogies", type=Path, help="questions-words.txt; gensim takes a minute per round on it")
    parser.add_argument("--pairs", type=Path, help="word pairs to score, such as EN-WS-353-ALL.txt")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    vectors = gk.load(arguments.vectors)
    gensim_vectors = KeyedVectors(vectors.dim)
    gensim_vectors.add_vectors(vectors.words, vectors.matrix)
    time_neighbors(vectors, gensim_vectors, arguments.rounds)
    time_command(vectors)
    if arguments.pairs:
        glovekit_result = gk.evaluate(vectors, arguments.pairs)[arguments.pairs.name].score
        gensim_result = gensim_vectors.evaluate_word_pairs(arguments.pairs, restrict_vocab=len(vectors))[1][0]
        print(f"{'word pairs':<22} Spearman {100 * glovekit_result:.2f}, and {100 * gensim_result:.2f} in gensim")
    if arguments.analogies:
        time_analogies(vectors, gensim_vectors, arguments.analogies, arguments.rounds)


if __name__ == "__main__":
    main()
