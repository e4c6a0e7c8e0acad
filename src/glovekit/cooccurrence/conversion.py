"""Validation and conversion of a user-supplied matrix, for `fit` and the `GloVe` class."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.errors import GlovekitWarning, MatrixError
from glovekit.io.spill import SpillArray
from glovekit.runtime.arrays import Array

_MIN_VALUE, _MAX_VALUE = 1e-37, 1e37
_MIN_TRIANGLE_ENTRIES = 3
_MIN_EXPECTED_MIRRORED_ENTRIES = 20
_MAX_SAMPLED_ENTRIES = 100_000


def validate_matrix(matrix: Any) -> sparse.csr_array:
    """Return a float64 copy with duplicates summed, zeros dropped and columns sorted."""
    if isinstance(matrix, str | os.PathLike) or hasattr(matrix, "most_similar"):
        raise MatrixError(f"Expected a matrix or Counts, not {matrix!r:.60}. `glovekit.load` opens saved counts.")
    if not sparse.issparse(matrix):
        if hasattr(matrix, "columns") and list(matrix.columns) != list(getattr(matrix, "index", matrix.columns)):
            raise MatrixError("The table's rows and columns must have the same labels, in the same order.")
        try:
            matrix = np.asarray(matrix)
        except ValueError as error:
            raise MatrixError("The rows of a co-occurrence matrix must all have the same length.") from error
    if matrix.dtype.kind not in "biuf":
        raise MatrixError(
            f"A co-occurrence matrix must contain real numbers, not {matrix.dtype}. For text, use `train`."
        )
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise MatrixError(f"A co-occurrence matrix must be square, but this one has shape {matrix.shape}.")

    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
    else:
        rows, columns = np.nonzero(matrix)
        values = matrix[rows, columns]
    # Widened before duplicates are summed, which would overflow a small integer type.
    values = values.astype(np.float64)
    is_valid = (values == 0) | ((values >= _MIN_VALUE) & (values <= _MAX_VALUE))
    if not is_valid.all():
        index = np.argmin(is_valid)
        rule = f"from {_MIN_VALUE} to {_MAX_VALUE}, or 0" if 0 < values[index] < np.inf else "finite and not negative"
        raise MatrixError(
            f"The matrix has {values[index]} at row {rows[index]}, column {columns[index]}. Counts must be {rule}."
        )
    validated = sparse.csr_array((values, (rows, columns)), shape=matrix.shape)
    validated.eliminate_zeros()
    if validated.nnz == 0:
        raise MatrixError("The matrix has no nonzero entry, so there is nothing to fit.")
    return validated


def warn_if_one_sided(matrix: sparse.csr_array) -> None:
    """Warn if each pair is stored in one direction only, as glove-python stores a symmetric matrix."""
    off_diagonal_count = matrix.nnz - np.count_nonzero(matrix.diagonal())
    if off_diagonal_count < _MIN_TRIANGLE_ENTRIES:
        return
    row_indices = np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))
    upper_count = np.count_nonzero(matrix.indices > row_indices)
    # After its words are reordered, a triangle is detectable only because no entry has a transposed entry.
    is_mirror_expected = (off_diagonal_count / matrix.shape[0]) ** 2 >= _MIN_EXPECTED_MIRRORED_ENTRIES
    if upper_count in (0, off_diagonal_count):
        shape = f"{'upper' if upper_count else 'lower'} triangular"
    elif is_mirror_expected and not _has_mirrored_entry(matrix, row_indices):
        shape = "triangular up to the order of its words"
    else:
        return
    warnings.warn(
        f"The matrix is {shape}, so each pair is fitted in one direction only. If it stores half of a symmetric "
        "matrix, as glove-python's does, fit X + X.T.",
        GlovekitWarning,
        stacklevel=3,
    )


def _has_mirrored_entry(matrix: sparse.csr_array, row_indices: Array) -> bool:
    """Whether any off-diagonal entry of an evenly spaced sample has a nonzero transposed entry."""
    sample = slice(None, None, max(matrix.nnz // _MAX_SAMPLED_ENTRIES, 1))
    rows, columns = row_indices[sample], matrix.indices[sample]
    return bool(matrix[columns[rows != columns], rows[rows != columns]].any())


def get_labels(matrix: Any, words: Iterable[Any] | None) -> Iterable[Any] | None:
    """Return `words` or, if that is None, the column labels of a data frame."""
    return getattr(matrix, "columns", None) if words is None else words


def convert_sparse_matrix(matrix: sparse.csr_array) -> CooccurrenceMatrix:
    """Convert a result of `validate_matrix`. A symmetric matrix keeps only its lower triangle."""
    symmetric = (matrix != matrix.T).nnz == 0
    stored = sparse.tril(matrix, format="csr") if symmetric else matrix
    return CooccurrenceMatrix(
        indptr=stored.indptr.astype(np.int64),
        indices=SpillArray.from_array(stored.indices.astype(np.int32, copy=False)),
        data=SpillArray.from_array(stored.data.astype(np.float32)),
        symmetric=symmetric,
        nnz=matrix.nnz,
        row_sums=matrix.sum(axis=1),
        column_sums=matrix.sum(axis=0),
    )
