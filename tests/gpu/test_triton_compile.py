import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(importlib.util.find_spec("triton") is None, reason="needs Triton")
def test_every_kernel_compiles_to_sm_90_without_spills(tmp_path):
    script = Path(__file__).with_name("triton_compile.py")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    kernels = json.loads(subprocess.check_output([sys.executable, script], env=environment))
    names = ("_carry_round", "_walk", "fade", "excite")
    expected = {(name, float64) for name in names for float64 in (False, True)}
    assert {(kernel["name"], kernel["float64"]) for kernel in kernels} == expected
    for kernel in kernels:
        assert kernel["target"] == "sm_90", kernel
        assert kernel["stack"] == 0, kernel
        assert not kernel["matrix_units"], kernel  # they would round float32 to TF32
