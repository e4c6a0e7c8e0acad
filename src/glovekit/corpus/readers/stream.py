"""The input of format detection and of every reader."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from glovekit.config import TextSettings
from glovekit.errors import CorpusError
from glovekit.io.input_files import decode_stream
from glovekit.io.streams import translate_read_errors

HEAD_BYTES = 1 << 16
"""The number of leading bytes from which a format is detected."""
MAX_ROW_CHARACTERS = 1 << 25


class TextSample(NamedTuple):
    """The first characters of a file."""

    text: str
    is_truncated: bool
    """Whether the file continues, so that the last record of `text` may be incomplete."""
    is_strict: bool
    """Whether a format matches only if every complete record parses, instead of only the first ones."""


class CorpusStream:
    """The decompressed bytes of a file or a zip member, whose `head` has already been read from `file`."""

    def __init__(self, name: str, file: IO[bytes], settings: TextSettings) -> None:
        self.name, self.file, self.settings = name, file, settings
        with translate_read_errors(name):
            self.head = file.read(HEAD_BYTES)

    def iter_text(self) -> Iterator[str]:
        """Yield the decoded text in chunks, starting with `head`."""
        return decode_stream(self.file, self.name, self.settings.encoding, self.head)

    def iter_lines(self) -> Iterator[str]:
        """Yield the decoded lines, without line feeds."""
        partial_line: list[str] = []
        partial_length = 0
        for chunk in self.iter_text():
            *lines, remainder = chunk.split("\n")
            if lines:
                lines[0] = "".join([*partial_line, lines[0]])
                partial_line, partial_length = [], 0
                yield from lines
            partial_line.append(remainder)
            partial_length += len(remainder)
            if partial_length > MAX_ROW_CHARACTERS:
                raise CorpusError(
                    f"{self.name} has a row of over {MAX_ROW_CHARACTERS:,} characters. A table needs one record per "
                    "line; only plain text may have lines of any length."
                )
        yield "".join(partial_line)
