"""Compare `LagRegressor`, with default settings, with the strongest method for each kind of data.

python experiments/accuracy.py [--set-aside] [--only table survey ...] [--cache PEERS.json]

It needs `pip install --group experiments`, and the folder that LAGTRI_DATA names. Without `--set-aside` it
runs the cases that the regressor was tuned on. The peers take most of an hour, so `--cache` keeps their
errors in a file.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import awkward
import numpy as np
import pandas as pd
import peers
import real_data
from scipy.interpolate import RBFInterpolator, griddata
from scipy.stats import gmean
from timing import print_row

from lagtri import LagRegressor

SEEDS, SEEDS_OF_FEW_ROWS = 2, 8
DENSE_SPLINE_ROWS = 6000


class Trial(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    test: np.ndarray
    truth: np.ndarray  # what errors are measured against
    observed: np.ndarray  # what intervals should hold


class Contest(NamedTuple):
    name: str
    trials: Callable[[], list[Trial]]
    peers: dict[str, Callable[[Trial], np.ndarray]]


def fitted(make: Callable[[], Any]) -> Callable[[Trial], np.ndarray]:
    return lambda trial: make().fit(trial.x, trial.y).predict(trial.test)


def thin_plate(trial: Trial) -> np.ndarray:
    return RBFInterpolator(trial.x, trial.y, None if len(trial.x) < DENSE_SPLINE_ROWS else 60)(trial.test)


def cubic(trial: Trial) -> np.ndarray:
    """Outside the hull it has no value, and is given the true one."""
    values = griddata(trial.x, trial.y, trial.test, "cubic").ravel()
    return np.where(np.isnan(values), trial.truth, values)


PROCESS = {"Gaussian process": fitted(peers.GaussianProcess)}


def real(kind: str, scheme: str, rivals: dict, set_aside: bool) -> Iterator[Contest]:
    def trials(data_set: real_data.DataSet) -> list[Trial]:
        x, y = data_set.load()
        splits = (
            real_data.splits(data_set, x, scheme, seed) for seed in range(SEEDS if kind == "table" else 1)
        )
        return [
            Trial(x[seen], y[seen], x[test], y[test], y[test]) for split in splits for seen, test in split
        ]

    for data_set in real_data.DATA_SETS:
        if data_set.kind == kind and data_set.is_set_aside == set_aside:
            yield Contest(data_set.name, partial(trials, data_set), rivals)


def synthetic(kind: str, set_aside: bool) -> Iterator[Contest]:
    for case in awkward.cases(kind, set_aside):
        seeds = range(SEEDS_OF_FEW_ROWS if case.rows < 300 else SEEDS)
        exact = {"thin-plate": thin_plate} | ({"cubic griddata": cubic} if case.dim < 3 else {})
        trials = partial(lambda case, seeds: [Trial(*case.draw(seed)) for seed in seeds], case, seeds)
        yield Contest(f"{case.dim}-D {case.name}", trials, exact if kind == "exact" else PROCESS)


def heaton(set_aside: bool) -> Iterator[Contest]:
    """The satellite's test values are not public here, so its clouds are mirrored onto the pixels that are
    seen.
    """

    def trials(name: str, axes: tuple[int, ...]) -> list[Trial]:
        grid = np.load(real_data.shared(f"heaton-{name}.npz"))
        x, is_seen = (
            np.stack(np.meshgrid(grid["longitude"], grid["latitude"]), axis=-1),
            np.isfinite(grid["seen"]),
        )
        truth, is_cloud = grid["seen" if axes else "truth"], np.flip(~is_seen, axes)
        seen, test = is_seen & ~is_cloud, is_cloud & np.isfinite(truth)
        return [Trial(x[seen], grid["seen"][seen], x[test], truth[test], truth[test])]

    tuned = {
        "simulated": (),
        "satellite, clouds mirrored north to south": (0,),
        "satellite, clouds turned": (0, 1),
    }
    for name, axes in ({"satellite, clouds mirrored east to west": (1,)} if set_aside else tuned).items():
        yield Contest(name, partial(trials, name.partition(",")[0], axes), {"GPBoost": fitted(peers.Vecchia)})


KINDS = {
    "table": partial(real, "table", "rows", PROCESS),
    "large": partial(real, "large", "rows", PROCESS | {"boosting": fitted(peers.boosting)}),
    "survey": partial(real, "survey", "rows", {"local thin-plate": fitted(peers.LocalThinPlate)}),
    "blocks": partial(real, "survey", "blocks", {"local thin-plate": fitted(peers.LocalThinPlate)}),
    "heaton": heaton,
    **{kind: partial(synthetic, kind) for kind in awkward.CASES},
}


def rmse(trials: list[Trial], predictions: list[np.ndarray]) -> float:
    errors = [predicted - trial.truth for trial, predicted in zip(trials, predictions, strict=True)]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def best_peer(kind: str, contest: Contest, trials: list[Trial], cache: Path | None) -> tuple[float, str]:
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for name, predict in contest.peers.items():
        if (key := f"{kind}|{contest.name}|{name}") not in known:
            known[key] = rmse(trials, list(map(predict, trials)))
            if cache:
                cache.write_text(json.dumps(known))
    return min((known[f"{kind}|{contest.name}|{name}"], name) for name in contest.peers)


def ours(trials: list[Trial]) -> tuple[float, float, float]:
    """RMSE, the share of new observations within their 95% intervals, and the seconds for each fit."""
    start, predictions, hits = time.perf_counter(), [], []
    for trial in trials:
        model = LagRegressor().fit(trial.x, trial.y)
        low, high = model.predict_interval(trial.test)
        predictions.append(model.predict(trial.test))
        hits.extend((low <= trial.observed) & (trial.observed <= high))
    return rmse(trials, predictions), float(np.mean(hits)), (time.perf_counter() - start) / len(trials)


def compare(kind: str, set_aside: bool, cache: Path | None) -> list[str]:
    """Prints a row for each case, and returns one that sums them up."""
    print_row(kind, "Rows", "RMSE", "Peer", "RMSE / peer's", "95% intervals cover", "Seconds", header=True)
    rows = []
    for contest in KINDS[kind](set_aside):
        trials = contest.trials()
        (error, cover, seconds), (theirs, peer) = ours(trials), best_peer(kind, contest, trials, cache)
        rows.append((contest.name, error / theirs, cover))
        cells = (
            f"{len(trials[0].x):,}",
            f"{error:.4g}",
            peer,
            f"{error / theirs:.3g}",
            f"{cover:.1%}",
            f"{seconds:.2f}",
        )
        print_row(contest.name, *cells)
    table = pd.DataFrame(rows, columns=["name", "ratio", "cover"])
    worst, least = table.loc[table["ratio"].idxmax()], table.loc[table["cover"].idxmin()]
    return [
        kind,
        str(len(table)),
        f"{gmean(table['ratio']):.2f}",
        f"{worst['ratio']:.2f} ({worst['name']})",
        f"{table['cover'].mean():.1%}",
        f"{least['cover']:.1%}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    summary = [compare(kind, options.set_aside, options.cache) for kind in options.only]
    print_row("Kind", "Cases", "RMSE / peer's", "Worst", "95% intervals cover", "Least", header=True)
    for row in summary:
        print_row(*row)
