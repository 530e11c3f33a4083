"""What the head of a pretrained transformers model sees on Fashion-MNIST or ImageNet, cached on disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import fashion
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModelForImageClassification

Batches = Iterable[tuple[Tensor, Tensor]]
_BATCH = 100


def fashion_batches(processor: Any, part: str, count: int, side: int) -> Iterator[tuple[Tensor, Tensor]]:
    images, labels = fashion.read(part)
    mean, std = (
        torch.tensor(values)[:, None, None] for values in (processor.image_mean, processor.image_std)
    )
    for some, their in zip(images[:count].split(_BATCH), labels[:count].split(_BATCH), strict=True):
        yield (nn.functional.interpolate(some, side, mode="bilinear") - mean) / std, their


def folder_batches(processor: Any, folder: Path) -> Batches:
    """A folder for each class, in the order of their names, as ImageNet is unpacked."""
    classes = sorted(path for path in folder.iterdir() if path.is_dir())
    files = [(path, label) for label, home in enumerate(classes) for path in sorted(home.iterdir())]

    def decode(batch: list[tuple[Path, int]]) -> tuple[Tensor, Tensor]:
        images = [Image.open(path).convert("RGB") for path, _ in batch]
        return processor(images, return_tensors="pt")["pixel_values"], torch.tensor(
            [label for _, label in batch]
        )

    return torch.utils.data.DataLoader(files, _BATCH, collate_fn=decode, num_workers=torch.get_num_threads())


@torch.no_grad()
def _features(model: nn.Module, head: nn.Linear, batches: Batches, device: str) -> tuple[Tensor, Tensor]:
    features, labels = [], []
    with head.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].half().cpu())):
        for images, their in batches:
            model(images.to(device, memory_format=torch.channels_last))
            labels.append(their)
    return torch.cat(features), torch.cat(labels)


def load(name: str, imagenet: Path | None, count: int, side: int, cache: Path, device: str) -> dict[str, Any]:
    """Features and labels under "train" and "test"; the model's own "head" and count of "parameters"."""
    source = f"imagenet-{imagenet.resolve().name}" if imagenet else f"fashion-{count}-{side}"
    path = cache / f"{name.replace('/', '--')}-{source}.pt"
    if not path.exists():
        model = AutoModelForImageClassification.from_pretrained(name)
        processor = AutoImageProcessor.from_pretrained(name)
        model = model.eval().to(device, memory_format=torch.channels_last)
        head = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
        if imagenet:
            parts = [folder_batches(processor, imagenet / part) for part in ("train", "val")]
        else:
            parts = [
                fashion_batches(processor, "train", count, side),
                fashion_batches(processor, "t10k", 10_000, side),
            ]
        train, test = (_features(model, head, part, device) for part in parts)
        cache.mkdir(parents=True, exist_ok=True)
        content = {
            "train": train,
            "test": test,
            "head": head.state_dict(),
            "parameters": model.num_parameters(),
        }
        torch.save(content, draft := path.with_suffix(".draft"))
        draft.replace(path)
    return torch.load(path, map_location="cpu")
