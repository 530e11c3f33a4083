"""What NIERT and HINT share: checks, users' units, padding, chunks of targets, and the saved file."""

__lazy_modules__ = ["scipy.spatial"]

from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .._columns import by_name, names_of
from .._files import FilePath
from .._inputs import as_array, as_size
from .._model_file import write_model
from .._warn import warn
from ..kernels.ops.hosts import has_kernels, host_of, on_host, through_host
from ..nn.saved import checksum, intact, lost
from ..nn.shared import check_device, check_tensor
from .fields import are_finite, merged
from .neighbours import Neighbours, Search
from .tasks import Tasks, as_matrix

MAX_DIM = 256
_CHUNK_TOKENS = 2**12  # of all tasks together; their activations then stay in the cache
_GPU_CHUNK_TOKENS = 2**17
_KEPT_TOKENS = 2**17  # beyond this many targets, the backward pass computes each chunk again
_SAME_UNITS = 6  # inputs whose ranges are within this factor share a scale, which keeps their distances


class Observed(NamedTuple):
    """In the model's units, with the real points first and zeros for padding."""

    x: Tensor
    y: Tensor
    search: Search


class Interpolator(nn.Module):
    """`model(x_obs [B, n, dx], y_obs [B, n, dy], x_target [B, m, dx]) -> [B, m, dy]`, in the users' units.

    An observed point with NaN or inf is padding, so tasks of different sizes batch together. A target with
    one gives NaN.

    Attributes:
        settings: the arguments that build it again.
        x_names, y_names: the columns that it was trained on, if they had names.
    """

    settings: dict[str, Any]

    def __init__(self, x_dim: int, y_dim: int) -> None:
        super().__init__()
        self.x_dim, self.y_dim = as_size(x_dim, "x_dim", 1, MAX_DIM), as_size(y_dim, "y_dim", 1, MAX_DIM)
        self.x_names, self.y_names = list[str](), list[str]()
        # Centre and scale of each column, as the bits of float64, which no cast of the model can round.
        units = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, x_dim + y_dim)
        self.unit_bits: Tensor
        self.register_buffer("unit_bits", units.view(torch.int64))

    def neighbour_counts(self, n: int) -> list[int]:
        """In each block that attends, for a task of n observed points."""
        raise NotImplementedError

    def _observe(self, observed: Observed, for_loss: bool) -> tuple[Any, list[tuple[Tensor, Tensor]]]:
        """What targets need of the observed points and, for the loss, outputs there with their aims."""
        raise NotImplementedError

    def _answer(self, memory: Any, x: Tensor, neighbours: list[Neighbours]) -> Tensor:
        """Predictions [B, T, dy, k], of which the last counts."""
        raise NotImplementedError

    def _loss(
        self, errors: Tensor, is_target: Tensor, auxiliary: list[Tensor], is_observed: Tensor
    ) -> Tensor:
        """For each task [B], from errors that are 0 on the padding."""
        raise NotImplementedError

    def _zero_at_first(self) -> list[Tensor]:
        """Parameters that start at zero, and that any training changes."""
        raise NotImplementedError

    @property
    def is_trained(self) -> bool:
        """Whether the weights have changed since the model was made."""
        return any(parameter.any() for parameter in self._zero_at_first())

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if not self.unit_bits.is_meta:
            destination[prefix + "unit_checksum"] = checksum(as_array(self.unit_bits))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        key, sum_key = prefix + "unit_bits", prefix + "unit_checksum"
        if key in state and not state[key].is_meta:
            own = np.empty(0) if self.unit_bits.is_meta else as_array(self.unit_bits).view(np.float64)
            units = intact(state, [key], sum_key, [own])
            if units is None or not (units[0][1] > 0).all():
                raise lost(key)
            state[key] = torch.tensor(units[0].view(np.int64), device=state[key].device)
        state.pop(sum_key, None)
        super()._load_from_state_dict(state, prefix, *rest)

    @property
    def has_units(self) -> bool:
        centres, scales = on_host(self.unit_bits).view(torch.float64)
        return bool(centres.any() or (scales != 1).any())

    def fit_units(self, tasks: Tasks) -> Self:
        """Scale positions to about ±1 and values to unit deviation, by some tasks. `train` calls this."""
        x, y = (
            as_array(torch.cat(pair, dim=1).flatten(0, 1)).astype(np.float64)
            for pair in (tasks[::2], tasks[1::2])
        )
        if (x.shape[1], y.shape[1]) != (self.x_dim, self.y_dim):
            raise ValueError(
                f"the tasks have {x.shape[1]} inputs and {y.shape[1]} values, "
                f"but the model {self.x_dim} and {self.y_dim}"
            )
        x, y = (array[np.isfinite(array).all(axis=1)] for array in (x, y))
        halves = np.ptp(x, axis=0) / 2
        halves = np.where(_SAME_UNITS * halves >= halves.max(), halves.max(), halves)
        centres = np.append((x.min(axis=0) + x.max(axis=0)) / 2, y.mean(axis=0))
        scales = np.append(halves, y.std(axis=0))
        units = np.stack([centres, np.where(scales > 1e-12 * np.abs(centres), scales, 1)])
        self.unit_bits.copy_(torch.from_numpy(units).view(torch.int64))
        return self

    def _units(self, of_y: bool) -> Tensor:
        units = on_host(self.unit_bits).view(torch.float64)
        return units[:, self.x_dim :] if of_y else units[:, : self.x_dim]

    def _standard(self, points: Tensor, name: str, tasks: int | None) -> tuple[Tensor, Tensor]:
        """Points [B, k, d] in the model's units with 0 for the padding, and which are real [B, k, 1]."""
        check_tensor(points, name)
        centre, scale = self._units(name.startswith("y"))
        if points.ndim != 3 or points.shape[2] != len(centre) or len(points) != (tasks or len(points)):
            raise ValueError(
                f"{name} must have shape [{tasks or 'tasks'}, points, {len(centre)}], but has "
                f"{tuple(points.shape)}. For a single task, use predict"
            )
        check_device(points, centre, "the model's weights")
        is_real = points.isfinite().all(dim=2, keepdim=True)
        return torch.where(is_real, (points - centre) / scale, 0).to(next(self.parameters()).dtype), is_real

    def _observed(self, x_obs: Tensor, y_obs: Tensor) -> Observed:
        x, has_x = self._standard(x_obs, "x_obs", None)
        y, has_y = self._standard(y_obs, "y_obs", len(x_obs))
        if x.shape[1] != y.shape[1]:
            raise ValueError(f"x_obs has {x.shape[1]:,} points, but y_obs has {y.shape[1]:,}")
        is_real = has_x & has_y
        sizes = is_real.sum(dim=(1, 2)).tolist()
        if not sizes or min(sizes) == 0:
            raise ValueError(
                f"task {sizes.index(0)} has no finite observed point" if sizes else "there is no task"
            )
        if min(sizes) < x.shape[1]:
            order = (~is_real).byte().argsort(dim=1, stable=True)[:, : max(sizes)]
            x, y = ((part * is_real).take_along_dim(order, dim=1) for part in (x, y))
        return Observed(x, y, Search(x, sizes, list(zip(*map(self.neighbour_counts, sizes), strict=True))))

    def _predictions(self, observed: Observed, memory: Any, x: Tensor) -> Tensor:
        answer: Any = partial(self._answer, memory)
        if torch.is_grad_enabled() and x[..., 0].numel() > _KEPT_TOKENS:
            answer = partial(checkpoint, answer, use_reentrant=False)
        size = max(256, (_CHUNK_TOKENS if x.is_cpu else _GPU_CHUNK_TOKENS) // len(x))
        return torch.cat([answer(part, observed.search(part)) for part in x.split(size, dim=1)], dim=1)

    def forward(
        self, x_obs: Tensor, y_obs: Tensor, x_target: Tensor, y_target: Tensor | None = None
    ) -> Tensor:
        """With `y_target` [B, m, dy], the training loss in place of the prediction."""
        if not has_kernels(self.unit_bits):  # the units and the kernel block need float64
            state = {
                name: tensor.cpu() for name, tensor in chain(self.named_parameters(), self.named_buffers())
            }
            on_cpu = partial(torch.func.functional_call, self, state)
            return through_host(on_cpu, self.unit_bits.device, (x_obs, y_obs, x_target, y_target))
        observed = self._observed(x_obs, y_obs)
        if y_target is None and not (self.training and torch.is_grad_enabled()) and not self.is_trained:
            warn(f"this {type(self).__name__} is not trained, so its predictions mean nothing")
        x, is_target = self._standard(x_target, "x_target", len(x_obs))
        memory, pairs = self._observe(observed, y_target is not None)
        predictions = self._predictions(observed, memory, x)
        if y_target is None:
            centre, scale = self._units(True)
            return torch.where(is_target, predictions[..., -1] * scale + centre, torch.nan).to(y_obs.dtype)
        y, has_y = self._standard(y_target, "y_target", len(x_obs))
        if y.shape[1] != x.shape[1]:
            raise ValueError(f"x_target has {x.shape[1]:,} points, but y_target has {y.shape[1]:,}")
        is_target, is_real = is_target & has_y, observed.search.is_real
        is_observed = (
            torch.ones_like(observed.x[..., :1], dtype=torch.bool) if is_real is None else is_real[..., None]
        )
        errors = (predictions - y[..., None]) * is_target[..., None]
        return self._loss(
            errors, is_target, [(out - aim) * is_observed for out, aim in pairs], is_observed
        ).mean()

    @torch.no_grad()
    def predict(self, x_obs: Any, y_obs: Any, x_target: Any) -> np.ndarray:
        """One task, on arrays: [n, dx], [n, dy] and [m, dx] give [m, dy], or [m] for y_obs of shape [n].

        Observed points with NaN or inf are left out with a warning, and those at one position are averaged.
        """
        x_names = self.x_names or names_of(x_obs)
        x, targets = (
            as_matrix(by_name(data, x_names, name), name).numpy()
            for data, name in ((x_obs, "x_obs"), (x_target, "x_target"))
        )
        y = as_matrix(by_name(y_obs, self.y_names, "y_obs"), "y_obs").numpy()
        if (len(y), x.shape[1], y.shape[1], targets.shape[1]) != (len(x), self.x_dim, self.y_dim, self.x_dim):
            raise ValueError(
                f"x_obs, y_obs and x_target must have shapes [n, {self.x_dim}], [n, {self.y_dim}] and "
                f"[m, {self.x_dim}], but have {x.shape}, {y.shape} and {targets.shape}"
            )
        if not self.is_trained:
            raise ValueError(
                f"this {type(self).__name__} is not trained: use scattered.train, or lagtri.load"
            )
        is_real = are_finite(x, y)
        if not is_real.any():
            raise ValueError("there is no finite observed point")
        if not is_real.all():
            warn(
                f"left out {(~is_real).sum():,} of {len(x):,} observed points that have NaN or inf",
            )
        (x, y), (centre, scale) = merged(x, y), self._units(False).cpu().numpy()
        if 2 * len(x) <= is_real.sum():
            warn(
                f"averaged {is_real.sum():,} observed points at {len(x):,} positions: are they of one field?",
            )
        for name, points in (("x_obs", x), ("x_target", targets)):
            if (reach := np.abs((points - centre) / scale).max(initial=0, where=np.isfinite(points))) > 2:
                warn(f"{name} reaches {reach:.3g} times as far as training did: check its units")
        # Neighbours that are close in memory make the attention's reads hit the cache.
        own, theirs = (_along_a_curve((points - centre) / scale) for points in (x, targets))
        out = self(
            *(
                torch.from_numpy(part)[None].to(host_of(self.unit_bits.device))
                for part in (x[own], y[own], targets[theirs])
            )
        )
        result = as_array(out[0])[theirs.argsort()]
        return result[:, 0] if np.ndim(y_obs) == 1 else result

    def save(self, path: FilePath) -> None:
        """Write the model to one file, atomically. `lagtri.load` reads it."""
        write_model(path, *self._contents())

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any]]:
        description = {
            "model": type(self).__name__,
            "settings": self.settings,
            "x": self.x_names,
            "y": self.y_names,
        }
        return description, {name: as_array(tensor) for name, tensor in self.state_dict().items()}


def _along_a_curve(points: np.ndarray) -> np.ndarray:
    """An order of points [k, d] in which near ones mostly follow each other."""
    if len(points) < 4096:
        return np.arange(len(points))

    return KDTree(np.nan_to_num(points, posinf=0, neginf=0), balanced_tree=False).indices
