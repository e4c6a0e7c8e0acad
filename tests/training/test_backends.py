"""The behavior that every training back end must have.

A test runs on all back ends unless it selects some: a GPU is not bitwise repeatable, and a cluster needs several round
trips per epoch, which is too slow for tests of many epochs or many fits.
"""

import numpy as np
import pytest
from scipy import optimize

import glovekit as gk
from glovekit.errors import CheckpointError, DivergenceError, QueryError
from support.backends import CUDA_BACKENDS, select_backends
from support.clusters import short_polls  # noqa: F401
from support.corpora import TOPICS, generate_random_vectors, generate_topic_documents, generate_zipf_documents
from support.fine_tuning import AB_VECTORS, DOCUMENTS, PRETRAINED
from support.hyperparameters import override_defaults
from support.training_reference import (
    compute_dense_gradients,
    compute_exact_loss,
    compute_half_cost,
    minimize_pmi_objective,
)

local_backends = select_backends("cpu", *CUDA_BACKENDS)
repeatable_backends = select_backends("cpu", "cluster")
both_objectives = pytest.mark.parametrize("objective", ["glove", "pmi"])


@pytest.fixture
def no_whitening(monkeypatch):
    monkeypatch.setattr("glovekit.training.objectives.whiten_parameters", lambda *_: None)


def test_nearest_neighbors_have_same_topic(backend, topic_counts):
    # On a cluster, the fixture disables the extra epochs that a small matrix gets by default.
    vectors = backend.fit(topic_counts, dim=16, epochs=30 if backend.name == "cluster" else None)
    for topic in TOPICS.values():
        for word in topic:
            assert {neighbor.word for neighbor in vectors.most_similar(word, 5)} <= set(topic)


@local_backends
def test_defaults_give_correct_neighbors_on_one_paragraph(backend):
    animals, vehicles = ["cat", "dog", "fox"], ["car", "bus", "van"]
    text = [f"the hungry {animal} eats its dinner and sleeps" for animal in animals]
    text += [f"a red {vehicle} drives down every road quickly" for vehicle in vehicles]
    vectors = backend.train(text)
    assert vectors.most_similar("cat", 1)[0].word in animals
    assert vectors.most_similar("car", 1)[0].word in vehicles


@pytest.mark.parametrize("context", ["both", "left"])
@pytest.mark.parametrize("alpha", [0, 0.75, 2])
def test_loss_matches_dense_reference(backend, context, alpha):
    counts = gk.count(generate_topic_documents(), context=context)
    vectors = backend.fit(counts, dim=5, epochs=3, x_max=20, alpha=alpha)
    assert vectors.loss == pytest.approx(compute_exact_loss(counts.to_scipy().toarray(), vectors), rel=1e-4)


@repeatable_backends
def test_loss_includes_entries_that_an_epoch_does_not_sample(backend, large_counts):
    vectors = backend.fit(large_counts, dim=8, epochs=8)
    assert vectors.settings["visit_weight"] > 0
    assert vectors.loss == pytest.approx(compute_exact_loss(large_counts.to_scipy().toarray(), vectors), rel=1e-4)
    assert vectors.losses[-1] == pytest.approx(vectors.loss, rel=0.05)


@local_backends
@pytest.mark.parametrize("options", [{}, {"x_max": 100}])
def test_fit_converges_on_counts_over_nine_orders_of_magnitude(backend, options):
    vectors = backend.fit(10 ** np.random.default_rng(0).uniform(0, 9, (50, 50)), dim=500, **options)
    assert np.isfinite(vectors.matrix).all()
    assert vectors.loss < 0.1 * vectors.losses[0]


@local_backends
def test_fit_accepts_matrix_that_initialization_already_fits(backend):
    assert backend.fit(np.ones((3, 3))).loss < 1e-4


@local_backends
def test_divergence_raises_divergence_error_and_writes_no_output(backend, request, tmp_path, monkeypatch):
    counts = request.getfixturevalue("large_counts" if backend.name == "cpu" else "medium_counts")
    monkeypatch.setattr("glovekit.training.schedule.STEP_SCALE", 50)
    with pytest.raises(DivergenceError, match="epoch 1"):
        backend.fit(counts, dim=20, output=tmp_path / "model")
    assert not any(tmp_path.iterdir())


@local_backends
def test_word_without_entries_gets_warning_and_zero_vector(backend):
    with pytest.warns(gk.GlovekitWarning, match="1 word .*'isolated'"):
        vectors = backend.train([*generate_topic_documents(), *["isolated"] * 9], dim=8)
    assert not vectors["isolated"].any()
    assert "isolated" not in dict(vectors.most_similar("frog", 100))
    with pytest.raises(QueryError, match="isolated"):
        vectors.most_similar("isolated")


