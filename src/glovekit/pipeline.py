"""The order of the stages (encode, count, train, save), with their resource checks and checkpoints."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

import numpy as np

from glovekit import planning
from glovekit.config import FitSettings, ResourceSettings, TextSettings, WindowSettings, serialize_window
from glovekit.cooccurrence.counting import count_cooccurrences
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.corpus.encoded import EncodedCorpus, commit_encoded_corpus, open_encoded_corpus, validate_encoded_corpus
from glovekit.corpus.encoder import encode_corpus
from glovekit.corpus.source import CorpusSource
from glovekit.errors import DivergenceError, OutputExistsError, SettingsError
from glovekit.io.paths import PathLike
from glovekit.planning import InputSize
from glovekit.runtime import progress
from glovekit.runtime.budget import Workspace
from glovekit.storage import ArtifactReader, ArtifactWriter
from glovekit.storage.checkpoint import CHECKPOINT_POLICY, Checkpoint
from glovekit.storage.checksums import ByteRange, hash_ranges_locally
from glovekit.storage.manifest import Kind, find_differing_keys, is_artifact
from glovekit.storage.sizes import measure_stored
from glovekit.text.custom_tokenizer import AttachedTokenizer, MissingTokenizer
from glovekit.text.tokenizers import Word
from glovekit.training import devices
from glovekit.training.hyperparameters import Hyperparameters, resolve_hyperparameters
from glovekit.training.loop import OnEpoch, TrainingRun, get_model_settings
from glovekit.training.state import State
from glovekit.training.trainer import Trainer
from glovekit.vectors.loading import load_vectors
from glovekit.vectors.parameters import Parameters
from glovekit.vectors.word_vectors import WordVectors

if TYPE_CHECKING:
    from distributed import Client

_Result = TypeVar("_Result")


class Executor(Protocol):
    """Runs the stages, in this process or on a Dask cluster."""

    def hash_ranges(self, ranges: Sequence[ByteRange]) -> Iterable[int]:
        """Compute the CRC-32 of each byte range of the stored files."""

    def encode_corpus(self, source: CorpusSource, settings: TextSettings) -> EncodedCorpus:
        """Tokenize the corpus, select its vocabulary and convert it to word ids."""

    def write_ids(self, corpus: EncodedCorpus, writer: ArtifactWriter) -> None:
        """Write the `ids` array of a checkpoint."""

    def release_ids(self, corpus: EncodedCorpus) -> None:
        """Free the storage of ids that are no longer needed."""

    def count_cooccurrences(
        self, corpus: EncodedCorpus, window: WindowSettings, writer: ArtifactWriter | None
    ) -> Counts:
        """Build the co-occurrence matrix. With `writer`, its entries are written directly to that directory."""

    def choose_partition_count(self, matrix: CooccurrenceMatrix) -> int | None:
        """The number of vocabulary partitions for a new training run, or None if it is not partitioned."""

    def create_trainer(self, matrix: CooccurrenceMatrix, state: State, hyperparameters: Hyperparameters) -> Trainer:
        """Create the back end that runs the epochs."""

    def compute_loss(
        self,
        matrix: CooccurrenceMatrix,
        parameters: Parameters,
        hyperparameters: Hyperparameters,
        stage: progress.Stage,
    ) -> float:
        """The mean loss over every nonzero entry, after the trainer has finished."""


class LocalExecutor:
    """The Executor that runs every stage in this process."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def hash_ranges(self, ranges: Sequence[ByteRange]) -> Iterable[int]:
        return hash_ranges_locally(ranges)

    def encode_corpus(self, source: CorpusSource, settings: TextSettings) -> EncodedCorpus:
        return encode_corpus(source, settings, self._workspace)

    def write_ids(self, corpus: EncodedCorpus, writer: ArtifactWriter) -> None:
        ids = writer.create_spill_array("ids", np.int32)
        for chunk in corpus.iter_chunks():
            ids.append(chunk)

    def release_ids(self, corpus: EncodedCorpus) -> None:
        """Local ids are freed with their last reference."""

    def count_cooccurrences(
        self, corpus: EncodedCorpus, window: WindowSettings, writer: ArtifactWriter | None
    ) -> Counts:
        return count_cooccurrences(corpus, window, self._workspace, writer)

    def choose_partition_count(self, matrix: CooccurrenceMatrix) -> None:
        return None

    def create_trainer(self, matrix: CooccurrenceMatrix, state: State, hyperparameters: Hyperparameters) -> Trainer:
        return devices.create_trainer(matrix, state, hyperparameters, self._workspace)

    def compute_loss(
        self,
        matrix: CooccurrenceMatrix,
        parameters: Parameters,
        hyperparameters: Hyperparameters,
        stage: progress.Stage,
    ) -> float:
        return hyperparameters.objective.compute_loss(matrix, parameters, self._workspace.threads, stage)


