"""The preprocessing of a corpus, rebuilt from its saved settings so that it can be applied to queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from glovekit.text.custom_tokenizer import MissingTokenizer, TokenizerFunction, is_custom_name
from glovekit.text.tokenizers import TOKENIZERS, Word

NO_PHRASE = 2**31 - 1
"""The rank of a bigram that is not a phrase."""


def format_phrase(first: Word, second: Word) -> str:
    return f"{first}_{second}"


def mark_phrases(ranks: Any, is_start: Any) -> None:
    """Set `is_start[i]` if tokens i and i + 1 are joined. Of two overlapping phrases, the lower rank is selected.

    `ranks[i]` is the rank of that bigram among the phrases. `text.phrases` compiles this function for the encoder.
    """
    is_joined = False
    for index in range(len(ranks) - 1):
        is_joined = not is_joined and ranks[index] != NO_PHRASE and ranks[index] <= ranks[index + 1]
        is_start[index] = is_joined


@dataclass(frozen=True)
class Preprocessor:
    """The tokenizer, phrases and stop words of a model or of counts."""

    tokenizer_name: str | None
    """The name of a built-in tokenizer or of a user's function, or None if the settings do not record one."""
    stop_words: frozenset[Word]
    phrases: dict[tuple[str, ...], int]
    """The rank of each bigram."""
    tokenizer_fingerprint: str | None = None
    function: TokenizerFunction | None = None
    """The user's function, if it is attached."""

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], function: TokenizerFunction | None = None) -> Self:
        phrases = {tuple(pair): rank for rank, pair in enumerate(settings.get("phrases") or ())}
        stop_words = frozenset(settings.get("stop_words") or ())
        # Counts imported from Stanford's records have no token count, and their preprocessing is unknown.
        is_imported = "counts_digest" in settings and "tokens" not in settings
        tokenizer_name = None if is_imported else settings.get("tokenizer")
        return cls(tokenizer_name, stop_words, phrases, settings.get("tokenizer_fingerprint"), function)

    @property
    def tokenizer(self) -> str | TokenizerFunction | None:
        """The `tokenizer` option that reads text as the corpus was read, or None if that is unknown."""
        if self.function is None and is_custom_name(self.tokenizer_name or ""):
            return MissingTokenizer(str(self.tokenizer_name))
        return self.function or (self.tokenizer_name if self.tokenizer_name in TOKENIZERS else None)

    def apply_token_rules(self, tokens: list[Any]) -> list[Any]:
        """Join the phrases among a document's tokens, and remove its stop words."""
        if self.phrases:
            is_start = [False] * len(tokens)
            mark_phrases([*(self.phrases.get(pair, NO_PHRASE) for pair in pairwise(tokens)), NO_PHRASE], is_start)
            tokens = [
                format_phrase(token, tokens[index + 1]) if is_start[index] else token
                for index, token in enumerate(tokens)
                if not is_start[index - 1]
            ]
        return [token for token in tokens if token not in self.stop_words]

    def normalize(self, word: str) -> str:
        """Return the normalized form of a word, or of a phrase that is written with a space."""
        if self.tokenizer_name in TOKENIZERS:
            word = TOKENIZERS[self.tokenizer_name].normalize(word)
        if not self.phrases:
            return word
        parts = tuple(word.split())
        return format_phrase(*parts) if parts in self.phrases else word
