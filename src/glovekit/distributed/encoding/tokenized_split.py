"""The result of tokenizing one split: its ids, words and counts on shared storage."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from glovekit.corpus.encoded import create_id_table, remap_ids
from glovekit.distributed.scratch import ScratchDirectory
from glovekit.distributed.shared_array import SharedArray
from glovekit.distributed.tasks import raise_if_canceled
from glovekit.runtime.arrays import Array
from glovekit.text.token_table import TokenBatch, TokenTable

_PARTITION_BITS = 12
PARTITION_COUNT = 1 << _PARTITION_BITS
"""Words and bigrams are partitioned by hash, so that a reduce task can sum a range of partitions over all splits."""


class SharedWords(NamedTuple):
    """Distinct words on shared storage, as their concatenated bytes and their lengths."""

    data: SharedArray
    lengths: SharedArray

    @classmethod
    def from_table(cls, table: TokenTable, ids: Array, scratch: ScratchDirectory) -> Self:
        data, lengths = table.pack_tokens(ids)
        return cls(scratch.store(np.frombuffer(data, np.uint8)), scratch.store(lengths))

    def read_batch(self) -> TokenBatch:
        return TokenBatch.from_packed(self.data.read_all().tobytes(), self.lengths.read_all())

    def find_indices(self, words: Self) -> Array:
        """Return the index of each of `words` in this list, or the length of the list for a word that it lacks."""
        table = TokenTable()
        table.insert_batch(self.read_batch())
        return table.insert_batch(words.read_batch(), missing_id=len(table))


class TokenizedSplit(NamedTuple):
    ids: SharedArray
    words: SharedWords
    """The words that occur in the split, sorted by partition."""
    word_ids: SharedArray
    counts: SharedArray
    partition_offsets: Array
    """The start of each partition in `words.lengths` (row 0) and in `words.data` (row 1)."""

    @classmethod
    def from_ids(cls, ids: SharedArray, table: TokenTable, counts: Array, scratch: ScratchDirectory) -> Self:
        word_ids = np.flatnonzero(counts)
        batch = TokenBatch.from_packed(*table.pack_tokens(word_ids))
        partitions = batch.compute_partitions(_PARTITION_BITS)
        word_ids = word_ids[np.argsort(partitions, kind="stable")]
        sizes = [np.bincount(partitions, weights, PARTITION_COUNT) for weights in (None, batch.lengths)]
        offsets = np.pad(np.cumsum(sizes, axis=1), ((0, 0), (1, 0))).astype(np.int64)
        words = SharedWords.from_table(table, word_ids, scratch)
        return cls(ids, words, scratch.store(word_ids), scratch.store(counts[word_ids]), offsets)

    def slice_partitions(self, start: int, stop: int) -> tuple[SharedWords, SharedArray]:
        """Return the words in a range of partitions, and their counts."""
        word_span, byte_span = self.partition_offsets[:, [start, stop]].tolist()
        words = SharedWords(self.words.data.slice(*byte_span), self.words.lengths.slice(*word_span))
        return words, self.counts.slice(*word_span)

    def remap_chunks(self, new_ids: Array) -> Iterator[Array]:
        """Yield the ids, with that of each word replaced by its element of `new_ids`, or removed if that is DROPPED."""
        word_ids = self.word_ids.read_all()
        table = create_id_table(word_ids, new_ids, word_ids.max(initial=0) + 1)
        for chunk in self.ids.iter_chunks():
            raise_if_canceled()
            yield remap_ids(chunk, table)
