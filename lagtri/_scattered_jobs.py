"""The work of `lagtri train` and `lagtri interpolate`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import distributed

from . import scattered
from ._console import say
from ._table_jobs import beside_inputs, complete_rows, read_rows
from .scattered.heat import CASES
from .scattered.interpolator import Interpolator
from .scattered.tasks import Source

_GENERATORS: dict[str, Any] = {"perlin": scattered.perlin, "d10": scattered.d10, "mathit": scattered.mathit}
_GENERATORS |= {f"tfrd-{case}": partial(scattered.tfrd, case=case) for case in CASES}
_TARGETS, _TEST_TASKS = 128, 256


def sources(
    data: list[Path], x: list[str], y: list[str], field: str | None, observed: int, decimal: str | None
) -> tuple[Source, Source]:
    """For training, and for the test. Of fields, every fifth is held out, or else the last."""
    if not x and not y and len(data) == 1 and (name := str(data[0]).lower()) in _GENERATORS:
        source = partial(_GENERATORS[name], targets=_TARGETS)
        return source, partial(source, test=True) if name == "mathit" else source
    if x and y:
        tables = [complete_rows(path, [*x, *y, *filter(None, [field])], decimal) for path in data]
        groups = [
            part
            for table in tables
            for _, part in (table.groupby(table.iloc[:, -1]) if field else [(0, table)])
        ]
        fields: list[Any] = [
            (part.iloc[:, : len(x)], part.iloc[:, len(x) : len(x) + len(y)]) for part in groups
        ]
    elif not x and not y and len(data) == 1 and data[0].is_dir():
        fields = scattered.read_ptv(data[0])
    else:
        raise ValueError(
            f"give tables with --x and --y, a folder of PTV frames, or one of {', '.join(_GENERATORS)}"
        )
    if len(fields) < 2:
        raise ValueError(
            "a model learns from many fields: give several tables, or --field. For one, use `lagtri fit`"
        )
    scattered.from_fields(fields, observed)  # so that a fault names a field by its number among all
    held_out = fields[4::5] or fields[-1:]
    training = [each for number, each in enumerate(fields) if number % 5 != 4][: len(fields) - len(held_out)]
    return scattered.from_fields(training, observed, _TARGETS), scattered.from_fields(
        held_out, observed, _TARGETS
    )


@contextmanager
def _ranks() -> Iterator[torch.device]:
    """This process' device. Under torchrun it also joins the others."""
    has_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if has_gpu else "cpu")
    if has_gpu:
        torch.cuda.set_device(device)
    if is_launched := distributed.is_torchelastic_launched():
        distributed.init_process_group()
    try:
        yield device
    finally:
        if is_launched:
            distributed.destroy_process_group()


def train_and_report(
    source: Source,
    test: Source,
    kind: str,
    shape: dict[str, Any],
    names: tuple[list[str], list[str]],
    out: Path,
    **options: Any,
) -> None:
    tasks = test(_TEST_TASKS, 1)
    torch.manual_seed(options["seed"])
    dims, given = (
        (tasks.x_obs.shape[2], tasks.y_obs.shape[2]),
        {k: v for k, v in shape.items() if v is not None},
    )
    if kind == "niert" and "neighbors" in given:
        raise ValueError("NIERT attends to all points: --neighbors is for the other models")
    model = (scattered.NIERT if kind == "niert" else partial(scattered.HINT, kernel=kind == "kernel"))(
        *dims, **given
    )
    model.x_names, model.y_names = names
    with _ranks() as device:
        scattered.train(model.to(device), source, verbose=True, **options)
        if distributed.is_initialized() and distributed.get_rank():
            return
    model.save(out)
    errors = scattered.errors(model, tasks)
    say(f"mean squared error on {len(errors)} held-out tasks: {errors.mean():.3g}")
    say(f"wrote {out}")


def interpolated(
    model: Any, observed: Path, targets: Path, x: list[str], y: list[str], decimal: str | None
) -> pd.DataFrame:
    if not isinstance(model, Interpolator):
        raise ValueError(f"the model is a {type(model).__name__}, not one from `lagtri train`")
    x, y = x or model.x_names, y or model.y_names
    if (len(x), len(y)) != (model.x_dim, model.y_dim):
        raise ValueError(
            f"name the model's {model.x_dim} inputs with --x, and its {model.y_dim} values with --y"
        )
    known, wanted = complete_rows(observed, [*x, *y], decimal), read_rows(targets, x, decimal, every_row=True)
    values = model.predict(known.to_numpy()[:, : len(x)], known.to_numpy()[:, len(x) :], wanted.to_numpy())
    return beside_inputs(wanted, values, [f"{name}_predicted" for name in known.columns[len(x) :]])
