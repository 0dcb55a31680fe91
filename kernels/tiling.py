"""How a kernel's work, a grid of independent rows and lanes, is dealt to programs."""

from typing import Any

import torch
import triton
import triton.language as tl

# One warp a program. The kernels loop for as long as any element of a tile has work, so a larger
# tile would idle more and need a barrier at each step.
TILE = 32

# Sizes change from batch to batch, and should not trigger compilation.
kernel = triton.jit(do_not_specialize=["num_rows", "num_lanes", "num_events", "stride"])


@triton.jit
def tile(num_rows, ROWS: tl.constexpr, LANES: tl.constexpr):
    """This program's rows ``[ROWS, 1]`` and lanes ``[1, LANES]``, in 64 bits."""
    program = tl.program_id(0).to(tl.int64)
    row_blocks = (num_rows - 1) // ROWS + 1
    row = program % row_blocks * ROWS + tl.arange(0, ROWS)[:, None]
    lane = program // row_blocks * LANES + tl.arange(0, LANES)[None, :]
    return row, lane


def launch(function: Any, num_rows: int, num_lanes: int, **arguments: Any) -> None:
    """Run a kernel on the device of its ``decay`` argument, in that device's current stream."""
    if num_rows <= 0 or num_lanes <= 0:
        return
    lanes = min(TILE, triton.next_power_of_2(num_lanes))
    rows = TILE // lanes
    # One axis, because a grid's other two end at 65,535.
    grid = (triton.cdiv(num_rows, rows) * triton.cdiv(num_lanes, lanes),)
    with torch.cuda.device_of(arguments["decay"]):
        function[grid](
            **arguments, num_rows=num_rows, num_lanes=num_lanes, ROWS=rows, LANES=lanes, num_warps=1
        )
