"""Output files that appear complete or not at all, and are on disk before success is reported."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from glovekit.errors import GlovekitError, OutputError, OutputExistsError
from glovekit.io.paths import as_path
from glovekit.io.staging import StagingDirectory
from glovekit.io.streams import COMPRESSION_SUFFIXES, open_output

# Reported by file systems without fsync, and by directories that cannot be opened, as on Windows.
_SYNC_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EACCES)


@contextmanager
def translate_write_errors(destination: object) -> Iterator[None]:
    """Convert an OSError to an OutputError that names `destination`."""
    try:
        yield
    except GlovekitError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {destination}: {error.strerror or error}. Choose another location.") from error


def sync_to_disk(path: Path) -> None:
    """Flush a file's data, or a directory's entries, to the storage device."""
    try:
        # Windows flushes only files that are open for writing.
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _SYNC_UNSUPPORTED:
            raise


def create_directory(path: Path) -> None:
    """Create a directory and any missing parents, and sync their entries."""
    if not path.exists():
        create_directory(path.parent)
        path.mkdir(exist_ok=True)
        sync_to_disk(path.parent)


def rename_durably(source: Path, destination: Path) -> None:
    """Rename an already synced file or directory, and sync the new entry."""
    create_directory(destination.parent)
    source.replace(destination)
    sync_to_disk(destination.parent)


def check_output_paths(*paths: Path, overwrite: bool) -> None:
    """Raise OutputError for a path that cannot be written, or that exists and may not be replaced."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise OutputError(f"Two different output files cannot both be {paths[0]}. Choose another name for one.")
    for path in paths:
        if str(path) == "-":
            raise OutputError("This result cannot be written to standard output. Specify a file name instead of '-'.")
        if path.suffix.lower() == ".zip":
            raise OutputError(
                f"Cannot write a zip archive ({path}). To compress, use one of {', '.join(COMPRESSION_SUFFIXES)}."
            )
        if path.exists() and not path.is_file():
            raise OutputExistsError(f"{path} exists and is not a regular file. Choose a new name.")
        if path.exists() and not overwrite:
            raise OutputExistsError(f"{path} exists. Choose a new name, or replace it with `overwrite=True`.")


def check_not_input(output_path: Path, input_file: object, role: str) -> None:
    """Raise OutputExistsError if `input_file` is a path to the same file as `output_path`, through any link."""
    if _is_same_file(output_path, input_file):
        raise OutputExistsError(f"The output {output_path} is {role}, which is never replaced. Choose a new name.")


def _is_same_file(path: Path, other: object) -> bool:
    try:
        return isinstance(other, str | os.PathLike) and path.samefile(as_path(other))
    except (OSError, ValueError):
        return False


def check_companion_file(path: Path, companion: Path, content: bytes, is_previous_export: Callable[[], bool]) -> None:
    """Protect `companion`, a second file of an export to `path`, whose name the user did not specify.

    It may be replaced if it already holds `content`, or if both files exist and `is_previous_export` accepts them.
    """
    if not companion.is_file() or (companion.stat().st_size == len(content) and companion.read_bytes() == content):
        return
    with suppress(GlovekitError):
        if path.is_file() and is_previous_export():
            return
    raise OutputExistsError(
        f"Exporting to {path} also writes {companion}, which exists and is not part of an earlier export to that "
        "name. Move it, or choose a new name."
    )


@contextmanager
def stage_files(*paths: Path) -> Iterator[list[Path]]:
    """Yield hidden paths to write, which are synced and renamed to `paths` if the block succeeds."""
    destinations = [path.resolve() for path in paths]
    with ExitStack() as stack:
        staged_paths = []
        for path, destination in zip(paths, destinations, strict=True):
            create_directory(destination.parent)
            staging = stack.enter_context(StagingDirectory(destination.parent, "partial", destination))
            # In a subdirectory, the name cannot collide with the lock file or the owner file.
            (staging.path / "new").mkdir()
            staged_paths.append(staging.path / "new" / (path.stem + path.suffix.lower()))
        yield staged_paths
        for staged_path in staged_paths:
            sync_to_disk(staged_path)
        for staged_path, destination in zip(staged_paths, destinations, strict=True):
            rename_durably(staged_path, destination)


@contextmanager
def create_files(*paths: Path, overwrite: bool) -> Iterator[list[IO[bytes]]]:
    """Open hidden files, compressed according to their suffixes, and rename them to `paths` once all are complete."""
    with translate_write_errors(paths[0]):
        check_output_paths(*paths, overwrite=overwrite)
        with stage_files(*paths) as staged_paths:
            with ExitStack() as stack:
                yield [stack.enter_context(open_output(staged_path)) for staged_path in staged_paths]
            check_output_paths(*paths, overwrite=overwrite)
