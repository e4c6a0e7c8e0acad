"""GloveVectorizer."""

import inspect
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import glovekit as gk
from glovekit.errors import CorpusError, SettingsError, UnknownOptionError
from glovekit.sklearn import GloveVectorizer
from support.corpora import generate_topic_documents
from support.processes import run_process

TEXTS = generate_topic_documents(150)
LABELS = np.arange(150) % 3
FAST_OPTIONS = {"dim": 8, "epochs": 30}


def test_fit_transform_averages_the_vectors_of_train():
    model = gk.train(TEXTS, window=3, **FAST_OPTIONS)
    expected = [np.mean([model[word] for word in text.split()], axis=0) for text in TEXTS]
    tokens = [text.split() for text in TEXTS]
    for texts in (TEXTS, iter(TEXTS), np.array(TEXTS), pd.Series(TEXTS), tokens, map(iter, tokens), np.array(tokens)):
        np.testing.assert_allclose(GloveVectorizer(window=3, **FAST_OPTIONS).fit_transform(texts), expected, atol=1e-6)


def test_grid_search_tunes_the_vectorizer_in_a_pipeline():
    pipeline = make_pipeline(GloveVectorizer(epochs=30), LogisticRegression())
    grid = {"glovevectorizer__dim": np.array([1, 8]), "glovevectorizer__pooling": ["mean", "frequency"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.best_estimator_[0].vectors_.dim == 8
    assert search.score(generate_topic_documents(30, seed=1), LABELS[:30]) == 1
    assert pickle.loads(pickle.dumps(search)).predict(["A frog!", "Iron and gold"]).tolist() == [0, 1]


def test_every_option_of_train_is_a_parameter():
    options = set(inspect.signature(gk.train).parameters) - {"corpus", "cluster", "output", "overwrite", "resume"}
    assert set(GloveVectorizer().get_params()) == options - {"on_epoch"} | {"model", "pooling"}
    assert repr(GloveVectorizer(dim=5)) == "GloveVectorizer(dim=5)"


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_mixin_order,
    ],
)
def test_vectorizer_passes_estimator_checks(check):
    check("GloveVectorizer", GloveVectorizer())


def test_clones_reference_the_pretrained_model_without_modifying_it(topic_vectors, tmp_path):
    fitted = GloveVectorizer(topic_vectors, pooling="frequency").fit(["unrelated"])
    cloned = clone(fitted)
    assert cloned.model is fitted.model is topic_vectors
    with pytest.raises(NotFittedError):
        cloned.transform(TEXTS)
    expected = topic_vectors.embed_batch(TEXTS, pooling="frequency")
    assert np.array_equal(cloned.fit_transform(TEXTS), expected)
    topic_vectors.save(tmp_path / "model")
    assert np.array_equal(cloned.set_params(model=tmp_path / "model").fit_transform(TEXTS), expected)


def test_column_transformer_returns_named_features(topic_vectors):
    table = pd.DataFrame({"text": TEXTS, "size": 1.0}, index=range(100, 250))
    columns = ColumnTransformer([("words", GloveVectorizer(topic_vectors), "text")], remainder="passthrough")
    features = columns.set_output(transform="pandas").fit_transform(table)
    assert list(features.columns[-2:]) == ["words__glovevectorizer15", "remainder__size"]
    assert features.index.equals(table.index)


@pytest.mark.parametrize(
    ("texts", "options", "error_type", "message"),
    [
        ("frog toad", {}, CorpusError, "list of texts, not one str"),
        (pd.DataFrame({"text": TEXTS}), {}, CorpusError, "one column"),
        (np.array(TEXTS)[:, None], {}, CorpusError, "one column"),
        (pd.Series(["frog toad", None]), {}, CorpusError, "index 1"),
        (TEXTS, {"dim": 0}, SettingsError, "`dim` must be"),
        (TEXTS, {"dims": 5}, UnknownOptionError, "Did you mean 'dim'"),
        (TEXTS, {"pooling": "max"}, SettingsError, "`pooling` must be"),
        (TEXTS, {"model": "some.txt", "dim": 5}, SettingsError, "`dim` has no effect"),
        (TEXTS, {"model": "some.txt", "vocabulary": np.array(["a", "b"])}, SettingsError, "`vocabulary` has no effect"),
    ],
)
def test_invalid_input_raises_error_with_cause(texts, options, error_type, message):
    with pytest.raises(error_type, match=message):
        GloveVectorizer(**options).fit(texts)


def test_import_without_scikit_learn_raises_error_with_install_command():
    process = run_process(sys.executable, "-c", "import sys; sys.modules['sklearn'] = None; import glovekit.sklearn")
    expected = b"MissingExtraError: GloveVectorizer requires scikit-learn. In the glovekit checkout, run: pip install"
    assert expected + b' ".[sklearn]"' in process.stderr


def test_clone_fine_tunes_from_the_same_init(topic_vectors):
    cloned = clone(GloveVectorizer(init=topic_vectors, anchor=1e4, epochs=30))
    assert cloned.init is topic_vectors
    assert cloned.fit(TEXTS).vectors_.similarity("frog", topic_vectors["frog"]) > 0.99
