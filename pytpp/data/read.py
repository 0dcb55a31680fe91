"""Events from files and DataFrames."""

from typing import Any

from .events import Events


def read_events(path: Any, **options: Any) -> Events:
    raise NotImplementedError


def read_frame(frame: Any, **options: Any) -> Events:
    raise NotImplementedError
