import math

import pytest
import torch
from support import (
    assert_close,
    assert_matches_reference,
    assert_same,
    random_gaps,
    random_layer,
    random_params,
)

from pytpp import functional as F
from pytpp.functional.checks import rows_of


def random_options(rows, num_types):
    types = torch.randint(num_types, (rows,))
    at_risk = (torch.rand(rows, num_types) < 0.7).scatter(1, types[:, None], True)
    observed = torch.rand(rows) < 0.8
    options = {"observed": observed, "at_risk": at_risk, "mask": torch.arange(rows) % 7 != 2}
    return types.where(observed, -1), options


@pytest.mark.parametrize("resolution", [0, 0.01, 1])
@pytest.mark.parametrize(("num_types", "components"), [(1, 3), (13, 4)])
def test_matches_the_reference(native, dtype, family, resolution, num_types, components):
    types, options = random_options(41, num_types)
    options |= {"resolution": resolution, "reduction": "none"}
    params = random_params(family, 41, num_types, components=components, dtype=dtype)
    assert_matches_reference(
        lambda t, params: F.typewise_nll(t, types, params, family, **options),
        (random_gaps(41, dtype=dtype), params),
        "tail" if resolution else "ordinary",
    )


def test_is_the_integrals_less_the_log_hazard(backend, family):
    types, t = torch.randint(4, (20,)), random_gaps(20, dtype=torch.float64)

    def by_hand(t, params):
        integrals = -F.mixture_log_survival(t[:, None], params, family).sum(1)
        return (integrals - F.mixture_log_hazard(t, params[range(20), types], family)).mean()

    params = random_params(family, 20, 4, components=3, dtype=torch.float64)
    assert_same(lambda t, params: F.typewise_nll(t, types, params, family), by_hand, (t, params))


def test_every_type_is_integrated(backend):
    params = torch.zeros(2, 3, 1)
    params[1, 1] = math.log(2)
    observed = torch.tensor([True, False])
    loss = F.typewise_nll(
        torch.ones(2), torch.tensor(0), params, "weibull", observed=observed, reduction="sum"
    )
    assert_close(loss, 6)


def test_cells_sum_to_one_over_ticks_and_types(backend, family):
    params = random_params(family, 3, components=2, dtype=torch.float64).detach()
    t, types = 0.5 * torch.arange(40.0).double()[:, None].expand(40, 3), torch.arange(3)
    cells = F.typewise_nll(t, types, params, family, resolution=0.5, reduction="none")
    beyond = F.mixture_log_survival(torch.tensor(19.75), params, family).sum().exp()
    assert_close(0.5 * (-cells).exp().sum() + beyond, 1)


@pytest.mark.parametrize("resolution", [0, 0.3])
@pytest.mark.parametrize(
    ("rows", "num_types", "components"), [(3, 2, 1), (150, 11, 4), (70, 3, 40)]
)
def test_projection_equals_linear_then_loss(
    native, dtype, family, resolution, rows, num_types, components
):
    types, options = random_options(rows, num_types)
    options["resolution"] = resolution
    shape = (num_types, rows_of(family), components)

    def fused(t, *layer):
        return F.linear_typewise_nll(t, types, *layer, family, num_types=num_types, **options)

    def unfused(t, *layer):
        params = torch.nn.functional.linear(*layer).unflatten(-1, shape)
        return F.typewise_nll(t, types, params, family, **options)

    layer = random_layer([rows], 19, math.prod(shape), dtype)
    assert_same(fused, unfused, (random_gaps(rows, dtype=dtype), *layer))


@pytest.mark.parametrize("resolution", [0, 0.5])
def test_a_type_not_at_risk_is_as_if_absent(backend, resolution):
    params = random_params("weibull", 9, 2, components=2, dtype=torch.float64)
    t, types = torch.rand(9).double(), torch.randint(2, (9,))
    at_risk = torch.tensor([True, True, False])

    def padded(params):
        params = torch.cat([params, params[:, :1] * 0 + torch.nan], 1)
        return F.typewise_nll(t, types, params, "weibull", at_risk=at_risk, resolution=resolution)

    assert_same(
        padded, lambda x: F.typewise_nll(t, types, x, "weibull", resolution=resolution), [params]
    )
