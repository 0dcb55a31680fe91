"""The rivals: each fused operation in the tightest plain PyTorch, with pytpp's signature.

They are written for speed on benign inputs. Mixtures are summed as probabilities, with no
maximum subtracted, so they return inf or NaN in the tails. Do not train with them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F

SQRT_HALF = math.sqrt(0.5)
FEW_COMPONENTS = 8  # fewer leave vector lanes idle, and a transposed copy is up to twice as fast


def gompertz_integral(t, log_rate, log_growth):
    return (log_rate - log_growth).exp() * (log_growth.exp() * t).expm1()


def expdecay_integral(t, log_base, log_jump, log_decay):
    faded = (log_decay.exp() * -t).expm1()
    return log_base.exp() * t - (log_jump - log_decay).exp() * faded


# A density or survival function returns each component's term, already times its weight.
# It gets the weight both as a logit and as exp(logit), and uses whichever saves a pass.


def _lognormal_density(t, weight, logit, loc, log_scale):
    z = (t.log() - loc) * (-log_scale).exp()
    return torch.sub(logit - log_scale, z * z, alpha=0.5).exp()


def _lognormal_survival(t, weight, logit, loc, log_scale):
    return weight * ((t.log() - loc) * (math.log(SQRT_HALF) - log_scale).exp()).erfc()


def _logcauchy_density(t, weight, logit, loc, log_scale):
    precision = (-log_scale).exp()
    z = (t.log() - loc) * precision
    return weight * precision / (1 + z * z)


def _logcauchy_survival(t, weight, logit, loc, log_scale):
    return weight * (math.pi / 2 - ((t.log() - loc) * (-log_scale).exp()).atan())


def _gaussian_density(t, weight, logit, loc, log_scale):
    factor = (-log_scale).exp() * -SQRT_HALF
    z = (loc - t) * factor
    return (logit - log_scale - z * z).exp() / (loc * factor).erfc()


def _gaussian_survival(t, weight, logit, loc, log_scale):
    factor = (-log_scale).exp() * -SQRT_HALF
    return weight * ((loc - t) * factor).erfc() / (loc * factor).erfc()


def _weibull_density(t, weight, logit, log_rate, log_shape):
    u = log_shape.exp() * (log_rate + t.log())
    return (logit + log_shape + u - u.exp()).exp()


def _weibull_survival(t, weight, logit, log_rate, log_shape):
    return (logit - (log_shape.exp() * (log_rate + t.log())).exp()).exp()


def _gompertz_density(t, weight, logit, log_rate, log_growth):
    x = log_growth.exp() * t
    return (logit + log_rate + x - (log_rate - log_growth).exp() * x.expm1()).exp()


def _gompertz_survival(t, weight, logit, log_rate, log_growth):
    return (logit - gompertz_integral(t, log_rate, log_growth)).exp()


def _expdecay_density(t, weight, logit, log_base, log_jump, log_decay):
    base, jump, decay = log_base.exp(), log_jump.exp(), log_decay.exp()
    lost = jump * (decay * -t).expm1()
    return (base + jump + lost) * (logit + base * -t + lost / decay).exp()


def _expdecay_survival(t, weight, logit, log_base, log_jump, log_decay):
    faded = (log_decay.exp() * -t).expm1()
    return (logit + log_base.exp() * -t + (log_jump - log_decay).exp() * faded).exp()


class Family(NamedTuple):
    """Factors that all components share are left out of their terms and applied once."""

    rows: int
    density: Callable
    survival: Callable
    density_factor: Callable = lambda t: 1.0
    survival_factor: float = 1.0


FAMILIES = {
    "lognormal": Family(
        3, _lognormal_density, _lognormal_survival, lambda t: (2 * math.pi) ** -0.5 / t, 0.5
    ),
    "gompertz": Family(3, _gompertz_density, _gompertz_survival),
    "expdecay": Family(4, _expdecay_density, _expdecay_survival),
    "weibull": Family(3, _weibull_density, _weibull_survival, lambda t: 1 / t),
    "logcauchy": Family(
        3, _logcauchy_density, _logcauchy_survival, lambda t: (1 / math.pi) / t, 1 / math.pi
    ),
    "gaussian": Family(3, _gaussian_density, _gaussian_survival, lambda t: (2 / math.pi) ** 0.5),
}


def _mixture_loss(t, rows, family, dim):
    """`rows` are the P parameters, each [N, K] (`dim` is -1) or [K, N] (`dim` is -2)."""
    weight = rows[0].exp()
    density = family.density(t.unsqueeze(dim), weight, *rows).sum(dim)
    return -(density * family.density_factor(t) / weight.sum(dim)).log().mean()


def _typewise_loss(t, rows, target, family, dim):
    """As above, with `rows` [N, M, K] or [M, K, N]; `target` holds the observed type's rows."""
    column, weight = t.unsqueeze(dim), target[0].exp()
    density = family.density(column, weight, *target).sum(dim) * family.density_factor(t)
    hazard = density / (family.survival(column, weight, *target).sum(dim) * family.survival_factor)

    column, weight = column.unsqueeze(dim), rows[0].exp()
    survival = family.survival(column, weight, *rows).sum(dim) * family.survival_factor
    return -((survival / weight.sum(dim)).log().sum() + hazard.log().sum()) / len(t)


