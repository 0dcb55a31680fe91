"""The inverse of a mixture's survival function, by safeguarded Newton steps in log time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pytpp import functional
from pytpp.distributions.parameters import check_params, invert_component, select_component

# Above this log-survival the distribution function has more digits than the survival function.
EARLY_LOG_SURVIVAL = -0.1

# Rows are solved in batches of this many parameters, which bounds the copies of unfinished rows.
_BATCH_PARAMETERS = 1 << 22

# Enough for bisection alone to reach any float64, at one halving in two steps.
_MAX_STEPS = 160

# The longest first step in log time. It doubles whenever it is taken in full.
_FIRST_REACH = 2.0

# (t, params, family) to an increasing function of t and the log of its slope in t.
_Curve = Callable[[Tensor, Tensor, str], tuple[Tensor, Tensor]]


def _log_cdf(t: Tensor, params: Tensor, family: str) -> tuple[Tensor, Tensor]:
    value = functional.mixture_log_mass(torch.zeros_like(t), t, params, family)
    return value, functional.mixture_log_prob(t, params, family) - value


def _log_cumulative_hazard(t: Tensor, params: Tensor, family: str) -> tuple[Tensor, Tensor]:
    # A straight line in log time for a Weibull, and close to one for most mixtures.
    value = functional.mixture_log_survival(t, params, family).neg().clamp(min=0).log()
    return value, functional.mixture_log_hazard(t, params, family) - value


class _Search(NamedTuple):
    """The state of the unfinished rows. Steps and the reach are lengths in log time."""

    t: Tensor
    low: Tensor
    high: Tensor
    reach: Tensor
    last_step: Tensor
    step_before: Tensor


def _advance(search: _Search, error: Tensor, log_slope: Tensor) -> tuple[_Search, Tensor]:
    """One step from the curve's ``error`` at ``search.t``, and which rows it finishes."""
    t, limits = search.t, torch.finfo(search.t.dtype)
    rounding = 4 * limits.eps
    low, high = torch.where(error < 0, t, search.low), torch.where(error > 0, t, search.high)
    newton = (error.abs().log() - log_slope - t.log()).exp().nan_to_num(math.inf, math.inf)

    # Newton squares the error, so a step this small is the last one. Both tests are needed: the
    # error is small all along a plateau, and the step is small on any spike.
    settled = torch.maximum(error.abs(), newton) < math.sqrt(limits.eps)
    step = torch.where(settled, newton, newton.clamp(min=rounding).minimum(search.reach))
    step = torch.where(~settled & (error.abs() < rounding), 0, step)
    settled |= error.abs() < rounding
    proposal = t * torch.exp(-error.sign() * step)

    bracketed = (low > 0) & (high < math.inf)
    productive = (proposal > low) & (proposal < high) & (step <= search.step_before / 2)
    proposal = torch.where(bracketed & ~productive & ~settled, low.sqrt() * high.sqrt(), proposal)
    proposal = proposal.clamp(limits.tiny, limits.max)
    taken = (proposal / t).log().abs()

    too_late, too_early = low == limits.max, high == limits.tiny
    proposal = torch.where(too_late, math.inf, torch.where(too_early, 0, proposal))
    proposal = torch.where(error.isnan(), math.nan, proposal)
    done = settled | too_late | too_early | error.isnan() | (high - low <= rounding * low)
    reach = torch.where(newton > search.reach, 2 * search.reach, search.reach)
    return _Search(proposal, low, high, reach, taken, search.last_step), done


def _solve(curve: _Curve, goal: Tensor, start: Tensor, params: Tensor, family: str) -> Tensor:
    """The times ``[N]`` at which ``curve`` reaches ``goal``."""
    limits = torch.finfo(start.dtype)
    t = start.nan_to_num(1.0).clamp(limits.tiny, limits.max)
    unbounded = torch.full_like(t, math.inf)
    reach = torch.full_like(t, _FIRST_REACH)
    search = _Search(t, torch.zeros_like(t), unbounded, reach, unbounded, unbounded)
    roots, rows = torch.empty_like(t), torch.arange(len(t), device=t.device)
    for _ in range(_MAX_STEPS):
        value, log_slope = curve(search.t, params, family)
        search, done = _advance(search, value - goal, log_slope)
        roots[rows] = search.t
        left = (~done).nonzero().squeeze(-1)
        if len(left) == 0:
            break
        if len(left) < len(rows):
            search = _Search(*(field[left] for field in search))
            rows, goal, params = rows[left], goal[left], params[left]
    return roots


@torch.no_grad()
def inverse_log_survival(log_survival: Tensor, params: Tensor, family: str) -> Tensor:
    """The time t at which a mixture has log P(T > t) = ``log_survival``.

    The search starts at the heaviest component's own answer and is deterministic. The result has
    no gradient; ``Mixture.icdf`` has one.

    Args:
        log_survival: ``[...]``, broadcast against the leading dimensions of ``params``. 0 gives
            0, −∞ gives ∞, and a positive value gives NaN.
        params: ``[..., P, K]``, as for ``Mixture``.
        family: The components' family.

    Returns:
        ``[...]`` in the type of ``params``: 0 or ∞ where the time is beyond that type's range.

    >>> params = torch.tensor([[0.0, 0.0], [-1.0, 1.0], [0.0, 0.0]])
    >>> median = inverse_log_survival(torch.tensor(0.5).log(), params, "lognormal")
    >>> round(median.item(), 4)
    1.0
    """
    check_params(params, family)
    shape = torch.broadcast_shapes(log_survival.shape, params.shape[:-2])
    dtype = torch.promote_types(params.dtype, torch.float32)
    targets = log_survival.to(params.device, dtype).expand(shape).reshape(-1)
    # Broadcast the rows' numbers, not the rows.
    table = params.reshape(-1, *params.shape[-2:]).to(dtype)
    source = torch.arange(len(table), device=table.device).view(params.shape[:-2])
    source = source.expand(shape).reshape(-1)

    heaviest = select_component(table, table[:, 0].argmax(-1))
    t = invert_component(targets, heaviest[source], family)
    if params.shape[-1] > 1:
        early = targets > EARLY_LOG_SURVIVAL
        batch = max(1, _BATCH_PARAMETERS // params.shape[-2:].numel())
        for curve, goal, chosen in (
            (_log_cdf, torch.log(-torch.expm1(targets)), early),
            (_log_cumulative_hazard, torch.log(-targets), ~early),
        ):
            pending = (chosen & goal.isfinite()).nonzero().squeeze(-1)
            for first in range(0, len(pending), batch):
                rows = pending[first : first + batch]
                t[rows] = _solve(curve, goal[rows], t[rows], table[source[rows]], family)
    return t.view(shape).to(params.dtype)
