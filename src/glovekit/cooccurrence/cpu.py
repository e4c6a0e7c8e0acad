"""Counters that compute any rows of X for one chunk of word ids.

WindowCounter indexes the positions of each word. It computes a row by visiting the positions of the row's word and
adding their context words to a dense accumulator, which stays in cache. No pair is hashed, sorted or locked.
DocumentCounter multiplies sparse matrices.

Both have `row_ranges`, the rows of their shard; `costs`, the estimated work of each row, in units of one row range; and
`max_row_nnz`, an upper bound on the stored entries of each row.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from glovekit.config import WindowSettings
from glovekit.cooccurrence.fixed_point import compute_distance_weights
from glovekit.cooccurrence.matrix import CsrRows, Shard
from glovekit.corpus.encoded import accumulate_counts
from glovekit.runtime.arrays import Array
from glovekit.runtime.intrinsics import count_trailing_zeros, prefetch
from glovekit.runtime.jit import compile_inline, compile_kernel
from glovekit.runtime.parallel import map_ordered
from glovekit.text.token_table import LINE_END

u32, u64 = np.uint32, np.uint64
_PREFETCH_DISTANCE = 24
# A kernel cannot be interrupted, so calls are kept short for Ctrl-C.
_MAX_IDS_PER_CALL = 1 << 24
_MAX_INDEXING_THREADS = 8
_RANGE_NNZ = 1 << 20
_RANGE_WINDOW_PAIRS, _RANGE_DOCUMENT_PAIRS = 1 << 23, 1 << 25


class Chunk(NamedTuple):
    """Word ids that begin and end with LINE_END. Those before `start` and from `stop` serve only as context."""

    ids: Array
    start: int
    stop: int
    is_last: bool


class WindowCounter:
    """Counts the pairs within a context window. Only rows in `row_ranges` can be computed."""

    def __init__(self, chunk: Chunk, word_count: int, settings: WindowSettings, threads: int, shard: Shard) -> None:
        weights, _ = compute_distance_weights(settings)
        self._left_weights = weights[:0] if settings.context == "right" else weights
        self._right_weights = weights[:0] if settings.context == "left" else weights
        self._last_columns = np.arange(word_count) if settings.symmetric else np.full(word_count, word_count - 1)
        self._ids = ids = chunk.ids
        self._accumulator_length = word_count + settings.window
        self._thread_state = threading.local()

        # The positions are indexed by a counting sort, with one slice of the chunk for each thread.
        slice_count = min(threads, _MAX_INDEXING_THREADS)
        bounds = np.linspace(chunk.start, chunk.stop, slice_count + 1).astype(np.int64).tolist()
        histograms = np.zeros((slice_count, word_count + 1), np.int64)
        _process_slices(lambda index, start, stop: accumulate_counts(ids[start:stop], histograms[index]), bounds)
        counts = histograms[:, 1:]
        pair_counts = counts.sum(axis=0) * (len(self._left_weights) + len(self._right_weights))
        self.max_row_nnz = np.minimum(pair_counts, self._last_columns + 1)
        self.costs = self.max_row_nnz / _RANGE_NNZ + pair_counts / _RANGE_WINDOW_PAIRS
        self.row_ranges = shard.select_row_ranges(self.costs)

        is_in_shard = np.zeros(word_count, np.bool_)
        for start, stop in self.row_ranges:
            is_in_shard[start:stop] = True
        counts *= is_in_shard
        self._position_indptr = indptr = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
        cursors = np.where(is_in_shard, indptr[:-1] + np.cumsum(counts, axis=0) - counts, indptr[-1])
        self._positions = positions = np.zeros(indptr[-1] + 1, np.int32)
        _process_slices(
            lambda index, start, stop: _index_positions(ids, start, stop, cursors[index], positions), bounds
        )

    def count_rows(self, start: int, stop: int) -> CsrRows:
        if not hasattr(self._thread_state, "accumulator"):
            column_bits, group_bits = (np.zeros((self._accumulator_length >> shift) + 1, u64) for shift in (6, 12))
            self._thread_state.accumulator = np.zeros(64 * len(column_bits), np.int64), column_bits, group_bits
        indptr, max_nnz = np.zeros(stop - start + 1, np.int64), self.max_row_nnz[start:stop].sum()
        indices, data = np.empty(max_nnz, np.int32), np.empty(max_nnz, np.int64)
        _count_rows(
            self._ids,
            self._position_indptr[start : stop + 1],
            self._positions,
            self._left_weights,
            self._right_weights,
            self._last_columns[start:stop],
            self._thread_state.accumulator,
            indptr,
            indices,
            data,
        )
        return CsrRows(start, indptr, indices[: indptr[-1]], data[: indptr[-1]])


def _process_slices(process: Callable[[int, int, int], None], bounds: list[int]) -> None:
    """Call `process(slice index, start, stop)` on consecutive spans of each slice, with one thread for each slice."""
    for offset in range(0, max(np.diff(bounds)), _MAX_IDS_PER_CALL):
        spans = [
            (index, start + offset, min(start + offset + _MAX_IDS_PER_CALL, bounds[index + 1]))
            for index, start in enumerate(bounds[:-1])
        ]
        list(map_ordered(lambda span: process(*span), spans, len(spans)))


@compile_kernel
def _index_positions(ids: Array, start: int, stop: int, cursors: Array, positions: Array) -> None:
    """Write each position to `positions` at its word's cursor, and advance `cursors`.

    The cursors of words outside the shard stay at the last element of `positions`, which is a dummy.
    """
    for position in range(start, stop):
        word = ids[u64(position)]
        if word >= 0:
            cursor = cursors[u32(word)]
            positions[u64(cursor)] = position
            cursors[u32(word)] = cursor + (cursor != len(positions) - 1)


@compile_inline
def _mark_column(column: int, column_bits: Array, group_bits: Array) -> None:
    """Set the bit of `column` in a two-level bitmap, which later yields the nonzero columns in order."""
    column_bits[u64(column >> 6)] |= u64(1) << u64(column & 63)
    group_bits[u64(column >> 12)] |= u64(1) << u64((column >> 6) & 63)


@compile_inline
def _add_half_window(
    ids: Array,
    position: Any,
    step: Any,
    weights: Array,
    last_column: int,
    sums: Array,
    column_bits: Array,
    group_bits: Array,
    should_mark: bool,
) -> None:
    """Add `weights` to `sums` for the context words on one side of `position`, up to a line end."""
    for gap in range(len(weights)):
        position += step
        context_word = ids[u64(position)]
        if context_word < 0:
            break
        # Columns after last_column go to dummy sums. A branch would mispredict, and a single dummy would serialize.
        column = min(context_word, last_column + 1 + gap)
        sums[u64(column)] += weights[gap]
        if should_mark:
            _mark_column(column, column_bits, group_bits)


@compile_kernel
def _count_rows(
    ids: Array,
    position_indptr: Array,
    positions: Array,
    left_weights: Array,
    right_weights: Array,
    last_columns: Array,
    accumulator: tuple[Array, Array, Array],
    indptr: Array,
    indices: Array,
    data: Array,
) -> None:
    """Write CSR rows to `indptr`, `indices` and `data`. The arrays of `accumulator` are zero before and after."""
    sums, column_bits, group_bits = accumulator
    nnz = 0
    for row in range(len(last_columns)):
        last_column = last_columns[row]
        last_dummy = last_column + max(len(left_weights), len(right_weights))
        # For a rare word it is faster to mark each column as it is added, and for a frequent word to scan `sums` once.
        pair_count = (position_indptr[row + 1] - position_indptr[row]) * (len(left_weights) + len(right_weights))
        is_rare = 4 * pair_count < last_dummy
        for offset in range(position_indptr[row], position_indptr[row + 1]):
            prefetch_position = np.int64(positions[u64(min(offset + _PREFETCH_DISTANCE, len(positions) - 1))])
            prefetch(ids, prefetch_position - len(left_weights))
            prefetch(ids, prefetch_position)
            prefetch(ids, prefetch_position + len(right_weights))
            center = np.int64(positions[u64(offset)])
            _add_half_window(
                ids, center, np.int64(-1), left_weights, last_column, sums, column_bits, group_bits, is_rare
            )
            _add_half_window(
                ids, center, np.int64(1), right_weights, last_column, sums, column_bits, group_bits, is_rare
            )
        if not is_rare:
            for group in range((last_dummy >> 6) + 1):
                column_mask = u64(0)
                for bit in range(64):
                    column_mask |= u64(sums[u64(64 * group + bit)] != 0) << u64(bit)
                column_bits[group] = column_mask
                group_bits[group >> 6] |= u64(1) << u64(group & 63)

        for mask_index in range((last_dummy >> 12) + 1):
            group_mask, group_bits[mask_index] = group_bits[mask_index], 0
            while group_mask:
                group = 64 * mask_index + count_trailing_zeros(group_mask)
                group_mask &= group_mask - u64(1)
                column_mask, column_bits[u64(group)] = column_bits[u64(group)], 0
                while column_mask:
                    column = 64 * group + count_trailing_zeros(column_mask)
                    column_mask &= column_mask - u64(1)
                    if column <= last_column:
                        indices[u64(nnz)], data[u64(nnz)] = column, sums[u64(column)]
                        nnz += 1
                    sums[u64(column)] = 0
        indptr[row + 1] = nnz


class DocumentCounter:
    """Counts the pairs within each document: the lower triangle of D'D, less the pair of each token with itself.

    D is the document-term matrix. SciPy is imported on first use, because window counting does not need it.
    """

    def __init__(self, chunk: Chunk, word_count: int, shard: Shard) -> None:
        from scipy import sparse

        words, line_ends = chunk.ids[chunk.ids != LINE_END], np.flatnonzero(chunk.ids == LINE_END)
        indptr = np.concatenate([[0], line_ends - np.arange(len(line_ends))])
        shape = len(line_ends), word_count
        self._document_term = sparse.csr_array((np.ones(len(words), np.int64), words, indptr), shape=shape)
        self._document_term.sum_duplicates()
        self._term_document = self._document_term.T.tocsr()
        self._word_counts = self._term_document.sum(axis=1)
        pair_counts = self._term_document.astype(bool) @ np.diff(self._document_term.indptr).astype(np.int64)
        self.max_row_nnz = np.minimum(pair_counts, np.arange(1, word_count + 1))
        self.costs = np.minimum(pair_counts, word_count) / _RANGE_NNZ + pair_counts / _RANGE_DOCUMENT_PAIRS
        self.row_ranges = shard.select_row_ranges(self.costs)

    def count_rows(self, start: int, stop: int) -> CsrRows:
        from scipy import sparse

        rows = sparse.tril(self._term_document[start:stop] @ self._document_term, k=start, format="csr")
        rows -= sparse.diags_array(self._word_counts[start:stop], offsets=start, shape=rows.shape, dtype=np.int64)
        return CsrRows.from_scipy(start, rows)
