"""`fit` and `train` on the CPU: inputs, results and the epoch loop. test_backends.py covers every back end."""

import re
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glovekit as gk
from glovekit.errors import DivergenceError, MatrixError, SettingsError
from support.corpora import generate_zipf_documents
from support.processes import run_process
from support.training_reference import compute_exact_loss, compute_half_cost


def test_result_exposes_all_parameters_and_losses(topic_counts, topic_vectors):
    vectors, word_count = topic_vectors, len(topic_counts.words)
    assert vectors.word_vectors.shape == vectors.context_vectors.shape == (word_count, 16)
    assert vectors.word_biases.shape == vectors.context_biases.shape == (word_count,)
    assert vectors.matrix.dtype == np.float32
    assert np.array_equal(vectors.matrix, vectors.word_vectors + vectors.context_vectors)
    assert len(vectors.losses) == vectors.settings["epochs"]


def test_train_accepts_more_threads_than_tiles():
    vectors = gk.train(["a b a b"], dim=2, threads=16)
    assert vectors.matrix.shape == (2, 2)
    assert np.isfinite(vectors.matrix).all()


@pytest.mark.parametrize("seed", range(5))
def test_fit_converges_on_small_dense_matrix(seed):
    X = np.random.default_rng(seed).integers(1, 10, (5, 5))
    vectors = gk.fit(X)
    zeros = np.zeros((5, 1))
    zero_model_loss = compute_half_cost(X, zeros, zeros, zeros, zeros, vectors.settings["x_max"]) / 25
    assert compute_exact_loss(X, vectors) < 0.01 * zero_model_loss
    assert vectors.words == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_vectors_are_independent_of_matrix_scale(topic_counts, topic_vectors, scale):
    vectors = gk.fit(topic_counts.to_scipy() * scale, dim=16)
    assert vectors.matrix == pytest.approx(topic_vectors.matrix, abs=0.02)


@pytest.mark.parametrize("learning_rate", [3, 1e6, 1e300])
@pytest.mark.parametrize("epochs", [1, 10])
def test_large_learning_rate_converges_or_raises_divergence_error(large_counts, learning_rate, epochs):
    default_loss = gk.fit(large_counts, dim=20, epochs=epochs).loss
    try:
        assert gk.fit(large_counts, dim=20, epochs=epochs, learning_rate=learning_rate).loss < 2 * default_loss
    except DivergenceError as error:
        assert re.search(r"epoch \d+.*learning_rate", str(error))


def test_saved_model_is_identical_for_any_thread_count_and_hash_seed(tmp_path):
    (tmp_path / "text").write_text("\n".join(generate_zipf_documents(400_000, 5000)))
    saved = []
    for threads, hash_seed in [(1, "1"), (2, "2"), (8, "1")]:
        model = tmp_path / f"model{threads}"
        options = "--seed", 7, "--dim", 20, "--epochs", 2, "--threads", threads
        command = sys.executable, "-m", "glovekit", "train", tmp_path / "text", "-o", model, *options
        assert run_process(*command, env={"PYTHONHASHSEED": hash_seed}).returncode == 0
        saved.append({file.name: file.read_bytes() for file in model.iterdir()})
    assert saved[0] == saved[1] == saved[2]


def test_training_does_not_change_global_random_state():
    before = np.random.get_state()  # noqa: NPY002
    gk.train(["a b c"], dim=2)
    gk.GloVe(n=2).fit(np.eye(3) + 1)
    after = np.random.get_state()  # noqa: NPY002
    assert np.array_equal(before[1], after[1])
    assert before[2:] == after[2:]


def test_tolerance_anneals_and_stops_early(topic_counts):
    full = gk.fit(topic_counts, dim=4, epochs=500)
    early = gk.fit(topic_counts, dim=4, epochs=500, tolerance=0.01)
    converged_epoch = next(
        number for number, (previous, loss) in enumerate(pairwise(full.losses), 2) if loss > 0.99 * previous
    )
    assert early.losses[:converged_epoch] == full.losses[:converged_epoch]
    assert converged_epoch < len(early.losses) < 250
    assert early.loss < early.losses[converged_epoch - 1]


