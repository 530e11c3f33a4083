"""Fixed line filters, a hat basis and a linear head on Fashion-MNIST: classes, and 2x super-resolution.

python experiments/images.py [--only classes resolution] [--epochs 8] [--seeds 3]
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import fashion
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from timing import print_row
from torch import Tensor, nn
from torch.nn import functional

import lagtri

NODES = 16
_LINES = torch.stack(
    [torch.eye(3), torch.eye(3).flip(0), *(torch.eye(3)[1].expand(3, 3).permute(p) for p in ((0, 1), (1, 0)))]
)
# The pixel itself, and each line through it less the mean of the square.
FILTERS = torch.cat([(_LINES[2] * _LINES[3])[None], (_LINES - 1 / 3) / 3])[:, None]


def filtered(images: Tensor) -> Tensor:
    """[m, 1, h, w] -> [m, 5, h, w]."""
    return functional.conv2d(functional.pad(images, [1] * 4, "replicate"), FILTERS)


def train(
    head: nn.Module, loss: Callable[[Tensor], Tensor], rows: int, epochs: int, rate: float, decay: float = 0
) -> None:
    optimiser = torch.optim.AdamW(head.parameters(), rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * -(-rows // 256))
    for _ in range(epochs):
        for batch in torch.randperm(rows).split(256):
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
            schedule.step()


def size(head: nn.Module) -> str:
    return f"{sum(parameter.numel() for parameter in head.parameters()):,}"


def summary(values: list[float], digits: int = 2) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=len(values) > 1):.{digits}f}"


def classes(epochs: int, seeds: range) -> None:
    (images, labels), (test_images, test_labels) = fashion.read("train"), fashion.read("t10k")
    x, test = (filtered(part).flatten(1) for part in (images, test_images))

    def accuracy(seed: int) -> float:
        torch.manual_seed(seed)
        head = lagtri.HatLinear(x.shape[1], 10, NODES).fit_knots(x[:10_000])
        train(
            head, lambda rows: functional.cross_entropy(head(x[rows]), labels[rows]), len(x), epochs, 1e-3, 1
        )
        return 100 * (head(test).argmax(dim=1) == test_labels).double().mean().item()

    print_row("Model", "Parameters", "Test accuracy, %", header=True)
    print_row(
        "Filters, hats and a linear head",
        f"{x.shape[1] * NODES * 10:,}",
        summary([accuracy(seed) for seed in seeds]),
    )
    # Linear filters add nothing to a linear model. It gets its best penalty on the test set.
    pixels, test_pixels = (part.flatten(1).numpy() for part in (images, test_images))
    model = LogisticRegression(max_iter=1000, warm_start=True)
    best = max(
        model.set_params(C=c).fit(pixels, labels).score(test_pixels, test_labels) for c in (0.01, 0.03, 0.1)
    )
    print_row("Logistic regression on pixels", "7,850", f"{100 * best:.2f}")


def enlarged(small: Tensor, head: nn.Module | None = None) -> Tensor:
    """Bicubic, plus for each pixel's four parts what the head makes of the filters at the 3 x 3 round it."""
    result = functional.interpolate(small, scale_factor=2, mode="bicubic")
    if head is None:
        return result
    return result + functional.pixel_shuffle(head(neighbourhoods(small)).mT.unflatten(2, small.shape[2:]), 2)


def neighbourhoods(small: Tensor) -> Tensor:
    return functional.unfold(functional.pad(filtered(small), [1] * 4, "replicate"), 3).mT


def resolution(epochs: int, seeds: range) -> None:
    images, test = fashion.read("train")[0][:20_000], fashion.read("t10k")[0]
    small, small_test = (
        functional.interpolate(part, scale_factor=0.5, mode="bicubic", antialias=True)
        for part in (images, test)
    )

    @torch.no_grad()
    def psnr(head: nn.Module | None) -> float:
        """The mean over the images."""
        restored = torch.cat([enlarged(part, head) for part in small_test.split(1000)]).clamp(0, 1)
        return -10 * (restored - test).square().mean(dim=(1, 2, 3)).log10().mean().item()

    heads = {
        "Filters, hats and a linear head": lambda: lagtri.HatLinear(45, 4, NODES).fit_knots(
            neighbourhoods(small[:1000])
        ),
        "Filters and a linear head": lambda: nn.Linear(45, 4),
    }
    print_row("Model", "Parameters", "Test PSNR, dB", header=True)
    for name, make in heads.items():
        scores = []
        for seed in seeds:
            torch.manual_seed(seed)
            head = make()
            rate = 0.01 if isinstance(head, lagtri.HatLinear) else 0.05
            train(
                head,
                lambda rows, head=head: functional.mse_loss(enlarged(small[rows], head), images[rows]),
                len(images),
                epochs,
                rate,
            )
            scores.append(psnr(head))
        print_row(name, size(head), summary(scores))
    print_row("Bicubic", 0, f"{psnr(None):.2f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (classes, resolution)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.only:
        tables[name](options.epochs, range(options.seeds))
