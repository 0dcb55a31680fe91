"""The references at a size where the double sum is out of reach, against closed forms."""

import math

import torch
from support import assert_close

import pytpp
from pytpp.functional import decay_scan, hawkes_log_likelihood

EVENTS, DECAY = 100_000, 0.01
TIMES = torch.arange(EVENTS, dtype=torch.float64)
GEOMETRIC_SUMS = -torch.expm1(-DECAY * TIMES) / math.expm1(DECAY)


@pytpp.backend("reference")
def test_a_long_scan():
    sums = decay_scan(TIMES, torch.ones(EVENTS, 1, dtype=torch.float64), DECAY)
    assert_close(sums[:, 0], GEOMETRIC_SUMS)


@pytpp.backend("reference")
def test_a_long_hawkes_sequence():
    baseline, adjacency = TIMES.new_full((2,), 0.5), TIMES.new_full((2, 2), 0.25)
    value = hawkes_log_likelihood(TIMES, TIMES.long() % 2, baseline, adjacency, DECAY, t_end=EVENTS)
    offspring = -0.5 * torch.expm1(-DECAY * (EVENTS - TIMES))
    expected = ((0.5 + 0.25 * DECAY * GEOMETRIC_SUMS).log() - offspring).sum(0, True) - EVENTS
    assert_close(value, expected)
