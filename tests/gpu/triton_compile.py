"""Compiles for sm_90 each kernel that the operations launch, and prints what came out as JSON.

A stand-in for the driver names the target, so Triton specialises the arguments as on a GPU.
"""

import json
import re
import subprocess
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from pytpp.functional import decay_scan, hawkes_log_likelihood, triton_operation

compiled = {}


def compile_only(kernel, grid):
    def launch(**arguments):
        binary = kernel.warmup(grid=grid, **arguments)
        compiled[binary.hash] = binary

    return launch


def describe(binary):
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.check_output(command, text=True)
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    return {
        "name": binary.name,
        "target": re.search(r"\.target (sm_\d+)", binary.asm["ptx"])[1],
        "registers": int(registers),
        "stack": int(stack),
        "float64": "xf32>" not in binary.asm["ttir"],
        "matrix_units": "mma" in binary.asm["ptx"],
    }


def launch_everything(lanes, dtype):
    events = 200 * lanes
    times = torch.arange(events, dtype=torch.float64).requires_grad_()
    values, vector, matrix = (
        torch.ones(shape, dtype=dtype, requires_grad=True)
        for shape in ((events, lanes), (lanes,), (lanes, lanes))
    )
    decay_scan(times, values, vector).sum().backward()
    hawkes_log_likelihood(
        times, times.long() % lanes, vector, matrix, matrix, t_end=events
    ).backward()


if __name__ == "__main__":
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.__getitem__ = compile_only
    triton_operation.INTERPRETED = True  # sends CPU tensors to the kernels
    for lanes, dtype in ((40, torch.float32), (3, torch.float64)):
        launch_everything(lanes, dtype)
    print(json.dumps([describe(binary) for binary in compiled.values()]))
