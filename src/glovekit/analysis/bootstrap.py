"""Bootstrap samples of an encoded corpus: its documents, or fixed-length blocks of them, drawn with replacement."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from glovekit.cooccurrence.matrix import partition_by_cost
from glovekit.corpus.encoded import EncodedCorpus, accumulate_counts
from glovekit.errors import CorpusError, SettingsError
from glovekit.io.spill import SpillArray
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace
from glovekit.text.token_table import LINE_END
from glovekit.text.vocabulary import Vocabulary

_MIN_UNITS = 10
_MIN_EFFECTIVE_DOCUMENTS = 100
_MIN_BLOCK_LENGTH, _MAX_BLOCK_LENGTH = 50, 1000
# These two limits bound the temporary arrays.
_MAX_CHUNK_TOKENS = 1 << 18
_UNITS_PER_BATCH = 1 << 16


class Bootstrap:
    """Resamples the units of a corpus. A unit is a document or, with a `block_length`, a block of one.

    `block_length` is the option `stretch`. If it is None and `can_split_documents`, it is chosen from the corpus.
    """

    def __init__(
        self, corpus: EncodedCorpus, workspace: Workspace, block_length: int | None, *, can_split_documents: bool
    ) -> None:
        if block_length is not None and not can_split_documents:
            raise SettingsError(
                f"`stretch={block_length}` splits documents, which changes the counts of `context='document'`. "
                "Omit `stretch`."
            )
        if block_length is None and can_split_documents:
            block_length = _choose_block_length(corpus)
        self._corpus, self._workspace, self.block_length = corpus, workspace, block_length
        # Each unit is stored as one line of ids, and its length includes the LINE_END.
        self._unit_ids = workspace.create_spill_array(np.int32, workspace.spare_memory * MemoryFraction.TOKEN_IDS)
        chunks = _iter_bounded_chunks(corpus)
        for chunk in _drop_short_lines(chunks if block_length is None else _split_lines(chunks, block_length)):
            self._unit_ids.append(chunk)
        self._lengths = workspace.create_spill_array(np.int64, workspace.spare_memory * MemoryFraction.TOKEN_IDS / 2)
        for lengths in _iter_line_lengths(self._unit_ids):
            self._lengths.append(lengths + 1)
        unit_name = "documents" if block_length is None else f"blocks of up to {block_length:,} tokens"
        if len(self._lengths) < _MIN_UNITS:
            raise CorpusError(
                f"A bootstrap requires at least {_MIN_UNITS} {unit_name}, and the corpus has {len(self._lengths)}. "
                f"Use more text{'' if block_length is None else ', or decrease `stretch`'}."
            )
        progress.log_info(f"Resampling {len(self._lengths):,} {unit_name}.")

    def draw_sample(self, rng: np.random.Generator) -> EncodedCorpus:
        """Draw as many units as the corpus has. Every word keeps its id, although its count may become 0."""
        sample = self._workspace.create_spill_array(np.int32, self._workspace.spare_memory * MemoryFraction.TOKEN_IDS)
        words, unit_count = self._corpus.vocabulary.words, len(self._lengths)
        counts, offset, remaining_draws = np.zeros(len(words) + 1, np.int64), 0, unit_count
        for start in range(0, unit_count, _UNITS_PER_BATCH):
            lengths = self._lengths.read(start, min(start + _UNITS_PER_BATCH, unit_count))
            # Conditional binomial totals per batch give exactly the multinomial distribution over all units.
            draw_count = int(rng.binomial(remaining_draws, len(lengths) / (unit_count - start)))
            multiplicities = np.bincount(rng.integers(len(lengths), size=draw_count), minlength=len(lengths))
            for chunk in self._repeat_units(offset, lengths, multiplicities):
                accumulate_counts(chunk, counts)
                sample.append(chunk)
            offset, remaining_draws = offset + int(lengths.sum()), remaining_draws - draw_count
        return EncodedCorpus.from_ranked(Vocabulary(words, counts[1:]), self._corpus.settings, sample)

    def _repeat_units(self, offset: int, lengths: Array, multiplicities: Array) -> Iterator[Array]:
        """Yield each of the consecutive units from `offset` as many times as its multiplicity, in bounded chunks."""
        offsets = (offset + np.concatenate([[0], np.cumsum(lengths)])).tolist()
        for start, stop in partition_by_cost(lengths, _MAX_CHUNK_TOKENS):
            # Only the last unit of a range can exceed _MAX_CHUNK_TOKENS.
            if lengths[stop - 1] > _MAX_CHUNK_TOKENS:
                stop -= 1
                for _ in range(multiplicities[stop]):
                    for chunk_start in range(offsets[stop], offsets[stop + 1], _MAX_CHUNK_TOKENS):
                        yield self._unit_ids.read(chunk_start, min(chunk_start + _MAX_CHUNK_TOKENS, offsets[stop + 1]))
            ids = self._unit_ids.read(offsets[start], offsets[stop])
            # The order of documents does not affect counts, so each pass takes the units that need another copy.
            for copy_index in range(multiplicities[start:stop].max(initial=0)):
                yield ids[np.repeat(multiplicities[start:stop] > copy_index, lengths[start:stop])]


def _choose_block_length(corpus: EncodedCorpus) -> int | None:
    """Return a block length if the corpus has too few documents to resample, and otherwise None."""
    token_count, sum_of_squares, max_length = 0, 0.0, 0
    for lengths in _iter_line_lengths(corpus):
        token_count += int(lengths.sum())
        sum_of_squares += float(np.square(lengths, dtype=np.float64).sum())
        max_length = max(max_length, int(lengths.max(initial=0)))
    # The effective sample size is token_count^2 / sum_of_squares. For one book and many short titles, it is about 1.
    if token_count**2 >= _MIN_EFFECTIVE_DOCUMENTS * sum_of_squares:
        return None
    block_length = min(max(token_count // _MIN_EFFECTIVE_DOCUMENTS, _MIN_BLOCK_LENGTH), _MAX_BLOCK_LENGTH)
    return block_length if block_length < max_length else None


def _iter_bounded_chunks(source: EncodedCorpus | SpillArray) -> Iterator[Array]:
    """Yield the ids of `source` in nonempty chunks of at most _MAX_CHUNK_TOKENS."""
    return (
        chunk[start : start + _MAX_CHUNK_TOKENS]
        for chunk in source.iter_chunks()
        for start in range(0, len(chunk), _MAX_CHUNK_TOKENS)
    )


def _iter_line_lengths(source: EncodedCorpus | SpillArray) -> Iterator[Array]:
    """For each chunk of `source`, yield the token count of every line that ends in it."""
    previous_end = -1
    for chunk in _iter_bounded_chunks(source):
        ends = np.concatenate([[previous_end], np.flatnonzero(chunk == LINE_END)])
        yield np.diff(ends) - 1
        previous_end = int(ends[-1]) - len(chunk)


def _split_lines(chunks: Iterable[Array], block_length: int) -> Iterator[Array]:
    """Insert a LINE_END after every `block_length` tokens of a line."""
    line_start = 0
    for chunk in chunks:
        indices = np.arange(len(chunk))
        line_starts = np.maximum.accumulate(np.where(chunk == LINE_END, indices + 1, line_start))
        line_offsets = indices - line_starts
        yield np.insert(chunk, np.flatnonzero((line_offsets > 0) & (line_offsets % block_length == 0)), LINE_END)
        line_start = int(line_starts[-1]) - len(chunk)


def _drop_short_lines(chunks: Iterable[Array]) -> Iterator[Array]:
    """Remove the lines of fewer than two tokens, which have no co-occurrences."""
    # Whether an id is kept depends on the two ids before it and the one after it.
    window = np.full(2, LINE_END, np.int32)
    for chunk in chain(chunks, [window[:1]]):
        window = np.concatenate([window[-3:], chunk])
        is_token = window != LINE_END
        second_previous, previous, current, following = is_token[:-3], is_token[1:-2], is_token[2:-1], is_token[3:]
        yield window[2:-1][np.where(current, previous | following, second_previous & previous)]
