"""The built-in tokenizers and their fast paths."""

import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.text import tokenizer_kernels
from glovekit.text.tokenizers import TOKENIZERS
from support.encoding import get_word_counts
from support.results import get_entries_by_word


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("war—peace a,b C++", "war peace a b c++"),
        ("don’t don't 'quoted' dogs' tails", "don't don't quoted dogs tails"),
        ("new_york e-mail 3.14 <unk> C# end.Next", "new_york e-mail 3.14 <unk> c# end next"),
        ("Hello, world. (well--yes) _stress_ $5", "hello world well yes stress 5"),
        ("café " + unicodedata.normalize("NFD", "CAFÉ"), "café café"),
        ("no\u00a0break\u2003wide\u3000gap\x0cfeed\u200bzero", "no break wide gap feed zero"),
        ("hy\u00adphen e\u2011mail", "hyphen e-mail"),
        ("हिन्दी भाषा। किताबें", "हिन्दी भाषा किताबें"),
        ("اللُّغَةُ، العَرَبِيَّة؟", unicodedata.normalize("NFC", "اللُّغَةُ العَرَبِيَّة")),
        ("«Привет», мир!", "привет мир"),
        ("안녕하세요, 세계!", "안녕하세요 세계"),
        ("می\u200cخواهم بروم", "می\u200cخواهم بروم"),
        ("good😀day ©2020", "good 😀 day 2020"),
    ],
)
def test_words_tokenizer_splits_and_normalizes_text(text, words):
    assert TOKENIZERS["words"](text) == words.split(" ")
    assert get_word_counts([text]) == Counter(words.split(" "))


def test_unk_is_counted_as_a_word():
    assert get_word_counts(["a <unk> b <unk>"]) == {"<unk>": 2, "a": 1, "b": 1}


def test_whitespace_tokenizer_preserves_every_token(tmp_path):
    tokens = ["Hello,", "a\x0cb", "x\0y", "北" * 400, "z" * 4999 + "a", "z" * 4999 + "b", "no\u00a0break", "a\u2028b"]
    (tmp_path / "text").write_text("\n".join(f"{token} n{n}" for n, token in enumerate(tokens)), "utf-8")
    gk.count(tmp_path / "text", tokenizer="whitespace", context="right", output=tmp_path / "counts")
    assert get_entries_by_word(gk.load(tmp_path / "counts")) == {(token, f"n{n}"): 1 for n, token in enumerate(tokens)}


@given(st.lists(st.text("aZ09'-.,_+#<\0", min_size=1, max_size=9), max_size=30))
def test_ascii_fast_path_matches_the_words_tokenizer(tokens):
    lines = tokenizer_kernels.separate_words("".join(f"{token}\n" for token in tokens).encode(), defer_han=False)
    assert [line.split() for line in lines.decode().splitlines()] == list(map(TOKENIZERS["words"], tokens))


def test_chinese_tokenizer_matches_words_tokenizer_on_other_scripts():
    text = "我喜欢Python和C++，也喜欢café（Don’t！）。价格是3.14元"
    assert " ".join(TOKENIZERS["chinese"](text)) == "我 喜欢 python 和 c++ 也 喜欢 café don't 价格 是 3.14 元"


def test_lookup_tries_the_exact_key_before_the_normalized_form():
    vectors = gk.train(["Don’t visit the CAFÉ", ["New York", "The", "北京大学"]], dim=2)
    for query, key in {"DON’T": "don't", "Cafe\u0301": "café", "The": "The", "THE": "the"}.items():
        assert vectors.words[vectors.index(query)] == key
    assert "New York" in vectors
    assert "北京大学" in vectors
    assert "visit the" not in vectors
