"""Regression as a sum of Gaussian terms, tabulated on a Lagrange basis."""

from .estimator import AdditiveWarning, LagRegressor

__all__ = ["AdditiveWarning", "LagRegressor"]
