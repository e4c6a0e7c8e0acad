"""Print the machine code of each kernel for an H100, at each dim in the arguments. It needs no GPU and runs no kernel.

This is a separate program because Triton chooses between compiling and interpreting when it is imported.
"""

import json
import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

import glovekit as gk
from glovekit.training.cuda import gpu, kernels

compiled_kernels, run_kernel = {}, triton.JITFunction.run


def compile_without_launch(function, *arguments, warmup, **options):
    kernel = run_kernel(function, *arguments, warmup=True, **options)
    compiled_kernels[kernel.hash] = kernel


def describe_kernel(kernel):
    with tempfile.NamedTemporaryFile() as cubin:
        cubin.write(kernel.asm["cubin"])
        cubin.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "-sass", cubin.name]
        sass = subprocess.check_output(command, text=True)
    register_count = int(re.search(r"REG:(\d+)", sass)[1])
    return {"name": kernel.name, "registers": register_count, "sass": sass, "ttir": kernel.asm["ttir"]}


triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
)
X = np.random.default_rng(0).integers(1, 9, (150, 150))
with (
    mock.patch.object(triton.JITFunction, "run", compile_without_launch),
    mock.patch.object(gpu, "require_gpu"),
    mock.patch.object(gpu.Gpu, "get_current", return_value=gpu.Gpu(torch.device("cpu"), "no GPU", 1, float("inf"))),
    # A small matrix then gets the chunk size of a large one.
    mock.patch.object(kernels, "_MIN_ROUNDS", 1),
):
    for dim in sys.argv[1:]:
        gk.fit(X, device="cuda", objective="pmi", dim=int(dim), epochs=1)
json.dump([describe_kernel(kernel) for kernel in compiled_kernels.values()], sys.stdout)
