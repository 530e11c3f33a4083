"""What each adapter gains, from the results that `experiments/adapter.py --out` wrote.

With results for several backbones, a second picture sets cross-entropy against model size, as the paper does.
"""

import json

import numpy as np
import page

results = json.loads((page.ROOT / "experiments" / "adapter.json").read_text())
source = "ImageNet" if "ImageNet" in results else "Fashion-MNIST"
name, run = next(iter(results[source].items()))
head, *branches = run["results"]

figure = page.new(9, 3.3)
figure.suptitle(f"{name}, frozen, on {source}: a dot for each seed")
for ax, column, label in zip(
    figure.subplots(1, 2, sharey=True), (0, 1), ("test cross-entropy", "test accuracy, %"), strict=True
):
    ax.axvline(head["first"][0][column], color="0.4", linewidth=1, label="head alone")
    for stage, words, style, shift in (
        ("first", "one epoch", "C0o", -0.15),
        ("converged", "converged", "C1s", 0.15),
    ):
        values = np.array([branch[stage] for branch in branches])[..., column]
        rows = np.arange(len(branches)).repeat(values.shape[1]) + shift
        ax.plot(values.ravel(), rows, style, markersize=4, alpha=0.8, label=words)
    ax.set_yticks(range(len(branches)), [branch["method"] for branch in branches])
    ax.set(xlabel=label, ylim=(len(branches) - 0.5, -0.5))
    ax.grid(axis="y", color="0.92")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
page.save(figure, "figure_3")

if len(results[source]) > 1:
    ax = (figure := page.new(5, 4)).subplots()
    for name, run in results[source].items():
        pair = run["results"][0], run["results"][2]
        sizes = [run["parameters"] + row["parameters"] for row in pair]
        ax.loglog(sizes, [np.mean(row["first"], axis=0)[0] for row in pair], "o-", markevery=[0], label=name)
    ax.set(xlabel="parameters, without (dot) and with the adapter", ylabel="test cross-entropy")
    ax.legend(frameon=False)
    page.save(figure, "figure_3_scaling")
