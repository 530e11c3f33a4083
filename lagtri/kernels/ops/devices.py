"""Run a back end's function on tensors."""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import cpu
from ..cpu import halves

_BITS = {torch.float16: torch.uint16, torch.bfloat16: torch.int16}  # cpu/halves.py
_HALVES = {halves.FLOAT16: torch.float16, halves.BFLOAT16: torch.bfloat16}
_NUMPY_DTYPES = {torch.float32: np.dtype(np.float32), torch.float64: np.dtype(np.float64)}


def backend_for(tensor: Tensor) -> ModuleType:
    """Numba for CPU tensors, Triton for the rest."""
    if tensor.is_cpu:
        return cpu
    try:
        return import_module("lagtri.kernels.triton")
    except ModuleNotFoundError as error:
        raise RuntimeError(
            f"tensors on {tensor.device} need Triton, which is not installed: install it, or move them to "
            "the CPU"
        ) from error


def _to_numpy(value: Any) -> Any:
    if isinstance(value, Tensor):
        return (value.view(_BITS[value.dtype]) if value.itemsize == 2 else value).numpy(force=True)
    return _NUMPY_DTYPES[value] if isinstance(value, torch.dtype) else value


def _to_tensor(array: NDArray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(_HALVES[array.dtype]) if array.itemsize == 2 else tensor


def run(name: str, *args: Any) -> Any:
    """Call the function of that name in the back end for the first argument's device."""
    backend = backend_for(args[0])
    if backend is not cpu:
        return getattr(backend, name)(*args)
    result = getattr(cpu, name)(*map(_to_numpy, args))
    return tuple(map(_to_tensor, result)) if isinstance(result, tuple) else _to_tensor(result)
