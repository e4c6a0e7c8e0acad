"""Training with `subwords=True`: the n-gram prior, the blend, and the table for out-of-vocabulary words."""

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import CheckpointError, SettingsError, TooLargeError
from glovekit.training import loop, subwords
from support.backends import CUDA_BACKENDS, select_backends
from support.checkpoints import FIT_OPTIONS, interrupt_training
from support.clusters import short_polls  # noqa: F401
from support.corpora import fail_if_read, generate_zipf_documents
from support.hyperparameters import override_defaults
from support.results import read_directory
from support.subwords import STEMS, SUFFIXES, build_design_matrix, solve_ridge
from support.training_reference import minimize_pmi_objective

both_objectives = pytest.mark.parametrize("objective", ["glove", "pmi"])


@pytest.fixture(scope="module")
def counts():
    """Each line has the forms of one stem. The suffix -ward never occurs, and -dom occurs once, in a random line."""
    rng = np.random.default_rng(0)
    lines = [[STEMS[index % 6] + suffix for suffix in rng.choice(SUFFIXES[:-2], 8)] for index in range(300)]
    for index, stem in enumerate(STEMS):
        lines.append([stem + "dom", STEMS[index - 1] + "ful"])
    return gk.count([" ".join(line) for line in lines], min_count=1)


def get_design_matrix(vectors):
    lengths = vectors.settings["min_ngram_length"], vectors.settings["max_ngram_length"]
    return build_design_matrix(vectors.words, lengths, np.array(vectors.subwords.hashes))


@both_objectives
def test_unknown_word_is_nearest_to_words_with_its_stem(backend, counts, objective):
    vectors = backend.fit(counts, objective=objective, subwords=True, dim=12, epochs=25)
    for stem in STEMS:
        assert stem + "ward" not in vectors
        assert all(word.startswith(stem) for word, _ in vectors.most_similar(stem + "ward", 3))


@both_objectives
def test_rare_word_moves_toward_its_stem_with_strength(counts, objective):
    def compute_mean_cosine(**options):
        vectors = gk.fit(counts, objective=objective, dim=12, **options)
        return vectors.similarity_batch([(stem + "dom", stem) for stem in STEMS]).mean()

    cosines = [compute_mean_cosine(subwords=True, subword_strength=strength) for strength in (0, 0.3, 1)]
    assert cosines[0] == pytest.approx(compute_mean_cosine(), abs=1e-5)
    assert cosines[0] + 0.05 < cosines[1] < cosines[2]


@select_backends("cpu", *CUDA_BACKENDS)
@pytest.mark.parametrize("negative_dims", [1, None], ids=["tied", "two tables"])
def test_prior_converges_to_minimum_of_documented_objective(backend, counts, negative_dims, monkeypatch):
    override_defaults(monkeypatch, negative_dims=negative_dims)
    monkeypatch.setattr("glovekit.training.objectives.whiten_parameters", lambda *_: None)
    vectors = backend.fit(counts, objective="pmi", subwords=True, dim=4, epochs=1000)
    X, settings, A = counts.to_scipy().toarray(), vectors.settings, get_design_matrix(vectors)
    assert settings.get("negative_dims") == negative_dims
    # Minimized over Z, the prior is a quadratic form in each table.
    precision = settings["prior_weight"] * (np.eye(len(X)) - A @ solve_ridge(A, np.eye(len(X)), subwords._RIDGE))
    cost, minimum, zero_cost = minimize_pmi_objective(X, vectors, lambda table: np.sum(table * (precision @ table)))
    assert cost < 1.01 * minimum < 0.9 * zero_cost


def test_glove_blends_matrix_and_keeps_parameters_and_norms(counts, monkeypatch):
    monkeypatch.setattr("glovekit.vectors.subword_fitting._PASS_COUNT", 200)
    plain, blended = gk.fit(counts, dim=12), gk.fit(counts, dim=12, subwords=True)
    assert np.array_equal(blended.word_vectors, plain.word_vectors)
    norms, A = np.linalg.norm(plain.matrix, axis=1, keepdims=True), get_design_matrix(blended)
    beta = 400 / (200 + counts.word_counts[:, None])
    expected = plain.matrix / norms + beta * (A @ solve_ridge(A, plain.matrix / norms, 1))
    expected *= norms / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(blended.matrix, expected, atol=1e-3)


