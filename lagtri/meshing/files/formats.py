"""Which library handles which file ending."""

from pathlib import Path

# By ending: meshio's module, and the options of its `write`.
VOLUME: dict[str, tuple[str, dict]] = {
    ".vtu": ("vtu", {}),
    ".vtk": ("vtk", {"fmt_version": "4.2"}),
    ".msh": ("gmsh", {"fmt_version": "2.2"}),
    ".mesh": ("medit", {}),
}
SURFACE = (".stl", ".ply", ".obj", ".off", ".glb")
ARRAYS = ".npz"
POLYGON = (".geojson", ".json", ".wkt")
MESH = (*VOLUME, *SURFACE, ARRAYS)


def ending_of(path: Path, known: tuple[str, ...] = MESH) -> str:
    ending = path.suffix.lower()
    if ending not in known:
        raise ValueError(f"{path} must end in one of {', '.join(known)}")
    return ending
