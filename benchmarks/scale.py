"""Memory, time and temporary disk under a budget, on a large corpus and on its first tenth.

    python benchmarks/scale.py CORPUS [--generate 170000000] [--budgets 2GB 20GB]

--generate first writes CORPUS: independent samples from a Zipf distribution with an unbounded vocabulary. It has more
nonzero entries per token than real text. Temporary disk is the decrease in free space, so nothing else should write.
"""

import argparse
import filecmp
import shutil
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from measuring import GLOVEKIT, measure

import glovekit as gk

_COMMON_WORD_COUNT, _RARE_FRACTION, _TAIL_EXPONENT = 8000, 0.13, 0.85
_LINE_LENGTH, _MAX_WORD_LENGTH = 1000, 7
_STANFORD_RECORD_BYTES = 16


def generate_corpus(path, token_count):
    rng = np.random.default_rng(0)
    with path.open("xb") as file:
        for start in range(0, token_count, 1_000_000):
            samples = 1 - rng.random(min(token_count - start, 1_000_000))
            common = _COMMON_WORD_COUNT ** ((1 - samples) / (1 - _RARE_FRACTION))
            rare = _COMMON_WORD_COUNT * (_RARE_FRACTION / samples) ** (1 / _TAIL_EXPONENT)
            ranks = np.minimum(np.where(samples > _RARE_FRACTION, common, rare), 26.0**6).astype(np.int64) + 26**2
            digits = ranks[:, None] // 26 ** np.arange(_MAX_WORD_LENGTH + 1)
            characters = np.where(digits > 0, digits % 26 + ord("a"), 0).astype(np.uint8)
            characters[:, -1] = ord(" ")
            characters[_LINE_LENGTH - 1 :: _LINE_LENGTH, -1] = ord("\n")
            file.write(characters[characters > 0].tobytes())


def measure_training(corpus, model, budget, options):
    free_bytes, cached_bytes = [shutil.disk_usage(".").free], [0]

    def sample_usage():
        free_bytes.append(shutil.disk_usage(".").free)
        cached_bytes.append(getattr(psutil.virtual_memory(), "cached", 0))

    flags = "--dim", options.dim, "--threads", options.threads, "--memory", budget
    cost = measure([*GLOVEKIT, "train", corpus, "-o", model, *flags], while_running=sample_usage)
    vectors = gk.load(model)
    token_count = vectors.settings["tokens"]
    print(
        f"{token_count:>13,}{len(vectors):>9,}{budget:>8}{cost.seconds:>9.1f}"
        f"{cost.seconds / token_count * 1e9:>10.0f}{cost.peak_bytes / 1e6:>9.0f}"
        f"{(free_bytes[0] - min(free_bytes)) / 1e6:>9.0f}{max(cached_bytes) / 1e6:>15.0f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--generate", type=int, metavar="TOKENS")
    parser.add_argument("--budgets", nargs="+", default=["2GB", "20GB"])
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if options.generate:
        generate_corpus(options.corpus, options.generate)

    with TemporaryDirectory(dir=".") as scratch:
        tenth = Path(scratch, "tenth.txt")
        with options.corpus.open("rb") as lines, options.corpus.open("rb") as source, tenth.open("wb") as file:
            file.writelines(islice(source, sum(1 for _ in lines) // 10))
        print("       tokens    words  budget  seconds  ns/token  peak MB  disk MB  page cache MB")
        measure_training(tenth, Path(scratch, "tenth"), options.budgets[0], options)
        models = [Path(scratch, budget) for budget in options.budgets]
        for budget, model in zip(options.budgets, models, strict=True):
            measure_training(options.corpus, model, budget, options)
        is_identical = all(
            filecmp.cmp(file, model / file.name, False) for model in models for file in models[0].iterdir()
        )
        print(f"The models have {'the same' if is_identical else 'DIFFERENT'} bytes.")
        nnz = gk.count(options.corpus, output=Path(scratch, "counts")).nnz
        megabytes = 2 * nnz * _STANFORD_RECORD_BYTES / 1e6
        print(
            f"For these {nnz:,} nonzero entries, Stanford's records and their shuffled copy take {megabytes:,.0f} MB."
        )


if __name__ == "__main__":
    main()
