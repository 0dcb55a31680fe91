"""A mixture of components from one family."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import Distribution, constraints

from pytpp.distributions.base import GapDistribution
from pytpp.distributions.parameters import check_params


class Mixture(GapDistribution):
    """The distribution with density f(t) = Σ_k softmax(logits)_k·f_k(t).

    Args:
        params: ``[..., P, K]``, unconstrained. Row 0 holds the K logits, and the other rows the
            family's parameters. The leading dimensions are the ``batch_shape``.
        family: ``lognormal``, ``gompertz``, ``expdecay``, ``weibull``, ``logcauchy`` or
            ``gaussian``.
        validate_args: Whether to check the parameters and the times.

    >>> gap = Mixture(torch.zeros(5, 3, 8), "lognormal")
    >>> gap.cdf(1.0)
    tensor([0.5000, 0.5000, 0.5000, 0.5000, 0.5000])
    >>> gap.sample((2,)).shape
    torch.Size([2, 5])
    """

    arg_constraints = {"params": constraints.real}  # noqa: RUF012

    def __init__(self, params: Tensor, family: str, validate_args: bool | None = None) -> None:
        check_params(params, family)
        self._params, self.family = params, family
        super().__init__(params.shape[:-2], validate_args=validate_args)

    @property
    def params(self) -> Tensor:
        return self._params

    def expand(
        self, batch_shape: Sequence[int], _instance: Distribution | None = None
    ) -> "Mixture":
        new = self._get_checked_instance(Mixture, _instance)
        params = self.params.expand(torch.Size(batch_shape) + self.params.shape[-2:])
        Mixture.__init__(new, params, self.family, validate_args=False)
        new._validate_args = self._validate_args
        return new

    def __repr__(self) -> str:
        return f"{type(self).__name__}(family: {self.family}, params: {self.params.shape})"
