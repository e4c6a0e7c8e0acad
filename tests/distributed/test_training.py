"""Training that is specific to a cluster. tests/training/test_backends.py has the behavior of all back ends."""

import os
import re
from functools import partial
from itertools import product
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

import glovekit as gk
from glovekit.config import FitSettings, ResourceSettings
from glovekit.distributed.cluster import open_cluster
from glovekit.distributed.executor import DaskExecutor
from glovekit.distributed.training import worker
from glovekit.distributed.training.blocks import partition_matrix
from glovekit.errors import CheckpointError
from glovekit.io.spill import SpillArray
from glovekit.runtime.budget import Workspace
from glovekit.training.hyperparameters import choose_hyperparameters, replace_settings
from glovekit.training.regularization import TiedTables
from glovekit.training.schedule import LearningRateSchedule, plan_epoch
from support.checkpoints import FIT_OPTIONS, interrupt_training
from support.clusters import short_polls, wait_until  # noqa: F401
from support.corpora import generate_random_vectors, generate_topic_documents, generate_zipf_documents
from support.results import read_directory
from support.training_reference import compute_dense_terms, compute_exact_loss, iter_updates


def get_fingerprint(vectors):
    return [array.tobytes() for array in vectors.training.parameters], vectors.losses, vectors.loss


@pytest.fixture
def fit(cluster):
    return partial(gk.fit, cluster=cluster.client)


@pytest.fixture(scope="module")
def counts():
    """An odd number of words, so that the partitions differ in size."""
    return gk.count(generate_zipf_documents(20_000, 1000), max_vocab=501)


@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_one_partition_gives_same_bytes_as_local_fit(fit, counts, monkeypatch, objective):
    monkeypatch.setattr(DaskExecutor, "choose_partition_count", lambda *_: 1)
    options = {"dim": 4, "epochs": 3, "seed": 5, "objective": objective}
    assert get_fingerprint(fit(counts, **options))[:2] == get_fingerprint(gk.fit(counts, **options))[:2]


@pytest.mark.parametrize(("objective", "context"), [("glove", "both"), ("pmi", "left")])
def test_three_partitions_reach_local_loss_with_anchors(fit, monkeypatch, objective, context):
    monkeypatch.setattr(DaskExecutor, "choose_partition_count", lambda *_: 3)
    counts = gk.count(generate_zipf_documents(20_000, 1000), max_vocab=500, context=context)
    init = generate_random_vectors(counts.words[::5])
    options = {"objective": objective, "init": init, "anchor": 3, "epochs": 12}
    local, distributed = gk.fit(counts, **options), fit(counts, **options)
    assert distributed.settings == local.settings | {"partitions": 3}
    assert distributed.loss == pytest.approx(compute_exact_loss(counts.to_scipy().toarray(), distributed), rel=1e-4)
    assert distributed.loss == pytest.approx(local.loss, rel=0.02)
    drifts = [np.linalg.norm(model.embedding_matrix(init.words).matrix - init.matrix) for model in (local, distributed)]
    assert drifts[1] == pytest.approx(drifts[0], rel=0.1)


def test_loss_of_small_matrix_lags_local_loss_by_at_most_one_epoch(fit):
    """A round trains a word with one partition of the contexts, which matters only while the loss falls steeply."""
    counts = gk.count(generate_zipf_documents(12_000, 2000), min_count=2)
    local, distributed = gk.fit(counts, dim=4, epochs=15), fit(counts, dim=4, epochs=15)
    assert all(later < 1.01 * earlier for earlier, later in zip(local.losses, distributed.losses[1:], strict=False))
    assert distributed.loss == pytest.approx(local.loss, rel=0.02)


