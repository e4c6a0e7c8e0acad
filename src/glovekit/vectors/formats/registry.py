"""The table of vector formats, and the choice of one by content or by file extension."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from glovekit.errors import SettingsError, format_suggestions
from glovekit.io.streams import strip_compression_suffix
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.formats import fasttext, npz, projector, table, text, word2vec_binary
from glovekit.vectors.formats.destination import Destination
from glovekit.vectors.formats.source import Source, VectorBlock
from glovekit.vectors.formats.subword_model import SubwordModel
from glovekit.vectors.subwords import SubwordTable

ReadFunction = Callable[[Source], Generator[VectorBlock, None, None] | SubwordModel]
SubwordWriteFunction = Callable[[Destination, Sequence[Word], Array, Array, SubwordTable | None], list[Path]]


class VectorFormat(NamedTuple):
    name: str
    """The value of `format` that selects it for an export."""
    extension: str | None
    """The file extension that implies it for an export."""
    detect: Callable[[Source], bool] | None = None
    """Whether a source has this format. It must not consume the source's stream."""
    read: ReadFunction | None = None
    """Yields the rows in order. The rows before an invalid one come before the error, since they may be enough."""
    write: Callable[[Destination, Sequence[Word], Array], list[Path]] | None = None
    """Writes words and a finite, non-empty float32 matrix atomically, and returns the paths written."""
    is_directory: bool = False
    write_with_subwords: SubwordWriteFunction | None = None
    """Replaces `write` in a format that also stores the word counts and the n-grams."""


# A saved model holds more than words and a matrix, so WordVectors reads and writes it.
NATIVE_FORMAT = VectorFormat("glovekit", "", is_directory=True)

# Detection tries the formats in this order. Binary formats come first, since the text detectors decode the stream.
FORMATS = [
    VectorFormat("npz", ".npz", npz.is_npz, npz.read_npz, npz.write_npz),
    VectorFormat(
        "word2vec-binary", ".bin", word2vec_binary.is_binary, word2vec_binary.read_binary, word2vec_binary.write_binary
    ),
    VectorFormat(
        "fasttext", None, fasttext.is_fasttext, fasttext.read_fasttext, write_with_subwords=fasttext.write_fasttext
    ),
    VectorFormat("table", None, table.is_table, table.read_table),
    VectorFormat("word2vec", ".vec", text.has_header, text.read_text, text.write_word2vec),
    # This accepts any other file, and its reader explains why one is not a vector file.
    VectorFormat("glove", ".txt", lambda source: True, text.read_text, text.write_glove),
    VectorFormat("projector", ".tsv", write=projector.write_projector),
    NATIVE_FORMAT,
]


@contextmanager
def open_vectors(path: Path, encoding: str) -> Iterator[tuple[str, Iterator[VectorBlock] | SubwordModel]]:
    """Detect the format of a file, or of a directory that `is_vector_directory` accepts. Yield its name and rows."""
    with Source(path, encoding) as source:
        content = next(_iter_readers(source))(source)
        with nullcontext() if isinstance(content, SubwordModel) else closing(content):
            yield source.name, content


def is_vector_directory(path: Path) -> bool:
    return any(_iter_readers(Source(path)))


def _iter_readers(source: Source) -> Iterator[ReadFunction]:
    for entry in FORMATS:
        if entry.detect and entry.read and entry.is_directory == source.path.is_dir() and entry.detect(source):
            yield entry.read


def choose_format(
    path: Path, name: str | None, formats: Sequence[VectorFormat] | None = None, subject: str = "vectors"
) -> VectorFormat:
    """Return the export format `name`, or the one that `path` implies, from `formats` or the writable `FORMATS`."""
    formats = formats or [
        entry for entry in FORMATS if entry.write or entry.write_with_subwords or entry is NATIVE_FORMAT
    ]
    names = [entry.name for entry in formats]
    if name is None:
        # A directory cannot be compressed.
        extension = strip_compression_suffix(path).suffix or path.suffix
        name = next((entry.name for entry in formats if entry.extension == extension.lower()), None)
        if name is None:
            raise SettingsError(
                f"The extension of {path} implies no format for {subject}. Set `format` to one of {', '.join(names)}."
            )
    if not isinstance(name, str) or name not in names:
        hint = format_suggestions(str(name), names)
        raise SettingsError(f"`format` for {subject} must be one of {', '.join(names)}, not {name!r}.{hint}")
    return formats[names.index(name)]
