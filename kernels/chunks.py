"""The chunked scan that both operations share.

The flat events are cut into chunks of about equal length, wherever the sequences end. A scan then
has three steps, each parallel over chunks: sum what each chunk leaves to the next, carry those
sums forward, and walk each chunk from the state that reaches it.

A state is ``sums``, Σ v·exp(−decay·lag) over past events, and for gradients ``lagged``,
Σ v·lag·exp(−decay·lag), which is minus the derivative of ``sums`` in the decay.
"""

from typing import TYPE_CHECKING, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from .tiling import kernel, launch, tile

if TYPE_CHECKING:
    from pytpp.functional.timeline import Timeline

MIN_STEPS = 64  # that a row should walk, to be worth its state
MAX_STATES = 1 << 23  # over all chunks: many times what a GPU runs at once, in bounded memory
RADIX = 8  # chunks that one round of the carry combines


class State(NamedTuple):
    sums: Tensor
    lagged: Tensor | None

    @classmethod
    def zeros(cls, like: Tensor, shape: tuple[int, ...], with_lags: bool) -> "State":
        return cls(like.new_zeros(shape), like.new_zeros(shape) if with_lags else None)

    def after_first(self) -> "State":
        """A view in which chunk c's slot is the state that reaches chunk c + 1."""
        return State(self.sums[1:], None if self.lagged is None else self.lagged[1:])


@triton.jit
def advance(total, moment, rate, gap, linked):
    """A state ``gap`` later, or zeros where it belongs to another sequence.

    In float64, because the rounding of these factors compounds from step to step.
    """
    gap = tl.where(linked, gap, 0.0)
    factor = tl.exp(-rate.to(tl.float64) * gap)
    moment = tl.where(linked, factor * (moment + gap * total), 0.0)
    return tl.where(linked, factor * total, 0.0), moment


@triton.jit
def load_state(sums, lagged, index, mask):
    total = tl.load(sums + index, mask, 0.0).to(tl.float64)
    moment = tl.zeros_like(total)
    if lagged is not None:
        moment = tl.load(lagged + index, mask, 0.0).to(tl.float64)
    return total, moment


@triton.jit
def store_state(sums, lagged, index, total, moment, mask):
    tl.store(sums + index, total.to(sums.dtype.element_ty), mask)
    if lagged is not None:
        tl.store(lagged + index, moment.to(lagged.dtype.element_ty), mask)


@kernel
def _carry_round(
    decay, times, starts, sums, lagged, new_sums, new_lagged, stride, num_rows, num_lanes,
    RADIX: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """States that each cover ``stride`` chunks become states that cover RADIX times as many."""
    chunk, lane = tile(num_rows, ROWS, LANES)
    real_row, real_lane = chunk < num_rows, lane < num_lanes
    rate = tl.load(decay + lane, real_lane, 0.0)
    now = tl.load(times + chunk, real_row, 0.0)
    start = tl.load(starts + chunk, real_row, 0)
    total = tl.zeros((ROWS, LANES), tl.float64)
    moment = tl.zeros((ROWS, LANES), tl.float64)
    earlier = chunk
    for _ in range(RADIX):
        exists = real_row & (earlier >= 0)
        linked = exists & (tl.load(starts + earlier, exists, 0) == start)
        gap = now - tl.load(times + earlier, exists, 0.0)
        part, part_moment = load_state(sums, lagged, earlier * num_lanes + lane, linked & real_lane)
        part, part_moment = advance(part, part_moment, rate, gap, linked)
        total += part
        moment += part_moment
        earlier = earlier - stride
    store_state(new_sums, new_lagged, chunk * num_lanes + lane, total, moment, real_row & real_lane)


class Chunks:
    """Runs of events that never split a tie, so all earlier chunks lie in the strict past.

    Attributes:
        length: Event n is in chunk ``instants[n] // length``. A long tie leaves empty chunks.
        bounds: ``[count + 1]``, each chunk's first event.
        times, starts: ``[count]``, the timeline's entries for that event.
    """

    def __init__(self, timeline: "Timeline", state_size: int, rows_per_chunk: int = 1) -> None:
        events = len(timeline.times)
        most_chunks = max(1, MAX_STATES // max(1, state_size))
        self.length = max(MIN_STEPS * rows_per_chunk, triton.cdiv(events, most_chunks))
        self.count = triton.cdiv(events, self.length)
        marks = torch.arange(self.count + 1, device=timeline.times.device) * self.length
        self.bounds = torch.searchsorted(timeline.instants, marks)
        first = self.bounds[:-1].clamp(max=events - 1)
        self.times, self.starts = timeline.times[first], timeline.starts[first]

    def carry(self, state: State, decay: Tensor) -> State:
        """From what the chunk before leaves at each chunk's first event, what all before leave.

        The state is ``[count, *decay.shape]``, and is overwritten.
        """
        spare = State.zeros(decay, state.sums.shape, state.lagged is not None)
        stride = 1
        while stride < self.count - 1:  # the first chunk's state is zero
            launch(
                _carry_round, self.count, decay.numel(), decay=decay, times=self.times,
                starts=self.starts, **state._asdict(), new_sums=spare.sums,
                new_lagged=spare.lagged, stride=stride, RADIX=RADIX,
            )  # fmt: skip
            state, spare, stride = spare, state, stride * RADIX
        return state
