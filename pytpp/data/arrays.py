"""Turning what users pass into checked, private NumPy arrays."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from .clock import Clock

_KINDS = {"numbers": "iuf", "integers": "iu", "integers or text": "iuUO"}


def as_array(values: Any, name: str, holds: str) -> np.ndarray:
    """`values` as a one-dimensional array of the kind named by `holds`; it may be a view."""
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be one-dimensional, got nested lists") from None
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {array.shape}")
    if not array.size:
        return np.empty(0, np.int64)
    if array.dtype.kind not in _KINDS[holds]:
        raise TypeError(f"{name} must hold {holds}, got {array.dtype} such as {array.item(0)!r}")
    return array


def flatten(sequences: Any, name: str, holds: str) -> tuple[np.ndarray, np.ndarray]:
    """One array a sequence, joined: the values and the offsets."""
    if not isinstance(sequences, Iterable) or isinstance(sequences, str | dict):
        raise TypeError(f"{name} must be a list of arrays, got {type(sequences).__name__}")
    sequences = list(sequences)
    if sequences and np.isscalar(sequences[0]):
        raise ValueError(f"{name} must be a list of arrays; for one sequence, pass [{name}]")
    arrays = [as_array(values, f"{name}[{i}]", holds) for i, values in enumerate(sequences)]
    filled = [array for array in arrays if len(array)] or [np.empty(0, np.int64)]
    return np.concatenate(filled), to_offsets([len(array) for array in arrays])


def to_offsets(lengths: Any) -> np.ndarray:
    """Where each sequence starts in the flat arrays, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def refuse(bad: np.ndarray, message: Callable[[int], str]) -> None:
    """Raise a ValueError with the message for the first position where `bad` is true."""
    if bad.any():
        raise ValueError(message(int(bad.argmax())))


def check_offsets(offsets: np.ndarray, num_events: int) -> None:
    """Check that `offsets` cuts `num_events` events into consecutive sequences."""
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != num_events:
        ends = f"{offsets[0]} to {offsets[-1]}" if len(offsets) else "none"
        raise ValueError(f"offsets must run from 0 to {num_events}, the event count; got {ends}")
    refuse(np.diff(offsets) < 0, lambda i: f"offsets[{i + 1}] = {offsets[i + 1]} decreases")


def check_events(
    times: np.ndarray, types: np.ndarray, offsets: np.ndarray, num_types: int, ids: list[Any]
) -> None:
    """Check that times are finite and sorted in each sequence, and that types are in range."""

    def place(event: int) -> str:
        sequence = int(np.searchsorted(offsets, event, side="right")) - 1
        return f"event {event - offsets[sequence]} of sequence {ids[sequence]!r}"

    if len(types) != len(times):
        raise ValueError(f"got {len(times)} times but {len(types)} types")
    refuse(~np.isfinite(times), lambda i: f"time {times[i]} at {place(i)} is not finite")
    falls = np.zeros(len(times) + 1, bool)
    falls[1:-1] = times[1:] < times[:-1]
    falls[offsets] = False
    refuse(
        falls, lambda i: f"times must be sorted: {times[i]} at {place(i)} follows {times[i - 1]}"
    )
    refuse(
        (types < 0) | (types >= num_types),
        lambda i: f"type {types[i]} at {place(i)} is out of range 0 to {num_types - 1}",
    )


