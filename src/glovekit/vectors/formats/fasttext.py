"""fastText's binary models: a header, a dictionary, and the input and output matrices, all little-endian.

The input matrix has a row for each word, and then one for each n-gram bucket. A word's vector is the mean of its own
row and the rows of its n-grams.
"""

import mmap
import struct
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from glovekit.errors import FileFormatError, GlovekitWarning
from glovekit.io.atomic import create_files
from glovekit.io.streams import READ_BYTES, translate_read_errors
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.formats.destination import Destination
from glovekit.vectors.formats.lines import MAX_LINE_LENGTH
from glovekit.vectors.formats.source import Source
from glovekit.vectors.formats.subword_model import SubwordModel
from glovekit.vectors.ngrams import NgramLengths
from glovekit.vectors.search import compute_norms
from glovekit.vectors.subwords import SubwordTable

_MAGIC = struct.pack("<i", 793712314)
_VERSIONS = (11, 12)
_HEADER = struct.Struct("<4s13id3i2q")
# After a word's bytes: NUL, the count, and the type, which is 0 for a word and 1 for a label.
_ENTRY_SUFFIX = np.dtype([("terminator", "u1"), ("count", "<i8"), ("type", "u1")])
# Whether the matrix is quantized, its rows and its columns.
_MATRIX_HEADER = struct.Struct("<?2q")
_VALUE_DTYPE = np.dtype("<f4")
_NEGATIVE_SAMPLING, _SKIPGRAM, _SUPERVISED = 2, 2, 3
_SEPARATORS = " \t\r\n\v\f\0"
_WORDS_PER_BATCH = 1 << 15

_BUCKETS_PER_NGRAM, _DEFAULT_BUCKET_COUNT = 16, 2_000_000
_SCALE_SAMPLE_WORDS = 2_000


class _Header(NamedTuple):
    """The fields before the dictionary's entries. The defaults are those of `fasttext skipgram`."""

    magic: bytes = _MAGIC
    version: int = _VERSIONS[-1]
    dim: int = 100
    window: int = 5
    epochs: int = 5
    min_count: int = 5
    negative_samples: int = 5
    word_ngram_length: int = 1
    loss: int = _NEGATIVE_SAMPLING
    model: int = _SKIPGRAM
    bucket_count: int = _DEFAULT_BUCKET_COUNT
    min_ngram_length: int = 3
    max_ngram_length: int = 6
    learning_rate_interval: int = 100
    sampling_threshold: float = 1e-4
    entry_count: int = 0
    word_count: int = 0
    label_count: int = 0
    token_count: int = 0
    pruned_count: int = -1

    def get_ngram_lengths(self) -> NgramLengths | None:
        """Return None for a model without character n-grams. fastText ignores them in supervised version 11 files."""
        lengths = NgramLengths(max(self.min_ngram_length, 1), self.max_ngram_length)
        is_ignored = self.version == 11 and self.model == _SUPERVISED
        return lengths if self.bucket_count and lengths.min_length <= lengths.max_length and not is_ignored else None


def is_fasttext(source: Source) -> bool:
    return source.head.startswith(_MAGIC)


def read_fasttext(source: Source) -> SubwordModel:
    """Read the dictionary. The labels of a supervised model are skipped."""
    reader = _ModelReader(source)
    return SubwordModel(reader.words, reader.word_counts, reader.header.dim, reader.read_vectors)


