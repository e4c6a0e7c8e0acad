"""The commands that write figures and the explorer page."""

from pathlib import Path
from typing import Annotated, Any

import glovekit
from glovekit.cli import options
from glovekit.cli.output.results import print_confirmation
from glovekit.config import MapMethod, PlotKind
from glovekit.errors import SettingsError


def plot(
    source: Path,
    words: list[str] | None = None,
    /,
    *,
    output: options.OutputPath,
    kind: PlotKind | None = None,
    title: str | None = None,
    pairs: Annotated[list[str] | None, options.VARIADIC] = None,
    neighbors: int | None = None,
    limit: int | None = None,
    method: MapMethod | None = None,
    seed: int | None = None,
    x_max: float | None = None,
    alpha: float | None = None,
    encoding: str | None = None,
    vocabulary: Path | None = None,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Plot a word map, the loss curve, the weighting function or the rank-frequency fit.

    Args:
        source: A saved model, a vector file or co-occurrence counts.
        words: The words on the map. By default the most frequent.
        output: The image file to write, with the extension .png, .svg or .pdf.
        kind: For a model, map (the default) or loss. For counts, weighting (the default) or ranks.
        title: The title of the figure.
        pairs: Pairs of words to join with arrows, as in: --pairs man woman king queen
        neighbors: Add this many nearest neighbors of each word in WORDS and --pairs.
        limit: The number of words on a map without WORDS or --pairs. By default 300.
        method: The dimensionality reduction. By default pca for pairs or up to 30 words, and tsne otherwise.
        seed: The random seed of tsne.
        x_max: The x_max of the weighting function. By default the value that fit would choose.
        alpha: The exponent of the weighting function. By default the value that fit would choose.
        encoding: The character encoding of SOURCE. By default UTF-8.
        vocabulary: The vocabulary of a Stanford co-occurrence file. By default the vocab.txt beside it.
    """
    if pairs is not None and len(pairs) % 2:
        raise SettingsError(f"`pairs` requires an even number of words, and {pairs[-1]!r} is unpaired.")
    loaded_source, word_keys, pair_keys = _parse_keys(source, words or [], pairs or [])
    glovekit.plot(
        loaded_source,
        word_keys or None,
        kind=kind,
        output=output,
        overwrite=output_options.overwrite,
        title=title,
        pairs=None if pairs is None else zip(pair_keys[::2], pair_keys[1::2], strict=True),
        neighbors=neighbors,
        limit=limit,
        method=method,
        seed=seed,
        x_max=x_max,
        alpha=alpha,
        encoding=encoding,
        vocabulary=vocabulary,
    )
    print_confirmation(output_options, {"path": str(output)}, f"Wrote {output}")


def explore(
    model: Path,
    /,
    *,
    output: options.OutputPath,
    title: str | None = None,
    limit: int | None = None,
    words: Path | None = None,
    seed: int = 0,
    encoding: str = "utf-8",
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Write an offline HTML page with search, neighbors, analogies and a zoomable map.

    Args:
        model: A saved model or a vector file.
        output: The file to write, with the extension .html.
        title: The title of the page. By default the file name of MODEL.
        limit: Include this many words, from the start. By default 10,000, and at most 50,000.
        words: Include only the words in this file, which has one word per line.
        seed: The random seed of the t-SNE map.
        encoding: The character encoding of MODEL.
    """
    path = glovekit.explore(
        model,
        output=output,
        overwrite=output_options.overwrite,
        title=title,
        limit=limit,
        words=words,
        seed=seed,
        encoding=encoding,
    )
    summary = f"Wrote {path}. Open it in a browser: {path.absolute().as_uri()}"
    print_confirmation(output_options, {"path": str(path)}, summary)


def _parse_keys(source: Path, words: list[str], pair_words: list[str]) -> tuple[Any, list[Any], list[Any]]:
    """Load `source` if its format allows integer keys, and convert the words to its keys. Other files are not read."""
    if not (words or pair_words) or not (source.is_dir() or source.suffix == ".npz"):
        return source, words, pair_words

    from glovekit.vectors.loading import load_vectors

    vectors = load_vectors(source)
    return vectors, vectors.lookup.parse_keys(words), vectors.lookup.parse_keys(pair_words)


COMMANDS = (plot, explore)
