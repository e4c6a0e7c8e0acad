"""The `backend` fixture, which runs a test on each training back end that is available."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pytest

import glovekit as gk

CUDA_BACKENDS = ("cuda-simulated", "cuda")
"""The CUDA trainer with reference kernels in which every concurrent update is stale, and with a real GPU."""


class Backend(NamedTuple):
    name: str
    fit: Callable
    train: Callable


def select_backends(*names):
    """Return a decorator that limits the `backend` fixture of a test to `names`."""
    return pytest.mark.parametrize("backend", names, indirect=True)


@pytest.fixture(params=["cpu", "cluster", *CUDA_BACKENDS])
def backend(request, monkeypatch):
    name = request.param
    if name == "cpu":
        return Backend(name, gk.fit, gk.train)
    if name == "cluster":
        fit = partial(gk.fit, cluster=request.getfixturevalue("cluster").client)

        def train(documents, context="both", min_count=None, **options):
            # Workers read only files, so a list is counted on the driver.
            return fit(gk.count(documents, context=context, min_count=min_count), **options)

        # A tiny matrix gets up to 1,000 epochs by default, and each costs several round trips here.
        monkeypatch.setattr("glovekit.training.hyperparameters._MIN_UPDATES", 0)
        return Backend(name, fit, train)
    from support import cuda_reference, gpus

    if name == "cuda-simulated":
        cuda_reference.simulate_gpu(monkeypatch)
    elif gpus.IS_INTERPRETED:
        pytest.skip("this needs an NVIDIA GPU, and PyTorch finds none")
    # Likewise, each epoch costs several kernel launches.
    monkeypatch.setattr("glovekit.training.hyperparameters._MAX_EPOCHS", 150)
    return Backend(name, partial(gk.fit, device="cuda"), partial(gk.train, device="cuda"))
