"""The cores, memory and disk that this process may use, within its cgroup limits and resource limits."""

import math
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

SIMD_LANES = 16
"""The float32 values in one vector operation of the training kernel, which fill one cache line."""
# A similarity search keeps a normalized copy of a matrix up to this size, which the memory estimates include.
MAX_SEARCH_COPY_BYTES = 1 << 27

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MOUNTINFO = Path("/proc/self/mountinfo")
_CGROUP_MOUNT = re.compile(r"^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$", re.MULTILINE)

# Address space that a job maps after its limits are read: SciPy, Numba's compiler and the BLAS buffers.
_LATE_MAPPED_BYTES = 300_000_000
_MALLOC_ARENA_BYTES = 64 << 20
_DEFAULT_STACK_BYTES = 8 << 20
_THREAD_ADDRESS_FRACTION = 0.25


def count_cores() -> int:
    """Return the usable cores, within the CPU affinity, the cgroup quotas and the address space limits."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [
        math.ceil(values[0] / values[1])
        for directory in _find_cgroup_directories("cpu")
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
        if len(values := _parse_limits(" ".join(_read_text(directory / name) for name in names))) == 2
    ]
    return limit_thread_count(min([core_count, *quotas]))


def get_memory_limit() -> int:
    """Return the physical memory or the lowest cgroup limit in bytes, whichever is smaller."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for directory in _find_cgroup_directories("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _parse_limits(_read_text(directory / name))
        # In cgroup v1 this includes the limits of ancestors that are not mounted in a container.
        if match := re.search(r"^hierarchical_memory_limit (.*)", _read_text(directory / "memory.stat"), re.MULTILINE):
            limits += _parse_limits(match[1])
    return int(min(limits))


def get_allocatable_bytes(thread_count: int) -> float:
    """The bytes that `ulimit -v` and `ulimit -d` leave for the data of a job with `thread_count` threads."""
    return min((free - thread_count * per_thread for free, per_thread in _measure_address_space()), default=math.inf)


def limit_thread_count(requested: int) -> int:
    """Reduce `requested` until the threads' stacks and malloc arenas fit within `ulimit -v` and `ulimit -d`."""
    limits = (int(_THREAD_ADDRESS_FRACTION * free / per_thread) for free, per_thread in _measure_address_space())
    return max(min([requested, *limits]), 1)


def get_free_disk_bytes(directory: Path) -> float:
    usage = shutil.disk_usage(directory)
    # Some network file systems report no size at all.
    return usage.free if usage.total else math.inf


def _measure_address_space() -> Iterator[tuple[int, int]]:
    """For each of RLIMIT_AS and RLIMIT_DATA that is set, yield the bytes left for a job and the bytes per thread."""
    # Other systems do not apply these limits to mmap.
    if sys.platform == "linux":
        import resource

        stack_bytes = resource.getrlimit(resource.RLIMIT_STACK)[0]
        if stack_bytes == resource.RLIM_INFINITY:
            stack_bytes = _DEFAULT_STACK_BYTES
        # The unused part of a malloc arena is not writable, so RLIMIT_DATA does not count it.
        kinds = (resource.RLIMIT_AS, "vms", _MALLOC_ARENA_BYTES), (resource.RLIMIT_DATA, "data", 0)
        for kind, field, arena_bytes in kinds:
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                import psutil

                used_bytes = getattr(psutil.Process().memory_info(), field)
                yield limit - used_bytes - _LATE_MAPPED_BYTES, stack_bytes + arena_bytes


def _find_cgroup_directories(controller: str) -> set[Path]:
    """The directories of this process's cgroups and of their ancestors, in v2 and in the controller's v1 hierarchy."""
    directories: set[Path] = set()
    for controllers, group in re.findall(r"^\d+:([^:\n]*):(/.*)$", _read_text(_OWN_CGROUPS), re.MULTILINE):
        if controllers and controller not in controllers.split(","):
            continue
        for mount_point, root in _find_cgroup_mounts(controller if controllers else None):
            if PurePosixPath(group).is_relative_to(root):
                relative = PurePosixPath(group).relative_to(root)
                if ".." not in relative.parts:
                    directories.update(mount_point / ancestor for ancestor in (relative, *relative.parents))
    return directories


def _find_cgroup_mounts(controller: str | None) -> Iterator[tuple[Path, str]]:
    """Yield each mount point of a v1 controller, or of v2 for None, with the cgroup that is mounted there."""
    for root, mount_point, file_system, options in _CGROUP_MOUNT.findall(_read_text(_MOUNTINFO)):
        if file_system == "cgroup2" if controller is None else controller in options.split(","):
            yield Path(_unescape_path(mount_point)), _unescape_path(root)
    # Sandboxes may provide the standard directories without listing them in mountinfo.
    if controller is None:
        yield from ((_CGROUPS, "/"), (_CGROUPS / "unified", "/"))
        return
    with suppress(OSError):
        # The name may order the controllers differently from /proc/self/cgroup, as in RHEL 7.
        yield from ((path, "/") for path in _CGROUPS.iterdir() if controller in path.name.split(","))


def _unescape_path(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _read_text(path: Path) -> str:
    """The content of a file, or "" if it cannot be read."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _parse_limits(text: str) -> list[int]:
    """The positive integers in `text`, or none if any field is something else, such as "max" or -1."""
    fields = text.split()
    return list(map(int, fields)) if all(re.fullmatch(r"[1-9][0-9]{0,19}", field) for field in fields) else []
