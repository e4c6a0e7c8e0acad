"""The objectives. Each adds its own defaults, regularizers and post-processing to the cost function J of `loss`.

Every default is continuous up to rounding, and robust to outlier entries. Only `x_max` depends on the scale of the
matrix. docs/benchmarks.md has the measurements.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from glovekit.config import FitSettings, ObjectiveName
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.planning import compute_row_width
from glovekit.runtime.arrays import Array
from glovekit.training.loss import WeightedLeastSquares
from glovekit.training.pretrained import Pretrained
from glovekit.training.regularization import AllPairsPenalty, AnchorPenalty, Regularizer, TiedTables, WeightDecay
from glovekit.training.robust_statistics import compute_tail_ratio
from glovekit.training.whitening import whiten_parameters
from glovekit.vectors.parameters import Parameters

NnzTable = dict[float, float]
"""Maps numbers of nonzero entries to values, and is interpolated linearly in log(nnz)."""


class Defaults(NamedTuple):
    """The default values that every objective has."""

    epochs: int
    full_weight_fraction: float
    """The fraction of the entries that reach the default `x_max`."""
    alpha: NnzTable
    learning_rate: NnzTable


@dataclass(frozen=True)
class Objective(WeightedLeastSquares, ABC):
    """What training minimizes. The loop and the back ends use only this interface."""

    NAME: ClassVar[ObjectiveName]
    DEFAULTS: ClassVar[Defaults]

    bias_step: float
    """The step size of the biases, as a fraction of that of the vectors."""
    independence: float
    """Bias initialization: 1 predicts that words occur independently, and 0 predicts one value for every entry."""
    initial_norm: float
    """The approximate norm of an initial vector."""
    negative_dims: int | None = None
    """If the tables are tied, the number of trailing dimensions in which c is -w. In the others c is w."""
    prior_weight: float = 0.0
    """The weight of the n-gram prior of `subwords`."""

    @classmethod
    @abstractmethod
    def from_matrix(cls, matrix: CooccurrenceMatrix, settings: FitSettings, x_max: float, alpha: float) -> Self:
        """Choose the other fields for `matrix`."""

    @classmethod
    def choose_learning_rate(cls, matrix: CooccurrenceMatrix, settings: FitSettings) -> float:
        return interpolate_table(cls.DEFAULTS.learning_rate, matrix.nnz)

    @abstractmethod
    def choose_sampling_weight(self, nnz: int, dim: int, mean_weight: float) -> float:
        """Return the weight below which the entries of a large matrix are sampled."""

    @abstractmethod
    def choose_epochs(self, matrix: CooccurrenceMatrix, settings: FitSettings, step_ratio: float) -> float:
        """`step_ratio` is the mean step with the default x_max and learning_rate, divided by that with `settings`."""

    @abstractmethod
    def compute_blend_weights(self, word_counts: Array, nnz: int) -> Array:
        """Return the weight with which each word's n-gram prediction is added to its finished unit vector."""

    def compute_signs(self, dim: int) -> Array:
        """Return, for each column of a table, the factor from a word's row to its context row if they are tied."""
        signs = np.ones(compute_row_width(dim), np.float32)
        signs[dim - (self.negative_dims or 0) : dim] = -1
        return signs

    def create_regularizers(
        self,
        matrix: CooccurrenceMatrix,
        dim: int,
        pretrained: Pretrained | None,
        anchor: float,
        prior: Regularizer | None,
        threads: int,
    ) -> list[Regularizer]:
        """Return the regularizers of one run, in order. `prior` is the n-gram prior, if `prior_weight` is not 0."""
        if pretrained and anchor:
            return [AnchorPenalty(anchor, dim, pretrained.rows, pretrained.vectors.matrix, pretrained.vector_rows)]
        return []

    def postprocess_parameters(self, parameters: Parameters, matrix: CooccurrenceMatrix) -> None:
        """Transform a copy of the trained parameters in place. By default they stay as trained."""


