import contextlib
import os
import re
import subprocess
import sys

import pytest

import glovekit as gk
from glovekit.cli.output import progress as display
from glovekit.runtime import progress
from support.processes import GLOVEKIT


def test_python_calls_are_silent_outside_show_progress(capsys, monkeypatch):
    gk.train(["a b c"], dim=2)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(display, "_LOG_INTERVAL_SECONDS", 0)
    with gk.show_progress():
        gk.train(["a b c"], dim=2, epochs=3)
    assert re.search(r"Training +50%, .* left, .* entries/s, epoch 1/3, loss", capsys.readouterr().err)


def test_notebook_bar_overwrites_one_line(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    monkeypatch.setattr(display, "_REFRESH_INTERVAL_SECONDS", 0)
    with gk.show_progress():
        gk.train(["a b c"], dim=2, epochs=3)
    (line,) = (line for line in capsys.readouterr().err.split("\n") if "epoch 3/3" in line)
    *bars, last = line.split("\r")
    assert any(re.match("Training +━{7}─{7} .* left", bar) for bar in bars)
    assert re.fullmatch(r"Training .* epoch 3/3, loss \S+ *", last)
    assert bars[-1].isspace()


def test_log_line_has_percentage_remaining_time_rate_and_status(capsys, monkeypatch):
    monkeypatch.setattr(display, "_LOG_INTERVAL_SECONDS", 0)
    with gk.show_progress(), progress.track_stage("Counting", None, "entries") as stage:
        stage.advance(1000)
        stage.describe("pass 1", total=8000)
        stage.advance(1000)
    without_total, with_total, summary = capsys.readouterr().err.splitlines()
    assert re.fullmatch(r"Counting +1k entries, \S+ entries/s", without_total)
    assert re.fullmatch(r"Counting +25%, \S+ s left, \S+ entries/s, pass 1", with_total)
    assert re.fullmatch(r"Counting +\S+ s, \S+ entries/s, pass 1", summary)


def read_terminal_output(corpus_path, terminal_type):
    """Train with standard error on a pseudoterminal, and return what was written to it."""
    pty = pytest.importorskip("pty", reason="needs a POSIX terminal")
    controller, terminal = pty.openpty()
    command = [*GLOVEKIT, "train", corpus_path, "-o", corpus_path.parent / "model"]
    environment = {**os.environ, "TERM": terminal_type}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        output = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(controller, 4096):
                output += chunk
        assert process.stdout.read().startswith(b"Saved")
    os.close(controller)
    return output.decode()


def test_terminal_shows_progress_bars(corpus_path):
    assert re.search("Training .*━.*/s, epoch", read_terminal_output(corpus_path, "xterm"))


def test_dumb_terminal_shows_plain_lines(corpus_path):
    output = read_terminal_output(corpus_path, "dumb")
    assert "Training" in output
    assert not re.search("━|\x1b|\n\r\n", output)
