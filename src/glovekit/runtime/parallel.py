"""Thread pools for kernels that release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Event, Lock
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLAS_LOCK = Lock()
_OPEN_POOLS: ContextVar[list[ThreadPoolExecutor]] = ContextVar("open_pools")


def map_ordered(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """A multithreaded `map` that submits about 2 * `threads` items ahead, so that its memory use is bounded."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    _OPEN_POOLS.get([]).append(pool)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def join_pools_on_exit() -> Iterator[None]:
    """Join the threads of each `map_ordered` that the block leaves unfinished, as after an error in its consumer.

    Otherwise the garbage collector joins them at an arbitrary time. In Python 3.11 that deadlocks inside
    `sys._current_frames`, which Dask's profiler calls periodically.
    """
    token = _OPEN_POOLS.set([])
    try:
        yield
    finally:
        for pool in _OPEN_POOLS.get():
            pool.shutdown(cancel_futures=True)
        _OPEN_POOLS.reset(token)


def run_on_threads(function: Callable[[Event], None], threads: int) -> None:
    """Call `function` once on each thread, including this one. Its event is set if any call raises an exception."""
    stop_event = Event()

    def run_worker() -> None:
        try:
            function(stop_event)
        except BaseException:
            stop_event.set()
            raise

    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(copy_context().run, run_worker) for _ in range(threads - 1)]
            function(stop_event)
            for future in futures:
                future.result()
        finally:
            # After an error on this thread, the pool would otherwise wait for the workers to finish.
            stop_event.set()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run BLAS on one thread, since its rounding depends on the thread count. A lock guards the process-wide limit."""
    with _BLAS_LOCK, _get_threadpool_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_threadpool_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
