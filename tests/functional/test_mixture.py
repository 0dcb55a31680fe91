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
    value_and_gradients,
)

from pytpp import functional as F
from pytpp.functional.checks import rows_of


@pytest.mark.parametrize("quantity", ["log_prob", "log_survival", "log_hazard"])
@pytest.mark.parametrize("components", [1, 7])
def test_quantities_match_the_reference(native, dtype, family, quantity, components):
    function = getattr(F, f"mixture_{quantity}")
    inputs = (
        random_gaps(37, dtype=dtype),
        random_params(family, 37, components=components, dtype=dtype),
    )
    assert_matches_reference(lambda t, params: function(t, params, family), inputs)


@pytest.mark.parametrize("scale", [1e-7, 1e-4, 1e-2, 0.1, 1])
def test_mass_matches_the_reference_at_any_width(native, dtype, family, scale):
    lower, width = random_gaps(37, dtype=dtype), random_gaps(37, dtype=dtype)
    params = random_params(family, 37, components=3, dtype=dtype)
    assert_matches_reference(
        lambda lower, width, params: F.mixture_log_mass(lower, scale * width, params, family),
        (lower, width, params),
        "tail",
    )


@pytest.mark.parametrize("resolution", [0, 0.01, 1])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_loss_matches_the_reference(native, dtype, family, resolution, reduction):
    options = {"observed": torch.rand(5, 9) < 0.7, "mask": torch.rand(5, 9) < 0.8}
    options |= {"resolution": resolution, "reduction": reduction}
    inputs = random_gaps(5, 9, dtype=dtype), random_params(family, 5, 9, components=5, dtype=dtype)
    assert_matches_reference(
        lambda t, params: F.mixture_nll(t, params, family, **options),
        inputs,
        "tail" if resolution else "ordinary",
    )


def test_loss_is_made_of_the_quantities(backend, family):
    t, observed = torch.tensor([0.0, 0.5, 1.0, 1.5]).double(), torch.tensor([1, 1, 0, 1]).bool()
    params = random_params(family, 4, components=3, dtype=torch.float64)
    lower = (t - 0.25).clamp(min=0)
    event = F.mixture_log_mass(lower, t + 0.25 - lower, params, family) - math.log(0.5)
    expected = -torch.where(observed, event, F.mixture_log_survival(t, params, family))
    options = {"observed": observed, "resolution": 0.5}
    assert_close(F.mixture_nll(t, params, family, reduction="none", **options), expected)
    mask = torch.tensor([True, False, True, True])
    assert_close(F.mixture_nll(t, params, family, mask=mask, **options), expected[mask].mean())


@pytest.mark.parametrize(("rows", "features", "components"), [(1, 1, 1), (70, 33, 5), (700, 8, 40)])
def test_projection_equals_linear_then_loss(native, dtype, family, rows, features, components):
    options = {"observed": torch.rand(rows) < 0.7, "mask": torch.arange(rows) % 5 != 1}
    layer = random_layer([rows], features, rows_of(family) * components, dtype)

    def unfused(t, *layer):
        params = torch.nn.functional.linear(*layer).unflatten(-1, (-1, components))
        return F.mixture_nll(t, params, family, **options)

    inputs = (random_gaps(rows, dtype=dtype), *layer)
    assert_same(lambda *inputs: F.linear_mixture_nll(*inputs, family, **options), unfused, inputs)


@pytest.mark.parametrize("resolution", [0, 0.1])
def test_ending_mixes_in_a_gap_that_never_closes(backend, family, resolution):
    options = {"observed": torch.rand(40) < 0.5, "resolution": resolution, "reduction": "none"}
    layer = random_layer([40], 6, rows_of(family) * 3 + 1, torch.float64)

    def by_hand(t, hidden, weight, bias):
        going = F.linear_mixture_nll(t, hidden, weight[:-1], bias[:-1], family, **options)
        ended = (hidden @ weight[-1] + bias[-1]).sigmoid()
        return -((1 - ended) * (-going).exp() + ended * ~options["observed"]).log()

    assert_same(
        lambda *inputs: F.linear_mixture_nll(*inputs, family, may_end=True, **options),
        by_hand,
        (random_gaps(40, dtype=torch.float64), *layer),
    )


def test_survival_to_zero_is_exactly_one(backend, dtype, family):
    params = random_params(family, 20, components=5, dtype=dtype)
    results = value_and_gradients(
        lambda params: F.mixture_log_survival(torch.zeros(20), params, family), [params]
    )
    assert_close(results[0], torch.zeros(20))
    assert_close(results[1], torch.zeros_like(params))


@pytest.mark.parametrize(
    ("family", "second", "expected"),
    [
        ("lognormal", 0, -math.inf),
        ("logcauchy", 0, math.inf),
        ("weibull", -1, math.inf),
        ("weibull", 0, 0.5),
        ("weibull", 1, -math.inf),
        ("gompertz", 0, 0.5),
    ],
)
def test_density_at_zero_is_its_limit(backend, dtype, family, second, expected):
    params = torch.tensor([[0], [0.5], [second]], dtype=dtype, requires_grad=True)
    for function in (F.mixture_log_prob, F.mixture_log_hazard):
        value = function(torch.tensor(0.0), params, family)
        assert value.item() == pytest.approx(expected)
        if math.isinf(expected):
            assert not torch.autograd.grad(value, params)[0].any()


def test_an_overflowing_component_drops_out(backend):
    params = torch.tensor([[0.0, 0.0], [0.0, 0.0], [0.0, 6.0]], requires_grad=True)
    value = F.mixture_log_prob(torch.tensor(50.0), params, "weibull")
    assert_close(value, -50 - math.log(2))
    assert not torch.autograd.grad(value, params)[0][1:, 1].any()


def test_hazard_gradient_survives_a_huge_integral(backend):
    params = torch.tensor([[0.3, 0.0], [0.0, 1.0], [0.0, 0.0]], requires_grad=True)
    value = F.mixture_log_hazard(torch.tensor(30.0), params, "gompertz")
    assert_close(torch.autograd.grad(value, params)[0], [[0, 0], [1, 0], [30, 0]])


def test_times_broadcast_against_parameters(backend):
    t, params = torch.rand(4, 1), random_params("weibull", 3, components=2, dtype=torch.float32)
    expected = F.mixture_log_prob(t.repeat(1, 3), params.repeat(4, 1, 1, 1), "weibull")
    assert torch.equal(F.mixture_log_prob(t, params, "weibull"), expected)
