"""Put a `LagAdapter` beside the head of a classifier, and take it off again."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from .adapter import LagAdapter

_HEAD_NAMES = {"classifier", "fc", "head", "heads", "score"}
_ENOUGH_ROWS = 10_000
_BATCH = 64


class _Attachment(NamedTuple):
    """What `remove_adapter` has to undo. It is kept on the model, so that copies have their own."""

    head: nn.Module
    hook: RemovableHandle
    trainable: list[nn.Parameter]


def adapt(
    model: nn.Module,
    samples: Any = None,
    *,
    rank: int | None = None,
    n_nodes: int = 8,
    train_pca: bool = True,
    head: str | nn.Module | None = None,
    adapter: LagAdapter | None = None,
) -> LagAdapter:
    """Freeze a classifier in place, and add an adapter's output to that of its head (Eq. 7).

    Call the model as before. From here on its own layers stay in evaluation mode, and `model.train()` only
    switches the adapter.

    Args:
        model: a plain PyTorch, torchvision, timm or transformers classifier.
        samples: inputs to fit the PCA on: a tensor, a dict of keyword arguments, or a DataLoader or list of
            those or of (input, label) pairs. 10,000 are used. Without any, the projection is random.
        rank, n_nodes, train_pca: as in `LagAdapter`. The rank is 32, or the head's inputs if they are fewer.
        head: the `nn.Linear` or 1 x 1 `nn.Conv2d` that gives the scores, or its name. It is found by default.
        adapter: one to attach in place of a new one, as from `lagtri.load`.

    Returns:
        The adapter. Its parameters are the only ones of the model that still train.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if any("lag_adapter" in module._modules for module in model.modules()):
        raise ValueError("this model already has an adapter: call lagtri.remove_adapter(model) first")
    if adapter is not None and samples is not None:
        raise ValueError("samples would overwrite the projection of the given adapter: pass one of them")
    layer, features = _find_head(model, head), None
    if samples is not None:
        layer, features = _sample_features(model, samples, layer, head is None)
    weight: Any = layer.weight
    outputs, inputs = weight.shape[:2]
    if adapter is None:
        dtype = torch.promote_types(weight.dtype, torch.float32)
        rank = min(32, inputs) if rank is None else rank
        adapter = LagAdapter(
            inputs, outputs, rank, n_nodes, train_pca=train_pca, device=weight.device, dtype=dtype
        )
        if features is not None:
            adapter.fit_pca(features)
    elif (adapter.in_features, adapter.out_features) != (inputs, outputs):
        raise ValueError(
            f"the adapter maps {adapter.in_features} features to {adapter.out_features}, but the head maps "
            f"{inputs} to {outputs}"
        )

    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    for parameter in model.parameters():
        parameter.requires_grad_(False).grad = None
    layer.lag_adapter = adapter.to(weight.device)
    hook = layer.register_forward_hook(_add_residual, prepend=True, with_kwargs=True)
    vars(model).update(
        _lag_attachment=_Attachment(layer, hook, trainable), train=partial(_train_adapter, model)
    )
    model.train(model.training)
    return adapter


def remove_adapter(model: nn.Module) -> LagAdapter:
    """Undo `adapt`, and return the adapter. The parameters that trained before do so again."""
    if "_lag_attachment" not in vars(model):
        raise ValueError("this model has no adapter: pass the one that lagtri.adapt was given")
    head, hook, trainable = vars(model).pop("_lag_attachment")
    adapter = head.lag_adapter
    hook.remove()
    del head.lag_adapter, model.train
    for parameter in trainable:
        parameter.requires_grad_(True)
    model.train(model.training)
    return adapter


def _train_adapter(model: Any, mode: bool = True) -> nn.Module:
    type(model).train(model, False)
    model._lag_attachment.head.lag_adapter.train(mode)
    model.training = mode
    return model


def _features_of(head: nn.Module, args: tuple, kwargs: dict[str, Any]) -> Tensor:
    features = args[0] if args else kwargs["input"]
    return features.movedim(-3, -1) if isinstance(head, nn.Conv2d) else features


def _add_residual(head: Any, args: tuple, kwargs: dict[str, Any], output: Tensor) -> Tensor:
    residual = head.lag_adapter(_features_of(head, args, kwargs)).to(output.dtype)
    return output + (residual.movedim(-1, -3) if isinstance(head, nn.Conv2d) else residual)


def _can_be_head(module: nn.Module) -> bool:
    if isinstance(module, nn.Conv2d):
        return (module.kernel_size, module.stride, module.padding, module.groups) == (
            (1, 1),
            (1, 1),
            (0, 0),
            1,
        )
    return isinstance(module, nn.Linear)


def _find_head(model: Any, head: str | nn.Module | None) -> nn.Module:
    if head is None and hasattr(model, "get_classifier"):  # timm
        named = model.get_classifier()
        head = named[0] if isinstance(named, tuple) else named
    if head is not None:
        scope = model.get_submodule(head) if isinstance(head, str) else head
        if not any(scope is module for module in model.modules()):
            raise ValueError("head must be a part of the model")
    else:
        scope = model
    layers = {name: module for name, module in scope.named_modules() if _can_be_head(module)}
    if not layers:
        raise ValueError(
            f"found no nn.Linear or 1 x 1 nn.Conv2d to serve as the head in {type(scope).__name__}"
        )
    return layers[max(reversed(layers), key=lambda name: name.split(".")[0] in _HEAD_NAMES)]


def _batches(samples: Any) -> Iterator[Any]:
    """Tensors, and dicts of keyword arguments."""
    for batch in [samples] if isinstance(samples, Tensor | Mapping | tuple) else samples:
        inputs = batch[0] if isinstance(batch, tuple | list) else batch
        if isinstance(inputs, Tensor):
            yield from inputs.split(_BATCH if inputs.ndim > 2 else 64 * _BATCH)
        elif isinstance(inputs, Mapping):
            yield {name: value for name, value in inputs.items() if name not in ("label", "labels")}
        else:
            raise TypeError(f"a batch of samples must be a tensor or a dict, not {type(inputs).__name__}")


@torch.no_grad()
def _sample_features(model: nn.Module, samples: Any, head: Any, is_guess: bool) -> tuple[nn.Module, Tensor]:
    """The head, and its inputs [rows, features]. A guess gives way to the last layer that really runs."""
    last: list[Any] = []
    layers = (
        filter(_can_be_head, model.modules()) if is_guess and not hasattr(model, "get_classifier") else [head]
    )
    hooks = [
        layer.register_forward_pre_hook(lambda *call: last.__setitem__(slice(None), call), with_kwargs=True)
        for layer in layers
    ]
    modes, parts, device = (
        {module: module.training for module in model.modules()},
        [],
        next(model.parameters()).device,
    )
    try:
        model.eval()
        for batch in _batches(samples):
            if isinstance(batch, Tensor):
                model(batch.to(device))
            else:
                model(**{name: v.to(device) if isinstance(v, Tensor) else v for name, v in batch.items()})
            if not last:
                raise ValueError(
                    "the model does not call its head on these samples: name the head with head="
                )
            features = _features_of(*last)
            parts.append(features.reshape(-1, features.shape[-1]).clone())
            if sum(map(len, parts)) >= _ENOUGH_ROWS:
                break
    finally:
        for hook in hooks:
            hook.remove()
        for module, mode in modes.items():
            module.training = mode
    if not parts:
        raise ValueError("samples is empty")
    return last[0], torch.cat(parts)
