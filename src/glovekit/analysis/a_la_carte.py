"""À la carte embedding (Khodak et al. 2018): a word's vector is a linear transform of its mean context vector."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from glovekit.config import MAX_WINDOW, WindowSettings, serialize_window
from glovekit.cooccurrence.fixed_point import compute_distance_weights
from glovekit.corpus.encoded import EncodedCorpus
from glovekit.errors import CorpusError, QueryError
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.jit import compile_fastmath_kernel
from glovekit.text.token_table import LINE_END
from glovekit.vectors.search import compute_norms
from glovekit.vectors.word_vectors import WordVectors

Ngram = tuple[int, ...]
"""One or more consecutive word ids."""
OccurrenceFinder = Callable[[Array, int, int], Array]
"""Maps (ids, start, stop) to a row (target, start, stop) for each occurrence that begins in that range, in order."""

NO_ROW = -1
"""The model row of a word that has no vector."""

# Bounds the list of occurrences that an OccurrenceFinder builds.
_TOKENS_PER_SEARCH = 1 << 16
_CHUNK_ROWS = 1 << 14

# The regression's examples are words that are frequent enough for a reliable vector and a reliable mean context.
_RELIABLE_COUNT, _MIN_COUNT = 50, 5
_MAX_EXAMPLES, _EXAMPLES_PER_DIMENSION = 20_000, 10
_OCCURRENCES_PER_EXAMPLE = 200
_RIDGE = 1e-3
# The noise variance of a mean context, as a fraction of its signal variance.
_NOISE_FRACTION = 0.1
# The distance of an inferred vector from the mean vector, as a fraction of the examples' root-mean-square distance.
_RADIUS_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class Transform:
    """The affine map v = (u - mean_context) @ matrix + mean_vector, from a mean context u to a word vector v."""

    matrix: Array
    mean_context: Array
    mean_vector: Array
    radius: float | None = None
    """The distance of every result from `mean_vector`, if `matrix` determines only its direction."""

    def __call__(self, contexts: Array) -> Array:
        offsets = (contexts - self.mean_context) @ self.matrix
        if self.radius is not None:
            offsets *= self.radius / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-300)
        return np.asarray(offsets + self.mean_vector, np.float32)


class ContextAverager:
    """Averages a model's vectors over context windows of a corpus, with the model's window size and weighting.

    Windows are always symmetric. An out-of-vocabulary word occupies its position in a window, but adds nothing.
    """

    def __init__(self, corpus: EncodedCorpus, model: WordVectors) -> None:
        self.corpus, self.model = corpus, model
        self.row_by_id = np.array(
            [NO_ROW if row is None else row for row in map(model.lookup.find_token, corpus.vocabulary.words)]
        )
        self.row_by_id[compute_norms(model.matrix)[self.row_by_id] == 0] = NO_ROW

    def compute_means(self, find: OccurrenceFinder, target_rows: Array, max_length: int = 1) -> tuple[Array, Array]:
        """Return each target's weighted mean context vector, and its number of occurrences with a nonempty context.

        `target_rows` has each target's own model row, which is excluded from its context, or NO_ROW.
        `max_length` is the token count of the longest occurrence.
        """
        matrix, weights, target_count = self.model.matrix, _compute_context_weights(self.model), len(target_rows)
        totals = np.zeros((target_count, self.model.dim)), np.zeros(target_count), np.zeros(target_count, np.int64)
        with progress.track_stage("Averaging contexts", len(self.corpus), "tokens") as stage:
            for ids, start, stop in self._iter_padded_chunks(len(weights) + max_length):
                for offset in range(start, stop, _TOKENS_PER_SEARCH):
                    occurrences = find(ids, offset, min(offset + _TOKENS_PER_SEARCH, stop))
                    _accumulate_contexts(ids, occurrences, self.row_by_id, target_rows, matrix, weights, totals)
                stage.advance(stop - start)
        vector_sums, weight_sums, occurrence_counts = totals
        return vector_sums / np.where(weight_sums > 0, weight_sums, 1)[:, None], occurrence_counts

    def _iter_padded_chunks(self, margin: int) -> Iterator[tuple[Array, int, int]]:
        """Yield (ids, start, stop). The ranges partition the corpus, and `ids` has `margin` more on either side."""
        padding = ids = np.full(margin, LINE_END, np.int32)
        for chunk in chain(self.corpus.iter_chunks(), [padding]):
            ids = np.concatenate([ids, chunk])
            if len(ids) > 2 * margin:
                yield ids, margin, len(ids) - margin
                ids = ids[-2 * margin :]


def _compute_context_weights(model: WordVectors) -> Array:
    """Return the weight of a context word at each distance from 1, relative to the first."""
    settings = model.settings
    window = WindowSettings(**{key: settings[key] for key in serialize_window(WindowSettings()) if settings.get(key)})
    weights, _ = compute_distance_weights(
        replace(window, window=MAX_WINDOW) if window.context == "document" else window
    )
    return np.asarray(weights / weights[0], np.float32)


@compile_fastmath_kernel
def _accumulate_contexts(
    ids: Array,
    occurrences: Array,
    row_by_id: Array,
    target_rows: Array,
    matrix: Array,
    weights: Array,
    totals: tuple[Array, ...],
) -> None:
    """Add the context of each occurrence to its target's element in the three arrays of `totals`."""
    vector_sums, weight_sums, occurrence_counts = totals
    context = np.empty(matrix.shape[1], np.float32)
    for index in range(len(occurrences)):
        target, weight_sum = occurrences[index, 0], 0.0
        context[:] = 0
        for edge, step in ((occurrences[index, 1], -1), (occurrences[index, 2] - 1, 1)):
            for gap in range(len(weights)):
                word_id = ids[edge + step * (gap + 1)]
                if word_id == LINE_END:
                    break
                row = row_by_id[word_id]
                if row != NO_ROW and row != target_rows[target]:
                    vector, weight = matrix[row], weights[gap]
                    for axis in range(len(context)):
                        context[axis] += weight * vector[axis]
                    weight_sum += weight
        if weight_sum > 0:
            for axis in range(len(context)):
                vector_sums[target, axis] += context[axis]
            weight_sums[target] += weight_sum
            occurrence_counts[target] += 1


