"""Encoding a corpus in one pass: tokenize it to provisional ids, select the vocabulary, and map the ids to ranks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np

from glovekit.config import TextSettings
from glovekit.corpus import vocabulary_budget
from glovekit.corpus.encoded import EncodedCorpus, accumulate_counts, create_id_table
from glovekit.corpus.script_detection import ScriptDetector
from glovekit.corpus.source import Block, CorpusSource
from glovekit.corpus.vocabulary_selection import TokenFrequencies, WordFilter, select_vocabulary
from glovekit.io.spill import SpillArray
from glovekit.planning import WORD_LIST_BYTES, InputSize
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array, grow_array
from glovekit.runtime.budget import MemoryFraction, Workspace
from glovekit.runtime.parallel import map_ordered
from glovekit.text import chunking
from glovekit.text.interner import TokenInterner
from glovekit.text.phrases import PhraseCriteria, ScoredBigrams, count_bigrams, join_phrases, select_phrases
from glovekit.text.preprocessing import format_phrase
from glovekit.text.token_rules import normalize_stop_words
from glovekit.text.token_table import TableFullError

# The bounds on each thread's cache of tokenized fields.
_MIN_CACHE_BYTES, _MAX_CACHE_BYTES = 8_000_000, 48 << 20
_BYTES_PER_THREAD = 60_000_000


def encode_corpus(
    source: CorpusSource, settings: TextSettings, workspace: Workspace, *, keep_ids: bool = True
) -> EncodedCorpus:
    """Encode `source` in this process. Without `keep_ids`, only the vocabulary and the settings are valid."""
    rules = source.rules
    if rules.vocabulary is not None:
        vocabulary_budget.check_supplied_vocabulary(InputSize.from_words(rules.vocabulary), workspace)
    workspace.trim_heap()

    def create_array() -> SpillArray:
        return workspace.create_spill_array(np.int32, MemoryFraction.TOKEN_IDS * workspace.working_memory)

    needs_ids = keep_ids or (settings.phrases if rules.phrases is None else rules.phrases)
    corpus = LocalTokenizedCorpus(source, settings, workspace, create_array if needs_ids else None)
    with corpus.translate_table_errors():
        corpus.tokenize(ScriptDetector(rules))
        selection = select_vocabulary(corpus, rules, settings, workspace)
    vocabulary, rank_table = selection.vocabulary, create_id_table(selection.ids, selection.ranks, len(corpus.interner))
    workspace.resident["vocabulary"] = len(vocabulary) * WORD_LIST_BYTES + rank_table.nbytes
    workspace.resident["long words"] = InputSize.from_words(vocabulary.words).long_word_bytes
    return EncodedCorpus(vocabulary, selection.settings, corpus.ids, rank_table)


def store_and_count_ids(chunks: Iterable[Array], interner: TokenInterner, output: SpillArray | None) -> Array:
    """Append `chunks` to `output`, and return the count of each id. `interner` may grow during the iteration."""
    counts = np.zeros(1, np.int64)
    for chunk in chunks:
        counts = grow_array(counts, len(interner) + 1)
        accumulate_counts(chunk, counts)
        if output is not None:
            output.append(chunk)
    return grow_array(counts, len(interner) + 1)[1 : len(interner) + 1]


class LocalTokenizedCorpus:
    """The TokenizedCorpus of one process: `ids` in an `interner` of all its words, and the `counts` of those ids."""

    def __init__(
        self,
        source: CorpusSource,
        settings: TextSettings,
        workspace: Workspace,
        create_array: Callable[[], SpillArray] | None,
    ) -> None:
        """`create_array` creates the storage for the ids. With None, they are only counted."""
        self._source, self._settings, self._workspace, self._create_array = source, settings, workspace, create_array
        self._thread_count = workspace.limit_threads(_BYTES_PER_THREAD)
        # A cache that is almost full may still be copied to one of twice the size, hence the factor of 3.
        cache_bytes = MemoryFraction.THREAD_BUFFERS * workspace.working_memory / self._thread_count / 3
        max_cache_bytes = min(max(cache_bytes, _MIN_CACHE_BYTES), _MAX_CACHE_BYTES)
        self.tokenizer = source.rules.tokenizer
        self.interner = TokenInterner(vocabulary_budget.get_table_capacity(workspace), max_cache_bytes)
        self.ids = SpillArray(np.int32)
        self.counts = np.zeros(0, np.int64)

    def tokenize(self, detector: ScriptDetector) -> None:
        """Read the source, and set `tokenizer`, `ids` and `counts`."""
        rules, interner = self._source.rules, self.interner
        # Phrase detection requires the count of every word. Otherwise a supplied vocabulary bounds the table.
        if rules.vocabulary is not None and (rules.phrases is not None or not self._settings.phrases):
            phrase_words = (word for pair in rules.phrases or () for word in (*pair, format_phrase(*pair)))
            stop_words = chain(rules.stop_words or (), normalize_stop_words(rules.stop_words, "words") or ())
            interner.intern_words(chain(rules.vocabulary, phrase_words, stop_words))
            interner.freeze()
        self._replace_ids(self._encode_blocks(detector))
        self.tokenizer = detector.finish()
        if expansions := interner.resolve_deferred(self.tokenizer):
            # The counts are expanded separately, because the ids may not have been stored.
            counts = expansions.expand_counts(self.counts, len(interner))
            self._replace_ids(map(expansions.expand_ids, self.ids.iter_chunks()))
            self.counts = counts

    def count_words(self, word_filter: WordFilter) -> TokenFrequencies:
        return TokenFrequencies(self.interner, self.counts, word_filter.stop_words)

    def find_phrases(self, interner: TokenInterner, criteria: PhraseCriteria) -> list[ScoredBigrams]:
        partitions = count_bigrams(self.ids.iter_chunks(), len(self.ids), criteria, self._workspace)
        return [select_phrases(keys, counts, criteria) for keys, counts in partitions]

    def join_phrases(self, phrases: list[list[str]]) -> None:
        self._replace_ids(join_phrases(self.ids.iter_chunks(), self.interner, phrases))

    @contextmanager
    def translate_table_errors(self) -> Iterator[None]:
        """Convert the interner's TableFullError to a TooLargeError that suggests a budget."""
        try:
            yield
        except TableFullError:
            source = self._source
            fraction_read = source.bytes_read / source.total_bytes if source.total_bytes else None
            raise vocabulary_budget.create_table_full_error(
                self.interner.get_lengths(), fraction_read, self._settings, self._workspace
            ) from None

    def _iter_aligned_blocks(self, detector: ScriptDetector) -> Iterator[tuple[Block, str]]:
        """Yield blocks that end at a token boundary, each with the tokenizer that has been detected so far."""
        remainder = ""
        for block in self._source.iter_blocks():
            if isinstance(block, str):
                detector.add_text(block)
                text = remainder + block
                offset = chunking.find_last_boundary(text, detector.tokenizer)
                block, remainder = text[:offset], text[offset:]
                if len(remainder) > chunking.MAX_TOKEN_CHARACTERS:
                    raise chunking.create_long_token_error(self._source.current_name, chunking.MAX_TOKEN_CHARACTERS)
            if block:
                yield block, detector.tokenizer

    def _encode_block(self, task: tuple[Block, str]) -> Array:
        block, tokenizer = task
        return (
            self.interner.encode_text(block, tokenizer)
            if isinstance(block, str)
            else self.interner.encode_tokens(block)
        )

    def _encode_blocks(self, detector: ScriptDetector) -> Iterator[Array]:
        source = self._source
        with progress.track_stage("Reading", source.total_bytes, "bytes" if source.total_bytes else "tokens") as stage:
            reported = 0
            for ids in map_ordered(self._encode_block, self._iter_aligned_blocks(detector), self._thread_count):
                yield ids
                self._workspace.trim_heap(within_stage=True)
                completed = source.bytes_read if source.total_bytes else reported + len(ids)
                stage.advance(completed - reported)
                reported = completed

    def _replace_ids(self, chunks: Iterable[Array]) -> None:
        ids = self._create_array() if self._create_array else None
        self.counts = store_and_count_ids(chunks, self.interner, ids)
        self.ids = SpillArray(np.int32) if ids is None else ids
