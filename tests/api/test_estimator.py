"""The GloVe class, compared with a dense reference implementation and checked for the bugs of a popular listing."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import glovekit as gk
from glovekit.errors import DivergenceError, SettingsError
from support.corpora import TOPICS
from support.training_reference import compute_dense_gradients, compute_half_cost, run_dense_adagrad


def generate_matrix(size, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 200, (size, size)) * (rng.random((size, size)) < 0.6)


def fit_model(X, **options):
    model = gk.GloVe(**options)
    model.fit(X)
    return model


def get_parameters(model):
    return model.W, model.C, model.bw, model.bc


def test_attributes_have_documented_defaults_and_shapes():
    model = gk.GloVe()
    assert (model.n, model.xmax, model.alpha, model.max_iter, model.learning_rate) == (100, 100, 0.75, 100, 0.05)
    result = model.fit(generate_matrix(7))
    assert np.array_equal(result, model.W + model.C)
    assert [(array.shape, array.dtype) for array in get_parameters(model)] == [
        ((7, n), np.float64) for n in (100, 100, 1, 1)
    ]
    assert (model.n_words, len(model.errors)) == (7, 100)


def test_initial_parameters_are_glorot_uniform():
    model = fit_model(generate_matrix(300), n=20, max_iter=0)
    assert model.errors == []
    for array in get_parameters(model):
        limit = np.sqrt(6 / sum(array.shape))
        assert -limit <= array.min() < -0.95 * limit
        assert 0.95 * limit < array.max() <= limit
    assert not np.array_equal(model.W, model.C)


@pytest.mark.parametrize("step_count", [1, 2, 25])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_each_step_matches_dense_reference(step_count, layout):
    X, options = generate_matrix(12), {"n": 5, "xmax": 50, "alpha": 0.6, "learning_rate": 0.07, "seed": 3}
    expected, errors = run_dense_adagrad(
        X, get_parameters(fit_model(X, max_iter=0, **options)), step_count, 50, 0.6, 0.07
    )
    model = fit_model(layout(X), max_iter=step_count, **options)
    np.testing.assert_allclose(model.errors, errors, rtol=1e-11)
    for array, expected_array in zip(get_parameters(model), expected, strict=True):
        np.testing.assert_allclose(array, expected_array, rtol=1e-9, atol=1e-12)
    assert model.vectors.loss == pytest.approx(compute_half_cost(X, *expected, 50, 0.6) / np.count_nonzero(X))


@pytest.mark.parametrize(("size", "density"), [(40, 0.1), (700, 0.1), (700, 0.5)])
def test_sparse_and_large_matrices_match_dense_reference(size, density):
    X = generate_matrix(size) * (np.random.default_rng(1).random((size, size)) < density) + np.eye(size)
    expected, errors = run_dense_adagrad(X, get_parameters(fit_model(X, n=5, max_iter=0)), 4, 100, 0.75, 0.05)
    model = fit_model(X, n=5, max_iter=4)
    assert model.errors == pytest.approx(errors, rel=1e-9)
    for array, expected_array in zip(get_parameters(model), expected, strict=True):
        np.testing.assert_allclose(array, expected_array, atol=1e-9)


def test_reference_gradients_match_finite_differences():
    X = generate_matrix(6)
    parameters = get_parameters(fit_model(X, n=3, max_iter=0))
    for array, gradient in zip(parameters, compute_dense_gradients(X, *parameters, 100), strict=True):
        for index in np.ndindex(array.shape):
            costs = []
            for change in (1e-6, -2e-6):
                array[index] += change
                costs.append(compute_half_cost(X, *parameters, 100))
            array[index] += 1e-6
            assert gradient[index] == pytest.approx((costs[0] - costs[1]) / 2e-6, rel=1e-5, abs=1e-6)


def test_gradient_uses_unsquared_residual():
    X = generate_matrix(200)
    errors = fit_model(X).errors
    assert errors[0] == pytest.approx(compute_half_cost(X, *get_parameters(fit_model(X, max_iter=0)), 100))
    assert errors[-1] < errors[0] / 10


def test_accumulators_persist_between_steps():
    X = generate_matrix(10)
    first, second = fit_model(X, n=4, max_iter=1), fit_model(X, n=4, max_iter=2)
    with_reset_accumulators, _ = run_dense_adagrad(X, get_parameters(first), 1, 100, 0.75, 0.05)
    assert np.abs(second.bw - first.bw).max() < 0.8 * np.abs(with_reset_accumulators[2] - first.bw).min()


def test_logarithm_of_integer_matrix_is_not_rounded():
    model = fit_model(np.full((2, 2), 7), n=2, xmax=1, max_iter=500, learning_rate=0.3)
    np.testing.assert_allclose(model.W @ model.C.T + model.bw + model.bc.T, np.log(7), atol=1e-3)


def test_seed_determines_result():
    first, repeated, other = (gk.GloVe(n=3, max_iter=5, seed=seed).fit(generate_matrix(8)) for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_vocab_labels_rows_of_saved_vectors(tmp_path, topic_counts):
    model = gk.GloVe(n=10, max_iter=300)
    result = model.fit(topic_counts.to_scipy(), vocab=topic_counts.words)
    model.vectors.save(tmp_path / "model")
    vectors = gk.load(tmp_path / "model")
    np.testing.assert_allclose(vectors["frog"], result[topic_counts.words.index("frog")], atol=1e-6)
    assert vectors.most_similar("frog", 1)[0].word in TOPICS["animals"]


def test_counts_supply_words(topic_counts):
    model = gk.GloVe(n=3, max_iter=3)
    assert np.array_equal(model.fit(topic_counts), gk.GloVe(n=3, max_iter=3).fit(topic_counts.to_scipy()))
    assert model.vectors.words == topic_counts.words


def test_invalid_arguments_raise_errors():
    with pytest.raises(TypeError, match="max_iters"):
        gk.GloVe(max_iters=5)
    with pytest.raises(SettingsError, match="2 words for 3 rows"):
        gk.GloVe().fit(np.ones((3, 3)), ["a", "b"])
    for options in ({"n": 0}, {"xmax": 0}, {"learning_rate": -1}, {"max_iter": -1}):
        with pytest.raises(SettingsError, match=next(iter(options))):
            gk.GloVe(**options)


def test_memory_is_proportional_to_nnz():
    X = sparse.eye_array(30_000) * 5
    fit_model(np.eye(2), n=2)
    tracemalloc.start()
    fit_model(X, n=2, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.parametrize("step_count", [1, 100])
def test_fit_raises_divergence_error_for_large_learning_rate(step_count):
    with pytest.raises(DivergenceError, match=f"iteration {step_count}"):
        fit_model(generate_matrix(10), learning_rate=1e6, max_iter=step_count)


def test_word_without_entries_is_not_a_neighbor():
    model = gk.GloVe(n=3)
    with pytest.warns(gk.GlovekitWarning, match="'c'"):
        model.fit([[1, 5, 0], [5, 1, 0], [0, 0, 0]], ["a", "b", "c"])
    assert [neighbor.word for neighbor in model.vectors.most_similar("a")] == ["b"]


def test_short_run_with_increased_error_gives_warning():
    with pytest.warns(gk.GlovekitWarning, match="error rose"):
        fit_model(generate_matrix(5) % 9 + 1, learning_rate=1, max_iter=3)
