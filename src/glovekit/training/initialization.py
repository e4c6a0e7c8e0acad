"""The initial vectors, biases and AdaGrad accumulators."""

import numpy as np

from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.planning import compute_row_width
from glovekit.training.adagrad import compute_initial_accumulator
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.pretrained import Pretrained
from glovekit.training.state import ACCUMULATOR_COLUMN, BIAS_COLUMN, State, iter_row_slices


def initialize_state(matrix: CooccurrenceMatrix, hyperparameters: Hyperparameters) -> State:
    """Return uniform random vectors with c equal to w up to sign, and biases that follow the marginals of `matrix`."""
    dim, objective = hyperparameters.dim, hyperparameters.objective
    words, contexts = state = State.from_shape(matrix.row_count, compute_row_width(dim))
    np.random.default_rng([hyperparameters.seed, 0]).random(out=words, dtype=np.float32)
    words -= 0.5
    words *= objective.initial_norm * np.sqrt(12 / dim)
    words[:, dim:] = 0
    words[:, ACCUMULATOR_COLUMN] = compute_initial_accumulator(hyperparameters.learning_rate)
    # Equal tables favor the directions in which w and c agree, and the other directions cancel in w + c.
    np.multiply(words, objective.compute_signs(dim), out=contexts)

    constant_bias, independence = np.log(4 * float(np.median(matrix.sample_values()))) / 2, objective.independence
    for table, sums in zip(state, (matrix.row_sums, matrix.column_sums), strict=True):
        # A row without entries is never updated, so a random vector would remain in the result.
        table[sums == 0, :dim] = 0
        independent_biases = np.log(sums[sums > 0] / np.sqrt(sums.sum()))
        table[sums > 0, BIAS_COLUMN] = independence * independent_biases + (1 - independence) * constant_bias
    return state


def assign_pretrained_vectors(state: State, pretrained: Pretrained) -> None:
    """Set w and c to half of each pretrained vector, so that w + c equals it."""
    dim = pretrained.vectors.dim
    for chunk in iter_row_slices(len(pretrained.rows), dim):
        rows, vectors = pretrained.rows[chunk], pretrained.vectors.matrix[pretrained.vector_rows[chunk]]
        state.words[rows, :dim] = state.contexts[rows, :dim] = vectors / 2
