"""A hash table that maps byte strings to ids, so that no Python code runs for each token of a corpus."""

import math
from typing import Any, Self

import numpy as np

from glovekit.runtime.arrays import Array, grow_array
from glovekit.runtime.intrinsics import load_uint64, prefetch
from glovekit.runtime.jit import compile_inline, compile_kernel

LINE_END = -1
"""The id that marks the end of a document."""

u64 = np.uint64
_HASH_MULTIPLIER = u64(0x9E3779B97F4A7C15)
_HASHED_FLAG = u64(1 << 63)
# The kernels load 8 bytes at a time, which may extend past the last token.
_PADDING = b" " * 8
_SPACE, _TAB, _LINE_FEED = b" \t\n"
_PREFETCH_DISTANCE = 16
_MAX_TOKEN_COUNT = 1 << 30


@compile_kernel
def _find_tokens(text: Array, separator_offsets: Array, starts: Array, lengths: Array) -> int:
    """Write `starts` and `lengths`, with LINE_END as the length of a line feed, and return the number of tokens.

    `separator_offsets` is scratch space.
    """
    separator_count = 0
    for offset in range(len(text) - len(_PADDING) + 1):
        byte = text[u64(offset)]
        separator_offsets[u64(separator_count)] = offset
        separator_count += (byte == _SPACE) | (byte == _TAB) | (byte == _LINE_FEED)
    token_count = start = 0
    for index in range(separator_count):
        stop = separator_offsets[index]
        starts[u64(token_count)], lengths[u64(token_count)] = start, stop - start
        token_count += stop > start
        starts[u64(token_count)], lengths[u64(token_count)] = stop, LINE_END
        token_count += text[u64(stop)] == _LINE_FEED
        start = stop + 1
    return token_count


@compile_inline
def _load_short_token(text: Array, start: int, length: int) -> Any:
    return load_uint64(text, start) & ((u64(1) << u64(8 * length)) - u64(1))


@compile_kernel
def _compute_keys(text: Array, starts: Array, lengths: Array, keys: Array) -> None:
    """Write `keys`, none of which is 0. A token of up to 7 bytes is stored in its key, and a longer one is hashed."""
    for index in range(len(keys)):
        start, length = starts[index], max(lengths[index], 0)
        if length < 8:
            keys[index] = _load_short_token(text, start, length) | (u64(length + 1) << u64(56))
            continue
        key = load_uint64(text, start + length - 8) + u64(length)
        for offset in range(start, start + length - 7, 8):
            key *= _HASH_MULTIPLIER
            key = (key ^ (key >> u64(29))) + load_uint64(text, offset)
        key *= _HASH_MULTIPLIER
        keys[index] = (key ^ (key >> u64(29))) | _HASHED_FLAG


@compile_inline
def _compute_slot(key: Any, slots: Array) -> Any:
    return (((key ^ (key >> u64(32))) * _HASH_MULTIPLIER) >> u64(32)) & u64(len(slots) - 1)


@compile_kernel
def _insert_tokens(
    text: Array,
    starts: Array,
    lengths: Array,
    keys: Array,
    ids: Array,
    slots: Array,
    data: Array,
    offsets: Array,
    size: int,
    missing_id: int,
) -> tuple[int, int]:
    """Write `ids`, and add new tokens to `slots`, `data` and `offsets` until the load factor is one half.

    If `missing_id` is not negative, a new token gets that id instead of being added. Return the number of tokens that
    were processed, and the new size of the table.
    """
    for index in range(len(keys)):
        prefetch(slots, 2 * np.int64(_compute_slot(keys[u64(min(index + _PREFETCH_DISTANCE, len(keys) - 1))], slots)))
        key, start, length = keys[index], starts[index], lengths[index]
        if length == LINE_END:
            ids[index] = LINE_END
            continue
        slot = _compute_slot(key, slots)
        while slots[slot, 0] != 0:
            if slots[slot, 0] == key:
                if key < _HASHED_FLAG:
                    break
                data_start = offsets[slots[slot, 1]]
                if offsets[slots[slot, 1] + u64(1)] - data_start - 1 == length:
                    differences = load_uint64(data, data_start + length - 8) ^ load_uint64(text, start + length - 8)
                    for offset in range(0, length - 7, 8):
                        differences |= load_uint64(data, data_start + offset) ^ load_uint64(text, start + offset)
                    if differences == 0:
                        break
            slot = (slot + u64(1)) & u64(len(slots) - 1)
        if slots[slot, 0] == 0:
            if missing_id >= 0:
                ids[index] = missing_id
                continue
            if 2 * size == len(slots):
                return index, size
            slots[slot, 0], slots[slot, 1] = key, size
            data_length = offsets[size]
            for offset in range(length):
                data[u64(data_length + offset)] = text[u64(start + offset)]
            data[data_length + length] = _LINE_FEED
            size += 1
            offsets[size] = data_length + length + 1
        ids[index] = slots[slot, 1]
    return len(keys), size


@compile_kernel
def _rehash_slots(old_slots: Array, slots: Array) -> None:
    """Write the entries of `old_slots` to the empty table `slots`."""
    for index in range(len(old_slots)):
        if old_slots[index, 0] != 0:
            slot = _compute_slot(old_slots[index, 0], slots)
            while slots[slot, 0] != 0:
                slot = (slot + u64(1)) & u64(len(slots) - 1)
            slots[slot, 0], slots[slot, 1] = old_slots[index, 0], old_slots[index, 1]


