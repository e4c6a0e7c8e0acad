import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import glovekit as gk
from glovekit.plotting import projection


def normalize_rows(matrix):
    return (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).astype(np.float32)


def compute_distances(positions):
    return np.abs(positions[:, None] - positions) + np.diag(np.full(len(positions), np.inf))


@pytest.mark.parametrize(("size", "spread", "tolerance"), [(5, 1, 0.05), (500, 1, 0.05), (1000, 10, 0.15)])
def test_forces_match_exact_sums_over_all_pairs(size, spread, tolerance):
    rng = np.random.default_rng(0)
    positions = rng.normal(scale=spread, size=2 * size).view(complex).astype(np.complex64)
    affinities = projection.compute_affinities(normalize_rows(rng.normal(size=(size, 8))))
    offsets = positions[:, None] - positions
    kernel = 1 / (1 + np.abs(offsets) ** 2)
    attraction = -(affinities.toarray() * kernel * offsets).sum(axis=1)
    repulsion = (kernel**2 * offsets).sum(axis=1) / (kernel.sum() - size)
    assert affinities.sum() == pytest.approx(1, rel=1e-4)
    np.testing.assert_allclose(projection.compute_attraction(positions, affinities), attraction, atol=1e-6)
    assert np.linalg.norm(projection.compute_repulsion(positions) - repulsion) < tolerance * np.linalg.norm(repulsion)


@pytest.mark.parametrize("shape", [(40, 5), (5, 40)])
def test_pca_matches_svd(shape):
    unit_vectors = normalize_rows(np.random.default_rng(0).normal(size=shape))
    left, singular_values, _ = np.linalg.svd(unit_vectors - unit_vectors.mean(axis=0), full_matrices=False)
    positions, explained_variance = projection.project_pca(unit_vectors)
    np.testing.assert_allclose(
        pdist(np.c_[positions.real, positions.imag]), pdist((left * singular_values)[:, :2]), atol=1e-4
    )
    assert explained_variance == pytest.approx((singular_values[:2] ** 2).sum() / (singular_values**2).sum(), rel=1e-4)


def test_tsne_separates_planted_groups_that_pca_mixes():
    rng = np.random.default_rng(0)
    groups = np.arange(600) % 30
    unit_vectors = normalize_rows(rng.normal(size=(30, 50))[groups] + 0.7 * rng.normal(size=(600, 50)))
    positions, clusters = projection.project_tsne(unit_vectors, 0)
    nearest = compute_distances(positions).argmin(axis=1)
    assert (groups[nearest] == groups).mean() > 0.99
    assert (clusters[nearest] == clusters).mean() > 0.95
    assert len(set(clusters)) > 5
    assert (groups[compute_distances(projection.project_pca(unit_vectors)[0]).argmin(axis=1)] == groups).mean() < 0.7


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 60])
@pytest.mark.parametrize("dim", [1, 3])
def test_tsne_gives_finite_positions_for_few_or_equal_vectors(size, dim):
    for matrix in (np.ones((size, dim)), np.random.default_rng(0).normal(size=(size, dim))):
        positions, clusters = projection.project_tsne(normalize_rows(matrix), 0)
        assert positions.shape == clusters.shape == (size,)
        assert np.isfinite(positions).all()
        assert 0 <= clusters.min() <= clusters.max() < len(projection.PALETTE)


def test_positions_and_clusters_are_deterministic_for_a_seed():
    unit_vectors = normalize_rows(np.random.default_rng(0).normal(size=(200, 10)))
    np.testing.assert_equal(projection.project_tsne(unit_vectors, 3), projection.project_tsne(unit_vectors, 3))


def test_tsne_preserves_neighbors_of_pretrained_vectors(real_data):
    unit_vectors = normalize_rows(gk.load(real_data / "vectors" / "glove.6B.50d.first-10k.txt.xz", limit=1500).matrix)
    expected = cdist(unit_vectors, unit_vectors).argsort(axis=1)[:, 1:11]
    actual = compute_distances(projection.project_tsne(unit_vectors, 0)[0]).argsort(axis=1)[:, :10]
    assert (expected[:, :, None] == actual[:, None]).any(axis=2).mean() > 0.4
