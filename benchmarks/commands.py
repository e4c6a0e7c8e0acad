"""Time every command, its Python equivalent and the fastest comparable tool (its peer), on inputs of three sizes.

    python benchmarks/commands.py PROSE CHINESE --sets DIRECTORY [--stanford BUILD_DIRECTORY] [--only PATTERN]

The large input is each entire file, the medium input its first tenth, and the tiny input its first 20 KB. Commands and
peers run as subprocesses; the Python equivalent runs in this process, after a warm-up. A peer runs on the large input
only if glovekit's speedup on the medium input is below 2.5. Python peers are skipped if they are not installed.
"""

import argparse
import pickle
import re
import shutil
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from measuring import GLOVEKIT, measure

import glovekit as gk
from glovekit.errors import CorpusError

SIZE_FRACTIONS = {"tiny": None, "medium": 0.1, "large": 1.0}
_TINY_BYTES, _FILE_BYTES, _EPOCHS = 20_000, 4000, 5
_MAX_SPEEDUP_TO_RUN_PEER = 2.5
_OUTPUTS = ("out", "out.txt", "out.png", "out.html")

_SEGMENT = """
import rjieba
with open("chinese") as lines, open("segmented", "w") as out:
    out.writelines(" ".join(rjieba.cut(line.strip())) + "\\n" for line in lines)
"""
_WRITE_LISTS = """
import pickle
with open("lists", "rb") as lists, open("joined", "w") as out:
    out.writelines(" ".join(tokens) + "\\n" for tokens in pickle.load(lists))
"""
_MULTIPLY_BASKETS = """
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
baskets = CountVectorizer(analyzer=str.split, min_df=5).fit_transform(open("baskets"))
sparse.save_npz("products", baskets.T @ baskets, compressed=False)
"""
_CBOW = "from gensim.models import Word2Vec; Word2Vec(corpus_file='prose', workers=2).wv.save('cbow')"
_LOAD_GENSIM = "from gensim.models import KeyedVectors; vectors = KeyedVectors.load('gensim', mmap='r'); "
_MITTENS = "import numpy, mittens; mittens.GloVe(display_progress=0).fit(numpy.load('dense.npy'))"


class Task(NamedTuple):
    name: str
    command: list | None
    function: Callable[[], object]
    peer: str = ""
    time_peer: Callable[[], float] | None = None


def read_first_lines(path, fraction):
    with path.open("rb") as file:
        return b"".join(file.readlines(int(fraction * path.stat().st_size) if fraction else _TINY_BYTES))