def test_blocks_give_each_entry_unbiased_weight_with_tied_tables(cluster):
    counts = gk.count(generate_zipf_documents(500, 40), window=2, min_count=1)
    settings = FitSettings(objective="pmi", x_max=10, alpha=0.75, epochs=100)
    hyperparameters = replace_settings(choose_hyperparameters(counts.matrix, settings), {"visit_weight": 0.5})
    with open_cluster(cluster.client, ResourceSettings(), Path()) as connected:
        blocks = partition_matrix(counts.matrix, 3, connected)
        partitions = [worker.PartitionTiles(Workspace(), blocks, hyperparameters, index) for index in range(3)]
    weights, _ = compute_dense_terms(counts.to_scipy().toarray(), 10, 0.75)
    mean_weights = np.zeros(weights.shape)
    for word_partition, context_partition in product(range(3), repeat=2):
        block_weights = mean_weights[word_partition::3, context_partition::3]
        for index, transposed in blocks.list_blocks(word_partition, context_partition):
            tiles = partitions[word_partition].tiles[index]
            epochs = int(np.lcm.reduce(tiles.periods)) // 2
            for epoch in range(epochs):
                training_pass = plan_epoch(tiles, epoch, LearningRateSchedule.from_epochs(epochs), 0)[transposed]
                for i, j, _, weight, _ in iter_updates(tiles, training_pass):
                    block_weights[(j, i) if transposed else (i, j)] += weight / epochs
    np.testing.assert_allclose((mean_weights + mean_weights.T) / 2, weights, rtol=4e-3)


@pytest.mark.parametrize("objective", ["glove", "pmi"])
@pytest.mark.parametrize("X", [[[5]], np.diag([2, 3, 4]), [[0, 3], [0, 0]]], ids=["one word", "diagonal", "one entry"])
def test_fit_accepts_empty_blocks(fit, X, objective):
    vectors = fit(X, dim=2, epochs=2, objective=objective)
    assert vectors.loss == pytest.approx(compute_exact_loss(np.array(X), vectors), rel=1e-3, abs=1e-9)


def test_tolerance_stops_early(fit, counts):
    assert 2 < len(fit(counts, dim=4, epochs=100, tolerance=0.1).losses) < 20


def test_tasks_are_idempotent(fit, counts, monkeypatch):
    def run_twice(task):
        return lambda *arguments: [task(*arguments), task(*arguments)][1]

    # The anchor is the only regularizer that runs on the workers.
    options = {"epochs": 2, "init": generate_random_vectors(counts.words[::5]), "anchor": 0.1}
    expected = fit(counts, **options)
    for name in ("train_round", "apply_regularizers"):
        monkeypatch.setattr(worker, name, run_twice(getattr(worker, name)))
    assert get_fingerprint(fit(counts, **options)) == get_fingerprint(expected)


def test_retired_worker_does_not_change_result(cluster, fit, counts):
    options, retired_address = {"epochs": 4, "dim": 4}, min(cluster.client.nthreads())
    retirement = Thread(target=cluster.client.retire_workers, args=([retired_address],), daemon=True)

    def retire_worker(epoch):
        if epoch.number == 2:
            retirement.start()
            wait_until(lambda: cluster.client.run_on_scheduler(get_worker_status) == "closing_gracefully")

    def get_worker_status(dask_scheduler):
        return dask_scheduler.workers[retired_address].status.name

    expected = fit(counts, **options)
    assert get_fingerprint(fit(counts, on_epoch=retire_worker, **options)) == get_fingerprint(expected)
    wait_until(lambda: any(process.poll() is not None for process in cluster.workers))


def test_worker_killed_between_epochs_does_not_change_result(cluster, fit, counts):
    """The recovery replays the epochs since the snapshot, including the anchor's steps."""
    options = {"epochs": 6, "init": generate_random_vectors(counts.words[::5]), "anchor": 0.1}

    def kill_worker(epoch):
        if epoch.number == 1:
            epoch.vectors()
        if epoch.number == 3:
            cluster.kill_worker()

    expected = fit(counts, **options)
    assert get_fingerprint(fit(counts, on_epoch=kill_worker, **options)) == get_fingerprint(expected)
    assert len(cluster.workers) == 1


def test_worker_killed_during_regularization_on_driver_does_not_change_result(cluster, fit, counts, monkeypatch):
    options, apply_step, calls = {"epochs": 3, "objective": "pmi", "dim": 4}, TiedTables.apply_step, []

    def apply_step_and_kill_worker(*arguments):
        calls.append(apply_step(*arguments))
        if len(calls) == 2:
            cluster.kill_worker()

    expected = fit(counts, **options)
    monkeypatch.setattr(TiedTables, "apply_step", apply_step_and_kill_worker)
    assert get_fingerprint(fit(counts, **options)) == get_fingerprint(expected)
    assert (len(calls), len(cluster.workers)) == (3, 1)


