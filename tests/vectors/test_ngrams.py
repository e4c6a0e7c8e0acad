import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from glovekit.vectors.ngrams import NgramLengths, hash_ngrams
from support.peers import get_fasttext_module
from support.subwords import compute_fnv_hash, list_ngrams

WORDS = ["a", "frog", "größe", "北京大学", "🐸x", "aaaaaaaa", "<b>", "новый", "e\u0301", "x" * 300]


@pytest.mark.parametrize("lengths", [(3, 6), (1, 2), (1, 1), (5, 5), (2, 40)])
def test_hashes_equal_gensim(lengths):
    fasttext = get_fasttext_module()
    indices, hashes = hash_ngrams(WORDS, NgramLengths(*lengths))
    for index, word in enumerate(WORDS):
        assert sorted(hashes[indices == index]) == sorted(fasttext.ft_ngram_hashes(word, *lengths, 2**32))


@given(st.lists(st.text(st.characters(exclude_characters="<>"), max_size=9)), st.integers(1, 5), st.integers(0, 4))
@example(["", "\ud800", "\0"], 1, 2)
@example([], 3, 3)
def test_hashes_are_ordered_by_length_then_word_then_offset(words, min_length, extra_length):
    indices, hashes = hash_ngrams(words, NgramLengths(min_length, min_length + extra_length))
    assert list(zip(indices.tolist(), hashes.tolist(), strict=True)) == [
        (index, compute_fnv_hash(ngram))
        for length in range(min_length, min_length + extra_length + 1)
        for index, word in enumerate(words)
        for ngram in list_ngrams(word, length, length)
    ]
