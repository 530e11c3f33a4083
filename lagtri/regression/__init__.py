"""Regression on a mesh by penalised least squares."""

from .estimator import LagRegressor
from .options import AdditiveWarning

__all__ = ["AdditiveWarning", "LagRegressor"]
