"""word2vec's binary format: a header line, then each word, a space, its float32 values and an optional line feed."""

import re
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np

from glovekit.errors import FileFormatError
from glovekit.io.atomic import create_files
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.formats.destination import Destination
from glovekit.vectors.formats.lines import HEADER, MAX_LINE_LENGTH
from glovekit.vectors.formats.source import Source, VectorBlock
from glovekit.vectors.formats.text import NUMBER

_VALUE_DTYPE = np.dtype("<f4")
_TRAILING_NUMBER = re.compile(rb"[ \t]" + NUMBER.pattern + rb"[ \t\r]*$")
_NON_TEXT_CHARACTER = re.compile("[\0-\x08\ufffd]")
_ROWS_PER_WRITE = 4096


def is_binary(source: Source) -> bool:
    """Return whether the source has a header that is followed by something other than lines of text."""
    header = HEADER.match(source.head)
    if header is None or int(header[2]) == 0:
        return False
    body = source.head[header.end() :]
    lines = [line for line in body.split(b"\n") if line.strip()]
    if not lines or 2 * sum(bool(_TRAILING_NUMBER.search(line)) for line in lines) > len(lines):
        return False
    return source.name.endswith(".bin") or bool(_NON_TEXT_CHARACTER.search(body.decode(source.encoding, "replace")))


def read_binary(source: Source) -> Generator[VectorBlock, None, None]:
    declared_rows, dim = map(int, source.stream.readline().split())
    vector_bytes, encoding = dim * _VALUE_DTYPE.itemsize, source.encoding
    row_count, data = 0, b""

    def create_error(cause: str) -> FileFormatError:
        return FileFormatError(f"{source.name}, record {row_count + 1:,}: {cause}")

    while row_count < declared_rows:
        chunk = source.read_chunk()
        if not chunk or len(data) > MAX_LINE_LENGTH:
            raise create_error(
                f"the file is truncated or damaged: its header declares {declared_rows:,} records. Copy it again."
            )
        data += chunk
        words: list[str] = []
        vectors, offset, cause = [], 0, None
        while (
            row_count + len(words) < declared_rows
            and 0 <= (space := data.find(b" ", offset)) < len(data) - vector_bytes
        ):
            try:
                words.append(data[offset:space].lstrip(b"\n").decode(encoding))
            except UnicodeError:
                cause = f"the word is not valid {encoding.upper()}. Pass its encoding, such as `encoding='latin-1'`."
                break
            offset = space + 1 + vector_bytes
            vectors.append(data[space + 1 : offset])
        matrix = np.frombuffer(b"".join(vectors), _VALUE_DTYPE).reshape(len(words), dim).astype(np.float32, copy=False)
        is_finite = np.isfinite(matrix).all(axis=1)
        if not is_finite.all():
            del words[is_finite.argmin() :]
            cause = "the vector has a value that is not a finite number. The file is damaged."
        yield VectorBlock(words, matrix[: len(words)])
        row_count, data = row_count + len(words), data[offset:]
        if cause:
            raise create_error(cause)
    if data.strip() or any(map(bytes.strip, iter(source.read_chunk, b""))):
        raise create_error(
            f"the header declares only {declared_rows:,} records. It is wrong, or a word contains a space."
        )


def write_binary(destination: Destination, words: Sequence[Word], matrix: Array) -> list[Path]:
    """Write the header and the records. Each record ends in a line feed, as in word2vec's own output."""
    labels = destination.encode_words(words)
    with (
        create_files(destination.path, overwrite=destination.overwrite) as (file,),
        progress.track_stage("Writing", len(matrix), "words") as stage,
    ):
        file.write(b"%d %d\n" % matrix.shape)
        for start in range(0, len(matrix), _ROWS_PER_WRITE):
            rows = matrix[start : start + _ROWS_PER_WRITE].astype(_VALUE_DTYPE)
            records = zip(labels[start : start + _ROWS_PER_WRITE], rows, strict=True)
            file.write(b"".join(b"%b %b\n" % (label, row.tobytes()) for label, row in records))
            stage.advance(len(rows))
    return [destination.path]
