"""All use of Numba's private API: a fault-tolerant kernel cache, and the helpers that intrinsics emit code with."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import cgutils as cgutils
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys

from glovekit.runtime import progress

_DIGEST_BYTES = hashlib.sha256().digest_size
_COMPILING_MESSAGE = "Compiling for this processor, which takes a few seconds."


def emit_array_data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Emit a pointer to the first element of an array argument of an intrinsic."""
    return context.make_array(array_type)(context, builder, array).data


def enable_cache(dispatcher: Any, hash_dependencies: Callable[[], bytes]) -> None:
    """Cache the machine code of `dispatcher` if any cache directory is writable, and log the first compilation.

    The result of `hash_dependencies` extends the cache key. It is not called before the kernel is.
    """
    try:
        dispatcher._cache = _KernelCache(dispatcher.py_func, hash_dependencies)
    except (RuntimeError, OSError):
        # Numba raises RuntimeError if no directory is writable.
        dispatcher._cache = _DisabledCache()


@cache
def _log_once(message: str) -> None:
    progress.log_info(message)


class _DisabledCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _log_once(f"{_COMPILING_MESSAGE} To cache the result, set NUMBA_CACHE_DIR to a writable directory.")


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """A failed load is a cache miss, and a failed save is only logged."""

    def __init__(self, function: Callable[..., Any], hash_dependencies: Callable[[], bytes]) -> None:
        super().__init__(function)
        self._hash_dependencies = hash_dependencies
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _VerifiedCacheFile(self.cache_path, self._impl.filename_base, source_stamp)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._hash_dependencies()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base method imports all of Numba's compiler, and SciPy. Machine code needs only Numba's runtime.
        rtsys.initialize(context)
        with suppress(Exception):
            if (compile_result := self._load_overload(signature, context)) is not None:
                return compile_result
        _log_once(f"{_COMPILING_MESSAGE} The result is cached for later runs.")

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            super().save_overload(signature, compile_result)
        except OSError as error:
            _log_once(
                f"Cannot write the kernel cache: {error.strerror or error}. "
                "Set NUMBA_CACHE_DIR to a writable directory."
            )


class _VerifiedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Index (.nbi) and data (.nbc) files that start with a SHA-256 digest, which is verified before unpickling.

    An invalid file reads as missing, so the save that follows the recompilation replaces it.
    """

    def load(self, key: Any) -> Any:
        # Concurrent processes can assign the same data file to different keys, so each file stores its key.
        stored_key, data = super().load(key) or (None, None)
        return data if stored_key == key else None

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def _load_index(self) -> Any:
        return self._load_data(self._index_name) or {}

    def _save_index(self, data_names: Any) -> None:
        self._save_data(self._index_name, data_names)

    def _load_data(self, name: str) -> Any:
        # Unpickling can raise any exception class.
        with suppress(Exception):
            content = Path(self._data_path(name)).read_bytes()
            digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == self._compute_digest(name, payload):
                return pickle.loads(payload)
        return None

    def _save_data(self, name: str, data: Any) -> None:
        payload = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(self._compute_digest(name, payload) + payload)

    def _compute_digest(self, name: str, payload: bytes) -> bytes:
        """Also hash the versions: the index is saved first, so after a failed save it can refer to stale data."""
        return hashlib.sha256(repr((name, numba.__version__, self._source_stamp)).encode() + payload).digest()
