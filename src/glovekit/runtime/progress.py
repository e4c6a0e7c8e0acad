"""Progress reporting, logging and number formatting. Nothing is displayed unless a reporter is installed."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar


class Stage:
    """The progress of one long-running stage. Its methods are thread-safe."""

    def advance(self, amount: float) -> None:
        """Add `amount` to the completed work."""

    def describe(self, status: str, *, total: float | None = None) -> None:
        """Set the status text of the progress bar, and the `total` work if it has changed."""


class Reporter:
    """Sends messages to the "glovekit" logger and ignores progress. Subclasses display it."""

    @contextmanager
    def track_stage(self, name: str, total: float | None, unit: str) -> Iterator[Stage]:
        yield Stage()

    def log_info(self, text: str) -> None:
        logging.getLogger("glovekit").info(text)


_REPORTER: ContextVar[Reporter] = ContextVar("reporter", default=Reporter())  # noqa: B039 - it has no state


@contextmanager
def use_reporter(reporter: Reporter) -> Iterator[None]:
    """Install `reporter` in the current context for the duration of the block."""
    token = _REPORTER.set(reporter)
    try:
        yield
    finally:
        _REPORTER.reset(token)


def track_stage(name: str, total: float | None, unit: str) -> AbstractContextManager[Stage]:
    """Report a stage with `total` units of work, or with an unknown amount if `total` is None."""
    return _REPORTER.get().track_stage(name, total, unit)


def log_info(text: str) -> None:
    _REPORTER.get().log_info(text)


def format_bytes(number: float) -> str:
    """Format a byte count with a decimal unit, as in 1.25 GB."""
    for unit in ("bytes", "KB", "MB", "GB"):
        if number < 999.5:
            return f"{number:.3g} {unit}"
        number /= 1000
    return f"{number:,.1f} TB"


def format_compact(number: float) -> str:
    """Format a number with three significant digits and an SI prefix, as in 17.2M."""
    prefix = ""
    for next_prefix in "kMGT":
        if number >= 999.5:
            number, prefix = number / 1000, next_prefix
    return f"{number:.3g}{prefix}"


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def format_quantity(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
