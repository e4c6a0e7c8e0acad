"""The memory budget determines what spills to disk, and never changes a result."""

import os
import re
import shutil
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import glovekit as gk
from glovekit import pipeline
from glovekit.cooccurrence import counting
from glovekit.errors import OutputExistsError, TooLargeError
from support.corpora import generate_zipf_documents
from support.counting_reference import count_by_brute_force
from support.processes import run_process
from support.results import get_entries_by_word, read_directory


@given(
    st.lists(st.lists(st.sampled_from("abcdefg"), max_size=60), min_size=1, max_size=12),
    st.integers(1, 8),
    st.sampled_from(["both", "left", "right", "document"]),
    st.integers(1, 4),
    st.integers(1000, 4000),
    st.integers(1, 3),
)
def test_counts_equal_brute_force_under_any_budget(documents, window, context, threads, memory, min_count):
    options = {"window": window, "context": context, "min_count": min_count}
    documents = [list("aaabbb"), *documents]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_MIN_CHUNK_LENGTH", 1)
        patch.setattr(counting, "_MIN_DOCUMENT_CHUNK_LENGTH", 62)
        counts = gk.count(documents, threads=threads, memory=memory, **options)
    words, expected = count_by_brute_force(documents, **options)
    assert (counts.words, get_entries_by_word(counts)) == (words, expected)


@pytest.mark.parametrize("context", ["both", "right"])
def test_output_files_are_independent_of_budget(tmp_path, context):
    documents = generate_zipf_documents(200_000, 3000)
    for memory in ("300KB", "8MB", "1TB"):
        options = {"context": context, "memory": memory}
        gk.count(documents, output=tmp_path / f"counts-{memory}", **options)
        gk.train(documents, dim=8, epochs=3, output=tmp_path / f"model-{memory}", **options)
    for kind in ("counts", "model"):
        first, *others = map(read_directory, tmp_path.glob(f"{kind}-*"))
        assert others == [first, first]
    assert len(list(tmp_path.iterdir())) == 6


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_fit_streams_counts_that_exceed_budget(tmp_path):
    gk.count(generate_zipf_documents(1_500_000, 8000), output=tmp_path / "counts")
    gk.fit([[1, 2], [3, 4]], dim=4)
    large_peak, small_peak = (
        measure_peak_bytes(partial(gk.fit, tmp_path / "counts", dim=4, epochs=2, memory=memory))
        for memory in (1e9, 1e7)
    )
    assert small_peak < 20e6 < 30e6 < large_peak


def test_large_budget_is_not_allocated_for_small_corpus():
    gk.train(["a b"], dim=2)
    assert measure_peak_bytes(lambda: gk.train(["a b c " * 170], dim=2, memory="1TB")) < 10e6


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
def test_hundreds_of_spills_and_shards_need_few_file_descriptors(tmp_path):
    program = """
import resource, glovekit as gk
from unittest import mock
from glovekit.cooccurrence.runs import Runs
from support.corpora import generate_zipf_documents
from support.results import get_entries_by_word
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
documents = generate_zipf_documents(650_000, 40)
with mock.patch.object(Runs, "add", autospec=True, side_effect=Runs.add) as add_run:
    assert get_entries_by_word(gk.count(documents, memory="10KB")) == get_entries_by_word(gk.count(documents))
assert add_run.call_count > 300
for index in range(80):
    gk.count(documents[index : index + 1], output=f"shard{index}")
merged = gk.merge(f"shard{index}" for index in range(80))
assert get_entries_by_word(merged) == get_entries_by_word(gk.count(documents[:80], min_count=1))
"""
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = run_process(sys.executable, "-c", program, cwd=tmp_path, env=environment, text=True)
    assert process.returncode == 0, process.stderr


def test_concurrent_jobs_can_use_same_temp_dir(tmp_path):
    corpora = [generate_zipf_documents(60_000, 500, seed) for seed in (1, 2)]
    with ThreadPoolExecutor(2) as pool:
        models = list(
            pool.map(lambda corpus: gk.train(corpus, dim=4, epochs=2, memory="50KB", temp_dir=tmp_path), corpora)
        )
    for corpus, vectors in zip(corpora, models, strict=True):
        assert np.array_equal(vectors.matrix, gk.train(corpus, dim=4, epochs=2).matrix)
    assert not any(tmp_path.iterdir())


def test_concurrent_jobs_cannot_use_same_output(tmp_path):
    def run_second_job(_):
        with pytest.raises(OutputExistsError, match="Another run"):
            gk.train(["c d"], output=tmp_path / "model")

    assert gk.train(["a b"], epochs=1, output=tmp_path / "model", on_epoch=run_second_job).words == ["a", "b"]
    assert gk.load(tmp_path / "model").words == ["a", "b"]


def parse_suggested_max_vocab(error):
    return int(re.search(r"`max_vocab=(\d+)`", str(error.value))[1])


def test_oversized_model_is_rejected_before_counting(monkeypatch):
    corpus = [list(range(100_000))]
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "count_cooccurrences", lambda *_: pytest.fail("counting began"))
        with pytest.raises(TooLargeError, match=r"100,000 words with `dim=300` need 5\d\d MB.* 100 MB") as error:
            gk.train(corpus, dim=300, min_count=1, memory="100MB")
    max_vocab = parse_suggested_max_vocab(error)
    assert len(gk.train(corpus, dim=300, min_count=1, memory="100MB", max_vocab=max_vocab, epochs=1, window=1)) > 15_000


def test_ten_million_words_are_rejected_in_one_gigabyte():
    with pytest.raises(TooLargeError, match=r"10,000,000 words with `dim=300` need 50\.3 GB.*`max_vocab="):
        gk.fit(sparse.coo_array(([1], ([0], [1])), shape=(10**7, 10**7)), dim=300, memory="1GB")


@pytest.mark.parametrize("stage", ["count", "fit"])
def test_disk_error_suggests_max_vocab_that_fits(tmp_path, monkeypatch, stage):
    documents = generate_zipf_documents(300_000, 5000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=3_000_000))

    def run(**options):
        if stage == "count":
            return gk.count(documents, output=tmp_path / "counts", **options)
        return gk.fit(gk.count(documents, **options), dim=2, epochs=1, memory="1MB")

    with pytest.raises(TooLargeError, match=r"needs at least .* MB of disk.* 3 MB is free") as error:
        run()
    assert not any(tmp_path.iterdir())
    assert len(run(max_vocab=parse_suggested_max_vocab(error)).words) > 300


def test_oversized_document_context_is_rejected():
    with pytest.raises(TooLargeError, match="Split it into lines"):
        gk.count(["a b " * 300_000], context="document", memory="1MB")


def test_long_job_logs_estimate_before_training(cli, tmp_path, frequent_checkpoints):
    (tmp_path / "text").write_text("\n".join(generate_zipf_documents(2000, 50)))
    messages = cli("train", "text", "-o", "model", "--epochs", 1).err
    assert messages.index("of disk") < messages.index("Fitting")
