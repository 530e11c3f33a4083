"""Algorithm 2: move knots toward the rows with the highest loss."""

import math
from typing import Any
from weakref import ref

import torch
from torch import Tensor, distributed, nn

from ..kernels import ops
from ..kernels.locator import layout
from ..meshing.inputs import as_floats
from .hat import HatLinear
from .shared import as_size, check_tensor, is_distributed

_MEMORY = 4  # cycles that the histogram remembers. With less, knots swing between two places


class VCycle:
    """Call `step(losses)` once for each batch. Now and then it moves the knots of a model's hat layers.

    The layers' weights and the optimiser's moments are carried over. Save its `state_dict` with theirs.

    Args:
        model: a `HatLinear`, or any module that holds some with fixed knots.
        optimiser: knots move only straight after its step, so `step` may stand anywhere after the forward
            pass. Without one they move within `step`, which then has to follow the update.
        every: batches between moves, the paper's N.
        top: the share of each batch that counts as high loss, the paper's K₁.
        bisect: cells of each feature whose halves are told apart, the paper's K₂.
        floor: the share of the knots that is spread evenly, whatever the loss.
        group: the ranks that train this model together; by default all, if `torch.distributed` is set up.

    Attributes:
        histograms: for each layer [2, F, 2 (n - 1)]: where the high losses, and where all rows, have lately
            fallen, by half cells.
    """

    def __init__(
        self,
        model: nn.Module,
        optimiser: torch.optim.Optimizer | None = None,
        *,
        every: int = 50,
        top: float = 0.1,
        bisect: int = 1,
        floor: float = 0.1,
        group: Any = None,
    ) -> None:
        self.layers = [m for m in model.modules() if isinstance(m, HatLinear) and not m.learn_knots]
        if not self.layers:
            raise ValueError(
                f"a VCycle needs a HatLinear with fixed knots, and {type(model).__name__} has none"
            )
        for name, share in (("top", top), ("floor", floor)):
            if not 0 < share <= 1:
                raise ValueError(f"{name} must be a share above 0 and at most 1, not {share}")
        self.every, self.bisect = as_size(every, "every", 1, 2**62), as_size(bisect, "bisect", 0, 2**62)
        self.top, self.floor, self.optimiser = top, floor, optimiser
        self.group = group or getattr(model, "process_group", None)
        # Equal masses leave the knots where they are, until the losses say otherwise.
        self.histograms = [
            torch.full((2, layer.in_features, bins := 2 * layer.n_nodes - 2), 1 / bins, dtype=torch.float64)
            for layer in self.layers
        ]
        self._batches = 0  # since the last move
        self._updated: list[Tensor | None] = []  # the inputs whose gradients the optimiser has applied
        for layer in self.layers:
            layer._is_watched = True
        if optimiser is not None:
            me = ref(self)
            hook = torch.compiler.disable(
                lambda *_: None if (cycle := me()) is None else cycle._after_update()
            )
            optimiser.register_step_post_hook(hook)

    def step(self, losses: Tensor) -> None:
        """Count the loss of each row of the last forward pass. In evaluation it does nothing."""
        check_tensor(losses, "losses")
        inputs = [layer._last_input for layer in self.layers]
        if (not torch.is_grad_enabled() and all(x is None for x in inputs)) or not any(
            layer.training for layer in self.layers
        ):
            return
        if all(x is None for x in inputs):
            raise RuntimeError("VCycle.step must follow a forward pass in training mode, one call for each")
        is_updated = self.optimiser is None or (
            len(self._updated) > 0 and all(map(lambda a, b: a is b, inputs, self._updated))
        )
        for i, (layer, x) in enumerate(zip(self.layers, inputs, strict=True)):
            if x is not None:
                self._count(i, x, _for_rows(losses.detach(), x.shape[:-1]).to(x.device))
            layer._last_input = None
        self._batches, self._updated = self._batches + 1, []
        if is_updated:
            self._move_if_due()

    def _after_update(self) -> None:
        self._updated = [layer._last_input for layer in self.layers]
        if all(x is None for x in self._updated):
            self._move_if_due()

    def _count(self, i: int, x: Tensor, losses: Tensor) -> None:
        layer = self.layers[i]
        rows, knots, _ = layer._operands(x)
        edges = torch.stack([knots[:, :-1], knots[:, :-1].lerp(knots[:, 1:], 0.5)], dim=2).flatten(1)
        edges = torch.cat([edges, knots[:, -1:]], dim=1)
        bins = ops.hat_pairs(rows, edges, layout.NEAREST)[1][..., 0] + 1  # 0 for NaN
        losses = losses.nan_to_num(-math.inf, math.inf, -math.inf)
        everyones = self._gathered(losses)
        if not len(everyones):
            return
        wanted = max(1, round(self.top * len(everyones)))
        bar = everyones.topk(wanted).values[-1]
        # Whole counts are summed exactly in any order, on any device and over any number of ranks.
        counts = torch.stack(
            [
                torch.bincount(part.flatten(), minlength=edges.numel() + 1)
                for part in (bins[losses > bar], bins[losses == bar], bins)
            ]
        )
        if is_distributed():
            distributed.all_reduce(counts, group=self.group)
        above, tied, total = counts[:, 1:].view(3, *edges.shape)[..., :-1].double()
        high = above + tied * (wanted - (everyones > bar).sum()) / (everyones == bar).sum()
        histogram = self.histograms[i].to(x.device)
        self.histograms[i] = histogram.lerp(
            torch.stack([high / wanted, total / len(everyones)]), 1 / (_MEMORY * self.every)
        )

    def _gathered(self, losses: Tensor) -> Tensor:
        """The losses of all ranks, whose batches may differ in size."""
        if not is_distributed():
            return losses
        sizes = torch.zeros(distributed.get_world_size(self.group), dtype=torch.int64, device=losses.device)
        rank = distributed.get_rank(self.group)
        sizes[rank] = len(losses)
        distributed.all_reduce(sizes, group=self.group)
        everyones = losses.new_zeros(int(sizes.sum()))
        everyones.split(sizes.tolist())[rank].copy_(losses)
        distributed.all_reduce(everyones, group=self.group)
        return everyones

    @torch.no_grad()
    def _move_if_due(self) -> None:
        if self._batches < self.every:
            return
        from . import rebin

        self._batches = 0
        for i, layer in enumerate(self.layers):
            old, histograms = (
                as_floats(layer.knots, "knots").copy(),
                as_floats(self.histograms[i], "histogram"),
            )
            layer.set_knots(rebin.equal_mass_knots(old, histograms[0], self.bisect, self.floor))
            new = as_floats(layer.knots, "knots")
            _assign(layer.weight, rebin.carried(_as_table(layer.weight), old, new, histograms[1]))
            # Interpolation keeps the second moments positive, and in proportion to the first.
            for moment in self._moments(layer):
                _assign(moment, rebin.design(old, new) @ _as_table(moment))
            self.histograms[i] = torch.stack(
                [torch.from_numpy(rebin.rebinned(h, old, new)) for h in histograms]
            )

    def _moments(self, layer: HatLinear) -> list[Tensor]:
        """The optimiser's tensors that have an entry for each knot."""
        state = {} if self.optimiser is None else self.optimiser.state
        if isinstance(self.optimiser, torch.optim.LBFGS):  # its history is flat, and so cannot be carried
            state.clear()
        tensors = [value for value in state.get(layer.weight, {}).values() if isinstance(value, Tensor)]
        return [tensor for tensor in tensors if tensor.shape[:2] == layer.weight.shape[:2]]

    def state_dict(self) -> dict[str, Any]:
        return {"batches": self._batches, "histograms": [histogram.clone() for histogram in self.histograms]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        saved = [tuple(histogram.shape) for histogram in state["histograms"]]
        if saved != (own := [(2, layer.in_features, 2 * layer.n_nodes - 2) for layer in self.layers]):
            raise ValueError(f"the saved histograms have shapes {saved}, but these layers need {own}")
        self._batches, self.histograms = state["batches"], [h.double().clone() for h in state["histograms"]]


def _for_rows(losses: Tensor, shape: torch.Size) -> Tensor:
    """One loss [q] for each row of a layer's input [*shape, F]."""
    losses = losses.to(torch.promote_types(losses.dtype, torch.float32))
    if losses.numel() == math.prod(shape):
        return losses.flatten()
    if losses.shape[: len(shape)] == shape:
        return losses.flatten(len(shape)).sum(dim=-1).flatten()
    if losses.ndim and shape[: losses.ndim] == losses.shape:
        return losses.flatten().repeat_interleave(math.prod(shape[losses.ndim :]))
    raise ValueError(
        f"losses must have one value for each of the batch's rows, {tuple(shape)}, but have shape "
        f'{tuple(losses.shape)}: compute them with reduction="none"'
    )


def _as_table(tensor: Tensor) -> Any:
    return as_floats(tensor.flatten(0, 1), "weight")


def _assign(tensor: Tensor, table: Any) -> None:
    tensor.copy_(torch.from_numpy(table).reshape(tensor.shape))
