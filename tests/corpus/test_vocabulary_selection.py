"""Stop words, supplied vocabularies, and the limits on a vocabulary."""

import numpy as np
import pytest

import glovekit as gk
from glovekit.corpus import vocabulary_budget, vocabulary_selection
from glovekit.errors import TooLargeError
from support.encoding import count_entries, get_vocabulary_counts
from support.results import get_entries_by_word


def test_stop_words_are_removed_before_windows_and_from_the_token_count(tmp_path):
    (tmp_path / "stop").write_bytes(b"\xef\xbb\xbf# a cat is no stop word\r\nThe, on\r\n\r\n")
    for stop_words in (["THE", "on"], iter({"the", "on"}), tmp_path / "stop", "english"):
        counts = gk.count(["The cat sat on the mat"], stop_words=stop_words)
        assert get_entries_by_word(counts) == count_entries(["cat sat mat"])
        assert counts.settings["tokens"] == 3


def test_stop_words_match_token_lists_exactly():
    assert get_vocabulary_counts([["The", "the", 1, 2]], stop_words=["The", 1]) == {2: 1, "the": 1}


def test_lookup_error_identifies_a_stop_word():
    vectors = gk.train(["the cat sat"], stop_words=["the"], dim=2)
    with pytest.raises(gk.UnknownWordError, match="stop word"):
        vectors["The"]


def test_supplied_vocabulary_keeps_its_order_and_all_its_words(tmp_path):
    words = ["c", "unseen", "a"]
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbfc \r\n\r\nunseen\r\na\r\nc")
    (tmp_path / "vocab.txt").write_text("c 90\nunseen 8\na\t7\n")
    model = gk.WordVectors(words, np.eye(3))
    model.save(tmp_path / "model")
    rows = {"a": 2, "c": 0, "unseen": 1}
    for vocabulary in (words, rows, model, tmp_path / "model", tmp_path / "list", str(tmp_path / "vocab.txt")):
        counts = gk.count(["a b c a"], vocabulary=vocabulary, min_count=2)
        assert (counts.words, counts.word_counts.tolist()) == (words, [1, 0, 2])
        assert get_entries_by_word(counts) == count_entries(["a c a"])
        assert (counts.settings["vocabulary"], counts.settings["tokens"]) == ("supplied", 4)


def test_supplied_word_that_the_tokenizer_cannot_produce_warns():
    with pytest.warns(gk.GlovekitWarning, match="'Paris'.*whitespace"):
        gk.vocab(["in Paris now"], vocabulary=["Paris", "in", "now"])


def test_too_many_distinct_tokens_raise_early_unless_a_vocabulary_is_supplied(monkeypatch):
    monkeypatch.setattr(vocabulary_budget, "MIN_TABLE_BYTES", 4_000_000)
    tokens = iter(range(10**12))
    with pytest.raises(TooLargeError, match=r"over [\d,]+ distinct tokens.*1 MB.*`memory='\w+'`.*`vocabulary`"):
        gk.count([tokens], memory="1MB")
    assert next(tokens) < 10**6
    assert get_vocabulary_counts([range(200_000)], memory="1MB", vocabulary=[5, 3]) == {5: 1, 3: 1}
    with pytest.raises(TooLargeError, match="`max_vocab=20000`"):
        gk.vocab([range(30_000)], memory="1MB", min_count=1)


def test_ties_at_max_vocab_are_broken_by_code_point(monkeypatch):
    monkeypatch.setattr(vocabulary_selection, "_MIN_TIE_BATCH_SIZE", 7)
    words = [f"w{n}" for n in np.random.default_rng(0).permutation(100)]
    assert gk.vocab([[*words, "z", "z"]], max_vocab=6).words == ["z", *sorted(words)[:5]]
