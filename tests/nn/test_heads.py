import pytest
import torch

from pytpp import nn

HEADS = {
    "mixture": lambda family: nn.MixtureHead(6, family, 3, may_end=True),
    "typewise": lambda family: nn.TypewiseHead(6, 4, family, 3),
    "independent": lambda family: nn.IndependentHead(6, 4, family, 3, may_end=True),
    "conditional": lambda family: nn.ConditionalHead(6, 4, family, 3, may_end=True),
}


def make(kind, family):
    head = HEADS[kind](family).double()
    with torch.no_grad():
        for parameter in head.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return head


@pytest.mark.parametrize("kind", HEADS)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_padded_equals_flat(kind, family, reduction):
    head, mask = make(kind, family), torch.arange(7) < torch.tensor([[7], [2], [5]])
    hidden = torch.randn(3, 7, 6).double().where(mask[..., None], torch.nan)
    t, types = (
        torch.rand(3, 7).double().where(mask, torch.nan),
        torch.randint(4, (3, 7)).where(mask, 4),
    )
    observed, inputs = torch.rand(3, 7) < 0.7, (hidden, t, types)[: 2 if kind == "mixture" else 3]
    padded = head(*inputs, observed=observed, mask=mask, reduction=reduction)
    rows = head(*(x[mask] for x in inputs), observed=observed[mask], reduction="none")
    flat = {
        "mean": rows.mean(),
        "sum": rows.sum(),
        "none": torch.zeros_like(t).masked_scatter(mask, rows),
    }
    torch.testing.assert_close(padded, flat[reduction])
    gradients = (
        torch.autograd.grad(x.sum(), list(head.parameters())) for x in (padded, flat[reduction])
    )
    torch.testing.assert_close(*gradients)


def test_the_loss_is_that_of_the_distribution(family):
    head, hidden, t = nn.MixtureHead(6, family), torch.randn(9, 6), torch.rand(9)
    torch.testing.assert_close(head(hidden, t), -head.distribution(hidden).log_prob(t).mean())


@pytest.mark.parametrize("kind", ["independent", "conditional"])
def test_the_loss_is_that_of_the_next_event(kind, family):
    head, hidden, t = make(kind, family), torch.randn(9, 6).double(), torch.rand(9).double()
    types, observed = torch.randint(4, (9,)), torch.arange(9) % 3 > 0
    law = head.next_event(hidden)
    expected = law.log_survival(t) + law.log_intensity(t)[range(9), types] * observed
    torch.testing.assert_close(
        head(hidden, t, types, observed=observed, reduction="none"), -expected
    )


@pytest.mark.parametrize("kind", HEADS)
def test_compiles_to_one_graph(kind):
    torch.compiler.reset()
    head = make(kind, "weibull")
    inputs = torch.randn(9, 6).double(), torch.rand(9).double(), torch.randint(4, (9,))
    inputs, mask = inputs[: 2 if kind == "mixture" else 3], torch.arange(9) > 2
    compiled = torch.compile(head, fullgraph=True, dynamic=True, backend="aot_eager")
    torch.testing.assert_close(compiled(*inputs, mask=mask), head(*inputs, mask=mask))


@pytest.mark.parametrize("kind", ["independent", "conditional"])
def test_types_and_states_broadcast_to_the_gaps(kind):
    head, inputs = (
        make(kind, "weibull"),
        (torch.randn(5, 6).double(), torch.rand(2, 5), torch.tensor(1)),
    )
    torch.testing.assert_close(head(*inputs), head(*inputs, reduction="none").mean())
