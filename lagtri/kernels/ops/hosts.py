"""Devices that have no kernels, such as Apple's MPS. Their tensors are computed on the CPU and sent back."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_WITH_KERNELS = "cpu", "cuda", "meta"
_CPU = torch.device("cpu")


def has_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu or tensor.is_cuda or tensor.is_meta


def host_of(device: torch.device) -> torch.device:
    """Where a device's geometry is kept. MPS has no float64."""
    return device if device.type in _WITH_KERNELS else _CPU


def on_host(tensor: Tensor) -> Tensor:
    return tensor if has_kernels(tensor) else tensor.cpu()


def moved(item: Any, device: torch.device) -> Any:
    """The tensors in an item or in nested tuples, on a device."""
    if isinstance(item, tuple):
        return tuple(moved(part, device) for part in item)
    if not isinstance(item, Tensor):
        return item
    return (item.float() if item.dtype == torch.float64 and host_of(device) != device else item).to(device)


def through_host(function: Callable[..., Any], device: torch.device, *args: Any) -> Any:
    """Call it on CPU copies, and move its results to the device. Gradients follow the copies."""
    return moved(function(*moved(args, _CPU)), device)
