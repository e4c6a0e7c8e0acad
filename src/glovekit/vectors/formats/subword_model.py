"""The content of a file whose word vectors are computed from n-grams, and so only for the words that are selected."""

from collections.abc import Callable
from typing import NamedTuple

from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.subwords import SubwordTable


class SubwordModel(NamedTuple):
    words: list[Word]
    word_counts: Array
    dim: int
    read_vectors: Callable[[Array], tuple[Array, SubwordTable | None]]
    """Returns the vectors at the given ascending rows, and the n-grams. It consumes the file, so it is called once."""
