"""NetCDF files that follow the UGRID conventions, as coastal and ocean models write them."""

import mmap
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from ..._inputs import Ints, as_floats
from .contents import Block, Contents, Fields, by_value
from .faces import padded_blocks

_PARTS = {1: "edge", 2: "face", 3: "volume"}  # what UGRID calls the cells, by dimension
_SOLIDS = {4: "tetra", 5: "pyramid", 6: "wedge", 8: "hexahedron"}
_NORTHINGS = "latitude", "projection_y_coordinate"


def read_ugrid(file: Path, with_fields: bool) -> Contents:
    with netCDF4.Dataset(file) as dataset:
        if dataset.data_model.startswith("NETCDF3"):
            _check_length(file, dataset)
        topology, dim = _topology(dataset)
        axes = _variables(dataset, topology, "node_coordinates")[: max(dim, 2)]
        if getattr(axes[0], "standard_name", None) in _NORTHINGS:
            axes[:2] = axes[1::-1]
        (table,) = _variables(dataset, topology, f"{_PARTS[dim]}_node_connectivity")
        # The cells run along the first dimension, unless the mesh names the other or it holds the corners.
        longer = table.dimensions[table.shape[0] <= 4 and table.shape[1] > 8]
        along = getattr(topology, f"{_PARTS[dim]}_dimension", longer)
        nodes = np.nan_to_num(as_floats(table[:], table.name), nan=-1).astype(np.int64)
        nodes = (nodes if along == table.dimensions[0] else nodes.T) - int(getattr(table, "start_index", 0))
        contents = Contents(
            np.column_stack([as_floats(axis[:], axis.name) for axis in axes]), _blocks(nodes, dim)
        )
        if with_fields:
            contents.fields = _fields(dataset, topology, axes, along)
    return contents


def _check_length(file: Path, dataset: Any) -> None:
    """The library makes up zeros past the end of a classic file. Past the end of memory, it refuses."""
    with file.open("rb") as handle, mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            with netCDF4.Dataset(file.name, memory=content) as view:
                for variable in view.variables.values():
                    if variable.size:
                        variable[(-1,) * variable.ndim]
        except RuntimeError:
            raise ValueError("it ends within its arrays: is it cut short?") from None


def _topology(dataset: Any) -> tuple[Any, int]:
    """The mesh of the highest dimension."""
    meshes = dataset.get_variables_by_attributes(cf_role="mesh_topology")
    if not meshes:
        raise ValueError('it has no UGRID mesh: no variable has the cf_role "mesh_topology"')
    dims = [
        max((dim for dim, part in _PARTS.items() if hasattr(mesh, f"{part}_node_connectivity")), default=0)
        for mesh in meshes
    ]
    best = [mesh for mesh, dim in zip(meshes, dims, strict=True) if dim == max(dims)]
    if not max(dims):
        raise ValueError(f"its mesh {best[0].name!r} has no cells")
    if len(best) > 1:
        raise ValueError(f"it has several meshes, {', '.join(repr(mesh.name) for mesh in best)}: keep one")
    return best[0], max(dims)


def _variables(dataset: Any, topology: Any, role: str) -> list[Any]:
    names = getattr(topology, role, "").replace(",", " ").split()
    if not names or set(names) - dataset.variables.keys():
        raise ValueError(f"it lacks the {role} {names} of its mesh {topology.name!r}")
    return [dataset[name] for name in names]


def _blocks(nodes: Ints, dim: int) -> list[Block]:
    if dim == 1:
        return [Block("line", nodes, np.arange(len(nodes)))]
    if dim == 2:
        return padded_blocks(nodes)
    return [
        Block(_SOLIDS[size], nodes[rows, :size], rows) for size, rows in by_value((nodes >= 0).sum(axis=1))
    ]


def _fields(dataset: Any, topology: Any, axes: list[Any], cell_dimension: str) -> Fields:
    roles = [role for role in topology.ncattrs() if role.endswith(("_connectivity", "_coordinates"))]
    geometry = {
        name for role in roles if role != "node_coordinates" for name in getattr(topology, role).split()
    }
    geometry |= {getattr(variable, "bounds", "") for variable in dataset.variables.values()}
    geometry |= {axis.name for axis in axes} | set(dataset.dimensions)
    fields = Fields(unread=[f"the group {name!r}" for name in dataset.groups])
    edges = dataset.variables.get(getattr(topology, "edge_node_connectivity", ""))
    parts = set() if edges is None else {edges.dimensions[0]}
    clocks = {
        variable.dimensions[0]: variable
        for name, variable in dataset.variables.items()
        if variable.ndim == 1 and (name.lower() == "time" or " since " in getattr(variable, "units", ""))
    }
    homes = {cell_dimension: fields.cells, axes[0].dimensions[0]: fields.nodes}
    for name, variable in dataset.variables.items():
        if name in geometry:
            continue
        along = next((dimension for dimension in variable.dimensions if dimension in homes), None)
        if along is None or np.dtype(variable.dtype).kind not in "biuf" or not variable.size:
            if along or hasattr(variable, "location") or parts & set(variable.dimensions):
                fields.unread.append(f"{name!r}, which has no number for each node or cell")
            continue
        values = variable[:]
        if hasattr(variable, "dry_Value"):  # ADCIRC's mark for land
            values = np.ma.masked_equal(values, variable.dry_Value)
        values = as_floats(values, name) if np.ma.is_masked(values) else np.asarray(values)
        homes[along][name] = np.moveaxis(values, variable.dimensions.index(along), 0)
        others = [dimension for dimension in variable.dimensions if dimension != along]
        if others and (clock := clocks.get(others[0])) is not None:
            fields.times[name] = as_floats(clock[:], clock.name)
    return fields
