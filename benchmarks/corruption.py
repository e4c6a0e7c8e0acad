"""Corrupt one byte of a compressed corpus, saved counts, a model or a checkpoint per trial, and count the outcomes.

Every trial must give the clean result or a glovekit error.
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1] / "tests"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500, help="the number of trials for each target")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    sys.path.append(str(TESTS))
    trials = runpy.run_path(str(TESTS / "support" / "corruption.py"))
    difference_count = 0
    print(f"{'target':<18}{'clean':>7}{'error':>7}{'different':>11}")
    for target in trials["TARGETS"]:
        with tempfile.TemporaryDirectory() as directory:
            outcomes = trials["run_trials"](target, Path(directory), arguments.trials, arguments.seed)
        print(f"{target:<18}{outcomes['clean']:>7}{outcomes['error']:>7}{outcomes['different']:>11}", flush=True)
        difference_count += outcomes["different"]
    return int(difference_count > 0)


if __name__ == "__main__":
    sys.exit(main())
