"""The rows that `limit` and `words` select, from a saved model or while a vector file is streamed."""

import os
import warnings
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from glovekit.config import validate_integer
from glovekit.errors import FileFormatError, GlovekitWarning, SettingsError
from glovekit.io.paths import PathLike, as_path
from glovekit.planning import InputSize, SizeCheck
from glovekit.runtime.arrays import Array
from glovekit.runtime.progress import format_quantity, log_info
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import convert_word
from glovekit.vectors.formats.subword_model import SubwordModel
from glovekit.vectors.lookup import (
    SAMPLED_KEYS,
    WordIndex,
    get_case_settings,
    is_lowercase_vocabulary,
    normalize_lowercase_key,
)
from glovekit.vectors.pooling import estimate_frequencies
from glovekit.vectors.word_vectors import WordVectors


class RowSelection:
    """Among the first `limit` rows, those of `words`. None means no restriction."""

    def __init__(self, limit: int | None, words: Iterable[Word] | PathLike | None) -> None:
        self._limit = None if limit is None else validate_integer("limit", limit)
        self._words = frozenset() if words is None else _read_word_set(words)
        """Empty if every word is selected."""

    def select_from_vectors(self, vectors: WordVectors) -> WordVectors:
        """Return the selected rows, or `vectors` itself if there is no restriction. Words match as in a query."""
        if self._limit is None and not self._words:
            return vectors
        return vectors.select_rows(self._find_rows(vectors.lookup, len(vectors), "the model"))

    def select_from_subword_model(self, model: SubwordModel, name: str, check_size: SizeCheck | None) -> WordVectors:
        """Compute the vectors of the selected words of the file `name`. All of its n-grams are kept."""
        lookup, counts = WordIndex(model.words, {}), model.word_counts
        rows = np.array(self._find_rows(lookup, len(model.words), name), np.intp)
        words = [model.words[row] for row in rows.tolist()]
        if check_size:
            check_size(InputSize(len(words), InputSize.from_words(words).mean_word_length, model.dim))
        matrix, subwords = model.read_vectors(rows)
        return WordVectors.from_validated(
            words,
            matrix,
            settings=lookup.get_subset_settings(words),
            word_counts=counts[rows],
            word_frequencies=counts[rows] / max(counts.sum(), 1) if len(rows) < len(counts) else None,
            subwords=subwords,
        )

    def _find_rows(self, lookup: WordIndex, row_count: int, name: str) -> list[int]:
        """Return the selected rows of a vocabulary, in ascending order."""
        stop = min(row_count, self._limit or row_count)
        if not self._words:
            return list(range(stop))
        rows = [row for row in map(lookup.find, self._words) if row is not None and row < stop]
        self._report_matches(len(rows), name)
        return sorted(set(rows))

    def select_from_blocks(self, blocks: Iterable[tuple[list[Any], Array]], name: str) -> WordVectors:
        """Concatenate the selected rows of the file `name` in order, and stop reading once they are all found."""
        row_by_word: dict[Word, int] = {}
        duplicates: list[Word] = []
        leading_keys: list[Word] = []
        # A bytearray grows in place. Concatenating arrays at the end would need twice the memory.
        values, row_count = bytearray(), 0
        # Whether a lowercase key matches a requested word is known only after the leading keys have been read.
        lowercase_keys = {word: normalize_lowercase_key(word) for word in self._words if isinstance(word, str)}
        candidates, missing_words = self._words.union(lowercase_keys.values()), set(self._words)
        for block_words, block_matrix in blocks:
            stop = None if self._limit is None else self._limit - row_count
            keys, matrix = block_words[:stop], block_matrix[:stop]
            leading_keys += block_words[: SAMPLED_KEYS - len(leading_keys)]
            is_kept = []
            for row, key in enumerate(keys, row_count):
                is_candidate = not candidates or key in candidates
                is_kept.append(is_candidate and row_by_word.setdefault(key, row) == row)
                if is_candidate and not is_kept[-1]:
                    duplicates.append(key)
            row_count += len(keys)
            values += (matrix if all(is_kept) else matrix[is_kept]).tobytes()
            if missing_words:
                missing_words.difference_update(keys)
            if row_count == self._limit or (self._words and not missing_words):
                break
        if row_count == 0:
            raise FileFormatError(f"{name} contains no vectors.")
        if duplicates:
            warnings.warn(
                f"{name} has duplicate words, such as {duplicates[0]!r}. Kept the first row of each, and skipped "
                f"{format_quantity(len(duplicates), 'row')}.",
                GlovekitWarning,
                stacklevel=2,
            )
        words, matrix = list(row_by_word), np.frombuffer(values, np.float32).reshape(len(row_by_word), matrix.shape[1])
        is_lowercase, frequencies = is_lowercase_vocabulary(leading_keys), None
        if self._words:
            matches = [word for word in self._words if word in row_by_word]
            if is_lowercase:
                matches += [key for word, key in lowercase_keys.items() if word in missing_words and key in row_by_word]
            self._report_matches(len(matches), name)
            is_kept = list(map(set(matches).__contains__, words))
            words, matrix = list(compress(words, is_kept)), matrix if all(is_kept) else matrix[is_kept]
            # The ranks in the file, not in the subset, determine the frequencies.
            frequencies = estimate_frequencies(np.array([row_by_word[word] for word in words]))
        settings = get_case_settings(words, is_lowercase)
        return WordVectors.from_validated(words, matrix, settings=settings, word_frequencies=frequencies)

    def _report_matches(self, match_count: int, name: str) -> None:
        """Log how many of the requested words were found. Raise SettingsError if none was."""
        scope = name if self._limit is None else f"the first {format_quantity(self._limit, 'row')} of {name}"
        if match_count == 0:
            raise SettingsError(f"No word of `words` is in {scope}. Check their spelling and letter case.")
        log_info(f"Found {match_count:,} of {format_quantity(len(self._words), 'word')} in {scope}.")


def _read_word_set(words: Iterable[Word] | PathLike) -> frozenset[Word]:
    if isinstance(words, str | os.PathLike):
        from glovekit.text.word_lists import read_entries

        words = read_entries(as_path(words), "words", "utf-8")
    if not isinstance(words, Iterable):
        raise SettingsError(f"`words` must be a list of words, or a file with one word per line, not {words!r}.")
    if not (word_set := frozenset(map(convert_word, words))):
        raise SettingsError("`words` is empty. Omit it to keep every word.")
    return word_set
