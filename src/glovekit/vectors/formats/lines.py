"""A vector file as chunks of complete lines, for the text formats."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

from glovekit.errors import FileFormatError, GlovekitError
from glovekit.io.input_files import decode_stream

MAX_LINE_LENGTH = 1 << 22
SAMPLE_LINES = 20
NONBLANK_LINE = re.compile(rb"^[ \t]*+[^ \t\n].*\n", re.MULTILINE)
HEADER = re.compile(rb"[ \t]*(\d{1,18})[ \t]+(\d{1,18})[ \t\r]*\n")
"""word2vec's header line: the row count and the dimension."""

LineChunk = bytes | GlovekitError
"""Complete UTF-8 lines, or the error that ended reading.

Reading runs ahead of parsing, so an error is deferred until its chunk is needed. `limit` may be reached first.
"""

# Files that are often mistaken for vector files, by their leading bytes.
_UNSUPPORTED_FORMATS = {
    rb"\x80[\x02-\x05]": "a pickle, which is unsafe to load. In gensim, export it with save_word2vec_format.",
    rb"\x93NUMPY": "an array without words. Save both with numpy.savez(path, words=..., vectors=...).",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`.",
}


class LineChunks:
    """The text of a stream from its first non-blank line on: `first_chunk`, followed by `later_chunks`."""

    def __init__(self, stream: IO[bytes], name: str, encoding: str) -> None:
        chunks = _split_at_line_ends(decode_stream(stream, name, encoding), name)
        first_chunk = unwrap_chunk(next(chunks, b""))
        matches = list(islice(NONBLANK_LINE.finditer(first_chunk), SAMPLE_LINES))
        if not matches:
            raise FileFormatError(f"{name} is empty, or starts with only blank lines.")
        self.first_chunk = first_chunk[matches[0].start() :]
        self.later_chunks: Iterable[LineChunk] = chunks
        self.sample = [match[0] for match in matches]
        """The leading non-blank lines, from which the format is detected."""
        self.first_line_number = first_chunk.count(b"\n", 0, matches[0].start()) + 1
        self.location = f"{name}, line {self.first_line_number}"


def reject_unsupported_format(head: bytes, name: str) -> None:
    """Raise FileFormatError for a file of a known format that cannot be loaded."""
    for magic, description in _UNSUPPORTED_FORMATS.items():
        if re.match(magic, head):
            raise FileFormatError(f"{name} is {description}")
    if name.endswith(".bin") and b"\0" in head:
        raise FileFormatError(
            f"{name} is not a word2vec binary file: it has no header line. If Stanford's glove wrote it, it "
            "contains no words. Load the .txt file that -binary 0 or -binary 2 writes. If it is a model of "
            "fastText before format version 11, load its .vec file."
        )


def unwrap_chunk(chunk: LineChunk) -> bytes:
    """Return the lines of a chunk, or raise its deferred error."""
    if isinstance(chunk, GlovekitError):
        raise chunk
    return chunk


def _split_at_line_ends(texts: Iterable[str], name: str) -> Iterator[LineChunk]:
    partial_line = ""
    try:
        for text in texts:
            if stop := text.rfind("\n") + 1:
                yield (partial_line + text[:stop]).encode()
                partial_line = ""
            partial_line += text[stop:]
            if len(partial_line) > MAX_LINE_LENGTH:
                raise FileFormatError(
                    f"{name} is not a vector file: it has a line of over {MAX_LINE_LENGTH:,} characters."
                )
        if partial_line:
            yield (partial_line + "\n").encode()
    except GlovekitError as error:
        yield error
