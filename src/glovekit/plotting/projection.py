"""PCA and t-SNE projections of unit vectors to two dimensions. A position is the complex number x + iy."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft, linalg, sparse
from scipy.cluster.vq import kmeans, vq

from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.vectors.search import CosineSearch

PALETTE = ("#3b75c4", "#e8820c", "#2f9e58", "#d9453d", "#8e63c7", "#97634d", "#dd66b1", "#6b7a8c", "#a39b12", "#14a5b8")
"""One color per cluster."""

_NEIGHBOR_COUNT = 10
_STEP_COUNT = 400
_EARLY_STEP_COUNT = 100
_EARLY_EXAGGERATION = 4.0
_MAX_STEP_LENGTH = 2.0
_GRID_SPACING = 0.5
_MAX_GRID_NODES = 320
_UNIT_SQUARE_CORNERS = np.array([0, 1j, 1, 1 + 1j])


def project_pca(unit_vectors: Array) -> tuple[Array, float]:
    """Return the positions on the first two principal components, and the fraction of the variance they explain."""
    centered = unit_vectors - unit_vectors.mean(axis=0, dtype=np.float64)
    is_wide = centered.shape[0] < centered.shape[1]
    gram = centered @ centered.T if is_wide else centered.T @ centered
    variances, axes = linalg.eigh(gram, subset_by_index=(max(len(gram) - 2, 0), len(gram) - 1))
    variances = np.maximum(variances, 0)
    scores = np.zeros((len(unit_vectors), 2))
    scores[:, : len(variances)] = (axes * np.sqrt(variances) if is_wide else centered @ axes)[:, ::-1]
    # The sign of an eigenvector is arbitrary. Fixing it prevents a mirrored map on another machine.
    scores *= np.where(scores[0] > 0, -1, 1)
    total_variance = np.trace(gram)
    return scores[:, 0] + 1j * scores[:, 1], float(variances.sum() / total_variance) if total_variance > 1e-12 else 1.0


def project_tsne(unit_vectors: Array, seed: int) -> tuple[Array, Array]:
    """Return the t-SNE position of each vector, and its k-means cluster as an index into PALETTE."""
    # The low-order bits vary with the number of threads, and gradient descent would amplify them, so they are rounded.
    initial_positions = project_pca(unit_vectors)[0].round(4)
    if len(unit_vectors) < 4:
        return initial_positions, np.zeros(len(unit_vectors), np.intp)
    rng = np.random.default_rng(seed)
    # The noise separates words whose vectors are equal.
    noise = rng.normal(scale=0.05, size=2 * len(unit_vectors)).view(complex)
    with progress.track_stage("t-SNE", _STEP_COUNT, "steps") as stage:
        affinities = compute_affinities(unit_vectors)
        positions = _optimize_positions(initial_positions / (initial_positions.std() or 1) + noise, affinities, stage)
    return positions, _assign_clusters(unit_vectors, affinities, rng)


def _optimize_positions(initial_positions: Array, affinities: Any, stage: progress.Stage) -> Array:
    """Minimize the t-SNE objective by gradient descent with momentum, adaptive gains and early exaggeration."""
    point_count, positions = len(initial_positions), initial_positions.astype(np.complex64)
    velocity, gains = np.zeros(2 * point_count, np.float32), np.ones(2 * point_count, np.float32)
    # With an exaggeration of 1, the clusters of a small map collapse to points and those of a large map touch.
    late_exaggeration = float(np.interp(np.log10(point_count), [2, 3.7], [0.8, 1.25]))
    for step in range(_STEP_COUNT):
        exaggeration = _EARLY_EXAGGERATION if step < _EARLY_STEP_COUNT else late_exaggeration
        force = (exaggeration * compute_attraction(positions, affinities) + compute_repulsion(positions)).view(
            np.float32
        )
        # The gain of a coordinate increases while its force and its velocity have the same sign.
        gains = np.where(force * velocity > 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
        velocity = np.clip(
            0.8 * velocity + point_count / exaggeration * gains * force, -_MAX_STEP_LENGTH, _MAX_STEP_LENGTH
        )
        positions += velocity.view(np.complex64)
        stage.advance(1)
    return np.asarray(positions - positions.mean(), complex)


def compute_affinities(unit_vectors: Array) -> Any:
    """Return the sparse symmetric matrix P, with sum 1. Weighting neighbors by rank avoids a bandwidth search."""
    point_count = len(unit_vectors)
    k = min(_NEIGHBOR_COUNT, point_count // 3)
    results = CosineSearch(unit_vectors).find_nearest(unit_vectors, k, excluded=[(row,) for row in range(point_count)])
    indices = np.concatenate([result.rows for result in results])
    weights = np.tile(1 / np.arange(2, k + 2, dtype=np.float32), point_count)
    directed = sparse.csr_array((weights, indices, np.arange(point_count + 1) * k), shape=(point_count, point_count))
    return (directed + directed.T) / (2 * weights.sum())


def compute_attraction(positions: Array, affinities: Any) -> Array:
    """Return sum_j p_ij (y_j - y_i) / (1 + |y_j - y_i|^2) for each position y_i."""
    offsets = positions.take(affinities.indices) - positions.repeat(np.diff(affinities.indptr))
    offsets *= affinities.data / (1 + offsets.real**2 + offsets.imag**2)
    return np.add.reduceat(offsets, affinities.indptr[:-1])


def compute_repulsion(positions: Array) -> Array:
    """Return sum_j (y_i - y_j) / (1 + |y_i - y_j|^2)^2 / Z for each y_i, where Z = sum_ij 1 / (1 + |y_i - y_j|^2).

    Both sums are convolutions, so they are computed by FFT after bilinear interpolation of the points on a grid.
    """
    x, y = positions.real - positions.real.min(), positions.imag - positions.imag.min()
    span, spacing = max(x.max(), y.max()), _GRID_SPACING / 4
    while span / spacing > (_MAX_GRID_NODES if spacing >= _GRID_SPACING else 48):
        spacing *= 2**0.5
    # Padding to twice the span prevents wraparound. The size is quantized, so that cached kernels are reused.
    side = 2 * fft.next_fast_len(8 * (int(span / spacing + 2) // 8 + 1), real=True)
    (dx, column), (dy, row) = np.modf(x / spacing), np.modf(y / spacing)
    nodes = (column.astype(np.intp) * side + row.astype(np.intp)) + np.array([[0], [1], [side], [side + 1]])
    weights = np.stack([(1 - dx) * (1 - dy), (1 - dx) * dy, dx * (1 - dy), dx * dy])
    density = np.bincount(nodes.ravel(), weights.ravel(), side * side // 2).astype(np.float32).reshape(-1, side)

    kernel_spectrum, force_spectrum = _compute_kernel_spectra(side, spacing)
    spectrum = fft.fft(fft.fft(density), side, axis=0)
    kernel_sum = ((spectrum.real**2 + spectrum.imag**2) * kernel_spectrum).sum(dtype=np.float64) / side**2
    # Z excludes the terms with i = j.
    corner_kernel = _evaluate_cauchy_kernel(spacing * (_UNIT_SQUARE_CORNERS[:, None] - _UNIT_SQUARE_CORNERS))
    self_interaction = (corner_kernel @ weights * weights).sum()
    field = fft.ifft(fft.ifft(spectrum * force_spectrum, axis=0, overwrite_x=True)[: side // 2])
    return np.asarray((field.take(nodes) * weights).sum(axis=0) / float(max(kernel_sum - self_interaction, 1e-3)))


def _evaluate_cauchy_kernel(offsets: Array) -> Array:
    return np.asarray(1 / (1 + np.abs(offsets) ** 2))


@lru_cache(maxsize=2)
def _compute_kernel_spectra(side: int, spacing: float) -> tuple[Array, Array]:
    """Return the Fourier transforms of the Cauchy kernel and of the repulsive force, on a square grid."""
    coordinates = fft.fftfreq(side, 1 / side) * spacing
    offsets = (coordinates[:, None] + 1j * coordinates).astype(np.complex64)
    kernel = _evaluate_cauchy_kernel(offsets)
    return fft.fft2(kernel).real.copy(), fft.fft2(offsets * kernel**2)


def _assign_clusters(unit_vectors: Array, affinities: Any, rng: np.random.Generator) -> Array:
    """Run k-means on vectors smoothed over their neighbors. It ignores the positions, so colors can verify a map."""
    smoothed = unit_vectors - unit_vectors.mean(axis=0)
    for _ in range(3):
        smoothed = affinities @ smoothed / affinities.sum(axis=1)[:, None]
    # At unit length, Euclidean distance orders pairs as cosine similarity does.
    smoothed /= np.maximum(np.linalg.norm(smoothed, axis=1, keepdims=True), 1e-12)
    cluster_count = min(len(PALETTE), int(np.sqrt(len(unit_vectors) / 2)))
    centroids, _ = kmeans(smoothed, cluster_count, iter=1, thresh=1e-4, seed=rng)
    return np.asarray(vq(smoothed, centroids)[0])
