"""After a kill, SIGINT or a full disk, no result is lost, and a resumed run equals an uninterrupted one."""

import shlex
import signal
import subprocess
import sys
from itertools import count

import numpy as np
import pytest

import glovekit as gk
from glovekit import pipeline
from glovekit.errors import CheckpointError, MissingFileError, OutputExistsError
from support.checkpoints import FIT_OPTIONS, InterruptionError, interrupt_training, raise_interruption
from support.corpora import generate_zipf_documents
from support.hyperparameters import override_defaults
from support.processes import GLOVEKIT, run_process
from support.results import read_directory

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "text").write_text("\n".join(generate_zipf_documents(100_000, 5000)))
    return tmp_path / "text"


@requires_posix
def test_killed_run_resumes_to_identical_output(cli, tmp_path, corpus):
    program = """
import os, glovekit as gk
from glovekit.storage.checkpoint import CHECKPOINT_POLICY, CheckpointPolicy
CHECKPOINT_POLICY.set(CheckpointPolicy(min_token_count=0, min_interval_seconds=0, min_work_to_save_ratio=0))
def kill_after_four_epochs(epoch):
    if epoch.number == 4:
        os.kill(os.getpid(), 9)
gk.train("text", output="model", dim=8, epochs=10, on_epoch=kill_after_four_epochs)
"""
    assert run_process(sys.executable, "-c", program, cwd=tmp_path).returncode == -signal.SIGKILL
    assert not (tmp_path / "model").exists()
    command = "train", "text", "--dim", 8, "--epochs", 10
    assert "--resume" in cli(*command, "-o", "model").err
    messages = cli(*command, "-o", "model", "--resume", "--threads", 1, "--memory", "1MB").err
    assert "Resuming with the co-occurrence counts" in messages
    assert "Resuming after epoch 4" in messages
    assert cli(*command, "-o", "uninterrupted").status == 0
    assert read_directory(tmp_path / "model") == read_directory(tmp_path / "uninterrupted")
    assert list_names(tmp_path) == ["model", "text", "uninterrupted"]


@pytest.mark.parametrize("function", [gk.count, gk.train])
def test_resume_does_not_encode_corpus_again(tmp_path, corpus, frequent_checkpoints, monkeypatch, function):
    function(corpus, output=tmp_path / "uninterrupted")
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "count_cooccurrences", raise_interruption)
        with pytest.raises(InterruptionError):
            function(corpus, output=tmp_path / "resumed")
    monkeypatch.setattr(pipeline, "encode_corpus", raise_interruption)
    function(corpus, output=tmp_path / "resumed", resume=True)
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "uninterrupted")


def test_resume_reads_iterable_again_and_compares_counts(tmp_path, frequent_checkpoints):
    documents = generate_zipf_documents(5000, 100)
    interrupt_training(gk.train, iter(documents), tmp_path / "model")
    with pytest.raises(CheckpointError, match="the counts differ"):
        gk.train(documents[1:], output=tmp_path / "model", resume=True, **FIT_OPTIONS)
    epochs = []
    resumed = gk.train(iter(documents), output=tmp_path / "model", resume=True, on_epoch=epochs.append, **FIT_OPTIONS)
    assert [epoch.number for epoch in epochs] == [5, 6, 7, 8, 9, 10]
    assert resumed.matrix.tobytes() == gk.train(documents, **FIT_OPTIONS).matrix.tobytes()


def test_resume_preserves_early_stopping(tmp_path, topic_counts, frequent_checkpoints):
    options = {"dim": 4, "epochs": 500, "tolerance": 0.01}
    uninterrupted = gk.fit(topic_counts, **options)
    interrupt_training(gk.fit, topic_counts, tmp_path / "model", len(uninterrupted.losses) - 1, **options)
    resumed = gk.fit(topic_counts, output=tmp_path / "model", resume=True, **options)
    assert (resumed.losses, resumed.matrix.tobytes()) == (uninterrupted.losses, uninterrupted.matrix.tobytes())


def test_resume_uses_saved_hyperparameters_after_defaults_change(
    tmp_path, topic_counts, frequent_checkpoints, monkeypatch
):
    uninterrupted = gk.fit(topic_counts, objective="pmi", **FIT_OPTIONS)
    interrupt_training(gk.fit, topic_counts, tmp_path / "model", objective="pmi")
    new_defaults = {"x_max": 3.0, "alpha": 0.5, "learning_rate": 0.7, "start_length": 0.15, "bias_step": 0.5}
    override_defaults(monkeypatch, all_pairs_weight=9.0, negative_dims=None, **new_defaults)
    options = {"output": tmp_path / "model", "resume": True, "objective": "pmi", **FIT_OPTIONS}
    with pytest.raises(CheckpointError, match=r"\(x_max was [\d.]+\)"):
        gk.fit(topic_counts, x_max=3, **options)
    resumed = gk.fit(topic_counts, **options)
    assert (resumed.settings, resumed.matrix.tobytes()) == (uninterrupted.settings, uninterrupted.matrix.tobytes())


