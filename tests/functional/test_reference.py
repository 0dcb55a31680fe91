"""The reference formulas: derivatives, identities, limits and function transforms."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from pytpp.functional.families import FAMILIES, get_family
from pytpp.functional.reference import mixture, typewise

every_family = pytest.mark.parametrize("family", FAMILIES)
every_form = pytest.mark.parametrize("resolution", [0, 0.5])


def tensor(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def draw(family, *batch, components=2):
    rows = 1 + len(FAMILIES[family].parameters)
    return (torch.randn(*batch, rows, components, dtype=torch.float64) / 2).requires_grad_()


def gradients(value, *inputs):
    return torch.autograd.grad(value.sum(), inputs, retain_graph=True, materialize_grads=True)


def exactly(actual, expected):
    assert_close(actual, expected, rtol=1e-11, atol=1e-11)


def all_operations(t, width, params, family):
    """``[N, 6]`` from ``params`` ``[N, 2, P, K]``."""
    first, index = params[:, 0], torch.arange(len(t))
    values = [f(t, first, family) for f in (mixture.log_prob, mixture.log_survival)]
    values += [mixture.log_hazard(t, first, family), mixture.log_mass(t, width, first, family)]
    values += [typewise.nll(t, index % 2, params, family, index % 3 < 2, None, r) for r in (0, 0.5)]
    return values


def test_an_unknown_family_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'gamma'.*lognormal, gompertz"):
        get_family("gamma")


@every_family
def test_first_and_second_derivatives(family):
    # The first row sits on every switch between branches: z = 0 and shape = 1.
    params = draw(family, 3, 2).detach()
    params[0] = 0
    inputs = tensor([1.0, 0.02, 2.0]), tensor([0.7, 0.001, 0.03]), params.requires_grad_()

    def operations(*inputs):
        return torch.stack(all_operations(*inputs, family))

    assert gradcheck(operations, inputs, fast_mode=True)
    assert gradgradcheck(operations, inputs, fast_mode=True)


@every_family
def test_density_hazard_and_mass_follow_from_survival(family):
    t, params = tensor([0.01, 0.3, 1.0, 3.0]), draw(family, 4)
    survival = mixture.log_survival(t, params, family)
    hazard = mixture.log_hazard(t, params, family)
    exactly(hazard.exp(), -gradients(survival, t)[0])
    exactly(mixture.log_prob(t, params, family), hazard + survival)
    for width in (t / 100, t):
        drop = survival.exp() - mixture.log_survival(t + width, params, family).exp()
        exactly(mixture.log_mass(t, width, params, family).exp(), drop)
    narrow = mixture.log_mass(t, torch.full_like(t, 1e-200), params, family)
    exactly(narrow, hazard + survival + math.log(1e-200))


@every_family
def test_extreme_input_gives_no_nan_and_infinite_values_no_gradient(family):
    times = torch.tensor([0, 1e-300, 1e-30, 1e-3, 1, 50, 1e8, 1e30], dtype=torch.float64)
    t, width = times[torch.randint(len(times), (2, 2000))].requires_grad_()
    params = draw(family, 2000, 2).detach()
    params = (params * 10.0 ** torch.randint(-1, 5, params.shape)).clamp(-100, 100)
    params[::3, :, 0, 0] = -math.inf
    for value in all_operations(t, width, params.requires_grad_(), family):
        assert not value.isnan().any()
        for gradient in gradients(value, t, width, params):
            assert not gradient.isnan().any()
            assert not gradient[value.isinf()].any()


@pytest.mark.parametrize("family", ["gompertz", "weibull"])
def test_the_edge_of_overflow_gives_no_nan(family):
    exponent = torch.linspace(690, 720, 301, dtype=torch.float64)
    t = (exponent / 100 if family == "gompertz" else (exponent / 100).exp()).requires_grad_()
    params = tensor([[0.0, 1.0], [0.0, 0.0], [math.log(100)] * 2]).expand(len(t), 2, 3, 2)
    for value in all_operations(t, t / 1000, params, family):
        assert not any(x.isnan().any() for x in (value, *gradients(value, t, params)))


def test_hazard_outlives_an_overflowing_survival():
    t, params = tensor(1000.0), tensor([[0.0, 0.0], [0.5, 0.0], [0.0, 1.0]])
    assert mixture.log_survival(t, params, "gompertz") == -math.inf
    assert mixture.log_hazard(t, params, "gompertz") == 1000.5


def test_hazard_gradient_far_in_the_normal_tail():
    # There the hazard is (t − loc)/σ², to a relative 1/z².
    t, params = tensor(1e8), tensor([[0.0], [0.0], [0.0]])
    (gradient,) = gradients(mixture.log_hazard(t, params, "gaussian"), params)
    assert_close(gradient, tensor([[0.0], [-1e-8], [-2.0]]), rtol=1e-12, atol=0)


@every_family
def test_survival_at_zero_is_one_whatever_the_parameters(family):
    params = draw(family, 20)
    value = mixture.log_survival(tensor([0.0] * 20), 10 * params, family)
    assert not value.any()
    assert not gradients(value, params)[0].any()


@pytest.mark.parametrize(
    ("family", "theta", "expected"),
    [
        ("lognormal", [0, 0], -math.inf),
        ("logcauchy", [0, 0], math.inf),
        ("weibull", [0.5, -1], math.inf),
        ("weibull", [0.5, 0], 0.5),
        ("weibull", [0.5, 1], -math.inf),
        ("gompertz", [0.5, 1], 0.5),
        ("expdecay", [0, 0, 1], math.log(2)),
        ("gaussian", [0, 0], math.log(2 / math.pi) / 2),
    ],
)
def test_density_at_zero_is_its_limit(family, theta, expected):
    params = tensor([0, *theta]).unsqueeze(-1)
    assert mixture.log_prob(tensor(0.0), params, family).item() == pytest.approx(expected)


@every_family
def test_cells_and_a_censored_remainder_add_up_to_one(family):
    t = tensor([0.0, 0.5, 1.0, 1.5, 1.75])
    observed, scale = t < 1.75, torch.tensor([0.5] * 4 + [1])
    params = draw(family, 3).expand(5, -1, -1, -1)
    single = torch.exp(-mixture.nll(t, params[:, 0], family, observed, 0.5))
    assert (single * scale).sum().item() == pytest.approx(1, abs=1e-12)
    losses = [
        typewise.nll(t, torch.full((5,), m), params, family, observed, None, 0.5) for m in range(3)
    ]
    chance = torch.exp(-torch.stack(losses)) * scale
    assert (chance[:, :4].sum() + chance[0, 4]).item() == pytest.approx(1, abs=1e-12)


@every_family
@pytest.mark.parametrize("resolution", [0, 1e-9])
def test_typewise_loss_is_integrals_less_log_hazard(family, resolution):
    t, params = tensor([0.4, 1.0, 2.0]), draw(family, 3, 3)
    types, observed = torch.tensor([2, 0, -7]), torch.tensor([True, True, False])
    hazard = mixture.log_hazard(t, params[torch.arange(3), types.clamp(min=0)], family)
    expected = -mixture.log_survival(t[:, None], params, family).sum(-1) - observed * hazard
    actual = typewise.nll(t, types, params, family, observed, None, resolution)
    assert_close(actual, expected, rtol=1e-8, atol=1e-8)


@every_form
def test_a_type_not_at_risk_is_as_good_as_absent(resolution):
    t, types, params = tensor([0.4, 2.0]), torch.tensor([0, 1]), draw("weibull", 2, 2)
    padded = torch.cat([params, torch.full_like(params, math.nan)], 1)
    at_risk = torch.tensor([True, True, False, False]).expand(2, 4)
    loss = typewise.nll(t, types, padded, "weibull", None, at_risk, resolution)
    expected = typewise.nll(t, types, params, "weibull", None, None, resolution)
    exactly(loss, expected)
    exactly(gradients(loss, t, params), gradients(expected, t, params))
    assert not gradients(loss, padded)[0][:, 2:].any()
    impossible = typewise.nll(t, types + 2, padded, "weibull", None, at_risk, resolution)
    assert impossible.tolist() == [math.inf, math.inf]


@every_family
@pytest.mark.parametrize("spread", [0.2, 1.0, 3.0])
def test_start_is_near_the_gap_and_survives_far_longer_ones(family, spread):
    component, gap = FAMILIES[family], torch.tensor([0.01, 1.0, 100.0])
    theta = [x.requires_grad_() for x in component.start(gap, spread)]
    survival = component.log_survival(gap, *theta).exp()
    assert ((survival > 0.49) & (survival < 0.6)).all()
    outlier = component.log_density(5000 * gap, *theta)
    assert all(x.square().isfinite().all() for x in (outlier, *gradients(outlier, *theta)))


@every_family
def test_function_transforms_agree_with_autograd(family):
    t, params = tensor([0.1, 2.0]).detach(), draw(family, 2, 2)

    def total(t, params):
        return sum(all_operations(t[None], t[None], params[None], family)).sum()

    (expected,) = gradients(total(t[0], params[0]) + total(t[1], params[1]), params)
    exactly(torch.func.vmap(torch.func.grad(total, 1))(t, params), expected)
    direction = torch.randn_like(params[0])
    _, slope = torch.func.jvp(lambda p: total(t[0], p), (params[0],), (direction,))
    exactly(slope, (expected[0] * direction).sum())
    _, curvature = torch.autograd.functional.vhp(lambda p: total(t[0], p), params[0], direction)
    hessian = torch.func.hessian(total, 1)(t[0], params[0])
    exactly(torch.tensordot(hessian, direction, 3), curvature)


@pytest.mark.slow
@every_family
def test_compiles_to_one_graph(family):
    inputs = tensor([0.1, 0.5, 2.0]), tensor([0.7, 0.001, 0.03]), draw(family, 3, 2)
    torch.compiler.reset()
    compiled = torch.compile(all_operations, fullgraph=True, backend="eager")
    exactly(compiled(*inputs, family), all_operations(*inputs, family))
