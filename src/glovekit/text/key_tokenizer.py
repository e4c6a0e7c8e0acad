"""Tokenizing by longest match against the keys (words) of vectors that record no tokenizer, such as vector files."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

from glovekit.text.tokenizers import HAN, find_word_spans, normalize, normalize_characters, segment_han_runs

_CACHE_SIZE = 1 << 16
_MAX_JOINED_SPANS = 8
_MAX_KEY_CHARACTERS = 20
_MAX_PHRASE_WORDS = 5
# The Penn Treebank's contractions, which the published GloVe vectors follow.
_CONTRACTION = re.compile(r"(.+?)(n't|'(?:s|re|ve|ll|d|m))", re.IGNORECASE)
_SEPARATOR = re.compile(r"([-_']+)")
_HAN_RUN = re.compile(f"[{HAN}]+")
# Chinese, Japanese, Thai, Lao, Burmese and Khmer.
_UNSPACED_RUN = re.compile(f"([{HAN}\u3041-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+)")
_CLAUSE_END = re.compile(r"(?<=[.,;:!?])\s")
_SENTENCE_PUNCTUATION = tuple(".,;:!?")


class KeyTokenizer:
    """Splits text into the longest units that are keys: `U.S.` is one token, and `doesn't` becomes `does`, `n't`.

    Each token is returned as the key that it matches or, if there is none, in lowercase. Punctuation is dropped.
    `rows` maps each key to its row. With `preserve_case`, a token that matches no key is not lowercased.
    """

    def __init__(self, rows: Mapping[Any, int], *, preserve_case: bool = False) -> None:
        self._normalize_unknown = normalize_characters if preserve_case else normalize
        self._rows, self._find_row = rows, rows.get
        self._split_field = lru_cache(_CACHE_SIZE)(lambda field: tuple(self._split_uncached_field(field)))

    def __call__(self, text: str) -> list[str]:
        if not self._phrase_starts:
            return self._split_text(text)
        return [token for clause in _CLAUSE_END.split(text) for token in self._join_phrases(self._split_text(clause))]

    @cached_property
    def _cased_keys(self) -> dict[str, str]:
        """The first key that is not lowercase, by its lowercase form."""
        keys = [key for key in self._rows if isinstance(key, str) and not key.islower()]
        return {normalize(key): key for key in reversed(keys)}

    @cached_property
    def _phrase_starts(self) -> set[str]:
        """The lowercase first word of each key that joins several with underscores."""
        return {key.partition("_")[0].lower() for key in self._rows if isinstance(key, str) and "_" in key[1:-1]}

    def find_key(self, word: str) -> str | None:
        """Return the key that equals `word`, or else its lowercase form, or else that form in any letter case."""
        if word in self._rows:
            return word
        normalized, lowercase = normalize_characters(word), normalize(word)
        return next(filter(self._rows.__contains__, (normalized, lowercase)), None) or self._cased_keys.get(lowercase)

    def _split_text(self, text: str) -> list[str]:
        return [token for field in text.split() for token in self._split_field(field)]

    def _split_uncached_field(self, field: str) -> Iterator[str]:
        """Tokenize a run of non-space characters."""
        is_word_like = len(set(field)) > 1 and not field.endswith(_SENTENCE_PUNCTUATION)
        if is_word_like and (key := self.find_key(field)):
            yield key
            return
        field = normalize_characters(field)
        spans, index = find_word_spans(field), 0
        while index < len(spans):
            start = spans[index][0]
            for last in reversed(range(index, min(index + _MAX_JOINED_SPANS, len(spans)))):
                if key := self._find_span_key(field, start, spans[last][1], is_joined=last > index):
                    yield key
                    index = last + 1
                    break
            else:
                yield from self._split_unknown_word(field[slice(*spans[index])])
                index += 1

    def _find_span_key(self, field: str, start: int, stop: int, *, is_joined: bool) -> str | None:
        """Return the key of `field[start:stop]`, including an adjacent marker or abbreviation period if it has one."""
        word, before, after = field[start:stop], field[start - 1 : start] if start else "", field[stop : stop + 1]
        if before in ("#", "@", "<") and (marked := self.find_key(before + word + (">" if before == "<" else ""))):
            return marked
        if before == "'" and _CONTRACTION.fullmatch(field[:stop]) and (suffix := self.find_key(before + word)):
            return suffix
        key, abbreviation = self.find_key(word), self.find_key(word + ".") if after == "." else None
        if key is None or abbreviation is None:
            return key or abbreviation
        # "sun." may be Sunday or end a sentence. Files list frequent keys first, so the earlier row is likelier.
        return abbreviation if is_joined else min(key, abbreviation, key=lambda form: self._find_row(form) or 0)

    def _split_word(self, word: str) -> Iterator[str]:
        if key := self.find_key(word):
            yield key
        elif word:
            yield from self._split_unknown_word(word)

    def _split_unknown_word(self, word: str) -> Iterator[str]:
        if len(parts := _UNSPACED_RUN.split(word)) > 1:
            for index, part in enumerate(parts):
                yield from self._segment_run(part) if index % 2 else self._split_word(part.strip("-_'"))
        elif len(word) <= 2 * _MAX_KEY_CHARACTERS and (contraction := _CONTRACTION.fullmatch(word)):
            stem, suffix = contraction.groups()
            yield from self._split_word(stem)
            yield self.find_key(suffix) or suffix.lower()
        else:
            parts = _SEPARATOR.split(word)
            for part, separator in zip(parts[::2], [*parts[1::2], ""], strict=True):
                # An elided article, as in l'eau, is often a key with its apostrophe.
                elided = self.find_key(part + separator) if separator == "'" else None
                if token := elided or self.find_key(part) or self._normalize_unknown(part):
                    yield token

    def _segment_run(self, run: str) -> Iterator[str]:
        """Segment Chinese by dictionary. Split other scripts, and segments that are not keys, by longest match."""
        is_chinese = _HAN_RUN.fullmatch(run) and self._find_row(run) is None
        for word in segment_han_runs(run).split() if is_chinese else [run]:
            start = 0
            while start < len(word):
                stops = range(min(start + _MAX_KEY_CHARACTERS, len(word)), start + 1, -1)
                stop = next((stop for stop in stops if self._find_row(word[start:stop]) is not None), start + 1)
                yield word[start:stop]
                start = stop

    def _join_phrases(self, tokens: list[str]) -> Iterator[str]:
        start = 0
        while start < len(tokens):
            max_stop = (
                min(start + _MAX_PHRASE_WORDS, len(tokens)) if tokens[start].lower() in self._phrase_starts else 0
            )
            phrases = ((self.find_key("_".join(tokens[start:stop])), stop) for stop in range(max_stop, start + 1, -1))
            token, start = next((phrase for phrase in phrases if phrase[0]), (tokens[start], start + 1))
            yield str(token)
