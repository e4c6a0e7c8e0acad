"""Detecting the format of a corpus file."""

import io
from typing import get_args

import pytest

import glovekit as gk
from glovekit.config import CorpusFormat, TextSettings
from glovekit.corpus.format_detection import SAMPLE_CHARACTERS, detect_format
from glovekit.corpus.readers import READERS
from glovekit.corpus.readers.stream import CorpusStream
from glovekit.errors import CorpusError
from support.encoding import count_entries, write_file


@pytest.mark.parametrize(
    "text", ["milk,bread\neggs,tea\n", "[1] a note\nb c\n", "{a, b} is a set\n", "id, or ego\nb\n"]
)
def test_text_is_not_detected_as_a_table(tmp_path, text):
    assert count_entries(write_file(tmp_path, "text", text)) == count_entries(text.splitlines())


@pytest.mark.parametrize(
    "content",
    [
        "artist,lyrics\nabba,the words of a song that go on for rather a long time\n",
        "text,id\n" + "a b " * 9000 + ",1\n",
    ],
    ids=["unusual names", "long first row"],
)
def test_table_without_a_suffix_is_detected_from_its_content(tmp_path, content):
    with pytest.raises(CorpusError, match="`column`"):
        gk.count(write_file(tmp_path, "data", content))


def test_corpus_format_overrides_the_suffix(tmp_path):
    assert count_entries(write_file(tmp_path, "t.csv", "id,text\na,b\n"), corpus_format="text") == count_entries(
        ["id text", "a b"]
    )


def detect_content(content, name, **options):
    return detect_format(CorpusStream(name, io.BytesIO(content.encode()), TextSettings(**options)))


def test_registry_has_a_reader_for_every_corpus_format():
    assert {"auto", *READERS} == set(get_args(CorpusFormat))


@pytest.mark.parametrize(
    ("records", "table_format"),
    [('{"text": "a b"}\n', "jsonl"), ("[1, 2]\n", "jsonl"), ("id,text\n1,a b\n", "csv"), ("id\ttext\n1\ta\n", "csv")],
)
def test_content_overrides_txt_suffix_only_if_the_entire_sample_parses(records, table_format):
    mixed = records + "and then a line of prose\n"
    assert detect_content(records, "data.txt") == table_format
    assert detect_content(records * SAMPLE_CHARACTERS, "data.txt") == table_format
    assert detect_content(mixed, "data.txt") == detect_content(mixed, "DATA.TXT.gz") == "text"
    assert detect_content(mixed, "data") == detect_content(mixed, "data.txt", column="text") == table_format


def test_tsv_with_literal_quotes_overrides_txt_suffix():
    assert detect_content('id\ttext\n1\ta\n"2\tb\n3\tc\n', "data.txt") == "csv"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_table_is_detected_in_any_encoding(tmp_path, encoding):
    path = write_file(tmp_path, "data.txt", "标签,内容\r\n1,a b\r\n".encode(encoding))
    with pytest.raises(CorpusError, match="columns '标签', '内容'"):
        gk.count(path, encoding=encoding.removesuffix("-sig"))
