"""What the mesh modules and the hat modules have in common: checks and tracing."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Proxy

from ..kernels.ops.hosts import host_of

_FLOATS = torch.float32, torch.float64, torch.float16, torch.bfloat16
MAX_OUTPUTS = 2**22


def check_tensor(tensor: Tensor, name: str) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}: use torch.as_tensor({name})")
    if tensor.dtype not in _FLOATS:
        raise TypeError(
            f"{name} must have dtype float16, bfloat16, float32 or float64, but has {tensor.dtype}"
        )
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one")


def as_rows(x: Tensor, width: int) -> Tensor:
    """[..., width] -> [q, width]."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), width)


def check_device(x: Tensor, other: Tensor, name: str) -> None:
    if x.device != other.device and host_of(x.device) != host_of(other.device):
        raise ValueError(
            f"x is on device {x.device}, but {name} are on {other.device}: move one of them with .to()"
        )


def check_dense_size(count: int, n_nodes: int, itemsize: int, limit: int, instead: str) -> None:
    if not torch.compiler.is_compiling() and (size := count * n_nodes * itemsize) > limit:
        raise MemoryError(
            f"a dense encoding of {count:,} queries on {n_nodes:,} nodes takes {size / 2**30:,.1f} "
            f"GiB of memory, above max_dense_bytes ({limit / 2**30:,.1f} GiB). Use {instead}"
        )


def is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def as_leaf(module: nn.Module, x: Proxy) -> Any:
    """One node in a graph of `torch.fx`, which cannot trace the checks."""
    tracer: Any = x.tracer
    if not (path := tracer.path_of_module(module)):
        raise ValueError("torch.fx takes this module as one node: trace a model that holds it")
    return tracer.create_proxy("call_module", path, (x,), {})
