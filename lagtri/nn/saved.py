"""Geometry in a `state_dict`, where tools cast and average whatever they find."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._inputs import Floats
from ..kernels.ops.hosts import on_host
from ..kernels.ops.register import untraced

_MOST_AVERAGED = 64  # checkpoints


class GeometryModule(nn.Module):
    """A module with nodes or knots, which join its `state_dict` and are spared by casts to half precision."""

    def _geometry_state(self) -> dict[str, Tensor]:
        raise NotImplementedError

    def _load_geometry(self, state: dict[str, Any], prefix: str, missing: list[str]) -> None:
        """Take those entries out of the state, and make the module and the other entries fit each other."""
        raise NotImplementedError

    def _after_loading(self) -> None:
        pass

    def _precise(self) -> nn.Parameter | None:
        """The parameter that moves the geometry, if there is one."""
        raise NotImplementedError

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        geometry = self._geometry_state()
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination.update({prefix + name: entry for name, entry in geometry.items()})

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing: list[str], *rest: Any
    ) -> None:
        self._load_geometry(state, prefix, missing)
        super()._load_from_state_dict(state, prefix, metadata, strict, missing, *rest)
        self._after_loading()

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        precise = self._precise()

        def keeping_precision(tensor: Tensor) -> Tensor:
            result = fn(tensor)
            is_geometry = precise is not None and (tensor is precise or tensor is precise.grad)
            return tensor.to(result.device) if is_geometry and result.itemsize < 4 else result

        return super()._apply(keeping_precision, recurse)


def as_bits(points: Floats | Tensor) -> Tensor:
    """As integers, coordinates survive code that casts a checkpoint's floats to half."""
    copy = (
        on_host(points.detach()).clone() if isinstance(points, Tensor) else torch.tensor(points, device="cpu")
    )
    return copy.double().view(torch.int64)


def checksum(*arrays: np.ndarray) -> Tensor:
    """Four numbers under 256, which come through any cast, and any average of equal ones."""
    total = 0
    for array in arrays:
        total = zlib.crc32(np.ascontiguousarray(array), total)
    return torch.tensor(list(total.to_bytes(4)), device="cpu")


def intact(
    state: dict[str, Any], keys: list[str], sum_key: str, own: list[np.ndarray]
) -> list[np.ndarray] | None:
    """The 64-bit arrays that were saved under the keys, in the dtypes of the module's `own`; None if lost.

    Averaging overflows them. If the checksum shows that they were the module's own, those serve.
    """
    saved_sum = state[sum_key].cpu().double().round().long() if sum_key in state else None
    if saved_sum is not None and torch.equal(saved_sum, checksum(*own)):
        return own
    if any(state[key].dtype != torch.int64 for key in keys):
        return None
    arrays = [state[key].numpy(force=True).view(like.dtype) for key, like in zip(keys, own, strict=True)]
    if saved_sum is None:  # states of format 1 have none
        return None if _is_overflow_of(arrays[0], own[0]) else arrays
    return arrays if torch.equal(saved_sum, checksum(*arrays)) else None


def _is_overflow_of(saved: Floats, own: Floats) -> bool:
    if saved.shape != own.shape or np.array_equal(saved, own):
        return False
    bits, own_bits = saved.view(np.int64), own.view(np.int64)
    counts = np.arange(2, _MOST_AVERAGED + 1)
    suspects = counts[own_bits.flat[-1] * counts // counts == bits.flat[-1]]
    return any(np.array_equal(own_bits * count // count, bits) for count in suspects)


def lost(key: str) -> ValueError:
    return ValueError(
        f"{key} was cast, averaged or changed after saving: average only the weights of states, and take all "
        "else from one of them"
    )


def resize(
    module: nn.Module, state: dict[str, Any], prefix: str, new_shape: Callable[[str, torch.Size], tuple]
) -> None:
    """Give a module's own parameters the shapes that saved nodes call for, if the state has them so."""
    parameters = dict(module.named_parameters(recurse=False))
    for name, parameter in parameters.items():
        shape, saved = new_shape(name, parameter.shape), state.get(prefix + name)
        if saved is None or saved.shape != shape:
            found = "none" if saved is None else tuple(saved.shape)
            raise ValueError(
                f"the saved nodes need {prefix + name} of shape {shape}, but the state has {found}"
            )
    for name, parameter in parameters.items():
        if (shape := new_shape(name, parameter.shape)) != parameter.shape:
            with untraced():
                rows = parameter.new_zeros(shape)
            # In place, as optimisers hold it. Only a change of dtype makes autograd forget the shape.
            parameter.grad, parameter.data = None, rows.new_empty(0, dtype=torch.complex64)
            parameter.data = rows
