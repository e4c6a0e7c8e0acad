"""Time the reading stage: the words tokenizer against whitespace, and Chinese on two threads against one.

    python benchmarks/reading.py --prose raw-english.txt --chinese unsegmented.txt

The cases are interleaved, after one warm-up run each that loads the kernels and the dictionary. Ratios are of medians.
"""

import argparse
import statistics
import time
from pathlib import Path

from glovekit.config import ResourceSettings, TextSettings
from glovekit.corpus.encoder import encode_corpus
from glovekit.corpus.source import CorpusSource
from glovekit.io.streams import READ_BYTES
from glovekit.runtime.budget import Workspace
from glovekit.runtime.parallel import map_ordered
from glovekit.text.tokenizer_kernels import segment_chinese


def time_encoding(path, tokenizer, threads):
    settings = TextSettings(tokenizer=tokenizer)
    start_time = time.perf_counter()
    encode_corpus(CorpusSource(path, settings), settings, Workspace(ResourceSettings(threads=threads)))
    return time.perf_counter() - start_time


def time_segmentation(path, _, threads):
    """Time segmentation alone, without decoding the file, interning the words or ranking them."""
    with path.open("rb") as file:
        blocks = [b"".join(lines) for lines in iter(lambda: file.readlines(READ_BYTES), [])]
    start_time = time.perf_counter()
    for _ in map_ordered(segment_chinese, blocks, threads):
        pass
    return time.perf_counter() - start_time


def compare_cases(path, cases, run_count, measure=time_encoding):
    """Print the median seconds of each (tokenizer, threads), and its ratio to the first."""
    rounds = [[measure(path, *case) for case in cases] for _ in range(run_count + 1)]
    medians = [statistics.median(times) for times in zip(*rounds[1:], strict=True)]
    for (tokenizer, threads), median in zip(cases, medians, strict=True):
        print(f"{path.name:<20} {tokenizer:<11} {threads:>7} {median:8.3f} {median / medians[0]:6.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--prose", type=Path, action="append", default=[])
    parser.add_argument("--chinese", type=Path, action="append", default=[])
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{'file':<20} {'tokenizer':<11} {'threads':>7} {'seconds':>8} {'ratio':>6}")
    for path in arguments.prose:
        compare_cases(path, [("whitespace", 2), ("words", 2), ("auto", 2), ("auto", 1)], arguments.runs)
    for path in arguments.chinese:
        compare_cases(path, [("auto", 2), ("auto", 1)], arguments.runs)
        compare_cases(path, [("segmenting", 2), ("segmenting", 1)], arguments.runs, time_segmentation)


if __name__ == "__main__":
    main()
