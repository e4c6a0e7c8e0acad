"""The Embedding Projector's two files: tab-separated vectors, and metadata with one word per line."""

from collections.abc import Sequence
from pathlib import Path

from glovekit.io.atomic import check_companion_file, create_files
from glovekit.io.streams import open_input, strip_compression_suffix
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.formats.destination import Destination
from glovekit.vectors.formats.text import write_rows


def write_projector(destination: Destination, words: Sequence[Word], matrix: Array) -> list[Path]:
    path = destination.path
    metadata_path = strip_compression_suffix(path).with_suffix(".metadata.tsv")
    # Metadata with a single column must have no header.
    metadata = b"".join(_escape_blank_label(label) + b"\n" for label in destination.encode_words(words, "\t\r\n"))
    check_companion_file(path, metadata_path, metadata, lambda: _is_projector_export(path, metadata_path))
    with create_files(path, metadata_path, overwrite=destination.overwrite) as (vectors_file, metadata_file):
        metadata_file.write(metadata)
        write_rows(vectors_file, None, matrix, b"\t")
    return [path, metadata_path]


def _escape_blank_label(label: bytes) -> bytes:
    """The Projector skips a blank line, which would assign every later word to the wrong vector."""
    return label if label.decode().replace("\ufeff", "").strip() else ascii(label.decode()).encode()


def _is_projector_export(path: Path, metadata_path: Path) -> bool:
    """Return whether `metadata_path` has one single-column line for each line of `path`."""
    with open_input(path) as rows, open_input(metadata_path) as labels:
        has_columns = [b"\t" in label for label in labels]
        return not any(has_columns) and len(has_columns) == sum(1 for _ in rows)
