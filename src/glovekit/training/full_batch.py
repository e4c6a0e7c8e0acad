"""J and the gradients of J / 2 over a complete matrix, for the GloVe class.

With R = f(X) * (W C' + bw + bc' - log X) on the nonzero entries, the gradients with respect to W, C, bw and bc are
R C, R' W, and the row and column sums of R.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from glovekit.cooccurrence.matrix import CsrRows
from glovekit.runtime import resources
from glovekit.runtime.arrays import Array
from glovekit.runtime.jit import compile_fastmath_kernel
from glovekit.runtime.parallel import limit_blas_threads, map_ordered
from glovekit.training.loss import WeightedLeastSquares, compute_cost, compute_residuals
from glovekit.vectors.parameters import Parameters

# From this density, dense matrix products are faster than a loop over the nonzero entries.
_MIN_DENSE_FRACTION = 1 / 8
_MAX_RANGE_ROWS = 256


def create_gradient_function(
    matrix: Any, x_max: float, alpha: float
) -> Callable[[Parameters], tuple[float, Parameters]]:
    """Return a function from parameters to J and the gradients, in time and memory of O(nnz) of the CSR `matrix`."""
    targets, weights = WeightedLeastSquares(x_max, alpha).compute_targets_and_weights(matrix.data)
    if matrix.nnz >= _MIN_DENSE_FRACTION * matrix.shape[0] ** 2:
        targets, weights = (_replace_data(matrix, values).toarray() for values in (targets, weights))
        return partial(_compute_dense_gradients, targets, weights, resources.count_cores())
    rows = CsrRows(0, matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)
    return partial(_compute_sparse_gradients, matrix, rows, targets, weights)


def _compute_sparse_gradients(
    matrix: Any, rows: CsrRows, targets: Array, weights: Array, parameters: Parameters
) -> tuple[float, Parameters]:
    residuals = compute_residuals(rows, targets, parameters)
    R, (W, C, *_) = _replace_data(matrix, weights * residuals), parameters
    return compute_cost(residuals, weights), Parameters(R @ C, R.T @ W, R.sum(axis=1), R.sum(axis=0))


def _compute_dense_gradients(
    targets: Array, weights: Array, threads: int, parameters: Parameters
) -> tuple[float, Parameters]:
    """`weights` is 0 at each zero entry, which therefore adds nothing."""
    row_count = len(targets)
    range_rows = math.ceil(row_count / math.ceil(row_count / _MAX_RANGE_ROWS))
    row_ranges = [slice(start, start + range_rows) for start in range(0, row_count, range_rows)]
    # Two more columns include the biases in the products.
    W = np.column_stack([parameters.word_vectors, parameters.word_biases, np.ones(row_count)])
    C = np.column_stack([parameters.context_vectors, np.ones(row_count), parameters.context_biases])
    J, word_gradient, context_gradient = 0.0, np.empty_like(W), np.zeros_like(C)

    def process_row_range(rows: slice) -> tuple[float, Array]:
        R = W[rows] @ C.T
        range_cost = _convert_to_weighted_residuals(R.ravel(), targets[rows].ravel(), weights[rows].ravel())
        np.matmul(R, C, out=word_gradient[rows])
        return range_cost, R.T @ W[rows]

    with limit_blas_threads():
        for range_cost, range_gradient in map_ordered(process_row_range, row_ranges, min(threads, len(row_ranges))):
            J += range_cost
            context_gradient += range_gradient
    return J, Parameters(word_gradient[:, :-2], context_gradient[:, :-2], word_gradient[:, -2], context_gradient[:, -1])


@compile_fastmath_kernel
def _convert_to_weighted_residuals(predictions: Array, targets: Array, weights: Array) -> float:
    """Overwrite `predictions` with R in one pass, and return their part of J."""
    J = 0.0
    for index in range(len(predictions)):
        residual = predictions[index] - targets[index]
        predictions[index] = weights[index] * residual
        J += weights[index] * residual * residual
    return J


def _replace_data(matrix: Any, data: Array) -> Any:
    return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)
