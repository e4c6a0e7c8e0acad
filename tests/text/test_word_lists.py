"""Stop lists, vocabulary files and word-to-row mappings in the formats in which they are distributed."""

import gzip
import json
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import glovekit as gk
from glovekit.config import TextSettings
from glovekit.errors import CorpusError, FileFormatError, SettingsError
from glovekit.text.token_rules import TokenRules

WORDS = ["the", "don't", "of", "and"]
TABLE = pd.DataFrame({"word": WORDS, "lexicon": "SMART", "n": [90, 70, 50, 10]})

# In a vocabulary, each of these lines could be an entry.
STOP_LIST_ONLY_FORMATS = {
    "snowball.txt",
    "solr.txt",
    "trailing-comments.txt",
    "slashes.txt",
    "fenced.txt",
    "r-console.txt",
    "quoted.txt",
    "r-write-table.txt",
    "commented-counts.txt",
}
LIST_FORMATS = {
    "lines.txt": "the\ndon't\nof\nand\n",
    "snowball.txt": " | A stop list.\n |\n\nthe    | as in the green frog\n   | more\ndon't\n|will\n| us  | object\n"
    "of| genitive\nand |\n",
    "solr.txt": "# Licensed to all\n#\n# under terms\n\n#Standard list of words\nthe\ndon't\nof\nand\n",
    "trailing-comments.txt": "the # article\ndon't\t## negation\nof #a preposition\nand# conjunction\n",
    "slashes.txt": "// function words\nthe // article\ndon't\n; more words\nof\nand\n",
    "array.json": json.dumps(WORDS),
    "indented.json": json.dumps(WORDS, indent=2),
    "one-language.json": json.dumps({"en": WORDS}),
    "rows.json": json.dumps({"and": 3, "of": 2, "the": 0, "don't": 1}),
    "fenced.txt": f"```json\n{json.dumps(WORDS)}\n```\n",
    "python.txt": repr(WORDS),
    "module.py": "# My list\nSTOP_WORDS = frozenset([\n    'the',  # article\n    'don\\'t', u'of',\n    'and',\n])\n",
    "spacy.py": 'STOP_WORDS = set(\n    """\nthe don\'t\nof and\n""".split()\n)\n',
    "vector.R": 'words <- c("the", "don\'t",\n  "of", "and")\n',
    "r-console.txt": '[1] "the"   "don\'t"\n[3] "of"    "and"\n',
    "quoted.txt": '"the", "don\'t", "of", "and"',
    "tidytext.csv": TABLE[["word", "lexicon"]].to_csv(index=False),
    "tidytext.txt": TABLE[["lexicon", "word"]].to_csv(index=False, sep="\t"),
    "labels.csv": TABLE[["word", "lexicon"]].to_csv(index=False, header=False),
    "index.csv": TABLE.to_csv(),
    "title.csv": "My list,,\n\n" + TABLE.to_csv(index=False) + ",,\n",
    "german.csv": TABLE[["word", "n"]].to_csv(index=False, sep=";", header=["Wort", "Anzahl"]),
    "counts.csv": TABLE[["word", "n"]].to_csv(index=False, header=False),
    "series.csv": pd.Series(WORDS).to_csv(),
    "column.csv": TABLE["word"].to_csv(index=False),
    "unnamed-column.csv": pd.Series(WORDS).to_csv(index=False),
    "r-write-csv.csv": '"","x"\n' + "".join(f'"{index}","{word}"\n' for index, word in enumerate(WORDS, 1)),
    "r-write-table.txt": '"word" "lexicon"\n'
    + "".join(f'"{index}" "{word}" "SMART"\n' for index, word in enumerate(WORDS, 1)),
    "stanford.txt": "the 90\ndon't 70\nof 50\nand 10\n",
    "commented-counts.txt": "# word counts\nthe 90\ndon't 70\nof 50\nand 10\n",
    "uniq.txt": "     90 the\n     70 don't\n     50 of\n      1 and\n",
    "sentencepiece.vocab": "the\t-1.5\ndon't\t-2.5\nof\t-3\nand\t-4.25\n",
}


