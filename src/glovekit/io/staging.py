"""Hidden working directories that are removed on exit or, after a kill, by a later run."""

import os
import secrets
import shutil
import socket
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from glovekit.errors import OutputExistsError
from glovekit.io.paths import HIDDEN_PREFIX

if TYPE_CHECKING:
    from filelock import BaseFileLock

_LOCK_FILE, _OWNER_FILE = "lock", "owner"
_RELEASED_SUFFIX = ".old"


class StagingDirectory:
    """A hidden directory in `parent`, marked as in use by a file lock and by its owner's host name and process id.

    The owner record is used where the file system has no locks. With `exclusive`, entering raises
    OutputExistsError while another live process stages the same `destination`.
    """

    def __init__(self, parent: Path, purpose: str, destination: Path | None = None, *, exclusive: bool = False) -> None:
        self._parent, self._destination, self._exclusive = parent, destination, exclusive
        self._purpose_prefix = f"{HIDDEN_PREFIX}{purpose}-"
        key = secrets.token_hex(4) if destination is None else f"{zlib.crc32(os.fsencode(destination)):08x}"
        self._destination_prefix = self._purpose_prefix + key
        self._lock: BaseFileLock | None = None

    def __enter__(self) -> Self:
        # The parent of an earlier run's directory was the nearest directory that existed at that time.
        for directory in (self._parent, *(self._parent.parents if self._exclusive else ())):
            self._remove_abandoned(directory)
        self.path = self._parent / self._destination_prefix
        if not self._exclusive or self.path.exists():
            self.path = self._parent / f"{self._destination_prefix}-{secrets.token_hex(4)}"
        self.path.mkdir()
        try:
            self._lock = _acquire_lock(self.path)
            (self.path / _OWNER_FILE).write_text(f"{os.getpid()} {socket.gethostname()}", "utf-8")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        _remove_directory(self.path, self._lock)

    def _remove_abandoned(self, directory: Path) -> None:
        candidates = [directory / (self._destination_prefix + suffix) for suffix in ("", _RELEASED_SUFFIX)]
        if directory == self._parent:
            with suppress(OSError), os.scandir(directory) as entries:
                candidates = [Path(entry) for entry in entries if entry.name.startswith(self._purpose_prefix)]
        for candidate in filter(os.path.isdir, candidates):
            is_same_destination = candidate.name.startswith(self._destination_prefix)
            owner_pid = _read_local_owner(candidate)
            if candidate.suffix == _RELEASED_SUFFIX:
                shutil.rmtree(candidate, ignore_errors=True)
            # Locks may not extend across hosts, so another host's directory is removed only for the same destination.
            elif owner_pid is not None or (is_same_destination and (self._exclusive or _has_owner(candidate))):
                is_in_use = _remove_unless_in_use(candidate, owner_pid)
                if is_in_use and is_same_destination and self._exclusive:
                    raise OutputExistsError(
                        f"Another run is writing {self._destination}. Wait for it, or choose a new name."
                    )


def _acquire_lock(directory: Path) -> "BaseFileLock | None":
    """Return the held lock, or None if the file system cannot lock. Raise TimeoutError if another process holds it."""
    from filelock import FileLock

    lock = FileLock(directory / _LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except TimeoutError:
        raise
    except (OSError, NotImplementedError):
        return None
    return lock


def _has_owner(directory: Path) -> bool:
    """Return whether the directory's creator has written its owner record."""
    return os.path.exists(directory / _OWNER_FILE)  # noqa: PTH110 - Path.exists raises without permission


def _read_local_owner(directory: Path) -> int | None:
    """Return the process id of the directory's owner, if it is recorded as a process of this host."""
    with suppress(OSError, ValueError):
        pid, host = (directory / _OWNER_FILE).read_text("utf-8").split(" ", 1)
        if host == socket.gethostname():
            return int(pid)
    return None


def _remove_unless_in_use(directory: Path, owner_pid: int | None) -> bool:
    """Return True if the directory is known to be in use. One whose state is unknown is not removed."""
    try:
        lock = _acquire_lock(directory)
    except TimeoutError:
        return True
    if lock is None:
        import psutil

        if owner_pid is None or psutil.pid_exists(owner_pid):
            return owner_pid is not None
    _remove_directory(directory, lock)
    return False


def _remove_directory(directory: Path, lock: "BaseFileLock | None") -> None:
    # Windows cannot rename a directory that holds an open file.
    if lock is not None:
        with suppress(OSError):
            lock.release()
    # After the rename, a late writer cannot add files and an interrupted removal is recognizable.
    with suppress(OSError):
        directory = directory.rename(directory.with_name(directory.name + _RELEASED_SUFFIX))
    shutil.rmtree(directory, ignore_errors=True)
