"""Inputs, tolerances and comparisons for the tests of the fused operations."""

import torch

import pytpp
from pytpp.functional.checks import rows_of
from pytpp.functional.families import get_family

TOLERANCES = {
    (torch.float64, "ordinary"): 1e-10,
    (torch.float64, "tail"): 1e-10,
    (torch.float32, "ordinary"): 1e-5,
    (torch.float32, "tail"): 2e-4,
}


def assert_close(actual, expected, regime="ordinary", note=""):
    """The error is measured over max(1, the largest expected magnitude)."""
    expected = torch.as_tensor(expected, dtype=torch.float64)
    assert actual.shape == expected.shape, note
    if actual.numel():
        error = (actual.double() - expected).abs().max() / expected.abs().max().clamp(min=1)
        assert error <= TOLERANCES[actual.dtype, regime], f"{note}: error {error:.2e}"


def oracle_rows(case, gradient_of=None):
    """An oracle case's parameters, or a gradient in them, as P lists of K numbers."""
    rows = (
        case[f"grad_{gradient_of}"] if gradient_of else {"logits": case["logits"], **case["params"]}
    )
    return [rows[name] for name in ("logits", *get_family(case["family"]).parameters)]


def random_params(family, *shape, components, dtype):
    params = 0.6 * torch.randn(*shape, rows_of(family), components, dtype=dtype)
    if family == "gompertz":
        params[..., 2, :] -= 1
    return params.requires_grad_()


def random_gaps(*shape, dtype):
    return (0.02 + 2 * torch.rand(shape, dtype=dtype)).requires_grad_()


def random_layer(rows, features, outputs, dtype):
    """hidden, weight and bias."""
    shapes = [((*rows, features), 1), ((outputs, features), 0.3 / features**0.5), ((outputs,), 0.2)]
    return [(scale * torch.randn(shape, dtype=dtype)).requires_grad_() for shape, scale in shapes]


def value_and_gradients(function, inputs):
    """With fixed, unequal weights on the results, so that each row's gradient counts."""
    results = function(*inputs)
    value = torch.cat([x.flatten() for x in results]) if isinstance(results, tuple) else results
    weights = torch.linspace(0.5, -1.5, value.numel(), dtype=value.dtype).reshape(value.shape)
    return [value.detach(), *torch.autograd.grad(value, inputs, weights, materialize_grads=True)]


def assert_same(function, other, inputs, regime="ordinary"):
    results = zip(*(value_and_gradients(f, inputs) for f in (function, other)), strict=True)
    for position, (actual, expected) in enumerate(results):
        assert_close(actual, expected, regime, f"gradient {position}" if position else "value")


def assert_matches_reference(function, inputs, regime="ordinary"):
    assert_same(function, pytpp.backend("reference")(function), inputs, regime)
