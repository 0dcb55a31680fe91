"""Mixtures against quadrature, and their manners as ``torch.distributions``."""

import math

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from torch.autograd import gradcheck, gradgradcheck

from pytpp.distributions import Mixture
from pytpp.functional.families import FAMILIES

every_family = pytest.mark.parametrize("family", FAMILIES)
inf, nan = math.inf, math.nan


def draw(family, *batch):
    return torch.randn(*batch, 1 + len(FAMILIES[family].parameters), 3, dtype=torch.float64) / 2


def double(values):
    return torch.tensor(values, dtype=torch.float64)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "logcauchy"])
def test_mass_and_mean_match_quadrature(family):
    gap = Mixture(draw(family), family)
    y = torch.linspace(-120, 40, 8001, dtype=torch.float64)
    density = (gap.log_prob(y.exp()) + y).exp()
    assert_allclose(torch.trapezoid(density, y), 1, rtol=1e-10)
    assert_allclose(torch.trapezoid(density * y.exp(), y), gap.mean, rtol=1e-10)


def test_mean_is_combined_in_logs():
    rare_and_huge = double([[0, -800], [0, 800], [-50, -50]])
    assert_allclose(Mixture(rare_and_huge, "lognormal").mean, 2, rtol=1e-12)
    assert Mixture(double([[0, -inf], [0, 0], [0, 0]]), "logcauchy").mean == inf


def test_a_mean_that_overflows_has_zero_gradient():
    params = double([[0], [0], [5]]).requires_grad_()
    mean = Mixture(params, "lognormal").mean
    assert mean == inf
    assert not torch.autograd.grad(mean, params)[0].any()


@every_family
def test_samples_pass_a_ks_test_in_each_row(family):
    gap = Mixture(draw(family, 2), family)
    for uniform in gap.cdf(gap.sample((5000,))).T:
        assert stats.kstest(uniform, "uniform").pvalue > 0.001


def test_rsample_gradient_estimates_that_of_the_mean():
    params = double([[0.3, -0.2], [0.0, 1.0], [-0.7, -1.0]]).requires_grad_()
    exact = (params[0].softmax(-1) * torch.exp(params[1] + (2 * params[2]).exp() / 2)).sum()
    copies = params.expand(20_000, 3, 2)
    (estimates,) = torch.autograd.grad(Mixture(copies, "lognormal").rsample().sum(), copies)
    error = estimates.mean(0) - torch.autograd.grad(exact, params)[0]
    assert (error.abs() < 4 * estimates.std(0) / math.sqrt(len(copies))).all()


@every_family
def test_icdf_inverts_cdf_and_has_its_gradient(family):
    p, params = double([0.05, 0.5, 0.9]), draw(family)
    gap = Mixture(params, family)
    assert_allclose(gap.cdf(gap.icdf(p)), p, rtol=1e-12)
    inputs = p.requires_grad_(), params.requires_grad_()
    assert gradcheck(lambda p, x: Mixture(x, family).icdf(p).log(), inputs, fast_mode=True)


def test_icdf_has_second_derivatives():
    inputs = double([0.03, 0.6]).requires_grad_(), draw("weibull").requires_grad_()
    assert gradgradcheck(lambda p, x: Mixture(x, "weibull").icdf(p), inputs, fast_mode=True)


def test_draws_that_overflow_leave_the_gradient_finite():
    params = torch.tensor([[0.0, 0.0], [0.0, 1.0], [4.0, 4.0]], requires_grad=True)
    t = Mixture(params, "logcauchy").rsample((200,))
    assert t.isinf().any()
    t.clamp(max=10).sum().backward()
    assert params.grad.isfinite().all()


@pytest.mark.parametrize(
    ("method", "arguments", "expected"),
    [
        ("log_prob", [-1, inf, nan], [-inf, -inf, nan]),
        ("cdf", [-1, 0, inf, nan], [0, 0, 1, nan]),
        ("survival", [-1, 0, inf, nan], [1, 1, 0, nan]),
        ("hazard", [-1, inf, nan], [0, nan, nan]),
        ("icdf", [-0.1, 0, 1, 1.1, nan], [nan, 0, inf, nan, nan]),
    ],
)
def test_ends_and_outside_of_the_support(method, arguments, expected):
    gap = Mixture(draw("weibull"), "weibull", validate_args=False)
    assert_array_equal(getattr(gap, method)(double(arguments)), expected)
    with pytest.raises(ValueError, match=r"support|between 0 and 1"):
        getattr(Mixture(gap.params, "weibull", validate_args=True), method)(-0.1)


def test_log_mass_of_intervals_that_leave_the_support():
    gap = Mixture(draw("weibull"), "weibull", validate_args=False)
    mass = gap.log_mass(double([-1, -3, 2, inf, 1, 1, nan]), double([3, 1, inf, 1, 0, -1, 1]))
    assert_allclose(mass.exp(), [gap.cdf(2), 0, gap.survival(2), 0, 0, nan, nan], rtol=1e-12)


@pytest.mark.parametrize("batch", [(), (0,), (4,), (2, 1)])
def test_shapes_and_types(batch):
    gap = Mixture(draw("expdecay", *batch).float(), "expdecay").expand((5, *batch))
    t = gap.rsample((2,))
    for value in (t, gap.log_prob(t), gap.icdf(gap.cdf(t)), gap.mean.expand_as(t)):
        assert (value.shape, value.dtype) == ((2, 5, *batch), torch.float32)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (torch.zeros(4, 2), r"\[\.\.\., 3, K\].*log_rate, log_shape; got \[4, 2\]"),
        (torch.zeros(3, 0), "K ≥ 1"),
        (torch.full((3, 2), nan), "params"),
    ],
)
def test_bad_params_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        Mixture(params, "weibull")
