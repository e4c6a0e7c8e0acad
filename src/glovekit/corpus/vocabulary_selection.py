"""Selecting the phrases and the vocabulary of a tokenized corpus, whether it is local or distributed."""

import warnings
from typing import Any, NamedTuple, Protocol

import numpy as np

from glovekit.config import TextSettings
from glovekit.corpus.encoded import DROPPED
from glovekit.corpus.script_detection import warn_if_traditional
from glovekit.corpus.vocabulary_budget import check_selected_vocabulary
from glovekit.errors import CorpusError, GlovekitWarning
from glovekit.planning import InputSize
from glovekit.runtime.arrays import Array, grow_array
from glovekit.runtime.budget import Workspace
from glovekit.runtime.progress import format_quantity, log_info
from glovekit.text.interner import TokenInterner
from glovekit.text.phrases import MIN_PHRASE_COUNT, PhraseCriteria, ScoredBigrams, rank_phrases
from glovekit.text.token_rules import TokenRules, normalize_stop_words
from glovekit.text.tokenizers import TOKENIZERS, Word
from glovekit.text.vocabulary import Vocabulary, choose_min_count, rank_words
from glovekit.text.word_lists import get_stop_list_path

_BYTES_PER_PHRASE = 500
_MIN_TIE_BATCH_SIZE = 1 << 16


class WordFilter(NamedTuple):
    """The words that TokenFrequencies must include: the stop words, and those that may enter the vocabulary."""

    stop_words: list[Word]
    min_count: int | None = None
    max_vocab: int | None = None
    vocabulary: list[Word] | None = None
    """If not None, it replaces `min_count` and `max_vocab`."""


class TokenFrequencies:
    """The count of each id of `interner`. Words that a WordFilter excludes may be omitted, except from totals."""

    def __init__(
        self,
        interner: TokenInterner,
        counts: Array,
        stop_words: list[Word],
        omitted_token_count: int = 0,
        omitted_word_count: int = 0,
    ) -> None:
        self.interner, self.stop_ids = interner, interner.intern_words(stop_words)
        self.counts = grow_array(counts, len(interner))[: len(interner)]
        self.token_count = int(self.counts.sum()) + omitted_token_count
        self.omitted_word_count = omitted_word_count


class TokenizedCorpus(Protocol):
    """A corpus that has been converted to provisional ids, in this process or on a cluster."""

    tokenizer: str

    def count_words(self, word_filter: WordFilter) -> TokenFrequencies:
        """Count at least the words that pass `word_filter`."""

    def find_phrases(self, interner: TokenInterner, criteria: PhraseCriteria) -> list[ScoredBigrams]:
        """Return the bigrams that meet `criteria`, as ids of the `interner` from `count_words`."""

    def join_phrases(self, phrases: list[list[str]]) -> None:
        """Replace each occurrence of a phrase by one token."""


class VocabularySelection(NamedTuple):
    vocabulary: Vocabulary
    settings: dict[str, Any]
    interner: TokenInterner
    ids: Array
    """The id in `interner` of each word of the vocabulary."""
    ranks: Array
    """The index of each word of the vocabulary, or DROPPED for a stop word in a supplied vocabulary."""


