"""Which interactions the residuals call for. None is fitted to find out."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..._inputs import Floats
from . import constants, priors
from .laplace import Laplace
from .rows import row_weights
from .space import Space


class Candidates(NamedTuple):
    columns: list[tuple[int, ...]]
    logs: Floats  # [t, a]: the likelihood of each amplitude
    gains: Floats  # [t, a]: the fall of minus twice the log likelihood that each would bring

    def expected_gains(self, hyperprior: Floats) -> Floats:
        return (softmax(self.logs + hyperprior, axis=1) * self.gains).sum(axis=1)


def _leading(spaces: list[Space], count: int) -> tuple[list[Floats], Floats]:
    """So many modes [n, count] of each space, and their eigenvalues [t, count]; zeros where it has fewer."""
    missing = [max(count - len(space.eigenvalues), 0) for space in spaces]
    modes = [
        np.pad(space.modes[:, :count], ((0, 0), (0, more)))
        for space, more in zip(spaces, missing, strict=True)
    ]
    return modes, np.array(
        [np.pad(space.eigenvalues[:count], (0, more)) for space, more in zip(spaces, missing, strict=True)]
    )


def candidates(
    fit: Laplace, parents: list[Space], curves: list[Space], taken: set[tuple[int, ...]]
) -> Candidates:
    """Each parent with one more column.

    Score tests for products of their first modes come from one product of matrices for all of them.
    """
    count = int(np.clip(constants.SCREEN_WIDTH // len(curves), 1, constants.SCREEN_MODES))
    (left, left_values), (right, right_values) = _leading(parents, count), _leading(curves, count)
    state = fit.state
    scores = (fit.weights[:, None] * fit.rows.likelihood.scores(fit.predictor)).astype(np.float32)
    weights = (row_weights(fit.rows, state) / state.dispersion).astype(np.float32)
    squared = (scores**2).mean(axis=1) / (copies := fit.rows.copies).astype(np.float32)
    moments = np.zeros((scores.shape[1], count * len(parents), count * len(curves)))
    precisions, step = np.zeros(moments.shape[1:]), 2**22 // max(moments.shape)
    scatter = np.zeros_like(precisions)
    for first in range(0, len(scores), step):
        rows = slice(first, first + step)
        one, other = (
            np.hstack(
                [space.design[rows] @ each for space, each in zip(spaces, modes, strict=True)],
                dtype=np.float32,
            )
            for spaces, modes in ((parents, left), (curves, right))
        )
        scatter += (one**2 * squared[rows, None]).T @ other**2
        precisions += (one**2 * weights[rows, None]).T @ other**2
        for total, column in zip(moments, scores[rows].T, strict=True):
            total += (one * column[:, None]).T @ other
    found = {
        columns: (i, j)
        for i, parent in reversed(list(enumerate(parents)))
        for j, curve in enumerate(curves)
        if curve.columns[0] not in parent.columns
        and (columns := tuple(sorted(parent.columns + curve.columns))) not in taken
    }
    i, j = np.array(list(found.values()), np.intp).reshape(-1, 2).T
    # Where the scores scatter more than the likelihood expects, a large sum of them says less.
    squares, precisions = (
        each.reshape(len(parents), count, len(curves), count)[i, :, j].reshape(len(i), count**2)
        for each in (
            (moments**2).mean(axis=0) / np.maximum(1, scatter / precisions.clip(1e-30)),
            precisions * max(1 - fit.dof / copies.sum(), 0.1),
        )
    )
    eigenvalues = (left_values[i, :, None] * right_values[j, None]).reshape(len(i), count**2)
    table = priors.variance_table(eigenvalues, np.ones(1), np.ones(1))
    logs, kept = priors.likelihoods(table, priors.Evidence(precisions, squares, len(moments)))
    gains = len(moments) * ((table * kept) ** 2 * (squares * precisions)[:, None, None]).sum(axis=-1)
    return Candidates(list(found), logs[..., 0], gains[..., 0])
