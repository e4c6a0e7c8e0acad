"""Checks that the processes of a cluster have the driver's versions and can access its files."""

import os
import socket
from pathlib import Path

from glovekit.distributed.compat import Profile, create_profiler
from glovekit.errors import ClusterError

_VERSION_HINT = "Install the same versions everywhere, and restart the cluster."
_STORAGE_HINT = "Put it on storage that the driver and every worker mount at the same path."


def check_versions(process_name: str, profile: Profile | Exception) -> None:
    """Raise ClusterError if a process failed to return its profile, or has other versions than the driver."""
    if isinstance(profile, Exception):
        raise ClusterError(f"The {process_name} cannot run the driver's code ({profile}). {_VERSION_HINT}")
    for package, expected in create_profiler()()["versions"].items():
        if (version := profile["versions"][package]) != expected:
            installed = f"{package} {version}" if version else f"no {package}"
            raise ClusterError(
                f"The {process_name} has {installed}, and the driver has version {expected}. {_VERSION_HINT}"
            )


def require_visible_path(path: Path, description: str, *, size: int | None = None, writable: bool = False) -> None:
    """On a worker, raise ClusterError unless `path` exists, has the `size` that the driver sees, and is `writable`."""
    worker = f"The worker on {socket.gethostname()}"
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises PermissionError
        raise ClusterError(f"{worker} cannot see {description}. {_STORAGE_HINT}")
    if size not in (None, path.stat().st_size):
        raise ClusterError(f"{worker} and the driver see different files as {description}. {_STORAGE_HINT}")
    if writable and not os.access(path, os.W_OK):
        raise ClusterError(f"{worker} has no write permission for {description}. Run the workers as the driver's user.")
