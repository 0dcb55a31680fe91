"""Deciding which part (train, validation, test) each sequence or event belongs to."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .arrays import to_offsets


def check_fractions(fractions: Sequence[float]) -> np.ndarray:
    """The shares of the parts, as an array."""
    shares = np.asarray(fractions, dtype=np.float64)
    if shares.shape not in ((2,), (3,)) or (shares < 0).any() or not abs(shares.sum() - 1) < 1e-6:
        raise ValueError(f"fractions must be two or three shares that sum to 1, got {fractions!r}")
    return shares


def draw_sequences(count: int, shares: np.ndarray, seed: int | None) -> list[np.ndarray]:
    """The sorted indices of each part's sequences, drawn at random."""
    order = np.random.default_rng(seed).permutation(count)
    return [np.sort(part) for part in np.split(order, np.cumsum(_sizes(count, shares))[:-1])]


def parts_in_time(times: np.ndarray, offsets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each event's part when every sequence is cut in time. Tied events stay together."""
    parts = np.empty(len(times), np.int8)
    for begin, end in pairwise(offsets):
        instants, instant = np.unique(times[begin:end], return_inverse=True)
        parts[begin:end] = np.repeat(np.arange(len(shares)), _sizes(len(instants), shares))[instant]
    return parts


def stretches(
    parts: np.ndarray, offsets: np.ndarray, part: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sequences that have events in `part`, and where those events begin and end.

    `parts` never decreases inside a sequence. Empty sequences go to the first part.
    """
    begin, end = (
        offsets[:-1] + np.diff(to_offsets(parts < limit)[offsets]) for limit in (part, part + 1)
    )
    chosen = np.flatnonzero((end > begin) | ((np.diff(offsets) == 0) & (part == 0)))
    return chosen, begin[chosen], end[chosen]


def _sizes(count: int, shares: np.ndarray) -> np.ndarray:
    """Sizes that sum to `count`, with at least one for each non-zero share while they last."""
    sizes = np.zeros(len(shares), np.int64)
    wanted = np.flatnonzero(shares)
    if count <= len(wanted):
        sizes[wanted[:count]] = 1
        return sizes
    sizes[wanted] = np.maximum(np.floor(shares[wanted] * count + 1e-9), 1)
    while sizes.sum() < count:
        sizes[np.argmax(shares * count - sizes)] += 1
    while sizes.sum() > count:
        sizes[np.argmax(sizes)] -= 1
    return sizes
