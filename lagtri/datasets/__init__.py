"""Seeded generators of the papers' data sets."""

from .regression import NAMES, Dataset, paper

__all__ = ["NAMES", "Dataset", "paper"]
