"""The vocabulary: its words and counts, their order, and the validation of words that a user supplies."""

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glovekit.errors import SettingsError
from glovekit.runtime import progress
from glovekit.text.tokenizers import Word


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: list[Word]
    """Ordered by descending count and then by code point, unless they were supplied."""
    counts: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.words)


def choose_min_count(token_count: int) -> int:
    """Return the default `min_count`. It is lower for a very small corpus, in which most words are rare."""
    return 1 if token_count < 5_000 else 2 if token_count < 50_000 else 5


def rank_words(words: list[Word], counts: NDArray[Any]) -> NDArray[np.intp]:
    """Return the indices of `words` in vocabulary order. Among equal counts, integers precede strings."""
    is_string = np.fromiter(map(isinstance, words, repeat(str)), np.bool_, len(words))
    integers, strings = np.flatnonzero(~is_string).tolist(), np.flatnonzero(is_string).tolist()
    get_word: Any = words.__getitem__
    word_order = np.array(sorted(integers, key=get_word) + sorted(strings, key=get_word), np.intp)
    return word_order[np.argsort(-counts[word_order], kind="stable")]


def sort_words(words: Iterable[Any]) -> list[Word]:
    """Return the distinct words in ascending order, with integers before strings."""
    return sorted(set(map(convert_word, words)), key=lambda word: (isinstance(word, str), word))


def validate_words(words: Iterable[Any] | None, row_count: int) -> list[Word]:
    """Return a user's labels for the rows of a matrix as plain strings and integers. None selects the row indices."""
    if words is None:
        return list(range(row_count))
    if isinstance(words, Mapping):
        if set(words.values()) != set(range(len(words))):
            raise SettingsError("A dict of words must map each word to its row, counting from 0.")
        words = sorted(words, key=words.__getitem__)
    elif isinstance(words, str | set | frozenset) or not isinstance(words, Iterable):
        raise SettingsError(f"The words must be a list in the order of the rows, not a {type(words).__name__}.")
    labels = [word if type(word) is str else convert_word(word) for word in words]
    if len(labels) != row_count:
        raise SettingsError(f"There are {len(labels):,} words for {row_count:,} rows. Pass one word for each row.")
    if len(set(labels)) < row_count:
        raise SettingsError(f"{Counter(labels).most_common(1)[0][0]!r} labels several rows. Words must be distinct.")
    return labels


def order_words_by_row(word_to_row: Mapping[Any, Any], source_name: str) -> list[Word]:
    """Return the keys in the order of their values, which must be consecutive integers from 0 or from 1."""
    hint = "If the values are not rows, pass the words as a list."
    for word, row in word_to_row.items():
        if not isinstance(row, numbers.Integral):
            raise SettingsError(
                f"{source_name} must map each word to its row, but maps {word!r} to {row!r:.40}. {hint}"
            )
    words = sorted(word_to_row, key=word_to_row.__getitem__)
    first_row = int(bool(words) and word_to_row[words[0]] == 1)
    for expected_row, word in enumerate(words, first_row):
        if word_to_row[word] != expected_row:
            raise SettingsError(
                f"{source_name} must map words to consecutive rows from 0 or 1, but maps {word!r} to "
                f"{word_to_row[word]} where row {expected_row} is expected. {hint}"
            )
    if first_row:
        progress.log_info(f"{source_name} numbers its words from 1, so the word with value n gets row n - 1.")
    return words


def convert_word(word: object) -> Word:
    """Convert a string or an integer of any type, such as a NumPy scalar, to a plain str or int."""
    if isinstance(word, str):
        return str(word)
    if isinstance(word, numbers.Integral):
        return int(word)
    raise SettingsError(f"A word must be a string or an integer, not {word!r}.")
