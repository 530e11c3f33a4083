"""Regression on a mesh by penalised least squares."""

from .estimator import LagRegressor, load

__all__ = ["LagRegressor", "load"]
