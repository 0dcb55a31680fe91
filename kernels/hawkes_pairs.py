"""Sums over (event, type) pairs, reduced by event or by pair of types and never stored."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from . import hawkes_walks as walks
from .chunks import Chunks, State
from .tiling import launch

if TYPE_CHECKING:
    from pytpp.functional.timeline import Timeline


class Pairs:
    """Events arranged for the walks.

    Matrices are ``[kernels, target, source]``, like ``decay``. Vectors have one float64 entry an
    event, in the timeline's order.
    """

    def __init__(self, timeline: "Timeline", types: Tensor, decay: Tensor) -> None:
        self.timeline = timeline
        self.decay, self.decay_by_source = decay.contiguous(), decay.mT.contiguous()
        self.num_kernels, self.num_types, _ = decay.shape
        self.chunks = Chunks(timeline, decay.numel(), self.num_types)
        self.chunk_of = timeline.instants // self.chunks.length
        groups, self.order = (self.chunk_of * self.num_types + types).sort(stable=True)
        every_group = torch.arange(self.chunks.count * self.num_types + 1, device=types.device)
        self.cuts = torch.searchsorted(groups, every_group)

    def excitation_by_event(self, gain: Tensor, values: Tensor | None = None) -> Tensor:
        """For each event, Σ gain·value·exp(−decay·lag) over its strict past."""
        total = torch.zeros_like(self.timeline.times)
        self._excite(values, gain=gain.contiguous(), per_event=total, weights=None)
        return self._unsorted(total)

    def excitation_by_pair(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Σ weight·exp(−decay·lag) over events and their strict pasts, and the same times lag."""
        return _over_chunks(
            self._excite(None, gain=None, per_event=None, weights=weights[self.order])
        )

    def fading_by_event(self, gain: Tensor, lags: Tensor, spent: bool) -> Tensor:
        """For each event, Σ gain·exp(−decay·lag) over targets; if ``spent``, Σ gain·(1 − exp)."""
        total = torch.zeros_like(self.timeline.times)
        self._launch(
            walks.fade, self.chunks.count, decay=self.decay_by_source, lags=lags[self.order],
            gain=gain.mT.contiguous(), per_event=total, weights=None, sums=None, lagged=None,
            SPENT=spent,
        )  # fmt: skip
        return self._unsorted(total)

    def spent_by_pair(self, weights: Tensor, lags: Tensor) -> tuple[Tensor, Tensor]:
        """Σ weight·(1 − exp(−decay·lag)) over a source's events, and its slope in the decay."""
        state = self._zeros(with_lags=True)
        self._fade_into(state, weights, lags, spent=True)
        spent, slope = _over_chunks(state)
        return spent.mT, slope.mT

    def _excite(self, values: Tensor | None, **reduction: Tensor | None) -> State:
        state = self._entering(values, with_lags=reduction["per_event"] is None)
        timeline, order = self.timeline, self.order
        self._launch(
            walks.excite, self.chunks.count, decay=self.decay, times=timeline.times[order],
            starts=timeline.starts[order], instants=timeline.instants[order],
            values=None if values is None else values[order], chunk_times=self.chunks.times,
            chunk_starts=self.chunks.starts, **reduction, **state._asdict(),
        )  # fmt: skip
        return state

    def _entering(self, values: Tensor | None, with_lags: bool) -> State:
        """Each pair's state at each chunk's first event."""
        following = (self.chunk_of + 1).clamp(max=self.chunks.count - 1)
        linked = self.chunks.starts[following] == self.timeline.starts
        lags = torch.where(linked, self.chunks.times[following] - self.timeline.times, 0)
        weights = linked.double() if values is None else torch.where(linked, values, 0)
        state = self._zeros(with_lags)
        self._fade_into(state.after_first(), weights, lags, spent=False)
        sums, lagged = self.chunks.carry(state, self.decay_by_source)
        return State(sums.mT.contiguous(), None if lagged is None else lagged.mT.contiguous())

    def _fade_into(self, state: State, weights: Tensor, lags: Tensor, spent: bool) -> None:
        self._launch(
            walks.fade, len(state.sums), decay=self.decay_by_source, lags=lags[self.order],
            gain=None, per_event=None, weights=weights[self.order], **state._asdict(), SPENT=spent,
        )  # fmt: skip

    def _launch(self, walk: Any, num_chunks: int, **arguments: Any) -> None:
        rows = num_chunks * self.num_kernels * self.num_types
        launch(
            walk, rows, self.num_types, cuts=self.cuts, num_kernels=self.num_kernels, **arguments
        )

    def _zeros(self, with_lags: bool) -> State:
        return State.zeros(self.decay, (self.chunks.count, *self.decay.shape), with_lags)

    def _unsorted(self, vector: Tensor) -> Tensor:
        return torch.empty_like(vector).scatter_(0, self.order, vector)


def _over_chunks(state: State) -> tuple[Tensor, Tensor]:
    assert state.lagged is not None
    return state.sums.sum(0, dtype=torch.float64), state.lagged.sum(0, dtype=torch.float64)
