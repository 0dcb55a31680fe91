import pytest
import torch

import pytpp
from pytpp.functional.backend import kernels

INSTRUCTION_SETS = kernels.instruction_sets() if kernels else []


def _use(name):
    if name == "reference":
        with pytpp.backend("reference"):
            yield name
    else:
        kernels.use_instruction_set(name)
        yield name
        kernels.use_instruction_set(INSTRUCTION_SETS[0])


@pytest.fixture(params=INSTRUCTION_SETS)
def native(request):
    """Runs a test on each instruction set that this processor has."""
    yield from _use(request.param)


@pytest.fixture(params=[*INSTRUCTION_SETS, "reference"])
def backend(request):
    """Runs a test on each instruction set, and on the reference."""
    yield from _use(request.param)


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture(params=list(pytpp.functional.families.FAMILIES))
def family(request):
    return request.param
