"""The `glovekit` entry point: command registration, dispatch, and the exit status of each error."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from glovekit import __version__
from glovekit.cli.commands import analysis, building, evaluation, files, plotting, queries
from glovekit.cli.options import expand_option_groups, list_parameter_names, validate_tokens
from glovekit.cli.output.messages import format_options_as_flags, print_message
from glovekit.cli.output.progress import report_progress
from glovekit.cli.output.streams import StdoutError, guard_stream, reserve_standard_descriptors
from glovekit.errors import GlovekitError, GlovekitWarning

app = App(
    name="glovekit",
    help="GloVe word vectors from raw text. Start with: glovekit demo",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    config=validate_tokens,
)
_COMMANDS: dict[str, Any] = {
    command.__name__.replace("_", "-"): command
    for group in (building, queries, evaluation, analysis, files, plotting)
    for command in group.COMMANDS
}
for _index, _command in enumerate(_COMMANDS.values()):
    app.command(_command, sort_key=_index)

# The result of these commands is a file or a directory. Without --json, standard output only confirms it.
_SAVING_COMMANDS = {"train", "count", "fit", "merge", "vocab", "export", "add_subwords", "plot", "explore"}


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""

    def format_message(message: object) -> str:
        return format_options_as_flags(str(message), map_parameter_names(arguments[0] if arguments else ""))

    with guard_stream("stderr"), warnings.catch_warnings():
        warnings.simplefilter("always", GlovekitWarning)
        warnings.showwarning = lambda message, *_, **__: print_message(f"Warning: {format_message(message)}")
        try:
            _execute_command(arguments, format_message)
        except CycloptsError as error:
            # Cyclopts also wraps the SettingsError of an option group.
            print_message(f"Error: {format_message(error)}")
            return 2
        except (GlovekitError, OSError) as error:
            if isinstance(error, StdoutError) and error.is_broken_pipe:
                # The reader, such as `head`, has exited. This is the status of a process that SIGPIPE terminates.
                return 141
            print_message(f"Error: {format_message(error)}")
            return 1
        except MemoryError:
            print_message("Error: Out of memory. Decrease --memory, or keep fewer words with --max-vocab.")
            return 1
        except KeyboardInterrupt as interrupt:
            print_message(f"Interrupted. {interrupt}".rstrip())
            return 130
    return 0


@cache
def map_parameter_names(command_name: str) -> dict[str, str]:
    """Map each Python parameter name to its flag, or to itself if it is positional, in messages of `command_name`.

    Other commands are included, because a hint can refer to them: `fit` may suggest counting with --max-vocab.
    """
    pairs = [pair for command in _COMMANDS.values() for pair in list_parameter_names(command)]
    positional_pairs = [(name, cli_name) for name, cli_name in pairs if name == cli_name]
    current_pairs = list_parameter_names(_COMMANDS[command_name]) if command_name in _COMMANDS else []
    # Later pairs take precedence: `corpus` is a flag only in messages of `infer`.
    return dict(pairs + positional_pairs + current_pairs)


def _execute_command(arguments: Sequence[str], format_message: Callable[[str], str]) -> None:
    command, bound, _ = app.parse_args(list(arguments), exit_on_error=False, print_error=False)
    bound.apply_defaults()
    options = expand_option_groups(bound.arguments)
    prints_result = command.__name__ not in _SAVING_COMMANDS or options["json"]
    # A command that has no --quiet option reports no progress.
    progress_display = nullcontext() if options.get("quiet", True) else report_progress(format_message)
    with guard_stream("stdout", required=prints_result), progress_display:
        command(*bound.args, **bound.kwargs)


def main() -> None:
    """Configure the process, run the command in `sys.argv`, and exit."""
    reserve_standard_descriptors()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected results are UTF-8, as exports are. The default code page of Windows cannot encode most scripts.
        keep_encoding = sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")
        sys.stdout.reconfigure(encoding=None if keep_encoding else "utf-8", errors="backslashreplace")
    status = run(sys.argv[1:])
    # This skips the final collection, which would scan every object that the imports created.
    gc.freeze()
    sys.exit(status)