@pytest.mark.parametrize("layout", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array, sparse.lil_array])
@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32])
def test_sparse_and_dense_inputs_give_identical_vectors(layout, dtype):
    X = np.array([[0, 7, 1], [3, 0, 2], [1, 100, 5]], dtype)
    assert gk.fit(layout(X), dim=3, epochs=5).matrix.tobytes() == gk.fit(X.tolist(), dim=3, epochs=5).matrix.tobytes()


def test_duplicates_are_summed_and_stored_zeros_dropped():
    X = sparse.coo_array((np.array([100, 100, 3, 0], np.int8), ([0, 0, 1, 1], [1, 1, 0, 1])), shape=(2, 2))
    assert gk.fit(X, dim=2).matrix.tobytes() == gk.fit([[0, 200], [3, 0]], dim=2).matrix.tobytes()
    assert X.data.tolist() == [100, 100, 3, 0]


@pytest.mark.parametrize("fit", [gk.fit, lambda X: gk.GloVe().fit(X)])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, -2], [3, 4]], "-2.0 at row 0, column 1"),
        ([[1, 2], [np.nan, 4]], "nan at row 1, column 0"),
        (sparse.csr_array([[1, np.inf], [0, 1]]), "inf"),
        (sparse.coo_array(([5, -1], ([0, 0], [1, 1])), shape=(2, 2)), "negative"),
        (np.ones((2, 3)), "square"),
        (np.ones(4), "square"),
        (np.zeros((2, 2)), "no non-?zero"),
        ([[1, 2], [3]], "same length"),
        (["a b", "c d"], "real numbers"),
        (np.eye(2) * 1j, "real numbers"),
    ],
)
def test_invalid_matrix_raises_matrix_error(fit, X, message):
    with pytest.raises(MatrixError, match=message):
        fit(X)


@pytest.mark.parametrize(("words", "message"), [(["a"], "1 words? for 2 rows"), (["a", "a"], "'a'"), ("ab", "list")])
def test_invalid_words_raise_settings_error(words, message):
    with pytest.raises(SettingsError, match=message):
        gk.fit(np.ones((2, 2)), words=words)


def test_words_accepts_mapping_to_rows():
    assert gk.fit(np.ones((2, 2)), words={"b": 1, "a": 0}).words == ["a", "b"]


def test_memory_of_sparse_matrix_is_not_quadratic_in_row_count():
    program = """
import numpy as np, glovekit as gk, tracemalloc
from scipy import sparse
rng = np.random.default_rng(0)
X = sparse.coo_array((rng.integers(1, 9, 1000), rng.integers(0, 200_000, (2, 1000))), shape=(200_000, 200_000))
gk.fit([[1, 2], [3, 4]], dim=10)
gk.GloVe(n=10).fit([[1, 2], [3, 4]])
tracemalloc.start()
for matrix in (X, X.tocsr().astype("float32"), X.tocsc().astype("uint8")):
    vectors = gk.fit(matrix, dim=10)
    assert vectors.loss < vectors.losses[0] / 10
gk.GloVe(n=10, max_iter=2).fit(X)
print(tracemalloc.get_traced_memory()[1])
"""
    process = run_process(sys.executable, "-c", program)
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) < 300e6


@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_tolerance_does_not_stop_during_warm_up(objective):
    vectors = gk.fit(np.random.default_rng(0).integers(1, 10, (5, 5)), dim=8, tolerance=0.01, objective=objective)
    assert vectors.loss < 0.8 * vectors.losses[0]


def test_dataframe_labels_become_words():
    frame = pd.DataFrame([[1, 2], [2, 5]], index=["b", "a"], columns=["b", "a"])
    model = gk.GloVe(n=2)
    model.fit(frame)
    assert gk.fit(frame).words == model.vectors.words == ["b", "a"]
    with pytest.raises(MatrixError, match="same labels"):
        gk.fit(frame.sort_index())


@pytest.mark.parametrize("options", [{"x_max": 1e300}, {"words": 5}, {"output": 5}, {"temp_dir": 5}])
def test_invalid_option_raises_settings_error(options):
    with pytest.raises(SettingsError):
        gk.fit([[1, 2], [2, 5]], objective="pmi", **options)
