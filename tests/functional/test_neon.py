"""The oracle on the NEON kernels, cross-compiled and run under emulation."""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from support import assert_close, oracle_rows

from pytpp.functional.families import FAMILIES

ROOT = Path(__file__).parents[2]
COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"
QUANTITIES = ["log_prob", "log_survival", "log_hazard", "log_mass"]


@pytest.mark.slow
@pytest.mark.skipif(not all(map(shutil.which, (COMPILER, EMULATOR))), reason="needs the Arm tools")
def test_oracle_on_neon(oracle, tmp_path):
    sources = [ROOT / "csrc/cpu/kernels.cpp", Path(__file__).with_name("mixture_driver.cpp")]
    flags = ["-std=c++17", "-O2", "-static", "-fno-strict-aliasing", "-DPYTPP_ISA=baseline"]
    subprocess.run(
        [COMPILER, *flags, f"-I{ROOT}/csrc", *sources, "-o", tmp_path / "run"], check=True
    )

    jobs = [(case, name, case["t"], 0) for case in oracle["mixtures"] for name in QUANTITIES[:3]]
    jobs += [(c, "log_mass", c["lower"], c["upper"] - c["lower"]) for c in oracle["intervals"]]
    numbers = []
    for case, quantity, t, width in jobs:
        numbers += [list(FAMILIES).index(case["family"]), QUANTITIES.index(quantity)]
        numbers += [len(case["logits"]), t, width, *(x for row in oracle_rows(case) for x in row)]
    text = " ".join(map(str, numbers))
    name, *lines = subprocess.check_output(
        [EMULATOR, tmp_path / "run"], input=text, text=True
    ).splitlines()

    assert (name, len(lines)) == ("neon", 4 * len(jobs))
    for number, line in enumerate(lines):
        case, quantity = jobs[number // 4][:2]
        dtype = torch.float32 if number % 4 < 2 else torch.float64
        results, regime = (
            torch.tensor([*map(float, line.split())], dtype=dtype),
            case.get("regime", "tail"),
        )
        assert_close(results[0], case[quantity], regime, line)
        if f"grad_{quantity}" in case:
            gradients = results[1:].view(-1, len(case["logits"]))
            for row, expected in zip(gradients, oracle_rows(case, quantity), strict=True):
                assert_close(row, expected, regime, line)
