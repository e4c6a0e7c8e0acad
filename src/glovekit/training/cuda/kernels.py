"""The AdaGrad update of `training.adagrad` on a GPU, for thousands of entries concurrently.

A batch is split into chunks of adjacent entries, which mostly have the same row. Each *lane* processes one chunk after
another. It caches the word row in registers, and adds its change to the table when the row changes. It reads and adds
to the context row at every entry. The additions are atomic, so none is lost, but a lane does not see those that other
lanes have in flight.

In a contended row, many lanes therefore correct the same residual, and overshoot. The *in-flight weight* of a row is
the total weight of the entries that other lanes are processing in it. Together they correct a residual about

    gain = rate * in_flight_weight * (|vector of the other row|^2 + bias_step)

times if those vectors are equal, and less if they differ. The rate is capped so that the gain is at most MAX_GAIN.
"""

import math
from typing import Any, NamedTuple

import triton.language as tl
from triton.language import tensor

from glovekit.training.cuda.batching import Batch
from glovekit.training.cuda.decoding import ENTRY_FIELDS, DecodedBatch
from glovekit.training.cuda.gpu import LAUNCH_OPTIONS, Tensor, compile_gpu_kernel
from glovekit.training.state import ACCUMULATOR_COLUMN, BIAS_COLUMN

MAX_GAIN = 2.0
"""With a higher gain, an update can increase the magnitude of the residual."""

_BIAS, _ACCUMULATOR = tl.constexpr(BIAS_COLUMN), tl.constexpr(ACCUMULATOR_COLUMN)
_INVERSE_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
# At most 1 / _MIN_ROUNDS of a batch is in flight at once.
_MIN_ROUNDS = 64
_MAX_CHUNK_SIZE = 16
_MIN_FLOATS_PER_WARP, _MAX_FLOATS_PER_WARP = 256, 512
_WARPS_PER_MULTIPROCESSOR, _LANES_PER_MULTIPROCESSOR = 16, 64
_MAX_WARPS_PER_PROGRAM = 16


