"""The harness on a GPU: the same agreement check, with waits for the device and its memory."""

import statistics
import time

import harness
import torch

REPEATS = 7


def seconds(run, device):
    """The median time of `run`, and the most megabytes that it allocates on the device."""
    on_gpu = torch.device(device).type == "cuda"
    wait = torch.cuda.synchronize if on_gpu else lambda: None
    run()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    before, times = torch.cuda.memory_allocated(), []
    for _ in range(REPEATS):
        wait()
        start = time.perf_counter()
        run()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times), (torch.cuda.max_memory_allocated() - before) / 1e6


def compare(contenders, device, check=harness.check_close):
    """Figures for contenders that agree with the first, which is pytpp."""
    first, *rivals = contenders
    expected = contenders[first]()
    for name in rivals:
        check(name, contenders[name](), expected)
    del expected
    figures = {}
    for name, run in contenders.items():
        median, figures[f"{name}_mb"] = seconds(run, device)
        figures[f"{name}_ms"] = median * 1e3
        if name != first:
            figures[f"{name}_ratio"] = figures[f"{name}_ms"] / figures[f"{first}_ms"]
    return {key: float(f"{value:.4g}") for key, value in figures.items()}
