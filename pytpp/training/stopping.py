"""When to slow down and when to stop, from validation scores."""

import math

from torch import Tensor

# A plateau is this many epochs and this many steps without a gain of this many nats an event.
_PATIENCE_EPOCHS, _PATIENCE_STEPS, _GAIN = 3, 100, 3e-4
_PLATEAUS_TO_STOP = 3


class EarlyStopping:
    """Keeps the best weights, and counts plateaus."""

    def __init__(self, score: float, weights: Tensor) -> None:
        # One assignment, so that an interrupt cannot separate the weights from their epoch.
        self.best = (score if math.isfinite(score) else math.inf, 0, weights.clone())
        self._mark, self._since, self._plateaus = self.best[0], (0, 0), 0

    @property
    def finished(self) -> bool:
        return self._plateaus >= _PLATEAUS_TO_STOP

    def reached_plateau(self, score: float, epoch: int, steps: int, weights: Tensor) -> bool:
        """Record an epoch's result."""
        if score < self.best[0]:
            self.best = (score, epoch, weights.clone())
        if score < self._mark - _GAIN:
            self._mark, self._since = score, (epoch, steps)
        if epoch - self._since[0] < _PATIENCE_EPOCHS or steps - self._since[1] < _PATIENCE_STEPS:
            return False
        self._since, self._plateaus = (epoch, steps), self._plateaus + 1
        return True
