"""The exact loss of a trained model, computed block by block on the workers."""

import math
from functools import partial

from glovekit.distributed.cluster import Cluster
from glovekit.distributed.shared_array import SharedArray
from glovekit.distributed.training.blocks import BlockMatrix, select_partition
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.training.loss import WeightedLeastSquares, convert_cost_to_loss
from glovekit.vectors.parameters import Parameters


def compute_loss(
    blocks: BlockMatrix,
    parameters: Parameters,
    objective: WeightedLeastSquares,
    cluster: Cluster,
    stage: progress.Stage,
) -> float:
    partitions, costs = range(blocks.partition_count), []
    shared_parameters = [
        [cluster.scratch.store(select_partition(array, partition, len(partitions))) for array in parameters]
        for partition in partitions
    ]
    compute_cost = partial(_compute_partition_cost, blocks, objective, shared_parameters)
    for _, cost in cluster.as_completed(compute_cost, [(partition,) for partition in partitions]):
        costs.append(cost)
        stage.advance(blocks.matrix.nnz / len(partitions))
    return convert_cost_to_loss(math.fsum(costs), blocks.matrix.nnz)


def _compute_partition_cost(
    blocks: BlockMatrix,
    objective: WeightedLeastSquares,
    shared_parameters: list[list[SharedArray]],
    workspace: Workspace,
    word_partition: int,
) -> float:
    """Return J over the rows of one partition. `shared_parameters` has the arrays of Parameters for each partition."""
    (w, word_biases), cost = _read_vectors_and_biases(*shared_parameters[word_partition][0::2]), 0.0
    with progress.track_stage("Computing loss", None, "entries") as stage:
        for context_partition in range(blocks.partition_count):
            c, context_biases = _read_vectors_and_biases(*shared_parameters[context_partition][1::2])
            parameters = Parameters(w, c, word_biases, context_biases)
            for block_index, transposed in blocks.list_blocks(word_partition, context_partition):
                # The loss of a triangle on the diagonal already includes its transpose.
                is_included = transposed and word_partition == context_partition
                if not is_included and (block := blocks.open_block(*block_index)).stored_count:
                    oriented = parameters.transpose() if transposed else parameters
                    cost += 2 * block.nnz * objective.compute_loss(block, oriented, workspace.threads, stage)
    return cost


def _read_vectors_and_biases(vectors: SharedArray, biases: SharedArray) -> tuple[Array, Array]:
    return vectors.read_all().reshape(len(biases), -1), biases.read_all()
