"""Merged shards equal one pass over all their text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.errors import MergeError, TooLargeError
from support.corpora import generate_zipf_documents
from support.results import get_entries_by_word, read_directory


def test_shards_on_one_vocabulary_equal_one_pass(cli, tmp_path):
    for index in range(3):
        (tmp_path / f"part{index}.txt").write_text("\n".join(generate_zipf_documents(20_000, 5000, seed=index)))
    assert cli("vocab", "part*.txt", "-o", "words", "--min-count", 5).status == 0
    for index in range(3):
        assert cli("count", f"part{index}.txt", "-o", f"shard{index}", "--vocabulary", "words").status == 0
    assert cli("merge", "shard0", "shard[12]", "-o", "merged").status == 0
    assert cli("count", "part*.txt", "-o", "one_pass", "--min-count", 5).status == 0
    merged, one_pass = read_directory(tmp_path / "merged"), read_directory(tmp_path / "one_pass")
    assert {name for name in one_pass if merged[name] != one_pass[name]} <= {"manifest.json"}


@given(
    st.lists(
        st.lists(st.lists(st.sampled_from([*"abcdef", 1, 2]), min_size=2, max_size=50), min_size=1),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["both", "left", "document"]),
    st.sampled_from([2, 15, 19]),
    st.sampled_from(["1KB", "1GB"]),
)
@pytest.mark.filterwarnings("ignore:.*added twice")
def test_unpruned_counts_merge_with_no_shared_vocabulary(shards, context, window, memory):
    options = {"context": context, "window": window, "min_count": 1}
    merged = gk.merge([gk.count(shard, **options) for shard in shards], memory=memory)
    one_pass = gk.count([document for shard in shards for document in shard], **options)
    assert (merged.words, merged.word_counts.tolist()) == (one_pass.words, one_pass.word_counts.tolist())
    assert (get_entries_by_word(merged), merged.settings) == (get_entries_by_word(one_pass), one_pass.settings)


def test_merge_can_overwrite_one_of_its_inputs(tmp_path):
    old, new = generate_zipf_documents(3000, 500, seed=1), generate_zipf_documents(3000, 900, seed=2)
    gk.count(old, min_count=1, output=tmp_path / "all")
    gk.merge(tmp_path / "all", gk.count(new, min_count=1), output=tmp_path / "all", overwrite=True)
    expected = gk.train(old + new, min_count=1, dim=4, epochs=2)
    assert gk.fit(tmp_path / "all", dim=4, epochs=2).matrix.tobytes() == expected.matrix.tobytes()


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"min_count": 2}, {"min_count": 2}, "glovekit vocab"),
        ({}, {"max_vocab": 2}, "glovekit vocab"),
        ({"vocabulary": ["a", "b"]}, {"vocabulary": ["a", "b", "c"]}, "one vocabulary"),
        ({"vocabulary": ["a", "b"]}, {}, "one vocabulary"),
        ({}, {"window": 3}, "window 15.* 3"),
        ({}, {"context": "left"}, "context"),
        ({}, {"weighting": "flat"}, "weighting"),
        ({}, {"tokenizer": "whitespace"}, "tokenizer"),
        ({"tokenizer": lambda text: text.split()}, {"tokenizer": lambda text: list(text)}, "tokenizer"),
        ({}, {"stop_words": ["c"]}, "stop_words"),
    ],
)
def test_incompatible_shards_raise_merge_error(tmp_path, first, second, message):
    shards = gk.count(["a b c a b"], **first), gk.count(["b a c b a"], **second)
    with pytest.raises(MergeError, match=message):
        gk.merge(shards, output=tmp_path / "sum")
    assert not any(tmp_path.iterdir())


def test_duplicate_shard_causes_warning(cli, topic_counts):
    topic_counts.save("shard")
    assert "twice" in cli("merge", "shard", "./shard/", "-o", "sum").err


@pytest.mark.filterwarnings("ignore:.*added twice")
def test_fixed_point_overflow_raises_too_large_error():
    counts = gk.count([["a"] * 10_000], window=10_000)
    with pytest.raises(TooLargeError, match="exact only up to"):
        for _ in range(20):
            counts = gk.merge(counts, counts)
            assert counts.matrix.row_sums[0] > 0
