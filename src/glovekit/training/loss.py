"""The weighting function f(X) and the cost function J of the GloVe paper (equations 9 and 8).

    f(x) = min(x / x_max, 1)^alpha
    J = sum over nonzero entries of  f(X_ij) (w_i . c_j + b_i + b~_j - log X_ij)^2

The loss is J / (2 * nnz), which is the value that the Stanford tools print.
"""

from dataclasses import dataclass

import numpy as np

from glovekit.cooccurrence.matrix import CooccurrenceMatrix, CsrRows, RowRange
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.intrinsics import prefetch
from glovekit.runtime.jit import compile_fastmath_kernel
from glovekit.runtime.parallel import map_ordered
from glovekit.vectors.parameters import Parameters

_PREFETCH_DISTANCE = 8


@dataclass(frozen=True)
class WeightedLeastSquares:
    """J with the weighting function of `x_max` and `alpha`."""

    x_max: float
    alpha: float

    def compute_targets_and_weights(self, values: Array) -> tuple[Array, Array]:
        """Return log X and f(X), in the dtype of `values`."""
        targets = np.log(values)
        # Computing (x / x_max)^alpha from the logarithm is several times as fast as a power.
        weights = targets - targets.dtype.type(np.log(self.x_max))
        np.minimum(weights, 0, out=weights)
        weights *= self.alpha
        return targets, np.exp(weights, out=weights)

    def compute_mean_weight(self, values: Array) -> float:
        return float(self.compute_targets_and_weights(values)[1].mean(dtype=np.float64))

    def compute_stored_terms(self, rows: CsrRows, symmetric: bool) -> tuple[Array, Array]:
        """Return log X and f(X) of stored rows. A triangle is used twice, so its diagonal gets half the weight."""
        targets, weights = self.compute_targets_and_weights(rows.data)
        if symmetric:
            weights[rows.diagonal_offsets] /= 2
        return targets, weights

    def compute_loss(
        self,
        matrix: CooccurrenceMatrix,
        parameters: Parameters,
        threads: int,
        stage: progress.Stage | None = None,
        row_ranges: list[RowRange] | None = None,
    ) -> float:
        """Return the loss over the entries in `row_ranges`, which by default cover the matrix."""
        row_ranges = row_ranges or matrix.split_rows()
        orientations = [parameters, parameters.transpose()] if matrix.symmetric else [parameters]

        def compute_range_cost(row_range: RowRange) -> tuple[float, int]:
            rows = matrix.read_rows(*row_range)
            targets, weights = self.compute_stored_terms(rows, matrix.symmetric)
            costs = (compute_cost(compute_residuals(rows, targets, oriented), weights) for oriented in orientations)
            return sum(costs), len(targets)

        total_cost, entry_count = 0.0, 0
        for range_cost, range_entry_count in map_ordered(compute_range_cost, row_ranges, threads):
            total_cost, entry_count = total_cost + range_cost, entry_count + range_entry_count
            if stage:
                stage.advance(matrix.nnz / len(row_ranges))
        return convert_cost_to_loss(total_cost * matrix.stored_count / entry_count, matrix.nnz)


def compute_residuals(rows: CsrRows, targets: Array, parameters: Parameters) -> Array:
    """Return w_i . c_j + b_i + b~_j - log X_ij for each entry of `rows`."""
    residuals = np.empty_like(targets)
    _fill_residuals(rows.start, rows.indptr, rows.indices, targets, *parameters, residuals)
    return residuals


def compute_cost(residuals: Array, weights: Array) -> float:
    """Return J."""
    with np.errstate(over="ignore", invalid="ignore"):
        return float((weights * residuals * residuals).sum(dtype=np.float64))


def convert_cost_to_loss(cost: float, nnz: int) -> float:
    return float(cost) / (2 * nnz)


@compile_fastmath_kernel
def _fill_residuals(
    start_row: int,
    indptr: Array,
    indices: Array,
    targets: Array,
    w: Array,
    c: Array,
    word_biases: Array,
    context_biases: Array,
    residuals: Array,
) -> None:
    """Write to `residuals`."""
    dim = w.shape[1]
    for row in range(len(indptr) - 1):
        i = np.uint64(start_row + row)
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_row = np.int64(indices[np.uint64(min(entry + _PREFETCH_DISTANCE, len(indices) - 1))])
            for line_offset in range(0, dim + 15, 16):
                prefetch(c, prefetch_row * dim + line_offset)
            j = np.uint32(indices[np.uint64(entry)])
            prediction = word_biases[i] + context_biases[j]
            for d in range(dim):
                prediction += w[i, d] * c[j, d]
            residuals[np.uint64(entry)] = prediction - targets[np.uint64(entry)]
