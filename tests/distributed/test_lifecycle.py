"""Adaptive scaling, and the state of a cluster job's files when it ends."""

import errno
import gc
import os
import pickle
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
from distributed import Client

import glovekit as gk
from glovekit.config import ResourceSettings
from glovekit.distributed import workers
from glovekit.distributed.shared_array import SharedArray
from glovekit.errors import ClusterError, OutputError
from support.clusters import create_local_cluster, short_polls, wait_until  # noqa: F401
from support.corpora import generate_topic_documents
from support.results import get_entries_by_word


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "text").write_text("\n".join(generate_topic_documents()))
    return tmp_path / "text"


def list_job_plugins(client):
    return [
        name
        for name in client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.plugins))
        if name.startswith("glovekit")
    ]


def test_adaptive_cluster_scales_from_zero_and_keeps_idle_workers(corpus, tmp_path):
    with create_local_cluster(tmp_path) as manager, Client(manager, set_as_default=False) as client:
        scaler = manager.adapt(minimum=0, maximum=2, interval="20ms", wait_count=1)
        worker_sets = []

        def run_scaler_while_idle(_):
            for _ in range(3):
                manager.sync(scaler.adapt)
            worker_sets.append(frozenset(client.nthreads()))
            assert len(list_job_plugins(client)) == 1

        counts = gk.count(corpus, cluster=client)
        assert get_entries_by_word(counts) == get_entries_by_word(gk.count(corpus))
        expected = gk.fit(counts, dim=16, epochs=3).matrix
        for function, source in (gk.fit, counts), (gk.train, corpus):
            wait_until(lambda: not client.nthreads() and not manager.plan)
            worker_sets.clear()
            vectors = function(source, dim=16, epochs=3, cluster=client, on_epoch=run_scaler_while_idle)
            assert np.array_equal(vectors.matrix, expected)
            assert [len(workers) for workers in set(worker_sets)] == [1]
        assert list_job_plugins(client) == []


def test_requested_worker_gets_longer_timeout(monkeypatch):
    monkeypatch.setattr(workers, "WORKER_TIMEOUT_SECONDS", -1)
    connection = Mock()
    connection.client.cluster.plan = {"queued worker"}
    pool = workers.WorkerPool(connection, ResourceSettings())
    monkeypatch.setattr(pool, "update_profiles", Mock(side_effect=[False, True, False]))
    pool._wait_for_worker()
    connection.client.cluster.plan = set()
    with pytest.raises(ClusterError, match="no workers"):
        pool._wait_for_worker()


@pytest.mark.parametrize(("function", "settings"), [(gk.count, {}), (gk.train, {"dim": 16, "epochs": 1})])
def test_scratch_directory_has_no_open_file_when_removed(cluster, corpus, monkeypatch, function, settings):
    open_files = {}

    def record_open_files(operation):
        def record_and_call(path, *arguments, **options):
            if Path(path).name.startswith(".glovekit-cluster-") and Path(path).is_dir():
                processes = psutil.Process(), *(psutil.Process(worker.pid) for worker in cluster.workers)
                paths = [Path(file.path) for process in processes for file in process.open_files()]
                open_files[operation.__name__] = [each for each in paths if each.is_relative_to(path)]
            return operation(path, *arguments, **options)

        return record_and_call

    monkeypatch.setattr(Path, "rename", record_open_files(Path.rename))
    monkeypatch.setattr(shutil, "rmtree", record_open_files(shutil.rmtree))
    result = function(corpus, cluster=cluster.client, temp_dir=corpus.parent, **settings)
    assert open_files == {"rename": [], "rmtree": []}
    if function is gk.count:
        gc.collect()
        expected = get_entries_by_word(gk.count(corpus))
        assert get_entries_by_word(result) == get_entries_by_word(pickle.loads(pickle.dumps(result))) == expected


def test_workers_sync_the_output_files_that_they_write(cluster, corpus):
    def start_recording():
        import os

        fsync, os.synced_inodes = os.fsync, set()
        os.original_fsync = fsync
        os.fsync = lambda descriptor: os.synced_inodes.add(os.fstat(descriptor).st_ino) or fsync(descriptor)

    def stop_recording():
        import os

        os.fsync = vars(os).pop("original_fsync")
        return vars(os).pop("synced_inodes")

    cluster.client.run(start_recording)
    try:
        gk.count(corpus, output="counts", cluster=cluster.client)
    finally:
        inodes_by_worker = cluster.client.run(stop_recording)
    expected = {Path("counts", f"{name}.npy").stat().st_ino for name in ("columns", "values")}
    assert [expected <= inodes for inodes in inodes_by_worker.values()] == [True, True]


def test_fill_reports_fsync_failure_unless_fsync_is_unsupported(tmp_path, monkeypatch):
    error_numbers = iter([errno.EINVAL, errno.EIO])

    def fail_fsync(_):
        raise OSError(next(error_numbers), "fsync failed")

    array = SharedArray(tmp_path / "array", np.int32)
    array.append(np.zeros(2))
    monkeypatch.setattr(os, "fsync", fail_fsync)
    assert array.fill(0, [np.ones(2)]) == 2
    with pytest.raises(OutputError, match="fsync failed"):
        array.fill(0, [np.ones(2)])
