"""Compare both estimators, with default settings, with LightGBM and EBM on tables of many columns.

python experiments/many_columns.py [--set-aside] [--cache PEERS.json] [--peers-only] [--bags 14]

It needs `pip install --group experiments`, and the folder that LAGTRI_DATA names. The peers take
hours, so `--cache` keeps their errors and times in a file. Times are CPU seconds for one fit.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import lightgbm
import numpy as np
import pandas as pd
from interpret import glassbox
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error
from timing import print_row
from wide_tables import TABLES, WideTable, test_masks

import lagtri

# Leaves, least rows in a leaf, share of the columns, and whether thresholds are random.
LIGHTGBM_GRID = [(4, 10, 0.5, False), (8, 5, 0.5, True), (16, 20, 0.8, False), (31, 5, 0.5, False)]
LIGHTGBM_GRID += [(31, 5, 0.8, True), (96, 20, 0.7, False)]


def tuned_lightgbm(x: pd.DataFrame, y: np.ndarray, is_classification: bool) -> Any:
    """The setting and the number of trees that cross-validation on the training rows finds best."""
    classes, codes = np.unique(y, return_inverse=True)
    fixed: dict[str, Any] = {"learning_rate": 0.04, "subsample": 0.8, "subsample_freq": 1, "reg_lambda": 1.0}
    fixed |= {"verbose": -1, "n_jobs": 1, "random_state": 0}
    objective: dict[str, Any] = {"objective": "binary" if is_classification else "regression"}
    if is_classification and len(classes) > 2:
        objective = {"objective": "multiclass", "num_class": len(classes)}
    trials = []
    for values in LIGHTGBM_GRID:
        setting = fixed | dict(
            zip(("num_leaves", "min_child_samples", "colsample_bytree", "extra_trees"), values, strict=True)
        )
        history = lightgbm.cv(
            setting | objective,
            lightgbm.Dataset(x, codes if is_classification else y),
            3000,
            nfold=5 if len(x) < 5000 else 3,
            stratified=is_classification,
            callbacks=[lightgbm.early_stopping(60, verbose=False)],
        )
        losses = next(iter(history.values()))
        trials.append((losses[-1], len(losses), setting))
    _, trees, setting = min(trials, key=lambda trial: trial[0])
    kind = lightgbm.LGBMClassifier if is_classification else lightgbm.LGBMRegressor
    return kind(n_estimators=trees, **setting).fit(x, y)


def ebm(x: pd.DataFrame, y: np.ndarray, is_classification: bool, bags: int) -> Any:
    kinds = glassbox.ExplainableBoostingRegressor, glassbox.ExplainableBoostingClassifier
    return kinds[is_classification](outer_bags=bags, n_jobs=1).fit(x, y)


def ours(x: pd.DataFrame, y: np.ndarray, is_classification: bool) -> Any:
    return (lagtri.LagClassifier if is_classification else lagtri.LagRegressor)().fit(x, y)


def scores(table: WideTable, fit: Callable) -> list[float]:
    """RMSE or log loss on the held-out rows, seconds, and the share of rows in our 95% intervals."""
    x, y = table.load()
    errors, seconds, covered = [], [], []
    for test in test_masks(len(x)):
        start = time.process_time()
        model = fit(x[~test], y[~test], table.is_classification)
        seconds.append(time.process_time() - start)
        if table.is_classification:
            errors.append(log_loss(y[test], model.predict_proba(x[test]), labels=model.classes_))
        else:
            errors.append(root_mean_squared_error(y[test], model.predict(x[test])))
        if isinstance(model, lagtri.LagRegressor):
            low, high = model.predict_interval(x[test])
            covered.append(np.mean((low <= y[test]) & (y[test] <= high)))
    return [float(np.mean(each)) if each else np.nan for each in (errors, seconds, covered)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument("--bags", type=int, default=14, help="EBM's, whose default is 14")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    known = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    heads = ["Table", "Rows", "Columns", "Error", "/ LightGBM", "/ EBM", "Covered", "Seconds", "EBM's"]
    print_row(*heads, header=True)
    peers = {"LightGBM": tuned_lightgbm, f"EBM {options.bags}": partial(ebm, bags=options.bags)}
    ratios: dict[str, list] = {"RMSE": [], "log loss": []}
    for table in (table for table in TABLES if table.is_set_aside == options.set_aside):
        for name, peer in peers.items():
            if (key := f"{table.name} {name}") not in known:
                known[key] = scores(table, peer)
                if options.cache:
                    options.cache.write_text(json.dumps(known, indent=0))
        if options.peers_only:
            continue
        (error, seconds, covered), measure = scores(table, ours), list(ratios)[table.is_classification]
        boosted, explainable = (known[f"{table.name} {name}"] for name in peers)
        ratios[measure].append([error / boosted[0], error / explainable[0]])
        print_row(
            table.name,
            *(f"{size:,}" for size in table.load()[0].shape),
            f"{measure} {error:,.5g}",
            *(f"{ratio:.2f}" for ratio in ratios[measure][-1]),
            "" if table.is_classification else f"{covered:.0%}",
            f"{seconds:.1f}",
            f"{explainable[1]:.0f}",
        )
    for measure, rows in ratios.items():
        if rows:
            summary = (f"{gmean(column):.3f} ({max(column):.2f})" for column in np.transpose(rows))
            print_row("Geometric mean (worst)", "", "", measure, *summary, "", "", "")


if __name__ == "__main__":
    main()
