"""A cluster writes the same bytes as one machine, with the same log messages, warnings and errors."""

import gzip
import json
import logging
import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit.cooccurrence.fixed_point import LARGE_SUM
from glovekit.corpus.script_detection import WINDOW_CHARACTERS
from glovekit.distributed import counting
from glovekit.distributed.encoding import encoder, splits
from support.clusters import short_polls  # noqa: F401
from support.corpora import generate_zipf_documents
from support.results import read_directory

CHINESE = "我们今天在北京大学学习自然语言处理，老师讲得非常清楚。"
JAPANESE = "これは日本語の文章であり、単語の間に空白がありません。"


def generate_lines(tokens=30_000, seed=0):
    lines = generate_zipf_documents(tokens, 3000, seed, length=40)
    return [
        f"{line} {'New York, the Café' * (index % 3 == 0)} of {'las vegas' * (index % 5 == 0)}"
        for index, line in enumerate(lines)
    ]


def write_lines(name, lines, encoding="utf-8", end="\n"):
    Path(name).write_bytes(end.join(lines).encode(encoding))
    return Path(name)


@pytest.fixture
def count_both_ways(cluster, caplog):
    """Count locally and on the cluster, assert equal files, messages and warnings or equal errors, and return them."""

    def record_count(corpus, output, **options):
        caplog.clear()
        with caplog.at_level(logging.INFO, "glovekit"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", gk.GlovekitWarning)
            try:
                gk.count(corpus, output=output, **options)
            except gk.GlovekitError as error:
                return repr(error)
        messages = sorted(
            message
            for logger, _, message in caplog.record_tuples
            if logger == "glovekit" and not message.startswith(("The cluster has", "Compiling"))
        )
        return (
            read_directory(Path(output)),
            messages,
            [str(each.message) for each in caught if each.category is gk.GlovekitWarning],
        )

    def count_and_assert_equal(corpus, **options):
        local = record_count(corpus, "local", **options)
        assert record_count(corpus, "distributed", cluster=cluster.client, **options) == local
        return local if isinstance(local, str) else gk.load("distributed")

    return count_and_assert_equal


@pytest.fixture
def planned_splits(monkeypatch):
    """Divide even a small corpus into several splits, and record them."""
    recorded, plan_splits = [], encoder.plan_splits
    monkeypatch.setattr(splits, "SPLIT_BYTES", 40_000)
    monkeypatch.setattr(encoder, "plan_splits", lambda *arguments: recorded.extend(plan_splits(*arguments)) or recorded)
    return recorded


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"context": "left", "weighting": "linear", "window": 4, "tokenizer": "whitespace"},
        {"context": "document", "min_count": 20},
        {"min_count": 1, "max_vocab": 2000, "stop_words": "english"},
        {"phrases": True, "phrase_threshold": 0.3, "stop_words": ["the", "las_vegas"]},
        {"vocabulary": ["york", "never", "w1", "w7", "the"], "stop_words": ["the"]},
        {"vocabulary": ["new_york", "w1", "w2"], "phrases": True},
        {"tokenizer": lambda line: [len(word) if "7" in word else word for word in line.split()]},
    ],
    ids=lambda options: "-".join(options),
)
def test_split_file_gives_same_counts_for_every_option(count_both_ways, planned_splits, options):
    counts = count_both_ways(write_lines("text", generate_lines()), **options)
    assert len(planned_splits) == 4
    # Only harmonic weights have a scale at which this corpus reaches LARGE_SUM.
    matrix = counts.matrix
    expected_indices = np.flatnonzero(matrix.data.read(0, matrix.stored_count) * np.float64(matrix.scale) >= LARGE_SUM)
    large_indices = matrix.fixed_point.large_indices
    assert large_indices.read(0, len(large_indices)).tolist() == expected_indices.tolist()
    assert (len(large_indices) > 0) == (counts.settings["weighting"] == "harmonic")
    assert bool(counts.settings["phrases"]) == ("phrases" in options)


def test_saved_vocabulary_supplies_its_phrases(count_both_ways):
    gk.vocab(write_lines("text", generate_lines()), phrases=True, output="words")
    assert "new_york" in count_both_ways("text", vocabulary="words").words


@pytest.mark.parametrize(
    "options", [{"memory": "1MB"}, {"memory": "1MB", "context": "right"}, {"memory": "2MB", "end": " "}]
)
def test_corpus_beyond_worker_memory_is_counted_in_chunks(count_both_ways, monkeypatch, options):
    merges, merge = [], counting._count_and_merge
    monkeypatch.setattr(counting, "_count_and_merge", lambda *arguments: merges.append(1) or merge(*arguments))
    options = dict(options)
    assert count_both_ways(write_lines("text", generate_lines(150_000), end=options.pop("end", "\n")), **options).nnz
    assert merges


@pytest.mark.parametrize(
    ("encoding", "end", "options", "split_count"),
    [
        ("gb18030", "\r\n", {}, 4),
        ("utf-8", "\n\ufeff", {"tokenizer": "whitespace"}, 4),
        ("utf-16", "\n", {}, 1),
        ("utf-8", "\r", {}, 1),
        ("utf-8", "\n", {"document": "file"}, 1),
    ],
)
def test_file_is_split_only_where_result_is_unchanged(
    count_both_ways, planned_splits, encoding, end, options, split_count
):
    assert count_both_ways(write_lines("text", generate_lines(25_000), encoding, end), encoding=encoding, **options).nnz
    assert len(planned_splits) >= split_count if split_count > 1 else len(planned_splits) == 1


