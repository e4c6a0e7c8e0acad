"""The CPU kernel and its thread schedule, compared with the reference implementation."""

import platform
import sys
from dataclasses import replace

import numpy as np
import pytest

from glovekit.training.cpu import trainer as cpu_trainer
from glovekit.training.initialization import initialize_state
from glovekit.training.schedule import LearningRateSchedule, plan_epoch
from glovekit.training.tiling import Tiles
from support.processes import run_process
from support.training_reference import run_reference_pass

SCHEDULE = LearningRateSchedule.from_epochs(2)


@pytest.fixture(autouse=True)
def large_groups(monkeypatch):
    monkeypatch.setattr(cpu_trainer, "_MIN_GROUPS_PER_THREAD", 1)


@pytest.mark.parametrize(("dim", "threads"), [(3, 1), (14, 4), (15, 2), (50, 3), (100, 2), (530, 2)])
@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_kernel_matches_reference(small_counts, build_small_tiles, objective, dim, threads):
    hyperparameters, tiles = build_small_tiles(objective=objective, dim=dim)
    state = initialize_state(small_counts.matrix, hyperparameters)
    expected_tables = [table.astype(float) for table in state]
    trainer = cpu_trainer.CpuTrainer(tiles, state, hyperparameters, threads)
    for epoch in range(2):
        for training_pass in plan_epoch(tiles, epoch, SCHEDULE, 0):
            expected_cost = run_reference_pass(tiles, training_pass, *expected_tables, hyperparameters)
            assert trainer.run_pass(training_pass, lambda: None) == pytest.approx(expected_cost, rel=1e-4)
    for table, expected in zip(trainer.fetch_state(), expected_tables, strict=True):
        np.testing.assert_allclose(table, expected, rtol=1e-3, atol=1e-4)


def test_group_size_follows_memory_budget_and_does_not_change_result(small_counts, build_small_tiles, monkeypatch):
    hyperparameters, tiles = build_small_tiles()
    group_sizes, read_records = [], Tiles.read_records

    def record_group_size(self, row_blocks, phase):
        group_sizes.append(len(row_blocks))
        return read_records(self, row_blocks, phase)

    monkeypatch.setattr(Tiles, "read_records", record_group_size)
    results = []
    for limit, expected_group_size in [(1, 1), (4, 2)]:
        state = initialize_state(small_counts.matrix, hyperparameters)
        trainer = cpu_trainer.CpuTrainer(replace(tiles, max_loaded_row_blocks=limit), state, hyperparameters, 2)
        results.append((trainer.run_epoch(0, SCHEDULE, lambda _: None), trainer.fetch_state().words.tobytes()))
        assert max(group_sizes) == expected_group_size
    assert results[0] == results[1]


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="AVX2 is an x86 instruction set")
def test_kernel_is_vectorized_and_correct_with_only_avx2(tmp_path):
    from llvmlite.binding import get_host_cpu_features

    if not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor has no AVX2")
    program = f"""
import re, sys, pytest
status = pytest.main(["-q", "-n", "0", "-p", "no:cacheprovider", {__file__!r}, "-k", "reference and 50-3 and both"])
from glovekit.training.cpu.kernels import train_row_blocks
(code,) = train_row_blocks.inspect_asm().values()
assert re.search(r"vfmadd\\d+ps.*ymm", code) and "zmm" not in code
sys.exit(status)
"""
    environment = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_CACHE_DIR": str(tmp_path)}
    process = run_process(sys.executable, "-c", program, env=environment)
    assert process.returncode == 0, process.stdout + process.stderr
