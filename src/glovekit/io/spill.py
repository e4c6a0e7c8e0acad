"""An append-only one-dimensional array that is stored in memory, in a file, or in both."""

import os
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from glovekit.errors import FileFormatError
from glovekit.io.atomic import translate_write_errors

CHUNK_LENGTH = 1 << 20
_MAX_READ_BYTES = 1 << 30


class SpillArray:
    """Keeps up to `max_bytes` in memory, and appends the remainder to the file that `open_file` returns.

    Without `open_file`, everything stays in memory. `description` names the file in error messages.
    The file is read rather than memory-mapped, because mapped pages would count as resident memory.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        max_bytes: float = 0,
        open_file: Callable[[], IO[bytes]] | None = None,
        description: str = "",
    ) -> None:
        self.dtype = np.dtype(dtype)
        self._max_bytes, self._open_file, self._description = max_bytes, open_file, description
        self._chunks: list[NDArray[Any]] = []
        self._chunk_starts = [0]
        """The index of the first element of each chunk in memory, and then of the first element in the file."""
        self._length = 0
        self._file: IO[bytes] | None = None
        self._file_offset = 0
        self._path: Path | None = None
        self._lock = Lock()

    @classmethod
    def from_array(cls, array: NDArray[Any]) -> "SpillArray":
        spill_array = cls(array.dtype)
        spill_array.append(array)
        return spill_array

    @classmethod
    def open(cls, path: Path) -> "SpillArray":
        """Open a one-dimensional .npy file for reading."""
        mapped = npy.open_memmap(path, mode="r")
        spill_array = cls(mapped.dtype)
        spill_array._attach_file(path.open("rb"))
        spill_array._file_offset, spill_array._length, spill_array._path = mapped.offset, mapped.size, path.resolve()
        return spill_array

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> tuple[Any, ...]:
        return SpillArray.from_array, (self.read(0, self._length),)

    @property
    def bytes_in_memory(self) -> int:
        return self._chunk_starts[-1] * self.dtype.itemsize

    def get_location(self) -> tuple[Path, int] | None:
        """Return the path and byte offset of the data, or None unless a path still refers to the array's file."""
        with suppress(OSError):
            if self._path and self._file and os.path.samestat(self._path.stat(), os.fstat(self._file.fileno())):
                return None if self._chunks else (self._path, self._file_offset)
        return None

    def append(self, array: NDArray[Any]) -> None:
        """Append the elements of `array`. It may be kept without a copy, so the caller must not modify it later."""
        array = np.ascontiguousarray(array, self.dtype)
        if self._open_file is None or (self._file is None and self.bytes_in_memory + array.nbytes <= self._max_bytes):
            self._chunks.append(array)
            self._chunk_starts.append(self._length + len(array))
        else:
            with translate_write_errors(self._description), self._lock:
                file = self._file or self._attach_file(self._open_file())
                file.seek(0, os.SEEK_END)
                file.write(array.data)
                file.flush()
        self._length += len(array)

    def spill(self) -> None:
        """Move all elements to a new file, which also receives later appends."""
        if self._open_file is None or not self._chunks:
            return
        with translate_write_errors(self._description):
            file = self._open_file()
            weakref.finalize(self, _close_file, file)
            file.writelines(chunk.data for chunk in self.iter_chunks())
            file.flush()
        self.close()
        self._file, self._file_offset, self._chunks, self._chunk_starts = file, 0, [], [0]

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Return the elements from `start` to `stop`. The result may be a view, and must not be modified."""
        parts = []
        index = bisect_right(self._chunk_starts, start) - 1
        while start < stop and index < len(self._chunks):
            chunk_start = self._chunk_starts[index]
            parts.append(self._chunks[index][start - chunk_start : stop - chunk_start])
            index += 1
            start = self._chunk_starts[index]
        if start < stop:
            parts.append(self._read_file(start - self._chunk_starts[-1], stop - start))
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, self.dtype), *parts])

    def iter_chunks(self) -> Iterator[NDArray[Any]]:
        """Yield all elements, in chunks of at most CHUNK_LENGTH."""
        for chunk_start, chunk_stop in pairwise([*self._chunk_starts, self._length]):
            for start in range(chunk_start, chunk_stop, CHUNK_LENGTH):
                yield self.read(start, min(start + CHUNK_LENGTH, chunk_stop))

    def close(self) -> None:
        """Close the file now rather than on garbage collection. The array cannot be read afterward."""
        if self._file is not None:
            _close_file(self._file)

    def _attach_file(self, file: IO[bytes]) -> IO[bytes]:
        """Take ownership of `file`, whose data starts at its current position."""
        self._file, self._file_offset = file, file.tell()
        weakref.finalize(self, _close_file, file)
        return file

    def _read_file(self, start: int, length: int) -> NDArray[Any]:
        array = np.empty(length, self.dtype)
        unfilled, offset = array.view(np.uint8).data, self._file_offset + start * self.dtype.itemsize
        while unfilled:
            byte_count = self._read_into(unfilled[:_MAX_READ_BYTES], offset)
            if byte_count == 0:
                raise FileFormatError(f"{self._path or self._description} was truncated while it was in use.")
            unfilled, offset = unfilled[byte_count:], offset + byte_count
        return array

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        assert self._file is not None
        if hasattr(os, "preadv"):
            # Forked processes share the file position, and a thread lock does not exclude them.
            return int(os.preadv(self._file.fileno(), [buffer], offset))
        with self._lock:
            self._file.seek(offset)
            return int(self._file.readinto(buffer))  # type: ignore[attr-defined]


def _close_file(file: IO[bytes]) -> None:
    # On a full disk, closing repeats the failed write.
    with suppress(OSError):
        file.close()
