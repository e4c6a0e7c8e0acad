"""Out-of-vocabulary words in the queries, commands and evaluation of a model with subwords."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

import glovekit as gk
from glovekit.errors import QueryError, UnknownWordError
from glovekit.sklearn import GloveVectorizer
from support.processes import run_process
from support.subwords import make_inflected_vectors

PAIRS = [
    ("frog", "frogs", 9),
    ("frog", "iron", 2),
    ("iron", "cello", 1),
    ("Froglet", "frog", 8),
    ("ironing", "rivers", 3),
    ("qqq", "frog", 4),
]


@pytest.fixture(scope="module")
def vectors():
    settings = {"tokenizer": "words", "stop_words": ["wheaten"]}
    return gk.add_subwords(make_inflected_vectors(settings=settings, word_counts=np.arange(48, 0, -1)))


def test_indexing_builds_a_vector_from_the_normalized_word(vectors):
    assert np.array_equal(vectors["GRÖßER"], vectors["gro\u0308ßer"])
    assert np.linalg.norm(vectors["größer"]) == pytest.approx(vectors.subwords.norm)
    assert vectors["größer"].dtype == np.float32


def test_membership_and_rows_refer_to_the_vocabulary(vectors):
    assert ("froglet" in vectors, vectors.find("froglet")) == (False, None)
    with pytest.raises(UnknownWordError, match=r"'froglet' is not in the vocabulary\."):
        vectors.index("froglet")


def test_queries_use_the_built_vector(vectors):
    froglet, ironing = vectors["froglet"], vectors["ironing"]
    assert vectors.most_similar("froglet")[0].word.startswith("frog")
    assert vectors.most_similar(["froglet", "cello"], minus="ironing") == vectors.most_similar(
        [froglet, "cello"], minus=ironing
    )
    assert vectors.similarity("froglet", "ironing") == vectors.similarity(froglet, ironing)
    assert vectors.analogy("frog", "froglet", "ironing") == vectors.analogy("frog", froglet, ironing)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("qqq", "'qqq' is not in the vocabulary, and the model has none of its character n-grams"),
        ("", r"vocabulary\."),
        ("<frog>", r"vocabulary\."),
        ("Wheaten", "stop word"),
        (7, "An integer is a key"),
    ],
)
def test_word_without_a_vector_raises_unknown_word_error(vectors, word, message):
    for query in (vectors.__getitem__, vectors.most_similar, lambda word: vectors.similarity("froglet", word)):
        with pytest.raises(UnknownWordError, match=message):
            query(word)


def test_invalid_word_type_raises_query_error(vectors):
    with pytest.raises(QueryError, match="not bytes"):
        vectors[b"froglet"]


def test_embedding_matrix_fills_unknown_words_but_not_their_mask_or_placeholders(vectors):
    matrix, mask = vectors.embedding_matrix(["frog", "froglet", "<frogs>", "[FROGS]", "qqq", 7])
    assert mask.tolist() == [True] + [False] * 5
    assert np.array_equal(matrix[:2], [vectors["frog"], vectors["froglet"]])
    assert not matrix[2:].any()
    matrix, mask = vectors.embedding_matrix({"frog": 0, "ironing": 0, "froglet": 2})
    assert np.array_equal(matrix, [vectors["frog"], np.zeros(vectors.dim), vectors["froglet"]])


def test_embed_includes_unknown_words_and_skips_stop_words(vectors):
    expected = (vectors["iron"] + 2 * vectors["froglet"]) / 3
    assert vectors.embed("Iron froglet, wheaten qqq froglet.") == pytest.approx(expected, abs=1e-6)
    assert vectors.embed(["iron", "Froglet", "Wheaten", "froglet", 7]) == pytest.approx(expected, abs=1e-6)
    with pytest.warns(gk.GlovekitWarning, match="no known word"):
        assert not vectors.embed("qqq wheaten").any()


def test_frequency_pooling_gives_an_unknown_word_the_maximum_weight(vectors):
    weight = 1e-3 / (1e-3 + 48 / vectors.word_counts.sum())
    expected = (weight * vectors["frog"] + vectors["froglet"]) / (weight + 1)
    assert vectors.embed("frog froglet", pooling="frequency") == pytest.approx(expected, abs=1e-6)


def test_embed_preserves_the_case_of_an_unknown_word_in_a_cased_vocabulary():
    lowercase = make_inflected_vectors()
    vectors = gk.add_subwords(gk.WordVectors(map(str.title, lowercase.words), lowercase.matrix))
    assert not np.array_equal(vectors["Froglet"], vectors["froglet"])
    assert np.array_equal(vectors.embed("Froglet!"), vectors["Froglet"])


def test_large_batch_and_vectorizer_equal_single_texts(vectors):
    texts = [[f"frog{number}", "iron"] * 500 for number in range(40)]
    expected = list(map(vectors.embed, texts))
    assert np.array_equal(vectors.embed_batch(texts), expected)
    assert np.array_equal(GloveVectorizer(vectors).fit_transform(texts), expected)


@pytest.mark.parametrize(
    "arguments",
    [
        "similar model froglet",
        "similar model froglet iron froglet --each --json",
        "similar model iron --minus froglet",
        "similarity model Iron froglet",
        "analogy model frog froglet iron",
    ],
)
def test_commands_report_a_built_vector_on_standard_error(cli, vectors, arguments):
    vectors.save("model")
    status, out, err = cli(*arguments.split())
    assert (status, err) == (0, "'froglet' is not in the vocabulary, so its vector was built from character n-grams.\n")
    assert out


def test_query_of_an_unknown_word_does_not_import_numba_or_scipy(vectors, tmp_path):
    vectors.save(tmp_path / "model")
    result = run_process(sys.executable, "-X", "importtime", "-m", "glovekit", "similar", tmp_path / "model", "froglet")
    imported = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert (result.returncode, imported & {"numpy", "numba", "scipy"}) == (0, {"numpy"})


@pytest.fixture
def pairs_path(tmp_path):
    (tmp_path / "pairs.txt").write_text("".join(f"{a} {b} {rating}\n" for a, b, rating in PAIRS))
    return tmp_path / "pairs.txt"


@pytest.mark.parametrize("normalize_features", [False, True])
def test_evaluate_scores_covered_pairs_and_all_pairs(vectors, pairs_path, normalize_features):
    models = [vectors, make_inflected_vectors()]
    results = gk.evaluate(models, pairs_path, normalize_features=normalize_features)
    [score], [plain_score] = (scores.values() for scores in results.values())
    assert (score.score, score.covered, plain_score.all_pairs) == (plain_score.score, 3, None)
    scales = np.linalg.norm(vectors.matrix, axis=0) if normalize_features else 1
    cosines = [vectors.similarity(vectors[a] / scales, vectors[b] / scales) for a, b, _ in PAIRS[:-1]]
    expected = spearmanr([*cosines, 0], [rating for _, _, rating in PAIRS]).statistic
    assert (score.all_pairs.score, score.all_pairs.covered, score.all_pairs.total) == (pytest.approx(expected), 5, 6)


def test_evaluate_command_lists_all_pairs_only_for_models_with_subwords(cli, vectors, pairs_path):
    vectors.save("model")
    make_inflected_vectors().save("plain")
    assert Path("pairs.txt").samefile(pairs_path)
    last_row = cli("evaluate", "plain", "pairs.txt", "--against", "model").out.splitlines()[-1].split()
    assert (last_row[:2], last_row[3:]) == (["all", "pairs"], ["5/6", "83%"])
    assert "all pairs" not in cli("evaluate", "plain", "pairs.txt").out
    assert "all pairs" not in cli("evaluate", "plain", "pairs.txt", "--against", "model", "--shared").out
    assert json.loads(cli("evaluate", "model", "pairs.txt", "--json").out)[0]["all_pairs"]["covered"] == 5
