"""Whitening: among the models of a symmetric matrix with equal predictions, choosing the one with the best w + c.

Along each principal direction, c converges to about w or -w. A shift of either table can be absorbed by the biases,
and w can be scaled along a direction if c is scaled inversely. Neither changes a prediction, and both change w + c.
"""

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.parallel import limit_blas_threads
from glovekit.vectors.parameters import Parameters

_NEGATIVE_DIRECTION_SCALE = 0.9
_CHUNK_ROWS = 4096


def whiten_parameters(parameters: Parameters, row_sums: Array, exponent: float) -> None:
    """Center, symmetrize and rescale `parameters` in place. Each word is weighted by its row sum."""
    w, c, word_biases, context_biases = parameters
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(row_sums), _CHUNK_ROWS)]
    weights = (row_sums / row_sums.sum()).astype(np.float32)
    with limit_blas_threads(), np.errstate(all="ignore"):
        w_mean, c_mean = weights @ w, weights @ c
        shifts = np.where(row_sums > 0, w @ c_mean + c @ w_mean - w_mean @ c_mean, 0)
        word_biases[:] = context_biases[:] = (word_biases + context_biases + shifts) / 2
        covariance = np.zeros((w.shape[1], w.shape[1]))
        for rows in chunks:
            # A word without entries keeps its zero vector.
            w[rows] -= w_mean * (row_sums[rows, None] > 0)
            c[rows] -= c_mean * (row_sums[rows, None] > 0)
            covariance += (w[rows] * weights[rows, None]).T @ c[rows]
        if not np.isfinite(covariance).all():
            # Training has diverged, which the caller reports.
            return
        eigenvalues, directions = (array.astype(np.float32) for array in np.linalg.eigh(covariance + covariance.T))
        signs = np.copysign(np.float32(1), eigenvalues)
        scale_factors = _compute_scale_factors(np.abs(eigenvalues), signs, exponent)
        for rows in chunks:
            symmetrized = (w[rows] @ directions + c[rows] @ directions * signs) / 2
            w[rows], c[rows] = symmetrized * scale_factors, symmetrized * (signs / scale_factors)


def _compute_scale_factors(variances: Array, signs: Array, exponent: float) -> Array:
    """Return, for each direction, the factor a for which a + sign / a is its target scale in w + c.

    High-variance directions are damped. Those in which c is -w would cancel, and are restored: they separate word
    classes whose members rarely co-occur, such as verbs.
    """
    target_scales = (1 + variances / (variances.mean() or 1)) ** -exponent
    # The minimum of a + 1 / a is 2.
    target_scales *= 2 / target_scales[-1] * np.where(signs < 0, _NEGATIVE_DIRECTION_SCALE, 1)
    return np.asarray((target_scales + np.sqrt(np.maximum(target_scales**2 - 4 * signs, 0))) / 2)
