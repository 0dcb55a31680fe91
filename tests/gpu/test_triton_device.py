"""What the interpreter cannot show: real sizes, memory, streams and graphs."""

import pytest
import torch

import pytpp
from pytpp.functional import decay_scan, hawkes_log_likelihood

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


def problem(name, events, lanes, sequences, dtype=torch.float64, device="cuda"):
    """A function of no arguments that returns a value and its gradients, and its float inputs."""
    offsets = torch.arange(sequences + 1, device=device) * events // sequences
    times = torch.randint(3, (events,), device=device).cumsum(0).double()
    types = (lanes * torch.rand(events, device=device) ** 2).long()
    shapes = (
        [(events, lanes), (lanes,)] if name == "decay_scan" else [(lanes,), *[(lanes, lanes)] * 2]
    )
    parameters = [0.01 + torch.rand(shape, dtype=dtype, device=device) for shape in shapes]
    leaves = [x.requires_grad_() for x in (times, *parameters)]

    def run():
        if name == "decay_scan":
            value = decay_scan(*leaves, offsets=offsets)
        else:
            value = hawkes_log_likelihood(
                times, types, *parameters, t_end=2 * events, offsets=offsets
            )
        return [value.detach(), *torch.autograd.grad(value.sum(), leaves)]

    return run, leaves


def assert_agree(actual, expected, tolerance=1e-10):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max().clamp(min=1)


@pytest.fixture(params=["decay_scan", "hawkes"])
def name(request):
    pytest.importorskip("triton")
    return request.param


@pytest.mark.parametrize("sequences", [1, 3000])
@pytest.mark.parametrize("lanes", [1, 5, 70])
def test_many_programs_agree_with_the_reference(name, lanes, sequences):
    run, _ = problem(name, 100_003, lanes, sequences)
    assert_agree(run(), pytpp.backend("reference")(run)())


def test_a_cuda_graph_replays_on_new_values(name):
    """Capture fails on any read back to the host, and misses work sent to another stream."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        run, leaves = problem(name, 5000, 5, 7)
        run()
    with torch.cuda.graph(graph, stream=stream):
        captured = run()
    with torch.no_grad():
        leaves[-1].mul_(0.5)
    graph.replay()
    assert_agree(captured, run())


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_tensors_need_not_be_on_the_current_device(name):
    run, _ = problem(name, 5000, 5, 7, device="cuda:1")
    assert_agree(run(), pytpp.backend("reference")(run)())


def test_a_million_events_of_a_thousand_types_fit_in_a_gibibyte():
    pytest.importorskip("triton")
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    run, _ = problem("hawkes", 1_000_000, 1000, 1, torch.float32)
    assert all(x.isfinite().all() for x in run())
    assert torch.cuda.max_memory_allocated() - before < 2**30


def test_a_scan_reaches_past_32_bit_indices():
    pytest.importorskip("triton")
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB")
    events, channels = 2**21 + 1000, 1024
    times = torch.arange(events, dtype=torch.float64, device="cuda")
    counts = decay_scan(times, torch.ones(events, channels, device="cuda"), 0)
    assert torch.equal(counts[-2000:], times[-2000:, None].float().expand(-1, channels))
