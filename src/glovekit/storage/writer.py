"""Creating or replacing an artifact directory, atomically and durably."""

import re
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from glovekit.errors import OutputExistsError, SettingsError
from glovekit.io.atomic import rename_durably, sync_to_disk, translate_write_errors
from glovekit.io.paths import HIDDEN_PREFIX, PathLike, as_path, find_existing_ancestor
from glovekit.io.spill import SpillArray
from glovekit.io.staging import StagingDirectory
from glovekit.runtime import resources
from glovekit.storage.checksums import RangeHasher, compute_checksums, hash_ranges_locally
from glovekit.storage.manifest import (
    ANY_REAL_DTYPE,
    MANIFEST_NAME,
    SCHEMAS,
    Kind,
    Manifest,
    encode_json,
    read_raw_manifest,
)


class ArtifactWriter:
    """Collects files in a hidden directory. `commit` publishes them; leaving the `with` block first discards them.

    Entering validates the destination, so enter before long work. `fields` are added to the manifest.
    """

    def __init__(
        self, path: PathLike, kind: Kind, *, overwrite: bool = False, fields: dict[str, Any] | None = None
    ) -> None:
        self.path, self.kind = as_path(path), kind
        self.hash_ranges: RangeHasher = hash_ranges_locally
        self._fields, self._overwrite = fields or {}, overwrite
        self._files: dict[str, str] = {}
        self._spill_arrays: dict[str, SpillArray] = {}
        self._open_files = ExitStack()

    def __enter__(self) -> Self:
        with translate_write_errors(self.path), ExitStack() as stack:
            self._destination = self.path.resolve()
            # From Python 3.14, `exists` no longer raises on a name that the file system cannot hold.
            with suppress(FileNotFoundError):
                self._destination.stat()
            self._list_replaced_files(is_commit=False)
            self.nearest_directory = find_existing_ancestor(self._destination)
            staging = StagingDirectory(self.nearest_directory, "partial", self._destination, exclusive=True)
            self._private_directory = stack.enter_context(staging).path
            self.staging_directory = self._private_directory / "new"
            self.staging_directory.mkdir()
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exit_stack, suppress(OSError, ValueError):
            self._open_files.close()

    @property
    def free_disk(self) -> float:
        return resources.get_free_disk_bytes(self.nearest_directory)

    def remove_directory(self, directory: Path) -> None:
        """Remove another artifact atomically, by renaming it before its files are deleted."""
        # The rename fails only across file systems.
        with suppress(OSError):
            directory = directory.rename(self._private_directory / secrets.token_hex(4))
        shutil.rmtree(directory, ignore_errors=True)

    def write_words(self, words: list[Any]) -> None:
        # With no line ending, the checksum survives tools that convert them.
        with translate_write_errors(self.path):
            self._add_file("words", ".json").write_bytes(encode_json(words))

    def write_array(self, name: str, array: NDArray[Any] | SpillArray) -> None:
        """Add an array, unless this writer created it under `name`."""
        if not isinstance(array, SpillArray):
            dtype = SCHEMAS[self.kind].files[name].dtype
            array = np.ascontiguousarray(array, None if dtype == ANY_REAL_DTYPE else dtype)
            with translate_write_errors(self.path), self._add_file(name, ".npy").open("wb") as file:
                _write_header(file, array.dtype, array.shape)
                file.write(array.reshape(-1).data)
        elif self._spill_arrays.get(name) is not array:
            copy = self.create_spill_array(name, array.dtype)
            for chunk in array.iter_chunks():
                copy.append(chunk)

    def create_spill_array(self, name: str, dtype: DTypeLike) -> SpillArray:
        """Start an array of unknown length that is written directly into the directory."""
        with translate_write_errors(self.path):
            file = self._open_files.enter_context(self._add_file(name, ".npy").open("w+b"))
            _write_header(file, dtype, (0,))
        spill_array = self._spill_arrays[name] = SpillArray(dtype, 0, lambda: file, str(self.path))
        # NumPy pads a header so that the length can grow in place.
        self._open_files.callback(lambda: _write_header(file, dtype, (len(spill_array),)))
        return spill_array

    def allocate_array(self, name: str, dtype: DTypeLike, length: int) -> SpillArray:
        """Create an array in the directory for other processes to fill. It is closed on commit."""
        with translate_write_errors(self.path):
            spill_array = self._spill_arrays[name] = allocate_array_file(self._add_file(name, ".npy"), dtype, length)
        # Windows cannot rename a directory that holds an open file.
        self._open_files.callback(spill_array.close)
        return spill_array

    def link_array(self, name: str, file: Path) -> bool:
        """Add a finished .npy file without copying it. Return False if the file system has no hard links."""
        try:
            self._add_file(name, ".npy").hardlink_to(file)
        except OSError:
            return False
        return True

    def commit(self, fields: dict[str, Any]) -> None:
        """Write a manifest with `fields`, and publish the files at the destination."""
        with translate_write_errors(self.path):
            self._open_files.close()
            checksums = self._sync_and_hash_files()
            replaced_files = self._list_replaced_files(is_commit=True)
            if replaced_files or any((self._destination / file).exists() for file in self._files.values()):
                self._make_file_names_unique()
            manifest = Manifest(self.kind, {**self._fields, **fields}, self._files, checksums)
            try:
                (self.staging_directory / MANIFEST_NAME).write_bytes(manifest.to_bytes())
            except (ValueError, TypeError) as error:
                raise SettingsError(f"Cannot save {self.path}: {error}.") from error
            sync_to_disk(self.staging_directory / MANIFEST_NAME)
            self._publish()
        for file in replaced_files:
            # Windows rejects this while a reader has the file mapped. The new directory is complete either way.
            with suppress(OSError):
                (self._destination / file).unlink()

    def _add_file(self, name: str, suffix: str) -> Path:
        self._files[name] = name + suffix
        return self.staging_directory / self._files[name]

    def _sync_and_hash_files(self) -> dict[str, str]:
        """Return the checksum of each file. Hashing is CPU-bound and syncing is I/O-bound, so they run concurrently."""
        paths = [self.staging_directory / file for file in self._files.values()]
        with ThreadPoolExecutor(1) as pool:
            syncs = pool.map(sync_to_disk, paths)
            checksums = compute_checksums(paths, self.hash_ranges)
            list(syncs)
        return dict(zip(self._files, checksums, strict=True))

    def _make_file_names_unique(self) -> None:
        token = secrets.token_hex(4)
        for name, file in self._files.items():
            path = self.staging_directory / file
            self._files[name] = path.rename(path.with_stem(f"{path.stem}-{token}")).name

    def _publish(self) -> None:
        if not self._destination.exists():
            sync_to_disk(self.staging_directory)
            rename_durably(self.staging_directory, self._destination)
            return
        # A rename cannot replace a non-empty directory. The old content is complete until its manifest is replaced.
        for file in self._files.values():
            (self.staging_directory / file).replace(self._destination / file)
        sync_to_disk(self._destination)
        rename_durably(self.staging_directory / MANIFEST_NAME, self._destination / MANIFEST_NAME)
        sync_to_disk(self._destination.parent)

    def _list_replaced_files(self, *, is_commit: bool) -> list[str]:
        """Return the files that saving would replace. Raise OutputExistsError if they may not be replaced."""
        destination = self._destination
        if not destination.exists() or (destination.is_dir() and not _contains_files(destination)):
            return []
        if is_commit and destination.is_dir() and not (destination / MANIFEST_NAME).exists():
            # Files added during the run are kept, and do not prevent the commit.
            return []
        content = read_raw_manifest(destination)
        if content is None:
            if self._overwrite and (file_names := list_damaged_artifact(destination, self.kind)):
                return file_names
            raise OutputExistsError(f"{self.path} exists and is not glovekit's to replace. Choose a new name.")
        if content.get("kind") != self.kind:
            raise OutputExistsError(f"{self.path} is a {content.get('kind')} directory already. Choose a new name.")
        if not self._overwrite:
            raise OutputExistsError(f"{self.path} exists. Choose a new name, or replace it with `overwrite=True`.")
        # The manifest may be damaged, so only names that a writer could have chosen are removed.
        files = content["files"].values() if isinstance(content.get("files"), dict) else ()
        return [file for file in map(str, files) if _is_stored_file_name(file, self.kind)]


