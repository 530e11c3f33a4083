"""Train an interpolator on a source of tasks."""

import math
import signal
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from .._files import FilePath
from .._inputs import Floats, as_array, as_size
from .._model_file import read_model, write_model
from .._progress import progress
from ..kernels.ops.hosts import host_of
from ..nn.shared import is_distributed
from .interpolator import Interpolator
from .tasks import Source, Tasks

_WARM_UP = 0.05  # of the steps
_SAVE_SECONDS = 60
_UNIT_TASKS = 64


def train(
    model: Interpolator,
    source: Source,
    steps: int,
    *,
    batch_size: int = 32,
    learning_rate: float = 2e-3,
    clip: float = 1.0,
    seed: int = 0,
    checkpoint: FilePath | None = None,
    verbose: bool = False,
) -> Floats:
    """Train in place with Adam, whose rate rises and then falls to zero. Returns each step's loss.

    A model that has no units yet gets them from the source. If `torch.distributed` is set up, every rank
    takes its share of each batch.

    Args:
        source: `source(count, seed)` gives that many `Tasks`. Training uses only seeds of 2^32 and above.
        batch_size: tasks in a step, over all ranks.
        clip: the largest norm of the gradient.
        checkpoint: a file that is written every minute, on Ctrl-C and at the end. If it exists, training goes
            on from it exactly as if it had never stopped. `lagtri.load` reads the model from it.
    """
    rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if is_distributed() else (0, 1)
    steps, batch_size = as_size(steps, "steps", 1, 2**31), as_size(batch_size, "batch_size", ranks, 2**20)
    if not (0 < learning_rate < math.inf and clip > 0):
        raise ValueError(f"learning_rate and clip must be positive, not {learning_rate} and {clip}")
    first_seed, device = (as_size(seed, "seed", 0, 2**30) + 1) << 32, model.unit_bits.device
    if not callable(source):
        raise TypeError("source must be a function of (count, seed), such as from_fields(fields) gives")
    sample = source(_UNIT_TASKS, first_seed + 2**32 - 1)
    if not model.has_units:
        model.fit_units(sample)
    names: Any = getattr(source, "names", ([], []))
    model.x_names, model.y_names = model.x_names or names[0], model.y_names or names[1]
    if names[0] not in ([], model.x_names) or names[1] not in ([], model.y_names):
        raise ValueError(
            f"the fields have the columns {names}, but the model {[model.x_names, model.y_names]}"
        )
    plan: dict[str, Any] = {
        "steps": steps,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "clip": clip,
        "seed": seed,
    }
    plan["tasks"] = _fingerprint(sample)
    optimiser = torch.optim.Adam(model.parameters(), learning_rate, betas=(0.9, 0.99), fused=True)
    losses = _resume(model, optimiser, plan, checkpoint) if checkpoint and Path(checkpoint).exists() else []
    network = DistributedDataParallel(model) if ranks > 1 else model

    def save() -> float:
        if checkpoint and rank == 0:
            _save(model, optimiser, plan, losses, checkpoint)
        return time.monotonic()

    saved = save()  # a path that cannot be written fails now
    with progress(verbose and rank == 0) as report, _Interrupts() as interrupts:
        for step in range(len(losses), steps):
            tasks = source(batch_size, first_seed + step).take(slice(rank, None, ranks)).to(host_of(device))
            optimiser.param_groups[0]["lr"] = learning_rate * min(
                (step + 1) / (_WARM_UP * steps), 1, 1.5 * (1 - step / steps)
            )
            optimiser.zero_grad()
            (loss := network(*tasks)).mul(len(tasks.x_obs) * ranks / batch_size).backward()
            if not torch.nn.utils.clip_grad_norm_(model.parameters(), clip).isfinite():
                raise ValueError(f"training diverged at step {step + 1:,}: lower the learning_rate")
            optimiser.step()
            losses.append(loss.item())
            report((step + 1) / steps, f"loss {np.mean(losses[-50:]):.3g}")
            if interrupts.came or time.monotonic() - saved > _SAVE_SECONDS or step + 1 == steps:
                saved = save()
            if interrupts.came:
                raise KeyboardInterrupt
    return np.array(losses)


def _fingerprint(tasks: Tasks) -> str:
    """It tells other data apart, but not the last bits that another machine rounds otherwise."""
    numbers = torch.cat([part.double().nan_to_num(0, 0, 0).flatten() for part in tasks]).cpu()
    return f"{numbers @ torch.arange(len(numbers), device='cpu').double().sin():.6g}"


class _Interrupts:
    """Holds Ctrl-C back until a step is whole. A second one goes through."""

    def __init__(self) -> None:
        self.came = False
        self._before: Any = None

    def __enter__(self) -> "_Interrupts":
        if threading.current_thread() is threading.main_thread():
            self._before = signal.signal(signal.SIGINT, self._note)
        return self

    def _note(self, *_: Any) -> None:
        if self.came:
            raise KeyboardInterrupt
        self.came = True

    def __exit__(self, *_: Any) -> None:
        if self._before is not None:
            signal.signal(signal.SIGINT, self._before)


def _save(
    model: Interpolator, optimiser: Any, plan: dict[str, Any], losses: list[float], path: FilePath
) -> None:
    description, arrays = model._contents()
    for number, moments in optimiser.state_dict()["state"].items():
        arrays |= {f"adam/{number}/{name}": as_array(tensor) for name, tensor in moments.items()}
    write_model(path, description | {"training": plan}, arrays | {"losses": np.array(losses)})


def _resume(model: Interpolator, optimiser: Any, plan: dict[str, Any], path: FilePath) -> list[float]:
    description, arrays = read_model(path)
    if "training" not in description:
        raise ValueError(f"{path} is a saved model and no checkpoint, and would be overwritten")
    if not len(arrays["losses"]):  # a run that failed at once
        return []
    theirs = {"model": description["model"], **description["settings"], **description["training"]}
    for name, value in {"model": type(model).__name__, **model.settings, **plan}.items():
        if theirs.get(name) != value:
            detail = "" if name == "tasks" else f" ({theirs.get(name)}, not {value})"
            raise ValueError(
                f"{path} is from a run with other {name}{detail}: match it, or name another file"
            )
    model.load_state_dict({name: torch.tensor(arrays[name]) for name in model.state_dict() if name in arrays})
    state: dict[int, dict[str, Any]] = {}
    for key in filter(lambda key: key.startswith("adam/"), arrays):
        _, number, name = key.split("/")
        moment = torch.tensor(arrays[key])
        state.setdefault(int(number), {})[name] = moment.reshape(()) if name == "step" else moment
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return arrays["losses"].tolist()


@torch.no_grad()
def errors(model: Interpolator, tasks: Tasks, batch_size: int = 64) -> Floats:
    """The mean squared error [B] over each task's targets, in the users' units."""
    parts = (
        tasks.take(slice(first, first + batch_size)).to(model.unit_bits.device)
        for first in range(0, len(tasks.x_obs), batch_size)
    )
    return as_array(torch.cat([part.errors(model(*part[:3])) for part in parts]))
