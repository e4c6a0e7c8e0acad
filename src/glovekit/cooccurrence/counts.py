"""The public Counts class, a co-occurrence matrix with its vocabulary, and its stored form."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glovekit.cooccurrence.fixed_point import FixedPointSums
from glovekit.cooccurrence.matrix import CooccurrenceMatrix, compute_marginals
from glovekit.io.paths import PathLike
from glovekit.io.spill import SpillArray
from glovekit.runtime.arrays import Array
from glovekit.storage import ArtifactReader, ArtifactWriter
from glovekit.storage.checksums import RangeHasher
from glovekit.storage.manifest import create_damage_error
from glovekit.text.custom_tokenizer import AttachedTokenizer
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """The co-occurrence matrix X, where X[i, j] is the weighted count of word j in the context of word i.

    `glovekit.count`, `glovekit.merge` and `glovekit.load` create instances.

    Parameters
    ----------
    vocabulary : Vocabulary
        The words and their corpus frequencies.
    matrix : CooccurrenceMatrix
        The nonzero entries, in memory or on disk.
    settings : dict
        The options with which the corpus was tokenized and counted.
    tokenizer : AttachedTokenizer, optional
        A custom tokenizer, which a model fitted to these counts inherits.
    reader : ArtifactReader, optional
        The stored directory that these counts were opened from.

    Examples
    --------
    >>> import glovekit as gk
    >>> counts = gk.count(["ice is solid", "steam is gas"], min_count=1)
    >>> counts.words, counts.word_counts.tolist(), counts.nnz
    (['is', 'gas', 'ice', 'solid', 'steam'], [2, 1, 1, 1, 1], 12)
    """

    vocabulary: Vocabulary
    matrix: CooccurrenceMatrix
    settings: dict[str, Any]
    tokenizer: AttachedTokenizer | None = None
    reader: ArtifactReader | None = None

    @property
    def words(self) -> list[Word]:
        """The labels of the rows and the columns, most frequent first."""
        return self.vocabulary.words

    @property
    def word_counts(self) -> NDArray[np.int64]:
        """The corpus frequency of each word, or zeros if it is unknown."""
        return self.vocabulary.counts

    @property
    def nnz(self) -> int:
        """The number of nonzero entries, in both triangles."""
        return self.matrix.nnz

    def __repr__(self) -> str:
        return f"<Counts: {len(self.words):,} words, {self.nnz:,} nonzero entries>"

    def to_scipy(self) -> "csr_array":
        """Load the full matrix into memory.

        Returns
        -------
        scipy.sparse.csr_array
            Both triangles in float64, with rows and columns in the order of `words`.

        Raises
        ------
        GlovekitError
            If the stored counts are damaged.

        Examples
        --------
        >>> import glovekit as gk
        >>> gk.count(["a b c"], min_count=1).to_scipy().toarray().tolist()
        [[0.0, 1.0, 0.5], [1.0, 0.0, 1.0], [0.5, 1.0, 0.0]]
        """
        from scipy import sparse

        self.verify_checksums()
        matrix = self.matrix
        data = np.empty(matrix.stored_count)
        for start, stop in matrix.split_rows():
            data[matrix.indptr[start] : matrix.indptr[stop]] = matrix.read_exact_rows(start, stop).data / matrix.scale
        # SciPy would widen `indices` to the dtype of `indptr`.
        indptr = matrix.indptr.astype(np.int32 if matrix.stored_count < 2**31 else np.int64)
        indices = matrix.indices.read(0, matrix.stored_count).copy()
        stored = sparse.csr_array((data, indices, indptr), shape=(matrix.row_count, matrix.row_count))
        return stored.maximum(stored.T) if matrix.symmetric else stored

    def verify_checksums(self, hash_ranges: RangeHasher | None = None) -> None:
        """Verify the stored files that these counts were opened from, if any.

        Parameters
        ----------
        hash_ranges : callable, optional
            Computes the CRC-32 of byte ranges, for example on a cluster. By default this process reads the files.

        Raises
        ------
        GlovekitError
            If a file is damaged.
        """
        if self.reader is None:
            return
        self.reader.verify(hash_ranges)
        if not self.reader.manifest.checksums and (inconsistency := _find_inconsistency(self.matrix)):
            raise create_damage_error(self.reader.path, inconsistency)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Save the counts as a directory that `glovekit.load` opens.

        Parameters
        ----------
        path : path
            The directory to create.
        overwrite : bool, default=False
            Replace existing counts at `path`.

        Raises
        ------
        GlovekitError
            If `path` exists or cannot be written, or the counts were opened from damaged files.

        Examples
        --------
        >>> import glovekit as gk
        >>> gk.count(["ice is solid"], min_count=1).save("counts")
        >>> gk.load("counts")
        <Counts: 3 words, 6 nonzero entries>
        """
        with ArtifactWriter(path, "counts", overwrite=overwrite) as writer:
            self.write(writer)

    def write(self, writer: ArtifactWriter) -> None:
        """Write and commit the counts. `save` takes a path instead.

        Parameters
        ----------
        writer : ArtifactWriter
            An open writer of the kind "counts".
        """
        self.verify_checksums()
        matrix, fixed_point = self.matrix, self.matrix.fixed_point
        assert fixed_point is not None
        writer.write_words(self.words)
        arrays: dict[str, Array | SpillArray] = {
            "word_counts": self.word_counts,
            "row_starts": matrix.indptr,
            "columns": matrix.indices,
            "values": matrix.data,
            "row_sums": matrix.row_sums,
            "column_sums": matrix.column_sums,
            "large_starts": fixed_point.large_indptr,
            "large_cells": fixed_point.large_indices,
            "large_sums": fixed_point.large_sums,
        }
        for name, array in arrays.items():
            writer.write_array(name, array)
        shape = {"words": matrix.row_count, "cells": matrix.nnz, "symmetric": matrix.symmetric, "scale": matrix.scale}
        writer.commit({**shape, "settings": self.settings})

    @classmethod
    def read(cls, reader: ArtifactReader) -> "Counts":
        """Open stored counts without verifying their checksums. `glovekit.load` takes a path instead.

        Parameters
        ----------
        reader : ArtifactReader
            A reader of the kind "counts".

        Returns
        -------
        Counts
            Counts whose entries are read from disk on demand.

        Raises
        ------
        GlovekitError
            If the row offsets or the marginals are invalid.
        """
        manifest, words = reader.manifest, reader.read_words()
        indptr, large_indptr = (reader.map_array(name, len(words) + 1) for name in ("row_starts", "large_starts"))
        for name, offsets in (("row_starts", indptr), ("large_starts", large_indptr)):
            if offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
                raise create_damage_error(reader.get_file_path(name), "its rows are out of order")
        row_sums, column_sums = (reader.map_array(name, len(words)) for name in ("row_sums", "column_sums"))
        for name, sums in (("row_sums", row_sums), ("column_sums", column_sums)):
            if not (0 <= sums.min() <= sums.max() < np.inf and sums.any()):
                raise create_damage_error(reader.get_file_path(name), "a sum is negative or not finite")
        if not (row_sums[np.diff(indptr) > 0] > 0).all():
            raise create_damage_error(reader.get_file_path("row_sums"), "its sums do not match its entries")
        indices, data = (reader.open_spill_array(name, int(indptr[-1])) for name in ("columns", "values"))
        large_indices, large_sums = (
            reader.open_spill_array(name, int(large_indptr[-1])) for name in ("large_cells", "large_sums")
        )
        fixed_point = FixedPointSums(manifest["scale"], large_indices, large_sums, large_indptr)
        matrix = CooccurrenceMatrix(
            indptr, indices, data, manifest["symmetric"], manifest["cells"], row_sums, column_sums, fixed_point
        )
        # A copy, because a model keeps it, and Windows cannot remove a checkpoint while a file in it is mapped.
        vocabulary = Vocabulary(words, reader.read_array("word_counts", len(words)))
        return cls(vocabulary, matrix, manifest["settings"], reader=reader)


