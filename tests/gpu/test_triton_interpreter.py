"""The Triton kernels on CPU tensors, in subprocesses: Triton picks its interpreter at import."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = [
    "test_decay_scan",
    "test_hawkes",
    "test_decay_manners",
    "test_decay_kernels",
    "test_decay_errors",
]
BENCHMARK = """
import json, gpu_hawkes
figures = {}
gpu_hawkes.run(
    lambda name, **row: figures.update({name: row}),
    device="cpu", events=12, types=2, short_length=5, checked_events=8, repeats=1,
)
print(json.dumps(figures))
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(importlib.util.find_spec("triton") is None, reason="needs Triton"),
]


def interpret(*arguments, folder=ROOT):
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernels_pass_the_tests_of_the_reference_and_their_own():
    paths = [f"tests/functional/{name}.py" for name in FILES]
    reach_a_kernel = "not import_triton and not func_transforms"
    report = interpret("-m", "pytest", "-v", "-m", "not gpu", "-k", reach_a_kernel, *paths)
    assert re.search(r"test_the_kernels_are_what_runs\S* PASSED", report)


def test_the_benchmark_runs():
    figures = json.loads(interpret("-c", BENCHMARK, folder=ROOT / "bench"))
    assert {row["sequences"] for row in figures.values()} == {1, 3}
    assert all(row["ms"] > 0 and row["error"] < 1e-5 for row in figures.values())
