"""Cumulative hazards in closed form, elementwise."""

from pytpp.functional.families.expdecay import cumulative_hazard as expdecay_integral
from pytpp.functional.families.gompertz import cumulative_hazard as gompertz_integral

__all__ = ["expdecay_integral", "gompertz_integral"]