def _pick_type(values, types, dim):
    """Each event's own type from `values`, [N, M, ...] (`dim` is 1) or [M, K, N] (`dim` is 0)."""
    index = types.view(-1, 1, 1, 1) if dim else types.view(1, 1, -1)
    if torch.compiler.is_compiling():
        # A masked sum fuses with its neighbours; a gather's gradient needs a buffer of its own.
        labels = torch.arange(values.shape[dim], device=values.device).view(-1, 1, 1)
        return torch.where(index == labels, values, 0).sum(dim)
    shape = list(values.shape)
    shape[dim] = 1
    return values.gather(dim, index.expand(shape)).squeeze(dim)


def _project(hidden, weight, bias, num_types, num_rows):
    """The P parameters, each [M, K, N]: with events last, every K fills the vector lanes."""
    shape = (num_types, num_rows, -1)
    if len(weight) <= num_rows * hidden.shape[1]:
        return torch.addmm(bias[:, None], weight, hidden.T).unflatten(0, shape).unbind(1)
    # Rows wider than the hidden state get a product each, so their gradients are never stacked.
    pairs = zip(weight.unflatten(0, shape).unbind(1), bias.view(shape).unbind(1), strict=True)
    return [
        torch.addmm(b.reshape(-1, 1), w.flatten(0, 1), hidden.T).unflatten(0, b.shape)
        for w, b in pairs
    ]


def _events_last(params):
    return params.flatten(1).T.contiguous().unflatten(0, params.shape[1:]).unbind(-3)


def _typewise_loss_events_last(t, types, rows, family):
    return _typewise_loss(t, rows, [_pick_type(row, types, 0) for row in rows], family, -2)


def mixture_nll(t, params, family):
    if params.shape[-1] < FEW_COMPONENTS:
        return _mixture_loss(t, _events_last(params), FAMILIES[family], -2)
    return _mixture_loss(t, params.unbind(-2), FAMILIES[family], -1)


def typewise_nll(t, types, params, family):
    if params.shape[-1] < FEW_COMPONENTS:
        return _typewise_loss_events_last(t, types, _events_last(params), FAMILIES[family])
    target = _pick_type(params, types, 1).unbind(-2)
    return _typewise_loss(t, params.unbind(-2), target, FAMILIES[family], -1)


def linear_mixture_nll(t, hidden, weight, bias, family):
    rows = _project(hidden, weight, bias, 1, FAMILIES[family].rows)
    return _mixture_loss(t, [row.squeeze(0) for row in rows], FAMILIES[family], -2)


def linear_typewise_nll(t, types, hidden, weight, bias, family, *, num_types):
    rows = _project(hidden, weight, bias, num_types, FAMILIES[family].rows)
    return _typewise_loss_events_last(t, types, rows, FAMILIES[family])


def linear_cross_entropy(types, hidden, weight, bias):
    return F.cross_entropy(F.linear(hidden, weight, bias), types)