@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_worker_killed_during_round_does_not_change_result(fit, counts, monkeypatch, tmp_path, objective):
    marker_file, train_round = tmp_path / "killed", worker.train_round

    def train_and_exit(workspace, epoch, schedule, round_index, context_partition, *inputs):
        state = train_round(workspace, epoch, schedule, round_index, context_partition, *inputs)
        if (epoch, round_index, context_partition) == (2, 1, 0) and not marker_file.exists():
            marker_file.touch()
            os.kill(os.getpid(), 9)
        return state

    expected = fit(counts, objective=objective, dim=4, epochs=4)
    monkeypatch.setattr(worker, "train_round", train_and_exit)
    assert get_fingerprint(fit(counts, objective=objective, dim=4, epochs=4)) == get_fingerprint(expected)
    assert marker_file.exists()


def test_documented_examples_run(cli, cluster, monkeypatch):
    monkeypatch.setattr(gk, "train", partial(gk.train, epochs=2))
    Path("corpus.txt").write_text("\n".join(generate_topic_documents()))
    page = (
        (Path(__file__).parents[2] / "docs/cluster.md").read_text("utf-8").replace("tcp://head:8786", cluster.address)
    )
    lines, (program,) = (
        re.findall(r"^glovekit (.*)", page, re.M),
        re.findall(r"^```python\n(.*?)^```", page, re.M | re.S),
    )
    assert [cli(*line.split(), *["--epochs", 2] * ("count " not in line)).status for line in lines] == [0, 0]
    variables = {}
    exec(program, variables)
    assert variables["vectors"].settings["partitions"] == 2


def test_resumed_run_keeps_partition_count_on_fewer_workers(cluster, frequent_checkpoints, cli):
    Path("text").write_text("\n".join(generate_zipf_documents(20_000, 1000)))
    gk.train("text", output="expected", cluster=cluster.client, **FIT_OPTIONS)
    interrupt_training(gk.train, "text", "model", cluster=cluster.client)
    command = "train", "text", "-o", "model", "--dim", 8, "--epochs", 10, "--resume"
    assert "is on a cluster, and the other is not" in cli(*command).err
    cluster.scale(1)
    assert "Resuming after epoch 4" in cli(*command, "--cluster", cluster.address).err
    assert read_directory(Path("model")) == read_directory(Path("expected"))
    assert gk.load("model").settings["partitions"] == 2
    assert "already complete" in cli(*command, "--cluster", cluster.address).err


def test_resume_rejects_other_counts_with_same_marginals(fit, tmp_path, frequent_checkpoints):
    interrupt_training(fit, 3 * np.roll(np.eye(5), 1, 1), tmp_path / "model")
    with pytest.raises(CheckpointError, match="counts differ"):
        fit(3 * np.roll(np.eye(5), 2, 1), output=tmp_path / "model", resume=True, **FIT_OPTIONS)


def test_driver_reads_no_text_and_only_sample_of_entries(cluster, monkeypatch):
    Path("text").write_text("\n".join(generate_zipf_documents(600_000, 20_000)))
    read_lengths, read_file = [], SpillArray._read_file
    monkeypatch.setattr("glovekit.io.input_files.InputFile.iter_streams", None)
    monkeypatch.setattr(
        "glovekit.io.spill.SpillArray._read_file",
        lambda *arguments: read_lengths.append(arguments[2]) or read_file(*arguments),
    )
    counts = gk.count("text", min_count=1, output="counts", cluster=cluster.client)
    assert sum(read_lengths) < 20 * len(counts.words)
    read_lengths.clear()
    gk.fit("counts", dim=2, epochs=1, cluster=cluster.client)
    assert sum(read_lengths) < 2 * counts.matrix.stored_count


def test_reported_loss_is_that_of_whitened_parameters(fit, counts):
    vectors = fit(counts, objective="pmi", dim=4, epochs=2)
    assert vectors.settings["whitening"] is not None
    assert vectors.loss == pytest.approx(compute_exact_loss(counts.to_scipy().toarray(), vectors), rel=1e-4)
