"""Plain text, in which a document is a line or a file of any length."""

from collections.abc import Iterator

from glovekit.corpus.readers.stream import CorpusStream
from glovekit.text.chunking import join_lines


def read_chunks(stream: CorpusStream) -> Iterator[str]:
    """Yield chunks of text in which a line feed ends each document."""
    yield from map(join_lines, stream.iter_text()) if stream.settings.document == "file" else stream.iter_text()
    yield "\n"
