"""The nonzero entries, rearranged into tiles for training.

The rows are partitioned into row blocks, and column j belongs to column block j % column_block_count. A tile holds the
entries of one row block and one column block, so two tiles that have neither in common can be trained concurrently.
The table rows of a tile stay in cache while it is trained.

Most entries have a very low weight. An entry with the sampling period m is trained in every m-th epoch at m times its
weight, which leaves the gradient unbiased. The entries of one period and phase are stored together as a layer, so an
epoch reads only those that it samples. A bucket is the part of a tile that is in one layer.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from glovekit.cooccurrence.matrix import CooccurrenceMatrix, RowRange, partition_by_cost
from glovekit.io.spill import SpillArray
from glovekit.planning import create_disk_error
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.runtime.jit import compile_kernel
from glovekit.runtime.parallel import map_ordered
from glovekit.training.hyperparameters import Hyperparameters

u32, u64 = np.uint32, np.uint64

TILE_RECORD = np.dtype([("row", np.uint16), ("column", np.uint16), ("target", np.uint16), ("weight", np.uint16)])
"""One entry: its indices within its row block and column block, its quantized target, and its weight as bfloat16."""

_SAMPLING_PERIODS = (1, 2, 3, 4, 6, 8, 12, 16)
# The number of values that a field of TILE_RECORD can hold.
_FIELD_RANGE = 1 << 16
_TARGET_ROW_BLOCK_COUNT, _MIN_ROW_BLOCK_ENTRIES, _MAX_ROW_BLOCK_ENTRIES = 128, 1 << 16, 1 << 21
_RANGES_PER_ROW_BLOCK = 16
_TILE_ENTRIES, _MAX_COLUMN_BLOCK_COUNT = 8000, 127
_WORKING_BYTES_PER_ENTRY = 72
# The number of pairs per unit of a marginal, for the `max_vocab` that a disk error suggests.
_ASSUMED_CONTEXT_SIZE = 4
_SHUFFLE_ATTEMPTS = 4
_COLUMN_MASK = np.array((0, 0xFFFF, 0, 0), TILE_RECORD).view(u64)[()]


class RowBlock(NamedTuple):
    rows: Array
    start: int
    """The index of its first record in `Tiles.records`."""
    offsets: Array
    """The offset from `start` of each bucket, at layer * column_block_count + column_block, and then of the end."""
    max_tile_size: int
    target_origin: float
    target_step: float
    """The target of a record is target_origin + target_step * record.target."""


@dataclass(frozen=True, eq=False)
class Tiles:
    row_blocks: list[RowBlock]
    column_block_count: int
    periods: Array
    records: SpillArray
    symmetric: bool
    """Whether each record also represents its transpose."""
    phases_per_epoch: int
    """2 if the two passes over a triangle sample different layers, as they can when the tables are tied."""
    max_loaded_row_blocks: int
    """The number of row blocks that all threads together may read at once, within the working memory of tiling."""

    def get_sampled_buckets(self, phase: int) -> Array:
        """Return, for each period, the indices in `RowBlock.offsets` that delimit the buckets of the phase's layer."""
        layers = np.cumsum(self.periods) - self.periods + phase % self.periods
        return np.asarray(layers[:, None] * self.column_block_count + np.arange(self.column_block_count + 1))

    def read_records(self, row_blocks: list[RowBlock], phase: int) -> tuple[Array, Array]:
        """Return the records that a phase samples, and their offsets indexed by row block, period and column block."""
        buckets = self.get_sampled_buckets(phase)
        offsets = np.concatenate([row_block.offsets[buckets] + np.int64(row_block.start) for row_block in row_blocks])
        records = np.concatenate([self.records.read(*span) for span in offsets[:, :: self.column_block_count].tolist()])
        offsets += (np.cumsum(offsets[:, -1] - offsets[:, 0]) - offsets[:, -1])[:, None]
        return records.view(TILE_RECORD), offsets.reshape(len(row_blocks), *buckets.shape)


