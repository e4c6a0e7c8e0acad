"""The public `plot` function, which dispatches to each kind of figure."""

import inspect
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from glovekit.config import MapMethod, PlotKind, validate_choice
from glovekit.cooccurrence.counts import Counts
from glovekit.errors import MissingExtraError, SettingsError
from glovekit.io.atomic import create_files
from glovekit.io.paths import PathLike, as_path
from glovekit.text.tokenizers import Word
from glovekit.vectors.loading import Model, is_counts_source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from glovekit.plotting.rendering import HeadlessFigure

_FORMATS = ("png", "svg", "pdf")
# Each kind of figure accepts a subset of these.
_FIGURE_OPTIONS = (
    "words",
    "pairs",
    "neighbors",
    "limit",
    "method",
    "seed",
    "x_max",
    "alpha",
    "title",
    "encoding",
    "vocabulary",
)


def plot(
    source: Model | Counts,
    words: Word | Iterable[Word] | None = None,
    *,
    kind: PlotKind | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    title: str | None = None,
    pairs: Iterable[tuple[Word, Word]] | None = None,
    neighbors: int | None = None,
    limit: int | None = None,
    method: MapMethod | None = None,
    seed: int | None = None,
    encoding: str | None = None,
    vocabulary: PathLike | None = None,
    x_max: float | None = None,
    alpha: float | None = None,
) -> "Figure":
    """Plot word vectors or co-occurrence counts as a matplotlib figure.

    Parameters
    ----------
    source : WordVectors, Counts or path
        A model, a vector file, or co-occurrence counts.
    words : word or iterable of words, optional
        The words on a map. By default the first `limit` words.
    kind : {"map", "loss", "weighting", "ranks"}, optional
        For vectors, a word map (the default) or the loss curve. For counts, the weighting function over their
        histogram (the default), or their values by rank with a fitted power law.
    output : path, optional
        A .png, .svg or .pdf file to save the figure in.
    overwrite : bool, default=False
        Replace `output` if it exists.
    title : str, optional
        The title of the figure.
    pairs : iterable of (word, word), optional
        Pairs of words to join with arrows on a map.
    neighbors : int, optional
        Add this many nearest neighbors of each word in `words` and `pairs`, at most 100.
    limit : int, optional
        The number of words on a map without `words` or `pairs`. By default 300, and at most 50,000.
    method : {"pca", "tsne"}, optional
        The dimensionality reduction of a map. By default pca for pairs or up to 30 words, and tsne otherwise.
    seed : int, optional
        The random seed of t-SNE. By default 0.
    encoding : str, optional
        The character encoding of a vector file or a vocabulary file. By default UTF-8.
    vocabulary : path, optional
        The vocabulary of a Stanford co-occurrence file. By default the vocab.txt beside it.
    x_max, alpha : float, optional
        The parameters of the weighting function. By default the values that `fit` would choose.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. It is not registered with pyplot, and a notebook displays it.

    Raises
    ------
    UnknownWordError
        If a word in `words` or `pairs` is out of vocabulary.
    GlovekitError
        If an option is invalid or does not apply to `kind`, `output` exists, or matplotlib is not installed.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["man", "woman", "king", "queen"], [[1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]])
    >>> figure = gk.plot(vectors, pairs=[("man", "woman"), ("king", "queen")], title="Gender", output="pairs.png")
    >>> figure.get_suptitle()
    'Gender'
    """
    arguments = locals()
    if kind is None:
        kind = "weighting" if is_counts_source(source) else "map"
    plot_figure = _load_plot_function(validate_choice("kind", kind, PlotKind))
    keywords = {name: arguments[name] for name in _FIGURE_OPTIONS if arguments[name] is not None}
    for name in keywords:
        if name not in inspect.signature(plot_figure).parameters:
            raise SettingsError(f"`{name}` does not apply to `kind={kind!r}`. Omit it, or choose another `kind`.")
    if output is None:
        return plot_figure(source, **keywords)
    path = as_path(output)
    format = path.suffix[1:].lower()
    if format not in _FORMATS:
        raise SettingsError(f"`output` must end in .png, .svg or .pdf, not {str(path)!r}.")
    with create_files(path, overwrite=overwrite) as (file,):
        figure = plot_figure(source, **keywords)
        figure.write(file, format)
    return figure


def _load_plot_function(kind: str) -> "Callable[..., HeadlessFigure]":
    if find_spec("matplotlib") is None:
        raise MissingExtraError('Plotting requires matplotlib. In the glovekit checkout, run: pip install ".[plot]"')
    from glovekit.plotting import charts, word_map

    functions: dict[str, Callable[..., HeadlessFigure]] = {
        "map": word_map.plot_word_map,
        "loss": charts.plot_loss_curve,
        "weighting": charts.plot_weighting_function,
        "ranks": charts.plot_rank_frequency,
    }
    return functions[kind]
