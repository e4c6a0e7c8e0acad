"""The epoch loop of every back end: initialization, progress, divergence checks, early stopping and checkpoints."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.errors import GlovekitWarning, QueryError
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.storage import ArtifactReader, ArtifactWriter
from glovekit.storage.checkpoint import Checkpoint
from glovekit.storage.manifest import create_damage_error
from glovekit.text.tokenizers import Word
from glovekit.training.divergence import DivergenceDetector
from glovekit.training.hyperparameters import Hyperparameters, serialize_hyperparameters
from glovekit.training.initialization import assign_pretrained_vectors, initialize_state
from glovekit.training.loss import convert_cost_to_loss
from glovekit.training.pretrained import Pretrained
from glovekit.training.robust_statistics import winsorize_marginals
from glovekit.training.schedule import LearningRateSchedule, has_converged
from glovekit.training.state import State
from glovekit.training.trainer import Trainer
from glovekit.vectors.parameters import Parameters
from glovekit.vectors.word_vectors import TrainingResult, WordVectors


@dataclass(frozen=True)
class Epoch:
    """The argument of the `on_epoch` callback of `train` and `fit`, which is called after each epoch.

    Parameters
    ----------
    number : int
        The number of this epoch, counted from 1.
    epochs : int
        The number of epochs that the run will have. It decreases if `tolerance` stops the run early.
    loss : float
        The loss during this epoch, estimated from the entries that it sampled.
    seconds : float
        The duration of this epoch.
    vectors : callable
        Returns a copy of the current WordVectors. After the callback has returned, it raises QueryError.

    Examples
    --------
    >>> import glovekit as gk
    >>> def report_epoch(epoch):
    ...     print(epoch.number, epoch.epochs, epoch.vectors().dim)
    >>> vectors = gk.train(["ice is solid", "steam is gas"] * 20, dim=8, epochs=2, on_epoch=report_epoch)
    1 2 8
    2 2 8
    """

    number: int
    epochs: int
    loss: float
    seconds: float
    vectors: Callable[[], WordVectors] = field(repr=False)


OnEpoch = Callable[[Epoch], object]


def get_model_settings(counts: Counts, hyperparameters: Hyperparameters) -> dict[str, Any]:
    """Return everything that determines a model. Two runs with equal settings produce the same model."""
    counts_digest = counts.matrix.compute_digest(counts.words)
    return {**counts.settings, "counts_digest": counts_digest, **serialize_hyperparameters(hyperparameters)}


class TrainingRun:
    """One fit of `counts`. Call `train`, compute the exact loss of its result, and pass both to `create_model`."""

    def __init__(
        self,
        counts: Counts,
        hyperparameters: Hyperparameters,
        init: WordVectors | None,
        workspace: Workspace,
        on_epoch: OnEpoch | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._counts, self._hyperparameters, self._workspace = counts, hyperparameters, workspace
        self._on_epoch, self._checkpoint = on_epoch, checkpoint
        self._word_counts = counts.word_counts if counts.word_counts.any() else None
        self._pretrained, unused_rows = None, counts.matrix.unused_rows
        if init is not None:
            self._pretrained = Pretrained.from_vectors(init, counts.words)
            unused_rows = np.setdiff1d(unused_rows, self._pretrained.rows)
            progress.log_info(f"{len(self._pretrained.rows):,} of {len(counts.words):,} words start from `init`.")
        warn_about_unused_words(counts.words, unused_rows)
        progress.log_info(
            f"Fitting {counts.nnz:,} nonzero entries with `dim={hyperparameters.dim}`, "
            f"`epochs={hyperparameters.epochs}`, `x_max={hyperparameters.objective.x_max:g}` and "
            f"`learning_rate={hyperparameters.learning_rate:g}`."
        )
        # Bias initialization, the all-pairs term and whitening must all use the same marginals.
        self._matrix = winsorize_marginals(counts.matrix)
        self._divergence = DivergenceDetector(self._matrix, hyperparameters, workspace.threads)
        self._schedule = LearningRateSchedule.from_epochs(hyperparameters.epochs)
        self._settings = get_model_settings(counts, hyperparameters)
        self._losses: list[float] = []
        self._subwords = None
        if hyperparameters.subwords:
            # Importing the n-gram kernel only on demand keeps the startup of other runs short.
            from glovekit.training.subwords import SubwordFit

            self._subwords = SubwordFit(counts, hyperparameters, self._pretrained, workspace)
        self._prior = self._subwords.create_prior() if self._subwords else None

    def train(self, create_trainer: Callable[[CooccurrenceMatrix, State, Hyperparameters], Trainer]) -> Parameters:
        """Initialize or restore the state, run the remaining epochs, and return the post-processed parameters."""
        hyperparameters, dim = self._hyperparameters, self._hyperparameters.dim
        reader = self._checkpoint.open("state", self._settings) if self._checkpoint else None
        state = initialize_state(self._matrix, hyperparameters)
        self._divergence.add_baseline(state.copy_parameters(dim))
        if self._pretrained:
            assign_pretrained_vectors(state, self._pretrained)
            self._divergence.add_baseline(state.copy_parameters(dim))
        if reader:
            self._restore_checkpoint(reader, state)
        trainer = create_trainer(self._matrix, state, hyperparameters)
        trainer.set_regularizers(
            hyperparameters.objective.create_regularizers(
                self._matrix, dim, self._pretrained, hyperparameters.anchor, self._prior, self._workspace.threads
            )
        )
        self._run_epochs(trainer, sum(array.nbytes for array in self._get_checkpoint_arrays(state).values()))
        state = trainer.fetch_state()
        # The memory of the tiles is freed before the tables are copied.
        del trainer
        self._prior = None
        self._workspace.trim_heap()
        return self._extract_parameters(state)

    def create_model(self, parameters: Parameters, loss: float) -> WordVectors:
        """Check the final `loss` for divergence, and label the trained parameters with their words."""
        self._divergence.check_result(len(self._losses), parameters, loss)
        counts, result = self._counts, TrainingResult(parameters, self._losses, loss)
        model = WordVectors.from_training(counts.words, result, self._settings, self._word_counts, counts.tokenizer)
        if self._pretrained and self._hyperparameters.keep_pretrained:
            model = self._pretrained.append_unmatched_words(model)
        return self._subwords.attach_to(model) if self._subwords else model

    def _run_epochs(self, trainer: Trainer, state_bytes: int) -> None:
        losses, nnz, tolerance = self._losses, self._matrix.nnz, self._hyperparameters.tolerance
        first_epoch = len(losses)
        if self._checkpoint:
            self._checkpoint.start_timer()
        with progress.track_stage("Training", (self._schedule.epoch_count - first_epoch) * nnz, "entries") as stage:
            while len(losses) < self._schedule.epoch_count:
                start_time = time.perf_counter()
                cost = trainer.run_epoch(len(losses), self._schedule, lambda fraction: stage.advance(fraction * nnz))
                losses.append(convert_cost_to_loss(cost, nnz))
                number = len(losses)
                self._divergence.check_loss(number, losses[-1])
                if tolerance is not None and has_converged(losses, tolerance, nnz):
                    self._schedule = self._schedule.anneal_early(number)
                epochs = self._schedule.epoch_count
                stage.describe(f"epoch {number}/{epochs}, loss {losses[-1]:.4g}", total=(epochs - first_epoch) * nnz)
                if self._checkpoint and number < epochs:
                    write_checkpoint = partial(self._write_checkpoint, trainer)
                    self._checkpoint.save_if_due("state", self._settings, state_bytes, write_checkpoint)
                if self._on_epoch:
                    seconds = time.perf_counter() - start_time
                    with _open_vectors_accessor(number, partial(self._copy_vectors, trainer)) as copy_vectors:
                        self._on_epoch(Epoch(number, epochs, losses[-1], seconds, copy_vectors))
        if len(losses) < self._hyperparameters.epochs:
            progress.log_info(
                f"Stopped after {len(losses)} of {self._hyperparameters.epochs} epochs, because the loss converged "
                f"within `tolerance={tolerance}`."
            )

    def _extract_parameters(self, state: State) -> Parameters:
        parameters = state.copy_parameters(self._hyperparameters.dim)
        self._hyperparameters.objective.postprocess_parameters(parameters, self._matrix)
        return parameters

    def _copy_vectors(self, trainer: Trainer) -> WordVectors:
        w, c, *_ = self._extract_parameters(trainer.fetch_state())
        vectors = WordVectors.from_validated(
            self._counts.words,
            np.add(w, c, out=w),
            settings=self._settings,
            word_counts=self._word_counts,
            tokenizer=self._counts.tokenizer,
        )
        return self._subwords.attach_to(vectors) if self._subwords else vectors

    def _get_checkpoint_arrays(self, state: State) -> dict[str, Array]:
        tables = {"words": state.words, "contexts": state.contexts}
        return tables | {"ngram_vectors": self._prior.ngram_vectors} if self._prior else tables

    def _write_checkpoint(self, trainer: Trainer, writer: ArtifactWriter) -> None:
        for name, array in self._get_checkpoint_arrays(trainer.fetch_state()).items():
            writer.write_array(name, array.reshape(-1))
        schedule = self._schedule
        decay = {"start": schedule.decay_start, "end": schedule.epoch_count, "level": schedule.initial_factor}
        writer.commit({"losses": self._losses, "decay": decay})

    def _restore_checkpoint(self, reader: ArtifactReader, state: State) -> None:
        tables = self._get_checkpoint_arrays(state)
        saved_tables = {name: reader.open_spill_array(name, table.size) for name, table in tables.items()}
        reader.verify()
        for name, table in tables.items():
            offset = 0
            for chunk in saved_tables[name].iter_chunks():
                if not np.isfinite(chunk).all():
                    raise create_damage_error(reader.get_file_path(name), "a value is not finite")
                table.reshape(-1)[offset : offset + len(chunk)] = chunk
                offset += len(chunk)
        losses, decay = reader.manifest["losses"], reader.manifest["decay"]
        if not 0 < len(losses) < decay["end"] <= self._hyperparameters.epochs:
            raise create_damage_error(reader.path, f"it records {len(losses):,} of {decay['end']:,} epochs")
        self._losses, self._schedule = losses, LearningRateSchedule(decay["start"], decay["end"], decay["level"])
        progress.log_info(f"Resuming after epoch {len(losses)}.")


@contextmanager
def _open_vectors_accessor(
    epoch_number: int, copy_vectors: Callable[[], WordVectors] | None
) -> Iterator[Callable[[], WordVectors]]:
    """Yield `Epoch.vectors`. On exit it releases the trainer, so an Epoch that the caller keeps is small."""

    def get_vectors() -> WordVectors:
        if copy_vectors is None:
            raise QueryError(
                f"The vectors of epoch {epoch_number} are no longer available, because training has continued. "
                "Call epoch.vectors() inside `on_epoch`, and keep its result."
            )
        return copy_vectors()

    try:
        yield get_vectors
    finally:
        copy_vectors = None


def warn_about_unused_words(words: list[Word], rows: Array, result: str = "a zero vector") -> None:
    """Warn about the words at `rows`, if any, which have no nonzero entry."""
    if len(rows):
        examples = ", ".join(repr(words[row]) for row in rows[:5].tolist()) + (", ..." if len(rows) > 5 else "")
        warnings.warn(
            f"{progress.format_quantity(len(rows), 'word')} had no co-occurrences, and got {result}: {examples}",
            GlovekitWarning,
            stacklevel=4,
        )
