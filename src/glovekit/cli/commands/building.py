"""The commands that build vocabularies, co-occurrence counts and models."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import glovekit
from glovekit.cli import options
from glovekit.cli.output.messages import format_command
from glovekit.cli.output.results import print_confirmation, print_json, print_table
from glovekit.runtime.progress import format_quantity

if TYPE_CHECKING:
    from glovekit.cooccurrence.counts import Counts
    from glovekit.vectors.word_vectors import WordVectors

_DEMO_WORDS = ("socket", "stdin", "thread", "monday", "unicode", "float")
_BEST_SETTINGS_HINT = "For the best vectors, use --objective pmi{}. The default is the paper's model."


def demo(
    *,
    output: options.OptionalOutputPath = None,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Train on the source of Python's standard library, and show nearest neighbors.

    Args:
        output: The directory to save the model in. By default nothing is written.
    """
    vectors = glovekit.demo(output=output, overwrite=output_options.overwrite, **options.to_keywords(resources))
    neighbors = {
        word: [neighbor.word for neighbor in vectors.most_similar(word, 8)] for word in _DEMO_WORDS if word in vectors
    }
    if output_options.json:
        print_json(neighbors)
        return
    print("\nThe nearest neighbors of some words in the Python standard library:\n")
    print_table((f"  {word}", ", ".join(map(str, nearest))) for word, nearest in neighbors.items())
    model = output or "stdlib-model"
    suggestions = [] if output else [(format_command("demo", "-o", model), "save this model")]
    suggestions += [
        (format_command("similar", model, "password"), "list the neighbors of a word"),
        (format_command("analogy", model, "read", "reader", "write"), "read is to reader as write is to ...?"),
        (format_command("train", "your-text.txt", "-o", "model"), "train on your own corpus"),
    ]
    print("\nTry next:\n")
    print_table((f"  {command}", f"# {purpose}") for command, purpose in suggestions)


def train(
    corpus: list[str],
    /,
    *,
    output: options.OutputPath,
    text: options.Text = options.DEFAULT_TEXT,
    window: options.Window = options.DEFAULT_WINDOW,
    fitting: options.Fitting = options.DEFAULT_FITTING,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    cluster: options.Cluster = None,
    resume: options.Resume = False,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Train word vectors on a corpus: count, then fit.

    Args:
        corpus: Files, directories or glob patterns, plain or compressed, or - for standard input.
            Each line is a document.
        output: The directory to save the model in.
    """
    paths, keywords = list(map(Path, corpus)), options.to_keywords(text, window, fitting, resources)
    with _suggest_resume_on_interrupt():
        vectors = glovekit.train(
            paths, cluster=cluster, output=output, overwrite=output_options.overwrite, resume=resume, **keywords
        )
    _report_model(vectors, output, output_options)


def count(
    corpus: list[str],
    /,
    *,
    output: options.OutputPath,
    text: options.Text = options.DEFAULT_TEXT,
    window: options.Window = options.DEFAULT_WINDOW,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    cluster: options.Cluster = None,
    resume: options.Resume = False,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Build the word co-occurrence matrix of a corpus.

    Args:
        corpus: Files, directories or glob patterns, plain or compressed, or - for standard input.
            Each line is a document.
        output: The directory to save the co-occurrence counts in.
    """
    paths, keywords = list(map(Path, corpus)), options.to_keywords(text, window, resources)
    with _suggest_resume_on_interrupt():
        counts = glovekit.count(
            paths, cluster=cluster, output=output, overwrite=output_options.overwrite, resume=resume, **keywords
        )
    _report_counts(counts, output, output_options)


def fit(
    counts: Path,
    /,
    *,
    output: options.OutputPath,
    fitting: options.Fitting = options.DEFAULT_FITTING,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    cluster: options.Cluster = None,
    resume: options.Resume = False,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Fit word vectors to saved co-occurrence counts.

    Args:
        counts: A directory written by glovekit count, or a Stanford co-occurrence file.
        output: The directory to save the model in.
    """
    keywords = options.to_keywords(fitting, resources)
    with _suggest_resume_on_interrupt():
        vectors = glovekit.fit(
            counts, cluster=cluster, output=output, overwrite=output_options.overwrite, resume=resume, **keywords
        )
    _report_model(vectors, output, output_options)


def merge(
    counts: list[Path],
    /,
    *,
    output: options.OutputPath,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Sum the co-occurrence counts of shards, exactly as if counted together.

    Args:
        counts: Directories counted with the same --vocabulary, or with --min-count 1.
        output: The directory to save the sum in.
    """
    paths = [path for pattern in counts for path in _expand_pattern(pattern)]
    merged = glovekit.merge(paths, output=output, overwrite=output_options.overwrite, **options.to_keywords(resources))
    _report_counts(merged, output, output_options)


def vocab(
    corpus: list[str],
    /,
    *,
    output: options.OutputPath,
    text: options.Text = options.DEFAULT_TEXT,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Build the vocabulary of a corpus, to count its shards separately and merge them.

    Args:
        corpus: Files, directories or glob patterns, plain or compressed, or - for standard input.
        output: The file to write the words and their frequencies to.
    """
    paths, keywords = list(map(Path, corpus)), options.to_keywords(text, resources)
    vocabulary = glovekit.vocab(paths, output=output, overwrite=output_options.overwrite, **keywords)
    print_confirmation(
        output_options,
        {"path": str(output), "kind": "vocabulary", "words": len(vocabulary), "settings": vocabulary.settings},
        f"Saved {format_quantity(len(vocabulary), 'word')} in {output}",
        f"Next, for each shard: {format_command('count', 'SHARD', '--vocabulary', output, '-o', 'COUNTS')}",
    )


def _expand_pattern(path: Path) -> list[Path]:
    """Return the matches of a glob pattern, which Windows shells do not expand, or else `path` itself."""
    matches = [] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
    return matches or [path]


@contextmanager
def _suggest_resume_on_interrupt() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt("To continue from the last checkpoint, run the same command with --resume.") from None


def _report_counts(counts: "Counts", output: Path, output_options: options.OutputOptions) -> None:
    print_confirmation(
        output_options,
        {"path": str(output), **glovekit.info(counts)} if output_options.json else None,
        f"Saved {len(counts.words):,} words and {counts.nnz:,} nonzero co-occurrence counts in {output}",
        f"Next: {format_command('fit', output, '-o', 'model')}",
    )


def _report_model(vectors: "WordVectors", output: Path, output_options: options.OutputOptions) -> None:
    # Skip the most frequent words, which are mostly function words, and words that could be parsed as a flag.
    example_words = (word for word in vectors.words[min(len(vectors) // 20, 500) :] if str(word).isalnum())
    # Integer keys cannot have subwords, and fine-tuned vectors follow the settings of `init`.
    is_improvable = vectors.settings["objective"] == "glove" and "init_digest" not in vectors.settings
    hint = _BEST_SETTINGS_HINT.format(" --subwords" if all(isinstance(word, str) for word in vectors) else "")
    print_confirmation(
        output_options,
        {"path": str(output), **glovekit.info(vectors)} if output_options.json else None,
        f"Saved {len(vectors):,} words with {vectors.dim} dimensions (loss {vectors.loss:.4g}) in {output}",
        *([hint] if is_improvable else []),
        f"Next: {format_command('similar', output, next(example_words, 'WORD'))}",
    )


COMMANDS = (demo, train, count, fit, merge, vocab)
