"""Decompression and zip archives. A stream is either read completely or raises an error."""

import bz2
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any, Literal, cast

from xopen import xopen

from glovekit.errors import CorpusError, GlovekitError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Compression = Literal["gz", "bz2", "xz", "zst"]

READ_BYTES = 1 << 20
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")

_COMPRESSION_MAGIC: dict[Compression, re.Pattern[bytes]] = {
    "gz": re.compile(rb"\x1f\x8b"),
    # "BZh" alone can start a text, so the magic number of the first block or of the end marker is required too.
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    # pzstd starts with a skippable frame.
    "zst": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}
COMPRESSION_SUFFIXES = tuple(f".{compression}" for compression in _COMPRESSION_MAGIC)

_CONTAINER_MAGIC = {
    "a zip archive": re.compile(b"|".join(ZIP_MAGIC)),
    "a tar archive": re.compile(rb".{257}ustar(\x0000|  \x00)", re.DOTALL),
    "a 7z archive": re.compile(rb"7z\xbc\xaf\x27\x1c"),
    "a RAR archive": re.compile(rb"Rar!\x1a\x07"),
    "compressed with LZ4": re.compile(rb"\x04\x22\x4d\x18"),
    "compressed with Unix compress": re.compile(rb"\x1f\x9d"),
    "compressed with LZMA": re.compile(rb"\x5d\x00\x00.{2}\xff{8}", re.DOTALL),
    "compressed twice": re.compile(b"|".join(magic.pattern for magic in _COMPRESSION_MAGIC.values())),
}

_MAGIC_BYTES = 10
_COMPRESSED_READ_BYTES = 1 << 16
_XZ_PADDING_UNIT = 4
_ZIP_DIRECTORY_ENTRY_MAGIC = b"PK\x01\x02"


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Convert any error raised while opening or decompressing `name` to a CorpusError that names it."""
    try:
        yield
    except (GlovekitError, MemoryError):
        raise
    except (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
        raise CorpusError(f"{name} is truncated or damaged ({error}). Copy or download it again.") from error
    except Exception as error:
        # Each decompression library has exception types of its own.
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise CorpusError(f"Cannot read {name}: {cause}.") from error


def open_decompressed(file: IO[bytes], name: str) -> IO[bytes]:
    """Return the decompressed content of `file`, or `file` itself if it is seekable and not compressed.

    The magic number selects the format. Without one, a compression suffix in `name` means that the file is damaged.
    The caller keeps ownership of `file`.
    """
    magic = file.read(_MAGIC_BYTES)
    if file.seekable():
        file.seek(-len(magic), io.SEEK_CUR)
    else:
        file = io.BufferedReader(_PrefixedStream(magic, file))
    compression = next((key for key, pattern in _COMPRESSION_MAGIC.items() if pattern.match(magic)), None)
    if compression in ("bz2", "xz"):
        return io.BufferedReader(_MultiStreamReader(file, compression))
    if compression is not None:
        return cast(IO[bytes], xopen(file, "rb", threads=0, format=compression))
    if (suffix := PurePath(name).suffix.lower()) in COMPRESSION_SUFFIXES:
        raise CorpusError(
            f"{name} is damaged or not compressed: it does not start as a {suffix} file does. Copy or download it "
            f"again, or remove {suffix} from its name."
        )
    return file


@contextmanager
def open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain or compressed file. Errors raised in the block are translated as read errors."""
    with translate_read_errors(str(path)), path.open("rb") as file, open_decompressed(file, str(path)) as stream:
        yield stream


def open_output(path: Path) -> IO[bytes]:
    """Create a file, compressed with a checksum if `path` has a lowercase compression suffix."""
    if path.suffix == ".zst":
        # Zstandard is the one format whose checksum is optional.
        return cast(IO[bytes], zstd.open(path, "wb", options={zstd.CompressionParameter.checksum_flag: 1}))
    return xopen(path, "wb", threads=0)


def detect_container(head: bytes) -> str | None:
    """Describe the archive or compression format that the already decompressed `head` starts with, if any."""
    return next((description for description, magic in _CONTAINER_MAGIC.items() if magic.match(head)), None)


def list_zip_members(archive: zipfile.ZipFile) -> dict[zipfile.ZipInfo, tuple[str, ...]]:
    """Map each file in `archive` to the components of its path, after validating the central directory.

    The central directory has no checksum, so damage to it could otherwise hide members.
    """
    entries = archive.infolist()
    for entry in entries:
        # Opening an entry compares its name with the copy in its local header.
        archive.open(entry).close()
        if _ZIP_DIRECTORY_ENTRY_MAGIC in entry.comment:
            raise zipfile.BadZipFile(f"the directory entry of {entry.filename!r} overlaps the next entry")
    if unlisted_bytes := min((entry.header_offset for entry in entries), default=0):
        assert archive.fp is not None
        archive.fp.seek(0)
        if archive.fp.read(4) in ZIP_MAGIC:
            raise zipfile.BadZipFile(f"its first {unlisted_bytes:,} bytes belong to no listed member")
    return {
        entry: tuple(part for part in re.split(r"[/\\]", entry.filename) if part not in ("", ".", ".."))
        for entry in entries
        if not entry.filename.endswith(("/", "\\"))
    }


class _PrefixedStream(io.RawIOBase):
    """The bytes that were already read from a pipe, followed by the remainder of the pipe."""

    def __init__(self, prefix: bytes, file: IO[bytes]) -> None:
        self._prefix, self._file = prefix, file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data, self._prefix = self._prefix[: len(buffer)], self._prefix[len(buffer) :]
        data += self._file.read(len(buffer) - len(data))
        buffer[: len(data)] = data
        return len(data)


class _MultiStreamReader(io.RawIOBase):
    """Concatenated bzip2 or xz streams.

    The standard library's readers treat a damaged later stream, or xz's stream padding, as the end of the file.
    """

    def __init__(self, file: IO[bytes], compression: Compression) -> None:
        self._file, self._compression = file, compression
        self._decompressor = self._create_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = b""
        while len(buffer) and not data:
            if self._decompressor.eof:
                if not (compressed := self._read_next_stream_start()):
                    return 0
                self._decompressor = self._create_decompressor()
            elif not self._decompressor.needs_input:
                compressed = b""
            elif not (compressed := self._file.read(_COMPRESSED_READ_BYTES)):
                raise EOFError("the file ends inside a compressed stream")
            try:
                data = self._decompressor.decompress(compressed, len(buffer))
            except OSError as error:
                # bz2 reports invalid data as a plain OSError.
                raise EOFError(str(error)) from error
        buffer[: len(data)] = data
        return len(data)

    def _create_decompressor(self) -> bz2.BZ2Decompressor | lzma.LZMADecompressor:
        return bz2.BZ2Decompressor() if self._compression == "bz2" else lzma.LZMADecompressor(lzma.FORMAT_XZ)

    def _read_next_stream_start(self) -> bytes:
        """Return the first bytes after the finished stream and its padding, or b"" at the end of the file."""
        data, padding_bytes = self._decompressor.unused_data or self._file.read(_COMPRESSED_READ_BYTES), 0
        while self._compression == "xz" and data.startswith(b"\0"):
            stripped = data.lstrip(b"\0")
            padding_bytes += len(data) - len(stripped)
            data = stripped or self._file.read(_COMPRESSED_READ_BYTES)
        if padding_bytes % _XZ_PADDING_UNIT:
            raise lzma.LZMAError(f"{padding_bytes:,} bytes of stream padding are not a multiple of {_XZ_PADDING_UNIT}")
        return data
