import math

import pytest
import torch
from decay_support import (
    assert_matches,
    hawkes_inputs,
    moved,
    naive_hawkes,
    on_every_device,
    results,
)
from support import assert_close

from pytpp.functional import hawkes_log_likelihood

pytestmark = on_every_device
PARAMETERS = ("baseline", "adjacency", "decay")


def test_oracle(oracle, device, dtype):
    assert oracle["hawkes"]
    for case in oracle["hawkes"]:
        inputs = {name: torch.tensor(case[name], dtype=dtype) for name in ("times", *PARAMETERS)}
        inputs["types"] = torch.tensor(case["types"], dtype=torch.int64)
        inputs = moved(inputs, device)
        leaves = [inputs[name].requires_grad_() for name in PARAMETERS]
        value = hawkes_log_likelihood(**inputs, t_end=case["t_end"])
        assert_close(value.cpu(), [case["log_likelihood"]], note=case["scenario"])
        for name, gradient in zip(PARAMETERS, torch.autograd.grad(value, leaves), strict=True):
            assert_close(gradient.cpu(), case[f"grad_{name}"], note=f"{name}, {case['scenario']}")


KNOWN = {
    "every type is integrated": ([1], [1, 2], 0, (0, 2), -6),
    "the window counts": ([12, 13], [0.5], 0, (10, 20), -6.386294),
    "an empty window counts": ([], [0.5], 0, (10, 20), -5),
    "the last quiet stretch counts": ([1, 2], [0.5], 0.5, (0, 3), -3.321425),
    "ties do not excite each other": ([1, 1, 2], [0.5], 0.5, (0, 3), -4.208722),
    "no constant is dropped": ([1, 2, 3], [0.5], 0, (0, 10), -7.079442),
}


@pytest.mark.parametrize("case", KNOWN)
def test_known_values(device, case):
    times, baseline, alpha, (t_start, t_end), expected = KNOWN[case]
    times, baseline = (
        torch.tensor(x, dtype=torch.float64, device=device) for x in (times, baseline)
    )
    adjacency = baseline.new_full((len(baseline),) * 2, alpha)
    value = hawkes_log_likelihood(
        times, torch.zeros_like(times).long(), baseline, adjacency, 1, t_start=t_start, t_end=t_end
    )
    assert round(value.item(), 6) == expected


@pytest.mark.parametrize(
    ("decay_shape", "kernels"),
    [
        ((), ()),
        ((3, 1), ()),
        ((3,), ()),
        ((3, 3), ()),
        ((), (2,)),
        ((2, 1, 1), (2,)),
        ((2, 3, 3), (2,)),
    ],
    ids=str,
)
def test_matches_the_double_sum(device, dtype, decay_shape, kernels):
    inputs = hawkes_inputs([0, 7, 0, 1, 5, 0], 3, decay_shape, kernels, dtype)
    assert_matches(hawkes_log_likelihood, naive_hawkes, inputs, device)


def test_no_events(device):
    assert_matches(hawkes_log_likelihood, naive_hawkes, hawkes_inputs([0, 0], 2), device)


def test_no_sequences(device):
    inputs = hawkes_inputs([0], 2)
    inputs |= {name: inputs[name][1:] for name in ("offsets", "t_start", "t_end")}
    value, *gradients = results(hawkes_log_likelihood, moved(inputs, device)).values()
    assert value.shape == (0,)
    assert not any(gradient.any() for gradient in gradients)


def test_the_order_within_a_tie_does_not_matter(device):
    inputs = moved(hawkes_inputs([5], 3, (3, 3)), device)
    inputs["times"] = inputs["times"].new_tensor([0, 1, 1, 1, 2])
    first, second = (
        hawkes_log_likelihood(**inputs | {"types": torch.tensor(types, device=device)}).cpu()
        for types in ([0, 0, 1, 2, 1], [0, 2, 0, 1, 1])
    )
    assert_close(first, second)


def test_a_neighbour_changes_nothing(device):
    both = moved(hawkes_inputs([3, 9], 2), device)
    kept = {"times": 3, "types": 3, "t_start": 1, "t_end": 1, "offsets": 2}
    alone = results(
        hawkes_log_likelihood, both | {k: both[k][:n] for k, n in kept.items()}, PARAMETERS
    )
    beside = results(lambda **x: hawkes_log_likelihood(**x)[:1], both, PARAMETERS)
    for name in alone:
        assert_close(beside[name], alone[name], note=name)


def test_the_time_unit_shifts_each_event_by_its_logarithm(device):
    minutes = moved(hawkes_inputs([8], 2), device)
    seconds = minutes | {name: minutes[name] * 60 for name in ("times", "t_start", "t_end")}
    seconds |= {name: minutes[name] / 60 for name in ("baseline", "decay")}
    expected = hawkes_log_likelihood(**minutes).cpu() - 8 * math.log(60)
    assert_close(hawkes_log_likelihood(**seconds).cpu(), expected)


def test_float32_parameters_keep_the_gaps_of_unix_times(device):
    inputs = hawkes_inputs([8], 2, dtype=torch.float32)
    inputs |= {name: inputs[name] + 1.7e9 for name in ("times", "t_start", "t_end")}
    assert hawkes_log_likelihood(**moved(inputs, device)).dtype == torch.float32
    assert_matches(hawkes_log_likelihood, naive_hawkes, inputs, device)


def test_a_slow_decay_keeps_its_digits(device, dtype):
    inputs = hawkes_inputs([6], 2, dtype=dtype)
    inputs |= {"decay": inputs["decay"] * 1e-9, "adjacency": inputs["adjacency"] * 1e9}
    assert_matches(hawkes_log_likelihood, naive_hawkes, inputs, device)


def test_bounds_may_be_numbers_lists_or_tensors(device):
    inputs = hawkes_inputs([3, 2], 2)
    inputs |= {"t_start": torch.full((2,), -0.5).double(), "t_end": torch.tensor([4, 6]).double()}
    expected, inputs = naive_hawkes(**inputs), moved(inputs, device)
    for t_start in (-0.5, torch.tensor(-0.5, device=device)):
        value = hawkes_log_likelihood(**inputs | {"t_start": t_start, "t_end": [4, 6]})
        assert_close(value.cpu(), expected)
