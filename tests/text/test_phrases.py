"""Detecting and joining phrases."""

import math
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.corpus import source
from glovekit.text import phrases
from glovekit.vectors.lookup import WordIndex
from support.encoding import NEW_YORK_DOCUMENTS, count_entries, get_vocabulary_counts
from support.results import get_entries_by_word


def test_phrase_is_one_token_in_training_and_queries(tmp_path):
    gk.train(
        [*NEW_YORK_DOCUMENTS, "brand new", "york minster", "old new_york"],
        phrases=True,
        dim=4,
        output=tmp_path / "model",
    )
    vectors = gk.load(tmp_path / "model")
    assert vectors.settings["phrases"] == [["new", "york"]]
    assert [vectors.word_counts[vectors.index(word)] for word in ("new_york", "new", "york")] == [51, 1, 1]
    assert vectors.index("New  York") == vectors.index("new_york")
    for text in ("New York!", ["new", "york"]):
        assert vectors.embed(text) == pytest.approx(vectors["new_york"])


def test_phrases_never_span_lines_stop_words_or_rare_words():
    for separator in ("\n", " of ", " rare{} "):
        lines = "\n".join(f"x{n} bank{separator.format(n)}america y{n}" for n in range(50)).split("\n")
        assert gk.vocab(lines, phrases=True, stop_words=["of"], min_count=2).settings["phrases"] == []


def test_higher_scoring_of_two_overlapping_phrases_is_joined():
    word_counts = get_vocabulary_counts(
        [f"a{n} in new york b{n}" for n in range(20)] + [f"c{n} in d{n}" for n in range(5)], phrases=True, min_count=5
    )
    assert word_counts == {"in": 25, "new_york": 20}


@given(
    st.lists(st.lists(st.sampled_from(["a b", "b c", "a", "c", "d d", "e", "f"]), max_size=20), max_size=8),
    st.sampled_from([0.05, 0.3, 1]),
    st.integers(1, 40),
    st.integers(1, 3),
)
def test_phrases_match_the_reference_implementation(lines, threshold, block_size, threads):
    texts = ["x y", *map(" ".join, lines)]
    words = Counter(" ".join(texts).split())
    total = words.total()
    expected = {
        (a, b)
        for (a, b), pair_count in Counter(pair for text in texts for pair in pairwise(text.split())).items()
        if pair_count >= 5
        and "e" not in (a, b)
        and math.log(pair_count * total / words[a] / words[b]) / math.log(total / pair_count) >= threshold - 1e-9
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_CHARACTERS", block_size)
        patch.setattr(phrases, "_MIN_BIGRAM_MEMORY", 1)
        options = {"phrases": True, "phrase_threshold": threshold, "stop_words": ["e"]}
        vocabulary = gk.vocab(texts, threads=threads, memory="8KB", **options)
        counts = gk.count(texts, threads=threads, **options)
    assert vocabulary.settings["phrases"] == counts.settings["phrases"]
    assert set(map(tuple, counts.settings["phrases"])) == expected
    assert get_entries_by_word(counts) == count_entries(
        list(map(WordIndex(counts.words, counts.settings).tokenize, texts))
    )
