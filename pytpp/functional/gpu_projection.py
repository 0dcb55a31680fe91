"""The ``linear_`` losses on a GPU: torch projects a chunk of rows, and a kernel scores it."""

import torch
from torch import Tensor

from pytpp.functional import gpu
from pytpp.functional.operation import Args, Grads

# The most parameters that exist at once. In float32 they fit a large GPU's second-level cache.
CHUNK_PARAMETERS = 1 << 23


def launch_in_chunks(
    name: str,
    source: int,
    mask: Tensor | None,
    args: Args,
    grads: Grads,
    out: Tensor | None,
    upstream: Tensor | None,
    scale: float,
) -> None:
    """``args[source:source + 3]`` are hidden, weight and bias; every other tensor has the rows."""
    count, dims = args[0].numel(), args[0].dim()
    layer = slice(source, source + 3)
    (hidden, weight, bias), (grad_hidden, grad_weight, grad_bias) = args[layer], grads[layer]
    wanted = any(grad is not None for grad in grads[layer])
    for grad in (grad_weight, grad_bias):
        if grad is not None:
            grad.zero_()
    size = max(1, CHUNK_PARAMETERS // len(weight))
    buffer = weight.new_empty(min(size, count), len(weight))

    for start in range(0, count, size):

        def rows(tensor: Tensor, start: int = start) -> Tensor:
            return tensor.view(count, *tensor.shape[dims:])[start : start + size]

        def replace_layer(values: Args, first: Tensor | None) -> Args:
            before, after = (
                [rows(x) if isinstance(x, Tensor) else x for x in part]
                for part in (values[:source], values[source + 3 :])
            )
            return (*before, first, None, None, *after)

        # A masked row may hold NaN, which would reach the weight's gradient.
        inputs = rows(hidden) if mask is None else rows(hidden).where(rows(mask)[:, None], 0)
        params = buffer[: len(inputs)]
        if bias is None:
            torch.mm(inputs, weight.T, out=params)
        else:
            torch.addmm(bias, inputs, weight.T, out=params)
        # The kernel overwrites the parameters with their gradient.
        gpu.launch(
            name,
            params,
            replace_layer(args, params),
            replace_layer(grads, params if wanted else None),
            None if out is None else rows(out),
            rows(upstream) if upstream is not None and upstream.dim() else upstream,
            scale,
        )
        if grad_hidden is not None:
            torch.mm(params, weight, out=rows(grad_hidden))
        if grad_weight is not None:
            grad_weight.addmm_(params.T, inputs)
        if grad_bias is not None:
            grad_bias += params.sum(0)
