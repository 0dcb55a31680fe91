"""The fused losses on a GPU, against plain PyTorch and the memory's bandwidth. See gpu.py."""

import itertools

import gpu_harness
import operations
import plain
import torch

COMPONENTS, TYPES = 16, 22


def copy_bandwidth(device, count):
    """Bytes read and written a second."""
    source, target = torch.ones(count, device=device), torch.ones(count, device=device)
    return 2 * source.nbytes / gpu_harness.seconds(lambda: target.copy_(source), device)[0]


def run(
    record,
    device="cuda",
    events=4_000_000,
    families=tuple(plain.FAMILIES),
    rivals=("eager", "compiled"),
):
    bandwidth = copy_bandwidth(device, 64 * events)
    record("copy", gb_per_s=round(bandwidth / 1e9))
    cases = [*itertools.product(["mixture_nll", "typewise_nll"], families)]
    cases += [("linear_mixture_nll", "weibull"), ("linear_typewise_nll", "weibull")]
    for op, family in cases:
        rows = events // TYPES if "typewise" in op else events
        with torch.device(device):
            call = operations.loss_call(op, family, COMPONENTS, TYPES, rows)
        contenders = {"pytpp": call.fused(), **{name: getattr(call, name)() for name in rivals}}
        figures = gpu_harness.compare(contenders, device)
        if "linear" not in op:
            # The least traffic: each parameter is read once, and its gradient written once.
            traffic = 2 * call.args[-2].nbytes
            figures["share_of_bandwidth"] = round(
                traffic / figures["pytpp_ms"] * 1e3 / bandwidth, 3
            )
        record(op, family=family, events=rows, **figures)
