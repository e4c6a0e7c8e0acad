"""Character n-grams and their hashes, as fastText defines them (Bojanowski et al. 2017).

The n-grams of a word are the substrings of "<word>" with `min_length` to `max_length` code points, including repeats
and excluding a lone "<" or ">". The hash is 32-bit FNV-1a over UTF-8, with each byte sign-extended.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glovekit.runtime.arrays import Array

FNV_OFFSET, FNV_PRIME = 2166136261, 16777619
_MAX_UTF8_BYTES = 4


class NgramLengths(NamedTuple):
    min_length: int
    max_length: int


def hash_ngrams(words: Sequence[str], lengths: NgramLengths) -> tuple[Array, Array]:
    """Return the index in `words` and the uint32 hash of every n-gram, ordered by n-gram length and then by word."""
    text = "".join([f"<{word}>" for word in words]).encode("utf-8", "surrogatepass")
    signed_bytes = np.frombuffer(text, np.int8)
    # A continuation byte has the bits 10xxxxxx.
    byte_offsets = np.flatnonzero(signed_bytes >= -0x40)
    byte_counts = np.diff(byte_offsets, append=len(text))
    character_counts = np.fromiter(map(len, words), np.int64, len(words)) + 2
    word_stops = np.cumsum(character_counts)
    word_indices = np.repeat(np.arange(len(words), dtype=np.int32), character_counts)
    positions = np.arange(len(byte_offsets))
    hashes = np.full(len(positions), FNV_OFFSET, np.uint32)
    results = [(word_indices[:0], hashes[:0])]
    # Each step extends the n-gram that starts at every position by one code point.
    for length in range(1, min(lengths.max_length, character_counts.max(initial=0)) + 1):
        offsets, counts = byte_offsets[positions], byte_counts[positions]
        hashes = (hashes ^ signed_bytes[offsets].astype(np.uint32)) * FNV_PRIME
        for byte_index in range(1, _MAX_UTF8_BYTES):
            longer = np.flatnonzero(counts > byte_index)
            hashes[longer] = (hashes[longer] ^ signed_bytes[offsets[longer] + byte_index].astype(np.uint32)) * FNV_PRIME
        positions += 1
        is_extensible = positions < word_stops[word_indices]
        if length >= lengths.min_length:
            is_kept = slice(None) if length > 1 else is_extensible & np.roll(is_extensible, 1)
            results.append((word_indices[is_kept], hashes[is_kept]))
        positions, word_indices, hashes = positions[is_extensible], word_indices[is_extensible], hashes[is_extensible]
    return np.concatenate([indices for indices, _ in results]), np.concatenate([values for _, values in results])
