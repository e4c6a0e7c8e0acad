"""Summary statistics of a model or of co-occurrence counts."""

from typing import Any

from glovekit.analysis.forecast import compute_forecast
from glovekit.config import DEFAULT_DIM, FitSettings
from glovekit.cooccurrence import statistics
from glovekit.cooccurrence.counts import Counts
from glovekit.vectors.loading import Model, load

_FORECAST_SCALE_FACTORS = (1, 10, 100)


def info(
    source: Model | Counts,
    *,
    x_max: float | None = None,
    dim: int = DEFAULT_DIM,
    limit: int | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Summarize a model or co-occurrence counts, and verify the checksums of a saved one.

    Parameters
    ----------
    source : WordVectors, Counts or path
        Anything that `load` accepts.
    x_max : float, optional
        For counts, the threshold of `share_above_x_max`. By default the value that `fit` would choose.
    dim : int, default=100
        For counts, the number of dimensions that the forecast assumes.
    limit : int, optional
        For vectors, use only the first `limit` words.
    encoding : str, default="utf-8"
        The character encoding of a vector file, or of the vocabulary of Stanford's records.

    Returns
    -------
    dict
        `kind` ("model" or "counts"), `words` and `settings`. A model adds `dim` and, if it was trained by glovekit,
        `loss` and `losses`. With subwords it adds `ngrams`: the `rows`, `min_length` and `max_length` of its table.
        Counts add `cells` (the number of nonzero entries), `sum`, `density`, `x_max`,
        `share_above_x_max`, `power_law_exponent` and a `forecast` for 1, 10 and 100 times the text.

    Raises
    ------
    GlovekitError
        If an option is invalid, or `source` is missing or damaged.

    Examples
    --------
    >>> import glovekit as gk
    >>> summary = gk.info(gk.count(["ice is solid"], min_count=1))
    >>> summary["kind"], summary["words"], summary["cells"]
    ('counts', 3, 6)
    """
    settings = FitSettings(x_max=x_max, dim=dim)
    loaded = load(source, limit=limit, encoding=encoding)
    loaded.verify_checksums()
    if isinstance(loaded, Counts):
        return _summarize_counts(loaded, settings)
    summary: dict[str, Any] = {"kind": "model", "words": len(loaded), "dim": loaded.dim}
    if loaded.subwords is not None:
        summary["ngrams"] = {"rows": len(loaded.subwords.matrix), **loaded.subwords.lengths._asdict()}
    if loaded.training is not None:
        summary |= {"loss": loaded.loss, "losses": loaded.losses}
    return summary | {"settings": dict(loaded.settings)}


def _summarize_counts(counts: Counts, settings: FitSettings) -> dict[str, Any]:
    # The training package is slow to import, and the summary of a model does not need it.
    from glovekit.training.hyperparameters import choose_hyperparameters

    matrix = counts.matrix
    x_max = choose_hyperparameters(matrix, settings).objective.x_max
    return {
        "kind": "counts",
        "words": matrix.row_count,
        "cells": matrix.nnz,
        "sum": float(matrix.row_sums.sum()),
        "density": matrix.nnz / matrix.row_count**2,
        "x_max": x_max,
        "share_above_x_max": statistics.count_entries_above(matrix, x_max) / matrix.nnz,
        "power_law_exponent": statistics.fit_power_law(matrix).exponent,
        "forecast": [
            compute_forecast(counts, scale_factor, settings.effective_dim)._asdict()
            for scale_factor in _FORECAST_SCALE_FACTORS
        ],
        "settings": dict(counts.settings),
    }