@pytest.fixture
def write_list(tmp_path):
    def write_file(content, name="list.txt"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return write_file


def read_stop_words(path, tokenizer="words"):
    return set(TokenRules.from_settings(TextSettings(stop_words=path, tokenizer=tokenizer)).stop_words)


def read_vocabulary(vocabulary):
    return TokenRules.from_settings(TextSettings(vocabulary=vocabulary)).vocabulary


@pytest.mark.parametrize("name", LIST_FORMATS)
def test_every_option_reads_only_the_words_of_a_list(write_list, name):
    path = write_list(LIST_FORMATS[name], name)
    assert read_stop_words(path) == read_stop_words(path, "whitespace") == set(WORDS)
    if name in STOP_LIST_ONLY_FORMATS:
        return
    assert read_vocabulary(path) == WORDS
    vectors = gk.WordVectors([*WORDS, "word", "frog", "90"], np.eye(7))
    assert gk.load(vectors, words=path).words == WORDS


@pytest.mark.parametrize(
    "content",
    [
        "the, don't,\nof, and",
        "the,don't\nof,and\n",
        "the;don't; of;and",
        "the、don't，of、and",
        "the|don't|of|and",
        "the|article\ndon't\nof#preposition\nand",
        "/* my list */\n[the, don't, of, and]",
        "the don't | two words\nof   and | two more\n",
        "English stop words\nthe\ndon't\nof\nand\n",
    ],
)
def test_stop_list_separators_and_titles(write_list, content):
    assert read_stop_words(write_list(content)) == set(WORDS)


@pytest.mark.parametrize(
    "entries",
    [
        ['"', "#", "|", ",", "的", "[", "]", "//", "--", "了", "'"],
        ["[", '"', "]", "的"],
        ["[PAD]", "#", "##ing", "#tag", "c#", "'s", "'t", "duck|NOUN", "http://a"],
        ["word", "the", "term"],
        ["0", "1", "2", "the"],
    ],
)
def test_punctuation_and_column_names_are_entries_of_a_plain_list(write_list, entries):
    path = write_list("\n".join(entries))
    assert read_stop_words(path, "whitespace") == set(entries)
    assert read_vocabulary(path) == entries


@pytest.mark.parametrize("content", ['! " # $ % the { | } of', "#tbt #love rt", "said word thing\nalso would could"])
def test_stop_list_lines_without_comments_keep_every_word(write_list, content):
    assert read_stop_words(write_list(content), "whitespace") == set(content.split())


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_stanford_vocabulary_keeps_punctuation(write_list, separator):
    words = ["the", ",", '"', "#", "|", '"a"', "1990", ";"]
    assert read_vocabulary(write_list("".join(f"{word}{separator}5\n" for word in words))) == words


@pytest.mark.parametrize("words", [["new york", "new jersey", "new delhi", "new deal"], ["windows 7", "apollo 11"]])
def test_phrases_in_a_word_list_are_not_columns(write_list, words):
    vectors = gk.WordVectors(words, np.eye(len(words)))
    assert gk.load(vectors, words=write_list("\n".join(words))).words == words


@pytest.mark.parametrize("option", ["stop_words", "vocabulary"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"en": ["the"], "de": ["der"]}', "2 word lists, with keys such as en, de"),
        ('[{"word": "the"}]', "expected a JSON array of words"),
        ('["the", "of", "an', "truncated"),
        ('["the", "of",', "truncated"),
        ("['the', '\\x']", "invalid escape"),
        ("<!DOCTYPE html>\n<p>the</p>", "HTML"),
    ],
)
def test_invalid_list_raises_with_cause(write_list, option, content, message):
    with pytest.raises(FileFormatError, match=message):
        gk.vocab(["the frog"], **{option: write_list(content)})


