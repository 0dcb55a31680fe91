"""Heads that turn any hidden state, padded or flat, into the loss of a gap."""

from typing import Any

import torch
from torch import Tensor, nn

from pytpp import functional
from pytpp.distributions import Mixture
from pytpp.functional.checks import rows_of
from pytpp.functional.families import get_family


class _MixtureProjection(nn.Module):
    def __init__(self, features: int, shape: tuple[int, ...], family: str, extra: int = 0) -> None:
        super().__init__()
        if min(features, *shape) < 1:
            raise ValueError(f"sizes must be positive, got {features} features and {list(shape)}")
        self.family, self.shape, self._size = family, shape, torch.Size(shape).numel()
        # Small weights, so that training starts from the mixture that `start_at` sets.
        bound = 0.3 / features**0.5
        self.weight = nn.Parameter(
            torch.empty(self._size + extra, features).uniform_(-bound, bound)
        )
        self.bias = nn.Parameter(torch.zeros(self._size + extra))
        self.start_at(torch.linspace(-2, 2, shape[-1] + 2)[1:-1].exp())

    @torch.no_grad()
    def start_at(self, gaps: Tensor, spread: float = 1.0) -> None:
        """Centre the K components on ``gaps``, each about ``spread`` wide in log time."""
        theta = get_family(self.family).start(gaps, spread)
        self.bias[: self._size].view(self.shape)[..., 1:, :] = torch.stack(theta)

    def params(self, hidden: Tensor) -> Tensor:
        """The mixtures' parameters, which the loss itself never stores."""
        weight, bias = self.weight[: self._size], self.bias[: self._size]
        return nn.functional.linear(hidden, weight, bias).unflatten(-1, self.shape)

    def distribution(self, hidden: Tensor) -> Mixture:
        """The law of the gap, given that an event comes."""
        return Mixture(self.params(hidden), self.family)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[1]} -> {list(self.shape)}, {self.family}"


class MixtureHead(_MixtureProjection):
    """A mixture for the gap. It starts out suited to gaps near 1; see ``start_at``.

    With ``may_end``, it also learns the chance that no further event ever comes.

    >>> head = MixtureHead(32, "weibull", components=8)
    >>> hidden, gaps = torch.randn(4, 50, 32), torch.rand(4, 50)
    >>> head(hidden, gaps, mask=gaps > 0.1).backward()
    >>> head.distribution(hidden).mean.shape
    torch.Size([4, 50])
    """

    def __init__(
        self, features: int, family: str = "lognormal", components: int = 16, may_end: bool = False
    ) -> None:
        super().__init__(features, (rows_of(family), components), family, int(may_end))
        self.may_end = may_end

    def forward(self, hidden: Tensor, t: Tensor, **options: Any) -> Tensor:
        """The loss; ``options`` are those of ``functional.mixture_nll``."""
        return functional.linear_mixture_nll(
            t, hidden, self.weight, self.bias, self.family, may_end=self.may_end, **options
        )

    def end_logits(self, hidden: Tensor) -> Tensor:
        """The logit of the chance that no further event comes."""
        if not self.may_end:
            return hidden.new_full(hidden.shape[:-1], -torch.inf)
        return hidden @ self.weight[-1] + self.bias[-1]


class TypewiseHead(_MixtureProjection):
    """A mixture for each type; the one that fires first is the next event.

    >>> head = TypewiseHead(32, num_types=5, family="gompertz", components=4)
    >>> head(torch.randn(9, 32), torch.rand(9), torch.randint(5, (9,)), reduction="none").shape
    torch.Size([9])
    """

    def __init__(
        self, features: int, num_types: int, family: str = "lognormal", components: int = 16
    ) -> None:
        super().__init__(features, (num_types, rows_of(family), components), family)

    def forward(self, hidden: Tensor, t: Tensor, types: Tensor, **options: Any) -> Tensor:
        """The loss of gap and type; ``options`` are those of ``functional.typewise_nll``."""
        return functional.linear_typewise_nll(
            t,
            types,
            hidden,
            self.weight,
            self.bias,
            self.family,
            num_types=self.shape[0],
            **options,
        )
