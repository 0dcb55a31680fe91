"""A plain PyTorch training loop for a type-wise Weibull model, before and after pytpp.

Both losses compute the same thing for the same encoder; the second never stores the parameters.
"""

import time

import torch
from torch import nn

from pytpp.functional import linear_typewise_nll

TYPES, COMPONENTS, HIDDEN = 20, 8, 32


def before(gaps, types, hidden, head, mask):
    params = head(hidden).unflatten(-1, (TYPES, 3, COMPONENTS))
    logits, log_rate, log_shape = params.unbind(-2)
    log_t = gaps.masked_fill(~mask, 1).log()[..., None, None]
    power = log_shape.exp() * (log_rate + log_t)
    log_survivals = logits.log_softmax(-1) - power.exp()
    log_survival = log_survivals.logsumexp(-1)
    log_density = (log_survivals + log_shape + power - log_t).logsumexp(-1)
    log_hazard = (log_density - log_survival).gather(-1, types[..., None]).squeeze(-1)
    return -(log_survival.sum(-1) + log_hazard)[mask].mean()


def after(gaps, types, hidden, head, mask):
    return linear_typewise_nll(
        gaps, types, hidden, head.weight, head.bias, "weibull", num_types=TYPES, mask=mask
    )


def make_batch(sequences=32, length=100):
    """Padded sequences in which each type sets the pace of the next gap."""
    types = torch.randint(TYPES, (sequences, length + 1))
    gaps = torch.empty(sequences, length).exponential_() * (1 + types[:, :-1]) / TYPES**2
    mask = torch.arange(length) < torch.randint(length // 2, length, (sequences, 1))
    return types[:, :-1], gaps, types[:, 1:], mask


def train(loss_function, steps=40):
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Embedding(TYPES, HIDDEN), nn.Linear(HIDDEN, HIDDEN), nn.Tanh())
    head = nn.Linear(HIDDEN, TYPES * 3 * COMPONENTS)
    optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=0.01)
    start = time.perf_counter()
    for _ in range(steps):
        history, gaps, types, mask = make_batch()
        loss = loss_function(gaps, types, encoder(history), head, mask)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item(), time.perf_counter() - start


if __name__ == "__main__":
    for function in (before, after):
        final_loss, seconds = train(function)
        print(f"{function.__name__:>6}: loss {final_loss:.4f} in {seconds:.2f} s")
