"""Reading each corpus format."""

import csv
import gzip
import io
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.corpus.readers import stream
from glovekit.errors import CorpusError, MissingExtraError
from glovekit.io import input_files
from support.encoding import count_entries, write_file
from support.processes import GLOVEKIT, run_process
from support.results import get_entries_by_word

TEXTS = ['The café, "open" late', "a second\nrow;\twith 北京 inside", "the café is shut"]
FRAME = pd.DataFrame({"id": [7, 8, 9], "text": TEXTS, "note": ["never counted"] * 3})
WRITERS = {
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("table_format", WRITERS)
@pytest.mark.parametrize("name", ["table.{}", "TABLE.TXT", "part-00000", "table.{}.gz"])
def test_table_requires_a_column_and_equals_its_plain_text(tmp_path, table_format, name):
    data = WRITERS[table_format](FRAME)
    path = write_file(
        tmp_path,
        name.format(table_format),
        gzip.compress(data) if ".gz" in name and table_format != "parquet" else data,
    )
    for corpus in (path, tmp_path, iter([path])):
        assert count_entries(corpus, column="text") == count_entries(TEXTS)
    for corpus in (path, tmp_path):
        with pytest.raises(CorpusError, match=r"columns 'id', 'text', 'note'\. .*`column`"):
            gk.count(corpus)
    with pytest.raises(CorpusError, match=r"no column 'txt'.*Did you mean 'text'"):
        gk.count(path, column="txt")


@pytest.mark.parametrize("table_format", ["jsonl", "csv"])
def test_table_is_detected_on_standard_input(tmp_path, table_format):
    command, data = (*GLOVEKIT, "count", "-", "-o", tmp_path / "counts"), gzip.compress(WRITERS[table_format](FRAME))
    assert b"--column" in run_process(*command, input=data).stderr
    assert run_process(*command, "--column", "text", input=data).returncode == 0
    assert get_entries_by_word(gk.load(tmp_path / "counts")) == count_entries(TEXTS)


def test_zip_may_contain_several_table_formats(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("a.csv", WRITERS["csv"](FRAME[:1]))
        archive.writestr("b.jsonl.gz", gzip.compress(WRITERS["jsonl"](FRAME[1:])))
    assert count_entries(tmp_path / "all.zip", column="text") == count_entries(TEXTS)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffid,text\r\n1,a b\r\n2,c d\r\n",
        "id;text\n1;a, b\n;\n\n2;c d;;\n",
        "sep=;\nExport of May, 2020\n\nid; Text \n1;a b\n2;c d",
        'id, text\n1, "a, b"\n2\n3, c d\n',
        "id,text\n1,a b\nid,text\n2,c d\n",
        'id\ttext\n1\t"a b\n2\tc d"\n',
        'id\ttext\n1\t"a" b\n2\t"c d\n',
        "text\na b\nc d\n",
    ],
)
def test_csv_dialects_and_preambles_are_parsed(tmp_path, content):
    assert count_entries(write_file(tmp_path, "table.csv", content), column="text") == count_entries(["a b", "c d"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "id,text\n1,a b\n2,c, d\n", "line 3: the row has 3 fields"),
        ("t.csv", 'id,text\n1,"a\nb"\n2,"cut off', "line 4: unbalanced quotes"),
        ("t.csv", "id,table_format\n1,text\n2,a b\n", "no column 'text'"),
        ("t.csv", "text,text\na b,c d\n", "2 columns named"),
        ("t.jsonl", '{"text": "a b"}\n\n{"text": "cut', "line 3: invalid JSON"),
        ("t.json", '[{"text": "a b"}, {"text": "c d"}]', "jq"),
        ("t.json", '[\n  {\n    "text": "a b"\n  }\n]', "jq"),
        ("t.jsonl", '{"text": {"en": "a b"}}', "document 1: .* is not text"),
        ("t.parquet", WRITERS["parquet"](FRAME)[:-20], "footer"),
        ("t.parquet.gz", gzip.compress(WRITERS["parquet"](FRAME)), "uncompressed"),
    ],
    ids=range(10),
)
def test_malformed_table_raises_corpus_error_with_its_location(tmp_path, name, content, cause):
    with pytest.raises(CorpusError, match=f"{name}.*{cause}"):
        gk.count(write_file(tmp_path, name, content), column="text")


def test_long_row_is_read_up_to_the_length_limit(tmp_path, monkeypatch):
    path = write_file(tmp_path, "t.csv", "id,text\n1," + "a b " * 100_000)
    assert gk.vocab(path, column="text").counts.tolist() == [100_000] * 2
    monkeypatch.setattr(stream, "MAX_ROW_CHARACTERS", 1000)
    with pytest.raises(CorpusError, match="row of over 1,000"):
        gk.vocab(path, column="text")


