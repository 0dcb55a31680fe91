"""Tails and intervals of the standard normal, with upper tail Q and hazard H.

``torch.special.log_ndtr`` is no substitute: its derivative loses all digits far in the tail.
"""

import math

import torch
from torch import Tensor

from pytpp.functional.families.special import SERIES_LIMIT, fixed_point

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

# The derivative of erfcx loses z² units in the last place; past this a continued fraction is used.
_FAR = 25.0

# A step d from z is narrow, and is expanded about its middle, while d·max(1, |z|) is below this.
NARROW = 0.1


def _far_excess(z: Tensor) -> Tensor:
    """H(z) − z = 1/(z + 2/(z + 3/(z + …))), for z ≥ _FAR."""
    denominator = z
    for level in range(7, 1, -1):
        denominator = z + level / denominator
    return denominator.reciprocal()


def _half_square_above_zero(z: Tensor) -> Tensor:
    return torch.where(z > 0, z, 0).square() / 2


def _tail_from_erfcx(z: Tensor) -> Tensor:
    """log Q(z) + max(z, 0)²/2, with a derivative whose error grows like z."""
    size = torch.where(z > 0, z, -z)  # abs would have slope 0 at 0
    scaled = torch.special.erfcx(size * math.sqrt(0.5)) / 2
    return torch.where(z > 0, scaled.log(), torch.log1p(-scaled * torch.exp(-z * z / 2)))


def log_scaled_tail(z: Tensor) -> Tensor:
    """log Q(z) + max(z, 0)²/2: the tail without the square, which callers cancel by algebra."""
    far = z.clamp(min=_FAR)
    asymptotic = -torch.log(far + _far_excess(far)) - LOG_SQRT_2PI
    return torch.where(z > _FAR, asymptotic, _tail_from_erfcx(z))


def log_tail(z: Tensor) -> Tensor:
    """log Q(z)."""
    return _tail_from_erfcx(z) - _half_square_above_zero(z)


def _log_hazard(z: Tensor, scaled_tail: Tensor) -> Tensor:
    return -torch.where(z > 0, 0, z).square() / 2 - LOG_SQRT_2PI - scaled_tail


def log_hazard(z: Tensor) -> Tensor:
    """log H(z)."""
    return _log_hazard(z, log_scaled_tail(z))


def excess(z: Tensor) -> Tensor:
    """H(z) − z, the mean of Z − z given Z > z."""
    return torch.where(z > _FAR, _far_excess(z.clamp(min=_FAR)), log_hazard(z).exp() - z)


def log_tail_ratio(z: Tensor, end: Tensor, step: Tensor, scaled_tail: Tensor) -> Tensor:
    """log(Q(end)/Q(z)) to absolute accuracy, given ``log_scaled_tail(z)``.

    ``step`` is end − z, computed without subtracting them. It is read only where z > 0.
    """
    squares = torch.where(z > 0, step * (z + end) / 2, _half_square_above_zero(end))
    return log_scaled_tail(end) - scaled_tail - squares


def _narrow_step(z: Tensor, step: Tensor, scaled_tail: Tensor) -> tuple[Tensor, Tensor]:
    """Which steps are narrow, and for those log(P(Z ≤ z + step | Z > z) / step)."""
    narrow = step * z.abs().clamp(min=1) < NARROW
    step = torch.where(narrow, step, 0)
    # The density's mean over the step, relative to its middle, is a series of Hermite polynomials.
    u, v = (step * (z + step / 2)).square(), step.square()
    series = (
        (u - v) / 24
        + (u * (u - 6 * v) + 3 * v * v) / 1920
        + (u * u * (u - 15 * v) + 15 * v * v * (3 * u - v)) / 322560
    )
    return narrow, _log_hazard(z, scaled_tail) - step * (z + step / 4) / 2 + series.log1p()


def log_step_survival(z: Tensor, end: Tensor, step: Tensor) -> Tensor:
    """log P(Z > end | Z > z), accurate relative to its size however small step = end − z is."""
    scaled_tail = log_scaled_tail(z)
    narrow, log_slope = _narrow_step(z, step, scaled_tail)
    series = torch.log1p(-torch.where(narrow, step, 0) * log_slope.exp())
    return torch.where(narrow, series, log_tail_ratio(z, end, step, scaled_tail))


def log_step_chance(z: Tensor, log_step: Tensor) -> Tensor:
    """log P(Z ≤ z + step | Z > z), for a step whose middle is not negative."""
    step, scaled_tail = log_step.exp(), log_scaled_tail(z)
    narrow, log_slope = _narrow_step(z, step, scaled_tail)
    # Only narrow steps reach the clamp.
    beyond = log_tail_ratio(z, z + step, step, scaled_tail).clamp(max=-SERIES_LIMIT)
    return torch.where(narrow, log_step + log_slope, torch.log1p(-beyond.exp()))


def reflected_start(lower: Tensor, upper: Tensor) -> Tensor:
    """The lower end of an interval or of its mirror image, whichever lies further right."""
    return torch.where(lower + upper < 0, -upper, lower)


def inverse_log_tail(log_q: Tensor) -> Tensor:
    """The z at which log Q(z) = log_q < 0."""
    left = torch.special.ndtri(-torch.expm1(log_q))
    right = -torch.special.ndtri(log_q.exp())
    far = torch.sqrt(-2 * log_q - torch.log(-4 * math.pi * log_q))
    start = torch.where(log_q > -1, left, torch.where(log_q > -80, right, far))
    return fixed_point(lambda z: z + (log_tail(z) - log_q) / log_hazard(z).exp(), start, steps=4)
