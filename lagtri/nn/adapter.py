"""The residual branch of Eq. 7."""

__lazy_modules__ = ["scipy.linalg"]

from typing import Any, Self

import numpy as np
import torch
from scipy.linalg import eigh
from torch import Tensor, nn
from torch.fx import Proxy

from .._files import FilePath
from .._inputs import as_array, as_size
from .._model_file import write_model
from ..kernels.ops.hosts import on_host
from .hat import HatLinear
from .shared import as_leaf, check_tensor

_MAX_PCA_FEATURES = 2**14
_CHUNK = 4096  # rows of the features that are held in float64 at a time


class LagAdapter(nn.Module):
    """PCA, a sigmoid and a hat layer. Its output is zero until it is trained.

    The projection is random until `fit_pca` has seen some features; `lagtri.adapt` calls that.

    Args:
        in_features, out_features: those of the head that it runs beside.
        rank: the components that are kept, the paper's d.
        n_nodes: knots for each component, on the sigmoid's range [0, 1].
        train_pca: whether the projection is trained too.

    Attributes:
        project: an `nn.Linear` from the features less `mean` [in_features]. Its rows have unit length at
            first, and `spread` [rank] whitens what they give, so that one learning rate suits all of them.
        hat: the `HatLinear`.
    """

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        rank: int = 32,
        n_nodes: int = 8,
        *,
        train_pca: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.in_features = as_size(in_features, "in_features", 1, 2**24)
        self.rank = as_size(rank, "rank", 1, 2**14)
        self.project = nn.Linear(in_features, rank, device=device, dtype=dtype).requires_grad_(train_pca)
        self.hat = HatLinear(rank, out_features, n_nodes, device=device, dtype=dtype)
        self.hat.knots_are_set.fill_(1)  # they are on the sigmoid's range
        self.hat._stop_placing()
        self.out_features = self.hat.out_features
        self.register_buffer("mean", torch.zeros(in_features, device=device, dtype=dtype))
        self.register_buffer("spread", torch.ones(rank, device=device, dtype=dtype))
        nn.init.normal_(self.project.weight, std=in_features**-0.5)
        nn.init.zeros_(self.project.bias)
        nn.init.zeros_(self.hat.weight)

    @torch.no_grad()
    def fit_pca(self, features: Tensor) -> Self:
        """Set the projection to the whitened leading components of sample features [..., in_features]."""

        self._check(features := torch.as_tensor(features))
        rows, size = on_host(features).reshape(-1, self.in_features), self.in_features
        if not self.rank <= size <= _MAX_PCA_FEATURES:
            raise ValueError(
                f"a PCA of rank {self.rank} takes {self.rank} to {_MAX_PCA_FEATURES:,} features, not {size:,}"
            )
        if len(rows) <= self.rank:
            raise ValueError(
                f"a PCA of rank {self.rank} needs more than {self.rank} samples, not {len(rows)}"
            )
        mean = sum(part.double().sum(dim=0) for part in rows.split(_CHUNK)) / len(rows)
        covariance = rows.new_zeros((size, size), dtype=torch.float64)
        for part in rows.split(_CHUNK):
            covariance.addmm_((centred := part - mean).T, centred, alpha=1 / (len(rows) - 1))
        if not covariance.isfinite().all():
            raise ValueError("the sample features have NaN or inf")
        variances, axes = eigh(as_array(covariance), subset_by_index=(size - self.rank, size - 1))
        # Whitening a direction in which the samples do not vary would only magnify rounding.
        variances = np.where(variances > 1e-8 * variances[-1], variances, variances[-1] or 1)
        self.mean.copy_(torch.as_tensor(mean).to(self.mean.dtype))
        self.spread.copy_(torch.from_numpy(variances).flip(0).sqrt().to(self.mean.dtype))
        self.project.weight.copy_(torch.from_numpy(axes).flip(1).T.to(self.mean.dtype))
        self.project.bias.zero_()
        return self

    def _check(self, features: Tensor) -> None:
        check_tensor(features, "features")
        if features.ndim == 0 or features.shape[-1] != self.in_features:
            raise ValueError(
                f"expected the head's features [..., {self.in_features}], not shape {tuple(features.shape)}"
            )

    def squash(self, features: Tensor) -> Tensor:
        """What the hat layer gets: [..., in_features] -> [..., rank], in (0, 1)."""
        self._check(features)
        components = nn.functional.linear((features - self.mean).to(self.mean.dtype), self.project.weight)
        # Half precision has too few numbers below 1 to tell the cells there apart.
        components = components.to(torch.promote_types(components.dtype, torch.float32))
        spread = self.spread.clone()  # DistributedDataParallel may rewrite it before the backward pass
        return torch.addcdiv(self.project.bias, components, spread).sigmoid()

    def forward(self, features: Tensor) -> Tensor:
        """[..., in_features] -> [..., out_features], to add to the head's output."""
        return as_leaf(self, features) if isinstance(features, Proxy) else self.hat(self.squash(features))

    def save(self, path: FilePath) -> None:
        """Write the adapter alone to one file, atomically. `lagtri.load` reads it."""

        description = {
            "model": "LagAdapter",
            "train_pca": self.project.weight.requires_grad,
            "outside": self.hat.outside,
        }
        write_model(path, description, {name: as_array(tensor) for name, tensor in self.state_dict().items()})


def restore(description: dict[str, Any], content: dict[str, Any]) -> LagAdapter:
    """The adapter that `save` wrote, on the CPU."""
    state = {name: torch.tensor(array) for name, array in content.items()}
    (rank, n_nodes, out_features), mean = state["hat.weight"].shape, state["mean"]
    adapter = LagAdapter(
        len(mean), out_features, rank, n_nodes, train_pca=description["train_pca"], dtype=mean.dtype
    )
    adapter.load_state_dict(state)
    adapter.hat.outside = description["outside"]
    return adapter
