import sys
from pathlib import Path

import pytest

from support.processes import run_process


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing.txt", "-o", "out"], "missing.txt"),
        (["train", "text", "-o", "out", "--learning-rate", "-1"], "--learning-rate must be"),
        (["train", "text", "-o", "out", "--dim", "many"], "many"),
        (["train", "text"], "--output"),
        (["train", "text", "-o", "model"], "--overwrite"),
        (["fit", "model", "-o", "out"], "glovekit count"),
        (["similar", "model", "frgo"], "frog"),
        (["similar", "nowhere", "frog"], "nowhere"),
        (["trian"], "train"),
    ],
)
def test_invalid_arguments_give_one_error_message_and_no_output(cli, corpus_path, topic_vectors, arguments, message):
    topic_vectors.save("model")
    result = cli(*arguments)
    assert (result.status > 0, result.out, result.err.count("Error")) == (True, "", 1)
    assert message in result.err
    assert not Path("out").exists()


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["similar", "model", "frog"]])
def test_help_and_queries_do_not_import_slow_dependencies(tmp_path, topic_vectors, arguments):
    topic_vectors.save(tmp_path / "model")
    process = run_process(sys.executable, "-X", "importtime", "-m", "glovekit", *arguments, cwd=tmp_path, text=True)
    assert process.returncode == 0
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"numba", "scipy", "matplotlib"}
    if "--help" in arguments:
        assert not imported & {"numpy", "rich.progress"}
