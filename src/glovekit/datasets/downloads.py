"""Downloading and caching the files that the catalog lists. Apart from a cluster, nothing else uses the network."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from glovekit.datasets.catalog import CATALOG
from glovekit.errors import (
    DownloadError,
    GlovekitError,
    OutputError,
    OutputExistsError,
    SettingsError,
    format_suggestions,
)
from glovekit.io.atomic import stage_files
from glovekit.io.paths import PathLike, as_path
from glovekit.runtime import progress
from glovekit.storage.checksums import ByteRange, hash_range

Result = TypeVar("Result")

CACHE_VARIABLE = "GLOVEKIT_CACHE"


def download(name: str, *, output: PathLike | None = None, overwrite: bool = False) -> Path:
    """Download a corpus, pretrained vectors or an evaluation set, unless a valid copy exists.

    The file is verified against its checksum, if one is known. A transient failure is retried, and then the mirror is
    tried if the file has one.

    Parameters
    ----------
    name : str
        The name of the file, such as "text8" or "glove.6B.50d". `glovekit download` lists the names.
    output : path, optional
        The directory to store the file in. By default it is the GLOVEKIT_CACHE environment variable, or else the
        user's cache directory.
    overwrite : bool, default=False
        Replace a file in `output` that has the same name and other content. An invalid file in the cache is always
        replaced.

    Returns
    -------
    pathlib.Path
        The downloaded file or, if one archive serves several names, the extracted member.

    Raises
    ------
    GlovekitError
        If `name` is unknown, every source fails, the directory is not writable, or another file would be replaced.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.load(gk.download("glove.6B.50d"))  # doctest: +SKIP
    >>> try:
    ...     gk.download("text9")
    ... except gk.GlovekitError as error:
    ...     print(error)
    There is no download called 'text9'. Did you mean 'text8'?
    """
    if not isinstance(name, str) or name not in CATALOG:
        hint = format_suggestions(str(name), CATALOG) or " `glovekit download` lists the names."
        raise SettingsError(f"There is no download called {name!r}.{hint}")
    # Imported late, to keep them out of the start-up time of queries.
    import pooch

    from glovekit.datasets import transfer

    entry = CATALOG[name]
    directory = as_path(output or os.environ.get(CACHE_VARIABLE) or pooch.os_cache("glovekit"))
    path = directory / entry.url.rsplit("/", 1)[-1]
    # Files in the cache can always be replaced.
    overwrite = overwrite or not output
    try:
        source = transfer.find_source(path, entry)
        if source is None:
            _check_replaceable(path, "the published file", overwrite)
            transfer.fetch_entry(entry, path)
        elif source is not entry:
            progress.log_info(transfer.describe_mirror(path, source))
        return path if entry.member is None else _extract_member(path, entry.member, overwrite)
    except GlovekitError:
        raise
    except OSError as error:
        raise OutputError(
            f"Cannot write in {directory}: {error.strerror or error}. "
            f"Choose another directory with `output` or {CACHE_VARIABLE}."
        ) from error


def read_download(name: str, read_file: Callable[[Path], Result]) -> Result:
    """Return `read_file` of the download `name`. If the cache is not writable, use a temporary directory instead."""
    try:
        path = download(name)
    except OutputError as error:
        progress.log_info(
            f"{name} is not cached: {error.__cause__ or error}. {CACHE_VARIABLE} sets the cache directory."
        )
        with tempfile.TemporaryDirectory(prefix="glovekit-") as directory:
            return read_file(download(name, output=directory))
    return read_file(path)


def _check_replaceable(path: Path, expected_content: str, overwrite: bool) -> None:
    if not overwrite and path.exists():
        raise OutputExistsError(
            f"{path} exists and is not {expected_content}. Choose another `output`, or set `overwrite=True`."
        )


def _extract_member(archive_path: Path, member: str, overwrite: bool) -> Path:
    """Extract `member` beside the archive. An existing copy is compared with this archive, as mirrors can differ."""
    path = archive_path.with_name(member)
    with zipfile.ZipFile(archive_path) as archive:
        if member not in archive.namelist():
            raise DownloadError(f"{archive_path} has no member {member}, only {', '.join(archive.namelist())}.")
        if _compute_crc32(path) != archive.getinfo(member).CRC:
            _check_replaceable(path, f"the {member} in {archive_path.name}", overwrite)
            progress.log_info(f"Unpacking {member}")
            with stage_files(path) as (staged_path,), archive.open(member) as source, staged_path.open("wb") as file:
                shutil.copyfileobj(source, file)
    return path


def _compute_crc32(path: Path) -> int | None:
    """Return None if `path` is missing or unreadable."""
    with suppress(OSError):
        return hash_range(ByteRange(path, 0, path.stat().st_size))
    return None
