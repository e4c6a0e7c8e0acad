"""Long lines, and the calls to a custom tokenizer."""

import pytest

import glovekit as gk
from glovekit.corpus import script_detection, source
from glovekit.errors import CorpusError
from glovekit.io import input_files
from glovekit.text import chunking, tokenizer_kernels, tokenizers
from glovekit.text.tokenizers import TOKENIZERS
from support.corpora import generate_zipf_documents
from support.results import get_entries_by_word


def test_custom_tokenizer_is_called_per_document_and_recorded_by_name(tmp_path):
    (tmp_path / "text").write_text("New York/is/BIG\n\nis/it\n")
    calls = []

    def split_at_slashes(text):
        calls.append(text)
        yield from text.split("/")

    vectors = gk.train(tmp_path / "text", tokenizer=split_at_slashes, dim=2)
    assert (calls, vectors.words) == (["New York/is/BIG", "is/it"], ["is", "BIG", "New York", "it"])
    assert vectors.settings["tokenizer"].endswith(".split_at_slashes")
    assert "IS" not in vectors
    assert (vectors.embed("is/New York") == vectors.embed(["is", "New York"])).all()


def test_custom_tokenizer_receives_a_long_line_in_chunks(monkeypatch):
    documents = generate_zipf_documents(400, 50)
    monkeypatch.setattr(chunking, "MAX_CALL_CHARACTERS", 30)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 70)
    counts = gk.count(documents, tokenizer=lambda text: text.split() if len(text) <= 30 else None)
    assert get_entries_by_word(counts) == get_entries_by_word(gk.count([document.split() for document in documents]))


def test_custom_tokenizer_that_returns_a_string_raises_corpus_error():
    with pytest.raises(CorpusError, match=r"str\.lower must return a list"):
        gk.count(["hello world"], tokenizer=str.lower)


@pytest.mark.parametrize("unit", ["ab cd ", "ab,cd;", "我喜欢北京。", "我喜欢北京"])
def test_long_line_is_streamed_with_or_without_spaces(tmp_path, monkeypatch, unit):
    (tmp_path / "line").write_text(unit * 3000, "utf-8")
    for module in (tokenizers, tokenizer_kernels, chunking):
        monkeypatch.setattr(module, "MAX_HAN_RUN_LENGTH", 47)
    monkeypatch.setattr(chunking, "MAX_TOKEN_CHARACTERS", 500)
    monkeypatch.setattr(script_detection, "WINDOW_CHARACTERS", 200)
    monkeypatch.setattr(input_files, "READ_BYTES", 100)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 100)
    expected = get_entries_by_word(gk.count([TOKENIZERS["chinese"](unit * 3000)]))
    for corpus in (tmp_path / "line", [unit * 3000]):
        assert get_entries_by_word(gk.count(corpus)) == expected


def test_token_over_the_length_limit_raises_corpus_error(tmp_path):
    (tmp_path / "blob").write_text("a" * (chunking.MAX_TOKEN_CHARACTERS + (2 << 20)))
    with pytest.raises(CorpusError, match=r"blob has over .* consecutive characters"):
        gk.count(tmp_path / "blob")
