"""Launch settings that all kernels share. Sizes follow from register counts; no GPU timing backs them."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

THREADS = 128  # of a program. With more rows than that, lanes exchange them through shared memory
_INTERPRETER_BLOCK = 1024  # the interpreter's cost is per program
_REGISTERS = 255  # with no limit stated, ptxas spills a few of them to reach a round number


def launch(
    kernel: Any,
    rows: int,
    block: int | None,
    *args: Any,
    columns: int = 1,
    most_lanes: int | None = None,
    **constants: Any,
) -> None:
    """Run a kernel over `rows` on the device of its first argument, in programs of `block` rows.

    None means one warp with a row on each lane: loops that vote on when to stop then need no barrier.
    `columns` is the size of the grid's second axis. With `most_lanes`, the programs loop over the rows.
    """
    if rows == 0:
        return
    # Fused multiply-adds would make the weights at a node inexact (locator/factors.py).
    options = {
        "BLOCK": min(_INTERPRETER_BLOCK, triton.next_power_of_2(rows)),
        "num_warps": 4 if block else 1,
        "enable_fp_fusion": False,
    }
    with torch.cuda.device_of(args[0]):
        if not triton.knobs.runtime.interpret:
            target = triton.runtime.driver.active.get_current_target()
            options["BLOCK"] = block or target.warp_size
            if target.backend == "cuda":
                options["maxnreg"] = _REGISTERS
        kernel[(triton.cdiv(min(rows, most_lanes or rows), options["BLOCK"]), columns)](
            *args, rows, **constants, **options
        )


def steps_of(matrix: Tensor) -> tuple[int, ...] | None:
    """A matrix's strides, or None if it is contiguous: the compiler then knows them and widens the loads."""
    return None if matrix.is_contiguous() else matrix.stride()


@triton.jit
def offsets(rows: tl.tensor, columns: tl.tensor, steps: tl.tuple, WIDTH: tl.constexpr) -> tl.tensor:
    """Of int64 rows and some columns, in a matrix that is WIDTH wide and has those `steps_of`."""
    if steps is None:
        return rows * WIDTH + columns
    else:
        return rows * steps[0] + tl.cast(columns, tl.int64) * steps[1]


@triton.jit
def program_rows(count: tl.tensor, BLOCK: tl.constexpr) -> tl.tuple:
    """This program's rows, as int64 so that offsets can pass 2^31, and which of them exist."""
    rows = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    return rows, rows < count