class LaunchConfig(NamedTuple):
    """How rows are mapped to programs and warps."""

    row_width: int
    padded_width: int
    lanes_per_program: int
    warps_per_program: int
    max_lanes: int

    @classmethod
    def from_row_width(cls, row_width: int, multiprocessor_count: int) -> "LaunchConfig":
        """A program is one warp if its registers can hold a row, so that reductions need no barrier."""
        padded_width = 1 << (row_width - 1).bit_length()
        lanes_per_program = max(_MIN_FLOATS_PER_WARP // padded_width, 1)
        warp_count = min(max(padded_width // _MAX_FLOATS_PER_WARP, 1), _MAX_WARPS_PER_PROGRAM)
        lane_count = min(lanes_per_program * _WARPS_PER_MULTIPROCESSOR // warp_count, _LANES_PER_MULTIPROCESSOR)
        return cls(row_width, padded_width, lanes_per_program, warp_count, lane_count * multiprocessor_count)


class ChunkSchedule(NamedTuple):
    """In round r, lane l processes the chunk ((r * lane_count + l) * stride + offset) % chunk_count."""

    batch_size: int
    chunk_count: int
    lane_count: int
    stride: int
    offset: int
    contention_per_weight: float
    """The weight sum of a column, multiplied by this, is its in-flight weight divided by MAX_GAIN."""
    chunk_size: int

    @classmethod
    def from_batch_size(cls, batch_size: int, max_lanes: int, offset: int) -> "ChunkSchedule":
        # Short chunks shuffle the entries better, which small matrices need, and occupy more lanes.
        chunk_size = min(2 ** int(math.log2(max(batch_size / max_lanes / _MIN_ROUNDS, 1))), _MAX_CHUNK_SIZE)
        chunk_count = -(-batch_size // chunk_size)
        lane_count = min(max(chunk_count // _MIN_ROUNDS, 1), max_lanes)
        # A golden-ratio stride spreads the chunks of a round evenly over the batch, and so over the contended rows.
        stride = round(chunk_count * _INVERSE_GOLDEN_RATIO)
        while math.gcd(stride, chunk_count) != 1:
            stride += 1
        contention_per_weight = (lane_count - 1) / batch_size / MAX_GAIN
        return cls(batch_size, chunk_count, lane_count, stride, offset % chunk_count, contention_per_weight, chunk_size)


@compile_gpu_kernel()
def _read_entry(entries: tensor, index: tensor, stop: tensor) -> Any:
    """Return i, j, the target and the weight. From the index `stop`, i is -1 and the weight is 0."""
    entry, mask = entries + index * ENTRY_FIELDS, index < stop
    target = tl.load(entry + 2, mask, other=0).to(tl.float32, bitcast=True)
    weight = tl.load(entry + 3, mask, other=0).to(tl.float32, bitcast=True)
    return tl.load(entry, mask, other=-1), tl.load(entry + 1, mask, other=0), target, weight


@compile_gpu_kernel()
def _compute_adagrad_update(
    row: tensor,
    other: tensor,
    d: tensor,
    gradient: tensor,
    step_size: tensor,
    contention: tensor,
    bias_step: tensor,
    WIDTH: tl.constexpr,
) -> Any:
    """Return what one step adds to the vector, the bias and the accumulator of `row`."""
    squared_gradient = gradient * gradient
    accumulator = tl.sum(tl.where(d == WIDTH + _ACCUMULATOR, row, 0.0), 1, keep_dims=True) + squared_gradient
    curvature = tl.sum(tl.where(d < WIDTH + _BIAS, other * other, 0.0), 1, keep_dims=True) + bias_step
    scale = -step_size * gradient / tl.maximum(tl.sqrt(accumulator), step_size * contention * curvature)
    return tl.where(d < WIDTH + _BIAS, scale * other, tl.where(d == WIDTH + _BIAS, scale * bias_step, squared_gradient))


@compile_gpu_kernel(do_not_specialize=["batch_size", "chunk_count", "lane_count", "stride", "offset"])
def update_rows(
    words: tensor, contexts: tensor, total_cost: tensor, entries: tensor, weight_sums: tensor,
    first_step_size: tensor, last_step_size: tensor, bias_step: tensor,
    batch_size: tensor, chunk_count: tensor, lane_count: tensor, stride: tensor, offset: tensor,
    contention_per_weight: tensor,
    CHUNK_SIZE: tl.constexpr, WIDTH: tl.constexpr, PADDED_WIDTH: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """Add to `words`, `contexts` and `total_cost`. No program waits for another."""
    lane = tl.program_id(0) * LANES + tl.arange(0, LANES)[:, None]
    d = tl.arange(0, PADDED_WIDTH)[None, :]
    in_row = d < WIDTH
    cost = tl.full((LANES, 1), 0, tl.float32)
    round_start = 0
    while round_start < chunk_count:
        step_size = first_step_size + (last_step_size - first_step_size) * (round_start / chunk_count)
        start = ((round_start + lane).to(tl.int64) * stride + offset) % chunk_count * CHUNK_SIZE
        stop = tl.where((lane < lane_count) & (round_start + lane < chunk_count), batch_size, 0)
        cached_i = tl.full((LANES, 1), -1, tl.int32)
        # Idle lanes hold ones, so that they never divide by zero.
        w = tl.full((LANES, PADDED_WIDTH), 1, tl.float32)
        w_initial = w
        # Lanes start at different entries, or in a dense matrix they would all contend for the same few columns.
        i, j, target, weight = _read_entry(entries, start + lane % CHUNK_SIZE, stop)
        for n in range(1, CHUNK_SIZE + 1):
            is_active = i >= 0
            is_new_row = is_active & (i != cached_i)
            c_address = contexts + j.to(tl.int64) * WIDTH + d
            # The L1 cache is not coherent with atomic additions, so rows are loaded from L2.
            c = tl.load(c_address, is_active & in_row, other=1.0, cache_modifier=".cg")
            w_loaded = tl.load(words + i.to(tl.int64) * WIDTH + d, is_new_row & in_row, other=1.0, cache_modifier=".cg")
            # A cached word row is stale for a complete chunk, and a context row for one entry.
            w_weight_sum = tl.load(weight_sums + 2 * i.to(tl.int64), is_active, other=0.0)
            w_contention = w_weight_sum * (contention_per_weight * CHUNK_SIZE)
            c_contention = tl.load(weight_sums + 2 * j.to(tl.int64) + 1, is_active, other=0.0) * contention_per_weight
            next_entry = _read_entry(entries, start + (lane + n) % CHUNK_SIZE, stop)
            flush_mask = is_new_row & (cached_i >= 0) & in_row
            tl.atomic_add(words + cached_i.to(tl.int64) * WIDTH + d, w - w_initial, flush_mask, sem="relaxed")
            cached_i = tl.where(is_new_row, i, cached_i)
            w, w_initial = tl.where(is_new_row, w_loaded, w), tl.where(is_new_row, w_loaded, w_initial)

            terms = tl.where(d < WIDTH + _BIAS, w * c, tl.where(d == WIDTH + _BIAS, w + c, 0.0))
            residual = tl.sum(terms, 1, keep_dims=True) - target
            gradient = weight * residual
            cost += gradient * residual
            c_update = _compute_adagrad_update(c, w, d, gradient, step_size, c_contention, bias_step, WIDTH)
            tl.atomic_add(c_address, c_update, is_active & in_row, sem="relaxed")
            w += _compute_adagrad_update(w, c, d, gradient, step_size, w_contention, bias_step, WIDTH)
            i, j, target, weight = next_entry
        tl.atomic_add(words + cached_i.to(tl.int64) * WIDTH + d, w - w_initial, (cached_i >= 0) & in_row, sem="relaxed")
        round_start += lane_count
    tl.atomic_add(total_cost, tl.sum(cost).to(tl.float64), sem="relaxed")


def launch_update(
    tables: tuple[Tensor, Tensor],
    cost: Tensor,
    decoded: DecodedBatch,
    batch: Batch,
    schedule: ChunkSchedule,
    bias_step: float,
    config: LaunchConfig,
) -> None:
    update_rows[(-(-schedule.lane_count // config.lanes_per_program),)](
        *tables, cost, *decoded, *batch.step_sizes, bias_step, *schedule,
        config.row_width, config.padded_width, config.lanes_per_program,
        num_warps=config.warps_per_program, **LAUNCH_OPTIONS,
    )  # fmt: skip
