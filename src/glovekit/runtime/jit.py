"""The decorators that compile kernels, and the key under which their machine code is cached."""

import hashlib
import pickle
import pkgutil
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import is_jitted

from glovekit.runtime.numba_compat import enable_cache
from glovekit.runtime.resources import SIMD_LANES

Function = TypeVar("Function", bound=Callable[..., Any])

# Without "nnan" and "ninf", so that divergence remains detectable.
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "arcp"}
_CONSTANT_TYPES = (int, float, complex, str, bytes, tuple, type, type(None), Enum, np.generic, np.ndarray, np.dtype)
# The modules that generate code for kernels. SIMD_LANES is the only constant that they import.
_CODE_GENERATORS = ("jit.py", "intrinsics.py", "simd.py", "numba_compat.py")
_GENERATOR_DIGEST = hashlib.sha256(
    pickle.dumps([SIMD_LANES, *(pkgutil.get_data("glovekit.runtime", name) for name in _CODE_GENERATORS)])
).digest()


def compile_kernel(function: Function, *, fastmath: set[str] | bool = False) -> Function:
    """Compile `function` on its first call, to run without the GIL, and cache the machine code on disk."""
    dispatcher = njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    enable_cache(dispatcher, partial(_hash_dependencies, function))
    return cast(Function, dispatcher)


def compile_fastmath_kernel(function: Function) -> Function:
    """Compile a kernel whose floating-point sums may be reordered, so that they vectorize."""
    return compile_kernel(function, fastmath=_FASTMATH_FLAGS)


def compile_inline(function: Function) -> Function:
    """Compile a helper that is inlined into the kernels that call it."""
    return cast(Function, njit(error_model="numpy", fastmath=_FASTMATH_FLAGS, forceinline=True)(function))


def _hash_dependencies(kernel: Callable[..., Any]) -> bytes:
    """Hash what Numba compiles into `kernel` from other files, since its own cache key covers only the kernel's file.

    That is the code generators, the compiled functions that `kernel` calls at any depth, and the global constants.
    """
    digest, functions = hashlib.sha256(_GENERATOR_DIGEST), [kernel]
    for function in functions:
        for value in (function.__defaults__, *_iter_references(function.__code__, function.__globals__)):
            if isinstance(value, _CONSTANT_TYPES):
                digest.update(pickle.dumps(value))
            elif is_jitted(value) and value.py_func not in functions:
                functions.append(value.py_func)
    return digest.digest()


def _iter_references(code: CodeType, global_values: dict[str, Any]) -> Iterator[Any]:
    """Yield the bytecode, names and literals of `code`, and the globals and module attributes that it may read."""
    yield from (code.co_code, *code.co_names)
    for value in (*code.co_consts, *map(global_values.get, code.co_names)):
        if isinstance(value, CodeType):
            yield from _iter_references(value, global_values)
        elif isinstance(value, ModuleType) and value is not np:
            yield from map(vars(value).get, code.co_names)
        else:
            yield value
