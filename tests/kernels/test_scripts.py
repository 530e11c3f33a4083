"""The scripts in the root kernels/ folder. Triton cannot compile in a process that interprets."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(script, *args):
    result = subprocess.run(
        [sys.executable, ROOT / "kernels" / script, *args], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


@pytest.mark.parametrize(("target", "dim"), [("sm_90", 2), ("sm_80", 3), ("gfx942", 1), ("sm_90", 4)])
def test_every_kernel_compiles_without_spills(target, dim):
    pytest.importorskip("triton")
    report = run("compile_report.py", "--json", "--targets", target, "--dims", str(dim))
    rows = [json.loads(line) for line in report.splitlines()]
    source = "".join(path.read_text() for path in (ROOT / "lagtri/kernels/triton").glob("*.py"))
    kernels = re.findall(r"def (\w+_kernel)\(", source)
    assert {row["kernel"] for row in rows} == set(kernels)
    assert [row for row in rows if row["spilled"]] == []
    assert {row["call"] for row in rows if row["atomics"]} == {
        "locate",
        "scatter",
        "hat_backward",
        "attend_backward",
    }
    assert all("16" in row["loads"] for row in rows if row["kernel"] == "walk_kernel")


def test_gpu_check_rehearses(tmp_path):
    pytest.importorskip("triton")
    run("gpu_check.py", "--rehearse", "--out", tmp_path)
    assert {job["status"] for job in json.loads((tmp_path / "gpu.json").read_text())["jobs"]} == {"ok"}
    assert "| CuPy |" in (tmp_path / "gpu.md").read_text()
    assert (tmp_path / "gpu.png").stat().st_size > 10_000


def test_benchmark_agrees_with_its_peers():
    assert "2-D clustered" in run("benchmark.py", "--quick", "--queries", "2000")
    assert "degree 3" in run("elements.py", "--quick", "--only", "queries")


VARIANTS = """
import torch
from compile_report import backend, compile_for

locator, x, seen = torch.empty(64, dtype=torch.int64), torch.empty(100, 2), set()
for rule, channels in enumerate((1, 3, 17, 64)):
    for call in (backend.interpolate, backend.locate):
        kernels = compile_for("sm_90", lambda: call(locator, x, rule, torch.empty(9, channels)))
        seen |= {(kernel.name, kernel.hash) for kernel in kernels}
for channels in (19, 21, 31):
    kernels = compile_for("sm_90", lambda: call(locator, x, 0, torch.empty(9, channels)))
    seen |= {(kernel.name, kernel.hash) for kernel in kernels}
print(*sorted(name for name, _ in seen))
"""


def test_no_rule_or_number_of_channels_compiles_the_search_again():
    pytest.importorskip("triton")
    result = subprocess.run(
        [sys.executable, "-c", VARIANTS], cwd=ROOT / "kernels", capture_output=True, text=True
    )
    assert result.stdout.split() == ["blend_kernel"] * 2 + [
        "cell_tree_kernel",
        "face_tree_kernel",
        "walk_kernel",
    ]
