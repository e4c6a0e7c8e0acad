"""Baskets: CSV without a header, in which each row is a document and each field is a token."""

from collections.abc import Iterator
from itertools import chain, islice

from glovekit.corpus.readers.delimited import DELIMITERS, EXCEL_SEPARATOR_LINE, parse_rows
from glovekit.corpus.readers.stream import CorpusStream

_PROBED_LINE_COUNT = 1000


def read_documents(stream: CorpusStream) -> Iterator[list[str]]:
    lines = stream.iter_lines()
    head = list(islice(lines, _PROBED_LINE_COUNT))
    delimiter = max(DELIMITERS, key=lambda candidate: sum(candidate in line for line in head))
    if EXCEL_SEPARATOR_LINE.fullmatch(head[0]):
        delimiter, head[0] = head[0][-1], ""
    for _, row in parse_rows(chain(head, lines), stream.name, delimiter):
        yield list(filter(None, map(str.strip, row)))
