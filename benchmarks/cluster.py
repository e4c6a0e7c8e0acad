"""Counting and training on one and on two workers of one thread each, compared with two threads in one process.

    python benchmarks/cluster.py CORPUS [--sets DIRECTORY] [--dim 100] [--objective glove] [--counts 3] [--fits 1]

Times are the medians of Python calls that save their result, with the workers started and the kernels loaded. The
scheduler and the driver share the machine with the workers. Each fit has its own seed, and losses and scores are means.
"""

import argparse
import filecmp
import os
import shutil
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client, LocalCluster
from training import compute_scores

import glovekit as gk

WORKER_COUNTS = {"local, 2 threads": 0, "1 worker": 1, "2 workers": 2}


def start_cluster(worker_count, directory, stack):
    # Without a host, Dask looks up a route to a public address.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    cluster = LocalCluster(n_workers=worker_count, threads_per_worker=1, local_directory=str(directory), **loopback)
    return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))


def measure_traffic(backend_options):
    """Return the bytes that workers have received from each other in their last thousand transfers."""
    if "cluster" not in backend_options:
        return 0
    logs = backend_options["cluster"].run(
        lambda dask_worker: [entry["total"] for entry in dask_worker.transfer_incoming_log]
    )
    return sum(map(sum, logs.values()))


def time_call(function, *arguments, **options):
    # Otherwise the write-back of an earlier run's output would take a core from this run.
    os.sync()
    start_time = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start_time


def time_count(corpus, directory, backend_options):
    """Keep the first counts, and check that later ones have the same bytes."""
    first = directory / "counts"
    output = directory / "repeated" if first.exists() else first
    seconds = time_call(gk.count, corpus, output=output, **backend_options)[1]
    if output != first:
        files = [file.name for file in first.iterdir()]
        assert filecmp.cmpfiles(first, output, files, shallow=False)[0] == files, "the counts differ"
        shutil.rmtree(output)
    return seconds


def time_fit(directory, backend_options, sets, **options):
    initial_traffic, epochs = measure_traffic(backend_options), []
    vectors, seconds = time_call(
        gk.fit, directory / "counts", output=directory / "model", on_epoch=epochs.append, **options, **backend_options
    )
    megabytes_per_epoch = (measure_traffic(backend_options) - initial_traffic) / len(epochs) / 1e6
    scores = compute_scores(vectors, sets) if sets else (0, 0)
    shutil.rmtree(directory / "model")
    return seconds, statistics.median(epoch.seconds for epoch in epochs), megabytes_per_epoch, vectors.loss, *scores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sets", type=Path)
    parser.add_argument("--memory", help="a budget too small for the corpus makes workers merge partial counts")
    parser.add_argument("--objective", default="glove")
    for name, default in {"--dim": 100, "--epochs": None, "--counts": 3, "--fits": 1}.items():
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    fit_options, seconds = {"dim": options.dim, "objective": options.objective}, []

    print(
        f"{'':<18}{'count s':>9}{'fit s':>9}{'epoch s':>9}{'MB/epoch':>10}{'loss':>10}{'analogy':>9}{'similarity':>12}"
    )
    with TemporaryDirectory(dir=".") as name:
        directory = Path(name).absolute()
        with options.corpus.open("rb") as file:
            (directory / "sample").write_text(file.read(1_000_000).decode(errors="ignore"), "utf-8")
        for label, worker_count in WORKER_COUNTS.items():
            with ExitStack() as stack:
                backend_options = (
                    {"cluster": start_cluster(worker_count, directory, stack)} if worker_count else {"threads": 2}
                )
                backend_options["memory"] = options.memory
                gk.train(directory / "sample", epochs=1, temp_dir=directory, **fit_options, **backend_options)
                count_seconds = [time_count(options.corpus, directory, backend_options) for _ in range(options.counts)]
                fits = [
                    time_fit(directory, backend_options, options.sets, seed=seed, epochs=options.epochs, **fit_options)
                    for seed in range(options.fits)
                ]
            columns = [count_seconds, *zip(*fits, strict=True)]
            measurements = [*map(statistics.median, columns[:3]), *map(statistics.mean, columns[3:])]
            seconds.append(measurements[:2])
            formatted = "".join(map(format, measurements, ("9.2f", "9.2f", "9.3f", "10.0f", "10.5f", "9.1f", "12.1f")))
            print(f"{label:<18}{formatted}", flush=True)
        counts = gk.load(directory / "counts")

    print(f"\n{counts.settings['tokens']:,} tokens, {len(counts.words):,} words and {counts.nnz:,} nonzero entries.")
    for stage, local, one, two in zip(("count", "fit"), *seconds, strict=False):
        print(
            f"{stage}: two workers have {one / two:.2f} times one's speed, and {two / local:.2f} times the local time"
        )


if __name__ == "__main__":
    main()
