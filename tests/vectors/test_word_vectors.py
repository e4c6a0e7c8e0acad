"""Construction, argument validation and word lookup of WordVectors."""

import json
import pickle

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import QueryError, SettingsError, UnknownWordError
from support.peers import get_keyed_vectors_class
from support.word_vectors import make_random_vectors, make_vectors


@pytest.fixture(scope="module")
def vectors():
    return make_random_vectors()


def test_empty_batches_return_empty_results(vectors):
    assert vectors.most_similar_batch([]) == vectors.analogy_batch([]) == []
    assert vectors.similarity_batch([]).shape == (0,)
    assert vectors.embed_batch([]).shape == vectors.embedding_matrix([]).matrix.shape == (0, 12)


@pytest.mark.parametrize(
    ("run_query", "error_type", "message"),
    [
        (lambda v: v.most_similar([]), QueryError, "empty"),
        (lambda v: v.most_similar("w1", minus="w1"), QueryError, "cancel out"),
        (lambda v: v.most_similar_batch(["w1", []]), QueryError, "index 1"),
        (lambda v: v.most_similar("w1", 0), SettingsError, "`k` must be"),
        (lambda v: v.most_similar(np.ones(5)), QueryError, "length 5"),
        (lambda v: v.most_similar(np.zeros(12)), QueryError, "all zeros"),
        (lambda v: v.most_similar(v.matrix[:2]), QueryError, "most_similar_batch"),
        (lambda v: v.most_similar(None), QueryError, "string or an integer"),
        (lambda v: v.most_similar(["w1", 0.5]), QueryError, "string or an integer"),
        (lambda v: v.most_similar_batch("w1"), QueryError, "Put it in a list"),
        (lambda v: v.most_similar_batch(["w1", "w2"], minus=["w3"]), QueryError, "one for each"),
        (lambda v: v.analogy("w1", "w2", "w3", method="mul"), SettingsError, "3cosadd, 3cosmul"),
        (lambda v: v.analogy_batch(["w1", "w2", "w3"]), QueryError, "must have 3 words"),
        (lambda v: v.similarity_batch([("w1", "w2", "w3")]), QueryError, "must have 2 words"),
        (lambda v: v.embedding_matrix({"w1", "w2"}), QueryError, "no order"),
        (lambda v: v.embed_batch("w1 w2"), QueryError, "Put it in a list"),
        (lambda v: v.embed_batch(["w1", float("nan")]), QueryError, "index 1 is nan"),
        (lambda v: v.embed("w1", pooling="max"), SettingsError, "mean, frequency"),
    ],
)
def test_invalid_query_raises_error_with_cause(vectors, run_query, error_type, message):
    with pytest.raises(error_type, match=message):
        run_query(vectors)


def test_unknown_word_raises_key_error_with_suggestions(topic_vectors):
    with pytest.raises(KeyError, match=r"'violen' is not in the vocabulary. Did you mean 'violin'"):
        topic_vectors.most_similar("violen")
    with pytest.raises(UnknownWordError, match="Did you mean 'frog'"):
        make_vectors(frog=[1.0], Toad=[1.0])["FROG"]
    with pytest.raises(UnknownWordError, match="Did you mean 'frog'"):
        make_vectors(forgo=[1.0], fargo=[1.0], forgot=[1.0], frog=[1.0])["frgo"]


def test_find_tries_exact_key_before_normalized_form():
    vectors = gk.WordVectors(["apple", "Apple", "café", "北京大学"], np.eye(4), settings={"tokenizer": "chinese"})
    assert [vectors.find(word) for word in ("Apple", "APPLE", "Cafe\u0301", "北京大学", "北京")] == [1, 0, 2, 3, None]


def test_integers_are_keys_not_row_indices(cli):
    vectors = gk.WordVectors([30, 0, 20], np.array([[1, 0], [0, 1], [1, 0.1]]))
    assert vectors.most_similar(30, 1)[0].word == 20
    assert vectors.most_similar(np.array([30, 20]))[0].word == 0
    assert vectors.embedding_matrix([0, 1]).matrix.tolist() == [[0, 1], [0, 0]]
    with pytest.raises(UnknownWordError, match=r"^1 is not"):
        vectors.most_similar(np.int64(1))
    vectors.save("items")
    assert json.loads(cli("similar", "items", 30, "--json").out)[0]["word"] == 20


def test_embedding_matrix_follows_the_order_of_words():
    vectors = make_vectors(a=[1, 2], b=[5, 6])
    matrix, mask = vectors.embedding_matrix(["b", "missing", "a"])
    assert (matrix.tolist(), mask.tolist()) == ([[5, 6], [0, 0], [1, 2]], [True, False, True])
    assert matrix.dtype == np.float32
    assert matrix.flags.writeable
    assert matrix.flags.c_contiguous
    # Tokenizers provide a dict, which often reserves row 0 for padding.
    assert vectors.embedding_matrix({"a": 2, "b": 1}).matrix.tolist() == [[0, 0], [5, 6], [1, 2]]


def test_pickled_vectors_return_the_same_neighbors(topic_vectors):
    expected = topic_vectors.most_similar("FROG")
    assert pickle.loads(pickle.dumps(topic_vectors)).most_similar("FROG") == expected


def test_gensim_loads_binary_export(vectors, tmp_path):
    vectors.export(tmp_path / "v.bin", format="word2vec-binary")
    assert np.array_equal(
        get_keyed_vectors_class().load_word2vec_format(tmp_path / "v.bin", binary=True).vectors, vectors.matrix
    )


@pytest.mark.parametrize(
    ("words", "shape", "message"),
    [
        (["a", "b", "c"], (2, 2), "3 words for 2 rows"),
        (["a"], (2, 2), "for 2 rows"),
        (["a", "b"], (2,), "a row for each word"),
        (["a", "a", "b"], (3, 2), "'a' labels several rows"),
    ],
)
def test_constructor_rejects_words_that_do_not_match_the_rows(words, shape, message):
    with pytest.raises(SettingsError, match=message):
        gk.WordVectors(words, np.ones(shape)).most_similar("a")


def test_constructor_accepts_an_array_of_words(tmp_path):
    gk.WordVectors(np.array(["a", "b"]), np.eye(2)).save(tmp_path / "model")
    assert gk.load(tmp_path / "model").most_similar("a", minus=None) == [("b", 0)]
