"""The pool of workers that can run tasks. Each worker is validated, whenever it joins."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from glovekit.config import ResourceSettings
from glovekit.distributed import compat
from glovekit.distributed.connection import POLL_INTERVAL_SECONDS, Connection
from glovekit.distributed.tasks import ResourcePolicy, Worker
from glovekit.distributed.validation import check_versions
from glovekit.errors import ClusterError
from glovekit.runtime import progress

WORKER_TIMEOUT_SECONDS = 20.0
"""The timeout for a cluster without workers."""
REQUESTED_WORKER_TIMEOUT_SECONDS = 600.0
"""The same timeout while the cluster manager has requested workers, which a batch system can queue."""
PAUSE_TIMEOUT_SECONDS = 60.0
"""The timeout for a worker that Dask has paused."""
STATUS_INTERVAL_SECONDS = 5.0
"""The interval between requests for the workers' status. Each request adds a line to the scheduler's log."""

# An unresponsive worker blocks a broadcast until Dask removes it, after up to twice the 5-minute default worker-ttl.
_BROADCAST_TIMEOUT_SECONDS = 600.0


class WorkerPool:
    def __init__(self, connection: Connection, resources: ResourceSettings) -> None:
        self._connection, self._resources = connection, resources
        self._checks: list[Callable[[], None]] = []
        self._profiles: dict[str, compat.Profile] = {}
        """The validated workers, by address."""
        self._retiring: list[str] = []
        self._paused_since: dict[str, float] = {}
        self._next_status_time = -math.inf

    @property
    def resource_policy(self) -> ResourcePolicy:
        return ResourcePolicy(self._resources, Counter(profile["host"] for profile in self._profiles.values()))

    def add_check(self, check: Callable[[], None]) -> None:
        """Run `check` on every worker now, and on each worker that joins later."""
        self._checks.append(check)
        self._profiles.clear()
        self.get_workers()

    def get_workers(self) -> list[Worker]:
        """Return the validated workers in order of address, after waiting for one if there is none."""
        if not self.update_profiles():
            self._wait_for_worker()
        policy = self.resource_policy
        return [policy.allocate(address, profile) for address, profile in sorted(self._profiles.items())]

    def update_profiles(self) -> bool:
        """Drop the workers that left, validate those that joined, and return whether any is available."""
        addresses = self.fetch_addresses()
        for address in self._profiles.keys() - addresses:
            progress.log_info(f"The worker at {address} has left the cluster.")
            del self._profiles[address]
        profiles = self._broadcast(compat.create_profiler(), addresses - self._profiles.keys())
        # Versions are checked first, because the other checks need the same glovekit.
        for address, profile in profiles.items():
            check_versions(f"worker at {address}", profile)
        for check in self._checks:
            errors = self._broadcast(check, profiles)
            if error := next(filter(None, errors.values()), None):
                raise error
            profiles = {address: profiles[address] for address in errors}
        self._profiles.update(profiles)
        return bool(self._profiles)

    def fetch_addresses(self) -> set[str]:
        """List the connected workers. Retiring ones are excluded: they start no task, and tiles keep them connected."""
        if time.monotonic() >= self._next_status_time:
            self._poll_status()
        return set(self._connection.call(lambda client: client.nthreads())).difference(self._retiring)

    def _wait_for_worker(self) -> None:
        progress.log_info("Waiting for the cluster to start a worker.")
        start_time, client = time.monotonic(), self._connection.client
        # An adaptive cluster starts a worker only for a pending task.
        placeholder = client.submit(int, pure=False)
        try:
            while not self.update_profiles():
                timeout = (
                    REQUESTED_WORKER_TIMEOUT_SECONDS if compat.has_requested_workers(client) else WORKER_TIMEOUT_SECONDS
                )
                if time.monotonic() - start_time > timeout:
                    raise ClusterError(
                        f"The cluster has had no workers for {timeout:g} s. Start one with "
                        f"`dask worker {compat.get_scheduler_address(client)}`."
                    )
                time.sleep(POLL_INTERVAL_SECONDS)
        finally:
            placeholder.release()

    def _broadcast(self, function: Callable[..., Any], addresses: Iterable[str]) -> dict[str, Any]:
        """Run `function` on workers, and return the result or the exception of each that is reachable."""
        if not (workers := sorted(addresses)):
            return {}
        results = self._connection.call(
            lambda client: client.run(function, workers=workers, on_error="return"), _BROADCAST_TIMEOUT_SECONDS
        )
        return {address: result for address, result in results.items() if not isinstance(result, OSError)}

    def _poll_status(self) -> None:
        self._retiring, paused = self._connection.call(
            lambda client: client.run_on_scheduler(compat.find_unavailable_workers)
        )
        now = time.monotonic()
        self._next_status_time = now + STATUS_INTERVAL_SECONDS
        # A paused worker starts no task. With none running, it may never free enough memory to resume.
        self._paused_since = {address: self._paused_since.get(address, now) for address in paused}
        for address, pause_time in self._paused_since.items():
            if now - pause_time > PAUSE_TIMEOUT_SECONDS:
                raise ClusterError(
                    f"Dask has paused the worker at {address}, which is nearly out of memory. Increase "
                    "`dask worker --memory-limit` or decrease `memory`, and continue with `resume=True`."
                )
