"""Label placement without overlaps. A position is the complex number x + iy, and a size is width + i * height."""

import math

import numpy as np
from scipy import spatial

from glovekit.runtime.arrays import Array

MIN_GAP = 4.0
"""The distance in points between a marker and an adjacent label. A more distant label needs a leader line."""

_GAPS = (MIN_GAP, 10, 16, 24, 34, 46, 60, 80, 105, 135, 170, 215, 270)
# In order of legibility: horizontal, vertical, then oblique.
_DIRECTIONS = np.exp(2j * np.pi / 16 * np.array([0, 8, 4, 12, 2, 14, 6, 10, 1, 15, 7, 9, 3, 13, 5, 11])).tolist()


def separate_points(positions: Array, spacing: complex, iteration_count: int) -> Array:
    """Move points that are closer than `spacing` apart, so that each one is visible and can be labeled."""
    scale = np.array([spacing.real, spacing.imag])
    points = positions.view(float).reshape(-1, 2) / scale
    for _ in range(iteration_count):
        distances, neighbors = spatial.KDTree(points).query(points, k=range(1, 8), distance_upper_bound=1)
        strengths = np.maximum(1 / np.maximum(distances, 1e-9) - 1, 0) / 3
        points += np.einsum("ik,ikd->id", strengths, points[:, None] - points.take(neighbors, axis=0, mode="clip"))
    return np.asarray((points * scale).view(complex).ravel())


class OccupancyGrid:
    """A bitmap of the occupied area of a rectangle, with a resolution of one typographic point."""

    def __init__(self, size: complex) -> None:
        self._is_occupied = np.zeros((int(size.real), int(size.imag)), bool)

    def mark_box(self, center: complex, size: complex) -> None:
        self._is_occupied[_to_slices(center, size)] = True

    def mark_line(self, start: complex, end: complex) -> None:
        for point in np.linspace(start, end, int(abs(end - start)) + 2).tolist():
            self.mark_box(point, 1 + 1j)

    def allocate_label(self, marker: complex, size: complex, max_gap: float) -> tuple[complex, float] | None:
        """Mark the free box nearest to `marker`, and return its center and gap, or None if none is within `max_gap`."""
        width, height = self._is_occupied.shape
        for gap in (gap for gap in _GAPS if gap <= max_gap):
            for direction in _DIRECTIONS:
                # Adding half the size measures the gap to the edge of the label, not to its center.
                offset = direction / max(abs(direction.real), abs(direction.imag))
                center = marker + gap * offset + complex(offset.real * size.real, offset.imag * size.imag) / 2
                x, y = _to_slices(center, size)
                is_inside = x.start >= 0 and y.start >= 0 and x.stop <= width and y.stop <= height
                if is_inside and not self._is_occupied[x, y].any():
                    self.mark_box(center, size)
                    return center, gap
        return None


def _to_slices(center: complex, size: complex) -> tuple[slice, slice]:
    low, high = center - size / 2, center + size / 2
    return slice(math.floor(low.real), math.ceil(high.real)), slice(math.floor(low.imag), math.ceil(high.imag))
