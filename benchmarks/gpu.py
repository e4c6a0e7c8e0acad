"""Fit the same counts on the CPU and on the GPU, time both, and fail if the GPU's loss is more than 2% higher."""

import argparse
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

import glovekit as gk
from glovekit.config import FitSettings
from glovekit.runtime import resources
from glovekit.runtime.budget import Workspace
from glovekit.training import devices
from glovekit.training.hyperparameters import choose_hyperparameters
from glovekit.training.objectives import OBJECTIVE_TYPES
from glovekit.training.schedule import LearningRateSchedule, plan_epoch
from glovekit.training.tiling import build_tiles

MAX_LOSS_EXCESS = 0.02
LINE_TOKENS, TOPIC_COUNT, FREQUENT_WORD_COUNT = 100, 300, 200


def generate_lines(token_count, word_count):
    """Zipf's law makes some rows contended. Each line favors the words of one topic, so there is structure to fit."""
    generator = np.random.default_rng(0)
    for _ in range(-(-token_count // LINE_TOKENS)):
        ranks = np.exp(generator.random(LINE_TOKENS) * np.log(word_count + 1)).astype(int)
        is_topical = (ranks > FREQUENT_WORD_COUNT) & (generator.random(LINE_TOKENS) < 0.5)
        ranks[is_topical] += (generator.integers(TOPIC_COUNT) - ranks[is_topical]) % TOPIC_COUNT
        yield " ".join(f"w{rank}" for rank in ranks.tolist())


def count_updates_by_epoch(counts, options):
    """Yield the number of sampled entries of each epoch."""
    hyperparameters = choose_hyperparameters(counts.matrix, FitSettings(**options))
    tiles = build_tiles(counts.matrix, hyperparameters, Workspace(), row_major=hyperparameters.device == "cuda")
    schedule = LearningRateSchedule.from_epochs(hyperparameters.epochs)
    for epoch in range(hyperparameters.epochs):
        yield sum(
            int(np.diff(row_block.offsets[tiles.get_sampled_buckets(training_pass.phase)]).sum())
            for training_pass in plan_epoch(tiles, epoch, schedule, hyperparameters.seed)
            for row_block in tiles.row_blocks
        )


def measure_fit(counts, **options):
    """Return the loss, the updates per second after the first epoch (which compiles), and the total seconds."""
    seconds, start_time = [], time.perf_counter()
    loss = gk.fit(counts, on_epoch=lambda epoch: seconds.append(epoch.seconds), **options).loss
    total_seconds = time.perf_counter() - start_time
    return loss, sum(list(count_updates_by_epoch(counts, options))[1:]) / sum(seconds[1:]), total_seconds


def use_reference_kernels():
    """Replace the kernels with the tests' references, in which every update in flight on an H100 is stale."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import pytest

    from support import cuda_reference

    cuda_reference.simulate_gpu(pytest.MonkeyPatch())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?", help="text to count; by default a synthetic corpus")
    parser.add_argument("--tokens", type=int, default=30_000_000, help="the token count of the synthetic corpus")
    parser.add_argument("--words", type=int, default=100_000, help="the vocabulary size of the synthetic corpus")
    parser.add_argument("--dims", type=int, nargs="+", default=[50, 300])
    parser.add_argument("--objectives", nargs="+", default=["glove", "pmi"])
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--simulate", action="store_true", help="check the loss with no GPU; needs the test extra")
    arguments = parser.parse_args()
    if arguments.epochs is not None and arguments.epochs < 2:
        parser.error("--epochs must be at least 2, as the first is not timed")

    if arguments.simulate:
        use_reference_kernels()
    devices.require_device("cuda")
    from glovekit.training.cuda.gpu import Gpu

    counts = gk.count(arguments.corpus or generate_lines(arguments.tokens, arguments.words))
    print(f"{len(counts.words):,} words, {counts.nnz:,} nonzero entries")
    print(f"{resources.count_cores()} CPU threads, {Gpu.get_current().name}\n")
    print("| Objective | dim | Device | Loss | Against the CPU | Million updates/s | Whole fit, s |")
    print("|---" * 7 + "|")
    max_excess = 0.0
    for objective, dim in product(arguments.objectives, arguments.dims):
        # A small corpus would stop while its loss is still falling, where the order of the entries matters more.
        options = {
            "objective": objective,
            "dim": dim,
            "epochs": arguments.epochs or OBJECTIVE_TYPES[objective].DEFAULTS.epochs,
        }
        results = {device: measure_fit(counts, device=device, **options) for device in ("cpu", "cuda")}
        for device, (loss, rate, total_seconds) in results.items():
            excess = loss / results["cpu"][0] - 1
            max_excess = max(max_excess, excess)
            speed = "- | -" if arguments.simulate else f"{rate / 1e6:,.4g} | {total_seconds:.1f}"
            print(f"| {objective} | {dim} | {device} | {loss:.5f} | {excess:+.2%} | {speed} |", flush=True)
    if max_excess > MAX_LOSS_EXCESS:
        raise SystemExit(f"The GPU's loss is up to {max_excess:.1%} above the CPU's.")


if __name__ == "__main__":
    try:
        main()
    except gk.GlovekitError as error:
        raise SystemExit(str(error)) from None
