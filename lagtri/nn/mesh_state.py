"""A mesh in a `state_dict`."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._inputs import Floats, Ints
from ..meshing import Mesh
from .saved import as_bits, checksum, intact, lost

REQUIRED = "mesh_point_bits", "mesh_simplices"
_OPTIONAL = "mesh_checksum", "basis_degree"
_OF_MOTION = "start_point_bits", "start_checksum"


class SavedMesh(NamedTuple):
    start: Floats  # the points before any moved, if the layer learns them
    points: Floats | None  # None in an average of states, where only the shift tells where the nodes are
    simplices: Ints
    degree: int

    def starts_as(self, mesh: Mesh) -> bool:
        return np.array_equal(self.start, mesh.points) and np.array_equal(self.simplices, mesh.simplices)


def entries(mesh: Mesh, degree: int, start: Mesh | None) -> dict[str, Tensor]:
    state = {
        "mesh_point_bits": as_bits(mesh.points),
        "mesh_simplices": torch.tensor(mesh.simplices, device="cpu"),
        "mesh_checksum": checksum(mesh.points, mesh.simplices),
    }
    if degree > 1:
        state["basis_degree"] = torch.tensor(degree, device="cpu")
    if start is not None:
        state |= {
            "start_point_bits": as_bits(start.points),
            "start_checksum": checksum(start.points, start.simplices),
        }
    return state


def take(state: dict[str, Any], prefix: str, mesh: Mesh, start: Mesh | None) -> SavedMesh:
    """Remove the entries from the state. A layer's own mesh and start stand in for averaged ones."""

    def arrays(which: str, own: Mesh) -> Any:
        keys = [f"{prefix}{which}_point_bits", prefix + "mesh_simplices"]
        return intact(state, keys, f"{prefix}{which}_checksum", [own.points, own.simplices])

    # The state of a layer with fixed nodes is a start.
    which = "start" if start is not None and prefix + "start_point_bits" in state else "mesh"
    if (first := arrays(which, start or mesh)) is None:
        raise lost(f"{prefix}{which}_point_bits")
    current = arrays("mesh", mesh) if which == "start" else first
    degree = round(float(state.get(prefix + "basis_degree", 1)))
    for name in REQUIRED + _OPTIONAL + _OF_MOTION * (start is not None):
        state.pop(prefix + name, None)
    return SavedMesh(first[0], current and current[0], first[1], degree)