def select_vocabulary(
    corpus: TokenizedCorpus, rules: TokenRules, settings: TextSettings, workspace: Workspace
) -> VocabularySelection:
    """Join the phrases of `corpus`, remove its stop words, and select the vocabulary from the remaining words."""
    tokenizer, phrases = corpus.tokenizer, rules.phrases
    stop_words = normalize_stop_words(rules.stop_words, tokenizer)
    if settings.phrases and phrases is None:
        phrases = _detect_phrases(corpus, stop_words or [], settings, workspace)
    if phrases:
        # No word has been removed yet, so the two words of a phrase are adjacent in the original text.
        corpus.join_phrases(phrases)
    word_filter = WordFilter(stop_words or [], settings.min_count, settings.max_vocab, rules.vocabulary)
    frequencies = _count_words(corpus, word_filter)
    if stop_words:
        _remove_stop_words(frequencies, stop_words, settings, tokenizer)
    token_count = frequencies.token_count
    limits: dict[str, Any]
    if rules.vocabulary is None:
        min_count = settings.min_count or choose_min_count(token_count)
        vocabulary, ids = _select_frequent_words(frequencies, min_count, settings.max_vocab, workspace)
        limits = {"min_count": min_count, "max_vocab": settings.max_vocab, "tokens": token_count}
    else:
        if settings.min_count:
            log_info("`min_count` does not prune a supplied vocabulary.")
        vocabulary, ids = _count_supplied_words(frequencies, rules.vocabulary, tokenizer)
        limits = {"min_count": None, "max_vocab": None, "tokens": token_count, "vocabulary": "supplied"}
    if tokenizer == "chinese":
        warn_if_traditional(vocabulary)
    recorded = {"tokenizer": tokenizer, **limits, "stop_words": stop_words, "phrases": phrases}
    if rules.tokenizer_fingerprint is not None:
        recorded["tokenizer_fingerprint"] = rules.tokenizer_fingerprint
    ranks = np.where(np.isin(ids, frequencies.stop_ids), DROPPED, np.arange(len(ids), dtype=np.int32))
    return VocabularySelection(vocabulary, recorded, frequencies.interner, ids, ranks)


def _count_words(corpus: TokenizedCorpus, word_filter: WordFilter) -> TokenFrequencies:
    frequencies = corpus.count_words(word_filter)
    if not frequencies.token_count:
        raise CorpusError("The corpus is empty: it has no words.")
    return frequencies


def _detect_phrases(
    corpus: TokenizedCorpus, stop_words: list[Word], settings: TextSettings, workspace: Workspace
) -> list[list[str]]:
    """Return the phrases, best first. A phrase contains neither a stop word nor an integer."""
    min_count = max(MIN_PHRASE_COUNT, settings.min_count or 0)
    frequencies = _count_words(corpus, WordFilter(stop_words, min_count))
    interner, counts = frequencies.interner, frequencies.counts
    word_counts = np.where(interner.get_string_mask() & (counts >= min_count), counts, 0.0)
    word_counts[frequencies.stop_ids] = 0
    # A bigram whose words never occur apart must reach a threshold of 1 despite rounding errors.
    criteria = PhraseCriteria(word_counts, float(frequencies.token_count), min_count, settings.phrase_threshold - 1e-9)
    partitions = corpus.find_phrases(interner, criteria)
    phrase_count = sum(len(partition.scores) for partition in partitions)
    workspace.resident["phrases"] = phrase_count * _BYTES_PER_PHRASE
    workspace.require_memory(
        workspace.resident_memory + interner.nbytes, f"The {phrase_count:,} phrases", "Increase `phrase_threshold`"
    )
    log_info(f"Found {format_quantity(phrase_count, 'phrase')}.")
    return rank_phrases(partitions, interner)


def _remove_stop_words(
    frequencies: TokenFrequencies, stop_words: list[Word], settings: TextSettings, tokenizer: str
) -> None:
    removed_count = int(frequencies.counts[frequencies.stop_ids].sum())
    if not removed_count and (path := get_stop_list_path(settings.stop_words)):
        warnings.warn(
            f"No stop word in {path} occurs in the corpus with `tokenizer={tokenizer!r}`. The file was read as "
            f"{format_quantity(len(stop_words), 'word')}, such as {stop_words[len(stop_words) // 2]!r:.40}. "
            "Check its language, format and encoding.",
            GlovekitWarning,
            stacklevel=2,
        )
    log_info(f"Removed {format_quantity(removed_count, 'stop word token')}.")
    frequencies.counts[frequencies.stop_ids] = 0
    frequencies.token_count -= removed_count
    if not frequencies.token_count:
        raise CorpusError("Every word of the corpus is a stop word. Pass fewer words as `stop_words`.")


