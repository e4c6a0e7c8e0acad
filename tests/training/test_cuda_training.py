"""Complete fits that are specific to the CUDA back end. test_backends.py has the behavior of all back ends."""

from support.gpus import torch

# isort: split
import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit import pipeline
from glovekit.errors import DivergenceError, TooLargeError
from glovekit.training.cuda import batching, kernels, memory
from glovekit.training.cuda.gpu import Gpu
from glovekit.training.objectives import OBJECTIVE_TYPES
from support.backends import CUDA_BACKENDS, select_backends
from support.corpora import generate_topic_documents, generate_zipf_documents

pytestmark = select_backends(*CUDA_BACKENDS)


def set_free_memory(monkeypatch, free_bytes):
    gpu = replace(Gpu.get_current(), free_bytes=free_bytes)
    monkeypatch.setattr(Gpu, "get_current", lambda: gpu)


@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_loss_is_within_two_percent_of_cpu_loss(backend, medium_counts, objective):
    options = {"objective": objective, "dim": 14, "epochs": OBJECTIVE_TYPES[objective].DEFAULTS.epochs}
    assert backend.fit(medium_counts, **options).loss == pytest.approx(gk.fit(medium_counts, **options).loss, rel=0.02)


def test_contended_rows_diverge_only_without_rate_cap(backend, monkeypatch, medium_counts):
    # With similar vectors of large norm, every lane updates a row in the same direction.
    words = medium_counts.words
    options = {"init": gk.WordVectors(words, np.random.default_rng(0).normal(1, 0.1, (len(words), 14))), "epochs": 4}
    assert backend.fit(medium_counts, **options).loss < 1.05 * gk.fit(medium_counts, **options).loss
    monkeypatch.setattr(kernels, "MAX_GAIN", 1e30)
    with pytest.raises(DivergenceError):
        backend.fit(medium_counts, **options)


def test_records_are_streamed_if_they_exceed_gpu_memory(backend, monkeypatch, caplog, medium_counts, tmp_path):
    monkeypatch.setattr(batching, "BATCH_ENTRIES", 100_000)
    monkeypatch.setattr(memory, "STREAMING_BYTES", 1.6e6)
    caplog.set_level("INFO", "glovekit")
    fit = partial(backend.fit, medium_counts, dim=14, epochs=4, temp_dir=tmp_path)
    resident = fit()
    assert "stream" not in caplog.text
    set_free_memory(monkeypatch, memory._WORKING_BYTES + 2.6e6)
    assert fit(memory="1MB").loss == pytest.approx(resident.loss, rel=0.005)
    assert "stream" in caplog.text


@pytest.mark.parametrize(("free_bytes", "hint"), [(850e6, "`max_vocab="), (1e6, "`dim`, or use")])
def test_model_beyond_gpu_memory_raises_too_large_error(backend, monkeypatch, medium_counts, free_bytes, hint):
    set_free_memory(monkeypatch, free_bytes)
    with pytest.raises(TooLargeError, match=rf"words with `dim=1000` need 8\d\d MB .* MB is free.*{hint}"):
        backend.fit(medium_counts, dim=1000)


def test_gpu_memory_is_checked_before_counting_and_suggested_max_vocab_fits(backend, monkeypatch):
    set_free_memory(monkeypatch, 838e6)
    train = partial(backend.train, generate_zipf_documents(5000, 500), min_count=1, dim=1000, epochs=2)
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "count_cooccurrences", lambda *_: pytest.fail("The corpus was counted."))
        with pytest.raises(TooLargeError, match="`device='cpu'`") as error:
            train()
    max_vocab = int(re.search(r"`max_vocab=(\d+)`", str(error.value))[1])
    assert len(train(max_vocab=max_vocab)) == max_vocab


def test_failed_allocation_raises_too_large_error(backend, monkeypatch, topic_counts):
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Gpu, "upload_array", raise_out_of_memory)
    with pytest.raises(TooLargeError, match="ran out of memory"):
        backend.fit(topic_counts)


def test_documented_examples_run(backend, cli):
    Path("corpus.txt").write_text("\n".join(generate_topic_documents()))
    page, variables = (Path(__file__).parents[2] / "docs" / "gpu.md").read_text("utf-8"), {}
    (line,) = re.findall(r"^glovekit (.*)", page, re.M)
    result = cli(*shlex.split(line))
    assert (result.status, f"Training on {Gpu.get_current().name}" in result.err) == (0, True), result.err
    exec(re.search(r"^```python\n(.*?)^```", page, re.M | re.S)[1], variables)
    assert variables["vectors"].settings["device"] == "cuda"
