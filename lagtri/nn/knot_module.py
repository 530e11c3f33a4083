"""A module whose knots travel with it, and can be learned."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .._inputs import as_array, as_floats, as_size
from ..kernels.ops.hosts import has_kernels, host_of, on_host
from ..kernels.ops.register import untraced
from ..kernels.queries import Outside, hat_rule_for
from .first_knots import FirstRows, enlist, knots_for
from .knots import in_precision, quantiles, spread_apart, stretched
from .reach import is_looking, look_at
from .saved import GeometryModule, as_bits, lost, resize
from .shared import as_rows, check_device, check_tensor, is_distributed

MAX_FEATURES, MAX_NODES = 2**17, 2**20


def _on(knots: Tensor, device: torch.device) -> Tensor:
    """Knots in float64 stay on the CPU if the device has no such type."""
    return knots.to(host_of(device) if knots.dtype == torch.float64 else device)


class KnotModule(GeometryModule):
    """Knots follow `.to()`, are part of the `state_dict`, and keep the precision that they need.

    They are the buffer `knots` or, if learned, `start_knots` moved by the parameter `knot_stretch`.
    """

    knot_stretch: nn.Parameter | None
    knots_are_set: Tensor  # a buffer, so that it reaches other ranks and checkpoints
    _is_placing, _first_rows = False, FirstRows()

    def __init__(
        self,
        in_features: int,
        n_nodes: int,
        outside: Outside,
        learn_knots: bool,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        hat_rule_for(outside)
        self.outside, self.learn_knots = outside, bool(learn_knots)
        self.in_features = as_size(in_features, "in_features", 1, MAX_FEATURES)
        self.n_nodes = self._as_node_count(n_nodes)
        self._key = "start_knots" if learn_knots else "knots"
        dtype = dtype or torch.get_default_dtype()
        device = torch.get_default_device() if device is None else device
        self._buffers[self._key] = _on(self._even_knots(dtype), torch.device(device))
        self.register_buffer("knots_are_set", torch.zeros((), dtype=torch.int64, device=device))
        self._start_placing()
        self.register_parameter("knot_stretch", None)
        if learn_knots:
            dtype = torch.promote_types(dtype, torch.float32)
            self.knot_stretch = nn.Parameter(
                torch.zeros(in_features, n_nodes - 1, device=device, dtype=dtype)
            )

    def _start_placing(self) -> None:
        self._is_placing, self._first_rows = True, FirstRows()
        enlist(self)

    def _is_learning(self) -> bool:
        return self.training

    def _stop_placing(self) -> None:
        self._is_placing, self._first_rows = False, FirstRows()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._buffers.setdefault("knots_are_set", self._stored.new_ones((), dtype=torch.int64))
        enlist(self)

    def _as_node_count(self, n_nodes: int) -> int:
        return as_size(n_nodes, "n_nodes", 2, min(MAX_NODES, 2**30 // self.in_features))

    def _even_knots(self, dtype: torch.dtype) -> Tensor:
        even = torch.linspace(0, 1, self.n_nodes, dtype=torch.float64, device="cpu")
        return in_precision(even[None], dtype).repeat(self.in_features, 1)

    @property
    def _stored(self) -> Tensor:
        return self._buffers[self._key]  # type: ignore[return-value]

    @property
    def knots(self) -> Tensor:
        """[F, n], strictly increasing along each row; differentiable if they are learned."""
        return self._stretched(self._stored).to(self._stored.device)

    def _stretched(self, start: Tensor) -> Tensor:
        return stretched(start, self.knot_stretch).to(start.dtype) if self.learn_knots else start  # type: ignore[arg-type]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "knots" and isinstance(value, nn.Parameter):
            raise TypeError("an optimiser would reorder the knots: pass learn_knots=True to train them")
        if name == "knots" and value is not self._stored:
            # A tensor brings its device along, as `load_state_dict(assign=True)` expects.
            if isinstance(value, Tensor) and value.device != self._stored.device:
                self._buffers[self._key] = torch.empty_like(self._stored, device=value.device)
            self.set_knots(value)
        else:
            super().__setattr__(name, value)

    def set_knots(self, knots: ArrayLike | Tensor) -> Self:
        """Take increasing knots [F, n], or [n] for all features. The weights stay as they are."""
        self._take_knots(knots)
        self._stop_placing()
        KnotModule.reset_parameters(self)
        return self

    def _take_knots(self, knots: ArrayLike | Tensor) -> None:
        given, shape = torch.tensor(as_floats(knots, "knots"), device="cpu"), (self.in_features, self.n_nodes)
        if given.shape not in (shape, shape[1:]):
            raise ValueError(f"knots must have shape {shape} or {shape[1:]}, but have {tuple(given.shape)}")
        old = self._stored
        if old.is_meta:
            raise ValueError("a module on the meta device holds no knots: call to_empty() first")
        new = in_precision(given.expand(shape), old.dtype)
        with untraced():
            # In place where possible, since captured graphs hold the tensor.
            self._buffers[self._key] = (
                old.copy_(new) if new.dtype == old.dtype else _on(new.clone().contiguous(), old.device)
            )
            self._buffers["knots_are_set"] = old.new_ones((), dtype=torch.int64)

    def fit_knots(self, x: ArrayLike | Tensor) -> Self:
        """Put each feature's knots at the quantiles of its finite values in x [..., F]."""
        data = as_array(x)
        data = data if data.dtype.kind == "f" else as_floats(x, "x")
        self._check_shape(data.shape)
        knots = np.empty((self.in_features, self.n_nodes))
        for feature in range(self.in_features):
            column = data[..., feature].flatten()
            if not (finite := np.isfinite(column)).any():
                raise ValueError(f"feature {feature} of x has no finite value to place knots by")
            knots[feature] = quantiles(column[finite], self.n_nodes)
        return self.set_knots(spread_apart(knots))

    def reset_parameters(self) -> None:
        if self.knot_stretch is not None:
            nn.init.zeros_(self.knot_stretch)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) == 0 or shape[-1] != self.in_features:
            hint = ". For one feature, pass x[..., None]" if self.in_features == 1 else ""
            raise ValueError(f"x must have shape [..., {self.in_features}], but has {tuple(shape)}{hint}")

    def _operands(self, x: Tensor, exact: bool = False, is_new: bool = True) -> tuple[Tensor, Tensor, int]:
        """Rows [q, F] and knots of one dtype, float64 if either has it or if `exact`; and the rule."""
        check_tensor(x, "x")
        self._check_shape(x.shape)
        knots = self._stored
        if knots.shape != (self.in_features, self.n_nodes):
            raise ValueError(
                f"knots must have shape {(self.in_features, self.n_nodes)}, but have {tuple(knots.shape)}"
            )
        check_device(x, knots, "the knots")
        rows = as_rows(x, self.in_features)
        if is_new and self._is_placing and self.outside == "nearest" and self._is_learning():
            knots = knots_for(self, rows)
        elif is_new and is_looking(self, rows, in_any_mode=self._is_placing and not self._first_rows.count):
            ends = on_host(knots)
            look_at(self, on_host(rows), ends[:, 0], ends[:, -1], "knots: place them with fit_knots(x)")
        # DistributedDataParallel rewrites the buffer in a second forward pass, which autograd would refuse.
        knots = self._stretched(knots.clone() if is_distributed() else knots)
        rows, knots = on_host(rows), on_host(knots)
        dtype = torch.float64 if exact or torch.float64 in (x.dtype, knots.dtype) else torch.float32
        return (
            rows if x.dtype == dtype else rows.to(dtype),
            knots if knots.dtype == dtype else knots.to(dtype),
            hat_rule_for(self.outside),
        )

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        knots, flag = self._stored, self.knots_are_set

        def keeping_geometry(tensor: Tensor) -> Tensor:
            if tensor is knots and knots.dtype == torch.float64 and not has_kernels(fn(flag)):
                return knots.cpu()
            result = fn(tensor)
            if tensor is flag:
                return result.new_zeros((), dtype=flag.dtype) if flag.is_meta else flag.to(result.device)
            if tensor is knots and result is not knots and not result.is_meta:  # `to_empty` keeps them too
                kept = self._even_knots(result.dtype) if knots.is_meta else in_precision(knots, result.dtype)
                return _on(kept, result.device)
            return tensor.to(result.device) if tensor is knots and result.itemsize < 4 else result

        return super()._apply(keeping_geometry, recurse)

    def _precise(self) -> nn.Parameter | None:
        return self.knot_stretch

    def _geometry_state(self) -> dict[str, Tensor]:
        return {"knot_bits": as_bits(self._stored)}

    def _load_geometry(self, state: dict[str, Any], prefix: str, missing: list[str]) -> None:
        fixed, start, stretch, bits = (
            prefix + name for name in ("knots", "start_knots", "knot_stretch", "knot_bits")
        )
        key = next((key for key in (fixed, start) if key in state), None)
        exact, flag = state.pop(bits, None), prefix + "knots_are_set"
        # A state without the flag may have been trained on its knots, whatever they are.
        state[flag] = (
            state.get(flag, state[key].new_ones(()) if key else self.knots_are_set).reshape(()).ne(0).long()
        )
        if key is not None and not state[key].is_meta:
            knots = state.pop(key)
            device = knots.device
            # The bits count only if the knots are those bits, rounded by a cast of the checkpoint.
            if exact is not None and exact.dtype == torch.int64:
                precise = exact.to(host_of(knots.device)).view(torch.float64)
                knots = precise if torch.equal(precise.to(knots.dtype), on_host(knots)) else knots
            elif exact is not None and knots.itemsize < 4:
                raise lost(bits)
            # Fixed knots are a start for learned ones, and learned ones become fixed where they are.
            if self.knot_stretch is not None:
                saved = state.get(stretch, self.knot_stretch.new_zeros(knots[..., 1:].shape, device=device))
                state[stretch] = saved.to(self.knot_stretch.dtype)
            elif stretch in state:
                moved = as_floats(stretched(knots, state.pop(stretch)), "knots")
                knots = torch.from_numpy(spread_apart(moved))
            state[prefix + self._key] = _on(self._adopt(knots, state, prefix), device)
            if state[flag].is_meta or not state[flag]:
                self._start_placing()
            else:
                self._stop_placing()

    def _adopt(self, saved: Tensor, state: dict[str, Any], prefix: str) -> Tensor:
        """Make room for saved knots, which may be more, fewer or more precise. Returns them, checked."""
        if saved.ndim != 2 or len(saved) != self.in_features:
            raise ValueError(
                f"the saved knots have shape {tuple(saved.shape)}, but this has {self.in_features} features"
            )
        n_nodes, old = self._as_node_count(saved.shape[1]), self._stored
        knots = in_precision(saved, old.dtype)
        if n_nodes != self.n_nodes:
            more = n_nodes - self.n_nodes
            resize(self, state, prefix, lambda _, shape: (shape[0], shape[1] + more, *shape[2:]))
            self.n_nodes = n_nodes
        if (knots.shape, knots.dtype) != (old.shape, old.dtype):
            with untraced():
                self._buffers[self._key] = _on(torch.empty_like(knots), old.device)
        return knots

    def extra_repr(self) -> str:
        text = f"in_features={self.in_features}, n_nodes={self.n_nodes}, outside={self.outside!r}"
        return text + ", learn_knots=True" * self.learn_knots
