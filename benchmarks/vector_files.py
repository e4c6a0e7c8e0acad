"""Time loading and writing vector files against gensim.

    python benchmarks/vector_files.py glove.6B.50d.txt

The file is GloVe text without a header. The runs of the two libraries are interleaved, and the ratios are of medians.
"""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gensim.models import KeyedVectors

import glovekit as gk


def compare_times(task, run_glovekit, run_gensim, runs):
    """Print the median seconds of the two functions, and return their last results."""
    seconds, results = ([], []), [None, None]
    for _ in range(runs):
        for index, function in enumerate((run_glovekit, run_gensim)):
            # Free the previous result before the timed call.
            results[index] = None
            start_time = time.perf_counter()
            results[index] = function()
            seconds[index].append(time.perf_counter() - start_time)
    glovekit_seconds, gensim_seconds = map(statistics.median, seconds)
    speedup, first_seconds = gensim_seconds / glovekit_seconds, seconds[0][0]
    print(f"{task:<13} {glovekit_seconds:8.2f} {gensim_seconds:8.2f} {speedup:7.1f} {first_seconds:11.2f}", flush=True)
    return results


def check_equal_vectors(vectors, gensim_vectors):
    if vectors.words != gensim_vectors.index_to_key or not np.array_equal(vectors.matrix, gensim_vectors.vectors):
        raise SystemExit("The two libraries disagree on the words or the values.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("vectors", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    path, runs, load_gensim = arguments.vectors, arguments.runs, KeyedVectors.load_word2vec_format

    print(f"{'seconds':<13} {'glovekit':>8} {'gensim':>8} {'ratio':>7} {'first call':>11}")
    vectors, gensim_vectors = compare_times(
        "load text", lambda: gk.load(path), lambda: load_gensim(path, no_header=True), runs
    )
    check_equal_vectors(vectors, gensim_vectors)
    with TemporaryDirectory() as directory:
        for kind, extension in (("text", ".vec"), ("binary", ".bin")):
            glovekit_file, gensim_file = (f"{directory}/{library}{extension}" for library in ("glovekit", "gensim"))
            compare_times(
                f"write {kind}",
                lambda file=glovekit_file: gk.export(vectors, file, overwrite=True),
                lambda file=gensim_file: gensim_vectors.save_word2vec_format(file, binary=file.endswith(".bin")),
                runs,
            )
            check_equal_vectors(gk.load(glovekit_file), gensim_vectors)
        check_equal_vectors(
            *compare_times(
                "load binary", lambda: gk.load(gensim_file), lambda: load_gensim(glovekit_file, binary=True), runs
            )
        )


if __name__ == "__main__":
    main()
