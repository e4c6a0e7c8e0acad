"""Inherited options, argument validation and ownership of arguments in the public API."""

import gc
import inspect
import pickle

import numpy as np
import pytest
from scipy import sparse

import glovekit as gk
from glovekit.errors import QueryError, SettingsError
from glovekit.training.tiling import Tiles
from support.corpora import generate_topic_documents

OLD_DOCUMENTS = [*generate_topic_documents(90), *["the New York frog"] * 9]
NEW_DOCUMENTS = ["the New York toad frog", "Los Angeles"] * 6


@pytest.fixture(scope="module")
def initial_model():
    options = {"objective": "pmi", "tokenizer": "whitespace", "phrases": True, "stop_words": ["the"]}
    return gk.train(OLD_DOCUMENTS, dim=4, epochs=3, min_count=2, **options)


def test_train_inherits_objective_and_text_settings_of_init(cli, tmp_path, initial_model):
    initial_model.save(tmp_path / "old")
    (tmp_path / "new.txt").write_text("\n".join(NEW_DOCUMENTS))
    assert cli("train", "new.txt", "--init", "old", "-o", "new").status == 0
    for tuned in (gk.train(NEW_DOCUMENTS, init=initial_model), gk.load(tmp_path / "new")):
        assert sorted(tuned.words) == ["Angeles", "Los", "New_York", "frog", "toad"]
        for key in ("objective", "tokenizer", "phrases", "stop_words"):
            assert tuned.settings[key] == initial_model.settings[key]
        assert tuned.settings["min_count"] == 1
        assert tuned.settings["epochs"] > 3
    assert gk.fit(gk.count(NEW_DOCUMENTS), init=initial_model).settings["objective"] == "pmi"
    stability = gk.stability(NEW_DOCUMENTS, init=initial_model, words=["New_York"], samples=2, epochs=2)
    assert stability.settings["objective"] == "pmi"


def test_explicit_options_override_those_of_init(cli, tmp_path, initial_model):
    initial_model.save(tmp_path / "old")
    (tmp_path / "new.txt").write_text("\n".join(NEW_DOCUMENTS))
    flags = "--objective", "glove", "--tokenizer", "words", "--phrases=false", "--stop-words", "none"
    assert cli("train", "new.txt", "--init", "old", "-o", "new", *flags).status == 0
    options = {"objective": "glove", "tokenizer": "words", "phrases": False, "stop_words": []}
    for tuned in (gk.train(NEW_DOCUMENTS, init=initial_model, **options), gk.load(tmp_path / "new")):
        assert sorted(tuned.words) == ["angeles", "frog", "los", "new", "the", "toad", "york"]
        assert tuned.settings["objective"] == "glove"


@pytest.mark.parametrize("options", [{"objective": "pmi", "epochs": 2}, {"init": "model", "epochs": 2}])
def test_passing_signature_defaults_equals_omitting_them(initial_model, options):
    options = options | ({"init": initial_model} if "init" in options else {})
    parameters = inspect.signature(gk.train).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items() if name != "corpus"}
    assert defaults["alpha"] is None
    explicit, omitted = gk.train(NEW_DOCUMENTS, **defaults | options), gk.train(NEW_DOCUMENTS, **options)
    assert (explicit.settings, explicit.matrix.tobytes()) == (omitted.settings, omitted.matrix.tobytes())


def test_retained_epoch_holds_no_training_state_and_rejects_late_access(topic_counts):
    def count_tiles():
        gc.collect()
        # isinstance raises ReferenceError on a dead weak proxy.
        return sum(issubclass(type(instance), Tiles) for instance in gc.get_objects())

    history, initial_count = [], count_tiles()
    gk.fit(topic_counts, dim=4, epochs=2, on_epoch=history.append)
    assert count_tiles() <= initial_count
    with pytest.raises(QueryError, match="epoch 1 are no longer available"):
        history[0].vectors()


@pytest.mark.parametrize("fit", [lambda X: gk.fit(X, dim=2, epochs=1), lambda X: gk.GloVe(2, max_iter=0).fit(X)])
@pytest.mark.parametrize("shape", ["upper", "lower", "reordered"])
def test_triangular_matrix_issues_warning(topic_counts, fit, shape):
    upper = sparse.triu(topic_counts.to_scipy(), k=1, format="csr")
    order = np.random.default_rng(0).permutation(upper.shape[0])
    matrix = {"upper": upper, "lower": upper.T.toarray(), "reordered": upper[order][:, order]}[shape]
    with pytest.warns(gk.GlovekitWarning, match=r"triangular.*X \+ X\.T"):
        fit(matrix)
    fit(matrix + matrix.T)
    fit(gk.count(generate_topic_documents(), context="right").to_scipy())


@pytest.mark.parametrize(
    ("words", "matrix", "options"),
    [
        (["a", "a"], np.eye(2), {}),
        (["a", 1.5], np.eye(2), {}),
        (["a"], np.eye(2), {}),
        (["a", "b"], [[1.0], [1.0, 2.0]], {}),
        (["a", "b"], np.eye(2) * 1j, {}),
        (["a", "b"], np.eye(2), {"word_counts": [1]}),
        (["a", "b"], np.eye(2), {"word_counts": [1, -1]}),
    ],
)
def test_word_vectors_are_validated_at_construction(words, matrix, options):
    with pytest.raises(SettingsError):
        gk.WordVectors(words, matrix, **options)


def test_numpy_keys_are_saved_as_plain_values(tmp_path):
    gk.WordVectors([np.int64(7), np.str_("a")], np.eye(2), word_counts=[3, 2]).save(tmp_path)
    assert gk.load(tmp_path).words == [7, "a"]


def test_word_vectors_copy_mutable_arguments():
    words, matrix = ["a", "b", "c"], np.array([[1, 0], [1, 0.1], [0, 1]], np.float32)
    read_only_view = matrix.view()
    read_only_view.flags.writeable = False
    vectors = gk.WordVectors(words, read_only_view)
    matrix[1], words[1] = [-1, 0], "changed"
    assert (vectors.most_similar("a", 1)[0].word, vectors["b"][0]) == ("b", 1)
    assert not pickle.loads(pickle.dumps(vectors)).matrix.flags.writeable


def test_read_only_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "matrix.npy", np.eye(2, dtype=np.float32))
    mapped = np.load(tmp_path / "matrix.npy", mmap_mode="r")
    assert np.shares_memory(gk.WordVectors(["a", "b"], mapped).matrix, mapped)


def test_inherited_words_tokenizer_detects_chinese(topic_vectors):
    assert "北京" in gk.train(["frog 我喜欢北京的秋天，北京是中国的首都。"], init=topic_vectors).words
    assert gk.train([["frog", "toad"]], init=topic_vectors).settings["tokenizer"] == "words"


def test_inherited_phrase_outside_vocabulary_is_not_joined(initial_model):
    tuned = gk.train(["New York frog"], vocabulary=["New", "York", "frog"], init=initial_model)
    assert tuned.word_counts.tolist() == [1, 1, 1]


def test_model_keeps_custom_settings_and_fractional_counts(tmp_path):
    settings = {"window": 0, "tokenizer": None, "epochs": 2.0}
    gk.WordVectors(["a", "b"], np.eye(2), settings=settings, word_counts=[0.5, 0.25]).save(tmp_path)
    assert (gk.load(tmp_path).settings, gk.load(tmp_path).word_counts.tolist()) == (settings, [0.5, 0.25])
