"""Mean contexts and the fitted transform, compared with reference implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import glovekit as gk
from glovekit.analysis.a_la_carte import Transform
from glovekit.io import spill
from support.corpora import generate_topic_documents


def compute_reference_context(model, documents, phrase, window):
    """Return the mean vector around `phrase` with weights 1/d, and the number of occurrences that have a context."""
    vector_sum, weight_sum, occurrence_count = np.zeros(model.dim), 0, 0
    for tokens in documents:
        for start in range(len(tokens)):
            stop, previous_weight_sum = start + len(phrase), weight_sum
            if tokens[start:stop] == phrase:
                for side in (tokens[:start][::-1], tokens[stop:]):
                    for distance, word in enumerate(side[:window], 1):
                        if word in model and [word] != phrase and model[word].any():
                            vector_sum, weight_sum = vector_sum + model[word] / distance, weight_sum + 1 / distance
            occurrence_count += weight_sum > previous_weight_sum
    return vector_sum / (weight_sum or 1), occurrence_count


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "c", "zero", "x", "y"]), max_size=14), max_size=5),
    st.integers(1, 6),
    st.integers(1, 20),
)
def test_mean_contexts_match_reference_for_any_chunk_length(documents, window, chunk_length):
    matrix = np.random.default_rng(0).normal(size=(4, 3)) * [[1], [1], [1], [0]]
    model = gk.WordVectors(["a", "b", "c", "zero"], matrix, settings={"window": window})
    documents = [*documents, ["b", "x", "y", "x", "a", "c", "x", "b"], ["x", "b"], ["b", "x", "y", "c"]]
    phrases = ["x", "x y", "y x a", "a"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "CHUNK_LENGTH", chunk_length)
        result = gk.infer(model, phrases, documents, transform=Transform(np.eye(3), np.zeros(3), np.zeros(3)))
    for phrase in phrases:
        mean, count = compute_reference_context(model, documents, phrase.split(), window)
        np.testing.assert_allclose(result[phrase], mean, atol=1e-5)
        assert result.contexts[phrase] == count


def test_fitted_transform_matches_sklearn_ridge_and_can_be_reused(topic_vectors):
    model, corpus = topic_vectors, [line.split() for line in generate_topic_documents(120)]
    means = np.array([compute_reference_context(model, corpus, [word], 5)[0] for word in model])
    ridge = Ridge(alpha=1e-3 * len(means) * means.var(axis=0).mean()).fit(means, model.matrix)
    contexts = [line.replace("toad", "axolotl").split() for line in generate_topic_documents(90, seed=1)]
    expected = ridge.predict([compute_reference_context(model, contexts, ["axolotl"], 5)[0]])[0]
    result = gk.infer(model, "axolotl", contexts, corpus=corpus)
    np.testing.assert_allclose(result["axolotl"], expected, atol=1e-4)
    assert np.array_equal(
        gk.infer(model, "axolotl", contexts, transform=result.transform)["axolotl"], result["axolotl"]
    )