class _ModelReader:
    """Reads a file sequentially. The matrices of an uncompressed file are mapped, so only rows in use are read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._mapping: mmap.mmap | None = None
        self._pending, self._offset = b"", 0
        """The bytes that were read ahead of the current position, and that position."""
        self.header = self._read_header()
        self.words, self.word_counts = self._read_dictionary()
        self._mapping = _map_file(source.path)

    def _create_damage_error(self, cause: str) -> FileFormatError:
        return FileFormatError(
            f"{self._source.name} is a truncated or damaged fastText model: {cause}. Copy or download it again."
        )

    def _create_quantization_error(self) -> FileFormatError:
        return FileFormatError(
            f"{self._source.name} is a quantized fastText model, which is not supported. Load the .bin file that it "
            "was created from."
        )

    def _read_bytes(self, size: int, section: str) -> bytes:
        if self._mapping is not None:
            data = self._mapping[self._offset : self._offset + size]
        else:
            data, self._pending = self._pending[:size], self._pending[size:]
            with translate_read_errors(self._source.name):
                data += self._source.stream.read(size - len(data))
        if len(data) < size:
            raise self._create_damage_error(f"it ends inside its {section}")
        self._offset += size
        return data

    def _read_header(self) -> _Header:
        header = _Header(*_HEADER.unpack(self._read_bytes(_HEADER.size, "header")))
        if header.version not in _VERSIONS:
            raise FileFormatError(
                f"{self._source.name} has fastText format version {header.version}, and only versions 11 and 12 are "
                "supported. Load the model's .vec file."
            )
        has_valid_sizes = min(header.dim, header.word_count) > 0 and min(header.bucket_count, header.label_count) >= 0
        if not has_valid_sizes or header.entry_count != header.word_count + header.label_count:
            raise self._create_damage_error("its header has invalid sizes")
        if header.pruned_count >= 0:
            raise self._create_quantization_error()
        return header

    def _read_dictionary(self) -> tuple[list[Word], Array]:
        labels: list[bytes] = []
        suffixes, data, suffix_size = bytearray(), b"", _ENTRY_SUFFIX.itemsize
        while remaining_count := self.header.entry_count - len(labels):
            chunk = self._source.read_chunk()
            if not chunk or len(data) > MAX_LINE_LENGTH:
                raise self._create_damage_error("its dictionary is incomplete")
            data, start = data + chunk, 0
            for _ in range(remaining_count):
                stop = data.find(0, start)
                if not 0 <= stop <= len(data) - suffix_size:
                    break
                labels.append(data[start:stop])
                start = stop + suffix_size
                suffixes += data[stop:start]
            data, self._offset = data[start:], self._offset + start
        self._pending = data
        entries = np.frombuffer(suffixes, _ENTRY_SUFFIX)[: self.header.word_count]
        words = self._decode_words(labels[: self.header.word_count])
        if entries["type"].any() or entries["count"].min() < 0 or len(set(words)) < len(words):
            raise self._create_damage_error("its dictionary has invalid or duplicate entries")
        return words, entries["count"].astype(np.int64)

    def _decode_words(self, labels: list[bytes]) -> list[Word]:
        """Published models have a few words that are not valid UTF-8. As in gensim, their invalid bytes are escaped."""
        encoding = self._source.encoding
        words = [label.decode(encoding, "backslashreplace") for label in labels]
        if "".join(words).encode("utf-8", "surrogatepass") != b"".join(labels) and self.header.get_ngram_lengths():
            altered = [word for word, label in zip(words, labels, strict=True) if word.encode() != label]
            warnings.warn(
                f"{self._source.name} has {progress.format_quantity(len(altered), 'word')} in an encoding other than "
                f"UTF-8, such as {altered[0]!r}. N-grams are hashed as UTF-8, so these vectors differ from fastText's.",
                GlovekitWarning,
                stacklevel=2,
            )
        return list(words)

    def read_vectors(self, rows: Array) -> tuple[Array, SubwordTable | None]:
        """Return the vectors of the words at `rows`, which are in ascending order, and the table of n-grams."""
        header, lengths = self.header, self.header.get_ngram_lengths()
        is_quantized, *shape = _MATRIX_HEADER.unpack(self._read_bytes(_MATRIX_HEADER.size, "input matrix"))
        if is_quantized:
            raise self._create_quantization_error()
        if shape != [header.word_count + header.bucket_count, header.dim]:
            raise self._create_damage_error("the shape of its input matrix does not match its header")
        matrix = self._read_matrix(header.word_count, "input matrix", rows)
        buckets = self._read_matrix(header.bucket_count, "input matrix", None if lengths else rows[:0])
        # The output matrix is not used, but its size reveals a truncated file.
        _, row_count, dim = _MATRIX_HEADER.unpack(self._read_bytes(_MATRIX_HEADER.size, "output matrix"))
        if row_count < 0 or (row_count > 0 and dim != header.dim):
            raise self._create_damage_error("the shape of its output matrix does not match its header")
        self._read_matrix(row_count, "output matrix", rows[:0])
        if self._mapping is None:
            # A decompressor verifies its checksum only at the end of the stream.
            self._source.read_chunk()

        table = None if lengths is None else SubwordTable(lengths, buckets)
        with progress.track_stage("Summing n-grams", len(rows), "words") as stage:
            for batch in _iter_batches(len(rows), _WORDS_PER_BATCH):
                vectors = matrix[batch]
                if table is not None:
                    words = [str(self.words[row]) for row in rows[batch].tolist()]
                    vectors /= (table.add_ngram_vectors(words, vectors) + 1).astype(np.float32)[:, None]
                if not np.isfinite(vectors).all():
                    raise self._create_damage_error("a vector has a value that is not a finite number")
                stage.advance(len(vectors))
        return matrix, table

    def _read_matrix(self, row_count: int, section: str, rows: Array | None) -> Array:
        """Advance by `row_count` rows. Return a copy of those at `rows` or, for None, a view or a copy of all."""
        dim = self.header.dim
        row_bytes = dim * _VALUE_DTYPE.itemsize
        if self._mapping is not None:
            start, self._offset = self._offset, self._offset + row_count * row_bytes
            if self._offset > len(self._mapping):
                raise self._create_damage_error(f"it ends inside its {section}")
            matrix = np.frombuffer(self._mapping, _VALUE_DTYPE, row_count * dim, start).reshape(row_count, dim)
            return matrix if rows is None else matrix[rows]
        # This grows with the data, so that a damaged size cannot cause a huge allocation.
        values = bytearray()
        for batch in _iter_batches(row_count, max(READ_BYTES // row_bytes, 1)):
            data = self._read_bytes((batch.stop - batch.start) * row_bytes, section)
            if rows is not None:
                batch_rows = rows[slice(*np.searchsorted(rows, [batch.start, batch.stop]))] - batch.start
                data = np.frombuffer(data, _VALUE_DTYPE).reshape(-1, dim)[batch_rows].tobytes()
            values += data
        return np.frombuffer(values, _VALUE_DTYPE).reshape(-1, dim)


def _map_file(path: Path) -> mmap.mmap | None:
    """Return a read-only map of `path`, or None for a compressed file, a member of a zip or a pipe."""
    if not path.is_file():
        return None
    with translate_read_errors(str(path)), path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(len(_MAGIC)) == _MAGIC else None


def _iter_batches(length: int, batch_size: int) -> Iterator[slice]:
    return (slice(start, min(start + batch_size, length)) for start in range(0, length, batch_size))


def write_fasttext(
    destination: Destination, words: Sequence[Word], matrix: Array, word_counts: Array, table: SubwordTable | None
) -> list[Path]:
    """Write a skip-gram model whose output matrix is zeros, as it is before training."""
    labels = destination.encode_words(words, _SEPARATORS)
    keys, (word_count, dim) = [label.decode() for label in labels], matrix.shape
    table = _convert_to_buckets(table, keys) if table is not None and len(table.matrix) else None
    buckets, lengths = (matrix[:0], NgramLengths(0, 0)) if table is None else (table.matrix, table.lengths)
    suffixes = np.zeros(word_count, _ENTRY_SUFFIX)
    suffixes["count"] = np.maximum(np.rint(word_counts), 1)
    header = _Header(
        dim=dim,
        min_count=1,
        bucket_count=len(buckets),
        min_ngram_length=lengths.min_length,
        max_ngram_length=lengths.max_length,
        entry_count=word_count,
        word_count=word_count,
        token_count=int(suffixes["count"].sum()),
    )
    with (
        create_files(destination.path, overwrite=destination.overwrite) as (file,),
        progress.track_stage("Writing", 2 * word_count + len(buckets), "rows") as stage,
    ):
        file.write(_HEADER.pack(*header))
        file.write(b"".join(map(bytes.__add__, labels, suffixes.view(f"V{suffixes.itemsize}").tolist())))
        file.write(_MATRIX_HEADER.pack(False, word_count + len(buckets), dim))
        for batch in _iter_batches(word_count, _WORDS_PER_BATCH):
            _write_rows(file, _solve_word_rows(keys[batch], matrix[batch], table), stage)
        _write_rows(file, buckets, stage)
        file.write(_MATRIX_HEADER.pack(False, word_count, dim))
        _write_rows(file, np.broadcast_to(np.float32(0), matrix.shape), stage)
    return [destination.path]


def _solve_word_rows(words: list[str], vectors: Array, table: SubwordTable | None) -> Array:
    """Return the row of each word whose mean with the rows of its n-grams is the word's vector."""
    if table is None:
        return vectors
    sums = np.zeros(vectors.shape, np.float32)
    term_counts = table.add_ngram_vectors(words, sums) + 1
    return np.asarray(term_counts[:, None] * vectors - sums)


