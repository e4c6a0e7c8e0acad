"""Running the command line and Python programs in subprocesses."""

import os
import subprocess
import sys

GLOVEKIT = [sys.executable, "-m", "glovekit"]


def run_process(*command, env=None, **options):
    return subprocess.run(
        [str(part) for part in command], capture_output=True, env={**os.environ, **(env or {})}, timeout=300, **options
    )