def _select_frequent_words(
    frequencies: TokenFrequencies, min_count: int, max_vocab: int | None, workspace: Workspace
) -> tuple[Vocabulary, Array]:
    """Return the vocabulary of the most frequent words, and their ids."""
    interner, counts = frequencies.interner, frequencies.counts
    is_frequent = counts >= min_count
    ids = np.flatnonzero(is_frequent)
    if not len(ids):
        raise CorpusError(
            f"No word reaches `min_count={min_count}`: the most frequent has a count of {counts.max():,}. "
            "Decrease `min_count`, or use more text."
        )
    word_count = min(len(ids), max_vocab or len(ids))
    check_selected_vocabulary(InputSize(word_count, float(interner.get_lengths().mean(where=is_frequent))), workspace)
    if word_count < len(ids):
        cutoff_count = np.partition(counts, -word_count)[-word_count]
        ids = np.flatnonzero(counts > cutoff_count)
        ids = np.append(
            ids, _select_tied_words(interner, np.flatnonzero(counts == cutoff_count), word_count - len(ids))
        )
    words = interner.get_words(ids)
    order = rank_words(words, counts[ids])
    distinct_count = int(np.count_nonzero(counts)) + frequencies.omitted_word_count
    log_info(
        f"{format_quantity(frequencies.token_count, 'token')}; kept {word_count:,} of "
        f"{format_quantity(distinct_count, 'word')} "
        f"(min_count {min_count}{f', max_vocab {max_vocab:,}' if max_vocab else ''})."
    )
    return Vocabulary([words[index] for index in order.tolist()], counts[ids[order]]), ids[order]


def _select_tied_words(interner: TokenInterner, ids: Array, word_count: int) -> Array:
    """Return the first `word_count` of `ids` in code point order. Millions can tie, so they are decoded in batches."""
    selected, batch_size = ids[:0], max(word_count // 2, _MIN_TIE_BATCH_SIZE)
    for start in range(0, len(ids), batch_size):
        selected = np.append(selected, ids[start : start + batch_size])
        selected = selected[rank_words(interner.get_words(selected), np.zeros(len(selected)))[:word_count]]
    return selected


def _count_supplied_words(frequencies: TokenFrequencies, words: list[Word], tokenizer: str) -> tuple[Vocabulary, Array]:
    """Return the vocabulary of `words` with their counts in this corpus, and their ids."""
    ids, token_count = frequencies.interner.intern_words(words), frequencies.token_count
    counts = np.where(ids < len(frequencies.counts), frequencies.counts.take(ids, mode="clip"), 0)
    if not counts.any():
        raise CorpusError(
            f"No word of the vocabulary, such as {words[0]!r:.40}, occurs in the corpus with "
            f"`tokenizer={tokenizer!r}`. A vocabulary has one word per line, optionally with a space and a count."
        )
    if tokenizer in ("words", "chinese"):
        unseen_words = (words[index] for index in np.flatnonzero(counts == 0).tolist())
        if unreachable := [
            word for word in unseen_words if isinstance(word, str) and TOKENIZERS["words"](word) != [word]
        ]:
            warnings.warn(
                f"The {tokenizer} tokenizer lowercases text and splits it at punctuation, so it never produces "
                f"{format_quantity(len(unreachable), 'word')} of the vocabulary, such as {unreachable[0]!r:.40}. "
                "To keep tokens unchanged, use `tokenizer='whitespace'`.",
                GlovekitWarning,
                stacklevel=2,
            )
    log_info(
        f"{format_quantity(token_count, 'token')}; the vocabulary covers {counts.sum() / token_count:.1%} of them, "
        f"and {np.count_nonzero(counts):,} of its {format_quantity(len(words), 'word')} occur."
    )
    return Vocabulary(words, counts), ids
