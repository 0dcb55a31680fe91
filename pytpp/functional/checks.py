"""Checks of the public functions' arguments, with errors that show what was expected and given."""

import math
import numbers
from typing import Any

import torch
from torch import Tensor

from pytpp.functional import gpu
from pytpp.functional.families import get_family


def _describe(value: Any) -> str:
    return f"a {value.dtype} tensor" if isinstance(value, Tensor) else type(value).__name__


def floating(**tensors: Tensor | None) -> list[Any]:
    """The tensors in one dtype: float64 if any has it, else float32. None passes, except first."""
    first = next(iter(tensors.values()))
    dtype = torch.float32
    for name, tensor in tensors.items():
        if tensor is None and first is not None:
            continue
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise TypeError(f"{name} must be a floating-point tensor, got {_describe(tensor)}")
        assert first is not None
        _same_device(name, tensor, first)
        if tensor.dtype == torch.float64:
            dtype = torch.float64
    return [x if x is None or x.dtype == dtype else x.to(dtype) for x in tensors.values()]


def stored(params: Tensor) -> Tensor:
    """As ``floating``, but GPU kernels read half types themselves, which halves their traffic."""
    half = isinstance(params, Tensor) and params.dtype in (torch.float16, torch.bfloat16)
    return params if half and gpu.takes(params) else floating(params=params)[0]


def _same_device(name: str, tensor: Tensor, other: Tensor) -> None:
    if tensor.device != other.device:
        raise ValueError(f"{name} is on {tensor.device}, but other arguments are on {other.device}")


def times(name: str, t: Tensor, like: Tensor) -> Tensor:
    """Times in the parameters' precision: float64 gaps do not make a float32 model float64."""
    if not isinstance(t, Tensor) or not t.is_floating_point():
        raise TypeError(f"{name} must be a floating-point tensor, got {_describe(t)}")
    _same_device(name, t, like)
    dtype = torch.float64 if like.dtype == torch.float64 else torch.float32
    return t if t.dtype == dtype else t.to(dtype)


def as_tensor(name: str, value: Any, like: Tensor) -> Tensor:
    """A tensor as it is; a number or a list in the dtype and on the device of ``like``."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, numbers.Real):
        # Filled on the device, since a copy from the host cannot be captured in a CUDA graph.
        return like.new_full((), float(value))
    if isinstance(value, (list, tuple)):
        return like.new_tensor(value)
    raise TypeError(f"{name} must be a number or a tensor, got {_describe(value)}")


def indices(name: str, tensor: Tensor, like: Tensor) -> Tensor:
    integers = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
    if not isinstance(tensor, Tensor) or tensor.dtype not in integers:
        raise TypeError(f"{name} must be an integer tensor, got {_describe(tensor)}")
    _same_device(name, tensor, like)
    return tensor if tensor.dtype == torch.int64 else tensor.long()


def flags(name: str, tensor: Tensor | None, shape: tuple[int, ...], like: Tensor) -> Tensor | None:
    if tensor is None:
        return None
    if not isinstance(tensor, Tensor) or tensor.dtype != torch.bool:
        raise TypeError(f"{name} must be a bool tensor, got {_describe(tensor)}")
    _same_device(name, tensor, like)
    return expanded(name, tensor, shape)


def expanded(name: str, tensor: Tensor, rows: tuple[int, ...], trailing: int = 0) -> Tensor:
    """The tensor broadcast to ``rows``, followed by its own last ``trailing`` dimensions."""
    shape = tensor.shape
    own = shape[: len(shape) - trailing]
    if own == rows:
        return tensor
    wanted = (*rows, *shape[len(own) :])
    pairs = zip(own[::-1], rows[::-1], strict=False)
    if len(own) > len(rows) or any(size != 1 and size != full for size, full in pairs):
        raise ValueError(f"{name} must have shape {list(wanted)}, got {list(shape)}")
    return tensor.expand(wanted)


def common_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    first, *others = shapes.values()
    if all(shape == first for shape in others):
        return first
    sizes = [1] * max([len(shape) for shape in shapes.values()])
    for shape in shapes.values():
        for axis in range(-len(shape), 0):
            if sizes[axis] == 1:
                sizes[axis] = shape[axis]
            elif shape[axis] != 1 and shape[axis] != sizes[axis]:
                given = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
                raise ValueError(f"the shapes do not broadcast: {given}")
    return tuple(sizes)


def rows_of(family: str) -> int:
    """P: the logit and the family's parameters."""
    return 1 + len(get_family(family).parameters)


def stored_components(params: Tensor, family: str, typewise: bool = False) -> int:
    """K, from ``params`` of shape ``[..., P, K]`` or ``[..., M, P, K]``."""
    rows, trailing = rows_of(family), params.shape[-2 - typewise :]
    if len(trailing) < 2 + typewise or trailing[-2] != rows or trailing[0] < 1 or trailing[-1] < 1:
        raise ValueError(
            f"{family} params must have shape [..., {'M, ' * typewise}{rows}, K] with no empty "
            f"dimension after the dots, got {list(params.shape)}"
        )
    return trailing[-1]


def projection(
    hidden: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    weight, hidden, bias = floating(weight=weight, hidden=hidden, bias=bias)
    if hidden is None or hidden.dim() < 1:
        raise ValueError("hidden must be a tensor of shape [..., features]")
    if weight.dim() != 2 or weight.shape[0] < 1 or weight.shape[1] != hidden.shape[-1]:
        raise ValueError(
            f"weight must have shape [outputs, {hidden.shape[-1]}], got {list(weight.shape)}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise ValueError(f"bias must have shape [{weight.shape[0]}], got {list(bias.shape)}")
    return hidden, weight, bias


def projected_components(weight: Tensor, family: str, types: int = 1, extra: int = 0) -> int:
    """K, from a weight of ``types * P * K + extra`` rows."""
    per_component, outputs = types * rows_of(family), weight.shape[0] - extra
    if outputs < per_component or outputs % per_component:
        raise ValueError(
            f"a {family} weight must have {per_component} rows for each component"
            f"{', and one more' * extra}, got {weight.shape[0]} rows"
        )
    return outputs // per_component


def loss_options(reduction: str, resolution: float = 0.0) -> float:
    """Returns the resolution as a float."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    if not 0 <= resolution < math.inf:
        raise ValueError(f"resolution must be finite and not negative, got {resolution}")
    return float(resolution)


def reject(name: str, values: Tensor, invalid: Tensor, mask: Tensor | None, rule: str) -> None:
    """Raise for the first invalid value that is not masked."""
    found = (invalid if mask is None else invalid & mask).nonzero()
    if len(found):
        where = found[0].tolist()
        position = str(where) if where else ""
        raise ValueError(f"{name}{position} is {values[tuple(where)].item()}, but {rule}")


def reject_bad_times(name: str, t: Tensor, mask: Tensor | None = None) -> None:
    reject(name, t, ~((t >= 0) & (t < math.inf)), mask, "it must be finite and not negative")


def reject_bad_types(types: Tensor, count: int, mask: Tensor | None) -> None:
    reject(
        "types", types, (types < 0) | (types >= count), mask, f"it must be from 0 to {count - 1}"
    )


def reject_bad_offsets(offsets: Tensor, events: int) -> None:
    invalid = offsets.diff(prepend=offsets[:1]) < 0
    invalid[0] |= offsets[0] != 0
    invalid[-1] |= offsets[-1] != events
    reject("offsets", offsets, invalid, None, f"they must rise from 0 to {events}")
