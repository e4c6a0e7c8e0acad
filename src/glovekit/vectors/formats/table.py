"""Vector tables as pandas, R and spreadsheets write them: a word column, one column per dimension, optional header."""

import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from glovekit.errors import FileFormatError
from glovekit.io.delimited import (
    COUNT_COLUMN_NAME,
    INDEX_COLUMN_NAME,
    MISSING_VALUE,
    NUMBER,
    WORD_COLUMN_NAME,
    is_integer_sequence,
    is_numeric_column,
    split_fields,
)
from glovekit.runtime.arrays import Array
from glovekit.vectors.formats.lines import HEADER, LineChunks, unwrap_chunk
from glovekit.vectors.formats.source import Source, VectorBlock

_INTEGER = re.compile(r"[-+]?\d+")
_KEY_COLUMN_NAME = re.compile(r"key|name|label|item|node|entity|text|feature", re.IGNORECASE)
_NUMBERED_NAME = re.compile(r"(\D*)\d+")
_ENDS_IN_SPACED_NUMBER = re.compile(rf"\S[ \t]+{NUMBER.pattern}\s*$", re.IGNORECASE)
# From this dimension on, a vector is implausible if its values are exactly 0, 1, 2, ... or 1, 2, 3, ...
_MIN_UNAMBIGUOUS_DIM = 5
_MAX_LINES_PER_RECORD = 8

_Row = tuple[str, str, int]
"""A word, its tab-separated values, and its line number."""


class _Layout(NamedTuple):
    delimiter: str
    has_header: bool
    column_count: int
    word_column: int
    value_columns: list[int]


def is_table(source: Source) -> bool:
    header = HEADER.fullmatch(source.lines.sample[0])
    # pandas labels two columns "0 1", which cannot be a word2vec header because it declares no rows.
    return (header is None or int(header[1]) == 0) and _detect_layout(source.lines) is not None


def _detect_layout(text: LineChunks) -> _Layout | None:
    """Return the layout of a table from its leading lines, or None if they are GloVe text or not vectors."""
    lines = [line[:-1].decode() for line in text.sample]
    for delimiter in "\t;, ":
        rows = [row for line in lines if (row := split_fields(line, delimiter))]
        if rows and (layout := _infer_layout(rows, delimiter, text.location)):
            return None if _is_glove_text(layout, lines) else layout
    return None


def _is_glove_text(layout: _Layout, lines: list[str]) -> bool:
    """Return whether a table is also valid GloVe text, whose reader is faster and keeps words verbatim."""
    if layout.delimiter in ";," or layout.has_header or layout.word_column:
        return False
    has_quoted_keys = len(lines) > 1 and all(re.match(r'".+"[ \t]', line) for line in lines)
    has_decimal_commas = layout.delimiter == "\t" and any("," in line.rpartition("\t")[2] for line in lines)
    return not (has_quoted_keys or has_decimal_commas)


def _infer_layout(rows: list[list[str]], delimiter: str, location: str) -> _Layout | None:
    """Return the layout of rows that were split at `delimiter`, or None if they are not a table."""
    column_count = Counter(map(len, rows[1:] or rows)).most_common(1)[0][0]
    columns = list(zip(*(row for row in rows[1:] or rows if len(row) == column_count), strict=True))
    numeric_columns = [index for index, column in enumerate(columns) if _is_value_column(column)]
    text_columns = [index for index, column in enumerate(columns) if index not in numeric_columns and any(column)]
    if column_count < 2 or not numeric_columns or len(text_columns) > len(numeric_columns):
        return None
    if all(_ENDS_IN_SPACED_NUMBER.search(field) for field in columns[-1]):
        # GloVe text whose keys contain the delimiter, such as 1,000.
        return None
    header = _find_header(rows[0], columns, numeric_columns, delimiter, location) if len(rows) > 1 else None
    if header is None and delimiter in " \t":
        # GloVe text may have spaces in its words, so only a leading row index or a trailing word makes it a table.
        has_row_index = len(rows) > 1 and is_integer_sequence([row[0] for row in rows])
        if delimiter == " " and text_columns != [0] and not (has_row_index and text_columns == [1]):
            return None
        if len(text_columns) != 1:
            return None
    named_columns = [index for index, label in enumerate(header or []) if WORD_COLUMN_NAME.fullmatch(label)]
    if len(named_columns) == 1 and (named_columns[0] in text_columns or not text_columns):
        text_columns = named_columns
    if len(text_columns) > 1:
        if header is None and len(rows) == 1:
            return None
        raise FileFormatError(
            f"{location}: columns {text_columns[0] + 1} and {text_columns[1] + 1} both contain text. "
            "Name the word column `word` in a header, or remove the other column."
        )
    word_column = text_columns[0] if text_columns else 0
    if not text_columns and not any(_INTEGER.fullmatch(key.strip()) for key in columns[word_column]):
        raise FileFormatError(f"{location}: the rows contain only numbers. Write the table with its word column.")
    value_columns = [
        index
        for index in numeric_columns
        if index > word_column or (index < word_column and not _is_row_index(index, columns, header, word_column))
    ]
    if not value_columns:
        return None
    if header is not None:
        _check_dimension_names([header[index] for index in value_columns], columns[word_column], location)
    return _Layout(delimiter, header is not None, column_count, word_column, value_columns)


