"""Converting blocks of text or tokens to word ids, on several threads."""

import math
import numbers
import threading
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from glovekit.errors import CorpusError
from glovekit.runtime.arrays import Array, grow_array
from glovekit.runtime.jit import compile_kernel
from glovekit.text.chunking import END_OF_DOCUMENT
from glovekit.text.token_table import LINE_END, TokenBatch, TokenTable
from glovekit.text.tokenizer_kernels import DEFERRED_PREFIX, segment_chinese, separate_words
from glovekit.text.tokenizers import Word

# Neither byte occurs in UTF-8, so neither the integer 7 nor the unknown token can collide with a string.
_INTEGER_PREFIX = b"\xff"
_UNKNOWN_TOKEN = b"\xfd"
_DEFERRED_BATCH_SIZE = 1 << 14
_WORD_BATCH_SIZE = 1 << 16
_MAX_JOINED_CHARACTERS = 1 << 22


def _encode_word(word: object) -> bytes:
    if isinstance(word, str):
        return word.encode("utf-8", "surrogatepass")
    if isinstance(word, numbers.Integral):
        return _INTEGER_PREFIX + b"%d" % int(word)
    hint = " Remove missing values, and convert ids with int()." if isinstance(word, float | None) else ""
    raise CorpusError(f"A token must be a string or an integer, not {word!r:.40}.{hint}")


def _decode_word(token: bytes) -> Word:
    return int(token[1:]) if token.startswith(_INTEGER_PREFIX) else token.decode("utf-8", "surrogatepass")


def _join_tokens(tokens: list[Any]) -> TokenBatch | None:
    """The fast path for a token list. Return None unless all are non-empty strings without whitespace."""
    try:
        text = " ".join(tokens)
    except TypeError:
        return None
    if len(text) > _MAX_JOINED_CHARACTERS:
        return None
    data = _encode_word(text)
    batch = TokenBatch.from_text(data)
    if len(batch.lengths) != len(tokens) or np.abs(batch.lengths).sum() != len(data) - len(tokens) + 1:
        return None
    line_ends = np.flatnonzero(batch.lengths == LINE_END).tolist()
    return batch if all(tokens[index] is END_OF_DOCUMENT for index in line_ends) else None


@compile_kernel
def _expand_ids(ids: Array, starts: Array, word_ids: Array, output: Array) -> int:
    """Write the word ids of each of `ids` to `output` until it is full, and return the length that is required."""
    length = 0
    for source_id in ids:
        start, stop = starts[np.uint64(source_id + 1)], starts[np.uint64(source_id + 2)] - 1
        if stop == start + 1 and length < len(output):
            # This branch is nearly always taken, so speculative execution overlaps its cache misses.
            output[np.uint64(length)] = word_ids[np.uint64(start)]
            length += 1
            continue
        for index in range(start, stop):
            if length < len(output):
                output[np.uint64(length)] = word_ids[np.uint64(index)]
            length += 1
    return length


class ExpansionTable:
    """Maps each source id to a sequence of zero or more word ids."""

    def __init__(self) -> None:
        # Entry 0 is for LINE_END, and entry i + 1 for id i. A LINE_END terminates the word ids of each entry.
        self._word_ids = np.array([LINE_END, LINE_END], np.int32)
        self._starts = np.array([0, 2], np.int64)
        self._entry_count = 1

    @property
    def nbytes(self) -> int:
        return self._word_ids.nbytes + self._starts.nbytes

    def append_entries(self, word_ids: Array) -> None:
        """Append the entries of the next source ids, each of which is terminated by a LINE_END."""
        length, terminators = self._starts[self._entry_count], np.flatnonzero(word_ids == LINE_END)
        self._word_ids = grow_array(self._word_ids, length + len(word_ids))
        self._word_ids[length : length + len(word_ids)] = word_ids
        start, self._entry_count = self._entry_count + 1, self._entry_count + len(terminators)
        self._starts = grow_array(self._starts, self._entry_count + 1)
        self._starts[start : self._entry_count + 1] = length + 1 + terminators

    def expand_ids(self, ids: Array) -> Array:
        output = np.empty(len(ids), np.int32)
        length = _expand_ids(ids, self._starts, self._word_ids, output)
        if length > len(output):
            output = np.empty(length, np.int32)
            _expand_ids(ids, self._starts, self._word_ids, output)
        # A view would retain more memory than a SpillArray accounts for.
        return output if length == len(output) else output[:length].copy()

    def expand_counts(self, counts: Array, word_count: int) -> Array:
        """Return the counts of `word_count` words, from the `counts` of the source ids."""
        starts = self._starts[1 : self._entry_count + 1]
        totals = np.zeros(word_count + 1, np.int64)
        np.add.at(totals, self._word_ids[starts[0] : starts[-1]] + 1, np.repeat(counts, np.diff(starts)))
        return totals[1:]


class _FieldCache(NamedTuple):
    """One thread's cache of the word ids that `tokenizer` gives for each field (a run of non-space characters)."""

    tokenizer: str
    fields: TokenTable
    expansions: ExpansionTable


