"""Counts to and from the vocabulary and record files of the Stanford tools."""

import gzip
import json
import math
import struct
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.cooccurrence import stanford
from glovekit.errors import FileFormatError, MissingFileError, SettingsError
from glovekit.vectors.loading import load_counts, load_vectors
from support.corpora import generate_zipf_documents
from support.results import get_entries_by_word

VOCABULARY = "a 5\nb 3\nc 2\n"


def pack_records(records):
    return b"".join(struct.pack("<iid", *record) for record in records)


def write_files(directory, records, vocabulary=VOCABULARY):
    (directory / "vocab.txt").write_bytes(vocabulary.encode())
    (directory / "cooccurrence.bin").write_bytes(records if isinstance(records, bytes) else pack_records(records))
    return directory / "cooccurrence.bin"


def test_export_has_both_triangles_and_one_based_ids(tmp_path):
    records, vocabulary = gk.export(gk.count(["a a b", "c"], window=2), tmp_path / "toy.bin")
    assert (vocabulary.name, vocabulary.read_bytes()) == ("toy.vocab.txt", b"a 2\nb 1\nc 1\n")
    assert sorted(struct.iter_unpack("<iid", records.read_bytes())) == [(1, 1, 2), (1, 2, 1.5), (2, 1, 1.5)]


def test_right_context_is_stanfords_asymmetric_count(tmp_path):
    records, _ = gk.export(gk.count(["a b"], context="right"), tmp_path / "toy.bin")
    assert records.read_bytes() == pack_records([(1, 2, 1)])


@pytest.mark.parametrize("options", [{}, {"context": "left"}, {"weighting": "flat"}, {"window": 20}])
def test_shuffled_records_give_the_same_counts_and_vectors(tmp_path, monkeypatch, options):
    monkeypatch.setattr(stanford, "_MIN_PASS_NNZ", 100)
    monkeypatch.setattr(stanford, "_RANGE_NNZ", 300)
    monkeypatch.setattr(stanford, "_RECORDS_PER_CHUNK", 1000)
    counts = gk.count(generate_zipf_documents(5000, 300), **options)
    path, _ = gk.export(counts, tmp_path / "wiki.bin")
    shuffled = np.random.default_rng(0).permutation(np.fromfile(path, "V16"))
    (tmp_path / "wiki.shuf.bin.gz").write_bytes(gzip.compress(shuffled.tobytes(), 1))
    reloaded = gk.load(tmp_path / "wiki.shuf.bin.gz")
    assert (reloaded.words, reloaded.word_counts.tolist()) == (counts.words, counts.word_counts.tolist())
    assert (reloaded.nnz, reloaded.matrix.symmetric) == (counts.nnz, counts.matrix.symmetric)
    np.testing.assert_allclose(reloaded.to_scipy().toarray(), counts.to_scipy().toarray(), rtol=2**-24)
    if not options:
        assert np.array_equal(*(gk.fit(each, dim=16, epochs=2).matrix for each in (reloaded, counts)))


_COUNTS = st.one_of(st.floats(1e-3, 1e5), st.integers(1, 10**5), st.sampled_from([1 / 3, 1 / 15, 1 / 17]))


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3), _COUNTS), min_size=1, max_size=12), st.booleans())
def test_any_counts_keep_the_precision_of_float32(tmp_path_factory, records, mirrored):
    records = records + [(j, i, x) for i, j, x in records if mirrored]
    expected = Counter()
    for i, j, x in records:
        expected["cab"[i - 1], "cab"[j - 1]] += x
    counts = load_counts(write_files(tmp_path_factory.mktemp("records"), records, "c 2\na 5\nb 3\n"))
    assert counts.words == ["a", "b", "c"]
    assert get_entries_by_word(counts) == pytest.approx(expected, rel=2**-24)
    assert counts.matrix.symmetric or not mirrored


