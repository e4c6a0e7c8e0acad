"""A user's tokenizer function: how it is identified in saved settings, and held by results."""

import dis
import hashlib
import inspect
import pickle
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from types import CellType, CodeType, FunctionType
from typing import Any, NoReturn, Self

from glovekit.errors import QueryError

TokenizerFunction = Callable[[str], Iterable[Any]]

_MAX_DEPTH = 6
_MUTATING_METHODS = {"add", "append", "extend", "insert", "pop", "setdefault", "update"}
_ASSIGNMENT_OPCODES = {"STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL"}
_LITERAL_OPCODES = {"COMPARE_OP", "LOAD_CONST", "LOAD_SMALL_INT"}


@dataclass(frozen=True)
class AttachedTokenizer:
    """Holds the function in memory. Pickling drops one that cannot be pickled, as saving a model does."""

    function: TokenizerFunction

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            pickle.dumps(self.function)
        except Exception:
            return type(None), ()
        return AttachedTokenizer, (self.function,)

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(frozen=True)
class MissingTokenizer:
    """A placeholder for a function that was not saved with its model. It is never called for lists of tokens."""

    name: str

    def __call__(self, text: str) -> NoReturn:
        raise QueryError(
            f"The model was trained with the tokenizer {self.name}, which is not saved with it. In Python, pass the "
            "function again, as in glovekit.load(path, tokenizer=function), or pass lists of tokens."
        )


def get_tokenizer_name(tokenizer: str | TokenizerFunction) -> str:
    """Return the name under which a tokenizer is saved. A function's name is qualified by its module."""
    if isinstance(tokenizer, str):
        return tokenizer
    function: Any = getattr(tokenizer, "func", tokenizer)
    definition = function if hasattr(function, "__qualname__") else type(function)
    name = f"{getattr(definition, '__module__', None) or 'builtins'}.{definition.__qualname__}"
    if name.endswith("<lambda>"):
        # All lambdas have the same name, but shards that were tokenized differently must not be merged.
        code = function.__code__
        constants = [value for value in code.co_consts if isinstance(value, str | int)]
        name += f"-{zlib.crc32(code.co_code + ascii([code.co_names, constants]).encode()):08x}"
    return name


def is_custom_name(tokenizer_name: str) -> bool:
    """Whether a saved tokenizer name is that of a user's function. Only those contain a dot."""
    return "." in tokenizer_name


def compute_fingerprint(function: TokenizerFunction) -> str:
    """Hash the configuration of a tokenizer, to distinguish functions that have the same name.

    It covers patterns, `partial` arguments, constants, defaults, captured values and constructed attributes. It omits
    state that changes as the function runs, and bytecode, so it is stable across calls, processes and machines.
    """
    return hashlib.sha256(_describe(function, _MAX_DEPTH).encode()).hexdigest()[:16]


def _describe(value: Any, depth: int) -> str:
    if value is None or isinstance(value, str | bytes | int | float):
        return ascii(value)
    if isinstance(value, re.Pattern) or type(value).__module__.split(".")[0] in ("regex", "_regex"):
        return ascii((getattr(value, "pattern", None), getattr(value, "flags", None)))
    if depth == 0 or inspect.ismodule(value) or isinstance(value, type):
        return ""
    parts = [_describe(part, depth - 1) for part in _list_configuration(value)]
    is_unordered = isinstance(value, set | frozenset | dict)
    return f"{getattr(value, '__name__', '')}({','.join(sorted(parts) if is_unordered else parts)})"


def _list_configuration(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, FunctionType):
        return _list_function_configuration(value)
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    if inspect.isroutine(value):
        return [getattr(value, "__self__", None)]
    return _list_object_configuration(value)


def _list_object_configuration(instance: object) -> list[Any]:
    """Return the attributes that the constructor sets, and that no other method rebinds or mutates."""
    constructed_names: set[str] = set()
    changing_names: set[str] = set()
    for member in (member for cls in type(instance).__mro__ for member in vars(cls).values()):
        if isinstance(member, FunctionType):
            names = constructed_names if member.__name__ == "__init__" else changing_names
            names.update(_find_modified_names(_list_instructions(member.__code__)))
    attributes = getattr(instance, "__dict__", {})
    return [attributes.get(name) for name in sorted(constructed_names - changing_names)]


def _list_function_configuration(function: FunctionType) -> Iterator[Any]:
    code = function.__code__
    instructions = _list_instructions(code)
    names = {instruction.argval for instruction in instructions if instruction.opcode in dis.hasname}
    literals = (instruction.argval for instruction in instructions if instruction.opname in _LITERAL_OPCODES)
    yield names | {literal for literal in literals if isinstance(literal, str | int | float | tuple | frozenset)}

    positional_names = reversed(code.co_varnames[: code.co_argcount])
    closure = zip(code.co_freevars, function.__closure__ or (), strict=True)
    variables = {
        **{name: function.__globals__[name] for name in names if name in function.__globals__},
        **{name: cell.cell_contents for name, cell in closure if cell != CellType()},
        **dict(zip(positional_names, reversed(function.__defaults__ or ()), strict=False)),
        **(function.__kwdefaults__ or {}),
    }
    for name in sorted(variables.keys() - _find_modified_names(instructions)):
        value = variables[name]
        # The internals of a library change between its versions, and include caches.
        is_library_function = isinstance(value, FunctionType) and value.__module__ != function.__module__
        yield value.__qualname__ if is_library_function else value


def _find_modified_names(instructions: list[dis.Instruction]) -> set[Any]:
    """Return the variables and attributes that are assigned, or that are the target of a mutating operation."""
    names = {instruction.argval for instruction in instructions if instruction.opname in _ASSIGNMENT_OPCODES}
    for index, instruction in enumerate(instructions):
        if instruction.opcode in dis.hasname and instruction.argval in _MUTATING_METHODS:
            names.add(instructions[index - 1].argval)
        elif instruction.opname == "STORE_SUBSCR":
            # The container is among the names that the statement's line loads.
            line = instruction.positions and instruction.positions.lineno
            names.update(other.argval for other in instructions if other.positions and other.positions.lineno == line)
    return names


def _list_instructions(code: CodeType) -> list[dis.Instruction]:
    """Return the instructions of `code` and of the functions that are nested in it."""
    instructions = list(dis.get_instructions(code))
    for constant in code.co_consts:
        instructions += _list_instructions(constant) if isinstance(constant, CodeType) else []
    return instructions
