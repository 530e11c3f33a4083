"""A fitted function in the units of the data: one mesh over all columns, or one for each."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from .._interrupts import stoppable
from ..elements import Field
from ..kernels import arrays
from ..meshing import Mesh


class Term(Field):
    """Values [n, c] on a mesh. `spread` gives their standard error [n] for unit noise, if it is known."""

    def __init__(self, mesh: Mesh, values: Floats, spread: Callable[[], Floats] | None) -> None:
        super().__init__(mesh, values)
        self._spread = spread

    @cached_property
    def spread(self) -> Floats | None:
        return None if self._spread is None else stoppable(self._spread)()


class Stage(NamedTuple):
    """One fit on the way to the final one."""

    mesh: Mesh
    values: Floats  # [n] or [n, c]
    r2: float  # on new rows, as cross-validation estimates it


class Model(NamedTuple):
    """The sum of its terms."""

    terms: list[Term]
    noise: Floats  # [c]: the standard deviation that the terms' spreads are relative to

    def _parts(self, x: Floats) -> list[tuple[Term, Floats]]:
        width = self.terms[0].mesh.dim
        return [(term, x[:, i * width : (i + 1) * width]) for i, term in enumerate(self.terms)]

    def predict(self, x: Floats) -> Floats:
        """[q, d] -> [q, c]."""
        first, *rest = (term(part) for term, part in self._parts(x))
        return sum(rest, first)

    def standard_error(self, x: Floats) -> Floats:
        """[q, d] -> [q, c]. Terms count as independent.

        Beyond the mesh, the function may change by its whole range again for each width of the mesh.
        """
        errors = np.zeros((len(x), 1))
        for term, part in self._parts(x):
            if term.spread is None:
                raise ValueError('a fit by gradient descent has no standard errors: use solver="direct"')
            mesh = term.mesh
            both = Field(mesh, np.column_stack([term.spread, mesh.points]))(part)
            distances = np.linalg.norm(
                (part - both[:, 1:]) / np.ptp(mesh.bounds, axis=0), axis=1, keepdims=True
            )
            errors = np.hypot(
                errors, np.hypot(both[:, :1] * self.noise, distances * np.ptp(term.values, axis=0))
            )
        return errors

    def slopes(self, x: Floats) -> Floats:
        """[q, d] -> [q, c, d]."""
        slopes = np.concatenate(
            [arrays.slopes(term.mesh.locator, term.values, part) for term, part in self._parts(x)], axis=2
        )
        slopes[np.isnan(x).any(axis=1)] = np.nan
        return slopes
