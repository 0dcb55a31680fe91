"""Gradients of a mixture's quantiles and samples, by the implicit function theorem."""

import math

import torch
from torch import Tensor

from pytpp import functional
from pytpp.distributions.inverse import EARLY_LOG_SURVIVAL


def attach_gradient(
    t: Tensor, params: Tensor, family: str, probability: Tensor | None = None
) -> Tensor:
    """``t`` unchanged, but differentiable as the root of F(t; params) = ``probability``.

    Without ``probability``, F(t) is held fixed, which reparameterises a sample. First and second
    derivatives are exact. A time that underflows or overflows has zero gradient.
    """
    inside = (t >= torch.finfo(t.dtype).tiny) & (t < math.inf)
    root = torch.where(inside, t, 1)
    zero = torch.zeros_like(root)

    # The curve is log F early on and −log S later: whichever has the digits.
    fixed = params.detach()
    early = functional.mixture_log_survival(root, fixed, family) > EARLY_LOG_SURVIVAL

    def curve(time: Tensor) -> Tensor:
        log_cdf = functional.mixture_log_mass(zero, time, params, family)
        return torch.where(early, log_cdf, -functional.mixture_log_survival(time, params, family))

    goal = zero
    if probability is not None:
        probability = torch.where(inside, probability, 0.5)
        goal = torch.where(early, probability.log(), -torch.log1p(-probability)).to(t.dtype)

    value = curve(root)
    log_slope = torch.where(
        early,
        functional.mixture_log_prob(root, fixed, family) - value.detach(),
        functional.mixture_log_hazard(root, fixed, family),
    )
    compliance = torch.exp(-log_slope - root.log())  # d log t / d curve
    inside = inside & compliance.isfinite() & value.isfinite()
    compliance = torch.where(inside, compliance, 0)

    def newton_factor(value: Tensor) -> Tensor:
        error = value - goal
        return torch.exp(-compliance * torch.where(inside, error - error.detach(), 0))

    # Each factor is exactly 1, and each makes one more order of derivatives right.
    root = root * newton_factor(value)
    return torch.where(inside, root * newton_factor(curve(root)), t)
