"""The data sets of the HINT paper: what the models train on, what they are tested on, and for how long."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from lagtri import scattered
from lagtri.scattered.fields import Field, ptv_field
from lagtri.scattered.tasks import Source, Tasks


class Family(NamedTuple):
    source: Source
    tests: Callable[[], dict[str, Tasks]]  # by the column's title
    minutes: float  # of CPU time for each model
    preset: str
    batch_size: int = 32
    kernel: dict[str, Any] | None = None  # changes to the kernel block's preset
    rates: tuple[float, ...] = 1e-3, 3e-3, 4e-3  # of NIERT, HINT, and HINT with the kernel block


@cache
def ptv_frames(test: bool) -> list[Field]:
    """Every fourth frame is for testing. From the published folder if PTV names it, and else the sample."""
    if "PTV" in os.environ:
        frames = scattered.read_ptv(os.environ["PTV"])
    else:
        sample = np.load(Path(os.environ["LAGTRI_DATA"], "data", "ptv.npz"))
        parts = (np.split(sample[name].astype(float), sample["offsets"][1:-1]) for name in ("xy", "uv"))
        frames = list(map(ptv_field, *parts, strict=True))
    return [frame for number, frame in enumerate(frames) if (number % 4 == 3) == test]


@cache
def _ptv_source() -> Source:
    return scattered.from_fields(ptv_frames(False), 512, 256)


def _heat(case: str) -> Family:
    preset = "tfrd-hsink" if case == "hsink" else "tfrd"
    source = partial(scattered.tfrd, case=case, targets=128)
    return Family(
        source, lambda: {f"TFRD {case}": scattered.tfrd(20, 1, case=case)}, 1, preset, 8, {"stages": 1}
    )


def hard_mathit(count: int, seed: int) -> Tasks:
    """Training tasks, drawn toward those that make the error: few points, and functions that a plain
    Gaussian process misses. The easier 80% of the tasks make about 3% of it.
    """
    rng = np.random.default_rng([seed, 1])
    observed = int(10 * 5 ** rng.random() ** 3)
    drawn = scattered.mathit(3 * count, seed, observed=observed, targets=24)
    x, y, targets, truth = (part.double() for part in drawn)
    own, cross = ((1 + torch.cdist(points, x) ** 2 / 8) ** -4 + 1 for points in (x, targets))
    fits = cross @ torch.linalg.solve(own + 1e-7 * torch.eye(observed), y)
    chances = (fits - truth).norm(dim=(1, 2)).numpy() + 1e-9
    return drawn.take(rng.choice(3 * count, count, replace=False, p=chances / chances.sum()))


def _mathit_tests() -> dict[str, Tasks]:
    draw = partial(scattered.mathit, 4000, 1, test=True)
    return {"Mathit": draw(), "Mathit, mild": draw(factors=(-2, 2))}


FAMILIES = {
    "mathit": Family(
        hard_mathit, _mathit_tests, 19, "mathit", 64, {"stage_width": 80, "power": 0.7}, (2e-3, 3e-3, 2e-3)
    ),
    "perlin": Family(
        partial(scattered.perlin, targets=64),
        lambda: {"Perlin": scattered.perlin(1024, 1)},
        4,
        "perlin",
        kernel={"stages": 1},
    ),
    "d10": Family(
        partial(scattered.d10, targets=64),
        lambda: {"D10": scattered.d10(512, 1)},
        4,
        "perlin",
        rates=(1e-3, 3e-3, 2.5e-3),
    ),
    "ptv": Family(
        lambda *args: _ptv_source()(*args),
        lambda: {"PTV": scattered.ptv_tasks(ptv_frames(True))},
        2,
        "ptv",
        2,
        {"stages": 1},
    ),
    **{f"tfrd-{case}": _heat(case) for case in ("adlet", "hsink", "dsine")},
}
