import pytest
import torch
from decay_support import assert_matches, moved, naive_scan, on_every_device, scan_inputs
from support import assert_close

from pytpp.functional import decay_scan

pytestmark = on_every_device


@pytest.mark.parametrize("lengths", [[0], [1], [2], [13], [0, 5, 0, 0, 1, 8, 0]], ids=str)
def test_matches_the_double_sum(device, dtype, lengths):
    assert_matches(decay_scan, naive_scan, scan_inputs(lengths, 3, dtype), device)


def test_no_channels(device):
    assert_matches(decay_scan, naive_scan, scan_inputs([4], 0), device)


def test_zero_decay_counts_the_strict_past(device):
    times = torch.tensor([1.0, 1, 2, 2, 2, 2, 2, 5], device=device)
    offsets = torch.tensor([0, 4, 8], device=device)  # the cut falls inside a tie
    counts = decay_scan(times, torch.ones(8, 1, device=device), 0, offsets=offsets)
    assert counts.flatten().tolist() == [0, 0, 2, 2, 0, 0, 0, 3]


def test_float32_values_keep_the_gaps_of_unix_times(device):
    inputs = scan_inputs([9], 2, torch.float32)
    inputs["times"] += 1.7e9
    assert decay_scan(**moved(inputs, device)).dtype == torch.float32
    assert_matches(decay_scan, naive_scan, inputs, device)


def test_a_fast_decay_does_not_overflow_between_sequences(device, dtype):
    inputs = scan_inputs([6, 6], 2, dtype)
    inputs["decay"] = torch.tensor([1.0, 1e6], dtype=dtype)
    assert_matches(decay_scan, naive_scan, inputs, device)


def test_nan_stays_in_its_own_future(device):
    inputs = scan_inputs([6, 6], 2)
    expected = naive_scan(**inputs)
    inputs["values"][2, 0] = torch.nan
    expected[:6, 0][inputs["times"][:6] > inputs["times"][2]] = torch.nan
    assert expected.isnan().any()
    torch.testing.assert_close(decay_scan(**moved(inputs, device)).cpu(), expected, equal_nan=True)


def test_one_decay_for_all_channels(device):
    inputs = scan_inputs([7], 3) | {"decay": torch.tensor(0.7, dtype=torch.float64)}
    assert_matches(decay_scan, naive_scan, inputs, device)
    times, values = inputs["times"].to(device), inputs["values"].to(device)
    assert_close(decay_scan(times, values, 0.7).cpu(), naive_scan(**inputs))
