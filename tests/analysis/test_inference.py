import json
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit.analysis.a_la_carte import Transform
from glovekit.errors import CorpusError, MissingFileError, QueryError, SettingsError, UnknownOptionError
from support.corpora import TOPICS, generate_topic_documents


def create_identity_transform(dim):
    return Transform(np.eye(dim), np.zeros(dim), np.zeros(dim))


def generate_contexts(word):
    return [line for line in generate_topic_documents(seed=1) if word in line.split()][:20]


def split_at_bars(text):
    return text.split("|")


@pytest.fixture(scope="module")
def corpus():
    return [line.replace("toad", "").replace("zinc", "").replace("oboe", "") for line in generate_topic_documents()]


@pytest.fixture(scope="module")
def model(corpus):
    return gk.train(corpus, dim=16, window=5)


@pytest.mark.parametrize(("word", "topic"), [("toad", "animals"), ("zinc", "metals"), ("oboe", "music")])
@pytest.mark.parametrize("inputs", ["model", "model and corpus", "plain vectors and corpus"])
def test_neighbors_of_held_out_word_are_its_topic(model, corpus, word, topic, inputs):
    assert word not in model
    vectors = gk.WordVectors(model.words, model.matrix) if inputs.startswith("plain vectors") else model
    result = gk.infer(vectors, word, generate_contexts(word), corpus=corpus if inputs.endswith("corpus") else None)
    assert {neighbor.word for neighbor in result.neighbors(7)[word]} == set(TOPICS[topic]) - {word}


def test_phrase_matches_consecutive_tokens_within_one_line(model):
    lines = ["Frog, newt: Natterjack  Toad! Otter.", "iron gold natterjack", "toad tin copper"]
    result = gk.infer(model, ["Natterjack Toad", "natterjack toad"], lines)
    assert result.contexts == {"natterjack toad": 1}
    assert result.neighbors(1)["natterjack toad"][0].word in TOPICS["animals"]
    assert np.array_equal(result["Natterjack Toad"], result["natterjack toad"])


def test_infer_joins_model_phrases_and_keeps_stop_words():
    settings = {"tokenizer": "words", "phrases": [["new", "york"]], "stop_words": ["of"]}
    model = gk.WordVectors(["new_york", "new", "york", "bank"], np.eye(4), settings=settings)
    lines = ["Gotham, New York", "the Bank of New York is new", "bank new york"]
    result = gk.infer(model, ["gotham", "bank of new york"], lines, transform=create_identity_transform(4))
    assert result.contexts == {"gotham": 1, "bank of new york": 1}
    np.testing.assert_allclose(result.vectors.matrix, np.eye(4)[:2], atol=1e-6)


def test_infer_uses_custom_tokenizer(corpus):
    model = gk.train(["|".join(line.split()) for line in corpus], tokenizer=split_at_bars, dim=8, epochs=20)
    assert gk.infer(model, "a b|c", ["frog|a b|c|newt"], tokenizer=split_at_bars).contexts == {"a b|c": 1}
    assert gk.infer(model, "a b", [["frog", "a b"]]).contexts == {"a b": 1}
    assert gk.infer(model, "toad", ["frog|toad"]).contexts == {"toad": 1}


def test_chinese_word_matches_any_segmentation():
    model = gk.WordVectors(["喜欢", "我"], np.eye(2), settings={"tokenizer": "chinese"})
    contexts = ["我喜欢蓝莓派", ["我", "蓝", "莓派"], ["蓝", "莓", "派", "喜欢"]]
    assert gk.infer(model, "蓝莓派", contexts, transform=create_identity_transform(2)).contexts == {"蓝莓派": 3}


def test_document_context_averages_entire_document():
    baskets = [[1, 2, 3], [3, 1], [4, 5, 6], [6, 4]] * 30
    model = gk.train(baskets, context="document", dim=4)
    result = gk.infer(model, np.int64(9), [[1, *range(100, 150), 9, 2]], transform=create_identity_transform(4))
    np.testing.assert_allclose(result[9], (model[1] + model[2]) / 2, atol=1e-6)
    assert result.extended().words == [*model.words, 9]