class Pipeline:
    """One run of one or more stages, which produces an artifact of the type `kind`.

    Entering the context validates the output, the temporary directory, the checkpoint and the cluster before any work.
    """

    def __init__(
        self,
        kind: Kind,
        resources: ResourceSettings,
        *,
        source: CorpusSource | None = None,
        cluster: "str | Client | None" = None,
        output: PathLike | None = None,
        overwrite: bool = False,
        resume: bool = False,
    ) -> None:
        if resume and output is None:
            raise SettingsError("`resume=True` requires `output`, because checkpoints are stored beside the output.")
        self._resources, self._source, self._cluster = resources, source, cluster
        self._overwrite, self._resume = overwrite, resume
        self._writer = None if output is None else ArtifactWriter(output, kind, overwrite=overwrite or resume)
        self._checkpoint: Checkpoint | None = None
        # The run that is being resumed may have been interrupted after it saved its result.
        self._is_output_complete = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            writer = stack.enter_context(self._writer) if self._writer else None
            self.workspace = Workspace(self._resources, writer.nearest_directory if writer else None)
            if writer:
                self._checkpoint = Checkpoint(writer, resume=self._resume, overwrite=self._overwrite)
                self._is_output_complete = not self._checkpoint.overwrites and is_artifact(writer.path)
            self.executor: Executor = LocalExecutor(self.workspace)
            if self._cluster is not None:
                from glovekit.distributed.executor import open_executor

                self.executor = stack.enter_context(
                    open_executor(self._cluster, self._resources, self.workspace, self._source, writer)
                )
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._exit_stack:
            if self._checkpoint and error_type in (None, DivergenceError):
                self._checkpoint.discard("state" if error_type else None)

    def count(self, text: TextSettings, window: WindowSettings) -> Counts:
        """Encode and count the corpus, and save the counts as the output."""
        counts = self.save_counts(lambda writer: self._count_and_release(self._encode(text, window), window, writer))
        return _attach_tokenizer(counts, text)

    def save_counts(self, create_counts: Callable[[ArtifactWriter | None], Counts]) -> Counts:
        """Call `create_counts` with the output's writer, commit the result, and return it as reopened from disk."""
        counts = create_counts(self._writer)
        if self._writer is None:
            return counts
        if self._is_output_complete:
            saved = self._read_verified_counts(ArtifactReader(self._writer.path))
            is_same_matrix = saved.matrix.compute_digest(saved.words) == counts.matrix.compute_digest(counts.words)
            self._accept_complete_output(is_same_matrix and not find_differing_keys(saved.settings, counts.settings))
            return saved
        counts.write(self._writer)
        tokenizer = counts.tokenizer
        del counts
        return replace(Counts.read(ArtifactReader(self._writer.path)), tokenizer=tokenizer)

    def train(
        self, text: TextSettings, window: WindowSettings, settings: FitSettings, on_epoch: OnEpoch | None
    ) -> WordVectors:
        """Run every stage, resuming from the latest checkpoint."""
        text, settings = self.prepare_training(text, settings)
        return self.fit(_attach_tokenizer(self._count_for_training(text, window, settings), text), settings, on_epoch)

    def prepare_training(self, text: TextSettings, settings: FitSettings) -> tuple[TextSettings, FitSettings]:
        """Call `prepare_fit`, and inherit the tokenizer, stop words and phrases of `settings.init`."""
        assert self._source is not None
        settings = self.prepare_fit(settings)
        if settings.init is not None:
            text = self._source.inherit_settings(settings.init.lookup.preprocessor)
        return text, settings

    def prepare_fit(self, settings: FitSettings, vocabulary: InputSize | None = None) -> FitSettings:
        """Check the device and the memory for `vocabulary`. Return `settings` with `init` loaded and validated."""
        if self._cluster is not None and settings.device != "cpu":
            raise SettingsError(
                f"`device={settings.device!r}` cannot be combined with `cluster`, which trains on the workers' CPUs. "
                "Omit `device`, or count on the cluster and then fit without it."
            )
        devices.require_device(settings.device)
        if settings.init is not None:
            init = self._load_init(settings, vocabulary)
            objective = settings.objective or init.settings.get("objective")
            subwords = bool(init.settings.get("subwords")) if settings.subwords is None else settings.subwords
            settings = replace(settings, init=init, dim=init.dim, objective=objective, subwords=subwords)
            size = InputSize.from_words(init.words, init.dim)
            self.workspace.resident["init"] = size.estimate_bytes(planning.QUERIED_WORD_BYTES)
        if vocabulary:
            self.workspace.resident["long words"] = vocabulary.long_word_bytes
            planning.reserve_fit_memory(vocabulary.word_count, settings, self.workspace)
        return settings

    def fit(
        self,
        counts: Counts,
        settings: FitSettings,
        on_epoch: OnEpoch | None = None,
        *,
        reference_settings: dict[str, Any] | None = None,
    ) -> WordVectors:
        """Train on `counts` with prepared `settings`, and save the model as the output.

        `reference_settings` are those of another model, and supply the automatic hyperparameters.
        """
        matrix, settings = counts.matrix, _resolve_ngram_lengths(counts.words, settings)
        if self._writer and self._is_output_complete:
            saved = WordVectors.read(ArtifactReader(self._writer.path))
            saved.verify_checksums()
            # Automatic values are chosen again, or a model trained with epochs=3 would match the default settings.
            hyperparameters = resolve_hyperparameters(matrix, settings, saved.settings.get("partitions"))
            expected_settings = get_model_settings(counts, hyperparameters)
            self._accept_complete_output(not find_differing_keys(saved.settings, expected_settings))
            return saved.derive(saved.words, saved.matrix, tokenizer=counts.tokenizer)
        self.reserve_model(counts.words, settings)
        if self._checkpoint:
            reference_settings = self._checkpoint.get_job("state")
        partition_count = self.executor.choose_partition_count(matrix)
        hyperparameters = resolve_hyperparameters(matrix, settings, partition_count, reference_settings)
        run = TrainingRun(counts, hyperparameters, settings.init, self.workspace, on_epoch, self._checkpoint)
        parameters = run.train(self.executor.create_trainer)
        with progress.track_stage("Computing loss", matrix.nnz, "entries") as stage:
            loss = self.executor.compute_loss(matrix, parameters, hyperparameters, stage)
        vectors = run.create_model(parameters, loss)
        if self._writer:
            vectors.write(self._writer)
        return vectors

    def reserve_model(self, words: list[Word], settings: FitSettings) -> None:
        """Reserve the memory and the disk space of a model, or raise TooLargeError."""
        word_count, settings = len(words), _resolve_ngram_lengths(words, settings)
        if settings.subwords:
            sizes = [InputSize.from_words(words, settings.effective_dim)]
            if settings.init is not None and settings.keep_pretrained:
                sizes.append(InputSize.from_words(settings.init.words, settings.effective_dim))
            lengths = settings.min_ngram_length or 1, settings.max_ngram_length or 1
            self.workspace.resident["subwords"] = sum(planning.estimate_subword_bytes(size, *lengths) for size in sizes)
        planning.reserve_fit_memory(word_count, settings, self.workspace)
        if self._writer and self._checkpoint:
            dim, pretrained_count = settings.effective_dim, len(settings.init or ()) if settings.keep_pretrained else 0
            planning.check_model_disk(word_count, pretrained_count, dim, self._writer.path, self._writer.free_disk)
            self._checkpoint.reserved_bytes = planning.estimate_model_disk(word_count + pretrained_count, dim)

    def _load_init(self, settings: FitSettings, vocabulary: InputSize | None) -> WordVectors:
        def check_size(size: InputSize) -> None:
            planning.check_init_size(size, vocabulary, settings.keep_pretrained, self.workspace)

        init = settings.init
        if stored_size := measure_stored(init, "model"):
            check_size(stored_size)
        if isinstance(init, str | os.PathLike):
            init = load_vectors(init, check_size=check_size)
        if not isinstance(init, WordVectors):
            raise SettingsError(
                f"`init` must be WordVectors or a path, not {type(init).__name__}. "
                "glovekit.WordVectors(words, matrix) labels the rows of an array."
            )
        init.verify_checksums()
        if settings.dim not in (None, init.dim):
            raise SettingsError(f"`dim={settings.dim}` differs from the {init.dim} dimensions of `init`. Omit `dim`.")
        if not len(init) or not np.isfinite(init.matrix.sum(dtype=np.float64)):
            raise SettingsError("`init` is empty, or has a value that is not finite. Remove the affected words.")
        return init

    def _encode(self, text: TextSettings, window: WindowSettings, settings: FitSettings | None = None) -> EncodedCorpus:
        """Encode the corpus or resume with its ids, and check the resources of the later stages."""
        assert self._source is not None
        job = self._identify_corpus()
        saved = self._resume_stage("ids", job, self._read_verified_ids, "the encoded corpus")
        corpus = self.executor.encode_corpus(self._source, text) if saved is None else saved
        if settings:
            self.reserve_model(corpus.vocabulary.words, settings)
            devices.require_device_memory(len(corpus.vocabulary), settings)
        elif self._checkpoint:
            self._checkpoint.reserved_bytes = _estimate_counts_bytes(corpus, window)
        if _is_large(corpus) and window.context != "document":
            self._log_size_estimate(corpus, window, settings)
        if saved is not None:
            return corpus

        def write_stage(writer: ArtifactWriter) -> None:
            self.executor.write_ids(corpus, writer)
            commit_encoded_corpus(corpus, writer)

        reader = self._save_stage("ids", job, corpus, len(corpus) * corpus.ids.dtype.itemsize, write_stage)
        return open_encoded_corpus(reader) if reader else corpus

    def _count_for_training(self, text: TextSettings, window: WindowSettings, settings: FitSettings) -> Counts:
        job = {**self._identify_corpus(), **serialize_window(window)}
        if saved := self._resume_stage("counts", job, self._read_verified_counts, "the co-occurrence counts"):
            return saved
        corpus = self._encode(text, window, settings)
        size_bytes = _estimate_counts_bytes(corpus, window)
        reader = self._save_stage("counts", job, corpus, size_bytes, partial(self._write_counts, corpus, window))
        if reader is None or self._checkpoint is None:
            return self._count_and_release(corpus, window, None)
        del corpus
        self._checkpoint.discard("ids")
        # The checksums of these files were just computed, so they need no verification.
        return replace(Counts.read(reader), reader=None)

    def _write_counts(self, corpus: EncodedCorpus, window: WindowSettings, writer: ArtifactWriter) -> None:
        self.executor.count_cooccurrences(corpus, window, writer).write(writer)

    def _count_and_release(
        self, corpus: EncodedCorpus, window: WindowSettings, writer: ArtifactWriter | None
    ) -> Counts:
        counts = self.executor.count_cooccurrences(corpus, window, writer)
        self.executor.release_ids(corpus)
        return counts

    def _resume_stage(
        self, stage: Kind, job: dict[str, Any], read_stage: Callable[[ArtifactReader], _Result], description: str
    ) -> _Result | None:
        """Return the result of `stage` from the checkpoint, or None if the stage must be computed."""
        if self._checkpoint and (reader := self._checkpoint.open(stage, job)):
            progress.log_info(f"Resuming with {description} from the checkpoint.")
            return read_stage(reader)
        return None

    def _save_stage(
        self,
        stage: Kind,
        job: dict[str, Any],
        corpus: EncodedCorpus,
        size_bytes: float,
        write_stage: Callable[[ArtifactWriter], None],
    ) -> ArtifactReader | None:
        """Checkpoint a stage of a large corpus that can be identified. The saved stage replaces the ids of `corpus`."""
        checkpoint = self._checkpoint if "corpus_digest" in job and _is_large(corpus) else None
        if checkpoint and checkpoint.save(stage, job, size_bytes, write_stage):
            self.executor.release_ids(corpus)
            return ArtifactReader(checkpoint.path / stage)
        return None

    def _read_verified_ids(self, reader: ArtifactReader) -> EncodedCorpus:
        corpus = open_encoded_corpus(reader)
        reader.verify(self.executor.hash_ranges)
        validate_encoded_corpus(corpus, reader)
        return corpus

    def _read_verified_counts(self, reader: ArtifactReader) -> Counts:
        counts = Counts.read(reader)
        counts.verify_checksums(self.executor.hash_ranges)
        return counts

    def _identify_corpus(self) -> dict[str, Any]:
        """The checkpoint keys that identify the corpus without reading it. A stream has none."""
        fingerprint = self._source.compute_fingerprint() if self._source else None
        if fingerprint is None:
            return {}
        return {"corpus_digest": hashlib.sha256(json.dumps(fingerprint, sort_keys=True).encode()).hexdigest()}

    def _accept_complete_output(self, is_same_run: bool) -> None:
        assert self._writer is not None
        if not is_same_run:
            raise OutputExistsError(
                f"{self._writer.path} is the complete result of a run with other text, counts or settings. "
                "Choose another `output`, or replace it with `overwrite=True`."
            )
        progress.log_info(f"{self._writer.path} is already complete.")

    def _log_size_estimate(self, corpus: EncodedCorpus, window: WindowSettings, settings: FitSettings | None) -> None:
        word_counts, dim = corpus.vocabulary.counts, settings.effective_dim if settings else None
        nnz = planning.estimate_stored_count(word_counts, window) * (2 if window.symmetric else 1)
        disk_bytes = planning.estimate_job_disk(word_counts, len(corpus), window, dim, self.workspace.memory)
        progress.log_info(
            f"Expect up to {math.ceil(nnz / 1e6):,} million nonzero entries and {progress.format_bytes(disk_bytes)} "
            f"of disk ({progress.format_bytes(self.workspace.free_disk)} is free)."
        )


def _resolve_ngram_lengths(words: list[Word], settings: FitSettings) -> FitSettings:
    """Choose the automatic n-gram lengths. Raise SettingsError if `words` cannot have subwords."""
    if not settings.subwords:
        return settings
    from glovekit.vectors.subword_fitting import choose_ngram_lengths

    min_length, max_length = choose_ngram_lengths(words, settings.min_ngram_length, settings.max_ngram_length)
    return replace(settings, min_ngram_length=min_length, max_ngram_length=max_length)


def _attach_tokenizer(counts: Counts, text: TextSettings) -> Counts:
    if not callable(text.tokenizer) or isinstance(text.tokenizer, MissingTokenizer):
        return counts
    return replace(counts, tokenizer=AttachedTokenizer(text.tokenizer))


def _is_large(corpus: EncodedCorpus) -> bool:
    return len(corpus) >= CHECKPOINT_POLICY.get().min_token_count


def _estimate_counts_bytes(corpus: EncodedCorpus, window: WindowSettings) -> float:
    return planning.estimate_stored_count(corpus.vocabulary.counts, window) * planning.ENTRY_BYTES
