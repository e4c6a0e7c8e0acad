"""Tiling and the sampling of low-weight entries."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import sparse

import glovekit as gk
from glovekit.training.schedule import LearningRateSchedule, plan_epoch
from support.training_reference import compute_dense_terms, iter_updates


def test_sampled_weight_of_each_entry_is_unbiased(small_counts, build_small_tiles):
    _, tiles = build_small_tiles()
    weights, targets = compute_dense_terms(small_counts.to_scipy().toarray(), 10, 0.75)
    epochs = int(np.lcm.reduce(tiles.periods))
    mean_weights, update_count = defaultdict(float), 0
    for epoch in range(epochs):
        for training_pass in plan_epoch(tiles, epoch, LearningRateSchedule.from_epochs(epochs), 0):
            for i, j, target, weight, _ in iter_updates(tiles, training_pass):
                index = (j, i) if training_pass.transposed else (i, j)
                assert abs(target - targets[index]) < 2e-4
                mean_weights[index] += weight / epochs
                update_count += 1
    expected = {index: weights[index] for index in zip(*weights.nonzero(), strict=True)}
    assert mean_weights == pytest.approx(expected, rel=4e-3)
    assert update_count < 0.6 * epochs * small_counts.nnz


def test_sampled_pmi_weight_of_each_entry_is_unbiased(small_counts, build_small_tiles):
    """With tied tables an entry and its transpose are one term, so only the sum of their weights is unbiased."""
    hyperparameters, tiles = build_small_tiles(objective="pmi")
    is_tied = hyperparameters.objective.negative_dims is not None
    assert is_tied == small_counts.matrix.symmetric
    weights, _ = compute_dense_terms(small_counts.to_scipy().toarray(), 10, hyperparameters.objective.alpha)
    # Two phases per epoch complete every period in half the epochs.
    epochs = int(np.lcm.reduce(tiles.periods)) // (2 if is_tied else 1)
    mean_weights, update_count = np.zeros(weights.shape), 0
    for epoch in range(epochs):
        passes = plan_epoch(tiles, epoch, LearningRateSchedule.from_epochs(epochs), 0)
        assert [training_pass.phase for training_pass in passes] == ([2 * epoch, 2 * epoch + 1] if is_tied else [epoch])
        for training_pass in passes:
            for i, j, _, weight, _ in iter_updates(tiles, training_pass):
                mean_weights[(j, i) if training_pass.transposed else (i, j)] += weight / epochs
                update_count += 1
    np.testing.assert_allclose((mean_weights + mean_weights.T) / 2 if is_tied else mean_weights, weights, rtol=4e-3)
    assert update_count < 0.9 * epochs * small_counts.nnz


def test_row_blocks_of_very_sparse_matrix_fit_in_record_fields():
    X = sparse.diags_array([np.full(300_000 - 1, 2.0)], offsets=[1])
    with pytest.warns(gk.GlovekitWarning, match="triangular"):
        vectors = gk.fit(X, dim=2, epochs=30)
    assert vectors.loss < 0.01 * vectors.losses[0]
