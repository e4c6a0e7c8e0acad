"""The terms of a query, which are words or vectors: validating them and converting them to unit vectors."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from glovekit.errors import QueryError
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.lookup import WordIndex
from glovekit.vectors.search import normalize_rows
from glovekit.vectors.unknown_words import UnknownWordBuilder

Term = Word | Array | Sequence[float]
"""A word, or a vector of floats. Integers are always words."""
Terms = Term | Iterable[Term]


class ResolvedTerms(NamedTuple):
    unit_vectors: Array
    rows: list[int | None]
    """Each term's row in the model, or None if the term is a vector or is out of vocabulary."""

    def get_word_rows(self, start: int, stop: int) -> list[int]:
        """Return the model's rows for the words among the terms from `start` to `stop`."""
        return [row for row in self.rows[start:stop] if row is not None]


def resolve_terms(terms: Sequence[Any], lookup: WordIndex, matrix: Array, builder: UnknownWordBuilder) -> ResolvedTerms:
    """Look up the words, validate the vectors, and normalize both."""
    dim = matrix.shape[1]
    vectors = np.empty((len(terms), dim), np.float32)
    is_vector = list(map(_is_vector, terms))
    rows = [None if is_vector[index] else lookup.find(term) for index, term in enumerate(terms)]
    if unknown_indices := [index for index, row in enumerate(rows) if row is None and not is_vector[index]]:
        vectors[unknown_indices] = builder.require_vectors([terms[index] for index in unknown_indices])
    for index, (term, row) in enumerate(zip(terms, rows, strict=True)):
        if row is not None:
            vectors[index] = matrix[row]
        elif is_vector[index] and len(term) != dim:
            raise QueryError(f"A query vector of length {len(term)} cannot be compared with vectors of length {dim}.")
        elif is_vector[index]:
            vectors[index] = np.asarray(term)
    unit_vectors = normalize_rows(vectors)
    for index in np.flatnonzero(~unit_vectors.any(axis=1)).tolist():
        subject = "A query vector" if is_vector[index] else f"The vector of {terms[index]!r}"
        raise QueryError(f"{subject} is all zeros, or contains NaN or infinity, so its cosine similarity is undefined.")
    return ResolvedTerms(unit_vectors, rows)


def list_terms(terms: Terms) -> list[Any]:
    """Return one term, or an iterable of terms, as a list."""
    if getattr(terms, "ndim", 1) > 1:
        raise QueryError("A matrix is not one query. Pass it to most_similar_batch, or pass list(matrix) to sum it.")
    return [terms] if _is_single_item(terms) else list(terms)  # type: ignore[arg-type]


def list_batch(items: Any, name: str) -> list[Any]:
    """Return the argument `name` as a list. Reject a string or a vector, whose elements would be taken for items."""
    if _is_single_item(items):
        raise QueryError(f"{name} must be a list, not one {type(items).__name__}. Put it in a list.")
    return list(items)


def flatten_terms(groups: Any, size: int, name: str) -> list[Any]:
    """Return the terms of the argument `name`, a batch of groups of `size` terms each, as one list."""
    terms = []
    for group in list_batch(groups, name):
        members = list_terms(list(group) if getattr(group, "ndim", 1) > 1 else group)
        if len(members) != size:
            raise QueryError(f"Each of the {name} must have {size} words, but {group!r} has {len(members)}.")
        terms += members
    return terms


def _is_single_item(value: object) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Iterable) or _is_vector(value)


def _is_vector(term: Any) -> bool:
    if isinstance(term, list | tuple):
        return any(isinstance(item, float | np.floating) for item in term) and not any(isinstance(x, str) for x in term)
    return getattr(term, "ndim", 0) == 1 and np.asarray(term).dtype.kind == "f"
