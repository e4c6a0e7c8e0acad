import numpy as np
from scipy.spatial.distance import pdist

from glovekit.plotting.label_placement import separate_points


def test_separate_points_moves_only_overlapping_points():
    overlapping = np.random.default_rng(0).normal(scale=0.01, size=40).view(complex)
    positions = separate_points(np.append(overlapping, 50), 1 + 1j, iteration_count=60)
    assert pdist(np.c_[positions.real, positions.imag]).min() > 0.9
    assert positions[-1] == 50
