"""Detecting that training has increased the loss, or made it non-finite."""

import math

import numpy as np

from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.errors import DivergenceError
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.vectors.parameters import Parameters

# Targets are quantized to about 1e-4, so a loss below this is a perfect fit.
_NEGLIGIBLE_LOSS = 1e-6
_MAX_FINAL_LOSS_RATIO = 1.05
# The loss may overshoot during training and still recover, unless it exceeds this multiple of the final limit.
_MAX_OVERSHOOT_FACTOR = 100
_SAMPLED_RANGE_COUNT, _RANGE_ENTRIES = 16, 1 << 14


class DivergenceDetector:
    """Compares the loss with that of the initial parameters, on a sample of the rows."""

    def __init__(self, matrix: CooccurrenceMatrix, hyperparameters: Hyperparameters, threads: int) -> None:
        row_ranges = matrix.split_rows(_RANGE_ENTRIES)
        self._row_ranges = row_ranges[:: math.ceil(len(row_ranges) / _SAMPLED_RANGE_COUNT)]
        self._matrix, self._hyperparameters, self._threads = matrix, hyperparameters, threads
        self._initial_loss = 0.0

    def add_baseline(self, parameters: Parameters) -> None:
        """Record the loss of initial parameters.

        The highest loss counts, because pretrained vectors may fit better than training can, or worse.
        """
        self._initial_loss = max(self._initial_loss, self._estimate_loss(parameters))

    def check_loss(self, epoch: int, loss: float, overshoot_factor: float = _MAX_OVERSHOOT_FACTOR) -> None:
        """Raise DivergenceError if `loss` is NaN, or exceeds the limit on the final loss by `overshoot_factor`."""
        if not loss <= overshoot_factor * (self._initial_loss * _MAX_FINAL_LOSS_RATIO + _NEGLIGIBLE_LOSS):
            raise DivergenceError(
                f"Training diverged in epoch {epoch}: the loss went from {self._initial_loss:.3g} to {loss:.3g}. "
                f"Use `learning_rate={min(self._hyperparameters.learning_rate / 5, 0.1):g}`"
                f"{', as `init` needs if its vectors have large norms' if self._hyperparameters.init_digest else ''}. "
                "If a checkpoint was kept, add `resume=True` to reuse its counts."
            )

    def check_result(self, epoch: int, parameters: Parameters, exact_loss: float) -> None:
        """Raise DivergenceError if the final parameters are not finite, or are worse than the initial ones."""
        self.check_loss(epoch, exact_loss)
        is_finite = all(np.isfinite(array.sum()) for array in parameters)
        self.check_loss(epoch, self._estimate_loss(parameters) if is_finite else math.nan, overshoot_factor=1)

    def _estimate_loss(self, parameters: Parameters) -> float:
        objective = self._hyperparameters.objective
        return objective.compute_loss(self._matrix, parameters, self._threads, row_ranges=self._row_ranges)