def _is_value_column(column: Sequence[str]) -> bool:
    """Return whether a column is numeric. Missing values do not count, so that they are reported by line."""
    return is_numeric_column(
        [field for field in map(str.strip, column) if field and not MISSING_VALUE.fullmatch(field)]
    )


def _is_row_index(index: int, columns: Sequence[Sequence[str]], header: list[str] | None, word_column: int) -> bool:
    if header is not None and INDEX_COLUMN_NAME.fullmatch(header[index]):
        return True
    if index or not all(_INTEGER.fullmatch(field.strip()) for field in columns[0]):
        return False
    is_followed_by_word_and_values = word_column == 1 < len(columns) - 1
    has_decimal_values = not all(_INTEGER.fullmatch(field.strip()) for field in columns[1])
    return is_followed_by_word_and_values or (header is None and word_column > 1 and has_decimal_values)


def _find_header(
    first_row: list[str], columns: Sequence[Sequence[str]], numeric_columns: list[int], delimiter: str, location: str
) -> list[str] | None:
    """Return one name per column if `first_row` is a header, or None if it is data."""
    # R's write.table has no header field for the row names, and a leading space yields no field.
    is_short = len(first_row) == len(columns) - 1
    header = [""] * is_short + [field.strip() for field in first_row]
    labels = [header[index] for index in numeric_columns if index] if len(header) == len(columns) else []
    if not labels or any(not label or MISSING_VALUE.fullmatch(label) for label in labels[1:] or labels):
        return None
    key = header[0]
    if not key and delimiter != " " and all(map(NUMBER.fullmatch, labels)):
        # A spreadsheet may format the column numbers like the values below them, as in 1.0.
        integer_labels = [f"{float(label.replace(',', '.')):g}" for label in labels]
        if is_integer_sequence(integer_labels, [0]):
            return [*header[: -len(labels)], *integer_labels]
    patterns = (WORD_COLUMN_NAME, INDEX_COLUMN_NAME, _KEY_COLUMN_NAME)
    names = [label for index, label in enumerate(header) if index == 0 or index not in numeric_columns]
    has_known_name = any(pattern.fullmatch(label) for pattern in patterns for label in names)
    numbers = [label for label in labels if NUMBER.fullmatch(label)]
    if not numbers:
        # Without distinct names, this is a row of invalid values, such as #DIV/0! in every field.
        if len(set(labels)) < len(labels) or not all(re.search(r"[^\W\d]", label) for label in labels):
            return None
        is_title = delimiter == " " and (is_short or not has_known_name) and not _NUMBERED_NAME.fullmatch(labels[-1])
        return None if is_title and max(map(len, labels)) > 1 else header
    if not all(map(str.isdecimal, numbers)):
        return None
    counts_from_zero = is_integer_sequence(numbers, [0]) or (key == "0" and is_integer_sequence(numbers, [1]))
    is_long_sequence = len(numbers) >= _MIN_UNAMBIGUOUS_DIM and is_integer_sequence(numbers)
    has_decimal_rows = not any(
        _INTEGER.fullmatch(columns[index][0].strip()) for index in numeric_columns[-len(numbers) :]
    )
    if has_decimal_rows and is_long_sequence:
        return header
    if has_known_name:
        if delimiter == " " or is_short:
            return header if counts_from_zero and (has_decimal_rows or (is_short and len(numbers) > 2)) else None
        is_increasing = list(map(int, numbers)) == sorted(set(map(int, numbers)))
        return header if counts_from_zero or (has_decimal_rows and is_increasing) else None
    if delimiter == " " or not (
        counts_from_zero or (delimiter != "\t" and has_decimal_rows and is_integer_sequence(numbers))
    ):
        return None
    if counts_from_zero and has_decimal_rows and (len(numbers) > 2 or key == "0"):
        return header if key != "0" or not _INTEGER.fullmatch(columns[0][0].strip()) else None
    if is_long_sequence or (has_decimal_rows and len(numbers) > 1):
        raise FileFormatError(
            f"{location}: the row of {key!r:.40} may be a header of column numbers or a vector. If it is a header, "
            "name the first column `word`. If it is a vector, write its values with decimal points."
        )
    return None