@dataclass(frozen=True)
class GloveObjective(Objective):
    """The paper's objective: J, with trained biases."""

    NAME = "glove"
    # A high learning rate overfits a small corpus, and a low one underfits a large corpus.
    DEFAULTS = Defaults(epochs=25, full_weight_fraction=0.0125, alpha={1: 0.75}, learning_rate={5e6: 0.1, 3e7: 0.3})
    # Most entries of a small corpus are chance co-occurrences, which later epochs overfit.
    MIN_EPOCHS, MIN_UPDATES, NNZ_PER_EPOCH = 8, 640_000, 1_200_000

    @classmethod
    def from_matrix(cls, matrix: CooccurrenceMatrix, settings: FitSettings, x_max: float, alpha: float) -> Self:
        return cls(
            x_max,
            alpha,
            # Zero entries are not in J, so the biases alone can fit a small matrix and leave the vectors random.
            bias_step=interpolate_table({1e5: 0.05, 2e6: 0.3, 3e7: 0.3, 6e7: 0.6}, matrix.nnz),
            independence=interpolate_table({1e6: 1.0, 5e6: 0.5}, matrix.nnz),
            initial_norm=0.15,
        )

    def choose_sampling_weight(self, nnz: int, dim: int, mean_weight: float) -> float:
        # Low-dimensional vectors on a large corpus lose little with half the updates.
        low_dim_factor = interpolate_table({3e7: 1.0, 6e7: 2.4}, nnz)
        return min(3.5 * mean_weight, 0.3) * float(np.interp(dim, (50, 100), (low_dim_factor, 1)))

    def compute_blend_weights(self, word_counts: Array, nnz: int) -> Array:
        # This objective has no weight decay for a prior to act through, so the blend alone helps rare words.
        return np.asarray(400 / (200 + word_counts))

    def choose_epochs(self, matrix: CooccurrenceMatrix, settings: FitSettings, step_ratio: float) -> float:
        # Fine-tuning keeps every epoch, because the anchor penalty is applied once per epoch.
        if settings.init is not None:
            return self.DEFAULTS.epochs
        epochs_for_size = max(self.MIN_EPOCHS, self.MIN_UPDATES / matrix.nnz, matrix.nnz / self.NNZ_PER_EPOCH)
        # The epoch count rises with the tail ratio, as it should for a small vocabulary on much text.
        tail_ratio = compute_tail_ratio(matrix.sample_values())
        epochs_for_tail = float(np.interp(tail_ratio, (3.6, 4.8), (epochs_for_size, self.DEFAULTS.epochs)))
        return min(self.DEFAULTS.epochs, max(epochs_for_tail, epochs_for_size) * max(step_ratio, 1))


