"""Summation of separately counted shards, with exactly the result of one pass over all their text."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from glovekit.cooccurrence.assembly import create_spill_factory
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.fixed_point import check_overflow
from glovekit.cooccurrence.matrix import CsrRows
from glovekit.cooccurrence.runs import Runs
from glovekit.errors import GlovekitWarning, MergeError
from glovekit.io.spill import SpillArray
from glovekit.planning import InputSize, estimate_merge_bytes
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array, grow_array
from glovekit.runtime.budget import Workspace
from glovekit.storage import ArtifactWriter
from glovekit.storage.manifest import find_differing_keys
from glovekit.storage.sizes import estimate_distinct_count, measure_stored, read_word_batches
from glovekit.text.interner import TokenInterner
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import Vocabulary, rank_words

MergeInput = tuple[str, Callable[[], Counts]]
"""A name, which is the path of saved counts, and a function that opens them. Only one is open at a time."""

_SHARD_SPECIFIC_KEYS = {"tokens", "min_count", "max_vocab"}
_RELABEL_ENTRY_BYTES = 100
_MAX_RELABEL_NNZ = 1 << 24
_WORDS_PER_BATCH = 1 << 16
_VOCABULARY_HINT = (
    "Build one vocabulary from all the text with `glovekit vocab`, and count each shard with `vocabulary`."
)
_PRUNING_HINT = f"{_VOCABULARY_HINT} Or count each with `min_count=1` and without `max_vocab`."


def merge_counts(shards: Sequence[MergeInput], workspace: Workspace, writer: ArtifactWriter | None) -> Counts:
    """Sum the shards. With `writer`, the entries are written directly to its directory."""
    vocabulary, settings, shard_rows = _merge_vocabularies(shards, workspace)
    word_count = len(vocabulary)
    runs, max_row_sum, offset = Runs(word_count, workspace), 0.0, 0
    tokenizer = None
    with progress.track_stage("Reading", len(shards), "shards") as stage:
        for _, open_shard in shards:
            shard = open_shard()
            matrix, tokenizer = shard.matrix, tokenizer or shard.tokenizer
            del shard
            scale, symmetric = matrix.scale, matrix.symmetric
            max_row_sum += max(matrix.row_sums.max(), matrix.column_sums.max()) * scale
            check_overflow(max_row_sum, scale)
            new_rows = None if shard_rows is None else shard_rows.read(offset, offset + matrix.row_count)
            offset += matrix.row_count
            if new_rows is None or np.array_equal(new_rows, np.arange(word_count, dtype=np.int32)):
                runs.add(matrix.read_exact_rows(*row_range) for row_range in matrix.split_rows())
            else:
                range_nnz = max(min(workspace.free_memory // _RELABEL_ENTRY_BYTES, _MAX_RELABEL_NNZ), word_count)
                for row_range in matrix.split_rows(range_nnz):
                    runs.add([_relabel_rows(matrix.read_exact_rows(*row_range), new_rows, word_count, symmetric)])
            del matrix
            stage.advance(1)
    create_array = writer.create_spill_array if writer else create_spill_factory(workspace.counts_memory, workspace)
    return Counts(vocabulary, runs.merge(create_array, symmetric=symmetric, scale=scale), settings, tokenizer)


def _merge_vocabularies(
    shards: Sequence[MergeInput], workspace: Workspace
) -> tuple[Vocabulary, dict[str, Any], SpillArray | None]:
    """Return the vocabulary and settings of one pass over all the text, and the new row of each word of each shard.

    The rows are None if the shards were counted on one supplied vocabulary.
    """
    budget, validator = _MergeBudget(shards, workspace), _ShardValidator()
    interner, shard_ids, counts = TokenInterner(), workspace.create_spill_array(np.int32, 0), np.zeros(0, np.int64)
    for name, open_shard in shards:
        shard = open_shard()
        validator.add_shard(name, shard)
        if validator.supplied_words is None:
            ids = interner.intern_words(shard.words)
            shard_ids.append(ids)
            budget.reserve_words(len(interner))
        else:
            ids = np.arange(len(shard.words), dtype=np.int32)
        counts = grow_array(counts, max(len(interner), len(ids)))
        counts[ids] += shard.word_counts
        del shard, ids
    if validator.supplied_words is not None:
        return Vocabulary(validator.supplied_words, counts), validator.settings, None

    words = interner.get_words(np.arange(len(interner)))
    del interner
    order = rank_words(words, counts[: len(words)])
    vocabulary = Vocabulary(list(map(words.__getitem__, order)), counts[order])
    new_rows, shard_rows = np.empty(len(order), np.int32), workspace.create_spill_array(np.int32, 0)
    new_rows[order] = np.arange(len(order))
    for ids in shard_ids.iter_chunks():
        shard_rows.append(new_rows[ids])
    return vocabulary, {**validator.settings, "min_count": 1, "max_vocab": None}, shard_rows


class _MergeBudget:
    """Accounts for the words of a merge. The largest shard is checked before any saved shard is opened."""

    def __init__(self, shards: Sequence[MergeInput], workspace: Workspace) -> None:
        self._shards, self._workspace = shards, workspace
        sizes = [measure_stored(name, "counts") or InputSize.from_words(load().words) for name, load in shards]
        self._largest = InputSize(max(size.word_count for size in sizes), max(size.mean_word_length for size in sizes))
        self.reserve_words(self._largest.word_count)

    def reserve_words(self, word_count: int) -> None:
        """Deduct a merged vocabulary of `word_count` words from the budget, or raise TooLargeError."""
        workspace = self._workspace
        workspace.resident["vocabulary"] = self._estimate_bytes(word_count)
        if not workspace.can_hold(workspace.resident_memory):
            total_count = max(estimate_distinct_count(self._read_word_batches()), word_count)
            raise workspace.create_memory_error(
                self._estimate_bytes(total_count),
                f"The shards' distinct words, about {progress.format_compact(total_count)},",
                "Count the shards on one smaller `vocabulary`",
            )

    def _estimate_bytes(self, word_count: int) -> int:
        word_count = max(word_count, self._largest.word_count)
        return estimate_merge_bytes(self._largest._replace(word_count=word_count), self._largest)

    def _read_word_batches(self) -> Iterator[list[Word]]:
        for name, open_shard in self._shards:
            if measure_stored(name):
                yield from read_word_batches(name)
            else:
                words = open_shard().words
                yield from (words[start : start + _WORDS_PER_BATCH] for start in range(0, len(words), _WORDS_PER_BATCH))


class _ShardValidator:
    """Raises MergeError for a shard that cannot be added exactly to the earlier ones."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        """Those of the first shard, with the token count of all shards so far."""
        self.supplied_words: list[Word] | None = None
        self._first_name = ""
        self._names_by_digest: dict[str, str] = {}

    def add_shard(self, name: str, shard: Counts) -> None:
        if "tokens" not in shard.settings:
            raise MergeError(
                f"{name} was not counted by glovekit, so its `window` and `min_count` are unknown. Recount its text."
            )
        supplied_words = shard.words if shard.settings.get("vocabulary") else None
        if not self.settings:
            self._first_name, self.settings, self.supplied_words = name, {**shard.settings, "tokens": 0}, supplied_words
        first_name = self._first_name
        if supplied_words != self.supplied_words:
            raise MergeError(f"{first_name} and {name} were not counted on one vocabulary. {_PRUNING_HINT}")
        for key in sorted(set(find_differing_keys(self.settings, shard.settings)) - _SHARD_SPECIFIC_KEYS):
            if key == "tokenizer_fingerprint":
                raise MergeError(
                    f"{first_name} and {name} were counted with differently configured functions, both named tokenizer "
                    f"{shard.settings['tokenizer']}. Count both with the same function."
                )
            expected, actual = self.settings.get(key), shard.settings.get(key)
            hint = _VOCABULARY_HINT if key == "phrases" else f"Count both with the same `{key}`."
            raise MergeError(f"{first_name} has {key} {expected!s:.80}, and {name} has {actual!s:.80}. {hint}")
        # A first shard of format version 1 has no fingerprint to compare the others with.
        self.settings = {**shard.settings, **self.settings}
        digest = shard.matrix.compute_digest(shard.words)
        if (duplicate := self._names_by_digest.get(digest)) is not None:
            warnings.warn(
                f"{duplicate} and {name} contain the same counts, which are added twice.", GlovekitWarning, stacklevel=2
            )
        self._names_by_digest.setdefault(digest, name)
        if supplied_words is None and shard.word_counts.sum() < shard.settings["tokens"]:
            raise MergeError(
                f"{name} had its own rare words removed before its context windows were formed, so the sum would "
                f"differ from one pass. {_PRUNING_HINT}"
            )
        self.settings["tokens"] += shard.settings["tokens"]


def _relabel_rows(shard_rows: CsrRows, new_rows: Array, word_count: int, symmetric: bool) -> CsrRows:
    """Return rows of a shard as a square matrix over the merged vocabulary."""
    rows = np.repeat(new_rows[shard_rows.start : shard_rows.stop], np.diff(shard_rows.indptr))
    columns = new_rows[shard_rows.indices]
    if symmetric:
        rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
    # Converting through CSC sorts the column indices in linear time.
    by_column = sparse.coo_array((shard_rows.data, (rows, columns)), shape=(word_count, word_count)).tocsc()
    return CsrRows.from_scipy(0, by_column.tocsr())
