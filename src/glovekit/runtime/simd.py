"""Arithmetic on float32 table rows, 16 lanes at a time. LLVM lowers it to AVX-512, AVX2, SSE or NEON.

A row holds an embedding, and in its last two lanes a bias and an AdaGrad accumulator. `registers` is a tuple with one
item for each 16 lanes of a row. Its length is part of its type, so the loops are unrolled for that row width.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types

from glovekit.runtime.intrinsics import I32, I64, emit_address, emit_call, emit_prefetch, intrinsic
from glovekit.runtime.numba_compat import cgutils
from glovekit.runtime.resources import SIMD_LANES

_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, SIMD_LANES)
_ZEROS = ir.Constant(_VECTOR, None)
_MAX_UNROLLED_REGISTERS = 32
_MAX_SINGLE_SUM_REGISTERS = 6


@intrinsic
def compute_dot(_: Any, words: Any, i: Any, contexts: Any, j: Any, registers: Any) -> Any:
    """Return the dot product of the embeddings in the rows that start at words[i] and contexts[j]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows, last_register = _emit_row_pointers(context, builder, signature, args), I64(len(registers) - 1)
        tails = (_set_last_lanes(builder, _load_register(builder, row, last_register), _FLOAT(0)) for row in rows)
        # A long row uses two independent partial sums, which halves the dependency chain.
        sums = [cgutils.alloca_once_value(builder, initial) for initial in (builder.fmul(*tails), _ZEROS)]
        sums = sums if len(registers) > _MAX_SINGLE_SUM_REGISTERS else sums[:1]
        for step, register in enumerate(_iter_register_indices(builder, len(registers) - 1)):
            partial_sum, (left, right) = (
                sums[step % len(sums)],
                (_load_register(builder, row, register) for row in rows),
            )
            builder.store(_multiply_add(builder, left, right, builder.load(partial_sum)), partial_sum)
        lanes = builder.fadd(*map(builder.load, sums)) if len(sums) > 1 else builder.load(sums[0])
        name = f"llvm.vector.reduce.fadd.v{SIMD_LANES}f32"
        return emit_call(builder, name, _FLOAT, [_FLOAT(-0.0), lanes], fastmath=("reassoc",))

    return types.float32(words, types.int64, contexts, types.int64, registers), emit


@intrinsic
def update_row_pair(
    _: Any,
    words: Any,
    i: Any,
    contexts: Any,
    j: Any,
    registers: Any,
    rates: Any,
    bias_step: Any,
    accumulators: Any,
    prefetch_offsets: Any,
) -> Any:
    """Write one gradient step to the rows that start at words[i] and contexts[j].

    Each row has one value in `rates` and one in `accumulators`. Its embedding gains rate * the other embedding, its
    bias gains rate * `bias_step`, and its accumulator is replaced. The rows at `prefetch_offsets` are prefetched one
    cache line at a time, because requesting all their lines at once would stall the arithmetic.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word_table, _, context_table, _, _, rate_pair, bias_scale, accumulator_pair, offset_pair = args
        rows, last_register = _emit_row_pointers(context, builder, signature, args), I64(len(registers) - 1)
        rate_vectors = [_broadcast(builder, rate) for rate in cgutils.unpack_tuple(builder, rate_pair)]
        next_i, next_j = cgutils.unpack_tuple(builder, offset_pair)
        next_rows = _emit_row_pointers(context, builder, signature, [word_table, next_i, context_table, next_j])
        _prefetch_register(builder, next_rows, last_register)
        for register in _iter_register_indices(builder, len(registers) - 1):
            _prefetch_register(builder, next_rows, register)
            loaded = [_load_register(builder, row, register) for row in rows]
            for row, rate, current, other in zip(rows, rate_vectors, loaded, loaded[::-1], strict=True):
                builder.store(_multiply_add(builder, rate, other, current), builder.gep(row, [register]), align=4)
        loaded = [_load_register(builder, row, last_register) for row in rows]
        for row, rate, current, other, accumulator in zip(
            rows, rate_vectors, loaded, loaded[::-1], cgutils.unpack_tuple(builder, accumulator_pair), strict=True
        ):
            tail = _multiply_add(builder, rate, _set_last_lanes(builder, other, bias_scale), current)
            tail = builder.insert_element(tail, accumulator, I32(SIMD_LANES - 1))
            builder.store(tail, builder.gep(row, [last_register]), align=4)

    pair = types.UniTuple(types.float32, 2)
    return types.void(
        words, types.int64, contexts, types.int64, registers, pair, types.float32, pair, prefetch_offsets
    ), emit


def _emit_row_pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Emit pointers to the two rows, from arguments that start with (words, i, contexts, j)."""
    return [emit_address(context, builder, signature, args, _VECTOR, position) for position in (0, 2)]


def _iter_register_indices(builder: Any, register_count: int) -> Iterator[Any]:
    """Yield each index as a constant or, for a very wide row, yield the index variable of an emitted loop once."""
    if register_count <= _MAX_UNROLLED_REGISTERS:
        yield from map(I64, range(register_count))
    else:
        with cgutils.for_range(builder, I64(register_count)) as loop:
            yield loop.index


def _load_register(builder: Any, row: Any, register: Any) -> Any:
    return builder.load(builder.gep(row, [register]), align=4)


def _prefetch_register(builder: Any, rows: list[Any], register: Any) -> None:
    for row in rows:
        emit_prefetch(builder, builder.gep(row, [register]))


def _set_last_lanes(builder: Any, lanes: Any, value: Any) -> Any:
    """Return `lanes` with `value` in the bias lane and in the accumulator lane."""
    lanes = builder.insert_element(lanes, value, I32(SIMD_LANES - 2))
    return builder.insert_element(lanes, value, I32(SIMD_LANES - 1))


def _broadcast(builder: Any, value: Any) -> Any:
    lanes = builder.insert_element(_ZEROS, value, I32(0))
    return builder.shuffle_vector(lanes, lanes, ir.Constant(ir.VectorType(I32, SIMD_LANES), None))


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return emit_call(builder, f"llvm.fmuladd.v{SIMD_LANES}f32", _VECTOR, [left, right, addend])
