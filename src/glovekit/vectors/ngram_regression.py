"""Ridge regression of word vectors on character n-grams:  minimize |U - A Z|^2 + ridge * |Z|^2  over Z.

A word's row of A has 1 / sqrt(n) for each of its n n-grams. An n-gram that only one word has is omitted, because it
would only memorize that word. The columns of Z are independent, so threads split the dimensions, and the result does
not depend on their number.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.intrinsics import prefetch
from glovekit.runtime.jit import compile_inline, compile_kernel
from glovekit.runtime.parallel import map_ordered
from glovekit.runtime.resources import SIMD_LANES
from glovekit.vectors.ngrams import NgramLengths, hash_ngrams

_PREFETCH_DISTANCE = 12
_MAX_SLICE_DIM = 128


class NgramRegression:
    """The matrix A of a vocabulary, in compressed sparse columns. `hashes` identifies each column, in order."""

    def __init__(self, words: Sequence[str], lengths: NgramLengths, threads: int) -> None:
        self._threads = threads
        word_indices, hashes = hash_ngrams(words, lengths)
        ngram_counts = np.bincount(word_indices, minlength=len(words))
        pairs, repeats = np.unique(hashes.astype(np.int64) << 31 | word_indices, return_counts=True)
        starts = np.flatnonzero(np.diff(pairs >> 31, prepend=-1))
        word_counts = np.diff(starts, append=len(pairs))
        is_shared = word_counts > 1
        is_kept = np.repeat(is_shared, word_counts)
        self.hashes = (pairs[starts[is_shared]] >> 31).astype(np.uint32)
        self._indptr = np.concatenate([[0], np.cumsum(word_counts[is_shared])])
        self._rows = (pairs[is_kept] & ((1 << 31) - 1)).astype(np.int32)
        self._coefficients = (repeats[is_kept] / np.sqrt(ngram_counts[self._rows])).astype(np.float32)

    def refine_vectors(self, ngram_vectors: Array, targets: Array, ridge: float, pass_count: int) -> Array:
        """Run passes of coordinate descent on `ngram_vectors` (Z) in place, and return the predictions A Z."""
        dim = targets.shape[1]
        slice_count = max(min(self._threads, -(-dim // SIMD_LANES)), -(-dim // _MAX_SLICE_DIM))
        predictions = np.empty(targets.shape, np.float32)

        def refine_slice(bounds: tuple[int, int]) -> None:
            columns = slice(*bounds)
            residuals = np.array(targets[:, columns], np.float32, order="C")
            matrix = self._indptr, self._rows, self._coefficients
            _descend_coordinates(*matrix, ngram_vectors, bounds[0], residuals, np.float32(ridge), pass_count)
            np.subtract(targets[:, columns], residuals, out=predictions[:, columns])

        boundaries = np.linspace(0, dim, slice_count + 1).astype(int).tolist()
        list(map_ordered(refine_slice, pairwise(boundaries), self._threads))
        return predictions


@compile_kernel
def _descend_coordinates(
    indptr: Array,
    rows: Array,
    coefficients: Array,
    ngram_vectors: Array,
    start_column: int,
    residuals: Array,
    ridge: np.float32,
    pass_count: int,
) -> None:
    """Update some columns of `ngram_vectors`. `residuals` holds those columns of U on entry, and of U - A Z on exit."""
    dim = residuals.shape[1]
    step = np.empty(dim, np.float32)
    # Pass 0 subtracts the initial predictions.
    for pass_index in range(pass_count + 1):
        for ngram in range(len(indptr) - 1):
            vector = ngram_vectors[ngram, start_column : start_column + dim]
            scale, curvature = -ridge if pass_index else np.float32(1), ridge
            for d in range(dim):
                step[d] = scale * vector[d]
            if pass_index:
                for offset in range(indptr[ngram], indptr[ngram + 1]):
                    _prefetch_row(residuals, rows, offset)
                    coefficient, residual = coefficients[offset], residuals[rows[offset]]
                    curvature += coefficient * coefficient
                    for d in range(dim):
                        step[d] += coefficient * residual[d]
                for d in range(dim):
                    step[d] /= curvature
                    vector[d] += step[d]
            for offset in range(indptr[ngram], indptr[ngram + 1]):
                if not pass_index:
                    _prefetch_row(residuals, rows, offset)
                coefficient, residual = coefficients[offset], residuals[rows[offset]]
                for d in range(dim):
                    residual[d] -= coefficient * step[d]


@compile_inline
def _prefetch_row(residuals: Array, rows: Array, offset: int) -> None:
    dim = residuals.shape[1]
    row = np.int64(rows[min(offset + _PREFETCH_DISTANCE, len(rows) - 1)])
    for column in range(0, dim + SIMD_LANES - 1, SIMD_LANES):
        prefetch(residuals, row * dim + column)
