"""The assignment of stateless tasks to workers, and their retries."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest

from glovekit.config import ResourceSettings
from glovekit.distributed.cluster import open_cluster
from glovekit.errors import ClusterError
from support.clusters import short_polls, wait_until  # noqa: F401


@pytest.fixture
def job(cluster):
    with open_cluster(cluster.client, ResourceSettings(memory="50MB"), Path()) as connected:
        yield connected


def test_idle_worker_runs_remaining_tasks_while_another_is_busy(job, tmp_path):
    def run_task(_, index):
        deadline = time.monotonic() + 60
        while index == 0 and not (tmp_path / "5").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        (tmp_path / str(index)).touch()
        return os.getpid()

    busy_pid, *other_pids = job.map(run_task, [(index,) for index in range(6)])
    assert len(set(other_pids)) == 1
    assert busy_pid not in other_pids


def test_retried_task_waits_for_the_task_on_its_new_worker(job, tmp_path):
    def run_task(_, index):
        start_time = time.time()
        if index == 0 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        time.sleep(1.5)
        return start_time, time.time()

    intervals = sorted(job.map(run_task, [(0,), (1,)]))
    assert (tmp_path / "killed").exists()
    assert all(stop <= next_start for (_, stop), (next_start, _) in pairwise(intervals))


@pytest.mark.parametrize("is_valid", [True, False])
def test_task_is_retried_on_a_replacement_worker_that_is_then_validated(cluster, job, tmp_path, monkeypatch, is_valid):
    def run_task(workspace):
        if not (tmp_path / "killed").exists():
            if not is_valid:
                (tmp_path / "required").unlink()
            (tmp_path / "killed").touch()
            os._exit(1)
        return workspace.threads, workspace.memory

    monkeypatch.setattr("glovekit.distributed.workers.WORKER_TIMEOUT_SECONDS", 120)
    cluster.scale(1)
    (tmp_path / "required").touch()
    job.require_shared_path(tmp_path / "required", "the required file")
    pool = ThreadPoolExecutor(1)
    results = pool.submit(job.map, run_task, [()])
    # If the task is never retried, the thread ends when the job releases its tasks.
    pool.shutdown(wait=False)
    wait_until(lambda: cluster.workers[0].poll() is not None and not cluster.client.nthreads())
    cluster.scale(1)
    if is_valid:
        assert results.result(30) == [(2, 50_000_000)]
    else:
        with pytest.raises(ClusterError, match="cannot see the required file"):
            results.result(30)
