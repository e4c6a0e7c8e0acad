"""Co-occurrence counts as integer multiples of 1 / scale, so that their sums are exact in any order.

Entries are stored as float32, which determines a sum below LARGE_SUM exactly. Larger sums are also stored as int64.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glovekit.config import WindowSettings
from glovekit.errors import TooLargeError
from glovekit.io.spill import SpillArray
from glovekit.runtime.arrays import Array

LARGE_SUM = 1 << 22
MAX_EXACT_WINDOW = 16

SpillFactory = Callable[[str, str], SpillArray]
"""Creates an empty array of a matrix from the array's stored name and its dtype."""


class FixedPointSums(NamedTuple):
    """The unit of a matrix's sums, and the entries that float32 cannot represent exactly."""

    scale: int
    """The number of units in a count of 1."""
    large_indices: SpillArray
    """The ascending indices, among the stored entries, of those whose sum is at least LARGE_SUM."""
    large_sums: SpillArray
    large_indptr: Array
    """The offset of each row in the two arrays above."""


def compute_distance_weights(settings: WindowSettings) -> tuple[Array, int]:
    """Return the fixed-point weight of a pair at each distance from 1 to the window size, and the scale."""
    window, distances = settings.window, np.arange(1, settings.window + 1, dtype=np.int64)
    if settings.weighting == "flat" or settings.context == "document":
        return np.ones_like(distances), 1
    if settings.weighting == "linear":
        return window - distances + 1, window
    scale = math.lcm(*range(1, min(window, MAX_EXACT_WINDOW) + 1))
    if window > MAX_EXACT_WINDOW:
        # This keeps the relative rounding error of every 1/d below 1e-6.
        scale *= window
    return (scale + distances // 2) // distances, scale


def check_overflow(max_row_sum: float, scale: int) -> None:
    """Raise TooLargeError if `max_row_sum`, in fixed-point units, exceeds the range of int64."""
    if max_row_sum >= 2**63:
        raise TooLargeError(
            f"The co-occurrence counts of the most frequent word could sum to {max_row_sum / scale:.2g}, and with this "
            f"`window` they are exact only up to {2**63 / scale:.2g}. Use `window={MAX_EXACT_WINDOW}` or less, or "
            "`stop_words`."
        )
