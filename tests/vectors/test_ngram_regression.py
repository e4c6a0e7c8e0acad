from collections import Counter

import numpy as np
import pytest

from glovekit.vectors.ngram_regression import NgramRegression
from glovekit.vectors.ngrams import NgramLengths
from support.subwords import build_design_matrix, compute_fnv_hash, list_ngrams, make_inflected_vectors, solve_ridge

LENGTHS = NgramLengths(3, 6)
WORDS = [*make_inflected_vectors().words, "aaaaaa", "aaaa", "", "qzx"]


def fit_ngram_vectors(dim, threads, *pass_counts, ridge=0.5):
    targets = np.random.default_rng(0).normal(size=(len(WORDS), dim)).astype(np.float32)
    regression = NgramRegression(WORDS, LENGTHS, threads)
    ngram_vectors = np.zeros((len(regression.hashes), dim), np.float32)
    predictions = [regression.refine_vectors(ngram_vectors, targets, ridge, count) for count in pass_counts]
    return build_design_matrix(WORDS, LENGTHS, regression.hashes), targets, ngram_vectors, predictions[-1]


def test_columns_are_the_ngrams_of_two_or_more_words_by_ascending_hash():
    word_counts = Counter(ngram for word in WORDS for ngram in set(list_ngrams(word, *LENGTHS)))
    expected = sorted(compute_fnv_hash(ngram) for ngram, count in word_counts.items() if count > 1)
    assert NgramRegression(WORDS, LENGTHS, 1).hashes.tolist() == expected


@pytest.mark.parametrize("ridge", [0.15, 1.0])
def test_passes_converge_to_the_exact_ridge_solution(ridge):
    design_matrix, targets, ngram_vectors, predictions = fit_ngram_vectors(5, 1, 1000, ridge=ridge)
    assert ngram_vectors == pytest.approx(solve_ridge(design_matrix, targets, ridge), abs=1e-4)
    assert predictions == pytest.approx(design_matrix @ ngram_vectors, abs=1e-4)


def test_later_call_continues_from_the_previous_vectors():
    assert fit_ngram_vectors(5, 1, 1, 2)[2] == pytest.approx(fit_ngram_vectors(5, 1, 3)[2], abs=1e-5)


@pytest.mark.parametrize("dim", [1, 17, 100, 300])
def test_thread_count_does_not_change_the_bytes(dim):
    results = [fit_ngram_vectors(dim, threads, 2, 2)[2:] for threads in (1, 2, 3, 7)]
    assert len({ngram_vectors.tobytes() + predictions.tobytes() for ngram_vectors, predictions in results}) == 1


def test_vocabulary_without_shared_ngrams_predicts_zeros():
    regression = NgramRegression(["ab", "cd"], LENGTHS, 2)
    assert not regression.refine_vectors(np.zeros((0, 3), np.float32), np.ones((2, 3), np.float32), 1.0, 2).any()
