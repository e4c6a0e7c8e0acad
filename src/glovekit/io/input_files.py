"""Opening input files as decompressed byte streams, and decoding byte streams to text."""

import codecs
import io
import stat
import sys
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

import numpy as np

from glovekit.errors import CorpusError
from glovekit.io.paths import STANDARD_INPUT, is_ignored_name
from glovekit.io.streams import READ_BYTES, detect_container, list_zip_members, open_decompressed, translate_read_errors

PARQUET_START = b"PAR1\x15"
_NUL_SAMPLE_LENGTH = 1000


class InputFile:
    """A plain or compressed file, a zip archive, a pipe or standard input.

    `span` restricts an uncompressed text file to a (start, stop) range of bytes that consists of complete lines.
    """

    def __init__(self, path: Path, span: tuple[int, int] | None = None) -> None:
        self.path, self.span = path, span
        self.name = "standard input" if path is STANDARD_INPUT else str(path)
        self.size: int | None = None
        """The stored size in bytes, or None for a pipe."""
        # A missing file is reported when it is opened.
        with suppress(OSError):
            if path is not STANDARD_INPUT and stat.S_ISREG((status := path.stat()).st_mode):
                self.size, self.modified_time_ns = status.st_size, status.st_mtime_ns
        self._raw_file: io.BufferedReader | None = None
        if ".tar" in path.suffixes[-2:] or path.suffix == ".tgz":
            raise CorpusError(f"{path} is a tar archive. Unpack it, and pass the directory.")

    @property
    def bytes_read(self) -> int:
        """The read position in the stored file, its size if it is not open, or 0 for a pipe."""
        return self._raw_file.tell() if self._raw_file and not self._raw_file.closed else self.size or 0

    def iter_streams(self) -> Iterator[tuple[str, IO[bytes]]]:
        """Yield the name and the decompressed content of the file, or of each member of a zip archive."""
        with translate_read_errors(self.name):
            if self.size is None:
                with nullcontext(sys.stdin.buffer) if self.path is STANDARD_INPUT else self.path.open("rb") as pipe:
                    yield self.name, open_decompressed(pipe, self.name)
                return
            with self.path.open("rb") as self._raw_file:
                if self._raw_file.peek().startswith(PARQUET_START):
                    # Parquet is compressed internally, although its name may end in .gz.
                    yield self.name, self._raw_file
                elif self.path.suffix.lower() == ".zip":
                    yield from self._iter_zip_members(self._raw_file)
                else:
                    with open_decompressed(self._raw_file, self.name) as stream:
                        yield self.name, stream

    def is_uncompressed(self, stream: IO[bytes]) -> bool:
        """Return whether `stream`, from `iter_streams`, reads the stored bytes without decompression."""
        return stream is self._raw_file

    def decode_span(self, encoding: str) -> Iterator[str]:
        """Yield the decoded text of `span` in chunks."""
        assert self.span is not None
        start, stop = self.span
        with translate_read_errors(self.name), self.path.open("rb") as file:
            try:
                yield from decode_stream(_RangeReader(file, start, stop), self.name, encoding, is_start=start == 0)
            except CorpusError:
                # Decode again from byte 0, so that the error has the line number within the file.
                deque(decode_stream(_RangeReader(file, 0, stop), self.name, encoding), maxlen=0)
                raise

    def _iter_zip_members(self, file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        with zipfile.ZipFile(file) as archive:
            members = [
                entry for entry, parts in list_zip_members(archive).items() if not any(map(is_ignored_name, parts))
            ]
            if not members:
                raise CorpusError(f"{self.name} holds no text files. Hidden files are not read.")
            for entry in sorted(members, key=lambda entry: entry.filename):
                name = f"{self.name}/{entry.filename}"
                with archive.open(entry) as member, open_decompressed(member, name) as stream:
                    yield name, stream


class _RangeReader:
    """Reads the bytes of `file` from `start` to `stop`, and raises EOFError if the file ends before `stop`."""

    def __init__(self, file: IO[bytes], start: int, stop: int) -> None:
        self._file, self._stop = file, stop
        file.seek(start)

    def read(self, size: int) -> bytes:
        size = min(size, self._stop - self._file.tell())
        if len(data := self._file.read(size)) < size:
            raise EOFError("it became shorter while it was being read")
        return data


def decode_stream(
    stream: IO[bytes] | _RangeReader, name: str, encoding: str, head: bytes = b"", *, is_start: bool = True
) -> Iterator[str]:
    """Yield the text in chunks, without a byte order mark and with every line ending translated to a line feed.

    `head` holds the bytes that were already read from `stream`. `is_start` is False if it begins inside its file.
    """
    decoder = codecs.getincrementaldecoder(encoding)()
    newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
    line_number, is_final = 1, False
    while not is_final:
        with translate_read_errors(name):
            data, head = head + stream.read(READ_BYTES), b""
        is_final = not data
        # A single-byte encoding would decode an archive without an error.
        if is_start and (container := detect_container(data)):
            raise CorpusError(f"{name} is {container}. Unpack it first, or exclude it.")
        try:
            text = decoder.decode(data, final=is_final)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                valid_text = error.object[: error.start].decode(encoding, "replace")
                line_number += valid_text.replace("\r\n", "\n").replace("\r", "\n").count("\n")
            raise _create_encoding_error(name, line_number, encoding) from error
        # Testing for a carriage return, in this chunk or pending from the last, is much faster than translating.
        if has_carriage_return := "\r" in text or newline_decoder.getstate()[1]:
            text = newline_decoder.decode(text, final=is_final)
        if text and is_start:
            is_start, text = False, text.removeprefix("\ufeff")
            # UTF-16 without a byte order mark is valid UTF-8, with a NUL beside every ASCII character.
            if text.count("\0", 0, _NUL_SAMPLE_LENGTH) > max(3, min(len(text), _NUL_SAMPLE_LENGTH) / 4):
                raise _create_encoding_error(name, 1, encoding)
        if encoding == "utf-8" and not has_carriage_return:
            # Several times as fast as str.count, which would stall the tokenizer threads.
            line_number += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        else:
            line_number += text.count("\n")
        yield text


def _create_encoding_error(name: str, line_number: int, encoding: str) -> CorpusError:
    return CorpusError(
        f"{name}, line {line_number}: this is not {encoding.upper()} text. If it is text, set `encoding` "
        "(such as gb18030, cp1252, utf-16 or utf-16-le). Otherwise, exclude the file."
    )
