"""A one-dimensional basis for each feature (Eq. 6), for inputs with too many dimensions for a mesh."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Proxy

from .._inputs import as_size
from ..kernels import ops
from ..kernels.ops.hosts import has_kernels
from ..kernels.queries import Outside
from .knot_module import KnotModule
from .shared import MAX_OUTPUTS, as_leaf, check_dense_size, check_device, check_tensor


class HatEncoder(KnotModule):
    """The value of each of n hat functions at each of F features.

    Two of a feature's values at most are not zero, so prefer `sparse` or `HatLinear` with many knots.

    Args:
        in_features, n_nodes: F and n.
        outside: what a value beyond its knots gets, as in `lagtri.interpolate`.
        learn_knots: as in `HatLinear`. Without it the encoder has no parameters.
        max_dense_bytes: a larger dense encoding raises MemoryError.

    Attributes:
        knots: [F, n], at first even on [0, 1]. `fit_knots` and `set_knots` place them; else the first 1,024
            rows of training do, for the features that lie elsewhere.
    """

    def __init__(
        self,
        in_features: int,
        n_nodes: int,
        outside: Outside = "nearest",
        *,
        learn_knots: bool = False,
        max_dense_bytes: int = 2**32,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(in_features, n_nodes, outside, learn_knots, device, dtype)
        self.max_dense_bytes = max_dense_bytes

    def forward(self, x: Tensor) -> Tensor:
        """[..., F] -> [..., F, n], in the dtype of `x`."""
        if isinstance(x, Proxy):
            return as_leaf(self, x)
        rows, knots, rule = self._operands(x)
        check_dense_size(
            x.numel(), self.n_nodes, x.element_size(), self.max_dense_bytes, "encoder.sparse(x) or HatLinear"
        )
        hats = ops.hat_encode(rows, knots, rule)
        hats = hats if hats.dtype == x.dtype else hats.to(x.dtype)
        hats = hats if has_kernels(x) else hats.to(x.device)
        return hats if x.ndim == 2 else hats.reshape(*x.shape, self.n_nodes)

    def sparse(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """[..., F] -> int64 numbers of each feature's two knots, and their weights: both [..., F, 2].

        A value that gets no weight has knot 0 twice, with weight 0 or NaN.
        """
        weight, index = ops.hat_pairs(*self._operands(x))
        weight, index = weight.to(x.dtype).to(x.device), index.to(x.device)
        firsts = torch.arange(self.in_features, device=x.device)[:, None] * self.n_nodes
        return (index - firsts).clamp_min_(0).reshape(*x.shape, 2), weight.reshape(*x.shape, 2)


class HatLinear(KnotModule):
    """A sum of one piecewise linear function of each feature: `HatEncoder` and a linear head, fused.

    There is no bias: each feature's hats sum to one, so the weights can hold it.

    Args:
        in_features, out_features, n_nodes: F, c and n.
        outside: what a value beyond its knots gets, as in `lagtri.interpolate`.
        learn_knots: also train the knots. Each feature keeps its first and last, and their order.

    Attributes:
        knots: [F, n], at first even on [0, 1]. `fit_knots` and `set_knots` place them; else the first 1,024
            rows of training do, for the features that lie elsewhere.
        weight: [F, n, c], the functions' values at the knots; at first uniform in ±1/√(F n).
    """

    # What `VCycle` reads. A forward hook of its own would drag it into copies and pickles of the model.
    _is_watched = False
    _last_input: Tensor | None = None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        n_nodes: int,
        outside: Outside = "nearest",
        *,
        learn_knots: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(in_features, n_nodes, outside, learn_knots, device, dtype)
        self.out_features = as_size(out_features, "out_features", 1, MAX_OUTPUTS)
        self.weight = nn.Parameter(
            torch.empty((in_features, n_nodes, out_features), device=device, dtype=dtype)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        bound = (self.in_features * self.n_nodes) ** -0.5
        nn.init.uniform_(self.weight, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        """[..., F] -> [..., out_features], in the dtype of `weight`."""
        if isinstance(x, Proxy):
            return as_leaf(self, x)
        weight = self.weight
        check_tensor(weight, "weight")
        if weight.ndim != 3 or weight.shape[:2] != (self.in_features, self.n_nodes) or not weight.shape[2]:
            raise ValueError(
                f"weight must have shape [{self.in_features}, {self.n_nodes}, out_features], "
                f"but has {tuple(weight.shape)}"
            )
        operands = self._operands(x, weight.dtype == torch.float64)
        check_device(x, weight, "the weights")
        if self._is_watched and self.training and torch.is_grad_enabled():
            self._last_input = x.detach()
        out = ops.hat_blend(*operands, weight)
        return out if x.ndim == 2 else out.reshape(*x.shape[:-1], weight.shape[2])

    def _is_learning(self) -> bool:
        """A weight from `functional_call` is no parameter, and need not show that it is trained."""
        is_frozen = isinstance(self.weight, nn.Parameter) and not self.weight.requires_grad
        return super()._is_learning() and not is_frozen

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_is_watched": False, "_last_input": None}

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, out_features={self.out_features}"
