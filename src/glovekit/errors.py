"""Exception and warning classes.

A message states the cause and a fix. It names an option in Python syntax between backticks, such as `overwrite=True`,
and the command line renders that as a flag.
"""

import difflib
from collections.abc import Iterable


class GlovekitError(Exception):
    """The base class of every error that glovekit raises for invalid input or insufficient resources.

    Examples
    --------
    >>> import glovekit as gk
    >>> try:
    ...     gk.train("missing.txt")
    ... except gk.GlovekitError as error:
    ...     print(type(error).__name__)
    MissingFileError
    """


class SettingsError(GlovekitError, ValueError):
    """An option has an invalid value."""


class UnknownOptionError(SettingsError, TypeError):
    """A keyword argument is not the name of an option."""


class CorpusError(GlovekitError, ValueError):
    """The corpus cannot be read, or has no co-occurrences."""


class MatrixError(GlovekitError, ValueError):
    """A matrix is not a valid co-occurrence matrix."""


class MissingFileError(GlovekitError, FileNotFoundError):
    """A path does not exist, or a pattern matches no file."""


class FileFormatError(GlovekitError, ValueError):
    """A file or directory is damaged, or has an unexpected format."""


class OutputError(GlovekitError, OSError):
    """The output cannot be written."""


class OutputExistsError(OutputError, FileExistsError):
    """Writing the output would replace an existing file or directory."""


class DownloadError(GlovekitError, OSError):
    """A download failed, or its checksum does not match."""


class MissingExtraError(GlovekitError, ImportError):
    """A feature requires an optional dependency that is not installed."""


class DeviceError(GlovekitError, RuntimeError):
    """The requested device is unavailable."""


class TooLargeError(GlovekitError):
    """A job exceeds its memory budget or the free disk space."""


class CheckpointError(GlovekitError, ValueError):
    """A checkpoint belongs to a run with other inputs or settings."""


class ClusterError(GlovekitError):
    """A Dask cluster is unreachable or cannot run the job."""


class MergeError(GlovekitError, ValueError):
    """Co-occurrence counts are incompatible, so their sum would not be exact."""


class DivergenceError(GlovekitError, ArithmeticError):
    """Training diverged, usually because `learning_rate` is too high.

    Examples
    --------
    >>> import glovekit as gk
    >>> issubclass(gk.DivergenceError, ArithmeticError)
    True
    """


class QueryError(GlovekitError, ValueError):
    """A query is invalid or undefined for these vectors."""


class UnknownWordError(GlovekitError, KeyError):
    """A word is out of vocabulary.

    Examples
    --------
    >>> import glovekit as gk
    >>> try:
    ...     gk.WordVectors(["frog"], [[1.0, 0.0]])["toad"]
    ... except gk.UnknownWordError:
    ...     print("out of vocabulary")
    out of vocabulary
    """

    def __str__(self) -> str:
        # KeyError.__str__ would quote the message.
        return str(self.args[0])


class GlovekitWarning(UserWarning):
    """The operation completed, but the result may be incomplete or unexpected.

    Examples
    --------
    >>> import warnings
    >>> import glovekit as gk
    >>> warnings.simplefilter("error", gk.GlovekitWarning)
    """


def format_suggestions(name: str, candidates: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the closest matches to `name`, or "" if there are none."""
    matches = difflib.get_close_matches(name, candidates, n=3, cutoff=0.7)
    return f" Did you mean {' or '.join(map(repr, matches))}?" if matches else ""
