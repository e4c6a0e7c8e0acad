"""Selecting the back end for `device`, and checking that it is usable. PyTorch is imported only for cuda."""

from importlib.util import find_spec

from glovekit.config import Device, FitSettings
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.errors import DeviceError, MissingExtraError
from glovekit.runtime.budget import Workspace
from glovekit.training.cpu.trainer import CpuTrainer
from glovekit.training.hyperparameters import Hyperparameters
from glovekit.training.state import State
from glovekit.training.tiling import build_tiles
from glovekit.training.trainer import Trainer


def require_device(device: Device) -> None:
    """Raise MissingExtraError or DeviceError if this machine cannot train on `device`."""
    if device == "cpu":
        return
    if not (find_spec("torch") and find_spec("triton")):
        raise MissingExtraError(
            "`device='cuda'` requires PyTorch and Triton, on Linux with an NVIDIA GPU. "
            'In the glovekit checkout, run: pip install ".[cuda]"'
        )
    try:
        from glovekit.training.cuda.gpu import require_gpu
    except (ImportError, OSError) as error:
        raise DeviceError(
            f'PyTorch or Triton failed to import ({error}). In the glovekit checkout, run: pip install -U ".[cuda]"'
        ) from error
    require_gpu()


def require_device_memory(word_count: int, settings: FitSettings) -> None:
    """Raise TooLargeError if the model does not fit in the memory of the GPU."""
    if settings.device == "cuda":
        from glovekit.training.cuda import gpu, memory

        memory.compute_record_capacity(word_count, settings.effective_dim, settings.anchor, gpu.Gpu.get_current())


def create_trainer(
    matrix: CooccurrenceMatrix, state: State, hyperparameters: Hyperparameters, workspace: Workspace
) -> Trainer:
    if hyperparameters.device == "cuda":
        from glovekit.training.cuda.trainer import CudaTrainer

        return CudaTrainer(matrix, state, hyperparameters, workspace)
    tiles = build_tiles(matrix, hyperparameters, workspace, state.nbytes)
    return CpuTrainer(tiles, state, hyperparameters, workspace.threads)
