"""Distributions of the gap to the next event, as ``torch.distributions`` classes."""

from pytpp.distributions.base import GapDistribution
from pytpp.distributions.components import (
    ExpDecay,
    Gompertz,
    LogCauchy,
    LogNormal,
    TruncatedGaussian,
    Weibull,
)
from pytpp.distributions.inverse import inverse_log_survival
from pytpp.distributions.mixture import Mixture
from pytpp.distributions.next_event import NextEvent

__all__ = [
    "ExpDecay",
    "GapDistribution",
    "Gompertz",
    "LogCauchy",
    "LogNormal",
    "Mixture",
    "NextEvent",
    "TruncatedGaussian",
    "Weibull",
    "inverse_log_survival",
]
