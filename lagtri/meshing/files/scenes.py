"""STL and GLB files, through trimesh."""

import re
from pathlib import Path

import numpy as np
import trimesh

from ..duplicates import number_points
from .contents import Block, Contents, Fields


def read_scene(file: Path, with_fields: bool) -> Contents:
    """STL has no nodes, and GLB repeats one for each normal, so corners at one place are merged."""
    kind = file.suffix.lower()[1:]
    n_facets = _facets_in_text(file.read_bytes().lower()) if kind == "stl" else 0
    surface = trimesh.load_scene(file, kind, process=False, skip_materials=True, fix_texture=False).to_mesh()
    points, faces = np.asarray(surface.vertices), np.asarray(surface.faces)
    if len(faces) < n_facets:
        raise ValueError(f"only {len(faces):,} of its {n_facets:,} facets can be read: is it damaged?")
    if not len(faces):
        return Contents(points, [])
    number, first = number_points(points)
    fields = Fields(unread=["its colours"] * (surface.visual.kind in ("vertex", "face")))
    return Contents(points[first], [Block("triangle", number[faces], np.arange(len(faces)))], fields)


def _facets_in_text(content: bytes) -> int:
    """trimesh stops at the last whole solid without a word."""
    if not re.match(rb"(?s)\s*solid.{,200}?\sfacet\s+normal", content):
        return 0
    if re.search(rb"(?m)^\s*(solid|facet)\b", content.rpartition(b"endsolid")[2]):
        raise ValueError("it does not close with endsolid: is it cut short?")
    return len(re.findall(rb"outer\s+loop", content))
