"""Heads that draw the next event's type first, and then its gap."""

import torch
from torch import Tensor, nn

from pytpp import functional
from pytpp.distributions import NextEvent
from pytpp.functional.checks import expanded
from pytpp.nn.heads import MixtureHead


class IndependentHead(nn.Module):
    """p(type | history) · p(gap | history). The arguments are those of ``MixtureHead``.

    >>> head = IndependentHead(32, num_types=5)
    >>> head(torch.randn(9, 32), torch.rand(9), torch.randint(5, (9,))).shape
    torch.Size([])
    """

    def __init__(
        self,
        features: int,
        num_types: int,
        family: str = "lognormal",
        components: int = 16,
        may_end: bool = False,
    ) -> None:
        super().__init__()
        self.types = nn.Linear(features, num_types)
        self.gaps = MixtureHead(features, family, components, may_end)

    def forward(
        self,
        hidden: Tensor,
        t: Tensor,
        types: Tensor,
        *,
        observed: Tensor | None = None,
        mask: Tensor | None = None,
        reduction: str = "mean",
        resolution: float = 0,
    ) -> Tensor:
        """The loss of gap and type, with the options of ``functional.typewise_nll``."""
        hidden, types = expanded("hidden", hidden, t.shape, 1), expanded("types", types, t.shape)
        events = mask if observed is None else observed if mask is None else observed & mask
        inner = "sum" if reduction == "mean" else reduction
        layer = self.types
        loss = functional.linear_cross_entropy(
            types, hidden, layer.weight, layer.bias, mask=events, reduction=inner
        ) + self._gap_loss(hidden, t, types, observed, mask, inner, resolution)
        if reduction != "mean":
            return loss
        return loss / (max(1, t.numel()) if mask is None else mask.expand_as(t).sum().clamp(min=1))

    def next_event(self, hidden: Tensor) -> NextEvent:
        """The law of the next event after each of ``[R, features]`` hidden states."""
        states = self._state_for_each_type(hidden)
        gaps = self.gaps
        log_probs = self.types(hidden).log_softmax(-1)
        return NextEvent(log_probs, gaps.params(states), gaps.family, gaps.end_logits(states))

    def _state_for_each_type(self, hidden: Tensor) -> Tensor:
        return hidden.unsqueeze(-2)

    def _gap_loss(
        self,
        hidden: Tensor,
        t: Tensor,
        types: Tensor,
        observed: Tensor | None,
        mask: Tensor | None,
        reduction: str,
        resolution: float,
    ) -> Tensor:
        return self.gaps(
            hidden, t, observed=observed, mask=mask, reduction=reduction, resolution=resolution
        )


class ConditionalHead(IndependentHead):
    """p(type | history) · p(gap | type, history): each type rescales and shifts the hidden state.

    An event costs about as much as in ``IndependentHead``. A row with no event sums over all types,
    and picking those rows out is a graph break under ``torch.compile``.

    >>> head = ConditionalHead(32, num_types=5)
    >>> head.next_event(torch.randn(9, 32)).params.shape
    torch.Size([9, 5, 3, 16])
    """

    def __init__(
        self,
        features: int,
        num_types: int,
        family: str = "lognormal",
        components: int = 16,
        may_end: bool = False,
    ) -> None:
        super().__init__(features, num_types, family, components, may_end)
        self.gain = nn.Parameter(torch.zeros(num_types, features))
        self.shift = nn.Parameter(torch.zeros(num_types, features))

    def _state_for_each_type(self, hidden: Tensor) -> Tensor:
        return torch.addcmul(self.shift, hidden.unsqueeze(-2), 1 + self.gain)

    def _gap_loss(
        self,
        hidden: Tensor,
        t: Tensor,
        types: Tensor,
        observed: Tensor | None,
        mask: Tensor | None,
        reduction: str,
        resolution: float,
    ) -> Tensor:
        mask = torch.ones_like(t, dtype=torch.bool) if mask is None else mask.expand_as(t)
        events = mask if observed is None else mask & observed
        hidden = hidden.where(mask.unsqueeze(-1), 0)
        own = types.where(events, 0).flatten().long()
        gain, shift = (x.index_select(0, own).view_as(hidden) for x in (1 + self.gain, self.shift))
        states = torch.addcmul(shift, hidden, gain)
        loss = self.gaps(states, t, mask=events, reduction=reduction, resolution=resolution)
        if observed is None or not (quiet := mask & ~observed).any():
            return loss

        hidden = hidden[quiet]
        states = self._state_for_each_type(hidden)
        gaps = t[quiet].unsqueeze(-1).expand(states.shape[:-1])
        survival = -self.gaps(states, gaps, observed=quiet.new_zeros(()), reduction="none")
        quiet_loss = -(self.types(hidden).log_softmax(-1) + survival).logsumexp(-1)
        return (
            loss + quiet_loss.sum()
            if reduction == "sum"
            else loss.masked_scatter(quiet, quiet_loss)
        )
