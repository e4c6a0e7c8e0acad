"""The table of character n-gram vectors from which an out-of-vocabulary word's vector is built."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.storage import ArtifactReader, ArtifactWriter
from glovekit.storage.manifest import create_damage_error
from glovekit.vectors.ngrams import FNV_OFFSET, FNV_PRIME, NgramLengths, hash_ngrams
from glovekit.vectors.search import compute_norms

# Both sizes keep the temporary arrays in the CPU cache.
_CHARACTERS_PER_BATCH = 1 << 15
_GATHER_BYTES = 1 << 19
_MIN_VECTORIZED_CHARACTERS, _MIN_INDEXED_HASHES = 100, 2_000


@dataclass(frozen=True, eq=False, repr=False)
class SubwordTable:
    """The n-gram vectors of a model that glovekit fitted, or of an imported fastText model.

    Attributes
    ----------
    lengths : NgramLengths
        The minimum and maximum number of characters in an n-gram.
    matrix : ndarray of shape (n, dim)
        The float32 vector of each n-gram or bucket.
    hashes : ndarray of shape (n,) or None
        The 32-bit hash of each row's n-gram, in ascending order. With None, an n-gram's row is its hash modulo n, as
        in fastText.
    norm : float or None
        The norm to which the sum of a word's n-gram vectors is scaled. With None, their mean is used, as in fastText.
    """

    lengths: NgramLengths
    matrix: Array
    hashes: Array | None = None
    norm: float | None = None

    def __repr__(self) -> str:
        rows = f"{len(self.matrix):,} {'buckets' if self.hashes is None else 'n-grams'}"
        return f"<SubwordTable: {rows}, {self.lengths.min_length} to {self.lengths.max_length} characters>"

    def build_vectors(self, words: Sequence[str | None]) -> Array:
        """Return a vector for each word, exactly as it is spelled. None, or a word with no known n-gram, gets zeros."""
        vectors = np.zeros((len(words), self.matrix.shape[1]), np.float32)
        for indices, hashes in _iter_ngram_hashes(words, self.lengths):
            sums = self._sum_rows(hashes)
            norms = compute_norms(sums)[:, None]
            divisors = np.float32(len(hashes)) if self.norm is None else norms / np.float32(self.norm)
            if norms.all():
                vectors[indices] = np.divide(sums, divisors, out=sums)
            else:
                vectors[indices] = np.divide(sums, divisors, out=np.zeros_like(sums), where=norms > 0)
        return vectors

    def add_ngram_vectors(self, words: Sequence[str], sums: Array) -> Array:
        """Add each word's n-gram vectors to its row of `sums`, and return its number of n-grams, known or not."""
        ngram_counts = np.zeros(len(words), np.int64)
        for indices, hashes in _iter_ngram_hashes(words, self.lengths):
            sums[indices], ngram_counts[indices] = self._sum_rows(hashes, sums[indices]), len(hashes)
        return ngram_counts

    def _sum_rows(self, hashes: Array, initial_values: Array | None = None) -> Array:
        """Sum the vectors of each column of `hashes` in order, so that the rounding equals gensim's in any batch."""
        sums = (
            np.zeros((hashes.shape[1], self.matrix.shape[1]), np.float32) if initial_values is None else initial_values
        )
        if self.matrix.size == 0 or hashes.size == 0:
            return sums
        rows = self._find_rows(hashes)
        # `take` would copy an entire unaligned float32 array, such as the matrix in a mapped fastText file.
        matrix_bytes = np.ascontiguousarray(self.matrix).view(np.uint8)
        step = max(_GATHER_BYTES // (len(rows) * matrix_bytes.shape[1]), 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(sums), step):
                block_rows, block_sums = rows[:, start : start + step], sums[start : start + step]
                terms = matrix_bytes.take(block_rows, axis=0)
                if self.hashes is not None:
                    terms[block_rows < 0] = 0
                terms = terms.view(self.matrix.dtype)
                if initial_values is not None:
                    terms[0] += block_sums
                np.add.reduce(terms, axis=0, out=block_sums)
        return sums

    def _find_rows(self, hashes: Array) -> Array:
        """Return the row of each hash, or -1 for an unknown n-gram."""
        if self.hashes is None:
            return (hashes % np.uint32(len(self.matrix))).astype(np.intp)
        if hashes.size < _MIN_INDEXED_HASHES:
            rows = np.searchsorted(self.hashes[:-1], hashes)
            return np.where(self.hashes[rows] == hashes, rows, -1)
        # Hashes are uniform, so their leading bits almost determine the row, and a short linear search follows.
        shift, first_rows = self._prefix_index
        keys = hashes.ravel()
        rows = first_rows.take(keys >> shift).astype(np.intp)
        candidates = self.hashes.take(rows)
        pending = np.flatnonzero(candidates < keys)
        while len(pending := pending[rows[pending] < len(self.hashes) - 1]):
            rows[pending] += 1
            candidates[pending] = self.hashes[rows[pending]]
            pending = pending[candidates[pending] < keys[pending]]
        return np.where(candidates == keys, rows, -1).reshape(hashes.shape)

    @cached_property
    def _prefix_index(self) -> tuple[int, Array]:
        """A shift, and for each value of `hash >> shift` the first row that can have it."""
        assert self.hashes is not None
        shift = 31 - len(self.hashes).bit_length()
        counts = np.bincount(self.hashes >> shift, minlength=1 << (32 - shift))
        return shift, np.minimum(np.cumsum(counts) - counts, len(self.hashes) - 1).astype(np.int32)

    def rotate(self, rotation: Array) -> Self:
        """Return the table for word vectors that were multiplied by the orthogonal matrix `rotation`."""
        return replace(self, matrix=self.matrix @ rotation.astype(np.float32))

    def write(self, writer: ArtifactWriter) -> dict[str, Any]:
        """Write the arrays, and return the manifest's fields."""
        writer.write_array("ngram_vectors", self.matrix)
        if self.hashes is not None:
            writer.write_array("ngram_hashes", self.hashes)
        min_length, max_length = self.lengths
        record = {"rows": len(self.matrix), "min_length": min_length, "max_length": max_length, "norm": self.norm}
        return {"ngrams": record}

    @classmethod
    def read(cls, reader: ArtifactReader) -> Self | None:
        """Memory-map the table of a saved model, or return None if it has none."""
        record = reader.manifest.fields.get("ngrams")
        if record is None:
            if "ngram_vectors" in reader:
                raise create_damage_error(reader.path, "its manifest does not describe its n-grams")
            return None
        return cls(
            NgramLengths(record["min_length"], record["max_length"]),
            reader.map_array("ngram_vectors", record["rows"], reader.manifest["dim"]),
            reader.map_array("ngram_hashes", record["rows"]) if "ngram_hashes" in reader else None,
            record["norm"],
        )


def _iter_ngram_hashes(words: Sequence[Any], lengths: NgramLengths) -> Iterator[tuple[Array, Array]]:
    """Yield the indices of a batch of words of equal length, and their hashes, with a column for each word.

    A column is in fastText's order: by start offset, and then by n-gram length. None in `words` is skipped.
    """
    indices_by_length = defaultdict(list)
    for index, word in enumerate(words):
        if word is not None:
            indices_by_length[len(word)].append(index)
    for word_length, group in indices_by_length.items():
        character_count = word_length + len("<>")
        step = max(_CHARACTERS_PER_BATCH // character_count, 1)
        for start in range(0, len(group), step):
            indices = group[start : start + step]
            batch = [words[index] for index in indices]
            if len(batch) * character_count < _MIN_VECTORIZED_CHARACTERS:
                yield np.array(indices), np.array([_hash_word(word, lengths) for word in batch], np.uint32).T
            else:
                yield np.array(indices), _hash_batch(batch, character_count, lengths)


def _hash_batch(words: list[str], character_count: int, lengths: NgramLengths) -> Array:
    """Rearrange the result of `hash_ngrams` for words that have `character_count` characters with their brackets."""
    offsets = [
        range(1, character_count - 1) if length == 1 else range(character_count - length + 1)
        for length in range(lengths.min_length, min(lengths.max_length, character_count) + 1)
    ]
    boundaries = np.cumsum(list(map(len, offsets)), dtype=np.intp)[:-1] * len(words)
    blocks = [block.reshape(len(words), -1).T for block in np.split(hash_ngrams(words, lengths)[1], boundaries)]
    return np.concatenate(blocks)[np.argsort(list(chain.from_iterable(offsets)), kind="stable")]


def _hash_word(word: str, lengths: NgramLengths) -> list[int]:
    """Compute a column of `_hash_batch` without NumPy, whose overhead per call dominates for a few words."""
    characters = [character.encode("utf-8", "surrogatepass") for character in f"<{word}>"]
    hashes, (min_length, max_length) = [], lengths
    for start in range(len(characters)):
        value = FNV_OFFSET
        for length, character in enumerate(characters[start : start + max_length], 1):
            for byte in character:
                value = (value ^ (byte if byte < 0x80 else byte - 0x100)) * FNV_PRIME & 0xFFFFFFFF
            if length >= min_length and (length > 1 or 0 < start < len(characters) - 1):
                hashes.append(value)
    return hashes
