"""The distribution of the values of a co-occurrence matrix, computed one row range at a time."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from glovekit.cooccurrence.matrix import CooccurrenceMatrix, CsrRows
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array

# The leading bits of a positive float32 increase with its value, so they index a logarithmic bin without a logarithm.
_DROPPED_BITS = 14
_BIN_COUNT = 1 << (31 - _DROPPED_BITS)
_CURVE_POINT_COUNT = 200
_MIN_FITTED_POINTS = 3
_MIN_PROGRESS_NNZ = 10**8

_histogram_cache: WeakKeyDictionary[CooccurrenceMatrix, tuple[Array, Array]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class PowerLaw:
    """The paper's X = k / r^exponent, for the entry of rank r."""

    exponent: float
    ranks: Array
    """Logarithmically spaced from 1 to nnz."""
    values: Array
    """The value of the entry at each of `ranks`."""
    fitted: Array
    """The value of the fitted line at each of `ranks`."""


def scan_rows(matrix: CooccurrenceMatrix, first_row: int = 0) -> Iterator[CsrRows]:
    """Yield the stored rows from `first_row`, one row range at a time. A long scan reports its progress."""
    entry_count = matrix.stored_count - int(matrix.indptr[first_row])
    is_long = entry_count >= _MIN_PROGRESS_NNZ
    with (
        progress.track_stage("Scanning", entry_count, "entries") if is_long else nullcontext(progress.Stage()) as stage
    ):
        for start, stop in matrix.split_rows():
            if stop > first_row:
                rows = matrix.read_rows(max(start, first_row), stop)
                yield rows
                stage.advance(len(rows.data))


def count_entries_above(matrix: CooccurrenceMatrix, limit: float) -> int:
    """Count the entries of both triangles that exceed `limit`."""
    total = 0
    for rows in scan_rows(matrix):
        is_above = rows.data > np.float32(limit)
        stored_count = np.count_nonzero(is_above)
        total += int(
            2 * stored_count - np.count_nonzero(is_above[rows.diagonal_offsets]) if matrix.symmetric else stored_count
        )
    return total


def compute_histogram(matrix: CooccurrenceMatrix) -> tuple[Array, Array]:
    """Return the edges of bins that are half an octave wide and closed on the left, and their entry counts."""
    fine_edges, fine_counts = _compute_fine_histogram(matrix)
    bins = np.floor(2 * np.log2(fine_edges)).astype(np.int64)
    return 2 ** (np.arange(bins[0], bins[-1] + 2) / 2), np.bincount(bins - bins[0], fine_counts).astype(np.int64)


def fit_power_law(matrix: CooccurrenceMatrix) -> PowerLaw:
    """Fit a line to log value against log rank, by least squares.

    Values below 1 reflect the distance of a pair rather than its frequency, so they are excluded if enough remain.
    """
    edges, counts = _compute_fine_histogram(matrix)
    ranks = np.unique(np.rint(np.geomspace(1, matrix.nnz, _CURVE_POINT_COUNT)).astype(np.int64))
    values = edges[::-1][np.searchsorted(np.cumsum(counts[::-1]), ranks)]
    is_fitted = values >= 1 if np.count_nonzero(values >= 1) >= _MIN_FITTED_POINTS else values > 0
    if np.ptp(values[is_fitted]) == 0:
        return PowerLaw(0.0, ranks, values, np.full(len(ranks), values[0]))
    slope, intercept = np.polyfit(np.log(ranks[is_fitted]), np.log(values[is_fitted]), 1)
    return PowerLaw(float(-slope), ranks, values, np.exp(intercept + slope * np.log(ranks)))


def _compute_fine_histogram(matrix: CooccurrenceMatrix) -> tuple[Array, Array]:
    """Return the ascending lower edges and the entry counts of the nonempty bins, which are at most 0.2% wide."""
    if matrix not in _histogram_cache:
        counts = np.zeros(_BIN_COUNT, np.int64)
        for rows in scan_rows(matrix):
            stored_counts = _count_by_bin(rows.data)
            counts += (
                2 * stored_counts - _count_by_bin(rows.data[rows.diagonal_offsets])
                if matrix.symmetric
                else stored_counts
            )
        nonempty_bins = np.flatnonzero(counts)
        edges = (nonempty_bins << _DROPPED_BITS).astype(np.int32).view(np.float32)
        _histogram_cache[matrix] = edges.astype(np.float64), counts[nonempty_bins]
    return _histogram_cache[matrix]


def _count_by_bin(data: Array) -> Array:
    return np.bincount(data.view(np.int32) >> _DROPPED_BITS, minlength=_BIN_COUNT)
