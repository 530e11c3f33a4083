"""Compare `LagClassifier` with boosting on one to three inputs, where the true probabilities are known.

python experiments/classes.py [--set-aside] [--cache PEERS.json]

The excess log loss is the mean Kullback-Leibler divergence from the true probabilities. Without `--set-aside`
it runs the cases that the classifier was tuned on.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from many_columns import ours, print_row, tuned_lightgbm
from scipy.special import rel_entr, softmax
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier

SEEDS, TEST_ROWS = 2, 20_000


class Case(NamedTuple):
    name: str
    inputs: int
    rows: int
    is_set_aside: bool
    logits: (
        Callable  # of the inputs, which are uniform in ±1: the log odds, or a list with one for each class
    )

    def sample(self, rows: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, (rows, self.inputs))
        logits = self.logits(*x.T)
        chances = softmax(
            np.column_stack(logits if isinstance(logits, list) else [0 * logits, logits]), axis=1
        )
        return x, (rng.random((rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1), chances


def spiral(x: np.ndarray, y: np.ndarray, turn: float) -> np.ndarray:
    return np.cos(np.arctan2(y, x) - 7 * np.hypot(x, y) + 2 * np.pi * turn)


CASES = [
    Case("wave", 1, 1000, False, lambda x: 3 * np.sin(6 * x)),
    Case("step", 1, 2000, False, lambda x: np.where(x > 0.2, 2, -1.5) + x),
    Case("plane", 2, 300, False, lambda x, y: 3 * x - 2 * y),
    Case("disc", 2, 2000, False, lambda x, y: 25 * (0.6 - np.hypot(x, y))),
    Case("two spirals", 2, 4000, False, lambda x, y: 6 * spiral(x, y, 0)),
    Case("three sectors", 2, 1500, False, lambda x, y: [6 * x, 5 * y - 3 * x, -5 * y - 3 * x]),
    Case("rare bump", 2, 20_000, False, lambda x, y: -5 + 5 * np.exp(-12 * ((x - 0.3) ** 2 + y**2))),
    Case("saddle", 3, 5000, False, lambda x, y, z: 5 * x * y + 3 * np.sin(3 * z) * x),
    Case("chirp", 1, 3000, True, lambda x: 2.5 * np.sin(4 * (x + 1) ** 2)),
    Case("three bands", 1, 500, True, lambda x: [-5 * x - 1, 1 - 3 * x**2, 6 * x - 2]),
    Case("wavy border", 2, 1000, True, lambda x, y: 10 * (y - 0.5 * np.sin(4 * x))),
    Case("soft checkerboard", 2, 5000, True, lambda x, y: 6 * np.sin(6 * x) * np.sin(6 * y)),
    Case("box", 2, 3000, True, lambda x, y: np.where((abs(x) < 0.5) & (abs(y - 0.2) < 0.4), 2.5, -2.5)),
    Case("three spirals", 2, 6000, True, lambda x, y: [4 * spiral(x, y, k / 3) for k in range(3)]),
    Case("ball", 3, 4000, True, lambda x, y, z: 12 * (0.8 - np.sqrt(x**2 + y**2 + z**2))),
    Case(
        "helix", 3, 20_000, True, lambda x, y, z: 5 * (x * np.cos(3 * z) + y * np.sin(3 * z)) + 4 * x * y * z
    ),
]


def excess(case: Case, fit: Callable) -> float:
    losses = []
    for seed in range(SEEDS):
        (x, y, _), (test, _, chances) = case.sample(case.rows, seed), case.sample(TEST_ROWS, 100)
        losses.append(rel_entr(chances, fit(x, y, True).predict_proba(test)).sum(axis=1).mean())
    return float(np.mean(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    known = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    print_row("Case", "Inputs", "Rows", "Excess log loss", "/ LightGBM", "/ default boosting", header=True)
    ratios = []
    for case in (case for case in CASES if case.is_set_aside == options.set_aside):
        if case.name not in known:
            known[case.name] = excess(case, tuned_lightgbm)
            if options.cache:
                options.cache.write_text(json.dumps(known, indent=0))
        own, boosted = (
            excess(case, ours),
            excess(case, lambda x, y, _: HistGradientBoostingClassifier(random_state=0).fit(x, y)),
        )
        ratios.append([own / known[case.name], own / boosted])
        print_row(
            case.name, case.inputs, f"{case.rows:,}", f"{own:.4f}", *(f"{each:.2f}" for each in ratios[-1])
        )
    summary = (f"{gmean(column):.2f} ({max(column):.2f})" for column in np.transpose(ratios))
    print_row("Geometric mean (worst)", "", "", "", *summary)


if __name__ == "__main__":
    main()
