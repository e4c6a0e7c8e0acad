import json
import re
from pathlib import Path

import numpy as np

import glovekit as gk
from support.corpora import TOPICS


def test_train_equals_count_then_fit_and_the_python_function(cli, corpus_path):
    trained = cli("train", "text", "-o", "model", "--dim", 8, "--window", 3)
    assert trained.out.startswith("Saved 27 words with 8 dimensions")
    assert re.search(r"--epochs \d+, --x-max [\d.]+ and --learning-rate [\d.]+", trained.err)
    assert re.search(r"entries/s, epoch (\d+)/\1, loss", trained.err)
    assert cli("count", "text", "-o", "counts", "--window", 3).status == 0
    assert cli("fit", "counts", "-o", "fitted", "--dim", 8).status == 0
    expected = gk.train(corpus_path, dim=8, window=3).matrix
    assert np.array_equal(gk.load("model").matrix, expected)
    assert np.array_equal(gk.load("fitted").matrix, expected)
    assert cli("similar", "model", "Frog", "-k", 1).out.split()[0] in TOPICS["animals"]
    assert len(cli("analogy", "model", "frog", "toad", "iron", "-k", 3).out.splitlines()) == 3
    assert re.search(r"window +3", cli("info", "counts").out)


def test_json_with_quiet_prints_only_the_result(cli, corpus_path):
    result = cli("train", "text", "-o", "model", "--dim", 4, "--json", "--quiet")
    assert result.err == ""
    assert json.loads(result.out)["loss"] == gk.load("model").loss


def test_control_characters_and_markup_in_words_are_not_interpreted(cli):
    Path("text").write_text("\x1b[2J [bold]x[/] a\n\x1b[31mhermit\n")
    trained = cli("train", "text", "-o", "my $model", "--tokenizer", "whitespace")
    output = cli("similar", "my $model", "a").out
    assert "Warning: 1 word" in trained.err
    assert "similar 'my $model'" in trained.err
    assert "\x1b" not in trained.err + output
    assert "[bold]x[/]" in output


def test_demo_finds_related_words_writes_nothing_and_suggests_valid_commands(cli, tmp_path):
    output = cli("demo").out
    assert re.search(r"stdin .*stdout", output)
    assert re.search(r"socket .*\b(tcp|sock)\b", output)
    assert "glovekit train" in output
    assert not any(tmp_path.iterdir())
    for line in re.findall(r"glovekit (.*stdlib-model.*?) +#", output):
        assert cli(*line.split()).status == 0
    assert Path("stdlib-model").is_dir()
