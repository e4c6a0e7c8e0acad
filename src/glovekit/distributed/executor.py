"""The Executor that runs the stages on Dask workers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from glovekit.config import ResourceSettings, TextSettings, WindowSettings
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.corpus.encoded import EncodedCorpus
from glovekit.corpus.source import CorpusSource
from glovekit.distributed.cluster import Cluster, open_cluster
from glovekit.distributed.counting import count_cooccurrences
from glovekit.distributed.encoding.encoder import encode_corpus
from glovekit.distributed.encoding.splits import require_files
from glovekit.distributed.shared_array import SharedArray, remove_arrays
from glovekit.distributed.training.loss import compute_loss
from glovekit.distributed.training.trainer import DaskTrainer
from glovekit.runtime import progress
from glovekit.runtime.budget import Workspace
from glovekit.storage import ArtifactWriter
from glovekit.storage.checksums import ByteRange, hash_range, hash_ranges_locally
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.state import State
from glovekit.vectors.parameters import Parameters

# Below this size, scheduling tasks takes longer than reading the files on the driver.
_MIN_DISTRIBUTED_HASH_BYTES = 1 << 28


@contextmanager
def open_executor(
    address_or_client: object,
    resources: ResourceSettings,
    workspace: Workspace,
    source: CorpusSource | None,
    writer: ArtifactWriter | None,
) -> Iterator["DaskExecutor"]:
    """Connect to a cluster, and check that its workers can read `source` and write its counts to `writer`."""
    if source is not None:
        require_files(source)
    with open_cluster(address_or_client, resources, workspace.temp_dir) as cluster:
        executor = DaskExecutor(cluster, workspace)
        if writer and source is not None:
            description = f"{writer.nearest_directory}, the directory for `output`"
            cluster.require_shared_path(writer.staging_directory, description, writable=True)
            writer.hash_ranges = executor.hash_ranges
        yield executor


class DaskExecutor:
    """Implements `glovekit.pipeline.Executor`. Arrays that grow with the corpus pass through shared storage."""

    def __init__(self, cluster: Cluster, workspace: Workspace) -> None:
        self._cluster, self._workspace = cluster, workspace

    def encode_corpus(self, source: CorpusSource, settings: TextSettings) -> EncodedCorpus:
        return encode_corpus(source, settings, self._workspace, self._cluster)

    def write_ids(self, corpus: EncodedCorpus, writer: ArtifactWriter) -> None:
        ids = SharedArray.from_spill_array(corpus.ids)
        if not writer.link_array("ids", ids.path):
            target = SharedArray.from_spill_array(writer.allocate_array("ids", np.int32, len(ids)))
            bounds = np.linspace(0, len(ids), len(self._cluster.get_workers()) + 1).astype(np.int64).tolist()
            self._cluster.map(_copy_array, [(ids.slice(*span), target.slice(*span)) for span in pairwise(bounds)])

    def release_ids(self, corpus: EncodedCorpus) -> None:
        if SharedArray.from_spill_array(corpus.ids).path.parent == self._cluster.scratch.path:
            remove_arrays([corpus.ids])

    def count_cooccurrences(
        self, corpus: EncodedCorpus, window: WindowSettings, writer: ArtifactWriter | None
    ) -> Counts:
        return count_cooccurrences(corpus, window, self._cluster, writer)

    def count_partitions(self, matrix: CooccurrenceMatrix) -> int:
        return min(len(self._cluster.get_workers()), matrix.row_count)

    def create_trainer(self, matrix: CooccurrenceMatrix, state: State, hyperparameters: Hyperparameters) -> DaskTrainer:
        if (location := matrix.indices.get_location()) is not None:
            path = location[0]
            self._cluster.require_shared_path(path, str(path.parent), size=path.stat().st_size)
        trainer = DaskTrainer(matrix, state, hyperparameters, self._cluster)
        self._blocks = trainer.blocks
        return trainer

    def compute_loss(
        self,
        matrix: CooccurrenceMatrix,
        parameters: Parameters,
        hyperparameters: Hyperparameters,
        stage: progress.Stage,
    ) -> float:
        # Releasing the tasks frees the memory of the workers' tiles.
        self._cluster.release_tasks()
        return compute_loss(self._blocks, parameters, hyperparameters.objective, self._cluster, stage)

    def hash_ranges(self, ranges: Sequence[ByteRange]) -> list[int]:
        """Hash files on the workers that can read them, so that the entries do not pass through the driver."""
        if sum(stop - start for _, start, stop in ranges) < _MIN_DISTRIBUTED_HASH_BYTES:
            return list(hash_ranges_locally(ranges))
        checksums = self._cluster.map(_hash_if_readable, [(byte_range,) for byte_range in ranges])
        return [
            hash_range(byte_range) if crc32 is None else crc32
            for byte_range, crc32 in zip(ranges, checksums, strict=True)
        ]


def _hash_if_readable(_: Workspace, byte_range: ByteRange) -> int | None:
    try:
        return hash_range(byte_range)
    except OSError:
        return None


def _copy_array(_: Workspace, source: SharedArray, target: SharedArray) -> None:
    target.fill(0, source.iter_chunks())
