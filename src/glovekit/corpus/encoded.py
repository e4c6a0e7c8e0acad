"""A corpus as word ids, and its checkpoint stage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from glovekit.io.spill import SpillArray
from glovekit.runtime.arrays import Array
from glovekit.runtime.jit import compile_kernel
from glovekit.storage import ArtifactReader, ArtifactWriter
from glovekit.storage.manifest import create_damage_error
from glovekit.text.token_table import LINE_END
from glovekit.text.vocabulary import Vocabulary

DROPPED = -2
"""The rank of a word that is not counted."""


@dataclass(frozen=True, eq=False)
class EncodedCorpus:
    """A vocabulary, and the corpus as ids that `_rank_table` maps to ranks (indices into the vocabulary)."""

    vocabulary: Vocabulary
    settings: dict[str, Any]
    """The settings that selected the tokens, and under "tokens" their number before the vocabulary was pruned."""
    ids: SpillArray
    _rank_table: Array

    @classmethod
    def from_ranked(cls, vocabulary: Vocabulary, settings: dict[str, Any], ranks: SpillArray) -> Self:
        """Create a corpus whose ids are already ranks, as those of `iter_chunks` are."""
        return cls(vocabulary, settings, ranks, np.arange(LINE_END, len(vocabulary), dtype=np.int32))

    @property
    def is_pruned(self) -> bool:
        return bool(self.vocabulary.counts.sum() < self.settings["tokens"])

    def iter_chunks(self) -> Iterator[Array]:
        """Yield the corpus as ranks and LINE_END, without dropped words and empty documents."""
        return (remap_ids(chunk, self._rank_table) for chunk in self.ids.iter_chunks())

    def __len__(self) -> int:
        """Return an upper bound on the total length of the chunks."""
        return len(self.ids)


def create_id_table(ids: Array, new_ids: Array, id_count: int) -> Array:
    """Return the table whose element i + 1 is the new id of id i. LINE_END is preserved, and other ids are DROPPED."""
    table = np.full(id_count + 1, DROPPED, np.int32)
    table[0], table[ids + 1] = LINE_END, new_ids
    return table


def remap_ids(ids: Array, id_table: Array) -> Array:
    """Replace id i by `id_table[i + 1]`, and remove dropped words and empty documents."""
    new_ids = np.empty_like(ids)
    return new_ids[: _remap_ids(ids, id_table, new_ids)]


@compile_kernel
def _remap_ids(ids: Array, id_table: Array, new_ids: Array) -> int:
    """Write `new_ids`, and return their number."""
    length, previous_id = 0, DROPPED
    for old_id in ids:
        new_id = id_table[np.uint64(old_id + 1)]
        new_ids[np.uint64(length)] = new_id
        if new_id >= 0 or (new_id == LINE_END and previous_id != LINE_END):
            length += 1
            previous_id = new_id
    return length


@compile_kernel
def accumulate_counts(ids: Array, counts: Array) -> None:
    """Add the occurrences of LINE_END to `counts[0]`, and those of id i to `counts[i + 1]`."""
    for word_id in ids:
        counts[np.uint64(word_id + 1)] += 1


def commit_encoded_corpus(corpus: EncodedCorpus, writer: ArtifactWriter) -> None:
    """Complete a stage whose `ids` array has been written."""
    writer.write_words(corpus.vocabulary.words)
    writer.write_array("word_counts", corpus.vocabulary.counts)
    writer.commit({"settings": corpus.settings})


def open_encoded_corpus(reader: ArtifactReader) -> EncodedCorpus:
    words = reader.read_words()
    vocabulary = Vocabulary(words, reader.read_array("word_counts", len(words)))
    return EncodedCorpus.from_ranked(vocabulary, reader.manifest["settings"], reader.open_spill_array("ids"))


def validate_encoded_corpus(corpus: EncodedCorpus, reader: ArtifactReader) -> None:
    """Check the ids of an earlier run against its vocabulary, because the counting kernels do not check indices."""
    path, vocabulary = reader.get_file_path("ids"), corpus.vocabulary
    counts, last_id = np.zeros(len(vocabulary) + 1, np.int64), None
    for chunk in corpus.ids.iter_chunks():
        if chunk.min() < LINE_END or chunk.max() >= len(vocabulary):
            raise create_damage_error(path, f"an id is outside the vocabulary of {len(vocabulary):,} words")
        accumulate_counts(chunk, counts)
        last_id = chunk[-1]
    if last_id != LINE_END or not np.array_equal(counts[1:], vocabulary.counts):
        raise create_damage_error(path, f"its ids do not match {reader.get_file_path('word_counts').name}")