@pytest.mark.parametrize("change", [{"dim": 9}, {"epochs": 11}, {"seed": 1}, {"window": 3}, {"min_count": 9}, "text"])
def test_resume_rejects_changed_corpus_or_settings_and_keeps_checkpoint(tmp_path, corpus, frequent_checkpoints, change):
    interrupt_training(gk.train, corpus, tmp_path / "model")
    original_files = read_directory(tmp_path / "model.checkpoint/state")
    if change == "text":
        corpus.write_text(corpus.read_text() + " more")
    options = FIT_OPTIONS | ({} if change == "text" else change)
    with pytest.raises(CheckpointError, match="other text, counts or settings"):
        gk.train(corpus, output=tmp_path / "model", resume=True, **options)
    assert read_directory(tmp_path / "model.checkpoint/state") == original_files
    restarted = gk.train(corpus, output=tmp_path / "model", overwrite=True, **options)
    assert np.array_equal(restarted.matrix, gk.train(corpus, **options).matrix)
    assert list_names(tmp_path) == ["model", "text"]


@pytest.mark.parametrize("function", [gk.count, gk.train])
def test_resuming_complete_run_changes_nothing(tmp_path, function):
    function(["a b c"], output=tmp_path / "out", resume=True)
    original_files = read_directory(tmp_path / "out")
    assert function(["a b c"], output=tmp_path / "out", resume=True).words == ["a", "b", "c"]
    with pytest.raises(OutputExistsError, match="`overwrite=True`"):
        function(["a c b"], output=tmp_path / "out", resume=True)
    assert read_directory(tmp_path / "out") == original_files


def test_resume_with_defaults_rejects_complete_run_with_explicit_setting(tmp_path, topic_counts):
    gk.fit(topic_counts, epochs=3, output=tmp_path / "model")
    with pytest.raises(OutputExistsError, match="other text, counts or settings"):
        gk.fit(topic_counts, output=tmp_path / "model", resume=True)


@pytest.mark.parametrize("name", ["counts", ".git"])
def test_unrelated_directory_at_checkpoint_path_is_kept(tmp_path, name):
    (tmp_path / "model.checkpoint" / name).mkdir(parents=True)
    with pytest.raises(OutputExistsError, match="not glovekit's"):
        gk.train(["a b"], output=tmp_path / "model", overwrite=True)
    assert (tmp_path / "model.checkpoint" / name).is_dir()


@requires_posix
def test_sigint_stops_training_and_suggests_resume(tmp_path, corpus, topic_vectors):
    topic_vectors.save(tmp_path / "model")
    original_files = read_directory(tmp_path / "model")
    command = [*GLOVEKIT, "train", "text", "-o", "model", "--overwrite", "--epochs", "1000000", "--threads", "2"]
    # A shell that runs the tests in the background ignores SIGINT, and the child would inherit that.
    restore_sigint = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **restore_sigint) as process:
        try:
            next(line for line in process.stderr if line.startswith("Fitting"))
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
        messages = process.stderr.read()
    assert "--resume" in messages
    assert "Traceback" not in messages
    assert read_directory(tmp_path / "model") == original_files


@requires_posix
@pytest.mark.parametrize("has_old_model", [False, True])
def test_kill_at_any_step_of_save_leaves_complete_model(tmp_path, has_old_model):
    program = """
import os, sys, glovekit as gk, filelock
vectors, steps = gk.WordVectors(["new"], [[2.0]]), iter(range(int(sys.argv[1])))
def count_step(event, details):
    if event in ("open", "os.rename", "os.remove", "os.mkdir") and os.getcwd() in str(details):
        if next(steps, None) is None:
            os.kill(os.getpid(), 9)
sys.addaudithook(count_step)
vectors.save("model", overwrite=True)
"""
    old, observed_models = gk.WordVectors(["old"], [[1.0]]), set()
    for steps in count(0, 2):
        directory = tmp_path / str(steps)
        directory.mkdir()
        if has_old_model:
            old.save(directory / "model")
        status = run_process(sys.executable, "-c", program, steps, cwd=directory).returncode
        model = gk.load(directory / "model") if (directory / "model").exists() else None
        observed_models.add(model and (model.words[0], model.matrix[0, 0]))
        old.save(directory / "model", overwrite=True)
        assert not list(directory.rglob(".glovekit-*"))
        if status != -signal.SIGKILL:
            break
    assert (status, observed_models) == (0, {("old", 1) if has_old_model else None, ("new", 2)})


