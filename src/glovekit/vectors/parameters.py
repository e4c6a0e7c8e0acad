"""The four arrays that GloVe learns."""

from typing import NamedTuple

from glovekit.runtime.arrays import Array


class Parameters(NamedTuple):
    """The parameters w, c, b and b~ of the model w_i . c_j + b_i + b~_j = log X[i, j]."""

    word_vectors: Array
    context_vectors: Array
    word_biases: Array
    context_biases: Array

    def transpose(self) -> "Parameters":
        """Return the equivalent parameters for the transpose of X."""
        return Parameters(self.context_vectors, self.word_vectors, self.context_biases, self.word_biases)
