"""The tasks that train one partition of the words, on the worker that holds the tiles of its rows.

No task modifies its inputs, so Dask may run any of them twice.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from glovekit.distributed.scratch import ScratchDirectory
from glovekit.distributed.shared_array import SharedArray
from glovekit.distributed.tasks import raise_if_canceled
from glovekit.distributed.training.blocks import BlockIndex, BlockMatrix, compute_partition_size
from glovekit.planning import compute_row_width
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.training.cpu.trainer import CpuTrainer
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.regularization import Regularizer
from glovekit.training.schedule import LearningRateSchedule, plan_epoch
from glovekit.training.state import State
from glovekit.training.tiling import Tiles, build_tiles

MAX_RESIDENT_TABLES = 8
"""The partition-sized tables on a worker: two inputs, two outputs, two not yet released, and two in transfer."""


class PartitionState(NamedTuple):
    """One partition of each table, and J of the round that produced them."""

    words: Array
    contexts: Array
    cost: float = 0.0


class PartitionTiles:
    """The tiles of every block that has the words of one partition. It is never moved from its worker."""

    def __init__(
        self, workspace: Workspace, blocks: BlockMatrix, hyperparameters: Hyperparameters, partition: int
    ) -> None:
        self.blocks, self.hyperparameters, self.partition = blocks, hyperparameters, partition
        matrix, count = blocks.matrix, blocks.partition_count
        table_bytes = estimate_table_bytes(len(matrix.row_sums), count, hyperparameters.dim)
        self.tiles: dict[BlockIndex, Tiles] = {}
        for index in dict.fromkeys(
            index for other in range(count) for index, _ in blocks.list_blocks(partition, other)
        ):
            block_hyperparameters = replace(hyperparameters, seed=self.compute_seed(index))
            tiles = build_tiles(blocks.open_block(*index), block_hyperparameters, workspace, table_bytes)
            self.tiles[index] = replace(tiles, symmetric=matrix.symmetric)

    def __reduce__(self) -> Any:
        raise TypeError(
            "PartitionTiles cannot be pickled. It enforces its own memory budget, so Dask must not spill it."
        )

    def compute_seed(self, index: BlockIndex) -> int:
        count = self.blocks.partition_count
        return (self.hyperparameters.seed * count + index[0]) * count + index[1]


def estimate_table_bytes(word_count: int, partition_count: int, dim: int) -> int:
    """Return the peak memory of the tables of one partition."""
    float_count = compute_partition_size(word_count, partition_count) * compute_row_width(dim)
    return MAX_RESIDENT_TABLES * float_count * np.dtype(np.float32).itemsize


def load_state(_: Workspace, snapshot: tuple[SharedArray, SharedArray], dim: int) -> PartitionState:
    words, contexts = (array.read_all().reshape(-1, compute_row_width(dim)) for array in snapshot)
    return PartitionState(words, contexts)


def save_state(_: Workspace, scratch: ScratchDirectory, state: PartitionState) -> tuple[SharedArray, SharedArray]:
    return scratch.store(state.words), scratch.store(state.contexts)


def train_round(
    workspace: Workspace,
    epoch: int,
    schedule: LearningRateSchedule,
    round_index: int,
    context_partition: int,
    partition_tiles: PartitionTiles,
    previous: PartitionState,
    contexts: Array,
) -> PartitionState:
    """Train the words of `previous` with `contexts`, which are the rows of `context_partition`."""
    state, blocks, cost = State(previous.words, contexts).copy(), partition_tiles.blocks, 0.0
    passes = blocks.list_blocks(partition_tiles.partition, context_partition)
    row_block_counts = [len(partition_tiles.tiles[index].row_blocks) for index, _ in passes]
    epoch_step_sizes = schedule.compute_step_sizes(epoch, blocks.partition_count * sum(row_block_counts))
    round_step_sizes = epoch_step_sizes.reshape(blocks.partition_count, -1)[round_index]
    for (index, transposed), step_sizes in zip(passes, np.split(round_step_sizes, row_block_counts[:1]), strict=False):
        tiles = partition_tiles.tiles[index]
        training_pass = plan_epoch(tiles, epoch, schedule, partition_tiles.compute_seed(index))[transposed]
        trainer = CpuTrainer(tiles, state, partition_tiles.hyperparameters, workspace.threads)
        cost += trainer.run_pass(training_pass._replace(step_sizes=step_sizes), raise_if_canceled)
    return PartitionState(*state, cost)


def apply_regularizers(
    _: Workspace, regularizers: list[Regularizer], step_size: float, previous: PartitionState
) -> PartitionState:
    """The arrays of `regularizers` are on shared storage, and both tables of `previous` are of their partition."""
    state = State(previous.words, previous.contexts).copy()
    for regularizer in regularizers:
        regularizer.map_arrays(SharedArray.read_all).apply_step(state, step_size)
    return PartitionState(*state)
