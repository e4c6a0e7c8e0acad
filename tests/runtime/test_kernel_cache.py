"""The kernel cache under edits, corruption, write failures and races. The tests also cover Numba's private API."""

import errno
import importlib.util
import logging
import os
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import numba
import numpy as np
import pytest

from glovekit.runtime import jit, numba_compat
from support.processes import run_process

CONSTANT = 0x1122334455667788
SOURCE = "from glovekit.runtime.jit import compile_kernel\n\n@compile_kernel\ndef add_constant(x):\n    return x + {}\n"
HELPERS = """
import constants, numpy as np
from constants import CONSTANT, UNUSED
from glovekit.runtime.jit import compile_inline

@compile_inline
def get_constant():
    return CONSTANT

@compile_inline
def call_helper():
    return get_constant()

@compile_inline
def get_default(value=CONSTANT):
    return value

"""


@pytest.fixture
def import_kernel(tmp_path, monkeypatch):
    """Each call returns a new dispatcher, which has only the files on disk, as a new process does."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "tiny_kernel.py").write_text(SOURCE.format(CONSTANT))

    def import_kernel():
        spec = importlib.util.spec_from_file_location("tiny_kernel", tmp_path / "tiny_kernel.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "tiny_kernel", module)
        spec.loader.exec_module(module)
        return module.add_constant

    return import_kernel


def count_compilations(kernel, argument=1, constant=CONSTANT):
    result = kernel(argument)
    assert (result, type(result)) == (argument + constant, type(argument))
    return sum(kernel.stats.cache_misses.values())


def find_cache_file(kernel, pattern):
    (path,) = Path(kernel.stats.cache_path).glob(pattern)
    return path


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("expression", "create_constant"),
    [
        ("CONSTANT", int),
        ("constants.CONSTANT", int),
        ("get_constant()", np.int64),
        ("call_helper()", int),
        ("get_default()", int),
        ("sum([CONSTANT for _ in range(1)])", int),
        ("CONSTANT[1]", lambda value: (0, value)),
        ("CONSTANT[1000]", lambda value: np.insert(np.zeros(2000, np.int64), 1000, value)),
        ("np.empty(1, CONSTANT).itemsize", lambda value: np.dtype(f"i{value}")),
    ],
)
def test_kernel_is_recompiled_when_imported_constant_changes(
    import_kernel, tmp_path, monkeypatch, expression, create_constant
):
    constants = ModuleType("constants")
    monkeypatch.setitem(sys.modules, "constants", constants)
    (tmp_path / "tiny_kernel.py").write_text(HELPERS + SOURCE.format(expression))
    for value in (4, 8):
        constants.CONSTANT = create_constant(value)
        constants.UNUSED = value
        assert count_compilations(import_kernel(), constant=value) == 1
        constants.UNUSED = -value
        assert count_compilations(import_kernel(), constant=value) == 0


def test_kernel_is_recompiled_when_imported_helper_changes(import_kernel, tmp_path, monkeypatch):
    helpers = ModuleType("helpers")
    monkeypatch.setitem(sys.modules, "helpers", helpers)
    (tmp_path / "tiny_kernel.py").write_text("from helpers import compute\n" + SOURCE.format("compute(3)"))
    for helper in (lambda x: x + 2, lambda x: x + 3, lambda x: x * 3):
        helpers.compute = jit.compile_inline(helper)
        assert [count_compilations(import_kernel(), constant=helper(3)) for _ in range(2)] == [1, 0]


def test_kernel_is_recompiled_when_code_generators_change(import_kernel, monkeypatch):
    count_compilations(import_kernel())
    monkeypatch.setattr(jit, "_GENERATOR_DIGEST", b"edited")
    assert [count_compilations(import_kernel()) for _ in range(2)] == [1, 0]


def test_compilation_is_logged_only_on_cache_miss(import_kernel, caplog):
    with caplog.at_level(logging.INFO, "glovekit"):
        for _ in ("miss", "hit"):
            numba_compat._log_once.cache_clear()
            count_compilations(import_kernel())
            assert caplog.text.count("Compiling") == 1


def test_only_compatibility_module_imports_numba_internals():
    paths = Path(jit.__file__).parents[1].rglob("*.py")
    assert [path.name for path in paths if re.search(r"numba\.core", path.read_text("utf-8"))] == ["numba_compat.py"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", ["empty", "truncated", "zeroed", "deleted"])
def test_damaged_file_is_recompiled_and_replaced(import_kernel, pattern, damage):
    count_compilations(kernel := import_kernel())
    path = find_cache_file(kernel, pattern)
    content = path.read_bytes()
    path.unlink()
    if damage != "deleted":
        path.write_bytes({"empty": b"", "truncated": content[:-20], "zeroed": bytes(len(content))}[damage])
    assert [count_compilations(import_kernel()) for _ in range(2)] == [1, 0]


def test_modified_machine_code_is_not_executed(import_kernel):
    count_compilations(kernel := import_kernel())
    path = find_cache_file(kernel, "*.nbc")
    content = bytearray(path.read_bytes())
    # x86-64 stores the constant as one immediate operand.
    offset = content.find(CONSTANT.to_bytes(8, "little"))
    content[offset if offset >= 0 else content.index(b"add_constant")] ^= 1
    path.write_bytes(content)
    assert [count_compilations(import_kernel()) for _ in range(2)] == [1, 0]


def test_index_that_names_data_of_another_signature_is_repaired(import_kernel):
    count_compilations(kernel := import_kernel(), 1)
    index_path = find_cache_file(kernel, "*.nbi")
    integer_index = index_path.read_bytes()
    # The second process found no index either, and the first process wrote its index last.
    index_path.unlink()
    count_compilations(import_kernel(), 0.5)
    index_path.write_bytes(integer_index)
    assert [count_compilations(import_kernel(), argument) for argument in (1, 0.5, 1, 0.5)] == [1, 1, 0, 0]


def test_failed_save_does_not_load_code_of_older_source(import_kernel, tmp_path, monkeypatch):
    count_compilations(import_kernel())
    (tmp_path / "tiny_kernel.py").write_text(SOURCE.format(100_000))
    replace = os.replace
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", lambda *paths: (raise_disk_full if paths[1].endswith(".nbc") else replace)(*paths))
        assert count_compilations(import_kernel(), constant=100_000) == 1
    assert [count_compilations(import_kernel(), constant=100_000) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EROFS])
def test_unwritable_cache_is_reported_once(import_kernel, monkeypatch, caplog, error_number):
    def fail_replace(*_):
        raise OSError(error_number, os.strerror(error_number))

    numba_compat._log_once.cache_clear()
    with monkeypatch.context() as patch, caplog.at_level(logging.INFO, "glovekit"):
        patch.setattr(os, "replace", fail_replace)
        assert [count_compilations(import_kernel()) for _ in range(2)] == [1, 1]
    assert caplog.text.count(f"Cannot write the kernel cache: {os.strerror(error_number)}") == 1
    assert [count_compilations(import_kernel()) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("blocked", [False, True])
def test_cache_directory_removed_after_import(import_kernel, tmp_path, blocked):
    kernel = import_kernel()
    shutil.rmtree(tmp_path / "cache")
    if blocked:
        (tmp_path / "cache").touch()
    assert count_compilations(kernel) == 1
    assert count_compilations(import_kernel()) == int(blocked)


def test_warm_start_does_not_import_compiler(import_kernel, tmp_path):
    count_compilations(import_kernel())
    program = "import sys, tiny_kernel; print(tiny_kernel.add_constant(1), 'numba.np.linalg' in sys.modules)"
    process = run_process(sys.executable, "-c", program, cwd=tmp_path, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})
    assert process.stdout.decode().split() == [str(CONSTANT + 1), "False"]
