"""Measure `LagRegressor` with default settings beside its peers, over three seeds.

python experiments/regression.py [--only paper suite speed] [--seeds 3]
"""

import argparse
import resource
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import numpy as np
import pandas as pd
import peers
from scipy.stats import gmean
from sklearn.metrics import r2_score
from suite import SUITE, WEAK_SPOTS, Problem
from timing import best_time, print_row

from lagtri import LagRegressor, datasets

TREES = {"boosting": peers.boosting, "extra trees": peers.extra_trees, "neighbours": peers.neighbours}


def timed_fit(model: Any, x: np.ndarray, y: np.ndarray) -> float:
    start = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - start


def paper(seeds: range) -> None:
    print_row("Set", "R² of the true mean", "R² of the fit", "Largest gap", header=True)
    for name in datasets.NAMES:
        scores = []
        for data in (datasets.paper(name, seed) for seed in seeds):
            fitted = LagRegressor().fit(data.x_train, data.y_train).score(data.x_test, data.y_test)
            scores.append((r2_score(data.y_test, data.mean(data.x_test)), fitted))
        print_row(
            name, *(f"{score:.4f}" for score in np.mean(scores, axis=0)), f"{-np.diff(scores).min():.4f}"
        )


def run(problem: Problem, seed: int) -> dict[str, float]:
    x, y, test, truth = problem.draw(seed)
    models = {
        "lagtri": LagRegressor(),
        "P-spline": peers.PSpline(),
        **{name: make() for name, make in TREES.items()},
    }
    seconds = {name: timed_fit(model, x, y) for name, model in models.items()}
    figures = {name: np.mean((model.predict(test) - truth) ** 2) for name, model in models.items()}
    mean, std = models["lagtri"].predict(test, return_std=True)
    ours, theirs = (
        best_time(lambda name=name: models[name].predict(test), 3) for name in ("lagtri", "boosting")
    )
    ratios = {"fit": seconds["lagtri"] / seconds["extra trees"], "predict": ours / theirs}
    return figures | ratios | {"cover": np.mean(np.abs(mean - truth) < 1.96 * std)}


def compare(problems: list[Problem], seeds: range) -> None:
    """Errors are mean squared, against the true function."""
    heads = "Error / best of trees and k-NN", "Error / P-spline", "95% intervals cover"
    print_row("Function", "Rows", "Kind", *heads, "Fit / ExtraTrees", "Predict / boosting", header=True)
    rows = []
    for problem in problems:
        LagRegressor().fit(*problem.draw(0)[:2]).predict(np.zeros((1, problem.dim)))  # compiles
        mean = pd.DataFrame([run(problem, seed) for seed in seeds]).mean()
        ratios = mean["lagtri"] / mean[list(TREES)].min(), mean["lagtri"] / mean["P-spline"]
        rows.append((problem.kind, *ratios))
        cells = (
            *(f"{ratio:.2f}" for ratio in ratios),
            f"{mean['cover']:.1%}",
            f"{mean['fit']:.2f}",
            f"{mean['predict']:.3f}",
        )
        print_row(f"{problem.dim}-D {problem.name}", f"{problem.rows:,}", problem.kind, *cells)
    for kind in ("smooth", "local", "all") if problems is SUITE else ():
        means = gmean([row[1:] for row in rows if kind in (row[0], "all")])
        print_row("**Geometric mean**", "", kind, *(f"**{mean:.2f}**" for mean in means), "", "", "")


def suite(seeds: range) -> None:
    compare(SUITE, seeds)
    compare(WEAK_SPOTS, seeds)


def speed(seeds: range) -> None:
    """Seconds of the slowest seed, and the process' peak memory, data included."""
    problems = [problem for problem in SUITE if problem.name in ("Franke", "ring front", "cliff")]
    print_row("Rows in 2-D", *(problem.name for problem in problems), "Peak GB", header=True)
    for problem in problems:
        LagRegressor().fit(*problem.draw(0)[:2])  # compiles
    for rows in (5000, 50_000, 1_000_000, 10_000_000):
        used = seeds if rows < 10**6 else seeds[:1]
        times = [
            max(timed_fit(LagRegressor(), *p._replace(rows=rows).draw(seed)[:2]) for seed in used)
            for p in problems
        ]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print_row(f"{rows:,}", *(f"{seconds:.2f}" for seconds in times), f"{peak:.1f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (speed, paper, suite)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.only:
        tables[name](range(options.seeds))
