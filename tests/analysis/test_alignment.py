import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import cosine
from scipy.stats import ortho_group
from sklearn.preprocessing import normalize

import glovekit as gk
from glovekit.errors import QueryError, SettingsError
from support.corpora import TOPICS, generate_topic_documents


def create_random_model(word_count=300, dim=8, seed=0):
    matrix = np.random.default_rng(seed).normal(size=(word_count, dim))
    return gk.WordVectors([f"w{index}" for index in range(word_count)], matrix)


def create_rotated_copy(model, moved_word=None, seed=1):
    """Return a rotated, reordered copy with 10 more words, in which `moved_word` has a new random vector."""
    rng = np.random.default_rng(seed)
    matrix = np.vstack([model.matrix, rng.normal(size=(10, model.dim))])
    if moved_word is not None:
        matrix[model.index(moved_word)] = rng.normal(size=model.dim)
    words, order = [*model.words, *(f"new{index}" for index in range(10))], rng.permutation(len(matrix))
    return gk.WordVectors([words[row] for row in order], matrix[order] @ ortho_group.rvs(model.dim, random_state=seed))


@given(st.integers(2, 12), st.integers(30, 200), st.integers(0, 1000))
def test_rotated_and_reordered_copy_aligns_exactly(dim, word_count, seed):
    model = create_random_model(word_count, dim, seed)
    result = gk.compare(model, create_rotated_copy(model, seed=seed))
    assert sorted(result.words) == sorted(model.words)
    assert len(result.aligned) == word_count + 10
    np.testing.assert_allclose(result.aligned.embedding_matrix(model.words).matrix, model.matrix, atol=1e-5)
    assert 0 <= result.distances.min() <= result.distances.max() < 1e-9


@pytest.mark.parametrize("moved_word", ["w0", "w150", "w299"])
def test_moved_word_ranks_first_and_rotation_matches_scipy(moved_word):
    model = create_random_model()
    rotated = create_rotated_copy(model, moved_word)
    result = gk.compare(model, rotated, k=3, neighbors=4)
    first, second, _ = result.changes
    assert first.word == moved_word
    assert first.distance == pytest.approx(cosine(model[moved_word], result.aligned[moved_word]), abs=1e-6)
    assert second.distance < 1e-3 < first.distance
    for neighbors, source in ((first.neighbors_a, model), (first.neighbors_b, rotated)):
        assert [word for word, _ in neighbors] == [word for word, _ in source.most_similar(moved_word, 4)]

    common_rows = rotated.embedding_matrix(model.words).matrix
    rotation, _ = orthogonal_procrustes(normalize(common_rows), normalize(model.matrix))
    np.testing.assert_allclose(result.aligned.embedding_matrix(model.words).matrix, common_rows @ rotation, atol=1e-5)


def test_real_changes_outrank_noise_of_rare_words():
    rng = np.random.default_rng(0)
    words, counts = [f"w{index}" for index in range(3000)], 100_000 // np.arange(1, 3001)
    true_matrix = rng.normal(size=(3000, 60))
    a, b = (true_matrix + rng.normal(size=true_matrix.shape) * np.sqrt(100 / counts)[:, None] for _ in range(2))
    moved_rows = [30, 60, 90, 120, 150]
    b[moved_rows] += 1.5 * rng.normal(size=(5, 60))
    result = gk.compare(*(gk.WordVectors(words, matrix, word_counts=counts) for matrix in (a, b)), k=8)
    assert np.argsort(-result.distances)[:100].min() > 500
    assert {change.word for change in result.changes} >= {words[row] for row in moved_rows}


def test_word_that_changes_topic_ranks_first(topic_vectors):
    documents = [line.replace("lead", "").replace("horn", "horn lead") for line in generate_topic_documents()]
    change = gk.compare(topic_vectors, gk.train(documents, dim=16, window=5), neighbors=3).changes[0]
    assert change.word == "lead"
    assert {neighbor.word for neighbor in change.neighbors_a} <= set(TOPICS["metals"])
    assert {neighbor.word for neighbor in change.neighbors_b} <= set(TOPICS["music"])


def test_zero_and_nonfinite_rows_are_excluded_with_integer_keys():
    matrix = np.array(create_random_model().matrix)
    invalid_matrix = matrix.copy()
    invalid_matrix[5], invalid_matrix[6], invalid_matrix[7, 0] = 0, np.nan, np.inf
    a, b = gk.WordVectors(list(range(300)), matrix), gk.WordVectors(list(range(300)), invalid_matrix)
    for models in ((a, b), (b, a)):
        result = gk.compare(*models, words=[9, 2])
        assert set(range(300)) - set(result.words) == {5, 6, 7}
        assert [change.word for change in result.changes] == [9, 2]
        assert result.distances.max() < 1e-9
        with pytest.raises(gk.UnknownWordError, match="5 does not have a vector in both"):
            gk.compare(*models, words=5)


def test_compare_rejects_incompatible_models():
    model = create_random_model()
    with pytest.raises(QueryError, match="8 and 4 dimensions"):
        gk.compare(model, create_random_model(dim=4))
    with pytest.raises(QueryError, match="No word has a vector in both"):
        gk.compare(model, gk.WordVectors(["x"], np.ones((1, 8))))
    with pytest.raises(SettingsError, match="not ndarray"):
        gk.compare(model, model.matrix)


def test_compare_warns_if_shared_words_are_fewer_than_dimensions():
    model = create_random_model()
    with pytest.warns(gk.GlovekitWarning, match="share 5 words, too few") as caught:
        gk.compare(model, model, limit=5)
    assert caught[0].filename == __file__


def test_compare_command_prints_changes_and_saves_aligned_model(cli):
    model = create_random_model()
    model = gk.WordVectors(["\x1b[2J", *model.words[1:]], model.matrix)
    model.save("a")
    create_rotated_copy(model, "\x1b[2J").export("b.txt")
    status, out, _ = cli("compare", "a", "b.txt", "-k", 2, "-o", "aligned")
    assert (status, len(out.splitlines())) == (0, 5)
    assert out.splitlines()[1].startswith("\\x1b[2J")
    assert cosine(gk.load("aligned")["w9"], model["w9"]) < 1e-3
    report = json.loads(cli("compare", "a", "b.txt", "--words", "w7", "w8", "--neighbors", 1, "--json").out)
    assert report["shared_words"] == 300
    assert [change["word"] for change in report["changes"]] == ["w7", "w8"]
    assert report["changes"][0]["neighbors_a"][0]["word"] == model.most_similar("w7")[0].word
    assert "--overwrite" in cli("compare", "a", "b.txt", "-o", "aligned").err
