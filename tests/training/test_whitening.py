import numpy as np
import pytest
from scipy import stats

import glovekit as gk
from glovekit.training.whitening import whiten_parameters
from glovekit.vectors.parameters import Parameters
from support.corpora import generate_topic_documents
from support.training_reference import compute_exact_loss


@pytest.mark.parametrize("exponent", [0, 0.32, 1])
def test_whitening_preserves_predictions_and_rescales_each_direction(exponent):
    rng, row_count = np.random.default_rng(0), 5000
    row_sums, signs, variances = rng.uniform(1, 9, row_count), np.array([1, 1, 1, -1]), np.array([9, 4, 1, 2])
    weights = row_sums / row_sums.sum()
    # The columns are centered and orthonormal under the weights.
    basis = np.linalg.qr(np.c_[np.ones(row_count), rng.normal(size=(row_count, 4))] * weights[:, None] ** 0.5)[0][:, 1:]
    table = basis / weights[:, None] ** 0.5 * variances**0.5 + rng.normal(size=4)
    rotation, biases = stats.ortho_group.rvs(4, random_state=0), rng.normal(size=row_count)
    parameters = Parameters(*map(np.float32, (table @ rotation, table * signs @ rotation, biases, biases)))

    def compute_predictions():
        w, c, bw, bc = (array[::50] for array in parameters)
        return w @ c.T + bw[:, None] + bc

    expected = compute_predictions()
    whiten_parameters(parameters, row_sums, exponent)
    assert compute_predictions() == pytest.approx(expected, abs=1e-3)
    vectors = parameters.word_vectors + parameters.context_vectors
    assert weights @ vectors == pytest.approx(0, abs=1e-3)
    scales = 2 * ((1 + variances / 4) / (1 + 9 / 4)) ** -exponent * [1, 1, 1, 0.9]
    eigenvalues = np.linalg.eigvalsh((vectors * weights[:, None]).T @ vectors)
    assert eigenvalues == pytest.approx(np.sort(variances * scales**2), rel=1e-2)


def test_reported_loss_is_that_of_whitened_parameters():
    counts = gk.count(generate_topic_documents())
    vectors = gk.fit(counts, objective="pmi", dim=4)
    assert vectors.loss == pytest.approx(compute_exact_loss(counts.to_scipy().toarray(), vectors), rel=1e-4)
    assert vectors.losses[-1] == pytest.approx(vectors.loss, rel=0.05)
