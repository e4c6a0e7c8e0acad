"""The CUDA kernels, on a GPU if there is one, and otherwise under Triton's interpreter."""

from support.gpus import IS_INTERPRETED

# isort: split
import json
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import glovekit as gk
from glovekit.config import MAX_DIM, FitSettings
from glovekit.runtime.budget import Workspace
from glovekit.training import tiling
from glovekit.training.cuda import batching, kernels, memory
from glovekit.training.cuda import trainer as cuda_trainer
from glovekit.training.cuda.gpu import Gpu
from glovekit.training.hyperparameters import choose_hyperparameters, replace_settings
from glovekit.training.initialization import initialize_state
from glovekit.training.pretrained import Pretrained
from glovekit.training.schedule import LearningRateSchedule, plan_epoch
from support import cuda_reference
from support.corpora import generate_zipf_documents
from support.processes import run_process
from support.training_reference import apply_updates, iter_updates

ROOT = Path(__file__).parents[2]
SCHEDULE = LearningRateSchedule(0, 3)
pytestmark = pytest.mark.filterwarnings("ignore:TRITON_INTERPRET is set")


class Launch(NamedTuple):
    entries: np.ndarray
    weight_sums: np.ndarray
    batch: batching.Batch
    schedule: kernels.ChunkSchedule


def record_launches(monkeypatch, launch_update=kernels.launch_update):
    """Return a list that receives the arguments of each launch of the update kernel."""
    launches = []

    def record_launch(tables, cost, decoded, batch, schedule, *arguments):
        entries, weight_sums = cuda_reference.get_entries(decoded, batch), decoded.weight_sums.cpu().numpy()
        launches.append(Launch(entries.copy(), weight_sums.copy(), batch, schedule))
        launch_update(tables, cost, decoded, batch, schedule, *arguments)

    monkeypatch.setattr(cuda_trainer, "launch_update", record_launch)
    return launches


def use_streaming(monkeypatch):
    monkeypatch.setattr(memory, "compute_record_capacity", lambda *_: 0)


def use_small_tiles(monkeypatch):
    monkeypatch.setattr(tiling, "_MIN_ROW_BLOCK_ENTRIES", 256)
    monkeypatch.setattr(tiling, "_FIELD_RANGE", 64)


def configure_lanes(monkeypatch, lane_count, chunk_size):
    monkeypatch.setattr(kernels, "_MIN_ROUNDS", 1)
    monkeypatch.setattr(kernels, "_MAX_CHUNK_SIZE", chunk_size)
    monkeypatch.setattr(kernels, "_LANES_PER_MULTIPROCESSOR", lane_count)
    monkeypatch.setattr(kernels, "_WARPS_PER_MULTIPROCESSOR", 16 * lane_count)
    gpu = replace(Gpu.get_current(), multiprocessor_count=1)
    monkeypatch.setattr(Gpu, "get_current", lambda: gpu)


def create_trainer(matrix, stored_settings=None, **options):
    """Return the trainer, its hyperparameters and a copy of its initial state."""
    hyperparameters = choose_hyperparameters(matrix, FitSettings(device="cuda", x_max=2, epochs=3, **options))
    hyperparameters = replace_settings(hyperparameters, {"start_length": 1.0, **(stored_settings or {})})
    state = initialize_state(matrix, hyperparameters)
    return cuda_trainer.CudaTrainer(matrix, state, hyperparameters, Workspace()), hyperparameters, state.copy()


def run_epoch(trainer, epoch=0):
    fractions = []
    cost = trainer.run_epoch(epoch, SCHEDULE, fractions.append)
    assert sum(fractions) == pytest.approx(1)
    return cost


def iter_launch_updates(launch):
    """Yield the updates of a launch, chunk by chunk, in the form that `apply_updates` takes."""
    schedule, (first_step_size, last_step_size) = launch.schedule, launch.batch.step_sizes
    for position in range(schedule.chunk_count):
        lane = position % schedule.lane_count
        step_size = first_step_size + (last_step_size - first_step_size) * (position - lane) / schedule.chunk_count
        chunk = (position * schedule.stride + schedule.offset) % schedule.chunk_count
        for n in range(schedule.chunk_size):
            index = chunk * schedule.chunk_size + (lane + n) % schedule.chunk_size
            for i, j, target, weight in launch.entries[index : index + 1].tolist():
                yield i, j, target, weight, step_size


