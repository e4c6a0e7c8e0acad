"""Co-occurrence counting as split, map and reduce. A cluster runs the same steps on its workers.

1. Split the corpus into chunks that fit in memory: `CountingPlan.split_corpus`.
2. Map each chunk to the rows of its co-occurrence matrix: `CountingPlan.count_chunk`.
3. Reduce: store the rows of a single chunk directly (`assembly`), or sum those of several chunks on disk (`runs`).
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glovekit.config import WindowSettings, serialize_window
from glovekit.cooccurrence.assembly import LazyRows, assemble_matrix, create_spill_factory
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.cpu import Chunk, DocumentCounter, WindowCounter
from glovekit.cooccurrence.fixed_point import check_overflow, compute_distance_weights
from glovekit.cooccurrence.matrix import CooccurrenceMatrix, CsrRows, Shard
from glovekit.cooccurrence.runs import Runs
from glovekit.corpus.encoded import EncodedCorpus
from glovekit.errors import CorpusError, TooLargeError
from glovekit.io.spill import SpillArray
from glovekit.planning import ENTRY_BYTES, create_disk_error
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace
from glovekit.storage import ArtifactWriter
from glovekit.text.token_table import LINE_END

_WINDOW_TOKEN_BYTES, _DOCUMENT_TOKEN_BYTES = 8, 56
_THREAD_BYTES = 40_000_000
# The arrays with one element per word: those that the threads share, and those of each thread.
_WORD_BYTES, _THREAD_WORD_BYTES = 130, 32
_MIN_CHUNK_LENGTH, _MIN_DOCUMENT_CHUNK_LENGTH = 1 << 11, 1 << 19
# Positions in a chunk are int32, and its most frequent word takes only about a second, so Ctrl-C responds quickly.
_MAX_CHUNK_LENGTH = 1 << 29
_SAMPLED_ROW_COUNT = 200


def count_cooccurrences(
    corpus: EncodedCorpus, settings: WindowSettings, workspace: Workspace, writer: ArtifactWriter | None = None
) -> Counts:
    """Count in this process. With `writer`, the entries are written directly to its directory."""
    plan = CountingPlan.from_workspace(workspace, corpus, settings)
    workspace.trim_heap()
    create_array = writer.create_spill_array if writer else create_spill_factory(plan.matrix_memory, workspace)
    word_counts = SpillArray.from_array(corpus.vocabulary.counts)

    def measure_disk() -> DiskBudget:
        if writer:
            return DiskBudget(writer.nearest_directory, writer.free_disk, word_counts)
        return DiskBudget(workspace.temp_dir, workspace.free_disk, word_counts, memory_bytes=plan.matrix_memory)

    with progress.track_stage("Counting", len(corpus), "tokens") as stage:
        chunks = plan.split_corpus(corpus.iter_chunks())
        first_chunk = next(chunks)
        if first_chunk.is_last:
            rows = plan.count_chunk(first_chunk, Shard(), measure_disk(), stage, token_count=len(corpus))
            matrix = assemble_matrix(rows, create_array, symmetric=settings.symmetric, scale=plan.scale)
            return create_counts(corpus, settings, matrix)
        runs = Runs(plan.word_count, workspace)
        for chunk in chain([first_chunk], chunks):
            runs.add(plan.count_chunk(chunk, Shard(), measure_disk(), stage).iter_rows())
        del first_chunk, chunk
    return create_counts(corpus, settings, runs.merge(create_array, symmetric=settings.symmetric, scale=plan.scale))


def create_counts(corpus: EncodedCorpus, settings: WindowSettings, matrix: CooccurrenceMatrix) -> Counts:
    """Attach the vocabulary and the settings to `matrix`, or raise CorpusError if it is empty."""
    if matrix.nnz == 0:
        condition = " once rare words are removed (decrease `min_count`)" if corpus.is_pruned else ""
        if corpus.settings.get("vocabulary"):
            condition = " from the vocabulary"
        raise CorpusError(
            f"No line has more than one token{condition}, so there are no co-occurrences. Each line is a document, "
            "and should contain a sentence, a paragraph or an article."
        )
    stored_settings = {**corpus.settings, **serialize_window(settings)}
    if settings.context == "document":
        stored_settings.update(window=None, weighting="flat")
    return Counts(corpus.vocabulary, matrix, stored_settings)


class DiskBudget(NamedTuple):
    """The storage that is available for the entries of a matrix."""

    directory: Path
    free_bytes: float
    word_counts: SpillArray
    """The vocabulary's counts, from which an error derives a `max_vocab` that fits."""
    memory_bytes: float = 0
    """The bytes of entries that stay in memory."""
    copy_count: int = 1
    """How many copies of the entries the disk must hold at once."""

    def check_chunk(self, counter: WindowCounter | DocumentCounter, context_size: int) -> None:
        """Raise TooLargeError if a sample of the counter's rows shows that its chunk alone exceeds the budget."""
        max_bytes = self.copy_count * ENTRY_BYTES * counter.max_row_nnz.sum()
        if max_bytes - self.memory_bytes <= self.free_bytes:
            return
        # The factor allows for sampling error, so that a chunk that fits is not rejected.
        required_bytes = 0.9 * _estimate_fill_fraction(counter) * max_bytes - self.memory_bytes
        if required_bytes > self.free_bytes:
            word_counts = self.word_counts.read(0, len(self.word_counts))
            raise create_disk_error(required_bytes, self.free_bytes, self.directory, word_counts, context_size)


