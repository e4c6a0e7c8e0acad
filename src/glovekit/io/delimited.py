"""Fields and column names of delimited text, shared by the readers of word lists, vector tables and evaluation sets."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress

WORD_COLUMN_NAME = re.compile(
    r"(stop[ _-]?)?words?|terms?|tokens?|lemmas?|vocab(ulary)?|(停用|单)?词[语汇]?", re.IGNORECASE
)
INDEX_COLUMN_NAME = re.compile(r"|unnamed: \d+|index|idx|id|row|rank|no\.?|#", re.IGNORECASE)
COUNT_COLUMN_NAME = re.compile(r"(word[ _]?)?(counts?|freq(uency)?)|n|词频", re.IGNORECASE)
MISSING_VALUE = re.compile(r"n/?a|nan|null|none|[-+]?inf(inity)?", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
"""A number with a decimal point or a decimal comma."""


def split_fields(line: str, delimiter: str) -> list[str]:
    """Split one line into unquoted fields, without trailing empty fields. A run of spaces is one delimiter."""
    fields = _split_quoted_fields(line, delimiter) if '"' in line else None
    if fields is None:
        fields = list(filter(None, line.split(" "))) if delimiter == " " else line.split(delimiter)
    while fields and not fields[-1].strip(" \t"):
        fields.pop()
    return fields


def _split_quoted_fields(line: str, delimiter: str) -> list[str] | None:
    """Return None if the quotation marks are not valid quoting, and so are part of a word."""
    # RFC 4180 doubles a quotation mark inside a field, whereas R's write.table escapes it with a backslash.
    for escape in (None, "\\"):
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=delimiter, escapechar=escape, skipinitialspace=True, strict=True))
    return None


def is_numeric_column(column: Sequence[str]) -> bool:
    """Return whether more than half of the fields are numbers."""
    return 2 * sum(NUMBER.fullmatch(field.strip()) is not None for field in column) > len(column)


def is_integer_sequence(fields: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    """Return whether the fields are consecutive integers from one of `starts`, like default row or column labels."""
    return any(all(field.strip() == str(index) for index, field in enumerate(fields, start)) for start in starts)
