"""Co-occurrence probability ratios P(k|a) / P(k|b) of probe words k, as in the paper's table for ice and steam."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from glovekit.config import validate_integer, validate_positive
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.cooccurrence.statistics import scan_rows
from glovekit.errors import QueryError, UnknownWordError
from glovekit.io.paths import PathLike
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.loading import Model, load_counts, load_vectors
from glovekit.vectors.lookup import WordIndex
from glovekit.vectors.terms import list_terms
from glovekit.vectors.word_vectors import WordVectors

# Probabilities that differ by less than this factor are treated as equal.
_MIN_DISTINCT_RATIO = 1.5


class Ratio(NamedTuple):
    """The co-occurrence statistics of one probe word with the words a and b.

    Attributes
    ----------
    probe : str or int
        The probe word k.
    count_a, count_b : float
        The co-occurrence counts X[a, k] and X[b, k].
    probability_a, probability_b : float
        The conditional probabilities P(k|a) and P(k|b).
    ratio : float or None
        P(k|a) / P(k|b). None if either count is 0, since the corpus is then too small to estimate it.
    predicted : float or None
        The ratio that the model predicts. None without a model, or if the probe is not in its vocabulary.

    Examples
    --------
    >>> import glovekit as gk
    >>> counts = gk.count(["ice solid", "steam gas"], min_count=1)
    >>> row = gk.ratios(counts, "ice", "steam", "solid")["solid"]
    >>> row.probability_a, row.probability_b, row.ratio
    (1.0, 0.0, None)
    """

    probe: Word
    count_a: float
    count_b: float
    probability_a: float
    probability_b: float
    ratio: float | None
    predicted: float | None


@dataclass(frozen=True)
class Ratios:
    """The result of `ratios`: a table that can be iterated over, or indexed with a probe word.

    Attributes
    ----------
    a, b : str or int
        The two words, as they are stored in the vocabulary.
    rows : list of Ratio
        One row for each probe.

    Examples
    --------
    >>> import glovekit as gk
    >>> counts = gk.count(["ice solid", "steam gas"], min_count=1)
    >>> table = gk.ratios(counts, "Ice", "steam", ["solid", "gas"])
    >>> table.a, len(table), table["gas"].count_b
    ('ice', 2, 1.0)
    """

    a: Word
    b: Word
    rows: list[Ratio]
    _probe_index: WordIndex = field(repr=False, compare=False)

    def __getitem__(self, probe: Word) -> Ratio:
        index = self._probe_index.find(probe)
        if index is None:
            raise UnknownWordError(f"{probe!r} is not in this table. Pass it to ratios() as a probe.")
        return self.rows[index]

    def __iter__(self) -> Iterator[Ratio]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def ratios(
    counts: Counts | PathLike,
    a: Word,
    b: Word,
    probe: Word | Iterable[Word] | None = None,
    *,
    model: Model | None = None,
    k: int = 5,
    floor: float = 5,
) -> Ratios:
    """Compute the ratios of the probabilities that probe words occur in the context of `a` and of `b`.

    Parameters
    ----------
    counts : Counts or path
        The result of `count`, its directory, or a file of Stanford's records.
    a, b : str or int
        The two words to compare.
    probe : str, int or iterable of them, optional
        The probe words. By default the words most associated with `a`, then with both, then with `b`.
    model : WordVectors or path, optional
        A model fitted to `counts`, whose predicted ratios are added.
    k : int, default=5
        The maximum number of default probes in each of the three groups.
    floor : float, default=5
        The minimum count of a default probe with `a` or with `b`. Ratios of smaller counts are mostly noise.

    Returns
    -------
    Ratios
        A table with one `Ratio` for each probe.

    Raises
    ------
    UnknownWordError
        If `a`, `b` or a probe is out of vocabulary.
    GlovekitError
        If an option is invalid, `a` equals `b`, either has no context words, no word reaches `floor`, or `model` has
        no context vectors.

    Examples
    --------
    >>> import glovekit as gk
    >>> documents = ["ice solid", "steam gas"] * 8 + ["ice water", "steam water"] * 6 + ["ice gas", "steam solid"] * 2
    >>> table = gk.ratios(gk.count(documents), "ice", "steam")
    >>> [(row.probe, row.ratio) for row in table]
    [('solid', 4.0), ('water', 1.0), ('gas', 0.25)]
    """
    k, floor = validate_integer("k", k), validate_positive("floor", floor, allow_zero=True)
    counts = load_counts(counts, verify=False)
    vectors = None if model is None else load_vectors(model, verify=False)
    if vectors is not None and vectors.training is None:
        raise QueryError(
            "`model` has no context vectors and biases, which a predicted ratio requires. "
            "Pass a model from `glovekit fit` or `glovekit train`."
        )
    index = WordIndex(counts.words, counts.settings)
    pair = [index.get_row(a), index.get_row(b)]
    columns = None if probe is None else list(dict.fromkeys(map(index.get_row, list_terms(probe))))
    a, b = (counts.words[row] for row in pair)
    row_sums = counts.matrix.row_sums[pair]
    if a == b:
        raise QueryError(f"Both words are {a!r}, so every ratio is 1. Pass two different words.")
    if not row_sums.all():
        raise QueryError(f"{b if row_sums[0] else a!r} has no context words, so its probabilities are undefined.")

    pair_counts = _read_dense_rows(counts.matrix, pair)
    rows = []
    for column in _select_probes(counts.matrix, pair, pair_counts, k, floor) if columns is None else columns:
        word, (count_a, count_b) = counts.words[column], pair_counts[:, column].tolist()
        probability_a, probability_b = (pair_counts[:, column] / row_sums).tolist()
        ratio = probability_a / probability_b if count_a and count_b else None
        predicted = None if vectors is None else _predict_ratio(vectors, a, b, word, row_sums)
        rows.append(Ratio(word, count_a, count_b, probability_a, probability_b, ratio, predicted))
    return Ratios(a, b, rows, WordIndex([row.probe for row in rows], counts.settings))


def _read_dense_rows(matrix: CooccurrenceMatrix, rows: list[int]) -> Array:
    """Return complete rows of X. A symmetric matrix stores the entries right of row i's diagonal in column i."""
    dense_rows = np.zeros((len(rows), matrix.row_count))
    for dense_row, row in zip(dense_rows, rows, strict=True):
        stored = matrix.read_rows(row, row + 1)
        dense_row[stored.indices] = stored.data
    for stored in scan_rows(matrix, min(rows)) if matrix.symmetric else ():
        for dense_row, row in zip(dense_rows, rows, strict=True):
            offsets = np.flatnonzero(stored.indices == row)
            dense_row[stored.start + np.searchsorted(stored.indptr, offsets, side="right") - 1] = stored.data[offsets]
    return dense_rows


