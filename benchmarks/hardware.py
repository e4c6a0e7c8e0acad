"""Compare the training kernel with the machine's limits: cache and memory bandwidth, and BLAS throughput.

    python benchmarks/hardware.py CORPUS

An update reads two rows and writes them back, so bandwidth is measured in the same way: every byte of an array is read
and written, and counts once. All threads work at once, each on its own data, and figures are for one thread.
"""

import argparse
import time
from functools import partial

import numba
import numpy as np

import glovekit as gk
from glovekit.config import FitSettings
from glovekit.runtime import resources
from glovekit.runtime.budget import Workspace
from glovekit.runtime.intrinsics import load_acquire, store_release
from glovekit.runtime.parallel import limit_blas_threads, map_ordered
from glovekit.training.cpu.trainer import CpuTrainer
from glovekit.training.hyperparameters import choose_hyperparameters
from glovekit.training.initialization import initialize_state
from glovekit.training.schedule import LearningRateSchedule
from glovekit.training.tiling import build_tiles

THREADS = resources.count_cores()
_TRANSFERRED_BYTES = 1 << 31
_RUN_COUNT = 5


def measure_seconds(tasks):
    """Return the median time to run `tasks` concurrently."""
    times = []
    for _ in range(_RUN_COUNT):
        start_time = time.perf_counter()
        list(map_ordered(lambda task: task(), tasks, THREADS))
        times.append(time.perf_counter() - start_time)
    return np.median(times)


@numba.njit(nogil=True)
def _increment_array(array, pass_count):
    for pass_index in range(pass_count):
        for index in range(len(array)):
            array[index] += np.float32(pass_index)


def allocate_aligned(size_bytes):
    buffer = np.ones(size_bytes // 4 + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: size_bytes // 4]


def measure_bandwidth(size_bytes):
    pass_count = _TRANSFERRED_BYTES // size_bytes
    tasks = [partial(_increment_array, allocate_aligned(size_bytes), pass_count) for _ in range(THREADS)]
    return _TRANSFERRED_BYTES / measure_seconds(tasks)


@numba.njit(nogil=True)
def _increment_alternately(counter, thread_index, transfer_count):
    for ticket in range(thread_index, transfer_count, 2):
        while load_acquire(counter, 0) != ticket:
            pass
        store_release(counter, 0, ticket + 1)


def measure_core_latency(transfer_count=100_000):
    """Return the time to move a cache line between cores, which is several times longer without a common cache."""
    counters = np.zeros((_RUN_COUNT, 16), np.int64)

    def create_task(thread_index):
        unused_counters = iter(counters)
        return lambda: _increment_alternately(next(unused_counters), thread_index, transfer_count)

    return measure_seconds([create_task(0), create_task(1)]) / transfer_count


def measure_blas_flops(row_count=1500):
    matrix = np.ones((row_count, row_count))
    with limit_blas_threads():
        return 2 * row_count**3 / measure_seconds([partial(np.matmul, matrix, matrix.copy())] * THREADS)


def measure_update_seconds(matrix, dim):
    """Return the time of one update in an epoch at the demo settings, and a row of the tables."""
    hyperparameters = choose_hyperparameters(matrix, FitSettings(dim=dim, x_max=10, epochs=15))
    tiles, state = build_tiles(matrix, hyperparameters, Workspace()), initialize_state(matrix, hyperparameters)
    update_count = 2 * sum(len(tiles.read_records([row_block], 0)[0]) for row_block in tiles.row_blocks)
    trainer, schedule = CpuTrainer(tiles, state, hyperparameters, THREADS), LearningRateSchedule.from_epochs(15)
    epoch_seconds = measure_seconds([lambda: trainer.run_epoch(0, schedule, lambda _: None)])
    return THREADS * epoch_seconds / update_count, state.words[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    options = parser.parse_args()
    for size_bytes in (16 << 10, 256 << 10, 4 << 20, 256 << 20):
        print(f"{size_bytes >> 10:>9,} KB {measure_bandwidth(size_bytes) / 1e9:6.1f} GB/s")
    print(f"BLAS, float64 {measure_blas_flops() / 1e9:5.1f} GFLOP/s")
    if THREADS > 1:
        print(f"From core to core {measure_core_latency() * 1e9:.0f} ns")
    matrix = gk.count(options.corpus).matrix
    for dim in (50, 100, 300):
        seconds, row = measure_update_seconds(matrix, dim)
        print(f"dim {dim:>3}: {seconds * 1e9:5.1f} ns per update, {2 * row.nbytes / seconds / 1e9:5.1f} GB/s")


if __name__ == "__main__":
    main()
