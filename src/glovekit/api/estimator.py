"""The GloVe class: full-batch AdaGrad in float64, with every parameter exposed."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from glovekit.config import MAX_DIM, validate_integer, validate_positive
from glovekit.cooccurrence.conversion import get_labels, validate_matrix, warn_if_one_sided
from glovekit.cooccurrence.counts import Counts
from glovekit.errors import DivergenceError, GlovekitWarning
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.text.vocabulary import validate_words
from glovekit.training.adagrad import FULL_BATCH_INITIAL_ACCUMULATOR, apply_full_batch_update
from glovekit.training.full_batch import create_gradient_function
from glovekit.training.loop import warn_about_unused_words
from glovekit.training.loss import convert_cost_to_loss
from glovekit.vectors.parameters import Parameters
from glovekit.vectors.word_vectors import TrainingResult, WordVectors

# The first steps often overshoot, so a run of fewer iterations fails only if it multiplies J by more than this ratio.
_OVERSHOOT_ITERATIONS, _MAX_OVERSHOOT_RATIO = 20, 1e3


class GloVe:
    """Fit a co-occurrence matrix with one full-batch AdaGrad step per iteration.

    It is meant for study and for small matrices. `glovekit.fit` reaches a lower loss in much less time.

    Parameters
    ----------
    n : int, default=100
        The number of dimensions.
    xmax : float, default=100
        The co-occurrence count at which an entry gets full weight.
    alpha : float, default=0.75
        The exponent of the weighting function f(x) = min(x / xmax, 1)^alpha.
    max_iter : int, default=100
        The number of steps. With 0, `fit` returns the initial vectors.
    learning_rate : float, default=0.05
        The AdaGrad learning rate.
    seed : int, default=0
        The random seed of the initial parameters.

    Attributes
    ----------
    W, C : ndarray of shape (n_words, n)
        The word vectors and the context vectors.
    bw, bc : ndarray of shape (n_words, 1)
        The word biases and the context biases.
    n_words : int
        The number of rows of the matrix.
    errors : list of float
        J / 2 before each step.
    vectors : WordVectors
        The result, to query and save.

    Raises
    ------
    SettingsError
        If a parameter is out of range.

    Examples
    --------
    >>> import glovekit as gk
    >>> model = gk.GloVe(n=2, max_iter=50)
    >>> embeddings = model.fit([[10, 2], [2, 30]])
    >>> model.W.shape, model.errors[-1] < model.errors[0]
    ((2, 2), True)
    """

    def __init__(
        self,
        n: int = 100,
        xmax: float = 100,
        alpha: float = 0.75,
        max_iter: int = 100,
        learning_rate: float = 0.05,
        seed: int = 0,
    ) -> None:
        self.n = validate_integer("n", n, 1, MAX_DIM)
        self.xmax = validate_positive("xmax", xmax)
        self.alpha = validate_positive("alpha", alpha, allow_zero=True)
        self.max_iter = validate_integer("max_iter", max_iter, 0)
        self.learning_rate = validate_positive("learning_rate", learning_rate)
        self.seed = validate_integer("seed", seed, 0)

    def fit(self, X: Any, vocab: Iterable[Any] | None = None) -> Array:
        """Fit the parameters to a co-occurrence matrix, starting from a random initialization.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or Counts
            A square matrix of nonnegative co-occurrence counts.
        vocab : iterable or dict, optional
            The word of each row, or a mapping from words to rows. By default the labels of `X`, or the row indices.

        Returns
        -------
        ndarray of shape (n_words, n)
            W + C.

        Raises
        ------
        MatrixError
            If `X` is not a valid co-occurrence matrix.
        SettingsError
            If `vocab` does not have one distinct word per row.
        DivergenceError
            If J stops being finite, or ends above its initial value.

        Examples
        --------
        >>> import glovekit as gk
        >>> model = gk.GloVe(n=4)
        >>> model.fit([[10, 2], [2, 30]], vocab=["ice", "steam"]).shape
        (2, 4)
        >>> model.vectors.words
        ['ice', 'steam']
        """
        counts = X if isinstance(X, Counts) else None
        matrix = validate_matrix(counts.to_scipy() if counts else X)
        if counts is None:
            warn_if_one_sided(matrix)
        self.n_words: int = matrix.shape[0]
        words = validate_words(counts.words if counts and vocab is None else get_labels(X, vocab), self.n_words)
        has_row, has_column = matrix.sum(axis=1) > 0, matrix.sum(axis=0) > 0
        warn_about_unused_words(words, np.flatnonzero(~has_row & ~has_column), "a zero vector in `.vectors`")

        generator = np.random.default_rng(self.seed)
        self.W, self.C, self.bw, self.bc = (
            _sample_glorot_uniform(generator, self.n_words, width) for width in (self.n, self.n, 1, 1)
        )
        parameters = Parameters(self.W, self.C, self.bw[:, 0], self.bc[:, 0])
        final_cost = self._run_iterations(matrix, parameters)

        # A row without entries keeps its random initial value, which must not appear among nearest neighbors.
        masks = has_row[:, None], has_column[:, None], has_row, has_column
        masked = Parameters(*((array * mask).astype(np.float32) for array, mask in zip(parameters, masks, strict=True)))
        losses = [convert_cost_to_loss(2 * error, matrix.nnz) for error in self.errors]
        settings = {
            **(counts.settings if counts else {}),
            "objective": "glove",
            "optimiser": "full-batch",
            "dim": self.n,
            "epochs": self.max_iter,
            "x_max": self.xmax,
            "alpha": self.alpha,
            "learning_rate": self.learning_rate,
            "seed": self.seed,
        }
        result = TrainingResult(masked, losses, convert_cost_to_loss(final_cost, matrix.nnz))
        word_counts, tokenizer = (counts.word_counts, counts.tokenizer) if counts else (None, None)
        self.vectors = WordVectors.from_training(words, result, settings, word_counts, tokenizer)
        return np.asarray(self.W + self.C)

    def _run_iterations(self, matrix: Any, parameters: Parameters) -> float:
        """Update `parameters` in place, and return the final J."""
        compute_gradients = create_gradient_function(matrix, self.xmax, self.alpha)
        accumulators = [np.full_like(array, FULL_BATCH_INITIAL_ACCUMULATOR) for array in parameters]
        self.errors: list[float] = []
        cost, gradients = compute_gradients(parameters)
        initial_cost, max_ratio = cost, 1 if self.max_iter >= _OVERSHOOT_ITERATIONS else _MAX_OVERSHOOT_RATIO
        with progress.track_stage("Training", self.max_iter * matrix.nnz, "entries") as stage:
            for iteration in range(1, self.max_iter + 1):
                self.errors.append(cost / 2)
                with np.errstate(over="ignore", invalid="ignore"):
                    for array, gradient, accumulator in zip(parameters, gradients, accumulators, strict=True):
                        apply_full_batch_update(array, gradient, accumulator, self.learning_rate)
                    cost, gradients = compute_gradients(parameters)
                if not np.isfinite(cost) or (iteration == self.max_iter and cost > initial_cost * max_ratio):
                    raise DivergenceError(
                        f"Training diverged in iteration {iteration} (epoch {iteration}): the error went from "
                        f"{initial_cost / 2:.3g} to {cost / 2:.3g}. Use a `learning_rate` below {self.learning_rate:g}."
                    )
                stage.advance(matrix.nnz)
                stage.describe(f"iteration {iteration}/{self.max_iter}, error {cost / 2:.4g}")
        if cost > initial_cost:
            warnings.warn(
                f"The error rose from {initial_cost / 2:.3g} to {cost / 2:.3g}. Increase `max_iter={self.max_iter}`, "
                f"or decrease `learning_rate={self.learning_rate:g}`.",
                GlovekitWarning,
                stacklevel=3,
            )
        return cost


def _sample_glorot_uniform(generator: np.random.Generator, row_count: int, column_count: int) -> Array:
    limit = np.sqrt(6 / (row_count + column_count))
    return generator.uniform(-limit, limit, (row_count, column_count))
