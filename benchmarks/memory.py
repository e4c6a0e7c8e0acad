"""Peak resident memory of every command that takes --memory, on generated inputs that are large in one dimension.

    python benchmarks/memory.py DIRECTORY [CASE...]

The inputs take about 3 GB in DIRECTORY and are reused by later runs. CASE is the start of a case name. A command that
is rejected with a required size is run again with that size. The exit status is 1 if any run exceeds its limit.
The limit assumes cached kernels: Numba's compiler takes up to 100 MB more, so repeat a case that had to compile.
"""

import argparse
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
from measuring import GLOVEKIT, measure

import glovekit as gk
from glovekit.config import parse_size
from glovekit.runtime.budget import PROGRAM_BYTES

WORD_COUNT = 2_000_000
SHARD_COUNT = 60
MAX_ATTEMPTS = 3
FIT = "--dim 8 --epochs 1"
INFER = "w7 --contexts small.txt"

# The name, the budget and the command of each case.
CASES = [
    ("demo", "50MB", "demo"),
    ("train-short-lines", "100MB", f"train short-lines.txt -o output {FIT}"),
    ("train-one-line", "50MB", f"train one-line.txt -o output {FIT} --window 3"),
    ("train-phrases", "50MB", f"train one-line.txt -o output {FIT} --window 3 --phrases"),
    ("train-many-words", "200MB", f"train many-words-0.txt -o output {FIT} --min-count 1 --window 2"),
    ("count-documents", "100MB", "count short-lines.txt -o output --context document"),
    ("count-documents-many-words", "200MB", "count many-words-0.txt -o output --context document --min-count 1"),
    ("count-many-words", "200MB", "count many-words-0.txt -o output --min-count 1"),
    ("count-long-words", "100MB", "count long-words.txt -o output --min-count 1"),
    ("count-supplied-vocabulary", "100MB", "count small.txt -o output --vocabulary words.txt"),
    ("vocab-many-words", "100MB", "vocab many-words-0.txt -o output --min-count 1"),
    ("vocab-rare-words", "100MB", "vocab many-words-0.txt -o output --phrases"),
    ("fit-many-words", "200MB", f"fit counts-0 -o output {FIT}"),
    ("fit-pmi", "200MB", f"fit counts-0 -o output {FIT} --objective pmi"),
    ("fit-long-words", "100MB", f"fit long-counts -o output {FIT}"),
    ("fit-dense", "50MB", f"fit dense-counts -o output {FIT}"),
    ("fit-dense-large-model", "50MB", "fit dense-counts -o output --dim 1000 --epochs 1"),
    ("fit-records", "20MB", f"fit records.bin -o output {FIT}"),
    ("fit-records-many-words", "100MB", f"fit many-records.bin -o output {FIT}"),
    ("fit-init-model", "100MB", "fit small-counts -o output --epochs 1 --init model"),
    ("fit-init-file", "100MB", "fit small-counts -o output --epochs 1 --init vectors.bin"),
    ("fit-init-kept", "100MB", "fit small-counts -o output --epochs 1 --init model --keep-pretrained"),
    ("merge-many-words", "200MB", "merge counts-0 counts-1 -o output"),
    ("merge-shared-vocabulary", "200MB", "merge shared-0 shared-1 -o output"),
    ("merge-long-words", "100MB", "merge long-counts long-counts -o output"),
    ("merge-dense", "50MB", "merge dense-counts dense-counts -o output"),
    ("merge-many-shards", "100MB", "merge shards/* -o output"),
    ("infer", "200MB", f"infer model {INFER}"),
    ("infer-output", "200MB", f"infer model {INFER} -o output"),
    ("infer-corpus", "200MB", f"infer model {INFER} --corpus many-words-0.txt"),
    ("infer-wide-model", "50MB", f"infer wide-model {INFER} --corpus one-line.txt"),
    ("infer-file", "200MB", f"infer vectors.bin {INFER} --corpus small.txt"),
    ("infer-long-text", "50MB", "infer small-model w1 --contexts short-lines.txt --corpus one-line.txt"),
    ("stability-short-lines", "100MB", f"stability short-lines.txt --samples 2 {FIT}"),
    ("stability-one-line", "50MB", f"stability one-line.txt --samples 2 {FIT} --window 3"),
    ("stability-many-words", "200MB", f"stability many-words-0.txt --samples 2 {FIT} --min-count 1 --window 2"),
    ("stability-files", "200MB", "stability vectors.bin vectors.bin --models"),
    ("stability-models", "200MB", "stability model model model"),
]


def sample_zipf(token_count, word_count, seed):
    return np.exp(np.random.default_rng(seed).random(token_count) * np.log(word_count)).astype(np.int64)