def build_tiles(
    matrix: CooccurrenceMatrix,
    hyperparameters: Hyperparameters,
    workspace: Workspace,
    reserved_bytes: int = 0,
    *,
    row_major: bool = False,
) -> Tiles:
    """Tile `matrix`. The records that do not fit in the budget beside `reserved_bytes` spill to disk.

    With `row_major`, the entries of a row stay adjacent: tiles are as wide as a record allows, and are not shuffled.
    """
    workspace.trim_heap()
    objective, (ranges_by_block, column_block_count) = hyperparameters.objective, _choose_layout(matrix, row_major)
    thread_bytes = _WORKING_BYTES_PER_ENTRY * matrix.stored_count / len(ranges_by_block)
    threads = workspace.limit_threads(thread_bytes)
    capacity_bytes = max(workspace.free_memory - reserved_bytes - threads * thread_bytes, 0)
    if (spilled_bytes := matrix.stored_count * TILE_RECORD.itemsize - capacity_bytes) > (
        free_bytes := workspace.free_disk
    ):
        raise create_disk_error(spilled_bytes, free_bytes, workspace.temp_dir, matrix.row_sums, _ASSUMED_CONTEXT_SIZE)
    records = workspace.create_spill_array(u64, capacity_bytes)
    phases_per_epoch = 1 if objective.negative_dims is None else 2
    phase_count = phases_per_epoch * hyperparameters.epochs
    periods, sampling_table = _build_sampling_table(hyperparameters.sampling_weight, phase_count)
    seeds = np.random.default_rng([hyperparameters.seed, 1]).integers(1 << 62, size=len(ranges_by_block)).tolist()

    def build_row_block(index: int) -> tuple[RowBlock, Array]:
        chunks = [matrix.read_rows(*row_range) for row_range in ranges_by_block[index]]
        terms = [objective.compute_stored_terms(chunk, matrix.symmetric) for chunk in chunks]
        targets, weights = map(np.concatenate, zip(*terms, strict=True))
        # The size of a row block does not depend on the budget, so each array is released after its last use.
        del terms
        target_origin, target_step = _quantize_targets(targets)
        indptr = np.concatenate([[0], *(np.diff(chunk.indptr) for chunk in chunks)]).cumsum()
        indices = np.concatenate([chunk.indices for chunk in chunks])
        del chunks
        buckets, unsorted = np.empty(len(indices), np.int32), np.empty(len(indices), u64)
        offsets = np.zeros(periods.sum() * column_block_count + 1, np.int32)
        _encode_records(
            indptr, indices, targets, weights, sampling_table, column_block_count, seeds[index],
            buckets, unsorted.view(TILE_RECORD), offsets,
        )  # fmt: skip
        del indices, targets, weights
        np.cumsum(offsets, out=offsets)
        block_records = np.empty_like(unsorted)
        _sort_by_bucket(unsorted, buckets, offsets.copy(), block_records)
        if not row_major:
            _shuffle_buckets(block_records, offsets, seeds[index])
        rows = np.concatenate([np.arange(*row_range) for row_range in ranges_by_block[index]])
        max_tile_size = int(np.diff(offsets).reshape(-1, column_block_count).sum(axis=0).max())
        return RowBlock(rows, 0, offsets, max_tile_size, target_origin, target_step), block_records

    row_blocks = []
    with progress.track_stage("Tiling", matrix.nnz, "entries") as stage:
        for row_block, block_records in map_ordered(build_row_block, range(len(ranges_by_block)), threads):
            row_blocks.append(row_block._replace(start=len(records)))
            records.append(block_records)
            stage.advance(len(block_records) * matrix.nnz / max(matrix.stored_count, 1))
    layer_sizes = sum(np.diff(row_block.offsets[::column_block_count]).astype(np.int64) for row_block in row_blocks)
    # Records that are read from a file are in memory twice while they are concatenated.
    read_bytes = 2 * TILE_RECORD.itemsize * max((layer_sizes / np.repeat(periods, periods)).sum(), 1) / len(row_blocks)
    max_loaded_row_blocks = int(threads * thread_bytes / read_bytes)
    return Tiles(
        row_blocks, column_block_count, periods, records, matrix.symmetric, phases_per_epoch, max_loaded_row_blocks
    )


