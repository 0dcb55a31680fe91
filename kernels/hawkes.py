"""``hawkes_log_likelihood`` and its gradients, from sums over pairs.

ℓ = Σ log λ − (t_end − t_start)·Σ baseline − Σ adjacency·(1 − exp(−decay·(t_end − t))), where the
first sum is over events, and the last is over events, kernels and targets.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .hawkes_pairs import Pairs

if TYPE_CHECKING:
    from pytpp.functional.timeline import Timeline


def forward(
    timeline: "Timeline",
    types: Tensor,
    baseline: Tensor,
    adjacency: Tensor,
    decay: Tensor,
    t_start: Tensor,
    t_end: Tensor,
) -> tuple[Tensor, Tensor]:
    """Each sequence's log-likelihood, and in float64 each event's intensity."""
    pairs = Pairs(timeline, types, decay.expand_as(adjacency))
    intensity = baseline.index_select(0, types) + pairs.excitation_by_event(adjacency * decay)
    remaining = t_end[timeline.sequences] - timeline.times
    offspring = pairs.fading_by_event(adjacency, remaining, spent=True)
    total = (t_start - t_end) * baseline.sum(dtype=torch.float64)
    total.index_add_(0, timeline.sequences, intensity.log() - offspring)
    return total.to(baseline.dtype), intensity


def backward(
    timeline: "Timeline",
    types: Tensor,
    baseline: Tensor,
    adjacency: Tensor,
    decay: Tensor,
    t_start: Tensor,
    t_end: Tensor,
    intensity: Tensor,
    upstream: Tensor,
    into: Sequence[Tensor | None],
) -> None:
    """Fill those that are given of the gradients of times, and of baseline to t_end."""
    grad_times, grad_baseline, grad_adjacency, grad_decay, grad_start, grad_end = into
    pairs = Pairs(timeline, types, decay.expand_as(adjacency))
    upstream = upstream.double()
    by_event = upstream[timeline.sequences]
    by_intensity = by_event / intensity
    remaining = t_end[timeline.sequences] - timeline.times
    by_length = upstream * baseline.sum(dtype=torch.float64)

    if grad_baseline is not None:
        observed = intensity.new_zeros(baseline.shape).index_add_(0, types, by_intensity)
        grad_baseline.copy_(observed - (upstream * (t_end - t_start)).sum())
    if grad_adjacency is not None or grad_decay is not None:
        excited, lagged = pairs.excitation_by_pair(by_intensity)
        spent, spent_slope = pairs.spent_by_pair(by_event, remaining)
        if grad_adjacency is not None:
            grad_adjacency.copy_(decay * excited - spent)
        if grad_decay is not None:
            by_pair = adjacency * (excited - decay * lagged - spent_slope)
            grad_decay.copy_(by_pair.sum_to_size(decay.shape))
    if grad_start is not None:
        grad_start.copy_(by_length)
    if grad_times is None and grad_end is None:
        return

    gain = adjacency * decay
    by_remaining = -by_event * pairs.fading_by_event(gain, remaining, spent=False)
    if grad_end is not None:
        grad_end.copy_(-by_length).index_add_(0, timeline.sequences, by_remaining)
    if grad_times is not None:
        # Delaying an event weakens what it receives, and strengthens what it passes on. The
        # second is the first with time reversed and the roles of the types swapped.
        slope = gain * decay
        received = by_intensity * pairs.excitation_by_event(slope)
        mirrored = Pairs(timeline.reversed(), types.flip(0), pairs.decay_by_source)
        passed_on = mirrored.excitation_by_event(slope.mT, by_intensity.flip(0)).flip(0)
        grad_times.copy_(passed_on - received - by_remaining)
