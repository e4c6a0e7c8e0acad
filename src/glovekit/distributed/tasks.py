"""The worker's side of a task: its resources, its execution and its cancellation."""

import pickle
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import cloudpickle
from distributed import get_worker

from glovekit.config import ResourceSettings, parse_size
from glovekit.distributed import compat
from glovekit.distributed.allocator import increase_malloc_thresholds
from glovekit.errors import ClusterError, SettingsError
from glovekit.runtime import progress
from glovekit.runtime.budget import PROGRAM_BYTES, MemoryFraction, Workspace
from glovekit.runtime.parallel import join_pools_on_exit

_MIN_WORKER_MEMORY = 20_000_000
# By worker address, because several workers can share a process.
_worker_locks: dict[str, Lock] = {}


class Worker(NamedTuple):
    """A Dask worker, with the threads and the memory budget of a task on it."""

    address: str
    threads: int
    memory: int

    def create_workspace(self) -> Workspace:
        workspace = Workspace()
        workspace.threads, workspace.memory = self.threads, self.memory
        return workspace


class ResourcePolicy(NamedTuple):
    """Derives the resources of a task from the profile of any worker."""

    settings: ResourceSettings
    """Its `threads` and `memory` are limits for each worker."""
    workers_per_host: Mapping[str, int]
    """Workers without a memory limit divide their host's memory."""

    def allocate(self, address: str, profile: compat.Profile) -> Worker:
        limit = profile["memory_limit"] or profile["host_memory"] / self.workers_per_host.get(profile["host"], 1)
        # Dask starts to spill at 60% of a worker's limit, and pauses the worker at 80%.
        memory = max(MemoryFraction.DEFAULT_BUDGET * (limit - PROGRAM_BYTES), _MIN_WORKER_MEMORY)
        if self.settings.memory is not None:
            memory = min(memory, parse_size("memory", self.settings.memory))
        return Worker(address, min(profile["threads"], self.settings.threads or profile["threads"]), int(memory))


def serialize_function(function: Callable[..., Any]) -> bytes:
    """Pickle the function of a task. Only a custom tokenizer can make this fail."""
    try:
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        raise SettingsError(
            f"`tokenizer` cannot be sent to workers ({error}). Define it in a module that they can import."
        ) from error


class Task:
    """Calls a function on a Workspace, its arguments and the results of other tasks.

    A task that is pinned to a Worker uses the resources of that record. A task with a ResourcePolicy can run on any
    worker, and uses all of its threads and memory, so it waits until no other such task runs there.
    """

    def __init__(
        self, key: str, function: bytes, arguments: tuple[Any, ...], resources: Worker | ResourcePolicy
    ) -> None:
        # The arguments are pickled too, so that Dask does not search them for keys and futures.
        self._key, self._payload, self._resources = key, (function, cloudpickle.dumps(arguments)), resources

    def __call__(self, *inputs: Any) -> Any:
        dask_worker = get_worker()
        try:
            function, arguments = map(pickle.loads, self._payload)
        except (ImportError, AttributeError) as error:
            raise ClusterError(
                f"The worker at {dask_worker.address} cannot load its task ({error}). Install the modules that "
                "`tokenizer` imports on every worker."
            ) from error
        worker, lock = self._resolve_resources(dask_worker)
        workspace = worker.create_workspace()
        workspace.temp_dir, workspace.temp_option = Path(dask_worker.local_directory), "`dask worker --local-directory`"
        reporter = _CancellationReporter(dask_worker, self._key)
        with lock, increase_malloc_thresholds(), join_pools_on_exit(), progress.use_reporter(reporter):
            raise_if_canceled()
            return function(workspace, *arguments, *inputs)

    def _resolve_resources(self, dask_worker: Any) -> tuple[Worker, AbstractContextManager[Any]]:
        if isinstance(self._resources, Worker):
            return self._resources, nullcontext()
        worker = self._resources.allocate(dask_worker.address, compat.create_profiler()(dask_worker))
        return worker, _worker_locks.setdefault(worker.address, Lock())


class _TaskCanceledError(Exception):
    """Ends a task whose result is no longer needed."""


class _CancellationReporter(progress.Reporter, progress.Stage):
    """Dask cannot interrupt a thread, so a task checks for its cancellation whenever it reports progress."""

    def __init__(self, dask_worker: Any, key: str) -> None:
        self._dask_worker, self._key = dask_worker, key

    def track_stage(self, name: str, total: float | None, unit: str) -> Any:
        return nullcontext(self)

    def advance(self, amount: float) -> None:
        if compat.is_canceled(self._dask_worker, self._key):
            raise _TaskCanceledError

    def log_info(self, text: str) -> None:
        """Discard the message, because only the driver logs."""


def raise_if_canceled(*_: object) -> None:
    """Raise if the calling task has been canceled. It ignores its arguments, to serve as a progress callback."""
    with progress.track_stage("", None, "") as stage:
        stage.advance(0)
