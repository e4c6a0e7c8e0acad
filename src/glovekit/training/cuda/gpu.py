"""Access to the GPU through PyTorch. Under Triton's interpreter, the device is the CPU."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import triton
from triton import knobs

from glovekit.errors import DeviceError, GlovekitWarning
from glovekit.runtime.arrays import Array

Tensor = Any
compile_gpu_kernel: Callable[..., Callable[[Callable[..., Any]], Any]] = triton.jit
LAUNCH_OPTIONS = {"enable_fp_fusion": True}
"""Triton warns if this option is omitted, because its default is changing."""

_MIN_COMPUTE_CAPABILITY = 8, 0


@dataclass(frozen=True)
class Gpu:
    device: Any
    name: str
    multiprocessor_count: int
    free_bytes: float

    @classmethod
    def get_current(cls) -> "Gpu":
        if knobs.runtime.interpret:
            return cls(torch.device("cpu"), "Triton's interpreter", 1, float("inf"))
        device = torch.device("cuda", torch.cuda.current_device())
        properties = torch.cuda.get_device_properties(device)
        # Memory that PyTorch has cached from an earlier fit would count as used.
        torch.cuda.empty_cache()
        return cls(device, properties.name, properties.multi_processor_count, torch.cuda.mem_get_info()[0])

    @property
    def runtime(self) -> Any:
        """The module with this device's streams and events."""
        return torch.get_device_module(self.device)

    def allocate_zeros(self, shape: int | tuple[int, ...], dtype: Any) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.device)

    def upload_array(self, array: Array) -> Tensor:
        """Return a copy on the device. `array` is not pinned, so CUDA has finished reading it when this returns."""
        return torch.from_numpy(array).to(self.device, non_blocking=True, copy=True)


def require_gpu() -> None:
    """Raise DeviceError if there is no usable GPU, and warn if the kernels will be interpreted."""
    if knobs.runtime.interpret:
        warnings.warn(
            "TRITON_INTERPRET is set, so `device='cuda'` is emulated on the CPU, very slowly. Unset it to use a GPU.",
            GlovekitWarning,
            stacklevel=5,
        )
    elif problem := _find_gpu_problem():
        raise DeviceError(f"Cannot train with `device='cuda'`: {problem}, or use `device='cpu'`.")


def _find_gpu_problem() -> str | None:
    """Return the reason why the GPU is unusable and its fix, or None."""
    if torch.version.cuda is None:
        return f"PyTorch {torch.__version__} was built without CUDA. With an NVIDIA GPU, install a CUDA build"
    if not torch.cuda.is_available():
        return f"no NVIDIA GPU was found with a driver for CUDA {torch.version.cuda}. Check nvidia-smi"
    try:
        if torch.cuda.get_device_capability() < _MIN_COMPUTE_CAPABILITY:
            return f"the {torch.cuda.get_device_name()} is too old. Use an Ampere (compute capability 8.0) or newer GPU"
        torch.zeros(1, device="cuda").item()
    except RuntimeError as error:
        return f"the GPU failed to initialize ({str(error).strip()}). Check nvidia-smi"
    try:
        # On first use, Triton compiles a C extension. Without the tools, it raises exceptions of many types.
        triton.runtime.driver.active.get_current_target()
    except Exception as error:
        return f"Triton failed to initialize ({error}). Install a C compiler and Python's headers"
    return None
