"""A word and its values on each line: GloVe's text format and, with a header line, word2vec's and fastText's."""

import re
import warnings
from collections import Counter
from collections.abc import Generator, Sequence
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from glovekit.errors import FileFormatError, GlovekitWarning
from glovekit.io.atomic import create_files
from glovekit.runtime import progress, resources
from glovekit.runtime.arrays import Array
from glovekit.runtime.parallel import map_ordered
from glovekit.runtime.progress import format_quantity
from glovekit.text.tokenizers import Word
from glovekit.vectors.formats.destination import Destination
from glovekit.vectors.formats.lines import HEADER, NONBLANK_LINE, SAMPLE_LINES, LineChunk, LineChunks, unwrap_chunk
from glovekit.vectors.formats.source import Source, VectorBlock

NUMBER = re.compile(rb"[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?")
MIN_KERNEL_BYTES = 1 << 18
"""Python parses a file of up to this size in less time than Numba takes to import."""

_NUMBER_OR_NON_FINITE = re.compile(NUMBER.pattern + rb"|[-+]?(?:nan|inf|infinity)", re.IGNORECASE)
_TRAILING_DELIMITED_VALUE = re.compile(rb"[,;]-?\d+\.\d+(?:[eE][-+]?\d+)?$")
_FIELD = re.compile(rb"[^ \t\n]+")
_QUOTED_WORD = re.compile(r'"(?:[^"]|"")*"')
_MAX_THREADS = 8
_VALUES_PER_WRITE = 1 << 17
# Stanford's glove appends a row for this word, which its header does not count.
_STANFORD_UNKNOWN_WORD = "<unk>"


class _ParsedChunk(NamedTuple):
    block: VectorBlock
    line_count: int
    """The number of valid lines, including blank ones."""
    error: str | None
    """Why the next line is invalid, if there is one."""


def has_header(source: Source) -> bool:
    """Return whether the first line is two integers. `read_text` checks them against the rows."""
    return HEADER.fullmatch(source.lines.sample[0]) is not None


def read_text(source: Source) -> Generator[VectorBlock, None, None]:
    """Read GloVe or word2vec text. The chunks of a large file are parsed in parallel."""
    lines = source.lines
    dim, declared_rows = _infer_shape(lines)
    first_chunk, line_number = lines.first_chunk, lines.first_line_number
    if declared_rows is not None:
        first_chunk, line_number = first_chunk.removeprefix(lines.sample[0]), line_number + 1
    use_kernel = len(lines.first_chunk) > MIN_KERNEL_BYTES
    threads = min(resources.count_cores(), _MAX_THREADS) if use_kernel else 1
    parse_chunk = partial(_parse_chunk, dim=dim, use_kernel=use_kernel)
    row_count, last_word, may_be_quoted = 0, None, declared_rows is None
    for (words, matrix), line_count, error in map_ordered(
        parse_chunk, chain([first_chunk], lines.later_chunks), threads
    ):
        if may_be_quoted and '"' in "".join(words) and (may_be_quoted := _has_csv_quoting(words)):
            words = [word[1:-1].replace('""', '"') if '"' in word else word for word in words]
        yield VectorBlock(words, matrix)
        row_count, line_number = row_count + len(words), line_number + line_count
        last_word = words[-1] if words else last_word
        if error:
            raise FileFormatError(f"{source.name}, line {line_number}: {error}")
    if declared_rows not in (None, row_count, row_count - (last_word == _STANFORD_UNKNOWN_WORD)):
        raise FileFormatError(
            f"{source.name}, line {line_number - 1}: the file ends after {format_quantity(row_count, 'row')}, but its "
            f"header declares {declared_rows:,}. Copy or download it again or, if it was edited on purpose, delete "
            "the header line."
        )


def _has_csv_quoting(words: list[str]) -> bool:
    """Return whether the words are quoted as `DataFrame.to_csv(sep=" ", header=False)` quotes them.

    A CSV writer quotes every word that contains a quotation mark or the delimiter, and no other. One word with a
    quotation mark that breaks this rule shows that the file has no quoting.
    """
    return all(_QUOTED_WORD.fullmatch(word) and re.search('[" ]', word[1:-1]) for word in words if '"' in word)


