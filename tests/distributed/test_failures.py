"""Every cluster failure raises one error with a fix, never hangs, and leaves no task or file behind."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import glovekit as gk
from glovekit.distributed import connection, executor, scratch, workers
from glovekit.distributed.encoding import encoder
from glovekit.distributed.training import worker
from glovekit.errors import ClusterError, CorpusError, MissingFileError, SettingsError, TooLargeError
from support.clusters import DaskProcesses, short_polls, wait_until  # noqa: F401
from support.corpora import generate_topic_documents, generate_zipf_documents
from support.processes import GLOVEKIT, run_process

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text").write_text("\n".join(generate_topic_documents()))
    return tmp_path / "text"


@pytest.fixture
def hide_paths(cluster):
    """Return a function that makes `os.path.exists` false on workers for the paths with a prefix."""

    def hide_prefix(prefix):
        import os.path

        os.path.original_exists = getattr(os.path, "original_exists", os.path.exists)
        os.path.exists = lambda path: not (prefix and str(path).startswith(prefix)) and os.path.original_exists(path)

    yield lambda prefix, workers=None: cluster.client.run(hide_prefix, str(prefix), workers=workers)
    cluster.client.run(hide_prefix, "")


def get_error_message(cli, *arguments):
    """Run a command that must fail with one line and leave no file, and return that line."""
    status, _, messages = cli(*arguments, "-o", "out", "--quiet")
    assert (status, len(messages.splitlines())) == (1, 1), messages
    assert not [name for name in os.listdir() if name.startswith(("out", ".glovekit"))]  # noqa: PTH208
    return messages


def test_missing_dask_error_names_extra(text):
    program = "import sys; sys.modules['distributed'] = None; from glovekit.cli.app import main; main()"
    arguments = "count", text, "-o", text.with_name("out"), "--cluster", "127.0.0.1:1"
    process = run_process(sys.executable, "-c", program, *arguments, text=True)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert '".[cluster]"' in process.stderr


@pytest.mark.parametrize("is_listening", [False, True])
def test_unreachable_scheduler_times_out(cli, text, monkeypatch, is_listening):
    monkeypatch.setattr(connection, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if is_listening:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        assert f"No Dask scheduler responds at {address}" in get_error_message(cli, "count", text, "--cluster", address)


def test_missing_workers_and_lost_scheduler_raise_cluster_error(cli, text, tmp_path_factory, monkeypatch):
    with DaskProcesses(tmp_path_factory.mktemp("dask")) as processes:
        with monkeypatch.context() as patch:
            patch.setattr(workers, "WORKER_TIMEOUT_SECONDS", 0)
            assert f"dask worker {processes.address}" in get_error_message(
                cli, "count", text, "--cluster", processes.address
            )
        processes.scale(1)
        monkeypatch.setattr(connection, "CONNECT_TIMEOUT_SECONDS", 2)
        with pytest.raises(ClusterError, match="scheduler has stopped responding"):
            gk.train(text, dim=4, cluster=processes.address, on_epoch=lambda _: processes.scheduler.kill())


@pytest.mark.parametrize(
    ("call", "error_type", "message_part"),
    [
        (lambda client: gk.count(["a b"], cluster=client), CorpusError, "must be files"),
        (lambda client: gk.train("-", cluster=client), CorpusError, "cannot read standard input"),
        (
            lambda client: gk.count("text", cluster=client, tokenizer=threading.Lock().acquire),
            SettingsError,
            "cannot be sent",
        ),
        (
            lambda client: gk.count("text", cluster=client, tokenizer=generate_topic_documents),
            ClusterError,
            "cannot load.*support",
        ),
        (lambda client: gk.fit([[1]], cluster=8786), SettingsError, "address or a distributed.Client"),
        (lambda client: gk.fit([[1]], cluster="127.0.0.1"), SettingsError, "with a port"),
        (lambda client: gk.fit([[1, 2]] * 2, cluster=client, device="cuda"), SettingsError, "cuda"),
        (lambda client: gk.train("text", cluster=client, stop_words="none.txt"), MissingFileError, "none.txt"),
    ],
)
def test_invalid_argument_is_rejected(cluster, text, call, error_type, message_part):
    with pytest.raises(error_type, match=message_part):
        call(cluster.client)


def test_partition_beyond_worker_memory_raises_too_large_error(cluster, topic_counts, monkeypatch):
    monkeypatch.setattr(worker, "MAX_RESIDENT_TABLES", 10**6)
    with pytest.raises(TooLargeError, match="Add workers"):
        gk.fit(topic_counts, cluster=cluster.client)


@pytest.mark.parametrize(
    ("hidden", "command", "message_part"),
    [
        ("text", ["count", "text"], "text."),
        ("counts", ["fit", "counts"], "counts."),
        (".glovekit-cluster", ["fit", "counts"], "the --temp-dir directory"),
        (".glovekit-partial", ["count", "text"], "the directory for --output"),
    ],
)
def test_error_names_path_that_workers_cannot_see(
    cli, cluster, text, tmp_path, hide_paths, hidden, command, message_part
):
    gk.count(text, output="counts")
    hide_paths(tmp_path / hidden)
    message = get_error_message(cli, *command, "--cluster", cluster.address)
    assert "cannot see" in message
    assert message_part in message


def test_worker_that_joins_later_gets_same_validation_error(cli, cluster, text, tmp_path, hide_paths, monkeypatch):
    initial_workers, count_cooccurrences = set(cluster.client.nthreads()), executor.count_cooccurrences

    def join_and_count(*arguments):
        cluster.scale(3)
        hide_paths(tmp_path / ".glovekit-cluster", workers=list(set(cluster.client.nthreads()) - initial_workers))
        return count_cooccurrences(*arguments)

    monkeypatch.setattr(executor, "count_cooccurrences", join_and_count)
    error_during_job, error_at_start = (
        get_error_message(cli, "count", text, "--cluster", cluster.address) for _ in range(2)
    )
    assert "cannot see" in error_during_job
    assert error_during_job == error_at_start


@pytest.mark.parametrize(
    ("module", "name"),
    [(encoder, "_read_split"), (worker, "PartitionTiles"), (worker, "train_round")],
    ids=["encoding", "tiling", "training"],
)
def test_failed_job_releases_its_tasks(cluster, text, monkeypatch, module, name):
    def fail(*_):
        raise ZeroDivisionError

    monkeypatch.setattr(module, name, fail)
    # The traceback is kept, as in a notebook, and its frames hold the job's futures.
    with pytest.raises(ZeroDivisionError) as raised:
        gk.train(text, dim=4, cluster=cluster.client)
    wait_until(lambda: not cluster.list_task_keys(), timeout=10)
    assert raised.tb


def test_failed_task_joins_its_threads(cluster, text, monkeypatch):
    def fail(*_):
        from glovekit.runtime.parallel import map_ordered

        results = map_ordered(lambda _: threading.current_thread(), range(9), 2)
        # Like a traceback that the collector has not yet freed, this keeps the map open.
        sys.retained_map = results, next(results)
        raise ZeroDivisionError

    def is_thread_alive():
        retained = vars(sys).pop("retained_map", None)
        return retained and retained[1].is_alive()

    monkeypatch.setattr(encoder, "_read_split", fail)
    with pytest.raises(ZeroDivisionError):
        gk.count(text, cluster=cluster.client)
    wait_until(lambda: not cluster.list_task_keys())
    assert set(cluster.client.run(is_thread_alive).values()) - {None} == {False}


def test_worker_with_other_version_is_rejected(cli, cluster, text):
    def set_version(version):
        import glovekit

        glovekit.__version__ = version

    addresses = sorted(cluster.client.nthreads())[:1]
    cluster.client.run(set_version, "0.0.1", workers=addresses)
    try:
        assert f"{addresses[0]} has glovekit 0.0.1" in get_error_message(
            cli, "count", text, "--cluster", cluster.address
        )
    finally:
        cluster.client.run(set_version, gk.__version__, workers=addresses)


@requires_posix
def test_write_failure_on_worker_is_reported(cli, cluster, text):
    def limit_file_size(size):
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))

    cluster.client.run(limit_file_size, 1000)
    try:
        assert "Cannot write" in get_error_message(cli, "count", text, "--cluster", cluster.address)
    finally:
        cluster.client.run(limit_file_size, -1)


@pytest.mark.parametrize("memory", [None, "2MB"], ids=["one chunk", "several chunks"])
def test_disk_error_suggests_max_vocab_that_fits(cluster, monkeypatch, memory):
    Path("text").write_text("\n".join(generate_zipf_documents(200_000, 5000)))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=3_000_000))
    options = {"output": "counts", "memory": memory, "cluster": cluster.client}
    with pytest.raises(TooLargeError, match=r"needs at least .* MB of disk.* 3 MB is free") as raised:
        gk.count("text", **options)
    assert os.listdir() == ["text"]  # noqa: PTH208
    max_vocab = int(re.search(r"`max_vocab=(\d+)`", str(raised.value))[1])
    assert len(gk.count("text", max_vocab=max_vocab, **options).words) > 300


def test_paused_worker_times_out(cli, cluster, text, monkeypatch):
    def set_pause_fraction(fraction, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = fraction
        return dask_worker.status.name

    monkeypatch.setattr(workers, "PAUSE_TIMEOUT_SECONDS", 0)
    wait_until(lambda: set(cluster.client.run(set_pause_fraction, 1e-9).values()) == {"paused"})
    try:
        assert "Dask has paused" in get_error_message(cli, "count", text, "--cluster", cluster.address)
    finally:
        wait_until(lambda: set(cluster.client.run(set_pause_fraction, 0.8).values()) == {"running"})


def test_task_that_kills_its_worker_fails_after_max_attempts(cluster, text, monkeypatch):
    monkeypatch.setattr("glovekit.distributed.cluster.MAX_ATTEMPTS", 1)
    text.write_text("poison")
    with pytest.raises(ClusterError, match="lost its worker"):
        gk.count(text, cluster=cluster.client, tokenizer=lambda _: os._exit(1))


def test_keyboard_interrupt_cancels_running_tasks(cluster, text, tmp_path):
    started = tmp_path / "started"

    def tokenize_forever(line):
        started.touch()
        return iter(lambda: "word", None)

    def send_sigint():
        wait_until(started.exists)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=send_sigint).start()
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            gk.count(text, cluster=cluster.client, tokenizer=tokenize_forever)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    wait_until(lambda: not cluster.list_task_keys())


@requires_posix
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_terminated_driver_leaves_no_tasks_or_files(cluster, text, signal_name):
    command = [*GLOVEKIT, "train", "text", "-o", "model", "--epochs", "1000000", "--cluster", cluster.address]
    popen_options = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen_options) as process:
        try:
            wait_until(lambda: any("train" in key for key in cluster.list_task_keys()))
            process.send_signal(getattr(signal, signal_name))
            status = process.wait(60)
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    wait_until(lambda: not cluster.list_task_keys())
    assert bool(list(Path().glob(".glovekit-cluster-*"))) == (signal_name == "SIGKILL")
    assert status == (130 if signal_name == "SIGINT" else -signal.SIGKILL)
    # The fixture checks that the next job removes the scratch directory of a killed driver.
    gk.count(text, cluster=cluster.client)


def test_job_keeps_scratch_directory_of_concurrent_job(tmp_path):
    with scratch.create_scratch_directory(tmp_path) as first:
        with scratch.create_scratch_directory(tmp_path):
            pass
        assert first.path.is_dir()
