"""Time from text to saved vectors for glovekit, the Stanford tools, text2vec, word2vec and fastText, as processes.

    python benchmarks/training.py CORPUS --sets DIRECTORY --stanford BUILD_DIRECTORY [--dim 50] [--defaults]
        [--word2vec] [--text2vec RSCRIPT] [--fasttext PROGRAM] [--tagging TRAIN TEST]

The corpus is plain text of tokens. The settings are those of Stanford's demo: min count 5, window 15, x_max 10 and 15
epochs. Seconds are medians, memory is the highest peak, and losses and scores are means, with one seed for each run.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from chart import plot_quality
from measuring import GLOVEKIT, Cost, measure, summarize_costs
from tagging import compute_tagging_accuracy

import glovekit as gk
from glovekit.training.loss import WeightedLeastSquares
from glovekit.vectors.parameters import Parameters

ANALOGIES = "questions-words.txt"
PAIRS = ["EN-WS-353-ALL.txt", "EN-SIMLEX-999.txt", "EN-MEN-TR-3k.txt", "EN-RW-STANFORD.txt"]
COUNT_FLAGS, FIT_FLAGS = ["--min-count", 5, "--window", 15], ["--x-max", 10, "--epochs", 15]
WORD2VEC = {"skip-gram": {"sg": 1, "window": 10, "sample": 1e-4, "epochs": 10}, "CBOW": {}}
FASTTEXT = {"fastText": [], "fastText, tuned": ["-epoch", 10, "-ws", 10]}
SUBWORD_FLAGS = ["--objective", "pmi", "--subwords"]
CHART_LABELS = {
    "glovekit train, defaults": "glovekit",
    "glovekit train, pmi": "glovekit, pmi",
    "glovekit train, subwords": "glovekit, pmi with subwords",
    "fastText": "fastText",
    "fastText, tuned": "fastText, tuned",
    "Stanford, all four": "Stanford C",
    "text2vec": "text2vec",
    "skip-gram": "gensim skip-gram, tuned",
    "CBOW": "gensim CBOW",
}
GENSIM_PROGRAM = """
import json, sys
from gensim.models import Word2Vec
corpus, output, settings, dim, threads, seed = *sys.argv[1:3], *map(json.loads, sys.argv[3:])
model = Word2Vec(corpus_file=corpus, vector_size=dim, workers=threads, seed=seed, **settings)
model.wv.save_word2vec_format(output, binary=True)
"""


def compute_scores(vectors, sets):
    """Return the analogy accuracy in percent, and the mean Spearman correlation x 100 on the word pairs."""
    results = gk.evaluate(vectors, [sets / name for name in [ANALOGIES, *PAIRS]])
    return 100 * results[ANALOGIES].score, 100 * statistics.mean(results[name].score for name in PAIRS)


class Benchmark:
    """Collects the costs and scores of each run, by the label of its row in the report."""

    def __init__(self, options):
        self.options = options
        self.costs, self.quality, self.extra_scores = (defaultdict(list) for _ in range(3))

    def run(self, row, command, **process_options):
        self.costs[row].append(measure(command, **process_options))
        print(f"{row}: {self.costs[row][-1].seconds:.2f} s", file=sys.stderr, flush=True)

    def score(self, row, vectors, loss=None):
        scores = compute_scores(vectors, self.options.sets) if self.options.sets else (None, None)
        self.quality[row].append([loss, *scores])
        extra_scores = {}
        for name, result in gk.evaluate(vectors, self.options.more_sets).items() if self.options.more_sets else ():
            parts = {
                "": result,
                " semantic": result.semantic,
                " syntactic": result.syntactic,
                " all pairs": result.all_pairs,
            }
            extra_scores |= {name + label: 100 * part.score for label, part in parts.items() if part and part.covered}
        if self.options.tagging:
            accuracies = compute_tagging_accuracy(vectors, *self.options.tagging)
            extra_scores |= zip(("tags of known words", "tags of unknown words"), accuracies, strict=True)
        if extra_scores:
            self.extra_scores[row].append(extra_scores)

    def run_glovekit(self, directory, seed):
        corpus, threads = self.options.corpus, ["--threads", self.options.threads]
        common_flags = ["--dim", self.options.dim, "--seed", seed, *threads]
        self.run("glovekit count", [*GLOVEKIT, "count", corpus, "-o", directory / "counts", *COUNT_FLAGS, *threads])
        rows = {
            "glovekit fit": ["fit", directory / "counts", *FIT_FLAGS],
            "glovekit train": ["train", corpus, *COUNT_FLAGS, *FIT_FLAGS],
        }
        if self.options.defaults:
            rows["glovekit train, defaults"] = ["train", corpus]
            rows["glovekit train, pmi"] = ["train", corpus, "--objective", "pmi"]
            rows["glovekit train, subwords"] = ["train", corpus, *SUBWORD_FLAGS]
        for row, command in rows.items():
            self.run(row, [*GLOVEKIT, *command, "-o", directory / row, *common_flags])
            if row != "glovekit fit":
                vectors = gk.load(directory / row)
                self.score(row, vectors, vectors.loss)

    def run_stanford(self, directory, seed):
        options, vocabulary = self.options, ["-vocab-file", "vocab.txt"]
        training = ["-input-file", "shuffled", "-x-max", 10, "-iter", 15, "-binary", 2, "-seed", seed + 1]
        stages = {
            "vocab_count": (["-min-count", 5], options.corpus, "vocab.txt"),
            "cooccur": (["-memory", 4, "-window-size", 15, *vocabulary], options.corpus, "records"),
            "shuffle": (["-memory", 4, "-seed", seed + 1], directory / "records", "shuffled"),
            "glove": (["-vector-size", options.dim, "-threads", options.threads, *training, *vocabulary], None, "log"),
        }
        for tool, (flags, stdin, stdout) in stages.items():
            command = [options.stanford / tool, "-verbose", 0, *flags]
            self.run(f"Stanford {tool}", command, stdin=stdin, stdout=directory / stdout, cwd=directory)
        costs = [self.costs[f"Stanford {tool}"][-1] for tool in stages]
        for row, part in {"Stanford counting": costs[:2], "Stanford, all four": costs}.items():
            self.costs[row].append(Cost(sum(cost.seconds for cost in part), max(cost.peak_bytes for cost in part)))

        counts = gk.load(directory / "counts")
        stanford_words = [
            line.rpartition(" ")[0] for line in (directory / "vocab.txt").read_text("utf-8").split("\n")[:-1]
        ]
        if stanford_words != counts.words:
            print("The vocabularies differ, so the entries and losses are not compared.")
            self.score("Stanford, all four", gk.load(directory / "vectors.txt", limit=len(stanford_words)))
            return
        compare_entries(counts, directory / "records")
        w, c = np.fromfile(directory / "vectors.bin").reshape(2, len(stanford_words), -1)
        model = Parameters(*(part.astype(np.float32) for part in (w[:, :-1], c[:, :-1], w[:, -1], c[:, -1])))
        loss = WeightedLeastSquares(10, 0.75).compute_loss(counts.matrix, model, options.threads)
        self.score("Stanford, all four", gk.WordVectors(stanford_words, model[0] + model[1]), loss)

    def run_text2vec(self, directory, seed):
        options, output = self.options, directory / "text2vec.txt"
        script = Path(__file__).with_name("text2vec.R")
        self.run("text2vec", [options.text2vec, script, options.corpus, output, options.dim, options.threads, seed])
        self.score("text2vec", gk.load(output))

    def run_word2vec(self, directory, seed):
        options, output = self.options, directory / "word2vec.bin"
        for row, settings in WORD2VEC.items():
            arguments = options.corpus, output, json.dumps(settings), options.dim, options.threads, seed
            self.run(row, [sys.executable, "-c", GENSIM_PROGRAM, *arguments])
            self.score(row, gk.load(output))

    def run_fasttext(self, directory, seed):
        options = self.options
        flags = "-input", options.corpus, "-dim", options.dim, "-thread", options.threads, "-seed", seed, "-verbose", 0
        for row, settings in list(FASTTEXT.items())[: 1 if options.no_tuned_fasttext else None]:
            self.run(row, [options.fasttext, "skipgram", *flags, "-output", directory / "fasttext", *settings])
            self.score(row, gk.load(directory / "fasttext.bin"))

    def save_chart(self):
        points = {
            label: (
                summarize_costs(self.costs[row]).seconds,
                *np.mean([scores for _, *scores in self.quality[row]], axis=0),
            )
            for row, label in CHART_LABELS.items()
            if row in self.costs
        }
        options = self.options
        title = f"{options.corpus.stem}, {options.dim} dimensions, {options.threads} threads"
        plot_quality(points, title, options.chart)

    def print_report(self):
        print(f"\n{'':<26}{'runs':>5}{'seconds':>9}{'peak MB':>9}{'loss':>9}{'analogy':>9}{'similarity':>12}")
        for row, costs in self.costs.items():
            cost = summarize_costs(costs)
            columns = zip(zip(*self.quality[row], strict=True), ("9.4f", "9.1f", "12.1f"), strict=False)
            quality = "".join(
                " " * 9 if None in runs else format(statistics.mean(runs), format_spec) for runs, format_spec in columns
            )
            print(f"{row:<26}{len(costs):>5}{cost.seconds:>9.2f}{cost.peak_bytes / 1e6:>9.0f}{quality}".rstrip())
        for row, runs in self.extra_scores.items():
            print(f"{row}:", ", ".join(f"{name} {statistics.mean(run[name] for run in runs):.1f}" for name in runs[0]))
        print()
        for peer_row, glovekit_row in [
            ("Stanford, all four", "glovekit train"),
            ("Stanford counting", "glovekit count"),
            ("text2vec", "glovekit train"),
            ("skip-gram", "glovekit train, pmi"),
            *((row, "glovekit train, subwords") for row in FASTTEXT),
        ]:
            if peer_row in self.costs and glovekit_row in self.costs:
                ratio = (
                    summarize_costs(self.costs[peer_row]).seconds / summarize_costs(self.costs[glovekit_row]).seconds
                )
                print(f"{glovekit_row} is {ratio:.1f} times as fast as {peer_row}")


def compare_entries(counts, path):
    records = np.memmap(path, [("word", "<i4"), ("context", "<i4"), ("count", "<f8")], mode="r")
    coo = counts.to_scipy().tocoo()
    if not (np.array_equal(coo.row + 1, records["word"]) and np.array_equal(coo.col + 1, records["context"])):
        print(f"The nonzero entries differ: glovekit has {coo.nnz:,} and Stanford {len(records):,}.")
        return
    difference = np.abs(records["count"] / coo.data - 1).max()
    print(f"Both have the same {len(counts.words):,} words and {coo.nnz:,} entries, within {difference:.1e} relative.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=lambda name: Path(name).resolve())
    parser.add_argument("--sets", type=Path, help=f"a directory with {ANALOGIES} and {', '.join(PAIRS)}")
    parser.add_argument("--more-sets", type=Path, nargs="+", help="files to score one by one")
    parser.add_argument("--stanford", type=lambda name: Path(name).resolve(), help="the directory of the four programs")
    parser.add_argument("--text2vec", metavar="RSCRIPT", help="the path of an Rscript that has the text2vec package")
    parser.add_argument("--word2vec", action="store_true", help="run gensim's skip-gram, tuned, and its default CBOW")
    parser.add_argument("--fasttext", type=Path, metavar="PROGRAM", help="run fastText's skipgram, default and tuned")
    parser.add_argument("--no-tuned-fasttext", action="store_true", help="skip the tuned run, which is far longer")
    parser.add_argument("--tagging", type=Path, nargs=2, metavar=("TRAIN", "TEST"), help="the files for tagging.py")
    parser.add_argument("--chart", type=Path, help="the image file for a plot of quality against time; needs --sets")
    parser.add_argument("--defaults", action="store_true", help="also run each objective with its own defaults")
    for name, default in {"dim": 50, "threads": 2, "runs": 3, "peer-runs": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    benchmark = Benchmark(options)
    with TemporaryDirectory(dir=".") as scratch:
        # Compile the kernels before any timed run.
        warm_up = Path(scratch, "warm-up.txt")
        warm_up.write_text("a b c")
        for flags in ([], SUBWORD_FLAGS):
            measure(
                [*GLOVEKIT, "train", warm_up, "-o", Path(scratch, "model"), "--overwrite", "--dim", options.dim, *flags]
            )
    for seed in range(options.runs):
        with TemporaryDirectory(dir=".") as scratch:
            directory = Path(scratch).resolve()
            benchmark.run_glovekit(directory, seed)
            if options.stanford and seed < options.peer_runs:
                benchmark.run_stanford(directory, seed)
            if options.text2vec and seed < options.peer_runs:
                benchmark.run_text2vec(directory, seed)
            if options.word2vec and seed < options.peer_runs:
                benchmark.run_word2vec(directory, seed)
            if options.fasttext and seed < options.peer_runs:
                benchmark.run_fasttext(directory, seed)
    benchmark.print_report()
    if options.chart:
        benchmark.save_chart()


if __name__ == "__main__":
    main()
