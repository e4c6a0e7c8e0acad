"""Sentence embeddings."""

import numpy as np
import pytest

import glovekit as gk
from support.word_vectors import make_vectors


def test_embed_tokenizes_like_the_corpus(topic_vectors):
    expected = (2 * topic_vectors["frog"] + topic_vectors["the"]) / 3
    np.testing.assert_allclose(topic_vectors.embed("The FROG, frog; xyzzy!"), expected, atol=1e-6)
    np.testing.assert_allclose(topic_vectors.embed(["the", "frog", "frog"]), expected, atol=1e-6)
    case_sensitive = gk.WordVectors(["A,", "a"], np.eye(2), settings={"tokenizer": "whitespace"})
    assert case_sensitive.embed("A, b").tolist() == [1, 0]


def test_embed_tokenizes_by_script_without_a_saved_tokenizer():
    assert make_vectors(frog=[1, 0], toad=[0, 1]).embed("Frog, toad.").tolist() == [0.5, 0.5]
    assert make_vectors(喜欢=[1, 0], 北京=[0, 1]).embed("我喜欢北京").tolist() == [0.5, 0.5]


def test_embed_with_frequency_pooling_applies_sif_weights():
    vectors = gk.WordVectors(["the", "frog"], np.eye(2), word_counts=np.array([999, 1]))
    weights = np.array([2 * 0.001 / (0.001 + 0.999), 0.001 / (0.001 + 0.001)])
    np.testing.assert_allclose(vectors.embed("the frog the", pooling="frequency"), weights / weights.sum(), rtol=1e-6)
    first, second = make_vectors(the=[1, 0], frog=[0, 1]).embed("the frog", pooling="frequency")
    assert second / first == pytest.approx((0.001 + 1 / 13.476) / (0.001 + 1 / 13.476 / 2))


def test_embed_warns_about_texts_without_known_words(topic_vectors):
    with pytest.warns(gk.GlovekitWarning, match=r"2 of 3 texts \(the first at index 1\)") as caught:
        matrix = topic_vectors.embed_batch(iter(["frog", "xyzzy", ""]))
    assert matrix.any(axis=1).tolist() == [True, False, False]
    assert caught[0].filename == __file__