class TokenInterner(TokenTable):
    """A table of words to which several threads can add. Ids depend on thread timing, so they are ranked before use."""

    def __init__(self, max_bytes: float = math.inf, max_cache_bytes: float = math.inf) -> None:
        super().__init__(max_bytes)
        self._max_cache_bytes = max_cache_bytes
        self._lock = threading.Lock()
        self._thread_state = threading.local()
        self._unknown_id = -1

    def get_words(self, ids: Array) -> list[Word]:
        batches = (ids[start : start + _WORD_BATCH_SIZE] for start in range(0, len(ids), _WORD_BATCH_SIZE))
        return list(chain.from_iterable(map(self._decode_words, batches)))

    def _decode_words(self, ids: Array) -> Iterable[Word]:
        lines, lengths = self.pack_tokens(ids, with_line_feeds=True)
        if _INTEGER_PREFIX not in lines and lines.count(b"\n") == len(ids):
            # This is several times as fast as decoding each word.
            return lines.decode("utf-8", "surrogatepass").split("\n")[:-1]
        return (_decode_word(lines[start : stop - 1]) for start, stop in pairwise([0, *np.cumsum(lengths).tolist()]))

    def get_string_mask(self) -> Array:
        """Return whether each id is that of a string."""
        return np.asarray(self.get_first_bytes() < _UNKNOWN_TOKEN[0])

    def freeze(self) -> None:
        """Map all new words to one unknown id from now on, so that they use no memory."""
        self._unknown_id = int(self.intern_batch(TokenBatch.from_list([_UNKNOWN_TOKEN]))[0])

    def intern_batch(self, batch: TokenBatch) -> Array:
        with self._lock:
            ids = self.insert_batch(batch, self._unknown_id)
            if self._unknown_id >= 0:
                # A deferred field may contain known words, so it is added even to a frozen table.
                is_deferred = (batch.text[batch.starts] == DEFERRED_PREFIX) & (batch.lengths > 0)
                deferred = TokenBatch(batch.text, batch.starts[is_deferred], batch.lengths[is_deferred])
                ids[is_deferred] = self.insert_batch(deferred)
        return ids

    def intern_words(self, words: Iterable[Word]) -> Array:
        tokens, id_batches = map(_encode_word, words), [np.empty(0, np.int32)]
        while batch := list(islice(tokens, _WORD_BATCH_SIZE)):
            id_batches.append(self.intern_batch(TokenBatch.from_list(batch)))
        return np.concatenate(id_batches)

    def encode_text(self, text: str, tokenizer: str) -> Array:
        """Tokenize `text` to ids. With auto, a field that contains Chinese gets one id until `resolve_deferred`."""
        cache: _FieldCache | None = getattr(self._thread_state, "cache", None)
        if (
            cache is None
            or cache.tokenizer != tokenizer
            or cache.fields.nbytes + cache.expansions.nbytes > self._max_cache_bytes
        ):
            cache = self._thread_state.cache = _FieldCache(tokenizer, TokenTable(), ExpansionTable())
        data, cached_count = _encode_word(text), len(cache.fields)
        field_ids = cache.fields.insert_batch(
            TokenBatch.from_text(segment_chinese(data) if tokenizer == "chinese" else data)
        )
        new_fields = cache.fields.get_lines_from(cached_count)
        if tokenizer != "whitespace":
            new_fields = separate_words(new_fields, defer_han=tokenizer == "auto")
        cache.expansions.append_entries(self.intern_batch(TokenBatch.from_text(new_fields)))
        return cache.expansions.expand_ids(field_ids)

    def encode_tokens(self, tokens: list[Any]) -> Array:
        """Convert tokens to ids without normalizing them, and END_OF_DOCUMENT to LINE_END."""
        if (batch := _join_tokens(tokens)) is not None:
            return self.intern_batch(batch)
        token_indices: defaultdict[Any, int] = defaultdict(count(1).__next__, {END_OF_DOCUMENT: 0})
        try:
            indices = np.fromiter(map(token_indices.__getitem__, tokens), np.int32, len(tokens))
        except TypeError as error:
            raise CorpusError(
                f"A token must be a string or an integer ({error}). Pass each document as one flat list."
            ) from error
        del token_indices[END_OF_DOCUMENT]
        return np.asarray(np.insert(self.intern_words(token_indices), 0, LINE_END)[indices])

    def resolve_deferred(self, tokenizer: str) -> ExpansionTable | None:
        """Tokenize the deferred fields. Return the word ids of every existing id, or None if no field was deferred."""
        self._thread_state = threading.local()
        deferred_mask = self.get_first_bytes() == DEFERRED_PREFIX
        if not deferred_mask.any():
            return None
        expansions = ExpansionTable()
        for start in range(0, len(deferred_mask), _DEFERRED_BATCH_SIZE):
            is_deferred = deferred_mask[start : start + _DEFERRED_BATCH_SIZE]
            ids = np.arange(start, start + len(is_deferred), dtype=np.int32)
            lines = self.pack_tokens(ids[is_deferred], with_line_feeds=True)[0].replace(bytes([DEFERRED_PREFIX]), b"")
            resolved_ids = self.encode_text(lines.decode("utf-8", "surrogatepass"), tokenizer)
            # The entry of any other id is that id and the terminator.
            lengths = np.full(len(ids), 2)
            lengths[is_deferred] = np.diff(np.flatnonzero(resolved_ids == LINE_END), prepend=-1)
            word_ids = np.repeat(ids, lengths)
            word_ids[np.cumsum(lengths) - 1] = LINE_END
            word_ids[np.repeat(is_deferred, lengths)] = resolved_ids
            expansions.append_entries(word_ids)
        return expansions