@select_backends("cpu", "cluster")
def test_resumed_run_gives_identical_bytes_on_other_threads(backend, tmp_path, frequent_checkpoints):
    counts = gk.count(generate_zipf_documents(20_000, 1000), min_count=1)
    options = {**FIT_OPTIONS, "objective": "pmi", "subwords": True, "dim": 40, "epochs": 6}
    backend.fit(counts, output=tmp_path / "expected", threads=1, **options)
    interrupt_training(backend.fit, counts, tmp_path / "model", threads=3, **options)
    with pytest.raises(CheckpointError, match="subword_strength was 1"):
        backend.fit(counts, output=tmp_path / "model", resume=True, subword_strength=2, **options)
    backend.fit(counts, output=tmp_path / "model", resume=True, threads=2, **options)
    assert read_directory(tmp_path / "model") == read_directory(tmp_path / "expected")
    backend.fit(counts, output=tmp_path / "model", resume=True, **options)


def test_killed_worker_does_not_change_result(cluster, counts):
    options = {"objective": "pmi", "subwords": True, "dim": 4, "epochs": 4, "cluster": cluster.client}
    expected = gk.fit(counts, **options)
    vectors = gk.fit(counts, on_epoch=lambda epoch: epoch.number == 2 and cluster.kill_worker(), **options)
    assert vectors.matrix.tobytes() == expected.matrix.tobytes()


def test_init_passes_on_subwords_and_its_words_are_exempt(counts):
    init = gk.train(["frog frogs toad toads"] * 30, objective="pmi", subwords=True, dim=6)
    vectors = gk.fit(counts, init=init, keep_pretrained=True, learning_rate=1e-9, epochs=2)
    np.testing.assert_allclose(vectors.embedding_matrix(init.words).matrix, init.matrix, atol=1e-5)
    assert vectors.most_similar("toadstool", 1)[0].word.startswith("toad")
    assert gk.fit(counts, init=init, subwords=False, epochs=2).subwords is None


def test_epoch_vectors_have_subwords_and_last_equal_result(counts):
    copies = []
    vectors = gk.fit(counts, objective="pmi", subwords=True, epochs=2, on_epoch=lambda e: copies.append(e.vectors()))
    assert np.array_equal(copies[-1]["frogward"], vectors["frogward"])


@both_objectives
def test_matrix_without_word_counts_or_shared_ngrams_trains(objective):
    matrix = [[0, 4, 1, 0], [4, 0, 2, 0], [1, 2, 0, 0], [0, 0, 0, 0]]
    for words in (["a", "b", "c", "d"], ["frog", "frogs", "iron", "irons"]):
        with pytest.warns(gk.GlovekitWarning, match="zero vector"):
            vectors = gk.fit(matrix, words=words, objective=objective, subwords=True, dim=4, epochs=5)
        assert np.isfinite(vectors.matrix).all()
        assert vectors.matrix.any(axis=1).tolist() == [True, True, True, False]


def test_chinese_vocabulary_uses_single_characters():
    vectors = gk.train(["北京是中国的首都，南京是中国的城市。"] * 20, subwords=True, dim=4, epochs=2)
    assert (vectors.settings["min_ngram_length"], vectors.settings["max_ngram_length"]) == (1, 2)
    assert vectors["东京"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subword_strength": 2}, "requires `subwords=True`"),
        ({"max_ngram_length": 4, "subwords": False}, "requires `subwords=True`"),
        ({"subwords": True, "subword_strength": -1}, "`subword_strength` must be"),
        ({"subwords": True, "subword_strength": 1e9}, "`subword_strength` must be at most"),
        ({"subwords": True, "min_ngram_length": 0}, "`min_ngram_length` must be"),
        ({"subwords": True, "min_ngram_length": 5, "max_ngram_length": 4}, "exceeds `max_ngram_length=4`"),
        ({"subwords": "yes"}, "`subwords` must be True or False"),
    ],
)
def test_invalid_option_raises_before_corpus_is_read(options, message):
    with pytest.raises(SettingsError, match=message):
        gk.train(fail_if_read(), **options)


def test_integer_keys_raise_before_counting(monkeypatch):
    monkeypatch.setattr("glovekit.pipeline.count_cooccurrences", lambda *_: pytest.fail("counting began"))
    with pytest.raises(SettingsError, match="integer key"):
        gk.train([[1, 2, 3]] * 9, subwords=True)


def test_memory_budget_includes_ngrams(monkeypatch):
    counts = gk.count(generate_zipf_documents(60_000, 20_000), min_count=1)
    options = {"objective": "pmi", "dim": 100, "epochs": 1, "memory": "32MB"}
    gk.fit(counts, **options)
    monkeypatch.setattr(loop.TrainingRun, "__init__", lambda *_: pytest.fail("training began"))
    with pytest.raises(TooLargeError, match="set `memory="):
        gk.fit(counts, subwords=True, **options)
