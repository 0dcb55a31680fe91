"""The log-likelihood of an exponential Hawkes process, in ``[events, types, kernels]`` memory."""

import torch
from torch import Tensor

from pytpp.functional.reference.decay_scan import faded, running_sums
from pytpp.functional.timeline import Timeline


def _decayed_counts(timeline: Timeline, types: Tensor, decay: Tensor) -> Tensor:
    """``[event, source, kernel]``: Σ exp(−decay·lag) over the source's events in the strict past.

    A decay for each pair has types² states, but an event only changes those of its own source.
    So each source's events are scanned apart, and an event reads the latest of every source.
    """
    count, device = types.shape[0], types.device
    num_targets, num_sources, num_kernels = decay.shape
    keys, order = (types * count + torch.arange(count, device=device)).sort()
    times, groups = timeline.times[order], (types * count + timeline.starts)[order]
    rates = decay.transpose(0, 1).flatten(1)[types[order]]
    sums = running_sums(times, groups, torch.ones_like(rates), rates)

    first_keys = torch.arange(num_sources, device=device) * count
    latest = torch.searchsorted(keys, first_keys + timeline.instants[:, None]) - 1
    linked = (latest >= 0) & (groups[latest] == first_keys + timeline.starts[:, None])
    targets = types.clamp(max=num_targets - 1)  # targets that share a decay share one row
    sums = sums.unflatten(1, (num_targets, num_kernels))[latest, targets[:, None]]
    return faded(sums, decay[targets], timeline.times[:, None] - times[latest], linked)


def log_likelihood(
    timeline: Timeline,
    types: Tensor,
    baseline: Tensor,
    adjacency: Tensor,
    decay: Tensor,
    t_start: Tensor,
    t_end: Tensor,
) -> Tensor:
    """``adjacency`` is ``[K, M, M]``, and ``decay`` is ``[K, M or 1, M or 1]``."""
    adjacency = adjacency.permute(1, 2, 0)
    decay = decay.permute(1, 2, 0).expand(-1, baseline.shape[0], -1)
    excitation = (adjacency * decay)[types] * _decayed_counts(timeline, types, decay)
    intensity = baseline.index_select(0, types) + excitation.sum((1, 2))

    remaining = t_end[timeline.sequences] - timeline.times
    spent = -torch.expm1(-decay[:, types] * remaining[:, None])
    offspring = (adjacency[:, types] * spent).sum((0, 2))
    quiet = (t_start - t_end) * baseline.sum()
    return quiet.index_add(0, timeline.sequences, intensity.log() - offspring)
