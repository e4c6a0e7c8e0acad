"""Writing a vocabulary file, and counting with it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from support.corpora import generate_zipf_documents
from support.encoding import NEW_YORK_DOCUMENTS


@pytest.mark.parametrize("options", [[], ["--phrases", "--stop-words", "english"], ["--tokenizer", "whitespace"]])
def test_shards_with_a_shared_vocabulary_sum_to_a_single_pass(cli, tmp_path, options):
    shards = [
        generate_zipf_documents(3000, 300),
        [f"the {line} w1" for line in NEW_YORK_DOCUMENTS],
        ["w1 我喜欢北京天安门 New York w2"] * 60,
    ]
    for number, lines in enumerate(shards):
        (tmp_path / f"{number}.txt").write_text("\n".join(lines), "utf-8")
    result = cli("vocab", "*.txt", "-o", "words.gz", "--min-count", 5, "--json", *options)
    assert cli("count", "*.txt", "-o", "single-pass", "--min-count", 5, *options).status == 0
    single_pass, shard_counts = (
        gk.load("single-pass"),
        [gk.count(f"{number}.txt", vocabulary="words.gz") for number in range(3)],
    )
    assert json.loads(result.out)["words"] == len(single_pass.words)
    assert all(counts.words == single_pass.words for counts in shard_counts)
    assert all(
        counts.settings[key] == single_pass.settings[key] for counts in shard_counts for key in ("tokenizer", "phrases")
    )
    assert sum(counts.settings["tokens"] for counts in shard_counts) == single_pass.settings["tokens"]
    assert np.array_equal(sum(counts.word_counts for counts in shard_counts), single_pass.word_counts)
    assert sum(counts.to_scipy().toarray() for counts in shard_counts) == pytest.approx(
        single_pass.to_scipy().toarray(), rel=1e-6
    )


@given(st.lists(st.text(st.characters(codec=None), max_size=5) | st.text('-07 "#\\', max_size=3) | st.integers()))
def test_vocabulary_file_round_trips_every_key(tmp_path_factory, words):
    path, documents = tmp_path_factory.mktemp("vocabulary") / "words", [["#settings", "new york", *words]]
    vocabulary = gk.vocab(documents, output=path)
    assert gk.vocab(documents, vocabulary=path, encoding="utf-16").words == vocabulary.words


def test_vocabulary_file_is_never_partially_read_or_overwritten(cli, tmp_path):
    (tmp_path / "text").write_text("b a a")
    assert cli("vocab", "text", "-o", "words").status == 0
    lines = (tmp_path / "words").read_text().splitlines()
    assert lines[1:-1] == ["a 2", "b 1"]
    assert "--overwrite" in cli("vocab", "text", "-o", "words").err
    for content, cause in (("\n".join(lines[:2]), "truncated"), ("\n".join(lines)[:-9], "damaged")):
        (tmp_path / "words").write_text(content)
        assert cause in cli("count", "text", "--vocabulary", "words", "-o", "counts").err
