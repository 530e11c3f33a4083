"""Run a back end's function on tensors."""

from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import cpu
from ..cpu import halves

_HALVES = {halves.FLOAT16: torch.float16, halves.BFLOAT16: torch.bfloat16}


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


def check_operands(dtypes: tuple[torch.dtype, ...], x: Tensor, other: Tensor) -> None:
    """Exported and traced graphs keep none of the modules' checks and casts, and kernels trust them."""
    if x.dtype not in dtypes or x.device != other.device:
        raise TypeError(
            f"this graph takes {' or '.join(map(str, dtypes))} on {other.device}, "
            f"not {x.dtype} on {x.device}: convert the input, or export again"
        )


def _to_tensor(array: NDArray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(_HALVES[array.dtype]) if array.itemsize == 2 else tensor


def run(name: str, *args: Any) -> Any:
    """Call the function of that name in the back end for the first argument's device."""
    backend = backend_for(args[0])
    result = getattr(backend, name)(*args)
    if backend is not cpu:
        return result
    return tuple(map(_to_tensor, result)) if isinstance(result, tuple) else _to_tensor(result)