def test_zip_must_contain_one_list(tmp_path):
    path = tmp_path / "lists.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("README", "Lists of frequent words")
        archive.writestr("english", "the\n")
    assert read_stop_words(path) == {"the"}
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("german", "war\n")
    with pytest.raises(FileFormatError, match=r"several files.*english.*german"):
        read_stop_words(path)


@pytest.mark.parametrize("options", [{}, {"vocabulary": ["frog"]}])
def test_stop_list_without_corpus_words_warns(write_list, options):
    with pytest.warns(gk.GlovekitWarning, match=r"No stop word in .*list\.txt occurs"):
        gk.vocab(["the frog"], stop_words=write_list("der\ndie\n"), **options)


@pytest.mark.parametrize(
    ("vocabulary", "expected"),
    [
        ({"a": 3, "b": 2, "c": 1, "d": 0}, "dcba"),
        ({"b": 2, "a": 1, "c": 3}, "abc"),
        ({"b": np.int64(1), "a": np.int64(0)}, "ab"),
        (pd.Series({"b": 1, "a": 0, "c": 2}), "abc"),
        (pd.Series(["b", "a"], index=[7, 3]), "ba"),
        (pd.Series(list("aaabbc")).value_counts(), "abc"),
        (Counter("aaabbc"), "abc"),
    ],
)
def test_vocabulary_mapping_gives_row_order(vocabulary, expected):
    assert gk.vocab(["a b c d"], vocabulary=vocabulary).words == list(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocabulary": {"a": 0, "b": 2}}, "'b' to 2 where row 1 is expected"),
        ({"vocabulary": {"a": 0, "b": 0}}, "'b' to 0 where row 1 is expected"),
        ({"vocabulary": {"a": 90, "b": 7}}, "pass the words as a list"),
        ({"vocabulary": {0: "a", 1: "b"}}, "maps 0 to 'a'"),
        ({"vocabulary": pd.Series({"a": 0.5, "words": 0.25})}, "maps 'a' to 0.5"),
        ({"vocabulary": TABLE}, "Pass one column"),
        ({"stop_words": TABLE}, "Pass one column"),
    ],
)
def test_ambiguous_collection_raises_settings_error(options, message):
    with pytest.raises(SettingsError, match=message):
        gk.vocab(["a b word"], **options)


@pytest.mark.parametrize(
    "entries",
    [
        ["iphone 12", "galaxy 21", "pixel 6", "nokia 3310", "xperia 5", "kindle"],
        ["12 monkeys", "300 spartans", "21 grams", "28 days"],
        ["Paris, France", "Rome, Italy", "Lyon, France", "Nice, France", "Milan, Italy"],
        ["#love", "#", "##", "##ing", "# 1", "the"],
        ["'n'", "#tag", "#love"],
        ["<html>", "a|b|c", "% change", "-- the", "rock | roll"],
    ],
)
def test_each_line_of_a_plain_vocabulary_is_one_entry(write_list, entries):
    assert read_vocabulary(write_list("\n".join(entries))) == entries


def test_part_of_speech_tags_in_a_stop_list_are_not_words(write_list):
    assert read_stop_words(write_list("the\tDET\nof\tADP\nand\tCCONJ\n")) == {"the", "of", "and"}


@pytest.mark.parametrize("option", ["vocabulary", "stop_words"])
def test_empty_or_truncated_word_list_raises(tmp_path, option):
    (tmp_path / "words").touch()
    with pytest.raises(SettingsError, match=f"is empty.*omit `{option}`"):
        gk.count(["a b"], **{option: tmp_path / "words"})
    (tmp_path / "words.gz").write_bytes(gzip.compress(b"a\nb\n")[:-12])
    with pytest.raises(CorpusError, match=r"words\.gz is truncated"):
        gk.count(["a b"], **{option: tmp_path / "words.gz"})
