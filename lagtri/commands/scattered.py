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

from .. import scattered
from ..scattered.heat import CASES
from ..scattered.interpolator import Interpolator
from ..scattered.tasks import Source
from ..tables import read_labels
from .console import say
from .rows import beside_inputs, complete_rows, read_rows

_GENERATORS: dict[str, Any] = {"perlin": scattered.perlin, "d10": scattered.d10, "mathit": scattered.mathit}
_GENERATORS |= {f"tfrd-{case}": partial(scattered.tfrd, case=case) for case in CASES}
_TARGETS, _TEST_TASKS = 128, 256


def _fields_of(
    path: Path, x: list[str], y: list[str], field: str | None, decimal: str | None
) -> dict[str, Any]:
    table = complete_rows(path, [*x, *y], decimal).set_axis([*x, *y], axis=1)
    if field is None:
        return {str(path): (table[x], table[y])}
    labels = read_labels(path, field, [*x, *y])[table.index]
    if labels.isna().any():
        raise ValueError(f"{path}: {table.index.name} {labels.index[labels.isna()][0]} has no {field!r}")
    return {f"{label} of {path}": (part[x], part[y]) for label, part in table.groupby(labels, sort=False)}


def sources(
    data: list[Path], x: list[str], y: list[str], field: str | None, decimal: str | None, **cut: Any
) -> tuple[Source, Source]:
    """For training, and for the test. Of fields, every fifth is held out, or else the last.

    `cut` holds options of `from_fields`, or None for each that is not given.
    """
    cut = {name: value for name, value in cut.items() if value is not None}
    is_lone = len(data) == 1 and not (x or y or field)
    if is_lone and (name := str(data[0]).lower()) in _GENERATORS:
        for option in cut:
            raise ValueError(f"--{option} is for fields, and {name} makes its own tasks")
        source = partial(_GENERATORS[name], targets=_TARGETS)
        return source, partial(source, test=True) if name == "mathit" else source
    if x and y:
        fields = {key: each for path in data for key, each in _fields_of(path, x, y, field, decimal).items()}
    elif is_lone and data[0].is_dir():
        fields = {str(number): frame for number, frame in enumerate(scattered.read_ptv(data[0]))}
    else:
        raise ValueError(
            f"give tables with --x and --y, a folder of PTV frames, or one of {', '.join(_GENERATORS)}"
        )
    if len(fields) < 2:
        raise ValueError(
            "a model learns from many fields: give several tables, or --field. For one, use `lagtri fit`"
        )
    held_out = {key: fields.pop(key) for key in list(fields)[4::5] or list(fields)[-1:]}
    train, test = (scattered.from_fields(part, targets=_TARGETS, **cut) for part in (fields, held_out))
    return train, test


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
    out: Path,
    **options: Any,
) -> None:
    tasks = test(_TEST_TASKS, 1)
    torch.manual_seed(options["seed"])
    dims = (tasks.x_obs.shape[2], tasks.y_obs.shape[2])
    given = {k: v for k, v in shape.items() if v is not None}
    if kind == "niert" and "neighbors" in given:
        raise ValueError("NIERT attends to all points: --neighbors is for the other models")
    model = (scattered.NIERT if kind == "niert" else partial(scattered.HINT, kernel=kind == "kernel"))(
        *dims, **given
    )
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
