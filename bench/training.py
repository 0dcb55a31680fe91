"""Whole epochs of `pytpp.fit`, set-up included, against easy-tpp's IntensityFree.

Both train a GRU of 32 and a mixture of 16 lognormals. The rival's padding is not timed.
"""

import copy
import importlib.metadata
import math

import harness
import torch
from easytpp_rival import IntensityFree

import pytpp

SIZES = {"hidden": 32, "components": 16}


@torch.no_grad()
def total_loss(model, events):
    return -float(model.log_likelihood(events).sum())


def check_fell(name, before, after):
    if not -math.inf < after < before < math.inf:
        raise harness.DisagreementError(f"{name}'s loss went from {before:.6g} to {after:.6g}")


def measure(dataset, train, batch, options):
    untrained = pytpp.create_model(
        "neural", train, encoder="gru", head="lognormal", marks="independent", seed=0, **SIZES
    )
    rival = IntensityFree(train, batch_size=batch, epochs=options.epochs, **SIZES)
    rival_loss, rival_scored = rival.score(rival.model)
    scored = pytpp.evaluate(untrained, train)["events"]
    if scored != rival_scored:
        raise harness.DisagreementError(f"pytpp scores {scored} events, easy-tpp {rival_scored}")

    def fit():
        model = copy.deepcopy(untrained)
        pytpp.fit(model, train, epochs=options.epochs, batch_size=batch, seed=0, progress=False)
        return model

    # The two likelihoods treat ties and the final interval differently, so they are not equal.
    def check(name, theirs, ours):
        check_fell("pytpp", total_loss(untrained, train), total_loss(ours, train))
        check_fell(name, rival_loss, rival.score(theirs)[0])

    case = {"dataset": dataset, "batch": batch, "epochs": options.epochs}
    harness.compare(
        "training",
        case | {"easytpp": importlib.metadata.version("easy-tpp")},
        {"pytpp": fit, "easytpp": rival.fit},
        options,
        check=check,
        events=scored * options.epochs,
    )


def main():
    parser = harness.argument_parser(__doc__, dataset=["stackoverflow", "mooc"], batch=[16, 64])
    parser.add_argument("--epochs", type=int, default=2, help="epochs a timed call")
    options = parser.parse_args()
    for dataset in options.dataset:
        train, _, _ = harness.read_dataset(dataset).split(seed=0)
        for batch in options.batch:
            measure(dataset, train, batch, options)


if __name__ == "__main__":
    main()
