"""The GPU benchmarks, tiny and on the CPU, so that they do not fail when a GPU is at hand."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"


@pytest.mark.parametrize(
    ("name", "sizes", "count"),
    [
        ("gpu_losses", {"events": 220, "families": ["weibull"], "rivals": ["eager"]}, 5),
        ("gpu_models", {"batches": [2], "sizes": [4]}, 4),
    ],
)
def test_contenders_agree_and_are_recorded(monkeypatch, name, sizes, count):
    monkeypatch.syspath_prepend(BENCH)
    rows = []
    importlib.import_module(name).run(lambda _name, **row: rows.append(row), "cpu", **sizes)
    assert len(rows) == count
    assert rows[-1]["pytpp_ms"] > 0


def test_the_whole_run_fails_without_a_gpu():
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [sys.executable, BENCH / "gpu.py"], env=environment, capture_output=True
    )
    assert result.returncode == 1
    assert b"no GPU" in result.stderr
