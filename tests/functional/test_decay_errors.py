"""What decay_scan and the Hawkes likelihood refuse, and when they fall back on the reference."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from pytpp.functional import decay_scan, hawkes_log_likelihood, triton_operation
from pytpp.functional.hawkes import _hawkes

T = torch.tensor


def scan(**changes):
    inputs = {"times": T([0.0, 1, 2]), "values": torch.ones(3, 2), "decay": torch.ones(2)}
    return lambda: decay_scan(**inputs | changes)


def hawkes(**changes):
    inputs = {"times": T([0.0, 1, 2]), "types": T([0, 1, 0]), "baseline": torch.ones(2)}
    inputs |= {"adjacency": torch.ones(2, 2), "decay": 1.0, "t_end": 3.0}
    return lambda: hawkes_log_likelihood(**inputs | changes)


CASES = {
    "times[2] is 0.5, but the time before it is later": scan(times=T([0, 1, 0.5])),
    "times[1] is nan": scan(times=T([0, torch.nan, 2])),
    "times must be a floating-point tensor": scan(times=T([0, 1, 2])),
    "times must have shape [events], got [1, 3]": scan(times=torch.ones(1, 3)),
    "times is on meta": scan(times=torch.ones(3, device="meta")),
    "values must have shape [3, channels], got [3]": scan(values=torch.ones(3)),
    "decay[1] is -1.0": scan(decay=T([1.0, -1])),
    "decay must have shape [2], got [3]": scan(decay=torch.ones(3)),
    "offsets[2] is 2, but they must rise from 0 to 3": scan(offsets=T([0, 1, 2])),
    "offsets must be an integer tensor": scan(offsets=T([0.0, 3])),
    "offsets must have shape [sequences + 1]": scan(offsets=T(3)),
    "times[1] is 0.0, but the time before": hawkes(times=T([1.0, 0, 2])),
    "times[2] is 2.0, but t_end is earlier": hawkes(t_end=1.5),
    "times[0] is 0.0, but t_start is later": hawkes(t_start=0.5),
    "t_end[1] is -1.0, but it must not be before": hawkes(offsets=T([0, 3, 3]), t_end=[3, -1]),
    "t_end[0] is inf": hawkes(t_end=torch.inf),
    "t_end must have shape [1], got [2]": hawkes(t_end=torch.ones(2)),
    "types[1] is 2, but it must be from 0 to 1": hawkes(types=T([0, 2, 0])),
    "types must have shape [3], got [2]": hawkes(types=T([0, 1])),
    "types must be an integer tensor": hawkes(types=torch.zeros(3)),
    "baseline[1] is nan": hawkes(baseline=T([1, torch.nan])),
    "baseline must have shape [types]": hawkes(baseline=T(1.0)),
    "adjacency[1, 0] is -1.0": hawkes(adjacency=T([[0.0, 0], [-1, 0]])),
    "adjacency must have shape [2, 2] or [kernels, 2, 2]": hawkes(adjacency=torch.ones(2, 3)),
    "decay is -2.0": hawkes(decay=-2),
    "decay must be a number or a tensor": hawkes(decay=None),
    "has shape [kernels, 1, 1]": hawkes(adjacency=torch.ones(3, 2, 2), decay=torch.ones(3)),
}


@pytest.mark.parametrize("message", CASES)
def test_bad_input_is_named(message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        CASES[message]()


def test_without_triton_a_cuda_tensor_gets_the_reference_and_a_warning(monkeypatch):
    reasons = []
    monkeypatch.setattr(triton_operation, "INSTALLED", False)
    monkeypatch.setattr(triton_operation, "warn_reference", reasons.append)
    assert not _hawkes.has_kernel(SimpleNamespace(is_cuda=True))
    assert reasons == ["Triton is not installed"]


@pytest.mark.slow
def test_importing_the_functions_does_not_import_triton():
    code = "import sys, pytpp.functional; print('triton' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
