"""Opening a stored model, counts or checkpoint stage, and verifying its files."""

import json
import math
import mmap
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from glovekit.errors import FileFormatError, GlovekitError, MissingFileError
from glovekit.io.paths import PathLike, as_path
from glovekit.io.spill import SpillArray
from glovekit.storage.checksums import RangeHasher, compute_checksums, hash_chunks
from glovekit.storage.manifest import ANY_REAL_DTYPE, SCHEMAS, Kind, create_damage_error, format_checksum, load_manifest

_CHUNK_BYTES = 1 << 22
_HINTS = {
    "counts": " `glovekit fit` trains a model from counts.",
    "model": " `glovekit count` builds counts from text.",
}


class ArtifactReader:
    """An artifact whose manifest has been validated.

    Every file is checked against the schema as it is opened. `read_words` and `read_array` verify checksums on read.
    `map_array` and `open_spill_array` defer that to `verify`, so a query does not read an entire model. `verify` reads
    through the open handles, so it also works after the directory has been replaced.
    """

    def __init__(self, path: PathLike, kind: Kind | None = None) -> None:
        self.path = as_path(path)
        if not self.path.exists():
            raise MissingFileError(f"{self.path} does not exist.")
        self.manifest = load_manifest(self.path)
        self.kind = self.manifest.kind
        if kind not in (None, self.kind):
            raise FileFormatError(
                f"{self.path} is a {self.kind} directory, and a {kind} directory is needed.{_HINTS.get(self.kind, '')}"
            )
        self._unverified_chunks: dict[str, Callable[[], Iterable[Any]]] = {}
        self._spill_arrays: dict[str, SpillArray] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.manifest.files

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickling copies the arrays and drops the handles, so this is the last opportunity to verify them."""
        self.verify()
        return type(None), ()

    def get_file_path(self, name: str) -> Path:
        if name not in self:
            raise create_damage_error(self.path, f"its manifest lists no file for {name!r}")
        return self.path / self.manifest.files[name]

    def read_words(self) -> list[Any]:
        with self.open_file("words") as file:
            content = file.read()
            self._compare_checksum("words", format_checksum(hash_chunks([content])))
            words = json.loads(content)
            if type(words) is not list or len(words) != self.manifest.fields.get("words", len(words)):
                raise ValueError("it is not a list of the length that the manifest records")
            if not self.manifest.checksums and not set(map(type, words)) <= {str, int}:
                raise ValueError("a word is neither a string nor an integer")
            return words

    def read_array(self, name: str, *shape: int) -> NDArray[Any]:
        """Return a verified copy of an array in memory."""
        with self.open_file(name) as file:
            dtype, header = self._read_header(name, file, shape)
            array = np.fromfile(file, dtype).reshape(shape)
        self._compare_checksum(name, format_checksum(hash_chunks([header, array])))
        return array

    def map_array(self, name: str, *shape: int) -> NDArray[Any]:
        """Return a read-only memory map of an array."""
        with self.open_file(name) as file:
            dtype, header = self._read_header(name, file, shape)
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._unverified_chunks[name] = lambda: _iter_mapped_chunks(mapping)
        return np.frombuffer(mapping, dtype, offset=len(header)).reshape(shape)

    def open_spill_array(self, name: str, length: int | None = None) -> SpillArray:
        """Return a one-dimensional array that is read on demand."""
        with self.open_file(name) as file:
            _, header = self._read_header(name, file, None if length is None else (length,))
            spill_array = self._spill_arrays[name] = SpillArray.open(self.get_file_path(name))
        self._unverified_chunks[name] = lambda: chain([header], spill_array.iter_chunks())
        return spill_array

    def verify(self, hash_ranges: RangeHasher | None = None) -> None:
        """Verify each deferred checksum once. `hash_ranges`, if not None, hashes the files of the spill arrays."""
        if not self.manifest.checksums:
            return
        for name, iter_chunks in list(self._unverified_chunks.items()):
            location = self._spill_arrays[name].get_location() if name in self._spill_arrays else None
            if hash_ranges and location:
                (checksum,) = compute_checksums([location[0]], hash_ranges)
            else:
                checksum = format_checksum(hash_chunks(iter_chunks()))
            self._compare_checksum(name, checksum)
            self._unverified_chunks.pop(name, None)

    def _compare_checksum(self, name: str, actual: str) -> None:
        if (expected := self.manifest.checksums.get(name, actual)) != actual:
            raise create_damage_error(self.get_file_path(name), f"its checksum is {actual}, expected {expected}")

    @contextmanager
    def open_file(self, name: str) -> Iterator[IO[bytes]]:
        """Open a listed file. Any error raised in the block is reported as damage to it."""
        path = self.get_file_path(name)
        try:
            with path.open("rb") as file:
                yield file
        except (GlovekitError, PermissionError, MemoryError):
            raise
        except Exception as error:
            # NumPy parses a header as Python source, so a damaged one can raise any exception.
            raise create_damage_error(path, getattr(error, "strerror", None) or error) from error

    def _read_header(self, name: str, file: IO[bytes], shape: tuple[int, ...] | None) -> tuple[np.dtype[Any], bytes]:
        """Validate the .npy header and the file size. Return the dtype and the header, leaving `file` after it."""
        schema = SCHEMAS[self.kind].files[name]
        npy.read_magic(file)
        actual_shape, is_fortran_order, dtype = npy.read_array_header_1_0(file)
        accepts_any_real = schema.dtype == ANY_REAL_DTYPE
        if is_fortran_order or not (dtype.kind in "iuf" if accepts_any_real else dtype == np.dtype(schema.dtype)):
            raise ValueError(f"it holds {dtype.str}, expected {schema.dtype} in C order")
        if len(actual_shape) != schema.ndim or shape not in (None, actual_shape):
            raise ValueError(f"its shape is {actual_shape}, expected {shape or 'one dimension'}")
        header_bytes = file.tell()
        size, expected_size = os.fstat(file.fileno()).st_size, header_bytes + math.prod(actual_shape) * dtype.itemsize
        if size != expected_size:
            raise ValueError(f"it has {size:,} bytes, expected {expected_size:,}")
        file.seek(0)
        return dtype, file.read(header_bytes)


def _iter_mapped_chunks(mapping: mmap.mmap) -> Iterator[memoryview]:
    """Yield a mapped file in chunks, releasing each so that it does not count against the memory budget."""
    for start in range(0, len(mapping), _CHUNK_BYTES):
        chunk = memoryview(mapping)[start : start + _CHUNK_BYTES]
        yield chunk
        if hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED, start, len(chunk))
