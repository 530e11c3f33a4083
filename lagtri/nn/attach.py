"""Put a `LagAdapter` beside the head of a classifier, and take it off again."""

from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .adapter import LagAdapter
from .heads import candidates, features_of, sample_features


class _Attachment(NamedTuple):
    """What `remove_adapter` has to undo. It is kept on the model, so that copies have their own."""

    head: nn.Module
    trainable: list[nn.Parameter]
    training: list[nn.Module]


@cache
def _with_adapter(kind: Any) -> type:
    """A head's class, with the residual added. torch.compile notices a new class, but not a new hook."""

    class Adapted(kind):
        def forward(self, *args: Any, **kwargs: Any) -> Tensor:
            output = super().forward(*args, **kwargs)
            residual = self.lag_adapter(features_of(self, args, kwargs)).to(output.dtype)
            return output + (residual.movedim(-1, -3) if isinstance(self, nn.Conv2d) else residual)

        def __reduce_ex__(self, protocol: Any) -> tuple:
            return _blank_head, (kind,), self.__getstate__()

    Adapted.__name__ = f"Adapted{kind.__name__}"
    return Adapted


def _change_class(head: nn.Module, kind: Any) -> None:
    head.__class__ = kind
    if torch.__version__ < "2.13":  # compiled code would go on with the old one
        torch.compiler.reset()


def _blank_head(kind: type) -> Any:
    return object.__new__(_with_adapter(kind))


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
        samples: inputs to fit the PCA on: a tensor, a dict of keyword arguments, a Dataset, or a DataLoader
            or list of batches. It stops at 10,000 rows of features. Without any, the projection is random.
        rank, n_nodes, train_pca: as in `LagAdapter`. The rank is 32, or the head's inputs if they are fewer.
        head: the `nn.Linear` or 1 x 1 `nn.Conv2d` that gives the scores, or its name. It is found by default.
        adapter: one to attach in place of a new one, as from `lagtri.load`.

    Returns:
        The adapter. Its parameters are the only ones of the model that still train.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if isinstance(model, DistributedDataParallel):
        raise ValueError("DistributedDataParallel would not see the adapter: adapt the model, then wrap it")
    if any("lag_adapter" in module._modules for module in model.modules()):
        raise ValueError("this model already has an adapter: call lagtri.remove_adapter(model) first")
    if adapter is not None and samples is not None:
        raise ValueError("samples would overwrite the projection of the given adapter: pass one of them")
    layers, training = candidates(model, head), [module for module in model.modules() if module.training]
    try:
        layer, features = (
            (layers[-1], None) if samples is None else sample_features(model.eval(), samples, layers)
        )
    finally:
        _set_training(model, training)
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
    kind: Any = type(layer)
    _change_class(layer, _with_adapter(kind))
    vars(model).update(
        _lag_attachment=_Attachment(layer, trainable, training), train=partial(_train_adapter, model)
    )
    model.train(model.training)
    return adapter


def remove_adapter(model: nn.Module) -> LagAdapter:
    """Undo `adapt`, and return the adapter. The model's parameters and modes are as they were."""
    if "_lag_attachment" not in vars(model):
        raise ValueError("this model has no adapter: pass the one that lagtri.adapt was given")
    head, trainable, training = vars(model).pop("_lag_attachment")
    adapter = head.lag_adapter
    _change_class(head, type(head).__base__)
    del head.lag_adapter, model.train
    for parameter in trainable:
        parameter.requires_grad_(True)
    _set_training(model, training)
    return adapter


def _set_training(model: nn.Module, training: list[nn.Module]) -> None:
    chosen = set(training)
    for module in model.modules():
        module.training = module in chosen


def _train_adapter(model: Any, mode: bool = True) -> nn.Module:
    """The model's own flag stays off too, since many a `forward` reads it for dropout."""
    type(model).train(model, False)
    model._lag_attachment.head.lag_adapter.train(mode)
    return model
