"""Validating and copying the arrays that a user passes to WordVectors."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glovekit.errors import SettingsError


def copy_matrix(matrix: ArrayLike) -> NDArray[np.float32]:
    """Return `matrix` as float32 data that the caller cannot modify. A read-only memory map is not copied."""
    array = _convert_to_real_array("matrix", matrix)
    if array.ndim != 2:
        raise SettingsError(f"`matrix` must be two-dimensional, with a row for each word, not of shape {array.shape}.")
    return np.array(array, np.float32, copy=None if _is_immutable(array) else True)


def copy_word_counts(word_counts: ArrayLike, word_count: int) -> NDArray[Any]:
    array = _convert_to_real_array("word_counts", word_counts)
    if array.shape != (word_count,) or not ((array >= 0) & np.isfinite(array)).all():
        raise SettingsError(f"`word_counts` must have a non-negative number for each of the {word_count:,} words.")
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def _convert_to_real_array(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"`{name}` must be a rectangular array of real numbers ({error}).") from error


def _is_immutable(array: NDArray[Any]) -> bool:
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, bytes | mmap.mmap) and memoryview(owner).readonly
