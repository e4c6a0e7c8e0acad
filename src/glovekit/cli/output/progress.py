"""Progress on standard error: Rich's bars on a terminal, and plain text in a log or a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from glovekit.cli.output.messages import print_message
from glovekit.cli.output.streams import get_stderr, guard_stream
from glovekit.plotting.labels import escape_unprintable
from glovekit.runtime import progress

_LOG_INTERVAL_SECONDS = 10.0
_REFRESH_INTERVAL_SECONDS = 0.25
_MIN_SUMMARIZED_SECONDS = 0.05
_BAR_WIDTH = 14


def show_progress() -> AbstractContextManager[None]:
    """Show log messages and progress bars for the calls inside a `with` block.

    They are written to standard error. A terminal or a notebook gets a bar for each stage, and a file or a pipe gets
    a line every 10 seconds. Inside the block, a failed write to standard error is ignored.

    Returns
    -------
    context manager
        On exit, calls are silent again, and their messages go to the "glovekit" logger.

    Examples
    --------
    >>> import glovekit as gk
    >>> with gk.show_progress():
    ...     vectors = gk.train(["ice is solid", "steam is gas"] * 20, dim=8)
    """
    return report_progress(format_message=str)


@contextmanager
def report_progress(format_message: Callable[[str], str]) -> Iterator[None]:
    """Install the reporter that suits standard error. It passes each log message through `format_message`."""
    is_notebook = "ipykernel" in sys.modules
    reporter_type = _NotebookReporter if is_notebook else _RichReporter if get_stderr().isatty() else _LogReporter
    with guard_stream("stderr"), progress.use_reporter(reporter_type(format_message)):
        yield


class _StageMeter(progress.Stage):
    """The completed work, rate and status of a running stage."""

    def __init__(self, name: str, total: float | None, unit: str) -> None:
        self.label, self.total, self.unit = f"{name:<10}", total, unit
        self.completed, self.status = 0.0, ""
        self._start_time = self._update_time = time.perf_counter()
        self._lock = threading.Lock()

    def set_listener(self, on_update: Callable[[], None], interval: float) -> None:
        """Make `advance` call `on_update`, at most once in `interval` seconds."""
        self._on_update, self._interval = on_update, interval

    def advance(self, amount: float) -> None:
        with self._lock:
            self.completed += amount
            if (now := time.perf_counter()) - self._update_time >= self._interval:
                self._update_time = now
                self._on_update()

    def describe(self, status: str, *, total: float | None = None) -> None:
        self.status, self.total = status, total or self.total

    @property
    def elapsed_seconds(self) -> float:
        return max(time.perf_counter() - self._start_time, 1e-9)

    def format_statistics(self, *, is_finished: bool = False) -> str:
        """Return the elapsed or remaining time (or the completed work, without a total), the rate and the status."""
        rate = self.completed / self.elapsed_seconds
        if is_finished:
            extent = progress.format_duration(self.elapsed_seconds)
        elif self.total and rate:
            extent = f"{progress.format_duration(max(self.total - self.completed, 0) / rate)} left"
        else:
            extent = self._format_amount(self.completed)
        return ", ".join(filter(None, [extent, f"{self._format_amount(rate)}/s", self.status]))

    def _format_amount(self, amount: float) -> str:
        if self.unit == "bytes":
            return progress.format_bytes(amount)
        return f"{progress.format_compact(amount)} {self.unit}"

    def __rich__(self) -> str:
        return self.format_statistics()


class _LogReporter(progress.Reporter):
    """Appends a line at intervals. Rich writes nothing to a file or a pipe until a stage has finished."""

    def __init__(self, format_message: Callable[[str], str]) -> None:
        self._format_message = format_message

    def log_info(self, text: str) -> None:
        self._print_line(self._format_message(text))

    @contextmanager
    def track_stage(self, name: str, total: float | None, unit: str) -> Iterator[progress.Stage]:
        meter = _StageMeter(name, total, unit)
        with self._show_stage(meter):
            yield meter
        if meter.elapsed_seconds >= _MIN_SUMMARIZED_SECONDS or meter.status:
            self._print_line(f"{meter.label} {meter.format_statistics(is_finished=True)}")

    def _print_line(self, line: str) -> None:
        print_message(line)

    def _show_stage(self, meter: _StageMeter) -> AbstractContextManager[object]:
        """Listen to `meter`, and return the context in which its progress is visible."""

        def print_update() -> None:
            percentage = f"{meter.completed / meter.total:.0%}, " if meter.total else ""
            self._print_line(f"{meter.label} {percentage}{meter.format_statistics()}")

        meter.set_listener(print_update, _LOG_INTERVAL_SECONDS)
        return nullcontext()


class _NotebookReporter(_LogReporter):
    """Overwrites one line after a carriage return. Rich's bars require ipywidgets, which a notebook may not have."""

    # A notebook does not erase the end of a longer previous line, so each line is padded to its length.
    _previous_length = 0

    def _print_line(self, line: str) -> None:
        print_message(line.ljust(self._previous_length))
        self._previous_length = 0

    def _rewrite_line(self, line: str) -> None:
        get_stderr().write(f"\r{line.ljust(self._previous_length)}\r")
        self._previous_length = len(line)

    @contextmanager
    def _show_stage(self, meter: _StageMeter) -> Iterator[None]:
        def draw_bar() -> None:
            filled_width = round(_BAR_WIDTH * min(meter.completed / meter.total, 1)) if meter.total else 0
            self._rewrite_line(f"{meter.label} {'━' * filled_width:─<{_BAR_WIDTH}} {meter.format_statistics()}")

        meter.set_listener(draw_bar, _REFRESH_INTERVAL_SECONDS)
        try:
            yield
        finally:
            if self._previous_length:
                self._rewrite_line("")


class _RichReporter(_LogReporter):
    """Shows a transient `rich.progress` bar for each stage, below the log messages."""

    def __init__(self, format_message: Callable[[str], str]) -> None:
        from rich.console import Console

        super().__init__(format_message)
        self._console = Console(file=get_stderr(), markup=False, highlight=False, emoji=False)

    def _print_line(self, line: str) -> None:
        self._console.print(escape_unprintable(line), soft_wrap=True)

    def _show_stage(self, meter: _StageMeter) -> AbstractContextManager[object]:
        from rich.progress import BarColumn, Progress, RenderableColumn

        # A terminal without cursor movement, such as TERM=dumb, cannot redraw a bar.
        if not self._console.is_interactive:
            return super()._show_stage(meter)
        columns = meter.label, BarColumn(_BAR_WIDTH), RenderableColumn(meter)
        display = Progress(*columns, console=self._console, transient=True, redirect_stdout=False, refresh_per_second=4)
        task = display.add_task(meter.label, total=meter.total)
        meter.set_listener(lambda: display.update(task, completed=meter.completed, total=meter.total), interval=0)
        return display
