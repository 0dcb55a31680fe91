"""Elementary functions whose values and autograd derivatives are accurate over their whole range.

Autograd multiplies the slope of the branch that ``torch.where`` rejects by zero, and 0·∞ is NaN.
So each branch here, and in the families, gets an input on which it stays finite.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

# Below this, 1 − exp(−x) cancels and a series takes over.
SERIES_LIMIT = 0.05

# Beyond ± this, softplus(x) is x or exp(x) to double precision.
_SOFTPLUS_LIMIT = 40.0


def softplus(x: Tensor) -> Tensor:
    """log(1 + eˣ)."""
    return torch.nn.functional.softplus(x, threshold=_SOFTPLUS_LIMIT)


def log_softplus(x: Tensor) -> Tensor:
    """log log(1 + eˣ)."""
    return torch.where(x < -_SOFTPLUS_LIMIT, x, softplus(x.clamp(min=-_SOFTPLUS_LIMIT)).log())


def log_add(x: Tensor, y: Tensor) -> Tensor:
    """log(eˣ + eʸ) for a moderate x. The second derivative of ``torch.logaddexp`` can be NaN."""
    return x + softplus(y - x)


def exp_or_inf(x: Tensor, scale: Tensor | None = None) -> Tensor:
    """scale·eˣ, or ∞ with zero gradient where eˣ or the product overflows."""
    size = x if scale is None else x + scale.detach().clamp(min=1).log()
    overflows = size > math.floor(math.log(torch.finfo(x.dtype).max))
    value = torch.where(overflows, 0, x).exp()
    return torch.where(overflows, math.inf, value if scale is None else scale * value)


def _log_phi_series(x: Tensor) -> Tensor:
    square = x * x
    return square * (1 / 24 + square * (square / 181440 - 1 / 2880)) - x / 2


def log_phi(x: Tensor) -> Tensor:
    """log φ(x) for x ≥ 0, where φ(x) = (1 − e⁻ˣ)/x is the mean of e⁻ᵘ over [0, x]."""
    large = x.clamp(min=SERIES_LIMIT)
    direct = torch.log1p(-torch.exp(-large)) - large.log()
    return torch.where(x < SERIES_LIMIT, _log_phi_series(x.clamp(max=SERIES_LIMIT)), direct)


def log_event_chance(log_integral: Tensor) -> Tensor:
    """log(1 − exp(−D)) from log D: the chance of an event while the hazard adds up to D."""
    integral = log_integral.clamp(max=7).exp()  # exp(−e⁷) is already 0
    series = log_integral + _log_phi_series(integral.clamp(max=SERIES_LIMIT))
    direct = torch.log1p(-torch.exp(-integral.clamp(min=SERIES_LIMIT)))
    return torch.where(integral < SERIES_LIMIT, series, direct)


def log_time(t: Tensor) -> Tensor:
    """log t, with 0 standing in at t = 0, where the caller supplies the limit."""
    return torch.where(t == 0, 1, t).log()


def log_time_cell(lower: Tensor, width: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A cell's two ends in log time, and the log of the distance between them.

    The distance comes from the width, since the ends may round to one number. At ``lower`` = 0
    only the upper end has a meaning.
    """
    log_lower = log_time(lower)
    return log_lower, torch.log(lower + width), log_softplus(width.log() - log_lower)


def fixed_point(update: Callable[[Tensor], Tensor], start: Tensor, steps: int) -> Tensor:
    """Run ``steps`` Newton updates, of which autograd sees the last two.

    From a converged root, two are enough to make derivatives exact up to the third.
    """
    root = start.detach()
    for _ in range(steps - 2):
        root = update(root).detach()
    return update(update(root))
