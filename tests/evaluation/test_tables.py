import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.errors import CorpusError, FileFormatError
from glovekit.evaluation.sets import read_set
from support.evaluation_sets import format_pairs, get_only_score


@given(
    rows=st.lists(st.tuples(*[st.text("abé年'-", min_size=1, max_size=4)] * 2, st.floats(-1e6, 1e6)), min_size=1),
    delimiter=st.sampled_from(["\t", " ", ",", ";", ", ", "  "]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_pairs_round_trip_with_any_delimiter_and_newline(tmp_path_factory, rows, delimiter, newline):
    path = tmp_path_factory.getbasetemp() / "pairs.txt"
    path.write_bytes(newline.join(delimiter.join(map(str, row)) for row in rows).encode())
    similarity_set = read_set(path)
    assert [(*pair, rating) for pair, rating in zip(similarity_set.items, similarity_set.ratings, strict=True)] == rows


def test_compressed_gb18030_set_matches_phrases_and_integer_keys(write_set):
    vectors = gk.WordVectors(["new york", 7, 8, "北京"], np.array([[1, 0], [1, 1], [0, 1], [-1, 0]]))
    text = "New York\t7\t9\nnew york\t8\t5\nnew york\t北京\t1\n"
    path = write_set(gzip.compress(text.encode("gb18030")), "set.gz")
    score = get_only_score(gk.evaluate(vectors, path, encoding="gb18030"))
    assert (score.score, score.covered) == (pytest.approx(1), 3)


def test_decoding_error_names_encoding_option(vectors, write_set):
    with pytest.raises(CorpusError, match=r"(--|`)encoding"):
        gk.evaluate(vectors, write_set(format_pairs().encode("utf-16")))


def test_file_above_size_limit_raises(vectors, write_set, monkeypatch):
    monkeypatch.setattr("glovekit.evaluation.tables._MAX_CHARACTERS", 50)
    with pytest.raises(FileFormatError, match="over 50 characters"):
        gk.evaluate(vectors, write_set(format_pairs()))
