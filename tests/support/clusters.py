"""A Dask scheduler and workers on the loopback interface, each in its own process."""

import json
import subprocess
import sys
import time

import pytest

# Without a host, Dask looks up a route to a public address. Even without a dashboard, it serves HTTP on this address.
LOOPBACK_OPTIONS = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(autouse=True)
def short_polls(monkeypatch):
    """Make the driver detect a lost, paused or retiring worker quickly. Importing this fixture enables it."""
    for name in ("connection.POLL", "cluster.POLL", "workers.POLL", "workers.STATUS"):
        monkeypatch.setattr(f"glovekit.distributed.{name}_INTERVAL_SECONDS", 0.1)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.02)
    return result


class DaskProcesses:
    def __init__(self, directory):
        self.directory, self.workers = directory, []

    def __enter__(self):
        from distributed import Client

        scheduler_file = self.directory / "scheduler.json"
        self.scheduler = self._start("dask_scheduler", "--port", 0, "--scheduler-file", scheduler_file)
        try:
            wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
            self.address = json.loads(scheduler_file.read_text())["address"]
            self.client = Client(self.address, set_as_default=False)
        except BaseException:
            self.scheduler.kill()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.client.close()
        finally:
            for process in (*self.workers, self.scheduler):
                process.kill()
                process.wait()

    def _start(self, program, *options):
        command = sys.executable, "-m", f"distributed.cli.{program}", *LOOPBACK_OPTIONS, *map(str, options)
        with (self.directory / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log)

    def scale(self, worker_count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) > worker_count:
            self.kill_worker()
        options = "--no-nanny", "--nthreads", 2, "--memory-limit", "2GB", "--local-directory", self.directory
        for _ in range(worker_count - len(self.workers)):
            self.workers.append(self._start("dask_worker", self.address, *options))
        wait_until(lambda: len(self.client.nthreads()) == worker_count)

    def kill_worker(self):
        """Kill the newest worker, so that the others keep the kernels that they have loaded."""
        worker = self.workers.pop()
        worker.kill()
        worker.wait()

    def list_task_keys(self):
        """Return the keys of the tasks that the scheduler or any worker knows."""
        keys_by_worker = self.client.run(lambda dask_worker: list(dask_worker.state.tasks))
        scheduler_keys = self.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        return set(scheduler_keys).union(*keys_by_worker.values())


def create_local_cluster(directory):
    """Create an in-process cluster manager without workers, for tests of adaptive scaling."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=0,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=directory,
    )
