"""The built-in tokenizers.

A tokenizer rewrites text so that spaces separate its tokens, and preserves line feeds. No token contains a space, so
the encoder can tokenize each distinct field (a run of non-space characters) once instead of the entire corpus.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

Word = str | int

_ALPHANUMERIC = r"[\p{L}\p{N}]"
_WORD_CHARACTER = r"[\p{L}\p{N}\p{M}]"
_EMOJI = r"(?=\p{Emoji_Presentation}|\p{Extended_Pictographic}\uFE0F)\X"
_TOKEN = rf"""
    {_ALPHANUMERIC}{_WORD_CHARACTER}*
    (?: (?: ['\-] | _+ | [\u200c\u200d]+ | (?<=\d)\.(?=\d) ) {_WORD_CHARACTER}+ )*+  # don't e-mail new_york 3.14
    (?: (?<=\p{{L}}) \+\+ (?!\p{{L}}) | (?<=\b[cfCF]) \# (?!{_ALPHANUMERIC}) )?  # c++ c#
    | <unk> | {_EMOJI} | \n
"""
# Word processors and web pages insert these invisible characters, which must not create distinct words.
_INVISIBLE = "\u00ad\u200e\u200f\u2060\ufeff"
_LOOKALIKES = {"’": "'", "\u2010": "-", "\u2011": "-", **dict.fromkeys(_INVISIBLE, "")}

HAN_RANGES = (
    (0x3005, 0x3005),
    (0x3007, 0x3007),
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x323AF),
)
HAN = "".join(f"{chr(low)}-{chr(high)}" for low, high in HAN_RANGES)
"""The Chinese characters, as the body of a regular expression character class."""
MAX_HAN_RUN_LENGTH = 10_000
"""Unpunctuated Chinese is segmented in runs of this many characters, so that it can be streamed."""
# The segmenter creates a Python string per word. A small batch stays in the CPU cache, and holds the GIL only briefly.
_SEGMENTER_BATCH_CHARACTERS = 4096


@cache
def _compile_token_pattern() -> Any:
    # `re` supports neither combining marks nor Unicode properties. The import is lazy because few queries need it.
    import regex

    return regex.compile(_TOKEN, regex.VERBOSE)


def normalize(text: str) -> str:
    """Lowercase `text`, replace lookalike characters and convert it to NFC."""
    return normalize_characters(text.lower())


def normalize_characters(text: str) -> str:
    """Apply every step of `normalize` except lowercasing."""
    if text.isascii():
        return text
    for character, replacement in _LOOKALIKES.items():
        text = text.replace(character, replacement)
    return unicodedata.normalize("NFC", text)


def find_word_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and stop offsets of the words tokenizer's tokens in text that keeps its case."""
    return [match.span() for match in _compile_token_pattern().finditer(text)]


def _separate_words(text: str) -> str:
    return " ".join(_compile_token_pattern().findall(normalize(text), concurrent=False))


def segment_han_runs(runs: str) -> str:
    """Insert spaces between the words of `runs`, which has one run of Chinese characters per line."""
    import rjieba

    parts, start = [], 0
    while start < len(runs):
        stop = runs.find("\n", start + _SEGMENTER_BATCH_CHARACTERS) + 1 or len(runs)
        parts.append(" ".join(rjieba.cut(runs[start:stop])))
        start = stop
    return "".join(parts)


def _separate_chinese(text: str) -> str:
    # The segmenter gets only the Chinese characters, because it splits other scripts into single characters.
    parts = re.split(f"([{HAN}]{{1,{MAX_HAN_RUN_LENGTH}}})", text)
    if len(parts) > 1:
        parts[1::2] = segment_han_runs("\n".join(parts[1::2])).split("\n")
    return _separate_words(" ".join(parts))


@dataclass(frozen=True)
class Tokenizer:
    separate_tokens: Callable[[str], str]
    """Rewrites text so that spaces and tabs separate its tokens."""
    normalize: Callable[[str], str]
    """Returns the normalized form under which a single word is stored."""

    def __call__(self, text: str) -> list[str]:
        separated = self.separate_tokens(text).replace("\t", " ").replace("\r", " ").replace("\n", " ")
        return [token for token in separated.split(" ") if token]


TOKENIZERS = {
    "whitespace": Tokenizer(separate_tokens=str, normalize=str),
    "words": Tokenizer(_separate_words, normalize),
    "chinese": Tokenizer(_separate_chinese, normalize),
}
