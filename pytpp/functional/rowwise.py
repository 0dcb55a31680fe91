"""Operations with one value a row, which may be masked and reduced."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pytpp.functional.backend import kernels
from pytpp.functional.operation import Args, Grads, Operation


def widen(tensor: Tensor) -> Tensor:
    """In the precision that the reference works in: float64, on devices that have it."""
    return tensor if tensor.device.type == "mps" else tensor.double()


def visible(tensor: Tensor, mask: Tensor | None, harmless: float) -> Tensor:
    """The tensor with its masked rows replaced, so that they affect no value and no gradient."""
    if mask is None:
        return tensor
    return torch.where(mask[(..., *[None] * (tensor.dim() - mask.dim()))], tensor, harmless)


def parameter_rows(
    source: Tensor, weight: Tensor | None, bias: Tensor | None, mask: Tensor | None
) -> Tensor:
    """The reference's parameters: ``source``, projected if there is a weight."""
    source = widen(visible(source, mask, 0))
    if weight is None:
        return source
    return torch.nn.functional.linear(source, widen(weight), bias if bias is None else widen(bias))


class RowOperation(Operation):
    """Its first argument has the rows' shape, and its last is the reduction.

    Attributes:
        floating: The position of an argument that has the result's dtype.
        mask: The position of the mask, if there is one.
    """

    floating = 0
    mask: int | None = None

    @abstractmethod
    def reference_rows(self, *args: Any) -> Tensor:
        """Each row's value, from all arguments but the reduction. Masked rows may hold any."""

    def allocate(self, *args: Any) -> tuple[Tensor, ...]:
        return (args[self.floating].new_empty(args[0].shape if args[-1] == "none" else ()),)

    def forward(self, args: Args, needs: Sequence[bool]) -> tuple[tuple[Tensor, ...], Grads | None]:
        if args[-1] == "none":
            outputs = self.allocate(*args)
            self._launch(args, self.empty_gradients(args, ()), outputs[0], None, 1.0)
            return outputs, None
        # A scalar loss has its gradient up to a factor, and the parameters are in cache now.
        grads, scale = self.empty_gradients(args, needs), self._scale(args)
        total = self._launch(args, grads, None, None, scale)
        return (args[self.floating].new_full((), total * scale),), grads

    def backward(self, args: Args, outputs: Sequence[Tensor], upstream: Grads, into: Grads) -> None:
        grad = upstream[0]
        assert grad is not None
        if args[-1] == "none":
            self._launch(args, into, None, grad, 1.0)
        else:
            self._launch(args, into, None, None, grad.item() * self._scale(args))

    def reference(self, *args: Any) -> tuple[Tensor, ...]:
        mask = None if self.mask is None else args[self.mask]
        rows = visible(self.reference_rows(*args[:-1]).reshape(args[0].shape), mask, 0)
        if args[-1] == "mean":
            rows = rows / (max(1, rows.numel()) if mask is None else mask.sum().clamp(min=1))
        return ((rows if args[-1] == "none" else rows.sum()).to(args[self.floating].dtype),)

    def _scale(self, args: Args) -> float:
        if args[-1] == "sum":
            return 1.0
        mask = None if self.mask is None else args[self.mask]
        return 1 / max(1, args[0].numel() if mask is None else int(mask.count_nonzero()))

    def _launch(
        self, args: Args, grads: Grads, out: Tensor | None, upstream: Tensor | None, scale: float
    ) -> float:
        kernel = getattr(kernels, self.name)
        total = kernel(args, grads, out, upstream, scale, torch.get_num_threads())
        if total is None:
            self.check_values(*args)
        return total
