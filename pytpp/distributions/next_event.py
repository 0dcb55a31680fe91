"""The joint law of the next event's gap and type."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pytpp import functional
from pytpp.distributions.inverse import inverse_log_survival


@dataclass(frozen=True)
class NextEvent:
    """For each of R histories: a type is drawn, then whether it ever comes, then its gap.

    Attributes:
        type_log_probs: ``[R, M]``.
        params: The gap's mixture, ``[R, M, P, K]``, or ``[R, 1, P, K]`` if the types share it.
        family: The mixture's family.
        end_logits: ``[R, M]`` or ``[R, 1]``, for the chance that it never comes; −∞ for none.

    >>> law = NextEvent(torch.tensor([[0.25, 0.75]]).log(), torch.zeros(1, 1, 3, 1), "weibull",
    ...                 torch.tensor([[-math.inf]]))
    >>> law.log_intensity(torch.tensor([2.0])).exp()
    tensor([[0.2500, 0.7500]])
    """

    type_log_probs: Tensor
    params: Tensor
    family: str
    end_logits: Tensor

    def numel(self) -> int:
        """How many numbers it holds."""
        return self.type_log_probs.numel() + self.params.numel()

    def double(self) -> "NextEvent":
        """The same law in float64."""
        log_probs = self.type_log_probs.double().log_softmax(-1)
        return NextEvent(log_probs, self.params.double(), self.family, self.end_logits.double())

    def log_survival(self, gap: Tensor) -> Tensor:
        """``[R]``: log P(no event within ``gap``)."""
        return torch.logaddexp(self._log_pending(gap).logsumexp(-1), self._log_ended)

    def log_intensity(self, gap: Tensor) -> Tensor:
        """``[R, M]``: each type's log-intensity, ``gap`` after the last event."""
        states = torch.cat([self._log_pending(gap), self._log_ended[:, None]], -1)
        hazards = functional.mixture_log_hazard(gap[:, None], self.params, self.family)
        return states.log_softmax(-1)[:, :-1] + hazards

    def type_after(self, quiet: Tensor) -> Tensor:
        """``[R, M]``: the next type's log-probabilities, if it comes after ``quiet``."""
        return self._log_pending(quiet).log_softmax(-1)

    def type_given(self, gap: Tensor, resolution: float = 0) -> Tensor:
        """``[R, M]``: the type's log-probabilities, once the gap is known."""
        gaps = gap[:, None].expand(self.params.shape[:2])
        loss = functional.mixture_nll(
            gaps, self.params, self.family, resolution=resolution, reduction="none"
        )
        return (self._log_coming - _relative(loss)).log_softmax(-1)

    def quantile(self, level: float, quiet: Tensor) -> Tensor:
        """``[R]``: a quantile of the gap, given that it exceeds ``quiet``; ∞ if there is none."""
        target, ended = self.log_survival(quiet) + math.log1p(-level), self._log_ended
        pending = target + torch.log(-torch.expm1((ended - target).clamp(max=0)))
        pending = pending - self._log_coming.logsumexp(-1)
        return inverse_log_survival(pending.clamp(max=0), self._marginal, self.family).maximum(
            quiet
        )

    def median_and_mean(self, longest: float) -> tuple[Tensor, Tensor]:
        """``[R]`` each: of the gap, given that an event comes within ``longest``.

        The bound keeps the mean finite and sane where a faint component has a huge tail.
        """

        def survival(t: Tensor) -> Tensor:
            return functional.mixture_log_survival(t, self._marginal, self.family).exp()

        beyond = survival(self.params.new_full((len(self.params),), longest)).clamp(max=1 - 1e-4)
        median = inverse_log_survival(((1 + beyond) / 2).log(), self._marginal, self.family)
        median = median.clamp(1e-15 * longest, longest)
        # Integrate the survival outwards from the median, where a sharp law changes fastest.
        mean, reach = median.clone(), (longest / median).log()
        for distance, weight in _outward_nodes(6):
            mean -= weight * median * (1 - survival(median * (1 - distance))) / (1 - beyond)
        for distance, weight in _outward_nodes(14):
            t = median * (distance * reach).exp()
            mean += weight * reach * t * (survival(t) - beyond).clamp(min=0) / (1 - beyond)
        return median, mean

    @cached_property
    def _log_coming(self) -> Tensor:
        return self.type_log_probs + logsigmoid(-self.end_logits)

    @cached_property
    def _log_ended(self) -> Tensor:
        return (self.type_log_probs + logsigmoid(self.end_logits)).logsumexp(-1)

    def _log_pending(self, gap: Tensor) -> Tensor:
        """``[R, M]``: log P(the next event has this type and comes after ``gap``)."""
        survival = functional.mixture_log_survival(gap[:, None], self.params, self.family)
        return self._log_coming + survival.clamp(min=torch.finfo(survival.dtype).min / 2)

    @cached_property
    def _marginal(self) -> Tensor:
        """``[R, P, M·K]``: the gap's mixture over all types, given that an event comes."""
        if self.params.shape[1] == 1:
            return self.params[:, 0]
        params = self.params.transpose(1, 2).clone(memory_format=torch.contiguous_format)
        params[:, 0] = params[:, 0].log_softmax(-1) + self._log_coming[..., None]
        return params.flatten(-2)


def _relative(loss: Tensor) -> Tensor:
    """Less each row's least, which keeps the digits of what it is then added to."""
    return (loss - loss.amin(-1, keepdim=True)).nan_to_num(0, math.inf)


def _outward_nodes(count: int) -> list[tuple[float, float]]:
    """Nodes and weights for an integral over [0, 1]: Gauss-Legendre in the square root."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    roots = (nodes + 1) / 2
    return list(zip((roots**2).tolist(), (weights * roots).tolist(), strict=True))
