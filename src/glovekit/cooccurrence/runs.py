"""External summation: partial matrices over one vocabulary (runs) are stored on disk and summed by row range."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from glovekit.cooccurrence.assembly import LazyRows, assemble_matrix
from glovekit.cooccurrence.fixed_point import SpillFactory
from glovekit.cooccurrence.matrix import CooccurrenceMatrix, CsrRows, RowRange, partition_by_cost
from glovekit.io.spill import SpillArray
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace

MERGE_ENTRY_BYTES = 60
"""The memory for each entry of a row range while it is summed."""
RUN_DTYPES = "int64", "int32", "int64"
"""The dtypes of the fields of RunFiles."""

_MIN_RANGE_NNZ, _MAX_RANGE_NNZ = 1 << 18, 1 << 20


class RunFiles(NamedTuple):
    """The concatenated CSR arrays of any number of runs, with fixed-point `data`."""

    indptr: SpillArray
    indices: SpillArray
    data: SpillArray

    def append(self, run: Iterable[CsrRows], total_row_lengths: Array) -> None:
        """Store one run, which consists of ascending row ranges, and add its row lengths to `total_row_lengths`."""
        row_lengths, offset = np.zeros(len(total_row_lengths) + 1, np.int64), len(self.indices)
        for rows in run:
            row_lengths[rows.start + 1 : rows.stop + 1] = np.diff(rows.indptr)
            self.indices.append(rows.indices)
            self.data.append(rows.data)
        self.indptr.append(offset + np.cumsum(row_lengths))
        total_row_lengths += row_lengths[1:]

    def iter_rows(self, row_count: int, start: int, stop: int) -> Iterator[Any]:
        """Yield one row range of each run, as a csr_array."""
        # A corpus that is counted in one chunk needs no runs, and should not pay for this import.
        from scipy import sparse

        for offset in range(0, len(self.indptr), row_count + 1):
            indptr = self.indptr.read(offset + start, offset + stop + 1)
            span = int(indptr[0]), int(indptr[-1])
            arrays = self.data.read(*span), self.indices.read(*span), (indptr - span[0]).astype(np.int32)
            yield sparse.csr_array(arrays, shape=(stop - start, row_count))


def sum_runs(
    files: list[RunFiles], row_count: int, row_ranges: list[RowRange], threads: int, stage: progress.Stage
) -> LazyRows:
    """Return `row_ranges` of the sum of all runs in `files`. `stage` advances by the entries that are read."""

    def sum_rows(start: int, stop: int) -> CsrRows:
        # Pairwise summation adds each entry only log(runs) times, and holds only that many partial sums.
        partial_sums, entry_count = [], 0
        for count, rows in enumerate(chain.from_iterable(runs.iter_rows(row_count, start, stop) for runs in files), 1):
            partial_sums.append(rows)
            entry_count += rows.nnz
            while len(partial_sums) > count.bit_count():
                partial_sums.append(partial_sums.pop() + partial_sums.pop())
        stage.advance(entry_count)
        return CsrRows.from_scipy(start, sum(partial_sums[1:], partial_sums[0]))

    return LazyRows(sum_rows, row_ranges, threads)


class Runs:
    """Runs that this process sums. They share three temporary files, and keep no entries in memory."""

    def __init__(self, row_count: int, workspace: Workspace) -> None:
        self._workspace = workspace
        self._files = RunFiles(*(workspace.create_spill_array(dtype, 0) for dtype in RUN_DTYPES))
        self._row_lengths = np.zeros(row_count, np.int64)

    def add(self, run: Iterable[CsrRows]) -> None:
        """Store one run, which consists of ascending row ranges."""
        self._files.append(run, self._row_lengths)
        self._workspace.trim_heap(within_stage=True)

    def merge(self, create_array: SpillFactory, *, symmetric: bool, scale: int) -> CooccurrenceMatrix:
        """Return the sum of the runs."""
        self._workspace.trim_heap()
        buffer_bytes = int(MemoryFraction.THREAD_BUFFERS * self._workspace.working_memory)
        range_nnz = min(max(buffer_bytes // MERGE_ENTRY_BYTES, _MIN_RANGE_NNZ), _MAX_RANGE_NNZ)
        row_ranges = partition_by_cost(self._row_lengths, range_nnz)
        threads = self._workspace.limit_threads(MERGE_ENTRY_BYTES * range_nnz)
        with progress.track_stage("Merging", len(self._files.indices), "entries") as stage:
            rows = sum_runs([self._files], len(self._row_lengths), row_ranges, threads, stage)
            return assemble_matrix(rows, create_array, symmetric=symmetric, scale=scale)
