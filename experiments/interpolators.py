"""Train NIERT and HINT for minutes on one core, and set them beside interpolators that need no training.

python experiments/interpolators.py [--only mathit perlin ...] [--minutes M] [--train-only]

It prints errors and times as in the paper's Tables 3 to 5, and draws its error maps. Trained models are kept
in --cache: empty it after a change. PTV needs LAGTRI_DATA, or PTV for the folder of published frames.
"""

import argparse
import copy
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "kernels"), str(ROOT / "viz")]

import classical  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from families import FAMILIES  # noqa: E402
from threadpoolctl import threadpool_limits  # noqa: E402
from timing import print_row  # noqa: E402

import lagtri  # noqa: E402
from lagtri import scattered  # noqa: E402
from lagtri.scattered import HINT, NIERT, Tasks  # noqa: E402

Method = Callable[[Tasks], torch.Tensor]
LEARNED = "NIERT", "HINT", "HINT, kernel block"
# At the published widths, minutes of training would see too few tasks.
NARROW = {"width": 64, "inner": 64, "heads": 4}


def trained(family: str, name: str, minutes: float, cache: Path) -> tuple[torch.nn.Module, dict[str, float]]:
    """The model, and the steps and CPU minutes that it took."""
    path, own = cache / f"{family}-{minutes:g}-{LEARNED.index(name)}.lagtri", FAMILIES[family]
    if not path.exists():
        torch.manual_seed(0)
        sample = own.source(1, 0)
        dims = sample.x_obs.shape[2], sample.y_obs.shape[2]
        rate = own.rates[LEARNED.index(name)]
        if name == LEARNED[2]:
            model = HINT(*dims, kernel=True, **own.kernel or {})
        else:
            model = {"NIERT": NIERT, "HINT": HINT}[name](*dims, preset=own.preset, **NARROW)

        def spend(network: torch.nn.Module, steps: int) -> float:
            start = time.process_time()
            scattered.train(network, own.source, steps, batch_size=own.batch_size, learning_rate=rate)
            return (time.process_time() - start) / 60

        trial = max(30, round(10 * minutes))
        _, few, more = (spend(copy.deepcopy(model), steps) for steps in (1, 2, 2 + trial))
        steps = int(minutes * trial / (more - few))
        cache.mkdir(exist_ok=True)
        path.with_suffix(".json").write_text(json.dumps({"steps": steps, "minutes": spend(model, steps)}))
        model.save(path)
    return lagtri.load(path), json.loads(path.with_suffix(".json").read_text())


@torch.no_grad()
def in_batches(model: torch.nn.Module, tasks: Tasks) -> torch.Tensor:
    size = 64 if tasks.x_target.shape[1] < 1000 else 1
    return torch.cat([model(*parts) for parts in zip(*(part.split(size) for part in tasks[:3]), strict=True)])


def affine(case: str) -> Method:
    """Fields are affine in the sources' powers, so least squares from the sensors is all but exact."""
    known = scattered.tfrd(64, 2, case=case)
    design, fields = torch.nn.functional.pad(known.y_obs[..., 0], (1, 0), value=1), known.y_target[..., 0]
    weights = torch.linalg.lstsq(design, fields, driver="gelsd").solution
    return lambda tasks: (weights[0] + tasks.y_obs[..., 0] @ weights[1:])[..., None]


def methods_for(family: str, options: argparse.Namespace) -> tuple[dict[str, Method], dict[str, dict]]:
    methods = {"Linear": classical.linear} if family != "d10" else {}
    methods |= {"Thin-plate RBF": classical.thin_plate, "Tuned GP": classical.gaussian_process}
    if family == "ptv":  # with less noise, it swings wildly beyond the observed points of one frame
        methods["Tuned GP"] = partial(classical.gaussian_process, least_noise=5e-5)
    if family.startswith("tfrd"):
        methods["Regression on the sensors"] = affine(family.removeprefix("tfrd-"))
    models = {
        name: trained(family, name, options.minutes or FAMILIES[family].minutes, options.cache)
        for name in LEARNED
    }
    methods |= {name: partial(in_batches, model) for name, (model, _) in models.items()}
    return methods, {name: budget for name, (_, budget) in models.items()}


def print_table(title: str, cells: dict[str, dict[str, str]]) -> None:
    """`cells[column][row]`."""
    if cells:
        print_row(title, *cells, header=True)
        for row in dict.fromkeys(row for column in cells.values() for row in column):
            print_row(row, *(column.get(row, "-") for column in cells.values()))


def with_error(values: np.ndarray) -> str:
    return f"{values.mean():.3g} ± {values.std(ddof=1) / len(values) ** 0.5:.2g}"


def main(options: argparse.Namespace) -> None:
    from error_maps import draw_error_maps

    errors, heat, times, budgets = {}, {}, {}, {}
    for family in options.only:
        methods, spent = methods_for(family, options)
        if options.train_only:
            continue
        budgets[family] = {
            name: f"{b['minutes']:.1f}; {b['steps'] * FAMILIES[family].batch_size:,}"
            for name, b in spent.items()
        }
        for column, tasks in FAMILIES[family].tests().items():
            for name, method in methods.items():
                method(tasks.take(slice(1)))  # compiles
                start = time.perf_counter()
                predictions = method(tasks)
                times.setdefault(family, {})[name] = (
                    f"{1e3 * (time.perf_counter() - start) / len(predictions):,.2f}"
                )
                if not family.startswith("tfrd"):
                    errors.setdefault(column, {})[name] = with_error(1e4 * tasks.errors(predictions).numpy())
                    continue
                for metric, values in scattered.tfrd_metrics(
                    (predictions - tasks.y_target).numpy(), family.removeprefix("tfrd-")
                ).items():
                    if metric in options.metrics:
                        heat.setdefault(f"{column.split()[1]} {metric}", {})[name] = with_error(values)
        draw_error_maps(family, methods)
    print_table("MSE x 10⁴", errors)
    print_table("TFRD, kelvin", heat)
    print_table("Training: CPU minutes; tasks", budgets)
    print_table("Milliseconds a task", times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    has_ptv = "PTV" in os.environ or "LAGTRI_DATA" in os.environ
    parser.add_argument(
        "--only", nargs="+", choices=FAMILIES, default=[f for f in FAMILIES if has_ptv or f != "ptv"]
    )
    parser.add_argument(
        "--minutes", type=float, help="of CPU time for each model, in place of each set's own"
    )
    parser.add_argument("--metrics", nargs="+", default=["MAE", "MaxAE"], help="also CMAE, M-CAE and BMAE")
    parser.add_argument("--cache", type=Path, default=Path(".models_cache"))
    parser.add_argument("--train-only", action="store_true")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main(parser.parse_args())
