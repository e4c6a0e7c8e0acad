"""Orthogonal Procrustes alignment of two models, and the semantic change of their shared words."""

import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glovekit.config import validate_integer
from glovekit.errors import GlovekitWarning, QueryError, UnknownWordError
from glovekit.io.paths import PathLike
from glovekit.runtime.arrays import Array
from glovekit.runtime.progress import format_quantity
from glovekit.storage import ArtifactWriter
from glovekit.text.tokenizers import Word
from glovekit.vectors.loading import Model, load_vectors
from glovekit.vectors.search import compute_norms, normalize_rows
from glovekit.vectors.terms import list_terms
from glovekit.vectors.word_vectors import Neighbor, WordVectors

_MAX_ALIGNMENT_WORDS = 10_000
_MIN_BIN_SIZE = 40
# The standard deviation of a normal distribution, in units of its median absolute deviation.
_MAD_SCALE = 1.4826
# The distances of the most frequent words barely vary. Without a minimum, a negligible shift would get the top score.
_MIN_DEVIATION = 0.07
_CHUNK_ROWS = 1 << 14


class Change(NamedTuple):
    """The semantic change of one word between two models.

    Attributes
    ----------
    word : str or int
        A word that has a vector in both models.
    distance : float
        The cosine distance (1 - cosine) between its two vectors, after alignment.
    typical : float
        The median distance of the words of similar frequency.
    score : float
        `distance` minus `typical`, in standard deviations of the distances of those words.
    neighbors_a, neighbors_b : list of Neighbor
        Its nearest neighbors in each model.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["ice", "snow", "steam"], [[1, 0], [3, 1], [0, 1]])
    >>> (change,) = gk.compare(vectors, vectors, words="ice", neighbors=1).changes
    >>> round(change.distance, 3), change.neighbors_b[0].word
    (0.0, 'snow')
    """

    word: Word
    distance: float
    typical: float
    score: float
    neighbors_a: list[Neighbor]
    neighbors_b: list[Neighbor]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    changes : list of Change
        The `k` words with the highest scores, or the requested `words`.
    aligned : WordVectors
        Every word of the second model, in the space of the first: `b.matrix @ rotation`.
    rotation : ndarray of shape (dim, dim)
        The orthogonal matrix that aligns the second model with the first.
    words : list
        The words that have a vector in both models, with the most frequent first.
    distances, scores : ndarray
        The `distance` and the `score` of each of `words`, as in `Change`.

    Examples
    --------
    >>> import glovekit as gk
    >>> a = gk.WordVectors(["ice", "steam"], [[1, 0], [0, 1]])
    >>> b = gk.WordVectors(["ice", "steam", "snow"], [[0, 1], [1, 0], [1, 3]])
    >>> comparison = gk.compare(a, b)
    >>> comparison.words, comparison.aligned["snow"].round().tolist()
    (['ice', 'steam'], [3.0, 1.0])
    """

    changes: list[Change]
    aligned: WordVectors
    rotation: Array
    words: list[Word]
    distances: Array
    scores: Array

    def __repr__(self) -> str:
        return (
            f"<Comparison: {format_quantity(len(self.words), 'shared word')}, "
            f"{format_quantity(len(self.changes), 'change')}>"
        )


def compare(
    a: Model,
    b: Model,
    *,
    words: Word | Iterable[Word] | None = None,
    k: int = 20,
    neighbors: int = 5,
    limit: int | None = None,
    encoding: str = "utf-8",
    output: PathLike | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Align `b` with `a`, and rank the shared words by semantic change, relative to words of similar frequency.

    Parameters
    ----------
    a, b : WordVectors or path
        Two models or vector files with the same number of dimensions. Their keys are matched exactly.
    words : str, int or iterable of them, optional
        The words to report. By default the `k` words with the highest scores.
    k : int, default=20
        The number of words to report if `words` is omitted.
    neighbors : int, default=5
        The number of nearest neighbors to report for each word, in each model.
    limit : int, optional
        Use only the first `limit` words of each model.
    encoding : str, default="utf-8"
        The character encoding of vector files.
    output : path, optional
        The directory to save the aligned copy of `b` in.
    overwrite : bool, default=False
        Replace an existing model in `output`.

    Returns
    -------
    Comparison
        The changes, the aligned copy of `b`, and the distance and score of every shared word.

    Raises
    ------
    UnknownWordError
        If one of `words` does not have a vector in both models.
    GlovekitError
        If an option or a file is invalid, `output` exists, or the models differ in dimensions or share no word.

    Examples
    --------
    >>> import glovekit as gk
    >>> words = ["iron", "gold", "piano", "cello", "lead"]
    >>> old = gk.WordVectors(words, [[9, 0], [9, 1], [0, 9], [1, 9], [9, 2]])
    >>> new = gk.WordVectors(words, [[9, 0], [9, 1], [0, 9], [1, 9], [2, 9]])
    >>> change = gk.compare(old, new).changes[0]
    >>> change.word, change.neighbors_a[0].word, change.neighbors_b[0].word
    ('lead', 'gold', 'cello')
    """
    k, neighbors = validate_integer("k", k), validate_integer("neighbors", neighbors)
    # Entering the writer validates `output` before any work.
    with nullcontext() if output is None else ArtifactWriter(output, "model", overwrite=overwrite) as writer:
        a, b = (load_vectors(model, limit=limit, encoding=encoding) for model in (a, b))
        rows_a, rows_b = _match_rows(a, b)
        shared_words = [a.words[row] for row in rows_a.tolist()]
        rotation = _solve_procrustes(b.matrix[rows_b[:_MAX_ALIGNMENT_WORDS]], a.matrix[rows_a[:_MAX_ALIGNMENT_WORDS]])
        with np.errstate(invalid="ignore", over="ignore"):
            subwords = None if b.subwords is None else b.subwords.rotate(rotation)
            aligned = b.derive(b.words, b.matrix @ rotation, training=None, subwords=subwords)

        distances = _compute_cosine_distances(a.matrix, rows_a, aligned.matrix, rows_b)
        medians = _compute_running_median(distances)
        deviations = _MAD_SCALE * _compute_running_median(np.abs(distances - medians))
        scores = (distances - medians) / np.hypot(deviations, _MIN_DEVIATION)

        indices = np.argsort(-scores, kind="stable")[:k] if words is None else _find_indices(words, shared_words, a)
        reported_words = [shared_words[index] for index in indices]
        statistics = (array[indices].tolist() for array in (distances, medians, scores))
        neighbor_lists = (model.most_similar_batch(reported_words, neighbors) for model in (a, b))
        changes = list(map(Change, reported_words, *statistics, *neighbor_lists))
        if writer:
            aligned.write(writer)
    return Comparison(changes, aligned, rotation, shared_words, distances, scores)