def _find_inconsistency(matrix: CooccurrenceMatrix) -> str | None:
    """Check a matrix of format version 1, which has no checksums, against its stored marginals and nnz."""
    row_sums, column_sums, diagonal = np.zeros((3, matrix.row_count))
    for start, stop in matrix.split_rows():
        rows = matrix.read_exact_rows(start, stop)
        row_indices = np.repeat(np.arange(start, stop), np.diff(rows.indptr))
        is_sorted = (np.diff(rows.indices) > 0) | (np.diff(row_indices) > 0)
        if not is_sorted.all() or (matrix.symmetric and (rows.indices > row_indices).any()):
            return "its columns are out of order"
        data = rows.data / matrix.scale
        if not np.allclose(data, matrix.data.read(*matrix.indptr[[start, stop]].tolist()), 1e-6, 0):
            return "its exact sums do not match its values"
        np.add.at(row_sums, row_indices, data)
        np.add.at(column_sums, rows.indices, data)
        diagonal[row_indices[rows.diagonal_offsets]] = data[rows.diagonal_offsets]
    row_sums, column_sums, nnz = compute_marginals(
        row_sums, column_sums, diagonal, matrix.stored_count, matrix.symmetric
    )
    if not np.allclose([row_sums, column_sums], [matrix.row_sums, matrix.column_sums], 1e-9, 0) or nnz != matrix.nnz:
        return "its sums do not match its entries"
    return None
