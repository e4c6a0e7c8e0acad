"""Output is durable, replaces only what the user named, and survives failing locks and checkpoints."""

import errno
import os
import signal
import sys
from pathlib import Path

import pytest

import glovekit as gk
from glovekit.errors import OutputError, OutputExistsError
from glovekit.runtime import resources
from glovekit.storage import ArtifactWriter
from support.checkpoints import InterruptionError, raise_interruption
from support.corpora import generate_topic_documents
from support.corruption import FIT_OPTIONS
from support.processes import run_process
from support.results import get_entries_by_word

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs flock, links and directory descriptors")
KILLED_SAVE = """
import errno, os, sys, glovekit as gk
from unittest import mock
if sys.argv[2] == "False":
    mock.patch("fcntl.flock", side_effect=OSError(errno.ENOLCK, "No locks available")).start()
mock.patch.object(os, "fsync", lambda _: os.kill(os.getpid(), 9)).start()
gk.WordVectors(["a"], [[1.0]]).export(sys.argv[1])
"""


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def disable_locks(monkeypatch, error_number=errno.ENOLCK):
    def reject_lock(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr("fcntl.flock", reject_lock)


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.txt").write_text("\n".join(generate_topic_documents(60)))
    return tmp_path / "corpus/a.txt"


@requires_posix
@pytest.mark.parametrize(
    "get_source",
    [str, lambda path: path.parent, lambda path: f"{path.parent}/*.txt", lambda path: iter([path]), Path.open],
)
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_vocabulary_never_replaces_corpus_file(tmp_path, corpus, get_source, link):
    output, content = tmp_path / "link" if link else corpus, corpus.read_bytes()
    if link:
        link(output, corpus)
    with pytest.raises(OutputExistsError, match="corpus"):
        gk.vocab(get_source(corpus), output=output, overwrite=True)
    with pytest.raises(OutputExistsError, match="corpus"):
        gk.vocab(corpus).save(output, overwrite=True)
    assert corpus.read_bytes() == content


def test_overwrite_replaces_artifact_with_damaged_manifest(tmp_path):
    gk.count(["a b"], output=tmp_path)
    (tmp_path / "manifest.json").write_text("{")
    assert gk.count(["c d"], output=tmp_path, overwrite=True).words == ["c", "d"]
    assert len(list_names(tmp_path)) == 11


def test_output_never_replaces_input_word_list(tmp_path, corpus, topic_vectors):
    word_list = tmp_path / "list.txt"
    word_list.write_text("frog\n")
    with pytest.raises(OutputExistsError, match="stop word list"):
        gk.vocab(corpus, stop_words=word_list, output=word_list, overwrite=True)
    with pytest.raises(OutputExistsError, match="word list"):
        gk.export(topic_vectors, word_list, words=word_list, overwrite=True)
    assert word_list.read_text() == "frog\n"


@pytest.mark.parametrize(("name", "companion"), [("w.bin", "w.vocab.txt"), ("w.tsv", "w.metadata.tsv")])
def test_export_replaces_only_companion_file_of_earlier_export(tmp_path, name, companion):
    small, large = gk.count(["a b"]), gk.count(["c d e"])
    if name.endswith(".tsv"):
        small, large = gk.fit(small, dim=2), gk.fit(large, dim=2)
    gk.export(small, tmp_path / name)
    gk.export(large, tmp_path / name, overwrite=True)
    assert (tmp_path / companion).read_text().startswith("c")
    for _ in ("beside an earlier export", "alone"):
        (tmp_path / companion).write_text("my notes\n")
        with pytest.raises(OutputExistsError, match=companion):
            gk.export(small, tmp_path / name, overwrite=True)
        assert (tmp_path / companion).read_text() == "my notes\n"
        (tmp_path / name).unlink(missing_ok=True)


def save_checkpoint(corpus, directory):
    with pytest.raises(InterruptionError):
        gk.train(corpus, output=directory / "model", overwrite=True, on_epoch=raise_interruption, **FIT_OPTIONS)


@requires_posix
@pytest.mark.parametrize(
    "save",
    [
        lambda corpus, directory: gk.train(corpus, output=directory / "model", overwrite=True, **FIT_OPTIONS),
        lambda corpus, directory: gk.count(corpus, output=directory / "counts", overwrite=True),
        lambda corpus, directory: gk.vocab(corpus, output=directory / "words.txt", overwrite=True),
        lambda corpus, directory: gk.export(gk.count(corpus), directory / "records.bin.gz", overwrite=True),
        save_checkpoint,
    ],
)
def test_files_are_synced_before_and_directories_after_each_rename(
    tmp_path, corpus, frequent_checkpoints, monkeypatch, save
):
    synced_sizes, synced_entries = {}, set()

    def record_sync(descriptor):
        status = os.fstat(descriptor)
        synced_sizes[status.st_ino] = status.st_size
        if os.path.isdir(descriptor):  # noqa: PTH112
            synced_entries.update((status.st_ino, entry.name, entry.inode()) for entry in os.scandir(descriptor))

    monkeypatch.setattr(os, "fsync", record_sync)
    for _ in ("new", "replaced"):
        synced_sizes.clear()
        save(corpus, tmp_path / "new/parents")
        for path in [tmp_path / "new", *(tmp_path / "new").rglob("*")]:
            assert (path.parent.stat().st_ino, path.name, path.stat().st_ino) in synced_entries, path
            assert path.is_dir() or synced_sizes[path.stat().st_ino] == path.stat().st_size, path


@pytest.mark.parametrize("name", ["model", "vectors.txt"])
def test_sync_failure_raises_output_error_unless_sync_is_unsupported(tmp_path, topic_vectors, monkeypatch, name):
    def fail_sync(_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(os, "fsync", fail_sync)
    error_number = errno.EIO
    with pytest.raises(OutputError, match=name):
        topic_vectors.export(tmp_path / name)
    assert list_names(tmp_path) == []
    error_number = errno.EINVAL
    topic_vectors.export(tmp_path / name)
    assert list_names(tmp_path) == [name]


@requires_posix
@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
@pytest.mark.filterwarnings("ignore:flock")
def test_saving_is_exclusive_without_file_locks(tmp_path, topic_vectors, monkeypatch, error_number):
    disable_locks(monkeypatch, error_number)
    with ArtifactWriter(tmp_path / "model", "model"), pytest.raises(OutputExistsError, match="Another run"):
        topic_vectors.save(tmp_path / "model")
    topic_vectors.save(tmp_path / "model")
    topic_vectors.export(tmp_path / "vectors.txt")
    assert list_names(tmp_path) == ["model", "vectors.txt"]


@requires_posix
@pytest.mark.parametrize("has_locks", [True, False])
@pytest.mark.parametrize(("killed_name", "next_name"), [("v.bin", "v.bin"), ("v.bin", "model"), ("model", "model")])
def test_save_removes_staging_directory_of_killed_process(
    tmp_path, topic_vectors, monkeypatch, has_locks, killed_name, next_name
):
    process = run_process(sys.executable, "-c", KILLED_SAVE, killed_name, has_locks, cwd=tmp_path)
    assert process.returncode == -signal.SIGKILL
    assert list_names(tmp_path)[0].startswith(".glovekit-")
    if not has_locks:
        disable_locks(monkeypatch)
    topic_vectors.export(tmp_path / next_name)
    assert list_names(tmp_path) == [next_name]


def test_save_keeps_staging_directory_of_live_run(tmp_path, topic_vectors):
    with ArtifactWriter(tmp_path / "first", "model") as writer:
        topic_vectors.save(tmp_path / "second")
        topic_vectors.write(writer)
    assert list_names(tmp_path) == ["first", "second"]


@pytest.mark.parametrize("failing_stage", ["ids", "counts", "state"])
def test_checkpoint_failure_warns_and_model_is_saved(
    tmp_path, corpus, frequent_checkpoints, monkeypatch, failing_stage
):
    commit = ArtifactWriter.commit

    def fail_commit(writer, fields):
        if writer.kind == failing_stage:
            raise OutputError("No space left on device")
        commit(writer, fields)

    monkeypatch.setattr(ArtifactWriter, "commit", fail_commit)
    with pytest.warns(gk.GlovekitWarning, match="No checkpoint was saved") as caught:
        gk.train(corpus, output=tmp_path / "model", **FIT_OPTIONS)
    assert len(caught) == 1
    assert gk.load(tmp_path / "model").matrix.tobytes() == gk.train(corpus, **FIT_OPTIONS).matrix.tobytes()
    assert list_names(tmp_path) == ["corpus", "model"]


def test_checkpoints_reserve_disk_space_for_result(tmp_path, corpus, frequent_checkpoints, monkeypatch):
    """The 3,120 bytes of ids fit the output disk, but not together with the model or the counts."""
    monkeypatch.setattr(
        resources, "get_free_disk_bytes", lambda directory: 10**9 if directory.name == "scratch" else 3500
    )
    options = {"temp_dir": tmp_path / "scratch"}

    def check_no_checkpoint(_):
        assert not (tmp_path / "model.checkpoint").exists()

    with pytest.warns(gk.GlovekitWarning, match="No checkpoint was saved"):
        gk.train(corpus, output=tmp_path / "model", on_epoch=check_no_checkpoint, **FIT_OPTIONS, **options)
    with pytest.warns(gk.GlovekitWarning, match="No checkpoint was saved"):
        counts = gk.count(corpus, output=tmp_path / "counts", **options)
    assert get_entries_by_word(counts) == get_entries_by_word(gk.count(corpus, **options))


def test_files_added_to_checkpoint_directory_are_kept(tmp_path, corpus, frequent_checkpoints):
    notes = tmp_path / "model.checkpoint/notes.txt"
    gk.train(corpus, output=tmp_path / "model", on_epoch=lambda _: notes.write_text("mine"), **FIT_OPTIONS)
    assert list_names(notes.parent) == ["notes.txt"]