def test_extended_model_appends_new_words_and_keeps_trained_vectors(model, tmp_path):
    result = gk.infer(model, ["toad", "frog"], generate_contexts("toad"))
    with pytest.warns(gk.GlovekitWarning, match="already has 'frog'"):
        result.extended().save(tmp_path / "extended")
    extended = gk.load(tmp_path / "extended")
    assert extended.words == [*model.words, "toad"]
    assert np.array_equal(extended.matrix, np.vstack([model.matrix, result["toad"]]))
    assert extended.word_counts[-1] == result.contexts["toad"]
    assert extended.most_similar("Toad", 1)[0].word in TOPICS["animals"]
    assert 0.3 < np.linalg.norm(extended["toad"]) / np.linalg.norm(extended["frog"]) < 1.5


def test_word_without_context_is_omitted_with_warning_attributed_to_caller(model):
    with pytest.warns(gk.GlovekitWarning, match="has 'absent', 'alone' near a word") as caught:
        result = gk.infer(model, ["absent", "toad", "alone"], ["frog toad", "alone unheard"])
    assert result.vectors.words == ["toad"]
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("words", "options", "error_type", "message"),
    [
        ("absent", {}, QueryError, "No line of `contexts` has 'absent'"),
        ("", {}, QueryError, "No line of `contexts` has ''"),
        ([], {}, SettingsError, "no words to infer"),
        (1.5, {}, SettingsError, "string or an integer"),
        ("toad", {"corpus": ["frog newt otter"] * 9}, CorpusError, "too small to fit the transform: 3 of"),
        ("toad", {"corpus": ["unheard"]}, CorpusError, "too small to fit the transform: 0 of"),
        ("toad", {"corpus": "missing.txt"}, MissingFileError, "missing.txt"),
        ("toad", {"transform": create_identity_transform(3)}, SettingsError, "for the same model"),
        ("toad", {"transform": create_identity_transform(16), "corpus": ["frog"]}, SettingsError, "Omit one of them"),
        ("toad", {"tokenizer": "klingon"}, SettingsError, "`tokenizer` must be"),
        ("toad", {"treads": 1}, UnknownOptionError, "threads"),
    ],
)
def test_infer_rejects_invalid_arguments(model, words, options, error_type, message):
    with pytest.raises(error_type, match=message):
        gk.infer(model, words, ["frog toad newt"], **options)


def test_infer_command_prints_neighbors_and_saves_extended_model(cli, model):
    model.save("model")
    Path("notes.txt").write_text("\n".join([*generate_contexts("toad"), "iron pig metal gold"]))
    status, out, _ = cli("infer", "model", "toad", "pig metal", "--contexts", "notes.txt", "-k", 1, "-o", "extended")
    assert status == 0
    word_fields, phrase_fields = (line.split() for line in out.splitlines()[1:])
    assert word_fields[2] in TOPICS["animals"]
    assert phrase_fields[:3] == ["pig", "metal", "1"]
    assert gk.load("extended").words[-2:] == ["toad", "pig metal"]

    Path("notes.csv").write_text("id,text\ngold,frog toad\n")
    out = cli("infer", "model", "toad", "--contexts", "notes.csv", "--column", "text").out
    assert out.split()[3:5] == ["toad", "1"]


def test_infer_command_requires_corpus_for_vector_file(cli, model, corpus):
    model.export("vectors.txt")
    Path("corpus.txt").write_text("\n".join(corpus))
    Path("notes.txt").write_text("\n".join(generate_contexts("toad")))
    command = ["infer", "vectors.txt", "toad", "--contexts", "notes.txt", "--json"]
    (report,) = json.loads(cli(*command, "--corpus", "corpus.txt").out)
    assert len(report["vector"]) == 16
    assert report["neighbors"][0]["word"] in TOPICS["animals"]
    status, _, err = cli(*command)
    assert status == 1
    assert "--corpus" in err


def test_infer_recovers_most_held_out_words_of_real_text(real_data):
    text = real_data / "wiki-en-raw.txt.xz"
    model = gk.train(text, dim=50, epochs=10)
    held_out = [word for word, count in zip(model, model.word_counts, strict=True) if 20 <= count <= 25][::4]
    reduced_model = gk.load(model, words=set(model) - set(held_out))
    for corpus in (None, text):
        results = model.most_similar_batch(gk.infer(reduced_model, held_out, text, corpus=corpus).vectors.matrix)
        assert np.mean([word in dict(neighbors) for word, neighbors in zip(held_out, results, strict=True)]) > 0.8
