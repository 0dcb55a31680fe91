"""What is particular to the CUDA kernels. They also run every test in tests/functional."""

import copy
import warnings

import pytest
import torch

import pytpp
from pytpp import functional as F
from pytpp.functional import backend, gpu, gpu_projection


def gradients(loss, leaves):
    return [loss.detach(), *torch.autograd.grad(loss.sum(), leaves)]


def small_model():
    times = torch.rand(6, 9, device="cpu").double().cumsum(1)
    events = pytpp.Events.from_sequences(times, torch.randint(3, (6, 9), device="cpu"), t_end=12)
    with torch.device("cpu"):
        return pytpp.create_model("neural", events, hidden=8, components=3), events


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_parameters_are_read_as_they_are(cuda_backend, family, half):
    t, types = torch.rand(50) + 0.1, torch.randint(3, (50,))
    params = (0.3 * torch.randn(50, 3, F.checks.rows_of(family), 5)).to(half).requires_grad_()
    single = params.detach().float().requires_grad_()
    (value, grad), expected = (
        gradients(1024 * F.typewise_nll(t, types, x, family), [x]) for x in (params, single)
    )
    assert (value.dtype, grad.dtype) == (torch.float32, half)
    torch.testing.assert_close(value, expected[0])
    torch.testing.assert_close(grad, expected[1].to(half))


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_chunks_do_not_change_a_projected_loss(cuda_backend, monkeypatch, reduction):
    t, types, mask = torch.rand(7, 9), torch.randint(2, (7, 9)), torch.rand(7, 9) < 0.8
    leaves = [
        x.requires_grad_() for x in (t, torch.randn(7, 9, 5), *torch.nn.Linear(5, 12).parameters())
    ]
    options = {"num_types": 2, "mask": mask, "reduction": reduction}

    def run():
        return gradients(
            F.linear_typewise_nll(t, types, *leaves[1:], "lognormal", **options), leaves
        )

    whole = run()
    monkeypatch.setattr(gpu_projection, "CHUNK_PARAMETERS", 12 * 10)
    torch.testing.assert_close(run(), whole)


def test_invalid_rows_give_nan_and_touch_nothing_else(cuda_backend):
    t, types = torch.tensor([1.0, -1.0, 1.0, 1.0]), torch.tensor([0, 0, 10**9, -1])
    loss = F.typewise_nll(t, types, torch.zeros(4, 2, 3, 2), "weibull", reduction="none")
    assert loss.isnan().tolist() == [False, True, True, True]
    loss = F.linear_cross_entropy(types, torch.ones(4, 2), torch.ones(3, 2), None, reduction="none")
    assert loss.isnan().tolist() == [False, False, True, True]
    assert F.gompertz_integral(t, t, t).isnan().tolist() == [False, True, False, False]
    assert pytpp.nn.GRU(2, 3)(torch.ones(4, 2), torch.tensor([0, 10**9]))[0].isnan().all()


def test_a_step_reads_nothing_back(cuda_backend, monkeypatch):
    model, events = small_model()
    steps = model.to(torch.empty(0).device).prepare(events).steps

    def step():
        return gradients(3 * model.loss(steps, 0.01, "mean"), list(model.parameters()))

    with pytpp.backend("reference"):
        expected = step()
    with monkeypatch.context() as patch:
        for method in ("item", "tolist", "nonzero", "__bool__", "__int__", "__float__"):
            patch.setattr(torch.Tensor, method, None)
        actual = step()
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("name", ["default", "neural"])
def test_training_matches_the_cpu(cuda_backend, monkeypatch, name):
    device, (_, events) = torch.empty(0).device, small_model()
    with torch.device("cpu"):
        model = pytpp.create_model(name, events, hidden=8, components=3)
        twin, options = copy.deepcopy(model), {"epochs": 2, "seed": 0, "progress": False}
        pytpp.fit(model, events, events, device=device, **options)
        scores, rates = pytpp.evaluate(model, events), model.intensity(events[0], [3.0, 4.0])
        assert next(model.parameters()).device.type == device.type
        monkeypatch.setattr(gpu, "emulator", None)
        pytpp.fit(twin, events, events, **options)
        assert scores == pytest.approx(pytpp.evaluate(twin, events), rel=1e-3)
        torch.testing.assert_close(rates, twin.intensity(events[0], [3.0, 4.0]), rtol=1e-3, atol=0)


def test_the_reference_says_once_that_it_stands_in(monkeypatch):
    monkeypatch.setattr(backend, "_reasons_given", set())
    monkeypatch.setattr(gpu, "built", lambda: False)
    monkeypatch.setattr(gpu, "why_unusable", gpu.why_unusable.__wrapped__)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [gpu.usable(0), gpu.usable(0)] == [False, False]
    assert ["were not built" in str(warning.message) for warning in caught] == [True]


@pytest.mark.gpu
def test_a_step_replays_as_a_cuda_graph():
    model, events = small_model()
    steps = model.cuda().prepare(events).steps

    def step():
        return gradients(model.loss(steps, 0.01, "mean"), list(model.parameters()))

    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        captured = step()
    steps.gap.mul_(2)
    graph.replay()
    torch.testing.assert_close(captured, step())


@pytest.mark.gpu
def test_more_parameters_than_32_bits_can_count():
    if torch.cuda.mem_get_info()[0] < 12 << 30:
        pytest.skip("needs 12 GiB")
    rows = 2**31 // 48 + 1000
    params = torch.zeros(rows, 3, 16, dtype=torch.bfloat16, device="cuda")
    params[-1, 1] = 1
    values = F.mixture_log_survival(torch.ones(rows, device="cuda"), params, "weibull")
    assert values[-2:].tolist() == pytest.approx([-1, -torch.e])
