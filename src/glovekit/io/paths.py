"""Converting, probing and filtering file system paths."""

import os
import re
import secrets
from pathlib import Path, PurePath

from glovekit.errors import SettingsError

PathLike = str | os.PathLike[str]

HIDDEN_PREFIX = ".glovekit-"
"""The name prefix of glovekit's working directories."""
STANDARD_INPUT = Path("-")
"""Compared by identity, so that a file named "-" can still be read."""

_IGNORED_NAME = re.compile(
    r"""
      \..*
    | __MACOSX | __pycache__ | Thumbs\.db | desktop\.ini
      # Markers, summaries and uncommitted output of Hadoop, Spark, Dask and Delta Lake.
    | _(SUCCESS|metadata|common_metadata|spark_metadata|temporary|delta_log|(started|committed)_\d+)
    """,
    re.VERBOSE | re.DOTALL,
)


def as_path(path: PathLike) -> Path:
    """Validate a path argument, and expand a leading "~"."""
    if not isinstance(path, str | os.PathLike):
        raise SettingsError(f"A path must be a string or an os.PathLike, not {path!r:.40}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on a name such as "~notes"


def find_existing_ancestor(path: Path) -> Path:
    """Return `path` or its nearest existing parent, which is on the file system that will hold `path`."""
    return next(candidate for candidate in (path, *path.parents) if candidate.exists())


def can_write_in(directory: Path) -> bool:
    """Try to create an entry, since on Windows os.access reports every directory as writable."""
    probe = directory / f"{HIDDEN_PREFIX}probe-{secrets.token_hex(4)}"
    try:
        probe.mkdir()
        probe.rmdir()
    except OSError:
        return False
    return True


def is_ignored_name(name: str) -> bool:
    """Return whether a directory walk, a glob pattern or an archive listing skips an entry of this name."""
    return _IGNORED_NAME.fullmatch(name) is not None


_DOCUMENTATION_NAME = re.compile(
    r"""
    (?i: (.*[-_.\ ])? read_?me ([-_.\ ].*)?
       | (licen[cs]es?|copying|copyright|notice|citation|authors|changelog|instructions) (\.\w+)?
       | metadata\.json
       | .*\.(md|rst|pdf|bib)
    )
    | (LICEN[CS]E|COPYING) [-_.].*
    """,
    re.VERBOSE,
)


def is_documentation(path: str | PurePath) -> bool:
    """Return whether the base name of `path` is that of a README, a license or a similar file."""
    return _DOCUMENTATION_NAME.fullmatch(PurePath(path).name) is not None
