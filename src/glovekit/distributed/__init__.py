"""Encoding, counting and training on a Dask cluster. No other package imports Dask."""

from glovekit.errors import MissingExtraError

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise MissingExtraError(
        '`cluster` requires Dask. In the glovekit checkout, run: pip install ".[cluster]"'
    ) from error
