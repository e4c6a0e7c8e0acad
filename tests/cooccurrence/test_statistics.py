"""Histograms and power-power_law fits of the entries, against NumPy."""

import numpy as np
import pytest
from scipy import sparse

import glovekit as gk
from glovekit.cooccurrence import statistics
from glovekit.cooccurrence.conversion import convert_sparse_matrix, validate_matrix
from support.corpora import generate_zipf_documents


@pytest.fixture(scope="module", params=["both", "left"])
def counts(request):
    return gk.count(generate_zipf_documents(30_000, 500), window=4, context=request.param)


@pytest.mark.parametrize("limit", [0.1, 1 / 3, 1, 10, 1e9])
def test_count_entries_above_matches_scipy(counts, limit):
    assert statistics.count_entries_above(counts.matrix, limit) == (counts.to_scipy().data > limit + 1e-9).sum()


def test_histogram_covers_both_triangles(counts):
    edges, bin_counts = statistics.compute_histogram(counts.matrix)
    expected, _ = np.histogram(counts.to_scipy().data, edges)
    assert bin_counts.sum() == expected.sum() == counts.nnz
    np.testing.assert_allclose(bin_counts, expected, atol=3)


def test_power_law_values_are_sorted_entries(counts):
    power_law = statistics.fit_power_law(counts.matrix)
    assert (power_law.ranks[0], power_law.ranks[-1]) == (1, counts.nnz)
    np.testing.assert_allclose(power_law.values, np.sort(counts.to_scipy().data)[::-1][power_law.ranks - 1], rtol=0.002)


@pytest.mark.parametrize("exponent", [0, 0.8, 1.25])
def test_power_law_fit_recovers_exponent(exponent):
    values = np.random.default_rng(0).permutation(1e5 / np.arange(1, 10_001) ** exponent)
    power_law = statistics.fit_power_law(convert_sparse_matrix(validate_matrix(values.reshape(100, 100))))
    assert power_law.exponent == pytest.approx(exponent, abs=0.002)
    np.testing.assert_allclose(power_law.fitted, power_law.values, rtol=0.01)


def test_single_entry_has_zero_exponent():
    matrix = convert_sparse_matrix(validate_matrix(sparse.csr_array([[0, 0.5], [0, 0]])))
    assert statistics.fit_power_law(matrix).exponent == 0
    assert statistics.compute_histogram(matrix)[1].tolist() == [1]
