"""Forward + backward of the four fused losses against plain PyTorch, eager and compiled."""

import itertools
import statistics

import harness
import operations
import plain

OPS = ["mixture_nll", "typewise_nll", "linear_mixture_nll", "linear_typewise_nll"]
SIZES = {"small": 1_000, "medium": 16_000, "large": 1_000_000}
MAX_PARAMETER_BYTES = 10**9
MEMORY_TARGET = 10  # eager's peak over pytpp's, for linear_typewise_nll with 97 types


def count_events(size, family, components, types):
    event_bytes = 4 * types * plain.FAMILIES[family].rows * components
    return min(SIZES[size], MAX_PARAMETER_BYTES // event_bytes)


def cases(options):
    """K = 16 first and the large size last, so that a partial run says the most."""
    found = []
    for components, size, op in itertools.product(options.components, options.size, options.op):
        type_counts = options.types if "typewise" in op else [1]
        for types, family in itertools.product(type_counts, options.family):
            events = count_events(size, family, components, types)
            adds_little = components != 16 or events < 4 * SIZES["medium"]
            if size == "large" and adds_little and not options.full:
                continue
            case = {"op": op, "family": family, "components": components, "types": types}
            found.append(case | {"size": size, "events": events})
    return sorted(found, key=lambda case: case["size"] == "large")


def speed_targets(op, size):
    if size == "small":
        return {"eager": 2.5, "compiled": 1.5}
    return {"eager": 4, "compiled": 2.5} if "linear" in op else {"eager": 6, "compiled": 3}


def shortfalls(row):
    for rival, target in speed_targets(row["op"], row["size"]).items():
        if (ratio := float(row[f"{rival}_ratio"])) < target:
            yield f"{ratio:.2f}× {rival} (target {target}×)"
    ours, eager = float(row["pytpp_mb"]), float(row["eager_mb"])
    if (row["op"], row["types"]) == ("linear_typewise_nll", "97") and ours * MEMORY_TARGET > eager:
        yield f"{ours:.1f} MB against eager's {eager:.1f} (target 1/{MEMORY_TARGET})"


def spread(rows, column):
    values = [float(row[column]) for row in rows]
    return f"{min(values):.1f} / {statistics.median(values):.1f} / {max(values):.1f}"


def print_summary(threads):
    rows = [row for row in harness.read_results("losses") if int(row["threads"]) == threads]
    print(f"Speed-up at {threads} threads: min / median / max.\n")
    print("| operation | events | cases | against eager | against `torch.compile` |")
    print("|---|---|---|---|---|")
    for op, size in itertools.product(OPS, SIZES):
        if group := [row for row in rows if (row["op"], row["size"]) == (op, size)]:
            counts = [int(row["events"]) for row in group]
            events = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
            ratios = f"{spread(group, 'eager_ratio')} | {spread(group, 'compiled_ratio')}"
            print(f"| `{op}` | {events} | {len(group)} | {ratios} |")

    missed = [row for row in rows if any(shortfalls(row))]
    print(f"\n{len(missed)} of {len(rows)} cases are under a target.\n")
    for row in missed:
        name = "`{op}` {family}, K = {components}, M = {types}, {events} events".format(**row)
        print(f"- {name}: {'; '.join(shortfalls(row))}")


def main():
    parser = operations.argument_parser(
        __doc__,
        op=OPS,
        family=list(plain.FAMILIES),
        components=[16, 4, 64],
        types=[22, 97],
        size=list(SIZES),
    )
    parser.add_argument("--full", action="store_true", help="run the large size for every case")
    parser.add_argument("--summary", action="store_true", help="summarise the stored results")
    options = parser.parse_args()
    if options.summary:
        print_summary(options.threads)
        return
    for case in cases(options):
        shape = {key: value for key, value in case.items() if key != "size"}
        operations.measure("losses", case, operations.loss_call(**shape), options)


if __name__ == "__main__":
    main()