def assert_states_close(state, expected_state):
    for table, expected in zip(state, expected_state, strict=True):
        np.testing.assert_allclose(table, expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(("context", "objective"), [("both", "glove"), ("left", "glove"), ("both", "pmi")])
def test_decoded_entries_equal_those_that_cpu_samples(monkeypatch, context, objective, is_streamed):
    use_small_tiles(monkeypatch)
    monkeypatch.setattr(batching, "BATCH_ENTRIES", 200)
    if is_streamed:
        use_streaming(monkeypatch)
    launches = record_launches(monkeypatch, launch_update=lambda *_: None)
    matrix = gk.count(generate_zipf_documents(400, 100), window=2, min_count=1, context=context).matrix
    trainer, hyperparameters, _ = create_trainer(matrix, {"visit_weight": 0.9}, objective=objective, dim=2, alpha=0.75)
    tiles = trainer._tiles
    run_epoch(trainer, 1)
    passes = plan_epoch(tiles, 1, SCHEDULE, hyperparameters.seed)
    assert min(tiles.column_block_count, len(tiles.periods), len(launches) / len(passes)) > 1
    entries = sorted(entry for launch in launches for entry in launch.entries.tolist())
    expected = sorted(update[:4] for training_pass in passes for update in iter_updates(tiles, training_pass))
    np.testing.assert_allclose(entries, expected, atol=1e-6)
    assert len(entries) < matrix.nnz
    for launch in launches:
        expected_sums = cuda_reference.estimate_weight_sums(launch.entries, matrix.row_count)
        np.testing.assert_allclose(launch.weight_sums, expected_sums, rtol=1e-5)


@pytest.mark.parametrize(
    ("objective", "context", "dim", "anchor", "is_streamed"),
    [
        ("glove", "both", 50, 0, False),
        ("glove", "left", 300, 0.5, True),
        ("pmi", "both", 14, 0.5, True),
        ("pmi", "left", 15, 0, False),
        ("pmi", "both", 14, None, False),
    ],
)
def test_one_lane_matches_sequential_reference(monkeypatch, objective, context, dim, anchor, is_streamed):
    """An `anchor` of None means no `init`, which ties the tables."""
    configure_lanes(monkeypatch, lane_count=1, chunk_size=4)
    if is_streamed:
        use_streaming(monkeypatch)
    launches = record_launches(monkeypatch)
    counts = gk.count(["a b a c d b a a e c"], window=2, min_count=1, context=context)
    init = gk.WordVectors(["d", "a"], np.random.default_rng(0).normal(size=(2, dim)))
    options = {"stored_settings": {"negative_dims": 3}} if anchor is None else {"init": init, "anchor": anchor}
    trainer, hyperparameters, expected = create_trainer(counts.matrix, objective=objective, dim=dim, **options)
    pretrained = None if anchor is None else Pretrained.from_vectors(init, counts.words)
    regularizers = hyperparameters.objective.create_regularizers(counts.matrix, dim, pretrained, anchor or 0, None, 1)
    trainer.set_regularizers(regularizers)
    cost, expected_cost = run_epoch(trainer), 0
    assert len(launches) == (2 if context == "both" else 1)
    for launch, tables in zip(launches, (expected, expected[::-1]), strict=False):
        updates = list(iter_launch_updates(launch))
        assert sorted(update[:2] for update in updates) == sorted(entry[:2] for entry in launch.entries.tolist())
        expected_cost += apply_updates(updates, *tables, hyperparameters)
    for regularizer in regularizers:
        regularizer.apply_step(expected, SCHEDULE.compute_mean_step_size(0))
    assert cost == pytest.approx(expected_cost, rel=1e-4)
    assert_states_close(trainer.fetch_state(), expected)


@pytest.mark.parametrize(("dim", "word_count"), [(1, 75), (100, 13), (MAX_DIM, 7)])
def test_many_programs_match_sequential_reference_without_contention(monkeypatch, dim, word_count):
    configure_lanes(monkeypatch, lane_count=word_count // 4 + 2, chunk_size=2)
    monkeypatch.setattr(kernels, "MAX_GAIN", 1e30)
    launches = record_launches(monkeypatch)
    documents = [[word, (word + 1) % word_count] for word in range(word_count)]
    trainer, hyperparameters, expected = create_trainer(
        gk.count(documents, context="left", min_count=1).matrix, dim=dim
    )
    cost, (launch,) = run_epoch(trainer), launches
    assert launch.schedule.lane_count > trainer._config.lanes_per_program
    assert cost == pytest.approx(apply_updates(iter_launch_updates(launch), *expected, hyperparameters), rel=1e-4)
    assert_states_close(trainer.fetch_state(), expected)


@pytest.mark.skipif(not IS_INTERPRETED, reason="only the interpreter runs the lanes in lockstep")
@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_contending_lanes_match_lockstep_reference_and_have_capped_rate(monkeypatch, objective):
    configure_lanes(monkeypatch, lane_count=100, chunk_size=4)
    monkeypatch.setattr(kernels, "_MIN_FLOATS_PER_WARP", 128 * 16)
    matrix = gk.count(generate_zipf_documents(2000, 60), window=3, min_count=1, context="left").matrix

    def train_one_epoch():
        trainer, _, _ = create_trainer(matrix, objective=objective, dim=9, learning_rate=0.3)
        return run_epoch(trainer), trainer.fetch_state()

    cost, state = train_one_epoch()
    monkeypatch.setattr(cuda_trainer, "launch_update", cuda_reference.launch_update)
    expected_cost, expected = train_one_epoch()
    assert cost == pytest.approx(expected_cost, rel=1e-4)
    assert_states_close(state, expected)
    monkeypatch.setattr(kernels, "MAX_GAIN", 1e30)
    assert abs(train_one_epoch()[1].words - state.words)[:, :9].max() > 0.01


def test_resumed_fit_equals_uninterrupted_fit(monkeypatch, tmp_path, frequent_checkpoints):
    init = gk.WordVectors([0], np.full((1, 4), 0.1))
    X, options = [[9, 1], [2, 7]], {"device": "cuda", "objective": "pmi", "init": init, "anchor": 0.1, "epochs": 3}
    expected = gk.fit(X, **options)

    def raise_interrupt(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gk.fit(X, output=tmp_path / "model", on_epoch=raise_interrupt, **options)
    use_streaming(monkeypatch)
    epochs = []
    resumed = gk.fit(X, output=tmp_path / "model", resume=True, on_epoch=epochs.append, **options)
    assert [epoch.number for epoch in epochs] == [2, 3]
    # A matrix this small gets one lane, so there are no races.
    assert resumed.matrix.tobytes() == expected.matrix.tobytes()
    assert gk.load(tmp_path / "model").settings["device"] == "cuda"


def test_kernels_compile_for_h100_with_vector_instructions_and_no_spills(tmp_path):
    environment = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    program = ROOT / "tests/support/cuda_compilation.py"
    process = run_process(sys.executable, program, 50, 300, env=environment, text=True)
    assert process.returncode == 0, process.stderr
    compiled = json.loads(process.stdout)
    assert sorted(kernel["name"] for kernel in compiled) == ["decode_records", *["update_rows"] * 2]
    for kernel in compiled:
        assert "sm_90" in kernel["sass"]
        assert not re.search(r"\b(STL|LDL|BAR|MEMBAR|ATOMG)\b", kernel["sass"]), "a spill, barrier or blocking atomic"
        if kernel["name"] == "update_rows":
            assert "LDG.E.128.STRONG.GPU" in kernel["sass"]
            assert set(re.findall(r"REDG.E.ADD.(F32\w*)", kernel["sass"])) == {"F32x4"}
            assert not re.search(r"arith.muli .*xi32>", kernel["ttir"]), "an offset could overflow 32 bits"
            assert kernel["registers"] * 32 * kernels._WARPS_PER_MULTIPROCESSOR <= 65536


def test_documented_benchmark_command_runs():
    (line,) = re.findall(r"^TRITON_INTERPRET=1 python (.*)", (ROOT / "docs" / "gpu.md").read_text("utf-8"), re.M)
    process = run_process(sys.executable, *shlex.split(line), cwd=ROOT, env={"TRITON_INTERPRET": "1"}, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "Triton's interpreter" in process.stdout
