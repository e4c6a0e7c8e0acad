"""glovekit's vocabulary file: a header, a word and its count on each line, and the settings as JSON.

The settings are on the last line, so that a truncated file is detected. The encoding is always UTF-8.
"""

import json
import re
from typing import IO, Any

from glovekit.errors import FileFormatError
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import Vocabulary

SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?#glovekit vocabulary \d")
"""Matches the first bytes of a vocabulary file of any version."""
WORD_WITH_COUNT = re.compile(r"(.+?)[ \t]+[0-9]+")

_HEADER_PREFIX = "#glovekit vocabulary "
_HEADER = f"{_HEADER_PREFIX}1"
_SETTINGS_PREFIX = "#settings "
_INTEGER = re.compile(r"-?[0-9]+")


def write_vocabulary_file(file: IO[bytes], vocabulary: Vocabulary, settings: dict[str, Any]) -> None:
    entries = zip(vocabulary.words, vocabulary.counts.tolist(), strict=True)
    file.write(f"{_HEADER}\n".encode())
    file.writelines(f"{_format_word(word)} {count}\n".encode() for word, count in entries)
    file.write(f"{_SETTINGS_PREFIX}{json.dumps(settings)}\n".encode())


def parse_vocabulary_file(text: str, name: str) -> tuple[list[Word], dict[str, Any]] | None:
    """Return the words and the settings of the file `name`, or None if `text` does not start with the header."""
    if not text.lstrip().startswith(_HEADER_PREFIX):
        return None
    header, *lines = split_lines(text)
    if header != _HEADER:
        raise FileFormatError(f"{name} was written by a newer version of glovekit. Upgrade to read it.")
    words, settings = [], None
    for line in lines:
        try:
            if line.startswith(_SETTINGS_PREFIX):
                settings = _parse_settings(line.removeprefix(_SETTINGS_PREFIX))
            else:
                words.append(_parse_word(match[1] if (match := WORD_WITH_COUNT.fullmatch(line)) else line))
        except (ValueError, TypeError, LookupError):
            raise FileFormatError(f"{name} is damaged at {line[:40]!r}. Copy or create it again.") from None
    if settings is None:
        raise FileFormatError(f"{name} is truncated: no line starts with {_SETTINGS_PREFIX!r}. Copy it again.")
    return words, settings


def split_lines(text: str) -> list[str]:
    """Return the non-blank lines, without surrounding spaces and tabs. Other whitespace can be part of a word."""
    return [stripped for line in text.split("\n") if (stripped := line.strip(" \t"))]


def _format_word(word: Word) -> str:
    """Quote a string as JSON if it contains whitespace, or could be parsed as an integer, JSON or a comment."""
    if not isinstance(word, str):
        return str(word)
    if word.isprintable() and " " not in word and word[:1] not in '"#' and not _INTEGER.fullmatch(word):
        return word
    return json.dumps(word, ensure_ascii=not word.isprintable())


def _parse_word(field: str) -> Word:
    return json.loads(field) if field.startswith('"') or _INTEGER.fullmatch(field) else field


def _parse_settings(text: str) -> dict[str, Any]:
    """Parse the settings, and raise ValueError, TypeError or LookupError if a key that is used later is invalid."""
    settings: dict[str, Any] = json.loads(text)
    has_valid_phrases = all(isinstance(left + right, str) for left, right in settings["phrases"] or ())
    has_valid_stop_words = all(isinstance(word, Word) for word in settings["stop_words"] or ())
    if not (has_valid_phrases and has_valid_stop_words and isinstance(settings["tokenizer"], str)):
        raise TypeError
    return settings
