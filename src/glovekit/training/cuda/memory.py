"""The memory of the GPU: whether a model fits, and whether the records are resident or streamed in every epoch."""

from itertools import cycle

import numpy as np
import torch

from glovekit.errors import TooLargeError
from glovekit.planning import compute_row_width, round_down
from glovekit.runtime.arrays import Array
from glovekit.runtime.parallel import map_ordered
from glovekit.runtime.progress import format_bytes
from glovekit.training.cuda.batching import BATCH_ENTRIES, ENTRY, Batch
from glovekit.training.cuda.gpu import Gpu, Tensor
from glovekit.training.tiling import TILE_RECORD, Tiles

STREAMING_BYTES = 2 * BATCH_ENTRIES * TILE_RECORD.itemsize

_FLOAT_BYTES = 4
# Per word: weight sums, all-pairs probabilities, row indices and the factors of the weight decay.
_WORD_BYTES = 64
# A decoded batch, and a margin for compiled code, the regularizers' chunks and the allocator's rounding.
_WORKING_BYTES = BATCH_ENTRIES * ENTRY.itemsize + 300_000_000


def compute_record_capacity(word_count: int, dim: int, anchor: float, gpu: Gpu) -> float:
    """Return the bytes that remain for records, or raise TooLargeError if even the streaming buffers do not fit.

    The check needs only the vocabulary, so it can run before counting.
    """
    floats_per_word = 2 * compute_row_width(dim) + (dim if anchor else 0)
    model_bytes = word_count * (floats_per_word * _FLOAT_BYTES + _WORD_BYTES)
    buffer_bytes = _WORKING_BYTES + STREAMING_BYTES
    if model_bytes > (available_bytes := gpu.free_bytes - buffer_bytes):
        max_vocab = word_count * available_bytes / model_bytes
        hint = f"count with `max_vocab={round_down(max_vocab)}`, " if max_vocab > 1 else ""
        raise TooLargeError(
            f"{word_count:,} words with `dim={dim}` need {format_bytes(model_bytes + buffer_bytes)} on {gpu.name}, and "
            f"{format_bytes(gpu.free_bytes)} is free. Free some GPU memory, decrease `dim`, {hint}or use "
            "`device='cpu'`."
        )
    return gpu.free_bytes - _WORKING_BYTES - model_bytes


class ResidentRecords:
    """Keeps all records on the device."""

    def __init__(self, tiles: Tiles, gpu: Gpu) -> None:
        self._records, offset = gpu.allocate_zeros(len(tiles.records), torch.int64), 0
        for chunk in tiles.records.iter_chunks():
            self._records[offset : offset + len(chunk)].copy_(torch.from_numpy(chunk.view(np.int64)))
            offset += len(chunk)

    def fetch_batch(self, batch: Batch) -> tuple[Tensor, Array]:
        """Return records on the device, and the batch's spans of them."""
        return self._records, batch.record_spans


class StreamedRecords:
    """Uploads each batch while the previous one is trained.

    The transfer is double-buffered, so batch n must have been trained before batch n + 2 is fetched.
    """

    def __init__(self, tiles: Tiles, gpu: Gpu, max_records: int, threads: int) -> None:
        self._tiles, self._runtime, self._threads = tiles, gpu.runtime, threads
        self._copy_stream = self._runtime.Stream()
        device_buffers = [gpu.allocate_zeros(max_records, torch.int64) for _ in range(2)]
        self._buffers = cycle(
            [
                (torch.empty(max_records, dtype=torch.int64, device="cpu", pin_memory=buffer.is_cuda), buffer)
                for buffer in device_buffers
            ]
        )
        self._copy_stream.wait_stream(self._runtime.current_stream())

    def fetch_batch(self, batch: Batch) -> tuple[Tensor, Array]:
        host_buffer, device_buffer = next(self._buffers)
        spans, host_array = batch.record_spans.copy(), host_buffer.numpy()
        spans["source"] = spans["offset"]

        def copy_row_block(span_index: int) -> int:
            offset, row_block = spans["offset"][span_index], self._tiles.row_blocks[spans["row_block"][span_index]]
            records, _ = self._tiles.read_records([row_block], batch.phase)
            host_array[offset : offset + len(records)] = records.view(np.int64)
            return len(records)

        first_spans = np.flatnonzero(np.diff(spans["row_block"], prepend=-1)).tolist()
        size = sum(map_ordered(copy_row_block, first_spans, self._threads))
        with self._runtime.stream(self._copy_stream):
            device_buffer[:size].copy_(host_buffer[:size], non_blocking=True)
        self._runtime.current_stream().wait_stream(self._copy_stream)
        return device_buffer, spans
