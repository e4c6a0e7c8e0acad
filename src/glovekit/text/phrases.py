"""Phrase detection: counting bigrams, scoring them by normalized PMI, and joining each phrase into one token."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace
from glovekit.runtime.jit import compile_inline, compile_kernel
from glovekit.text.interner import TokenInterner
from glovekit.text.preprocessing import NO_PHRASE, format_phrase, mark_phrases
from glovekit.text.token_table import LINE_END
from glovekit.text.tokenizers import Word

MIN_PHRASE_COUNT = 5

u64 = np.uint64
# Multiplication by an odd number distributes the bigrams uniformly over the keys, and is invertible modulo 2**64.
_KEY_MULTIPLIER = u64(0x9E3779B97F4A7C15)
_INVERSE_KEY_MULTIPLIER = u64(pow(int(_KEY_MULTIPLIER), -1, 2**64))
_BYTES_PER_BIGRAM = 64
_MIN_BIGRAM_MEMORY = 16_000_000
_mark_phrases = compile_kernel(mark_phrases)


class PhraseCriteria(NamedTuple):
    """A phrase is a bigram that occurs `min_count` times and has a normalized PMI of `min_score`, or more."""

    word_counts: Array
    """The count of each word id, or 0 for a word that cannot be part of a phrase."""
    token_count: float
    min_count: int
    min_score: float


class ScoredBigrams(NamedTuple):
    scores: Array
    counts: Array
    left_ids: Array
    right_ids: Array


def _compute_keys(left_ids: Any, right_ids: Any) -> Any:
    return (u64(left_ids) << u64(32) | u64(right_ids)) * _KEY_MULTIPLIER


_compute_key = compile_inline(_compute_keys)


@compile_inline
def _compute_normalized_pmi(bigram_count: float, left_count: float, right_count: float, token_count: float) -> Any:
    """Bouma (2009): 0 for independent words, and 1 for words that never occur apart."""
    return np.log(bigram_count * token_count / (left_count * right_count)) / np.log(token_count / bigram_count)


@compile_kernel
def _find_candidates(ids: Array, word_counts: Array, token_count: float, min_score: float, keys: Array) -> int:
    """Write to `keys` each bigram that would pass if its rarer word always occurred in it. Return their number."""
    key_count = 0
    for index in range(len(ids) - 1):
        if ids[index] != LINE_END and ids[index + 1] != LINE_END:
            left, right = word_counts[ids[index]], word_counts[ids[index + 1]]
            if left and right and _compute_normalized_pmi(min(left, right), left, right, token_count) >= min_score:
                keys[key_count] = _compute_key(ids[index], ids[index + 1])
                key_count += 1
    return key_count


@compile_kernel
def _compute_scores(counts: Array, left_counts: Array, right_counts: Array, token_count: float, scores: Array) -> None:
    """Write the normalized PMI of each bigram to `scores`."""
    for index in range(len(scores)):
        scores[index] = _compute_normalized_pmi(counts[index], left_counts[index], right_counts[index], token_count)


@compile_kernel
def _find_phrase_ranks(ids: Array, is_left_word: Array, keys: Array, key_ranks: Array, ranks: Array) -> None:
    """Write to `ranks` the rank of each bigram of `ids` that is among the sorted `keys`."""
    for index in range(len(ids) - 1):
        if is_left_word[ids[index] + 1] and ids[index + 1] != LINE_END:
            key = _compute_key(ids[index], ids[index + 1])
            key_index = np.searchsorted(keys, key)
            if key_index < len(keys) and keys[key_index] == key:
                ranks[index] = key_ranks[key_index]


def get_bigram_capacity(workspace: Workspace) -> float:
    """Return the number of bigrams that can be summed in memory."""
    return max(MemoryFraction.BIGRAMS * workspace.working_memory, _MIN_BIGRAM_MEMORY) / _BYTES_PER_BIGRAM


def find_partition_offsets(keys: Array, partition_count: int) -> Array:
    """Return the `partition_count + 1` offsets that divide sorted `keys` into equal ranges of the key space."""
    min_keys = np.array([2**64 * index // partition_count for index in range(partition_count)], u64)
    return np.append(np.searchsorted(keys, min_keys), len(keys))


def count_bigrams(
    chunks: Iterable[Array], length: int, criteria: PhraseCriteria, workspace: Workspace
) -> Iterator[tuple[Array, Array]]:
    """Yield the sorted keys and exact counts of the candidates among `length` ids, in partitions that fit in memory."""
    workspace.trim_heap()
    capacity = get_bigram_capacity(workspace)
    partition_count, max_bytes = int(length / capacity) + 1, capacity * _BYTES_PER_BIGRAM
    keys, counts = (
        workspace.create_spill_array(u64, max_bytes / 4),
        workspace.create_spill_array(np.int32, max_bytes / 8),
    )
    chunk_offsets, previous_id = [], np.empty(0, np.int32)
    with progress.track_stage("Counting bigrams", length, "tokens") as stage:
        for chunk in chunks:
            ids = np.concatenate([previous_id, chunk])
            candidates, previous_id = np.empty(len(ids), u64), ids[-1:]
            key_count = _find_candidates(
                ids, criteria.word_counts, criteria.token_count, criteria.min_score, candidates
            )
            chunk_keys, chunk_counts = np.unique(candidates[:key_count], return_counts=True)
            chunk_offsets.append(len(keys) + find_partition_offsets(chunk_keys, partition_count))
            keys.append(chunk_keys)
            counts.append(chunk_counts)
            stage.advance(len(chunk))
    for partition in range(partition_count if chunk_offsets else 0):
        spans = [offsets[partition : partition + 2].tolist() for offsets in chunk_offsets]
        yield sum_bigram_counts([keys.read(*span) for span in spans], [counts.read(*span) for span in spans])


def sum_bigram_counts(keys: list[Array], counts: list[Array]) -> tuple[Array, Array]:
    """Return the sorted distinct keys, and the total count of each."""
    distinct_keys, indices = np.unique(np.concatenate(keys), return_inverse=True)
    return distinct_keys, np.bincount(indices, np.concatenate(counts)).astype(np.float64)


def select_phrases(keys: Array, counts: Array, criteria: PhraseCriteria) -> ScoredBigrams:
    """Return the bigrams that meet `criteria`. `counts` must cover the entire corpus."""
    is_frequent = counts >= criteria.min_count
    id_pairs, counts = keys[is_frequent] * _INVERSE_KEY_MULTIPLIER, counts[is_frequent]
    left_ids, right_ids = (id_pairs >> u64(32)).astype(np.intp), id_pairs.astype(np.uint32).astype(np.intp)
    scores = np.empty(len(counts))
    _compute_scores(
        counts, criteria.word_counts[left_ids], criteria.word_counts[right_ids], criteria.token_count, scores
    )
    return ScoredBigrams(*(array[scores >= criteria.min_score] for array in (scores, counts, left_ids, right_ids)))


def rank_phrases(partitions: Iterable[ScoredBigrams], interner: TokenInterner) -> list[list[str]]:
    """Return the word pairs by descending score, then by descending count, then by code point."""
    records: list[tuple[float, float, Word, Word]] = []
    for scores, counts, left_ids, right_ids in partitions:
        sort_keys = (-scores.round(9)).tolist(), (-counts).tolist()
        records += zip(*sort_keys, interner.get_words(left_ids), interner.get_words(right_ids), strict=True)
    return [[str(left), str(right)] for _, _, left, right in sorted(records)]


def join_phrases(chunks: Iterable[Array], interner: TokenInterner, phrases: list[list[str]]) -> Iterator[Array]:
    """Yield the ids of `chunks`, with the two ids of each phrase replaced by one."""
    left_ids, right_ids = (interner.intern_words(pair[side] for pair in phrases) for side in (0, 1))
    phrase_ids = interner.intern_words(format_phrase(*pair) for pair in phrases)
    keys = _compute_keys(left_ids, right_ids)
    key_ranks = np.argsort(keys)
    keys = keys[key_ranks]
    is_left_word = np.zeros(len(interner) + 1, np.bool_)
    is_left_word[left_ids + 1] = True
    pending_ids = np.empty(0, np.int32)
    for chunk in chunks:
        ids = np.concatenate([pending_ids, chunk])
        ranks, is_start = np.full(len(ids), NO_PHRASE, np.int32), np.zeros(len(ids), np.bool_)
        _find_phrase_ranks(ids, is_left_word, keys, key_ranks, ranks)
        _mark_phrases(ranks, is_start)
        # Whether the last two tokens are joined may depend on the next chunk.
        stop = max(len(ids) - 2, 0)
        starts = np.flatnonzero(is_start[:stop])
        stop += bool(stop and is_start[stop - 1])
        ids[starts] = phrase_ids[ranks[starts]]
        pending_ids = ids[stop:]
        yield np.delete(ids[:stop], starts + 1)
    # The last id of a corpus is LINE_END, so the pending ids contain no phrase.
    yield pending_ids
