"""A model's scores on held-out events."""

import torch

from pytpp.data import Events
from pytpp.models import Model


@torch.no_grad()
def evaluate(model: Model, events: Events) -> dict[str, float]:
    """Scores of each event's prediction from its history, in the events' own unit.

    Returns:
        - ``events``: how many were scored.
        - ``nll``: the negative log-likelihood an event, final quiet intervals included. It is
          ``time_nll`` for the gap plus ``type_nll`` for the type given the gap.
        - ``accuracy`` and ``top3_accuracy``: of the type, before the gap is known.
          ``accuracy_given_time`` is after.
        - ``mae`` and ``mape``: of the median gap, the latter as a fraction, over gaps above 0.
          ``rmse`` is of the mean gap.
    """
    data = model.prepare(events)
    rows = data.steps.observed.nonzero().squeeze(-1)
    if not len(rows):
        raise ValueError(
            "there is no event to score: without t_start, a first event is history only"
        )
    gaps, types = data.steps.gap[rows], data.steps.type[rows, None]
    type_nll, median, mean = (torch.empty_like(gaps) for _ in range(3))
    rank, best_given_time = torch.empty_like(rows), torch.empty_like(rows)
    for part, law in model.laws(data.steps, rows):
        given = law.type_given(gaps[part], data.resolution)
        type_nll[part] = -given.gather(1, types[part]).squeeze(1)
        best_given_time[part] = given.argmax(1)
        before = law.type_after(torch.zeros_like(gaps[part]))
        # Types that tie with the true one count against it.
        rank[part] = (before >= before.gather(1, types[part])).sum(1)
        median[part], mean[part] = law.median_and_mean(model.profile.span / model.profile.scale)

    def average(values: torch.Tensor) -> float:
        return float(values.double().mean()) if len(values) else 0.0

    nll, errors = -float(model.score(data).sum()) / len(rows), (median - gaps).abs()
    return {
        "events": len(rows),
        "nll": nll,
        "time_nll": nll - average(type_nll),
        "type_nll": average(type_nll),
        "accuracy": average(rank == 1),
        "top3_accuracy": average(rank <= 3),
        "accuracy_given_time": average(best_given_time == types.squeeze(1)),
        "mae": average(errors) * data.scale,
        "rmse": average((mean - gaps).double().square()) ** 0.5 * data.scale,
        "mape": average((errors / gaps)[gaps > 0]),
    }
