"""Compile every Triton kernel through its launcher, without a GPU, and report what it uses.

python kernels/compile_report.py [--targets sm_90 ...] [--dims 2 3 ...] [--all-variants] [--json]
"""

import argparse
import itertools
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

os.environ.pop("TRITON_INTERPRET", None)
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import torch
import triton
from timing import print_row
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from lagtri.kernels import triton as backend
from lagtri.kernels.dtypes import sum_dtype
from lagtri.kernels.locator import layout

TARGETS = {
    "sm_80": GPUTarget("cuda", 80, 32),
    "sm_90": GPUTarget("cuda", 90, 32),
    "gfx942": GPUTarget("hip", "gfx942", 64),
}
RULES = {"nearest": layout.NEAREST, "zero": layout.ZERO, "nan": layout.NAN}


# What a variant changes: the table's dtype, the rule, the channels, and whether queries and rows are strided.
VARIANTS = list(itertools.product(("float32", "float64", "bfloat16"), RULES, (1, 3, 64), (False,)))
# By default the variants take turns with the dimension, and the most demanding one meets the highest.
TURNS = [
    ("float64", "nearest", 64, False),
    ("float16", "zero", 3, True),
    ("float32", "nearest", 1, False),
    ("bfloat16", "nan", 64, False),
]


def launches(dim: int, dtype: torch.dtype, rule: int, channels: int, strided: bool) -> dict[str, Callable]:
    """One call of each launcher. Nothing runs, so the tensors need no contents."""
    locator, place = torch.empty(64, dtype=torch.int64), torch.empty(100, dtype=torch.int64)
    index, table = torch.empty((100, dim + 1), dtype=torch.int32), torch.empty((100, channels), dtype=dtype)
    change, weight = (torch.empty((100, width), dtype=sum_dtype(dtype)) for width in (dim, dim + 1))
    x, rows = (matrix[:1].expand_as(matrix) if strided else matrix for matrix in (change, table))
    # The dimension also picks the sizes of hats and heads.
    features, n = ((3, 2), (256, 8), (32, 256), (5, 48))[dim % 4]
    knots, hats = change.new_empty((features, n)), table.new_empty((features, n, channels))
    columns = change.new_empty((1 if strided else 100, features)).expand(100, -1)
    heads, near = change.new_empty((2, 50, 4, 8 << dim)), index.new_empty((2, 50, 9))
    # Odd dimensions take degree 2, and triangles are split.
    element = index.new_empty((64, 3, 10) if dim == 2 else (64, math.comb(dim + 3 - dim % 2, dim)))
    functions = weight.new_empty((100, element.shape[-1]))
    return {
        "attend": lambda: backend.attend(heads, heads, heads, near, 0.1),
        "attend_backward": lambda: backend.attend_backward(heads, heads, heads, near, 0.1, heads),
        "hat_pairs": lambda: backend.hat_pairs(columns, knots, rule),
        "hat_encode": lambda: backend.hat_encode(columns, knots, rule),
        "hat_blend": lambda: backend.hat_blend(columns, knots, rule, hats),
        "hat_backward": lambda: backend.hat_backward(columns, knots, rule, hats, rows, [True, dim > 2, True]),
        # The search is compiled alike for every rule, and the nearest point takes all three of its kernels.
        "locate": lambda: backend.locate(locator, x, layout.NEAREST, table),
        "locate, continued": lambda: backend.locate(locator, x, layout.LINEAR, table, element),
        "shapes": lambda: backend.shapes(element, weight, [weight] * (dim % 4), None),
        "shapes transposed": lambda: backend.shapes(element, weight, [weight] * (dim % 3), functions),
        "blend": lambda: backend.blend(index, weight, table),
        "scatter": lambda: backend.scatter(index, weight, rows, 100),
        "row_dot": lambda: backend.row_dot(index, rows, table),
        "slope": lambda: backend.slope(locator, place, change, False, weight.dtype),
        "slope transposed": lambda: backend.slope(locator, place, weight, True, weight.dtype),
    }


def compile_for(target: str, call: Callable[[], Any]) -> list[Any]:
    """The kernels that `call` launches, compiled for a target instead of run."""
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
    return compiled


def dump(kernel: Any, what: str) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        tools = triton.knobs.nvidia
        path = os.pathsep.join([str(Path(tools.nvdisasm.path).parent), os.environ["PATH"]])
        return subprocess.check_output(
            [tools.cuobjdump.path, what, file.name], text=True, env=os.environ | {"PATH": path}
        )


def resources(kernel: Any) -> dict[str, int]:
    """Registers a thread, and bytes of it that spill to memory."""
    if "amdgcn" in kernel.asm:
        text, patterns = kernel.asm["amdgcn"], (r"\.vgpr_count:\s+(\d+)", r"; ScratchSize: (\d+)")
    else:
        text, patterns = dump(kernel, "-res-usage"), (r"REG:(\d+)", r"STACK:(\d+)")
    registers, spilled = (int(re.findall(pattern, text)[0]) for pattern in patterns)
    return {"registers": registers, "spilled": spilled}


def traffic(kernel: Any) -> dict[str, Any]:
    """How many instructions load, store and add atomically, by their width in bytes, and how many wait."""
    if "amdgcn" in kernel.asm:
        text = kernel.asm["amdgcn"]
        names = {
            "loads": "(?:global|buffer)_load_",
            "stores": "(?:global|buffer)_store_",
            "atomics": "(?:global|buffer)_atomic_",
        }
        widths = {"x4": 16, "x3": 12, "x2": 8, "f64": 8, "short": 2, "byte": 1}
        waits = "s_barrier|buffer_wbl2"
    else:
        text = dump(kernel, "-sass")  # Triton's own listing stops after 4,096 instructions
        names = {"loads": "LDG", "stores": "STG", "atomics": "(?:REDG?|ATOMG)\\."}
        widths, waits = {"128": 16, "x4": 16, "64": 8, "x2": 8, "16": 2, "U8": 1}, "BAR\\.|MEMBAR"
    counts = {}
    for kind, name in names.items():
        found = re.findall(rf"\b{name}(\S*)", text)
        sizes = Counter(next((size for mark, size in widths.items() if mark in tail), 4) for tail in found)
        counts[kind] = dict(sorted(sizes.items()))
    return counts | {"barriers": len(re.findall(rf"\b(?:{waits})", text))}


def describe(value: Any) -> str:
    return (
        ", ".join(f"{n} x {size} B" for size, n in value.items()) if isinstance(value, dict) else str(value)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--dims", nargs="+", type=int, default=[1, 2, 3, 4])
    parser.add_argument("--all-variants", action="store_true", help="every dtype, rule and channel count")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    options = parser.parse_args()

    first, seen = True, set()
    for target, dim in itertools.product(options.targets, options.dims):
        for dtype, rule, channels, strided in VARIANTS if options.all_variants else [TURNS[dim % 4]]:
            for name, call in launches(dim, getattr(torch, dtype), RULES[rule], channels, strided).items():
                for kernel in compile_for(target, call):
                    if kernel.hash in seen:
                        continue
                    seen.add(kernel.hash)
                    row = {"call": name, "kernel": kernel.name, "target": target, "dim": dim, "dtype": dtype}
                    row |= {"rule": rule, "channels": channels, **resources(kernel), **traffic(kernel)}
                    if options.json:
                        print(json.dumps(row), flush=True)
                        continue
                    if first:
                        print_row(*row, header=True)
                    print_row(*map(describe, row.values()))
                    first = False


if __name__ == "__main__":
    main()
