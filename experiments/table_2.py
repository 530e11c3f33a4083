"""The paper's Table 2: train and test R² of its regressors, with scikit-learn's defaults, and of lagtri.

python experiments/table_2.py

The kernel methods and Theil-Sen get at most 7,500 rows, since their cost grows faster than the data.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

from sklearn import ensemble, kernel_ridge, linear_model, svm
from sklearn.base import clone
from sklearn.metrics import r2_score
from timing import print_row

from lagtri import LagRegressor, datasets

SEED = {"random_state": 0}
VOTERS = {
    "OLS linear": linear_model.LinearRegression(),
    "Gradient boosting": ensemble.GradientBoostingRegressor(**SEED),
    "Random forest": ensemble.RandomForestRegressor(**SEED, n_jobs=-1),
}
COSTLY = {
    "Theil-Sen": linear_model.TheilSenRegressor(**SEED),
    "Kernel ridge (RBF)": kernel_ridge.KernelRidge(kernel="rbf"),
    "SVR": svm.SVR(),
}
REGRESSORS = {
    "RANSAC": linear_model.RANSACRegressor(**SEED),
    "Huber": linear_model.HuberRegressor(),
    "Ridge": linear_model.Ridge(),
    "RidgeCV": linear_model.RidgeCV(),
    "SGD": linear_model.SGDRegressor(**SEED),
    **COSTLY,
    **VOTERS,
    "Voting of those three": ensemble.VotingRegressor(list(VOTERS.items())),
    "lagtri, the paper's way": LagRegressor(refinement="count", solver="adam"),
    "lagtri": LagRegressor(),
}

if __name__ == "__main__":
    sets = {name: datasets.paper(name) for name in ("A1", "B1", "A2", "B2")}
    print_row("Train / test R²", *sets, header=True)
    for name, regressor in REGRESSORS.items():
        cells = []
        for data in sets.values():
            x, y = (array[: 7500 if name in COSTLY else None] for array in data[:2])
            model = clone(regressor).fit(x, y)
            cells.append(f"{model.score(x, y):.3f} / {model.score(data.x_test, data.y_test):.3f}")
        print_row(name, *cells)
    pairs = [(data[:2], data[2:4], data.mean) for data in sets.values()]
    print_row(
        "The true mean",
        *(" / ".join(f"{r2_score(y, mean(x)):.3f}" for x, y in parts) for *parts, mean in pairs),
    )
