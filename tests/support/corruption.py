"""Seeded single-byte corruption trials, shared by the tests and by benchmarks/corruption.py."""

import bz2
import gzip
import io
import lzma
import shutil
import warnings
import zipfile
from collections import Counter
from contextlib import nullcontext, suppress
from unittest import mock

import numpy as np

import glovekit as gk
from glovekit import pipeline
from glovekit.io.streams import zstd
from support.checkpoints import InterruptionError, raise_interruption, use_frequent_checkpoints
from support.corpora import generate_zipf_documents

FIT_OPTIONS = {"dim": 4, "epochs": 4, "threads": 1}
COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
TARGETS = [*COMPRESSORS, "zip", "counts", "model", "ids checkpoint", "counts checkpoint", "state checkpoint"]


def make_shards():
    return [("\n".join(generate_zipf_documents(300, 40, seed, length=15)) + "\n").encode() for seed in range(3)]


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duplicate name")
        for name, content in members:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def summarize_counts(counts):
    return counts.words, counts.word_counts.tolist(), counts.to_scipy().toarray().tobytes()


def summarize_model(model):
    return model.words, model.word_counts.tolist(), model.matrix.tobytes(), model.settings, model.losses


def prepare_target(target, directory):
    """Write the files to corrupt into `directory / "input"`. Return a function that consumes them."""
    inputs, shards, corpus = directory / "input", make_shards(), directory / "corpus.txt"
    inputs.mkdir()
    corpus.write_bytes(b"".join(shards))
    if target in (*COMPRESSORS, "zip"):
        path = inputs / f"corpus.{target}"
        members = zip(["a.txt", "b.txt", "c.txt"], shards, strict=True)
        path.write_bytes(make_zip(members) if target == "zip" else b"".join(map(COMPRESSORS[target], shards)))
        return lambda: summarize_counts(gk.count(path, threads=1))
    if target == "counts":
        gk.count(corpus, output=inputs / "counts")
        return lambda: summarize_model(gk.fit(inputs / "counts", **FIT_OPTIONS))
    if target == "model":
        gk.train(corpus, output=inputs / "model", **FIT_OPTIONS)
        return lambda: summarize_model(gk.load(gk.export(inputs / "model", inputs / "copy")[0]))

    stage = target.removesuffix(" checkpoint")
    next_stage = {"ids": "count_cooccurrences", "counts": "TrainingRun"}.get(stage)
    with (
        use_frequent_checkpoints(min_token_count=0 if next_stage else 10**9),
        mock.patch.object(pipeline, next_stage, raise_interruption) if next_stage else nullcontext(),
        suppress(InterruptionError),
    ):
        gk.train(corpus, output=inputs / "model", on_epoch=raise_interruption, **FIT_OPTIONS)
    assert (inputs / "model.checkpoint" / stage).is_dir()
    return lambda: summarize_model(gk.train(corpus, output=inputs / "model", resume=True, **FIT_OPTIONS))


def run_trials(target, directory, trial_count, seed=0):
    """Count the outcomes "clean", "error" and "different". Any exception other than GlovekitError propagates."""
    consume, inputs = prepare_target(target, directory), directory / "input"
    originals = {path: path.read_bytes() for path in sorted(inputs.rglob("*")) if path.is_file()}
    paths, expected, generator, outcomes = list(originals), consume(), np.random.default_rng(seed), Counter()
    for _ in range(trial_count):
        damaged_path = paths[generator.integers(len(paths))]
        damaged = bytearray(originals[damaged_path])
        damaged[generator.integers(len(damaged))] ^= int(generator.integers(1, 256))
        shutil.rmtree(inputs)
        for path, content in (originals | {damaged_path: damaged}).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        try:
            outcomes["clean" if consume() == expected else "different"] += 1
        except gk.GlovekitError:
            outcomes["error"] += 1
    return outcomes