def _match_rows(a: WordVectors, b: WordVectors) -> tuple[Array, Array]:
    """Return the rows in `a` and in `b` of the words with a nonzero, finite vector in both, most frequent first."""
    if a.dim != b.dim:
        raise QueryError(f"The models have {a.dim} and {b.dim} dimensions. Train both with the same `dim`.")
    row_by_word = dict(zip(b.words, range(len(b)), strict=True))
    matching_rows = np.array([row_by_word.get(word, -1) for word in a.words], np.intp)
    rows_a = np.flatnonzero((matching_rows >= 0) & (compute_norms(a.matrix) > 0))
    rows_a = rows_a[compute_norms(b.matrix)[matching_rows[rows_a]] > 0]
    rows_b = matching_rows[rows_a]
    if not len(rows_a):
        raise QueryError("No word has a vector in both models. Train both on one language, with the same `tokenizer`.")
    if len(rows_a) < a.dim:
        warnings.warn(
            f"The models share {format_quantity(len(rows_a), 'word')}, too few to determine a rotation in {a.dim} "
            "dimensions. Distances are underestimated, and other words are not aligned. "
            "Train on more text, or with a lower `dim`.",
            GlovekitWarning,
            stacklevel=3,
        )
    # A vector's variance is proportional to 1 / count which, by Zipf's law, is proportional to its row index.
    if a.word_counts is None or b.word_counts is None:
        variances: Array = rows_a + rows_b
    else:
        variances = 1 / np.maximum(a.word_counts[rows_a], 1) + 1 / np.maximum(b.word_counts[rows_b], 1)
    order = np.argsort(variances, kind="stable")
    return rows_a[order], rows_b[order]


def _solve_procrustes(source: Array, target: Array) -> Array:
    """Return the orthogonal R that minimizes |source R - target|, with the rows of both scaled to unit length."""
    left, _, right = np.linalg.svd(normalize_rows(source).T.astype(np.float64) @ normalize_rows(target))
    return np.asarray(left @ right, np.float32)


def _compute_cosine_distances(matrix_a: Array, rows_a: Array, matrix_b: Array, rows_b: Array) -> Array:
    distances = np.empty(len(rows_a), np.float32)
    for start in range(0, len(rows_a), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        # For unit vectors, |u - v|^2 / 2 equals 1 - cosine, and has no cancellation error near 0.
        differences = normalize_rows(matrix_a[rows_a[chunk]]) - normalize_rows(matrix_b[rows_b[chunk]])
        distances[chunk] = np.einsum("ij,ij->i", differences, differences) / 2
    return distances


def _compute_running_median(values: Array) -> Array:
    """Interpolate the medians of consecutive bins. Bins are narrowest at the start, where frequency falls fastest."""
    centers, medians, start = [], [], 0
    while start < len(values):
        stop = start + max(_MIN_BIN_SIZE, start // 5)
        if stop + _MIN_BIN_SIZE > len(values):
            stop = len(values)
        centers.append((start + stop - 1) / 2)
        medians.append(np.median(values[start:stop]))
        start = stop
    return np.asarray(np.interp(np.arange(len(values)), centers, medians), np.float32)


def _find_indices(words: Word | Iterable[Word], shared_words: list[Word], model: WordVectors) -> Array:
    """Return the index in `shared_words` of each of `words`, which are normalized as `model` normalizes a query."""
    index_by_word = dict(zip(shared_words, range(len(shared_words)), strict=True))
    keys = [model.words[model.index(word)] for word in list_terms(words)]
    if missing := [key for key in keys if key not in index_by_word]:
        raise UnknownWordError(f"{missing[0]!r} does not have a vector in both models. Remove it from `words`.")
    return np.array([index_by_word[key] for key in keys], np.intp)