def _estimate_fill_fraction(counter: WindowCounter | DocumentCounter) -> float:
    """Estimate nnz / `max_row_nnz.sum()` from the shard's rows, sampled in proportion to `max_row_nnz`."""
    weights = np.zeros_like(counter.max_row_nnz)
    for start, stop in counter.row_ranges:
        weights[start:stop] = counter.max_row_nnz[start:stop]
    if not weights.any():
        return 0
    quantiles = (np.arange(_SAMPLED_ROW_COUNT) + 0.5) * weights.sum() / _SAMPLED_ROW_COUNT
    rows, multiplicities = np.unique(np.searchsorted(np.cumsum(weights), quantiles), return_counts=True)
    fractions = [len(counter.count_rows(row, row + 1).indices) / weights[row] for row in rows.tolist()]
    return float(np.average(fractions, weights=multiplicities))


class CountingPlan(NamedTuple):
    """The parameters with which a corpus is counted within a memory budget."""

    word_count: int
    settings: WindowSettings
    scale: int
    """The number of fixed-point units in a count of 1."""
    threads: int
    chunk_length: int
    matrix_memory: float
    """The bytes that remain for the entries of the result."""

    @classmethod
    def from_workspace(cls, workspace: Workspace, corpus: EncodedCorpus, settings: WindowSettings) -> "CountingPlan":
        """Raise TooLargeError if the fixed-point sums could overflow."""
        weights, scale = compute_distance_weights(settings)
        check_overflow(2 * float(weights.sum()) * float(corpus.vocabulary.counts.max()), scale)
        word_count, is_document_context = len(corpus.vocabulary), settings.context == "document"
        threads = workspace.limit_threads(_THREAD_BYTES + _THREAD_WORD_BYTES * word_count)
        token_bytes = _DOCUMENT_TOKEN_BYTES if is_document_context else _WINDOW_TOKEN_BYTES
        free_bytes = workspace.free_memory - word_count * (_WORD_BYTES + threads * _THREAD_WORD_BYTES)
        spare_bytes = free_bytes - threads * _THREAD_BYTES
        budgeted_length = MemoryFraction.COUNTING_CHUNK * max(spare_bytes, free_bytes / 2) // token_bytes
        # A chunk takes time for every word of the vocabulary, and must be longer than its overlap with its neighbors.
        min_length = _MIN_DOCUMENT_CHUNK_LENGTH if is_document_context else max(_MIN_CHUNK_LENGTH, 4 * settings.window)
        chunk_length = int(min(max(budgeted_length, min_length, word_count), _MAX_CHUNK_LENGTH, len(corpus)))
        matrix_memory = max(min(spare_bytes - chunk_length * token_bytes, workspace.counts_memory), 0)
        return cls(word_count, settings, scale, threads, chunk_length, matrix_memory)

    @property
    def window(self) -> int:
        """The window size, or 0 if the context is the document."""
        return 0 if self.settings.context == "document" else self.settings.window

    def split_corpus(self, id_arrays: Iterable[Array]) -> Iterator[Chunk]:
        """Yield chunks that overlap by the window or, without one, end at line ends. They share one buffer."""
        window, buffer = self.window, np.empty(self.chunk_length + 2, np.int32)
        buffer[0], start, length = LINE_END, 1, 1
        for ids in id_arrays:
            while len(ids):
                if length > self.chunk_length:
                    stop = length - window if window else _find_last_line_start(buffer[:length])
                    buffer[length] = LINE_END
                    yield Chunk(buffer[: length + 1 if window else stop], start, stop, is_last=False)
                    carried_ids = buffer[stop - window : length].copy()
                    buffer[1 : 1 + len(carried_ids)] = carried_ids
                    start, length = 1 + window, 1 + len(carried_ids)
                head, ids = np.split(ids, [self.chunk_length + 1 - length])
                buffer[length : length + len(head)] = head
                length += len(head)
        buffer[length] = LINE_END
        yield Chunk(buffer[: length + 1], start, length, is_last=True)

    def count_chunk(
        self, chunk: Chunk, shard: Shard, disk: DiskBudget, stage: progress.Stage, token_count: int | None = None
    ) -> LazyRows:
        """Index `chunk`, check that its matrix fits on `disk`, and return the rows of `shard`.

        Computing the rows of all shards advances `stage` by `token_count`, which defaults to the chunk's length.
        """
        counter = (
            WindowCounter(chunk, self.word_count, self.settings, self.threads, shard)
            if self.window
            else DocumentCounter(chunk, self.word_count, shard)
        )
        disk.check_chunk(counter, 2 * (self.window or self.word_count))
        tokens_per_cost = (token_count or chunk.stop - chunk.start) / max(counter.costs.sum(), 1e-9)

        def count_rows(start: int, stop: int) -> CsrRows:
            rows = counter.count_rows(start, stop)
            stage.advance(tokens_per_cost * counter.costs[start:stop].sum())
            return rows

        return LazyRows(count_rows, counter.row_ranges, self.threads)


def _find_last_line_start(ids: Array) -> int:
    start = len(ids) - int(np.argmax(ids[::-1] == LINE_END))
    if start == 1:
        raise TooLargeError(
            f"A document has over {len(ids) - 2:,} tokens, too many for `context='document'` within this memory "
            "budget. Split it into lines, count with a window, or increase `memory`."
        )
    return start