@dataclass(frozen=True)
class PmiObjective(Objective):
    """J with the biases fixed at independence, so that w_i . c_j fits PMI_ij, plus two terms that shrink it:

        all_pairs_weight * sum over all pairs of  q_i q_j (w_i . c_j)^2
        weight_decay * sum over words of  |w_i|^2 + |c_i|^2

    q_i is proportional to the square root of the marginal of word i, and sums to 1.
    """

    NAME = "pmi"
    DEFAULTS = Defaults(
        epochs=14, full_weight_fraction=0.008, alpha={2.5e7: 0.45, 6e7: 0.55}, learning_rate={5e6: 0.1, 6e7: 0.2}
    )

    all_pairs_weight: float = 0.0
    weight_decay: float = 0.0
    whitening: float | None = None
    """The exponent that damps high-variance directions after training. None disables post-processing."""

    @classmethod
    def from_matrix(cls, matrix: CooccurrenceMatrix, settings: FitSettings, x_max: float, alpha: float) -> Self:
        mean_weight = WeightedLeastSquares(x_max, alpha).compute_mean_weight(matrix.sample_values())
        total_weight, used_word_count = mean_weight * matrix.nnz, matrix.row_count - len(matrix.unused_rows)
        all_pairs_weight = interpolate_table({2e7: 2.9, 6e7: 1.3}, matrix.nnz) * total_weight
        # The weight decay is this fraction of the mean total weight of a word's entries.
        decay_fraction = interpolate_table({1e4: 0.02, 5e6: 0.08, 2e7: 0.08, 6e7: 0.055}, matrix.nnz)
        weight_decay = round_to_two_digits(decay_fraction * total_weight / used_word_count)
        prior_weight = 4 * settings.subword_strength * weight_decay if settings.subwords else 0.0
        # The low-variance directions of a small corpus are noise, which whitening would amplify. The prior reduces it.
        whitening = interpolate_table({6e6: 0.05, 6e7: 0.36} if prior_weight else {6e6: 0.0, 6e7: 0.32}, matrix.nnz)
        is_tied = _can_tie_tables(matrix, settings)
        return cls(
            x_max,
            alpha,
            bias_step=0.0,
            independence=1.0,
            initial_norm=0.02,
            negative_dims=round(0.08 * settings.effective_dim) if is_tied else None,
            all_pairs_weight=round_to_two_digits(all_pairs_weight),
            prior_weight=round_to_two_digits(prior_weight),
            weight_decay=weight_decay,
            whitening=whitening if is_tied else None,
        )

    @classmethod
    def choose_learning_rate(cls, matrix: CooccurrenceMatrix, settings: FitSettings) -> float:
        # Averaging the tables halves each update.
        if _can_tie_tables(matrix, settings):
            return interpolate_table({5e6: 0.2, 2.5e7: 0.35}, matrix.nnz)
        return super().choose_learning_rate(matrix, settings)

    def choose_epochs(self, matrix: CooccurrenceMatrix, settings: FitSettings, step_ratio: float) -> float:
        # The all-pairs term matters more in a small corpus, and takes only one step per epoch.
        return interpolate_table({2.5e7: 20, 6e7: self.DEFAULTS.epochs}, matrix.nnz)

    def choose_sampling_weight(self, nnz: int, dim: int, mean_weight: float) -> float:
        if self.negative_dims is None:
            # Up to a few million tokens, half the updates give the same scores.
            factor = interpolate_table({3e7: 2.0, 5e7: 1.0}, nnz)
        else:
            # The prior makes a rare word forget earlier epochs, so each epoch must sample more of its entries.
            factor = 1.2 if self.prior_weight else 2.2
        return min(1.7 * mean_weight, 0.4) * factor

    def compute_blend_weights(self, word_counts: Array, nnz: int) -> Array:
        return np.full(len(word_counts), interpolate_table({2e7: 0.65, 6e7: 0.35}, nnz))

    def create_regularizers(
        self,
        matrix: CooccurrenceMatrix,
        dim: int,
        pretrained: Pretrained | None,
        anchor: float,
        prior: Regularizer | None,
        threads: int,
    ) -> list[Regularizer]:
        marginals, signs = np.sqrt([matrix.row_sums, matrix.column_sums]), self.compute_signs(dim)
        probabilities = (marginals / marginals.sum(axis=1, keepdims=True)).astype(np.float32)[:, :, None]
        regularizers = [
            AllPairsPenalty(self.all_pairs_weight, probabilities, signs[:dim], threads),
            prior or WeightDecay(self.weight_decay, dim, pretrained.rows if pretrained else np.empty(0, np.int64)),
            *super().create_regularizers(matrix, dim, pretrained, anchor, prior, threads),
        ]
        return regularizers if self.negative_dims is None else [TiedTables(signs, regularizers)]

    def postprocess_parameters(self, parameters: Parameters, matrix: CooccurrenceMatrix) -> None:
        if self.whitening is not None:
            whiten_parameters(parameters, matrix.row_sums, self.whitening)


def _can_tie_tables(matrix: CooccurrenceMatrix, settings: FitSettings) -> bool:
    """Tying and whitening need a symmetric matrix, and fine-tuned vectors must stay in the basis of `init`."""
    return matrix.symmetric and settings.init is None


OBJECTIVE_TYPES: dict[ObjectiveName, type[Objective]] = {"glove": GloveObjective, "pmi": PmiObjective}


def interpolate_table(table: NnzTable, nnz: int) -> float:
    return round_to_two_digits(np.interp(math.log(nnz), np.log(list(table)), list(table.values())))


def round_to_two_digits(value: float | np.floating) -> float:
    """Round to two significant digits, which changes `value` by at most 5%."""
    return float(f"{value:.2g}")
