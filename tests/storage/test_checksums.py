"""Damage to compressed input or to stored results gives an error, and never another result."""

import json
import pickle
import zlib

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError
from glovekit.storage import checksums
from support.corruption import FIT_OPTIONS, TARGETS, prepare_target, run_trials


def flip_last_value(path):
    """Change the lowest bit of the last 4-byte value, which leaves it plausible."""
    content = bytearray(path.read_bytes())
    content[-4] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("target", TARGETS)
def test_single_byte_corruption_gives_clean_result_or_error(tmp_path, target):
    outcomes = run_trials(target, tmp_path, 40)
    assert outcomes["different"] == 0
    assert outcomes["error"] >= 20


@pytest.mark.parametrize(
    "consume",
    [
        lambda path: gk.fit(path),
        lambda path: gk.fit(gk.load(path)),
        lambda path: gk.merge(path, path.with_name("other")),
        lambda path: gk.export(path, path.with_name("records.bin")),
        lambda path: gk.export(path, path.with_name("copy")),
        lambda path: gk.load(path).save(path.with_name("copy")),
        lambda path: gk.load(path).to_scipy(),
        lambda path: gk.GloVe().fit(gk.load(path)),
        lambda path: pickle.dumps(gk.load(path)),
        gk.info,
    ],
)
def test_every_consumer_of_counts_verifies_them(tmp_path, consume):
    gk.count(["a b c a b"], output=tmp_path / "counts")
    gk.count(["c d"], output=tmp_path / "other")
    flip_last_value(tmp_path / "counts/values.npy")
    with pytest.raises(FileFormatError, match=r"values\.npy is damaged"):
        consume(tmp_path / "counts")


@pytest.mark.parametrize(
    "consume",
    [
        lambda path: gk.train(["frog toad"], init=path),
        lambda path: gk.train(["frog toad"], init=gk.load(path, limit=20)),
        lambda path: gk.export(path, path.with_name("vectors.txt")),
        lambda path: gk.load(path).export(path.with_name("vectors.npz")),
        lambda path: gk.load(path, words=["frog"]).save(path.with_name("copy")),
        lambda path: gk.infer(path, "axolotl", ["frog axolotl toad"]),
        lambda path: gk.compare(path, path),
        lambda path: gk.explore(path, output=path.with_name("page.html")),
        lambda path: pickle.dumps(gk.load(path)),
        gk.info,
    ],
)
def test_every_consumer_of_model_verifies_it(tmp_path, topic_vectors, consume):
    topic_vectors.save(tmp_path / "model")
    flip_last_value(tmp_path / "model/matrix.npy")
    with pytest.raises(FileFormatError, match=r"matrix\.npy is damaged"):
        consume(tmp_path / "model")


def test_queries_skip_verification(cli, tmp_path, topic_vectors):
    topic_vectors.save(tmp_path / "model")
    flip_last_value(tmp_path / "model/context_vectors.npy")
    assert gk.load(tmp_path / "model").most_similar("frog") == topic_vectors.most_similar("frog")
    assert cli("similar", "model", "frog").status == 0
    assert "context_vectors.npy is damaged" in cli("info", "model").err


def test_open_results_are_verified_after_their_directory_is_replaced(tmp_path, topic_counts):
    topic_counts.save(tmp_path / "counts")
    opened = gk.load(tmp_path / "counts")
    gk.count(["a b"], output=tmp_path / "counts", overwrite=True)
    assert gk.fit(opened, **FIT_OPTIONS).matrix.tobytes() == gk.fit(topic_counts, **FIT_OPTIONS).matrix.tobytes()


@pytest.mark.parametrize("file_name", ["ids.npy", "manifest.json"])
def test_damaged_checkpoint_is_reported_and_can_be_overwritten(tmp_path, file_name):
    resume = prepare_target("ids checkpoint", tmp_path)
    flip_last_value(tmp_path / "input/model.checkpoint/ids" / file_name)
    with pytest.raises(FileFormatError, match=file_name):
        resume()
    gk.train(tmp_path / "corpus.txt", output=tmp_path / "input/model", overwrite=True, **FIT_OPTIONS)
    assert [path.name for path in (tmp_path / "input").iterdir()] == ["model"]


def test_manifest_checksum_ignores_formatting_and_detects_edits(tmp_path, topic_counts):
    topic_counts.save(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest, sort_keys=True, indent=8), newline="\r\n")
    assert gk.info(tmp_path)["cells"] == topic_counts.nnz
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"symmetric": False}))
    with pytest.raises(FileFormatError, match=r"manifest\.json is damaged"):
        gk.load(tmp_path)


@pytest.mark.parametrize("size", [0, 1, 999, 1000, 3500])
def test_range_checksums_combine_to_crc32_of_file(tmp_path, monkeypatch, size):
    monkeypatch.setattr(checksums, "_RANGE_BYTES", 1000)
    content = np.random.default_rng(size).bytes(size)
    (tmp_path / "file").write_bytes(content)
    actual = checksums.compute_checksums([tmp_path / "file"], checksums.hash_ranges_locally)
    assert actual == [f"{zlib.crc32(content):08x}"]
