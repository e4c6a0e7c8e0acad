"""Saving, replacing and loading artifact directories."""

import json
import pickle
import sys

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError, OutputExistsError
from support.results import get_entries_by_word, read_directory


def test_loaded_model_equals_saved_model_and_is_memory_mapped(tmp_path, topic_vectors):
    topic_vectors.save(tmp_path / "new/parents/model")
    loaded = gk.load(tmp_path / "new/parents/model")
    for name in ("words", "losses", "loss", "settings"):
        assert getattr(loaded, name) == getattr(topic_vectors, name)
    for name in ("matrix", "word_vectors", "context_vectors", "word_biases", "context_biases", "word_counts"):
        assert np.array_equal(getattr(loaded, name), getattr(topic_vectors, name))
    assert not loaded.word_vectors.flags.owndata
    assert {path.suffix for path in (tmp_path / "new/parents/model").iterdir()} == {".json", ".npy"}


def test_unusual_keys_round_trip(tmp_path):
    words = ["new york", "a\nb", "", "\udc80", "年\u3000", "7", 7, -1, 2**70]
    gk.fit(np.ones((9, 9)), words=words, dim=2, epochs=1, output=tmp_path / "model")
    assert gk.load(tmp_path / "model").words == words


def test_replacing_requires_overwrite_and_keeps_unrelated_files(tmp_path, topic_counts, topic_vectors):
    topic_vectors.save(tmp_path)
    original_files = read_directory(tmp_path)
    other = gk.fit(topic_counts, dim=3)
    with pytest.raises(OutputExistsError, match="overwrite"):
        other.save(tmp_path)
    assert read_directory(tmp_path) == original_files

    (tmp_path / "notes.txt").write_text("mine")
    still_open = gk.load(tmp_path)
    other.save(tmp_path, overwrite=True)
    assert np.array_equal(gk.load(tmp_path).matrix, other.matrix)
    assert np.array_equal(still_open.matrix, topic_vectors.matrix)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    if sys.platform != "win32":  # Windows keeps the old arrays, because `still_open` has them mapped.
        assert len(read_directory(tmp_path)) == len(original_files) + 1


def test_artifact_can_be_saved_over_its_own_directory(tmp_path, topic_counts):
    topic_counts.save(tmp_path)
    gk.load(tmp_path).save(tmp_path, overwrite=True)
    assert get_entries_by_word(gk.load(tmp_path)) == get_entries_by_word(topic_counts)


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json"])
def test_unrelated_directory_is_never_replaced(tmp_path, topic_vectors, name):
    (tmp_path / name).write_text('{"files": {"a": "manifest.json"}}')
    original_files = read_directory(tmp_path)
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(OutputExistsError, match="not glovekit's"):
            topic_vectors.save(target, overwrite=True)
    assert read_directory(tmp_path) == original_files


def test_model_never_replaces_counts(tmp_path, topic_counts):
    topic_counts.save(tmp_path)
    with pytest.raises(OutputExistsError, match="counts directory"):
        gk.fit(tmp_path, output=tmp_path, overwrite=True)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_missing_or_truncated_file_raises_file_format_error(tmp_path, topic_counts, topic_vectors, damage):
    for kind, result in {"counts": topic_counts, "model": topic_vectors}.items():
        result.save(tmp_path / kind)
        for name in read_directory(tmp_path / kind):
            result.save(tmp_path / f"{kind}-{name}")
            damage(tmp_path / f"{kind}-{name}" / name)
            with pytest.raises(FileFormatError, match=r"damaged|manifest"):
                gk.load(tmp_path / f"{kind}-{name}")


@pytest.mark.parametrize(("name", "value"), [("columns", 10**6), ("columns", -1), ("values", np.nan), ("values", 0)])
def test_invalid_entries_are_rejected_before_training(tmp_path, topic_counts, name, value):
    topic_counts.save(tmp_path)
    np.load(tmp_path / f"{name}.npy", mmap_mode="r+")[5] = value
    with pytest.raises(FileFormatError, match="damaged"):
        gk.fit(tmp_path)


def test_unsorted_row_starts_are_rejected_on_load(tmp_path, topic_counts):
    topic_counts.save(tmp_path)
    np.load(tmp_path / "row_starts.npy", mmap_mode="r+")[3] = 10**9
    with pytest.raises(FileFormatError, match="damaged"):
        gk.load(tmp_path)


def test_newer_format_version_is_rejected(tmp_path, topic_vectors):
    topic_vectors.save(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps({**manifest, "version": 99}))
    with pytest.raises(FileFormatError, match="newer"):
        gk.load(tmp_path)


def test_counts_and_vectors_can_be_pickled(tmp_path, topic_counts, topic_vectors):
    topic_counts.save(tmp_path)
    counts, vectors = pickle.loads(pickle.dumps((gk.load(tmp_path), topic_vectors)))
    assert get_entries_by_word(counts) == get_entries_by_word(topic_counts)
    assert vectors.most_similar("frog") == topic_vectors.most_similar("frog")
