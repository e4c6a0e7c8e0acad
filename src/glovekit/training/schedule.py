"""The learning rate schedule, early stopping and the order of the tiles. None depends on the number of threads."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.training.adagrad import STEP_SCALE
from glovekit.training.tiling import Tiles

_WARM_UP_UPDATES = 200_000


@dataclass(frozen=True)
class LearningRateSchedule:
    """A factor on the step size: `initial_factor` until epoch `decay_start`, then linear to 0 at `epoch_count`."""

    decay_start: float
    epoch_count: int
    initial_factor: float = 1.0

    @classmethod
    def from_epochs(cls, epoch_count: int) -> "LearningRateSchedule":
        return cls(epoch_count / 2, epoch_count)

    def compute_step_sizes(self, epoch: int, interval_count: int) -> Array:
        """Return the AdaGrad step size at the middle of each of `interval_count` equal intervals of an epoch."""
        midpoints = epoch + (np.arange(interval_count) + 0.5) / interval_count
        return (STEP_SCALE * self._compute_factor(midpoints)).astype(np.float32)

    def compute_mean_step_size(self, epoch: int) -> float:
        return float(self.compute_step_sizes(epoch, 2).mean())

    def anneal_early(self, completed_epochs: int) -> "LearningRateSchedule":
        """Return a schedule that decays quickly. Stopping at the full rate would leave the noise of the last steps."""
        epoch_count = completed_epochs + math.ceil(completed_epochs / 4)
        annealed = LearningRateSchedule(completed_epochs, epoch_count, float(self._compute_factor(completed_epochs)))
        return annealed if epoch_count < self.epoch_count else self

    def _compute_factor(self, epoch: Array | float) -> Array:
        return np.asarray(np.interp(epoch, [self.decay_start, self.epoch_count], [self.initial_factor, 0]))


def has_converged(losses: list[float], tolerance: float, nnz: int) -> bool:
    """Return whether the last epoch reduced the loss by less than the fraction `tolerance`."""
    # The initial vectors are near zero, so the loss of a small matrix is flat for many epochs before it falls.
    is_warmed_up = losses[-1] < 0.8 * losses[0] or len(losses) * nnz > _WARM_UP_UPDATES
    return is_warmed_up and len(losses) > 1 and losses[-1] > losses[-2] * (1 - tolerance)


class TrainingPass(NamedTuple):
    """One pass over the tiles: each row block in order, and within it each column block in order."""

    phase: int
    """Selects the layer of each sampling period."""
    transposed: bool
    """Whether the rows index the context table and the columns index the word table."""
    row_block_order: Array
    column_block_order: Array
    step_sizes: Array
    """The AdaGrad step size at each position of `row_block_order`."""


def plan_epoch(tiles: Tiles, epoch: int, schedule: LearningRateSchedule, seed: int) -> list[TrainingPass]:
    """Return one pass or, for the triangle of a symmetric matrix, a pass and its transpose."""
    generator = np.random.default_rng([seed, 2, epoch])
    pass_count, row_block_count = 2 if tiles.symmetric else 1, len(tiles.row_blocks)
    step_sizes = schedule.compute_step_sizes(epoch, pass_count * row_block_count).reshape(pass_count, row_block_count)
    return [
        TrainingPass(
            epoch * tiles.phases_per_epoch + index % tiles.phases_per_epoch,
            index == 1,
            generator.permutation(row_block_count),
            generator.permutation(tiles.column_block_count),
            step_sizes[index],
        )
        for index in range(pass_count)
    ]
