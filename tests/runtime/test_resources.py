"""Cgroup limits and resource limits bound the default memory budget and thread count."""

import json
import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from glovekit.config import ResourceSettings
from glovekit.runtime import resources
from glovekit.runtime.budget import Workspace
from support.processes import run_process

LIMIT = "1200000000\n"
V1_QUOTA = {"cpu.cfs_quota_us": "150000\n", "cpu.cfs_period_us": "100000\n"}


def add_directory_prefix(directory, files):
    return {f"{directory}/{name}": text for name, text in files.items()}


@pytest.fixture
def fake_cgroups(tmp_path, monkeypatch):
    """Simulate a machine with 64 cores and 64 GB, and the specified cgroup files."""

    def install(membership, files, mountinfo=""):
        contents = {"cgroup": membership, "mountinfo": mountinfo.format(tmp_path), **add_directory_prefix("fs", files)}
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(resources, "_CGROUPS", tmp_path / "fs")
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "_MOUNTINFO", tmp_path / "mountinfo")
    monkeypatch.setattr(resources, "_measure_address_space", list)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * 10**9))
    return install


CGROUP_LAYOUTS = {
    "v2 ancestor": ("0::/pod/box\n", {"pod/box/memory.max": "max", "pod/memory.max": LIMIT, "pod/cpu.max": "15 10"}),
    "v2 memory.high": ("0::/a\n", {"a/memory.high": LIMIT, "a/memory.max": "9000000000", "a/cpu.max": "2 1"}),
    "v1 container": (
        "4:memory:/docker/1f\n3:cpu,cpuacct:/\n",
        {"memory/memory.limit_in_bytes": LIMIT, **add_directory_prefix("cpu,cpuacct", V1_QUOTA)},
    ),
    "RHEL 7": (
        "4:memory:/job\n3:cpuacct,cpu:/job\n",
        {"memory/job/memory.limit_in_bytes": LIMIT, **add_directory_prefix("cpu,cpuacct/job", V1_QUOTA)},
    ),
    "v1 hidden ancestor": (
        "4:memory:/task/1\n3:cpu,cpuacct:/\n",
        {"memory/memory.stat": f"rss 5\nhierarchical_memory_limit {LIMIT}", **add_directory_prefix("cpu", V1_QUOTA)},
    ),
    "hybrid": (
        "3:cpu:/\n1:name=systemd:/a\n0::/a\n",
        {"unified/a/memory.max": LIMIT, **add_directory_prefix("cpu", V1_QUOTA)},
    ),
    "invalid line": ("garbage\n\n0::/a:b\n", {"a:b/memory.max": LIMIT, "cpu.max": "2 1"}),
}


@pytest.mark.parametrize("layout", CGROUP_LAYOUTS)
def test_cgroup_limits_bound_defaults(fake_cgroups, layout):
    fake_cgroups(*CGROUP_LAYOUTS[layout])
    assert (Workspace().memory, Workspace().threads) == (600e6, 2)
    assert Workspace(ResourceSettings(memory="1TB")).memory == 1e9


@pytest.mark.skipif(sys.platform == "win32", reason="mountinfo has POSIX paths")
def test_mountinfo_gives_mount_point_and_root(fake_cgroups):
    mountinfo = (
        "30 20 0:26 /docker/1f {0}/fs/a\\040b rw shared:9 - cgroup cgroup rw,cpuacct,cpu\n"
        "31 20 0:27 /docker/1f {0}/fs/v2 rw - cgroup2 cgroup2 rw\n"
        "32 20 0:27 /other {0}/fs/other rw - cgroup2 cgroup2 rw\n"
    )
    files = {"v2/job/memory.high": LIMIT, "other/memory.max": "5000", **add_directory_prefix("a b/job", V1_QUOTA)}
    fake_cgroups("3:cpu,cpuacct:/docker/1f/job\n0::/docker/1f/job\n", files, mountinfo)
    assert (resources.get_memory_limit(), resources.count_cores()) == (1.2e9, 2)


@pytest.mark.parametrize("text", ["", "max", "max 100000", "-1", "0", "5 0", "nan", "inf inf", "1G", "\0"])
def test_unlimited_or_invalid_values_are_ignored(fake_cgroups, text):
    names = ["memory.max", "memory.high", "cpu.max", "cpu/cpu.cfs_quota_us", "memory/memory.limit_in_bytes"]
    fake_cgroups("4:memory:/\n3:cpu:/\n0::/\n", {**dict.fromkeys(names, text), "cpu/cpu.cfs_period_us": "100000"})
    assert (resources.get_memory_limit(), resources.count_cores()) == (64e9, 64)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies these limits to mmap")
@pytest.mark.parametrize(("kind", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_default_budget_can_be_allocated_under_resource_limit(kind, field):
    program = f"""
import json, resource, numpy, psutil
from glovekit.config import ResourceSettings
from glovekit.runtime.budget import Workspace
existing = numpy.empty(10**9, numpy.uint8)
limit = psutil.Process().memory_info().{field} + 10**9
resource.setrlimit(resource.{kind}, (limit, resource.getrlimit(resource.{kind})[1]))
default, largest = Workspace(), Workspace(ResourceSettings(memory="1TB", threads=1000))
numpy.empty(largest.memory, numpy.uint8)
print(json.dumps([default.memory, largest.threads]))
"""
    result = run_process(sys.executable, "-c", program, text=True)
    assert result.returncode == 0, result.stderr
    budget, thread_count = json.loads(result.stdout)
    assert 200e6 < budget < 600e6
    assert thread_count < 100
