"""The interface of every model. Likelihood, intensity and prediction are written once, here."""

from __future__ import annotations

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pytpp.data import Events
from pytpp.data.steps import Steps, make_steps
from pytpp.distributions import NextEvent
from pytpp.models import storage
from pytpp.models.profile import Profile, sequence_at

if TYPE_CHECKING:
    import pandas as pd

# These bound the memory of one pass: rows through the encoder, and numbers in one NextEvent.
_CHUNK_ROWS = 1 << 15
_LAW_NUMBERS = 1 << 22


class Prepared(NamedTuple):
    """Events as a model sees them: its own type numbers, and times in units of ``scale``."""

    steps: Steps
    scale: float
    resolution: float


def require_events(events: Any) -> None:
    if not isinstance(events, Events):
        raise TypeError(
            f"expected pytpp.Events, got {type(events).__name__}; "
            "see read_events, Events.from_frame and Events.from_sequences"
        )


def reject_ties(events: Events, steps: Steps) -> None:
    if len(ties := (steps.observed & (steps.gap == 0)).nonzero()):
        raise ValueError(
            f"sequence {sequence_at(events, steps.offsets.cpu(), ties[0].cpu())} has a gap of 0, "
            "which has no density; give the events their clock's resolution, or 'auto'"
        )


class Model(nn.Module, ABC):
    """A law of the next event given the history. Results are in the unit of the events given.

    Attributes:
        name: The name that ``create_model`` was given.
        options: All of its options, defaults included.
        profile: The types, clock and time scale of the data that it was made for.
        read_options: How the command line read that data.
        learning_rate: Where ``fit`` starts.
    """

    learning_rate = 0.02

    def __init__(self, name: str, profile: Profile, options: dict[str, Any]) -> None:
        super().__init__()
        self.name, self.profile, self.options = name, profile, options
        self.read_options: dict[str, str] = {}

    @abstractmethod
    def encode(self, steps: Steps) -> Tensor:
        """Each row's summary of the history, ``[rows, features]``."""

    @abstractmethod
    def loss(self, steps: Steps, resolution: float, reduction: str) -> Tensor:
        """The rows' negative log-likelihood, in the model's own unit."""

    @abstractmethod
    def next_event(self, hidden: Tensor) -> NextEvent:
        """The law of what follows each encoded row, in the model's own unit."""

    @property
    def type_names(self) -> list[Any]:
        """The types, in the order of the columns of ``intensity``."""
        return self.profile.type_names

    @property
    def resolution(self) -> float:
        """The tick whose cells the model scores; 0 for exact times."""
        return self.profile.resolution

    def prepare(self, events: Events, *, scoring: bool = True) -> Prepared:
        """The events on the model's device, in its dtype, types and unit."""
        require_events(events)
        profile, like = self.profile, next(self.parameters())
        if like.dtype not in (torch.float32, torch.float64):
            raise TypeError(f"a model must be float32 or float64, got {like.dtype}")
        if doubt := profile.clock_doubt(events):
            warnings.warn(f"taking the two units to be equal: {doubt}", stacklevel=3)
        steps, scale = make_steps(events, profile.number_types(events)), profile.scale_for(events)
        resolution = profile.resolution / profile.scale
        if scoring and resolution == 0 and (steps.observed & (steps.gap == 0)).any():
            if events.resolution == 0:
                reject_ties(events, steps)
            resolution = events.resolution / scale
        gap, last_gap = ((x / scale).to(like.dtype) for x in (steps.gap, steps.last_gap))
        steps = steps._replace(gap=gap, last_gap=last_gap).to(like.device)
        return Prepared(steps, scale, resolution)

    def forward(self, events: Events) -> Tensor:
        """The same as ``log_likelihood``."""
        return self.log_likelihood(events)

    def log_likelihood(self, events: Events) -> Tensor:
        """One differentiable float64 value a sequence.

        It scores each event's gap and type, the first event only if there is a ``t_start``, and the
        quiet time up to ``t_end``. On a ticking clock a gap scores log(mass / resolution).
        """
        return self.score(self.prepare(events))

    def score(self, data: Prepared) -> Tensor:
        """``log_likelihood`` of prepared events."""
        totals = [data.steps.gap.new_zeros(0, dtype=torch.float64)]
        for chunk in data.steps.chunks(_CHUNK_ROWS):
            rows = self.loss(chunk, data.resolution, "none").double()
            rows = rows + chunk.observed.double() * math.log(data.scale)
            owners = torch.repeat_interleave(chunk.offsets.diff())
            totals.append(rows.new_zeros(chunk.num_sequences).index_add(0, owners, -rows))
        return torch.cat(totals)

    def laws(self, steps: Steps, rows: Tensor) -> Iterator[tuple[slice, NextEvent]]:
        """The law after each of the sorted ``rows``, a slice of them at a time."""
        first = done = 0
        for chunk in steps.chunks(_CHUNK_ROWS):
            hidden = self.encode(chunk)
            size = max(1, _LAW_NUMBERS // self.next_event(hidden[:1]).numel())
            stop = int(torch.searchsorted(rows, first + len(hidden)))
            for start in range(done, stop, size):
                part = slice(start, min(start + size, stop))
                yield part, self.next_event(hidden[rows[part] - first])
            first, done = first + len(hidden), stop

    @torch.no_grad()
    def intensity(self, events: Events, times: Any) -> Tensor:
        """λ_m(t) given the events strictly before t: float64, ``[len(times), M]``.

        ``events`` holds one sequence, and ``times`` are numbers on its clock, in any order. Nothing
        is modelled before ``t_start``, or without one up to the first event: the result there is 0.
        """
        data = self.prepare(events, scoring=False)
        if len(events) != 1:
            raise ValueError(f"intensity takes one sequence, got {len(events)}; pass events[i]")
        times, order = _query_times(times).sort()
        anchors = (
            events.times if events.t_start is None else torch.cat([events.t_start, events.times])
        )
        rows = torch.searchsorted(anchors, times) - 1
        if events.t_start is not None:
            rows[times == events.t_start] = 0
        result = times.new_zeros(len(times), len(self.type_names))
        times, rows, order = times[rows >= 0], rows[rows >= 0], order[rows >= 0]
        gaps = ((times - anchors[rows]) / data.scale).to(data.steps.gap)
        for part, law in self.laws(data.steps, rows.to(gaps.device)):
            result[order[part]] = law.log_intensity(gaps[part]).cpu().double().exp() / data.scale
        return result

    @torch.no_grad()
    def predict_next(self, events: Events) -> pd.DataFrame:
        """What comes next in each sequence, given that nothing came before its window's end.

        Returns:
            A row a sequence: ``sequence``; the median ``time`` with its 90% interval ``time_low``
            and ``time_high``; the likeliest ``type`` and its ``probability``, if anything comes;
            and ``no_event``, the chance that nothing does for as long again as the log covers.
            If windows run past their last events, a time beyond that is missing.
        """
        import pandas as pd

        data = self.prepare(events, scoring=False)
        rows = data.steps.offsets[1:] - 1
        quiet = data.steps.gap[rows].double()
        # A short extract of a log must not shorten the horizon.
        horizon = max(events.span / data.scale, self.profile.span / self.profile.scale)
        waits, types = quiet.new_empty(3, len(rows)), torch.empty_like(rows)
        probability, no_event = torch.empty_like(quiet), torch.empty_like(quiet)
        for part, rounded in self.laws(data.steps, rows):
            # The wait is a difference of two times that may be far larger than it.
            law, since = rounded.double(), quiet[part]
            waits[:, part] = torch.stack(
                [law.quantile(p, since) - since for p in (0.5, 0.05, 0.95)]
            )
            probability[part], types[part] = law.type_after(since).exp().max(-1)
            no_event[part] = (law.log_survival(since + horizon) - law.log_survival(since)).exp()
        waits[waits.isinf() | ((waits > horizon) & ((quiet > 0) | self.profile.censored))] = (
            math.nan
        )
        times = (events.t_end + waits.cpu() * data.scale).numpy()
        median, low, high = map(events.clock.to_times, times)
        return pd.DataFrame(
            {
                "sequence": events.sequence_ids,
                "time": median,
                "time_low": low,
                "time_high": high,
                "type": pd.Index(self.type_names).take(types.cpu().numpy()),
                "probability": probability.cpu().numpy(),
                "no_event": no_event.clamp(max=1).cpu().numpy(),
            }
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write one safetensors file for ``pytpp.load``. A failed write keeps the old file."""
        settings = {
            "name": self.name,
            "options": self.options,
            "profile": self.profile.to_json(),
            "read_options": self.read_options,
        }
        storage.write(path, self.state_dict(), settings)


def _query_times(times: Any) -> Tensor:
    array = np.atleast_1d(times.detach().cpu() if isinstance(times, Tensor) else times)
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        raise ValueError(f"times must be a list of numbers, got {array.dtype} {list(array.shape)}")
    if len(bad := np.flatnonzero(~np.isfinite(array))):
        raise ValueError(f"times[{bad[0]}] is {array[bad[0]]}, but it must be finite")
    return torch.from_numpy(array.astype(np.float64))
