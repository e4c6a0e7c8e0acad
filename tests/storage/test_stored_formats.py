"""Artifacts of earlier releases. The samples are never rewritten: a new format version adds its own."""

import json
import os
import re
import shutil
import zlib
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError
from glovekit.training.regularization import TiedTables
from support.counting_reference import count_by_brute_force
from support.results import get_entries_by_word

VERSION_1 = Path(__file__).parents[1] / "stored" / "1"
VERSION_2 = VERSION_1.with_name("2")
DOCUMENTS = [list("abcab"), list("b" * 12 + "c"), ["a", 7]]


def test_version_1_counts_load_and_merge():
    counts = gk.load(VERSION_1 / "counts")
    assert (counts.words, get_entries_by_word(counts)) == count_by_brute_force(DOCUMENTS, window=2)
    merged = gk.merge(counts, gk.count(["c d"], window=2))
    assert (merged.words, get_entries_by_word(merged)) == count_by_brute_force([*DOCUMENTS, ["c", "d"]], window=2)


def test_version_1_model_loads():
    model = gk.load(VERSION_1 / "model")
    assert (model.words, model.word_counts.tolist()) == (["b", "a", "c", 7], [14, 3, 2, 1])
    assert model["B"].tolist() == [0.2636066675186157, 0.09990045428276062]
    assert (model.word_vectors + model.context_vectors == model.matrix).all()
    assert (model.loss, len(model.losses), model.word_biases.shape) == (0.06272944144438952, 4, (4,))


def test_version_1_training_checkpoint_resumes(tmp_path):
    shutil.copytree(VERSION_1 / "resumed.checkpoint", tmp_path / "resumed.checkpoint")
    epochs = []
    options = {"dim": 2, "epochs": 4, "resume": True, "on_epoch": epochs.append}
    resumed = gk.fit(VERSION_1 / "counts", output=tmp_path / "resumed", **options)
    assert [epoch.number for epoch in epochs] == [3, 4]
    assert resumed.matrix == pytest.approx(gk.load(VERSION_1 / "model").matrix, abs=1e-5)


def test_version_1_pmi_model_loads_and_saves_with_its_settings(tmp_path):
    directory = VERSION_1 / "pmi-model"
    manifest = json.loads((directory / "manifest.json").read_text())
    assert {"draws", "draw_weight"} <= manifest["settings"].keys()
    gk.export(directory, tmp_path / "model")
    for model in (gk.load(directory), gk.load(tmp_path / "model")):
        assert (model.words, model.settings) == (["b", "a", "c", 7], manifest["settings"])
        assert (model.loss, model.losses) == (manifest["loss"], manifest["losses"])
        for name in ("matrix", "word_counts", "word_vectors", "context_vectors", "word_biases", "context_biases"):
            assert np.array_equal(getattr(model, name), np.load(directory / f"{name}.npy"))


def test_version_1_pmi_checkpoint_resumes_with_two_tables(tmp_path, monkeypatch):
    shutil.copytree(VERSION_1 / "pmi-resumed.checkpoint", tmp_path / "resumed.checkpoint")
    released, epochs = gk.load(VERSION_1 / "pmi-model"), []
    monkeypatch.setattr(TiedTables, "apply_step", lambda *_: pytest.fail("the tables were tied"))
    options = {"objective": "pmi", "dim": 2, "epochs": 4, "x_max": 1000, "resume": True, "on_epoch": epochs.append}
    resumed = gk.fit(VERSION_1 / "counts", output=tmp_path / "resumed", **options)
    assert [epoch.number for epoch in epochs] == [3, 4]
    expected_settings = dict(released.settings)
    expected_settings["all_pairs_weight"] = expected_settings.pop("draws") * expected_settings.pop("draw_weight")
    assert resumed.settings == gk.load(tmp_path / "resumed").settings == expected_settings
    assert resumed.losses[:2] == released.losses[:2]
    # The release sampled the all-pairs term, so the last two epochs differ slightly.
    assert resumed.matrix == pytest.approx(released.matrix, abs=1e-4)


