"""The commands that convert and download files."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import glovekit
from glovekit.cli import options
from glovekit.cli.output.messages import format_command, print_message
from glovekit.cli.output.results import print_confirmation, print_json, print_result
from glovekit.datasets.catalog import CATALOG, CORPORA, EVALUATION_SETS
from glovekit.plotting.labels import escape_unprintable
from glovekit.runtime.progress import format_bytes, format_quantity


def export(
    source: Path,
    path: Path,
    /,
    *,
    format: str | None = None,
    limit: int | None = None,
    words: Path | None = None,
    encoding: str = "utf-8",
    vocabulary: Path | None = None,
    replace_spaces: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Convert vectors or co-occurrence counts to another format.

    Args:
        source: A saved model, a vector file, saved counts or a Stanford co-occurrence file.
        path: The output path. Append .gz, .bz2, .xz or .zst to compress the file.
        format: For vectors: glove (.txt), word2vec (.vec), word2vec-binary (.bin), npz (.npz), projector (.tsv),
            fasttext (a binary model with the n-grams; never inferred).
            For counts: stanford (.bin).
            For both: glovekit (no extension), a directory that loads without parsing.
            By default inferred from the file extension of PATH.
        limit: Keep only this many words, from the start.
        words: Keep only the words in this file, which has one word per line.
        encoding: The character encoding of SOURCE. The output is always UTF-8.
        vocabulary: The vocabulary of a Stanford co-occurrence file. By default the vocab.txt beside it.
        replace_spaces: The replacement for whitespace inside a word, such as _, if the format cannot represent it.
    """
    written_paths = glovekit.export(
        source,
        path,
        format,
        overwrite=output_options.overwrite,
        limit=limit,
        words=words,
        encoding=encoding,
        vocabulary=vocabulary,
        replace_spaces=replace_spaces,
    )
    names = list(map(str, written_paths))
    print_confirmation(output_options, {"paths": names}, f"Wrote {' and '.join(names)}")


def add_subwords(
    model: Path,
    /,
    *,
    output: options.OutputPath,
    min_ngram_length: int | None = None,
    max_ngram_length: int | None = None,
    threads: int | None = None,
    loading: options.Loading = options.DEFAULT_LOADING,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Fit character n-grams to any vectors, so that unknown words get a vector too.

    Args:
        model: A saved model or a vector file. The vectors of its words do not change.
        output: The directory to save the model in.
        min_ngram_length: The minimum number of characters in an n-gram. By default 3, or 1 for Chinese.
        max_ngram_length: The maximum number of characters in an n-gram. By default 5, or 2 for Chinese.
        threads: The number of threads. By default one for each core.
    """
    vectors = glovekit.add_subwords(
        model,
        min_ngram_length=min_ngram_length,
        max_ngram_length=max_ngram_length,
        threads=threads,
        output=output,
        overwrite=output_options.overwrite,
        **options.to_keywords(loading),
    )
    assert vectors.subwords is not None
    print_confirmation(
        output_options,
        {"path": str(output), **glovekit.info(vectors)} if output_options.json else None,
        f"Saved {len(vectors):,} words and {format_quantity(len(vectors.subwords.matrix), 'n-gram')} in {output}",
        f"Next, with any word: {format_command('similar', output, 'WORD')}",
    )


def download(
    name: str | None = None,
    /,
    *,
    output: options.OptionalOutputPath = None,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Download text8, pretrained vectors or an evaluation set, and print its path.

    Args:
        name: The dataset to download. If it is omitted, the available names are listed.
        output: The directory to save it in. By default the cache directory, which GLOVEKIT_CACHE overrides.
    """
    if name is None:
        _print_catalog(output_options.json)
        return
    path = glovekit.download(name, output=output, overwrite=output_options.overwrite)
    if output_options.json:
        print_json({"name": name, "path": str(path)})
        return
    print(escape_unprintable(path), flush=True)
    if not output_options.quiet:
        print_message(f"Next: {_suggest_command(name, path)}")


def _suggest_command(dataset_name: str, path: Path) -> str:
    if dataset_name in CORPORA:
        return format_command("train", path, "-o", "model")
    if dataset_name in EVALUATION_SETS:
        return format_command("evaluate", "MODEL", path)
    return format_command("similar", path, "frog")


def _print_catalog(as_json: bool) -> None:
    rows = [
        (
            name,
            format_bytes(entry.size) if entry.size else "",
            entry.description + ("" if entry.sha256 else " (no checksum known)"),
        )
        for name, entry in CATALOG.items()
    ]
    print_result(as_json, {name: asdict(entry) for name, entry in CATALOG.items()}, rows, " >")


COMMANDS = (export, add_subwords, download)
