"""The split, map and reduce steps of `glovekit.cooccurrence.counting` on workers, with the same output bytes.

Summing partial matrices takes longer than counting them. So the corpus is split only as often as memory requires, and
workers that share a chunk count different rows. Each worker stores a part of the matrix, and the parts are joined.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from glovekit.config import WindowSettings
from glovekit.cooccurrence.assembly import ENTRY_ARRAY_DTYPES, LazyRows, RowSummary, store_rows
from glovekit.cooccurrence.counting import CountingPlan, DiskBudget, create_counts
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.matrix import RowRange, Shard, partition_by_cost
from glovekit.cooccurrence.runs import MERGE_ENTRY_BYTES, RUN_DTYPES, RunFiles, sum_runs
from glovekit.corpus.encoded import EncodedCorpus
from glovekit.distributed.cluster import Calls, Cluster
from glovekit.distributed.scratch import ScratchDirectory
from glovekit.distributed.shared_array import SharedArray, remove_arrays
from glovekit.distributed.tasks import raise_if_canceled
from glovekit.io.spill import CHUNK_LENGTH, SpillArray
from glovekit.runtime import progress, resources
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace
from glovekit.storage import ArtifactWriter
from glovekit.text.token_table import LINE_END

_Files = TypeVar("_Files")

# A span extends to the end of its last line, and should still fit in one chunk.
_SPAN_FRACTION = 0.95
# Every run is read once for each row range, so the ranges are as long as memory and an int32 indptr allow.
_MIN_RANGE_NNZ, _MAX_RANGE_NNZ = 1 << 16, 1 << 24


class _MatrixPart(NamedTuple):
    """Completed row ranges, in entry arrays of their own."""

    row_ranges: list[RowRange]
    arrays: dict[str, SharedArray]
    offsets: Array
    """The result of `_get_offsets` for the start of each row range, and for the end of the last."""


class _CountingJob(NamedTuple):
    """The inputs that all tasks share. Its public methods are the tasks."""

    ids: SharedArray
    plan: CountingPlan
    disk: DiskBudget
    scratch: ScratchDirectory

    def count_part(self, workspace: Workspace, shard: Shard) -> tuple[_MatrixPart, list[Array]]:
        """Count the rows of `shard` in a corpus that is a single chunk."""
        plan = self._limit_threads(workspace)
        (chunk,) = plan.split_corpus(_read_lines(self.ids, 0, len(self.ids)))
        with progress.track_stage("Counting", None, "tokens") as stage:
            return self._store_part(plan.count_chunk(chunk, shard, self.disk, stage))

    def count_runs(self, workspace: Workspace, span: tuple[int, int], shard: Shard) -> tuple[RunFiles, list[Array]]:
        """Count the rows of `shard` in the lines that start within `span`. Return the runs and their row lengths."""
        plan = self._limit_threads(workspace)
        files, row_lengths = RunFiles(*map(self.scratch.create_array, RUN_DTYPES)), np.zeros(plan.word_count, np.int64)
        with progress.track_stage("Counting", None, "tokens") as stage:
            for chunk in plan.split_corpus(_read_lines(self.ids, *span)):
                files.append(plan.count_chunk(chunk, shard, self.disk, stage).iter_rows(), row_lengths)
        return files, [row_lengths]

    def merge_part(
        self, files: list[RunFiles], workspace: Workspace, row_ranges: list[RowRange]
    ) -> tuple[_MatrixPart, list[Array]]:
        """Sum `row_ranges` of all runs."""
        with progress.track_stage("Merging", None, "entries") as stage:
            return self._store_part(sum_runs(files, self.plan.word_count, row_ranges, workspace.threads, stage))

    def _limit_threads(self, workspace: Workspace) -> CountingPlan:
        return self.plan._replace(threads=min(self.plan.threads, workspace.threads))

    def _store_part(self, rows: LazyRows) -> tuple[_MatrixPart, list[Array]]:
        """Return the stored rows, and the arrays of their RowSummary."""
        arrays = {name: self.scratch.create_array(dtype) for name, dtype in ENTRY_ARRAY_DTYPES.items()}
        summary = store_rows(rows, self.plan.word_count, self.plan.scale, arrays)
        offsets = _get_offsets(summary, [*(start for start, _ in rows.row_ranges), self.plan.word_count])
        return _MatrixPart(rows.row_ranges, arrays, offsets), list(summary)


def count_cooccurrences(
    corpus: EncodedCorpus, settings: WindowSettings, cluster: Cluster, writer: ArtifactWriter | None
) -> Counts:
    """Count a corpus whose stored ids are vocabulary ranks, as after encoding on a cluster or in a checkpoint."""
    workers = cluster.get_workers()
    plans = [CountingPlan.from_workspace(worker.create_workspace(), corpus, settings) for worker in workers]
    # Workers that share a span must split it into the same chunks.
    plan = min(plans, key=lambda plan: plan.chunk_length)._replace(threads=max(plan.threads for plan in plans))
    disk = _measure_disk(cluster.scratch, writer, corpus.vocabulary.counts)
    job = _CountingJob(SharedArray.from_spill_array(corpus.ids), plan, disk, cluster.scratch)
    if plan.chunk_length == len(corpus):
        calls = [(Shard(index, len(workers)),) for index in range(len(workers))]
        parts, summary_arrays = _map_and_sum("Counting", len(corpus), "tokens", job.count_part, calls, cluster)
    else:
        parts, summary_arrays = _count_and_merge(job, cluster)
    summary = RowSummary(*summary_arrays)
    arrays = _join_parts(parts, summary, cluster, writer)
    return create_counts(
        corpus, settings, summary.create_matrix(arrays, symmetric=settings.symmetric, scale=plan.scale)
    )


def _measure_disk(scratch: ScratchDirectory, writer: ArtifactWriter | None, word_counts: Array) -> DiskBudget:
    """Measure the fuller of the temporary disk and the output disk, before any worker writes to it."""
    temp_dir = scratch.path.parent
    output_directory = writer.nearest_directory if writer else temp_dir
    directory = min(temp_dir, output_directory, key=resources.get_free_disk_bytes)
    # The parts are kept until they have been joined, so a disk that holds both stores each entry twice.
    copy_count = 2 if temp_dir.stat().st_dev == output_directory.stat().st_dev else 1
    free_bytes = resources.get_free_disk_bytes(directory)
    return DiskBudget(directory, free_bytes, scratch.store(word_counts), copy_count=copy_count)


def _map_and_sum(
    name: str, total: int, unit: str, task: Callable[..., tuple[_Files, list[Array]]], calls: Calls, cluster: Cluster
) -> tuple[list[_Files], list[Array]]:
    """Collect the files of each call, and sum its per-row arrays on arrival, as they are as long as the vocabulary."""
    all_files: list[_Files] = []
    sums: list[Array] = []
    with progress.track_stage(name, total, unit) as stage:
        for _, (files, arrays) in cluster.as_completed(task, calls):
            all_files.append(files)
            sums = list(map(np.add, sums, arrays)) if sums else arrays
            stage.advance(total / len(calls))
    return all_files, sums


def _count_and_merge(job: _CountingJob, cluster: Cluster) -> tuple[list[_MatrixPart], list[Array]]:
    """Count spans of the corpus into runs, and sum the runs into one part for each worker."""
    workers = cluster.get_workers()
    span_count = math.ceil(len(job.ids) / (_SPAN_FRACTION * job.plan.chunk_length))
    shard_count = max(len(workers) // span_count, 1)
    if span_count > len(workers):
        span_count += -span_count % len(workers)
    bounds = np.linspace(0, len(job.ids), span_count + 1).astype(np.int64).tolist()
    calls: Calls = [(span, Shard(index, shard_count)) for span in pairwise(bounds) for index in range(shard_count)]
    files, (row_lengths,) = _map_and_sum("Counting", len(job.ids), "tokens", job.count_runs, calls, cluster)

    entry_count = int(row_lengths.sum())
    thread_bytes = min(MemoryFraction.THREAD_BUFFERS * worker.memory / worker.threads for worker in workers)
    # At least 8 row ranges for each thread balance the load.
    balanced_nnz = entry_count / sum(worker.threads for worker in workers) / 8
    range_nnz = max(min(thread_bytes / MERGE_ENTRY_BYTES, balanced_nnz, _MAX_RANGE_NNZ), _MIN_RANGE_NNZ)
    row_ranges = partition_by_cost(row_lengths, range_nnz)
    calls = [(row_ranges[index :: len(workers)],) for index in range(len(workers))]
    result = _map_and_sum("Merging", entry_count, "entries", partial(job.merge_part, files), calls, cluster)
    remove_arrays(array for run_files in files for array in run_files)
    return result


def _read_lines(ids: SharedArray, start: int, stop: int) -> Iterator[Array]:
    """Yield the ids of the lines that start at an offset from `start` to `stop`."""
    for chunk in ids.slice(_find_line_start(ids, start), _find_line_start(ids, stop)).iter_chunks():
        raise_if_canceled()
        yield chunk


def _find_line_start(ids: SharedArray, offset: int) -> int:
    """Return the first line start at or after `offset`, or the length of `ids` if there is none."""
    if offset == 0:
        return 0
    for start in range(offset - 1, len(ids), CHUNK_LENGTH):
        if len(line_ends := np.flatnonzero(ids.read(start, min(start + CHUNK_LENGTH, len(ids))) == LINE_END)):
            return start + int(line_ends[0]) + 1
    return len(ids)


def _join_parts(
    parts: list[_MatrixPart], summary: RowSummary, cluster: Cluster, writer: ArtifactWriter | None
) -> dict[str, SpillArray]:
    """Allocate the entry arrays of the full matrix, and have workers copy the row ranges of `parts` into them."""
    arrays: dict[str, SpillArray] = {}
    for name, dtype in ENTRY_ARRAY_DTYPES.items():
        length = sum(len(part.arrays[name]) for part in parts)
        arrays[name] = (
            writer.allocate_array(name, dtype, length) if writer else cluster.create_result_array(dtype, length)
        )
    targets = {name: SharedArray.from_spill_array(array) for name, array in arrays.items()}
    calls = [
        (part, _get_offsets(summary, [start for start, _ in part.row_ranges]), index)
        for index, part in enumerate(parts)
    ]
    sizes = [len(part.arrays["columns"]) for part in parts]
    cluster.map_with_progress("Joining", "entries", sizes, partial(_copy_part, targets, writer is not None), calls)
    remove_arrays(array for part in parts for array in part.arrays.values())
    return arrays


def _get_offsets(summary: RowSummary, rows: list[int]) -> Array:
    """Return, for each of `rows`, its offset among the entries and its offset among the large entries."""
    return np.stack([summary.indptr[rows], summary.large_indptr[rows]], axis=1)


def _copy_part(
    targets: dict[str, SharedArray], sync: bool, _: Workspace, part: _MatrixPart, target_offsets: Array, part_index: int
) -> None:
    # A file system serializes the writes to one file, so consecutive parts start with different files.
    for name in list(ENTRY_ARRAY_DTYPES)[:: -1 if part_index % 2 else 1]:
        column = int("large" in name)
        for target_start, (start, stop) in zip(target_offsets, pairwise(part.offsets), strict=True):
            raise_if_canceled()
            chunks = part.arrays[name].slice(int(start[column]), int(stop[column])).iter_chunks()
            if name == "large_cells":
                # These are offsets among the entries, which move with their row range.
                chunks = map(partial(np.add, target_start[0] - start[0]), chunks)
            targets[name].fill(int(target_start[column]), chunks, sync=False)
        if sync:
            targets[name].fill(0, [], sync=True)
