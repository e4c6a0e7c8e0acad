"""The array type alias, and amortized array growth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def grow_array(array: Array, length: int) -> Array:
    """Return `array` or, if it is shorter than `length`, a zero-padded copy of at least twice its length."""
    if len(array) >= length:
        return array
    grown = np.zeros(max(length, 2 * len(array)), array.dtype)
    grown[: len(array)] = array
    return grown
