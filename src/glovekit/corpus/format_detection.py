"""Detecting the format of a corpus file from its name and first bytes, before a reader parses it."""

import io
from pathlib import Path

from glovekit.corpus.readers import READERS
from glovekit.corpus.readers.stream import HEAD_BYTES, CorpusStream, TextSample
from glovekit.io.streams import strip_compression_suffix

SAMPLE_CHARACTERS = 1 << 14


def detect_format(stream: CorpusStream) -> str:
    """Return a key of READERS, from a magic number, the `corpus_format` option, the suffix or else the content.

    The content overrides a .txt suffix only if the entire sample parses, or if `column` declares a table.
    """
    settings, suffix = stream.settings, strip_compression_suffix(Path(stream.name.lower())).suffix
    by_magic = [name for name, reader in READERS.items() if stream.head.startswith(reader.magic)]
    by_option = [] if settings.corpus_format == "auto" else [settings.corpus_format]
    by_suffix = [name for name, reader in READERS.items() if suffix in reader.suffixes]
    if declared := by_magic or by_option or by_suffix:
        return declared[0]
    text = _decode_head(stream.head, settings.encoding)
    is_truncated = len(stream.head) == HEAD_BYTES or len(text) == SAMPLE_CHARACTERS
    sample = TextSample(
        text.removeprefix("\ufeff"), is_truncated, is_strict=suffix == ".txt" and settings.column is None
    )
    by_content = (name for name, reader in READERS.items() if reader.matches_sample and reader.matches_sample(sample))
    return next(by_content, "text" if settings.column is None else "csv")


def _decode_head(head: bytes, encoding: str) -> str:
    """Decode leniently, because the reader reports invalid bytes with their line number."""
    try:
        return io.TextIOWrapper(io.BytesIO(head), encoding, errors="replace").read(SAMPLE_CHARACTERS)
    except UnicodeError:
        return ""
