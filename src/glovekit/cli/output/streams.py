"""Guards for standard output and standard error, either of which can be closed, full or disconnected."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import IO, Any, Literal, cast

from glovekit.errors import OutputError

_REDIRECT_LOCK = RLock()


class StdoutError(OutputError):
    """A result cannot be written to standard output."""

    @property
    def is_broken_pipe(self) -> bool:
        # Windows reports a pipe without a reader as EINVAL.
        codes = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
        return getattr(self.__cause__, "errno", None) in codes


class _GuardedStream:
    """A text stream proxy that drops the text of a failed write, and then raises StdoutError only if `required`."""

    def __init__(self, stream: IO[str] | None, required: bool) -> None:
        self._stream, self.required = stream, required

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def isatty(self) -> bool:
        with suppress(AttributeError, OSError, ValueError):
            return self._stream is not None and self._stream.isatty()
        return False

    def write(self, text: str) -> int:
        with self._handle_errors():
            if self._stream is None:
                raise OSError(errno.EBADF, "it is closed")
            try:
                self._stream.write(text)
            except UnicodeEncodeError:
                self._stream.write(text.encode("ascii", "backslashreplace").decode())
        return len(text)

    def flush(self) -> None:
        if self._stream is not None:
            with self._handle_errors():
                self._stream.flush()

    @contextmanager
    def _handle_errors(self) -> Iterator[None]:
        try:
            yield
        # A closed file object raises ValueError.
        except (OSError, ValueError) as error:
            if self._stream is not None:
                _discard_buffer(self._stream)
            if self.required:
                reason = getattr(error, "strerror", None) or error
                raise StdoutError(f"Cannot write to standard output: {reason}.") from error


def _discard_buffer(stream: IO[str]) -> None:
    """Flush `stream` into the null device. Python would retry the buffered text at exit, and then exit with 120."""
    with _REDIRECT_LOCK, suppress(AttributeError, OSError, ValueError), ExitStack() as stack:
        descriptor = stream.fileno()
        saved_descriptor = os.dup(descriptor)
        stack.callback(os.close, saved_descriptor)
        stack.callback(os.dup2, saved_descriptor, descriptor, os.get_inheritable(descriptor))
        os.dup2(stack.enter_context(Path(os.devnull).open("wb")).fileno(), descriptor)
        stream.flush()


def get_stderr() -> IO[str]:
    """Return a proxy of the current `sys.stderr` whose writes never raise."""
    return cast(IO[str], _GuardedStream(sys.stderr, required=False))


@contextmanager
def guard_stream(name: Literal["stdout", "stderr"], *, required: bool = False) -> Iterator[None]:
    """Replace `sys.<name>` inside the block, so that the guard also covers warnings and other libraries.

    If `required`, a failed write raises StdoutError. Otherwise it is ignored.
    """
    stream = getattr(sys, name)
    if isinstance(stream, _GuardedStream) and stream.required == required:
        yield
        return
    guarded_stream = _GuardedStream(stream, required)
    setattr(sys, name, guarded_stream)
    try:
        yield
        guarded_stream.flush()
    except BaseException:
        with suppress(StdoutError):
            guarded_stream.flush()
        raise
    finally:
        setattr(sys, name, stream)


def reserve_standard_descriptors() -> None:
    """Open the null device on any closed descriptor from 0 to 2.

    An output file would otherwise get that descriptor, and receive what native libraries write to standard error.
    """
    with suppress(OSError):
        while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
            pass
        os.close(descriptor)
