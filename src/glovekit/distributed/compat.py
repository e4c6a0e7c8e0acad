"""All use of Dask's private or undocumented API. test_compat.py and test_scheduling.py check each hook."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from distributed import Client, SchedulerPlugin
from distributed.versions import VersionMismatchWarning as VersionMismatchWarning

KEY_PREFIX = "glovekit-"
"""The prefix of the keys of a job's tasks."""

Profile = dict[str, Any]
"""A process's `versions`, `host` and `host_memory`, and for a worker its `threads` and `memory_limit`."""


def is_connected(client: Client) -> bool:
    return bool(client.status == "running")


def get_event_loop(client: Client) -> asyncio.AbstractEventLoop:
    """Return the loop on which the methods of a synchronous client return awaitables."""
    loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop
    return loop


def get_scheduler_address(client: Client) -> str:
    return str(client.scheduler.address)


def has_requested_workers(client: Client) -> bool:
    """Whether the client's cluster manager has requested workers. A client made from an address has no manager."""
    return bool(getattr(client.cluster, "plan", None))


def is_canceled(dask_worker: Any, key: str) -> bool:
    """Whether the scheduler has released a task that is executing on `dask_worker`."""
    task_state = dask_worker.state.tasks.get(key)
    return task_state is not None and task_state.state == "cancelled"


def create_profiler() -> Callable[..., Profile]:
    """Return a function that describes the process that calls it.

    A nested function is pickled by value, so it also runs where glovekit is missing or has another version.
    """

    def get_profile(dask_worker: Any = None) -> dict[str, Any]:
        import importlib
        import socket
        import sys

        from distributed.system import MEMORY_LIMIT

        versions = {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"}
        for name in ("glovekit", "distributed", "numpy"):
            try:
                versions[name] = importlib.import_module(name).__version__
            except ImportError:
                versions[name] = ""
        profile = {"versions": versions, "host": socket.gethostname(), "host_memory": MEMORY_LIMIT}
        if hasattr(dask_worker, "memory_manager"):
            profile.update(threads=dask_worker.state.nthreads, memory_limit=dask_worker.memory_manager.memory_limit)
        return profile

    return get_profile


def find_unavailable_workers(dask_scheduler: Any) -> tuple[list[str], list[str]]:
    """Return the addresses of the retiring workers, and of those that are paused with no running task."""
    workers = dask_scheduler.workers.values()
    return (
        [worker.address for worker in workers if worker.status.name == "closing_gracefully"],
        [worker.address for worker in workers if worker.status.name == "paused" and not worker.executing],
    )


class JobPlugin(SchedulerPlugin):  # type: ignore[misc]
    """Configures the scheduler for the job of one client: the retries of its tasks, and no adaptive downscaling."""

    def __init__(self, name: str, client_id: str, max_attempts: int) -> None:
        self.name, self._client_id, self._max_attempts = name, client_id, max_attempts

    def update_graph(self, scheduler: Any, *, client: str, keys: Iterable[Any], **_: Any) -> None:
        # Dask counts the workers that died with a task, and fails it beyond a limit that is global to the scheduler.
        # The initial count gives a task its own limit.
        for key in keys:
            if client == self._client_id and str(key).startswith(KEY_PREFIX):
                scheduler.tasks[key].suspicious = scheduler.allowed_failures + 1 - self._max_attempts

    def add_worker(self, scheduler: Any, worker: str) -> None:
        # A task that is waiting for a worker is offered only to those that it names, even with allow_other_workers.
        for task in scheduler.unrunnable:
            if task.loose_restrictions and str(task.key).startswith(KEY_PREFIX):
                task.worker_restrictions.add(worker)

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        # Workers hold tiles that cannot be moved, and are idle while the driver works. A worker that is retired by
        # name or address still leaves.
        return []

    def remove_client(self, scheduler: Any, client: str) -> None:
        # A driver that was killed cannot unregister the plugin.
        if client == self._client_id:
            scheduler.remove_plugin(self.name)
