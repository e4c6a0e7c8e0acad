"""Errors for `device="cuda"` where it is unavailable, and that the default device never imports PyTorch."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import glovekit as gk
from glovekit.errors import DeviceError, MissingExtraError
from support.corpora import fail_if_read
from support.processes import run_process

requires_extra = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("triton")), reason="the cuda extra is not installed"
)


@pytest.mark.parametrize("package", ["torch", "triton"])
def test_missing_extra_error_has_install_command(monkeypatch, cli, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[cuda\]"'):
        gk.train(fail_if_read(), device="cuda")
    Path("invalid.bin").write_bytes(b"not a record")
    result = cli("fit", "invalid.bin", "-o", "model", "--device", "cuda")
    assert result.status != 0
    assert "[cuda]" in result.err
    assert list(Path().iterdir()) == [Path("invalid.bin")]


@requires_extra
def test_failed_import_raises_device_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "glovekit.training.cuda.gpu", None)
    with pytest.raises(DeviceError, match="failed to import"):
        gk.train(fail_if_read(), device="cuda")


@requires_extra
def test_command_without_gpu_fails_before_reading_corpus(tmp_path):
    (tmp_path / "text").write_bytes(b"")
    command = sys.executable, "-m", "glovekit", "train", "text", "-o", "model", "--device", "cuda"
    result = run_process(*command, cwd=tmp_path, text=True, env={"TRITON_INTERPRET": "0", "CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode != 0
    assert "--device cpu" in result.stderr
    assert "Traceback" not in result.stderr


@requires_extra
@pytest.mark.parametrize(
    ("cuda_version", "is_available", "capability", "can_allocate", "message"),
    [
        (None, True, (9, 0), True, "built without CUDA"),
        ("13.0", False, (9, 0), True, "no NVIDIA GPU"),
        ("13.0", True, (7, 5), True, "too old"),
        ("13.0", True, (9, 0), False, "failed to initialize .it is busy"),
        ("13.0", True, (9, 0), True, "C compiler"),
    ],
)
def test_device_error_names_cause(monkeypatch, cuda_version, is_available, capability, can_allocate, message):
    from support.gpus import torch

    def allocate_zeros(*_, **__):
        if not can_allocate:
            raise RuntimeError("it is busy")
        return torch.ones(1)

    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr("torch.version.cuda", cuda_version)
    monkeypatch.setattr("torch.cuda.is_available", lambda: is_available)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: capability)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "card")
    monkeypatch.setattr("torch.zeros", allocate_zeros)
    monkeypatch.setattr("triton.runtime.driver", None)
    with pytest.raises(DeviceError, match=message):
        gk.train(fail_if_read(), device="cuda")


@requires_extra
def test_interpreter_gives_warning(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.warns(gk.GlovekitWarning, match="emulated on the CPU"), pytest.raises(AssertionError, match="was read"):
        gk.train(fail_if_read(), device="cuda")


def test_default_device_does_not_import_torch(tmp_path):
    (tmp_path / "text").write_text("a b c a b")
    program = """
import sys, glovekit as gk
from glovekit.cli.app import run
assert run(["train", "text", "-o", "model", "--dim", "4"]) == 0
assert gk.load("model").settings.get("device", "cpu") == "cpu"
assert not {"torch", "triton"} & set(sys.modules)
"""
    result = run_process(sys.executable, "-c", program, cwd=tmp_path, text=True, env={"TRITON_INTERPRET": "1"})
    assert result.returncode == 0, result.stderr
