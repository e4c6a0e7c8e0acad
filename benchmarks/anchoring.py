"""Time anchored fitting against mittens 0.2, which must be importable, on the most frequent words of some counts."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from mittens.np_mittens import Mittens

import glovekit as gk

ALPHA = 0.75


def compute_objective(X, parameters, pretrained, anchor, x_max):
    """Return J / 2 plus the anchor penalty, computed identically for both libraries."""
    W, C, bw, bc = (np.asarray(array, float) for array in parameters)
    residuals = (W @ C.T + bw.reshape(-1, 1) + bc.reshape(1, -1))[X > 0] - np.log(X[X > 0])
    drift = (W + C - pretrained.matrix)[pretrained.mask]
    return (np.minimum(X[X > 0] / x_max, 1) ** ALPHA * residuals**2).sum() / 2 + anchor * (drift**2).sum()


def time_call(function, *arguments, **options):
    start_time = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start_time, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path, help="a directory written by glovekit count")
    parser.add_argument("vectors", type=Path, help="the vectors to anchor to")
    parser.add_argument("--words", type=int, default=5000)
    parser.add_argument("--anchor", type=float, default=0.1)
    parser.add_argument("--x-max", type=float, default=100)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    anchor, x_max = arguments.anchor, arguments.x_max

    counts, init = gk.load(arguments.counts), gk.load(arguments.vectors)
    words = counts.words[: arguments.words]
    X = counts.to_scipy()[: len(words), : len(words)].toarray()
    pretrained = init.embedding_matrix(words)
    anchors = {word: init[word] for word in words if word in init}
    print(f"{len(words):,} words, {len(anchors):,} anchored, {np.count_nonzero(X):,} nonzero entries, dim {init.dim}")

    peers = [
        Mittens(n=init.dim, mittens=anchor, xmax=x_max, alpha=ALPHA, display_progress=0) for _ in range(arguments.runs)
    ]
    peer_seconds = statistics.median(time_call(peer.fit, X, words, anchors)[0] for peer in peers)
    peer_objective = min(
        compute_objective(X, (peer.W, peer.C, peer.bw, peer.bc), pretrained, anchor, x_max) for peer in peers
    )
    print(f"mittens, 100 iterations: {peer_seconds:.1f} s, objective {peer_objective:,.0f}")

    options = {"words": words, "init": init, "anchor": anchor, "x_max": x_max, "alpha": ALPHA}
    # This compiles the kernels, if that has not happened yet.
    gk.fit(X, epochs=1, **options)
    for epochs in (1, 2, 3, 5, 10, None):
        runs = [time_call(gk.fit, X, epochs=epochs, **options) for _ in range(5)]
        seconds, vectors = statistics.median(seconds for seconds, _ in runs), runs[0][1]
        value = compute_objective(X, vectors.training.parameters, pretrained, anchor, x_max)
        print(
            f"glovekit, {len(vectors.losses):>2} epochs: {seconds:.2f} s, {peer_seconds / seconds:.0f} times as fast, "
            f"objective {value:,.0f} ({'reached' if value <= peer_objective else 'not reached'})"
        )


if __name__ == "__main__":
    main()
