"""Register an operator with torch: its device kernels and its derivatives.

This is the only file that uses torch's private API. The public `register_autograd` returns zeros in forward
mode and fails under `torch.func`, and a plain `autograd.Function` with a `jvp` breaks compiled graphs.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from . import cpu

_library = torch.library.Library("lagtri", "DEF")
_NUMPY_DTYPES = {torch.float32: np.dtype(np.float32), torch.float64: np.dtype(np.float64)}


def backend_for(device: torch.device) -> ModuleType:
    """Numba for CPU tensors, Triton for the rest."""
    if device.type == "cpu":
        return cpu
    try:
        return import_module("lagtri.kernels.triton")
    except ModuleNotFoundError as error:
        raise RuntimeError(
            f"tensors on {device} need Triton, which is not installed: install it, or move them to the CPU"
        ) from error


def _to_numpy(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.contiguous().numpy(force=True)
    return _NUMPY_DTYPES[value] if isinstance(value, torch.dtype) else value


def _run(name: str, args: tuple) -> Any:
    backend = backend_for(args[0].device)
    if backend is not cpu:
        return getattr(backend, name)(*[a.contiguous() if isinstance(a, Tensor) else a for a in args])
    result = getattr(cpu, name)(*[_to_numpy(a) for a in args])
    return tuple(map(torch.from_numpy, result)) if isinstance(result, tuple) else torch.from_numpy(result)


def _needs_derivative(args: tuple) -> bool:
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*args):
        return True
    return forward_ad._current_level >= 0 and any(
        isinstance(a, Tensor) and forward_ad.unpack_dual(a).tangent is not None for a in args
    )


def define(schema: str, fake: Callable[..., Any], derivatives: type | Callable[..., Any]) -> Any:
    """Define the operator that runs the back ends' function of the same name.

    `derivatives` is a class with the `setup_context`, `backward` and `jvp` of an `autograd.Function`, or a
    function that computes the same result from other operators when a derivative is needed.
    """
    name = schema[: schema.index("(")]
    _library.define(schema)
    operator = getattr(torch.ops.lagtri, name).default

    def below_autograd(*args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*args)

    def forward(*args: Any) -> Any:
        # Outer levels of torch.func still have to see the call.
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return below_autograd(*args)

    differentiable: Callable[..., Any] = derivatives
    if isinstance(derivatives, type):
        bases = derivatives, torch.autograd.function._SingleLevelFunction
        differentiable = type(
            derivatives.__name__.strip("_"), bases, {"forward": staticmethod(forward)}
        ).apply  # type: ignore[attr-defined]

    def autograd(*args: Any) -> Any:
        if not _needs_derivative(args):
            return below_autograd(*args)
        with enable_single_level_autograd_function():
            return differentiable(*args)

    _library.impl(name, autograd, "Autograd")
    for device in ("CPU", "CUDA"):
        _library.impl(name, lambda *args: _run(name, args), device)
    torch.library.register_fake(operator, fake, lib=_library)
    return operator
