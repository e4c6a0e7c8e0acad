"""The demo: vectors from the standard library's source, the one corpus that every Python installation has."""

import inspect
import os
import re
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from glovekit.api.building import train
from glovekit.config import insert_option_descriptions
from glovekit.errors import CorpusError
from glovekit.runtime import progress
from glovekit.vectors.word_vectors import WordVectors

_SKIPPED_DIRECTORIES = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings", "__pycache__"}
# Source code has many identifiers that occur a few times in a single function, hence the high min_count.
_DEFAULTS = {"min_count": 20, "dim": 50, "learning_rate": 0.3}

_Options = ParamSpec("_Options")


def _copy_options(
    source: Callable[Concatenate[Any, _Options], WordVectors],
) -> Callable[[Any], Callable[_Options, WordVectors]]:
    """Give a function the parameters of `source` after the first, for type checkers and for `help`."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(source)
        _, *parameters = (p.replace(default=_DEFAULTS.get(p.name, p.default)) for p in signature.parameters.values())
        function.__signature__ = signature.replace(parameters=parameters)
        function.__doc__ = insert_option_descriptions(function.__doc__, function.__signature__.parameters)
        return function

    return decorate


@_copy_options(train)
def demo(**options: Any) -> WordVectors:
    """Train on the source code of the Python standard library, which requires no download.

    Parameters
    ----------
    min_count, dim, learning_rate : int, int, float, default=20, 50, 0.3
        As for `train`, with defaults that suit this corpus.
    cluster, output, overwrite, resume, on_epoch : optional
        As for `train`.
    {options}

    Returns
    -------
    WordVectors
        Vectors of the words in identifiers, comments and docstrings.

    Raises
    ------
    GlovekitError
        If the Python installation has no source files, or for the same reasons as `train`.

    Examples
    --------
    >>> import glovekit as gk
    >>> "socket" in gk.demo(epochs=1)
    True
    """
    progress.log_info("Training on the source of the Python standard library.")
    return train(_iter_module_texts(Path(sysconfig.get_path("stdlib"))), **{**_DEFAULTS, **options})


def _iter_module_texts(library: Path) -> Iterator[str]:
    has_source = False
    for directory, subdirectories, file_names in os.walk(library):
        subdirectories[:] = sorted(set(subdirectories) - _SKIPPED_DIRECTORIES)
        for name in sorted(file_names):
            if name.endswith(".py"):
                has_source = True
                # Keeping only letters splits identifiers such as sock_stream into words that more modules use.
                yield " ".join(re.findall("[A-Za-z]+", Path(directory, name).read_text("utf-8", "replace")))
    if not has_source:
        raise CorpusError(f"This Python has no source files in {library}. Run `glovekit train` on your own text.")
