import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError
from glovekit.evaluation.sets import read_set

QUESTIONS = [
    ["man", "king", "woman", "queen"],
    ["boy", "prince", "girl", "princess"],
    ["good", "better", "rough", "rougher"],
    ["big", "bigger", "small", "smaller"],
]
SECTIONS = ["family", "family", "gram3", "gram3"]


def format_questions(template):
    rows = enumerate(zip(QUESTIONS, SECTIONS, strict=True))
    return "".join(template.format(*words, index=index, section=section) for index, (words, section) in rows)


ANALOGY_LAYOUTS = {
    "vecto": (",type,word1,word2,word3,target\n", "{index},{section},{0},{1},{2},{3}\n"),
    "category last": ("word1\tword2\tword3\tword4\tcategory\n", "{0}\t{1}\t{2}\t{3}\t{section}\n"),
    "other names": ("relation;Land;Stadt;Frage;Antwort\n", "{section};{0};{1};{2};{3}\n"),
    "no header": ("", "{index},{section},{0},{1},{2},{3}\n"),
    "MSR": ("", "{0} {1} {2} {section} {3}\n"),
    "target": ("word1,word2,word3,target\n", "{0},{1},{2},{3}\n"),
    "target first": ("target,word1,word2,word3\n", "{3},{0},{1},{2}\n"),
    "starred": ("a,b,a*,b*\n", "{0},{2},{1},{3}\n"),
    "suffixed names": ("country1,capital1,country2,capital2\n", "{0},{1},{2},{3}\n"),
    "R names": ('"V1" "V2" "V3" "V4"\n', '"{index}" "{0}" "{1}" "{2}" "{3}"\n'),
    "title": ("My questions\n\nword_a word_b word_c expected\n", "{0} {1} {2} {3}\n"),
    "pandas defaults": (",0,1,2,3\n", "{index},{0},{1},{2},{3}\n"),
    "unknown names": ("country,capital,query,answer\n", "{0},{1},{2},{3}\n"),
    "row index last": ("target,word3,word2,word1,type,\n", "{3},{2},{1},{0},{section},{index}\n"),
    "row index": ("", "{index},{0},{1},{2},{3}\n"),
}


@pytest.mark.parametrize(("header", "template"), ANALOGY_LAYOUTS.values(), ids=ANALOGY_LAYOUTS)
def test_analogy_layout_is_detected(write_set, header, template):
    analogies = read_set(write_set(header + format_questions(template)))
    assert analogies.items == QUESTIONS
    assert analogies.sections == (SECTIONS if "section" in template else [""] * 4)


@pytest.mark.parametrize("delimiter", [" ", "\t", ",", "; "])
@pytest.mark.parametrize(
    "preamble",
    [
        "",
        "My questions\n",
        "// Copyright 2013 by the authors\n",
        "word1 word2 word3 word4\n",
        "a b c d\n",
        "A B C answer\n",
        "a a* b b*\n",
    ],
)
def test_title_or_header_is_skipped_with_any_delimiter(write_set, preamble, delimiter):
    body = "a an the this\n: my family\nman king woman queen\n\n:gram1\n1990 1991 2000 2001\n"
    analogies = read_set(write_set((preamble + body).replace(" ", delimiter).replace(f"my{delimiter}", "my ")))
    assert [" ".join(question) for question in analogies.items] == body.splitlines()[:3:2] + body.splitlines()[-1:]
    assert (analogies.sections, analogies.skipped_lines) == (["", "my family", "gram1"], [1] if preamble else [])


@pytest.mark.parametrize(
    ("text", "question_count"),
    [("0,1,2,3\nman,king,woman,queen", 1), ("0,1,2,3\n4,5,6,7", 2), (": letters\na,b,c,d", 1), ("w,x,y,z\na,b,c,d", 2)],
)
def test_header_like_row_is_skipped_only_if_it_cannot_be_an_item(write_set, text, question_count):
    assert len(read_set(write_set(text)).items) == question_count


def test_abcd_header_determines_column_order(write_set):
    assert read_set(write_set("D,A,B,C\nqueen,man,king,woman")).items == [["man", "king", "woman", "queen"]]


def test_bats_relation_accepts_any_alternative(write_set):
    rows = {"dog": [1, 0, 0, 0], "puppy": [1, 0, 0, 1], "cat": [0, 1, 0, 0], "kitten": [0, 1, 0, 1]}
    rows |= {"cow": [0, 0, 1, 0], "calf": [0, 0, 1, 1], "kit": [0, 0, 0, -1]}
    vectors = gk.WordVectors(list(rows), np.array(list(rows.values())))
    path = write_set("dog\tpuppy/pup\ncat\tkit/kitten\ncow\theifer/calf\nfox\tcub\n")
    assert read_set(path).items[0] == ["dog", "puppy", "cat", "kit", "kitten"]
    score = gk.evaluate(vectors, path)["set.txt"]
    # The examples dog:puppy and cat:kit are covered. Only the first has the planted offset.
    assert (score.metric, score.covered, score.total, score.score) == ("accuracy", 4, 12, 0.5)


def test_slash_in_four_word_rows_separates_alternatives_only_if_frequent(write_set):
    assert read_set(write_set("mile mph kilometer km/h\nman king woman queen\n")).items[0][3:] == ["km/h"]
    analogies = read_set(write_set("dog puppy/pup cat kit/kitten\ncat kit/kitten dog puppy/pup\n"))
    assert analogies.items[0] == ["dog", "puppy", "cat", "kit", "kitten"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_questions("{0} {1} {2}\n"), "fourth column"),
        ("dog\tpuppy\ncat\tkitten\ncow\nfox\tcub\n", "line 3: expected a word and its answers"),
        (": s\na b c d\na b c\n", "line 3: expected the four words"),
        (",type,word1,word2,word3,target\n0,family,man,king,,queen\n1,family,he,his,she,her\n", "line 2"),
        (",type,word2,word3,target\n" + format_questions("{index},{section},{1},{2},{3}\n"), "line 1"),
        ("word1,word2,word3,target\n", "no analogies"),
        ("".join(f"a{index}\tb{index}\n" for index in range(1001)), "1,001 word pairs without scores"),
    ],
    ids=range(7),
)
def test_invalid_analogy_set_raises_with_cause(write_set, content, message):
    with pytest.raises(FileFormatError, match=message):
        read_set(write_set(content))
