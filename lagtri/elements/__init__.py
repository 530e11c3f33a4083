"""Finite elements on a mesh: bases, fields, their matrices, and transfer between them. No torch here."""

from .basis import Basis, as_basis
from .field import Field

__all__ = ["Basis", "Field", "as_basis"]
