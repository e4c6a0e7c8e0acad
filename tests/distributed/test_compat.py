"""Each test fails if a private Dask API that `glovekit.distributed.compat` uses stops working."""

import asyncio
import os
import socket
import time
from pathlib import Path

import pytest
from distributed import Client, KilledWorker, get_worker

import glovekit as gk
from glovekit.distributed import compat
from glovekit.distributed.connection import Connection
from support.clusters import create_local_cluster, wait_until


def test_client_exposes_status_event_loop_and_scheduler_address(cluster):
    async def count_workers():
        return len(await client.nthreads())

    with Client(cluster.address, set_as_default=False) as client:
        assert compat.is_connected(client)
        assert compat.get_scheduler_address(client) == cluster.address
        assert asyncio.run_coroutine_threadsafe(count_workers(), compat.get_event_loop(client)).result(60) == 2
    assert not compat.is_connected(client)


def test_cluster_manager_exposes_requested_workers(tmp_path):
    with create_local_cluster(tmp_path) as manager, Client(manager, set_as_default=False) as client:
        assert not compat.has_requested_workers(client)
        manager.scale(1)
        assert compat.has_requested_workers(client)
        client.wait_for_workers(1)


def test_profile_has_threads_and_memory_limit_of_worker(cluster):
    profile, _ = cluster.client.run(compat.create_profiler()).values()
    assert (profile["threads"], profile["memory_limit"], profile["host"]) == (2, 2e9, socket.gethostname())
    assert profile["host_memory"] > 0
    assert profile["versions"]["glovekit"] == gk.__version__


def test_running_task_detects_its_cancellation(cluster, tmp_path):
    def wait_for_cancellation():
        (tmp_path / f"started-{compat.is_canceled(get_worker(), 'cancelable')}").touch()
        deadline = time.monotonic() + 60
        while not compat.is_canceled(get_worker(), "cancelable") and time.monotonic() < deadline:
            time.sleep(0.02)
        (tmp_path / f"stopped-{compat.is_canceled(get_worker(), 'cancelable')}").touch()

    task = cluster.client.submit(wait_for_cancellation, key="cancelable")
    wait_until(lambda: list(Path().glob("started-*")))
    task.release()
    wait_until(lambda: list(Path().glob("stopped-*")))
    assert sorted(path.name for path in Path().iterdir()) == ["started-False", "stopped-True"]


@pytest.mark.parametrize(("status", "result_index"), [("closing_gracefully", 0), ("paused", 1)])
def test_scheduler_reports_retiring_and_paused_workers(cluster, status, result_index):
    def find_with_status(dask_scheduler):
        worker = dask_scheduler.workers[address]
        original_status, worker.status = worker.status, type(worker.status)[status]
        try:
            return compat.find_unavailable_workers(dask_scheduler)
        finally:
            worker.status = original_status

    address, expected = min(cluster.client.nthreads()), ([], [])
    wait_until(
        lambda: (
            not cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.workers[address].executing))
        )
    )
    assert cluster.client.run_on_scheduler(compat.find_unavailable_workers) == expected
    expected[result_index].append(address)
    assert cluster.client.run_on_scheduler(find_with_status) == expected


def test_plugin_prevents_downscaling_until_its_client_disconnects(cluster):
    def count_closable_workers():
        return len(cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.workers_to_close(n=1)))

    wait_until(count_closable_workers)
    with (
        Client(cluster.address, set_as_default=False) as driver,
        Connection(driver).register_plugin(compat.JobPlugin("glovekit-test", driver.id, 3)),
    ):
        assert count_closable_workers() == 0
        driver.close()
        wait_until(count_closable_workers)
        assert "glovekit-test" not in cluster.client.run_on_scheduler(
            lambda dask_scheduler: list(dask_scheduler.plugins)
        )


def test_plugin_limits_attempts_of_a_task_that_kills_its_worker(cluster):
    with Connection(cluster.client).register_plugin(compat.JobPlugin("glovekit-test", cluster.client.id, 1)):
        task = cluster.client.submit(lambda: os._exit(1), key=f"{compat.KEY_PREFIX}exit")
        with pytest.raises(KilledWorker):
            task.result(60)
        task.release()
    assert len(cluster.client.nthreads()) == 1
    wait_until(lambda: any(worker.poll() is not None for worker in cluster.workers))