def test_table_row_without_entries_is_zero(backend):
    vectors = backend.train(["first middle last"], context="left", dim=4)
    assert not vectors.word_vectors[vectors.index("first")].any()
    assert not vectors.context_vectors[vectors.index("last")].any()
    assert vectors.matrix.any(axis=1).all()


@repeatable_backends
def test_seed_gives_identical_bytes_for_any_thread_count(backend, large_counts):
    runs = [backend.fit(large_counts, dim=20, epochs=4, seed=7, threads=threads) for threads in (1, 2, 8)]
    assert len({(run.matrix.tobytes(), run.word_biases.tobytes(), run.loss, *run.losses) for run in runs}) == 1
    assert not np.array_equal(runs[0].matrix, backend.fit(large_counts, dim=20, epochs=4, seed=8).matrix)


def test_on_epoch_receives_each_epoch(backend, topic_counts):
    calls = []
    vectors = backend.fit(topic_counts, dim=4, epochs=5, on_epoch=lambda epoch: calls.append((epoch, epoch.vectors())))
    assert [(epoch.number, epoch.epochs) for epoch, _ in calls] == [(number, 5) for number in range(1, 6)]
    assert [epoch.loss for epoch, _ in calls] == vectors.losses
    assert np.array_equal(calls[-1][1].matrix, vectors.matrix)
    assert not np.array_equal(calls[0][1].matrix, vectors.matrix)


@pytest.mark.parametrize("context", ["both", "left"])
def test_pmi_biases_stay_fixed_and_loss_covers_only_nonzero_entries(backend, context, no_whitening):
    counts = gk.count(generate_topic_documents(), context=context)
    X, vectors = counts.to_scipy().toarray(), backend.fit(counts, objective="pmi", dim=4)
    assert vectors.settings["objective"] == "pmi"
    assert vectors.word_biases == pytest.approx(np.log(X.sum(axis=1) / np.sqrt(X.sum())), rel=1e-6)
    assert vectors.context_biases == pytest.approx(np.log(X.sum(axis=0) / np.sqrt(X.sum())), rel=1e-6)
    assert vectors.loss == pytest.approx(compute_exact_loss(X, vectors), rel=1e-4)
    assert vectors.losses[-1] == pytest.approx(vectors.loss, rel=0.05)


@pytest.mark.parametrize(
    ("backend", "context", "negative_dims"),
    [
        ("cpu", "both", None),
        *((name, *case) for name in ("cpu", *CUDA_BACKENDS) for case in [("both", 1), ("left", None)]),
    ],
    indirect=["backend"],
)
def test_pmi_converges_to_minimum_of_documented_objective(backend, context, negative_dims, no_whitening, monkeypatch):
    override_defaults(monkeypatch, negative_dims=negative_dims)
    counts = gk.count(generate_topic_documents(), context=context)
    X, vectors = counts.to_scipy().toarray(), backend.fit(counts, objective="pmi", dim=4, epochs=2000)
    assert vectors.settings.get("negative_dims") == negative_dims
    weight_decay = vectors.settings["weight_decay"]
    cost, minimum, zero_cost = minimize_pmi_objective(X, vectors, lambda table: weight_decay * np.sum(table**2))
    assert cost < 1.01 * minimum < 0.9 * zero_cost


@repeatable_backends
def test_pmi_seed_gives_identical_bytes_for_any_threads_and_memory(backend, large_counts, tmp_path):
    options = {"objective": "pmi", "dim": 4, "epochs": 4, "temp_dir": tmp_path}
    resource_options = [{"threads": 1}, {"threads": 2, "memory": "1MB"}, {"threads": 8}]
    runs = [backend.fit(large_counts, seed=7, **options, **resources) for resources in resource_options]
    assert len({(run.matrix.tobytes(), run.loss, *run.losses) for run in runs}) == 1
    assert not np.array_equal(runs[0].matrix, backend.fit(large_counts, seed=8, **options).matrix)


def test_pmi_word_without_entries_gets_zero_vector(backend):
    with pytest.warns(gk.GlovekitWarning, match="'isolated'"):
        vectors = backend.train([*generate_topic_documents(), *["isolated"] * 9], objective="pmi", dim=4)
    assert not vectors["isolated"].any()


