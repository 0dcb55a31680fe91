"""Fused operations, in the manner of ``torch.nn.functional``."""

from pytpp.functional.cross_entropy import linear_cross_entropy
from pytpp.functional.decay_scan import decay_scan
from pytpp.functional.hawkes import hawkes_log_likelihood
from pytpp.functional.integral import expdecay_integral, gompertz_integral
from pytpp.functional.mixture import (
    linear_mixture_nll,
    mixture_log_hazard,
    mixture_log_mass,
    mixture_log_prob,
    mixture_log_survival,
    mixture_nll,
)
from pytpp.functional.recurrent import recurrent_scan
from pytpp.functional.typewise import linear_typewise_nll, typewise_nll

__all__ = [
    "decay_scan",
    "expdecay_integral",
    "gompertz_integral",
    "hawkes_log_likelihood",
    "linear_cross_entropy",
    "linear_mixture_nll",
    "linear_typewise_nll",
    "mixture_log_hazard",
    "mixture_log_mass",
    "mixture_log_prob",
    "mixture_log_survival",
    "mixture_nll",
    "recurrent_scan",
    "typewise_nll",
]
