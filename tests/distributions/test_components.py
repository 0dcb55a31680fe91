"""Single components against SciPy and mpmath."""

import math

import mpmath
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats
from torch.autograd import gradcheck, gradgradcheck

from pytpp import distributions as d


class ExpDecayTruth(stats.rv_continuous):
    """Hazard 0.3 + 2·exp(−0.5·t); SciPy derives the rest numerically."""

    def _cdf(self, t):
        return -np.expm1(-0.3 * t + 4 * np.expm1(-0.5 * t))

    def _pdf(self, t):
        return (0.3 + 2 * np.exp(-0.5 * t)) * (1 - self._cdf(t))


class LogCauchyTruth(stats.rv_continuous):
    log_time = stats.cauchy(0.3, 0.1)

    def _cdf(self, t):
        return self.log_time.cdf(np.log(t))

    def _pdf(self, t):
        return self.log_time.pdf(np.log(t)) / t

    def _ppf(self, p):
        return np.exp(self.log_time.ppf(p))

    def mean(self):
        return math.inf


log = math.log
CASES = {
    "lognormal": (d.LogNormal, (0.3, log(0.8)), stats.lognorm(0.8, scale=math.exp(0.3))),
    "gompertz": (d.Gompertz, (log(0.6), log(0.4)), stats.gompertz(1.5, scale=2.5)),
    "expdecay": (d.ExpDecay, (log(0.3), log(2), log(0.5)), ExpDecayTruth(a=0)),
    "weibull": (d.Weibull, (log(0.5), log(1.7)), stats.weibull_min(1.7, scale=2)),
    "logcauchy": (d.LogCauchy, (0.3, log(0.1)), LogCauchyTruth(a=0)),
    "gaussian": (d.TruncatedGaussian, (1, log(2)), stats.truncnorm(-0.5, np.inf, 1, 2)),
    "gaussian tail": (d.TruncatedGaussian, (-6, log(2)), stats.truncnorm(3, np.inf, -6, 2)),
}
every_case = pytest.mark.parametrize(("kind", "theta", "truth"), CASES.values(), ids=CASES)


def double(values):
    return torch.tensor(values, dtype=torch.float64)


@every_case
def test_functions_match_scipy(kind, theta, truth):
    gap, t = kind(*double(theta)), double([0.01, 0.5, 1.3, 4.0])
    assert_allclose(gap.log_prob(t), truth.logpdf(t), rtol=1e-9)
    assert_allclose(gap.cdf(t), truth.cdf(t), rtol=1e-9)
    assert_allclose(gap.survival(t), truth.sf(t), rtol=1e-9)
    assert_allclose(gap.hazard(t), truth.pdf(t) / truth.sf(t), rtol=1e-9)
    assert_allclose(gap.log_mass(t, t).exp(), truth.cdf(2 * t) - truth.cdf(t), rtol=1e-9)
    assert_allclose(gap.icdf(double([0.01, 0.5, 0.99])), truth.ppf([0.01, 0.5, 0.99]), rtol=1e-9)
    assert_allclose(gap.mean, truth.mean(), rtol=1e-7)


@every_case
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_samples_pass_a_ks_test(kind, theta, truth, dtype):
    sample = kind(*double(theta).to(dtype)).sample((5000,))
    assert sample.dtype == dtype
    assert stats.kstest(sample.double(), truth.cdf).pvalue > 0.001


@every_case
def test_rsample_has_the_gradient_that_keeps_the_cdf_fixed(kind, theta, truth):
    theta = double(theta).requires_grad_()
    t = kind(*theta).rsample((5,))
    gap = kind(*theta)
    implied = -gap.cdf(t.detach()) / double(truth.pdf(t.detach()))
    assert_allclose(*(torch.autograd.grad(x.sum(), theta)[0] for x in (t, implied)), rtol=1e-9)


@every_case
def test_icdf_has_first_and_second_derivatives(kind, theta, truth):
    inputs = double([0.02, 0.5, 0.9]).requires_grad_(), double(theta).requires_grad_()
    assert gradcheck(lambda p, theta: kind(*theta).icdf(p), inputs, fast_mode=True)
    assert gradgradcheck(lambda p, theta: kind(*theta).icdf(p), inputs, fast_mode=True)


@pytest.mark.parametrize("log_ratio", [-40, -1, 0.69, 0.7, 3, 6])
def test_means_without_an_elementary_form_match_mpmath(log_ratio):
    c, log_base = mpmath.exp(log_ratio), double([-30, -2, 0, 8])
    expected = mpmath.exp(c) * mpmath.e1(c)
    assert_allclose(d.Gompertz(double(log_ratio), 0).mean, float(expected), rtol=1e-12)
    with mpmath.workdps(50):
        bases = map(mpmath.exp, log_base.tolist())
        expected = [float(mpmath.hyp1f1(1, 1 + base, -c) / base) for base in bases]
    assert_allclose(d.ExpDecay(log_base, log_ratio, 0).mean, expected, rtol=1e-12)


def test_arguments_broadcast_expand_and_stay_live():
    loc = torch.zeros(3, 1)
    gap = d.LogNormal(loc=loc, log_scale=torch.tensor([0, 1])).expand((4, 3, 2))
    assert isinstance(gap, d.LogNormal)
    assert gap.batch_shape == gap.loc.shape == (4, 3, 2)
    assert gap.rsample((5,)).shape == (5, 4, 3, 2)
    loc += 1
    assert_allclose(gap.icdf(0.5), math.e, rtol=1e-6)


def test_a_nan_argument_is_named():
    with pytest.raises(ValueError, match="log_shape"):
        d.Weibull(0.0, math.nan)
