"""Messages on standard error, and the translation of Python parameters in them to command-line syntax."""

import ast
import re
import shlex
import sys
from collections.abc import Iterable, Mapping

from glovekit.cli.output.streams import get_stderr
from glovekit.plotting.labels import escape_unprintable

_STRING_LITERAL = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
# The first alternative consumes users' quoted text, so that backticks in it are skipped. A quote after a letter or a
# backtick is an apostrophe, and a backtick after a path separator is part of a file name.
_QUOTED_TEXT_OR_OPTION = re.compile(
    rf"(?<![\w`])b?{_STRING_LITERAL}(?!\w)|(?<![\w/\\])`(?P<name>\w+)(?:=(?P<value>(?:{_STRING_LITERAL}|[^`])++))?`"
)


def print_message(message: str) -> None:
    """Write `message` to standard error with control characters escaped. A failed write is ignored."""
    print(*map(escape_unprintable, message.split("\n")), sep="\n", file=get_stderr(), flush=True)


def format_command(*arguments: object) -> str:
    """Return a glovekit command line that can be pasted into a shell."""
    return escape_unprintable(_join_arguments(["glovekit", *arguments]))


def format_options_as_flags(message: str, cli_names: Mapping[str, str]) -> str:
    """Rewrite `max_vocab=5` as --max-vocab 5, and `overwrite=True` as --overwrite.

    `cli_names` maps a parameter to its flag, or to itself if it is positional, in which case only the backticks are
    removed. Other names and quoted text are unchanged.
    """

    def format_match(match: re.Match[str]) -> str:
        name = match["name"]
        if name not in cli_names:
            return match[0]
        return match[0][1:-1] if cli_names[name] == name else _format_flag(cli_names[name], match["value"])

    return _QUOTED_TEXT_OR_OPTION.sub(format_match, message)


def _format_flag(flag: str, literal: str | None) -> str:
    """Return the command-line equivalent of passing the Python `literal` for the option `flag`."""
    if literal in (None, "True"):
        return flag
    if literal == "False":
        return f"{flag}=false"
    if (flag, literal) == ("--stop-words", "[]"):
        return f"{flag} none"
    if literal in ("None", "[]", "()"):
        return f"no {flag}"
    try:
        # Numbers and sizes such as 2GB keep their notation.
        text = _join_arguments(_flatten_values(ast.literal_eval(literal))) if literal[0] in "'\"[(" else literal
    except (SyntaxError, ValueError):
        text = literal
    return f"{flag} {text}"


def _flatten_values(value: object) -> list[object]:
    return [leaf for item in value for leaf in _flatten_values(item)] if isinstance(value, list | tuple) else [value]


def _join_arguments(arguments: Iterable[object]) -> str:
    """Quote `arguments` for the shell of this platform."""
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(map(str, arguments))
    return shlex.join(map(str, arguments))
