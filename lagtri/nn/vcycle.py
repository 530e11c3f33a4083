"""Algorithm 2: move knots toward the rows with the highest loss."""

__lazy_modules__ = ["lagtri.nn.rebin"]

import math
from typing import Any
from weakref import ref

import numpy as np
import torch
from torch import Tensor, distributed, nn

from .._inputs import Floats, as_floats, as_size
from .._warn import warn
from ..kernels import ops
from ..kernels.locator import layout
from .hat import HatLinear
from .knots import halved
from .rebin import carried, design, equal_mass_knots, rebinned
from .shared import check_tensor, is_distributed

_MEMORY = 4  # cycles that the histogram remembers. With less, knots swing between two places
_ON_KNOTS = 0.25  # a feature with this share of its rows right on inner knots has levels, and keeps its knots
_OVERDUE = 500  # batches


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
        record: keep the `history`, for `viz.plot_vcycle`.
        group: the ranks that train this model together; by default all, if `torch.distributed` is set up.

    Attributes:
        history: with `record`, a `snapshot` from before each move.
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
        record: bool = False,
        group: Any = None,
    ) -> None:
        self.layers = [m for m in model.modules() if isinstance(m, HatLinear) and not m.learn_knots]
        if not self.layers:
            raise ValueError(
                f"a VCycle needs a HatLinear with fixed knots, and {type(model).__name__} has none"
            )
        if not all(isinstance(layer.weight, nn.Parameter) for layer in self.layers):
            raise ValueError("a VCycle cannot carry over a weight that is parametrised or pruned")
        for name, share in (("top", top), ("floor", floor)):
            if not 0 < share <= 1:
                raise ValueError(f"{name} must be a share above 0 and at most 1, not {share}")
        self.every, self.bisect = as_size(every, "every", 1, 2**62), as_size(bisect, "bisect", 0, 2**62)
        self.top, self.floor, self.optimiser = top, floor, optimiser
        self.group = group or getattr(model, "process_group", None)
        self.record, self.history = record, list[list[tuple[Floats, Floats]]]()
        # For each layer [3, F, 2 (n - 1)], by half cells: where the high losses and where all rows have
        # lately fallen, and this cycle's rows on inner knots.
        self._histograms = [torch.empty(0)] * len(self.layers)
        self._batches = 0  # since the last move
        self._updated: list[Tensor | None] = []  # the inputs whose gradients the optimiser has applied
        self._watch()

    def _watch(self) -> None:
        for layer in self.layers:
            layer._is_watched = True
        if self.optimiser is not None:
            me = ref(self)
            hook = torch.compiler.disable(
                lambda *_: None if (cycle := me()) is None else cycle._after_update()
            )
            self.optimiser.register_step_post_hook(hook)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._watch()

    def _histogram(self, i: int) -> Tensor:
        """At first of equal masses, which leave the knots where they are until the losses say otherwise."""
        shape = _histogram_shape(self.layers[i])
        if self._histograms[i].shape != shape:
            self._histograms[i] = torch.zeros(shape, dtype=torch.float64, device="cpu")
            self._histograms[i][:2] = 1 / shape[2]
        return self._histograms[i]

    def snapshot(self) -> list[tuple[Floats, Floats]]:
        """For each layer, its knots [F, n] and the histogram of high losses [F, 2 (n - 1)] by half cells."""
        return [(_copied(layer.knots), _copied(self._histogram(i)[0])) for i, layer in enumerate(self.layers)]

    def step(self, losses: Tensor) -> None:
        """Count the loss of each row of the last forward pass. In evaluation it does nothing."""
        check_tensor(losses, "losses")
        if not any(layer.training for layer in self.layers):
            return
        inputs = {i: x for i, layer in enumerate(self.layers) if (x := layer._last_input) is not None}
        if not inputs and torch.is_grad_enabled():
            raise RuntimeError("VCycle.step must follow a forward pass in training mode, one call for each")
        for i, x in inputs.items():
            self._count(i, x, _for_rows(losses.detach(), x.shape[:-1]))
            self.layers[i]._last_input = None
        is_updated = any(x is other for x in inputs.values() for other in self._updated)
        self._batches, self._updated = self._batches + bool(inputs), []
        if self.optimiser is None or is_updated:
            self._move_if_due()
        elif self._batches == self.every + _OVERDUE:
            warn("no knot can move, since the VCycle's optimiser takes no steps")

    def _after_update(self) -> None:
        if not any(layer.training for layer in self.layers) and any(
            layer.weight.grad is not None for layer in self.layers
        ):
            warn("no knot moves in evaluation mode: call model.train() before training")
            return
        self._updated = [layer._last_input for layer in self.layers]
        self._move_if_due()

    def _count(self, i: int, x: Tensor, losses: Tensor) -> None:
        rows, knots, _ = self.layers[i]._operands(x, is_new=False)
        losses = losses.to(rows.device).float().nan_to_num(-math.inf, math.inf, -math.inf)
        if not (len(losses) or is_distributed()):
            return
        # Nothing here may read from the device: no masked indexing, no `bincount`, no Python number.
        bar, (count, wanted, over, level) = (_top_of_ranks if is_distributed() else _top)(
            losses, self.top, self.group
        )
        edges = halved(knots)
        weight, index = ops.hat_pairs(rows, edges, layout.NEAREST)
        # No knot can do anything for a row at or beyond an end.
        is_inner = (rows > knots[:, 0]) & (rows < knots[:, -1])
        ranks = ((losses > bar).int() + (losses >= bar))[:, None]
        kinds = (ranks + 3 * (weight[..., 0] == 1)) * is_inner
        slots = ((index[..., 0].long() + 1) * 6 + kinds).flatten()  # the first bin is for NaN
        # Whole counts are summed exactly in any order, on any device and over any number of ranks.
        counts = slots.new_zeros(6 * (edges.numel() + 1)).scatter_add_(
            0, slots, slots.new_ones(()).expand_as(slots)
        )
        if is_distributed():
            distributed.all_reduce(counts, group=self.group)
        counts = counts[6:].view(*edges.shape, 2, 3)[:, :-1].double()  # by bin, on an edge or not, and rank
        _, tied, above = counts.sum(dim=2).unbind(2)
        high = above + tied * (wanted - over) / level.clamp_min(1)
        self._histograms[i] = histogram = self._histogram(i).to(rows.device)
        latest = torch.stack([high / wanted, counts.sum(dim=(2, 3)) / count.clamp_min(1)])
        histogram[:2].lerp_(latest, 1 / (_MEMORY * self.every))
        histogram[2] += counts[:, :, 1].sum(dim=2) / count.clamp_min(1)

    @torch.no_grad()
    def _move_if_due(self) -> None:
        if self._batches < self.every:
            return
        if self.record:
            self.history.append(self.snapshot())
        for i, layer in enumerate(self.layers):
            if layer.weight.requires_grad:
                self._move(i, layer)
        self._batches = 0

    def _move(self, i: int, layer: HatLinear) -> None:

        if is_distributed():
            distributed.broadcast(first := layer.knots.clone(), group=self.group, group_src=0)
            if not torch.equal(first, layer.knots):
                raise RuntimeError("this rank has other knots than the first: place them from the same rows")
        old, (high, density, on_edges) = _copied(layer.knots), _copied(self._histogram(i))
        has_levels = on_edges[:, ::2].sum(axis=1, keepdims=True) > _ON_KNOTS * self._batches
        layer.set_knots(np.where(has_levels, old, equal_mass_knots(old, high, self.bisect, self.floor)))
        new = _copied(layer.knots)
        _assign(layer.weight, carried(_as_table(layer.weight), old, new, density))
        # Interpolation keeps the second moments positive, and in proportion to the first.
        interpolation = design(old, new)
        for moment in self._moments(layer):
            _assign(moment, interpolation @ _as_table(moment))
        histograms = [rebinned(high, old, new), rebinned(density, old, new), 0 * on_edges]
        self._histograms[i] = torch.from_numpy(np.stack(histograms))

    def _moments(self, layer: HatLinear) -> list[Tensor]:
        """The optimiser's tensors that have an entry for each knot."""
        state = getattr(getattr(self.optimiser, "optim", self.optimiser), "state", {})  # ZeRO wraps one
        if isinstance(self.optimiser, torch.optim.LBFGS):  # its history is flat, and so cannot be carried
            state.clear()
        tensors = [value for value in state.get(layer.weight, {}).values() if isinstance(value, Tensor)]
        return [tensor for tensor in tensors if tensor.shape[:2] == layer.weight.shape[:2]]

    def state_dict(self) -> dict[str, Any]:
        return {
            "batches": self._batches,
            "histograms": [self._histogram(i).clone() for i in range(len(self.layers))],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        saved = [tuple(histogram.shape) for histogram in state["histograms"]]
        if saved != (own := list(map(_histogram_shape, self.layers))):
            raise ValueError(f"the saved histograms have shapes {saved}, but these layers need {own}")
        self._batches, self._histograms = state["batches"], [h.double().clone() for h in state["histograms"]]


def _top(losses: Tensor, share: float, _: Any) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The least of the highest losses; and the numbers of all, of those wanted, above it and equal to it."""
    wanted = max(1, round(share * len(losses)))
    bar = losses.topk(wanted).values[-1]
    over = (losses > bar).sum()
    return bar, (
        torch.full_like(over, len(losses)),
        torch.full_like(over, wanted),
        over,
        (losses == bar).sum(),
    )


def _top_of_ranks(losses: Tensor, share: float, group: Any) -> tuple[Tensor, tuple[Tensor, ...]]:
    """`_top` over all ranks. The host does not know their batches' sizes, so it selects by digits."""
    bits = (losses + 0.0).view(torch.int32).long()  # adding 0 makes -0 into 0
    keys = torch.where(bits < 0, -1 - bits, bits + 2**31)  # unsigned, and in the order of the floats
    prefix, over, is_candidate = keys.new_zeros(()), keys.new_zeros(()), torch.ones_like(keys)
    for shift in (16, 0):
        digits = keys >> shift & 0xFFFF
        counts = keys.new_zeros(2**16).scatter_add_(0, digits, is_candidate)
        distributed.all_reduce(counts, group=group)
        if shift:
            count = counts.sum()
            wanted = (share * count.double()).round().long().clamp_min(1)
        is_higher = over + counts.flip(0).cumsum(0).flip(0) < wanted
        digit = (~is_higher).sum() - 1
        prefix, over, is_candidate = (
            prefix | digit << shift,
            over + (counts * is_higher).sum(),
            is_candidate * (digits == digit),
        )
    bar = torch.where(prefix < 2**31, -1 - prefix, prefix - 2**31).int().view(torch.float32)
    return bar, (count, wanted, over, counts.gather(0, digit.clamp_min(0)[None])[0])


def _histogram_shape(layer: HatLinear) -> tuple[int, ...]:
    return 3, layer.in_features, 2 * layer.n_nodes - 2


def _copied(tensor: Tensor) -> Floats:
    return as_floats(tensor, "knots").copy()


def _for_rows(losses: Tensor, shape: torch.Size) -> Tensor:
    """One loss [q] for each row of a layer's input [*shape, F]."""
    losses = losses.to(torch.promote_types(losses.dtype, torch.float32))
    if losses.numel() == math.prod(shape) and (losses.squeeze().ndim < 2 or len(shape) == 1):
        return losses.flatten()
    if losses.shape[: len(shape)] == shape:
        return losses[..., None].flatten(len(shape)).sum(dim=-1).flatten()
    if losses.ndim and shape[: losses.ndim] == losses.shape:
        return losses.flatten().repeat_interleave(math.prod(shape[losses.ndim :]))
    raise ValueError(
        f"losses must have one value for each of the batch's rows, {tuple(shape)}, but have shape "
        f'{tuple(losses.shape)}: compute them with reduction="none", and call step after each forward pass'
    )


def _as_table(tensor: Tensor) -> Any:
    return as_floats(tensor.flatten(0, 1), "weight")


def _assign(tensor: Tensor, table: Any) -> None:
    tensor.copy_(torch.from_numpy(table).reshape(tensor.shape).to(tensor.dtype))