def _check_dimension_names(labels: list[str], keys: Sequence[str], location: str) -> None:
    """Reject a table that has numeric columns other than dimensions, or that has one column per word."""
    prefixes = [match[1] if (match := _NUMBERED_NAME.fullmatch(label)) else None for label in labels]
    common_prefix, occurrences = Counter(prefixes).most_common(1)[0]
    has_numbered_names = common_prefix is not None and occurrences > 1
    has_row_numbers = all(map(str.isdecimal, keys)) and is_integer_sequence(keys)
    if has_row_numbers and prefixes.count(None) > max(1, len(labels) / 2) and not set("".join(labels)) <= set("xyzXYZ"):
        raise FileFormatError(
            f"{location}: the header has words such as {labels[0]!r:.40} and the rows are numbered. "
            "Transpose the table, so that each row is a word and its vector."
        )
    for label, prefix in zip(labels, prefixes, strict=True):
        is_metadata = len(label) > 1 and (COUNT_COLUMN_NAME.fullmatch(label) or INDEX_COLUMN_NAME.fullmatch(label))
        if is_metadata or (has_numbered_names and prefix != common_prefix):
            raise FileFormatError(
                f"{location}: the numeric column {label!r:.40} is not named like a dimension of the vectors. "
                "Remove it, or give all dimensions names of one form, such as d0, d1, d2."
            )


def read_table(source: Source) -> Generator[VectorBlock, None, None]:
    """Read a source that `is_table` accepts. A record is one line, or several if its word is quoted."""
    text, name, layout = source.lines, source.name, _detect_layout(source.lines)
    assert layout is not None
    line_number, is_header, record = text.first_line_number, layout.has_header, ""
    for chunk in chain([text.first_chunk], text.later_chunks):
        rows: list[_Row] = []
        error = None
        for line in unwrap_chunk(chunk).decode().split("\n")[:-1]:
            record, line_number = record + line, line_number + 1
            if record.strip(layout.delimiter + " \t") and not is_header:
                if fields := _split_record(record, layout):
                    rows.append((*fields, line_number - 1))
                elif record.count('"') % 2 and record.count("\n") < _MAX_LINES_PER_RECORD:
                    # A quoted word may contain line feeds.
                    record += "\n"
                    continue
                else:
                    error = _create_column_count_error(record, layout, name, line_number - 1)
                    break
            is_header, record = is_header and not record.strip(layout.delimiter + " \t"), ""
        yield from _parse_rows(rows, len(layout.value_columns), name)
        if error:
            raise error
    if record:
        raise _create_column_count_error(record, layout, name, line_number)


def _split_record(record: str, layout: _Layout) -> tuple[str, str] | None:
    """Return the word and the tab-separated values, or None if the record has the wrong number of fields."""
    delimiter, word_column = layout.delimiter, layout.word_column
    values_follow_word = layout.value_columns[0] > word_column and (
        len(layout.value_columns) == layout.column_count - word_column - 1
    )
    if values_follow_word and delimiter != " " and '"' not in record:
        # This avoids creating one string per value.
        record = record.rstrip(delimiter + " \t")
        if record.count(delimiter) != layout.column_count - 1:
            return None
        word, values = record.split(delimiter, word_column + 1)[-2:]
        return word.strip(" ") or word, values.replace(delimiter, "\t").replace(",", ".")
    fields = split_fields(record, delimiter)
    if len(fields) != layout.column_count:
        return None
    word, values = fields[word_column], "\t".join(map(fields.__getitem__, layout.value_columns))
    return word if '"' in record else word.strip(" ") or word, values.replace(",", ".")


def _create_column_count_error(record: str, layout: _Layout, name: str, last_line_number: int) -> FileFormatError:
    first_line, line_number = record.partition("\n")[0], last_line_number - record.count("\n")
    return FileFormatError(
        f"{name}, line {line_number}: expected {layout.column_count:,} fields separated by {layout.delimiter!r}, but "
        f"{first_line[:40]!r} has {len(split_fields(first_line, layout.delimiter)):,}. "
        "Quote a word that contains the delimiter, or delete the line."
    )


def _parse_rows(rows: list[_Row], dim: int, name: str) -> Iterator[VectorBlock]:
    """Yield the rows as one block or, to locate an invalid one, one at a time."""
    if rows and (matrix := _parse_values([values for _, values, _ in rows], dim)) is not None:
        yield VectorBlock([word for word, _, _ in rows], matrix)
        return
    for word, values, line_number in rows:
        if (matrix := _parse_values([values], dim)) is None:
            value = next((value for value in values.split("\t") if _parse_values([value], 1) is None), values)
            raise FileFormatError(
                f"{name}, line {line_number}: {value[:40]!r} in the vector of {word!r:.40} is not a finite float32 "
                "number. Correct the line, or delete it."
            )
        yield VectorBlock([word], matrix)


def _parse_values(value_lines: list[str], dim: int) -> Array | None:
    """Return the matrix, or None if a value is missing, not a number, or not finite."""
    if not all(map(str.strip, value_lines)):
        return None
    try:
        with np.errstate(over="ignore"):
            matrix = np.loadtxt(value_lines, delimiter="\t", comments=None, ndmin=2).astype(np.float32)
    except ValueError:
        return None
    return matrix if matrix.shape == (len(value_lines), dim) and np.isfinite(matrix).all() else None
