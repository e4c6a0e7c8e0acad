"""Statistics of a co-occurrence matrix that are robust to outlier entries, such as those of a repeated line.

Each one is either invariant to the scale of the matrix or proportional to it.
"""

from dataclasses import replace

import numpy as np

from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.runtime.arrays import Array

# An entry that is large enough to distort the matrix sum has both its row and its column among the largest.
_MAX_CANDIDATE_WORDS = 1024
_RANGE_ENTRIES = 1 << 18
_WINSORIZED_FRACTION = 0.0125
# A word's outlier score rises from 0 to 1 between these ratios of its marginal to its winsorized marginal.
# The most frequent words of natural text have ratios of up to about 10.
_OUTLIER_RATIO_RANGE = (16, 32)


def compute_upper_quantile(values: Array, tail_fraction: float) -> float:
    """Return the value that `tail_fraction` of `values` reach, capped so that a block of outliers cannot determine it.

    The cap is twice the value that Zipf's law extrapolates from the 90th percentile. Natural text stays below it.
    """
    cap = 2 * float(np.quantile(values, 0.9)) * 0.1 / tail_fraction
    return min(float(np.quantile(values, 1 - tail_fraction)), cap)


def compute_tail_ratio(values: Array) -> float:
    """Return the mean of percentiles 93 to 97 of `values`, divided by the mean of percentiles 70 to 90.

    The ratio is low while most entries are chance co-occurrences, and grows as word pairs recur. Averaging over ranges
    of percentiles keeps it continuous for integer counts.
    """
    percentile_ranges = np.linspace([93, 70], [97, 90], 41)
    upper_mean, lower_mean = np.percentile(np.sort(values).astype(np.float64), percentile_ranges).mean(axis=0)
    return float(upper_mean / lower_mean)


def winsorize_marginals(matrix: CooccurrenceMatrix) -> CooccurrenceMatrix:
    """Return `matrix` with row and column sums in which the entries of outlier words are capped.

    An outlier word is one whose sum comes almost entirely from a few very large entries. The entries themselves are
    unchanged, and so are the sums of a matrix without such words.
    """
    cap = compute_upper_quantile(matrix.sample_values(), _WINSORIZED_FRACTION)
    candidates = np.argsort(-(matrix.row_sums + matrix.column_sums), kind="stable")[:_MAX_CANDIDATE_WORDS]
    rows, columns, excess = _find_excess(matrix, candidates, cap)

    def subtract_excess(sums: Array, indices: Array) -> Array:
        # Entries are float32 and sums are float64, so without a lower bound cancellation could give a negative sum.
        return np.asarray(np.maximum(sums - np.bincount(indices, excess, len(sums)), np.minimum(sums, cap)))

    def compute_outlier_scores(sums: Array, indices: Array) -> Array:
        ratios = sums[indices] / subtract_excess(sums, indices)[indices]
        return np.asarray(np.interp(ratios, _OUTLIER_RATIO_RANGE, (0, 1)), np.float32)

    scores = compute_outlier_scores(matrix.row_sums, rows), compute_outlier_scores(matrix.column_sums, columns)
    if not np.any(scores):
        return matrix
    excess *= np.maximum(*scores)
    row_sums = subtract_excess(matrix.row_sums, rows)
    column_sums = row_sums if matrix.symmetric else subtract_excess(matrix.column_sums, columns)
    return replace(matrix, row_sums=row_sums, column_sums=column_sums)


def _find_excess(matrix: CooccurrenceMatrix, word_indices: Array, cap: float) -> tuple[Array, Array, Array]:
    """Return the row, the column and the excess over `cap` of the larger entries among `word_indices`."""
    is_candidate = np.zeros(matrix.row_count, np.bool_)
    is_candidate[word_indices] = True
    # The candidates are mostly consecutive, so they are read in row ranges of bounded size.
    sorted_indices, entries = np.sort(word_indices), []
    is_range_start = (np.diff(sorted_indices) > 1) | (np.diff(matrix.indptr[sorted_indices] // _RANGE_ENTRIES) > 0)
    for row_range in np.split(sorted_indices, np.flatnonzero(is_range_start) + 1):
        chunk = matrix.read_rows(int(row_range[0]), int(row_range[-1]) + 1)
        offsets = np.flatnonzero(chunk.data > cap)
        offsets = offsets[is_candidate[chunk.indices[offsets]]]
        rows = row_range[np.searchsorted(chunk.indptr, offsets, "right") - 1]
        columns, excess = chunk.indices[offsets], chunk.data[offsets] - cap
        entries.append((rows, columns, excess))
        if matrix.symmetric:
            entries.append((columns[rows != columns], rows[rows != columns], excess[rows != columns]))
    rows, columns, excess = map(np.concatenate, zip(*entries, strict=True))
    return rows, columns, excess
