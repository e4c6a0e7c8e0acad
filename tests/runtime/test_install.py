"""The built wheel, installed outside the checkout in a location that is not writable."""

import os
import sys
from pathlib import Path

import pytest

from support.processes import run_process

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    build = run_process(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory, cwd=CHECKOUT)
    assert build.returncode == 0, build.stderr
    (wheel,) = directory.glob("*-py3-none-any.whl")
    assert run_process(sys.executable, "-m", "zipfile", "-e", wheel, directory / "site-packages").returncode == 0
    return directory / "site-packages"


def test_wheel_contains_every_source_file(site_packages):
    source = CHECKOUT / "src"
    files = [path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert [path for path in files if not (site_packages / path.relative_to(source)).exists()] == []


def test_compilation_is_logged_and_works_without_writable_cache(site_packages, tmp_path):
    # Unlike permissions, a file at the path of a directory also blocks root.
    for package in site_packages.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (tmp_path / "blocked").touch()
    base_environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(tmp_path / "blocked"))
    base_environment.update(PYTHONPATH=os.fspath(site_packages), NUMBA_CACHE_DIR="")
    command = sys.executable, "-m", "glovekit", "count", "-", "--overwrite", "-o", "counts"

    def run_count(**environment):
        process = run_process(*command, cwd=tmp_path, input="a b", text=True, env=base_environment | environment)
        assert process.returncode == 0, process.stderr
        return process.stderr

    assert "NUMBA_CACHE_DIR" in run_count()
    assert run_count(NUMBA_CACHE_DIR="cache").count("Compiling") == 1
    assert "Compiling" not in run_count(NUMBA_CACHE_DIR="cache")
