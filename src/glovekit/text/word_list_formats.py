"""Parsers for the formats of word lists: JSON, quoted lists in source code, tables, and lines with comments."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePath

from glovekit.errors import FileFormatError
from glovekit.io.delimited import (
    COUNT_COLUMN_NAME,
    INDEX_COLUMN_NAME,
    NUMBER,
    WORD_COLUMN_NAME,
    is_numeric_column,
    split_fields,
)
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import order_words_by_row
from glovekit.text.vocabulary_file import WORD_WITH_COUNT, split_lines

_STRUCTURED_SUFFIXES = {".csv", ".tsv", ".json", ".py", ".r", ".js", ".html", ".xml", ".rtf", ".pdf"}
# A tab before a score, or a right-aligned count as `uniq -c` prints it.
_ROW_WITH_NUMBER = re.compile(r"[^\t]+\t-?[\d.]+|(?=.{6}\d ) *\d+ \S+")
_SAMPLE_LINE_COUNT = 200
_MAX_PREAMBLE_ROWS = 5
_MARKUP_START = re.compile(r"\s*(<!doctype\s|<html[\s>]|<\?xml\s|\{\\rtf|%PDF-)", re.IGNORECASE)
_JSON_START = re.compile(r'\s*[\[{]\s*["\[{]')
_LIST_LITERAL_START = re.compile(r"""\s*([\w.]+\s*(=|<-)\s*)?(\w*[\[({]\s*)+("[^"\n]+"|'[^'\n]+')\s*[,:]""")
_SOURCE_TOKEN = re.compile(
    r'''"""(?P<block>(?s:.*?))"""\s*\.split\(\)'''
    r"""|u?(?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|“[^”\n]*”)"""
    r"|(?:#|//).*|^ *\[\d+\](?= )",
    re.MULTILINE,
)
# What remains of a list literal without its strings and comments: an optional assignment, constructors and brackets.
_LIST_SKELETON = re.compile(r"\s*+((\w+ )?[\w.]+\s*(=|<-))?(\s*+[\w.]++\()*+[\s,;\[\](){}]*+")
_LABEL_COLUMN_NAME = re.compile(r"lexicon|source|lang(uage)?|pos|tag|type|category|comment|notes?", re.IGNORECASE)
_PART_OF_SPEECH_TAG = re.compile(r"ADJ|ADP|ADV|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|VERB|CC|DT|IN|MD|PRP|RB|VB.?")
_DEFAULT_COLUMN_NAME = re.compile(r"0|x|V1|value")
_LINE_COMMENT = re.compile(r"(#+|\||//|;+|%|--)\s+\S|/\*.*\*/$|(#+|\||//)[^\s,]+,?\s+[^\s#]")
_TRAILING_COMMENT = re.compile(r"(?<=\S)\s+(#+|\||//)(\s+|$)|(?<=\w\w)[#|]\s+")
_UNSPACED_COMMENT = re.compile(r"([^\s#]\S*)\s+(#|\||//)[^\s,]+\s+[^\s#].*")
_BAR_SEPARATED_WORDS = re.compile(r"\w[^\s|]*(\s*\|\s*[^\s|]+){2,}")
_WORD_CHARACTER = re.compile(r"\w")
_MARKDOWN_FENCE = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_STOP_LIST_TITLE = re.compile(r"\bstop[ _-]?(words?|list)\b|停用词", re.IGNORECASE)
_STOP_LIST_PUNCTUATION = re.compile(
    r"""
    , | (?<=\w)[;，、；]+          # separators
    | (?<=\w)[|\#]\w.*            # a comment with no space before its marker
    """,
    re.VERBOSE,
)


def parse_word_list(text: str, name: str, *, strip_counts: bool) -> Sequence[Word]:
    """Return the entries of the file `name`: its lines, unless its extension, header or syntax declares a structure.

    No structure is inferred, because an entry can look like anything, such as `iphone 12` or `Paris, France`. With
    `strip_counts`, a file whose every line ends in an integer is always Stanford's vocab.txt.
    """
    if (words := _parse_declared_list(text, name)) is not None:
        return words
    entries = split_lines(text)
    counted_words = [match[1] for entry in entries if strip_counts and (match := WORD_WITH_COUNT.fullmatch(entry))]
    return counted_words if len(counted_words) == len(entries) else entries


def parse_stop_list(text: str, name: str, *, exact: bool) -> Sequence[Word]:
    """Return the words of a stop list, which may have comments, a title and an undeclared structure.

    With `exact`, punctuation in plain text is part of a word instead of a separator.
    """
    if fenced := _MARKDOWN_FENCE.fullmatch(text.strip()):
        text = fenced[1]
    if (words := _parse_structured_list(text, name)) is not None:
        return words
    lines = _remove_comments(text)
    if len(lines) == 1 and not exact and "," in lines[0]:
        lines = [lines[0].removeprefix("[").removesuffix("]")]
    rows = [(line if exact else _STOP_LIST_PUNCTUATION.sub(" ", line)).split() for line in lines]
    has_title = len(rows) > 1 and _STOP_LIST_TITLE.search(lines[0]) and all(len(row) <= 1 for row in rows[1:])
    return [word for row in (rows[1:] if has_title else rows) for word in row]


def _parse_structured_list(text: str, name: str) -> Sequence[Word] | None:
    """Return the words of JSON, a table or a list literal, or None if `text` is plain lines."""
    if _MARKUP_START.match(text):
        raise FileFormatError(f"{name} is an HTML, XML, RTF or PDF document, not a word list. Save it as plain text.")
    for parse in (_parse_json, _parse_table, _parse_list_literal):
        if (words := parse(text, name)) is not None:
            return words
    return None


def _parse_declared_list(text: str, name: str) -> Sequence[Word] | None:
    """Like `_parse_structured_list`, but only if a file extension, a header or exact syntax declares the structure."""
    lines = [line for line in text.split("\n") if line.strip(" \t")]
    has_header = any(
        _find_named_word_column(_split_row(line, delimiter)) is not None for line in lines[:1] for delimiter in "\t,;"
    )
    has_exact_syntax = _LIST_LITERAL_START.match(text) or text.lstrip()[:10].lower() == "<!doctype "
    has_structured_suffix = not _STRUCTURED_SUFFIXES.isdisjoint(PurePath(name.lower()).suffixes)
    if has_header or has_exact_syntax or has_structured_suffix or all(map(_ROW_WITH_NUMBER.fullmatch, lines)):
        return _parse_structured_list(text, name)
    return _parse_word_counts(lines) or _parse_json(text, name)


def _parse_json(text: str, name: str) -> list[Word] | None:
    if not _JSON_START.match(text):
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict) and all(isinstance(item, list) for item in value.values()):
        if len(value) > 1:
            raise FileFormatError(
                f"{name} contains {len(value):,} word lists, with keys such as {', '.join(list(value)[:5])}. "
                "Save one of them as a JSON array."
            )
        (value,) = value.values()
    if isinstance(value, dict):
        return order_words_by_row(value, name)
    for item in value:
        if not isinstance(item, Word):
            raise FileFormatError(f"{name}: expected a JSON array of words, but it contains {item!r:.40}.")
    return list(value)


def _parse_list_literal(text: str, name: str) -> list[str] | None:
    """Parse quoted words as Python, R or JavaScript source code has them, or as R prints them."""
    if not any(quote in text for quote in "\"'“"):
        return None
    skeleton = _SOURCE_TOKEN.sub("", text)
    is_balanced = sum(map(skeleton.count, "[({")) == sum(map(skeleton.count, "])}"))
    if not (is_balanced and _LIST_SKELETON.fullmatch(skeleton)):
        if _LIST_LITERAL_START.match(text):
            raise FileFormatError(
                f"{name} starts as a list of quoted words, but is truncated or contains other syntax. "
                "Save it as a JSON array, or with one word per line."
            )
        return None
    words: list[str] = []
    for token in _SOURCE_TOKEN.finditer(text):
        words += [_unquote_string(token["string"], name)] if token["string"] else (token["block"] or "").split()
    return list(filter(None, words)) or None


def _unquote_string(literal: str, name: str) -> str:
    try:
        return str(ast.literal_eval(literal)) if "\\" in literal else literal[1:-1]
    except (SyntaxError, ValueError):
        raise FileFormatError(f"{name}: the string {literal:.40} has an invalid escape sequence.") from None


def _parse_table(text: str, name: str) -> list[str] | None:
    """Return the word column of a table whose other columns are counts, row numbers or labels."""
    lines = [line for line in text.split("\n") if line.strip(" \t")]
    data_lines = [line for line in lines if not line.startswith("# ") or line[2:].isdecimal()]
    if words := _parse_word_counts(lines) or _parse_word_counts(data_lines):
        return words
    has_table_extension = not {".csv", ".tsv"}.isdisjoint(PurePath(name.lower()).suffixes)
    for delimiter in "\t,; ":
        sample = _split_rows(data_lines[:_SAMPLE_LINE_COUNT], delimiter)
        if layout := _find_word_column(sample, delimiter, has_table_extension):
            return _get_column(_split_rows(data_lines, delimiter), *layout)
    for delimiter in ",;" if has_table_extension else "":
        rows = _split_rows(data_lines, delimiter)
        if len(rows) > 1 and all(len(row) == 1 for row in rows) and _is_single_column_header(*rows[0], *rows[1]):
            return _get_column(rows, 0, 1)
    return None


def _parse_word_counts(lines: list[str]) -> list[str] | None:
    """Parse Stanford's vocab.txt, which has no quoting: any punctuation may be a word."""
    words = []
    for line in lines:
        match = WORD_WITH_COUNT.fullmatch(line.strip(" \t"))
        if match is None or "\t" in match[1]:
            return None
        words.append(match[1])
    is_csv = all(word.endswith((",", ";", '"')) for word in words)
    if is_csv or 2 * len(set(words)) <= len(words) or not _has_counts(lines):
        return None
    # pandas labels an unnamed column 0.
    return words[1:] if WORD_COLUMN_NAME.fullmatch(words[0]) and lines[0].split()[-1] == "0" else words


def _has_counts(lines: list[str]) -> bool:
    """Distinguish counts from a few entries that end in a number, such as `windows 7` and `apollo 11`."""
    if len(lines) > 2 or all("\t" in line for line in lines):
        return True
    return len(lines) == 2 and float(lines[0].split()[-1]) >= float(lines[1].split()[-1])


def _split_row(line: str, delimiter: str) -> list[str]:
    return [field.strip(" \t") for field in split_fields(line, delimiter)]


def _split_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    return [row for line in lines if (row := _split_row(line, delimiter))]


def _get_column(rows: list[list[str]], column_index: int, start: int) -> list[str]:
    return [row[column_index] for row in rows[start:] if len(row) > column_index and row[column_index]]


def _is_single_column_header(header: str, value: str) -> bool:
    return bool(
        WORD_COLUMN_NAME.fullmatch(header) or (_DEFAULT_COLUMN_NAME.fullmatch(header) and not value.isdecimal())
    )


def _find_word_column(rows: list[list[str]], delimiter: str, has_table_extension: bool) -> tuple[int, int] | None:
    """Return the index of the word column and of the first data row, or None if `rows` are not a table."""
    if len(rows) < 2:
        return None
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    if len(rows[0]) == width - 1 and rows[1][0] == "1" and not NUMBER.fullmatch(rows[0][0]):
        # R's write.table has no header field for the row names.
        rows = [["", *rows[0]], *rows[1:]]
    for row_index, row in enumerate(rows[:-1][:_MAX_PREAMBLE_ROWS]):
        if (column_index := _find_named_word_column(row)) is not None and (delimiter != " " or len(row) == width):
            return column_index, row_index + 1
    start = next(index for index, row in enumerate(rows) if len(row) == width)
    first_row, *other_rows = (row for row in rows[start:] if len(row) == width)
    if width < 2 or not other_rows or len(other_rows) + 1 < 0.8 * (len(rows) - start):
        return None
    columns = list(zip(*other_rows, strict=True))
    numeric = [index for index, column in enumerate(columns) if is_numeric_column(column)]
    if delimiter == " " and not (numeric and len(other_rows) > 1):
        return None
    candidates = [index for index, column in enumerate(columns) if index not in numeric and not _is_label(column)]
    named = [index for index, field in enumerate(first_row) if WORD_COLUMN_NAME.fullmatch(field)]
    if len(named) == 1 and (has_table_extension or candidates in ([], named)):
        return named[0], start + 1
    if len(candidates) != 1 or not _WORD_CHARACTER.search("".join(columns[candidates[0]])):
        return None
    has_header = any(not NUMBER.fullmatch(first_row[index]) for index in numeric) or (
        not numeric
        and not any(map(_PART_OF_SPEECH_TAG.fullmatch, first_row))
        and sum(field not in column for field, column in zip(first_row, columns, strict=True)) == width
    )
    # Without a numeric column or a header, rows of another width mean words separated by the delimiter.
    if not (numeric or has_header) and len(other_rows) + 1 < len(rows):
        return None
    return candidates[0], start + 1 if has_header else 0


def _find_named_word_column(row: list[str]) -> int | None:
    """Return the index of the word column if every field of `row` is a usual column name."""
    named = [index for index, field in enumerate(row) if WORD_COLUMN_NAME.fullmatch(field)]
    patterns = (WORD_COLUMN_NAME, INDEX_COLUMN_NAME, COUNT_COLUMN_NAME, _LABEL_COLUMN_NAME)
    is_header = len(row) > 1 and all(any(pattern.fullmatch(field) for pattern in patterns) for field in row)
    return named[0] if is_header and len(named) == 1 else None


def _is_label(column: Sequence[str]) -> bool:
    return not any(column) or 2 * len(set(column)) <= len(column) or all(map(_PART_OF_SPEECH_TAG.fullmatch, column))


def _remove_comments(text: str) -> list[str]:
    """Return the non-blank lines without comments. A `#` or `|` that is an entry of the list is kept."""
    lines = [line.strip(" \t") for line in text.split("\n")]
    bar_lines = [line for line in lines if "|" in line]
    if bar_lines and all(map(_BAR_SEPARATED_WORDS.fullmatch, bar_lines)):
        lines = [word.strip() for line in lines for word in line.split("|")]
    is_snowball = any(re.search(r"(^|\w\s+)\|\s+\w", line) for line in lines if "|" in line)
    entries: list[str] = []
    for marker, group in groupby(lines, key=lambda line: line[:1]):
        run = list(group)
        if marker == "|" and is_snowball:
            continue
        # A marker alone on a line is an entry, unless it is a blank line in a block of comments.
        is_comment_block = marker in "#/;%-" and any(map(_LINE_COMMENT.match, run))
        for line in run:
            if not (_LINE_COMMENT.match(line) or (is_comment_block and not line.strip(marker + "-=*"))):
                entries.append(_remove_trailing_comment(line, is_snowball))
    return list(filter(None, entries))


def _remove_trailing_comment(line: str, is_snowball: bool) -> str:
    if not ("#" in line or "|" in line or "//" in line):
        return line
    if is_snowball and "|" in line:
        line = line.partition("|")[0].rstrip(" \t")
    if match := _UNSPACED_COMMENT.fullmatch(line):
        return match[1]
    for match in _TRAILING_COMMENT.finditer(line):
        before, after = line[: match.start()], line[match.end() :]
        # Between other punctuation, as in `! " # $ %`, the marker is an entry.
        if _WORD_CHARACTER.search("".join(before.split()[-1:] + after.split()[:1])):
            return before
    return line
