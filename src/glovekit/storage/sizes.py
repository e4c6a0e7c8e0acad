"""Measuring inputs without loading them, so that one which exceeds the memory budget is rejected first."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from glovekit.errors import TooLargeError
from glovekit.io.paths import as_path
from glovekit.planning import InputSize, SizeCheck
from glovekit.storage import ArtifactReader, is_artifact
from glovekit.storage.manifest import Kind

_VectorBlock = TypeVar("_VectorBlock", bound=tuple[Any, ...])

_BATCH_CHARACTERS = 1 << 18
# The quotes, comma and space around each word of a JSON list.
_JSON_DELIMITER_BYTES = 4
# The relative standard error of a distinct count is 1 / sqrt(_SKETCH_SIZE), or 0.4%.
_SKETCH_SIZE = 1 << 16
_SKETCH_MARGIN = 1.025


def measure_stored(source: object, kind: Kind | None = None) -> InputSize | None:
    """The size of a saved model or of saved counts, or None if `source` is not the path of such a directory."""
    if not isinstance(source, str | os.PathLike) or not is_artifact(as_path(source)):
        return None
    reader = ArtifactReader(source, kind)
    word_count, dim = reader.manifest.fields.get("words", 0), reader.manifest.fields.get("dim", 0)
    with reader.open_file("words") as file:
        mean_length = os.fstat(file.fileno()).st_size / max(word_count, 1) - _JSON_DELIMITER_BYTES
    return InputSize(word_count, mean_length, dim)


def read_word_batches(path: str | os.PathLike[str]) -> Iterator[list[Any]]:
    """Yield the words of a saved model or of saved counts in order, in batches of bounded size."""
    with ArtifactReader(path).open_file("words") as binary_file, io.TextIOWrapper(binary_file, "utf-8") as file:
        text = file.read(_BATCH_CHARACTERS)
        while chunk := file.read(_BATCH_CHARACTERS):
            try:
                batch, text = _split_word_list(text, len(text))
            except json.JSONDecodeError as error:
                # The last comma is inside a string, which starts at the error's position.
                batch, text = _split_word_list(text, error.pos)
            yield batch
            text += chunk
        yield json.loads(text)


def _split_word_list(text: str, stop: int) -> tuple[list[Any], str]:
    """Parse an incomplete JSON list up to its last comma before `stop`, and return the remainder as a list too."""
    end = text.rfind(",", 0, stop)
    return (json.loads(text[:end] + "]"), "[" + text[end + 1 :]) if end > 0 else ([], text)


def estimate_distinct_count(batches: Iterable[Sequence[object]]) -> int:
    """A close upper bound on the number of distinct words, from the smallest of their hashes (a KMV sketch)."""
    sketch = np.empty(0, np.uint64)
    for batch in batches:
        hashes = np.fromiter(map(hash, map(repr, batch)), np.int64, len(batch)).view(np.uint64)
        if len(sketch) == _SKETCH_SIZE:
            hashes = hashes[hashes < sketch[-1]]
        sketch = np.union1d(sketch, hashes)[:_SKETCH_SIZE]
    if len(sketch) < _SKETCH_SIZE:
        return len(sketch)
    return int(_SKETCH_MARGIN * _SKETCH_SIZE * 2**64 / int(sketch[-1]))


def check_blocks(blocks: Iterable[_VectorBlock], check_size: SizeCheck | None) -> Iterator[_VectorBlock]:
    """Yield the (words, matrix) blocks of a vector file for as long as their total passes `check_size`.

    The remaining blocks are then measured and discarded, so that the error reports the size of the entire file.
    """
    word_count, text_bytes = 0, 0.0
    error: TooLargeError | None = None
    for block in blocks:
        if check_size and block[0]:
            word_count += len(block[0])
            text_bytes += len(block[0]) * InputSize.from_words(block[0]).mean_word_length
            try:
                check_size(InputSize(word_count, text_bytes / word_count, block[1].shape[1]))
            except TooLargeError as latest_error:
                error = latest_error
        if error is None:
            yield block
    if error:
        raise error
