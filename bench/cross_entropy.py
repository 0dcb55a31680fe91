"""Forward + backward of `linear_cross_entropy` against plain PyTorch, eager and compiled."""

import itertools

import operations
import torch


def cross_entropy_call(types, events):
    torch.manual_seed(0)
    layer = operations.linear_layer(events, operations.uniform(types))
    return operations.Call("linear_cross_entropy", (torch.randint(types, (events,)), *layer), {})


def main():
    parser = operations.argument_parser(__doc__, types=[22, 97, 10_000], events=[1_000, 16_000])
    options = parser.parse_args()
    for types, events in itertools.product(options.types, options.events):
        case = {"types": types, "events": events}
        operations.measure("cross_entropy", case, cross_entropy_call(**case), options)


if __name__ == "__main__":
    main()
