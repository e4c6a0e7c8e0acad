"""The auto tokenizer."""

from collections import Counter

import pytest

import glovekit as gk
from glovekit.corpus import script_detection, source
from glovekit.errors import CorpusError
from glovekit.text.tokenizers import TOKENIZERS
from support.corpora import generate_zipf_documents
from support.encoding import get_word_counts, write_file
from support.results import get_entries_by_word


def test_auto_segments_chinese():
    counts = gk.count(["我喜欢北京"] * 100)
    assert (set(counts.words), counts.settings["tokenizer"]) == ({"我", "喜欢", "北京"}, "chinese")


def test_auto_preserves_segmented_chinese():
    counts = gk.count(["今天 天气 不错", "今天天气 不错"] * 20)
    assert (set(counts.words), counts.settings["tokenizer"]) == ({"今天", "天气", "不错", "今天天气"}, "words")


@pytest.mark.parametrize(("text", "words"), [("我爱北京", "我 爱 北京"), ("你好，世界！", "你好 世界")])
def test_auto_segments_a_single_short_sentence(text, words):
    assert get_word_counts([text]) == Counter(words.split())


def test_auto_ignores_a_chinese_name_in_english_text():
    counts = gk.count([*generate_zipf_documents(2000, 50), "at 中华人民共和国外交部 today"])
    assert counts.settings["tokenizer"] == "words"


@pytest.mark.parametrize(("block_size", "threads"), [(7, 1), (300, 3), (1 << 20, 2)])
def test_late_chinese_selects_the_chinese_tokenizer_for_the_entire_stream(monkeypatch, block_size, threads):
    documents = [
        "the 北京大学生 likes C++和Go",
        *generate_zipf_documents(1000, 50),
        *["我喜欢北京，北京大学生也喜欢"] * 30,
        "the end",
    ]
    expected = get_entries_by_word(gk.count([TOKENIZERS["chinese"](document) for document in documents]))
    monkeypatch.setattr(script_detection, "WINDOW_CHARACTERS", 200)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", block_size)
    counts = gk.count(iter(documents), threads=threads)
    assert (counts.settings["tokenizer"], get_entries_by_word(counts)) == ("chinese", expected)
    assert gk.vocab(documents, vocabulary=counts.words).counts.tolist() == counts.word_counts.tolist()


def test_late_japanese_warns_or_raises_depending_on_its_fraction(monkeypatch):
    monkeypatch.setattr(script_detection, "WINDOW_CHARACTERS", 200)
    english, japanese = generate_zipf_documents(1000, 50), ["私は毎朝コーヒーを飲みながら新聞を読みます。"]
    with pytest.warns(gk.GlovekitWarning, match="unsegmented Japanese"):
        gk.count(english + japanese * 10)
    with pytest.raises(CorpusError, match=r"Japanese.*callable"):
        gk.count(english + japanese * 200)


@pytest.mark.parametrize(
    "text", ["私 は 毎朝 コーヒー を 飲み ます 。", "ฉัน ชอบ กิน ข้าวผัด", "大韓民國은 民主 共和國이다"]
)
def test_auto_preserves_other_segmented_scripts(text):
    assert get_word_counts([text]) == Counter(text.removesuffix("。").split())


def test_traditional_chinese_is_segmented_with_a_warning():
    with pytest.warns(gk.GlovekitWarning, match="traditional"):
        assert {"我們", "喜歡"} <= set(get_word_counts(["我們喜歡這個國家的傳統文化"]))


@pytest.mark.parametrize(
    ("text", "language"),
    [("私は毎朝コーヒーを飲みながら新聞を読みます。", "Japanese"), ("ฉันชอบกินข้าวผัดกับเพื่อนทุกวัน", "Thai")],
)
def test_auto_raises_corpus_error_for_other_unsegmented_scripts(text, language):
    with pytest.raises(CorpusError, match=language):
        gk.count([text] * 10)


def test_token_lists_inherit_the_words_tokenizer_locally_and_on_a_cluster(cluster, tmp_path):
    path = write_file(tmp_path, "lists.jsonl", '["a", "b", "c"]\n' * 20)
    init = gk.train(["a b c"], dim=2)
    for client in (None, cluster.client):
        assert gk.train(path, init=init, epochs=1, cluster=client).settings["tokenizer"] == "words"