def list_damaged_artifact(directory: Path, kind: Kind) -> list[str]:
    """Return the files beside an unreadable manifest if they are a complete artifact of `kind`, and otherwise []."""
    if not (directory / MANIFEST_NAME).is_file():
        return []
    file_names = [file.name for file in directory.iterdir() if _is_stored_file_name(file.name, kind)]
    required_names = {name for name, file in SCHEMAS[kind].files.items() if file.required}
    return file_names if required_names <= {re.split(r"[-.]", name)[0] for name in file_names} else []


def _is_stored_file_name(file_name: str, kind: Kind) -> bool:
    """Return whether a writer of `kind` could have chosen this name for an array or a word list."""
    match = re.fullmatch(r"(\w+)(-[0-9a-f]{8})?\.(npy|json)", file_name)
    return match is not None and match[1] in SCHEMAS[kind].files


def allocate_array_file(path: Path, dtype: DTypeLike, length: int) -> SpillArray:
    """Create a zero-filled .npy file of `length` elements, and open it for reading."""
    with path.open("wb") as file:
        _write_header(file, dtype, (length,))
        file.truncate(file.tell() + length * np.dtype(dtype).itemsize)
    return SpillArray.open(path)


def _contains_files(directory: Path) -> bool:
    entries = (entry for entry in directory.iterdir() if not entry.name.startswith(HIDDEN_PREFIX))
    return any(entry.is_symlink() or not entry.is_dir() or _contains_files(entry) for entry in entries)


def _write_header(file: IO[bytes], dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    file.seek(0)
    description = npy.dtype_to_descr(np.dtype(dtype))
    npy.write_array_header_1_0(file, {"descr": description, "fortran_order": False, "shape": shape})