def format_word(index, prefix="w"):
    # One character outside the Basic Multilingual Plane makes Python use 4 bytes per character of a joined text.
    return "\U00010428" if index == 1999 else f"{prefix}{index}"


def write_corpus(path, ids, line_length, prefix="w"):
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, len(ids), 600_000):
            tokens = enumerate(ids[start : start + 600_000].tolist(), start + 1)
            file.writelines(
                format_word(word, prefix) + (" " if position % line_length else "\n") for position, word in tokens
            )


def generate_inputs(directory):
    write_corpus(directory / "short-lines.txt", sample_zipf(30_000_000, 2000, 0), 3)
    write_corpus(directory / "one-line.txt", sample_zipf(20_000_000, 30_000, 1), 10**9)
    write_corpus(directory / "small.txt", sample_zipf(300_000, 2000, 2), 20)
    words = [format_word(index) for index in range(WORD_COUNT)]
    (directory / "words.txt").write_text("\n".join(words), "utf-8")
    for index in range(2):
        corpus = directory / f"many-words-{index}.txt"
        ids = np.concatenate([np.arange(WORD_COUNT), sample_zipf(2_000_000, WORD_COUNT, index)])
        write_corpus(corpus, np.random.default_rng(index).permutation(ids), 10)
        gk.count(corpus, min_count=1, window=3, output=directory / f"counts-{index}")
        gk.count(corpus, vocabulary=words, window=3, output=directory / f"shared-{index}")
    for index in range(SHARD_COUNT):
        documents = sample_zipf(100_000, 500_000, index).astype(str).reshape(-1, 20).tolist()
        gk.count(documents, min_count=1, output=directory / "shards" / str(index))
    write_corpus(directory / "long-words.txt", np.arange(500_000), 10, "long" * 20)
    gk.count(directory / "long-words.txt", min_count=1, output=directory / "long-counts")
    gk.count(directory / "one-line.txt", output=directory / "dense-counts")
    gk.count(directory / "small.txt", output=directory / "small-counts")
    gk.fit(directory / "small-counts", dim=8, output=directory / "small-model")
    gk.export(gk.count(directory / "one-line.txt", window=3), directory / "records.bin")
    gk.export(directory / "counts-0", directory / "many-records.bin")
    matrix = np.random.default_rng(0).standard_normal((WORD_COUNT, 50), np.float32)
    model = gk.WordVectors(words, matrix, word_counts=10**8 // np.arange(1, WORD_COUNT + 1))
    model.save(directory / "model")
    model.export(directory / "vectors.bin")
    gk.WordVectors(words[:100_000], matrix[:600_000].reshape(-1, 300)).save(directory / "wide-model")


def run_command(directory, command, budget):
    """Return the peak resident bytes, and the error message or None."""
    output = directory / "output"
    shutil.rmtree(output, ignore_errors=True)
    output.unlink(missing_ok=True)
    with tempfile.NamedTemporaryFile("r") as messages:
        # The shell hides the exit status, so that a rejected run is measured too.
        script = f"{shlex.join(GLOVEKIT)} {command} --memory {budget} --quiet 2>{messages.name} || echo Error >&2"
        peak_bytes = measure(["sh", "-c", script], cwd=directory).peak_bytes
        error = re.search(r"^(Error|Traceback).*", messages.read(), re.MULTILINE | re.DOTALL)
    return peak_bytes, error and " ".join(error[0].split())


def run_case(directory, name, budget, command):
    """Print one row for each attempt, and return whether the case completed with every attempt within its limit."""
    within_limit = True
    for _ in range(MAX_ATTEMPTS):
        peak_bytes, error = run_command(directory, command, budget)
        limit = parse_size("memory", budget) + PROGRAM_BYTES
        within_limit &= peak_bytes <= limit
        outcome = ("rejected" if error else "completed") + ("" if peak_bytes <= limit else ", OVER THE LIMIT")
        print(f"| {name} | {budget} | {limit / 1e6:,.0f} | {peak_bytes / 1e6:,.0f} | {outcome} |", flush=True)
        if not error:
            return within_limit
        if not (required := re.search(r"--memory[a-z, ]* ([\d.]+[MG]B)", error)):
            break
        budget = required[1]
    print(f"{name}: {error}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("cases", nargs="*", default=[""])
    arguments = parser.parse_args()
    inputs = arguments.directory / "memory-inputs"
    if not inputs.exists():
        partial = arguments.directory / "memory-inputs.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        generate_inputs(partial)
        partial.rename(inputs)
    print("| Case | `--memory` | Limit MB | Peak MB | Outcome |\n|---|---|---|---|---|")
    results = [run_case(inputs, *case) for case in CASES if case[0].startswith(tuple(arguments.cases))]
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
