"""Plot analogy and similarity scores against training time."""

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

_GLOVEKIT_COLOR, _PEER_COLOR = "#1f6fb5", "#777777"


def plot_quality(points, title, path):
    """`points` maps each system's label to its seconds, analogy score and similarity score."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    figure.suptitle(title, fontsize=11)
    times = [seconds for seconds, *_ in points.values()]
    labels = "Analogy accuracy, %", "Word similarity, Spearman x 100"
    for index, (axes, label) in enumerate(zip(figure.subplots(1, 2), labels, strict=True)):
        coordinates = {name: (seconds, scores[index]) for name, (seconds, *scores) in points.items()}
        for name, point in coordinates.items():
            color = _GLOVEKIT_COLOR if name.startswith("glovekit") else _PEER_COLOR
            axes.scatter(*point, color=color)
            y_offset = -13 if _has_neighbor_above(name, coordinates) else 6
            axes.annotate(name, point, (0, y_offset), textcoords="offset points", ha="center", color=color, fontsize=9)
        axes.set(
            xscale="log", xlim=(min(times) / 2.5, max(times) * 2.5), xlabel="Seconds, text to vectors", ylabel=label
        )
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.margins(y=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def _has_neighbor_above(name, coordinates):
    """Return whether a label above this point would overlap another point or its label."""
    seconds, score = coordinates[name]
    scores = [other for _, other in coordinates.values()]
    label_height = (max(scores) - min(scores)) / 9
    return any(1 / 3 < time / seconds < 3 and 0 < other - score < label_height for time, other in coordinates.values())