def copy_version_1_checkpoint(name, directory):
    """Copy a checkpoint of the corpus below, giving it the digest that version 1 computes for this copy of the file."""
    corpus = directory / "corpus.txt"
    corpus.write_text("a b c a b\nb b c\n")
    files = [[os.path.realpath(corpus), corpus.stat().st_size, corpus.stat().st_mtime_ns]]
    fingerprint = {
        **dict.fromkeys(["column", "min_count", "max_vocab", "vocabulary", "stop_words"]),
        "tokenizer": "auto",
        "encoding": "utf-8",
        "corpus_format": "auto",
        "document": "line",
        "phrases": False,
        "phrase_threshold": 0.5,
        "files": sha256(json.dumps(files).encode()).hexdigest(),
    }
    shutil.copytree(VERSION_1 / f"{name}.checkpoint", directory / "model.checkpoint")
    (manifest_path,) = directory.glob("model.checkpoint/*/manifest.json")
    manifest = json.loads(manifest_path.read_text())
    manifest["job"]["corpus_digest"] = sha256(json.dumps(fingerprint, sort_keys=True).encode()).hexdigest()
    manifest_path.write_text(json.dumps(manifest))
    return corpus


@pytest.mark.parametrize("name", ["read", "counted"])
def test_version_1_ids_and_counts_checkpoints_resume(tmp_path, caplog, name):
    corpus, options = copy_version_1_checkpoint(name, tmp_path), {"window": 2, "dim": 2, "epochs": 4}
    with caplog.at_level("INFO", "glovekit"):
        resumed = gk.train(corpus, output=tmp_path / "model", resume=True, **options)
    assert "Resuming with the" in caplog.text
    assert resumed.matrix.tobytes() == gk.train(corpus, **options).matrix.tobytes()


@pytest.mark.parametrize("value", [10**9, -7, 0])
def test_damaged_version_1_ids_are_rejected(tmp_path, value):
    corpus = copy_version_1_checkpoint("read", tmp_path)
    np.load(tmp_path / "model.checkpoint/ids/ids.npy", mmap_mode="r+")[2] = value
    with pytest.raises(FileFormatError, match=r"ids\.npy is damaged"):
        gk.train(corpus, output=tmp_path / "model", resume=True, window=2, dim=2, epochs=4)


@pytest.mark.parametrize(("name", "value"), [("values", 8.0), ("columns", 1), ("row_sums", 3.0)])
def test_inconsistent_version_1_counts_are_rejected(tmp_path, name, value):
    shutil.copytree(VERSION_1 / "counts", tmp_path / "counts")
    np.load(tmp_path / f"counts/{name}.npy", mmap_mode="r+")[1] = value
    with pytest.raises(FileFormatError, match="damaged"):
        gk.fit(tmp_path / "counts")


def test_version_1_vocabulary_file_accepts_its_tokenizer_function():
    counts = gk.count(["c a b"], vocabulary=VERSION_1 / "vocabulary.txt", tokenizer=re.compile(r"\w+").findall)
    assert counts.words == ["b", "a", "c"]


@pytest.mark.parametrize("kind", ["counts", "model"])
def test_saving_version_1_gives_version_2_with_same_arrays(tmp_path, kind):
    gk.export(VERSION_1 / kind, tmp_path / kind)
    old, new = (json.loads((root / kind / "manifest.json").read_text()) for root in (VERSION_1, tmp_path))
    assert (new["version"], new["settings"], new["files"]) == (2, old["settings"], old["files"])
    for name, file_name in new["files"].items():
        content = (tmp_path / kind / file_name).read_bytes()
        assert content.rstrip(b"\n") == (VERSION_1 / kind / file_name).read_bytes().rstrip(b"\n")
        assert new["checksums"][name] == f"{zlib.crc32(content):08x}"


def test_version_2_loads_and_resumes(tmp_path):
    counts, model = gk.load(VERSION_2 / "counts"), gk.load(VERSION_2 / "model")
    assert (counts.words, get_entries_by_word(counts)) == count_by_brute_force(DOCUMENTS, window=2)
    assert gk.info(model)["loss"] == gk.load(VERSION_1 / "model").loss
    shutil.copytree(VERSION_2 / "resumed.checkpoint", tmp_path / "resumed.checkpoint")
    epochs = []
    gk.fit(counts, output=tmp_path / "resumed", dim=2, epochs=4, resume=True, on_epoch=epochs.append)
    assert [epoch.number for epoch in epochs] == [3, 4]
