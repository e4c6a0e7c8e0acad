"""The similar, analogy and similarity commands."""

import json
import sys

import numpy as np
import pytest

import glovekit as gk
from support.corpora import TOPICS
from support.processes import run_process


def test_command_output_matches_the_python_api(cli, topic_vectors):
    topic_vectors.save("model")
    lines = cli("similar", "model", "Frog", "-k", 3).out.splitlines()
    assert [line.split() for line in lines] == [[w, f"{s:.4f}"] for w, s in topic_vectors.most_similar("frog", 3)]
    neighbors_by_word = json.loads(cli("similar", "model", "frog", "iron", "--each", "-k", 2, "--json").out)
    assert {neighbor["word"] for neighbor in neighbors_by_word["iron"]} < set(TOPICS["metals"])
    assert cli("similar", "model", "frog", "iron", "--each", "-k", 2).out.split()[::3] == ["frog"] * 2 + ["iron"] * 2
    result = json.loads(cli("analogy", "model", "frog", "iron", "toad", "--method", "3cosmul", "--json").out)[0]
    assert result == topic_vectors.analogy("frog", "iron", "toad", method="3cosmul")[0]._asdict()
    assert cli("similarity", "model", "frog", "toad").out == f"{topic_vectors.similarity('frog', 'toad'):.4f}\n"
    status, out, err = cli("similar", "model", "violen")
    assert (status, out) == (1, "")
    assert "Did you mean 'violin'? Words that occurred fewer than 2 times" in err


@pytest.mark.parametrize("flags", ["--minus iron gold", "--minus iron --minus gold"])
def test_command_subtracts_every_word_after_minus(cli, topic_vectors, flags):
    topic_vectors.save("model")
    results = json.loads(cli("similar", "model", "frog", *flags.split(), "-k", 3, "--json").out)
    assert results == [neighbor._asdict() for neighbor in topic_vectors.similar("frog", 3, minus=["iron", "gold"])]


def test_command_writes_utf8_to_a_pipe_in_an_ascii_locale(tmp_path):
    gk.WordVectors(["a", "北京"], np.ones((2, 2))).save(tmp_path / "model")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    process = run_process(sys.executable, "-m", "glovekit", "similar", tmp_path / "model", "a", env=ascii_locale)
    assert process.stdout.decode().split()[0] == "北京"


def test_command_accepts_a_vector_file(cli, tmp_path):
    (tmp_path / "v.txt").write_bytes("北京 1 0\n天津 1 1\n上海 1 0.1\n".encode("gb18030"))
    assert cli("similar", "v.txt", "北京", "--encoding", "gb18030", "--limit", 2).out.split() == ["天津", "0.7071"]


def test_command_prints_markup_literally_and_escapes_control_characters(cli):
    words = ["a", "[bold]", "<script>", "$x$", "=1+1", "\x1b[2J"]
    gk.WordVectors(words, np.array([[1, n] for n in range(6)])).save("model")
    assert cli("similar", "model", "a").out.split()[::2] == [*words[1:5], "\\x1b[2J"]


def test_command_does_not_import_numba_or_scipy(topic_vectors, tmp_path):
    topic_vectors.save(tmp_path / "model")
    result = run_process(sys.executable, "-X", "importtime", "-m", "glovekit", "similar", tmp_path / "model", "Frog")
    imported = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert len(result.stdout.splitlines()) == 10
    assert "numpy" in imported
    assert not imported & {"numba", "scipy", "pooch", "matplotlib"}


def test_command_preserves_zero_width_non_joiners(cli):
    gk.WordVectors(["a", "x\u200cy\x1b"], np.ones((2, 2))).save("model")
    assert cli("similar", "model", "a").out.split()[0] == "x\u200cy\\x1b"
