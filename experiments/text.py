"""The paper's AG News classifier, whose head has 256 parameters, beside naive Bayes and logistic regression.

python experiments/text.py [--train FILE --test FILE]

By default it reads the sample in the folder that LAGTRI_DATA names. The files may also be the original ones,
with a class, a title and a description on each line.
"""

import argparse
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from timing import print_row

import lagtri

NODES = 64
PRIOR, INVERSE_PENALTY = 0.5, 30  # chosen by cross-validation on the training sample


def read(path: Path) -> tuple[pd.Series, np.ndarray]:
    """Texts, and classes from 0."""
    table = pd.read_csv(path, header=None, dtype=str, keep_default_na=False)
    table = table[table[0].str.isdigit()]
    return table.iloc[:, 1:].agg(" ".join, axis=1), np.unique(table[0], return_inverse=True)[1]


def shares(counts: np.ndarray) -> torch.Tensor:
    """Each class' share of a token's documents [t, 4], less the last, which the others determine."""
    return torch.tensor((counts + PRIOR) / (counts + PRIOR).sum(axis=1, keepdims=True))[:, :-1]


def encode(encoder: lagtri.LagEncoder, documents: sparse.csr_array, points: torch.Tensor) -> np.ndarray:
    """The mean [documents, nodes] of the basis at the points, of which each entry of `documents` has one."""
    index, weight = (pairs.numpy() for pairs in encoder.sparse(points))
    rows = sparse.csr_array(
        (weight.ravel(), index.ravel(), 4 * documents.indptr), (documents.shape[0], NODES)
    )
    return rows.toarray() / np.diff(documents.indptr).clip(1)[:, None]


def classify(texts: pd.Series, classes: np.ndarray, new_texts: pd.Series) -> tuple[np.ndarray, int, int]:
    """The new texts' classes, and the numbers in the head and in the table of tokens."""
    tokeniser, labels = CountVectorizer(binary=True), np.eye(4)[classes]
    documents = tokeniser.fit_transform(texts)
    counts = documents.T @ labels
    # A training document is left out of its own tokens' counts. Else a rare token would give its class away.
    documents.data[counts.sum(axis=1)[documents.indices] == 1] = 0
    documents.eliminate_zeros()
    points = shares(counts[documents.indices] - labels.repeat(np.diff(documents.indptr), axis=0))
    encoder = lagtri.LagEncoder(lagtri.meshing.multiscale(points, NODES))
    head = LogisticRegression(C=INVERSE_PENALTY, fit_intercept=False, max_iter=1000)
    head.fit(encode(encoder, documents, points), classes)
    new = tokeniser.transform(new_texts)
    return head.predict(encode(encoder, new, shares(counts[new.indices]))), head.coef_.size, 3 * len(counts)


if __name__ == "__main__":
    folder = Path(os.environ.get("LAGTRI_DATA", "."), "data")
    parser = argparse.ArgumentParser(description=__doc__)
    for part in ("train", "test"):
        parser.add_argument(f"--{part}", type=Path, default=folder / f"ag_news_{part}.csv.xz")
    options = parser.parse_args()
    if not (options.train.exists() and options.test.exists()):
        parser.error(f"{options.train} or {options.test} is missing: pass --train and --test")
    train, (texts, classes) = read(options.train), read(options.test)

    print(f"{len(train[0]):,} training and {len(texts):,} test documents.")
    print_row("Model", "Trained by gradient", "Counted from the labels", "Test accuracy", header=True)
    predicted, head, table = classify(*train, texts)
    print_row("LagEncoder", head, f"{table:,}", f"{np.mean(predicted == classes):.1%}")
    bayes = make_pipeline(
        CountVectorizer(), GridSearchCV(MultinomialNB(), {"alpha": [0.03, 0.1, 0.3, 1]})
    ).fit(*train)
    print_row(
        "Naive Bayes",
        0,
        f"{bayes[-1].best_estimator_.feature_count_.size:,}",
        f"{bayes.score(texts, classes):.1%}",
    )
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [1, 3, 10, 30]})
    linear = make_pipeline(TfidfVectorizer(sublinear_tf=True), search).fit(*train)
    print_row(
        "tf-idf and logistic regression",
        f"{search.best_estimator_.coef_.size:,}",
        0,
        f"{linear.score(texts, classes):.1%}",
    )