def test_parquet_without_pyarrow_raises_missing_extra_error(tmp_path, monkeypatch):
    path = write_file(tmp_path, "t.parquet", WRITERS["parquet"](FRAME))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match=r"\[parquet\]"):
        gk.count(path, column="text")


@pytest.mark.parametrize("table_format", WRITERS)
def test_missing_values_are_skipped(cli, tmp_path, table_format):
    write_file(
        tmp_path,
        f"t.{table_format}",
        WRITERS[table_format](pd.DataFrame({"id": [1, 2, 3], "text": [None, "a b", np.nan]})),
    )
    assert cli("count", f"t.{table_format}", "--column", "text", "-o", "counts").status == 0
    assert gk.load("counts").words == ["a", "b"]


def test_in_memory_tables_and_columns_equal_their_plain_text():
    values = [None, *TEXTS]
    for series in (*(pd.Series(values, dtype=dtype) for dtype in (object, "str", "string")), pa.array(values)):
        assert count_entries(series) == count_entries(TEXTS)
    for table in (FRAME, pa.Table.from_pandas(FRAME), FRAME.to_dict("records")):
        assert count_entries(table, column="text") == count_entries(TEXTS)
        with pytest.raises(CorpusError, match="'id', 'text', 'note'"):
            gk.count(table)
    with pytest.raises(CorpusError, match="no column"):
        gk.count(TEXTS, column="text")


@given(
    st.lists(st.text(st.sampled_from(list('ab é,;"\\\n{')), max_size=12), max_size=6),
    st.sampled_from([",", ";", "\t", "jsonl"]),
    st.integers(1, 30),
)
def test_arbitrary_text_round_trips_through_a_table(tmp_path_factory, texts, table_format, read_size):
    texts, content = ["first row", *texts], io.StringIO()
    if table_format == "jsonl":
        content.writelines(json.dumps({"id": 1, "text": text}) + "\n" for text in texts)
    else:
        csv.writer(content, delimiter=table_format).writerows([("id", "text"), *enumerate(texts)])
    path = write_file(tmp_path_factory.mktemp("table"), "table", content.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(input_files, "READ_BYTES", read_size)
        assert count_entries(path, column="text", tokenizer="whitespace") == count_entries(
            texts, tokenizer="whitespace"
        )


BASKETS = [[1, 2, 3], [3, 1]]


def test_baskets_count_every_pair_in_a_record(tmp_path):
    frame = pd.DataFrame({"items": BASKETS})
    expected = {(1, 3): 2, (1, 2): 1, (2, 3): 1, (3, 1): 2, (2, 1): 1, (3, 2): 1}
    for corpus in (
        BASKETS,
        list(map(set, BASKETS)),
        frame["items"],
        write_file(tmp_path, "lists", "[1, 2, 3]\n[3, 1]\n"),
    ):
        assert count_entries(corpus, context="document") == expected
    for table_format in ("jsonl", "parquet"):
        assert (
            count_entries(
                write_file(tmp_path, f"t.{table_format}", WRITERS[table_format](frame)),
                column="items",
                context="document",
            )
            == expected
        )


@pytest.mark.parametrize("preamble", ["", "sep=,\n"])
def test_baskets_format_reads_each_csv_field_as_a_token(tmp_path, preamble):
    path = write_file(tmp_path, "baskets.csv", preamble + 'Whole milk,"rolls, buns", tea\ntea,Whole milk,\n')
    baskets = [["Whole milk", "rolls, buns", "tea"], ["tea", "Whole milk"]]
    assert count_entries(path, corpus_format="baskets", context="document") == count_entries(
        baskets, context="document"
    )


def test_integer_keys_round_trip_and_are_not_row_indices(tmp_path):
    gk.train([[10, 2**70, 1], [1, 10, -3]], context="document", dim=2, output=tmp_path / "model")
    vectors = gk.load(tmp_path / "model")
    assert vectors.words == [1, 10, -3, 2**70]
    assert np.array_equal(vectors[np.int64(1)], vectors.matrix[0])
    assert 0 not in vectors
    assert "10" not in vectors


def test_random_walks_recover_graph_communities():
    rng = np.random.default_rng(0)
    community = (rng.integers(0, 2, (400, 1)) + np.cumsum(rng.random((400, 20)) < 0.02, axis=1)) % 2
    vectors = gk.train(100 * community + rng.integers(0, 10, (400, 20)), window=3, dim=8)
    for node in vectors.words:
        assert {neighbor.word // 100 for neighbor in vectors.most_similar(node, 5)} == {node // 100}


def test_document_file_makes_each_file_one_document(tmp_path):
    write_file(tmp_path, "1.txt", "a b\r\nc\n\n")
    write_file(tmp_path, "2.txt", "d\ne")
    assert count_entries(Path(tmp_path), document="file") == count_entries(["a b c", "d e"])