def _infer_shape(lines: LineChunks) -> tuple[int, int | None]:
    """Return the dimension, and the row count that the header declares, or None if the first line is a row."""
    sample, location = lines.sample, lines.location
    header = HEADER.fullmatch(sample[0])
    if header and len(sample) == 1:
        message = f"{location} may be a header whose rows are missing. It was read as one word with one value."
        warnings.warn(message, GlovekitWarning, stacklevel=2)
        return 1, None
    rows = [_FIELD.findall(line) for line in sample[bool(header) :]]
    dims = Counter(len(list(takewhile(_NUMBER_OR_NON_FINITE.fullmatch, reversed(fields[1:])))) for fields in rows)
    dim = dims.most_common(1)[0][0]
    if header:
        declared_rows, declared_dim = int(header[1]), int(header[2])
        if dim == 1 == declared_dim:
            # With one dimension, only the row count of the entire file distinguishes a header from a row.
            lines.later_chunks = list(lines.later_chunks)
            _, *body = NONBLANK_LINE.findall(b"".join([lines.first_chunk, *map(unwrap_chunk, lines.later_chunks)]))
            has_unknown_row = body[-1].split()[:1] == [_STANFORD_UNKNOWN_WORD.encode()]
            return 1, declared_rows if declared_rows in (len(body), len(body) - has_unknown_row) else None
        if declared_dim and declared_dim in dims:
            return declared_dim, declared_rows
        if dim > 1:
            raise FileFormatError(
                f"{location}: the header declares {format_quantity(declared_dim, 'value')} per word, but the rows "
                f"have {dim:,}. Correct the header, or delete it."
            )
    if dim == 0:
        raise FileFormatError(f"{location}: this is not a vector file. {_describe_likely_cause(sample)}")
    # A matrix without words, such as the Embedding Projector's, would otherwise lose its first column.
    has_decimal_words = all(NUMBER.fullmatch(word) and not word.lstrip(b"-").isdigit() for word, *_ in rows)
    if dim > 1 and has_decimal_words and (b"\t" in sample[0] or len(rows) == SAMPLE_LINES):
        raise FileFormatError(f"{location}: the rows contain only numbers. Each row must start with its word.")
    if len(rows) > 1 and all(_TRAILING_DELIMITED_VALUE.search(fields[0]) for fields in rows):
        raise FileFormatError(
            f"{location}: a comma or semicolon follows the word, but spaces separate the values. Use one delimiter."
        )
    return dim, None


def _describe_likely_cause(sample: list[bytes]) -> str:
    """Return a hint for a file whose leading lines do not end in numbers."""
    first_line = sample[0].strip()
    if first_line.startswith(b"<"):
        return "It looks like a web page, such as the error page of a failed download. Download it again."
    if re.search(rb"\[ *" + NUMBER.pattern + rb"[, ]", b"".join(sample[:2])):
        return "Each vector is a bracketed list in one field. Write one column per dimension."
    if re.search(rb"[,;] ?\"?" + NUMBER.pattern + rb"[\",;\s]*$", sample[-1]):
        return (
            "It has commas or semicolons, but is not a table of words and values. Use one delimiter and decimal points."
        )
    field = next((field for field in first_line.split()[1:] if not _NUMBER_OR_NON_FINITE.fullmatch(field)), None)
    cause = f"{_format_excerpt(field)} is not a number" if field else f"this one is {_format_excerpt(first_line)}"
    return f"Each line must be a word followed by numbers, but {cause}. `glovekit train` makes vectors from text."


def _format_excerpt(text: bytes) -> str:
    return repr(text[:40].decode(errors="ignore")) + ("..." if len(text) > 40 else "")


