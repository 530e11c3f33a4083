"""Find the head of a classifier, and what it is given."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

_HEAD_NAMES = {"classifier", "fc", "head", "heads", "score"}
_ENOUGH_ROWS = 10_000
_BATCH = 64


def _can_be_head(module: nn.Module) -> bool:
    if isinstance(module, nn.Conv2d):
        is_pointwise = (*module.kernel_size, *module.stride, module.groups) == (1,) * 5
        return is_pointwise and module.padding in ((0, 0), "same", "valid")
    return isinstance(module, nn.Linear)


def candidates(model: Any, head: str | nn.Module | None) -> list[nn.Module]:
    """The layers that could be the head, with the likeliest last."""
    if head is None and hasattr(model, "get_classifier"):  # timm
        named = model.get_classifier()
        head = named[0] if isinstance(named, tuple) else named
    scope = model if head is None else model.get_submodule(head) if isinstance(head, str) else head
    if not any(scope is module for module in model.modules()):
        raise ValueError("head must be a part of the model")
    layers = {name: module for name, module in scope.named_modules() if _can_be_head(module)}
    if not layers:
        raise ValueError(
            f"found no nn.Linear or 1 x 1 nn.Conv2d to serve as the head in {type(scope).__name__}"
        )
    return [layers[name] for name in sorted(layers, key=lambda name: name.split(".")[0] in _HEAD_NAMES)]


def features_of(head: nn.Module, args: tuple, kwargs: dict[str, Any]) -> Tensor:
    """The input of a call, with the features last."""
    features = (*args, *kwargs.values())[0]
    return features.movedim(-3, -1) if isinstance(head, nn.Conv2d) else features


def _batches(samples: Any, like: Tensor) -> Iterator[tuple[tuple, dict[str, Any]]]:
    """The arguments of each call of the model."""
    if isinstance(samples, np.ndarray):
        samples = torch.tensor(samples, dtype=like.dtype if samples.dtype.kind == "f" else None)
    samples = DataLoader(samples, _BATCH) if isinstance(samples, Dataset) else samples
    for batch in [samples] if isinstance(samples, Tensor | Mapping | tuple) else samples:
        inputs = batch[0] if isinstance(batch, tuple | list) else batch
        if isinstance(inputs, Tensor):
            yield from (
                ((part.to(like.device),), {})
                for part in inputs.split(_BATCH if inputs.ndim > 2 else 64 * _BATCH)
            )
        elif isinstance(inputs, Mapping):
            named = {name: value for name, value in inputs.items() if name not in ("label", "labels")}
            yield (), {name: v.to(like.device) if isinstance(v, Tensor) else v for name, v in named.items()}
        else:
            raise TypeError(f"a batch of samples must be a tensor or a dict, not {type(inputs).__name__}")


@torch.no_grad()
def sample_features(model: nn.Module, samples: Any, layers: list[nn.Module]) -> tuple[nn.Module, Tensor]:
    """The last of the layers to run, and its inputs [rows, features]."""
    last: list[Any] = []
    parts = []

    def note(*call: Any) -> None:
        last[:] = call

    hooks = [layer.register_forward_pre_hook(note, with_kwargs=True) for layer in layers]
    try:
        for args, kwargs in _batches(samples, next(model.parameters())):
            model(*args, **kwargs)
            if not last:
                raise ValueError(
                    "the model does not call its head on these samples: name the head with head="
                )
            features, mask = features_of(*last), kwargs.get("attention_mask")
            if mask is not None and mask.shape == features.shape[:-1]:  # the head also sees the padding
                features = features[mask.bool()]
            parts.append(features.reshape(-1, features.shape[-1]).clone())
            if sum(map(len, parts)) >= _ENOUGH_ROWS:
                break
    finally:
        for hook in hooks:
            hook.remove()
    if not parts:
        raise ValueError("samples is empty")
    return last[0], torch.cat(parts)
