"""Running the tasks of one job on a Dask cluster.

Dask assigns stateless tasks to workers, and repeats them when a worker is lost. Only the tasks of training partitions
are pinned, because their tiles cannot be moved.
"""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from distributed import Client, Future, KilledWorker
from numpy.typing import DTypeLike

from glovekit.config import ResourceSettings
from glovekit.distributed import compat
from glovekit.distributed.connection import POLL_INTERVAL_SECONDS, Connection, connect
from glovekit.distributed.scratch import ScratchDirectory, create_scratch_directory
from glovekit.distributed.shared_array import DetachableArray
from glovekit.distributed.tasks import Task, Worker, serialize_function
from glovekit.distributed.validation import check_versions, require_visible_path
from glovekit.distributed.workers import WorkerPool
from glovekit.errors import ClusterError
from glovekit.runtime import progress

Result = TypeVar("Result")
Calls = Sequence[tuple[Any, ...]]
"""For each call of a function, the arguments that follow its Workspace."""

MAX_ATTEMPTS = 3


class WorkerLostError(Exception):
    """A worker has left the cluster with its pinned tasks and their results."""


def create_worker_loss_error() -> ClusterError:
    return ClusterError(
        f"The same task lost its worker {MAX_ATTEMPTS} times, probably for lack of memory. Check the workers' logs, "
        "and increase `dask worker --memory-limit` or decrease `memory`."
    )


@contextmanager
def open_cluster(address_or_client: object, resources: ResourceSettings, temp_dir: Path) -> Iterator["Cluster"]:
    """Connect to a cluster and validate it. No task and no temporary file outlives the block."""
    with connect(address_or_client) as connection, create_scratch_directory(temp_dir) as scratch:
        check_versions("scheduler", connection.call(lambda client: client.run_on_scheduler(compat.create_profiler())))
        plugin = compat.JobPlugin(_create_key(open_cluster), connection.client.id, MAX_ATTEMPTS)
        with connection.register_plugin(plugin):
            cluster = Cluster(connection, resources, scratch)
            cluster.require_shared_path(scratch.path, f"{scratch.path.parent}, the `temp_dir` directory", writable=True)
            workers = cluster.get_workers()
            threads = progress.format_quantity(sum(worker.threads for worker in workers), "thread")
            progress.log_info(f"The cluster has {progress.format_quantity(len(workers), 'worker')} with {threads}.")
            try:
                yield cluster
            finally:
                cluster.release_tasks()
            cluster.detach_results()


