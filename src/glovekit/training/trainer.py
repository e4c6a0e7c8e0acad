"""The interface between the epoch loop and a back end."""

from collections.abc import Callable
from typing import Protocol

from glovekit.training.regularization import Regularizer
from glovekit.training.schedule import LearningRateSchedule
from glovekit.training.state import State


class Trainer(Protocol):
    def set_regularizers(self, regularizers: list[Regularizer]) -> None:
        """Set the regularizers of the run, before its first epoch."""

    def run_epoch(self, epoch: int, schedule: LearningRateSchedule, on_progress: Callable[[float], None]) -> float:
        """Run the epoch's passes, and then one step of each regularizer. Return J summed over the sampled entries.

        `on_progress` receives each fraction of the epoch when it is complete.
        """

    def fetch_state(self) -> State:
        """Return the current tables, in the memory of this process."""
