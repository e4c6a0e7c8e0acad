"""The output of a format's writer, and the encoding of words for formats that cannot quote them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from glovekit.errors import SettingsError
from glovekit.text.tokenizers import Word

NATIVE_FORMAT_HINT = "`format='glovekit'` stores any word exactly."


class Destination(NamedTuple):
    """The path and the options of an export."""

    path: Path
    overwrite: bool
    replace_spaces: str | None

    def encode_words(self, words: Sequence[Word], separators: str = " \t\r\n") -> list[bytes]:
        """Return the words as UTF-8. Raise SettingsError if a reader that splits at `separators` would alter one."""
        separator, replacement = re.compile(f"[{separators}]"), self.replace_spaces
        labels = list(map(str, words))
        if replacement is not None:
            if not isinstance(replacement, str) or separator.search(replacement):
                raise SettingsError(f"`replace_spaces` must be a string without whitespace, not {replacement!r}.")
            labels = [replacement.join(separator.split(label)) for label in labels]
        if separator.search("".join(labels)):
            raise SettingsError(
                f"The word {next(filter(separator.search, labels))!r} contains whitespace, which is a separator in "
                f"this format. Replace it with `replace_spaces='_'`. {NATIVE_FORMAT_HINT}"
            )
        distinct_labels = set(labels)
        if len(distinct_labels) < len(labels):
            duplicate = Counter(labels).most_common(1)[0][0]
            raise SettingsError(f"Two words would both be written as {duplicate!r}. {NATIVE_FORMAT_HINT}")
        if "" in distinct_labels:
            raise SettingsError(f"This format cannot store the empty word ''. {NATIVE_FORMAT_HINT}")
        if labels[0].startswith("\ufeff"):
            raise SettingsError(
                f"The first word, {labels[0]!r}, starts with a byte-order mark, which readers remove. "
                f"{NATIVE_FORMAT_HINT}"
            )
        try:
            return list(map(str.encode, labels))
        except UnicodeEncodeError as error:
            raise SettingsError(f"The word {error.object!r} is not valid Unicode. {NATIVE_FORMAT_HINT}") from None
