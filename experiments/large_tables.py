"""Time both estimators on synthetic tables of many rows and columns.

python experiments/large_tables.py

The errors are against the true mean, and the noise's standard deviation is 0.5 for Friedman 1 and else 1.
"""

import resource
import time

import numpy as np
from many_columns import print_row
from sklearn.datasets import make_friedman1

import lagtri

TEST_ROWS = 20_000


def friedman(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray, float]:
    return *make_friedman1(rows, columns, random_state=0), 0.5


def tangled(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Every column has a curve and is in a pair, and there are three triples."""
    x = np.random.default_rng(0).normal(size=(rows, columns))
    x[:, 1] += x[:, 0]
    triples = np.sin(x[:, 0:12:4] + x[:, 2:12:4] - x[:, 3:12:4]).sum(axis=1)
    return x, np.sin(x).sum(axis=1) / 2 + np.tanh(x[:, ::2] * x[:, 1::2]).sum(axis=1) + triples, 1.0


CASES = [(friedman, 10_000, 10, 0), (friedman, 100_000, 30, 0), (friedman, 100_000, 30, 2)]
CASES += [(tangled, 100_000, 30, 0), (friedman, 1_000_000, 30, 0)]


def main() -> None:
    lagtri.LagRegressor().fit(*tangled(300, 12)[:2])  # this compiles the kernels
    print_row(
        "Function", "Rows", "Columns", "Terms", "RMSE", "Fit, s", "Predict, µs a row", "Peak, GB", header=True
    )
    for function, rows, columns, classes in CASES:
        x, mean, noise = function(rows + TEST_ROWS, columns)
        y = mean + np.random.default_rng(1).normal(0, noise, len(x))
        model, y = (lagtri.LagClassifier(), y > np.median(y)) if classes else (lagtri.LagRegressor(), y)
        start = time.perf_counter()
        model.fit(x[:rows], y[:rows])
        fitted = time.perf_counter()
        predicted = model.predict(x[rows:])
        print_row(
            function.__name__ + f", {classes} classes" * bool(classes),
            f"{rows:,}",
            columns,
            len(model.terms_),
            "" if classes else f"{np.sqrt(np.mean((predicted - mean[rows:]) ** 2)):.3f}",
            f"{fitted - start:.1f}",
            f"{(time.perf_counter() - fitted) / TEST_ROWS * 1e6:.1f}",
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f}",
        )


if __name__ == "__main__":
    main()
