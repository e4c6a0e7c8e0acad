"""The intermediate results that a long run keeps beside its output, so that it can resume after an interruption."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from glovekit.errors import CheckpointError, GlovekitWarning, OutputError, OutputExistsError, TooLargeError
from glovekit.io.paths import HIDDEN_PREFIX, can_write_in
from glovekit.runtime import progress
from glovekit.storage.manifest import Kind, find_differing_keys, is_artifact, load_manifest
from glovekit.storage.reader import ArtifactReader
from glovekit.storage.writer import ArtifactWriter, list_damaged_artifact


class CheckpointPolicy(NamedTuple):
    """How often a run saves checkpoints."""

    min_token_count: int = 50_000_000
    """From this corpus size, encoding and counting take long enough to be checkpointed."""
    min_interval_seconds: float = 5.0
    min_work_to_save_ratio: float = 20
    """The minimum ratio of training time to saving time."""


CHECKPOINT_POLICY: ContextVar[CheckpointPolicy] = ContextVar("checkpoint_policy", default=CheckpointPolicy())  # noqa: B039

_STAGES: tuple[Kind, ...] = ("ids", "counts", "state")
_MAX_NAME_BYTES = 240
_RESTART_HINT = "restart with `overwrite=True` instead of `resume=True`"
_DIFFERENCE_DESCRIPTIONS = {
    "corpus_digest": "a text option, or a file's name, size or time, has changed",
    "counts_digest": "the counts differ",
    "init_digest": "`init` differs",
    "tokenizer_fingerprint": "the tokenizer function differs",
    "partitions": "one of the two runs is on a cluster, and the other is not",
}

WriteStage = Callable[[ArtifactWriter], object]


class Checkpoint:
    """A directory with one artifact for each stage. Each records the job that it belongs to.

    A stage that cannot be saved issues a warning, and never fails the run.
    """

    def __init__(self, output: ArtifactWriter, *, resume: bool, overwrite: bool) -> None:
        destination = output.path.resolve()
        name = os.fsdecode(os.fsencode(destination.name)[:_MAX_NAME_BYTES]) + ".checkpoint"
        is_beside_output = output.nearest_directory != destination or can_write_in(destination.parent)
        self.path = destination.parent / name if is_beside_output else destination / f"{HIDDEN_PREFIX}checkpoint"
        self.reserved_bytes = 0.0
        """The disk space that the final result needs, which checkpoints leave free."""
        self._output, self._policy = output, CHECKPOINT_POLICY.get()
        self._next_save_time = 0.0
        self._failed_stages: set[Kind] = set()
        if self.path.exists() and not (self.path.is_dir() and all(map(_is_checkpoint_entry, self.path.iterdir()))):
            raise OutputExistsError(
                f"The checkpoint path {self.path} exists and is not glovekit's. Choose another `output`."
            )
        saved_stages = [stage for stage in _STAGES if (self.path / stage).exists()]
        if saved_stages and not resume and not overwrite:
            raise OutputExistsError(
                f"{self.path} holds an unfinished run. Continue with `resume=True`, or restart with `overwrite=True`."
            )
        # An abandoned run is kept until this run saves its first stage.
        self._is_abandoned = bool(saved_stages) and not resume
        self._manifests = {stage: load_manifest(self.path / stage) for stage in saved_stages if resume}
        if any(manifest.fields.get("makes") != output.kind for manifest in self._manifests.values()):
            raise CheckpointError(f"{self.path} is from a run of another command. Resume that, or {_RESTART_HINT}.")
        self.overwrites = overwrite or any(manifest.fields.get("overwrites") for manifest in self._manifests.values())
        """Whether this run, or the run that it resumes, was started with `overwrite=True`."""

    def get_job(self, stage: Kind) -> dict[str, Any] | None:
        """Return the job that saved `stage`, if this run resumes from it."""
        return self._manifests[stage].fields.get("job") if stage in self._manifests else None

    def open(self, stage: Kind, job: dict[str, Any]) -> ArtifactReader | None:
        """Open `stage` if this run resumes from it. Raise CheckpointError if another job saved it."""
        if stage not in self._manifests:
            return None
        saved_job = self.get_job(stage) or {}
        if keys := find_differing_keys(saved_job, job):
            changes = (_DIFFERENCE_DESCRIPTIONS.get(key) or f"{key} was {saved_job.get(key)!s:.30}" for key in keys)
            raise CheckpointError(
                f"{self.path} is from a run with other text, counts or settings ({', '.join(changes)}). "
                f"Resume the same run, or {_RESTART_HINT}."
            )
        return ArtifactReader(self.path / stage, stage)

    def save(self, stage: Kind, job: dict[str, Any], size_bytes: float, write: WriteStage) -> bool:
        """Call `write`, which must commit, and return whether it succeeded. A failure keeps the previous version."""
        if self._is_abandoned:
            self.discard()
        fields = {"makes": self._output.kind, "overwrites": self.overwrites, "job": job}
        try:
            self._check_free_disk(stage, size_bytes)
            with ArtifactWriter(self.path / stage, stage, overwrite=True, fields=fields) as writer:
                writer.hash_ranges = self._output.hash_ranges
                write(writer)
        except (OutputError, TooLargeError) as error:
            if stage not in self._failed_stages:
                message = f"No checkpoint was saved, and the run continues without it. {error}"
                warnings.warn(message, GlovekitWarning, stacklevel=2)
            self._failed_stages.add(stage)
            return False
        return True

    def start_timer(self) -> None:
        self._next_save_time = time.monotonic() + self._policy.min_interval_seconds

    def save_if_due(self, stage: Kind, job: dict[str, Any], size_bytes: float, write: WriteStage) -> None:
        """Save at intervals that keep the cost to about 1 / min_work_to_save_ratio of the running time."""
        start_time = time.monotonic()
        if start_time >= self._next_save_time:
            self.save(stage, job, size_bytes, write)
            now = time.monotonic()
            self._next_save_time = now + max(
                self._policy.min_interval_seconds, (now - start_time) * self._policy.min_work_to_save_ratio
            )

    def discard(self, stage: Kind | None = None) -> None:
        """Remove one stage, or all of them."""
        if self._is_abandoned and stage:
            return
        self._is_abandoned = False
        with suppress(OSError):
            for entry in [self.path / stage] if stage else list(filter(_is_checkpoint_entry, self.path.iterdir())):
                self._output.remove_directory(entry)
            self.path.rmdir()

    def _check_free_disk(self, stage: Kind, size_bytes: float) -> None:
        # Replacing a stage frees the space of its previous version.
        required_bytes = size_bytes + (0 if (self.path / stage).exists() else self.reserved_bytes)
        if required_bytes > (free_bytes := self._output.free_disk):
            raise TooLargeError(
                f"{self.path / stage} and the result need up to {progress.format_bytes(required_bytes)} of disk, and "
                f"{progress.format_bytes(free_bytes)} is free."
            )


def _is_checkpoint_entry(entry: Path) -> bool:
    if entry.name.startswith((HIDDEN_PREFIX, ".DS_Store")):
        return True
    return entry.is_dir() and any(
        stage == entry.name and (is_artifact(entry) or list_damaged_artifact(entry, stage)) for stage in _STAGES
    )
