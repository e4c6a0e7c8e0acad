import json
import lzma

import numpy as np
import pytest
from scipy.spatial.distance import cosine
from scipy.stats import spearmanr

import glovekit as gk
from support.evaluation_sets import format_pairs, get_only_score
from support.peers import get_keyed_vectors_class


def convert_to_gensim(vectors):
    keyed_vectors = get_keyed_vectors_class()(vectors.dim)
    keyed_vectors.add_vectors(vectors.words, vectors.matrix)
    return keyed_vectors


@pytest.fixture(scope="module")
def planted_analogies(tmp_path_factory):
    """A model with noisy parallelograms, some of whose words also occur in uppercase, and a file of their analogies."""
    rng = np.random.default_rng(1)
    roots = rng.normal(size=(16, 8))
    rows = {f"other{index}": rng.normal(size=8) * 1.5 for index in range(900)}
    for prefix, offset in zip("abc", rng.normal(size=(3, 8)), strict=True):
        rows |= {f"{prefix}{index}": root + offset + rng.normal(size=8) * 0.3 for index, root in enumerate(roots)}
    words = [str(word) for word in rng.permutation(list(rows))]
    matrix = [rows[word] for word in words] + [rows[f"b{index}"] + rng.normal(size=8) * 0.2 for index in range(8)]
    text = ""
    for section, prefix in (("family", "b"), ("gram1-plural", "c")):
        text += f": {section}\n" + "".join(f"A{i} {prefix}{i} a{j} {prefix}{j}\n" for i in range(17) for j in range(i))
    path = tmp_path_factory.mktemp("sets") / "questions.txt"
    path.write_text(text)
    return gk.WordVectors(words + [f"B{index}" for index in range(8)], np.array(matrix)), path


@pytest.mark.parametrize("limit", [None, 600])
@pytest.mark.parametrize("case_sensitive", [False, True])
def test_analogy_scores_match_gensim(planted_analogies, write_set, case_sensitive, limit):
    vectors, path = planted_analogies
    path = write_set(path.read_text().replace("A", "a")) if case_sensitive else path
    score = get_only_score(gk.evaluate(vectors, path, case_sensitive=case_sensitive, limit=limit))
    accuracy, sections = convert_to_gensim(vectors).evaluate_word_analogies(path, limit or 10**6, not case_sensitive)
    assert 0.1 < score.score < 0.9
    assert score.score == pytest.approx(accuracy)
    groups = (score.semantic, score.syntactic)
    for section, group, expected in zip(score.sections.values(), groups, sections, strict=False):
        covered_count = len(expected["correct"]) + len(expected["incorrect"])
        assert section.score == pytest.approx(len(expected["correct"]) / covered_count)
        assert (section.covered, section.total) == (covered_count, 136)
        assert (group.score, group.covered) == (section.score, covered_count)


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_3cosmul_scores_match_gensim(planted_analogies, write_set):
    vectors, path = planted_analogies
    reference, path = convert_to_gensim(vectors), write_set(path.read_text().lower())
    rows = map(str.split, path.read_text().splitlines())
    questions = [words for words in rows if all(word in reference for word in words)]
    is_correct = [reference.most_similar_cosmul([b, c], [a], topn=1)[0][0] == d for a, b, c, d in questions]
    score = get_only_score(gk.evaluate(vectors, path, method="3cosmul", case_sensitive=True))
    assert score.score == np.mean(is_correct)


def test_similarity_scores_match_references_with_and_without_feature_normalization(write_set):
    rng = np.random.default_rng(2)
    vectors = gk.WordVectors([f"w{index}" for index in range(50)], rng.normal(size=(50, 4)) * [9, 1, 0.1, 0])
    pairs = [(f"w{index}", f"w{index + 1}", int(rng.integers(5))) for index in range(49)]
    path = write_set(format_pairs(pairs=pairs))
    expected = convert_to_gensim(vectors).evaluate_word_pairs(path)[1][0]
    assert get_only_score(gk.evaluate(vectors, path)).score == pytest.approx(expected)
    scaled = vectors.matrix[:, :3] / np.linalg.norm(vectors.matrix[:, :3], axis=0)
    expected = spearmanr([-cosine(scaled[row], scaled[row + 1]) for row in range(49)], [pair[2] for pair in pairs])[0]
    assert get_only_score(gk.evaluate(vectors, path, normalize_features=True)).score == pytest.approx(expected)