@compile_kernel
def _concatenate_slices(data: Array, starts: Array, lengths: Array, output: Array) -> None:
    """Write the slices of `data` to `output`, without gaps."""
    output_length = 0
    for index in range(len(starts)):
        for offset in range(lengths[index]):
            output[u64(output_length + offset)] = data[u64(starts[index] + offset)]
        output_length += lengths[index]


class TokenBatch:
    """Byte strings and line ends, with their hash keys. Creating a batch requires no table, and so no lock."""

    def __init__(self, text: Array, starts: Array, lengths: Array) -> None:
        self.text, self.starts, self.lengths = text, starts, lengths
        self.keys = np.empty(len(starts), u64)
        _compute_keys(text, starts, lengths, self.keys)

    @classmethod
    def from_text(cls, data: bytes) -> Self:
        """Split `data` at spaces, tabs and line feeds."""
        text = np.frombuffer(data + _PADDING, np.uint8)
        separator_offsets, starts, lengths = (np.empty(len(text), np.int32) for _ in range(3))
        token_count = _find_tokens(text, separator_offsets, starts, lengths)
        return cls(text, starts[:token_count], lengths[:token_count])

    @classmethod
    def from_list(cls, tokens: list[bytes]) -> Self:
        return cls.from_packed(b"".join(tokens), np.fromiter(map(len, tokens), np.int32, len(tokens)))

    @classmethod
    def from_packed(cls, data: bytes, lengths: Array) -> Self:
        """Split `data`, which has no separators, into tokens of these lengths."""
        starts = np.cumsum(lengths, dtype=np.int32 if len(data) < 2**31 else np.int64) - lengths
        return cls(np.frombuffer(data + _PADDING, np.uint8), starts, lengths)

    def compute_partitions(self, bit_count: int) -> Array:
        """Return a hash of `bit_count` bits, at most 16, that depends only on the bytes of each token."""
        return np.asarray((self.keys * _HASH_MULTIPLIER) >> u64(64 - bit_count), np.uint16)


class TableFullError(Exception):
    """Growing a TokenTable would exceed its `max_bytes`."""


class TokenTable:
    """An open-addressing table that assigns ids from 0, in order of first occurrence. It is not thread-safe."""

    def __init__(self, max_bytes: float = math.inf) -> None:
        self._max_bytes = max_bytes
        self._size = 0
        # A slot holds a key and an id. Token i and a line feed are stored at _data[_offsets[i] : _offsets[i + 1]].
        self._slots = np.zeros((1 << 12, 2), u64)
        self._data = np.zeros(0, np.uint8)
        self._offsets = np.zeros(len(self._slots) // 2 + 1, np.int64)

    def __len__(self) -> int:
        return self._size

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._data.nbytes + self._offsets.nbytes

    def insert_batch(self, batch: TokenBatch, missing_id: int = -1) -> Array:
        """Return the id of each token. A new token is added or, if `missing_id` is not negative, gets that id."""
        ids = np.empty(len(batch.keys), np.int32)
        max_data_length = self._offsets[self._size] + len(batch.text) + len(ids)
        if max_data_length > len(self._data):
            self._check_capacity(self._data)
            self._data = grow_array(self._data, max_data_length)
        start = 0
        while True:
            remaining = batch.starts[start:], batch.lengths[start:], batch.keys[start:], ids[start:]
            processed_count, self._size = _insert_tokens(
                batch.text, *remaining, self._slots, self._data, self._offsets, self._size, missing_id
            )
            start += processed_count
            if start == len(ids):
                return ids
            self._check_capacity(self._slots)
            old_slots, self._slots = self._slots, np.zeros((2 * len(self._slots), 2), u64)
            _rehash_slots(old_slots, self._slots)
            self._offsets = grow_array(self._offsets, len(self._slots) // 2 + 1)

    def _check_capacity(self, array_to_double: Array) -> None:
        if self.nbytes + 2 * array_to_double.nbytes > self._max_bytes or self._size >= _MAX_TOKEN_COUNT:
            raise TableFullError

    def get_lengths(self) -> Array:
        """Return the length of each token in bytes."""
        return np.asarray(np.diff(self._offsets[: self._size + 1]) - 1)

    def get_first_bytes(self) -> Array:
        return self._data[self._offsets[: self._size]]

    def get_lines_from(self, start_id: int) -> bytes:
        """Return the tokens from `start_id` onward, one per line."""
        return self._data[self._offsets[start_id] : self._offsets[self._size]].tobytes()

    def pack_tokens(self, ids: Array, *, with_line_feeds: bool = False) -> tuple[bytes, Array]:
        """Return the concatenated bytes of these tokens, and their lengths."""
        starts = self._offsets[ids]
        lengths = (self._offsets[ids + 1] - starts - (not with_line_feeds)).astype(np.int32)
        data = np.empty(lengths.sum(dtype=np.int64), np.uint8)
        _concatenate_slices(self._data, starts, lengths, data)
        return data.tobytes(), lengths