def test_zero_counts_are_not_stored(tmp_path):
    assert get_entries_by_word(gk.load(write_files(tmp_path, [(1, 3, 0), (2, 1, 4)]))) == {("b", "a"): 4}


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (pack_records([(1, 2, 1)]) + b"\0", "record 2: the file ends"),
        ([(1, 2, 1), (9, 1, 1)], r"record 2: it has the id 9, but .*vocab\.txt has ids 1 to 3"),
        ([(0, 1, 1)], "record 1: it has the id 0"),
        ([(1, 2, 1), (1, -4, 1)], "record 2: it has the id -4"),
        ([(1, 2, -1)], "record 1: its count is -1"),
        ([(1, 2, 1), (2, 1, math.nan)], "record 2: its count is nan"),
        ([(1, 2, 1e-20), (2, 1, 1e9)], "too wide a range"),
        ([(1, 2, 1), (2, 1, 5e-324)], "too wide a range"),
        ([(1, 2, 1e308), (2, 1, 1e308)], "too wide a range"),
        ([(1, 2, 0)], "has no nonzero counts"),
        (b"some ordinary text, not counts", "glovekit count"),
    ],
)
def test_invalid_record_error_names_file_and_record(tmp_path, records, message):
    with pytest.raises(FileFormatError, match=rf"cooccurrence\.bin.*{message}"):
        load_counts(write_files(tmp_path, records))


@pytest.mark.parametrize("vocabulary", ["\ufeffa 5\r\nb 3\r\nc 2", "a\t5\nb  3 \nc 2\n\n"])
def test_vocabulary_accepts_bom_crlf_and_extra_whitespace(tmp_path, vocabulary):
    counts = gk.load(write_files(tmp_path, [(1, 3, 1)], vocabulary))
    assert (counts.words, counts.word_counts.tolist()) == (["a", "b", "c"], [5, 3, 2])


@pytest.mark.parametrize(
    ("vocabulary", "message"),
    [("a\nb\nc\n", "line 1"), ("a 5\n\nb 3\n", "line 2"), ("a 5\nb 3\na 2\n", "line 3: 'a' is listed twice")],
)
def test_malformed_vocabulary_error_names_line(tmp_path, vocabulary, message):
    with pytest.raises(FileFormatError, match=rf"vocab\.txt, {message}"):
        gk.load(write_files(tmp_path, [(1, 2, 1)], vocabulary))


def test_vocabulary_is_found_by_argument_then_by_file_name(tmp_path):
    path = write_files(tmp_path, [(1, 2, 1)])
    (tmp_path / "other").write_text("x 2\ny 1\n")
    assert gk.load(path, vocabulary=tmp_path / "other").words == ["x", "y"]
    (tmp_path / "other").rename(tmp_path / "cooccurrence.vocab.txt")
    assert gk.load(path).words == ["x", "y"]
    for name in ("cooccurrence.vocab.txt", "vocab.txt"):
        (tmp_path / name).unlink()
    with pytest.raises(MissingFileError, match="--vocabulary"):
        gk.load(path)


def test_records_cannot_be_loaded_as_vectors(tmp_path):
    with pytest.raises(FileFormatError, match="glovekit fit"):
        load_vectors(write_files(tmp_path, [(1, 2, 1)]))
    with pytest.raises(SettingsError, match="limit"):
        gk.load(tmp_path / "cooccurrence.bin", limit=1)


@pytest.mark.parametrize("word", ["new york", "a\fb", "a\0b", "年" * 334])
def test_export_rejects_words_that_stanford_tools_cannot_parse(tmp_path, word):
    with pytest.raises(SettingsError):
        gk.export(gk.count([["a", word]]), tmp_path / "toy.bin")
    assert not any(tmp_path.iterdir())


def test_export_renames_reserved_unk_token(tmp_path):
    with pytest.warns(gk.GlovekitWarning, match="<raw_unk>"):
        _, vocabulary = gk.export(gk.count(["a <unk> a"]), tmp_path / "toy.bin")
    assert vocabulary.read_text() == "a 2\n<raw_unk> 1\n"


def test_export_command_round_trips_counts(cli, topic_counts):
    topic_counts.save("counts")
    assert cli("export", "counts", "co.bin").out == "Wrote co.bin and co.vocab.txt\n"
    assert json.loads(cli("info", "co.bin", "--json").out)["cells"] == topic_counts.nnz
    assert cli("export", "co.bin", "reloaded", "--vocabulary", "co.vocab.txt").status == 0
    assert get_entries_by_word(gk.load("reloaded")) == get_entries_by_word(topic_counts)
    assert "stanford, glovekit" in cli("export", "counts", "co.txt").err
