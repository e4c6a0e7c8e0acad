"""The command line and Python have the same options, and a value is used as typed or rejected."""

import inspect
import re

import numpy as np
import pytest

import glovekit as gk
from glovekit.cli.app import app
from glovekit.errors import OutputError, SettingsError, UnknownOptionError

COMMANDS = [name for name in app if not name.startswith("-")]


@pytest.mark.parametrize("command", ["train", "count", "fit"])
def test_python_and_the_command_line_have_the_same_options(cli, command):
    flags = {flag.replace("-", "_") for flag in re.findall(r"│[ *]{1,4}--([a-z-]+)", cli(command, "--help").out)}
    keywords = set(list(inspect.signature(getattr(gk, command)).parameters)[1:])
    assert flags - {"json", "quiet"} == keywords - {"on_epoch", "words"}


# Options that only affect the printed output, or that Python provides in another form.
ONLY_ON_THE_COMMAND_LINE = {
    "similar": {"each", "limit", "encoding"},
    "analogy": {"limit", "encoding"},
    "similarity": {"limit", "encoding"},
    "evaluate": {"against"},
    "infer": {"k"},
}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_a_python_equivalent_with_its_options(command):
    name = command.replace("-", "_")
    function = getattr(gk, name) if name in gk.__all__ else getattr(gk.WordVectors, name)
    parameters = inspect.signature(gk.train if command == "demo" else function).parameters
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter)
    names = [name for argument in arguments for name in argument.names]
    flags = {name[2:].replace("-", "_") for name in names if name.startswith("--")}
    assert flags - {"json", "quiet", *parameters} == ONLY_ON_THE_COMMAND_LINE.get(command, set())


def generate_unreadable_corpus():
    raise AssertionError("the corpus was read")
    yield


@pytest.mark.parametrize(
    "options",
    [
        {"x_max": 0},
        {"x_max": float("nan")},
        {"dim": 0},
        {"dim": 2.5},
        {"seed": None},
        {"dim": 10**9},
        {"learning_rate": -0.1},
        {"epochs": True},
        {"window": 0},
        {"context": "up"},
        {"tokenizer": "nltk"},
        {"encoding": "klingon"},
        {"threads": 0},
        {"seed": -1},
        {"on_epoch": 3},
    ],
)
def test_invalid_option_raises_before_the_corpus_is_read(options):
    with pytest.raises(SettingsError, match=next(iter(options))):
        gk.train(generate_unreadable_corpus(), **options)


def test_misspelled_option_is_rejected_with_a_suggestion(cli):
    with pytest.raises(UnknownOptionError, match="'min_count'"):
        gk.train(generate_unreadable_corpus(), mincount=3)
    result = cli("train", "text", "-o", "model", "--min-cont", 3)
    assert result.status == 2
    assert "--min-count" in result.err


def test_numpy_scalars_are_valid_option_values(tmp_path):
    gk.train(["a b"], dim=np.int64(2), x_max=np.float32(3), output=tmp_path)
    assert gk.load(tmp_path).settings["x_max"] == 3


@pytest.mark.parametrize(
    ("output", "message"), [("text", "exists"), ("text/model", "Cannot write"), ("x" * 300, "Cannot write")]
)
def test_invalid_output_raises_before_the_corpus_is_read(corpus_path, output, message):
    with pytest.raises(OutputError, match=message):
        gk.train(generate_unreadable_corpus(), output=corpus_path.parent / output)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_parameter_has_help_text(command):
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter, parse_docstring=True)
    assert [argument.name for argument in arguments if not argument.children and not argument.parameter.help] == []


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "download"])
def test_every_numeric_option_rejects_lossy_values(cli, command):
    checked_flags = []
    for argument in app[command].assemble_argument_collection(default_parameter=app.default_parameter):
        type_names = re.findall(r"\b(int|float|str)\b", str(argument.hint))
        if type_names and "str" not in type_names and not argument.children:
            value, expected = ("2.5", "an integer") if "int" in type_names else ("inf", "a finite number")
            result = cli(command, argument.name, *["1"] * (len(type_names) - 1), value)
            assert result == (2, "", f"Error: Invalid value for {argument.name}: expected {expected}, got '{value}'.\n")
            checked_flags.append(argument.name)
    assert checked_flags


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--window=25e-1"], "--window: expected an integer"),
        (["--window", "2.0000000000000000000000000000001"], "--window: expected an integer"),
        (["--seed", "-0.4"], "--seed: expected an integer"),
        (["--dim", "1e999999999"], "--dim"),
        (["--anchor", "nan"], "--anchor: expected a finite number"),
        (["--window", "2", "--window", "3"], "--window specified multiple times"),
        (["--overwrite=maybe"], "--overwrite"),
        (["--temp-dir", ""], "--temp-dir: expected a path"),
        ([""], "CORPUS: expected a path"),
    ],
)
def test_ambiguous_value_is_a_usage_error(cli, arguments, message):
    result = cli("train", "text", *arguments, "-o", "model")
    assert result.status == 2
    assert message in result.err


def test_list_option_requires_a_value(cli):
    result = cli("similar", "model", "frog", "--minus")
    assert result.status == 2
    assert "--minus" in result.err


@pytest.mark.parametrize(("text", "expected"), [("1e6", 10**6), ("2.5e3", 2500), ("3.0", 3), ("1_000", 1000)])
def test_exact_integer_is_accepted_in_any_notation(text, expected):
    _, bound, _ = app.parse_args(["count", "2.5", "-o", "nan", "--max-vocab", text, "--memory", "2.5GB"])
    assert bound.arguments["text"].max_vocab == expected