def create_ngram_finder(ngrams_by_target: list[set[Ngram]], vocabulary_size: int) -> OccurrenceFinder:
    """Return a finder of every occurrence of each target, which may be written as any of its n-grams."""
    targets_by_ngram: defaultdict[Ngram, list[int]] = defaultdict(list)
    # The extra last element is indexed by LINE_END.
    is_first_id, is_last_id = np.zeros((2, vocabulary_size + 1), bool)
    for target, ngrams in enumerate(ngrams_by_target):
        for ngram in ngrams:
            targets_by_ngram[ngram].append(target)
            is_first_id[ngram[0]] = is_last_id[ngram[-1]] = True
    lengths = sorted(set(map(len, targets_by_ngram)))

    def find_occurrences(ids: Array, start: int, stop: int) -> Array:
        positions = start + np.flatnonzero(is_first_id[ids[start:stop]])
        matches = [
            (target, position, position + length)
            for length in lengths
            for position in positions[is_last_id[ids[positions + length - 1]]].tolist()
            for target in targets_by_ngram.get(tuple(ids[position : position + length].tolist()), ())
        ]
        occurrences = np.array(matches, np.int64).reshape(-1, 3)
        # Summing in corpus order makes the result independent of how the corpus is divided into chunks.
        return occurrences[np.argsort(occurrences[:, 1], kind="stable")]

    return find_occurrences


def _create_sampling_finder(target_ids: Array, counts: Array) -> OccurrenceFinder:
    """Return a finder that samples about _OCCURRENCES_PER_EXAMPLE occurrences of each id. `counts` covers all ids."""
    target_by_id, probabilities = np.zeros(len(counts), np.int64), np.zeros(len(counts))
    target_by_id[target_ids] = np.arange(len(target_ids))
    probabilities[target_ids] = _OCCURRENCES_PER_EXAMPLE / counts[target_ids]
    rng = np.random.default_rng(0)

    def find_occurrences(ids: Array, start: int, stop: int) -> Array:
        positions = start + np.flatnonzero(ids[start:stop] != LINE_END)
        positions = positions[rng.random(len(positions)) < probabilities[ids[positions]]]
        return np.column_stack([target_by_id[ids[positions]], positions, positions + 1])

    return find_occurrences


