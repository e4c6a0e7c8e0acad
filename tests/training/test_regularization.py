"""The all-pairs step and the projection onto tied tables, compared with dense references."""

from dataclasses import replace

import numpy as np
import pytest

from glovekit.planning import compute_row_width
from glovekit.training import regularization
from glovekit.training.regularization import AllPairsPenalty, TiedTables, WeightDecay
from glovekit.training.state import ACCUMULATOR_COLUMN, BIAS_COLUMN

STEP_SIZE, STRENGTH, WEIGHT_DECAY = 0.3, 40.0, 0.7
UNUSED_ROW = 3
tied_and_untied = pytest.mark.parametrize("negative_dims", [None, 0, 2])


def generate_tables(row_count=23, dim=6):
    """Return two different tables. The dimensions are correlated, so that the signs change the Gramian."""
    rng = np.random.default_rng(0)
    tables = np.zeros((2, row_count, compute_row_width(dim)), np.float32)
    tables[..., :dim] = rng.normal(0.5, 1, (2, row_count, dim))
    tables[..., BIAS_COLUMN] = rng.normal(size=(2, row_count))
    tables[..., ACCUMULATOR_COLUMN] = rng.uniform(0.5, 9, (2, row_count))
    return tables


def create_signs(negative_dims, dim=6):
    signs = np.ones(compute_row_width(dim), np.float32)
    signs[dim - (negative_dims or 0) : dim] = -1
    return signs


def create_penalty(negative_dims, row_count=23, dim=6, threads=1):
    """q differs from q~ unless the tables are tied. Both are 0 at UNUSED_ROW."""
    weights = np.random.default_rng(1).uniform(0.1, 5, (2, row_count, 1))
    weights[:, UNUSED_ROW] = 0
    if negative_dims is not None:
        weights[1] = weights[0]
    probabilities = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return AllPairsPenalty(STRENGTH, probabilities, create_signs(negative_dims, dim)[:dim], threads)


def create_regularizer(negative_dims, row_count=23, dim=6, threads=1):
    """Return the penalty alone or, for tied tables, the projection with the penalty and a weight decay."""
    penalty = create_penalty(negative_dims, row_count, dim, threads)
    if negative_dims is None:
        return penalty
    return TiedTables(create_signs(negative_dims, dim), [penalty, WeightDecay(WEIGHT_DECAY, dim, np.empty(0, int))])


def solve_proximal_step(table, other_vectors, q, other_q):
    """Return `table` with each vector replaced by the solution of its own linear system, in float64."""
    result, dim = table.astype(float), other_vectors.shape[1]
    gramian = sum(q_j * np.outer(c, c) for q_j, c in zip(other_q, other_vectors.astype(float), strict=True))
    for row, q_i in zip(result, q, strict=True):
        rate = STEP_SIZE / np.sqrt(row[ACCUMULATOR_COLUMN])
        row[:dim] = np.linalg.solve(np.eye(dim) + rate * STRENGTH * q_i * gramian, row[:dim])
    return result


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(regularization, "_MATMUL_CHUNK_FLOATS", 30)
    monkeypatch.setattr(regularization, "_DEVICE_CHUNK_FLOATS", 60)


@pytest.mark.parametrize(("row_count", "dim"), [(23, 6), (23, 1), (5, 14)])
def test_all_pairs_step_on_two_tables_matches_dense_solution(small_chunks, row_count, dim):
    tables, penalty = generate_tables(row_count, dim), create_penalty(None, row_count, dim)
    (words, contexts), (row_q, column_q) = tables.copy(), penalty.probabilities
    penalty.apply_step(tables, STEP_SIZE)
    np.testing.assert_allclose(tables[0], solve_proximal_step(words, contexts[:, :dim], row_q, column_q), atol=1e-5)
    np.testing.assert_allclose(tables[1], solve_proximal_step(contexts, words[:, :dim], column_q, row_q), atol=1e-5)
    assert abs(tables[0] - words).max() > 0.1


