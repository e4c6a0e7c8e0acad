"""The counts format of the Stanford tools: a vocabulary file, and a binary file of (word, context, count) records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse

from glovekit.config import WindowSettings
from glovekit.cooccurrence.assembly import LazyRows, assemble_matrix
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.fixed_point import MAX_EXACT_WINDOW, SpillFactory, compute_distance_weights
from glovekit.cooccurrence.matrix import CooccurrenceMatrix, CsrRows, partition_by_cost
from glovekit.cooccurrence.runs import Runs
from glovekit.errors import FileFormatError, MissingFileError, SettingsError
from glovekit.io.input_files import decode_stream
from glovekit.io.streams import open_input
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace
from glovekit.runtime.jit import compile_kernel
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import Vocabulary, rank_words

RECORD = np.dtype([("word", "<i4"), ("context", "<i4"), ("count", "<f8")])
"""Word ids start at 1."""
SEPARATORS = " \t\r\n\v\f\0"
"""The characters that end a word in at least one of the tools."""

u64 = np.uint64
_MAX_WORD_BYTES = 999
_MAX_UNUSED_WORDS, _MAX_UNUSED_FRACTION = 20, 0.02
_RECORDS_PER_CHUNK = 1 << 16
_RANGE_NNZ, _MIN_PASS_NNZ, _MAX_PASSES = 1 << 18, 1 << 23, 8
_BUFFER_ENTRY_BYTES, _RUN_RECORD_BYTES = 12, 64
_RELATIVE_TOLERANCE = 2.0**-25
_MAX_TOTAL_UNITS = 2.0**62
# Each divides the next. Flat counts, and sums of 1/d for windows up to MAX_EXACT_WINDOW, are integers at these scales.
_EXACT_SCALES = sorted(
    {compute_distance_weights(WindowSettings(window=window))[1] for window in range(1, MAX_EXACT_WINDOW + 1)}
)


# The vocabulary file


def get_vocabulary_path(records_path: Path) -> Path:
    """Return the path at which an export writes the vocabulary of a record file."""
    return records_path.with_suffix(".vocab.txt")


def find_vocabulary(records_path: Path) -> Path:
    """For a.shuf.bin, return the first that exists of a.shuf.vocab.txt, a.vocab.txt and vocab.txt."""
    stems = [records_path]
    while stems[-1].suffix:
        stems.append(stems[-1].with_suffix(""))
    for candidate in (*map(get_vocabulary_path, stems), records_path.with_name("vocab.txt")):
        if candidate.exists():
            return candidate
    raise MissingFileError(
        f"{records_path} requires the vocabulary that it was counted with. Save it beside this file as vocab.txt or "
        f"{get_vocabulary_path(records_path).name}, or name it in `glovekit export RECORDS COUNTS --vocabulary FILE`."
    )


def _read_vocabulary(path: Path, encoding: str) -> tuple[list[Word], Array]:
    with open_input(path) as stream:
        lines = "".join(decode_stream(stream, str(path), encoding)).rstrip(" \t\n").split("\n")
    counts: dict[Word, int] = {}
    for line_number, line in enumerate(lines, 1):
        word, separator, count = line.replace("\t", " ").rstrip(" ").rpartition(" ")
        if not (separator and count.isdecimal() and len(count) <= 18):
            raise FileFormatError(
                f"{path}, line {line_number}: expected a word and its count, as vocab_count writes, not {line[:40]!r}."
            )
        if (word := word.strip(" ")) in counts:
            raise FileFormatError(f"{path}, line {line_number}: {word!r} is listed twice. Create the vocabulary again.")
        counts[word] = int(count)
    return list(counts), np.fromiter(counts.values(), np.int64)


def check_vocabulary_length(counts: Counts, path: Path, vocabulary_file: Path) -> None:
    """Reject a vocabulary whose leading words all have records, while many that follow them have none."""
    has_entries = (counts.matrix.row_sums > 0) | (counts.matrix.column_sums > 0)
    used_count = int(np.flatnonzero(has_entries)[-1]) + 1
    unused_count = np.count_nonzero(counts.word_counts[used_count:] > 1)
    if has_entries[:used_count].all() and unused_count > max(_MAX_UNUSED_WORDS, used_count * _MAX_UNUSED_FRACTION):
        raise FileFormatError(
            f"{path} uses only the first {used_count:,} of the {len(counts.words):,} words of {vocabulary_file}, so it "
            "was probably counted with another vocabulary. Name the right one, or this one to confirm it, in "
            "`glovekit export RECORDS COUNTS --vocabulary FILE`."
        )


def format_vocabulary(counts: Counts, labels: Sequence[bytes]) -> bytes:
    """Return the content of a vocab.txt."""
    longest = max(labels, key=len)
    if len(longest) > _MAX_WORD_BYTES:
        raise SettingsError(
            f"The word that starts with {longest.decode()[:20]!r} has {len(longest):,} bytes, and the Stanford tools "
            f"accept at most {_MAX_WORD_BYTES}. Remove it from the corpus, or increase `min_count`."
        )
    return b"".join(b"%b %d\n" % entry for entry in zip(labels, counts.word_counts.tolist(), strict=True))


# The record file


def write_records(counts: Counts, records_file: IO[bytes]) -> None:
    """Write the entries of both triangles. The order differs from that of `cooccur`, which `shuffle` ignores."""
    matrix = counts.matrix
    with progress.track_stage("Writing", matrix.stored_count, "entries") as stage:
        for start, stop in matrix.split_rows():
            rows = matrix.read_exact_rows(start, stop)
            records = np.empty(len(rows.indices), RECORD)
            records["word"] = np.repeat(np.arange(start + 1, stop + 1), np.diff(rows.indptr))
            records["context"], records["count"] = rows.indices + 1, rows.data / matrix.scale
            records_file.write(records.tobytes())
            if matrix.symmetric:
                mirrored = np.delete(records, rows.diagonal_offsets)
                mirrored["word"], mirrored["context"] = mirrored["context"].copy(), mirrored["word"].copy()
                records_file.write(mirrored.tobytes())
            stage.advance(len(records))


def read_stanford(
    path: Path, vocabulary_file: Path, encoding: str, create_array: SpillFactory, workspace: Workspace | None = None
) -> Counts:
    """Read records in any order. Duplicate entries are summed, and the words are ranked as in `glovekit.count`."""
    words, word_counts = _read_vocabulary(vocabulary_file, encoding)
    progress.log_info(
        f"Labeling the records with the {progress.format_quantity(len(words), 'word')} of {vocabulary_file}."
    )
    order = rank_words(words, word_counts)
    records = RecordFile(path, vocabulary_file, np.argsort(order).astype(np.int32))
    matrix = sort_records(records, create_array, workspace)
    vocabulary = Vocabulary([words[index] for index in order], word_counts[order])
    return Counts(vocabulary, matrix, {"tokenizer": "whitespace"})


def is_record_export(path: Path, vocabulary_file: Path) -> bool:
    """Whether `path` starts with records whose ids are within `vocabulary_file`. Invalid files raise GlovekitError."""
    word_count = len(_read_vocabulary(vocabulary_file, "utf-8")[0])
    return next(iter(RecordFile(path, vocabulary_file, np.arange(word_count))), None) is not None


@dataclass(frozen=True, eq=False)
class RecordFile:
    """An iterable of chunks of records. Every pass validates them, because kernels use their ids as indices."""

    path: Path
    vocabulary_file: Path
    word_rows: Array
    """The matrix row of each word of the vocabulary file."""

    def __iter__(self) -> Iterator[Array]:
        record_count = 0
        with open_input(self.path) as stream:
            while buffer := stream.read(_RECORDS_PER_CHUNK * RECORD.itemsize):
                chunk = np.frombuffer(buffer, RECORD, len(buffer) // RECORD.itemsize)
                valid_count = _count_valid_records(chunk, len(self.word_rows))
                record_count += valid_count
                if valid_count * RECORD.itemsize < len(buffer):
                    reason = self._describe_invalid_record(chunk[valid_count:])
                    raise FileFormatError(f"{self.path}, record {record_count + 1:,}: {reason}")
                yield chunk

    def _describe_invalid_record(self, remaining_records: Array) -> str:
        if len(remaining_records) == 0:
            return f"the file ends inside this record, which should have {RECORD.itemsize} bytes. Create it again."
        word, context, count = remaining_records[0].item()
        for word_id in (word, context):
            if not 1 <= word_id <= len(self.word_rows):
                return (
                    f"it has the id {word_id}, but {self.vocabulary_file} has ids 1 to {len(self.word_rows):,}. "
                    "Either this is not a record file, or it was counted with another vocabulary."
                )
        return f"its count is {count}. Counts must be finite and not negative."


@compile_kernel
def _count_valid_records(records: Array, word_count: int) -> int:
    """Return the number of records before the first invalid one."""
    for index in range(len(records)):
        record = records[index]
        has_valid_ids = 1 <= record["word"] <= word_count and 1 <= record["context"] <= word_count
        if not (has_valid_ids and 0 <= record["count"] < np.inf):
            return index
    return len(records)


# Sorting records into a matrix


def sort_records(
    records: RecordFile, create_array: SpillFactory, workspace: Workspace | None = None
) -> CooccurrenceMatrix:
    """Build the matrix of `records`. If the buffers of a MultipassSorter exceed `workspace`, sort externally."""
    scale = _choose_scale(records)
    sorter = MultipassSorter(records, scale)
    symmetric = sorter.symmetric
    if workspace and sorter.buffer_length * _BUFFER_ENTRY_BYTES > MemoryFraction.RECORD_SORT * workspace.free_memory:
        del sorter
        return _spill_runs(records, scale, symmetric, workspace).merge(create_array, symmetric=symmetric, scale=scale)
    with progress.track_stage("Sorting", len(records.word_rows), "rows") as stage:
        rows = LazyRows(partial(sorter.sort_rows, stage), sorter.row_ranges, threads=1)
        return assemble_matrix(rows, create_array, symmetric=symmetric, scale=scale)


def _choose_scale(records: RecordFile) -> int:
    """Choose a fixed-point scale whose rounding error is below that of float32 for every count."""
    exact_scales, min_count, total = list(_EXACT_SCALES), math.inf, 0.0
    with progress.track_stage("Checking", None, "records") as stage, np.errstate(all="ignore"):
        for chunk in records:
            counts = chunk["count"].copy()
            while exact_scales and not _is_integral(counts, exact_scales[0]):
                del exact_scales[0]
            min_count, total = min(min_count, counts.min(where=counts > 0, initial=math.inf)), total + counts.sum()
            stage.advance(len(chunk))
    if total == 0:
        raise FileFormatError(f"{records.path} has no nonzero counts.")
    exponent = max(math.ceil(-math.log2(2 * _RELATIVE_TOLERANCE) - math.log2(min_count)), 0)
    scale = exact_scales[0] if exact_scales else 2**exponent
    if scale > _MAX_TOTAL_UNITS / max(float(total), 1):
        raise FileFormatError(
            f"The counts in {records.path} span too wide a range: the minimum is {min_count:.3g}, and the sum is "
            f"{total:.3g}. Remove the smallest counts, or pass a SciPy matrix to `glovekit.fit` in Python."
        )
    return int(scale)


@compile_kernel
def _is_integral(counts: Array, scale: int) -> bool:
    """Whether every count times `scale` is an integer, within _RELATIVE_TOLERANCE."""
    is_integral = True
    for count in counts:
        is_integral &= abs(np.rint(count * scale) - count * scale) <= _RELATIVE_TOLERANCE * count * scale
    return is_integral


class MultipassSorter:
    """A counting sort that loads one range of rows in each pass over the file, so the file is never all in memory."""

    def __init__(self, records: RecordFile, scale: int) -> None:
        self._records, self._scale = records, scale
        triangle_lengths, asymmetry_hash = np.zeros((2, len(records.word_rows)), np.int64), np.zeros(1, u64)
        for chunk in records:
            _count_row_lengths(chunk, records.word_rows, scale, triangle_lengths, asymmetry_hash)
        self.symmetric = bool(asymmetry_hash[0] == 0)
        row_lengths = triangle_lengths[0] if self.symmetric else triangle_lengths.sum(axis=0)
        self._indptr = np.concatenate([[0], np.cumsum(row_lengths)])
        pass_ranges = partition_by_cost(row_lengths, max(_MIN_PASS_NNZ, row_lengths.sum() // _MAX_PASSES + 1))
        self._pass_stops = dict(pass_ranges)
        self.row_ranges = [
            (pass_start + start, pass_start + stop)
            for pass_start, pass_stop in pass_ranges
            for start, stop in partition_by_cost(row_lengths[pass_start:pass_stop], _RANGE_NNZ)
        ]
        self.buffer_length = int(max(self._indptr[stop] - self._indptr[start] for start, stop in pass_ranges))

    def sort_rows(self, stage: progress.Stage, start: int, stop: int) -> CsrRows:
        """Return one of `row_ranges`, which must be requested in order. The result is valid until the next call."""
        if start in self._pass_stops:
            self._load_rows(start, self._pass_stops[start])
        indptr = self._indptr[start : stop + 1] - self._buffer_offset
        indices, data = (buffer[indptr[0] : indptr[-1]] for buffer in self._buffers)
        rows = sparse.csr_array((data, indices, indptr - indptr[0]), shape=(stop - start, len(self._records.word_rows)))
        rows.sum_duplicates()
        rows.eliminate_zeros()
        stage.advance(stop - start)
        return CsrRows.from_scipy(start, rows)

    @cached_property
    def _buffers(self) -> tuple[Array, Array]:
        return np.empty(self.buffer_length, np.int32), np.empty(self.buffer_length, np.int64)

    def _load_rows(self, start: int, stop: int) -> None:
        self._buffer_offset = self._indptr[start]
        cursors = self._indptr[start:stop] - self._buffer_offset
        for chunk in self._records:
            _scatter_records(
                chunk, self._records.word_rows, self._scale, self.symmetric, start, cursors, *self._buffers
            )
        if not np.array_equal(cursors + self._buffer_offset, self._indptr[start + 1 : stop + 1]):
            raise FileFormatError(f"{self._records.path} changed while it was being read. Retry once it is complete.")


@compile_kernel
def _count_row_lengths(records: Array, word_rows: Array, scale: int, lengths: Array, asymmetry_hash: Array) -> None:
    """Add to the row lengths, in `lengths[0]` up to the diagonal and in `lengths[1]` above it.

    `asymmetry_hash[0]` sums each count times a hash of its pair, with opposite signs in the two triangles. In any
    record order, it ends at 0 for a symmetric matrix, and for any other matrix only with negligible probability.
    """
    for record in records:
        row, column = word_rows[record["word"] - 1], word_rows[record["context"] - 1]
        lengths[np.int64(column > row), row] += 1
        pair_hash = (u64(max(row, column)) << u64(32)) | u64(min(row, column))
        for _ in range(3):
            pair_hash = (pair_hash ^ (pair_hash >> u64(31))) * u64(0x9E3779B97F4A7C15)
        sign = np.int64(row > column) - np.int64(row < column)
        asymmetry_hash[0] += (pair_hash | u64(1)) * u64(sign * np.int64(np.rint(record["count"] * scale)))


@compile_kernel
def _scatter_records(
    records: Array,
    word_rows: Array,
    scale: int,
    symmetric: bool,
    start: int,
    cursors: Array,
    indices: Array,
    data: Array,
) -> None:
    """Write the stored entries of the rows from `start` to `indices` and `data` at `cursors`, and advance `cursors`."""
    for record in records:
        row, column = word_rows[u64(record["word"] - 1)], word_rows[u64(record["context"] - 1)]
        if (u64(row - start) < u64(len(cursors))) & ((column <= row) | (not symmetric)):
            offset = cursors[row - start]
            if offset < len(indices):
                indices[offset], data[offset] = column, np.rint(record["count"] * scale)
            cursors[row - start] += 1


def _spill_runs(records: RecordFile, scale: int, symmetric: bool, workspace: Workspace) -> Runs:
    """Read the file once, and store each batch of records as a sorted run."""
    word_count = len(records.word_rows)
    # Every run stores an offset for each row, so shorter runs would be mostly offsets.
    run_length = max(workspace.free_memory // _RUN_RECORD_BYTES, word_count, _RANGE_NNZ)
    runs, chunks = Runs(word_count, workspace), iter(records)
    with progress.track_stage("Sorting", None, "records") as stage:
        while batch := list(islice(chunks, math.ceil(run_length / _RECORDS_PER_CHUNK))):
            stage.advance(sum(map(len, batch)))
            runs.add([_sort_batch(batch, records.word_rows, scale, symmetric)])
            del batch
    return runs


def _sort_batch(batch: list[Array], word_rows: Array, scale: int, symmetric: bool) -> CsrRows:
    def convert_chunk(chunk: Array) -> tuple[Array, Array, Array]:
        rows, columns = word_rows[chunk["word"] - 1], word_rows[chunk["context"] - 1]
        data = np.rint(chunk["count"] * scale).astype(np.int64)
        is_stored = (data > 0) & ((columns <= rows) | (not symmetric))
        return rows[is_stored], columns[is_stored], data[is_stored]

    rows, columns, data = map(np.concatenate, zip(*map(convert_chunk, batch), strict=True))
    return CsrRows.from_scipy(0, sparse.coo_array((data, (rows, columns)), shape=(len(word_rows),) * 2).tocsr())
