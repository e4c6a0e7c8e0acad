"""Arrays in files that the driver and every worker can open."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glovekit.io.atomic import sync_to_disk, translate_write_errors
from glovekit.io.spill import SpillArray
from glovekit.runtime.parallel import map_ordered

_REMOVAL_THREADS = 8


class SharedArray(SpillArray):
    """An array in a named file, which is pickled as its path. No file is kept open, as a task may read thousands."""

    def __init__(self, path: Path, dtype: DTypeLike, byte_offset: int = 0, length: int = 0) -> None:
        super().__init__(dtype)
        self.path, self._file_offset, self._length = path, byte_offset, length

    @classmethod
    def from_spill_array(cls, array: SpillArray) -> Self:
        location = array.get_location()
        assert location is not None
        return cls(location[0], array.dtype, location[1], len(array))

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedArray, (self.path, self.dtype, self._file_offset, self._length)

    def get_location(self) -> tuple[Path, int]:
        return self.path, self._file_offset

    def slice(self, start: int, stop: int) -> "SharedArray":
        """Return a view of the elements from `start` to `stop`."""
        return SharedArray(self.path, self.dtype, self._file_offset + start * self.dtype.itemsize, stop - start)

    def read_all(self) -> NDArray[Any]:
        return self.read(0, len(self))

    def append(self, array: NDArray[Any]) -> None:
        with translate_write_errors(self.path.parent), self.path.open("ab") as file:
            file.write(np.ascontiguousarray(array, self.dtype).data)
        self._length += len(array)

    def fill(self, start: int, chunks: Iterable[NDArray[Any]], *, sync: bool = True) -> int:
        """Overwrite the elements of an existing file from index `start`, and return the end index.

        With `sync`, flush everything that this machine has written to the file. The driver's fsync cannot reach a
        worker's page cache, so the last write to an output or a checkpoint needs it.
        """
        with translate_write_errors(self.path.parent), self.path.open("r+b") as file:
            file.seek(self._file_offset + start * self.dtype.itemsize)
            for chunk in chunks:
                file.write(np.ascontiguousarray(chunk, self.dtype).data)
                start += len(chunk)
            if sync:
                file.flush()
                sync_to_disk(self.path)
        return start

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset)
            return file.readinto(buffer)


class DetachableArray(SharedArray):
    """A SharedArray that can outlive its directory. Windows cannot rename or remove a directory with an open file."""

    __reduce__ = SpillArray.__reduce__

    def detach(self) -> None:
        """Move the file up one directory, and open it as a temporary file that is deleted when it is closed."""
        with suppress(OSError):
            self.path = self.path.rename(self.path.parent.with_name(f"{self.path.parent.name}-{self.path.name}"))
        if sys.platform == "win32":
            file = os.fdopen(os.open(self.path, os.O_RDONLY | os.O_BINARY | os.O_TEMPORARY), "rb")
        else:
            file = self.path.open("rb")
            with suppress(OSError):
                self.path.unlink()
        file.seek(self._file_offset)
        self._attach_file(file)

    def get_location(self) -> tuple[Path, int] | None:  # type: ignore[override]
        return None if self._file else super().get_location()

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        return SpillArray._read_into(self, buffer, offset) if self._file else super()._read_into(buffer, offset)


def remove_arrays(arrays: Iterable[SpillArray]) -> None:
    """Delete the files of `arrays` on several threads, because deleting a large file is slow."""

    def unlink(array: SpillArray) -> None:
        with suppress(OSError):
            SharedArray.from_spill_array(array).path.unlink()

    list(map_ordered(unlink, arrays, _REMOVAL_THREADS))
