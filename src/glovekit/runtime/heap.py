"""Returning freed memory to the system.

glibc keeps freed blocks of up to 32 MB resident while a small live allocation lies above them. Decoding text whose
characters differ in width fragments the heap in this way by hundreds of megabytes.
"""

import ctypes
import gc
import sys
from collections.abc import Callable
from functools import cache

_MIN_GROWTH_BYTES = 16_000_000


class HeapTrimmer:
    """Trims the heap only after the process has grown, since released pages cost a page fault when reused."""

    def __init__(self) -> None:
        self._initial_bytes = self._trimmed_bytes = _measure_resident_bytes()

    def trim_after_growth(self, growth_bytes: float, *, since_last_trim: bool) -> None:
        """Release the free pages if resident memory has grown by `growth_bytes` since creation or the last trim."""
        malloc_trim, baseline = _find_malloc_trim(), self._trimmed_bytes if since_last_trim else self._initial_bytes
        if malloc_trim and _measure_resident_bytes() - baseline > max(growth_bytes, _MIN_GROWTH_BYTES):
            if not since_last_trim:
                # A handled exception leaves a reference cycle that keeps the buffers of its frames.
                gc.collect()
            malloc_trim(0)
            self._trimmed_bytes = _measure_resident_bytes()


@cache
def _find_malloc_trim() -> Callable[[int], int] | None:
    """Only glibc has this function."""
    return getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def _measure_resident_bytes() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)
