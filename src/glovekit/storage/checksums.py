"""CRC-32 checksums of stored files, computed in byte ranges so that threads or cluster workers can divide the work."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from zlib_ng import zlib_ng

from glovekit.runtime import resources
from glovekit.runtime.parallel import map_ordered
from glovekit.storage.manifest import format_checksum

_RANGE_BYTES = 1 << 28
_READ_BYTES = 1 << 20
_MAX_THREADS = 8


class ByteRange(NamedTuple):
    path: Path
    start: int
    stop: int


RangeHasher = Callable[[Sequence[ByteRange]], Iterable[int]]
"""Applies `hash_range` to each range, in order."""


def hash_chunks(chunks: Iterable[Any]) -> int:
    """Return the CRC-32 of consecutive buffers."""
    return reduce(lambda crc32, chunk: zlib_ng.crc32(chunk, crc32), chunks, 0)


def hash_range(byte_range: ByteRange) -> int:
    """Return the CRC-32 of a range of a file."""
    path, start, stop = byte_range
    with path.open("rb") as file:
        file.seek(start)
        return hash_chunks(file.read(min(_READ_BYTES, stop - offset)) for offset in range(start, stop, _READ_BYTES))


def hash_ranges_locally(ranges: Sequence[ByteRange]) -> Iterable[int]:
    return map_ordered(hash_range, ranges, min(resources.count_cores(), _MAX_THREADS))


def compute_checksums(paths: Sequence[Path], hash_ranges: RangeHasher) -> list[str]:
    """Return the checksum of each file, in the manifest's notation."""
    sizes = {path: path.stat().st_size for path in paths}
    ranges = [
        ByteRange(path, start, min(start + _RANGE_BYTES, size))
        for path, size in sizes.items()
        for start in range(0, size, _RANGE_BYTES)
    ]
    totals = dict.fromkeys(paths, 0)
    for (path, start, stop), crc32 in zip(ranges, hash_ranges(ranges), strict=True):
        totals[path] = zlib_ng.crc32_combine(totals[path], crc32, stop - start)
    return [format_checksum(totals[path]) for path in paths]
