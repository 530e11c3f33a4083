"""Tasks that are cut from fields: the user's own, or the published PTV frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._columns import by_name, names_of
from .._files import FilePath
from .._inputs import Floats, as_floats, as_size
from .._rows import number_rows
from .tasks import Source, Tasks, as_matrix

Field = tuple[Floats, Floats]
_PTV_OBSERVED = 512


def are_finite(x: Floats, y: Floats) -> Any:
    return np.isfinite(x).all(axis=1) & np.isfinite(y).all(axis=1)


def merged(x: Floats, y: Floats) -> Field:
    """The finite points of x [k, dx] and y [k, dy], with the mean value where several share a position."""
    is_real = are_finite(x, y)
    if not is_real.any():
        return x[:0], y[:0]
    number, first = number_rows(x[is_real])
    sums = np.column_stack([np.bincount(number, column) for column in y[is_real].T])
    return x[is_real][first], sums / np.bincount(number)[:, None]


def from_fields(
    fields: Sequence[tuple[Any, Any]] | Mapping[Any, tuple[Any, Any]],
    observed: int | tuple[int, int] = 64,
    targets: int = 192,
    *,
    noise: ArrayLike = 0.0,
) -> Source:
    """A source of tasks, each from random points of a random field.

    Points with NaN or inf are left out. Those at one position are averaged, so no target is observed.

    Args:
        fields: each field's positions [k, dx] and values [k, dy]; k may differ. A dict's keys name them in
            errors. DataFrames go by their columns' names, which `train` passes on to the model.
        observed: the observed points of a task, or the least and the most. Up to 80% of a field is.
        targets: the most targets of a task.
        noise: the standard deviation, a number or [dy], of noise to add to the observed values. It prepares a
            model that learns from clean fields for real sensors.
    """
    low, high = (as_size(size, "observed", 1, 2**24) for size in np.broadcast_to(observed, 2))
    most, clean = as_size(targets, "targets", 1, 2**24), list[Field]()
    if low > high:
        raise ValueError(f"observed must be a number or (least, most), not {observed}")
    if not len(fields):
        raise ValueError("there is no field")
    labelled = fields if isinstance(fields, Mapping) else dict(enumerate(fields))
    names = [names_of(part) for part in next(iter(labelled.values()))]
    for number, field in labelled.items():
        what = f"field {number}"
        x, y = (as_matrix(by_name(*pair, what), what).numpy() for pair in zip(field, names, strict=True))
        if len(x) != len(y) or (
            clean and (x.shape[1], y.shape[1]) != tuple(part.shape[1] for part in clean[0])
        ):
            raise ValueError(
                f"field {number} has shapes {x.shape} and {y.shape}: rows or columns do not match"
            )
        clean.append(merged(x, y))
        if len(clean[-1][0]) < 2:
            raise ValueError(
                f"field {number} has {len(clean[-1][0])} different finite points, but a task needs 2"
            )

    deviation = as_floats(noise, "noise")
    if deviation.shape not in ((), (1,), clean[0][1].shape[1:]) or not (deviation >= 0).all():
        raise ValueError(f"noise must be one number from 0 up, or one for each value, not {noise!r}")

    def source(count: int, seed: int = 0) -> Tasks:
        rng, tasks = np.random.default_rng(seed), []
        for x, y in (clean[number] for number in rng.integers(len(clean), size=count)):
            size = min(int(rng.integers(low, high + 1)), max(1, 4 * len(x) // 5))
            seen, wanted = np.split(rng.choice(len(x), min(size + most, len(x)), replace=False), [size])
            readings = rng.normal(y[seen], deviation) if deviation.any() else y[seen]
            tasks.append((x[seen], readings, x[wanted], y[wanted]))
        return Tasks.of(tasks)

    vars(source).update(names=names)
    return source


def ptv_field(start: Floats, shift: Floats) -> Field:
    """Positions and velocities [k, 2] in the paper's units, from those in pixels."""
    return (start - (250, 350)) / 350, shift / 20


def read_ptv(path: FilePath) -> list[Field]:
    """The published PTV frames: one .npy file [particle, start or end, x or y], or a folder of them."""
    files = [Path(path)]
    if files[0].is_dir():  # by the number in the name
        files = sorted(files[0].glob("[!.]*.[nN][pP][yY]"), key=lambda file: (len(file.name), file.name))
    if not files:
        raise ValueError(f"{path} holds no .npy file")
    fields = []
    for file in files:
        try:
            tracks = np.lib.format.open_memmap(file, "r")
        except ValueError as error:
            raise ValueError(f"{file} is damaged or is no NumPy array: {error}") from None
        if tracks.shape[1:] != (2, 2) or tracks.dtype.kind not in "fiu" or not len(tracks):
            raise ValueError(f"{file} must hold numbers of shape [particles, 2, 2], but has {tracks.shape}")
        start, end = np.array(tracks, np.float64).swapaxes(0, 1)
        fields.append(ptv_field(start, end - start))
    return fields


def ptv_tasks(fields: Sequence[Field]) -> Tasks:
    """The paper's task for each frame: 512 particles are observed. Repeats stay, as they do there."""
    tasks = []
    for x, y in fields:
        seen, wanted = np.split(
            np.random.default_rng(int(abs(1000 * (350 * x[0, 0] + 250)))).permutation(len(x)), [_PTV_OBSERVED]
        )
        tasks.append((x[seen], y[seen], x[wanted], y[wanted]))
    return Tasks.of(tasks)
