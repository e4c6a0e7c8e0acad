"""JSON Lines: an object, a string or a list of tokens on each line."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from glovekit.corpus.readers.columns import PLAIN_TEXT_HINT, select_field
from glovekit.corpus.readers.stream import CorpusStream, TextSample
from glovekit.errors import CorpusError

_DECODER = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'[\s\[]*\{\s*"[^"\n]*"\s*:')
_ARRAY_HINT = "JSON Lines has one complete record per line. Convert an array with `jq -c '.[]'`."


def read_documents(stream: CorpusStream) -> Iterator[Any]:
    records = _parse_records(stream.iter_lines(), stream.name)
    return select_field(records, stream.settings.column, stream.name, PLAIN_TEXT_HINT)


def matches_sample(sample: TextSample) -> bool:
    """Whether the first line starts an object or is a list of several tokens."""
    lines = sample.text.lstrip().split("\n")
    with suppress(ValueError, RecursionError):
        if _OBJECT_START.match(sample.text) or (lines[0].startswith("[") and len(json.loads(lines[0])) > 1):
            if sample.is_strict:
                for line in filter(str.strip, lines[:-1] if sample.is_truncated else lines):
                    _parse_line(line)
            return True
    return False


def _parse_line(line: str) -> Any:
    # Each of several concatenated files may start with a byte-order mark.
    return _DECODER.decode(line.removeprefix("\ufeff"))


def _parse_records(lines: Iterable[str], name: str) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        if line and not line.isspace():
            try:
                record = _parse_line(line)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise CorpusError(f"{name}, line {number}: invalid JSON ({cause}). {_ARRAY_HINT}") from None
            if type(record) is list and record and type(record[0]) is dict:
                raise CorpusError(f"{name}, line {number}: expected one record, but found an array. {_ARRAY_HINT}")
            yield record
