"""The co-occurrence matrix in compressed sparse row (CSR) form, in memory or on disk, and its row partitioning."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glovekit.cooccurrence.fixed_point import LARGE_SUM, FixedPointSums
from glovekit.errors import FileFormatError
from glovekit.io.spill import SpillArray
from glovekit.runtime.arrays import Array

RowRange = tuple[int, int]
"""The start and the stop of consecutive rows."""

_SAMPLE_SLICE_COUNT, _SAMPLE_SLICE_LENGTH = 2048, 128


class CsrRows(NamedTuple):
    """Consecutive rows from row `start`, with SciPy's CSR arrays. `indptr` begins at 0."""

    start: int
    indptr: Array
    indices: Array
    data: Array

    @classmethod
    def from_scipy(cls, start: int, rows: Any) -> "CsrRows":
        """Wrap a csr_array, whose indices are sorted in place."""
        rows.sort_indices()
        return cls(start, rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data)

    @property
    def stop(self) -> int:
        return self.start + len(self.indptr) - 1

    @property
    def diagonal_offsets(self) -> Array:
        """The offsets in `data` of the diagonal entries, if these are rows of a lower triangle."""
        nonempty_rows = np.flatnonzero(np.diff(self.indptr))
        last_offsets = self.indptr[nonempty_rows + 1] - 1
        return np.asarray(last_offsets[self.indices[last_offsets] == self.start + nonempty_rows])


@dataclass(frozen=True, eq=False)
class CooccurrenceMatrix:
    """A square CSR matrix with sorted indices. A symmetric matrix stores only its lower triangle and diagonal."""

    indptr: NDArray[np.int64]
    indices: SpillArray
    data: SpillArray
    symmetric: bool
    nnz: int
    """The number of nonzero entries in both triangles."""
    row_sums: NDArray[np.float64]
    column_sums: NDArray[np.float64]
    fixed_point: FixedPointSums | None = None
    """Restores the exact sums that `data` rounds. A matrix that was not built by counting has none."""

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    @property
    def stored_count(self) -> int:
        return len(self.indices)

    @property
    def unused_rows(self) -> Array:
        """The indices of the words whose row and column are both empty."""
        return np.flatnonzero((self.row_sums == 0) & (self.column_sums == 0))

    @property
    def scale(self) -> int:
        """The number of fixed-point units in a count of 1."""
        assert self.fixed_point is not None
        return self.fixed_point.scale

    def read_rows(self, start: int, stop: int) -> CsrRows:
        """Read the stored entries of a row range, with float32 `data`."""
        indptr = self.indptr[start : stop + 1]
        span = int(indptr[0]), int(indptr[-1])
        indices, data = self.indices.read(*span), _validate_positive(self.data.read(*span))
        # Kernels do not check bounds, so the indices of a damaged file must be rejected here.
        if len(indices) and indices.view(np.uint32).max() >= self.row_count:
            raise FileFormatError("The counts are damaged: a column index is out of range. Count them again.")
        return CsrRows(start, indptr - indptr[0], indices, data)

    def read_exact_rows(self, start: int, stop: int) -> CsrRows:
        """Like `read_rows`, with `data` as int64 numbers of fixed-point units."""
        assert self.fixed_point is not None
        rows, (scale, large_indices, large_sums, large_indptr) = self.read_rows(start, stop), self.fixed_point
        # Large entries are overwritten below, so their rounding and overflow here do not matter.
        sums = np.rint(np.minimum(rows.data * np.float64(scale), 2 * LARGE_SUM)).astype(np.int64)
        span = int(large_indptr[start]), int(large_indptr[stop])
        offsets = large_indices.read(*span) - self.indptr[start]
        if len(offsets) and offsets.view(np.uint64).max() >= len(sums):
            raise FileFormatError("The counts are damaged: an index in large_cells is out of range. Count them again.")
        sums[offsets] = large_sums.read(*span)
        return rows._replace(data=sums)

    def split_rows(self, range_nnz: int = 1 << 18) -> list[RowRange]:
        """Partition the rows into ranges of about `range_nnz` stored entries."""
        return partition_by_cost(np.diff(self.indptr), range_nnz)

    def sample_values(self) -> Array:
        """Return a deterministic, evenly spaced sample of `data`."""
        return self._data_sample

    def compute_digest(self, words: list[Any]) -> str:
        """Hash `words`, the row lengths, the marginals and a sample of the entries."""
        checksum = hashlib.sha256(json.dumps(words).encode())
        for array in (self.indptr, self.row_sums, self.column_sums, self._data_sample, _sample_evenly(self.indices)):
            checksum.update(array.tobytes())
        return checksum.hexdigest()[:16]

    @cached_property
    def _data_sample(self) -> Array:
        return _validate_positive(_sample_evenly(self.data))


def _sample_evenly(array: SpillArray) -> Array:
    if len(array) <= _SAMPLE_SLICE_COUNT * _SAMPLE_SLICE_LENGTH:
        return array.read(0, len(array))
    starts = np.linspace(0, len(array) - _SAMPLE_SLICE_LENGTH, _SAMPLE_SLICE_COUNT).astype(np.int64).tolist()
    return np.concatenate([array.read(start, start + _SAMPLE_SLICE_LENGTH) for start in starts])


def _validate_positive(data: Array) -> Array:
    if len(data) and not 0 < data.min() <= data.max() < np.inf:
        raise FileFormatError("The counts are damaged: an entry is not a positive number. Count them again.")
    return data


def compute_marginals(
    row_sums: Array, column_sums: Array, diagonal: Array, stored_count: int, symmetric: bool
) -> tuple[Array, Array, int]:
    """Convert the sums over the stored entries to the row sums, the column sums and the nnz of the full matrix."""
    if not symmetric:
        return row_sums, column_sums, stored_count
    sums = row_sums + column_sums - diagonal
    return sums, sums, 2 * stored_count - int(np.count_nonzero(diagonal))


def partition_by_cost(costs: Array, target_cost: float) -> list[tuple[int, int]]:
    """Partition a sequence into ranges that each cost less than `target_cost` plus their last item."""
    preceding_costs = np.cumsum(costs) - costs
    return list(pairwise([0, *(np.flatnonzero(np.diff(preceding_costs // target_cost)) + 1).tolist(), len(costs)]))


@dataclass(frozen=True)
class Shard:
    """Shard `index` of `count` shards that partition the matrix rows."""

    index: int = 0
    count: int = 1

    def select_row_ranges(self, costs: Array) -> list[RowRange]:
        """Assign each row range of cost about 1 to the least loaded shard, and return those of this shard.

        Every shard gets rows of frequent and of rare words, so errors in the estimated `costs` average out.
        """
        loads, row_ranges = np.zeros(self.count), []
        for start, stop in partition_by_cost(costs, 1):
            assignee = loads.argmin()
            loads[assignee] += costs[start:stop].sum()
            if assignee == self.index:
                row_ranges.append((start, stop))
        return row_ranges
