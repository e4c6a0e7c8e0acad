"""Vectors for the out-of-vocabulary words of a query, built from their character n-grams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.vectors.lookup import WordIndex
from glovekit.vectors.subwords import SubwordTable


class UnknownWordBuilder(NamedTuple):
    """Builds vectors for words that `lookup` did not find. Without `table`, no word gets one."""

    lookup: WordIndex
    table: SubwordTable | None
    dim: int

    def build_vectors(self, words: Sequence[object]) -> Array:
        """Return a row for each word: its vector, or zeros if it has none."""
        if self.table is None:
            return np.zeros((len(words), self.dim), np.float32)
        return self.table.build_vectors(list(map(self.lookup.get_subword_key, words)))

    def require_vectors(self, words: Sequence[object]) -> Array:
        """Like `build_vectors`, but raise UnknownWordError for the first word that has no vector."""
        vectors = self.build_vectors(words)
        for index in np.flatnonzero(~vectors.any(axis=1)).tolist():
            has_ngrams = self.table is not None and self.lookup.get_subword_key(words[index]) is not None
            detail = ", and the model has none of its character n-grams" if has_ngrams else ""
            raise self.lookup.create_unknown_word_error(words[index], detail)
        return vectors
