"""CSV and TSV with a header."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, product

from glovekit.corpus.readers.columns import PLAIN_TEXT_HINT, find_column, match_columns
from glovekit.corpus.readers.stream import MAX_ROW_CHARACTERS, CorpusStream, TextSample
from glovekit.errors import CorpusError

DELIMITERS = ",\t;|"
EXCEL_SEPARATOR_LINE = re.compile(f"sep=[{DELIMITERS}]")

_MAX_PREAMBLE_LINES = 20
_COLUMN_NAME = re.compile(r"[\w.:#-]*( [\w.:#-]+){0,2}")
# A first line without any of these names, such as milk,bread, is more likely a basket than a header.
_COMMON_COLUMN_NAME = re.compile(
    r"(\w+[_ ])?(id|text|title|content|body|label|review|sentence|comment|message|tweet|description|abstract|question"
    r"|url|date|文本|内容|正文|标题|评论|标签)\d?",
    re.IGNORECASE,
)
_MAX_ITEM_CHARACTERS = 40
"""A longer field is prose instead of a basket item."""
_PROBED_ROW_COUNT = 20


def read_csv(stream: CorpusStream, delimiters: str = DELIMITERS) -> Iterator[str | None]:
    """Yield the text column of each row. If several `delimiters` fit the header equally well, the first is used."""
    lines, name, column = stream.iter_lines(), stream.name, stream.settings.column
    head = list(islice(lines, _MAX_PREAMBLE_LINES))
    if not any(map(str.strip, head)):
        head.append(next(filter(str.strip, lines), ""))
        if not head[-1]:
            return
    header_index, delimiter, names = _find_header(head, column, delimiters)
    column_index = find_column(names, column, name, PLAIN_TEXT_HINT)
    body = chain(head[header_index + 1 :], lines)
    for line_number, row in parse_rows(body, name, delimiter, header_index + 2, len(names)):
        if len(row) > len(names) and any(map(str.strip, row[len(names) :])):
            raise CorpusError(
                f"{name}, line {line_number}: the row has {len(row)} fields, but the header has {len(names)}. A field "
                f"that contains {delimiter!r} must be in double quotes."
            )
        # Concatenated files repeat their header.
        if any(row) and (row != names or len(names) == 1):
            yield row[column_index] if column_index < len(row) else None


def read_tsv(stream: CorpusStream) -> Iterator[str | None]:
    return read_csv(stream, "\t,;|")


def matches_sample(sample: TextSample) -> bool:
    """Whether a header of short names precedes rows of equal width, and a name is common or a field is prose."""
    header, _, body = sample.text.lstrip().partition("\n")
    return any(_is_table(header, body, delimiter, sample) for delimiter in DELIMITERS if delimiter in header)


def _is_table(header: str, body: str, delimiter: str, sample: TextSample) -> bool:
    names = [name.strip('"') for name in header.split(delimiter, 1000)]
    if not all(map(_COLUMN_NAME.fullmatch, names)):
        return False
    rows = list(filter(None, csv.reader(io.StringIO(body), delimiter=delimiter)))
    has_header_width = [len(row) == len(names) for row in (rows[:-1] if sample.is_truncated else rows)]
    if sample.is_strict and not all(has_header_width):
        # As in `parse_rows`, a quotation mark in unquoted TSV does not join lines.
        lines = body.split("\n")[: -1 if sample.is_truncated else None]
        if delimiter != "\t" or any(line.count("\t") != len(names) - 1 for line in lines if line):
            return False
    if any(map(_COMMON_COLUMN_NAME.fullmatch, names)):
        return bool(rows) and all(has_header_width[:1])
    has_prose = any(len(field) > _MAX_ITEM_CHARACTERS for row in rows[:_PROBED_ROW_COUNT] for field in row)
    return has_prose and " " not in header and all(has_header_width[:_PROBED_ROW_COUNT])


def _find_header(head: list[str], column: str | None, delimiters: str) -> tuple[int, str, list[str]]:
    """Return the index, delimiter and fields of the first line that names `column`, or else of the first line."""
    candidates = []
    for (index, line), delimiter in product(enumerate(head), delimiters):
        with suppress(csv.Error):
            fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if any(fields) and not EXCEL_SEPARATOR_LINE.fullmatch(line):
                candidates.append((index, delimiter, fields))
    widths = {(index, delimiter): sum(map(bool, fields)) for index, delimiter, fields in candidates}
    headers = [
        (index, delimiter, fields)
        for index, delimiter, fields in candidates
        # A field of a data row may also equal `column`, but then the previous row is equally wide.
        if match_columns(fields, column) and widths.get((index - 1, delimiter), 0) < widths[index, delimiter]
    ]
    return min(headers or candidates, key=lambda header: (header[0], -len(header[2])), default=(0, ",", []))


def parse_rows(
    lines: Iterator[str], name: str, delimiter: str, line_number: int = 1, width: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of the first line of each row, and its fields. `width` is that of the header, if any."""
    # The limit is global to the process, and its default is less than the length of a long article.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    unread_lines: list[str] = []
    row_lines: list[str] = []

    def read_line() -> str | None:
        line = unread_lines.pop() if unread_lines else next(lines, None)
        if line is None:
            return None
        row_lines.append(line)
        return line + "\n"

    while True:
        reader = csv.reader(iter(read_line, None), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
        try:
            for row in reader:
                is_irregular = delimiter == "\t" and width > 1 and (len(row_lines) > 1 or len(row) != width)
                if is_irregular and all(line.count("\t") == width - 1 for line in row_lines):
                    # Two literal quotation marks were parsed as quoting, although each line is a complete row.
                    raise csv.Error
                yield line_number, row
                line_number += len(row_lines)
                row_lines.clear()
            return
        except csv.Error as error:
            if delimiter != "\t":
                raise CorpusError(
                    f"{name}, line {line_number}: unbalanced quotes ({error}). The file may be truncated. Inside a "
                    'quoted field, write a quotation mark as "".'
                ) from None
        # Most programs write TSV without quoting, so a quotation mark may be part of the text.
        yield line_number, row_lines[0].split("\t")
        line_number += 1
        unread_lines += reversed(row_lines[1:])
        row_lines.clear()
