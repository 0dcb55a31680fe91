"""A neural model: an embedding, an encoder and a head."""

import math
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pytpp import nn
from pytpp.data.steps import Steps
from pytpp.distributions import NextEvent
from pytpp.functional.families import FAMILIES
from pytpp.models.base import Model
from pytpp.models.profile import Profile, positive_gaps

ENCODERS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
MARKS = {"independent": nn.IndependentHead, "conditional": nn.ConditionalHead}
CHOICES: dict[str, Collection[str]] = {"encoder": ENCODERS, "head": FAMILIES, "marks": MARKS}
LIMITS = {"hidden": 4096, "layers": 16, "components": 1024}


def _checked(option: str, value: Any) -> Any:
    if option in CHOICES:
        if not isinstance(value, str) or value not in CHOICES[option]:
            raise ValueError(f"{option} must be one of {', '.join(CHOICES[option])}, got {value!r}")
        return value
    if not isinstance(value, Integral) or not 1 <= int(value) <= LIMITS[option]:
        raise ValueError(
            f"{option} must be a whole number from 1 to {LIMITS[option]}, got {value!r}"
        )
    return int(value)


class Neural(Model):
    """A recurrent encoder of past types and gaps, under a mixture head. See ``create_model``."""

    def __init__(self, name: str, profile: Profile, options: dict[str, Any]) -> None:
        options = {option: _checked(option, options[option]) for option in (*CHOICES, *LIMITS)}
        super().__init__(name, profile, options)
        hidden, num_types = options["hidden"], len(profile.type_names)
        self.learning_rate *= min(1, 64 / hidden)
        floor = (profile.resolution or profile.shortest) / 2 / profile.scale
        self.embedding = nn.EventEmbedding(num_types, hidden, floor, profile.spread)
        self.encoder = ENCODERS[options["encoder"]](
            self.embedding.output_size, hidden, options["layers"]
        )
        self.head = MARKS[options["marks"]](
            hidden, num_types, options["head"], options["components"], profile.censored
        )

    @torch.no_grad()
    def start_from(self, steps: Steps) -> None:
        """Start near the best model that ignores the history. ``steps`` are in the data's unit."""
        profile, components = self.profile, self.options["components"]
        levels = (np.arange(components) + 0.5) / components
        gaps = np.quantile(positive_gaps(steps).numpy() / profile.scale, levels)
        self.head.gaps.start_at(torch.from_numpy(gaps), profile.spread / components**0.25)
        counts = steps.type[steps.observed].bincount(minlength=len(profile.type_names)) + 1
        self.head.types.bias.copy_((counts / counts.sum()).log())
        self.head.types.weight.mul_(0.3)
        if profile.censored:
            # As if a tenth of the sequences had ended.
            self.head.gaps.bias[-1] = math.log(0.1 * steps.num_sequences / len(steps.gap))

    def encode(self, steps: Steps) -> Tensor:
        return self.encoder(self.embedding(steps.last_type, steps.last_gap), steps.offsets)[0]

    def loss(self, steps: Steps, resolution: float, reduction: str) -> Tensor:
        return self.head(
            self.encode(steps),
            steps.gap,
            steps.type,
            observed=steps.observed,
            mask=steps.scored,
            reduction=reduction,
            resolution=resolution,
        )

    def next_event(self, hidden: Tensor) -> NextEvent:
        return self.head.next_event(hidden)
