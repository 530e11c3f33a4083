"""The work of `lagtri mesh`."""

from pathlib import Path
from typing import Any

from .. import meshing
from ..meshing.files import formats
from ..meshing.inputs import check_cell_count
from .console import check_outputs, column_names, say


def _first_mesh(
    source: Path, x: list[str] | None, nodes: int | None, decimal: str | None
) -> tuple[meshing.Mesh, Any]:
    """The mesh, and the points if the source is a table."""
    ending, others = source.suffix.lower(), formats.POLYGON + formats.MESH
    if x is None and ending not in others:
        raise ValueError(
            f"if {source} is a table, name its coordinate columns with --x; "
            f"polygons and meshes must end in {', '.join(others)}"
        )
    if x is not None:
        from .rows import complete_rows

        if ending in others and ending != formats.ARRAYS:
            raise ValueError(f"--x names the columns of a table, but {source} is a polygon or a mesh")
        points = complete_rows(source, column_names(x, "--x"), decimal)
        return meshing.delaunay(points) if nodes is None else meshing.multiscale(points, nodes), points
    if ending in formats.POLYGON:
        return meshing.from_polygon(meshing.read_polygon(source), nodes), None
    mesh = meshing.read(source, n_nodes=nodes)
    if isinstance(mesh, meshing.SolidMesh):
        say(f"filled the closed surface; the volume is off by {mesh.volume_error:+.2%}")
    elif nodes is not None:
        raise ValueError(f"{source} has its nodes already: use --refine for more")
    return mesh, None


def mesh_and_report(
    source: Path,
    out: Path | None,
    plot: Path | None,
    x: list[str] | None,
    nodes: int | None,
    refine: int,
    decimal: str | None,
) -> None:
    check_outputs([source], out, plot)
    if out:
        formats.ending_of(out)
    result, points = _first_mesh(source, x, nodes, decimal)
    if plot and result.dim > 3:
        raise ValueError(f"--plot draws 1 to 3 dimensions, but the mesh has {result.dim}")
    check_cell_count(result.n_cells << result.dim * min(refine, 32), result.dim)
    for _ in range(refine):
        result = meshing.refine(result)

    figures = meshing.summary(result, None if nodes is None else points)
    shown = (
        f"{name} {value:,}" if isinstance(value, int) else f"{name} {value:.6g}"
        for name, value in figures.items()
    )
    say(f"{result.dim}-D mesh: {', '.join(shown)}")
    if out:
        meshing.write(result, out)
        say(f"wrote {out}")
    if plot:
        from ..viz.report import write_mesh_picture

        write_mesh_picture(plot, result, points, source.name)
        say(f"wrote {plot}")
