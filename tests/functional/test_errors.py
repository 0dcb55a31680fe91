import re

import pytest
import torch

from pytpp import functional as F
from pytpp.functional.backend import kernels

T, TYPES = torch.ones(4), torch.tensor([0, 1, 0, 1])
PARAMS, PER_TYPE = torch.zeros(4, 3, 2), torch.zeros(4, 2, 3, 2)
HIDDEN, WEIGHT, BIAS = torch.zeros(4, 5), torch.zeros(6, 5), torch.zeros(6)


def changed(tensor, value):
    return tensor.index_put((torch.tensor(2),), torch.tensor(value, dtype=tensor.dtype))


def scan(offsets, **options):
    weights = torch.zeros(6, 5), torch.zeros(6, 2)
    return F.recurrent_scan(HIDDEN, torch.tensor(offsets), *weights, **{"cell": "gru", **options})


CASES = {
    "t[2] is -1.0": lambda: F.mixture_nll(changed(T, -1), PARAMS, "weibull"),
    "t[2] is nan": lambda: F.mixture_log_prob(changed(T, torch.nan), PARAMS, "weibull"),
    "t[2] is inf": lambda: F.gompertz_integral(changed(T, torch.inf), T, T),
    "width[2] is -3.0": lambda: F.mixture_log_mass(T, changed(T, -3), PARAMS, "weibull"),
    "types[2] is 2, but it must be from 0 to 1": lambda: F.typewise_nll(
        T, changed(TYPES, 2), PER_TYPE, "weibull"
    ),
    "types[2] is -1": lambda: F.linear_cross_entropy(changed(TYPES, -1), HIDDEN, WEIGHT, BIAS),
    "types[1] is 1, but at_risk": lambda: F.typewise_nll(
        T, TYPES, PER_TYPE, "weibull", at_risk=torch.tensor([True, False])
    ),
    "unknown family 'normal'": lambda: F.mixture_nll(T, PARAMS, "normal"),
    "shape [..., 4, K]": lambda: F.mixture_nll(T, PARAMS, "expdecay"),
    "shape [..., M, 3, K]": lambda: F.typewise_nll(T, TYPES, PARAMS[0], "weibull"),
    "got [4, 3, 0]": lambda: F.mixture_nll(T, PARAMS[..., :0], "weibull"),
    "params must have shape [4, 1, 3, 2]": lambda: F.mixture_nll(T[:, None], PARAMS, "weibull"),
    "do not broadcast: t [3], params [4]": lambda: F.mixture_log_prob(T[:3], PARAMS, "weibull"),
    "t must be a floating-point tensor, got a torch.int64": lambda: F.mixture_nll(
        TYPES, PARAMS, "weibull"
    ),
    "params must be a floating-point tensor, got list": lambda: F.mixture_nll(T, [1.0], "weibull"),
    "types must be an integer tensor": lambda: F.typewise_nll(T, T, PER_TYPE, "weibull"),
    "mask must be a bool tensor": lambda: F.mixture_nll(T, PARAMS, "weibull", mask=T),
    "observed must have shape [4]": lambda: F.mixture_nll(T, PARAMS, "weibull", observed=T[:3] > 0),
    "got 'max'": lambda: F.mixture_nll(T, PARAMS, "weibull", reduction="max"),
    "resolution must be finite": lambda: F.mixture_nll(T, PARAMS, "weibull", resolution=-1),
    "t is on meta": lambda: F.mixture_nll(T.to("meta"), PARAMS, "weibull"),
    "weight must have shape [outputs, 5]": lambda: F.linear_mixture_nll(
        T, HIDDEN, WEIGHT.T, BIAS, "weibull"
    ),
    "bias must have shape [6]": lambda: F.linear_mixture_nll(T, HIDDEN, WEIGHT, T, "weibull"),
    "must have 9 rows for each component": lambda: F.linear_typewise_nll(
        T, TYPES, HIDDEN, WEIGHT, BIAS, "weibull", num_types=3
    ),
    "offsets[2] is 1": lambda: scan([0, 3, 1, 4]),
    "offsets[1] is 9": lambda: scan([0, 9]),
    "offsets[0] is -2": lambda: scan([-2, 4]),
    "weight_ih must have shape [8, 5]": lambda: scan([0, 4], cell="lstm"),
    "state must have shape [1, 1, 2]": lambda: scan([0, 4], state=torch.zeros(1, 2)),
}


@pytest.mark.parametrize("message", CASES)
def test_bad_input_is_named(cpu_backend, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        CASES[message]()


@pytest.mark.skipif(kernels is None, reason="installed without the kernels")
@pytest.mark.parametrize("params", [PARAMS[:1], PARAMS.double(), PARAMS.long()])
def test_the_raw_operator_refuses_the_wrong_memory(params):
    with pytest.raises(ValueError, match="params must be a contiguous CPU tensor of 24"):
        torch.ops.pytpp.mixture(
            T, None, params, *[None] * 4, "weibull", 2, 0.0, "nll", False, "sum"
        )
