"""The figures with axes: the loss curve, the weighting function and the rank-frequency fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullFormatter

from glovekit.config import FitSettings
from glovekit.cooccurrence import statistics
from glovekit.cooccurrence.counts import Counts
from glovekit.errors import QueryError
from glovekit.io.paths import PathLike
from glovekit.plotting.fonts import select_fonts
from glovekit.plotting.labels import MAX_TITLE_LENGTH, format_label
from glovekit.plotting.projection import PALETTE
from glovekit.plotting.rendering import GRID_COLOR, MUTED_COLOR, TEXT_COLOR, HeadlessFigure, create_title_style
from glovekit.plotting.selection import load_required_rows
from glovekit.vectors.loading import Model, load_counts

_BLUE, _ORANGE = PALETTE[:2]


def plot_loss_curve(model: Model, *, title: str | None = None) -> HeadlessFigure:
    """Plot the running loss of each epoch, and the exact final loss."""
    training = load_required_rows(model, "utf-8", limit=1).training
    if training is None:
        raise QueryError("These vectors have no loss history. `kind='loss'` requires a model that glovekit fitted.")
    figure, axes = _create_chart(title or "Loss by epoch", "Epoch", "Loss, J / (2 × nonzero entries)")
    epochs = np.arange(1, len(training.losses) + 1)
    marker = "o" if len(epochs) <= 50 else ""
    axes.plot(epochs, training.losses, color=_BLUE, marker=marker, markersize=4, label="Running loss")
    axes.axhline(training.loss, color=_ORANGE, linestyle="--", label=f"Final loss, all entries: {training.loss:.4g}")
    min_loss, max_loss = min(*training.losses, training.loss), max(*training.losses, training.loss)
    if max_loss > 30 * min_loss > 0:
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1 * max_loss or 1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    return _add_legend(figure)


def plot_weighting_function(
    counts: Counts | PathLike,
    *,
    x_max: float | None = None,
    alpha: float | None = None,
    title: str | None = None,
    encoding: str = "utf-8",
    vocabulary: PathLike | None = None,
) -> HeadlessFigure:
    """Plot the weighting function f(X) over the histogram of the nonzero co-occurrence counts."""
    from glovekit.training.hyperparameters import choose_hyperparameters

    settings = FitSettings(x_max=x_max, alpha=alpha)
    matrix = load_counts(counts, encoding=encoding, vocabulary=vocabulary).matrix
    objective = choose_hyperparameters(matrix, settings).objective
    edges, heights = statistics.compute_histogram(matrix)
    figure, axes = _create_chart(title or "Weighting function", "Co-occurrence count, X", "Number of entries")
    axes.set(xscale="log", yscale="log", ylim=(0.5, 3 * heights.max()))
    axes.stairs(heights, edges, fill=True, color=_BLUE, alpha=0.45, label=f"{matrix.nnz:,} nonzero entries")
    _format_log_ticks(axes)

    weight_axes = axes.twinx()
    grid = np.geomspace(min(edges[0], objective.x_max / 2), max(edges[-1], objective.x_max * 2), 200)
    values = np.sort(np.append(grid, objective.x_max))
    label = f"f(X), with x_max = {objective.x_max:g} and alpha = {objective.alpha:g}"
    weight_axes.plot(values, objective.compute_targets_and_weights(values)[1], color=_ORANGE, linewidth=2, label=label)
    weight_axes.axvline(objective.x_max, color=MUTED_COLOR, linewidth=0.8, linestyle=":")
    weight_axes.set_ylim(0, 1.05)
    weight_axes.set_ylabel("Weight, f(X)", color=TEXT_COLOR)
    _set_axis_colors(weight_axes)
    return _add_legend(figure)


def plot_rank_frequency(
    counts: Counts | PathLike, *, title: str | None = None, encoding: str = "utf-8", vocabulary: PathLike | None = None
) -> HeadlessFigure:
    """Plot the co-occurrence counts against their ranks, with the fitted power law."""
    fit = statistics.fit_power_law(load_counts(counts, encoding=encoding, vocabulary=vocabulary).matrix)
    figure, axes = _create_chart(
        title or "Co-occurrence counts by rank", "Rank of the entry, largest first", "Co-occurrence count, X"
    )
    axes.loglog(fit.ranks, fit.values, "o", color=_BLUE, markersize=3, label="Counts")
    axes.loglog(fit.ranks, fit.fitted, color=_ORANGE, label=f"Fit: X = k / rank^a, with a = {fit.exponent:.2f}")
    _format_log_ticks(axes)
    return _add_legend(figure)


def _create_chart(title: str, x_label: str, y_label: str) -> tuple[HeadlessFigure, Axes]:
    figure = HeadlessFigure(7, 4.4, layout="constrained")
    axes = figure.add_subplot(facecolor="white", axisbelow=True)
    (title,), families = select_fonts([format_label(title, MAX_TITLE_LENGTH)])
    axes.set_title(title, loc="left", pad=10, **create_title_style(title, families, max_width=400))
    axes.set_xlabel(x_label, color=TEXT_COLOR)
    axes.set_ylabel(y_label, color=TEXT_COLOR)
    axes.grid(color=GRID_COLOR, linewidth=0.5)
    _set_axis_colors(axes)
    return figure, axes


def _set_axis_colors(axes: Axes) -> None:
    axes.spines[:].set_color(GRID_COLOR)
    axes.tick_params(which="both", color=GRID_COLOR, labelcolor=MUTED_COLOR)


def _format_log_ticks(axes: Axes) -> None:
    """Label ticks as 0.1 and 10k instead of powers of ten. Label minor ticks too if the range is narrow."""
    format_large = EngFormatter(sep="")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: format_large(value) if value >= 1000 else f"{value:g}"))
        low, high = axis.get_view_interval()
        axis.set_minor_formatter(NullFormatter() if high > 20 * low else axis.get_major_formatter())


def _add_legend(figure: HeadlessFigure) -> HeadlessFigure:
    figure.legend(loc="outside lower center", ncols=2, frameon=False, labelcolor=TEXT_COLOR)
    return figure
