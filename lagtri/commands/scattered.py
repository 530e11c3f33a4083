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
from .._dates import check_same_kinds, in_days
from ..scattered.heat import CASES
from ..scattered.interpolator import Interpolator
from ..scattered.tasks import Source
from ..tables import Spelling, Table
from ..tables.cells import MISSING
from ..tables.names import rejoined
from .console import say
from .rows import complete_rows, write_predictions

_GENERATORS: dict[str, Any] = {"perlin": scattered.perlin, "d10": scattered.d10, "mathit": scattered.mathit}
_GENERATORS |= {f"tfrd-{case}": partial(scattered.tfrd, case=case) for case in CASES}
_TARGETS, _TEST_TASKS = 128, 256


def _fields_of(
    path: Path, x: list[str], y: list[str], field: str | None, spelling: Spelling
) -> dict[str, Any]:
    table = Table(path, [*x, *y, *filter(None, [field])], spelling)
    # The names are those of the options, so that files may spell them differently.
    places, values = (
        part.set_axis(rejoined(names, table.names), axis=1)
        for part, names in zip(complete_rows(table, x, y), (x, y), strict=True)
    )
    places = in_days(places)[0]
    if field is None:
        return {str(path): (places, values)}
    labels = table.as_written([field]).iloc[:, 0][places.index].astype("str").str.strip()
    if (is_blank := labels.isna() | labels.str.lower().isin(MISSING)).any():
        raise ValueError(f"{path}: {labels.index.name} {labels.index[is_blank][0]} has no {field!r}")
    return {
        f"{label} of {path}": (part, values.loc[part.index])
        for label, part in places.groupby(labels, sort=False)
    }


def sources(
    data: list[Path], x: list[str], y: list[str], field: str | None, spelling: Spelling, **cut: Any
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
        fields = {key: each for path in data for key, each in _fields_of(path, x, y, field, spelling).items()}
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


def interpolate(
    model: Any, observed: Path, targets: Path, x: list[str], y: list[str], spelling: Spelling, out: Path
) -> None:
    if not isinstance(model, Interpolator):
        raise ValueError(f"the model is a {type(model).__name__}, not one from `lagtri train`")
    x, y = x or model.x_names, y or model.y_names
    advice = f"name the model's {model.x_dim} inputs with --x, and its {model.y_dim} values with --y"
    if not (x and y):
        raise ValueError(advice)
    places, values = complete_rows(Table(observed, [*x, *y], spelling), x, y)
    if (places.shape[1], values.shape[1]) != (model.x_dim, model.y_dim):
        raise ValueError(advice)
    table = Table(targets, list(places), spelling, every_row=True)
    wanted = table.read(list(places))
    (x_obs, kinds), (x_target, target_kinds) = in_days(places), in_days(wanted)
    check_same_kinds(kinds, target_kinds, wanted, "the observed table")
    predicted = model.predict(x_obs.to_numpy(), values.to_numpy(), x_target.to_numpy())
    write_predictions(
        out, table, wanted, pd.DataFrame(predicted, wanted.index, [f"{name}_predicted" for name in values])
    )
