"""The timings of gpu_check.py. On device "cpu" they are its rehearsal, with SciPy in the place of CuPy."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import starmap

import attention
import hats
import torch
import training
from timing import typical_time
from training import Case

import lagtri
from lagtri.kernels import ops

QUERIES = "Billions of queries a second"
BANDWIDTH = "Queries and output moved, in % of the copy bandwidth"
STEPS = "Milliseconds forward and backward"
HATS = "Milliseconds forward and backward through hats: batch x features x nodes x outputs"
ATTENTION = "Milliseconds for HINT: tasks x observed + targets"
RAGGED = "disc", "holes"  # meshes that a fifth of the queries miss
KERNELS = "Milliseconds for each kernel"


def budget_for(device: str) -> float:
    return 0.0 if device == "cpu" else 0.2


def seconds(call: Callable[[], object], device: str) -> float:
    return typical_time(call, device, budget_for(device))


@cache
def copy_bandwidth(device: str) -> float:
    """Bytes read and written a second."""
    source = torch.zeros(2**30 if device != "cpu" else 2**20, dtype=torch.uint8, device=device)
    return 2 * source.nbytes / seconds(partial(torch.empty_like(source).copy_, source), device)


def bag_with_gaps(index: torch.Tensor, weight: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """A query outside has node -1 in its spare slots."""
    return training.bag(index.clamp_min_(0), weight, table)


def forward_forms(
    layer: lagtri.LagLinear, x: torch.Tensor, has_gaps: bool = False
) -> dict[str, Callable[[], torch.Tensor]]:
    layer.requires_grad_(False)
    forms = {
        "lagtri": partial(layer, x),
        "embedding_bag": partial(
            training.after_search, bag_with_gaps if has_gaps else training.bag, layer, x
        ),
    }
    torch.testing.assert_close(*(form() for form in forms.values()))
    return forms


def cupy_form(layer: lagtri.LagLinear, x: torch.Tensor) -> Callable[[], object]:
    """It triangulates the same nodes for itself, which is not timed."""
    arrays, library = ("numpy", "scipy") if x.is_cpu else ("cupy", "cupyx.scipy")
    points, values, queries = map(
        import_module(arrays).from_dlpack, (layer.nodes, layer.weight.data[:, 0], x)
    )
    call = partial(import_module(f"{library}.interpolate").LinearNDInterpolator(points, values), queries)
    assert torch.from_dlpack(call()).view(-1, 1).isclose(layer(x), atol=1e-6).double().mean() > 0.99
    return call


def queries(case: Case, device: str, dtype: torch.dtype, cupy: bool = False) -> dict[str, float]:
    layer, x = (part.to(dtype) for part in training.prepare(case, device))
    forms = forward_forms(layer, x, case.kind in RAGGED)
    if cupy:
        forms["CuPy"] = cupy_form(layer, x)
    return {name: len(x) / seconds(form, device) / 1e9 for name, form in forms.items()}


def beside_cupy(case: Case, device: str) -> dict[str, float]:
    """On a GPU in a process of its own, since a fault in CuPy can spoil the device for all that follows."""
    if device == "cpu":
        return queries(case, device, torch.float64, cupy=True)
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, json.dumps(case)]
    return json.loads(subprocess.check_output(command, env=os.environ | paths, timeout=120).splitlines()[-1])


def bandwidth(case: Case, device: str) -> dict[str, float]:
    layer, x = training.prepare(case, device)
    share = 100 * (x.nbytes + 4 * len(x) * case.channels) / copy_bandwidth(device)
    return {name: share / seconds(form, device) for name, form in forward_forms(layer, x).items()}


def steps(case: Case, device: str) -> dict[str, float]:
    times = training.beside_plain(
        case, device, budget_for(device), "aot_eager" if device == "cpu" else "inductor"
    )
    return dict(zip(("lagtri", "embedding_bag", "compiled gather"), (1e3 * t for t in times), strict=True))


def dense_steps(case: Case, device: str) -> dict[str, float]:
    ours, theirs = training.beside_dense(case, device, budget_for(device))
    return {"lagtri": 1e3 * ours, "dense Eq. 5": 1e3 * theirs}


def hat_steps(shape: hats.Shape, device: str) -> dict[str, float]:
    times = hats.beside_plain(shape, device, budget_for(device), None if device == "cpu" else "inductor")
    return {name.replace("`", ""): 1e3 * time for name, time in times.items()}


def hint_steps(case: attention.Case, device: str) -> dict[str, float]:
    return {
        name: 1e3 * time for name, time in attention.beside_dense(case, device, budget_for(device)).items()
    }


def each_kernel(case: Case, device: str) -> dict[str, float]:
    layer, x = training.prepare(case, device)
    table = layer.weight.detach()
    out, weight, index, place = ops.locate(layer._geometry.search.locator, x, 0, table, None)
    calls = {
        "interpolate": partial(ops.interpolate, layer._geometry.search.locator, x, 0, table, None, None),
        "locate": partial(ops.locate, layer._geometry.search.locator, x, 0, None, None),
        "blend": partial(ops.blend, index, weight, table),
        "scatter": partial(ops.scatter, index, weight, out, layer.n_nodes),
        "row_dot": partial(ops.row_dot, index, out, table),
        "slope": partial(
            ops.slope, layer._geometry.search.locator, place, index, None, weight, True, x.dtype
        ),
    }
    return {name: 1e3 * seconds(call, device) for name, call in calls.items()}


def jobs(device: str) -> list[tuple]:
    """(table, label, call) of each timing. The headline figures come first."""
    narrow, wide = Case("uniform", 2, 100_000, 1, 2**24), Case("uniform", 2, 100_000, 64, 2**22)
    dense = Case("uniform", 2, 1024, 1, 2**16)
    more_queries = [
        narrow._replace(degree=2),
        narrow._replace(degree=3),
        narrow._replace(kind="clustered"),
        narrow._replace(n_nodes=100),
        narrow._replace(n_nodes=1_000_000),
        narrow._replace(dim=1),
        narrow._replace(dim=3),
        narrow._replace(dim=4, n_nodes=1000),
    ]
    more_channels = [wide._replace(channels=16), wide._replace(channels=256, n_queries=2**20)]
    more_steps = [
        narrow._replace(n_queries=2**22, degree=2),
        narrow._replace(n_queries=2**22, degree=3, to_queries=True),
        narrow._replace(n_nodes=100),
        wide._replace(n_queries=2**20, to_queries=True),
        dense._replace(n_queries=100),
    ]
    hat_shapes = [(65_536, 32, 32, 1, True), (4096, 32, 8, 1000), (65_536, 16, 128, 100), (32, 256, 8, 1)]
    hints = attention.CASES
    if device == "cpu":
        hints = [attention.Case("tiny", "small", 1, 5, 2, 2)]
        hat_shapes = [(9, 2, 3, 2)]
        narrow, wide, dense = (case._replace(n_nodes=20, n_queries=10) for case in (narrow, wide, dense))
        more_queries = more_channels = more_steps = []
    ragged = [narrow._replace(kind=kind) for kind in RAGGED]
    headline = [
        (QUERIES, str(narrow), partial(queries, narrow, device, torch.float32)),
        (
            "Copy bandwidth",
            "device to device",
            lambda: {"GB/s, read and written": copy_bandwidth(device) / 1e9},
        ),
        (BANDWIDTH, str(wide), partial(bandwidth, wide, device)),
        *[(QUERIES, str(case), partial(queries, case, device, torch.float32)) for case in ragged],
    ]
    if device == "cpu" or find_spec("cupy"):
        headline.append((QUERIES, f"{narrow}, float64, with CuPy", partial(beside_cupy, narrow, device)))
    return [
        *headline,
        (QUERIES, f"{narrow}, float64", partial(queries, narrow, device, torch.float64)),
        *[(BANDWIDTH, str(case), partial(bandwidth, case, device)) for case in more_channels],
        *[(STEPS, str(case), partial(steps, case, device)) for case in (narrow, wide, *more_steps)],
        (STEPS, str(dense), partial(dense_steps, dense, device)),
        *[(HATS, str(shape), partial(hat_steps, shape, device)) for shape in starmap(hats.Shape, hat_shapes)],
        *[(ATTENTION, str(case), partial(hint_steps, case, device)) for case in hints],
        *[(KERNELS, str(case), partial(each_kernel, case, device)) for case in (narrow, wide)],
        *[(QUERIES, str(case), partial(queries, case, device, torch.float32)) for case in more_queries],
    ]


if __name__ == "__main__":
    print(json.dumps(queries(Case(*json.loads(sys.argv[1])), "cuda", torch.float64, cupy=True)))
