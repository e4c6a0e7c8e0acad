"""Checking that the distinct tokens and the vocabulary fit in the memory budget, before they become Python objects."""

import os
from pathlib import Path

from glovekit.config import ResourceSettings, TextSettings
from glovekit.errors import TooLargeError
from glovekit.io.input_files import InputFile
from glovekit.io.paths import as_path
from glovekit.io.streams import READ_BYTES, translate_read_errors
from glovekit.planning import COUNTED_WORD_BYTES, InputSize, estimate_encoding_bytes
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace, format_budget
from glovekit.runtime.progress import format_bytes
from glovekit.storage.sizes import measure_stored

MIN_TABLE_BYTES = 32_000_000
"""The distinct tokens may use this much memory under any budget."""

# A source counts bytes as read before their tokens reach the table.
_READ_AHEAD_MARGIN = 1.25


def get_table_capacity(workspace: Workspace) -> float:
    """Return the maximum bytes of the table of distinct tokens, and of the words that are selected from it."""
    return max(MemoryFraction.TOKEN_TABLE * workspace.working_memory, MIN_TABLE_BYTES)


def measure_word_list(path: Path) -> InputSize:
    """Return the size of a file with one word per line. The mean length includes any count after the word."""
    line_count = byte_count = 0
    for name, stream in InputFile(path).iter_streams():
        with translate_read_errors(name):
            while chunk := stream.read(READ_BYTES):
                line_count += max(chunk.count(b"\n"), chunk.count(b"\r"))
                byte_count += len(chunk)
    return InputSize(line_count + 1, byte_count / (line_count + 1) - 1)


def check_vocabulary_file(settings: TextSettings, resources: ResourceSettings) -> None:
    """Raise TooLargeError if `settings.vocabulary` is the path of more words than the budget holds."""
    path = settings.vocabulary
    if isinstance(path, str | os.PathLike):
        # A pipe can be read only once, so it is checked after it has been read.
        size = measure_word_list(as_path(path)) if os.path.isfile(as_path(path)) else measure_stored(path)  # noqa: PTH113
        if size:
            check_supplied_vocabulary(size._replace(dim=0), Workspace(ResourceSettings(memory=resources.memory)))


def check_supplied_vocabulary(size: InputSize, workspace: Workspace) -> None:
    workspace.require_memory(
        workspace.resident_memory + size.estimate_bytes(COUNTED_WORD_BYTES),
        f"The {size.word_count:,} words of the supplied vocabulary",
        "Create a smaller one with `glovekit vocab --max-vocab`",
    )


def check_selected_vocabulary(size: InputSize, workspace: Workspace) -> None:
    """Raise TooLargeError if the words that are selected from a corpus do not fit in memory as Python strings."""
    required_bytes = estimate_encoding_bytes(size)
    table_bytes, capacity_bytes = MemoryFraction.TOKEN_TABLE * required_bytes, get_table_capacity(workspace)
    if table_bytes > capacity_bytes:
        raise workspace.create_memory_error(
            workspace.resident_memory + required_bytes,
            f"The {size.word_count:,} words of the text's vocabulary",
            f"Keep fewer words with `max_vocab={int(size.word_count * capacity_bytes / table_bytes)}`",
        )


def create_table_full_error(
    token_lengths: Array, fraction_read: float | None, settings: TextSettings, workspace: Workspace
) -> TooLargeError:
    """Create the error for a table that was full, with tokens of `token_lengths`, after `fraction_read` of a corpus."""
    required_bytes = 2 * get_table_capacity(workspace) / MemoryFraction.TOKEN_TABLE
    if settings.min_count == 1 and settings.max_vocab is None and len(token_lengths):
        size = InputSize(len(token_lengths), float(token_lengths.mean()))
        required_bytes = max(required_bytes, _READ_AHEAD_MARGIN * estimate_encoding_bytes(size))
    # In the worst case, the rest of the corpus has new tokens at the same rate.
    budget = format_budget(workspace.resident_memory + required_bytes / max(fraction_read or 0.5, 0.01))
    subject = f"The first {fraction_read:.0%} of the corpus" if fraction_read else "The corpus"
    return TooLargeError(
        f"{subject} has over {len(token_lengths):,} distinct tokens, which exceed the budget of "
        f"{format_bytes(workspace.memory)}. Set `memory={budget!r}`, or run `glovekit vocab` on a sample and pass "
        "its output as `vocabulary`, so that other tokens use no memory."
    )
