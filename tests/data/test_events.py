"""Building, indexing and splitting `Events`."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pytpp.data import Clock, Events

SEQUENCES = st.lists(st.lists(st.integers(1, 30), max_size=12).map(sorted), min_size=1, max_size=8)


@pytest.fixture
def events():
    times, types = [[1, 3], [], [2, 2, 7]], [[0, 3], [], [1, 1, 0]]
    return Events.from_sequences(times, types, t_start=0, t_end=[4, 5, 8])


def test_flat_layout(events):
    assert events.times.dtype == torch.float64
    assert events.times.tolist() == [1, 3, 2, 2, 7]
    assert events.offsets.tolist() == [0, 2, 2, 5]
    assert (events.type_names, events.span, events.resolution) == ([0, 1, 2, 3], 8, 1)


def test_default_window_ignores_empty_sequences():
    events = Events.from_sequences([[], [12, 15], [13]])
    assert events.t_start is None
    assert (events.t_end.tolist(), events.span) == ([12, 15, 13], 3)
    assert Events.from_sequences([]).span == 0


@pytest.mark.parametrize(
    "index",
    [slice(1, None), [1, -1], np.array([1, 2]), torch.tensor([False, True, True]), range(1, 3)],
)
def test_indexing(events, index):
    part = events[index]
    assert (part.sequence_ids, part.offsets.tolist()) == ([1, 2], [0, 0, 3])
    assert (part.types.tolist(), part.t_end.tolist(), part.num_types) == ([1, 1, 0], [5, 8], 4)


def test_iteration_and_bad_indices(events):
    assert [sequence.num_events for sequence in events] == [2, 0, 3]
    assert len(events[[]]) == 0
    with pytest.raises(IndexError, match="mask"):
        events[[True]]
    with pytest.raises(TypeError, match="integers"):
        events[0.5]


def test_inputs_are_copied():
    times, types, end = np.array([1.0, 2.0]), torch.tensor([0, 1]), np.array([3.0])
    events = Events(times, types, [0, 2], t_end=end)
    times[0] = types[0] = end[0] = 9
    assert (events.times[0], events.types[0], events.t_end[0]) == (1, 0, 3)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([[1], [2, np.nan]], {}, "nan at event 1 of sequence 1"),
        ([[np.inf]], {}, "inf at event 0"),
        ([[5], [2, 1]], {}, "sorted: 1.0 at event 1 of sequence 1"),
        ([1.0, 2.0], {}, r"pass \[times\]"),
        ([[[1, 2]]], {}, r"shape \(1, 2\)"),
        ([["1"]], {}, "must hold numbers"),
        ([[1]], {"types": [[0.5]]}, "0.5"),
        ([[1]], {"types": [[2]], "num_types": 2}, "type 2 at event 0"),
        ([[1]], {"types": [[-1]]}, "type -1"),
        ([[1], [2]], {"types": [[0, 0], []]}, "1 times but 2 types"),
        ([[1]], {"t_start": 2, "t_end": 3}, "t_start 2.0 is after the first event"),
        ([[]], {"t_start": 2, "t_end": 1}, "after the t_end"),
        ([[1]], {"t_end": [2, 3]}, "got 2"),
        ([[1]], {"t_end": np.inf}, "not finite"),
        ([[1]], {"t_start": "last"}, "'last'"),
        ([[1]], {"resolution": -1}, "-1"),
    ],
)
def test_bad_arrays(times, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Events.from_sequences(times, **options)


@given(
    SEQUENCES, st.sampled_from([(0.8, 0.1, 0.1), (0.5, 0.5), (0.98, 0, 0.02)]), st.integers(0, 9)
)
def test_parts_share_out_the_events_and_the_windows(sequences, fractions, seed):
    whole = Events.from_sequences(sequences, t_start=0, t_end=40)
    parts = whole.split(fractions, seed=seed)
    assert len(parts) == len(fractions)
    for name, times in enumerate(sequences):
        pieces = [p[p.sequence_ids.index(name)] for p in parts if name in p.sequence_ids]
        assert [time for piece in pieces for time in piece.times.tolist()] == times
        edges = [0, *(piece.t_end.item() for piece in pieces)]
        assert [piece.t_start.item() for piece in pieces] == edges[:-1]
        assert edges[-1] == 40
        assert all((piece.times > piece.t_start).all() for piece in pieces)
    if len(sequences) >= np.count_nonzero(fractions):
        assert [len(part) > 0 for part in parts] == [share > 0 for share in fractions]


def test_split_sizes_and_seed():
    whole = Events.from_sequences([[1]] * 100)
    assert [len(part) for part in whole.split()] == [80, 10, 10]
    assert whole.split(seed=1)[2].sequence_ids == whole.split(seed=1)[2].sequence_ids
    assert whole.split(seed=1)[2].sequence_ids != whole.split(seed=2)[2].sequence_ids
    assert whole[0].split()[0].t_start is None
    with pytest.raises(ValueError, match="sum to 1"):
        whole.split((80, 20))


def test_frame_with_windows(events):
    again = Events.from_frame(events.to_frame(windows=True), t_start="t_start", t_end="t_end")
    assert (again.sequence_ids, again.t_end.tolist()) == ([0, 2], [4, 8])


def test_clock():
    clock = Clock("hours", True, "Asia/Tokyo")
    assert Clock(**json.loads(json.dumps(dataclasses.asdict(clock)))) == clock
    dates = clock.to_times(np.array([24.5, np.nan, np.inf, 1e308]))
    assert dates[0] == pd.Timestamp("1970-01-02 09:30", tz="Asia/Tokyo")
    assert dates[1:].isna().all()
    assert Clock().to_times(np.array([1.5])).tolist() == [1.5]