def test_compressed_file_is_one_split(count_both_ways, planned_splits):
    Path("text").write_bytes(gzip.compress("\n".join(generate_lines()).encode()))
    assert count_both_ways("text").nnz
    assert len(planned_splits) == 1


def test_directory_of_mixed_formats_gives_same_counts(count_both_ways, planned_splits):
    Path("corpus").mkdir()
    Path("corpus/packed").write_bytes(
        gzip.compress("\n".join(["text", *generate_lines(100_000)]).replace(",", "").encode())
    )
    write_lines("corpus/records", [json.dumps({"text": line}) for line in [None, *generate_lines(seed=1)]])
    write_lines("corpus/table.csv", ["id,text", *(f'1,"{line}\nmore"' for line in generate_lines(seed=2))])
    write_lines("corpus/void", [])
    assert count_both_ways("corpus", column="text").nnz
    assert len(planned_splits) >= 3


@pytest.mark.parametrize(
    ("shift", "tokenizer"), [(0, "words"), (WINDOW_CHARACTERS // 8, "chinese")], ids=["straddling", "within"]
)
def test_auto_tokenizer_uses_same_detection_windows(count_both_ways, shift, tokenizer):
    """The Chinese text is decisive only within one detection window. It is always in the second split's first."""
    english, chinese = "\n".join(generate_lines(200_000)), "\n".join([CHINESE] * 300)
    start = 2 * WINDOW_CHARACTERS - len(chinese) // 2 - shift
    text = f"{english[:start]}\n{chinese}\n{english[: start - 100_000]}"
    assert count_both_ways(write_lines("text", [text])).settings["tokenizer"] == tokenizer


def test_japanese_text_causes_same_warning(count_both_ways):
    assert count_both_ways(write_lines("text", [*generate_lines(), *[JAPANESE] * 400])).nnz


@pytest.mark.parametrize(
    ("lines", "options", "pattern"),
    [
        ([*generate_lines(), "caf\udce9", *generate_lines(100)], {}, "line 751: .*UTF-8"),
        ([JAPANESE] * 1000, {}, "unsegmented Japanese"),
        ([], {}, "is empty"),
        (["the of", "a the"], {"stop_words": "english"}, "Every word"),
        (["a b a", "c a"], {"min_count": 9}, r"count\D+3\b"),
        (["a", "b"], {}, "No line has more than one"),
    ],
)
def test_invalid_corpus_raises_same_error(count_both_ways, lines, options, pattern):
    Path("text").write_bytes("\n".join(lines).encode("utf-8", "surrogateescape"))
    assert re.search(pattern, count_both_ways(Path("text").absolute(), **options))


def test_counts_without_output_stay_readable_after_job(cluster):
    counts = gk.count(write_lines("text", generate_lines()), cluster=cluster.address)
    assert os.listdir() == ["text"]  # noqa: PTH208
    assert (counts.to_scipy() != gk.count("text").to_scipy()).nnz == 0
    assert np.isfinite(gk.fit(counts, dim=4, epochs=1, cluster=cluster.client).loss)


def test_worker_loss_during_encoding_gives_same_counts(cluster, planned_splits, tmp_path):
    driver_pid, marker_file = os.getpid(), tmp_path / "killed"

    def tokenize(line):
        if line == "poison" and os.getpid() != driver_pid and not marker_file.exists():
            marker_file.touch()
            os.kill(os.getpid(), 9)
        return line.split()

    write_lines("text", [*generate_lines(), "poison", *generate_lines()])
    for output, client in {"local": None, "distributed": cluster.client}.items():
        gk.count("text", tokenizer=tokenize, output=output, cluster=client)
    assert marker_file.exists()
    assert read_directory(Path("distributed")) == read_directory(Path("local"))


def test_worker_loss_during_merging_gives_same_counts(cluster, monkeypatch, tmp_path):
    marker_file, merge_part = tmp_path / "killed", counting._CountingJob.merge_part

    def merge_and_exit(job, files, workspace, row_ranges):
        result = merge_part(job, files, workspace, row_ranges)
        if row_ranges[0][0] == 0 and not marker_file.exists():
            marker_file.touch()
            os.kill(os.getpid(), 9)
        return result

    monkeypatch.setattr(counting._CountingJob, "merge_part", merge_and_exit)
    for output, client in {"local": None, "distributed": cluster.client}.items():
        gk.count(write_lines("text", generate_lines(150_000)), memory="1MB", output=output, cluster=client)
    assert marker_file.exists()
    assert read_directory(Path("distributed")) == read_directory(Path("local"))


@pytest.mark.parametrize("can_link", [True, False])
def test_resumed_run_reuses_encoded_corpus(cluster, monkeypatch, can_link, frequent_checkpoints):
    if not can_link:
        monkeypatch.setattr("glovekit.storage.ArtifactWriter.link_array", lambda *_: False)
    gk.count(write_lines("text", generate_lines()), output="local")
    with monkeypatch.context() as patch:
        patch.setattr("glovekit.distributed.executor.count_cooccurrences", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            gk.count("text", output="distributed", cluster=cluster.client)
    monkeypatch.delattr("glovekit.distributed.executor.encode_corpus")
    gk.count("text", output="distributed", cluster=cluster.client, resume=True)
    assert read_directory(Path("distributed")) == read_directory(Path("local"))
