"""Machine instructions that Numba does not expose. The intrinsics can be called only from kernels."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

from glovekit.runtime.numba_compat import cgutils, emit_array_data

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def emit_address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any, position: int = 0) -> Any:
    """Emit a pointer to the element of the contiguous array args[position] at the flat index args[position + 1]."""
    data = emit_array_data(context, builder, signature.args[position], args[position])
    return builder.bitcast(builder.gep(data, [args[position + 1]]), pointee.as_pointer())


def emit_call(builder: Any, name: str, return_type: Any, args: Any, **flags: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`."""
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args, **flags)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    # The three flags select a read, the highest locality and the data cache.
    args = [builder.bitcast(pointer, I8.as_pointer()), I32(0), I32(3), I32(1)]
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), args)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch an element into the cache. An index that is out of range has no effect."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_prefetch(builder, emit_address(context, builder, signature, args, I8))

    return types.void(array, types.int64), emit


@intrinsic
def load_uint64(_: Any, array: Any, index: Any) -> Any:
    """Load eight bytes from a possibly unaligned index as one little-endian integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(emit_address(context, builder, signature, args, I64), align=1)

    return types.uint64(array, types.int64), emit


@intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit, or 64 if `bits` is 0."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def cast_bits_to_float(_: Any, bits: Any) -> Any:
    """Reinterpret a uint32 as a float32."""
    return types.float32(types.uint32), lambda context, builder, signature, args: builder.bitcast(*args, ir.FloatType())


@intrinsic
def load_acquire(_: Any, array: Any, index: Any) -> Any:
    """Load an int64 atomically. The writes that preceded its `store_release` become visible to this thread."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(emit_address(context, builder, signature, args, I64), "acquire", 8)

    return types.int64(array, types.int64), emit


@intrinsic
def store_release(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store an int64 atomically, after all earlier writes of this thread."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], emit_address(context, builder, signature, args, I64), "release", 8)

    return types.void(array, types.int64, types.int64), emit
