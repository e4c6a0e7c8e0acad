"""Selecting the text column of a table or of a sequence of records."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

from glovekit.errors import CorpusError, format_suggestions

PLAIN_TEXT_HINT = " To read it as plain text, use `corpus_format='text'`."

_MAX_LISTED_COLUMNS = 20
# A record may omit a field, so the column is reported missing only if this many records lack it.
_MAX_PROBED_RECORDS = 1000


def match_columns(names: Iterable[Any], column: str | None) -> list[int]:
    """Return the indices of the names that equal `column`, or else that differ only in case or surrounding spaces."""
    if column is None:
        return []
    labels, folded = list(map(str, names)), column.strip().casefold()
    exact_matches = [index for index, label in enumerate(labels) if label == column]
    return exact_matches or [index for index, label in enumerate(labels) if label.strip().casefold() == folded]


def find_column(names: Iterable[Any], column: str | None, table_name: str, hint: str = "") -> int:
    """Return the index of `column`, or raise CorpusError with the `names` and, if `column` is None, the `hint`."""
    names = list(map(str, names))
    indices = match_columns(names, column)
    if len(indices) == 1:
        return indices[0]
    ellipsis = ", ..." if len(names) > _MAX_LISTED_COLUMNS else ""
    listed = ", ".join(repr(name[:30]) for name in names[:_MAX_LISTED_COLUMNS]) + ellipsis
    if column is None:
        raise CorpusError(
            f"{table_name} is a table with the columns {listed}. Select the text column with `column`.{hint}"
        )
    if indices:
        raise CorpusError(f"{table_name} has {len(indices)} columns named {column!r}. Rename all but one.")
    raise CorpusError(
        f"{table_name} has no column {column!r}. Its columns are {listed}.{format_suggestions(column, names)}"
    )


def select_field(records: Iterable[Any], column: str | None, table_name: str, hint: str = "") -> Iterator[Any]:
    """Yield the field `column` of each mapping, or None if it is absent. Without `column`, yield other records."""
    key: Any = None
    seen_keys: dict[Any, None] = {}
    for number, record in enumerate(records, 1):
        if not (type(record) is dict or isinstance(record, Mapping)):
            if column is not None and not isinstance(record, PathLike):
                raise CorpusError(f"{table_name}, record {number:,}: {record!r:.40} has no column {column!r}.")
            yield record
            continue
        if key is None:
            seen_keys.update(dict.fromkeys(record))
            if column is None or number > _MAX_PROBED_RECORDS or match_columns(record, column):
                key = list(seen_keys)[find_column(seen_keys, column, table_name, hint)]
        yield record.get(key)
    if key is None and seen_keys:
        # No record has the column, so this raises.
        find_column(seen_keys, column, table_name)
