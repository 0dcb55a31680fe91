"""Exponentially decaying sums, as a parallel scan with linear work and memory."""

import torch
from torch import Tensor

from pytpp.functional.timeline import Timeline


def faded(sums: Tensor, decay: Tensor, gaps: Tensor, linked: Tensor) -> Tensor:
    """sums·exp(−decay·gaps) where ``linked``, else 0. The first two have one more dimension."""
    # A gap between two sequences can be negative, and its overflow would reach the gradients.
    gaps = torch.where(linked, gaps, 0).unsqueeze(-1)
    return torch.where(linked.unsqueeze(-1), sums, 0) * torch.exp(-decay * gaps)


def running_sums(times: Tensor, groups: Tensor, values: Tensor, decay: Tensor) -> Tensor:
    """Σ values[j]·exp(−decay·(t_i − t_j)) over j ≤ i in i's group, ties included.

    A group is a run of equal ``groups``. ``values`` and ``decay`` are ``[N, C]``, and the decay
    is constant within a group.
    """
    count = times.shape[0]
    if count < 2:
        return values

    def extended(sums: Tensor, first: int) -> Tensor:
        """Sums at every other event from ``first``, each taken on through the next event."""
        here, after = slice(first, -1, 2), slice(first + 1, None, 2)
        gaps, linked = times[after] - times[here], groups[after] == groups[here]
        return values[after] + faded(sums, decay[after], gaps, linked)

    odd = running_sums(times[1::2], groups[1::2], extended(values[:-1:2], 0), decay[1::2])
    even = torch.cat([values[:1], extended(odd[: (count - 1) // 2], 1)])
    return torch.cat([torch.stack([even[: count // 2], odd], 1).flatten(0, 1), even[count // 2 :]])


def decay_scan(timeline: Timeline, values: Tensor, decay: Tensor) -> Tensor:
    times, latest = timeline.times, timeline.instants - 1
    sums = running_sums(times, timeline.starts, values, decay.expand_as(values))
    return faded(sums[latest], decay, times - times[latest], latest >= timeline.starts)
