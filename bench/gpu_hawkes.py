"""The Hawkes likelihood and its parameters' gradients on the Triton kernels: time and memory."""

import statistics
import time

import torch
from harness import check_close, forward_backward

import pytpp
from pytpp.functional import hawkes_log_likelihood
from pytpp.functional.hawkes import _hawkes


def hawkes_pass(events, types, length, by_pair, skew, device):
    """One forward and backward pass. With a skew above 1, a few types have most of the events."""
    generator = torch.Generator(device).manual_seed(0)

    def uniform(*shape, dtype=torch.float32):
        return torch.rand(shape, generator=generator, dtype=dtype, device=device)

    times = uniform(events, dtype=torch.float64).cumsum(0)
    kinds = (types * uniform(events, dtype=torch.float64) ** skew).long()
    offsets = torch.arange(0, events + length, length, device=device).clamp(max=events)
    window = {"t_start": times[offsets[:-1]], "t_end": times[offsets[1:] - 1] + 1}
    baseline, adjacency = (0.5 + uniform(types)) / types, uniform(types, types) / types
    decay = 0.01 + (uniform(types, types) if by_pair else uniform())
    leaves = [x.requires_grad_() for x in (baseline, adjacency, decay)]
    return forward_backward(
        lambda: hawkes_log_likelihood(times, kinds, *leaves, **window, offsets=offsets).sum(),
        leaves,
    )


def largest_error(name, one_pass):
    actual, expected = one_pass(), pytpp.backend("reference")(one_pass)()
    check_close(name, actual, expected)
    pairs = zip(actual, expected, strict=True)
    return max(((a - b).abs().max() / b.abs().max().clamp(min=1)).item() for a, b in pairs)


def measure(one_pass, device, repeats):
    """The median time and, on a GPU, the most memory that a pass adds to its inputs."""
    on_gpu = device.type == "cuda"

    def clock():
        if on_gpu:
            torch.cuda.synchronize(device)
        return time.perf_counter()

    if on_gpu:
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
    one_pass()
    seconds = []
    for _ in range(repeats):
        start = clock()
        one_pass()
        seconds.append(clock() - start)
    figures = {"ms": 1e3 * statistics.median(seconds)}
    if on_gpu:
        figures["peak_mib"] = (torch.cuda.max_memory_allocated(device) - before) / 2**20
    return figures


def run(
    record, *, device="cuda", events=1_000_000, types=1000, short_length=100,
    checked_events=70_000, repeats=10,
):  # fmt: skip
    """Calls `record(name, **figures)` for each case.

    The reference holds [events, types] tensors, so agreement is checked on `checked_events`. The
    default is just enough for two chunks.
    """
    device = torch.device(device)
    if not _hawkes.has_kernel(torch.empty(0, device=device)):
        raise RuntimeError(f"the Triton kernels cannot run on {device}")
    cases = {
        "hawkes_long": (events, False, 1),
        "hawkes_short": (short_length, False, 1),
        "hawkes_long_pair_decay_skewed": (events, True, 4),
    }
    for name, (length, by_pair, skew) in cases.items():
        options = types, length, by_pair, skew, device
        error = largest_error(name, hawkes_pass(checked_events, *options))
        figures = measure(hawkes_pass(events, *options), device, repeats)
        sequences = -(-events // length)
        record(name, events=events, types=types, sequences=sequences, error=error, **figures)
