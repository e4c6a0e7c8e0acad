"""An evaluation file as a table of delimited fields, and the row tests that the parsers of both kinds of set share."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import IO, NamedTuple, TypeVar

from glovekit.errors import FileFormatError
from glovekit.io.delimited import NUMBER, is_integer_sequence, split_fields
from glovekit.io.input_files import decode_stream

NUMBERED_WORD_NAME = re.compile(r"(?:word|term|w)[ _.-]?([1-4a-d])", re.IGNORECASE)
OTHER_MODELS_HINT = "pass a list of models, or run `glovekit evaluate MODEL --against OTHER`"

_MAX_CHARACTERS = 32_000_000
_SAMPLE_ROW_COUNT = 200
# A space comes last, because it also splits a line whose fields are separated by a comma and a space.
_DELIMITERS = "\t;,| "

_Item = TypeVar("_Item")


class Row(NamedTuple):
    line_number: int
    text: str
    fields: list[str]


class Table(NamedTuple):
    name: str
    rows: list[Row]
    """The lines that are neither empty nor comments."""
    delimiter: str
    comment_lines: list[int]

    def create_row_error(self, row: Row, expected: str) -> FileFormatError:
        return FileFormatError(
            f"{self.name}, line {row.line_number}: expected {expected}, and found {row.text.strip()[:60]!r}. "
            "Correct the line, or begin it with # to skip it."
        )

    def list_skipped_lines(self, skipped_rows: list[Row]) -> list[int]:
        """Return the line numbers of the comments and of `skipped_rows`, in order."""
        return sorted(self.comment_lines + [row.line_number for row in skipped_rows])


def read_table(stream: IO[bytes], name: str, encoding: str) -> Table:
    """Decode a file, detect its delimiter and split its lines into fields."""
    text = ""
    for chunk in decode_stream(stream, name, encoding):
        text += chunk
        if len(text) > _MAX_CHARACTERS:
            raise FileFormatError(
                f"{name} has over {_MAX_CHARACTERS:,} characters, too many for an evaluation set. "
                f"If it contains vectors, {OTHER_MODELS_HINT}."
            )
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    comment_lines = [number for number, line in lines.items() if line.lstrip(' "').startswith("#")]
    for number in comment_lines:
        del lines[number]
    sample = sample_rows(list(lines.values()))
    delimiter = max(_DELIMITERS, key=lambda delimiter: _score_delimiter(sample, delimiter))
    rows = [Row(number, line, fields) for number, line in lines.items() if (fields := _split_line(line, delimiter))]
    return Table(name, rows, delimiter, comment_lines)


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Return the number of lines that split into a possible item, and the number that split at all."""
    rows = [_split_line(line, delimiter) for line in lines]
    item_count = sum(is_four_words(fields) or is_rated_pair(fields) or len(fields) in (5, 6) for fields in rows)
    return item_count, sum(len(fields) > 1 for fields in rows)


def _split_line(line: str, delimiter: str) -> list[str]:
    """Return the stripped fields of a line, without trailing empty fields."""
    if delimiter == " ":
        line = line.replace("\t", " ").replace("\u3000", " ").replace("\u00a0", " ").strip()
    fields = [field.strip() for field in split_fields(line, delimiter)]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def sample_rows(rows: list[_Item]) -> list[_Item]:
    """Return a sample for format detection. It starts in the middle, so that titles do not affect it."""
    return rows[len(rows) // 2 :][:_SAMPLE_ROW_COUNT]


def is_rated_pair(fields: list[str]) -> bool:
    """Return whether the fields could be two words and a score."""
    return len(fields) > 2 and any(map(NUMBER.fullmatch, fields))


def is_four_words(fields: list[str]) -> bool:
    """Return whether the fields are four words or four integer keys."""
    return (
        len(fields) == 4 and all(fields) and (all(map(str.isdecimal, fields)) or not any(map(NUMBER.fullmatch, fields)))
    )


def is_numbered_header(fields: list[str], last_fields: list[str]) -> bool:
    """Return whether `fields` are pandas' default column labels. Above integer keys, the same row is an item."""
    return is_integer_sequence(fields, [0]) and not all(map(str.isdecimal, last_fields[:2]))


def get_modal_width(rows: Sequence[Row]) -> int:
    """Return the most frequent number of fields. A tie goes to the later rows, since titles come first."""
    return Counter(len(row.fields) for row in reversed(rows)).most_common(1)[0][0]


def get_columns(rows: Sequence[Row], width: int) -> list[tuple[str, ...]]:
    """Return the columns of the rows that have `width` fields."""
    return list(zip(*(row.fields for row in rows if len(row.fields) == width), strict=True))
