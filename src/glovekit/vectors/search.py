"""Exact nearest-neighbor search by cosine similarity, for one query or thousands, in bounded extra memory."""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glovekit.config import AnalogyMethod
from glovekit.runtime import progress, resources
from glovekit.runtime.arrays import Array
from glovekit.runtime.parallel import limit_blas_threads, map_ordered

ExcludedRows = Sequence[Collection[int]]
"""For each query, the rows that must not be among its results."""

# A tile of this many scores is still in the CPU cache when its best ones are selected.
_SCORES_PER_TILE = 1_500_000
_QUERIES_PER_BATCH = 256
_ROWS_PER_TRANSPOSE = 1024
_MIN_SCORES_FOR_PROGRESS = 10**9
# This keeps 3CosMul's divisor positive. It is gensim's value, so that the scores are comparable.
_COSMUL_EPSILON = 1e-6


class SearchResult(NamedTuple):
    """The results of one query, by descending score. Ties are broken by ascending row."""

    rows: Array
    scores: Array


def compute_norms(vectors: Array) -> Array:
    """Return the Euclidean norm of each row, or 0 for a degenerate row: one that is zero or not finite."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    # The squares overflow or underflow float32 long before the values do.
    is_extreme = ~((norms > 1e-15) & (norms < 1e15))
    if is_extreme.any():
        exact_norms = np.linalg.norm(vectors[is_extreme].astype(np.float64), axis=1)
        norms[is_extreme] = np.where((exact_norms > 1e-37) & (exact_norms < 1e37), exact_norms, 0)
    return np.asarray(norms)


def normalize_rows(vectors: Array) -> Array:
    """Return the rows scaled to unit norm. A degenerate row becomes zeros."""
    norms = compute_norms(vectors)[:, None]
    return np.asarray(np.divide(vectors, norms, out=np.zeros(vectors.shape, np.float32), where=norms > 0))


def find_zero_sums(sums: Array) -> list[int]:
    """Return the indices of the sums of unit vectors that are zero to within rounding error."""
    return list(np.flatnonzero(np.linalg.norm(sums, axis=1) < 1e-6))


class CosineSearch:
    """Searches the rows of a matrix. A degenerate row is never a result, and a zero query has no results."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    @cached_property
    def norms(self) -> Array:
        return compute_norms(self.matrix)

    @cached_property
    def _has_degenerate_rows(self) -> bool:
        return not self.norms.all()

    @cached_property
    def _inverse_norms(self) -> Array:
        return np.asarray(np.divide(1, self.norms, out=np.zeros_like(self.norms), where=self.norms > 0))

    @cached_property
    def _unit_columns(self) -> Array:
        """The normalized matrix, transposed. BLAS is faster on a few long rows than on many short ones."""
        columns = np.empty(self.matrix.shape[::-1], np.float32)
        for start in range(0, len(self.matrix), _ROWS_PER_TRANSPOSE):
            block = slice(start, start + _ROWS_PER_TRANSPOSE)
            np.multiply(self.matrix[block].T, self._inverse_norms[block], out=columns[:, block])
        return columns

    def find_nearest(self, sums: Array, k: int, excluded: ExcludedRows) -> list[SearchResult]:
        """Return the k rows most similar to each of `sums`, which are sums and differences of unit vectors."""
        queries = normalize_rows(sums)
        results = self._run_batches(lambda batch: self._scan(queries[batch], None, k, excluded[batch]), len(queries))
        for query in find_zero_sums(sums):
            results[query] = SearchResult(results[query].rows[:0], results[query].scores[:0])
        return results

    def find_analogies(
        self, unit_vectors: Array, questions: Array, k: int, excluded: ExcludedRows, method: AnalogyMethod
    ) -> list[SearchResult]:
        """Return the k best answers to each a : b :: c : ?, where a, b and c are indices into `unit_vectors`."""
        if method == "3cosadd":
            a, b, c = questions.T
            return self.find_nearest(unit_vectors[b] + unit_vectors[c] - unit_vectors[a], k, excluded)

        def search_batch(batch: slice) -> list[SearchResult]:
            # Questions have most of their words in common, so each distinct word's cosines are computed once.
            distinct_terms, indices = np.unique(questions[batch].ravel(), return_inverse=True)
            return self._scan(unit_vectors[distinct_terms], indices.reshape(-1, 3).tolist(), k, excluded[batch])

        return self._run_batches(search_batch, len(questions))

    def _run_batches(self, search_batch: Callable[[slice], list[SearchResult]], query_count: int) -> list[SearchResult]:
        batches = [slice(start, start + _QUERIES_PER_BATCH) for start in range(0, query_count, _QUERIES_PER_BATCH)]
        # With a batch for each thread, the top-k selection is parallel too, and not only the matrix product.
        threads = resources.count_cores() if len(batches) > 1 and len(batches) >= resources.count_cores() else 1
        if threads > 1 and self.matrix.nbytes <= resources.MAX_SEARCH_COPY_BYTES:
            # Fill the cache now, or each thread would compute its own copy.
            _ = self._unit_columns
        shows_progress = query_count * len(self.matrix) >= _MIN_SCORES_FOR_PROGRESS
        results: list[SearchResult] = []
        with (
            limit_blas_threads() if threads > 1 else nullcontext(),
            (progress if shows_progress else progress.Reporter()).track_stage(
                "Searching", query_count, "queries"
            ) as stage,
        ):
            for batch_results in map_ordered(search_batch, batches, threads):
                results += batch_results
                stage.advance(len(batch_results))
        return results

    def _scan(
        self, unit_vectors: Array, questions: list[list[int]] | None, k: int, excluded: ExcludedRows
    ) -> list[SearchResult]:
        """Score every row in one pass: by cosine to each unit vector or, for `questions`, by 3CosMul."""
        row_count = len(self.matrix)
        tile_width = max(min(_SCORES_PER_TILE // max(len(unit_vectors), len(excluded)), row_count), 1)
        exclusions = np.array([(query, row) for query, rows in enumerate(excluded) for row in rows], np.intp)
        excluded_queries, excluded_rows = exclusions.reshape(-1, 2).T
        top_k = _TopK(len(excluded), min(k, row_count))
        buffer = np.empty(len(unit_vectors) * tile_width, np.float32)
        # Bit-reversed order samples the entire vocabulary early, so the top-k thresholds rise quickly even for a rare
        # word, whose neighbors are in late rows.
        for start in sorted(range(0, row_count, tile_width), key=lambda start: f"{start // tile_width:032b}"[::-1]):
            stop = min(start + tile_width, row_count)
            scores = self._compute_cosines(unit_vectors, start, stop, buffer)
            if questions is not None:
                scores = _compute_3cosmul(scores, questions)
            if self._has_degenerate_rows:
                scores[:, self.norms[start:stop] == 0] = -np.inf
            is_in_tile = (excluded_rows >= start) & (excluded_rows < stop)
            scores[excluded_queries[is_in_tile], excluded_rows[is_in_tile] - start] = -np.inf
            top_k.add_tile(scores, start)
        # Rounding can make a cosine slightly exceed 1.
        return top_k.get_results(max_magnitude=1 if questions is None else np.inf)

    def _compute_cosines(self, unit_vectors: Array, start: int, stop: int, buffer: Array) -> Array:
        """Return a view of `buffer` with the cosine of each unit vector to each row from `start` to `stop`."""
        rows, inverse_norms = self.matrix[start:stop], self._inverse_norms[start:stop]
        cosines = buffer[: len(unit_vectors) * len(rows)].reshape(len(unit_vectors), len(rows))
        with np.errstate(invalid="ignore", over="ignore"):
            if self.matrix.nbytes <= resources.MAX_SEARCH_COPY_BYTES:
                np.matmul(unit_vectors, self._unit_columns[:, start:stop], out=cosines)
            elif len(unit_vectors) > rows.shape[1]:
                # Without the normalized copy, scale the rows or the scores, whichever has fewer elements.
                np.matmul(unit_vectors, rows.T * inverse_norms, out=cosines)
            else:
                np.matmul(unit_vectors, rows.T, out=cosines)
                cosines *= inverse_norms
        return cosines


def _compute_3cosmul(cosines: Array, questions: list[list[int]]) -> Array:
    """Return cos(x, b) cos(x, c) / cos(x, a) (Levy and Goldberg 2014), after shifting `cosines` to [0, 1] in place."""
    shifted = np.clip((cosines + 1) / 2, 0, 1, out=cosines)
    divisors = shifted + _COSMUL_EPSILON
    scores = np.empty((len(questions), cosines.shape[1]), np.float32)
    # One question at a time, since the copies that fancy indexing makes would not fit in the cache.
    for row, (a, b, c) in zip(scores, questions, strict=True):
        np.multiply(shifted[b], shifted[c], out=row)
        row /= divisors[a]
    return scores


class _TopK:
    """The k best rows so far for each query. Only scores above a query's k-th best are gathered and sorted."""

    def __init__(self, query_count: int, k: int) -> None:
        self._k = k
        self._kth_scores = np.full(query_count, -np.inf, np.float32)
        self._kth_rows = np.full(query_count, -1)
        self._candidates = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))]
        """Arrays of queries, rows and scores. The first triple is sorted."""
        self._unsorted_count = 0

    def add_tile(self, scores: Array, start: int) -> None:
        """Add scores with a row for each query, and a column for each row of the matrix from `start` on."""
        queries, is_candidate = self._find_candidates(scores, start)
        indices, columns = np.divmod(np.flatnonzero(is_candidate), scores.shape[1])
        self._candidates.append((queries[indices], start + columns, scores[queries[indices], columns]))
        self._unsorted_count += len(indices)
        if 2 * self._unsorted_count >= self._k * len(self._kth_rows):
            self._prune_candidates()

    def _find_candidates(self, scores: Array, start: int) -> tuple[Array, Array]:
        """Return the queries whose top k this tile may change, and for each a mask of the scores that may enter."""
        if self._kth_rows.max() < 0:
            return np.arange(len(scores)), scores > self._compute_lower_bounds(scores)
        # A score equal to the k-th replaces it only if its row is earlier.
        thresholds = np.where(start < self._kth_rows, np.nextafter(self._kth_scores, -np.inf), self._kth_scores)
        queries = np.flatnonzero(scores.max(axis=1) > thresholds)
        scores = scores[queries]
        is_candidate = scores > thresholds[queries, None]
        if np.count_nonzero(is_candidate) > 2 * self._k * len(queries):
            is_candidate &= scores > self._compute_lower_bounds(scores)
        return queries, is_candidate

    def _compute_lower_bounds(self, scores: Array) -> Array:
        """Return a strict lower bound on each row's k-th highest score, from the maxima of about 3k slices of it."""
        width = scores.shape[1]
        if width < self._k:
            return np.full((len(scores), 1), -np.inf, np.float32)
        maxima = np.maximum.reduceat(scores, np.arange(0, width, max(width // (3 * self._k), 1)), axis=1)
        return np.asarray(np.nextafter(np.partition(maxima, -self._k, axis=1)[:, -self._k, None], -np.inf))

    def _prune_candidates(self) -> None:
        """Sort the candidates, keep the k best of each query, and update its k-th score."""
        queries, rows, scores = map(np.concatenate, zip(*self._candidates, strict=True))
        # NumPy uses radix sort for 16-bit keys, which is several times as fast.
        order = np.lexsort((rows, -scores, queries.astype(np.int16)))
        counts = np.bincount(queries)
        ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
        kth, kept = order[ranks == self._k - 1], order[ranks < self._k]
        self._kth_scores[queries[kth]], self._kth_rows[queries[kth]] = scores[kth], rows[kth]
        self._candidates, self._unsorted_count = [(queries[kept], rows[kept], scores[kept])], 0

    def get_results(self, max_magnitude: float) -> list[SearchResult]:
        if self._unsorted_count:
            self._prune_candidates()
        queries, rows, scores = self._candidates[0]
        scores = np.clip(scores, -max_magnitude, max_magnitude)
        offsets = np.searchsorted(queries, np.arange(len(self._kth_rows) + 1)).tolist()
        return [SearchResult(rows[start:stop], scores[start:stop]) for start, stop in pairwise(offsets)]
