"""Launch settings that all kernels share. Sizes follow from register counts; no GPU timing backs them."""

from typing import Any

import torch
import triton
import triton.language as tl

_INTERPRETER_BLOCK = 1024  # the interpreter's cost is per program


def launch(kernel: Any, rows: int, block: int | None, *args: Any, **constants: Any) -> None:
    """Run a kernel over `rows` on the device of its first argument, in programs of `block` rows.

    None means one warp with a row on each lane: loops that vote on when to stop then need no barrier.
    """
    if rows == 0:
        return
    with torch.cuda.device_of(args[0]):
        warps = 4 if block else 1
        if triton.knobs.runtime.interpret:
            block = _INTERPRETER_BLOCK
        block = block or triton.runtime.driver.active.get_current_target().warp_size
        # Fused multiply-adds would make the weights at a node inexact (meshing/factors.py).
        kernel[(triton.cdiv(rows, block),)](
            *args, rows, **constants, BLOCK=block, num_warps=warps, enable_fp_fusion=False
        )


@triton.jit
def program_rows(count: tl.tensor, BLOCK: tl.constexpr) -> tl.tuple:
    """This program's rows, as int64 so that offsets can pass 2^31, and which of them exist."""
    rows = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    return rows, rows < count
