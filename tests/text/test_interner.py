"""Converting text and token lists to ids."""

from collections import Counter
from itertools import chain, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.corpus import encoder, source
from glovekit.text.token_table import TokenBatch, TokenTable
from glovekit.text.tokenizers import TOKENIZERS
from support.corpora import generate_zipf_documents
from support.encoding import get_word_counts
from support.results import get_entries_by_word

EDGE_CASE_TEXT = st.text(
    st.sampled_from(list("aAΣσéİ1._-'’+#<>\u0301\u00ad\u200d\x0c\x85\u2028\u3000 \t北京𠀀\uf900。,😀"))
)


@pytest.mark.parametrize("name", TOKENIZERS)
@given(st.lists(EDGE_CASE_TEXT | st.text(), max_size=6), st.integers(1, 3))
def test_tokenizing_distinct_fields_equals_tokenizing_the_text(name, documents, threads):
    documents = ["first line", *(" " + document for document in documents)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_CHARACTERS", 8)
        counts = gk.count(documents, tokenizer=name, threads=threads)
    assert get_entries_by_word(counts) == get_entries_by_word(
        gk.count([TOKENIZERS[name](document) for document in documents])
    )


def test_evicting_the_field_cache_preserves_the_counts(monkeypatch):
    documents = generate_zipf_documents(20_000, 5000)
    expected = get_word_counts(documents)
    monkeypatch.setattr(encoder, "_MAX_CACHE_BYTES", 0)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 2000)
    assert get_word_counts(documents) == expected == Counter(" ".join(documents).split())


def test_tokens_with_colliding_hashes_get_distinct_ids():
    words = [b"aaaaaaaa", b"aaaaaaab", b"aaaaaaaaa", b"aaaaaaaa-1-aaaaaaaa", b"aaaaaaaa-2-aaaaaaaa"]
    tokens = TokenBatch.from_list(words * 2)
    tokens.keys[:] = tokens.keys[0]
    table = TokenTable()
    assert table.insert_batch(tokens).tolist() == [0, 1, 2, 3, 4] * 2
    assert table.get_lines_from(0).splitlines() == words


@given(st.lists(st.lists(st.text("a\t \n\r中\0", max_size=2), max_size=4), max_size=4), st.integers(2, 12))
def test_token_lists_of_arbitrary_strings_are_counted_unchanged(documents, block_size):
    documents = [["x", "y"], *documents]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_TOKENS", block_size)
        counts = gk.count(documents, min_count=1, window=1)
    assert dict(zip(counts.words, counts.word_counts, strict=True)) == Counter(chain(*documents))
    pairs = [pair for tokens in documents for pair in pairwise(tokens)]
    assert get_entries_by_word(counts) == Counter(pairs) + Counter(pair[::-1] for pair in pairs)