def _parse_chunk(chunk: LineChunk, dim: int, use_kernel: bool) -> _ParsedChunk:
    """Parse lines up to the first invalid one. `_parse_row` handles each line at which the kernel stops."""
    text = unwrap_chunk(chunk)
    # A value and its separator take at least two bytes.
    matrix = np.empty((len(text) // (2 * dim) + 1, dim), np.float32)
    word_bytes, text_bytes = np.empty(len(text), np.uint8), np.frombuffer(text, np.uint8)
    offset = row = word_offset = line_count = 0
    cause = None
    while offset < len(text):
        if use_kernel:
            from glovekit.vectors.formats.text_kernels import parse_rows

            offset, row, word_offset, parsed_lines = parse_rows(
                text_bytes, offset, matrix, row, word_bytes, word_offset
            )
            line_count += parsed_lines
        if (stop := text.find(b"\n", offset)) < 0:
            break
        if text[offset:stop].strip(b" \t"):
            try:
                word, matrix[row] = _parse_row(text[offset:stop], dim)
            except ValueError as error:
                cause = str(error)
                break
            word_bytes.data[word_offset : word_offset + len(word) + 1] = word + b"\n"
            row, word_offset = row + 1, word_offset + len(word) + 1
        offset, line_count = stop + 1, line_count + 1
    words = word_bytes[:word_offset].tobytes().decode().split("\n")[:-1]
    return _ParsedChunk(VectorBlock(words, matrix[:row]), line_count, cause)


def _parse_row(line: bytes, dim: int) -> tuple[bytes, Array]:
    """Return the word and the last `dim` fields, or raise ValueError. The word may contain spaces, or be one."""
    matches = list(_FIELD.finditer(line))
    fields = [match[0] for match in matches]
    if len(fields) < dim + (not line.startswith((b" ", b"\t"))):
        raise ValueError(
            f"{_format_excerpt(fields[0])} is followed by {format_quantity(len(fields) - 1, 'value')} instead of "
            f"{dim:,}. The file is truncated, or the line is not a vector."
        )
    prefix, extra_fields = line[: matches[-dim].start()], fields[1:-dim]
    word = prefix.strip(b" \t") or prefix[:-1]
    for field in chain(_FIELD.findall(word.partition(b"\t")[2]), fields[-dim:]):
        if not NUMBER.fullmatch(field):
            raise ValueError(f"{_format_excerpt(field)} is not a finite number. Correct the line, or delete it.")
    # Unless a tab ends it, a word that includes numbers is more likely a row that is too long, or two joined rows.
    if extra_fields and not (prefix.endswith(b"\t") and b"\t" not in word):
        is_number = [bool(_NUMBER_OR_NON_FINITE.fullmatch(field)) for field in extra_fields]
        if is_number[-1] or sum(is_number) >= max(dim - 1, 1):
            raise ValueError(
                f"{_format_excerpt(fields[0])} is followed by {len(fields) - 1:,} values instead of {dim:,}. "
                "If the word contains spaces, put a tab after it."
            )
    with np.errstate(over="ignore"):
        values = np.array(list(map(float, fields[-dim:]))).astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError("a value is too large for float32. Correct the line, or delete it.")
    return word, values


def write_glove(destination: Destination, words: Sequence[Word], matrix: Array, header: bytes = b"") -> list[Path]:
    labels = destination.encode_words(words)
    with create_files(destination.path, overwrite=destination.overwrite) as (file,):
        file.write(header)
        write_rows(file, labels, matrix)
    return [destination.path]


def write_word2vec(destination: Destination, words: Sequence[Word], matrix: Array) -> list[Path]:
    return write_glove(destination, words, matrix, b"%d %d\n" % matrix.shape)


def write_rows(file: IO[bytes], labels: Sequence[bytes] | None, matrix: Array, separator: bytes = b" ") -> None:
    """Write one line per row: its label, unless `labels` is None, and its values."""
    from glovekit.vectors.formats.text_kernels import MAX_VALUE_BYTES, format_rows

    step, prefix_end = max(_VALUES_PER_WRITE // matrix.shape[1], 1), separator + b"\n"

    def format_block(start: int) -> tuple[Array, int]:
        rows = np.array(matrix[start : start + step], np.float32, order="C")
        prefixes = b"\n" * len(rows) if labels is None else prefix_end.join(labels[start : start + step]) + prefix_end
        text = np.empty(len(prefixes) + MAX_VALUE_BYTES * rows.size, np.uint8)
        length = format_rows(np.frombuffer(prefixes, np.uint8), rows.view(np.uint32), ord(separator), text)
        return text[:length], len(rows)

    threads = min(resources.count_cores(), _MAX_THREADS)
    with progress.track_stage("Writing", len(matrix), "words") as stage:
        for text, row_count in map_ordered(format_block, range(0, len(matrix), step), threads):
            file.write(text.data)
            stage.advance(row_count)