def test_scores_of_published_vectors_match_gensim(real_data, tmp_path):
    model_path = tmp_path / "v.txt"
    model_path.write_bytes(lzma.decompress((real_data / "vectors/glove.6B.50d.first-10k.txt.xz").read_bytes()))
    reference = get_keyed_vectors_class().load_word2vec_format(model_path, no_header=True)
    scores = gk.evaluate(model_path, real_data / "eval")
    questions = real_data / "eval" / "questions-words.txt"
    accuracy, _ = reference.evaluate_word_analogies(questions, restrict_vocab=5000)
    assert get_only_score(gk.evaluate(model_path, questions, limit=5000)).score == pytest.approx(accuracy, abs=1e-3)
    assert (scores[questions.name].semantic.total, scores[questions.name].syntactic.total) == (8869, 10675)
    for path in (real_data / "eval").glob("EN-[WS]*.txt"):
        _, (correlation, _), oov_percent = reference.evaluate_word_pairs(path)
        assert scores[path.name].score == pytest.approx(correlation, abs=1e-4)
        assert scores[path.name].coverage == pytest.approx(1 - oov_percent / 100)
    totals = {"SCWS-ratings.txt.xz": 2003, "ca8-semantic.txt": 7636, "wordsim-297.txt": 297}
    assert {name: scores[name].total for name in totals} == totals


def test_score_reports_coverage(vectors, write_set):
    score = get_only_score(gk.evaluate(vectors, write_set(format_pairs())))
    assert (score.score, score.covered, score.total, score.coverage) == (pytest.approx(0.5), 3, 4, 0.75)


@pytest.mark.parametrize(
    ("text", "label"),
    [("x y 1\ny z 2\n", "no coverage"), (": s\nx y z w\n", "no coverage"), ("cat dog 1\nx y 2\n", "undefined")],
)
def test_score_is_none_for_too_few_covered_items(cli, vectors, write_set, text, label):
    vectors.save("model")
    assert get_only_score(gk.evaluate(vectors, write_set(text))).score is None
    assert label in cli("evaluate", "model", "set.txt").out
    assert json.loads(cli("evaluate", "model", "set.txt", "--json").out)[0]["score"] is None


def test_zero_vector_is_not_covered(vectors, write_set):
    padded = gk.WordVectors([*vectors.words, "unicorn"], np.vstack([vectors.matrix, [0, 0]]))
    path = write_set(format_pairs())
    assert gk.evaluate(padded, path) == gk.evaluate(vectors, path)


def test_part_of_speech_suffixes_follow_the_model(vectors, write_set):
    expected = gk.evaluate(vectors, write_set(format_pairs()))
    path = write_set(format_pairs("{0}-n {1}-n {2}\n"))
    tagged = gk.WordVectors([f"{word}-n" for word in vectors.words], vectors.matrix)
    assert list(gk.evaluate([vectors, tagged], path, shared=True).values()) == [expected] * 2
    assert gk.evaluate(vectors, write_set("cat-a dog 1\ncar road 2\n"))["set.txt"].covered == 1


def test_evaluate_command_lists_sections_under_their_totals(cli, planted_analogies):
    vectors, path = planted_analogies
    vectors.save("model")
    rows = [line.split() for line in cli("evaluate", "model", path).out.splitlines()[1:]]
    assert [row[0] for row in rows] == ["questions.txt", "semantic", "family", "syntactic", "gram1-plural"]
    (report,) = json.loads(cli("evaluate", "model", path, "--json").out)
    assert rows[4][1:] == [f"{100 * report['sections']['gram1-plural']['score']:.2f}", "120/136", "88%"]
