"""Import this before any CUDA module. It skips without the extra, and selects Triton's interpreter without a GPU."""

import os

import pytest

torch = pytest.importorskip("torch", reason="the cuda extra is not installed")
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
IS_INTERPRETED = pytest.importorskip("triton", reason="the cuda extra is not installed").knobs.runtime.interpret
# The tensors are tiny, and PyTorch's threads spin while they wait, which is very slow if other tests use the cores.
torch.set_num_threads(1)
