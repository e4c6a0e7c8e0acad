"""The option types that commands share, and the validation of command-line tokens."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from cyclopts import UNSET, App, ArgumentCollection, CycloptsError, Group, Parameter

from glovekit.config import AnalogyMethod, FitSettings, ResourceSettings, TextSettings, WindowSettings

if TYPE_CHECKING:
    from glovekit.vectors.word_vectors import WordVectors

_TEXT_GROUP, _COUNTING_GROUP, _FITTING_GROUP, _RESOURCES_GROUP, _OUTPUT_GROUP = map(
    Group.create_ordered, ("Text", "Counting", "Fitting", "Resources", "Output")
)
# Parameters that take paths but are annotated as str.
_PATH_PARAMETERS = {"against", "corpus", "model", "sets", "stop_words", "vocabulary"}


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """The options of a command that can write files.

    Parameters
    ----------
    overwrite : bool
        Replace an existing output of the same kind.
    json : bool
        Print the result as JSON.
    quiet : bool
        Do not report progress.
    """

    overwrite: bool = False
    json: bool = False
    quiet: bool = False


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """The options of a command that reads a model.

    Parameters
    ----------
    limit : int, optional
        Use only this many words, from the start of the model.
    encoding : str
        The character encoding of the files.
    """

    limit: int | None = None
    encoding: str = "utf-8"

    def load_vectors(self, model: Path) -> "WordVectors":
        from glovekit.vectors.loading import load_vectors

        return load_vectors(model, limit=self.limit, encoding=self.encoding, verify=False)


# Option groups. The name "*" makes each field of the dataclass a flag of the command.
Text = Annotated[TextSettings, Parameter(name="*", group=_TEXT_GROUP)]
Window = Annotated[WindowSettings, Parameter(name="*", group=_COUNTING_GROUP)]
Fitting = Annotated[FitSettings, Parameter(name="*", group=_FITTING_GROUP)]
Resources = Annotated[ResourceSettings, Parameter(name="*", group=_RESOURCES_GROUP)]
Output = Annotated[OutputOptions, Parameter(name="*", group=_OUTPUT_GROUP)]
Loading = Annotated[LoadOptions, Parameter(name="*")]

DEFAULT_TEXT, DEFAULT_WINDOW, DEFAULT_FITTING = TextSettings(), WindowSettings(), FitSettings()
DEFAULT_RESOURCES, DEFAULT_OUTPUT, DEFAULT_LOADING = ResourceSettings(), OutputOptions(), LoadOptions()

OutputPath = Annotated[Path, Parameter(name=["--output", "-o"], group=_OUTPUT_GROUP)]
OptionalOutputPath = Annotated[Path | None, Parameter(name=["--output", "-o"], group=_OUTPUT_GROUP)]
Resume = Annotated[bool, Parameter(group=_OUTPUT_GROUP, help="Resume an interrupted run from its checkpoint.")]
Cluster = Annotated[
    str | None,
    Parameter(group=_RESOURCES_GROUP, help="The address of a Dask scheduler to run on, such as head:8786."),
]
ResultCount = Annotated[int, Parameter(name=["-k", "--k"])]
AnalogyScoring = Annotated[AnalogyMethod, Parameter(help="The function that scores the answers to an analogy.")]
Json = Annotated[bool, Parameter(help="Print the result as JSON.")]
Quiet = Annotated[bool, Parameter(help="Do not report progress.")]
"""The dispatcher in `app` reads this option, so a command only declares it."""

VARIADIC = Parameter(consume_multiple=1)
"""Marks a flag that takes every value up to the next flag, and at least one."""


def to_keywords(*groups: Any) -> dict[str, Any]:
    """Convert option groups to the keyword arguments of a Python function."""
    return {name: value for group in groups for name, value in vars(group).items()}


def expand_option_groups(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each option group among the arguments of a command with its options."""
    groups = filter(is_dataclass, arguments.values())
    return {name: value for name, value in arguments.items() if not is_dataclass(value)} | to_keywords(*groups)


def list_parameter_names(command: Callable[..., None]) -> list[tuple[str, str]]:
    """Pair each Python parameter name of `command` with its flag, or with itself if it is positional."""
    parameters = inspect.signature(command).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters}
    positional_names = {parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY}
    return [
        (name, name if name in positional_names else ("-" if len(name) == 1 else "--") + name.replace("_", "-"))
        for name in expand_option_groups(defaults)
    ]


def validate_tokens(_app: App, _commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Reject values that Cyclopts would silently convert to a different value, such as 2.5 for an integer.

    This is a Cyclopts `config` hook, which receives every argument of a command before its tokens are converted.
    """
    for argument in arguments:
        value_types = list(_iter_leaf_types(argument.hint))
        is_path = Path in value_types or argument.field_info.name in _PATH_PARAMETERS
        # A token with an implicit value, such as a flag, has no text.
        for token in (token for token in argument.tokens if token.implicit_value is UNSET):
            if expected := _find_violated_constraint(token.value, value_types, is_path):
                name = token.keyword or argument.name
                raise CycloptsError(msg=f"Invalid value for {name}: expected {expected}, got {token.value!r}.")


def _iter_leaf_types(hint: Any) -> Iterator[Any]:
    """Yield the types inside unions, lists and tuples."""
    if not get_args(hint):
        yield hint
    for member in get_args(hint):
        yield from _iter_leaf_types(member)


def _find_violated_constraint(text: str, value_types: list[Any], is_path: bool) -> str | None:
    if is_path:
        # An unset shell variable would otherwise name the current directory.
        return None if text else "a path"
    if str in value_types or not (int in value_types or float in value_types):
        return None
    try:
        number = Decimal(text)
    except InvalidOperation:
        # Cyclopts converts or rejects the rest, such as 0x10 and none.
        return None
    if float in value_types:
        return None if number.is_finite() else "a finite number"
    return None if number.is_finite() and number == number.to_integral_value() else "an integer"