def _select_probes(matrix: CooccurrenceMatrix, pair: list[int], pair_counts: Array, k: int, floor: float) -> list[int]:
    """Return the columns of up to k words that are associated with a, k with both a and b, and k with b."""
    columns = np.setdiff1d(np.flatnonzero((pair_counts.max(axis=0) >= floor) & pair_counts.any(axis=0)), pair)
    if not len(columns):
        raise QueryError(f"No other word has a count of {floor:g} with either word. Decrease `floor`, or pass `probe`.")
    row_sums, column_sums = matrix.row_sums[pair], matrix.column_sums
    probabilities = pair_counts[:, columns] / row_sums[:, None]
    # Additive smoothing keeps a zero count from outranking a ratio of large counts.
    smoothed = probabilities + max(floor, 1e-3) / row_sums.sum()
    log_ratios = np.log(smoothed[0] / smoothed[1])
    is_balanced = np.abs(log_ratios) < np.log(_MIN_DISTINCT_RATIO)
    # A probe of both words is ranked by its lower PMI with them, weighted by the square root of that probability.
    min_probabilities = probabilities.min(axis=0)
    lift = min_probabilities * column_sums.sum() / column_sums[columns]
    is_shared = is_balanced & (lift > _MIN_DISTINCT_RATIO)
    association = np.where(is_shared, np.sqrt(min_probabilities) * np.log(np.maximum(lift, 1)), 0)

    def select_top(scores: Array) -> list[int]:
        return [int(columns[index]) for index in np.argsort(-scores, kind="stable")[:k] if scores[index] > 0]

    probes = (
        select_top(log_ratios * ~is_balanced) + select_top(association) + select_top(-log_ratios * ~is_balanced)[::-1]
    )
    return probes or select_top(min_probabilities)


def _predict_ratio(vectors: WordVectors, a: Word, b: Word, probe: Word, row_sums: Array) -> float | None:
    """Return exp((w_a - w_b) . c_k + b_a - b_b) X_b / X_a, or None if the probe k is out of vocabulary."""
    i, j, k = vectors.index(a), vectors.index(b), vectors.find(probe)
    if k is None:
        return None
    w, biases = vectors.word_vectors, vectors.word_biases
    exponent = (w[i] - w[j]).astype(np.float64) @ vectors.context_vectors[k] + biases[i] - biases[j]
    return float(np.exp(exponent) * row_sums[1] / row_sums[0])
