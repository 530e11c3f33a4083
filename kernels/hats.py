"""Time `HatLinear`, forward and backward, beside the plain PyTorch forms, and `HatEncoder` beside rtdl's.

python kernels/hats.py [--only layer encoder] [--eager]
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from scipy.stats import gmean
from timing import print_row, typical_time
from torch import Tensor
from training import time_steps

import lagtri

_MAX_DENSE_ITEMS = 2**28  # above this the dense form and its gradient need tens of gigabytes


class Shape(NamedTuple):
    batch: int
    features: int
    n_nodes: int
    outputs: int
    to_x: bool = False  # whether the input takes a gradient too

    def __str__(self) -> str:
        return " x ".join(f"{size:,}" for size in self[:4]) + ", also to x" * self.to_x


# Every corner of the range that is not too large for the peers, then shapes from inside it.
SHAPES = [
    *(Shape(b, f, n, c) for b in (32, 65_536) for f in (4, 256) for n in (8, 256) for c in (1, 1000)),
    Shape(32, 32, 8, 1000, True),
    Shape(256, 32, 8, 1000, True),
    Shape(256, 8, 32, 10, True),
    Shape(512, 64, 16, 64),
    Shape(1024, 16, 64, 3, True),
    Shape(4096, 32, 8, 256),
    Shape(4096, 128, 48, 32, True),
    Shape(16_384, 64, 8, 1000, True),
    Shape(65_536, 32, 32, 1, True),
    Shape(65_536, 16, 128, 100),
]


def dense(x: Tensor, knots: Tensor, table: Tensor) -> Tensor:
    """Eq. 6, with the outer hats level beyond the last knots, and one matrix product."""
    slopes = 1 / knots.diff()
    ahead = x.clamp(knots[:, 0], knots[:, -1])[..., None] - knots
    rising, falling = (torch.nn.functional.pad(slopes, ends, value=1.0) for ends in ((1, 0), (0, 1)))
    return (1 + torch.minimum(ahead * rising, -ahead * falling)).relu().flatten(1) @ table.flatten(0, 1)


def bag(x: Tensor, knots: Tensor, table: Tensor) -> Tensor:
    features, n = knots.shape
    columns = x.clamp(knots[:, 0], knots[:, -1]).T.contiguous()
    cells = (torch.searchsorted(knots, columns.detach(), right=True) - 1).clamp(max=n - 2)
    low = knots.gather(1, cells)
    shares = ((columns - low) / (knots.gather(1, cells + 1) - low)).T
    first = cells.T + torch.arange(features, device=x.device) * n
    index, weight = torch.cat([first, first + 1], dim=1), torch.cat([1 - shares, shares], dim=1)
    return torch.nn.functional.embedding_bag(
        index, table.flatten(0, 1), per_sample_weights=weight, mode="sum"
    )


def prepare(shape: Shape, device: str) -> tuple[lagtri.HatLinear, Tensor]:
    """A float32 layer with uneven knots, and its input."""
    torch.manual_seed(0)
    layer = lagtri.HatLinear(shape.features, shape.outputs, shape.n_nodes, device=device)
    layer.fit_knots(torch.randn(10_000, shape.features))
    return layer, torch.randn(shape.batch, shape.features, device=device, requires_grad=shape.to_x)


def beside_plain(
    shape: Shape, device: str, budget: float = 0.3, backend: str | None = "inductor"
) -> dict[str, float]:
    """Seconds for lagtri and for each peer, eager and compiled for these very shapes."""
    torch.compiler.reset()
    layer, x = prepare(shape, device)
    forms: dict[str, Callable] = {"dense": dense, "`embedding_bag`": bag}
    if x.numel() * shape.n_nodes > _MAX_DENSE_ITEMS:
        del forms["dense"]
    for name in list(forms) if backend else ():
        forms[f"{name}, compiled"] = torch.compile(
            forms[name], fullgraph=True, dynamic=False, backend=backend
        )
    calls = [partial(form, knots=layer.knots, table=layer.weight) for form in forms.values()]
    return dict(zip(["lagtri", *forms], time_steps(layer, x, calls, budget), strict=True))


def layer_table(backend: str | None) -> None:
    names, ratios = ["lagtri", "dense", "dense, compiled", "`embedding_bag`", "`embedding_bag`, compiled"], []
    print_row("Batch x features x nodes x outputs", *names, "Fastest peer / lagtri", header=True)
    for shape in SHAPES:
        seconds = beside_plain(shape, "cpu", backend=backend)
        cells = [f"{seconds[name] * 1e3:,.3f}" if name in seconds else "-" for name in names]
        ours = seconds.pop("lagtri")
        ratios.append(min(seconds.values()) / ours)
        print_row(shape, *cells, f"{ratios[-1]:.1f}x")
    print_row("**Geometric mean**", *[""] * len(names), f"**{gmean(ratios):.1f}x**")


def encoder_table() -> None:
    """rtdl's encoding is the running sum of the hats, and has one item fewer for each feature."""
    from rtdl_num_embeddings import PiecewiseLinearEncoding

    print_row("Batch x features x nodes", "`HatEncoder`", "rtdl", "rtdl / lagtri", header=True)
    for batch, features, n in ((32, 4, 8), (256, 32, 48), (4096, 64, 16), (65_536, 32, 8), (4096, 64, 256)):
        x = torch.randn(batch, features)
        ours = lagtri.HatEncoder(features, n).fit_knots(torch.cat([x, torch.randn(10_000, features)]))
        theirs = PiecewiseLinearEncoding(list(ours.knots))
        torch.testing.assert_close(
            ours(x).flip(2).cumsum(2).flip(2)[..., 1:].flatten(1), theirs(x), atol=1e-3, rtol=0
        )
        times = [typical_time(partial(encoder, x), "cpu") for encoder in (ours, theirs)]
        print_row(
            f"{batch:,} x {features} x {n}", *(f"{t * 1e3:.3f}" for t in times), f"{times[1] / times[0]:.1f}x"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["layer", "encoder"])
    parser.add_argument("--eager", action="store_true", help="leave out the compiled peers, for a quick look")
    options = parser.parse_args()
    print(f"{torch.get_num_threads()} threads. Times are in ms.")
    if "layer" in options.only:
        layer_table(None if options.eager else "inductor")
    if "encoder" in options.only:
        encoder_table()
