"""Regression on a mesh by penalised least squares."""

from .doubts import AdditiveWarning
from .estimator import LagRegressor

__all__ = ["AdditiveWarning", "LagRegressor"]
