"""Fitting and evaluating models."""

from pytpp.training.evaluation import evaluate
from pytpp.training.fitting import History, fit

__all__ = ["History", "evaluate", "fit"]
