"""Analogy sets: four words per row, or the word pairs of one relation, as in BATS."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import PurePath
from typing import NamedTuple

from glovekit.errors import FileFormatError
from glovekit.evaluation.tables import (
    NUMBERED_WORD_NAME,
    Row,
    Table,
    get_columns,
    get_modal_width,
    is_four_words,
    is_numbered_header,
    is_rated_pair,
    sample_rows,
)
from glovekit.io.delimited import INDEX_COLUMN_NAME, is_numeric_column
from glovekit.runtime import progress

_MAX_RELATION_PAIRS = 1_000
_MAX_PREAMBLE_ROWS = 10
_MAX_LITERAL_SLASH_FRACTION = 0.02
_ANSWER_NAME = re.compile(r"(answer|expected|target|gold|correct|solution)([ _-]?(word|answer))?", re.IGNORECASE)
_UNAMBIGUOUS_ANSWER_NAMES = ("answer", "expected", "target")
_SECTION_NAME = re.compile(r"(type|category|section|relation|group|class|label|task)(_?name)?", re.IGNORECASE)
_LETTER_NAME = re.compile(r"([a-d])(\*|'|_?star|_?prime)?", re.IGNORECASE)
_GENERIC_NAME = re.compile(r"(word|source|query|question|input|output|example|base|left|right)s?", re.IGNORECASE)
_SUFFIXED_NAME = re.compile(r"[^\W\d_]+([ _.-]?[0-4]|[ _][a-d])", re.IGNORECASE)


@dataclass(frozen=True)
class AnalogySet:
    items: list[Sequence[str]]
    """Each question a : b :: c : ?, as a, b and c followed by one or more accepted answers."""
    sections: list[str]
    """The section of each question."""
    skipped_lines: list[int]


class AnalogyLayout(NamedTuple):
    """The columns of a table of analogies. `word_columns` are those of a, b, c and the answer."""

    width: int = 4
    word_columns: Sequence[int] = (0, 1, 2, 3)
    section_column: int | None = None
    header: Row | None = None


def _get_section_name(row: Row) -> str | None:
    """Return the name in a row such as ": family", unless the row is an item whose first word is a colon."""
    if not row.fields[0].startswith(":") or is_four_words(row.fields) or is_rated_pair(row.fields):
        return None
    return " ".join(row.fields)[1:].strip()


def detect_analogy_layout(rows: list[Row]) -> AnalogyLayout | None:
    """Return the columns of a set with four words per row, or None if the rows are another kind of set."""
    items = [row for row in rows if _get_section_name(row) is None]
    if not items:
        return None
    has_sections, sample = len(items) < len(rows), sample_rows(items)
    width = get_modal_width(sample)
    for row in rows[:_MAX_PREAMBLE_ROWS]:
        if _get_section_name(row) is not None:
            break
        if layout := _parse_header(row, width, sample):
            return layout
        if len(row.fields) == width and not row.text.lstrip(' "').startswith("//"):
            break
    if width > 4 and (layout := _infer_wide_layout(items, width)):
        return layout
    four_word_count = sum(is_four_words(row.fields) for row in sample)
    rated_count = sum(is_rated_pair(row.fields) and not is_four_words(row.fields) for row in sample)
    return AnalogyLayout() if has_sections or four_word_count > max(rated_count, len(sample) / 4) else None


def _parse_header(row: Row, width: int, sample: list[Row]) -> AnalogyLayout | None:
    """Return the layout if `row` names four word columns."""
    names = row.fields
    if len(names) == width - 1:
        # A row index has no name: R's write.table omits the field, and a trailing empty field is not kept.
        last_fields = sample[-1].fields
        names = ["", *names] if last_fields[0].isdecimal() else [*names, ""] if last_fields[-1].isdecimal() else names
    if len(names) != width or width < 4:
        return None
    data_rows = [other for other in sample if other is not row]
    columns = get_columns(data_rows, width)
    section_column = next((index for index, name in enumerate(names) if _SECTION_NAME.fullmatch(name)), None)
    candidates = [
        index
        for index, name in enumerate(names)
        if width == 4 or not (index == section_column or INDEX_COLUMN_NAME.fullmatch(name))
    ]
    if len(candidates) > 4:
        candidates = [index for index in candidates if _is_word_column_name(names[index])]
    word_names = [names[index] for index in candidates]
    if len(word_names) != 4:
        return None
    numeric_count = sum(is_numeric_column(columns[index]) for index in candidates) if columns else 0
    if 0 < numeric_count < 4:
        return None
    # Names such as country1, capital1 are a header only if the words below them have no such suffixes.
    has_suffixes = sum(_SUFFIXED_NAME.fullmatch(name) is not None for name in word_names) >= 3 and not any(
        sum(_SUFFIXED_NAME.match(field) is not None and field[-1].isdecimal() for field in other.fields) >= 3
        for other in data_rows
    )
    is_header = (
        all(map(_is_word_column_name, word_names))
        or (has_suffixes and bool(data_rows))
        or (
            word_names[3].lower() in _UNAMBIGUOUS_ANSWER_NAMES
            and not any(word_names[3] in column for column in columns)
        )
        or " ".join(word_names).lower() == "first second third fourth"
        or (width > 4 and not names[0] and any(other.fields[0] for other in data_rows))
        or (width > 4 and section_column is not None and not any(names[section_column] in column for column in columns))
        or (not numeric_count and is_numbered_header(word_names, sample[-1].fields))
    )
    if not is_header or any(map(_SECTION_NAME.fullmatch, word_names)):
        return None
    word_columns = [candidates[index] for index in _sort_word_names(word_names)]
    return AnalogyLayout(width, word_columns, section_column if width > 4 else None, row)


def _is_word_column_name(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (NUMBERED_WORD_NAME, _LETTER_NAME, _ANSWER_NAME, _GENERIC_NAME))


def _sort_word_names(names: list[str]) -> list[int]:
    """Return the indices of a, b, c and the answer among four column names."""
    # The sort key is a name's number or letter, "~" (which sorts last) for an answer, and "" for any other name.
    keys = []
    for name in names:
        if match := NUMBERED_WORD_NAME.fullmatch(name) or _LETTER_NAME.fullmatch(name):
            keys.append(name[match.start(1) :].lower())
        else:
            keys.append("~" if _ANSWER_NAME.fullmatch(name) else "")
    # Unless the keys order all four columns, only a unique answer column is moved.
    if "" in keys or len(set(keys)) < 4:
        keys = ["~" if key == "~" and keys.count("~") == 1 else "" for key in keys]
    return sorted(range(4), key=keys.__getitem__)


def _infer_wide_layout(items: list[Row], width: int) -> AnalogyLayout | None:
    """Find four word columns beside a leading row index, a column of section names, or both."""
    columns = get_columns(items, width)
    if 2 * len(columns[0]) <= len(items):
        return None
    candidates = list(range(width))
    if not any(columns[0]) or (all(map(str.isdecimal, columns[0][1:])) and len(set(columns[0])) == len(columns[0])):
        del candidates[0]
    if len(candidates) not in (4, 5) or any(is_numeric_column(columns[index]) for index in candidates):
        return None
    section_column = None
    if len(candidates) == 5:
        # The section column has strictly the fewest distinct values, and they repeat.
        distinct_counts = {index: len(set(columns[index])) for index in candidates}
        section_column = min(candidates, key=distinct_counts.__getitem__)
        section_count = distinct_counts.pop(section_column)
        if section_count in distinct_counts.values() or 2 * section_count > len(columns[0]):
            return None
    return AnalogyLayout(width, [index for index in candidates if index != section_column], section_column)


def parse_analogies(table: Table, layout: AnalogyLayout) -> AnalogySet:
    """Parse rows of four words. Rows above the first question or section are titles; later invalid rows are errors."""
    questions: list[Sequence[str]] = []
    sections, section, skipped_rows = [], "", []
    header = layout.header
    for row in table.rows:
        words = [row.fields[index] for index in layout.word_columns if index < len(row.fields)]
        if (section_name := _get_section_name(row)) is not None:
            section = section_name
        elif header and (row.line_number <= header.line_number or row.fields == header.fields):
            skipped_rows.append(row)
        elif len(row.fields) <= layout.width and len(words) == 4 and all(words):
            if sum(len(word) > 3 and NUMBERED_WORD_NAME.fullmatch(word) is not None for word in words) > 1:
                raise table.create_row_error(
                    row, "the four words of an analogy, or a first row that names four word columns"
                )
            if layout.section_column is not None:
                section = "".join(row.fields[layout.section_column : layout.section_column + 1])
            questions.append(words)
            sections.append(section)
        elif questions or section or header:
            raise table.create_row_error(row, "the four words of an analogy")
        else:
            skipped_rows.append(row)
    if not questions:
        raise FileFormatError(f"{table.name} is not an evaluation set: it has a header or a section, but no analogies.")
    # A slash in a few answers is part of a word, such as km/h. In many, it separates alternatives, as in BATS.
    answers = {question[3] for question in questions}
    if sum("/" in answer for answer in answers) > max(1, _MAX_LITERAL_SLASH_FRACTION * len(answers)):
        questions = [[a, _split_alternatives(b)[0], c, *_split_alternatives(d)] for a, b, c, d in questions]
    return AnalogySet(questions, sections, table.list_skipped_lines(skipped_rows))


def _split_alternatives(field: str) -> list[str]:
    return [word for word in map(str.strip, field.split("/")) if word] or [field]


def is_relation(table: Table) -> bool:
    """Return whether the rows are word pairs of one relation, without scores."""
    pairs = [row.fields for row in table.rows if len(row.fields) == 2]
    # Two words separated by a space or a comma also occur in prose, so those delimiters need more evidence.
    if len(pairs) < (2 if table.delimiter == "\t" else 4) or 2 * len(pairs) <= len(table.rows):
        return False
    first_words, second_words = zip(*pairs, strict=True)
    has_numbers = is_numeric_column(first_words) or is_numeric_column(second_words)
    return not has_numbers and 2 * len(set(first_words)) > len(pairs)


def parse_relation(table: Table) -> AnalogySet:
    """Create one question from each ordered combination of two pairs. A slash separates alternative answers."""
    rows = table.rows
    start = next(index for index, row in enumerate(rows) if len(row.fields) == 2)
    if all(map(_is_word_column_name, rows[start].fields)) or rows[start].fields == ["0", "1"]:
        start += 1
    for row in rows[start:]:
        if len(row.fields) != 2 or not row.fields[0]:
            raise table.create_row_error(row, "a word and its answers")
    pairs = [(row.fields[0], _split_alternatives(row.fields[1])) for row in rows[start:]]
    if not 2 <= len(pairs) <= _MAX_RELATION_PAIRS:
        raise FileFormatError(
            f"{table.name} has {progress.format_quantity(len(pairs), 'word pair')} without scores, but an analogy "
            f"relation requires 2 to {_MAX_RELATION_PAIRS:,}. For word similarity, add a column of scores."
        )
    questions: list[Sequence[str]] = [[a, b[0], c, *answers] for (a, b), (c, answers) in permutations(pairs, 2)]
    progress.log_info(
        f"{PurePath(table.name).name}: {len(pairs):,} word pairs without scores give {len(questions):,} analogies."
    )
    return AnalogySet(questions, [""] * len(questions), table.list_skipped_lines(rows[:start]))
