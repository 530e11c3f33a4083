"""Regression and classification as sums of terms on Lagrange bases."""

from .classifier import LagClassifier
from .estimator import LagRegressor

__all__ = ["LagClassifier", "LagRegressor"]
