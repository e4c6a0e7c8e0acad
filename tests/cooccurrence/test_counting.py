"""Co-occurrence counts, against worked examples and a brute-force reference."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.cooccurrence import cpu
from glovekit.corpus import source
from glovekit.errors import CorpusError
from glovekit.io import input_files
from support.corpora import generate_zipf_documents
from support.counting_reference import count_by_brute_force
from support.results import get_entries_by_word


def count_entries(corpus, **options):
    return get_entries_by_word(gk.count(corpus, **{"min_count": 1, **options}))


def test_pair_weight_is_reciprocal_distance():
    upper_triangle = {("a", "b"): 1, ("b", "c"): 1, ("a", "c"): 0.5}
    assert count_entries(["a b c"], window=2) == upper_triangle | {(j, i): x for (i, j), x in upper_triangle.items()}


def test_repeated_word_is_counted_in_both_directions():
    assert count_entries(["a a"]) == {("a", "a"): 2}


@pytest.mark.parametrize(("context", "entry"), [("left", ("b", "a")), ("right", ("a", "b"))])
def test_one_sided_context_counts_one_direction(context, entry):
    assert count_entries(["a b"], context=context) == {entry: 1}


def test_window_stops_at_line_and_file_boundaries(tmp_path):
    for name, text in {"both": "a b\nc d", "first": "a b", "second": "c d"}.items():
        (tmp_path / name).write_text(text)
    expected = {("a", "b"): 1, ("b", "a"): 1, ("c", "d"): 1, ("d", "c"): 1}
    assert count_entries(tmp_path / "both") == count_entries([tmp_path / "first", tmp_path / "second"]) == expected


def test_min_count_and_max_vocab_prune_vocabulary():
    assert gk.count(["a a a b b c"], min_count=2).words == ["a", "b"]
    assert gk.count(["a a a b b c"], min_count=1, max_vocab=1).words == ["a"]


def test_rare_words_are_removed_before_windows_are_formed():
    assert count_entries(["a x b", "a y b"], min_count=2) == {("a", "b"): 2, ("b", "a"): 2}


def test_ties_are_ordered_by_code_point():
    counts = gk.count([["z", "é", "ab", "a", "B", "\U0001f600", "\uffee", "z"]])
    assert counts.words == ["z", "B", "a", "ab", "é", "\uffee", "\U0001f600"]
    assert counts.word_counts.tolist() == [2, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(("threads", "buffer_size"), [(1, 1 << 20), (2, 997), (8, 64)])
def test_long_line_is_counted_across_buffers(tmp_path, monkeypatch, threads, buffer_size):
    monkeypatch.setattr(input_files, "READ_BYTES", buffer_size)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", buffer_size)
    (tmp_path / "line").write_text("a b " * 10_000 + "x y")
    entries = count_entries(tmp_path / "line", window=1, threads=threads)
    assert (entries["a", "b"], entries["x", "y"]) == (19_999, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "empty"),
        (" \n\n...\n", [], "empty"),
        ("a\nb\na\n", [], "No line has more than one token"),
        ("a b c", ["--min-count", 2], r"min.count\W+2"),
        ("a b\na c", ["--min-count", 2], "once rare words are removed"),
    ],
)
@pytest.mark.parametrize("command", ["train", "count"])
def test_corpus_without_cooccurrences_is_rejected(cli, tmp_path, command, text, options, message):
    (tmp_path / "corpus").write_text(text)
    result = cli(command, "corpus", "-o", "new/out", *options)
    assert result.status == 1
    assert re.search(message, result.err)
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]


@pytest.mark.parametrize(("tokens", "min_count"), [(100, 1), (10_000, 2), (100_000, 5)])
def test_default_min_count_is_lower_for_small_corpus(tokens, min_count):
    counts = gk.count(generate_zipf_documents(tokens, 20_000), window=1)
    assert counts.settings["min_count"] == counts.word_counts.min() == min_count


WORDS = st.sampled_from(["a", "b", "c", "é", "北京", "eight888", "a-word-of-many-bytes", "a-word-of-many-bytez"])
COUNT_OPTIONS = st.fixed_dictionaries(
    {
        "window": st.integers(1, 25),
        "context": st.sampled_from(["both", "left", "right", "document"]),
        "weighting": st.sampled_from(["harmonic", "flat", "linear"]),
        "min_count": st.integers(1, 4),
        "max_vocab": st.none() | st.integers(1, 8),
    }
)


@given(st.lists(st.lists(WORDS, max_size=40), max_size=8), COUNT_OPTIONS, st.integers(1, 4), st.integers(1, 200))
def test_counts_equal_brute_force(tmp_path_factory, documents, options, threads, buffer_size):
    path = tmp_path_factory.mktemp("corpus") / "text"
    path.write_text("\n".join(" ".join(document) for document in documents), "utf-8")
    words, expected = count_by_brute_force(documents, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(input_files, "READ_BYTES", buffer_size)
        patch.setattr(source, "BLOCK_CHARACTERS", buffer_size)
        patch.setattr(source, "BLOCK_TOKENS", buffer_size)
        patch.setattr(cpu, "_RANGE_WINDOW_PAIRS", buffer_size)
        for corpus in (path, documents):
            if not expected:
                with pytest.raises(CorpusError):
                    gk.count(corpus, tokenizer="whitespace", threads=threads, **options)
                continue
            counts = gk.count(corpus, tokenizer="whitespace", threads=threads, **options)
            assert counts.words == words
            assert counts.nnz == len(expected)
            assert get_entries_by_word(counts) == pytest.approx(expected, rel=1e-6)
            assert counts.matrix.row_sums == pytest.approx(counts.to_scipy().sum(axis=1))
            assert counts.matrix.column_sums == pytest.approx(counts.to_scipy().sum(axis=0))


@pytest.mark.parametrize("context", ["both", "left"])
def test_large_vocabulary_is_counted_exactly(context):
    documents = generate_zipf_documents(30_000, 200_000)
    words, expected = count_by_brute_force([line.split() for line in documents], window=3, context=context)
    counts = gk.count(documents, window=3, min_count=1, context=context, threads=2)
    assert len(words) > 2 * 4096
    assert counts.words == words
    assert get_entries_by_word(counts) == expected


def test_counts_beyond_float32_precision_stay_exact():
    entries = count_entries([["a"] * 4101 + ["b"] * 4099], context="document")
    assert entries["a", "b"] == 4101 * 4099 != float(np.float32(16809999))


def test_saved_counts_round_trip(tmp_path, topic_counts):
    topic_counts.save(tmp_path / "counts")
    reopened = gk.load(tmp_path / "counts")
    assert (reopened.words, reopened.settings) == (topic_counts.words, topic_counts.settings)
    assert get_entries_by_word(reopened) == get_entries_by_word(topic_counts)
    assert gk.fit(reopened, dim=4).matrix.tobytes() == gk.fit(topic_counts, dim=4).matrix.tobytes()


def test_wikipedia_nnz_matches_stanford_tools(real_data):
    counts = gk.count(real_data / "wiki-en.txt.xz")
    assert (len(counts.words), counts.nnz) == (68_095, 59_926_823)
    assert round(counts.matrix.row_sums.sum()) == 111_046_629
