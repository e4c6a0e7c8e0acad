"""The CUDA back end. It keeps the tables on the device, and enqueues each batch while the previous one is trained."""

from collections.abc import Callable

import numpy as np
import torch

from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.errors import TooLargeError
from glovekit.runtime import progress
from glovekit.runtime.budget import Workspace
from glovekit.training.cuda import memory
from glovekit.training.cuda.batching import Batcher
from glovekit.training.cuda.decoding import BatchDecoder
from glovekit.training.cuda.gpu import Gpu
from glovekit.training.cuda.kernels import ChunkSchedule, LaunchConfig, launch_update
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.regularization import Regularizer
from glovekit.training.schedule import LearningRateSchedule, plan_epoch
from glovekit.training.state import State
from glovekit.training.tiling import TILE_RECORD, build_tiles


class CudaTrainer:
    """Implements `Trainer`. `state` is the host's copy of the tables, which `fetch_state` updates."""

    def __init__(
        self, matrix: CooccurrenceMatrix, state: State, hyperparameters: Hyperparameters, workspace: Workspace
    ) -> None:
        self._gpu = gpu = Gpu.get_current()
        self._hyperparameters, self._host_state = hyperparameters, state
        self._regularizers: list[Regularizer] = []
        record_bytes, dim, anchor = (
            matrix.stored_count * TILE_RECORD.itemsize,
            hyperparameters.dim,
            hyperparameters.anchor,
        )
        is_resident = memory.compute_record_capacity(matrix.row_count, dim, anchor, gpu) >= record_bytes
        progress.log_info(f"Training on {gpu.name}{'' if is_resident else ', streaming the entries in every epoch'}.")
        # PyTorch rounds the size of each pinned buffer up to a power of two, which can double it.
        pinned_bytes = 0 if is_resident else 2 * min(2 * record_bytes, memory.STREAMING_BYTES)
        # The pretrained vectors are copied on the host before they are uploaded, and are smaller than one table.
        reserved_bytes = state.nbytes + pinned_bytes + (state.words.nbytes if anchor else 0)
        self._tiles = tiles = build_tiles(matrix, hyperparameters, workspace, reserved_bytes, row_major=True)
        self._batcher = batcher = Batcher(tiles)
        self._config = LaunchConfig.from_row_width(state.words.shape[1], gpu.multiprocessor_count)
        try:
            self._state = State(*map(gpu.upload_array, state))
            records = (
                memory.ResidentRecords(tiles, gpu)
                if is_resident
                else memory.StreamedRecords(tiles, gpu, batcher.max_entries, workspace.threads)
            )
            self._decoder = BatchDecoder(tiles, records, batcher.max_entries, gpu)
        except torch.OutOfMemoryError as error:
            raise TooLargeError(
                f"{gpu.name} ran out of memory, although {progress.format_bytes(gpu.free_bytes)} was free before "
                "tiling. Stop other programs that use it, or use `device='cpu'`."
            ) from error

    def set_regularizers(self, regularizers: list[Regularizer]) -> None:
        # The one partition has every row, and omits the data of words that are not being fitted.
        self._regularizers = [
            each if each.requires_host else each.select_partition(0, 1).map_arrays(self._gpu.upload_array)
            for each in regularizers
        ]

    def run_epoch(self, epoch: int, schedule: LearningRateSchedule, on_progress: Callable[[float], None]) -> float:
        seed, bias_step = self._hyperparameters.seed, self._hyperparameters.objective.bias_step
        runtime, config, (words, contexts) = self._gpu.runtime, self._config, self._state
        passes, generator = plan_epoch(self._tiles, epoch, schedule, seed), np.random.default_rng([seed, 3, epoch])
        cost, previous_event = self._gpu.allocate_zeros(1, torch.float64), runtime.Event()
        for training_pass in passes:
            tables = (contexts, words) if training_pass.transposed else (words, contexts)
            for batch in self._batcher.iter_batches(training_pass):
                if batch.size:
                    chunk_schedule = ChunkSchedule.from_batch_size(
                        batch.size, config.max_lanes, int(generator.integers(1 << 31))
                    )
                    launch_update(
                        tables, cost, self._decoder.decode_batch(batch), batch, chunk_schedule, bias_step, config
                    )
                    event = runtime.Event()
                    event.record()
                    # Staying only one batch ahead frees a streaming buffer, and keeps the progress accurate.
                    previous_event.synchronize()
                    previous_event = event
                on_progress(len(batch.row_blocks) / len(self._tiles.row_blocks) / len(passes))
        for regularizer in self._regularizers:
            self._apply_regularizer(regularizer, schedule.compute_mean_step_size(epoch))
        return float(cost.item())

    def _apply_regularizer(self, regularizer: Regularizer, step_size: float) -> None:
        if not regularizer.requires_host:
            regularizer.apply_step(self._state, step_size, torch)
            return
        regularizer.apply_step(self.fetch_state(), step_size)
        for host_table, table in zip(self._host_state, self._state, strict=True):
            table[:] = torch.from_numpy(host_table)

    def fetch_state(self) -> State:
        for host_table, table in zip(self._host_state, self._state, strict=True):
            torch.from_numpy(host_table).copy_(table)
        return self._host_state
