"""Word similarity sets: two words and a rating per row."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from statistics import fmean, median
from typing import NamedTuple, Self

from glovekit.errors import FileFormatError
from glovekit.evaluation.tables import (
    NUMBERED_WORD_NAME,
    OTHER_MODELS_HINT,
    Row,
    Table,
    get_columns,
    get_modal_width,
    is_numbered_header,
    is_rated_pair,
)
from glovekit.io.delimited import INDEX_COLUMN_NAME, MISSING_VALUE, NUMBER, is_integer_sequence
from glovekit.runtime import progress

_SCORE_NAME = re.compile(r"mean|average|avg|score|gold|simlex|similarity|relatedness|rating|^sim$", re.IGNORECASE)
_DISPERSION_NAME = re.compile(r"(?<![a-z])(sd|std|stdev|var|variance|deviation|n|num|count)(?![a-z])", re.IGNORECASE)
_RATER_NAME = re.compile(r"(annotator|rater|judge|subject|participant|score|rating)[ _.#-]*\d{1,2}", re.IGNORECASE)
_TAGGED_WORD = re.compile(r"(.+)-[nvjar]")


@dataclass(frozen=True)
class SimilaritySet:
    items: list[Sequence[str]]
    """The two words of each pair."""
    ratings: list[float]
    skipped_lines: list[int]

    def remove_tags(self) -> Self | None:
        """Return a copy without part-of-speech suffixes if every word has one, like `sun-n` in MEN; else None."""
        if not all(_TAGGED_WORD.fullmatch(word) for pair in self.items for word in pair):
            return None
        return replace(self, items=[[word[:-2] for word in pair] for pair in self.items])


class PairLayout(NamedTuple):
    first_column: int
    second_column: int
    score_columns: Sequence[int]
    """The rating is the mean of these columns."""


def parse_word_pairs(table: Table, layout: PairLayout) -> SimilaritySet:
    """Parse rated pairs. Rows above the first pair are titles or a header; later invalid rows are errors."""
    # pandas writes an empty row as its index alone.
    has_index = min(layout.first_column, layout.second_column, *layout.score_columns) > 0
    rows = [row for row in table.rows if not (has_index and len(row.fields) == 1 and row.fields[0].isdecimal())]
    pairs: list[Sequence[str]] = [_get_fields(row, layout[:2]) for row in rows]
    scores = [_get_fields(row, layout.score_columns) for row in rows]
    ratings = [_parse_rating(fields) if all(pair) else None for pair, fields in zip(pairs, scores, strict=True)]
    # Skip a header that would otherwise parse as a pair, because its column names are numbers.
    first_item_index = next((index for index, row in enumerate(rows) if is_rated_pair(row.fields)), 0)
    labels = list(filter(None, rows[first_item_index].fields))
    has_numeric_header = _has_rater_numbers(labels) or is_numbered_header(labels, list(pairs[-1]))
    header_stop = first_item_index + 1 if has_numeric_header else 0
    start = next((index for index in range(header_stop, len(rows)) if ratings[index] is not None), None)
    if start is None:
        raise FileFormatError(
            f"No line of {table.name} has two words and a score in the expected columns. "
            "Specify their column numbers with `columns`."
        )
    if start > header_stop and _is_invalid_pair(rows[start - 1], pairs[start - 1], scores[start - 1][0]):
        start -= 1
    if None in ratings[start:]:
        raise table.create_row_error(rows[ratings.index(None, start)], "two words and a score")
    valid_ratings = [rating for rating in ratings[start:] if rating is not None]
    return SimilaritySet(pairs[start:], valid_ratings, table.list_skipped_lines(rows[:start]))


def _get_fields(row: Row, column_indices: Sequence[int]) -> list[str]:
    return [row.fields[index] if index < len(row.fields) else "" for index in column_indices]


def _parse_number(field: str) -> float | None:
    """Return the value of a finite number, or None."""
    field = unicodedata.normalize("NFKC", field).replace("\u2212", "-")
    value = float(field.replace(",", ".")) if NUMBER.fullmatch(field) else math.nan
    return value if math.isfinite(value) else None


def _parse_rating(fields: list[str]) -> float | None:
    """Return the mean of the scores that are present, or None if there is none or one is not a number."""
    scores = [_parse_number(field) for field in fields if field and not MISSING_VALUE.fullmatch(field)]
    return None if not scores or None in scores else fmean(score for score in scores if score is not None)


def _is_invalid_pair(row: Row, words: Sequence[str], score: str) -> bool:
    """Return whether the row above the first pair is a pair with a missing or invalid field, rather than a header."""
    if not all(words):
        return any(words) and _parse_number(score) is not None
    if _RATER_NAME.fullmatch(score) or (row.text.strip() == " ".join(row.fields) and len(row.fields) != 3):
        return False
    return not score[:1].isalpha() or bool(MISSING_VALUE.fullmatch(score) or NUMBER.fullmatch(score.split()[-1]))


def detect_pair_layout(table: Table) -> PairLayout:
    """Find the word and score columns from the header or, without one, from the values."""
    items = [row for row in table.rows if is_rated_pair(row.fields)]
    width = get_modal_width(items)
    columns = get_columns(items, width)
    header = _find_header(table.rows, items[0], width)
    numeric_columns = [index for index, column in enumerate(columns) if _is_numeric(column)]
    text_columns = [index for index, column in enumerate(columns) if index not in numeric_columns and any(column)]
    if width == 3:
        # A decimal comma, or a space in a word, would put another number in the score column.
        for row in items:
            if any(map(NUMBER.fullmatch, row.fields[3:4])) and row.fields is not header:
                raise table.create_row_error(row, "three fields, as on the other lines")
        if numeric_columns == [0] and header and INDEX_COLUMN_NAME.fullmatch(header[0]) and header[0].lower() != "rank":
            raise FileFormatError(f"{table.name} has a row index and two word columns, but no column of scores.")
        is_unambiguous = len(numeric_columns) == 1 < len(text_columns)
        return (
            PairLayout(text_columns[0], text_columns[1], numeric_columns) if is_unambiguous else PairLayout(0, 1, [2])
        )
    word_columns = [index for index, label in enumerate(header) if NUMBERED_WORD_NAME.fullmatch(label)]
    if len(word_columns) != 2:
        # The words precede the first numeric column that follows two text columns.
        stop = next((index for index in numeric_columns if len(text_columns) > 1 and index > text_columns[1]), width)
        word_columns = [index for index in text_columns if index < stop]
        if len(word_columns) > 2:
            word_columns = [index for index in word_columns if _contains_words(columns[index])]
    score_columns = (
        _find_score_columns(columns, header, numeric_columns, word_columns) if len(word_columns) == 2 else []
    )
    if not score_columns:
        raise FileFormatError(
            f"{table.name} has {width} columns, and those of the two words and the score are ambiguous. Specify their "
            "three numbers, counted from 1, with `columns`. For analogies, add a header such as "
            f"word1,word2,word3,target. If it contains vectors, {OTHER_MODELS_HINT}."
        )
    source = f"the mean of {len(score_columns)} rater columns" if len(score_columns) > 1 else score_columns[0] + 1
    progress.log_info(
        f"{PurePath(table.name).name}: words from columns {word_columns[0] + 1} and {word_columns[1] + 1}, "
        f"scores from {source}."
    )
    return PairLayout(word_columns[0], word_columns[1], score_columns)


def _find_header(rows: list[Row], first_item: Row, width: int) -> list[str]:
    """Return the column names, or an empty list. A header with numbers among its names is itself `first_item`."""
    preamble = rows[: rows.index(first_item)]
    if _has_rater_numbers(first_item.fields):
        preamble.append(first_item)
    for row in reversed(preamble):
        if len(row.fields) == width:
            return row.fields
        # R's write.table has no header field for the row names.
        if len(row.fields) == width - 1 > 2 and first_item.fields[0] == "1":
            return ["", *row.fields]
    return []


def _has_rater_numbers(fields: list[str]) -> bool:
    """Return whether the fields are a header that numbers its raters, such as `Word 1,Word 2,Human (mean),1,2,3`."""
    numbers = [field for field in fields if NUMBER.fullmatch(field)]
    is_named = sum(NUMBERED_WORD_NAME.fullmatch(field) is not None for field in fields) == 2 or any(
        map(_SCORE_NAME.search, fields[2:])
    )
    return is_named and len(numbers) > 1 and is_integer_sequence(numbers, [1])


def _find_score_columns(
    columns: Sequence[Sequence[str]], header: list[str], numeric_columns: list[int], word_columns: list[int]
) -> list[int]:
    """Return the score column or the raters' columns, or an empty list if the choice is ambiguous."""
    candidates = [index for index in numeric_columns if index not in word_columns]
    if header:
        rater_columns = [
            index for index in candidates if _RATER_NAME.fullmatch(header[index]) or header[index].isdecimal()
        ]
        named_columns = [
            index
            for index in candidates
            if index not in rater_columns
            and _SCORE_NAME.search(header[index])
            and not _DISPERSION_NAME.search(header[index])
        ]
        if named_columns or rater_columns:
            return named_columns[:1] or rater_columns
        candidates = [index for index in candidates if not INDEX_COLUMN_NAME.fullmatch(header[index])]
    later_columns = [index for index in candidates if index > word_columns[1]]
    earlier_columns = [
        index for index in candidates if index < word_columns[1] and not is_integer_sequence(columns[index])
    ]
    # Integers before the words may be identifiers, but decimals may be the scores.
    decimal_columns = [
        index for index in earlier_columns if any("." in field or "," in field for field in columns[index])
    ]
    if later_columns:
        return [] if decimal_columns else later_columns[:1]
    candidates = decimal_columns or earlier_columns
    return candidates if len(candidates) == 1 else []


def _is_numeric(column: Sequence[str]) -> bool:
    """Return whether most fields are valid scores. Unlike `is_numeric_column`, this accepts full-width digits."""
    return 2 * sum(_parse_number(field) is not None for field in column) > len(column)


def _contains_words(column: Sequence[str]) -> bool:
    """Return False for a column of labels, such as part-of-speech tags, or of sentences."""
    is_label = len(set(column)) <= min(12, 1 + len(column) / 5)
    return not is_label and median(len(field.split()) for field in column) < 5
