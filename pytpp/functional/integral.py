"""Cumulative hazards in closed form, element by element. The arguments broadcast."""

from typing import Any

from torch import Tensor

from pytpp.functional import checks
from pytpp.functional.families import get_family
from pytpp.functional.rowwise import RowOperation, widen


class _Integral(RowOperation):
    name = "integral"
    schema = "Tensor t, Tensor first, Tensor second, Tensor? third, str family, str reduction"

    def reference_rows(self, *args: Any) -> Tensor:
        return 0 - get_family(args[4]).log_survival(*[widen(x) for x in args[:4] if x is not None])

    def check_values(self, *args: Any) -> None:
        checks.reject_bad_times("t", args[0])


_integral = _Integral()


def _integrate(family: str, t: Tensor, **theta: Tensor) -> Tensor:
    theta = dict(zip(theta, checks.floating(**theta), strict=True))
    tensors = {"t": checks.times("t", t, next(iter(theta.values()))), **theta}
    rows = checks.common_shape(**{name: x.shape for name, x in tensors.items()})
    operands = [checks.expanded(name, x, rows) for name, x in tensors.items()]
    return _integral(*operands, *[None] * (3 - len(theta)), family, "none")[0]


def gompertz_integral(t: Tensor, log_rate: Tensor, log_growth: Tensor) -> Tensor:
    """∫ rate·exp(growth·s) ds from 0 to t, accurate also as the growth goes to 0.

    >>> import torch
    >>> gompertz_integral(torch.tensor(2.0), torch.tensor(0.0), torch.tensor(-40.0))
    tensor(2.)
    """
    return _integrate("gompertz", t, log_rate=log_rate, log_growth=log_growth)


def expdecay_integral(t: Tensor, log_base: Tensor, log_jump: Tensor, log_decay: Tensor) -> Tensor:
    """∫ base + jump·exp(−decay·s) ds from 0 to t, accurate also as the decay goes to 0.

    >>> import torch
    >>> expdecay_integral(torch.tensor(100.0), *torch.zeros(3))
    tensor(101.)
    """
    return _integrate("expdecay", t, log_base=log_base, log_jump=log_jump, log_decay=log_decay)
