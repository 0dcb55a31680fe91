"""One component of each family, with named, unconstrained, broadcastable arguments."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import Distribution, constraints
from torch.distributions.utils import broadcast_all

from pytpp.distributions.base import GapDistribution
from pytpp.functional.families import get_family


class _Component(GapDistribution):
    """A mixture of one, which keeps each parameter as an attribute of that name."""

    def __init_subclass__(cls) -> None:
        names = get_family(cls.family).parameters
        cls.arg_constraints = dict.fromkeys(names, constraints.real)  # type: ignore

    def __init__(self, *theta: Tensor | float, validate_args: bool | None) -> None:
        # Numbers take the type of the first tensor, so that one must not hold integers.
        tensors = broadcast_all(*(1.0 * x if _is_integer_tensor(x) else x for x in theta))
        for name, tensor in zip(self.arg_constraints, tensors, strict=True):
            setattr(self, name, tensor)
        super().__init__(tensors[0].shape, validate_args=validate_args)

    @property
    def params(self) -> Tensor:
        # Stacked on each use, so that an optimiser's updates to the arguments are seen.
        theta = [getattr(self, name) for name in self.arg_constraints]
        return torch.stack([torch.zeros_like(theta[0]), *theta], -1).unsqueeze(-1)

    def expand(
        self, batch_shape: Sequence[int], _instance: Distribution | None = None
    ) -> "_Component":
        new = self._get_checked_instance(type(self), _instance)
        theta = (getattr(self, name).expand(batch_shape) for name in self.arg_constraints)
        _Component.__init__(new, *theta, validate_args=False)
        new._validate_args = self._validate_args
        return new


def _is_integer_tensor(x: Tensor | float) -> bool:
    return isinstance(x, Tensor) and not x.is_floating_point()


class LogNormal(_Component):
    """log T is normal with mean ``loc`` and standard deviation exp(``log_scale``).

    >>> LogNormal(loc=0.0, log_scale=0.0).mean
    tensor(1.6487)
    """

    family = "lognormal"

    def __init__(
        self, loc: Tensor | float, log_scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(loc, log_scale, validate_args=validate_args)


class Gompertz(_Component):
    """The hazard is exp(``log_rate`` + growth·t), where growth = exp(``log_growth``).

    >>> Gompertz(log_rate=0.0, log_growth=0.0).hazard(1.0)
    tensor(2.7183)
    """

    family = "gompertz"

    def __init__(
        self,
        log_rate: Tensor | float,
        log_growth: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(log_rate, log_growth, validate_args=validate_args)


class ExpDecay(_Component):
    """The hazard is base + jump·exp(−decay·t), and the arguments are the logs of the three.

    >>> ExpDecay(log_base=0.0, log_jump=0.0, log_decay=0.0).hazard(torch.tensor([0.0, 50.0]))
    tensor([2., 1.])
    """

    family = "expdecay"

    def __init__(
        self,
        log_base: Tensor | float,
        log_jump: Tensor | float,
        log_decay: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(log_base, log_jump, log_decay, validate_args=validate_args)


class Weibull(_Component):
    """S(t) = exp(−(rate·t)^shape), and the arguments are the logs of the two.

    >>> Weibull(log_rate=0.0, log_shape=0.0).icdf(0.5)
    tensor(0.6931)
    """

    family = "weibull"

    def __init__(
        self, log_rate: Tensor | float, log_shape: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(log_rate, log_shape, validate_args=validate_args)


class LogCauchy(_Component):
    """log T is Cauchy with median ``loc`` and scale exp(``log_scale``).

    The mean is infinite. The tails are so heavy that some draws round to 0 or ∞.

    >>> LogCauchy(loc=0.0, log_scale=0.0).icdf(0.75)
    tensor(2.7183)
    """

    family = "logcauchy"

    def __init__(
        self, loc: Tensor | float, log_scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(loc, log_scale, validate_args=validate_args)


class TruncatedGaussian(_Component):
    """A normal with mean ``loc`` and standard deviation exp(``log_scale``), given that T > 0.

    >>> TruncatedGaussian(loc=0.0, log_scale=0.0).cdf(1.0)
    tensor(0.6827)
    """

    family = "gaussian"

    def __init__(
        self, loc: Tensor | float, log_scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(loc, log_scale, validate_args=validate_args)
