"""The conversion of words to printable labels, for figures, the explorer page and the terminal."""

import unicodedata

MAX_TITLE_LENGTH = 200
_MAX_WORD_LENGTH = 40
# The zero-width non-joiner and joiner are not printable, but Persian, Indic scripts and emoji require them.
_JOINERS = "\u200c\u200d"


def escape_unprintable(text: object) -> str:
    """Backslash-escape unprintable characters, which a figure would hide and a terminal would interpret."""
    return "".join(char if char.isprintable() or char in _JOINERS else ascii(char)[1:-1] for char in str(text))


def format_label(key: object, max_length: int = _MAX_WORD_LENGTH) -> str:
    """Return `key` as text, escaped and truncated to `max_length`. A key with no visible character is quoted."""
    text = str(key)
    label = escape_unprintable(text[: max_length + 1])
    if all(char in _JOINERS or char == " " or unicodedata.combining(char) for char in label):
        label = ascii(text[:max_length])
    return label if len(label) <= max_length else label[: max_length - 1] + "…"
