"""Which implementation runs: the compiled kernels, or the plain PyTorch formulas."""

import importlib
import importlib.util
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


def _load_kernels() -> Any:
    try:
        return importlib.import_module("pytpp._C")
    except ImportError as error:
        if importlib.util.find_spec("pytpp._reference_only"):
            return None
        raise ImportError(
            f"pytpp's compiled kernels did not load ({error}). Run `pip install .` in the "
            "checkout, with PYTPP_NO_COMPILE=1 if there is no compiler."
        ) from error


kernels = _load_kernels()


class _Choice(threading.local):
    def __init__(self) -> None:
        self.reference = kernels is None


choice = _Choice()


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Run the block's operations, in this thread, on ``"reference"`` or ``"native"``.

    The reference is plain PyTorch, computed in float64 and rounded once. It is the specification
    of the native kernels, and much slower.

    >>> import pytpp, torch
    >>> with pytpp.backend("reference"):
    ...     pytpp.functional.mixture_log_survival(torch.ones(1), torch.zeros(3, 1), "weibull")
    tensor([-1.])
    """
    if name not in ("native", "reference"):
        raise ValueError(f"unknown backend {name!r}; expected 'native' or 'reference'")
    if name == "native" and kernels is None:
        raise RuntimeError("there is no native backend: pytpp was installed with PYTPP_NO_COMPILE")
    before, choice.reference = choice.reference, name == "reference"
    try:
        yield
    finally:
        choice.reference = before


def instruction_set() -> str:
    """What CPU tensors run on: ``avx512``, ``avx2``, ``sse2``, ``neon`` or ``reference``."""
    return "reference" if choice.reference else kernels.instruction_set()


def cuda_built() -> bool:
    """Whether this install has kernels for CUDA tensors, which otherwise run on the reference."""
    return importlib.util.find_spec("pytpp._cuda") is not None


_warned: set[str] = set()


def warn_reference(reason: str) -> None:
    """Say, once for each reason, that CUDA tensors run on the reference."""
    if not torch.compiler.is_compiling() and reason not in _warned:
        _warned.add(reason)
        warnings.warn(f"CUDA tensors run on pytpp's much slower reference: {reason}", stacklevel=2)