def prepare_inputs(options, fraction):
    """Write every input to the working directory, and return the in-memory inputs."""
    prose = read_first_lines(options.prose, fraction)
    Path("prose").write_bytes(prose)
    Path("chinese").write_bytes(read_first_lines(options.chinese, fraction))
    Path("short-lines").write_bytes(re.sub(rb"(\S+ \S+ \S+) ", rb"\1\n", prose))
    Path("one-line").write_bytes(prose.replace(b"\n", b" "))
    Path("files").mkdir()
    with Path("prose").open("rb") as file:
        for index, lines in enumerate(iter(lambda: file.readlines(_FILE_BYTES), [])):
            Path("files", f"{index}.txt").write_bytes(b"".join(lines))
    rng = np.random.default_rng(0)
    baskets = (set((50_000 ** rng.random(size)).astype(int).tolist()) for size in rng.poisson(10, len(prose) // 150))
    Path("baskets").write_text("".join(" ".join(map(str, basket)) + "\n" for basket in baskets))

    gk.count("prose", min_count=1, output="shard")
    counts = gk.count("prose", output="counts")
    model = gk.fit(counts, epochs=2, output="model")
    gk.fit(counts, epochs=2, seed=1, output="other")
    model.export("vectors.txt")
    dense_size = min(int((len(prose) / 12) ** 0.5), len(counts.words))
    dense = counts.to_scipy()[:dense_size, :dense_size].toarray()
    np.save("dense.npy", dense)
    return [line.split() for line in prose.decode().splitlines()], dense, model


def prepare_peers(options, lists):
    Path("lists").write_bytes(pickle.dumps(lists))
    if options.stanford:
        gk.export("counts", "records.bin")
    if find_spec("gensim"):
        from gensim.models import KeyedVectors

        KeyedVectors.load_word2vec_format("vectors.txt", no_header=True).save("gensim")


def time_python(program):
    return measure([sys.executable, "-c", program]).seconds


def create_tasks(options, lists, dense, model):
    def time_stanford_tool(name, *flags, **files):
        return measure([options.stanford / name, "-verbose", 0, *flags], **files).seconds

    def time_vocab_count(text):
        return time_stanford_tool("vocab_count", "-min-count", 5, stdin=text, stdout="vocab")

    def time_cooccur(text):
        return time_vocab_count(text) + time_stanford_tool(
            "cooccur", "-vocab-file", "vocab", "-memory", 4, stdin=text, stdout="cooccurrences"
        )

    def time_glove(dim):
        flags = "-vector-size", dim, "-iter", _EPOCHS, "-threads", 2, "-binary", 1, "-x-max", 10
        shuffle_seconds = time_stanford_tool("shuffle", "-memory", 4, stdin="records.bin", stdout="shuffled")
        return shuffle_seconds + time_stanford_tool(
            "glove", "-input-file", "shuffled", "-vocab-file", "records.vocab.txt", *flags
        )

    def time_concatenation():
        return measure(["sh", "-c", "find files -type f -exec cat {} +"], stdout="joined").seconds

    def create_task(name, command, function, peer="", time_peer=None):
        is_peer_available = options.stanford if peer == "Stanford" else peer and find_spec(peer)
        return Task(name, command and command.split(), function, *((peer, time_peer) if is_peer_available else ()))

    def create_count_task(name, path, time_peer):
        return create_task(f"count, {name}", f"count {path} -o out", lambda: gk.count(path), "Stanford", time_peer)

    def create_fit_task(dim):
        command = f"fit counts -o out --dim {dim} --epochs {_EPOCHS} --x-max 10"
        settings = {"dim": dim, "epochs": _EPOCHS, "x_max": 10}
        return create_task(
            f"fit, dim {dim}", command, lambda: gk.fit("counts", **settings), "Stanford", lambda: time_glove(dim)
        )

    def create_query_task(name, command, function, program):
        return create_task(name, command, function, "gensim", lambda: time_python(_LOAD_GENSIM + program))

    a, b, c = [word for word in model.words[len(model) // 50 :] if word.isalpha()][:3]
    analogies = options.sets / "questions-words.txt"
    return [
        create_count_task("raw prose", "prose", lambda: time_cooccur("prose")),
        create_count_task("Chinese", "chinese", lambda: time_python(_SEGMENT) + time_cooccur("segmented")),
        create_count_task("3 words a line", "short-lines", lambda: time_cooccur("short-lines")),
        create_count_task("one line", "one-line", lambda: time_cooccur("one-line")),
        create_count_task("4 KB files", "files", lambda: time_concatenation() + time_cooccur("joined")),
        create_task(
            "count, token lists",
            None,
            lambda: gk.count(lists),
            "Stanford",
            lambda: time_python(_WRITE_LISTS) + time_cooccur("joined"),
        ),
        create_task(
            "count, baskets",
            "count baskets -o out --context document",
            lambda: gk.count("baskets", context="document"),
            "sklearn",
            lambda: time_python(_MULTIPLY_BASKETS),
        ),
        create_task(
            "vocab", "vocab prose -o out.txt", lambda: gk.vocab("prose"), "Stanford", lambda: time_vocab_count("prose")
        ),
        create_task("merge", "merge shard shard -o out", lambda: gk.merge("shard", "shard")),
        *map(create_fit_task, (25, 64, 300)),
        create_task("train", "train prose -o out", lambda: gk.train("prose"), "gensim", lambda: time_python(_CBOW)),
        create_task(
            "train, pmi",
            "train prose -o out --objective pmi",
            lambda: gk.train("prose", objective="pmi"),
            "gensim",
            lambda: time_python(_CBOW),
        ),
        create_task(
            "GloVe class, dense", None, lambda: gk.GloVe().fit(dense), "mittens", lambda: time_python(_MITTENS)
        ),
        create_query_task(
            "similar", f"similar model {a}", lambda: gk.load("model").most_similar(a), f"vectors.most_similar({a!r})"
        ),
        create_query_task(
            "analogy",
            f"analogy model {a} {b} {c}",
            lambda: gk.load("model").analogy(a, b, c),
            f"vectors.most_similar([{b!r}, {c!r}], [{a!r}])",
        ),
        create_query_task(
            "similarity",
            f"similarity model {a} {b}",
            lambda: gk.load("model").similarity(a, b),
            f"vectors.similarity({a!r}, {b!r})",
        ),
        create_query_task(
            "evaluate",
            f"evaluate model {analogies}",
            lambda: gk.evaluate("model", analogies),
            f"vectors.evaluate_word_analogies({str(analogies)!r})",
        ),
        create_query_task(
            "export to text",
            "export model out.txt",
            lambda: gk.export("model", "out.txt"),
            "vectors.save_word2vec_format('out.txt')",
        ),
        create_query_task(
            "export from text",
            "export vectors.txt out",
            lambda: gk.export("vectors.txt", "out"),
            "vectors.load_word2vec_format('vectors.txt', no_header=True).save('copy')",
        ),
        create_task("info", "info counts", lambda: gk.info("counts")),
        create_task("ratios", f"ratios counts {a} {b}", lambda: gk.ratios("counts", a, b)),
        create_task("plot", "plot model -o out.png", lambda: gk.plot("model", output="out.png")),
        create_task("explore", "explore model -o out.html", lambda: gk.explore("model", output="out.html")),
        create_task("compare", "compare model other", lambda: gk.compare("model", "other")),
        create_task(
            "infer",
            f"infer model {a} --contexts prose --corpus prose",
            lambda: gk.infer("model", a, "prose", corpus="prose"),
        ),
        create_task(
            "stability",
            f"stability prose --pairs {a} {b} --samples 2 --epochs 2",
            lambda: gk.stability("prose", pairs=[(a, b)], samples=2, epochs=2),
        ),
    ]


def measure_median_seconds(time_once, run_count):
    """Return the median of `run_count` calls of `time_once`, which returns its elapsed seconds."""
    times = []
    for _ in range(run_count):
        for name in filter(Path.exists, map(Path, _OUTPUTS)):
            shutil.rmtree(name) if name.is_dir() else name.unlink()
        times.append(time_once())
    return statistics.median(times)


def compute_speedup(command_seconds, function_seconds, peer_seconds):
    """Return the speedup of the command over the peer, or that of the function if there is no command."""
    return peer_seconds and peer_seconds / (command_seconds or function_seconds)


def time_task(task, previous_times, run_count):
    """Return the seconds of the command, the function and the peer. `previous_times` is from smaller inputs."""

    def time_function():
        start_time = time.perf_counter()
        task.function()
        return time.perf_counter() - start_time

    def time_command():
        return measure([*GLOVEKIT, *task.command]).seconds

    if not previous_times:
        try:
            measure_median_seconds(time_function, 1)
        except CorpusError:
            # The corpus is too small for this task.
            return None, None, None
    with_peer = task.time_peer and (
        len(previous_times) < 2 or compute_speedup(*previous_times[1]) < _MAX_SPEEDUP_TO_RUN_PEER
    )
    timers = task.command and time_command, time_function, with_peer and task.time_peer
    return [measure_median_seconds(timer, run_count) if timer else None for timer in timers]


def print_report(results):
    def format_times(times):
        return " / ".join("-" if seconds is None else f"{seconds:.2f}" for seconds in times) if any(times) else ""

    print("| Task | Command | Python | Peer | Peer seconds | Speedup |\n|---|---|---|---|---|---|")
    for (name, peer), by_size in results.items():
        command_times, function_times, peer_times = zip(*by_size, strict=True)
        speedups = " / ".join(f"{compute_speedup(*times):.1f}" for times in by_size[1:] if times[2])
        print(
            "|",
            " | ".join(
                [
                    name,
                    format_times(command_times),
                    format_times(function_times),
                    peer,
                    format_times(peer_times),
                    speedups,
                ]
            ),
            "|",
        )


def main():
    def resolve_path(name):
        return Path(name).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prose", type=resolve_path)
    parser.add_argument("chinese", type=resolve_path)
    parser.add_argument("--sets", type=resolve_path, required=True, help="a directory with questions-words.txt")
    parser.add_argument("--stanford", type=resolve_path, help="the build directory of Stanford's GloVe")
    parser.add_argument("--only", default="", help="a regular expression that selects tasks by name")
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", gk.GlovekitWarning)

    results = {}
    for size, fraction in SIZE_FRACTIONS.items():
        with TemporaryDirectory(dir=Path.cwd()) as directory, chdir(directory):
            lists, dense, model = prepare_inputs(options, fraction)
            prepare_peers(options, lists)
            print(f"{size}: {model.settings['tokens']:,} tokens, {len(model):,} words, {len(dense):,} dense rows")
            for task in create_tasks(options, lists, dense, model):
                if re.search(options.only, task.name):
                    previous_times = results.setdefault((task.name, task.peer), [])
                    previous_times.append(times := time_task(task, previous_times, options.runs))
                    print(task.name, *(seconds and round(seconds, 2) for seconds in times), file=sys.stderr, flush=True)
    print_report(results)


if __name__ == "__main__":
    main()
