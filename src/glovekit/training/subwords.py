"""Subwords in training: a prior that pulls each word toward its n-grams, and a blend of the finished vectors.

For each table U, the prior adds  weight / 2 * (|U - A Z|^2 + ridge * |Z|^2)  to J / 2, where A is the word-by-n-gram
matrix of `vectors.ngram_regression` and Z holds the n-gram vectors. Frequent words follow their counts, and rare words
their n-grams. N-grams are not rows of the update kernel, so the back ends and their repeatability are unchanged.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import cast

import numpy as np

from glovekit.cooccurrence.counts import Counts
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.pretrained import Pretrained
from glovekit.training.regularization import Tables, WeightDecay
from glovekit.vectors.ngram_regression import NgramRegression
from glovekit.vectors.subword_fitting import attach_subwords, choose_ngram_lengths
from glovekit.vectors.word_vectors import WordVectors

_RIDGE = 0.15
# A matrix that a user supplies has no word counts, so every word is blended as one of middle frequency.
_ASSUMED_WORD_COUNT = 500


@dataclass(frozen=True, eq=False)
class SubwordPrior(WeightDecay):
    """A weight decay toward the n-gram prediction A Z, instead of toward zero."""

    regression: NgramRegression
    ngram_vectors: Array
    """Z for each table. A checkpoint includes it."""

    @property
    def requires_host(self) -> bool:
        return True

    def apply_step(self, tables: Tables, step_size: float, array_module: ModuleType = np) -> None:
        """Run one pass of coordinate descent on Z, and then decay each table toward its prediction."""
        for table, ngram_vectors in zip(tables, self.ngram_vectors, strict=True):
            vectors = table[:, : self.dim]
            predictions = self.regression.refine_vectors(ngram_vectors, vectors, _RIDGE, pass_count=1)
            predictions[self.exempt_rows] = 0
            vectors -= predictions
            super().apply_step([table], step_size)
            vectors += predictions


class SubwordFit:
    """The n-grams of one run. Pretrained words, and words without entries, are exempt from the prior and the blend."""

    def __init__(
        self, counts: Counts, hyperparameters: Hyperparameters, pretrained: Pretrained | None, workspace: Workspace
    ) -> None:
        self._counts, self._hyperparameters, self._threads = counts, hyperparameters, workspace.threads
        self._strength = hyperparameters.subword_strength or 0.0
        self._lengths = choose_ngram_lengths(
            counts.words, hyperparameters.min_ngram_length, hyperparameters.max_ngram_length
        )
        self._regression = NgramRegression(cast(list[str], counts.words), self._lengths, workspace.threads)
        self._exempt_rows = np.union1d(counts.matrix.unused_rows, pretrained.rows if pretrained else np.empty(0, int))

    def create_prior(self) -> SubwordPrior | None:
        objective, dim = self._hyperparameters.objective, self._hyperparameters.dim
        if not objective.prior_weight:
            return None
        shape = 2 if objective.negative_dims is None else 1, len(self._regression.hashes), dim
        return SubwordPrior(
            objective.prior_weight, dim, self._exempt_rows, self._regression, np.zeros(shape, np.float32)
        )

    def attach_to(self, vectors: WordVectors) -> WordVectors:
        """Return `vectors` blended with their n-grams, and with the table for out-of-vocabulary words."""
        word_counts, regression = self._counts.word_counts, self._regression
        if not word_counts.any():
            word_counts = np.full(len(word_counts), _ASSUMED_WORD_COUNT)
        weights = self._strength * self._hyperparameters.objective.compute_blend_weights(word_counts, self._counts.nnz)
        weights[self._exempt_rows] = 0
        if kept_count := len(vectors) - len(weights):
            regression = NgramRegression(cast(list[str], vectors.words), self._lengths, self._threads)
        return attach_subwords(vectors, regression, self._lengths, np.pad(weights, (0, kept_count)))
