"""Forward + backward of pytpp on several threads (--threads) against itself on one."""

import cross_entropy
import harness
import losses
import operations
import recurrent

EVENTS = 16_000


def workloads():
    """(op, variant, contender) for each kind of kernel."""
    for op in losses.OPS:
        for family in ("lognormal", "weibull"):
            yield op, family, operations.loss_call(op, family, 16, 22, EVENTS).fused()
    yield "linear_cross_entropy", "97 types", cross_entropy.cross_entropy_call(97, EVENTS).fused()
    lengths = harness.read_dataset("stackoverflow").offsets.diff()
    for batch in (16, 64):
        batches = recurrent.draw_batches(lengths, batch, count=4)
        yield "GRU", f"batch {batch}", recurrent.contenders("GRU", 32, batches)["pytpp"]


def check_nested(name, results, expected):
    """The recurrent contender returns one list of tensors for each batch."""
    if not isinstance(expected[0], list):
        results, expected = [results], [expected]
    for result, ours in zip(results, expected, strict=True):
        harness.check_close(name, result, ours)


def main():
    options = harness.argument_parser(__doc__).parse_args()
    for op, variant, run in workloads():
        harness.compare(
            "scaling",
            {"op": op, "variant": variant},
            {"threaded": run, "single": run},
            options,
            check=check_nested,
            threads={"single": 1},
        )


if __name__ == "__main__":
    main()
