import os
import re
import shutil
import subprocess

import pytest

NVCC = os.environ.get("CUDACXX") or shutil.which("nvcc")


@pytest.mark.slow
@pytest.mark.skipif(not NVCC and not os.environ.get("CI"), reason="needs nvcc")
def test_every_kernel_compiles_for_hopper_without_spills(checkout):
    flags = [
        "-std=c++17",
        "-O3",
        "--expt-relaxed-constexpr",
        "-arch=compute_75",
        "-code=sm_90",
        "-Xptxas=-v",
        "-Icsrc",
    ]
    command = [NVCC, *flags, "-Werror=all-warnings", "-cubin", "csrc/cuda/kernels.cu"]
    log = subprocess.check_output(command, cwd=checkout, stderr=subprocess.STDOUT, text=True)
    spills = re.findall(r"for (\S+)\n.* (\d+) bytes spill stores", log)
    assert len(spills) >= log.count("Compiling entry function") > 90
    assert [name for name, spilled in spills if int(spilled)] == []
