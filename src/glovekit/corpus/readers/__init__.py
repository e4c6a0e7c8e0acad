"""The registry of corpus formats. To add one, write its module, register it here and name it in `CorpusFormat`."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from glovekit.corpus.readers import baskets, delimited, json_lines, parquet, plain_text
from glovekit.corpus.readers.stream import CorpusStream, TextSample
from glovekit.io.input_files import PARQUET_START


class Reader(NamedTuple):
    """How one format is detected and read."""

    read: Callable[[CorpusStream], Iterable[Any]]
    """Yields each document as a string, a list of tokens or a missing value. Malformed input raises CorpusError."""
    suffixes: tuple[str, ...] = ()
    magic: tuple[bytes, ...] = ()
    """The possible first bytes of a binary format."""
    matches_sample: Callable[[TextSample], bool] | None = None
    """Whether the start of a file is in this format."""
    streams_text: bool = False
    """If true, `read` instead yields chunks of text in which a line feed ends each document."""


READERS = {
    "text": Reader(plain_text.read_chunks, streams_text=True),
    "jsonl": Reader(
        json_lines.read_documents, (".jsonl", ".ndjson", ".json"), matches_sample=json_lines.matches_sample
    ),
    "csv": Reader(delimited.read_csv, (".csv",), matches_sample=delimited.matches_sample),
    "tsv": Reader(delimited.read_tsv, (".tsv",)),
    "baskets": Reader(baskets.read_documents),
    "parquet": Reader(parquet.read_documents, (".parquet",), magic=(PARQUET_START,)),
}
"""The reader of each `corpus_format`. Detection tries them in this order."""
