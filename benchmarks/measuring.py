"""Measuring the wall time and peak memory of a process, on Linux or macOS."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from typing import NamedTuple

GLOVEKIT = [sys.executable, "-m", "glovekit"]
# A child inherits its parent's peak memory, so a minimal intermediate process starts the command.
_MONITOR_PROGRAM = """
import os, subprocess, sys, time
start_time = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
os.write(int(sys.argv[1]), f"{time.perf_counter() - start_time} {peak}".encode())
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float


def measure(command, *, stdin=None, stdout=os.devnull, cwd=None, env=None, while_running=None):
    """Run `command` and return its Cost. `stdin` and `stdout` are paths. `while_running` is called every 0.2 s."""
    with ExitStack() as files:
        stdin_file = files.enter_context(open(stdin or os.devnull, "rb"))  # noqa: PTH123
        stdout_file = files.enter_context(open(stdout, "wb"))  # noqa: PTH123
        stderr_file, result_file = (files.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", _MONITOR_PROGRAM, str(result_file.fileno()), *map(str, command)],
            stdin=stdin_file,
            stdout=stdout_file,
            stderr=stderr_file,
            pass_fds=[result_file.fileno()],
            cwd=cwd,
            env={**os.environ, **(env or {})},
        )
        while while_running and process.poll() is None:
            while_running()
            time.sleep(0.2)
        exit_status = process.wait()
        stderr_file.seek(0)
        result_file.seek(0)
        if exit_status:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{stderr_file.read().decode(errors='replace')}")
        return Cost(*map(float, result_file.read().split()))


def summarize_costs(costs):
    """Return the median time and the maximum peak memory."""
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))
