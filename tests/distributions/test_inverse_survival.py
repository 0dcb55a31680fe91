"""The mixture's root finder."""

import math

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from pytpp import functional
from pytpp.distributions import inverse, inverse_log_survival
from pytpp.functional.families import FAMILIES
from pytpp.functional.reference import mixture


def double(values):
    return torch.tensor(values, dtype=torch.float64)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("components", [1, 4])
@pytest.mark.parametrize(("dtype", "slack"), [(torch.float32, 2e-4), (torch.float64, 1e-10)])
def test_the_root_is_bracketed_closely(family, components, dtype, slack):
    params = 3 * torch.randn(100, 1 + len(FAMILIES[family].parameters), components, dtype=dtype)
    target = double([-1e-9, -0.05, -0.7, -3, -500]).unsqueeze(-1)
    t = inverse_log_survival(target, params, family)
    assert (t.shape, t.dtype) == ((5, 100), dtype)

    def integral(factor):
        """Λ at a multiple of the root, relative to its target."""
        time = (t.double() * factor).clamp(torch.finfo(dtype).tiny, torch.finfo(dtype).max)
        cdf = mixture.log_mass(0 * time, time, params.double(), family).exp()
        late = mixture.log_survival(time, params.double(), family)
        return torch.where(cdf < 0.5, torch.log1p(-cdf), late) / target

    assert ((integral(1 - slack) < 1 + slack) | (t < torch.finfo(dtype).tiny)).all()
    assert ((integral(1 + slack) > 1 - slack) | t.isinf()).all()


@pytest.mark.parametrize("target", [-1e-9, -0.7, -13.0, -15.0, -500.0])
def test_a_rare_wide_component_matches_scipy(target):
    weights, scales = [1 - 1e-6, 1e-6], [0.5, 20.0]
    params = double([weights, [1, 1], scales]).log()

    def error(y):
        if target > -1:
            return weights @ stats.norm.cdf(y, scale=scales) + math.expm1(target)
        return special.logsumexp(stats.norm.logsf(y, scale=scales), b=weights) - target

    expected = math.exp(optimize.brentq(error, -700, 700, xtol=1e-14))
    assert_allclose(inverse_log_survival(double(target), params, "lognormal"), expected, rtol=1e-9)


def test_a_spike_at_the_start_does_not_stop_the_search():
    # The heaviest component is a point mass at 1; the 0.8 quantile is the other's median.
    params = double([[math.log(0.6), math.log(0.4)], [0, 5], [-60, -1]])
    t = inverse_log_survival(double(0.2).log(), params, "lognormal")
    assert_allclose(t, math.exp(5), rtol=1e-12)


def test_ends_and_nan():
    params = torch.randn(6, 3, 2)
    params[5, 1] = math.nan
    target = torch.tensor([0, -math.inf, 1, math.nan, -500, -1])
    expected = [0, math.inf, math.nan, math.nan, math.inf, math.nan]
    assert_array_equal(inverse_log_survival(target, params, "logcauchy"), expected)


def test_batches_do_not_change_the_answer(monkeypatch):
    target, params = -torch.rand(7, dtype=torch.float64), torch.randn(7, 3, 2000).double()
    whole = inverse_log_survival(target, params, "lognormal")
    assert_allclose(mixture.log_survival(whole, params, "lognormal"), target, rtol=1e-12)
    monkeypatch.setattr(inverse, "_BATCH_PARAMETERS", 3 * 3 * 2000)
    assert_allclose(inverse_log_survival(target, params, "lognormal"), whole, rtol=1e-12)


def test_a_typical_median_takes_few_steps(monkeypatch):
    rows, fused = [], functional.mixture_log_survival

    def counted(t, params, family):
        rows.append(len(t))
        return fused(t, params, family)

    monkeypatch.setattr(functional, "mixture_log_survival", counted)
    inverse_log_survival(torch.tensor(0.5).log(), torch.randn(500, 3, 16), "lognormal")
    assert sum(rows) <= 4 * 500
