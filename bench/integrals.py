"""Forward + backward of the elementwise integrals against plain PyTorch, eager and compiled."""

import itertools

import operations
import torch

PARAMETER_COUNTS = {"gompertz_integral": 2, "expdecay_integral": 3}


def integral_call(op, events):
    torch.manual_seed(0)
    params = [operations.uniform(events).requires_grad_() for _ in range(PARAMETER_COUNTS[op])]
    return operations.Call(op, (operations.gaps(events), *params), {}, operations.uniform(events))


def main():
    parser = operations.argument_parser(
        __doc__, op=list(PARAMETER_COUNTS), events=[1_000, 16_000, 1_000_000]
    )
    options = parser.parse_args()
    for op, events in itertools.product(options.op, options.events):
        case = {"op": op, "events": events}
        operations.measure("integrals", case, integral_call(**case), options)


if __name__ == "__main__":
    main()
