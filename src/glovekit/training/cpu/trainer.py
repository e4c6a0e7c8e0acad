"""The CPU back end, with a conflict-free schedule of the tiles.

The row blocks of a pass are split into groups, and the index of a group is its ticket. Each thread takes the next group
and enters a column block only after the previous ticket has left it. So no two threads update the same row, and the
result equals that of training the tiles sequentially.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from threading import Event

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.parallel import run_on_threads
from glovekit.runtime.resources import SIMD_LANES
from glovekit.training.cpu.kernels import COUNTER_STRIDE, ENTRY, ROW_BLOCK, train_row_blocks
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.regularization import Regularizer
from glovekit.training.schedule import LearningRateSchedule, TrainingPass, plan_epoch
from glovekit.training.state import State
from glovekit.training.tiling import Tiles

_POLL_INTERVAL_SECONDS = 5e-5
# Moving a column block between cores without a common cache is slow, so several row blocks use it first.
_MAX_GROUP_SIZE = 8
# Threads start and finish a pass one after another, so their idle time is small only if each trains many groups.
_MIN_GROUPS_PER_THREAD = 8


class CpuTrainer:
    """Implements `Trainer`, and updates `state` in place."""

    def __init__(self, tiles: Tiles, state: State, hyperparameters: Hyperparameters, threads: int) -> None:
        self._tiles, self._state, self._hyperparameters = tiles, state, hyperparameters
        self._regularizers: list[Regularizer] = []
        row_block_count = len(tiles.row_blocks)
        self._threads = threads = min(threads, row_block_count, tiles.column_block_count)
        group_size = max(min(_MAX_GROUP_SIZE, tiles.max_loaded_row_blocks // threads), 1)
        groups_per_thread = max(math.ceil(row_block_count / threads / group_size), _MIN_GROUPS_PER_THREAD)
        self._groups = np.array_split(np.arange(row_block_count), min(groups_per_thread * threads, row_block_count))

    def set_regularizers(self, regularizers: list[Regularizer]) -> None:
        self._regularizers = regularizers

    def run_epoch(self, epoch: int, schedule: LearningRateSchedule, on_progress: Callable[[float], None]) -> float:
        passes = plan_epoch(self._tiles, epoch, schedule, self._hyperparameters.seed)
        fraction = 1 / len(passes) / len(self._tiles.row_blocks)
        cost = sum(self.run_pass(training_pass, lambda: on_progress(fraction)) for training_pass in passes)
        for regularizer in self._regularizers:
            regularizer.apply_step(self._state, schedule.compute_mean_step_size(epoch))
        return cost

    def fetch_state(self) -> State:
        return self._state

    def run_pass(self, training_pass: TrainingPass, on_row_block: Callable[[], None]) -> float:
        """Return J over the sampled entries, with each term computed just before its update."""
        ticket_counters = np.zeros(self._tiles.column_block_count * COUNTER_STRIDE, np.int64)
        pending_tickets = deque(range(len(self._groups)))
        costs: list[float] = []

        def train_groups(stop_event: Event) -> None:
            while not stop_event.is_set():
                try:
                    ticket = pending_tickets.popleft()
                except IndexError:
                    return
                costs.extend(self._train_group(training_pass, ticket, ticket_counters, stop_event, on_row_block))

        run_on_threads(train_groups, self._threads)
        # The result of fsum does not depend on the order in which the threads finish.
        return math.fsum(costs)

    def _train_group(
        self,
        training_pass: TrainingPass,
        ticket: int,
        ticket_counters: Array,
        stop_event: Event,
        on_row_block: Callable[[], None],
    ) -> Array:
        """Train one group of row blocks, and return the cost of each."""
        tiles, objective, group = self._tiles, self._hyperparameters.objective, self._groups[ticket]
        words, contexts = (table.reshape(-1) for table in self._state)
        tables = (contexts, words) if training_pass.transposed else (words, contexts)
        registers = (0,) * (self._state.words.shape[1] // SIMD_LANES)
        blocks = [tiles.row_blocks[index] for index in training_pass.row_block_order[group]]
        records, offsets = tiles.read_records(blocks, training_pass.phase)
        rows, stops = np.concatenate([block.rows for block in blocks]), np.cumsum([len(block.rows) for block in blocks])
        metadata = np.array(
            [
                (stop - len(block.rows), stop, block.target_origin, block.target_step, step_size, 0)
                for block, stop, step_size in zip(blocks, stops, training_pass.step_sizes[group], strict=True)
            ],
            ROW_BLOCK,
        )
        tile, position = np.empty(max(block.max_tile_size for block in blocks) + 1, ENTRY), 0
        # Each call does about the work of one row block, so that Ctrl-C is handled promptly.
        for call_number in range(1, len(blocks) + 1):
            stop = tiles.column_block_count * call_number // len(blocks)
            while not stop_event.is_set():
                position = train_row_blocks(
                    records, offsets, rows, metadata, np.float32(objective.bias_step), training_pass.column_block_order,
                    position, stop, ticket, ticket_counters, tables, registers, tile,
                )  # fmt: skip
                if position == stop:
                    on_row_block()
                    break
                time.sleep(_POLL_INTERVAL_SECONDS)
        return metadata["cost"]
