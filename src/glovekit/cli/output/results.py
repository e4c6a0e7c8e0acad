"""Results on standard output, as JSON, as tables, or as the confirmation of a saved file."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from glovekit.cli.options import OutputOptions
from glovekit.cli.output.messages import print_message
from glovekit.plotting.labels import escape_unprintable


def print_json(content: Any) -> None:
    print(json.dumps(_convert_named_tuples(content), allow_nan=False))


def _convert_named_tuples(content: Any) -> Any:
    """Replace named tuples with dicts, because `json` would write them as arrays without their field names."""
    if hasattr(content, "_asdict"):
        content = content._asdict()
    if isinstance(content, dict):
        return {key: _convert_named_tuples(value) for key, value in content.items()}
    return list(map(_convert_named_tuples, content)) if isinstance(content, list) else content


def print_table(rows: Iterable[Sequence[object]], alignments: str = "") -> None:
    """Print columns without truncating or wrapping. `alignments` has ">" at the index of each right-aligned column."""
    from rich.cells import cell_len

    table = [list(map(escape_unprintable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        fields = []
        for field, width, alignment in zip(row, widths, alignments.ljust(len(row)), strict=False):
            padding = " " * (width - cell_len(field))
            fields.append(padding + field if alignment == ">" else field + padding)
        print("  ".join(fields).rstrip())


def print_result(as_json: bool, json_content: Any, rows: Iterable[Sequence[object]], alignments: str = "") -> None:
    """Print a result as `json_content` or as the table `rows`."""
    if as_json:
        print_json(json_content)
    else:
        print_table(rows, alignments)


def print_confirmation(options: OutputOptions, json_content: Any, summary: str, *hints: str) -> None:
    """Report a saved output: `json_content` with --json, nothing with --quiet, and otherwise `summary` and `hints`."""
    if options.json:
        print_json(json_content)
    elif not options.quiet:
        print(escape_unprintable(summary), flush=True)
        for hint in hints:
            print_message(hint)
