"""Event sequences, and reading them from tables."""

from .clock import Clock
from .events import Events
from .read import read_events

__all__ = ["Clock", "Events", "read_events"]