@pytest.mark.parametrize("negative_dims", [0, 2, 6])
def test_all_pairs_step_on_tied_table_matches_dense_solution(small_chunks, negative_dims):
    table, penalty = generate_tables()[0], create_penalty(negative_dims)
    expected = solve_proximal_step(table, table[:, :6] * penalty.signs, *penalty.probabilities)
    penalty.apply_step([table], STEP_SIZE)
    np.testing.assert_allclose(table, expected, atol=1e-5)


@tied_and_untied
def test_all_pairs_step_does_not_change_row_without_entries(negative_dims):
    tables = generate_tables()[: 2 if negative_dims is None else 1]
    expected = tables[:, UNUSED_ROW].copy()
    create_penalty(negative_dims).apply_step(tables, STEP_SIZE)
    assert np.array_equal(tables[:, UNUSED_ROW], expected)


def test_all_pairs_step_does_not_overshoot_at_large_strength():
    tables = generate_tables()
    replace(create_penalty(None), strength=1e30).apply_step(tables, STEP_SIZE)
    np.testing.assert_allclose(np.delete(tables, UNUSED_ROW, axis=1)[..., :6], 0, atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("threads", [1, 3])
def test_all_pairs_step_skips_table_whose_gramian_is_not_finite(small_chunks, value, threads):
    tables = generate_tables()
    tables[0, 7, 1] = value
    expected_contexts = tables[1].copy()
    create_penalty(None, threads=threads).apply_step(tables, STEP_SIZE)
    assert np.array_equal(tables[1], expected_contexts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [(np.nan, 1), (np.inf, -np.inf), (3e38, 3e38)])
def test_tied_tables_keep_non_finite_value_without_warning(values):
    tables = generate_tables()
    tables[:, 7, 1] = values
    create_regularizer(2).apply_step(tables, STEP_SIZE)
    assert not np.isfinite(tables[:, 7, 1]).any()


@pytest.mark.parametrize("negative_dims", [0, 2])
def test_tied_tables_average_then_regularize_in_order(negative_dims):
    tables, tied, signs = generate_tables(), create_regularizer(negative_dims), create_signs(negative_dims)
    mean = (tables[0].astype(float) + signs * tables[1]) / 2
    expected = solve_proximal_step(mean, (signs * mean)[:, :6], *tied.regularizers[0].probabilities)
    expected[:, :6] /= 1 + WEIGHT_DECAY * STEP_SIZE / np.sqrt(mean[:, ACCUMULATOR_COLUMN, None])
    tied.apply_step(tables, STEP_SIZE)
    np.testing.assert_allclose(tables[0], expected, atol=1e-5)
    assert np.array_equal(tables[1], signs * tables[0])


def test_projection_does_not_change_tables_that_are_tied():
    tables, signs = generate_tables(), create_signs(2)
    tables[1] = signs * tables[0]
    expected = tables.copy()
    TiedTables(signs, []).apply_step(tables, STEP_SIZE)
    assert np.array_equal(tables, expected)


@pytest.mark.parametrize("negative_dims", [None, 24])
def test_step_gives_identical_bytes_for_any_thread_count(negative_dims):
    row_count, results = 7 * regularization._MATMUL_CHUNK_FLOATS // (2 * 300), set()
    for threads in (1, 2, 8):
        tables = generate_tables(row_count, 300)
        create_regularizer(negative_dims, row_count, 300, threads).apply_step(tables, STEP_SIZE)
        results.add(tables.tobytes())
    assert len(results) == 1


@tied_and_untied
@pytest.mark.parametrize("is_finite", [True, False])
def test_pytorch_step_matches_numpy_step(small_chunks, negative_dims, is_finite):
    from support.gpus import torch

    def upload_array(array):
        return torch.from_numpy(array).to("cuda" if torch.cuda.is_available() else "cpu", copy=True)

    tables, regularizer = generate_tables(), create_regularizer(negative_dims)
    if not is_finite:
        tables[0, 7, 1] = np.nan
    tensors = upload_array(tables)
    regularizer.map_arrays(upload_array).apply_step(list(tensors), STEP_SIZE, torch)
    regularizer.apply_step(tables, STEP_SIZE)
    np.testing.assert_allclose(tensors.cpu().numpy(), tables, atol=1e-5)
