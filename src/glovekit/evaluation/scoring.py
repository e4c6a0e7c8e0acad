"""The two standard metrics of word vectors: accuracy on analogies, and rank correlation on word similarity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from glovekit.config import AnalogyMethod
from glovekit.evaluation.analogy_sets import AnalogySet
from glovekit.evaluation.similarity_sets import SimilaritySet
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import normalize
from glovekit.vectors.search import CosineSearch, normalize_rows
from glovekit.vectors.word_vectors import WordVectors

_SYNTACTIC_PREFIX = "gram"
# The first search for an analogy covers only this fraction of the vocabulary, from the most frequent word.
_PREFILTER_FRACTION = 1 / 16


@dataclass(frozen=True)
class Score:
    """The result of one model on one evaluation set, or on a section of it.

    Attributes
    ----------
    metric : {"accuracy", "spearman"}
        Accuracy for analogies, and Spearman's rank correlation for word similarity.
    score : float or None
        The metric over the covered items, at most 1. None if there are too few of them.
    covered : int
        The number of items whose words all have a vector in the vocabulary.
    total : int
        The number of items.
    sections : dict
        The `Score` of each named section of an analogy set.
    semantic, syntactic : Score or None
        As in the Google set, `syntactic` combines the sections whose names begin with "gram", and `semantic` the
        others. Both are None if no name does.
    skipped_lines : list of int
        The numbers of the lines that were read as a title, a header or a comment.
    all_pairs : Score or None
        For a similarity set and a model with subwords, the correlation over every pair, with out-of-vocabulary words
        built from n-grams. Its `covered` counts the pairs with two vectors, and any other pair has the cosine 0.

    Examples
    --------
    >>> from pathlib import Path
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["ice", "snow", "steam"], [[1, 0], [3, 1], [0, 1]])
    >>> _ = Path("pairs.txt").write_text("ice snow 9\\nice steam 4\\nice frost 8\\nsnow steam 5")
    >>> score = gk.evaluate(vectors, "pairs.txt")["pairs.txt"]
    >>> score.metric, round(score.score, 2), score.coverage
    ('spearman', 1.0, 0.75)
    """

    metric: Literal["accuracy", "spearman"]
    score: float | None
    covered: int
    total: int
    sections: dict[str, "Score"] = field(default_factory=dict, repr=False)
    semantic: "Score | None" = field(default=None, repr=False)
    syntactic: "Score | None" = field(default=None, repr=False)
    skipped_lines: list[int] = field(default_factory=list, repr=False)
    all_pairs: "Score | None" = field(default=None, repr=False)

    @property
    def coverage(self) -> float:
        """The fraction of the items that are covered."""
        return self.covered / self.total if self.total else 0.0


class ModelScorer:
    """Matches the words of evaluation sets to the rows of one model, and computes its scores."""

    def __init__(
        self, vectors: WordVectors, method: AnalogyMethod, *, case_sensitive: bool, normalize_features: bool
    ) -> None:
        self._vectors, self._method = vectors, method
        self._normalize = str if case_sensitive else normalize
        self._column_norms = _compute_column_norms(vectors.matrix) if normalize_features else None
        self._search = CosineSearch(self._scale_features(vectors.matrix))
        # All nonzero rows that match a word. The first, which is the most frequent, is used as its vector.
        self._rows_by_word: dict[str, list[int]] = {}

    @cached_property
    def _normalized_keys(self) -> list[str]:
        return list(map(self._normalize, map(str, self._vectors.words)))

    def select_variant(self, evaluation_set: AnalogySet | SimilaritySet) -> AnalogySet | SimilaritySet:
        """Return the set with or without its part-of-speech suffixes, whichever this model covers better."""
        if isinstance(evaluation_set, AnalogySet) or (untagged := evaluation_set.remove_tags()) is None:
            return evaluation_set
        return max(evaluation_set, untagged, key=lambda variant: self.compute_coverage(variant.items).sum())

    def compute_coverage(self, items: Sequence[Sequence[str]]) -> Array:
        """Return a mask of the items with a vector for every word. One of an analogy's accepted answers is enough."""
        self._index_words({word for item in items for word in item} - self._rows_by_word.keys())
        get_rows = self._rows_by_word.__getitem__
        return np.array([all(map(get_rows, item[:3])) and any(map(get_rows, item[3:] or item)) for item in items], bool)

    def score_set(self, evaluation_set: AnalogySet | SimilaritySet, mask: Array) -> Score:
        """Score the items in `mask`, which must be a subset of the result of `compute_coverage`."""
        if isinstance(evaluation_set, AnalogySet):
            return self._score_analogies(evaluation_set, mask)
        return self._score_similarity(evaluation_set, mask)

    def score_all_pairs(self, evaluation_set: AnalogySet | SimilaritySet) -> Score | None:
        """Return `Score.all_pairs`. It is None for analogies, and for a model without subwords."""
        if isinstance(evaluation_set, AnalogySet) or self._vectors.subwords is None:
            return None
        words = [word for pair in evaluation_set.items for word in pair]
        self._index_words(set(words) - self._rows_by_word.keys())
        has_row = np.array([bool(self._rows_by_word[word]) for word in words], bool)
        is_unknown = ~has_row & np.array([word not in self._vectors for word in words], bool)
        built_vectors = self._vectors.unknown_word_builder.build_vectors(list(compress(words, is_unknown)))
        unit_vectors = np.zeros((len(words), self._vectors.dim), np.float32)
        unit_vectors[has_row] = self._get_unit_vectors(compress(words, has_row))
        unit_vectors[is_unknown] = normalize_rows(self._scale_features(built_vectors))
        correlation = _correlate_cosines(unit_vectors[0::2], unit_vectors[1::2], np.array(evaluation_set.ratings))
        is_covered = unit_vectors.any(axis=1).reshape(-1, 2).all(axis=1)
        return Score("spearman", correlation, int(is_covered.sum()), len(evaluation_set.items))

    def _scale_features(self, matrix: Array) -> Array:
        """With `normalize_features`, divide each feature by its norm across the vocabulary, as the paper does."""
        return matrix if self._column_norms is None else np.asarray(matrix / self._column_norms)

    def _index_words(self, words: set[str]) -> None:
        """Add `words` to `_rows_by_word`, in one pass over the vocabulary."""
        rows_by_key: dict[str, list[int]] = {self._normalize(word): [] for word in words}
        if rows_by_key:
            for row in [row for row, key in enumerate(self._normalized_keys) if key in rows_by_key]:
                rows_by_key[self._normalized_keys[row]].append(row)
        for word in words:
            rows: Sequence[int | None] = rows_by_key[self._normalize(word)] or [self._vectors.find(word)]
            self._rows_by_word[word] = [row for row in rows if row is not None and self._search.norms[row] > 0]

    def _get_unit_vectors(self, words: Iterable[str]) -> Array:
        return normalize_rows(self._search.matrix[[self._rows_by_word[word][0] for word in words]])

    def _score_similarity(self, similarity_set: SimilaritySet, mask: Array) -> Score:
        """Compute Spearman's rank correlation between the cosines and the ratings."""
        pairs, ratings = list(compress(similarity_set.items, mask)), np.array(similarity_set.ratings)[mask]
        first_vectors, second_vectors = (self._get_unit_vectors(pair[side] for pair in pairs) for side in (0, 1))
        correlation = _correlate_cosines(first_vectors, second_vectors, ratings)
        return Score("spearman", correlation, len(pairs), len(mask), skipped_lines=similarity_set.skipped_lines)

    def _score_analogies(self, analogy_set: AnalogySet, mask: Array) -> Score:
        """Compute the accuracy of the set, of each section, and of the semantic and the syntactic sections."""
        is_correct = np.zeros(len(mask), bool)
        is_correct[mask] = self._check_analogies(list(compress(analogy_set.items, mask)))
        indices_by_section: dict[str, list[int]] = {}
        for index, name in enumerate(analogy_set.sections):
            indices_by_section.setdefault(name, []).append(index)

        def compute_accuracy(indices: list[int]) -> Score:
            correct_count, covered_count = int(is_correct[indices].sum()), int(mask[indices].sum())
            return Score(
                "accuracy", correct_count / covered_count if covered_count else None, covered_count, len(indices)
            )

        def combine_sections(names: Sequence[str]) -> Score:
            return replace(
                compute_accuracy([index for name in names for index in indices_by_section[name]]),
                sections={name: compute_accuracy(indices_by_section[name]) for name in names if name},
            )

        syntactic_names = [name for name in indices_by_section if name.lower().startswith(_SYNTACTIC_PREFIX)]
        semantic_names = [name for name in indices_by_section if name not in syntactic_names]
        return replace(
            combine_sections(list(indices_by_section)),
            semantic=combine_sections(semantic_names) if syntactic_names else None,
            syntactic=combine_sections(syntactic_names) if syntactic_names else None,
            skipped_lines=analogy_set.skipped_lines,
        )

    def _check_analogies(self, questions: list[Sequence[str]]) -> Array:
        """Return a mask of the questions whose top-ranked word, excluding a, b and c, is an accepted answer."""
        words = list(dict.fromkeys(word for question in questions for word in question if self._rows_by_word[word]))
        unit_vectors, index_by_word = self._get_unit_vectors(words), {word: index for index, word in enumerate(words)}

        def check_answers(
            search: CosineSearch, rows_by_word: dict[str, list[int]], batch: list[Sequence[str]]
        ) -> list[bool]:
            indices = np.array([[index_by_word[word] for word in question[:3]] for question in batch], np.intp)
            excluded_rows = [rows_by_word[a] + rows_by_word[b] + rows_by_word[c] for a, b, c, *_ in batch]
            results = search.find_analogies(unit_vectors, indices.reshape(-1, 3), 1, excluded_rows, self._method)
            return [
                len(rows) > 0 and any(rows[0] in rows_by_word.get(answer, ()) for answer in question[3:])
                for (rows, _), question in zip(results, batch, strict=True)
            ]

        # One higher-ranked word makes an answer wrong, and that word is usually frequent. So a search of the frequent
        # words and the questions' own words eliminates most wrong answers, and only the rest need the full search.
        question_rows = np.array([row for word in words for row in self._rows_by_word[word]], np.intp)
        subset = np.union1d(np.arange(int(len(self._vectors) * _PREFILTER_FRACTION)), question_rows)
        subset_rows = {word: np.searchsorted(subset, self._rows_by_word[word]).tolist() for word in words}
        is_candidate = check_answers(CosineSearch(self._search.matrix[subset]), subset_rows, questions)
        is_correct = np.array(is_candidate, bool)
        is_correct[is_candidate] = check_answers(
            self._search, self._rows_by_word, list(compress(questions, is_candidate))
        )
        return is_correct


def _correlate_cosines(first_vectors: Array, second_vectors: Array, ratings: Array) -> float | None:
    """Return Spearman's correlation of `ratings` with the dot products of unit vectors, or None if it is undefined."""
    from scipy.stats import spearmanr

    cosines = np.einsum("ij,ij->i", first_vectors, second_vectors, dtype=np.float64)
    is_defined = len(set(cosines)) > 1 and len(set(ratings)) > 1
    return float(spearmanr(cosines, ratings).statistic) if is_defined else None


def _compute_column_norms(matrix: Array) -> Array:
    """Return the norm of each column, or 1 for a zero column."""
    norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64))
    return np.where(norms > 0, norms, 1).astype(np.float32)
