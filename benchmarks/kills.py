"""Kill a run at random times, resume it, and compare the result with that of an uninterrupted run.

    python benchmarks/kills.py CORPUS [--kills 50] [-- OPTIONS OF TRAIN]

Every stage and every epoch is checkpointed, as in a run of several days, so that many kills interrupt a save.
"""

import argparse
import filecmp
import random
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

MAIN_WITH_FREQUENT_CHECKPOINTS = """
from glovekit.cli.app import main
from glovekit.storage.checkpoint import CHECKPOINT_POLICY, CheckpointPolicy
CHECKPOINT_POLICY.set(CheckpointPolicy(min_token_count=0, min_interval_seconds=0, min_work_to_save_ratio=0))
main()
"""
RESUMED_STAGE = re.compile(r"Resuming with the ([\w -]+) from|Resuming after (epoch)|is already (complete)")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("options", nargs="*")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_intermixed_args()

    def train(directory, *extra_flags, timeout=None):
        command = [
            sys.executable,
            "-c",
            MAIN_WITH_FREQUENT_CHECKPOINTS,
            "train",
            arguments.corpus,
            "-o",
            f"{directory}/model",
            *arguments.options,
        ]
        return subprocess.run(
            [*command, *extra_flags], capture_output=True, text=True, timeout=timeout, check=True
        ).stderr

    rng, outcomes = random.Random(arguments.seed), Counter()
    with TemporaryDirectory(dir=".") as reference_directory:
        # The first run may compile.
        train(f"{reference_directory}/first")
        start_time = time.perf_counter()
        train(reference_directory)
        seconds = time.perf_counter() - start_time
        expected = list(Path(reference_directory, "model").iterdir())
        while outcomes.total() < arguments.kills:
            with TemporaryDirectory(dir=".") as directory:
                with suppress(subprocess.TimeoutExpired):
                    train(directory, timeout=rng.uniform(0, seconds))
                    continue
                stages = RESUMED_STAGE.findall(train(directory, "--resume"))
                is_identical = all(filecmp.cmp(file, Path(directory, "model", file.name), False) for file in expected)
                is_clean = [entry.name for entry in Path(directory).iterdir()] == ["model"]
                outcomes["".join(stages[-1]) if stages else "nothing", is_identical, is_clean] += 1
    for (stage, is_identical, is_clean), run_count in sorted(outcomes.items()):
        comparison = "same" if is_identical else "DIFFERENT"
        print(f"{run_count:>3} resumed from {stage}: {comparison} bytes{'' if is_clean else ', FILES LEFT'}")


if __name__ == "__main__":
    main()
