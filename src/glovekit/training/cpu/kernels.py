"""The AdaGrad update of `training.adagrad` on the CPU, applied to the tiles of a group of row blocks.

The tables are flattened, so the `i` and `j` of a decoded entry are offsets of rows. `registers` has one item per SIMD
register of a row: its length is part of its type, so the kernel is compiled for each row width.
"""

from typing import Any

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.intrinsics import cast_bits_to_float, load_acquire, store_release
from glovekit.runtime.jit import compile_fastmath_kernel, compile_inline
from glovekit.runtime.resources import SIMD_LANES
from glovekit.runtime.simd import compute_dot, update_row_pair
from glovekit.training.state import ACCUMULATOR_COLUMN, BIAS_COLUMN

f32, f64, i64, u64 = np.float32, np.float64, np.int64, np.uint64

ROW_BLOCK = np.dtype(
    [("start", i64), ("stop", i64), ("target_origin", f32), ("target_step", f32), ("step_size", f32), ("cost", f64)],
    align=True,
)
"""`start` and `stop` delimit the row block in the concatenated rows of its group."""
ENTRY = np.dtype([("i", i64), ("j", i64), ("target", f32), ("weight", f32)], align=True)
COUNTER_STRIDE = 16
"""The ticket counter of each column block has a cache line of its own."""

_MAX_SPINS = 200_000
_PREFETCHED_LINES = 64


@compile_inline
def _compute_residual(words: Array, contexts: Array, entry: Any, registers: Any) -> Any:
    """Return w_i . c_j + b_i + b~_j - log X_ij."""
    bias_offset = SIMD_LANES * len(registers) + BIAS_COLUMN
    intercept = words[u64(entry.i + bias_offset)] + contexts[u64(entry.j + bias_offset)] - entry.target
    return compute_dot(words, entry.i, contexts, entry.j, registers) + intercept


@compile_inline
def _compute_adagrad_update(
    words: Array, contexts: Array, entry: Any, residual: Any, step_size: Any, registers: Any
) -> Any:
    """Return -step_size * g / sqrt(G) and the new G, each for both rows, and the entry's term of J."""
    offset, gradient = SIMD_LANES * len(registers) + ACCUMULATOR_COLUMN, entry.weight * residual
    cost, squared_gradient = gradient * residual, gradient * gradient
    accumulators = words[u64(entry.i + offset)] + squared_gradient, contexts[u64(entry.j + offset)] + squared_gradient
    rates = -step_size * gradient / np.sqrt(accumulators[0]), -step_size * gradient / np.sqrt(accumulators[1])
    return rates, accumulators, cost


@compile_inline
def _train_tile(tables: Any, tile: Array, size: int, step_size: Any, bias_step: Any, registers: Any) -> Any:
    """Update `tables` with the first `size` entries of `tile`, in order, and return their cost.

    An update is latency-bound, so three updates are software-pipelined: one is stored while the rates of the second
    and the residual of the third are computed. Those are computed again if the store has changed one of their rows.
    """
    words, contexts = tables
    prefetch_distance, last, total_cost = max(_PREFETCHED_LINES // len(registers), 4), size - 1, f32(0)
    residual = _compute_residual(words, contexts, tile[0], registers)
    rates, accumulators, cost = _compute_adagrad_update(words, contexts, tile[0], residual, step_size, registers)
    residual = _compute_residual(words, contexts, tile[u64(min(1, last))], registers)
    for index in range(size):
        first, second, third = tile[u64(index)], tile[u64(min(index + 1, last))], tile[u64(min(index + 2, last))]
        prefetched = tile[u64(min(index + prefetch_distance, last))]
        next_update = _compute_adagrad_update(words, contexts, second, residual, step_size, registers)
        residual = _compute_residual(words, contexts, third, registers)
        update_row_pair(
            words, first.i, contexts, first.j, registers, rates, bias_step, accumulators, (prefetched.i, prefetched.j)
        )
        total_cost += cost
        if (first.i == second.i) | (first.j == second.j) | (first.i == third.i) | (first.j == third.j):
            residual = _compute_residual(words, contexts, second, registers)
            next_update = _compute_adagrad_update(words, contexts, second, residual, step_size, registers)
            residual = _compute_residual(words, contexts, third, registers)
        rates, accumulators, cost = next_update
    return total_cost


@compile_fastmath_kernel
def train_row_blocks(
    records: Array,
    offsets: Array,
    rows: Array,
    row_blocks: Array,
    bias_step: Any,
    column_block_order: Array,
    position: int,
    stop: int,
    ticket: int,
    ticket_counters: Array,
    tables: tuple[Array, Array],
    registers: tuple[int, ...],
    tile: Array,
) -> int:
    """Train the tiles of `row_blocks` in `column_block_order[position:stop]`, and return the position reached.

    It enters a column block when its counter equals `ticket`, and returns early after waiting for _MAX_SPINS reads.
    It writes to `tables`, `ticket_counters`, the costs in `row_blocks`, and the scratch array `tile`.
    """
    width = SIMD_LANES * len(registers)
    while position < stop:
        spin_count = 0
        while load_acquire(ticket_counters, position * COUNTER_STRIDE) != ticket:
            spin_count += 1
            if spin_count == _MAX_SPINS:
                return position
        column_block = column_block_order[position]
        for index, row_block in enumerate(row_blocks):
            block_rows, size = rows[row_block.start : row_block.stop], 0
            target_origin, target_step = row_block.target_origin, row_block.target_step
            for period in range(offsets.shape[1]):
                for offset in range(offsets[index, period, column_block], offsets[index, period, column_block + 1]):
                    record, entry = records[u64(offset)], tile[u64(size)]
                    entry.i = block_rows[record.row] * width
                    entry.j = (i64(record.column) * len(column_block_order) + column_block) * width
                    entry.target = target_origin + target_step * f32(record.target)
                    entry.weight = cast_bits_to_float(np.uint32(record.weight << 16))
                    size += 1
            if size:
                row_block.cost += f64(_train_tile(tables, tile, size, row_block.step_size, bias_step, registers))
        store_release(ticket_counters, position * COUNTER_STRIDE, ticket + 1)
        position += 1
    return position