class Cluster:
    """Runs functions whose first parameter is the Workspace of the worker that runs them."""

    def __init__(self, connection: Connection, resources: ResourceSettings, scratch: ScratchDirectory) -> None:
        self._connection, self._pool, self.scratch = connection, WorkerPool(connection, resources), scratch
        self._tasks: WeakSet[Future] = WeakSet()
        self._result_arrays: WeakSet[DetachableArray] = WeakSet()

    def get_workers(self) -> list[Worker]:
        """Return the validated workers, of which there is at least one."""
        return self._pool.get_workers()

    def require_shared_path(
        self, path: Path, description: str, *, size: int | None = None, writable: bool = False
    ) -> None:
        """Run `require_visible_path` on every worker, including those that join later."""
        self._pool.add_check(partial(require_visible_path, path, description, size=size, writable=writable))

    def create_result_array(self, dtype: DTypeLike, length: int) -> DetachableArray:
        """Create an array in the scratch directory for workers to fill. It stays readable after the job."""
        array = DetachableArray.from_spill_array(self.scratch.allocate_array(dtype, length))
        self._result_arrays.add(array)
        return array

    def detach_results(self) -> None:
        """Move the arrays that are still referenced out of the scratch directory, before it is removed."""
        for array in list(self._result_arrays):
            array.detach()

    def release_tasks(self) -> None:
        """Release every task, even if a traceback still references it. Dask cancels those that have not finished."""
        # Client.cancel makes the scheduler fail on any dependent task that was released earlier.
        for task in list(self._tasks):
            task.release()

    # Stateless tasks, which Dask schedules and retries.

    def map(self, function: Callable[..., Result], calls: Calls) -> list[Result]:
        """Return the result of each call, in order."""
        return [result for _, result in sorted(self.as_completed(function, calls), key=itemgetter(0))]

    def map_with_progress(
        self, name: str, unit: str, sizes: Sequence[float], function: Callable[..., Result], calls: Calls
    ) -> list[Result]:
        """Like `map`, as a progress stage that each call advances by its element of `sizes`."""
        results = {}
        with progress.track_stage(name, sum(sizes), unit) as stage:
            for index, results[index] in self.as_completed(function, calls):
                stage.advance(sizes[index])
        return [results[index] for index in range(len(calls))]

    def as_completed(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        """Yield the index and the result of each call, in order of completion."""
        serialized, unsubmitted = serialize_function(function), deque(enumerate(calls))
        in_flight: dict[futures.Future[Result], tuple[int, Future]] = {}
        while unsubmitted or in_flight:
            addresses = [worker.address for worker in self.get_workers()]
            # Dask would start a task on every thread, and cannot move one that waits for its worker's lock. With one
            # task in flight for each worker, it assigns the next task to the idle worker.
            while unsubmitted and len(in_flight) < len(addresses):
                (index, arguments), key = unsubmitted.popleft(), _create_key(function)
                task = Task(key, serialized, arguments, self._pool.resource_policy)
                future = self._submit(key, task, [], workers=addresses, allow_other_workers=True)
                in_flight[self._fetch(future)] = index, future
            for fetch in futures.wait(in_flight, POLL_INTERVAL_SECONDS, futures.FIRST_COMPLETED).done:
                # Dask may have retried the task on a new worker, which must be validated before its result is used.
                self._pool.update_profiles()
                if isinstance(fetch.exception(), WorkerLostError):
                    raise create_worker_loss_error()
                index, future = in_flight.pop(fetch)
                yield index, fetch.result()
                future.release()

    # Pinned tasks, which use each other's results. Their caller recovers from a WorkerLostError.

    def submit(
        self, worker: Worker, function: Callable[..., Any], arguments: tuple[Any, ...], *inputs: Future
    ) -> Future:
        """Call `function` on `worker` with a Workspace, `arguments` and the results of `inputs`."""
        key = _create_key(function)
        task = Task(key, serialize_function(function), arguments, worker)
        return self._submit(key, task, inputs, workers=[worker.address])

    def select_result(self, worker: Worker, getter: Callable[[Any], Any], result: Future) -> Future:
        """Extract a part of a result, so that only that part is transferred. It has priority, as others wait for it."""
        return self._submit(_create_key(Cluster.select_result), getter, [result], workers=[worker.address], priority=1)

    def gather_results(
        self, tasks: Iterable[Future], required_workers: Iterable[Worker], on_each: Callable[[], None] = lambda: None
    ) -> list[Any]:
        """Return the results of pinned tasks, or raise WorkerLostError if one of `required_workers` leaves first."""
        fetches, addresses = [self._fetch(task) for task in tasks], {worker.address for worker in required_workers}
        results = []
        for fetch in fetches:
            while not futures.wait([fetch], POLL_INTERVAL_SECONDS).done:
                for failed in (other for other in fetches if other.done() and other.exception()):
                    self._get_result(failed)
                if not addresses <= self._pool.fetch_addresses():
                    raise WorkerLostError
            results.append(self._get_result(fetch))
            on_each()
        return results

    def _submit(self, key: str, function: Callable[..., Any], inputs: Sequence[Future], **options: Any) -> Future:
        client = self._connection.client
        if any(future.cancelled() for future in inputs):
            raise WorkerLostError
        task: Future = client.submit(function, *inputs, key=key, **options)
        self._tasks.add(task)
        return task

    def _fetch(self, task: Future) -> futures.Future[Any]:
        """Start to fetch a result. To abandon it, release `task`: a canceled fetch logs a traceback."""

        async def gather(client: Client) -> Any:
            try:
                return await client.gather(task, asynchronous=True)
            except (KilledWorker, futures.CancelledError):
                raise WorkerLostError from None

        return self._connection.start_request(gather)

    def _get_result(self, fetch: futures.Future[Result]) -> Result:
        if fetch.exception():
            # Every task fails when the scheduler is lost, and this request reports that cause instead.
            self._pool.fetch_addresses()
        return fetch.result()


def _create_key(function: Callable[..., Any]) -> str:
    """Return a unique key that shows the function's name in Dask's logs and dashboard."""
    name = getattr(function, "func", function).__name__.strip("_")
    return f"{compat.KEY_PREFIX}{name}-{secrets.token_hex(8)}"