def _convert_to_buckets(table: SubwordTable, words: list[str]) -> SubwordTable:
    """Return the closest table that fastText can represent. N-grams that share a bucket are added."""
    if table.hashes is None:
        return table
    ngram_count, dim = table.matrix.shape
    bucket_count = max(min(_BUCKETS_PER_NGRAM * ngram_count, _DEFAULT_BUCKET_COUNT), 2 * ngram_count)
    # fastText cannot normalize, so the means are scaled to have the table's norm for a typical rare word.
    sample = words[-_SCALE_SAMPLE_WORDS:]
    norms = compute_norms(SubwordTable(table.lengths, table.matrix, table.hashes).build_vectors(sample))
    scale = table.norm / float(np.median(norms[norms > 0])) if table.norm and norms.any() else 1.0
    buckets = np.zeros((bucket_count, dim), np.float32)
    for batch in _iter_batches(ngram_count, _WORDS_PER_BATCH):
        np.add.at(buckets, table.hashes[batch] % bucket_count, table.matrix[batch] * np.float32(scale))
    return SubwordTable(table.lengths, buckets)


def _write_rows(file: IO[bytes], rows: Array, stage: progress.Stage) -> None:
    for batch in _iter_batches(len(rows), max(READ_BYTES // (rows.shape[1] * _VALUE_DTYPE.itemsize), 1)):
        file.write(rows[batch].astype(_VALUE_DTYPE, copy=False).tobytes())
        stage.advance(batch.stop - batch.start)
