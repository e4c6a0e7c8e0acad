"""Expanding a file, a directory or a glob pattern into the files to read."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from glovekit.errors import CorpusError, MissingFileError
from glovekit.io.paths import STANDARD_INPUT, PathLike, as_path, is_ignored_name
from glovekit.io.streams import translate_read_errors
from glovekit.runtime import progress
from glovekit.storage.manifest import is_artifact

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_WILDCARD = re.compile(r"[*?[]")


def find_files(source: PathLike) -> list[Path]:
    """Return the files that `source` names, in a fixed order. A file reached through several links is listed once."""
    path = as_path(source)
    if os.fspath(source) == "-":
        return [STANDARD_INPUT]
    if not os.fspath(source):
        matches = []
    elif os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a long name
        matches = [path]
    else:
        matches = _expand_pattern(path)
    if not matches:
        hint = " To use it as text, save it in a file or, in Python, pass it in a list." if " " in str(path) else ""
        raise MissingFileError(f"No file matches {os.fspath(source)[:200]!r}.{hint}")

    files_by_target: dict[str, Path] = {}
    visited_directories: set[str] = set()
    for match in matches:
        for target, file in _walk(match, os.path.realpath(match), visited_directories):
            if (first_file := files_by_target.setdefault(target, file)) != file:
                progress.log_info(f"Skipped {file}, which is the same file as {first_file}.")
    if not files_by_target:
        raise CorpusError(f"{source} contains no text files. Hidden files and glovekit's own directories are not read.")
    return _exclude_parquet_metadata(list(files_by_target.values()), path)


def _exclude_parquet_metadata(files: list[Path], root: Path) -> list[Path]:
    """In a Parquet dataset, skip every name with a leading underscore except a partition's, as pyarrow and Spark do."""
    if not any(file.name.endswith(_PARQUET_SUFFIXES) for file in files):
        return files
    data_files = [
        file
        for file in files
        if not any(name.startswith("_") and "=" not in name for name in set(file.parts) - set(root.parts))
    ]
    if not data_files or not all(file.name.endswith(_PARQUET_SUFFIXES) for file in data_files):
        return files
    if skipped_count := len(files) - len(data_files):
        progress.log_info(
            f"Skipped {progress.format_quantity(skipped_count, 'file')} under a name that starts with _ in {root}."
        )
    return data_files


def _expand_pattern(pattern: Path) -> list[Path]:
    # glob silently skips a directory that it cannot list.
    for index, part in enumerate(pattern.parts):
        if _WILDCARD.search(part):
            for directory in filter(os.path.isdir, _glob(Path(*pattern.parts[: index + (part == "**")]))):
                with translate_read_errors(str(directory)):
                    os.scandir(directory).close()
    matches = _glob(pattern)
    artifacts = set(filter(is_artifact, {match.parent for match in matches}))
    return [
        match
        for match in matches
        if match.parent not in artifacts and not any(map(_is_unrequested, set(match.parts) - set(pattern.parts)))
    ]


def _is_unrequested(name: str) -> bool:
    # A wildcard matches a hidden name only if the pattern asks for the leading dot.
    return not name.startswith(".") and is_ignored_name(name)


def _glob(pattern: Path) -> list[Path]:
    return sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207 - the pattern may be absolute


def _walk(path: Path, target: str, visited_directories: set[str]) -> Iterator[tuple[str, Path]]:
    """Yield the resolved and the literal path of each file at or under `path`, which resolves to `target`."""
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises without permission
        yield target, path
        return
    if target in visited_directories:
        return
    visited_directories.add(target)
    with translate_read_errors(str(path)):
        if is_artifact(path):
            return
        _check_delta_log(path)
        # A listing gives each entry's type without a system call for each.
        with os.scandir(path) as listing:
            entries = sorted(
                (entry.name, entry.is_dir(), entry.is_symlink()) for entry in listing if not is_ignored_name(entry.name)
            )
    for name, is_dir, is_link in entries:
        entry_target = os.path.realpath(path / name) if is_link else target + os.sep + name
        if is_dir:
            yield from _walk(path / name, entry_target, visited_directories)
        else:
            yield entry_target, path / name


def _check_delta_log(directory: Path) -> None:
    if any(b'{"remove":' in commit.read_bytes() for commit in (directory / "_delta_log").glob("*.json")):
        raise CorpusError(
            f"{directory} is a Delta Lake table with deleted or rewritten files, so its Parquet files hold rows that "
            "are no longer in it. Export the table to plain Parquet first."
        )
