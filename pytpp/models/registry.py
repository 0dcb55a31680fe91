"""Models by name: new ones for some events, and saved ones."""

import operator
from os import PathLike
from typing import Any

import torch

from pytpp.data import Events
from pytpp.data.steps import make_steps
from pytpp.models import storage
from pytpp.models.base import Model, reject_ties, require_events
from pytpp.models.neural import Neural
from pytpp.models.profile import Profile

_NEURAL = {
    "encoder": "gru",
    "head": "lognormal",
    "marks": "independent",
    "hidden": 32,
    "layers": 1,
    "components": 16,
}
_PRESETS = {
    "default": _NEURAL | {"encoder": "lstm", "marks": "conditional", "hidden": 64},
    "neural": _NEURAL,
    "lognormmix": _NEURAL,
}

# Predicting with a gap law for each type costs time in proportion to the types.
_MOST_CONDITIONAL_TYPES = 256
_MOST_TYPES = 100_000


def list_models() -> list[str]:
    """The names that ``create_model`` takes.

    >>> list_models()
    ['default', 'neural', 'lognormmix']
    """
    return list(_PRESETS)


def create_model(name: str, events: Events, *, seed: int | None = 0, **options: Any) -> Model:
    """An untrained model that takes its types, time scale and starting values from ``events``.

    Args:
        name: ``default``, the best all-round model; ``lognormmix`` (Shchur et al., 2020); or
            ``neural``, to compose your own.
        seed: Of the starting weights; None draws them from torch's global generator.
        options: ``encoder`` (``rnn``, ``gru``, ``lstm``), ``head`` (a mixture family), ``marks``
            (``independent``, or ``conditional`` for a gap law that depends on the next type),
            ``hidden``, ``layers`` and ``components``.

    >>> events = Events.from_sequences([[0.5, 1.25, 4.0]], [["view", "buy", "view"]])
    >>> create_model("neural", events, hidden=8).log_likelihood(events).shape
    torch.Size([1])
    """
    if not isinstance(name, str) or name not in _PRESETS:
        raise ValueError(f"unknown model {name!r}; expected one of {', '.join(_PRESETS)}")
    require_events(events)
    chosen = dict(_PRESETS[name])
    if unknown := options.keys() - chosen.keys():
        raise TypeError(f"{name} has no option {min(unknown)!r}; it takes {', '.join(chosen)}")
    if events.num_types > _MOST_TYPES:
        raise ValueError(
            f"there are {events.num_types:,} types, and a model takes at most {_MOST_TYPES:,}; "
            "is the type column an id?"
        )
    if events.num_types > _MOST_CONDITIONAL_TYPES:
        chosen["marks"] = "independent"
    steps = make_steps(events)
    if events.resolution == 0:
        reject_ties(events, steps)
    with torch.random.fork_rng(devices=[], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(operator.index(seed) % 2**64)
        model = Neural(name, Profile.of(events, steps), chosen | options)
    model.start_from(steps)
    return model


def load(path: str | PathLike[str]) -> Model:
    """A model written by ``model.save``, on the CPU. Loading never runs code from the file."""
    tensors, settings = storage.read(path)
    try:
        if settings["name"] not in _PRESETS:
            raise ValueError(f"unknown model {settings['name']!r}")
        # Without memory until the file's own tensors have been checked against it.
        with torch.device("meta"):
            profile = Profile.from_json(settings["profile"])
            model = Neural(settings["name"], profile, settings["options"])
        model.load_state_dict(tensors, assign=True)
        model.read_options = dict(settings["read_options"])
    except (ArithmeticError, KeyError, RuntimeError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"{path} does not hold a model that this pytpp knows: {cause}") from error
    return model
