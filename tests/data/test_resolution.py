"""The clock's tick is found in any unit, and not invented for exact times."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytpp.data import Clock, Events


def resolution(times, **options):
    return Events.from_sequences([times], **options).resolution


@given(
    st.integers(0, 1000),
    st.sampled_from([1, 0.001, 1 / 3600, 7, 0.37]),
    st.sampled_from([0, 1.7e9]),
    st.sampled_from([1, 60, 1 / 86400]),
    st.sampled_from([5, 1000, 100_000]),
)
def test_tick_follows_the_unit(seed, tick, origin, scale, mean_ticks):
    counts = np.random.default_rng(seed).geometric(1 / mean_ticks, 300).cumsum()
    assert resolution((origin + counts * tick) * scale) == pytest.approx(tick * scale, rel=1e-4)


@given(
    st.integers(0, 1000), st.sampled_from([1, 2, 3, 5, 30, 3000]), st.sampled_from([1e-6, 1, 60])
)
def test_exact_times_have_no_tick(seed, count, scale):
    assert resolution(np.random.default_rng(seed).exponential(size=count).cumsum() * scale) == 0


def test_float32_is_no_clock():
    rng = np.random.default_rng(0)
    assert resolution(rng.exponential(size=100).cumsum().astype(np.float32)) == 0
    hours = rng.geometric(1 / 500, 100).cumsum() / 3600
    assert resolution(hours.astype(np.float32)) == 1 / 3600
    assert resolution(hours.round(6)) == 1 / 3600


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (1.7e9 + np.array([0, 1, 30, 60]), 1),
        ([0, 4, 10, 25], 1),
        ([0, 5, 10], 5),
        ([12, 13], 0),
        ([1, 1, 3], 2),
        ([4, 4], 1),
        ([0, 0, np.e, 10 * np.pi], np.e),
    ],
)
def test_small_inputs(times, expected):
    assert resolution(times) == expected


def test_a_tie_with_the_start_counts():
    assert resolution([0, np.e, 10 * np.pi], t_start=0) == np.e
    assert resolution([1, 1], resolution=0) == 0


@pytest.mark.parametrize(("days", "expected"), [([3], 1), ([0, 7, 21], 1), (range(0, 700, 7), 7)])
def test_dates_tick_in_days(days, expected):
    times = 86400.0 * (19000 + np.array(days))
    events = Events(times, [0] * len(times), [0, len(times)], clock=Clock("s", calendar=True))
    assert events.resolution == 86400 * expected
