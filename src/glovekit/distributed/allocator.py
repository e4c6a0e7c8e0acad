"""Allocator settings that let a task reuse its buffers.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ set, so glibc returns every freed block of over 128 KB to the system.
The buffers of each row range are then paged in again, which takes as long as the computation on them.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_DEFAULT_MMAP_THRESHOLD = 128 << 10
# The limits up to which glibc raises the two thresholds dynamically when neither is set.
_MAX_MMAP_THRESHOLD, _MAX_TRIM_THRESHOLD = 32 << 20, 64 << 20


@contextmanager
def increase_malloc_thresholds() -> Iterator[None]:
    """Make malloc retain freed memory. The thresholds are restored on exit, because other programs use the worker."""
    trim_threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim_threshold.isdecimal() or "MALLOC_MMAP_THRESHOLD_" in os.environ or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _MAX_MMAP_THRESHOLD)
    mallopt(_M_TRIM_THRESHOLD, _MAX_TRIM_THRESHOLD)
    try:
        yield
    finally:
        mallopt(_M_MMAP_THRESHOLD, _DEFAULT_MMAP_THRESHOLD)
        mallopt(_M_TRIM_THRESHOLD, int(trim_threshold))
