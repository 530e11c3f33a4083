"""Compile every Triton kernel through its launcher, without a GPU, and report what it uses.

python kernels/compile_report.py [--targets sm_90 ...] [--dims 2 3 ...] [--all-variants] [--json]
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

os.environ.pop("TRITON_INTERPRET", None)
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from lagtri.kernels import triton as backend
from lagtri.kernels.locator import layout

TARGETS = {
    "sm_80": GPUTarget("cuda", 80, 32),
    "sm_90": GPUTarget("cuda", 90, 32),
    "gfx942": GPUTarget("hip", "gfx942", 64),
}
RULES = {"nearest": layout.NEAREST, "zero": layout.ZERO, "nan": layout.NAN}


def launches(dim: int, dtype: torch.dtype, rule: int, channels: int) -> Iterator[Callable[[], Any]]:
    """One call of each launcher. Nothing runs, so the tensors need no contents."""
    locator, place = torch.empty(64, dtype=torch.int64), torch.empty(100, dtype=torch.int64)
    index = torch.empty((100, dim + 1), dtype=torch.int32)
    x, weight, table = (torch.empty((100, width), dtype=dtype) for width in (dim, dim + 1, channels))
    yield lambda: backend.locate(locator, x, rule, dtype)
    yield lambda: backend.interpolate(locator, x, rule, table)
    yield lambda: backend.blend(index, weight, table)
    yield lambda: backend.scatter(index, weight, table, 100)
    yield lambda: backend.row_dot(index, table, table)
    yield lambda: backend.slope(locator, place, x, False, dtype)
    yield lambda: backend.slope(locator, place, weight, True, dtype)


def compile_for(target: str, call: Callable[[], Any]) -> Any:
    """The kernel that `call` launches, compiled for a target instead of run."""
    driver = SimpleNamespace(
        get_current_device=lambda: target,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: TARGETS[target],
    )
    triton.runtime.driver.set_active(driver)
    compiled, run = [], JITFunction.run
    JITFunction.run = lambda self, *args, **kw: compiled.append(run(self, *args, **kw | {"warmup": True}))
    try:
        call()
    finally:
        JITFunction.run = run
    return compiled[0]


def resources(kernel: Any) -> dict[str, int]:
    """Registers a thread, and bytes of it that spill to memory."""
    if "amdgcn" in kernel.asm:
        text, patterns = kernel.asm["amdgcn"], (r"\.vgpr_count:\s+(\d+)", r"; ScratchSize: (\d+)")
    else:
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(kernel.asm["cubin"])
            file.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
            text, patterns = subprocess.check_output(command, text=True), (r"REG:(\d+)", r"STACK:(\d+)")
    registers, spilled = (int(re.findall(pattern, text)[0]) for pattern in patterns)
    return {"registers": registers, "spilled": spilled}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--dims", nargs="+", type=int, default=[1, 2, 3, 4])
    parser.add_argument("--all-variants", action="store_true", help="every dtype, rule and channel count")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    options = parser.parse_args()
    variants = list(itertools.product(("float32", "float64"), RULES, (1, 3, 64)))

    for target, dim in itertools.product(options.targets, options.dims):
        # By default the variants take turns, and the most demanding one meets the highest dimension.
        turns = [("float64", "nearest", 64), ("float32", "nearest", 1), ("float32", "zero", 3), variants[-3]]
        for dtype, rule, channels in variants if options.all_variants else [turns[dim % 4]]:
            for call in launches(dim, getattr(torch, dtype), RULES[rule], channels):
                kernel = compile_for(target, call)
                row = {"kernel": kernel.name, "target": target, "dim": dim, "dtype": dtype, "rule": rule}
                row |= {"channels": channels, **resources(kernel)}
                print(
                    json.dumps(row) if options.json else "  ".join(f"{k}={v}" for k, v in row.items()),
                    flush=True,
                )


if __name__ == "__main__":
    main()
