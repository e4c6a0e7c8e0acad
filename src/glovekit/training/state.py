"""The training state: two tables whose rows each hold a vector, padding, a bias and an AdaGrad accumulator."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.resources import SIMD_LANES
from glovekit.vectors.parameters import Parameters

# Storing the bias and the accumulator in the row saves two cache misses per update.
BIAS_COLUMN, ACCUMULATOR_COLUMN = -2, -1
CHUNK_FLOATS = 1 << 16


class State(NamedTuple):
    words: Array
    contexts: Array

    @classmethod
    def from_shape(cls, row_count: int, row_width: int) -> "State":
        """Allocate tables of zeros that are aligned to cache lines."""
        return cls(_allocate_aligned_table(row_count, row_width), _allocate_aligned_table(row_count, row_width))

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self.contexts.nbytes

    def copy(self) -> "State":
        copied = State.from_shape(*self.words.shape)
        copied.words[:], copied.contexts[:] = self
        return copied

    def copy_parameters(self, dim: int) -> Parameters:
        vectors = (table[:, :dim].copy() for table in self)
        return Parameters(*vectors, *(table[:, BIAS_COLUMN].copy() for table in self))


def iter_row_slices(row_count: int, dim: int, chunk_floats: int = CHUNK_FLOATS) -> Iterator[slice]:
    """Split the rows of a matrix into chunks of about `chunk_floats` values, to bound temporary copies."""
    step = max(chunk_floats // dim, 1)
    return (slice(start, start + step) for start in range(0, row_count, step))


def _allocate_aligned_table(row_count: int, row_width: int) -> Array:
    buffer = np.zeros(row_count * row_width + SIMD_LANES, np.float32)
    offset = -buffer.ctypes.data % (SIMD_LANES * buffer.itemsize) // buffer.itemsize
    return buffer[offset : offset + row_count * row_width].reshape(row_count, row_width)
