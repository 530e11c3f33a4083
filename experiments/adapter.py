"""`LagAdapter` on a frozen backbone, beside LoRA on the head and an MLP adapter of the same size.

python experiments/adapter.py                              ResNet-50 on Fashion-MNIST
python experiments/adapter.py --imagenet DIR --model NAME  the paper's Table 1; DIR holds train/ and val/

Features are cached, so there is no augmentation. Learning rates, the head's penalty and the epoch that counts
as converged are chosen on a sixth of the training rows. --out adds the results to a file for viz/figure_3.py.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import backbone
import numpy as np
import torch
from timing import print_row
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import lagtri

RATES = 3e-5, 1e-4, 3e-4, 1e-3, 3e-3
Part = tuple[Tensor, Tensor]


@torch.no_grad()
def evaluate(scores: Callable[[Tensor], Tensor], part: Part) -> tuple[float, float, float]:
    """Cross-entropy, and top-1 and top-5 accuracy in %."""
    logits, labels = torch.cat([scores(rows.float()) for rows in part[0].split(4096)]), part[1]
    hits = logits.topk(min(5, logits.shape[1])).indices == labels[:, None]
    return cross_entropy(logits, labels).item(), *(
        100 * h.sum().item() / len(hits) for h in (hits[:, 0], hits)
    )


def converged_head(train: Part, validation: Part) -> nn.Linear:
    """Logistic regression, solved by L-BFGS on standardised features."""
    x, labels = train[0].float(), train[1]
    mean, spread = x.mean(dim=0), x.std(dim=0).mean()
    x, heads = (x - mean) / spread, []
    torch.manual_seed(0)
    layer = nn.Linear(x.shape[1], int(labels.max()) + 1, device=x.device)
    for penalty in (3e-2, 1e-2, 3e-3, 1e-3):
        optimiser = torch.optim.LBFGS(
            layer.parameters(), max_iter=500, tolerance_grad=1e-4, line_search_fn="strong_wolfe"
        )

        def loss(penalty: float = penalty) -> Tensor:
            layer.zero_grad()
            (value := cross_entropy(layer(x), labels) + penalty * layer.weight.square().sum()).backward()
            return value.detach()

        optimiser.step(loss)
        heads.append(head := nn.Linear(*layer.weight.T.shape, device=x.device).requires_grad_(False))
        head.load_state_dict(
            {"weight": layer.weight / spread, "bias": layer.bias - layer.weight @ mean / spread}
        )
    return min(heads, key=lambda head: evaluate(head, validation)[0])


class Bottleneck(nn.Sequential):
    """Zero at first. It gets centred and scaled features, as `LagAdapter` does."""

    def __init__(self, sample: Tensor, width: int, outputs: int, activation: nn.Module) -> None:
        super().__init__(nn.Linear(sample.shape[1], width), activation, nn.Linear(width, outputs, bias=False))
        self.mean, self.spread = sample.mean(dim=0), sample.std(dim=0).mean()
        nn.init.zeros_(self[2].weight)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward((x - self.mean) / self.spread)


def branches(sample: Tensor, outputs: int, rank: int, nodes: int) -> dict[str, Callable[[], nn.Module]]:
    inputs = sample.shape[1]
    width = round(rank * (inputs + 1 + nodes * outputs) / (inputs + 1 + outputs))
    fitted = lagtri.LagAdapter(inputs, outputs, rank, nodes).fit_pca(sample).state_dict()

    def adapter(pca: bool = True, **options: bool) -> nn.Module:
        result = lagtri.LagAdapter(inputs, outputs, rank, nodes, **options)
        result.load_state_dict(fitted if pca else result.state_dict())
        return result

    return {
        "LagAdapter": adapter,
        "LagAdapter, V-cycle": adapter,
        "LagAdapter, frozen PCA": lambda: adapter(train_pca=False),
        "LagAdapter, frozen PCA, V-cycle": lambda: adapter(train_pca=False),
        "LagAdapter, random projection": lambda: adapter(pca=False),
        "LoRA on the head": lambda: Bottleneck(sample, width, outputs, nn.Identity()),
        "MLP adapter": lambda: Bottleneck(sample, width, outputs, nn.GELU()),
    }


def run(
    name: str, make: Callable, head: nn.Module, parts: list[Part], rate: float, seed: int, epochs: int
) -> Any:
    """Figures [epoch, validation or test, 3], until the validation loss has not fallen for three epochs."""
    torch.manual_seed(seed)
    (x, labels), figures = parts[0], []
    branch = make().to(x.device)
    optimiser = torch.optim.Adam(branch.parameters(), rate)
    cycle = lagtri.VCycle(branch, optimiser) if "V-cycle" in name else None

    def scores(rows: Tensor) -> Tensor:
        return head(rows) + branch(rows)

    while len(figures) < epochs and (
        not figures or len(figures) - np.argmin([f[0][0] for f in figures]) <= 3
    ):
        for batch in torch.randperm(len(x)).split(256):
            losses = cross_entropy(scores(x[batch].float()), labels[batch], reduction="none")
            optimiser.zero_grad()
            losses.mean().backward()
            optimiser.step()
            if cycle:
                cycle.step(losses)
        figures.append([evaluate(scores, part) for part in parts[1:]])
    return np.array(figures)


def compare(data: dict[str, Any], options: argparse.Namespace) -> list[dict[str, Any]]:
    x, labels = data["train"]
    order = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))
    parts = [(x[rows], labels[rows]) for rows in (order[len(x) // 6 :], order[: len(x) // 6])]
    parts = [tuple(tensor.to(options.device) for tensor in part) for part in (*parts, data["test"])]
    if options.imagenet:
        head = nn.Linear(*data["head"]["weight"].T.shape, device=options.device).requires_grad_(False)
        head.load_state_dict(data["head"])
    else:
        head = converged_head(*parts[:2])
    base = [evaluate(head, parts[2])]
    results = [{"method": "Head alone", "parameters": 0, "first": base, "converged": base}]
    sample = parts[0][0][:10_000].float()
    for name, make in branches(sample, head.out_features, options.rank, options.nodes).items():
        pilots = {rate: run(name, make, head, parts, rate, 0, options.epochs)[:, 0, 0] for rate in RATES}
        first, last = (min(RATES, key=lambda rate: pilots[rate][:stop].min()) for stop in (1, None))
        seeds = range(options.seeds)
        runs = [run(name, make, head, parts, last, seed, options.epochs) for seed in seeds]
        results.append(
            {
                "method": name,
                "parameters": sum(p.numel() for p in make().parameters() if p.requires_grad),
                "first": [run(name, make, head, parts, first, seed, 1)[0, 1].tolist() for seed in seeds],
                "converged": [figures[figures[:, 0, 0].argmin(), 1].tolist() for figures in runs],
                "rates": [first, last],
            }
        )
    return results


def cell(values: np.ndarray, digits: int) -> str:
    return f"{values.mean():.{digits}f}" + (f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="microsoft/resnet-50", help="a transformers image classifier")
    parser.add_argument("--imagenet", type=Path)
    parser.add_argument("--out", type=Path, help="a JSON file")
    parser.add_argument("--cache", type=Path, default=Path(".features_cache"))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    for flag, default in {
        "images": 24_000,
        "side": 112,
        "rank": 32,
        "nodes": 8,
        "epochs": 30,
        "seeds": 3,
    }.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    options = parser.parse_args()
    data = backbone.load(
        options.model, options.imagenet, options.images, options.side, options.cache, options.device
    )
    results = compare(data, options)

    columns = [("Accuracy", 1, 2), *[("Top-5", 2, 2)] * bool(options.imagenet), ("Cross-entropy", 0, 4)]
    stages = {"first": "one epoch", "converged": "converged"}
    print_row(
        "Branch",
        "Trained parameters",
        *(f"{c[0]}, {s}" for s in stages.values() for c in columns),
        header=True,
    )
    for row in results:
        cells = (cell(np.array(row[stage])[:, i], digits) for stage in stages for _, i, digits in columns)
        print_row(row["method"], f"{row['parameters']:,}", *cells)
    if options.out:
        saved = json.loads(options.out.read_text()) if options.out.exists() else {}
        source = "ImageNet" if options.imagenet else "Fashion-MNIST"
        saved.setdefault(source, {})[options.model] = {"parameters": data["parameters"], "results": results}
        options.out.write_text(json.dumps(saved) + "\n")
