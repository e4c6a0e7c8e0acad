"""A failing standard error or standard output never loses a result."""

import io
import os
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import glovekit as gk
from glovekit.cli.app import run
from glovekit.runtime import progress
from support.corpora import generate_topic_documents
from support.processes import GLOVEKIT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and pseudoterminals")

FAULTS = ["missing", "closed", "full", "broken pipe", "hung up"]
TRAIN = ["train", "text", "-o", "model", "--dim", "16"]


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("\n".join(generate_topic_documents(60)))


@contextmanager
def open_failing_stream(fault):
    """Closing the stream raises if text is left in its buffer, which would make Python exit with status 120."""
    if fault == "missing":
        yield None
        return
    if fault in ("broken pipe", "hung up"):
        reader, target = os.pipe() if fault == "broken pipe" else os.openpty()
        os.close(reader)
    else:
        target = os.open("/dev/full", os.O_WRONLY)
    with os.fdopen(target, "w") as stream:
        if fault == "closed":
            stream.close()
        yield stream


def run_in_shell(redirection, *command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    shell_command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command]
    return subprocess.run(shell_command, capture_output=True, text=True, env=environment, timeout=300)


@pytest.mark.parametrize("fault", FAULTS)
def test_failing_stderr_keeps_model_and_exit_status(fault, capsys):
    with open_failing_stream(fault) as stream, redirect_stderr(stream):
        statuses = [run(TRAIN), run(TRAIN), run([*TRAIN, "--unknown"])]
    assert statuses == [0, 1, 2]
    assert gk.load("model").dim == 16
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("Saved")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("notebook", [False, True])
def test_show_progress_ignores_failing_stderr(fault, notebook, monkeypatch):
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", object())
        monkeypatch.setattr("glovekit.cli.output.progress._REFRESH_INTERVAL_SECONDS", 0)
    with open_failing_stream(fault) as stream, redirect_stderr(stream):
        with gk.show_progress():
            vectors = gk.train("text", dim=16)
        assert sys.stderr is stream
    assert vectors.dim == 16


def test_unencodable_message_is_escaped():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    with redirect_stderr(stream), gk.show_progress():
        progress.log_info("北京")
        sys.stderr.write(warnings.formatwarning("é", UserWarning, "file", 1))
    assert stream.buffer.getvalue() == b"\\u5317\\u4eac\nfile:1: UserWarning: \\xe9\n"


def test_terminal_hangup_during_progress_bar_raises_in_no_thread(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    # Rich then keeps drawing after the hangup.
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    thread_errors, rendered = [], threading.Semaphore(0)
    monkeypatch.setattr(threading, "excepthook", thread_errors.append)
    monkeypatch.setattr(
        "glovekit.cli.output.progress._StageMeter.format_statistics", lambda *_, **__: rendered.release() or ""
    )
    controller, terminal = os.openpty()
    with os.fdopen(terminal, "w") as stream, redirect_stderr(stream), gk.show_progress():
        with progress.track_stage("Training", 1, "entries"):
            os.close(controller)
            assert all(rendered.acquire(timeout=60) for _ in range(4))
        progress.log_info("done")
    assert thread_errors == []


@pytest.mark.parametrize("fault", FAULTS)
def test_failing_stdout_is_an_error_only_if_it_carries_the_result(fault, capsys):
    commands = TRAIN, ["similar", "model", "frog"], ["count", "text", "-o", "counts", "--json"], ["--help"]
    with open_failing_stream(fault) as stream, redirect_stdout(stream):
        statuses = [run(command) for command in commands]
    assert statuses == [0, *[141 if fault == "broken pipe" else 1] * 3]
    assert gk.load("model").words == gk.load("counts").words
    assert capsys.readouterr().err.count("Cannot write to standard output") == statuses.count(1)


@pytest.mark.parametrize("redirection", [">&- 2>&-", ">/dev/full 2>&1"])
def test_process_fails_only_for_a_lost_result_when_both_streams_fail(redirection):
    assert run_in_shell(redirection, *GLOVEKIT, *TRAIN).returncode == 0
    assert run_in_shell(redirection, *GLOVEKIT, "similar", "model", "frog").returncode == 1


def test_script_exits_with_status_0_after_warning_to_full_stderr():
    program = "import glovekit, warnings\nwith glovekit.show_progress(): warnings.warn('text')"
    assert run_in_shell("2>/dev/full", sys.executable, "-c", program).returncode == 0


def test_output_file_never_gets_a_standard_descriptor():
    program = (
        "from unittest import mock; from glovekit.cli import app\n"
        "with mock.patch.object(app, 'run', lambda _: open('file', 'w').fileno()): app.main()"
    )
    assert run_in_shell("<&- >&- 2>&-", sys.executable, "-c", program).returncode > 2
