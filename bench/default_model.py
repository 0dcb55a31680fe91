"""The default model on taxi: time from `create_model` to the end of `fit`, and test scores."""

import statistics
import time

import harness
import torch

import pytpp


def main():
    options = harness.argument_parser(__doc__, seed=[0, 1, 2]).parse_args()
    torch.set_num_threads(options.threads)
    train, val, test = harness.read_dataset("taxi").split()
    rows = []
    for seed in options.seed:
        start = time.perf_counter()
        model = pytpp.create_model("default", train, seed=seed)
        pytpp.fit(model, train, val, seed=seed, progress=False)
        seconds = time.perf_counter() - start
        scores = pytpp.evaluate(model, test)
        rows.append({"seconds": seconds, "nll": scores["nll"], "accuracy": scores["accuracy"]})
        case = {"dataset": "taxi", "seed": seed, "threads": options.threads}
        harness.record("default_model", case, rows[-1])
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"{name}: mean {statistics.mean(values):.4g}, {min(values):.4g} to {max(values):.4g}")


if __name__ == "__main__":
    main()
