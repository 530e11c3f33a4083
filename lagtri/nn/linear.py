"""The encoder and a linear head in one layer."""

from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.fx import Proxy

from .._inputs import as_floats, as_size, as_subset
from ..elements import Basis, Field, as_basis
from ..kernels import ops
from ..kernels.ops.register import untraced
from ..kernels.queries import Outside
from ..meshing import Mesh
from .evaluation import compacted, evaluate, pairs
from .mesh_module import MeshModule
from .shared import MAX_OUTPUTS, as_leaf, check_tensor

_OF_FIXED = "fixed", "fixed_values"


class LagLinear(MeshModule):
    """`LagEncoder(mesh)(x) @ weight` (Eq. 3), without ever making the encoding.

    There is no bias: the basis functions sum to one, so the weights can hold it.

    Args:
        mesh: a mesh or a `Basis`, with n nodes in d dimensions.
        out_features: outputs per query.
        outside: as in `lagtri.interpolate`.
        learn_nodes: also train the nodes' positions. The mesh keeps its region, and no cell turns over.
        sparse: give `weight` a sparse gradient, as `nn.Embedding` does: for few queries on a large table.

    Attributes:
        weight: [n, out_features], the outputs at the nodes; at first uniform in ±1/√n, as in `nn.Linear`.
        node_shift: with `learn_nodes`, the move of each of the mesh's nodes in units of its cells' size.
        basis, mesh, nodes: the `Basis`, its mesh, and the positions of the mesh's nodes as a tensor.
    """

    def __init__(
        self,
        mesh: Mesh | Basis,
        out_features: int,
        outside: Outside = "nearest",
        *,
        learn_nodes: bool = False,
        sparse: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(as_basis(mesh), outside, learn_nodes, device, dtype)
        self.sparse = sparse
        self.out_features = as_size(out_features, "out_features", 1, MAX_OUTPUTS)
        self.weight = nn.Parameter(torch.empty((self.n_nodes, self.out_features), device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.uniform_(self.weight, -(self.n_nodes**-0.5), self.n_nodes**-0.5)

    def fix(self, nodes: ArrayLike | Tensor, values: ArrayLike | Tensor = 0.0) -> Self:
        """Hold the outputs at some nodes at given values, whatever the optimiser does: a Dirichlet condition.

        Calls add up, and the `state_dict` keeps them.

        Args:
            nodes: a mask [n] such as `basis.on_boundary`, or m node numbers.
            values: a number, or [m] or [m, out_features] in the order of the nodes.
        """
        if isinstance(values, Tensor) and values.requires_grad and torch.is_grad_enabled():
            raise ValueError("values requires a gradient, but fixed values get none: pass it detached")
        numbers, given = as_subset(nodes, self.n_nodes, "node"), as_floats(values, "values")
        if given.shape not in ((), (len(numbers),), (len(numbers), self.out_features)):
            raise ValueError(
                f"values must be a number, or have shape [{len(numbers)}] or "
                f"[{len(numbers)}, {self.out_features}] for these nodes, but has {given.shape}"
            )
        table = torch.tensor(
            given[:, None] if given.ndim == 1 else given, dtype=self.weight.dtype, device="cpu"
        )
        if not table.isfinite().all():
            raise ValueError(f"values must be finite in {table.dtype}")
        if "fixed" not in self._buffers:
            self._make_room_to_fix()
        fixed = self.get_buffer("fixed")
        rows, table = torch.tensor(numbers, device=fixed.device), table.to(fixed.device)
        fixed[rows] = True
        self.get_buffer("fixed_values")[rows] = table
        if not self.weight.is_meta:
            self.weight.data[rows] = table
        return self

    def _make_room_to_fix(self) -> None:
        weight = self.weight
        device = "cpu" if weight.is_meta else weight.device
        with untraced():
            self.register_buffer("fixed", torch.zeros(self.n_nodes, dtype=torch.bool, device=device))
            self.register_buffer("fixed_values", torch.zeros(weight.shape, dtype=weight.dtype, device=device))

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        """The fixed nodes outlast the meta device and `to_empty`, since no initialisation restores them."""
        before = {name: self.get_buffer(name) for name in _OF_FIXED if name in self._buffers}
        super()._apply(fn, recurse)
        for name, old in before.items():
            if (new := self.get_buffer(name)).is_meta:
                self._buffers[name] = old.to(new.dtype)
            elif new is not old:
                new.copy_(old)
        return self

    @property
    def values(self) -> Tensor:
        """The outputs at the nodes [n, out_features]: `weight`, but for the fixed nodes."""
        return self._with_fixed(self.weight, slice(None))

    def _with_fixed(self, rows: Tensor, nodes: Any) -> Tensor:
        if (fixed := self._buffers.get("fixed")) is None or rows.is_meta:
            return rows
        return torch.where(fixed[nodes, None] != 0, self.fixed_values[nodes].to(rows.dtype), rows)  # type: ignore[index]

    def field(self) -> Field:
        return Field(self.basis, self.values)

    def forward(self, x: Tensor) -> Tensor:
        """[..., d] -> [..., out_features], in the dtype of `weight`."""
        if isinstance(x, Proxy):
            return as_leaf(self, x)
        weight = self.weight
        check_tensor(weight, "weight")
        if weight.ndim != 2 or weight.shape[0] != self.n_nodes:
            raise ValueError(
                f"weight must have shape [{self.n_nodes}, out_features], but has {tuple(weight.shape)}"
            )
        search = self._search(weight.device)
        if self.sparse and weight.requires_grad and torch.is_grad_enabled():
            index, shares = pairs(search, x, weight)
            used, index = compacted(index)
            rows = self._with_fixed(nn.functional.embedding(used, weight, sparse=True), used)
            out = ops.blend(index, shares, rows).reshape(*x.shape[:-1], weight.shape[1])
        else:
            out = evaluate(search, self._with_fixed(weight, slice(None)), x)
        self._look_at(x)
        return out

    def _load_geometry(self, state: dict[str, Any], prefix: str, missing: list[str]) -> None:
        """The fixed nodes come and go with the mesh."""
        has_mesh, shape = prefix + "mesh_simplices" in state, state.get(prefix + "weight", self.weight).shape
        found = [tuple(state[prefix + name].shape) if prefix + name in state else None for name in _OF_FIXED]
        if found not in ([None, None], needed := [tuple(shape[:1]), (*shape[:1], self.out_features)]):
            raise ValueError(
                f"{prefix}fixed and {prefix}fixed_values must have shapes {needed[0]} and {needed[1]}, but "
                f"the state has {found[0]} and {found[1]}"
            )
        super()._load_geometry(state, prefix, missing)
        if shape != self.weight.shape:  # torch refuses such a weight, so the layer stays as it is
            return
        if prefix + "fixed" in state:
            self._make_room_to_fix()
        elif has_mesh:
            for name in _OF_FIXED:
                self._buffers.pop(name, None)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, out_features={self.out_features}" + ", sparse=True" * self.sparse
