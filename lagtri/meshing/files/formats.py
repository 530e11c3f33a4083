"""The file endings that lagtri knows."""

from pathlib import Path

VTK = ".vtu", ".vtk", ".vtp", ".vti", ".vtr", ".vts"
UGRID = ".nc", ".nc4"
SURFACE = ".stl", ".ply", ".obj", ".off", ".glb"
ARRAYS = ".npz"
POLYGON = ".geojson", ".json", ".wkt"
MESH = (*VTK, ".msh", ".mesh", *UGRID, *SURFACE, ARRAYS)
WITH_FIELDS = ".vtu", ".vtk", ".msh", ARRAYS  # as lagtri writes them
WRITTEN = (*WITH_FIELDS, ".mesh", *SURFACE)


def ending_of(path: Path, known: tuple[str, ...]) -> str:
    ending = path.suffix.lower()
    if ending not in known:
        raise ValueError(f"{path} must end in one of {', '.join(known)}")
    return ending
