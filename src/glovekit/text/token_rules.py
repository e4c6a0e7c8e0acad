"""Resolving the text options, and the files and models that they name, into the rules for encoding a corpus."""

from dataclasses import dataclass, replace
from typing import Self

from glovekit.config import TextSettings
from glovekit.errors import SettingsError
from glovekit.text.custom_tokenizer import compute_fingerprint, get_tokenizer_name, is_custom_name
from glovekit.text.preprocessing import Preprocessor, format_phrase
from glovekit.text.tokenizers import TOKENIZERS, Word
from glovekit.text.vocabulary import convert_word, sort_words
from glovekit.text.word_lists import load_stop_words, load_vocabulary


@dataclass(frozen=True)
class TokenRules:
    """The tokenizer, stop words, phrases and vocabulary, as far as they are known before the corpus is read."""

    tokenizer: str
    """auto, the name of a built-in tokenizer, or the name of the user's function."""
    stop_words: list[Word] | None
    vocabulary: list[Word] | None
    phrases: list[list[str]] | None
    tokenizer_fingerprint: str | None = None
    """Identifies the configuration of the user's function."""
    token_list_tokenizer: str = "whitespace"
    """The tokenizer that auto records for a corpus that has only lists of tokens."""
    is_recorded: bool = False
    """Whether the tokenizer, stop words and phrases are those that the supplied vocabulary records."""

    @classmethod
    def from_settings(cls, settings: TextSettings) -> Self:
        """The settings that a vocabulary records take precedence, so that all of its shards are encoded equally."""
        tokenizer = get_tokenizer_name(settings.tokenizer)
        fingerprint = compute_fingerprint(settings.tokenizer) if callable(settings.tokenizer) else None
        if settings.vocabulary is None:
            return cls(tokenizer, _load_stop_words(settings, tokenizer), None, None, fingerprint)
        entries, recorded = load_vocabulary(settings.vocabulary, settings.encoding)
        words = list(dict.fromkeys(map(convert_word, entries)))
        _validate_word_count(len(words), settings.max_vocab)
        if (recorded_tokenizer := recorded.get("tokenizer")) is None:
            return cls(tokenizer, _load_stop_words(settings, tokenizer), words, None, fingerprint)

        stop_words, phrases = recorded.get("stop_words"), recorded.get("phrases")
        if tokenizer != recorded_tokenizer and (tokenizer != "auto" or is_custom_name(recorded_tokenizer)):
            raise _create_conflict_error(f"the tokenizer {recorded_tokenizer}, not {tokenizer}")
        if recorded.get("tokenizer_fingerprint", fingerprint) != fingerprint:
            raise _create_conflict_error(f"a differently configured tokenizer {recorded_tokenizer}")
        requested_stop_words = normalize_stop_words(_load_stop_words(settings, recorded_tokenizer), recorded_tokenizer)
        if settings.stop_words is not None and requested_stop_words != stop_words:
            raise _create_conflict_error("other stop words" if stop_words else "no stop words")
        if settings.phrases and phrases is None:
            raise _create_conflict_error("no phrases")
        return cls(recorded_tokenizer, stop_words, words, phrases, fingerprint, is_recorded=True)

    def inherit_from_model(self, settings: TextSettings, model: Preprocessor) -> tuple[Self, TextSettings]:
        """Use the tokenizer, stop words and phrases of `model` wherever `settings` leaves them unset."""
        if self.is_recorded:
            return self, settings
        rules, tokenizer = self, model.tokenizer
        if settings.tokenizer == "auto" and tokenizer == "words":
            # auto differs from words only on unsegmented text, where words would give one token per clause.
            rules = replace(rules, token_list_tokenizer="words")
        elif settings.tokenizer == "auto" and tokenizer is not None:
            settings = replace(settings, tokenizer=tokenizer)  # type: ignore[arg-type]
            name = get_tokenizer_name(model.function or str(model.tokenizer_name))
            fingerprint = compute_fingerprint(model.function) if model.function else model.tokenizer_fingerprint
            stop_words = _load_stop_words(settings, name)
            rules = replace(rules, tokenizer=name, tokenizer_fingerprint=fingerprint, stop_words=stop_words)
        if settings.stop_words is None:
            rules = replace(rules, stop_words=sort_words(model.stop_words) or None)
        if settings.phrases is None:
            # Joining a phrase that a supplied vocabulary lacks would remove both of its words.
            words = set(self.vocabulary or ())
            phrases = [list(pair) for pair in model.phrases if not words or format_phrase(*pair) in words]
            rules = replace(rules, phrases=phrases or None)
        return rules, settings


def normalize_stop_words(stop_words: list[Word] | None, tokenizer: str) -> list[Word] | None:
    """Return the stop words in the normalized form that `tokenizer` produces."""
    if stop_words is None or tokenizer not in TOKENIZERS:
        return stop_words
    return sort_words(TOKENIZERS[tokenizer].normalize(word) if isinstance(word, str) else word for word in stop_words)


def _load_stop_words(settings: TextSettings, tokenizer: str) -> list[Word] | None:
    if settings.stop_words is None:
        return None
    exact = tokenizer == "whitespace" or callable(settings.tokenizer)
    return sort_words(load_stop_words(settings.stop_words, settings.encoding, exact=exact)) or None


def _validate_word_count(word_count: int, max_vocab: int | None) -> None:
    if not word_count:
        raise SettingsError("The supplied vocabulary is empty. List one word per line, or omit `vocabulary`.")
    if max_vocab and word_count > max_vocab:
        raise SettingsError(
            f"`max_vocab={max_vocab}` does not prune a supplied vocabulary, and this one has {word_count:,} words. "
            f"Create a smaller one with `glovekit vocab --max-vocab {max_vocab}`."
        )


def _create_conflict_error(difference: str) -> SettingsError:
    return SettingsError(
        f"The supplied vocabulary was created with {difference}. Use the options that it was created with, create it "
        "again with these options, or pass its words as a plain list."
    )
