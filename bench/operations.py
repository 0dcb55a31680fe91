"""Inputs and contenders for the operations of `pytpp.functional`."""

from typing import NamedTuple

import harness
import plain
import torch

HIDDEN = 32
DISTINCT_EVENTS = 1009  # parameters repeat after this many, as drawing a gigabyte takes seconds

# Added to the last parameter, as a fitted model would have it: slow growth and a wide Gaussian.
# Without them the longest gaps underflow in the plain formulas.
LAST_ROW_SHIFT = {"gompertz": -2.0, "gaussian": 0.7}


class Call(NamedTuple):
    """A call that `plain` and `pytpp.functional` both accept."""

    op: str
    args: tuple
    kwargs: dict
    upstream: torch.Tensor | None = None

    def contender(self, function):
        leaves = [arg for arg in self.args if torch.is_tensor(arg) and arg.requires_grad]
        return harness.forward_backward(
            lambda: function(*self.args, **self.kwargs), leaves, self.upstream
        )

    def fused(self):
        import pytpp.functional  # here, so that compiling the rivals needs no pytpp

        return self.contender(getattr(pytpp.functional, self.op))

    def eager(self):
        return self.contender(getattr(plain, self.op))

    def compiled(self):
        # Forgetting the earlier shapes keeps the recompile limit out of reach.
        torch.compiler.reset()
        return self.contender(torch.compile(getattr(plain, self.op), fullgraph=True, dynamic=False))


def measure(benchmark, case, call, options):
    """Time pytpp against both rivals, or only fill the compiler's cache."""
    torch.set_num_threads(options.threads)  # the generated code depends on it
    if options.compile_only:
        call.compiled()()
        print("compiled", *case.values(), flush=True)
        return
    contenders = {"pytpp": call.fused(), "eager": call.eager(), "compiled": call.compiled()}
    harness.compare(benchmark, case, contenders, options)


def argument_parser(description, **filters):
    parser = harness.argument_parser(description, **filters)
    parser.add_argument(
        "--compile-only", action="store_true", help="fill torch.compile's disk cache; time nothing"
    )
    return parser


def uniform(*shape, bound=0.5):
    return torch.empty(shape).uniform_(-bound, bound)


def gaps(events):
    """Two orders of magnitude around a typical gap of 0.5."""
    return torch.empty(events).uniform_(-3.0, 1.5).exp_()


def linear_layer(events, bias):
    """Hidden states as a GRU leaves them, weights as torch.nn.Linear draws them, and `bias`."""
    hidden = uniform(events, HIDDEN, bound=1.0)
    weight = uniform(len(bias), HIDDEN, bound=HIDDEN**-0.5)
    return hidden.requires_grad_(), weight.requires_grad_(), bias.requires_grad_()


def loss_call(op, family, components, types, events):
    """A call of one of the four losses; the two mixture losses ignore `types`."""
    torch.manual_seed(0)
    typewise, linear = "typewise" in op, "linear" in op
    shape = (types,) * typewise + (plain.FAMILIES[family].rows, components)
    params = uniform(1 if linear else DISTINCT_EVENTS, *shape)
    params[..., -1, :] += LAST_ROW_SHIFT.get(family, 0.0)

    data = (gaps(events), torch.randint(types, (events,))) if typewise else (gaps(events),)
    if linear:
        leaves = linear_layer(events, params.flatten().clone())
    else:
        leaves = (params.index_select(0, torch.arange(events) % len(params)).requires_grad_(),)
    return Call(op, (*data, *leaves, family), {"num_types": types} if typewise and linear else {})
