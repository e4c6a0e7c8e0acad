"""A job's temporary directory on shared storage, through which workers exchange the arrays that grow with the corpus.

Tasks are idempotent: they write only new files with unique names, or the same bytes as any other attempt. So a task can
be retried even while an earlier attempt is still running on a worker that Dask considers lost.
"""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike, NDArray

from glovekit.distributed.shared_array import SharedArray
from glovekit.io.atomic import translate_write_errors
from glovekit.io.spill import SpillArray
from glovekit.io.staging import StagingDirectory
from glovekit.storage import allocate_array_file


@dataclass(frozen=True)
class ScratchDirectory:
    path: Path

    def create_array(self, dtype: DTypeLike) -> SharedArray:
        """Create an empty array with a unique file name."""
        return SharedArray(self.path / secrets.token_hex(8), dtype)

    def store(self, array: NDArray[Any]) -> SharedArray:
        """Write a flattened copy of `array`."""
        stored = self.create_array(array.dtype)
        stored.append(array.reshape(-1))
        return stored

    def allocate_array(self, dtype: DTypeLike, length: int) -> SpillArray:
        """Create an .npy file for workers to fill."""
        with translate_write_errors(self.path):
            return allocate_array_file(self.path / f"{secrets.token_hex(8)}.npy", dtype, length)

    def ensure_shared(self, array: SpillArray) -> SharedArray:
        """Return a reference to the file of `array`, or to a copy if it has no named file."""
        if array.get_location():
            return SharedArray.from_spill_array(array)
        copy = self.create_array(array.dtype)
        for chunk in array.iter_chunks():
            copy.append(chunk)
        return copy


@contextmanager
def create_scratch_directory(parent: Path) -> Iterator[ScratchDirectory]:
    """The directory is removed when the block ends or, after a kill, by this host's next job in `parent`."""
    with ExitStack() as stack:
        with translate_write_errors(parent):
            directory = stack.enter_context(StagingDirectory(parent.resolve(), "cluster")).path
        yield ScratchDirectory(directory)
