"""Reference implementations of the CUDA kernels. Unlike Triton's interpreter, they are fast enough for real fits."""

from support.gpus import torch

# isort: split
import numba
import numpy as np

from glovekit.training.cuda import trainer
from glovekit.training.cuda.batching import ENTRY
from glovekit.training.cuda.decoding import ENTRIES_PER_SAMPLE, DecodedBatch
from glovekit.training.cuda.gpu import Gpu
from support.training_reference import decode_records

H100 = Gpu(torch.device("cpu"), "a simulated H100", 132, 80e9)
compile_reference = numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy", forceinline=True)


def simulate_gpu(monkeypatch):
    """Run the real trainer with the lane count of an H100, and with the reference kernels."""
    monkeypatch.setattr("glovekit.training.cuda.gpu.require_gpu", lambda: None)
    monkeypatch.setattr(Gpu, "get_current", lambda: H100)
    monkeypatch.setattr(trainer, "BatchDecoder", BatchDecoder)
    monkeypatch.setattr(trainer, "launch_update", launch_update)


def get_entries(decoded, batch):
    return decoded.entries[: batch.size].cpu().numpy().view(ENTRY).ravel()


def estimate_weight_sums(entries, word_count):
    hashes = np.arange(len(entries), dtype=np.uint32) * np.uint32(0x9E3779B9)
    sample = entries[hashes < 2**32 // ENTRIES_PER_SAMPLE.value]
    weights = sample["weight"] * ENTRIES_PER_SAMPLE.value
    return np.column_stack([np.bincount(sample[field], weights, word_count) for field in "ij"]).astype(np.float32)


class BatchDecoder:
    def __init__(self, tiles, records, max_entries, gpu):
        self.tiles = tiles

    def decode_batch(self, batch):
        tiles, entries, offset = self.tiles, np.zeros(batch.size, ENTRY), 0
        for row_block in (tiles.row_blocks[index] for index in batch.row_blocks):
            records, (offsets,) = tiles.read_records([row_block], batch.phase)
            column_blocks = np.tile(np.arange(tiles.column_block_count), len(offsets)).repeat(np.diff(offsets).ravel())
            for name, values in zip(ENTRY.names, decode_records(tiles, row_block, records, column_blocks), strict=True):
                entries[name][offset : offset + len(records)] = values
            offset += len(records)
        weight_sums = estimate_weight_sums(entries, sum(len(row_block.rows) for row_block in tiles.row_blocks))
        return DecodedBatch(torch.from_numpy(entries.view(np.int32).reshape(-1, 4)), torch.from_numpy(weight_sums))


def launch_update(tables, cost, decoded, batch, schedule, bias_step, config):
    words, contexts = (table.numpy() for table in tables)
    entries, weight_sums = get_entries(decoded, batch), decoded.weight_sums.numpy()
    cost += _run_lanes_in_lockstep(words, contexts, entries, weight_sums, schedule, batch.step_sizes, bias_step)


@compile_reference
def _run_lanes_in_lockstep(words, contexts, entries, weight_sums, schedule, step_sizes, bias_step):
    """Every lane reads before any lane writes, so no update sees another that is in flight."""
    cost, lane_count, chunk_count, chunk_size = 0.0, schedule.lane_count, schedule.chunk_count, schedule.chunk_size
    w = np.zeros((lane_count, words.shape[1]), np.float32)
    w_deltas, evicted_deltas, c_deltas = w.copy(), w.copy(), w.copy()
    cached_rows, evicted_rows, columns = np.full(lane_count, -1), np.full(lane_count, -1), np.full(lane_count, -1)
    for round_start in range(0, chunk_count, lane_count):
        step_size = step_sizes[0] + (step_sizes[1] - step_sizes[0]) * round_start / chunk_count
        positions = np.arange(round_start, min(round_start + lane_count, chunk_count))
        chunks = (positions * schedule.stride + schedule.offset) % chunk_count
        for n in range(chunk_size):
            for lane, chunk in enumerate(chunks):
                index = chunk * chunk_size + (lane + n) % chunk_size
                if index >= len(entries):
                    continue
                i, j, target, weight = entries[index].i, entries[index].j, entries[index].target, entries[index].weight
                if i != cached_rows[lane]:
                    evicted_rows[lane], cached_rows[lane] = cached_rows[lane], i
                    _move_delta(w_deltas, lane, evicted_deltas, lane)
                    for d in range(w.shape[1]):
                        w[lane, d] = words[i, d]
                residual = _compute_dot(w, lane, contexts, j) + (w[lane, -2] + contexts[j, -2] - target)
                cost += weight * residual**2
                gradient, columns[lane] = weight * residual, j
                w_contention = weight_sums[i, 0] * schedule.contention_per_weight * chunk_size
                c_contention = weight_sums[j, 1] * schedule.contention_per_weight
                w_max_rate = 1 / (w_contention * (_compute_dot(contexts, j, contexts, j) + bias_step))
                c_max_rate = 1 / (c_contention * (_compute_dot(w, lane, w, lane) + bias_step))
                w_rate = min(step_size / np.sqrt(w[lane, -1] + gradient**2), w_max_rate)
                c_rate = min(step_size / np.sqrt(contexts[j, -1] + gradient**2), c_max_rate)
                _update_row(c_deltas, lane, w, lane, gradient, c_rate, bias_step)
                _update_row(w, lane, contexts, j, gradient, w_rate, bias_step)
                _update_row(w_deltas, lane, contexts, j, gradient, w_rate, bias_step)
            _flush_deltas(evicted_deltas, words, evicted_rows)
            _flush_deltas(c_deltas, contexts, columns)
        _flush_deltas(w_deltas, words, cached_rows)
    return cost


@compile_reference
def _compute_dot(table, row, other_table, other_row):
    total = np.float32(0)
    for d in range(table.shape[1] - 2):
        total += table[row, d] * other_table[other_row, d]
    return total


@compile_reference
def _update_row(table, row, other_table, other_row, gradient, rate, bias_step):
    for d in range(table.shape[1] - 2):
        table[row, d] -= np.float32(rate * gradient) * other_table[other_row, d]
    table[row, -2] -= rate * gradient * bias_step
    table[row, -1] += gradient**2


@compile_reference
def _move_delta(deltas, lane, table, row):
    for d in range(table.shape[1]):
        table[row, d] += deltas[lane, d]
        deltas[lane, d] = 0


@compile_reference
def _flush_deltas(deltas, table, rows):
    for lane, row in enumerate(rows):
        if row >= 0:
            _move_delta(deltas, lane, table, row)
            rows[lane] = -1
