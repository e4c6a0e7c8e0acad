"""Decoding the records of a batch on the device into an array of `batching.ENTRY`."""

from typing import Any, NamedTuple

import numpy as np
import torch
import triton.language as tl
from triton.language import tensor

from glovekit.training.cuda.batching import ENTRY, SPAN, Batch
from glovekit.training.cuda.gpu import LAUNCH_OPTIONS, Gpu, Tensor, compile_gpu_kernel
from glovekit.training.cuda.memory import ResidentRecords, StreamedRecords
from glovekit.training.tiling import Tiles

ENTRY_FIELDS = tl.constexpr(ENTRY.itemsize // 4)
ENTRIES_PER_SAMPLE = tl.constexpr(16)
"""Weight sums are estimated from a sample of the entries, which suffices to identify the contended rows."""

_SPAN_FIELDS = tl.constexpr(SPAN.itemsize // 8)
_CHUNK_SIZE = tl.constexpr(512)
_PROGRAMS_PER_MULTIPROCESSOR = 64
_MAX_PROGRAMS_PER_SPAN = 1024


class DecodedBatch(NamedTuple):
    entries: Tensor
    weight_sums: Tensor
    """For each word, the total weight of the entries in its row, and then in its column."""


@compile_gpu_kernel()
def _read_span(spans: tensor) -> Any:
    span = spans + tl.program_id(0) * _SPAN_FIELDS
    return tl.load(span), tl.load(span + 1), tl.load(span + 2), tl.load(span + 3), tl.load(span + 4)


@compile_gpu_kernel()
def _write_entries(
    entries: tensor,
    weight_sums: tensor,
    index: tensor,
    row: tensor,
    column: tensor,
    target: tensor,
    weight: tensor,
    mask: tensor,
) -> None:
    # Joining twice interleaves the four fields, so that an entry is one store.
    fields = tl.join(
        tl.join(row, target.to(tl.int32, bitcast=True)), tl.join(column, weight.to(tl.int32, bitcast=True))
    )
    addresses = entries + index[:, None] * ENTRY_FIELDS + tl.arange(0, ENTRY_FIELDS)[None, :]
    tl.store(addresses, tl.reshape(fields, (_CHUNK_SIZE, ENTRY_FIELDS)), mask[:, None])
    # Unlike a fixed stride, multiples of the golden ratio do not alias with the columns of a dense matrix.
    is_sampled = mask & (((index * 0x9E3779B9) & 0xFFFFFFFF) * ENTRIES_PER_SAMPLE >> 32 == 0)
    scaled_weight = weight * ENTRIES_PER_SAMPLE
    tl.atomic_add(weight_sums + 2 * row.to(tl.int64), scaled_weight, is_sampled, sem="relaxed")
    tl.atomic_add(weight_sums + 2 * column.to(tl.int64) + 1, scaled_weight, is_sampled, sem="relaxed")


@compile_gpu_kernel(do_not_specialize=["column_block_count"])
def decode_records(
    entries: tensor,
    weight_sums: tensor,
    spans: tensor,
    rows: tensor,
    row_starts: tensor,
    column_block_count: tensor,
    records: tensor,
    target_scales: tensor,
) -> None:
    """Write to `entries` and `weight_sums`. The grid has the shape (spans, programs per span)."""
    offset, count, row_block, column_block, source = _read_span(spans)
    rows += tl.load(row_starts + row_block)
    target_origin, target_step = tl.load(target_scales + 2 * row_block), tl.load(target_scales + 2 * row_block + 1)
    start = tl.program_id(1) * _CHUNK_SIZE
    while start < count:
        index = start + tl.arange(0, _CHUNK_SIZE)
        record = tl.load(records + source + index, index < count, other=0, eviction_policy="evict_first")
        row = tl.load(rows + (record & 0xFFFF))
        column = (((record >> 16) & 0xFFFF) * column_block_count + column_block).to(tl.int32)
        target = target_origin + target_step * ((record >> 32) & 0xFFFF).to(tl.float32)
        weight = ((record >> 48) << 16).to(tl.int32).to(tl.float32, bitcast=True)
        _write_entries(entries, weight_sums, offset + index, row, column, target, weight, index < count)
        start += tl.num_programs(1) * _CHUNK_SIZE


class BatchDecoder:
    def __init__(self, tiles: Tiles, records: ResidentRecords | StreamedRecords, max_entries: int, gpu: Gpu) -> None:
        self._records, self._gpu = records, gpu
        rows = np.concatenate([block.rows for block in tiles.row_blocks], dtype=np.int32)
        row_starts = np.cumsum([0, *(len(block.rows) for block in tiles.row_blocks)], dtype=np.int64)
        self._decoded = DecodedBatch(
            gpu.allocate_zeros((max_entries, ENTRY_FIELDS.value), torch.int32),
            gpu.allocate_zeros((len(rows), 2), torch.float32),
        )
        self._layout = gpu.upload_array(rows), gpu.upload_array(row_starts), tiles.column_block_count
        self._target_scales = gpu.upload_array(
            np.array([(block.target_origin, block.target_step) for block in tiles.row_blocks], np.float32)
        )

    def decode_batch(self, batch: Batch) -> DecodedBatch:
        """Decode a nonempty batch. The next call overwrites the result."""
        self._decoded.weight_sums.zero_()
        records, spans = self._records.fetch_batch(batch)
        saturating_count = -(-self._gpu.multiprocessor_count * _PROGRAMS_PER_MULTIPROCESSOR // len(spans))
        max_chunk_count = -(-int(spans["count"].max()) // _CHUNK_SIZE.value)
        decode_records[len(spans), min(saturating_count, max_chunk_count, _MAX_PROGRAMS_PER_SPAN)](
            *self._decoded, self._gpu.upload_array(spans.view(np.int64)), *self._layout, records, self._target_scales,
            **LAUNCH_OPTIONS,
        )  # fmt: skip
        return self._decoded
