import pandas as pd
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError
from glovekit.evaluation.sets import read_set
from support.evaluation_sets import PAIRS, format_pairs, get_only_score

FILE_FORMATS = {
    "spaces": (format_pairs("{} {} {}\n"), []),
    "aligned": (format_pairs("  {:8}{:8} \t{} \n"), []),
    "commas": (format_pairs("{},{},{}\r\n"), []),
    "commas and spaces": (format_pairs("{}, {}, {}\n"), []),
    "semicolons": (format_pairs("{};{};{};;\r").replace(".", ","), []),
    "bars": (format_pairs("{}|{}|{}\n"), []),
    "quoted": (format_pairs('"{}","{}","{}"\n').replace(".", ","), []),
    "uppercase": (format_pairs().upper(), []),
    "byte-order mark and blank rows": ("\ufeff" + format_pairs("{},{},{}\n,,\n\n").rstrip(), []),
    "header": ("Word 1,Word 2,Human (mean)\n" + format_pairs("{},{},{}\n"), [1]),
    "title and comments": ("Ratings, autumn 2024\n\n# draft\n" + format_pairs() + "# end\n", [1, 3, 8]),
    "a title in words": ("Word pairs\n" + format_pairs("{} {} {}\n"), [1]),
    "scores first": ("score,w1,w2\n" + format_pairs("{2},{0},{1}\n"), [1]),
    "full-width digits": (format_pairs().replace("9.5", "９．５"), []),
    "row numbers": (",word1,word2,score\n" + format_pairs("{index},{},{},{}\n"), [1]),
    "unnamed columns": ("0,1,2\n" + format_pairs("{},{},{}\n"), [1]),
    "raters after": (format_pairs("{}\t{}\t{}\t{index}\t{index}\n"), []),
    "raters before": ("w1,w2,rater,mean\n" + format_pairs("{},{},{index},{}\n"), [1]),
    "tags": ("word1\tword2\tPOS\tSimLex999\tconc\n" + format_pairs("{}\t{}\tN\t{}\t{index}\n"), [1]),
    "an empty first column": (format_pairs(",{},{},{}\n"), []),
}


@pytest.mark.parametrize(("text", "skipped_lines"), FILE_FORMATS.values(), ids=FILE_FORMATS)
def test_score_does_not_depend_on_file_format(vectors, write_set, text, skipped_lines):
    score = get_only_score(gk.evaluate(vectors, write_set(text)))
    assert (score.score, score.covered, score.total, score.skipped_lines) == (pytest.approx(0.5), 3, 4, skipped_lines)


PAIR_LAYOUTS = {
    "score first": ("", "{2} {0} {1}\n"),
    "vecto SimVerb": (",similarity,word1,word2,relation\n", "{index},{2},{0},{1},synonyms\n"),
    "score first, no header": ("", "{index},{2},{0},{1},synonyms\n"),
    "score first, count last": ("score,first,second,raters\n", "{2},{0},{1},1{index}\n"),
    "SimVerb": ("", "{0}\t{1}\tV\t{2}\tSYNONYMS\n"),
    "WS-353 raters": ("Word 1,Word 2,Human (mean),1,2\n", "{0},{1},{2},{index},1\n"),
    "numbered scores": ("word1,word2,score1,score2,mean\n", "{0},{1},{index},1,{2}\n"),
    "deviation first": ("word1,word2,sd_score,score\n", "{0},{1},{index},{2}\n"),
    "pandas defaults": (",0,1,2\n", "{index},{0},{1},{2}\n"),
}


@pytest.mark.parametrize(("header", "template"), PAIR_LAYOUTS.values(), ids=PAIR_LAYOUTS)
def test_pair_layout_is_detected(write_set, header, template):
    similarity_set = read_set(write_set(header + format_pairs(template)))
    assert [(*pair, rating) for pair, rating in zip(similarity_set.items, similarity_set.ratings, strict=True)] == PAIRS


def test_empty_row_with_an_index_is_not_a_pair(write_set):
    frame = pd.DataFrame([*PAIRS, (None, None, None)], columns=["word1", "word2", "similarity"])
    assert len(read_set(write_set(frame.to_csv())).items) == 4


@pytest.mark.parametrize("raters", ["Annotator 1,Annotator 2,Annotator 3", "1,2,3"])
def test_rating_is_the_mean_of_rater_columns(write_set, raters):
    text = f"ID,Word 1,Word 2,PoS,{raters}\n1,arm,muscle,nouns,0,1,5\n2,cat,dog,nouns,4,,2\n3,go,run,verbs,6,6,3\n"
    assert read_set(write_set(text)).ratings == [2, 3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_pairs() + "cat\tdog\n", r"set.txt, line 5: expected two words and a score, and found 'cat\\tdog'"),
        (format_pairs() + "cat\tdog\thigh\n" + format_pairs(), "line 5"),
        (format_pairs() + "cat\tdog\tnan\n", "line 5"),
        ("cat\tdog\t\n" + format_pairs(), "line 1"),
        ("w1,w2,score\ncat,dog,#DIV/0!\n" + format_pairs("{},{},{}\n"), "line 2"),
        ("cat\tdog\tabout 7\n" + format_pairs(), "line 1"),
        ("cat\t\t7\n" + format_pairs(), "line 1"),
        ("cat\tdog\tN/A\n" + format_pairs(), "line 1"),
        ("cat\tdog\t7.5.\n" + format_pairs(), "line 1"),
        (format_pairs("{} {} {}\n") + "new york city 5\n", "line 5"),
        ("a,b,8\nc,d,7,5\na,c,1\nb,d,2\n", "line 2: expected three fields"),
        ("a b 8\nc windows 7 3\na c 1\nb d 2\n", "line 2: expected three fields"),
        ("the 0.1 0.2 0.3\nof 0.4 0.5 0.6\n", "--against"),
        (",word1,word2\n" + format_pairs("{index},{0},{1}\n"), "no column of scores"),
        (format_pairs("{0}\t{1}\t{1}s\t{2}\n"), "`columns`"),
        (format_pairs("{2},{0},{1},1{index}\n"), "`columns`"),
    ],
)
def test_invalid_row_or_ambiguous_layout_raises_with_cause(vectors, write_set, content, message):
    with pytest.raises(FileFormatError, match=message):
        gk.evaluate(vectors, write_set(content))


def test_columns_option_overrides_detection(cli, vectors, write_set):
    vectors.save("model")
    write_set("A title\n" + format_pairs("{2}\t{0}\t{1}s\t{1}\n"))
    _, out, err = cli("evaluate", "model", "set.txt", "--columns", 2, 4, 1)
    assert out.splitlines()[1].split() == ["set.txt", "spearman", "50.00", "3/4", "75%"]
    assert "set.txt: skipped line 1 " in err
    assert "three different" in cli("evaluate", "model", "set.txt", "--columns", 1, 1, 2).err
    assert "with --columns" in cli("evaluate", "model", "set.txt", "--columns", 1, 2, 9).err
