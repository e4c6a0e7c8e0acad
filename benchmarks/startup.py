"""Start-up latency: --help, a tiny corpus, and JIT compilation on the first run.

python benchmarks/startup.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import GLOVEKIT, measure, summarize_costs


def main():
    with TemporaryDirectory() as directory:
        Path(directory, "text").write_text("the cat sat on the mat\nthe dog sat on the log\n")
        train = [*GLOVEKIT, "train", "text", "-o", "model", "--overwrite"]
        cases = {
            "first run, compiling": (train, [f"cache{index}" for index in range(3)]),
            "tiny corpus": (train, ["cache0"] * 7),
            "demo": ([*GLOVEKIT, "demo"], ["cache0"] * 3),
            "--help": ([*GLOVEKIT, "--help"], ["cache0"] * 7),
            "train --help": ([*GLOVEKIT, "train", "--help"], ["cache0"] * 7),
        }
        for name, (command, caches) in cases.items():
            costs = [
                measure(command, cwd=directory, env={"NUMBA_CACHE_DIR": f"{directory}/{cache}"}) for cache in caches
            ]
            print(f"{name:<22}{summarize_costs(costs).seconds:6.2f} s")


if __name__ == "__main__":
    main()