def estimate_transform_from_corpus(corpus: EncodedCorpus, model: WordVectors) -> Transform:
    """Regress the vectors of the model's words on their mean contexts in `corpus`."""
    averager, counts = ContextAverager(corpus, model), corpus.vocabulary.counts
    is_eligible = (averager.row_by_id != NO_ROW) & (counts >= _MIN_COUNT)
    example_ids = _select_examples(np.where(is_eligible, counts, 0), model.dim)
    rows = averager.row_by_id[example_ids]
    contexts, occurrence_counts = averager.compute_means(_create_sampling_finder(example_ids, counts), rows)
    contexts, vectors = contexts[occurrence_counts > 0], model.matrix[rows[occurrence_counts > 0]].astype(np.float64)
    min_examples = max(min(_EXAMPLES_PER_DIMENSION * model.dim, len(model) // 2), 2)
    if len(contexts) < min_examples:
        raise CorpusError(
            f"`corpus` is too small to fit the transform: {len(contexts):,} of the model's words occur at least "
            f"{_MIN_COUNT} times with a context, and {min_examples:,} are required. Add text in the model's language."
        )
    progress.log_info(f"Fitting the transform to the contexts of {len(contexts):,} words.")
    mean_context, mean_vector = contexts.mean(axis=0), vectors.mean(axis=0)
    contexts -= mean_context
    return Transform(_solve_ridge(contexts.T @ contexts, contexts.T @ vectors), mean_context, mean_vector)


def derive_transform_from_model(model: WordVectors) -> Transform:
    """Solve the regression in closed form, on the mean contexts that the model predicts.

    If P(j | i) is proportional to P(j) exp(v_i . v_j), then to first order the mean context of word i differs from the
    overall mean by a multiple of C v_i, where C is the covariance of the vectors, weighted by their word counts.
    """
    if model.word_counts is None or not model.word_counts.any():
        raise QueryError(
            "These vectors have no word counts, so the transform must be fitted to text. "
            "Pass a large text in their language as `corpus`. It need not contain the new words."
        )
    counts = np.where(compute_norms(model.matrix) > 0, model.word_counts, 0)
    mean_context, token_covariance = _compute_moments(model.matrix, counts)
    example_weights = np.bincount(_select_examples(counts, model.dim), minlength=len(model))
    mean_vector, example_covariance = _compute_moments(model.matrix, example_weights)
    signal = token_covariance @ example_covariance @ token_covariance
    if not np.trace(signal) > 0:
        raise QueryError("The model's vectors have zero variance, so no transform exists. Train it on more text.")
    noise = _NOISE_FRACTION * np.trace(signal) / np.trace(token_covariance) * token_covariance
    matrix = _solve_ridge(signal + noise, token_covariance @ example_covariance)
    return Transform(matrix, mean_context, mean_vector, _RADIUS_FRACTION * float(np.sqrt(np.trace(example_covariance))))


def _select_examples(counts: Array, dim: int) -> Array:
    """Return the indices of the most frequent words. A word with a count of 0 is never selected."""
    example_count = max(np.count_nonzero(counts >= _RELIABLE_COUNT), _EXAMPLES_PER_DIMENSION * dim)
    return np.argsort(-counts, kind="stable")[: min(example_count, _MAX_EXAMPLES, np.count_nonzero(counts))]


def _compute_moments(matrix: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and covariance of the rows."""
    mean, second_moment = np.zeros(matrix.shape[1]), np.zeros((matrix.shape[1],) * 2)
    weighted_rows, fractions = np.flatnonzero(weights), weights / max(weights.sum(), 1)
    for start in range(0, len(weighted_rows), _CHUNK_ROWS):
        rows = weighted_rows[start : start + _CHUNK_ROWS]
        vectors = matrix[rows].astype(np.float64)
        mean += fractions[rows] @ vectors
        second_moment += vectors.T @ (vectors * fractions[rows, None])
    return mean, second_moment - np.outer(mean, mean)


def _solve_ridge(covariance: Array, cross_covariance: Array) -> Array:
    """Return the coefficients of a ridge regression whose penalty is relative to the mean variance."""
    penalty = _RIDGE * np.trace(covariance) / len(covariance) or 1.0
    return np.linalg.solve(covariance + penalty * np.eye(len(covariance)), cross_covariance)
