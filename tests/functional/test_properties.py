"""What must hold for any parameters."""

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import assert_close, random_gaps, random_layer, random_params, value_and_gradients

from pytpp import functional as F
from pytpp.functional.checks import rows_of

seeds = given(seed=st.integers(0, 2**32 - 1))
quickly = settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])


@seeds
@quickly
def test_density_integrates_to_one(backend, family, seed):
    torch.manual_seed(seed)
    params = random_params(family, components=3, dtype=torch.float64).detach()
    log_t = torch.linspace(-12, 8, 4001, dtype=torch.float64)
    density = (F.mixture_log_prob(log_t.exp(), params, family) + log_t).exp()
    # Simpson's rule, with the two tails from the mass and the survival.
    inside = (4 * torch.trapezoid(density, log_t) - torch.trapezoid(density[::2], log_t[::2])) / 3
    below = F.mixture_log_mass(torch.tensor(0.0), log_t[0].exp(), params, family).exp()
    above = F.mixture_log_survival(log_t[-1].exp(), params, family).exp()
    assert (below + inside + above).item() == pytest.approx(1, abs=1e-7)


@seeds
@quickly
def test_hazard_is_the_slope_of_the_integral(backend, family, seed):
    torch.manual_seed(seed)
    t = random_gaps(30, dtype=torch.float64)
    params = random_params(family, 30, components=4, dtype=torch.float64)
    hazard = F.mixture_log_hazard(t, params, family).exp()
    assert_close(
        -torch.autograd.grad(F.mixture_log_survival(t, params, family).sum(), t)[0], hazard
    )
    ends = F.mixture_log_survival(torch.stack([t - 1e-6, t + 1e-6]), params, family)
    torch.testing.assert_close((ends[0] - ends[1]) / 2e-6, hazard, rtol=1e-6, atol=1e-8)


@seeds
@quickly
def test_finite_input_gives_no_nan(backend, dtype, family, seed):
    torch.manual_seed(seed)
    rows = 300
    spread = torch.tensor([1, 5, 30, 100], dtype=dtype)[torch.randint(4, (rows, 1, 1, 1))]
    params = (
        spread * (2 * torch.rand(rows, 2, rows_of(family), 2, dtype=dtype) - 1)
    ).requires_grad_()
    t, width = 10 ** (60 * torch.rand(2, rows, dtype=dtype) - 30) * (torch.rand(2, rows) > 0.05)
    t, width, types = t.requires_grad_(), width.requires_grad_(), torch.randint(2, (rows,))
    rowwise = {"observed": torch.rand(rows) < 0.7, "reduction": "none"}
    functions = {
        "log_prob": lambda t, _, x: F.mixture_log_prob(t, x[:, 0], family),
        "log_survival": lambda t, _, x: F.mixture_log_survival(t, x[:, 0], family),
        "log_hazard": lambda t, _, x: F.mixture_log_hazard(t, x[:, 0], family),
        "log_mass": lambda t, width, x: F.mixture_log_mass(t, width, x[:, 0], family),
        "cells": lambda t, _, x: F.mixture_nll(t, x[:, 0], family, resolution=0.1, **rowwise),
        "typewise": lambda t, _, x: F.typewise_nll(t, types, x, family, **rowwise),
        "typewise cells": lambda t, _, x: F.typewise_nll(
            t, types, x, family, resolution=0.1, **rowwise
        ),
    }
    for name, function in functions.items():
        for position, result in enumerate(value_and_gradients(function, (t, width, params))):
            assert not result.isnan().any(), f"{name}, result {position}"


@pytest.mark.parametrize("loss", ["mixture", "typewise", "linear", "linear typewise", "types"])
@pytest.mark.parametrize("resolution", [0, 0.2])
def test_nan_under_a_mask_changes_nothing(backend, family, loss, resolution):
    mask = torch.rand(50) < 0.6
    options = {"mask": mask, "resolution": resolution}
    types = torch.randint(2, (50,)).where(mask, 10**12)
    hidden, *layer = random_layer([50], 5, 2 * rows_of(family) * 2, torch.float32)
    params = random_params(family, 50, 2, components=2, dtype=torch.float32)
    function = {
        "mixture": lambda t, x, *_: F.mixture_nll(t, x[:, 0], family, **options),
        "typewise": lambda t, x, *_: F.typewise_nll(t, types, x, family, **options),
        "linear": lambda t, _, *x: F.linear_mixture_nll(t, *x, family, **options),
        "linear typewise": lambda t, _, *x: F.linear_typewise_nll(
            t, types, *x, family, num_types=2, **options
        ),
        "types": lambda t, _, *x: F.linear_cross_entropy(types, *x, mask=mask),
    }[loss]
    clean = [random_gaps(50, dtype=torch.float32), params, hidden]
    dirty = [
        x.detach().index_put((~mask,), torch.tensor(torch.nan)).requires_grad_() for x in clean
    ]
    results = [value_and_gradients(function, (*inputs, *layer)) for inputs in (clean, dirty)]
    assert all(torch.equal(*pair) for pair in zip(*results, strict=True))
    assert not any(gradient[~mask].any() for gradient in results[1][1:4])


def test_nan_parameters_are_not_hidden(backend, dtype, family):
    rows = rows_of(family)
    params = torch.zeros(rows, rows, 2, dtype=dtype)
    params[range(rows), range(rows), 0] = torch.nan
    t = torch.ones(rows)
    for function in (F.mixture_log_prob, F.mixture_log_survival, F.mixture_log_hazard):
        assert function(t, params, family).isnan().all(), function.__name__
    assert F.mixture_log_mass(t, t, params, family).isnan().all()
