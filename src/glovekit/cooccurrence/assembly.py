"""Assembly of a stored matrix from row ranges of fixed-point sums, which threads compute on demand."""

from collections.abc import Callable, Iterator, Mapping
from threading import Lock
from typing import NamedTuple

import numpy as np

from glovekit.cooccurrence.fixed_point import LARGE_SUM, FixedPointSums, SpillFactory
from glovekit.cooccurrence.matrix import CooccurrenceMatrix, CsrRows, RowRange, compute_marginals
from glovekit.io.spill import SpillArray
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.runtime.jit import compile_kernel
from glovekit.runtime.parallel import map_ordered

ENTRY_ARRAY_DTYPES = {"columns": "int32", "values": "float32", "large_cells": "int64", "large_sums": "int64"}
"""The stored names of `indices`, `data`, `large_indices` and `large_sums`, which grow with the number of entries."""


def create_spill_factory(max_bytes: float, workspace: Workspace) -> SpillFactory:
    """Return a factory for the entry arrays of one matrix, which together keep at most `max_bytes` in memory."""
    # The two arrays of large sums are short, so `columns` and `values` get almost all of the memory.
    return lambda name, dtype: workspace.create_spill_array(dtype, max_bytes * (0.04 if "large" in name else 0.46))


class LazyRows(NamedTuple):
    """Ascending row ranges of fixed-point sums, which `compute_rows` computes on `threads` threads."""

    compute_rows: Callable[[int, int], CsrRows]
    """With one thread, it may reuse the arrays of its previous result."""
    row_ranges: list[RowRange]
    threads: int

    def iter_rows(self) -> Iterator[CsrRows]:
        return map_ordered(lambda row_range: self.compute_rows(*row_range), self.row_ranges, self.threads)


class RowSummary(NamedTuple):
    """The per-row arrays of a matrix. The summaries of disjoint rows add up to the summary of their union."""

    indptr: Array
    large_indptr: Array
    marginals: Array
    """The row sums, the column sums and the diagonal of the stored entries, in fixed-point units."""

    def create_matrix(self, arrays: Mapping[str, SpillArray], *, symmetric: bool, scale: int) -> CooccurrenceMatrix:
        """Combine this summary with the entry arrays."""
        indices, data, large_indices, large_sums = (arrays[name] for name in ENTRY_ARRAY_DTYPES)
        row_sums, column_sums, diagonal = self.marginals
        row_sums, column_sums, nnz = compute_marginals(row_sums, column_sums, diagonal, len(indices), symmetric)
        fixed_point = FixedPointSums(scale, large_indices, large_sums, self.large_indptr)
        return CooccurrenceMatrix(
            self.indptr, indices, data, symmetric, nnz, row_sums / scale, column_sums / scale, fixed_point
        )


def assemble_matrix(rows: LazyRows, create_array: SpillFactory, *, symmetric: bool, scale: int) -> CooccurrenceMatrix:
    """Compute and store `rows`, which must cover the matrix."""
    arrays = {name: create_array(name, dtype) for name, dtype in ENTRY_ARRAY_DTYPES.items()}
    summary = store_rows(rows, rows.row_ranges[-1][1], scale, arrays)
    return summary.create_matrix(arrays, symmetric=symmetric, scale=scale)


def store_rows(lazy_rows: LazyRows, row_count: int, scale: int, arrays: Mapping[str, SpillArray]) -> RowSummary:
    """Append the rows to the entry `arrays`, as a matrix of `row_count` rows in which all other rows are empty."""
    marginals, lock = np.zeros((3, row_count), np.int64), Lock()

    def compute_rounded_rows(row_range: RowRange) -> tuple[CsrRows, Array, Array]:
        rows = lazy_rows.compute_rows(*row_range)
        with lock:
            _accumulate_marginals(*rows, marginals)
        data = np.empty(len(rows.data), np.float32)
        _round_sums(rows.data, scale, data)
        large_indices = np.flatnonzero(rows.data >= LARGE_SUM)
        return rows._replace(indices=rows.indices.copy(), data=data), large_indices, rows.data[large_indices]

    row_lengths, large_lengths = np.zeros((2, row_count + 1), np.int64)
    for rows, large_indices, large_sums in map_ordered(compute_rounded_rows, lazy_rows.row_ranges, lazy_rows.threads):
        row_lengths[rows.start + 1 : rows.stop + 1] = np.diff(rows.indptr)
        large_lengths[rows.start + 1 : rows.stop + 1] = np.diff(np.searchsorted(large_indices, rows.indptr))
        chunks = rows.indices, rows.data, large_indices + len(arrays["columns"]), large_sums
        for name, chunk in zip(ENTRY_ARRAY_DTYPES, chunks, strict=True):
            arrays[name].append(chunk)
    return RowSummary(np.cumsum(row_lengths), np.cumsum(large_lengths), marginals)


@compile_kernel
def _round_sums(sums: Array, scale: int, data: Array) -> None:
    """Write `sums / scale` to the float32 array `data`."""
    for index in range(len(sums)):
        data[index] = sums[index] / scale


@compile_kernel
def _accumulate_marginals(start: int, indptr: Array, indices: Array, data: Array, marginals: Array) -> None:
    """Add the rows from `start` to `marginals`, whose three rows are the row sums, the column sums and the diagonal."""
    for row in range(len(indptr) - 1):
        row_sum = 0
        for offset in range(indptr[row], indptr[row + 1]):
            column, value = indices[np.uint64(offset)], data[np.uint64(offset)]
            row_sum += value
            marginals[1, np.uint32(column)] += value
            if column == start + row:
                marginals[2, column] = value
        marginals[0, start + row] = row_sum
