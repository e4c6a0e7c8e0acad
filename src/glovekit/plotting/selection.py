"""The selection of the words on a map, which reads only the required rows of a vector file."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glovekit.errors import QueryError
from glovekit.io.paths import as_path
from glovekit.runtime.progress import format_quantity
from glovekit.text.tokenizers import Word
from glovekit.vectors.loading import Model, load_vectors
from glovekit.vectors.word_vectors import WordVectors

MAX_WORDS = 50_000


@dataclass(frozen=True, eq=False)
class WordSelection:
    words: list[Word]
    unit_vectors: NDArray[np.float32]
    description: str
    """A phrase for the caption, such as "the 300 most frequent words"."""


def load_required_rows(
    model: Model, encoding: str, *, limit: int | None = None, words: list[Word] | None = None
) -> WordVectors:
    """Load `words` or the first `limit` rows of a vector file, with one extra row that shows whether it has more.

    A saved model is loaded in full, which costs no more and allows suggestions for a misspelled word.
    """
    if isinstance(model, str | os.PathLike) and not as_path(model).is_dir():
        return load_vectors(model, limit=limit and limit + 1, words=words, encoding=encoding)
    return load_vectors(model)


def select_first_rows(vectors: WordVectors, limit: int, description: str = "") -> WordSelection:
    """Select the first `limit` rows, except zero vectors, which have no direction."""
    row_count = min(limit, len(vectors))
    rows = np.flatnonzero(vectors.matrix[:row_count].any(axis=1))
    if len(rows) == 0:
        raise QueryError("There is nothing to draw, because all selected vectors are zero. Select more words.")
    description = description or _describe_first_rows(vectors, row_count)
    if len(rows) < row_count:
        description += f", except {row_count - len(rows):,} with a zero vector"
    return select_rows(vectors, rows.tolist(), description)


def _describe_first_rows(vectors: WordVectors, row_count: int) -> str:
    if row_count == len(vectors):
        return f"all {format_quantity(row_count, 'word')}"
    if vectors.word_counts is not None and (np.diff(vectors.word_counts) <= 0).all():
        return f"the {format_quantity(row_count, 'most frequent word')}"
    return f"the first {format_quantity(row_count, 'word')}"


def select_rows(vectors: WordVectors, rows: list[int], description: str) -> WordSelection:
    """Select `rows` and normalize them. Raise QueryError if a vector is zero or not finite."""
    words, matrix = [vectors.words[row] for row in rows], vectors.matrix[rows]
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    if not np.isfinite(norms).all():
        raise QueryError(f"The vector of {words[np.isfinite(norms).argmin()]!r} is not finite, so it cannot be drawn.")
    if not norms.all():
        raise QueryError(f"{words[norms.argmin()]!r} has a zero vector, so it has no position on a map. Omit it.")
    return WordSelection(words, np.divide(matrix, norms[:, None], out=matrix), description)
