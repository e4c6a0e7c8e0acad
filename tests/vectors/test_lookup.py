"""Text is tokenized and looked up at query time as the vectors' keys require."""

import copy
import pickle
import re
import sys
from functools import partial

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.errors import MergeError, QueryError, SettingsError
from glovekit.sklearn import GloveVectorizer
from glovekit.text.custom_tokenizer import compute_fingerprint
from support.corpora import generate_topic_documents
from support.processes import run_process

DOCUMENTS = generate_topic_documents(90)
OPTIONS = {"dim": 4, "epochs": 2}


def split_uppercase(text):
    return text.upper().split()


def make_length_filter(min_length):
    return lambda text: [word for word in text.split() if len(word) >= min_length]


def make_stop_filter(stop_words):
    def split_without_stop_words(text):
        tokens = []
        for word in text.split():
            if word not in stop_words:
                tokens.append(word)
        return tokens

    return split_without_stop_words


class PatternTokenizer:
    def __init__(self, pattern, call_count=0):
        self.regex, self.call_count = re.compile(pattern), call_count

    def __call__(self, text):
        self.call_count += 1
        return self.regex.findall(text)


def load_one_hot_vectors(directory, keys):
    gk.WordVectors(keys, np.eye(len(keys))).export(directory / "vectors.txt")
    return gk.load(directory / "vectors.txt")


def compute_mean(vectors, keys):
    return np.mean([vectors.matrix[vectors.words.index(key)] for key in keys], axis=0)


@pytest.mark.parametrize(
    "train",
    [
        lambda path: gk.train(DOCUMENTS, tokenizer=split_uppercase, **OPTIONS),
        lambda path: gk.fit(gk.count(DOCUMENTS, tokenizer=split_uppercase, output=path), **OPTIONS),
        lambda path: gk.fit(gk.merge(gk.count(DOCUMENTS, tokenizer=split_uppercase), output=path), **OPTIONS),
        lambda path: gk.load(gk.train(DOCUMENTS, tokenizer=split_uppercase, **OPTIONS), limit=26),
        lambda path: pickle.loads(pickle.dumps(gk.train(DOCUMENTS, tokenizer=split_uppercase, **OPTIONS))),
        lambda path: copy.deepcopy(gk.train(DOCUMENTS, tokenizer=lambda text: text.upper().split(), **OPTIONS)),
        lambda path: gk.train(DOCUMENTS, init=gk.train(DOCUMENTS, tokenizer=split_uppercase, **OPTIONS), epochs=1),
        lambda path: gk.compare(*[gk.train(DOCUMENTS, tokenizer=split_uppercase, **OPTIONS)] * 2).aligned,
    ],
)
def test_embed_uses_the_tokenizer_function(tmp_path, train):
    vectors = train(tmp_path / "counts")
    np.testing.assert_allclose(vectors.embed("the\nof and"), compute_mean(vectors, ["THE", "OF", "AND"]), atol=1e-6)


def test_reloaded_model_requires_its_tokenizer_function_or_token_lists(cli, tmp_path):
    trained = gk.train(DOCUMENTS, tokenizer=lambda text: text.upper().split(), output=tmp_path / "model", **OPTIONS)
    expected = trained.embed("frog toad")
    for reloaded in (gk.load(tmp_path / "model"), pickle.loads(pickle.dumps(trained))):
        for read_text in (reloaded.embed, lambda text, model=reloaded: gk.infer(model, "AXOLOTL", [text])):
            with pytest.raises(QueryError, match="tokenizer=function"):
                read_text("frog axolotl toad")
        with pytest.raises(QueryError, match="tokenizer=function"):
            gk.train(DOCUMENTS, init=reloaded)
        assert np.array_equal(reloaded.embed(["FROG", "TOAD"]), expected)
    reattached = gk.load(tmp_path / "model", tokenizer=split_uppercase)
    assert np.array_equal(reattached.embed("frog toad"), expected)
    assert gk.infer(reattached, "AXOLOTL", ["frog axolotl toad"]).extended().embed("axolotl").any()
    assert cli("similar", "model", "FROG").status == 0