@both_objectives
def test_init_sets_matched_words_and_other_words_are_learned(backend, objective):
    initial = backend.train(DOCUMENTS, init=PRETRAINED, objective=objective, learning_rate=1e-12)
    assert initial.embedding_matrix(["a", "b"]).matrix == pytest.approx(AB_VECTORS, abs=1e-7)
    trained = backend.train(DOCUMENTS, init=PRETRAINED, objective=objective)
    assert sorted(trained.words) == ["a", "b", "c"]
    assert np.linalg.norm(trained["c"] - initial["c"]) > 0.02
    assert trained.loss < initial.loss


@pytest.mark.parametrize(
    ("backend", "context", "anchor"),
    [
        *(("cpu", context, anchor) for context in ("both", "left") for anchor in (0.1, 3)),
        *((name, "left", 3) for name in CUDA_BACKENDS),
    ],
    indirect=["backend"],
)
def test_anchored_fit_converges_to_minimum_of_mittens_objective(backend, context, anchor):
    counts = gk.count(generate_topic_documents(), context=context)
    X, init = counts.to_scipy().toarray(), generate_random_vectors(counts.words[:20])
    vectors = backend.fit(counts, init=init, anchor=anchor, x_max=100, epochs=4000)

    def compute_cost_and_gradient(flat):
        parameters = np.split(flat.reshape(len(X), -1), [4, 8, 9], axis=1)
        drift = np.pad((parameters[0] + parameters[1])[:20] - init.matrix, ((0, len(X) - 20), (0, 0)))
        dW, dC, *bias_gradients = compute_dense_gradients(X, *parameters, 100)
        gradient = np.hstack([dW + 2 * anchor * drift, dC + 2 * anchor * drift, *bias_gradients])
        return compute_half_cost(X, *parameters, 100) + anchor * np.sum(drift**2), gradient.ravel()

    trained = np.column_stack(vectors.training.parameters).astype(float).ravel()
    result = optimize.minimize(
        compute_cost_and_gradient, trained, jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    assert compute_cost_and_gradient(trained)[0] < 1.05 * result.fun


@local_backends
@both_objectives
def test_neighbors_of_new_word_are_pretrained_words_of_its_topic(backend, objective):
    general = backend.train(generate_topic_documents(), dim=4, objective=objective)
    text = [line.replace("frog", "gecko").replace("toad", "newt") for line in generate_topic_documents(200, seed=1)]
    tuned = backend.train(text, init=general, anchor=0.1, keep_pretrained=True, objective=objective)
    assert {neighbor.word for neighbor in tuned.most_similar("gecko", 8)} == set(TOPICS["animals"])


@local_backends
@both_objectives
def test_pretrained_word_without_entries_keeps_its_vector(backend, objective):
    vectors = backend.train([*DOCUMENTS, "other"], min_count=1, init=PRETRAINED, objective=objective)
    assert np.array_equal(vectors["other"], PRETRAINED["other"])


@local_backends
@both_objectives
@pytest.mark.parametrize("anchor", [0, 100])
def test_init_with_low_or_high_loss_does_not_raise_divergence_error(backend, topic_counts, objective, anchor):
    fitted = backend.fit(topic_counts, dim=4, objective=objective)
    for init in (fitted, generate_random_vectors(fitted.words, 6), generate_random_vectors(fitted.words, 1e-3)):
        for epochs in (1, 20):
            vectors = backend.fit(topic_counts, init=init, anchor=anchor, objective=objective, epochs=epochs)
            assert np.isfinite(vectors.loss)


@repeatable_backends
@both_objectives
def test_anchored_fit_gives_identical_bytes_after_resume(backend, objective, tmp_path, frequent_checkpoints):
    counts = gk.count(generate_zipf_documents(50_000, 2000), min_count=1)
    words = [*counts.words[::2], "other"]
    init = generate_random_vectors(words)
    options = {"objective": objective, "init": init, "anchor": 0.1, "keep_pretrained": True, "epochs": 5}
    expected = backend.fit(counts, threads=1, **options)

    def raise_interrupt(epoch):
        if epoch.number == 3:
            raise KeyboardInterrupt

    options["output"] = tmp_path / "model"
    with pytest.raises(KeyboardInterrupt):
        backend.fit(counts, threads=4, on_epoch=raise_interrupt, **options)
    with pytest.raises(CheckpointError, match=r"init`? differs"):
        backend.fit(counts, resume=True, **{**options, "init": generate_random_vectors(words, seed=1)})
    epochs = []
    resumed = backend.fit(counts, threads=2, resume=True, on_epoch=epochs.append, **options)
    assert [epoch.number for epoch in epochs] == [4, 5]
    assert resumed.matrix.tobytes() == expected.matrix.tobytes()
    assert backend.fit(counts, resume=True, **options).matrix.tobytes() == expected.matrix.tobytes()
