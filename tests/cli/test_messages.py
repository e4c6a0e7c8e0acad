"""Library messages name options in Python syntax, and the command line shows them as flags."""

import sys
import warnings

import pytest

import glovekit as gk
from glovekit.cli.app import app, map_parameter_names
from glovekit.cli.output.messages import format_options_as_flags
from glovekit.errors import OutputExistsError, SettingsError
from glovekit.runtime import progress

COMMANDS = [name for name in app if not name.startswith("-")]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_parameter_of_the_app_is_rendered_as_its_flag_or_without_backticks(command):
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter)
    for argument in (argument for argument in arguments if not argument.children):
        name = argument.field_info.name
        expected = argument.name if argument.name.startswith("-") else name
        assert format_options_as_flags(f"`{name}`", map_parameter_names(command)) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass `overwrite=True`.", "Pass --overwrite."),
        ("`phrases=False`", "--phrases=false"),
        ("Pass `min_count=None`.", "Pass no --min-count."),
        ("`max_vocab=5`, `k=3` or `x_max=1e+300`", "--max-vocab 5, -k 3 or --x-max 1e+300"),
        ("`max_vocab=5,000`", "--max-vocab 5,000"),
        ("`tokenizer='chinese'` or `tokenizer=\"words\"`", "--tokenizer chinese or --tokenizer words"),
        ("`memory=2GB` or `memory='2GB'`", "--memory 2GB or --memory 2GB"),
        ("`columns=(2, 4, 8)`", "--columns 2 4 8"),
        ("`probe=['ice', 'steam']`", "--probe ice steam"),
        ("`pairs=[('man', 'woman'), ('king', 'queen')]`", "--pairs man woman king queen"),
        ("`stop_words=[]`", "--stop-words none"),
        ("`probe=[]`", "no --probe"),
        ("`probe=[unclosed`", "--probe [unclosed"),
        ("`init`'s words and the model's `dim`", "--init's words and the model's --dim"),
        ("the workers' `memory`, or the users' `threads`", "the workers' --memory, or the users' --threads"),
        ("'frog' needs `dim`, not 'toad'", "'frog' needs --dim, not 'toad'"),
    ],
)
def test_python_syntax_is_rendered_as_flags(message, expected):
    assert format_options_as_flags(message, map_parameter_names("train")) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX shell quoting")
@pytest.mark.parametrize(("value", "expected"), [("full text", "'full text'"), ("a`dim`b", "'a`dim`b'"), ("", "''")])
def test_string_value_is_quoted_for_the_shell(value, expected):
    assert format_options_as_flags(f"`column={value!r}`", map_parameter_names("train")) == f"--column {expected}"


@pytest.mark.parametrize(
    "message",
    [
        *(f"No word {text!r}." for text in ("`dim`", "a `dim=3` b", "it's `dim`", "' \" `dim`", b"a `dim`")),
        "Cannot read corpus/`dim`.txt.",
        "Run `glovekit export --limit` or `git lfs pull`.",
        "`on_epoch` must be callable.",
    ],
)
def test_quoted_text_and_other_names_are_unchanged(message):
    assert format_options_as_flags(message, map_parameter_names("train")) == message


@pytest.mark.parametrize(
    ("command", "expected"),
    [("train", "corpus words"), ("fit", "corpus words"), ("infer", "--corpus words"), ("export", "corpus --words")],
)
def test_name_is_a_flag_or_positional_depending_on_the_command(command, expected):
    assert format_options_as_flags("`corpus` `words`", map_parameter_names(command)) == expected


def test_error_has_keyword_in_python_and_flag_on_the_command_line(cli, corpus_path):
    gk.train(corpus_path, dim=4, output="model")
    with pytest.raises(OutputExistsError, match="`overwrite=True`"):
        gk.train(corpus_path, dim=8, output="model", resume=True)
    error = cli("train", "text", "-o", "model", "--dim", 8, "--resume").err
    assert "--overwrite" in error
    assert "overwrite=" not in error


def test_error_during_parsing_is_rendered_with_flags(cli):
    with pytest.raises(SettingsError, match=r"`phrase_threshold=0\.3` requires `phrases=True`"):
        gk.train("text", phrase_threshold=0.3)
    assert (
        "--phrase-threshold 0.3 requires --phrases." in cli("train", "text", "-o", "m", "--phrase-threshold", 0.3).err
    )


def test_warnings_and_log_lines_have_flags_only_on_the_command_line(cli, capsys, monkeypatch):
    def export_with_messages(*_, **__):
        progress.log_info("Using `limit=5`.")
        warnings.warn("Pass `replace_spaces='_'`.", gk.GlovekitWarning, stacklevel=1)
        return []

    monkeypatch.setattr(gk, "export", export_with_messages)
    assert cli("export", "model", "out.txt").err == "Using --limit 5.\nWarning: Pass --replace-spaces _.\n"
    with gk.show_progress(), pytest.warns(gk.GlovekitWarning, match="`replace_spaces='_'`"):
        gk.export()
    assert capsys.readouterr().err == "Using `limit=5`.\n"
