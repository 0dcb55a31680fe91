"""The ragged scans against cuDNN, and a training step against plain PyTorch. See gpu.py."""

import itertools

import gpu_harness
import harness
import plain
import recurrent
import torch

import pytpp


def draw_lengths(sequences):
    """Ragged like Stack Overflow's: at least 41, about 72 on average."""
    return (41 + torch.empty(sequences).log_normal_(3, 1)).clamp(max=736).long()


def step_contenders(lengths, device):
    """Forward + backward of one model, fused and as a PyTorch user would write it."""
    times = [torch.rand(length).double().add(0.05).cumsum(0) for length in lengths.tolist()]
    types = [torch.randint(22, (length,)) for length in lengths.tolist()]
    events = pytpp.Events.from_sequences(times, types, resolution=0)
    model = pytpp.create_model("lognormmix", events).to(device)
    steps, head = model.prepare(events).steps, model.head
    theirs = torch.nn.GRU(model.embedding.output_size, 32).to(device)
    theirs.load_state_dict(model.encoder.state_dict())

    # Padding is done once, outside the timing.
    fields = (steps.last_type, steps.last_gap, steps.observed)
    last_type, last_gap, observed = (recurrent.pad(field, lengths) for field in fields)
    scored = observed.flatten().nonzero().squeeze(1)
    gaps, next_types = (
        recurrent.pad(x, lengths).flatten()[scored] for x in (steps.gap, steps.type)
    )

    def in_plain_pytorch():
        inputs = model.embedding(last_type.flatten(), last_gap.flatten())
        hidden = theirs(inputs.unflatten(0, observed.shape))[0].flatten(0, 1)[scored]
        loss = plain.linear_mixture_nll(gaps, hidden, *head.gaps.parameters(), "lognormal")
        return loss + plain.linear_cross_entropy(next_types, hidden, *head.types.parameters())

    shared = [*model.embedding.parameters(), *head.parameters()]
    return {
        "pytpp": harness.forward_backward(
            lambda: model.loss(steps, 0, "mean"), [*shared, *model.encoder.parameters()]
        ),
        "plain": harness.forward_backward(in_plain_pytorch, [*shared, *theirs.parameters()]),
    }


def run(record, device="cuda", batches=(64, 1024), sizes=(32, 64, 256)):
    torch.manual_seed(0)
    # TF32 would make cuDNN disagree with float32 by more than the check allows.
    torch.backends.cudnn.allow_tf32 = False
    for batch in batches:
        figures = gpu_harness.compare(step_contenders(draw_lengths(batch), device), device)
        record("training step", batch=batch, **figures)
    for cell, hidden, batch in itertools.product(["GRU", "LSTM", "RNN"], sizes, batches):
        lengths = [draw_lengths(batch).to(device)]
        with torch.device(device):
            contenders = recurrent.contenders(cell, hidden, lengths)
            check = recurrent.check_unpadded(lengths)
        record(cell, hidden=hidden, batch=batch, **gpu_harness.compare(contenders, device, check))
