"""An event as an encoder's input."""

import torch
from torch import Tensor, nn


class EventEmbedding(nn.Module):
    """A learned vector for the type, followed by the log-gap and a flag for an unknown gap.

    Args:
        num_types: Type −1 is allowed too, and stands for the start of a window.
        size: The type's share of the ``size + 2`` outputs.
        floor: Added to gaps before the logarithm, so that ties are finite.
        spread: The standard deviation of the log-gaps, whose mean should be near 0.

    >>> EventEmbedding(3, 8)(torch.tensor([-1, 2]), torch.tensor([torch.nan, 0.5])).shape
    torch.Size([2, 10])
    """

    def __init__(self, num_types: int, size: int, floor: float = 1e-6, spread: float = 1) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(num_types + 1, size).uniform_(-0.5, 0.5))
        self.floor, self.spread, self.output_size = floor, spread, size + 2

    def forward(self, types: Tensor, gaps: Tensor) -> Tensor:
        """``types`` and ``gaps`` are ``[N]``; an unknown gap is NaN."""
        unknown = gaps.isnan()
        log_gaps = ((gaps + self.floor).log() / self.spread).nan_to_num(0)
        features = torch.stack([log_gaps, unknown], -1)
        return torch.cat([self.table.index_select(0, types + 1), features], -1)
