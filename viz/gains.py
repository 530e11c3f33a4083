"""The chart of docs/performance.md, from the last column of each of its tables that ends in a ratio."""

import re

import numpy as np
import page

from lagtri.viz.style import DATA_COLOR, FIT_COLOR, MESH_COLOR

PATHS = [
    "queries in 2-D to 4-D\nSciPy, matplotlib, numba_celltree",
    "queries in 1-D\nnumpy.interp",
    "LagLinear, a training step\nplain and compiled PyTorch",
    "the same\nthe paper's dense formula",
    "griddata\nSciPy",
    "HatLinear, a training step\nplain and compiled PyTorch",
    "HatEncoder\nrtdl",
    "HINT\nits dense form with fused attention",
]

text = (page.ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
tables = re.findall(r"(?m)^\|.* / lagtri \|\n((?:\|.*\n)+)", text)
ax = (figure := page.new(8.5, 4.6)).subplots()
for row, (table, _) in enumerate(zip(tables, PATHS, strict=True)):
    ratios = np.array(re.findall(r"([\d.]+)x \|\n", table), float)
    ax.plot(ratios, np.full(len(ratios), row), "o", color=DATA_COLOR, alpha=0.55, markeredgewidth=0)
ax.axvline(1, color=MESH_COLOR, linewidth=0.8)
ax.axvline(2, color=FIT_COLOR, linewidth=0.8, linestyle="--")
ax.set(
    xscale="log", xlabel="times as fast as the fastest peer, on two CPU cores", ylim=(len(PATHS) - 0.5, -0.5)
)
ax.set_title("Each dot is a row of a table below. The dashed line is twice the peer's speed")
ax.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100, 1000], [f"{tick:,}" for tick in ticks])
ax.set_yticks(range(len(PATHS)), [path.replace("\n", "\nbeside ") for path in PATHS])
ax.grid(axis="y", color="0.92")
page.save(figure, "gains", 100)