def run_on_small_disk(directory, size, script):
    """Run a shell script in a private tmpfs of `size`, which is unmounted when the script exits."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's mount namespaces")
    directory.mkdir()
    mount = f"mount -t tmpfs -o size={size} tmpfs {shlex.quote(str(directory))} && cd {shlex.quote(str(directory))}"
    try:
        can_mount = run_process("unshare", "-rm", "sh", "-c", mount).returncode == 0
    except FileNotFoundError:
        can_mount = False
    if not can_mount:
        pytest.skip("this user cannot mount a small file system")
    glovekit = f'glovekit() {{ {shlex.join(GLOVEKIT)} "$@"; }}'
    return run_process("unshare", "-rm", "sh", "-c", f"{mount}; {glovekit}; {script}", text=True)


@pytest.mark.parametrize(
    "command",
    [
        "count ../text -o counts",
        "train ../text -o model --overwrite --dim 300",
        "train ../text -o model --overwrite --dim 2 --memory 100KB",
        "merge ../shard -o counts",
        "export ../shard counts",
    ],
)
def test_full_disk_gives_one_error_and_keeps_existing_model(tmp_path, corpus, topic_vectors, command):
    topic_vectors.save(tmp_path / "earlier")
    gk.count(corpus, min_count=1, output=tmp_path / "shard")
    script = f"cp -r ../earlier model; glovekit {command}; echo $?; ls -A; diff -r model ../earlier"
    process = run_on_small_disk(tmp_path / "disk", "1m", script)
    assert (process.returncode, process.stdout.split()) == (0, ["1", "model"]), process.stderr
    assert process.stderr.count("Error") == 1
    assert "No space left" in process.stderr or "is free" in process.stderr


def test_checkpoint_on_full_disk_keeps_previous_checkpoint(tmp_path, topic_counts):
    topic_counts.save(tmp_path / "counts")
    program = """
import glovekit as gk, os, warnings
from glovekit.storage.checkpoint import CHECKPOINT_POLICY, CheckpointPolicy
CHECKPOINT_POLICY.set(CheckpointPolicy(min_interval_seconds=0, min_work_to_save_ratio=0))
def fill_disk(epoch):
    if epoch.number == 2:
        os.system("cat /dev/zero > filler")
    if epoch.number == 5:
        os.remove("filler")
        os._exit(0)
gk.fit("../counts", output="model", epochs=9, on_epoch=fill_disk)
"""
    script = f"{shlex.join([sys.executable, '-c', program])} && glovekit fit ../counts -o model --epochs 9 --resume"
    process = run_on_small_disk(tmp_path / "disk", "1m", f"{script} && cp -r model ../resumed")
    assert "No checkpoint was saved" in process.stderr
    assert "Resuming after epoch 2" in process.stderr
    assert np.array_equal(gk.load(tmp_path / "resumed").matrix, gk.fit(topic_counts, epochs=9).matrix)


def test_resume_inherits_overwrite_from_interrupted_run(tmp_path, topic_counts, frequent_checkpoints):
    gk.fit(topic_counts, output=tmp_path / "model", **FIT_OPTIONS)
    interrupt_training(gk.fit, topic_counts, tmp_path / "model", overwrite=True, seed=1)
    with pytest.raises(CheckpointError, match="seed was 1"):
        gk.fit(topic_counts, output=tmp_path / "model", resume=True, **FIT_OPTIONS)
    gk.fit(topic_counts, output=tmp_path / "model", resume=True, seed=1, **FIT_OPTIONS)
    assert np.array_equal(gk.load(tmp_path / "model").matrix, gk.fit(topic_counts, seed=1, **FIT_OPTIONS).matrix)


def test_invalid_command_keeps_checkpoint(tmp_path, topic_counts, frequent_checkpoints):
    interrupt_training(gk.fit, topic_counts, tmp_path / "model")
    original_files = read_directory(tmp_path / "model.checkpoint/state")
    with pytest.raises(MissingFileError):
        gk.fit(tmp_path / "typo", output=tmp_path / "model", overwrite=True)
    with pytest.raises(CheckpointError, match="another command"):
        gk.count(["a b"], output=tmp_path / "model", resume=True)
    assert read_directory(tmp_path / "model.checkpoint/state") == original_files


def test_resume_distinguishes_counts_with_equal_marginals(tmp_path, frequent_checkpoints):
    interrupt_training(gk.fit, 3 * np.roll(np.eye(5), 1, 1), tmp_path / "model")
    with pytest.raises(CheckpointError, match="the counts differ"):
        gk.fit(3 * np.roll(np.eye(5), 2, 1), output=tmp_path / "model", resume=True, **FIT_OPTIONS)


def test_files_added_to_output_during_run_are_kept(tmp_path):
    def add_files(epoch):
        epoch.vectors().save(tmp_path / f"model/epoch{epoch.number}")
        (tmp_path / "model/words.json").write_text("mine")

    gk.train(["a b"], epochs=2, output=tmp_path / "model", temp_dir=tmp_path / "model/tmp", on_epoch=add_files)
    assert gk.load(tmp_path / "model").words == gk.load(tmp_path / "model/epoch1").words == ["a", "b"]
    assert (tmp_path / "model/words.json").read_text() == "mine"


@pytest.mark.skipif(sys.platform == "win32", reason="by default a whole path has at most 260 characters")
def test_output_name_may_have_maximum_length(tmp_path, frequent_checkpoints):
    assert gk.train(["a b"], epochs=3, output=tmp_path / ("m" * 250)).words == ["a", "b"]
