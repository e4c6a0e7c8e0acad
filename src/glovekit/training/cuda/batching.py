"""Splitting a pass into batches of row blocks. The device trains all tiles of a batch concurrently."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.training.schedule import TrainingPass
from glovekit.training.tiling import Tiles

BATCH_ENTRIES = 1 << 24
"""It is independent of the device's memory, so that streaming does not change the training."""

ENTRY = np.dtype([("i", np.int32), ("j", np.int32), ("target", np.float32), ("weight", np.float32)])
"""An entry of a decoded batch."""

SPAN = np.dtype([(name, np.int64) for name in ("offset", "count", "row_block", "column_block", "source")])
"""Entries of one tile, at `offset` in the batch. `source` is the index of their first record."""


class Batch(NamedTuple):
    phase: int
    row_blocks: Array
    record_spans: Array
    """In the order of `Tiles.read_records`."""
    size: int
    step_sizes: tuple[float, float]
    """The AdaGrad step size at the start and at the end of the batch."""


class Batcher:
    """`max_entries` bounds the size of any batch."""

    def __init__(self, tiles: Tiles) -> None:
        self._tiles = tiles
        self._starts = np.array([row_block.start for row_block in tiles.row_blocks], np.int64)
        self._offsets = np.stack([row_block.offsets for row_block in tiles.row_blocks])
        layer_sizes = np.diff(self._offsets[:, :: tiles.column_block_count])
        record_counts = np.maximum.reduceat(layer_sizes, np.cumsum(tiles.periods) - tiles.periods, axis=1).sum(axis=1)
        self._batches_per_pass = min(-(-int(record_counts.sum()) // BATCH_ENTRIES), len(record_counts))
        max_row_blocks = -(-len(record_counts) // self._batches_per_pass)
        self.max_entries = int(np.sort(record_counts)[-max_row_blocks:].sum())

    def iter_batches(self, training_pass: TrainingPass) -> Iterator[Batch]:
        buckets = self._tiles.get_sampled_buckets(training_pass.phase)
        for positions in np.array_split(np.arange(len(self._starts)), self._batches_per_pass):
            row_blocks, step_sizes = training_pass.row_block_order[positions], training_pass.step_sizes[positions]
            offsets = self._offsets[row_blocks[:, None, None], buckets]
            record_starts = self._starts[row_blocks, None, None] + offsets[..., :-1]
            spans = _create_spans(row_blocks, np.diff(offsets), record_starts)
            step_range = float(step_sizes[0]), float(step_sizes[-1])
            yield Batch(training_pass.phase, row_blocks, spans, int(spans["count"].sum()), step_range)


def _create_spans(row_blocks: Array, counts: Array, sources: Array) -> Array:
    """Return the nonempty spans. `counts` and `sources` are indexed by row block, period and column block."""
    spans = np.empty(counts.shape, SPAN)
    spans["offset"] = counts.cumsum().reshape(counts.shape) - counts
    spans["count"], spans["source"] = counts, sources
    spans["row_block"], spans["column_block"] = row_blocks[:, None, None], np.arange(counts.shape[2])
    return spans[counts > 0]
