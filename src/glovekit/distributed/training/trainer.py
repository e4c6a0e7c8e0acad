"""The cluster back end: the conflict-free schedule of the CPU, applied to blocks and workers.

Each worker holds one partition of the word table. In each of an epoch's P rounds, it trains that with one partition of
the context table, which it then sends to the next worker. A round waits only for its two inputs.

The tables of a lost worker are lost with it. The driver then loads the last snapshot from shared storage, and replays
the epochs since. They are deterministic, so the result is unchanged.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.distributed.cluster import MAX_ATTEMPTS, Cluster, WorkerLostError, create_worker_loss_error
from glovekit.distributed.shared_array import SharedArray, remove_arrays
from glovekit.distributed.tasks import Worker
from glovekit.distributed.training import worker as worker_tasks
from glovekit.distributed.training.blocks import partition_matrix, select_partition
from glovekit.errors import OutputError, TooLargeError
from glovekit.runtime import progress
from glovekit.runtime.budget import ALWAYS_ALLOWED_BYTES
from glovekit.storage.checkpoint import CHECKPOINT_POLICY
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.regularization import Regularizer
from glovekit.training.schedule import LearningRateSchedule
from glovekit.training.state import State

_Result = TypeVar("_Result")

_MIN_SNAPSHOT_INTERVAL_SECONDS = 60.0


class DaskTrainer:
    """Implements `Trainer`. `state` is the driver's copy of the tables, which `fetch_state` updates."""

    def __init__(
        self, matrix: CooccurrenceMatrix, state: State, hyperparameters: Hyperparameters, cluster: Cluster
    ) -> None:
        assert hyperparameters.partition_count is not None
        self._state, self._hyperparameters, self._cluster = state, hyperparameters, cluster
        self._partition_count = partition_count = hyperparameters.partition_count
        self._workers = self._assign_workers()
        self.blocks = partition_matrix(matrix, partition_count, cluster)
        self._snapshots: list[tuple[SharedArray, ...]] = []
        self._store_driver_state()
        self._epochs_since_snapshot: list[tuple[int, LearningRateSchedule]] = []
        self._driver_regularizers: list[Regularizer] = []
        # These lists have one item per partition.
        self._regularizers: list[list[Regularizer]] = []
        self._tile_futures: list[Any] = []
        self._state_futures: list[Any] = []
        self._run_with_recovery(lambda: None)

    def set_regularizers(self, regularizers: list[Regularizer]) -> None:
        if not all(regularizer.is_partitionable for regularizer in regularizers):
            self._driver_regularizers = regularizers
            return
        count, store = self._partition_count, self._cluster.scratch.store
        self._regularizers = [
            [regularizer.select_partition(partition, count).map_arrays(store) for regularizer in regularizers]
            for partition in range(count)
        ]

    def run_epoch(self, epoch: int, schedule: LearningRateSchedule, on_progress: Callable[[float], None]) -> float:
        if self._epochs_since_snapshot and time.monotonic() > self._next_snapshot_time:
            # A snapshot only shortens a recovery, so it is deferred if the disk is full.
            self._schedule_snapshot(time.monotonic())
            with suppress(OutputError):
                self._run_with_recovery(self._save_snapshot)
        cost = self._run_with_recovery(partial(self._train_epoch, epoch, schedule, on_progress))
        self._epochs_since_snapshot.append((epoch, schedule))
        if self._driver_regularizers:
            self._regularize_on_driver(schedule.compute_mean_step_size(epoch))
        return cost

    def fetch_state(self) -> State:
        # An epoch follows each periodic snapshot, so an empty list means that the state has already been fetched.
        if self._epochs_since_snapshot:
            self._run_with_recovery(self._save_snapshot)
            for partition, snapshot in enumerate(self._snapshots):
                for table, array in zip(self._state, snapshot, strict=True):
                    rows = table[partition :: self._partition_count]
                    rows[:] = array.read(0, rows.size).reshape(rows.shape)
        return self._state

    def _regularize_on_driver(self, step_size: float) -> None:
        """Fetch the tables, apply the regularizers that couple all rows, and send the result to the workers."""
        state, previous_snapshots = self.fetch_state(), self._snapshots
        for regularizer in self._driver_regularizers:
            regularizer.apply_step(state, step_size)
        self._store_driver_state()
        # The workers must have finished loading the previous snapshot before it is removed.
        self._run_with_recovery(self._replace_worker_state)
        remove_arrays(array for snapshot in previous_snapshots for array in snapshot)

    def _store_driver_state(self) -> None:
        start_time, count, store = time.monotonic(), self._partition_count, self._cluster.scratch.store
        # A padding row needs an accumulator above 0.
        self._snapshots = [
            tuple(store(select_partition(table, partition, count, 1)) for table in self._state)
            for partition in range(count)
        ]
        self._schedule_snapshot(start_time)

    def _replace_worker_state(self) -> None:
        self._cluster.gather_results(self._select_attribute("cost", self._state_futures), self._workers)
        self._load_snapshot()

    def _train_epoch(self, epoch: int, schedule: LearningRateSchedule, on_progress: Callable[[float], None]) -> float:
        """After the last round, each worker has the same partition of both tables, as the regularizers require."""
        cluster, count, states, costs = self._cluster, self._partition_count, self._state_futures, []
        for round_index in range(count):
            contexts = self._select_attribute("contexts", states)
            for partition, worker in enumerate(self._workers):
                arguments = epoch, schedule, round_index, (partition + round_index + 1) % count
                inputs = self._tile_futures[partition], states[partition], contexts[(partition + 1) % count]
                states[partition] = cluster.submit(worker, worker_tasks.train_round, arguments, *inputs)
            costs += self._select_attribute("cost", states)
        # A future that the driver references keeps its result in the memory of its worker.
        del contexts, inputs
        cost = math.fsum(cluster.gather_results(costs, self._workers, lambda: on_progress(1 / len(costs))))
        step_size = schedule.compute_mean_step_size(epoch)
        for partition, regularizers in enumerate(self._regularizers):
            if regularizers:
                states[partition] = cluster.submit(
                    self._workers[partition],
                    worker_tasks.apply_regularizers,
                    (regularizers, step_size),
                    states[partition],
                )
        return cost

    def _select_attribute(self, name: str, futures: list[Any]) -> list[Any]:
        return [
            self._cluster.select_result(worker, attrgetter(name), future)
            for worker, future in zip(self._workers, futures, strict=True)
        ]

    def _save_snapshot(self) -> None:
        start_time, cluster = time.monotonic(), self._cluster
        futures = [
            cluster.submit(worker, worker_tasks.save_state, (cluster.scratch,), state)
            for worker, state in zip(self._workers, self._state_futures, strict=True)
        ]
        previous_snapshots, self._snapshots = self._snapshots, cluster.gather_results(futures, self._workers)
        self._epochs_since_snapshot = []
        # Otherwise Dask would keep the task graph of the complete run, and recompute all of it for a lost result.
        self._load_snapshot()
        remove_arrays(array for snapshot in previous_snapshots for array in snapshot)
        self._schedule_snapshot(start_time)

    def _load_snapshot(self) -> None:
        self._state_futures = [
            self._cluster.submit(worker, worker_tasks.load_state, (snapshot, self._hyperparameters.dim))
            for worker, snapshot in zip(self._workers, self._snapshots, strict=True)
        ]

    def _schedule_snapshot(self, last_start_time: float) -> None:
        interval = (time.monotonic() - last_start_time) * CHECKPOINT_POLICY.get().min_work_to_save_ratio
        self._next_snapshot_time = time.monotonic() + max(_MIN_SNAPSHOT_INTERVAL_SECONDS, interval)

    def _run_with_recovery(self, operation: Callable[[], _Result]) -> _Result:
        """Call `operation`. If a worker is lost, restore the partitions and retry."""
        for _ in range(MAX_ATTEMPTS):
            try:
                if not self._state_futures:
                    self._restore_partitions()
                return operation()
            except WorkerLostError:
                progress.log_info("A worker was lost. Restoring its partition from the last snapshot.")
                self._cluster.release_tasks()
                self._state_futures, self._tile_futures = [], []
        raise create_worker_loss_error()

    def _restore_partitions(self) -> None:
        """Assign each partition to a worker, build its tiles, load its snapshot, and replay the later epochs."""
        cluster, nnz, self._workers = self._cluster, self.blocks.matrix.nnz, self._assign_workers()
        self._tile_futures = [
            cluster.submit(worker, worker_tasks.PartitionTiles, (self.blocks, self._hyperparameters, partition))
            for partition, worker in enumerate(self._workers)
        ]
        self._load_snapshot()
        futures = self._select_attribute("partition", self._tile_futures)
        with progress.track_stage("Tiling", nnz, "entries") as stage:
            cluster.gather_results(futures, self._workers, lambda: stage.advance(nnz / self._partition_count))
        for epoch, schedule in self._epochs_since_snapshot:
            self._train_epoch(epoch, schedule, lambda _: None)

    def _assign_workers(self) -> list[Worker]:
        """Return the worker of each partition. A worker with several partitions divides its memory among them."""
        workers, count = self._cluster.get_workers(), self._partition_count
        assigned = [workers[partition % len(workers)] for partition in range(count)]
        partition_counts = Counter(assigned)
        assigned = [worker._replace(memory=worker.memory // partition_counts[worker]) for worker in assigned]
        required_bytes = worker_tasks.estimate_table_bytes(len(self._state.words), count, self._hyperparameters.dim)
        if required_bytes > max(budget := min(worker.memory for worker in assigned), ALWAYS_ALLOWED_BYTES):
            raise TooLargeError(
                f"With {progress.format_quantity(count, 'partition')} of the model, each needs "
                f"{progress.format_bytes(required_bytes)} on its worker, whose budget is "
                f"{progress.format_bytes(budget)}. Add workers, increase `dask worker --memory-limit` and `memory` "
                "(if it is set), or decrease `dim`."
            )
        return assigned
