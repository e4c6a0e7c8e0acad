"""The word map: a labeled scatter plot of word vectors, projected to two dimensions."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.font_manager import FontProperties

from glovekit.config import MapMethod, validate_choice, validate_integer
from glovekit.errors import SettingsError
from glovekit.plotting.fonts import select_fonts
from glovekit.plotting.label_placement import MIN_GAP, OccupancyGrid, separate_points
from glovekit.plotting.labels import MAX_TITLE_LENGTH, format_label
from glovekit.plotting.projection import PALETTE, project_pca, project_tsne
from glovekit.plotting.rendering import (
    LITERAL_TEXT,
    MUTED_COLOR,
    HeadlessFigure,
    create_title_style,
    measure_text_width,
)
from glovekit.plotting.selection import MAX_WORDS, WordSelection, load_required_rows, select_first_rows, select_rows
from glovekit.runtime.arrays import Array
from glovekit.runtime.progress import format_quantity
from glovekit.text.tokenizers import Word
from glovekit.vectors.loading import Model

_DEFAULT_LIMIT = 300
_MAX_NEIGHBORS = 100
_MAX_PCA_WORDS = 30
# Up to this many words, a label may move away from its marker on a leader line.
_MAX_SPARSE_WORDS = 600
_MAX_LABEL_CANDIDATES = 2000
_MAX_ASPECT_DISTORTION = 1.6
_POINTS_PER_INCH = 72
_FOOTER_HEIGHT, _HEADER_HEIGHT, _MARGIN = 22, 30, 8
_ARROW_STYLE = {
    "arrowstyle": "-|>",
    "color": MUTED_COLOR,
    "linewidth": 1,
    "shrinkA": 4,
    "shrinkB": 3,
    "mutation_scale": 11,
}

_Arrows = list[tuple[int, int]]
"""The indices of the two words that each arrow joins."""


def plot_word_map(
    model: Model,
    *,
    words: Any = None,
    pairs: Any = None,
    neighbors: int = 0,
    limit: int | None = None,
    method: str | None = None,
    seed: int = 0,
    encoding: str = "utf-8",
    title: str | None = None,
) -> HeadlessFigure:
    """Select words, project them by PCA or t-SNE, and draw them. `plot` describes the parameters."""
    if method is not None:
        validate_choice("method", method, MapMethod)
    seed, neighbors = validate_integer("seed", seed, 0), validate_integer("neighbors", neighbors, 0, _MAX_NEIGHBORS)
    pair_words = [] if pairs is None else _flatten_pairs(pairs)
    query_words = pair_words + ([] if words is None else _validate_words("words", words))
    if query_words:
        if limit is not None:
            raise SettingsError("`limit` selects the first words, so it cannot be combined with `words` or `pairs`.")
        selection, arrows, groups = _select_query_words(model, query_words, len(pair_words) // 2, neighbors, encoding)
    elif neighbors:
        raise SettingsError(f"`neighbors={neighbors}` requires `words` or `pairs`.")
    else:
        limit = validate_integer("limit", _DEFAULT_LIMIT if limit is None else limit, 1, MAX_WORDS)
        selection, arrows, groups = select_first_rows(load_required_rows(model, encoding, limit=limit), limit), [], None

    # Only a linear projection keeps parallel arrows parallel, but its points overlap if there are many.
    is_linear = method == "pca" or (method is None and (bool(arrows) or len(selection.words) <= _MAX_PCA_WORDS))
    if is_linear:
        positions, explained_variance = project_pca(selection.unit_vectors)
        clusters = np.zeros(len(positions), np.intp)
        explanation = f"on their first two principal components ({explained_variance:.0%} of the variance)"
    else:
        positions, clusters = project_tsne(selection.unit_vectors, seed)
        explanation = "by t-SNE: nearby words are similar, but long distances are not meaningful"
    return _draw_map(
        selection.words,
        positions,
        colors=to_rgba_array(PALETTE)[(clusters if groups is None else groups) % len(PALETTE)],
        arrows=arrows,
        emphasized_count=int(groups.max()) + 1 if neighbors and groups is not None else 0,
        preserve_distances=is_linear,
        title=title,
        caption=f"{selection.description.capitalize()}, {explanation}.",
    )


def _validate_words(name: str, words: Any) -> list[Word]:
    """Return the option `name`, which is one key or an iterable of keys, as a list."""
    keys = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    if not keys or not all(isinstance(key, str | int | np.integer) for key in keys):
        raise SettingsError(f"`{name}` must contain at least one word, and only strings or integers.")
    return keys


def _flatten_pairs(pairs: Any) -> list[Word]:
    items = pairs if isinstance(pairs, Iterable) else [pairs]
    pair_lists = [list(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else [] for pair in items]
    if any(len(pair) != 2 for pair in pair_lists):
        raise SettingsError("Each pair must have two words, as in `pairs=[('man', 'woman'), ('king', 'queen')]`.")
    return _validate_words("pairs", [word for pair in pair_lists for word in pair])


def _select_query_words(
    model: Model, query_words: list[Word], pair_count: int, neighbor_count: int, encoding: str
) -> tuple[WordSelection, _Arrows, Array | None]:
    """Select `query_words`, which start with `pair_count` pairs, followed by their neighbors.

    The last result is each word's color group: its query word, or else its end of an arrow. It is None without either.
    """
    if (word_count := len(query_words) * (neighbor_count + 1)) > MAX_WORDS:
        raise SettingsError(
            f"A map has at most {MAX_WORDS:,} words, not {word_count:,}. Pass fewer `words`, or decrease `neighbors`."
        )
    vectors = load_required_rows(model, encoding, words=None if neighbor_count else query_words)
    query_rows = [vectors.index(word) for word in query_words]
    group_by_row = {row: group for group, row in enumerate(dict.fromkeys(query_rows))}
    # Until neighbors are added, the group of a row is also its index in the selection.
    arrows = [(group_by_row[query_rows[2 * i]], group_by_row[query_rows[2 * i + 1]]) for i in range(pair_count)]
    groups = None
    if neighbor_count:
        for row, group in list(group_by_row.items()):
            for neighbor in vectors.most_similar(vectors.words[row], neighbor_count):
                group_by_row.setdefault(vectors.index(neighbor.word), group)
        groups = np.array(list(group_by_row.values()))
    elif arrows:
        groups = np.full(len(group_by_row), 2)
        groups[[head for _, head in arrows]] = 1
        groups[[tail for tail, _ in arrows]] = 0
    return select_rows(vectors, list(group_by_row), format_quantity(len(group_by_row), "selected word")), arrows, groups


def _draw_map(
    words: list[Word],
    positions: Array,
    *,
    colors: Array,
    arrows: _Arrows,
    emphasized_count: int,
    preserve_distances: bool,
    title: str | None,
    caption: str,
) -> HeadlessFigure:
    """Draw the first `emphasized_count` words larger. Unless `preserve_distances`, markers move to fit their labels."""
    word_count, is_sparse = len(words), len(words) <= _MAX_SPARSE_WORDS
    (title, *labels), families = select_fonts(
        [format_label(title, MAX_TITLE_LENGTH) if title else "", *map(format_label, words[:_MAX_LABEL_CANDIDATES])]
    )
    width = round(float(np.clip(4 + 0.6 * math.sqrt(word_count), 7.5, 15)) * _POINTS_PER_INCH)
    height = round(0.68 * width)
    figure = HeadlessFigure(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
    # The data coordinates are typographic points, so that labels can be positioned without rendering them.
    size = complex(width - 2 * _MARGIN, height - _FOOTER_HEIGHT - (_HEADER_HEIGHT if title else _MARGIN))
    bounds = (_MARGIN / width, _FOOTER_HEIGHT / height, size.real / width, size.imag / height)
    axes = figure.add_axes(bounds, xlim=(0, size.real), ylim=(0, size.imag))
    axes.set_axis_off()

    font = FontProperties(family=families, size=11 if word_count <= 30 else 9.5 if word_count <= 100 else 8.5)
    markers, grid = _scale_to_axes(positions, size), OccupancyGrid(size)
    if is_sparse and not preserve_distances:
        markers = _separate_markers(markers, size, complex(np.mean([_measure_label(text, font) for text in labels])))
    areas = np.full(word_count, 22 if word_count <= 100 else 12 if is_sparse else 7)
    areas[:emphasized_count] = 40
    axes.scatter(markers.real, markers.imag, areas, colors, linewidths=0, alpha=1 if is_sparse else 0.4, zorder=2)
    for tail, head in arrows:
        axes.annotate("", _to_xy(markers[head]), _to_xy(markers[tail]), arrowprops=_ARROW_STYLE, zorder=1)
    if is_sparse:
        for marker in markers.tolist():
            grid.mark_box(marker, 4 + 4j)
        for tail, head in arrows:
            grid.mark_line(markers[tail], markers[head])

    large_font = FontProperties(family=families, size=font.get_size() + 3.5)
    text_colors = (colors[:, :3] * 0.62).tolist()
    label_count = sum(
        _add_label(
            axes, grid, text, markers[i], large_font if i < emphasized_count else font, text_colors[i], is_sparse
        )
        for i, text in enumerate(labels)
    )
    if label_count < word_count:
        caption += f" Only {format_quantity(label_count, 'label')} fit without overlap."
    left = 2 * _MARGIN / width
    figure.text(left, _MARGIN / height, caption, color=MUTED_COLOR, fontsize=8, **LITERAL_TEXT)
    if title:
        style = create_title_style(title, families, max_width=0.9 * width)
        figure.suptitle(title, x=left, y=1 - 1.5 * _MARGIN / height, ha="left", **style)
    return figure


def _scale_to_axes(positions: Array, axes_size: complex) -> Array:
    """Center and scale `positions` to fill the axes, except for a border for the labels."""
    coordinates = np.stack([positions.real, positions.imag], axis=1)
    low, high, extent = coordinates.min(axis=0), coordinates.max(axis=0), np.array(_to_xy(axes_size))
    scales = (extent - (130, 50)) / np.maximum(high - low, 1e-6)
    x, y = ((coordinates - (low + high) / 2) * np.minimum(scales, _MAX_ASPECT_DISTORTION * scales.min()) + extent / 2).T
    return np.asarray(x + 1j * y)


def _separate_markers(markers: Array, axes_size: complex, mean_label_size: complex) -> Array:
    """Move markers apart, within the axes, until a label fits beside each one."""
    for _ in range(12):
        markers = separate_points(markers, mean_label_size + 12 + 7j, iteration_count=5)
        markers = np.clip(markers.real, 20, axes_size.real - 20) + 1j * np.clip(markers.imag, 10, axes_size.imag - 10)
    return markers


def _measure_label(text: str, font: FontProperties) -> complex:
    return complex(1.04 * measure_text_width(text, font) + 2, 1.25 * font.get_size())


def _add_label(
    axes: Axes, grid: OccupancyGrid, text: str, marker: complex, font: FontProperties, color: Any, allow_leader: bool
) -> bool:
    """Draw `text` in the free area nearest to `marker`, and return whether there was one."""
    size = _measure_label(text, font)
    allocation = grid.allocate_label(complex(marker), size, max_gap=math.inf if allow_leader else MIN_GAP)
    if allocation is None:
        return False
    center, gap = allocation
    # The background hides the leader lines of other labels.
    background = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0} if allow_leader else None
    axes.text(
        *_to_xy(center),
        text,
        fontproperties=font,
        color=color,
        bbox=background,
        ha="center",
        va="center",
        **LITERAL_TEXT,
    )
    if gap > MIN_GAP:
        edge_x, edge_y = np.clip(_to_xy(marker), _to_xy(center - size / 2), _to_xy(center + size / 2))
        axes.plot([marker.real, edge_x], [marker.imag, edge_y], color=color, linewidth=0.5, alpha=0.5, zorder=1)
    return True


def _to_xy(position: complex) -> tuple[float, float]:
    return position.real, position.imag
