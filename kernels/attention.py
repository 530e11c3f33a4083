"""Time HINT beside its dense masked form, with the same weights, and on very many points.

python kernels/attention.py [--only dense large]
"""

import argparse
import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import torch
from timing import print_row, typical_time

from lagtri.scattered import HINT, perlin, train
from tests.support import dense_hint


class Case(NamedTuple):
    name: str
    preset: str
    tasks: int
    observed: int
    targets: int
    neighbors: int | None = None
    backward: bool = True
    piece: int | None = None  # the targets that the dense form takes at a time

    def __str__(self) -> str:
        return f"{self.name}: {self.tasks} x {self.observed:,} + {self.targets:,}" + ", forward" * (
            not self.backward
        )


CASES = [
    Case("Perlin", "perlin", 128, 64, 192),
    Case("PTV", "ptv", 1, 512, 4000),
    Case("TFRD", "tfrd", 1, 32, 40_000, piece=500),
    Case("K = 64", "ptv", 1, 2048, 2048, 64, False),
]


def beside_dense(case: Case, device: str, budget: float = 1.0) -> dict[str, float]:
    """Seconds for lagtri, and for the dense form with plain and with PyTorch's fused attention."""
    torch.manual_seed(0)
    model = HINT(2, 1, case.neighbors, preset=case.preset, absolute=False).to(device)
    x, y, targets, aims = (
        torch.rand(case.tasks, size, dim, device=device) for size in case[3:5] for dim in (2, 1)
    )
    counts = model.neighbour_counts(case.observed)

    def ours() -> torch.Tensor:
        if not case.backward:
            return model(x, y, targets)
        return torch.autograd.grad(model(x, y, targets, aims), model.parameters())[0]

    def dense(fused: bool) -> torch.Tensor:
        total = 0
        for some, their in zip(
            *(t.split(case.piece or case.targets, dim=1) for t in (targets, aims)), strict=True
        ):
            out, auxiliary = dense_hint.hint(model, x, y, some, counts, fused)
            if not case.backward:
                return out
            loss = (
                ((out - their).square().mean() + model.preset.auxiliary * auxiliary)
                * some.shape[1]
                / case.targets
            )
            total += torch.autograd.grad(loss, model.parameters())[0]
        return total

    forms = {"lagtri": ours, "dense": partial(dense, False), "dense, fused attention": partial(dense, True)}
    with torch.set_grad_enabled(case.backward):
        assert (ours() - dense(True)).norm() < 1e-2 * ours().norm()
        return {name: typical_time(form, device, budget) for name, form in forms.items()}


def large(points: int) -> None:
    model, (x, y, targets) = HINT(2, 1, 32, preset="ptv"), (torch.rand(points, dim) for dim in (2, 1, 2))
    train(model, partial(perlin, observed=40, targets=9), 1, batch_size=1)
    model.predict(x[:99], y[:99], targets[:9])
    start = time.perf_counter()
    model.predict(x, y, targets)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print_row(f"{points:,} + {points:,}", f"{seconds:.2f}", f"{1e6 * seconds / points:.0f}", f"{peak:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["large", "dense"])
    parser.add_argument("--points", type=int, help="one row of the table of large inputs")
    options = parser.parse_args()
    if options.points:
        large(options.points)
        sys.exit()
    if "large" in options.only:
        print_row("Observed + targets, K = 32", "Seconds", "µs for each pair", "Peak GB", header=True)
        for points in (10_000, 30_000, 100_000):
            sys.stdout.flush()
            subprocess.run([sys.executable, __file__, "--points", str(points)], check=True)
    if "dense" in options.only:
        names = "lagtri", "Dense", "Dense, fused attention", "Dense / lagtri", "Fused / lagtri"
        print_row("Seconds; tasks x observed + targets", *names, header=True)
        for case in CASES:
            ours, *peers = beside_dense(case, "cpu").values()
            print_row(case, *(f"{t:.3f}" for t in (ours, *peers)), *(f"{t / ours:.1f}x" for t in peers))
