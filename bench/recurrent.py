"""Forward + backward of pytpp's recurrent layers against torch.nn's on padded batches.

The batches are drawn at random from Stack Overflow's lengths; a time is for all of them together.
"""

import itertools

import harness
import torch
import torch.nn.functional as F

import pytpp.nn


def draw_batches(lengths, batch_size, count):
    torch.manual_seed(0)
    return [lengths[torch.randperm(len(lengths))[:batch_size]] for _ in range(count)]


def real_steps(lengths):
    """`[S, T]`, false at the padding."""
    return torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]


def pad(flat, lengths):
    """`[T, S, H]`: time first is torch.nn's own layout, which spares it a copy."""
    return torch.nn.utils.rnn.pad_sequence(flat.detach().split(lengths.tolist()))


def layer_pass(layer, inputs, upstream, *offsets):
    # By name, so that both layers list their gradients in one order.
    weights = [weight for _, weight in sorted(layer.named_parameters())]
    leaves = [inputs.requires_grad_(), *weights]
    return harness.forward_backward(lambda: layer(inputs, *offsets)[0], leaves, upstream)


def contenders(cell, hidden, batches):
    theirs, ours = getattr(torch.nn, cell)(hidden, hidden), getattr(pytpp.nn, cell)(hidden, hidden)
    ours.load_state_dict(theirs.state_dict())
    flat, padded = [], []
    for lengths in batches:
        inputs, upstream = (torch.randn(int(lengths.sum()), hidden) for _ in range(2))
        flat.append(layer_pass(ours, inputs, upstream, F.pad(lengths.cumsum(0), (1, 0))))
        padded.append(layer_pass(theirs, pad(inputs, lengths), pad(upstream, lengths)))
    return {"pytpp": lambda: [run() for run in flat], "padded": lambda: [run() for run in padded]}


def check_unpadded(batches):
    def check(name, results, expected):
        for lengths, result, ours in zip(batches, results, expected, strict=True):
            # The outputs and the inputs' gradient come first; the rest are the weights'.
            unpadded = [tensor.transpose(0, 1)[real_steps(lengths)] for tensor in result[:2]]
            harness.check_close(name, unpadded + result[2:], ours)

    return check


def main():
    parser = harness.argument_parser(
        __doc__, cell=["GRU", "LSTM", "RNN"], hidden=[32, 16, 64, 128, 256], batch=[16, 64]
    )
    parser.add_argument("--batches", type=int, default=4, help="random batches a case")
    options = parser.parse_args()
    lengths = harness.read_dataset("stackoverflow").offsets.diff()
    for hidden, cell, batch in itertools.product(options.hidden, options.cell, options.batch):
        batches = draw_batches(lengths, batch, options.batches)
        harness.compare(
            "recurrent",
            {"cell": cell, "hidden": hidden, "batch": batch, "batches": options.batches},
            contenders(cell, hidden, batches),
            options,
            check=check_unpadded(batches),
        )


if __name__ == "__main__":
    main()
