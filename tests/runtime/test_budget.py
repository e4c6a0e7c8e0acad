"""Parsing the memory budget, and the workspace's accounting for it."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.config import FitSettings, ResourceSettings, parse_size
from glovekit.errors import OutputError, SettingsError
from glovekit.planning import reserve_fit_memory
from glovekit.runtime import heap
from glovekit.runtime.budget import Workspace, format_budget


def test_reserving_memory_spills_arrays_that_overlap_it():
    workspace = Workspace(ResourceSettings(memory="50MB"))
    spill_array = workspace.create_spill_array(np.int32, 10**7)
    spill_array.append(np.arange(2_000_000))
    reserve_fit_memory(100_000, FitSettings(dim=8), workspace)
    assert spill_array.bytes_in_memory == 8e6
    reserve_fit_memory(120_000, FitSettings(dim=8), workspace)
    assert (spill_array.bytes_in_memory, spill_array.read(1_999_999, 2_000_000).tolist()) == (0, [1_999_999])


@pytest.mark.parametrize(("memory", "expected"), [("100MB", [160e6, 220e6]), ("900MB", [220e6])])
def test_heap_is_trimmed_only_after_growth_relative_to_budget(monkeypatch, memory, expected):
    process, trimmed_sizes = SimpleNamespace(resident_bytes=100e6), []
    monkeypatch.setattr(heap, "_measure_resident_bytes", lambda: process.resident_bytes)
    monkeypatch.setattr(heap, "_find_malloc_trim", lambda: lambda _: trimmed_sizes.append(process.resident_bytes))
    workspace = Workspace(ResourceSettings(memory=memory))
    for process.resident_bytes in (110e6, 160e6, 170e6, 220e6):
        workspace.trim_heap(within_stage=True)
    assert trimmed_sizes == expected


@pytest.mark.parametrize(
    ("size", "expected"), [("2GB", 2e9), ("1.5 g", 1.5e9), ("512MiB", 2**29), (10**6, 1e6), (2e16, 2e16)]
)
def test_memory_size_is_parsed(size, expected):
    assert ResourceSettings(memory=size).memory == expected


@pytest.mark.parametrize("size", ["4", 4.0, "lots", "-1GB", "2 XB", True])
def test_invalid_memory_size_is_rejected(size):
    with pytest.raises(SettingsError, match="such as 2GB"):
        gk.count(["a b"], memory=size)


def test_unwritable_temp_dir_is_rejected(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="temp_dir"):
        gk.count(["a b"], temp_dir=tmp_path / "file/below")


@given(st.integers(1, 10**13))
def test_suggested_budget_parses_and_is_sufficient(required_bytes):
    assert required_bytes <= parse_size("memory", format_budget(required_bytes))
    assert parse_size("memory", format_budget(required_bytes)) <= 1.13 * required_bytes + 1e6
