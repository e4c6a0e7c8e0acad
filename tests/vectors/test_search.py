"""Nearest-neighbor and analogy search, compared with gensim and with exact orderings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glovekit.errors import QueryError
from glovekit.vectors import search
from support.peers import get_keyed_vectors_class
from support.word_vectors import make_random_vectors, make_vectors


@pytest.fixture(scope="module")
def vectors():
    return make_random_vectors()


@pytest.fixture(scope="module")
def gensim_vectors(vectors):
    keyed_vectors = get_keyed_vectors_class()(vectors.dim)
    keyed_vectors.add_vectors(vectors.words, vectors.matrix)
    return keyed_vectors


@pytest.fixture(params=["one tile", "many tiles", "too large to copy"])
def tiling(request, monkeypatch):
    if request.param == "too large to copy":
        monkeypatch.setattr(search.resources, "MAX_SEARCH_COPY_BYTES", 0)
    if request.param != "one tile":
        monkeypatch.setattr(search, "_SCORES_PER_TILE", 700)
        monkeypatch.setattr(search, "_QUERIES_PER_BATCH", 17)


def assert_same_neighbors(actual, expected):
    assert [word for word, _ in actual] == [word for word, _ in expected]
    np.testing.assert_allclose([score for _, score in actual], [score for _, score in expected], rtol=1e-4, atol=1e-6)


def test_search_matches_gensim(vectors, gensim_vectors, tiling):
    assert_same_neighbors(vectors.most_similar("w7"), gensim_vectors.most_similar("w7"))
    assert_same_neighbors(
        vectors.most_similar(["w1", "w2"], 25, minus="w2999"),
        gensim_vectors.most_similar(["w1", "w2"], ["w2999"], topn=25),
    )


def test_search_batch_matches_gensim(vectors, gensim_vectors, tiling):
    queries = [[f"w{n}", f"w{n + 1}"][: 1 + n % 2] for n in range(0, 2900, 71)]
    minus = [[f"w{n}"] * (n % 2) for n in range(1000, 1000 + len(queries))]
    for actual, positive, negative in zip(
        vectors.most_similar_batch(queries, 4, minus=minus), queries, minus, strict=True
    ):
        assert_same_neighbors(actual, gensim_vectors.most_similar(positive, negative, topn=4))


@pytest.mark.filterwarnings("ignore:Call to deprecated")
@pytest.mark.parametrize(("method", "gensim_method"), [("3cosadd", "most_similar"), ("3cosmul", "most_similar_cosmul")])
def test_search_analogies_match_gensim(vectors, gensim_vectors, tiling, method, gensim_method):
    questions = [(f"w{n % 5}", f"w{n + 5}", f"w{2999 - n}") for n in range(40)]
    for actual, (a, b, c) in zip(vectors.analogy_batch(questions, 3, method=method), questions, strict=True):
        assert_same_neighbors(actual, getattr(gensim_vectors, gensim_method)([b, c], [a], topn=3))
    assert_same_neighbors(
        vectors.analogy("w1", "w2", "w3", method=method), getattr(gensim_vectors, gensim_method)(["w2", "w3"], ["w1"])
    )


def test_search_similarity_matches_gensim(vectors, gensim_vectors):
    pairs = [("w1", "w2"), ("w5", "w5"), ("w9", "w2000")]
    np.testing.assert_allclose(
        vectors.similarity_batch(pairs), [gensim_vectors.similarity(*pair) for pair in pairs], atol=1e-6
    )
    assert vectors.similarity("w1", vectors["w2"] * 3) == pytest.approx(gensim_vectors.similarity("w1", "w2"), abs=1e-6)


def test_search_accepts_vectors_as_terms(vectors, gensim_vectors):
    vector = vectors["w3"] + vectors["w4"]
    for term in (vector, vector.astype(np.float64), vector.tolist(), [vector]):
        assert_same_neighbors(vectors.most_similar(term), gensim_vectors.similar_by_vector(vector))
    assert_same_neighbors(
        vectors.most_similar(["w1", vector]), gensim_vectors.most_similar(["w1", vector / np.linalg.norm(vector)])
    )
    assert [neighbors[0].word for neighbors in vectors.most_similar_batch(vectors.matrix[5:8])] == ["w5", "w6", "w7"]


@given(
    rows=st.lists(st.tuples(st.integers(0, 2), st.sampled_from([-4, -1, 0, 1, 2])), min_size=1, max_size=60),
    k=st.integers(1, 70),
    scores_per_tile=st.integers(1, 200),
    excluded_rows=st.sets(st.integers(0, 59)),
)
def test_search_handles_ties_zero_rows_and_exclusions_at_any_tile_size(rows, k, scores_per_tile, excluded_rows):
    """Rows lie along the axes, so equal cosines are equal to the last bit and their order is known."""
    matrix = np.array([np.eye(3)[axis] * length for axis, length in rows], np.float32)
    queries = np.array([[3, 2, 1], [0, -1, 0], [1, 1, 1], [-1, 2, 2]], np.float32)
    excluded = [excluded_rows, (), excluded_rows, [0]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_SCORES_PER_TILE", scores_per_tile)
        results = search.CosineSearch(matrix).find_nearest(queries, k, excluded)
    for query, query_exclusions, (actual, _) in zip(queries, excluded, results, strict=True):
        allowed = [row for row, (_, length) in enumerate(rows) if length and row not in query_exclusions]
        assert actual.tolist() == sorted(allowed, key=lambda row: -query @ np.sign(matrix[row]))[:k]


@pytest.mark.parametrize("degenerate", [[0, 0], [np.nan, 1], [np.inf, 1]])
def test_search_never_returns_a_degenerate_vector(degenerate, tiling):
    vectors = make_vectors(a=[1, 0], degenerate=degenerate, b=[-1, 0.1], c=[0, 1], d=[1, 1])
    results = [
        vectors.most_similar("a"),
        *vectors.most_similar_batch(["a", "b", "c"]),
        *(vectors.analogy("a", "b", "c", method=method) for method in ("3cosadd", "3cosmul")),
    ]
    assert [len(neighbors) for neighbors in results] == [3, 3, 3, 3, 1, 1]
    assert all(word != "degenerate" and np.isfinite(score) for neighbors in results for word, score in neighbors)
    for run_query in (lambda: vectors.most_similar("degenerate"), lambda: vectors.similarity("a", "degenerate")):
        with pytest.raises(QueryError, match="vector of 'degenerate' is all zeros, or contains NaN"):
            run_query()


def test_search_normalizes_huge_and_tiny_vectors(tiling):
    vectors = make_vectors(a=[1, 0], huge=[3e30, 4e30], tiny=[4e-30, 3e-30])
    assert_same_neighbors(vectors.most_similar("a"), [("tiny", 0.8), ("huge", 0.6)])
