"""The statistics of a corpus that workers have tokenized.

Each split's word and bigram counts are partitioned by hash, and a reduce task sums a range of partitions over all the
splits. The driver receives only the words and bigrams that may be selected.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from glovekit.cooccurrence.matrix import partition_by_cost
from glovekit.corpus.encoder import store_and_count_ids
from glovekit.corpus.vocabulary_selection import TokenFrequencies, WordFilter
from glovekit.distributed.cluster import Cluster
from glovekit.distributed.encoding.tokenized_split import PARTITION_COUNT, SharedWords, TokenizedSplit
from glovekit.distributed.scratch import ScratchDirectory
from glovekit.distributed.shared_array import SharedArray, remove_arrays
from glovekit.distributed.tasks import raise_if_canceled
from glovekit.runtime.arrays import Array, grow_array
from glovekit.runtime.budget import Workspace
from glovekit.text.interner import TokenInterner
from glovekit.text.phrases import (
    PhraseCriteria,
    ScoredBigrams,
    count_bigrams,
    find_partition_offsets,
    get_bigram_capacity,
    join_phrases,
    select_phrases,
    sum_bigram_counts,
)
from glovekit.text.vocabulary import choose_min_count

_Result = TypeVar("_Result")

_BYTES_PER_WORD = 200


@dataclass
class DistributedTokenizedCorpus:
    """The TokenizedCorpus whose `splits` are on shared storage."""

    tokenizer: str
    splits: list[TokenizedSplit]
    cluster: Cluster

    def count_words(self, word_filter: WordFilter) -> TokenFrequencies:
        workers = self.cluster.get_workers()
        # In the worst case, no word occurs in two splits.
        required_bytes = sum(len(split.counts) for split in self.splits) * _BYTES_PER_WORD
        task_count = max(math.ceil(required_bytes / min(worker.memory for worker in workers)), len(workers))
        bounds = np.linspace(0, PARTITION_COUNT, min(task_count, PARTITION_COUNT) + 1).astype(int).tolist()
        calls = [([split.slice_partitions(start, stop) for split in self.splits],) for start, stop in pairwise(bounds)]
        results = self.cluster.map(partial(_sum_word_counts, word_filter, self.cluster.scratch), calls)
        word_lists, counts, omitted_token_counts, omitted_word_counts = zip(*results, strict=True)
        interner = TokenInterner()
        for words in word_lists:
            interner.intern_batch(words.read_batch())
        return TokenFrequencies(
            interner,
            np.concatenate(counts),
            word_filter.stop_words,
            sum(omitted_token_counts),
            sum(omitted_word_counts),
        )

    def find_phrases(self, interner: TokenInterner, criteria: PhraseCriteria) -> list[ScoredBigrams]:
        workers = self.cluster.get_workers()
        words = SharedWords.from_table(interner, np.arange(len(interner)), self.cluster.scratch)
        # The appended count is that of every word that `interner` lacks.
        criteria = criteria._replace(word_counts=np.append(criteria.word_counts, 0))
        split_bigrams = self._map_splits("Counting bigrams", _count_split_bigrams, words, criteria)
        sizes = np.diff(sum(bigrams.partition_offsets for bigrams in split_bigrams))
        capacity = min(get_bigram_capacity(worker.create_workspace()) for worker in workers)
        calls = [
            ([bigrams.slice_partitions(start, stop) for bigrams in split_bigrams],)
            for start, stop in partition_by_cost(sizes, min(sizes.sum() / len(workers) + 1, capacity))
        ]
        partitions = self.cluster.map(partial(_sum_and_select_bigrams, criteria), calls)
        remove_arrays(array for bigrams in split_bigrams for array in (bigrams.keys, bigrams.counts))
        return partitions

    def join_phrases(self, phrases: list[list[str]]) -> None:
        old_splits, self.splits = self.splits, self._map_splits("Joining phrases", _join_split_phrases, phrases)
        remove_arrays(split.ids for split in old_splits)

    def _map_splits(self, stage_name: str, function: Callable[..., _Result], *arguments: object) -> list[_Result]:
        """Call `function(*arguments, scratch, workspace, split)` on a worker for each split."""
        sizes, calls = [len(split.ids) for split in self.splits], [(split,) for split in self.splits]
        task = partial(function, *arguments, self.cluster.scratch)
        return self.cluster.map_with_progress(stage_name, "tokens", sizes, task, calls)


def _sum_word_counts(
    word_filter: WordFilter, scratch: ScratchDirectory, _: Workspace, inputs: list[tuple[SharedWords, SharedArray]]
) -> tuple[SharedWords, Array, int, int]:
    """Return the words that may pass `word_filter`, their counts, and the numbers of omitted tokens and words."""
    interner, counts = TokenInterner(), np.zeros(0, np.int64)
    stop_ids = interner.intern_words(word_filter.stop_words)
    supplied_ids = interner.intern_words(word_filter.vocabulary or ())
    for words, split_counts in inputs:
        raise_if_canceled()
        ids = interner.intern_batch(words.read_batch())
        counts = grow_array(counts, len(interner))
        counts[ids] += split_counts.read_all()
    counts = counts[: len(interner)]
    is_included = np.zeros(len(counts), np.bool_)
    if word_filter.vocabulary is None:
        candidate_counts = counts.copy()
        candidate_counts[stop_ids] = 0
        is_included = candidate_counts >= _compute_min_count(candidate_counts, word_filter)
    is_included[stop_ids] = is_included[supplied_ids] = True
    ids, omitted_counts = np.flatnonzero(is_included & (counts > 0)), counts[~is_included]
    words = SharedWords.from_table(interner, ids, scratch)
    return words, counts[ids], int(omitted_counts.sum()), int(np.count_nonzero(omitted_counts))


def _compute_min_count(counts: Array, word_filter: WordFilter) -> int:
    """Return a lower bound on the count of a selected word. A subset of the words never gives a stricter limit."""
    min_count, max_vocab = word_filter.min_count or choose_min_count(int(counts.sum())), word_filter.max_vocab
    if max_vocab and max_vocab < len(counts):
        min_count = max(min_count, np.partition(counts, -max_vocab)[-max_vocab])
    # The highest count is always included, because the error for an empty vocabulary reports it.
    return int(min(min_count, counts.max(initial=1)))


class _BigramCounts(NamedTuple):
    keys: SharedArray
    counts: SharedArray
    partition_offsets: Array

    def slice_partitions(self, start: int, stop: int) -> tuple[SharedArray, SharedArray]:
        span = self.partition_offsets[[start, stop]].tolist()
        return self.keys.slice(*span), self.counts.slice(*span)


def _count_split_bigrams(
    words: SharedWords,
    criteria: PhraseCriteria,
    scratch: ScratchDirectory,
    workspace: Workspace,
    split: TokenizedSplit,
) -> _BigramCounts:
    chunks = split.remap_chunks(words.find_indices(split.words))
    offsets = np.zeros(PARTITION_COUNT + 1, np.int64)
    bigrams = _BigramCounts(scratch.create_array(np.uint64), scratch.create_array(np.float64), offsets)
    for keys, counts in count_bigrams(chunks, len(split.ids), criteria, workspace):
        bigrams.keys.append(keys)
        bigrams.counts.append(counts)
        offsets += find_partition_offsets(keys, PARTITION_COUNT)
    return bigrams


def _sum_and_select_bigrams(
    criteria: PhraseCriteria, _: Workspace, inputs: list[tuple[SharedArray, SharedArray]]
) -> ScoredBigrams:
    keys, counts = ([array.read_all() for array in arrays] for arrays in zip(*inputs, strict=True))
    return select_phrases(*sum_bigram_counts(keys, counts), criteria)


def _join_split_phrases(
    phrases: list[list[str]], scratch: ScratchDirectory, _: Workspace, split: TokenizedSplit
) -> TokenizedSplit:
    interner, ids = TokenInterner(), scratch.create_array(np.int32)
    chunks = split.remap_chunks(interner.intern_batch(split.words.read_batch()))
    counts = store_and_count_ids(join_phrases(chunks, interner, phrases), interner, ids)
    return TokenizedSplit.from_ids(ids, interner, counts, scratch)
