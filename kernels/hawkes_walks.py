"""The two walks that a Hawkes likelihood is made of.

Events are sorted by chunk and then by type, and ``cuts`` bounds each such group. A row is one
(chunk, kernel, type) and walks that group; its lanes are the other type of each pair. So a lane
keeps one pair's state in registers, whatever the decay is shared between.

Both walks reduce a term for each (event, lane) in one of two ways. With ``per_event``, they add
Σ gain·term over the lanes to it. Otherwise they store Σ weight·term over the row's events in
``sums``, and minus the derivative of the exponentials in the decay in ``lagged``.
"""

import triton
import triton.language as tl

from .chunks import advance, load_state, store_state
from .tiling import kernel, tile


@triton.jit
def _group(cuts, group, mask):
    return tl.load(cuts + group, mask, 0), tl.load(cuts + group + 1, mask, 0)


@triton.jit
def _locate(row, lane, num_kernels, num_types):
    """The row's chunk, and the place of each pair in a ``[kernels, types, types]`` matrix."""
    chunk = row // num_types // num_kernels
    return chunk, (row - chunk * num_kernels * num_types) * num_types + lane


@triton.jit
def _add_lanes(destination, terms, mask):
    # Other kernels and other blocks of lanes add to the same event.
    total = tl.sum(terms, 1, keep_dims=True).to(tl.float64)
    tl.atomic_add(destination, total, mask, sem="relaxed")


@triton.jit
def _one_minus(exponential, x):
    """1 − exp(−x), by its series where the subtraction would cancel."""
    TERMS: tl.constexpr = 12 if x.dtype == tl.float64 else 7
    small = tl.minimum(x, 0.25)
    series = tl.zeros_like(x)
    for order in tl.static_range(TERMS, 0, -1):
        series = small * (1.0 / order) * (1.0 - series)
    return tl.where(x < 0.25, series, 1.0 - exponential)


@kernel
def fade(
    decay, cuts, lags, gain, per_event, weights, sums, lagged, num_kernels, num_rows, num_lanes,
    SPENT: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """Rows are sources. The term is exp(−decay·lag), or with SPENT one minus that."""
    row, lane = tile(num_rows, ROWS, LANES)
    inside = (row < num_rows) & (lane < num_lanes)
    chunk, pair = _locate(row, lane, num_kernels, num_lanes)
    event, end = _group(cuts, chunk * num_lanes + row % num_lanes, row < num_rows)
    rate = tl.load(decay + pair, inside, 0.0)
    if per_event is not None:
        scale = tl.load(gain + pair, inside, 0.0)
    total = tl.zeros((ROWS, LANES), tl.float64)
    moment = tl.zeros((ROWS, LANES), tl.float64)

    steps = tl.max(end - event)
    while steps > 0:
        active = event < end
        lag = tl.load(lags + event, active, 0.0)
        exponent = rate * lag.to(rate.dtype)
        left = tl.exp(-exponent)
        term = _one_minus(left, exponent) if SPENT else left
        if per_event is not None:
            _add_lanes(per_event + event, scale * term, active)
        else:
            weight = tl.load(weights + event, active, 0.0)
            total += weight * term.to(tl.float64)
            moment += weight * lag * left.to(tl.float64)
        event += 1
        steps -= 1
    if per_event is None:
        store_state(sums, lagged, row * num_lanes + lane, total, moment, inside)


@kernel
def excite(
    decay, cuts, times, starts, instants, values, chunk_times, chunk_starts,
    gain, per_event, weights, sums, lagged, num_kernels, num_rows, num_lanes,
    ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """Rows are targets. The term is Σ value·exp(−decay·lag) over the lane's strict past.

    Each lane merges its source's events with the row's. ``sums`` and ``lagged`` come in as the
    state at the chunk's first event. Values are 1 unless given.
    """
    row, lane = tile(num_rows, ROWS, LANES)
    real_row = row < num_rows
    inside = real_row & (lane < num_lanes)
    chunk, pair = _locate(row, lane, num_kernels, num_lanes)
    event, end = _group(cuts, chunk * num_lanes + row % num_lanes, real_row)
    source, source_end = _group(cuts, chunk * num_lanes + lane, inside)
    source_instant = tl.load(instants + source, source < source_end, 0)
    rate = tl.load(decay + pair, inside, 0.0)
    if per_event is not None:
        scale = tl.load(gain + pair, inside, 0.0)
    past, past_moment = load_state(sums, lagged, row * num_lanes + lane, inside)
    before = tl.load(chunk_times + chunk, real_row, 0.0)
    start_before = tl.load(chunk_starts + chunk, real_row, 0)
    total = tl.zeros((ROWS, LANES), tl.float64)
    moment = tl.zeros((ROWS, LANES), tl.float64)

    steps = tl.max(end - event)
    while steps > 0:
        active = event < end
        now = tl.load(times + event, active, 0.0)
        start = tl.load(starts + event, active, 0)
        instant = tl.load(instants + event, active, 0)
        linked = active & (start == start_before)
        past, past_moment = advance(past, past_moment, rate, now - before, linked)

        due = (source < source_end) & (source_instant < instant)
        while tl.max(due.to(tl.int32)) > 0:
            counts = due & (source_instant >= start)  # else it is from an earlier sequence
            lag = tl.where(counts, now - tl.load(times + source, counts, 0.0), 0.0)
            term = tl.where(counts, tl.exp(-rate * lag.to(rate.dtype)), 0.0).to(tl.float64)
            if values is not None:
                term *= tl.load(values + source, counts, 0.0)
            past += term
            past_moment += term * lag
            source += due.to(tl.int64)
            more = due & (source < source_end)
            source_instant = tl.where(more, tl.load(instants + source, more, 0), source_instant)
            due = more & (source_instant < instant)

        if per_event is not None:
            _add_lanes(per_event + event, scale * past.to(scale.dtype), active)
        else:
            weight = tl.load(weights + event, active, 0.0)
            total += weight * past
            moment += weight * past_moment
        before = now
        start_before = start
        event += 1
        steps -= 1
    if per_event is None:
        store_state(sums, lagged, row * num_lanes + lane, total, moment, inside)
