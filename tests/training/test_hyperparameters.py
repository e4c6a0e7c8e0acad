"""Default hyperparameters are continuous, independent of the scale of the matrix, and robust to outliers."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import glovekit as gk
from glovekit.config import FitSettings
from glovekit.cooccurrence.conversion import convert_sparse_matrix, validate_matrix
from glovekit.errors import SettingsError
from glovekit.training.hyperparameters import (
    choose_hyperparameters,
    replace_settings,
    resolve_hyperparameters,
    serialize_hyperparameters,
)
from glovekit.training.robust_statistics import winsorize_marginals
from support.corpora import generate_zipf_documents
from support.planted_groups import compute_neighbor_precision, generate_planted_corpus

OUTLIER_LINES = {
    "one token": [[5000] * 30_000],
    "alternating tokens": [[5000, 5001] * 100_000],
    "boilerplate": [list(range(5000, 5020))] * 3000,
}


@pytest.fixture(scope="module")
def sparse_matrix():
    return gk.count(generate_zipf_documents(20_000, 5000), min_count=1).matrix


@pytest.fixture(scope="module")
def planted_corpus():
    return generate_planted_corpus()


@pytest.fixture(scope="module")
def planted_counts(planted_corpus):
    return gk.count(planted_corpus)


def get_numeric_fields(hyperparameters):
    fields = vars(hyperparameters) | vars(hyperparameters.objective)
    return {name: value for name, value in fields.items() if isinstance(value, int | float)}


def choose_epochs(matrix, **options):
    return choose_hyperparameters(matrix, FitSettings(**options)).epochs


@pytest.mark.parametrize(
    ("options", "expected_epochs"),
    [
        ({}, 8),
        ({"epochs": 40}, 40),
        ({"x_max": 100}, 25),
        ({"x_max": 1}, 8),
        ({"learning_rate": 0.09}, 9),
        ({"learning_rate": 0.05}, 16),
        ({"learning_rate": 1e-300}, 25),
        ({"learning_rate": 0.2}, 8),
        ({"init": gk.WordVectors(["w1"], np.ones((1, 100)))}, 25),
        ({"objective": "pmi"}, 20),
    ],
)
def test_epochs_for_small_corpus_increase_as_step_size_decreases(sparse_matrix, options, expected_epochs):
    assert choose_epochs(sparse_matrix, **options) == expected_epochs


@pytest.mark.parametrize("objective", ["glove", "pmi"])
@pytest.mark.parametrize("name", ["x_max", "learning_rate", "alpha", "epochs"])
def test_passing_default_value_explicitly_gives_same_hyperparameters(sparse_matrix, objective, name):
    expected = choose_hyperparameters(sparse_matrix, FitSettings(objective=objective))
    settings = FitSettings(objective=objective, **{name: serialize_hyperparameters(expected)[name]})
    assert choose_hyperparameters(sparse_matrix, settings) == expected


@pytest.mark.parametrize("weighting", ["harmonic", "flat", "linear"])
def test_epochs_depend_on_vocabulary_saturation_for_every_weighting(planted_corpus, weighting):
    assert choose_epochs(gk.count(planted_corpus, weighting=weighting).matrix) == 8
    saturated = gk.count(generate_zipf_documents(500_000, 5000), max_vocab=400, weighting=weighting)
    assert saturated.nnz > 80_000
    assert choose_epochs(saturated.matrix) == 25


@pytest.mark.parametrize(("nnz", "expected_epochs"), [(100, 1000), (4000, 50), (28_300_000, 24), (60_000_000, 25)])
def test_epochs_for_very_small_and_large_matrices(sparse_matrix, nnz, expected_epochs):
    assert choose_epochs(replace(sparse_matrix, nnz=nnz)) == expected_epochs


def test_epochs_are_continuous_in_nnz(planted_counts):
    epochs = [choose_epochs(replace(planted_counts.matrix, nnz=int(nnz))) for nnz in np.geomspace(5e3, 5e7, 60)]
    assert min(epochs) == 8
    assert all(0.8 <= second / first <= 1.25 for first, second in pairwise(epochs))


@pytest.mark.parametrize("objective", ["glove", "pmi"])
@pytest.mark.parametrize("scale", [2, 1000, 0.001, 1e-30, 1e30])
def test_only_x_max_depends_on_matrix_scale(planted_counts, objective, scale):
    settings = FitSettings(objective=objective)
    expected = choose_hyperparameters(planted_counts.matrix, settings)
    actual = choose_hyperparameters(convert_sparse_matrix(validate_matrix(planted_counts.to_scipy() * scale)), settings)
    assert actual.epochs == expected.epochs
    rescaled = replace_settings(actual, {"x_max": actual.objective.x_max / scale})
    assert get_numeric_fields(rescaled) == pytest.approx(get_numeric_fields(expected), rel=0.06)


def test_neighbor_precision_is_independent_of_matrix_scale(planted_counts):
    matrix, expected = planted_counts.to_scipy(), compute_neighbor_precision(gk.fit(planted_counts))
    assert expected > 0.85
    for scale in (2, 1 / matrix.sum()):
        vectors = gk.fit(matrix * scale, words=planted_counts.words)
        assert compute_neighbor_precision(vectors) == pytest.approx(expected, abs=0.01)


def test_neighbor_precision_increases_with_corpus_size():
    corpora = (generate_planted_corpus(token_count, noise=0.7) for token_count in (40_000, 80_000, 160_000))
    precisions = [compute_neighbor_precision(gk.train(corpus)) for corpus in corpora]
    assert precisions == sorted(precisions)
    assert precisions[-1] > 0.9


@pytest.mark.parametrize("outlier", OUTLIER_LINES)
@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_repeated_lines_do_not_change_hyperparameters(planted_corpus, planted_counts, objective, outlier):
    settings = FitSettings(objective=objective)
    actual = choose_hyperparameters(gk.count(planted_corpus + OUTLIER_LINES[outlier]).matrix, settings)
    expected = choose_hyperparameters(planted_counts.matrix, settings)
    assert actual.epochs == expected.epochs
    assert get_numeric_fields(actual) == pytest.approx(get_numeric_fields(expected), rel=0.11)


def test_x_max_is_bounded_when_outliers_exceed_full_weight_fraction():
    matrix = np.ones((100, 100))
    matrix[:20, :20] = 1e9
    assert choose_hyperparameters(convert_sparse_matrix(validate_matrix(matrix)), FitSettings()).objective.x_max == 16


@pytest.mark.parametrize(
    ("objective", "objective_keys"),
    [("glove", []), ("pmi", ["start_length", "negative_dims", "all_pairs_weight", "weight_decay", "whitening"])],
)
def test_stored_keys_restore_hyperparameters_for_another_matrix(
    sparse_matrix, planted_counts, objective, objective_keys
):
    settings = FitSettings(objective=objective)
    expected = choose_hyperparameters(sparse_matrix, settings)
    stored = serialize_hyperparameters(expected)
    common_keys = "objective dim epochs x_max alpha learning_rate seed tolerance visit_weight bias_step independence"
    assert list(stored) == [*common_keys.split(), *objective_keys]
    assert choose_hyperparameters(planted_counts.matrix, settings) != expected
    assert resolve_hyperparameters(planted_counts.matrix, settings, None, stored) == expected


def test_only_pmi_on_symmetric_matrix_without_init_ties_tables(sparse_matrix):
    def choose_negative_dims(matrix, **options):
        return choose_hyperparameters(matrix, FitSettings(**options)).objective.negative_dims

    for dim in (1, 4, 300):
        assert 0 <= choose_negative_dims(sparse_matrix, objective="pmi", dim=dim) < dim
    assert choose_negative_dims(sparse_matrix, objective="glove") is None
    assert choose_negative_dims(sparse_matrix, objective="pmi", init=gk.WordVectors(["w1"], np.ones((1, 100)))) is None
    assert choose_negative_dims(gk.count(["a b c a"], context="left").matrix, objective="pmi") is None


def test_negligible_mean_weight_raises_settings_error(sparse_matrix):
    with pytest.raises(SettingsError, match=r"`x_max=1e\+30` and `alpha=0.75` give a mean entry weight"):
        choose_hyperparameters(sparse_matrix, FitSettings(x_max=1e30))


def test_winsorize_marginals_returns_matrix_without_outliers_unchanged(sparse_matrix, planted_counts):
    for matrix in (
        sparse_matrix,
        planted_counts.matrix,
        gk.count(generate_zipf_documents(200_000, 5000), max_vocab=1000).matrix,
    ):
        assert winsorize_marginals(matrix) is matrix


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("outlier_indices", [[(1100, 1100)], [(3, 1150), (1150, 3)], [(3, 1150)]])
def test_winsorize_marginals_caps_outlier_entries(outlier_indices, scale):
    # The matrix has more rows than there are candidate words, and its outliers are not in the first rows.
    matrix = np.eye(1200) + np.eye(1200, k=1) + np.eye(1200, k=-1)
    matrix[tuple(zip(*outlier_indices, strict=True))] = 1e4
    actual, capped = winsorize_marginals(convert_sparse_matrix(validate_matrix(matrix * scale))), np.minimum(matrix, 1)
    assert actual.row_sums / scale == pytest.approx(capped.sum(axis=1), rel=1e-3)
    assert actual.column_sums / scale == pytest.approx(capped.sum(axis=0), rel=1e-3)


def test_winsorized_marginals_stay_positive_beyond_float32_precision():
    matrix = np.eye(500)
    matrix[0, 0] = 2.0**60 - 2.0**30
    assert winsorize_marginals(convert_sparse_matrix(validate_matrix(matrix))).row_sums == pytest.approx(1)


@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_repeated_lines_do_not_reduce_neighbor_precision(planted_corpus, planted_counts, objective):
    expected = compute_neighbor_precision(gk.fit(planted_counts, objective=objective))
    for lines in OUTLIER_LINES.values():
        vectors = gk.train(planted_corpus + lines, objective=objective)
        assert compute_neighbor_precision(vectors) == pytest.approx(expected, abs=0.02)


def test_repeated_line_does_not_shift_pmi_biases(planted_corpus, planted_counts):
    expected = gk.fit(planted_counts, objective="pmi", dim=4, epochs=1)
    actual = gk.train(planted_corpus + OUTLIER_LINES["one token"], objective="pmi", dim=4, epochs=1)
    assert actual.words[1:] == expected.words
    assert actual.word_biases[1:] == pytest.approx(expected.word_biases, abs=0.05)
