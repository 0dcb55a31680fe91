"""The loss of an event's type."""

from typing import Any

from torch import Tensor

from pytpp.functional import checks
from pytpp.functional.rowwise import RowOperation, parameter_rows, visible


class _CrossEntropy(RowOperation):
    name = "cross_entropy"
    schema = "Tensor types, Tensor hidden, Tensor weight, Tensor? bias, Tensor? mask, str reduction"
    floating = source = 1
    mask = 4

    def reference_rows(self, *args: Any) -> Tensor:
        types, hidden, weight, bias, mask = args
        log_probs = parameter_rows(hidden, weight, bias, mask).log_softmax(-1)
        return -log_probs.gather(-1, visible(types, mask, 0).unsqueeze(-1))

    def check_values(self, *args: Any) -> None:
        checks.reject_bad_types(args[0], len(args[2]), args[self.mask])


_cross_entropy = _CrossEntropy()


def linear_cross_entropy(
    types: Tensor,
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    mask: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy of ``linear(hidden, weight, bias)``, without storing the logits.

    ``types`` is ``[...]``, ``hidden`` ``[..., H]``, ``weight`` ``[M, H]`` and ``bias`` ``[M]`` or
    None. ``mask`` and ``reduction`` are those of ``mixture_nll``.

    >>> import torch
    >>> linear_cross_entropy(torch.tensor([3]), torch.ones(1, 8), torch.zeros(4, 8), None).exp()
    tensor(4.)
    """
    hidden, weight, bias = checks.projection(hidden, weight, bias)
    types = checks.indices("types", types, hidden)
    checks.loss_options(reduction)
    hidden = checks.expanded("hidden", hidden, types.shape, 1)
    mask = checks.flags("mask", mask, types.shape, hidden)
    return _cross_entropy(types, hidden, weight, bias, mask, reduction)[0]
