"""The input of a format's detector and reader: a file that is plain, compressed or a member of a zip."""

import io
import zipfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from glovekit.errors import FileFormatError, MissingFileError
from glovekit.io.paths import is_documentation, is_ignored_name
from glovekit.io.streams import READ_BYTES, ZIP_MAGIC, list_zip_members, open_decompressed, translate_read_errors
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.vectors.formats.lines import LineChunks, reject_unsupported_format

_HEAD_BYTES = 1 << 16
_MAX_LISTED_MEMBERS = 12


class VectorBlock(NamedTuple):
    """Consecutive rows of a vector file: their words, and their float32 vectors."""

    words: list[Any]
    matrix: Array


class Source(ExitStack):
    """A path to read vectors from, such as vectors.txt.gz or glove.6B.zip/glove.6B.50d.txt.

    The file is opened on first use, so that a format which is itself a zip or a directory can read `path` instead.
    It is closed when the `with` block exits.
    """

    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        super().__init__()
        self.path, self.encoding = path, encoding
        self.name = str(path)
        """The name for messages. Opening a zip appends the name of the member."""

    @cached_property
    def stream(self) -> IO[bytes]:
        """The decompressed bytes of the file, of the zip member that `path` names, or of a zip's only data file."""
        file_path = next(filter(Path.is_file, self.path.parents), self.path)
        stage = self.enter_context(progress.track_stage("Loading", None, "bytes"))
        with translate_read_errors(self.name):
            file = self.enter_context(io.BufferedReader(_ProgressFile(file_path, stage)))
            stage.describe("", total=file_path.stat().st_size)
            stream: Any = file
            if file.peek().startswith(ZIP_MAGIC):
                if not file.seekable():
                    raise FileFormatError(f"{self.path} is a zip, which cannot be read from a pipe. Pass its path.")
                archive = self.enter_context(zipfile.ZipFile(file))
                member = _choose_member(archive, file_path, self.path)
                stage.describe("", total=member.compress_size)
                self.name, stream = f"{file_path}/{member.filename}", self.enter_context(archive.open(member))
            elif file_path != self.path:
                raise MissingFileError(f"{self.path} does not exist: {file_path} is neither a directory nor a zip.")
            stream = self.enter_context(open_decompressed(stream, self.name))
            return io.BufferedReader(stream, _HEAD_BYTES)

    @cached_property
    def head(self) -> bytes:
        """The leading bytes of `stream`, which remain unread."""
        stream: Any = self.stream
        with translate_read_errors(self.name):
            return bytes(stream.peek())

    @cached_property
    def lines(self) -> LineChunks:
        """The content as text. This consumes `stream`."""
        reject_unsupported_format(self.head, self.name)
        return LineChunks(self.stream, self.name, self.encoding)

    def read_chunk(self) -> bytes:
        """Return the next bytes of `stream`, or b"" at its end."""
        with translate_read_errors(self.name):
            return self.stream.read(READ_BYTES)


class _ProgressFile(io.FileIO):
    """A file that reports the bytes read as progress. Unlike polling `tell`, this works on a pipe."""

    def __init__(self, path: Path, stage: progress.Stage) -> None:
        super().__init__(path)
        self._stage = stage

    def readinto(self, buffer: Any, /) -> int:
        byte_count = super().readinto(buffer) or 0
        self._stage.advance(byte_count)
        return byte_count


def _choose_member(archive: zipfile.ZipFile, zip_path: Path, path: Path) -> zipfile.ZipInfo:
    """Return the member that `path` names below `zip_path` or, if the two are equal, the only data file."""
    path_parts = list_zip_members(archive)
    members = {"/".join(parts): member for member, parts in path_parts.items()}
    if len(members) < len(path_parts):
        raise FileFormatError(f"{zip_path} has several members with the same name. Extract the one to load.")
    requested_name = path.relative_to(zip_path).as_posix()
    if requested_name in members:
        return members[requested_name]
    names = [name for name in members if not (is_documentation(name) or any(map(is_ignored_name, name.split("/"))))]
    if not names:
        raise FileFormatError(f"{zip_path} contains no vector file.")
    if path == zip_path and len(names) == 1:
        return members[names[0]]
    listing = ", ".join(names[:_MAX_LISTED_MEMBERS]) + (", ..." if len(names) > _MAX_LISTED_MEMBERS else "")
    hint = f"contains {listing}. Append a member's name to the path, as in {zip_path}/{names[0]}"
    if path == zip_path:
        raise FileFormatError(f"{zip_path} {hint}")
    raise MissingFileError(f"There is no {requested_name} in {zip_path}, which {hint}")
