"""The public `explore` function: a self-contained HTML page with word vectors and the scripts that query them."""

import base64
import hashlib
import html
import json
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np

from glovekit.config import validate_integer
from glovekit.errors import SettingsError
from glovekit.io.atomic import create_files
from glovekit.io.paths import PathLike, as_path
from glovekit.plotting.label_placement import separate_points
from glovekit.plotting.labels import MAX_TITLE_LENGTH, format_label
from glovekit.plotting.projection import PALETTE, project_tsne
from glovekit.plotting.selection import MAX_WORDS, WordSelection, load_required_rows, select_first_rows
from glovekit.runtime.arrays import Array
from glovekit.runtime.progress import format_quantity
from glovekit.vectors.loading import Model, Words, load_vectors
from glovekit.vectors.word_vectors import WordVectors

_DEFAULT_LIMIT = 10_000
_MAX_MATRIX_ELEMENTS = 20_000_000
_SCRIPT_NAMES = ("vectors.js", "map.js", "autocomplete.js", "main.js")


def explore(
    model: Model,
    *,
    output: PathLike,
    overwrite: bool = False,
    title: str | None = None,
    limit: int | None = None,
    words: Words | None = None,
    seed: int = 0,
    encoding: str = "utf-8",
) -> Path:
    """Write an offline HTML page with word search, nearest neighbors, analogies and a t-SNE map.

    Parameters
    ----------
    model : WordVectors or path
        A model or a vector file.
    output : path
        The .html file to write.
    overwrite : bool, default=False
        Replace `output` if it exists.
    title : str, optional
        The title of the page. By default the file name of `model`.
    limit : int, optional
        Include this many words, from the start. By default 10,000, unless `words` is passed.
    words : iterable or path, optional
        Include only these words, or those in a file with one word per line.
    seed : int, default=0
        The random seed of the map.
    encoding : str, default="utf-8"
        The character encoding of a vector file.

    Returns
    -------
    pathlib.Path
        The path of the page.

    Raises
    ------
    GlovekitError
        If an option is invalid, `output` exists, or the page would exceed 50,000 words or 20 million numbers.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["frog", "toad", "iron"], [[1.0, 0.1], [0.9, 0.2], [0.0, 1.0]])
    >>> gk.explore(vectors, output="page.html").name
    'page.html'
    """
    seed, path = validate_integer("seed", seed, 0), as_path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"`output` must end in .html, not {str(path)!r}.")
    with create_files(path, overwrite=overwrite) as (file,):
        selection = _select_words(model, words, limit, encoding)
        if title is None:
            title = "Word vectors" if isinstance(model, WordVectors) else as_path(model).absolute().name
        file.write(_render_page(selection, title, seed).encode())
    return path


def _select_words(model: Model, words: Words | None, limit: int | None, encoding: str) -> WordSelection:
    if words is None:
        limit = validate_integer("limit", _DEFAULT_LIMIT if limit is None else limit, 1, MAX_WORDS)
        vectors = load_required_rows(model, encoding, limit=limit)
        word_count, description = min(limit, len(vectors)), ""
    else:
        vectors = load_vectors(model, limit=limit, words=words, encoding=encoding)
        word_count, description = len(vectors), format_quantity(len(vectors), "selected word")
    if word_count > (max_words := min(MAX_WORDS, _MAX_MATRIX_ELEMENTS // vectors.dim)):
        raise SettingsError(
            f"A page has at most {max_words:,} words of {vectors.dim:,} dimensions, not {word_count:,}. "
            f"Pass `limit={max_words}`."
        )
    return select_first_rows(vectors, word_count, description)


def _render_page(selection: WordSelection, title: str, seed: int) -> str:
    # Integer keys become strings, because users type them as text and JavaScript would round large integers.
    keys = [str(word) for word in selection.words]
    positions, clusters = project_tsne(selection.unit_vectors, seed)
    spacing = float(np.abs(positions).mean() / np.sqrt(len(keys))) or 1.0
    positions = separate_points(positions, spacing * (1.6 + 1.1j), iteration_count=15)
    data = {
        "words": keys,
        "labels": {row: label for row, key in enumerate(keys) if (label := format_label(key)) != key},
        "palette": PALETTE,
        "clusters": clusters.tolist(),
        "positions": _encode_floats(positions.astype(np.complex64).view(np.float32)),
        "unitVectors": _encode_floats(selection.unit_vectors),
    }
    script, style = "\n".join(map(_read_asset, _SCRIPT_NAMES)), _read_asset("page.css")
    return Template(_read_asset("page.html")).substitute(
        title=html.escape(format_label(title, MAX_TITLE_LENGTH)),
        description=html.escape(selection.description),
        dim=selection.unit_vectors.shape[1],
        # The Content Security Policy allows only this script and this style sheet, and no network request.
        policy=f"default-src 'none'; img-src data:; script-src '{_hash_asset(script)}'; "
        f"style-src '{_hash_asset(style)}'",
        style=style,
        script=script,
        # Escaping "<" prevents a word from closing the script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _read_asset(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text(encoding="utf-8")


def _hash_asset(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _encode_floats(values: Array) -> str:
    return base64.b64encode(np.ascontiguousarray(values, "<f4").data).decode()
