"""A NumPy archive of the two arrays `words` and `vectors`, which loads without pickle."""

import math
import zipfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from glovekit.errors import FileFormatError, SettingsError
from glovekit.io.atomic import create_files
from glovekit.io.streams import READ_BYTES, strip_compression_suffix, translate_read_errors
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.formats.destination import NATIVE_FORMAT_HINT, Destination
from glovekit.vectors.formats.source import Source, VectorBlock

_WORDS_MEMBER, _VECTORS_MEMBER = "words.npy", "vectors.npy"
# The array of words may exceed this size only if the matrix does.
_MAX_WORD_ARRAY_BYTES = 1 << 30


def is_npz(source: Source) -> bool:
    if not (source.path.is_file() and zipfile.is_zipfile(source.path)):
        return False
    with translate_read_errors(source.name), zipfile.ZipFile(source.path) as archive:
        return {name[-4:] for name in archive.namelist()} == {".npy"}


def read_npz(source: Source) -> Generator[VectorBlock, None, None]:
    """Stream the rows. `numpy.load` would read both arrays completely, whichever rows are selected."""
    content_error = FileFormatError(
        f"{source.name} must contain an array 'words' of strings or integers, and an array 'vectors' with a row of "
        "finite numbers for each word."
    )
    with translate_read_errors(source.name), zipfile.ZipFile(source.path) as archive:
        if not {_WORDS_MEMBER, _VECTORS_MEMBER} <= set(archive.namelist()):
            raise content_error
        with archive.open(_WORDS_MEMBER) as words_file, archive.open(_VECTORS_MEMBER) as vectors_file:
            word_shape, _, word_dtype = _read_header(words_file)
            shape, is_fortran, value_dtype = _read_header(vectors_file)
            has_valid_dtypes = word_dtype.kind in "Uiu" and value_dtype.kind in "fiu"
            if not has_valid_dtypes or len(shape) != 2 or word_shape != shape[:1] or shape[1] == 0:
                raise content_error
            row_count, dim = shape
            # In Fortran order, which pandas produces, no row is complete before the end of the array.
            step = max(row_count if is_fortran else READ_BYTES // (word_dtype.itemsize + dim * value_dtype.itemsize), 1)
            for start in range(0, row_count, step):
                block_rows = min(step, row_count - start)
                with np.errstate(over="ignore"):
                    matrix = _read_array(vectors_file, value_dtype, (block_rows, dim), is_fortran).astype(np.float32)
                if not np.isfinite(matrix).all():
                    raise content_error
                words = _read_array(words_file, word_dtype, (block_rows,)).tolist()
                # A member's CRC is checked only at its end, which a damaged shape would leave unread.
                if start + block_rows == row_count and (words_file.read(1) or vectors_file.read(1)):
                    raise zipfile.BadZipFile("an array is longer than its header declares")
                yield VectorBlock(words, matrix)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return the shape of a .npy file, whether it is in Fortran order, and its dtype."""
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


def _read_array(file: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...], is_fortran: bool = False) -> Array:
    values = np.frombuffer(file.read(dtype.itemsize * math.prod(shape)), dtype)
    return values.reshape(shape, order="F" if is_fortran else "C")


def write_npz(destination: Destination, words: Sequence[Word], matrix: Array) -> list[Path]:
    path = destination.path
    if path != strip_compression_suffix(path):
        raise SettingsError(f"NumPy cannot open a compressed .npz file. Remove {path.suffix} from the name {path}.")
    max_length = max((len(word) for word in words if isinstance(word, str)), default=0)
    # NumPy pads every string to the maximum length, at four bytes per character.
    word_array_bytes = 4 * max_length * len(words)
    if word_array_bytes > max(_MAX_WORD_ARRAY_BYTES, matrix.nbytes):
        raise SettingsError(
            f"A word of {max_length:,} characters would pad the array of words to {word_array_bytes / 1e9:.1f} GB. "
            "Choose another `format`, or export fewer words with `limit` or `words`."
        )
    word_array = np.array(words)
    if word_array.dtype.kind not in "Uiu" or word_array.tolist() != list(words):
        raise SettingsError(
            f"A NumPy array cannot mix strings and integers, or store a word that ends in NUL. {NATIVE_FORMAT_HINT}"
        )
    with create_files(path, overwrite=destination.overwrite) as (file,):
        np.savez(file, words=word_array, vectors=np.ascontiguousarray(matrix))
    return [path]