def _choose_layout(matrix: CooccurrenceMatrix, row_major: bool) -> tuple[list[list[RowRange]], int]:
    """Return the row ranges of each row block, and the number of column blocks. Neither depends on the resources."""
    entry_count = matrix.stored_count
    block_entries = int(np.clip(entry_count // _TARGET_ROW_BLOCK_COUNT, _MIN_ROW_BLOCK_ENTRIES, _MAX_ROW_BLOCK_ENTRIES))
    # A minimum cost per row keeps the row count of a block within the range of a record's field.
    min_row_cost = -(-block_entries // (_FIELD_RANGE // 2))
    row_costs = np.maximum(np.diff(matrix.indptr), min_row_cost)
    row_ranges = partition_by_cost(row_costs, block_entries // _RANGES_PER_ROW_BLOCK)
    block_count = max(-(-len(row_ranges) // _RANGES_PER_ROW_BLOCK), -(-entry_count // block_entries))
    # Round-robin assignment gives every row block frequent and rare words, and so about the same work.
    ranges_by_block = [row_ranges[index::block_count] for index in range(min(block_count, len(row_ranges)))]
    min_column_block_count = -(-matrix.row_count // _FIELD_RANGE)
    tiles_per_row_block = min(min(block_entries, entry_count) // _TILE_ENTRIES, _MAX_COLUMN_BLOCK_COUNT)
    # An odd count keeps the table rows of a column block from competing for the same cache sets.
    column_block_count = max(tiles_per_row_block, min_column_block_count) | 1
    return ranges_by_block, min_column_block_count if row_major else column_block_count


def _build_sampling_table(sampling_weight: float, phase_count: int) -> tuple[Array, tuple[Array, Array]]:
    """Return the periods in use and, for each weight bin, its period and the first layer of that period.

    A low-weight entry gets the period that raises its weight to about `sampling_weight`, but is sampled at least once.
    """
    max_period = phase_count if sampling_weight > 0 else 1
    periods = np.array([period for period in _SAMPLING_PERIODS if period <= max_period])
    # The bin of a float32 weight is its exponent and the first three bits of its mantissa.
    bin_weights = (np.arange(0x3F9, dtype=u32) << u32(20)).view(np.float32)
    period_indices = (bin_weights[:, None] * periods[1:] <= sampling_weight).sum(axis=1)
    return periods, (periods[period_indices], (np.cumsum(periods) - periods)[period_indices])


def _quantize_targets(targets: Array) -> tuple[float, float]:
    """Replace `targets` in place with integers that fit in a record, and return their origin and step."""
    origin, max_target = (float(targets.min()), float(targets.max())) if len(targets) else (0.0, 0.0)
    step = max(max_target - origin, 1.0) / (_FIELD_RANGE - 2)
    targets -= origin
    targets /= step
    np.rint(targets, out=targets)
    return origin, step


@compile_kernel
def _encode_records(
    indptr: Array,
    indices: Array,
    targets: Array,
    weights: Array,
    sampling_table: tuple[Array, Array],
    column_block_count: int,
    seed: int,
    buckets: Array,
    records: Array,
    bucket_sizes: Array,
) -> None:
    """Write each entry to `records` and its bucket to `buckets`, and count it in `bucket_sizes[bucket + 1]`."""
    period_by_bin, first_layer_by_bin = sampling_table
    for row in range(len(indptr) - 1):
        for offset in range(indptr[row], indptr[row + 1]):
            entry = u64(offset)
            weight_bin = u32(np.float32(weights[entry]).view(u32)) >> u32(20)
            period = period_by_bin[weight_bin]
            # Multiples of the golden ratio spread the entries of each row evenly over the phases.
            phase = (u64(u32(entry * u64(0x9E3779B9) + u64(seed))) * u64(period)) >> u64(32)
            layer, column = first_layer_by_bin[weight_bin] + np.int64(phase), u32(indices[entry])
            bucket = layer * column_block_count + np.int64(column % u32(column_block_count))
            buckets[entry] = bucket
            bucket_sizes[u64(bucket + 1)] += 1
            record = records[entry]
            record.row, record.column, record.target = row, column // u32(column_block_count), targets[entry]
            record.weight = (np.float32(weights[entry] * np.float32(period)).view(u32) + u32(0x8000)) >> u32(16)


@compile_kernel
def _sort_by_bucket(records: Array, buckets: Array, cursors: Array, sorted_records: Array) -> None:
    """Write `records` to `sorted_records` by counting sort, advancing the offset of each bucket in `cursors`."""
    for index in range(len(records)):
        bucket = u32(buckets[index])
        sorted_records[u32(cursors[bucket])] = records[index]
        cursors[bucket] += 1


@compile_kernel
def _shuffle_buckets(records: Array, offsets: Array, seed: int) -> None:
    """Shuffle each bucket of `records` in place (Fisher-Yates).

    The update pipeline stalls if an entry has a word in common with one of the two before it, so a record with the
    column of one of its two neighbors is sampled again.
    """
    random_state: Any = u64(seed)
    previous = second_previous = u64(0)
    for bucket in range(len(offsets) - 1):
        start = u64(offsets[bucket])
        for size in range(offsets[bucket + 1] - offsets[bucket], 1, -1):
            last = start + u64(size - 1)
            for _ in range(_SHUFFLE_ATTEMPTS):
                random_state = random_state * u64(6364136223846793005) + u64(1442695040888963407)
                index = start + (((random_state >> u64(32)) * u64(size)) >> u64(32))
                selected = records[index]
                if ((selected ^ previous) & _COLUMN_MASK != 0) & ((selected ^ second_previous) & _COLUMN_MASK != 0):
                    break
            records[last], records[index] = selected, records[last]
            previous, second_previous = selected, previous