def resolve_window(
    times: np.ndarray, offsets: np.ndarray, t_start: Any, t_end: Any, ids: list[Any], clock: Clock
) -> tuple[np.ndarray | None, np.ndarray]:
    """Each sequence's bounds, from rules ("log", "last") or numbers, checked against its events."""
    filled = np.diff(offsets) > 0
    first, last = np.full(len(ids), np.inf), np.full(len(ids), -np.inf)
    first[filled], last[filled] = times[offsets[:-1][filled]], times[offsets[1:][filled] - 1]
    earliest, latest = (first.min(), last.max()) if len(times) else (0.0, 0.0)

    start = None if t_start is None else _bound(t_start, "t_start", {"log": earliest}, ids)
    # An empty sequence has no last event: its window shrinks to a point.
    own_end = np.where(filled, last, earliest if start is None else start)
    end = _bound(t_end, "t_end", {"log": latest, "last": own_end}, ids)

    def clash(name: str, bound: np.ndarray, relation: str, other: np.ndarray) -> Any:
        return lambda i: (
            f"{name} {clock.show(bound[i])} is {relation} of sequence {ids[i]!r},"
            f" at {clock.show(other[i])}; a window must hold all of its events"
        )

    refuse(end < last, clash("t_end", end, "before the last event", last))
    if start is not None:
        refuse(start > first, clash("t_start", start, "after the first event", first))
        refuse(start > end, clash("t_start", start, "after the t_end", end))
    return start, end


def _bound(value: Any, name: str, rules: dict[str, Any], ids: list[Any]) -> np.ndarray:
    if isinstance(value, str):
        if value not in rules:
            raise ValueError(
                f"{name} must be {', '.join(map(repr, rules))} or times, got {value!r}"
            )
        return np.full(len(ids), rules[value], dtype=np.float64)
    if not isinstance(value, list | tuple) and np.ndim(value) == 0:
        value = as_array([value.item() if hasattr(value, "item") else value], name, "numbers")
        value = np.repeat(value, len(ids))
    bound = as_array(value, name, "numbers").astype(np.float64)
    if len(bound) != len(ids):
        raise ValueError(
            f"{name} must be one number or {len(ids)}, one a sequence; got {len(bound)}"
        )
    refuse(~np.isfinite(bound), lambda i: f"{name} {bound[i]} of sequence {ids[i]!r} is not finite")
    return bound


def number_types(
    types: Any, offsets: np.ndarray, num_types: int | None
) -> tuple[np.ndarray, list[Any] | None]:
    """Flat type numbers and their names, from one array of integers or text a sequence."""
    if num_types is not None and (not isinstance(num_types, int | np.integer) or num_types < 1):
        raise ValueError(f"num_types must be a positive integer, got {num_types!r}")
    names = None if num_types is None else list(range(num_types))
    if types is None:
        return np.zeros(offsets[-1], np.int64), names
    flat, own_offsets = flatten(types, "types", "integers or text")
    wanted, got = np.diff(offsets), np.diff(own_offsets)
    if len(got) != len(wanted):
        raise ValueError(f"got {len(wanted)} sequences of times but {len(got)} of types")
    refuse(got != wanted, lambda i: f"sequence {i} has {wanted[i]} times but {got[i]} types")
    if flat.dtype.kind == "O":
        refuse(
            np.array([not isinstance(name, str) for name in flat]),
            lambda i: f"types must be all integers or all text, got {flat[i]!r} at event {i}",
        )
    elif flat.dtype.kind != "U":
        return flat, names
    found, codes = np.unique(flat.astype(str), return_inverse=True)
    if num_types not in (None, len(found)):
        raise ValueError(f"num_types is {num_types}, but the types have {len(found)} names")
    return codes, found.tolist()


def positions(index: Any, count: int) -> np.ndarray:
    """The non-negative positions that an integer, slice, integer array or mask selects."""
    if isinstance(index, slice):
        return np.arange(*index.indices(count))
    chosen = np.array(index.tolist() if isinstance(index, torch.Tensor) else index, ndmin=1)
    if chosen.dtype == bool:
        if chosen.shape != (count,):
            raise IndexError(f"a mask of shape {chosen.shape} does not fit {count} sequences")
        return np.flatnonzero(chosen)
    chosen = as_array(chosen, "an index", "integers").astype(np.int64)
    outside = (chosen < -count) | (chosen >= count)
    if outside.any():
        raise IndexError(f"index {chosen[outside][0]} is out of range for {count} sequences")
    return np.where(chosen < 0, chosen + count, chosen)
