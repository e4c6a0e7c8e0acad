import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import SettingsError
from glovekit.vectors.ngram_regression import NgramRegression
from glovekit.vectors.ngrams import NgramLengths
from glovekit.vectors.search import normalize_rows
from glovekit.vectors.subword_fitting import attach_subwords, choose_ngram_lengths
from support.subwords import build_design_matrix, make_inflected_vectors, solve_ridge

LENGTHS = NgramLengths(3, 6)


def fit_subwords(vectors, blend_weights=None):
    return attach_subwords(vectors, NgramRegression(vectors.words, LENGTHS, 1), LENGTHS, blend_weights)


def test_table_approximates_the_ridge_solution_for_the_unit_vectors():
    vectors = make_inflected_vectors()
    table = fit_subwords(vectors).subwords
    design_matrix = build_design_matrix(vectors.words, LENGTHS, table.hashes)
    expected = design_matrix @ solve_ridge(design_matrix, normalize_rows(vectors.matrix), 1)
    assert design_matrix @ table.matrix == pytest.approx(expected, abs=0.03)


def test_blend_adds_the_weighted_prediction_and_preserves_norms_and_zero_rows():
    vectors = make_inflected_vectors()
    vectors = gk.WordVectors(vectors.words, vectors.matrix * (np.arange(len(vectors)) != 3)[:, None])
    weights = np.linspace(0, 2, len(vectors))
    blended = fit_subwords(vectors, weights)
    predictions = build_design_matrix(vectors.words, LENGTHS, blended.subwords.hashes) @ blended.subwords.matrix
    directions = normalize_rows(normalize_rows(vectors.matrix) + weights[:, None] * predictions)
    assert blended.matrix == pytest.approx(directions * np.linalg.norm(vectors.matrix, axis=1)[:, None], abs=1e-5)
    assert not blended.matrix[3].any()


def test_blend_preserves_the_trained_parameters(topic_vectors):
    blended = fit_subwords(topic_vectors, np.ones(len(topic_vectors)))
    assert np.array_equal(blended.word_vectors + blended.context_vectors, topic_vectors.matrix)
    assert not np.array_equal(blended.matrix, topic_vectors.matrix)


def test_norm_is_that_of_the_least_frequent_words():
    assert 2 < fit_subwords(make_inflected_vectors()).subwords.norm < 2.5
    assert 8.5 < fit_subwords(make_inflected_vectors(word_counts=np.arange(48))).subwords.norm < 9


@pytest.mark.parametrize(
    ("words", "arguments", "expected"),
    [
        (["frog"], (None, None), (3, 5)),
        (["frog"], (2, None), (2, 5)),
        (["北京", "的", "dna"], (None, None), (1, 2)),
        (["北京"], (None, 3), (1, 3)),
    ],
)
def test_default_lengths_depend_on_the_script(words, arguments, expected):
    assert choose_ngram_lengths(words, *arguments) == expected


@pytest.mark.parametrize(
    ("words", "arguments", "message"),
    [
        (["frog"], (5, 4), "`min_ngram_length=5` exceeds `max_ngram_length=4`"),
        (["北京"], (3, None), "use 1 to 2"),
        (["frog"], (0, None), "`min_ngram_length` must be"),
        (["frog", 0], (None, None), "integer key 0"),
    ],
)
def test_invalid_lengths_and_integer_keys_raise_settings_error(words, arguments, message):
    with pytest.raises(SettingsError, match=message):
        choose_ngram_lengths(words, *arguments)
