"""``decay_scan``: a row is a chunk of events, and a lane is a channel."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
import triton.language as tl
from torch import Tensor

from .chunks import Chunks, State, advance, load_state, store_state
from .tiling import kernel, launch, tile

if TYPE_CHECKING:
    from pytpp.functional.timeline import Timeline


@kernel
def _walk(
    decay, values, times, starts, bounds, sums, lagged, out, out_lagged, num_events,
    num_rows, num_lanes, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """With ``out``, store the state at each event, starting from ``sums`` and ``lagged``.

    Without it, start from zero, and store there the state at the next chunk's first event.
    """
    chunk, lane = tile(num_rows, ROWS, LANES)
    real_row, real_lane = chunk < num_rows, lane < num_lanes
    rate = tl.load(decay + lane, real_lane, 0.0)
    event = tl.load(bounds + chunk, real_row, 0)
    end = tl.load(bounds + chunk + 1, real_row, 0)
    slot = chunk * num_lanes + lane
    if out is None:
        end = tl.where(real_row, tl.minimum(end + 1, num_events), 0)
        past = tl.zeros((ROWS, LANES), tl.float64)
        moment = tl.zeros((ROWS, LANES), tl.float64)
    else:
        past, moment = load_state(sums, lagged, slot, real_row & real_lane)

    total = past  # the strict past, and the events so far at the current instant
    before = tl.load(times + event, event < end, 0.0)
    steps = tl.max(end - event)
    while steps > 0:
        active = event < end
        now = tl.where(active, tl.load(times + event, active, 0.0), before)
        linked = tl.load(starts + event, active, -1) != event
        total, moment = advance(total, moment, rate, now - before, linked)
        past = tl.where(linked & (now == before), past, total)
        index = event * num_lanes + lane
        if out is not None:
            store_state(out, out_lagged, index, past, moment, active & real_lane)
        total += tl.load(values + index, active & real_lane, 0.0).to(tl.float64)
        before = now
        event += 1
        steps -= 1
    if out is None:
        store_state(sums, lagged, slot, past, moment, real_row & real_lane)


def _scan(timeline: "Timeline", values: Tensor, decay: Tensor, with_lags: bool = False) -> State:
    events, channels = values.shape
    chunks = Chunks(timeline, channels)

    def walk(rows: int, state: State, out: Tensor | None, out_lagged: Tensor | None) -> None:
        launch(
            _walk, rows, channels, decay=decay, values=values, times=timeline.times,
            starts=timeline.starts, bounds=chunks.bounds, **state._asdict(), out=out,
            out_lagged=out_lagged, num_events=events,
        )  # fmt: skip

    state = State.zeros(values, (chunks.count, channels), with_lags)
    walk(chunks.count - 1, state.after_first(), None, None)
    result = State(torch.empty_like(values), torch.empty_like(values) if with_lags else None)
    walk(chunks.count, chunks.carry(state, decay), *result)
    return result


def forward(timeline: "Timeline", values: Tensor, decay: Tensor) -> Tensor:
    return _scan(timeline, values, decay).sums


def backward(
    timeline: "Timeline",
    values: Tensor,
    decay: Tensor,
    upstream: Tensor,
    into: Sequence[Tensor | None],
) -> None:
    """Fill those of the gradients of times, values and decay that are given."""
    grad_times, grad_values, grad_decay = into
    # A value reaches the events after it, so its gradient is the same scan run backwards.
    future = _scan(timeline.reversed(), upstream.flip(0), decay, grad_decay is not None)
    reach = future.sums.flip(0)
    if grad_values is not None:
        grad_values.copy_(reach)
    if grad_decay is not None and future.lagged is not None:
        grad_decay.copy_(-(values * future.lagged.flip(0)).sum(0))
    if grad_times is not None:
        shift = values * reach - upstream * forward(timeline, values, decay)
        grad_times.copy_((shift * decay).sum(1))
