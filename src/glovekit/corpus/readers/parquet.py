"""Parquet, through the optional dependency pyarrow."""

import io
from collections.abc import Iterator
from typing import Any

from glovekit.corpus.readers.columns import find_column
from glovekit.corpus.readers.stream import CorpusStream
from glovekit.errors import CorpusError, MissingExtraError
from glovekit.io.streams import translate_read_errors

_BATCH_ROWS = 256


def read_documents(stream: CorpusStream) -> Iterator[Any]:
    try:
        from pyarrow import parquet
    except ImportError as error:
        raise MissingExtraError(
            f'Reading {stream.name} requires pyarrow. In the glovekit checkout, run: pip install ".[parquet]"'
        ) from error
    if not (isinstance(getattr(stream.file, "raw", None), io.FileIO) and stream.file.seekable()):
        raise CorpusError(f"{stream.name} is Parquet, which requires random access. Pass a regular, uncompressed file.")
    with translate_read_errors(stream.name):
        file = parquet.ParquetFile(stream.file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
        names = file.schema_arrow.names
        column = names[find_column(names, stream.settings.column, stream.name)]
        for batch in file.iter_batches(_BATCH_ROWS, columns=[column], use_threads=False):
            yield from batch.column(0).to_pylist()
