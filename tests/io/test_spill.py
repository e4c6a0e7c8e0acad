"""A SpillArray behaves as one array, wherever its elements are stored."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.io.spill import SpillArray
from glovekit.runtime.budget import Workspace
from support.corpora import generate_zipf_documents
from support.processes import run_process


@given(st.lists(st.integers(0, 9), max_size=8), st.integers(0, 200), st.data())
def test_spill_array_reads_like_one_array(lengths, max_bytes, data):
    spill_array, expected = Workspace().create_spill_array(np.int64, max_bytes), np.arange(sum(lengths))
    spill_index = data.draw(st.integers(0, 2 * len(lengths)))
    for index, chunk in enumerate(np.split(expected, np.cumsum(lengths, dtype=int))):
        spill_array.append(chunk)
        if index == spill_index:
            spill_array.spill()
            assert spill_array.bytes_in_memory == 0
    start, stop = sorted(data.draw(st.tuples(*[st.integers(0, len(expected))] * 2)))
    assert spill_array.bytes_in_memory <= max_bytes
    assert spill_array.read(start, stop).tolist() == expected[start:stop].tolist()
    assert [value for chunk in spill_array.iter_chunks() for value in chunk] == expected.tolist()


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
def test_entries_beyond_32_bit_offsets_are_read(tmp_path):
    offset = 2**32 + 7
    for name, dtype, tail in [("columns", np.int32, [0, 1]), ("values", np.float32, [5, 6])]:
        np.lib.format.open_memmap(tmp_path / name, "w+", dtype, (offset + 2,))[offset:] = tail
    spill_arrays = SpillArray.open(tmp_path / "columns"), SpillArray.open(tmp_path / "values")
    matrix = CooccurrenceMatrix(
        np.array([0, offset, offset + 2]), *spill_arrays, False, offset + 2, np.ones(2), np.ones(2)
    )
    rows = matrix.read_rows(1, 2)
    assert [part.tolist() for part in rows[1:]] == [[0, 2], [0, 1], [5, 6]]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_forked_processes_can_read_open_counts(tmp_path):
    program = """
import multiprocessing, glovekit as gk
counts = gk.load("counts")
def read(_):
    rows = range(counts.matrix.row_count)
    return [float(counts.matrix.read_rows(row, row + 1).data.sum()) for _ in range(20) for row in rows]
with multiprocessing.get_context("fork").Pool(4) as pool:
    assert pool.map(read, range(4)) == [read(0)] * 4
"""
    gk.count(generate_zipf_documents(50_000, 500), output=tmp_path / "counts")
    process = run_process(sys.executable, "-c", program, cwd=tmp_path, text=True)
    assert process.returncode == 0, process.stderr
