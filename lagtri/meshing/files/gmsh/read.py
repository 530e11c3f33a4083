"""Put a .msh file's sections together. Cells and values name their nodes by tag, not by place."""

import re
from pathlib import Path

import numpy as np

from ...._inputs import Floats
from .. import orders
from ..contents import Block, Contents
from .elements import TYPES, read_elements
from .nodes import read_nodes
from .sections import Section, Tags, sections
from .views import read_views

_CURVED_TETRAS = {11: (3, 2), 29: (3, 3)}  # whose nodes VTK lists in another order, by Gmsh's type


def read_gmsh(file: Path, with_fields: bool) -> Contents:
    found = list(sections(file.read_bytes()))

    def named(*names: str) -> list[Section]:
        """Gmsh repeats the mesh for each view that it appends."""
        return list(dict.fromkeys(section for section in found if section.name in names))

    if named("Polytopes"):
        raise ValueError("it has Gmsh's polytope elements, which lagtri reads only from a .vtu file")
    if not (node_sections := named("Nodes", "ParametricNodes", "NOD")):
        is_view = named("NodeData", "ElementData", "ElementNodeData")
        raise ValueError(
            "it holds values without their mesh: save them with PostProcessing.SaveMesh = 1"
            if is_view
            else "it has no $Nodes section: is it a whole Gmsh file? Fluent's .msh is another format"
        )
    points, nodes = _joined_nodes(node_sections)
    blocks, cells = _joined_elements(named("Elements", "ELM"), nodes)
    contents = Contents(points, blocks)
    for section in named("PhysicalNames"):
        names = re.findall(r'"(.*)"', section.body.decode(errors="replace"))
        contents.extras += [f"the physical group {name!r}" for name in names]
    contents.extras = contents.extras or ["its physical groups, if it has any"]
    if with_fields:
        contents.fields = read_views(named("NodeData", "ElementData", "ElementNodeData"), nodes, cells)
    return contents


def _joined_nodes(found: list[Section]) -> tuple[Floats, Tags]:
    tags, points = map(np.concatenate, zip(*map(read_nodes, found), strict=True))
    first = (nodes := Tags(tags)).places(tags)
    if (is_first := first == np.arange(len(tags))).all():
        return points, nodes
    if (moved := (points != points[first]).any(axis=1)).any():
        raise ValueError(f"it has node {tags[moved][0]} at two places: save each mesh in a file of its own")
    return points[is_first], Tags(tags[is_first])


def _joined_elements(found: list[Section], nodes: Tags) -> tuple[list[Block], Tags]:
    blocks, tags, before = [], list[np.ndarray]([np.empty(0, np.int64)]), 0
    for parts in filter(None, map(read_elements, found)):
        order = np.concatenate([part.order for part in parts]).argsort(kind="stable")
        tags.append(np.concatenate([part.tags for part in parts])[order])
        rows = np.split(before + order.argsort(kind="stable"), np.cumsum([len(part.tags) for part in parts]))
        before += len(order)
        for part, own in zip(parts, rows, strict=False):
            places = nodes.places(part.node_tags)
            if places.min(initial=0) < 0:
                raise ValueError(
                    f"an element has node {part.node_tags[places < 0][0]}, which it does not list"
                )
            if element := _CURVED_TETRAS.get(part.type):
                places = places[:, orders.columns(orders.VTK[element], orders.GMSH[element])]
            blocks.append(Block(TYPES[part.type][0], places, own))
    return blocks, Tags(np.concatenate(tags))
