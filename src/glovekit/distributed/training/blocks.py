"""The co-occurrence matrix as a P x P block matrix on shared storage, for P vocabulary partitions.

Word i is row i // P of partition i % P. Block (a, b) has the rows of partition a and the columns of partition b.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.distributed.cluster import Cluster
from glovekit.distributed.scratch import ScratchDirectory
from glovekit.distributed.shared_array import SharedArray
from glovekit.distributed.tasks import raise_if_canceled
from glovekit.io.spill import SpillArray
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.runtime.jit import compile_kernel
from glovekit.runtime.parallel import map_ordered

u32, u64 = np.uint32, np.uint64
BlockIndex = tuple[int, int]

# A row range is later read in P * P chunks, and very small reads are slow.
_CHUNK_ENTRIES, _MIN_RANGE_ENTRIES, _MAX_RANGE_ENTRIES = 1 << 13, 1 << 20, 1 << 24
_WORKING_BYTES_PER_ENTRY = 48


class SharedMatrix(NamedTuple):
    """A CooccurrenceMatrix on shared storage, which is sent to workers as its file names."""

    indices: SharedArray
    data: SharedArray
    symmetric: bool
    nnz: int
    indptr: SharedArray
    row_sums: SharedArray
    column_sums: SharedArray

    @classmethod
    def from_matrix(cls, matrix: CooccurrenceMatrix, scratch: ScratchDirectory) -> "SharedMatrix":
        indices, data = map(scratch.ensure_shared, (matrix.indices, matrix.data))
        row_arrays = map(scratch.store, (matrix.indptr, matrix.row_sums, matrix.column_sums))
        return cls(indices, data, matrix.symmetric, matrix.nnz, *row_arrays)

    def open_matrix(self) -> CooccurrenceMatrix:
        sums = self.row_sums.read_all(), self.column_sums.read_all()
        return CooccurrenceMatrix(self.indptr.read_all(), self.indices, self.data, self.symmetric, self.nnz, *sums)


class BlockFiles(NamedTuple):
    """The output of one task: consecutive row ranges, in each of which the entries are grouped by block."""

    row_lengths: SharedArray
    indices: SharedArray
    data: SharedArray
    spans: SharedArray
    """For each block and row range, its start and stop in `row_lengths`, and then in `indices` and `data`."""

    def read_spans(self, block: int, block_count: int) -> Any:
        length = len(self.spans) // block_count
        return self.spans.read(block * length, (block + 1) * length).reshape(-1, 2, 2).tolist()


class BlockMatrix(NamedTuple):
    matrix: SharedMatrix
    partition_count: int
    files_by_task: list[BlockFiles]

    def list_blocks(self, word_partition: int, context_partition: int) -> list[tuple[BlockIndex, bool]]:
        """Return the stored blocks with the entries of two partitions, and whether each is used transposed."""
        blocks = [((word_partition, context_partition), False), ((context_partition, word_partition), True)]
        return blocks if self.matrix.symmetric else blocks[:1]

    def open_block(self, row_partition: int, column_partition: int) -> CooccurrenceMatrix:
        """Return a block as a matrix, with the sums of the complete rows and columns."""
        matrix, count = self.matrix, self.partition_count
        if count == 1:
            return matrix.open_matrix()
        block = row_partition * count + column_partition
        spans = [(files, *span) for files in self.files_by_task for span in files.read_spans(block, count**2)]
        indptr = np.concatenate([[0], *(files.row_lengths.read(*rows) for files, rows, _ in spans)]).cumsum()
        return CooccurrenceMatrix(
            indptr,
            _ConcatenatedArray([files.indices.slice(*entries) for files, _, entries in spans]),
            _ConcatenatedArray([files.data.slice(*entries) for files, _, entries in spans]),
            # Only the diagonal blocks of a triangle are triangles.
            matrix.symmetric and row_partition == column_partition,
            int(indptr[-1]),
            select_partition(matrix.row_sums.read_all(), row_partition, count),
            select_partition(matrix.column_sums.read_all(), column_partition, count),
        )


class _ConcatenatedArray(SpillArray):
    """A read-only concatenation of shared arrays."""

    def __init__(self, arrays: list[SharedArray]) -> None:
        super().__init__(arrays[0].dtype)
        self._arrays, self._array_starts = arrays, np.cumsum([0, *map(len, arrays)])
        self._length = int(self._array_starts[-1])

    def _read_into(self, buffer: memoryview, byte_offset: int) -> int:
        item_bytes = self.dtype.itemsize
        index = int(np.searchsorted(self._array_starts, byte_offset // item_bytes, side="right")) - 1
        array, offset = self._arrays[index], byte_offset - int(self._array_starts[index]) * item_bytes
        return array._read_into(buffer[: len(array) * item_bytes - offset], array.get_location()[1] + offset)


def compute_partition_size(row_count: int, partition_count: int) -> int:
    return -(-row_count // partition_count)


def select_partition(array: Array, partition: int, partition_count: int, padding: float = 0) -> Array:
    """Copy the rows of a partition. All partitions have the same length, so some end with a row of `padding`."""
    rows = array[partition::partition_count]
    padded = np.empty((compute_partition_size(len(array), partition_count), *array.shape[1:]), array.dtype)
    padded[: len(rows)], padded[len(rows) :] = rows, padding
    return padded


def partition_matrix(matrix: CooccurrenceMatrix, partition_count: int, cluster: Cluster) -> BlockMatrix:
    """Group the entries of `matrix` by block, on the workers."""
    shared_matrix = SharedMatrix.from_matrix(matrix, cluster.scratch)
    if partition_count == 1:
        return BlockMatrix(shared_matrix, partition_count, [])
    range_entries = int(np.clip(_CHUNK_ENTRIES * partition_count**2, _MIN_RANGE_ENTRIES, _MAX_RANGE_ENTRIES))
    starts = {start // partition_count * partition_count for start, _ in matrix.split_rows(range_entries)}
    row_ranges = list(pairwise([*sorted(starts), matrix.row_count]))
    task_count = min(len(cluster.get_workers()), len(row_ranges))
    bounds = [len(row_ranges) * index // task_count for index in range(task_count + 1)]
    calls = [(row_ranges[start:stop],) for start, stop in pairwise(bounds)]
    write_block_files = partial(_write_block_files, shared_matrix, partition_count, range_entries, cluster.scratch)
    sizes = [matrix.nnz / task_count] * task_count
    files_by_task = cluster.map_with_progress("Partitioning", "entries", sizes, write_block_files, calls)
    return BlockMatrix(shared_matrix, partition_count, files_by_task)


def _write_block_files(
    shared_matrix: SharedMatrix,
    partition_count: int,
    range_entries: int,
    scratch: ScratchDirectory,
    workspace: Workspace,
    row_ranges: list[tuple[int, int]],
) -> BlockFiles:
    matrix, files = shared_matrix.open_matrix(), BlockFiles(*map(scratch.create_array, ("i4", "i4", "f4", "i8")))

    def group_row_range(row_range: tuple[int, int]) -> tuple[Array, Array, Array, Array]:
        raise_if_canceled()
        rows = matrix.read_rows(*row_range)
        row_count = compute_partition_size(row_range[1] - row_range[0], partition_count)
        row_lengths = np.zeros((partition_count, partition_count, row_count), np.int32)
        offsets = np.zeros(partition_count**2 + 1, np.int64)
        grouped = np.empty_like(rows.indices), np.empty_like(rows.data)
        _group_by_block(rows.indptr, rows.indices, rows.data, row_lengths, offsets, grouped)
        return row_lengths, *grouped, offsets

    spans, threads = [], workspace.limit_threads(_WORKING_BYTES_PER_ENTRY * range_entries)
    for row_lengths, indices, data, offsets in map_ordered(group_row_range, row_ranges, threads):
        row_offsets = np.arange(len(offsets)) * row_lengths.shape[2]
        bounds = np.stack([len(files.row_lengths) + row_offsets, len(files.indices) + offsets], 1)
        spans.append(np.stack([bounds[:-1], bounds[1:]], 2))
        for shared_array, array in zip(files[:3], (row_lengths, indices, data), strict=True):
            shared_array.append(array.reshape(-1))
    files.spans.append(np.stack(spans, 1).reshape(-1))
    return files


@compile_kernel
def _group_by_block(
    indptr: Array, indices: Array, data: Array, row_lengths: Array, offsets: Array, grouped: tuple[Array, Array]
) -> None:
    """Write the indices and data to `grouped` by counting sort, with each block's `row_lengths` and `offsets`.

    The first row must be in partition 0.
    """
    partition_count = u32(len(row_lengths))
    for row in range(len(indptr) - 1):
        lengths_by_partition = row_lengths[row % partition_count, :, row // partition_count]
        for entry in range(indptr[row], indptr[row + 1]):
            lengths_by_partition[u32(indices[u64(entry)]) % partition_count] += 1
    for block in range(len(offsets) - 1):
        offsets[block + 1] = offsets[block] + row_lengths[block // partition_count, block % partition_count].sum()
    cursors = offsets.copy()
    for row in range(len(indptr) - 1):
        first_block = u64(row % partition_count * partition_count)
        for entry in range(indptr[row], indptr[row + 1]):
            column = u32(indices[u64(entry)])
            entry_block = first_block + u64(column % partition_count)
            offset = u64(cursors[entry_block])
            grouped[0][offset], grouped[1][offset] = column // partition_count, data[u64(entry)]
            cursors[entry_block] += 1
