"""The style that all figures share, and a figure class with reproducible output."""

import io
from typing import IO, Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1f2733", "#66707e", "#d5dae1"
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties that prevent a word such as $x$ from being parsed as a formula."""

_FILE_DPI = 150
_TITLE_FONT_SIZE = 13


def measure_text_width(text: str, font: FontProperties) -> float:
    """Return the width of `text` in points."""
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def create_title_style(title: str, families: list[str], max_width: float) -> dict[str, Any]:
    """Return the text properties of `title`, with the font size reduced to fit in `max_width` points."""
    font = FontProperties(family=families, size=_TITLE_FONT_SIZE)
    font.set_size(_TITLE_FONT_SIZE * max_width / max(measure_text_width(title, font), max_width))
    return {"fontproperties": font, "color": TEXT_COLOR, **LITERAL_TEXT}


class HeadlessFigure(Figure):
    """A figure that is not registered with pyplot, so it needs no display and does not have to be closed."""

    def __init__(self, width_inches: float, height_inches: float, **options: Any) -> None:
        super().__init__(figsize=(width_inches, height_inches), dpi=100, facecolor="white", **options)
        FigureCanvasAgg(self)

    def write(self, file: IO[bytes], format: str) -> None:
        # A fixed hash salt and no date make the bytes reproducible. The creator identifies an SVG as glovekit's
        # output, so that it is not read as corpus text.
        metadata = {"svg": {"Date": None, "Creator": "glovekit"}, "pdf": {"CreationDate": None}}.get(format)
        with matplotlib.rc_context({"svg.hashsalt": "glovekit"}):
            self.savefig(file, format=format, dpi=_FILE_DPI, metadata=metadata)

    def _repr_png_(self) -> bytes:
        """Render the figure for a notebook, which displays a plain Figure only after pyplot has been used."""
        with io.BytesIO() as file:
            self.savefig(file, format="png")
            return file.getvalue()