def test_vectorizer_transforms_with_its_tokenizer_function(tmp_path):
    vectorizer = GloveVectorizer(tokenizer=lambda text: text.upper().split(), **OPTIONS).fit(DOCUMENTS)
    expected = compute_mean(vectorizer.vectors_, ["FROG", "TOAD"])
    vectorizer.vectors_.save(tmp_path / "model")
    pretrained = GloveVectorizer(tmp_path / "model", tokenizer=split_uppercase).fit([])
    for candidate in (vectorizer, pickle.loads(cloudpickle.dumps(vectorizer)), pretrained):
        np.testing.assert_allclose(candidate.transform(["frog toad"])[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("make_tokenizer", "first", "second"),
    [
        (lambda pattern: re.compile(pattern).findall, r"\w+", r"\S+"),
        (lambda flags: re.compile("[a-z]+", flags).findall, 0, re.IGNORECASE),
        (lambda pattern: partial(re.findall, pattern), r"\w+", r"\S+"),
        (lambda separator: partial(str.split, sep=separator), " ", None),
        (make_length_filter, 1, 2),
        (make_stop_filter, {"the"}, {"of"}),
        (PatternTokenizer, r"\w+", r"\S+"),
    ],
)
def test_merge_requires_identically_configured_tokenizer_functions(tmp_path, make_tokenizer, first, second):
    tokenizer = make_tokenizer(first)
    shards = [gk.count([text], tokenizer=tokenizer) for text in ("aa bb", "cc dd")]
    assert len(gk.merge(*shards, gk.count(["ee ff"], tokenizer=make_tokenizer(first))).words) == 6
    with pytest.raises(MergeError, match="tokenizer"):
        gk.merge(shards[0], gk.count(["ee ff"], tokenizer=make_tokenizer(second)))
    gk.vocab(["aa bb"], tokenizer=tokenizer, output=tmp_path / "words.txt")
    with pytest.raises(SettingsError, match="tokenizer"):
        gk.count(["aa bb"], tokenizer=make_tokenizer(second), vocabulary=tmp_path / "words.txt")


def test_fingerprint_ignores_state_that_the_function_changes():
    cache, call_count = {}, 0

    def split_with_cache(text):
        nonlocal call_count
        call_count += 1
        return cache.setdefault(text, text.split())

    before = compute_fingerprint(split_with_cache)
    split_with_cache("a b")
    assert compute_fingerprint(split_with_cache) == before


def test_fingerprint_is_the_same_in_every_process():
    program = """
from glovekit.text.custom_tokenizer import compute_fingerprint
STOP_WORDS = set("abcdefgh")
print(compute_fingerprint(lambda text: [w for w in text.split() if w not in STOP_WORDS and w not in {"x", "y", "z"}]))
"""
    outputs = {run_process(sys.executable, "-c", program, env={"PYTHONHASHSEED": seed}).stdout for seed in "12"}
    assert [len(output.strip()) for output in outputs] == [16]


TREEBANK_KEYS = (
    "the . , 's president plan does n't u.s. u s sun mr. sun. 1,000 1 well known e-mail at&t ca #fail <user>"
)


@pytest.mark.parametrize(
    ("keys", "text", "expected"),
    [
        ("der Frosch quakt", "der Frosch quakt", "der Frosch quakt"),
        ("der Frosch quakt", "Der FROSCH, der frosch!", "der Frosch der Frosch"),
        ("apple Apple pie", "Apple pie, apple.", "Apple pie apple"),
        (TREEBANK_KEYS, "the president's plan", "the president 's plan"),
        (TREEBANK_KEYS, "The president’s plan doesn't, can't.", "the president 's plan does n't ca n't"),
        (TREEBANK_KEYS, "the president 's plan .", "the president 's plan"),
        (TREEBANK_KEYS, "(U.S.), the U.S.'s Mr. Sun.", "u.s. the u.s. 's mr. sun"),
        (TREEBANK_KEYS, "1,000 well-known E-mail AT&T!", "1,000 well known e-mail at&t"),
        (TREEBANK_KEYS, "<user>: #fail!", "<user> #fail"),
        ("don't do n't", "Don't", "don't"),
        ("l' eau", "L'eau", "l' eau"),
        ("New_York New York in", "in New York, in New. York", "in New_York in New York"),
        (
            "New_York New_York_City Los_Angeles_Lakers",
            "New York City Los Angeles Lakers",
            "New_York_City Los_Angeles_Lakers",
        ),
        ("iPhone McDonald", "iphone MCDONALD", "iPhone McDonald"),
        ("北京 喜欢 我 Python", "我喜欢北京，Python！", "我 喜欢 北京 Python"),
        ("北 京 我", "我北京", "我 北 京"),
        ("東京 に 行く", "東京に行く。", "東京 に 行く"),
    ],
)
def test_embed_splits_text_into_the_keys_of_a_vector_file(tmp_path, keys, text, expected):
    vectors = load_one_hot_vectors(tmp_path, keys.split())
    np.testing.assert_allclose(vectors.embed(text), compute_mean(vectors, expected.split()), atol=1e-6)


@given(st.lists(st.text("aB'.-_#<>北 ,n", max_size=6), max_size=8))
def test_key_tokenizer_preserves_every_alphabetic_character(fields):
    vectors = gk.WordVectors(["a", "B.", "'a", "#a", "<a>", "a_a", "a'", "北北"], np.eye(8))
    text = " ".join(fields)
    characters = re.findall("[ab北n]", "".join(vectors.lookup.tokenize(text)).lower())
    assert characters == re.findall("[ab北n]", text.lower())


def test_embed_uses_the_keys_of_the_published_vectors(real_data):
    vectors = gk.load(real_data / "vectors/glove.6B.50d.first-10k.txt.xz")
    expected = compute_mean(vectors, ["the", "u.s.", "president", "'s", "plan", "does", "n't", "work"])
    np.testing.assert_allclose(vectors.embed("The U.S. president's plan doesn't work."), expected, atol=1e-6)


def test_infer_and_init_find_the_capitalized_keys_of_a_vector_file(tmp_path, topic_vectors):
    capitalized = gk.WordVectors([word.capitalize() for word in topic_vectors.words], topic_vectors.matrix)
    corpus = [document.title() for document in generate_topic_documents()]
    inferred = gk.infer(capitalized, "Axolotl", ["Frog Axolotl Toad"], corpus=corpus)
    lowercase = gk.WordVectors(topic_vectors.words, topic_vectors.matrix)
    expected = gk.infer(lowercase, "axolotl", ["frog axolotl toad"], corpus=generate_topic_documents())["axolotl"]
    np.testing.assert_allclose(inferred["Axolotl"], expected, atol=1e-5)
    tuned = gk.train(["frog toad"], init=capitalized, anchor=1e9, keep_pretrained=True)
    np.testing.assert_allclose(tuned.embed("Frog Iron"), topic_vectors.embed("frog iron"), atol=1e-5)


@pytest.mark.parametrize("name", ["model", "vectors.txt", "vectors.bin", "vectors.npz"])
@pytest.mark.parametrize("words", [None, ["Frog", "New York", "xyzzy"]])
def test_exported_lowercase_model_finds_the_same_rows(tmp_path, name, words):
    model = gk.train([*DOCUMENTS, *["new york frog"] * 9], phrases=True, **OPTIONS)
    loaded = gk.load(model.export(tmp_path / name)[0], words=words)
    matrix, mask = loaded.embedding_matrix(["Frog", "New York", "xyzzy"])
    assert mask.tolist() == [True, True, False]
    assert np.array_equal(matrix[:2], [model["frog"], model["new_york"]])


def test_cased_keys_are_looked_up_exactly(tmp_path):
    vectors = load_one_hot_vectors(tmp_path, ["essen", "Frosch"])
    assert ("Essen" in vectors, "frosch" in vectors) == (False, False)
    assert gk.load(tmp_path / "vectors.txt", words=["Essen", "Frosch"]).words == ["Frosch"]
    for source in (tmp_path / "vectors.txt", vectors):
        assert "Essen" not in gk.load(source, limit=1)
        assert "Essen" not in gk.load(source, words=["essen"])


def test_model_with_kept_pretrained_words_tokenizes_by_its_keys(tmp_path):
    published = load_one_hot_vectors(tmp_path, TREEBANK_KEYS.split())
    tuned = gk.train(["the plan"], init=published, keep_pretrained=True)
    expected = compute_mean(tuned, ["the", "u.s.", "president", "'s", "plan"])
    np.testing.assert_allclose(tuned.embed("The U.S. president's plan"), expected, atol=1e-6)


def test_model_of_stanford_records_tokenizes_by_its_keys(tmp_path, topic_counts):
    vectors = gk.fit(gk.export(topic_counts, tmp_path / "records.bin")[0], **OPTIONS)
    np.testing.assert_allclose(vectors.embed("The frog."), compute_mean(vectors, ["the", "frog"]), atol=1e-6)
    assert gk.train(["The frog."], init=vectors).words == ["frog", "the"]


def test_model_of_presegmented_chinese_segments_a_query():
    vectors = gk.train(["我 喜欢 北京"] * 9, **OPTIONS)
    assert vectors.settings["tokenizer"] == "words"
    assert np.array_equal(vectors.embed("我喜欢北京"), vectors.embed("我 喜欢 北京"))


@pytest.mark.parametrize("name", ["model", "vectors.txt"])
@pytest.mark.parametrize("selection", [{"words": ["frog", "the", "oboe"]}, {"limit": 26}])
def test_subset_keeps_the_frequency_weights_of_the_full_vocabulary(tmp_path, topic_vectors, name, selection):
    path = topic_vectors.export(tmp_path / name)[0]
    subset = gk.load(path, **selection)
    subset.save(tmp_path / "subset")
    tokens = [subset.words[0], subset.words[-1]]
    expected = gk.load(path).embed(tokens, pooling="frequency")
    for vectors in (subset, gk.load(tmp_path / "subset")):
        assert np.array_equal(vectors.embed(tokens, pooling="frequency"), expected)
