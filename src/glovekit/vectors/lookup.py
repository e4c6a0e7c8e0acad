"""Mapping the words and texts of a query to rows of a vocabulary."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from glovekit.errors import QueryError, UnknownWordError, format_suggestions
from glovekit.text.chunking import CustomTokenizerAdapter
from glovekit.text.custom_tokenizer import AttachedTokenizer
from glovekit.text.preprocessing import Preprocessor
from glovekit.text.tokenizers import TOKENIZERS, Word, normalize

if TYPE_CHECKING:
    from glovekit.text.key_tokenizer import KeyTokenizer

_MAX_SUGGESTION_CANDIDATES = 50_000
# Building the hash index costs as much as about ten linear scans, so a single query does without it.
_MAX_LINEAR_SCANS = 8
SAMPLED_KEYS = 2_000
"""The number of leading keys from which the script and the letter case of a vocabulary are detected."""
# Lowercase vocabularies often have a few uppercase placeholders, such as UNK.
_MAX_CASED_FRACTION = 0.01
_WORD_TYPES = (str, int, np.integer)
# The first and last characters of a placeholder, such as <pad> or [CLS].
_PLACEHOLDER_DELIMITERS = ("<>", "[]")


def is_chinese_vocabulary(words: Sequence[Word]) -> bool:
    """Return whether most of the leading words start with a Han character."""
    sample = words[:SAMPLED_KEYS]
    return 2 * sum("\u4e00" <= str(word)[:1] <= "\u9fff" for word in sample) > len(sample)


def is_lowercase_vocabulary(words: Sequence[Word]) -> bool:
    """Return whether the keys were lowercased, in which case queries are lowercased too."""
    sample = [word for word in words[:SAMPLED_KEYS] if isinstance(word, str) and not word.startswith(("<", "["))]
    return sum(word != word.lower() for word in sample) <= _MAX_CASED_FRACTION * len(sample)


def get_case_settings(subset: Sequence[Word], is_lowercase: bool) -> dict[str, Any]:
    """Return the settings that record `is_lowercase` for a subset of a vocabulary, if its keys suggest otherwise."""
    return {} if is_lowercase_vocabulary(subset) == is_lowercase else {"lowercase_keys": is_lowercase}


def normalize_lowercase_key(word: str) -> str:
    """Return the key that a lowercase vocabulary has for a word, or for a phrase written with spaces."""
    key = normalize(word)
    return "_".join(parts) if " " in key and all(parts := key.split(" ")) else key


class WordIndex:
    """Looks up words in the vocabulary of a model or of counts, with the preprocessing that its corpus had."""

    def __init__(
        self,
        words: list[Word],
        settings: dict[str, Any],
        tokenizer: AttachedTokenizer | None = None,
        has_subwords: bool = False,
    ) -> None:
        self._words, self._settings, self._tokenizer = words, settings, tokenizer
        self._has_subwords, self._scan_count = has_subwords, 0

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached properties hold functions, which may not be picklable.
        return WordIndex, (self._words, self._settings, self._tokenizer, self._has_subwords)

    @cached_property
    def _rows(self) -> dict[Any, int]:
        rows = dict(zip(self._words, range(len(self._words)), strict=True))
        if len(rows) < len(self._words):
            duplicate = next(word for row, word in enumerate(self._words) if rows[word] != row)
            raise QueryError(f"{duplicate!r} labels several rows. Words must be distinct.")
        return rows

    @cached_property
    def is_chinese(self) -> bool:
        return is_chinese_vocabulary(self._words)

    @cached_property
    def preprocessor(self) -> Preprocessor:
        return Preprocessor.from_settings(self._settings, self._tokenizer.function if self._tokenizer else None)

    @cached_property
    def key_tokenizer(self) -> "KeyTokenizer":
        from glovekit.text.key_tokenizer import KeyTokenizer

        # The n-grams of a cased vocabulary are cased too.
        return KeyTokenizer(self._rows, preserve_case=self._has_subwords and not self._is_lowercase)

    @cached_property
    def _is_lowercase(self) -> bool:
        if self.preprocessor.tokenizer is not None:
            return False
        recorded = self._settings.get("lowercase_keys")
        return is_lowercase_vocabulary(self._words) if recorded is None else bool(recorded)

    def get_subset_settings(self, words: Sequence[Word]) -> dict[str, Any]:
        """Return the settings under which a subset of the words is looked up in the same way."""
        if self.preprocessor.tokenizer is not None:
            return self._settings
        return {**self._settings, **get_case_settings(words, self._is_lowercase)}

    def tokenize(self, text: str | Iterable[Word]) -> list[Any]:
        """Preprocess a text or its tokens like the corpus or, if the tokenizer is unknown, to match the keys."""
        tokenizer = self.preprocessor.tokenizer
        if not isinstance(text, str):
            tokens: Iterable[Any] = text
        elif tokenizer is None:
            tokens = self.key_tokenizer(text)
        elif tokenizer == "words" and (self._settings.get("keep_pretrained") or self.is_chinese):
            # This tokenizer did not produce the words kept from `init`, or those of pre-segmented Chinese.
            tokens = self.key_tokenizer(normalize(text))
        elif callable(tokenizer):
            tokens = CustomTokenizerAdapter(tokenizer).tokenize_document(text)
        else:
            tokens = TOKENIZERS[tokenizer](text)
        return self.preprocessor.apply_token_rules(list(map(_validate_word, tokens)))

    def find(self, word: object) -> int | None:
        """Return the row of the exact key, else of its normalized form, else None."""
        row = self._find_exact(_validate_word(word))
        if row is None and isinstance(word, str):
            return self._find_exact(self._normalize_word(word))
        return row

    def _normalize_word(self, word: str) -> str:
        return normalize_lowercase_key(word) if self._is_lowercase else self.preprocessor.normalize(word)

    def get_subword_key(self, word: object) -> str | None:
        """Return the normalized form whose n-grams represent an out-of-vocabulary word.

        Return None if its spelling does not indicate its meaning: for an integer, white space, a placeholder or a
        removed stop word.
        """
        return key if isinstance(word, str) and self._is_subword_key(key := self._normalize_word(word)) else None

    def _is_subword_key(self, key: str) -> bool:
        is_word = bool(key.strip()) and key[0] + key[-1] not in _PLACEHOLDER_DELIMITERS
        return is_word and key not in self.preprocessor.stop_words

    def find_rows_or_subword_keys(self, words: Iterable[object]) -> list[int | str | None]:
        """Return `find(word)` or else `get_subword_key(word)` for each word, normalizing it only once."""
        rows = self._rows
        results: list[int | str | None] = []
        for word in words:
            if not isinstance(word, str):
                results.append(self.find(word))
                continue
            key = word if word in rows else self._normalize_word(word)
            if (row := rows.get(key)) is not None:
                results.append(row)
            else:
                results.append(key if self._is_subword_key(key) else None)
        return results

    def _find_exact(self, key: Any) -> int | None:
        if self._scan_count >= _MAX_LINEAR_SCANS or not isinstance(key, str):
            return self._rows.get(key)
        self._scan_count += 1
        try:
            return self._words.index(key)
        except ValueError:
            return None

    def find_token(self, token: Word) -> int | None:
        """Like `find`, for a token of running text. Keys from a vector file match in any letter case."""
        row = self.find(token)
        has_external_keys = self.preprocessor.tokenizer is None or self._settings.get("keep_pretrained")
        if row is None and has_external_keys and isinstance(token, str):
            return self._rows.get(self.key_tokenizer.find_key(token))
        return row

    def get_row(self, word: object) -> int:
        """Like `find`, but raise UnknownWordError for an out-of-vocabulary word."""
        if (row := self.find(word)) is None:
            raise self.create_unknown_word_error(word)
        return row

    def create_unknown_word_error(self, word: object, detail: str = "") -> UnknownWordError:
        """Return the error for an out-of-vocabulary word. `detail` continues its first sentence."""
        key = word.item() if isinstance(word, np.generic) else word
        return UnknownWordError(f"{key!r} is not in the vocabulary{detail}.{self._format_hint(key)}")

    def parse_keys(self, arguments: Iterable[Word]) -> list[Word]:
        """Convert command-line arguments to keys. Digits become an integer if only the integer is a key."""
        return list(map(self._parse_key, arguments))

    def _parse_key(self, word: Word) -> Word:
        is_unknown_number = isinstance(word, str) and word.removeprefix("-").isdecimal() and self.find(word) is None
        return int(word) if is_unknown_number and self.find(int(word)) is not None else word

    def _format_hint(self, word: object) -> str:
        """Return the likely reason why `word` is out of vocabulary, and similar words."""
        normalized = normalize(str(word))
        if normalized in self._rows:
            return format_suggestions(normalized, [normalized])
        if not self.preprocessor.stop_words.isdisjoint((word, normalized)):
            return " It was removed as a stop word."
        if isinstance(word, int) and not any(isinstance(key, int) for key in self._words):
            return " An integer is a key, never a row index. To select a row, use vectors.matrix[row]."
        min_count = self._settings.get("min_count") or 1
        count_hint = f" Words that occurred fewer than {min_count} times were removed." if min_count > 1 else ""
        if not isinstance(word, str):
            return count_hint
        frequent_keys = self._words[:_MAX_SUGGESTION_CANDIDATES]
        candidates = [key for key in frequent_keys if isinstance(key, str) and abs(len(key) - len(word)) < 3]
        # A transposition is a common typo, which difflib ranks below an insertion.
        characters = sorted(normalized)
        anagrams = [key for key in candidates if len(key) == len(characters) and sorted(key) == characters]
        return (format_suggestions(normalized, anagrams) or format_suggestions(normalized, candidates)) + count_hint


def _validate_word(word: object) -> object:
    if not isinstance(word, _WORD_TYPES):
        raise QueryError(f"A word must be a string or an integer, not {type(word).__name__}.")
    return word
