"""Vector tables as pandas, R and spreadsheets write them."""

import csv

import numpy as np
import pandas as pd
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError

WORDS = ["the", ",", '"', "new york", "1,000", 'a"b', "word", "1990", "nan", "#", ";", "年", "\xa0", "frog"]


def make_frame(dim, words=WORDS):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(words), dim)).astype(np.float32), index=words)


@pytest.fixture
def load_text(tmp_path):
    def load_file(content, **options):
        (tmp_path / "vectors.csv").write_bytes(content.encode())
        return gk.load(tmp_path / "vectors.csv", **options)

    return load_file


def assert_equals_frame(vectors, frame):
    assert vectors.words == list(frame.index)
    assert np.array_equal(vectors.matrix, frame.to_numpy())


WRITERS = {
    "default": lambda frame, sep: frame.to_csv(sep=sep),
    "named index": lambda frame, sep: frame.rename_axis("word").to_csv(sep=sep),
    "named columns": lambda frame, sep: frame.add_prefix("dim_").to_csv(sep=sep),
    "unknown names": lambda frame, sep: frame.add_prefix("d").rename_axis("Wort").to_csv(sep=sep),
    "no header": lambda frame, sep: frame.to_csv(sep=sep, header=False),
    "no index label": lambda frame, sep: frame.add_prefix("V").to_csv(sep=sep, index_label=False),
    "range index": lambda frame, sep: frame.reset_index(names="word").to_csv(sep=sep),
    "range index, default name": lambda frame, sep: frame.reset_index().to_csv(sep=sep),
    "range index, no header": lambda frame, sep: frame.reset_index().to_csv(sep=sep, header=False),
    "word last": lambda frame, sep: frame.assign(word=frame.index).to_csv(sep=sep, index=False),
    "range index, word last": lambda frame, sep: frame.assign(word=frame.index).reset_index(drop=True).to_csv(sep=sep),
    "label column": lambda frame, sep: frame.rename_axis("word").assign(pos="N").to_csv(sep=sep),
    "all quoted": lambda frame, sep: frame.to_csv(sep=sep, quoting=csv.QUOTE_ALL),
    "R, no header": lambda frame, sep: frame.to_csv(sep=sep, header=False, quoting=csv.QUOTE_NONNUMERIC),
    "R write.table": lambda frame, sep: frame.add_prefix("V").to_csv(
        sep=sep, index_label=False, quoting=csv.QUOTE_NONNUMERIC, doublequote=False, escapechar="\\"
    ),
    "Excel": lambda frame, sep: "\ufeff" + frame.to_csv(sep=sep, lineterminator=f"{sep}\r\n") + sep * 3 + "\r\n",
}


@pytest.mark.parametrize("separator", [",", "\t", ";", " "])
@pytest.mark.parametrize("writer", WRITERS)
def test_table_loads_as_its_words_and_values(load_text, writer, separator):
    for dim in (2, 3, 12):
        frame = make_frame(dim)
        assert_equals_frame(load_text(WRITERS[writer](frame, separator)), frame)


def test_column_numbers_formatted_as_decimals_are_a_header(load_text):
    frame = make_frame(3)
    assert_equals_frame(load_text(frame.rename(columns=float).to_csv(sep="\t")), frame)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_table_with_decimal_commas_loads(load_text, separator, header):
    frame = make_frame(3)
    assert_equals_frame(load_text(frame.to_csv(sep=separator, decimal=",", header=header)), frame)


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("words", [["the"], ["17", "4", "250"], ["the", "\n", "a\n\nb", " ", "of", "and", "to", "a"]])
def test_table_with_one_row_integer_keys_or_whitespace_keys_loads(load_text, words, separator):
    frame = make_frame(3, words)
    assert_equals_frame(load_text(frame.to_csv(sep=separator)), frame)


@pytest.mark.parametrize(
    "content",
    [
        "the 0 1 2\nfrog 0.5 1.5 2.5\n",
        "word 1 2\nfrog 0.5 1.5\n",
        "a\t1\t2\nb\t0.5\t1.5\n",
        "0\t1\t2\n1\t3\t4\n",
        '"a" 1 2\nb 3 4\n"" 5 6\n',
        '"""" 1 2\n" 3 4\n',
        "1,000 0.5 1\n2,000 1.5 2\n",
    ],
)
def test_glove_text_that_resembles_a_table_keeps_every_key(load_text, content):
    assert load_text(content).words == [line.split()[0] for line in content.splitlines()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_frame(3).to_csv(index=False), "line 1: .*only numbers"),
        (make_frame(3).to_csv(index=False, sep="\t"), "line 1: .*only numbers"),
        (make_frame(3, ["the", "of", "frog"]).T.to_csv(), "line 1: .*Transpose"),
        (make_frame(3).assign(count=7).to_csv(), "line 1: .*column 'count'"),
        (make_frame(3).add_prefix("d").assign(norm=1.5).to_csv(sep="\t"), "line 1: .*column 'norm'"),
        (make_frame(3).assign(pos="N").to_csv(), "line 1: columns 1 and 5 both contain text"),
        (make_frame(2).rename_axis("Wort").to_csv(sep="\t"), "line 1: .*may be a header"),
        ('word,vector\nthe,"[0.5, 1.5]"\nof,"[2.5, 1.5]"\n', "line 1: .*one column per dimension"),
        ("the,0.5 1.5 2\nof,2.5 1.5 3\n", "line 1: .*one delimiter"),
        (",0,1\nthe,0.5,1\nof,,2\nand,1,2\n", "line 3: '' in the vector of 'of'"),
        (",0,1\nthe,0.5,1\nof,1,1e39\n", "line 3: '1e39'"),
        (",0,1\nthe,0.5,1\nand,1,2\n\nof,0.5", "line 5: expected 3 fields"),
        (',0,1\nthe,0.5,1\nand,1,2\n"of,0.5\n', "line 4: expected 3 fields"),
        ("the,#N/A,#N/A\nof,0.5,1\n", "line 1: '#N/A'"),
        ("Wort,1,2,3\nthe,0.5,1.5,2.5\n", "line 1: .*may be a header"),
        ("the,NaN,NaN\nof,0.5,1\n", "line 1: 'NaN'"),
        ("the\tNA\tNA\nof\t0.5\t1\n", "line 1: .*'NA'"),
    ],
)
def test_ambiguous_or_invalid_table_raises_with_cause(load_text, content, message):
    with pytest.raises(FileFormatError, match=message):
        load_text(content)


def test_table_of_several_chunks_is_exact_and_reports_line_numbers(load_text):
    frame = make_frame(50, [f"w{index}" for index in range(4000)])
    text = frame.to_csv() + "truncated,1\n"
    assert_equals_frame(load_text(text, limit=4000), frame)
    with pytest.raises(FileFormatError, match="line 4002: expected 51 fields"):
        load_text(text)
