"""Time this checkout against a baseline checkout in alternating processes, and print the ratios of the medians."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAVE_LARGE_MODEL = """
import numpy as np, glovekit as gk
matrix = np.random.default_rng(0).normal(size=(400_000, 50))
gk.WordVectors([f"word{row}" for row in range(len(matrix))], matrix).save("large")
"""
DEMO_SETTINGS = "--min-count", "5", "--window", "15", "--x-max", "10", "--epochs", "15", "--dim", "50"


def time_python(checkout: Path, directory: Path, *arguments: object) -> float:
    # An installed package has cached bytecode.
    environment = {**os.environ, "PYTHONPATH": str(checkout / "src"), "PYTHONDONTWRITEBYTECODE": ""}
    start_time = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("baseline", type=Path, help="the root of the other checkout")
    parser.add_argument(
        "--runs", type=int, default=3, help="runs of each long task; short tasks get five times as many"
    )
    arguments = parser.parse_args()
    corpus, run_count = arguments.corpus.resolve(), arguments.runs
    output = "-o", "output", "--overwrite"
    tasks = {
        "train": (run_count, ("train", corpus, *output)),
        "train, demo settings": (run_count, ("train", corpus, *output, *DEMO_SETTINGS)),
        "train, pmi": (run_count, ("train", corpus, *output, "--objective", "pmi")),
        "train, tiny corpus": (5 * run_count, ("train", "tiny.txt", *output)),
        "similar, 400,000 words": (5 * run_count, ("similar", "large", "word7")),
        "--help": (5 * run_count, ("--help",)),
    }
    with tempfile.TemporaryDirectory(dir=".") as root:
        checkouts = {
            Path(root, "baseline"): arguments.baseline.resolve(),
            Path(root, "current"): Path(__file__).parents[1],
        }
        for directory, checkout in checkouts.items():
            directory.mkdir()
            with corpus.open("rb") as file:
                (directory / "tiny.txt").write_bytes(file.read(20_000).rpartition(b" ")[0])
            time_python(checkout, directory, "-c", SAVE_LARGE_MODEL)
        print(f"{'seconds':<24}{'baseline':>10}{'current':>10}{'ratio':>8}")
        for name, (repeat_count, command) in tasks.items():
            # The first round compiles kernels and fills the page cache, and is not counted.
            rounds = [
                [time_python(checkout, path, "-m", "glovekit", *command) for path, checkout in checkouts.items()]
                for _ in range(repeat_count + 1)
            ]
            baseline, current = map(statistics.median, zip(*rounds[1:], strict=True))
            print(f"{name:<24}{baseline:>10.3f}{current:>10.3f}{current / baseline:>8.3f}", flush=True)


if __name__ == "__main__":
    main()
