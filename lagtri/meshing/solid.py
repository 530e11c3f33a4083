"""Tetrahedral meshes of the inside of closed surfaces."""

from typing import Any

import numpy as np
lazy import shapely
lazy import trimesh
lazy from scipy.spatial import KDTree
lazy from trimesh.sample import sample_surface

from .._inputs import Floats, Ints, as_points, as_size
from .._interrupts import stoppable
from .._warn import warn
from .delaunay import delaunay
from .duplicates import number_points
from .mesh import Mesh

_USUAL_NODES = (2000, 8000, 32_000, 128_000)
_MAX_NODES = 1_000_000
_GOOD_ERROR = 0.005
_GOOD_AREA_ERROR = 0.02
_RAYS_AT_ONCE = 20_000
# Rays along this slant meet no edge of a solid that is drawn upright.
_SLANT = np.array([0.0137429, 0.0291713])


class SolidMesh(Mesh):
    """A Mesh of a solid. `volume_error` is its volume over the one that the surface encloses, less 1."""

    volume_error: float

    def __init__(self, points: Floats, simplices: Ints, enclosed: float) -> None:
        super().__init__(points, simplices)
        vars(self).update(volume_error=float(self.volumes.sum() / enclosed - 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return SolidMesh, (self.points, self.simplices, self.volumes.sum() / (1 + self.volume_error))


@stoppable
def from_solid(surface: Any, n_nodes: int | None = None) -> SolidMesh:
    """Tetrahedra that fill a watertight `trimesh.Trimesh` or `trimesh.Scene`, cavities left open.

    They are the Delaunay cells, on points of the surface and of a lattice, whose centres are inside. Where
    they cut across a hollow or a thin wall the volume is off: see `volume_error`.

    Args:
        n_nodes: roughly how many nodes, though every vertex of the surface is one. By default 2,000, or up to
            128,000 if it takes that to get the volume within 0.5% and the surface's area within 2%. Larger
            errors give a warning.
    """

    closed = _closed(surface)
    counts = _USUAL_NODES if n_nodes is None else (as_size(n_nodes, "n_nodes", 4, _MAX_NODES),)
    enclosed, is_inside = _enclosed_volume(closed), _InsideTest(closed)
    for count in counts:
        hull = delaunay(_sample(closed, enclosed, is_inside, count), rescale=False)
        cells = hull.simplices[is_inside(hull.points[hull.simplices].mean(axis=1))]
        used, cells = np.unique(cells, return_inverse=True)
        mesh = SolidMesh(hull.points[used], cells.reshape(-1, 4), enclosed)
        # Cells that bridge a narrow gap add little volume, but they bury its walls.
        area_error = trimesh.triangles.area(mesh.points[mesh.boundary]).sum() / closed.area - 1
        if abs(mesh.volume_error) <= _GOOD_ERROR and abs(area_error) <= _GOOD_AREA_ERROR:
            return mesh
    warn(
        f"the mesh's volume is off by {mesh.volume_error:+.1%} and its surface by {area_error:+.1%}: "
        f"the solid has walls or gaps finer than {mesh.n_nodes:,} nodes resolve, or bodies that overlap",
    )
    return mesh


def _closed(surface: Any) -> Any:
    """The surface, with repeated vertices merged if that is needed to close it."""

    if isinstance(surface, trimesh.Scene):
        surface = surface.to_mesh()
    if not isinstance(surface, trimesh.Trimesh):
        raise TypeError(f"surface must be a trimesh.Trimesh or Scene, not {type(surface).__name__}")
    vertices = as_points(surface.vertices, "the surface", item="vertex")
    closed = trimesh.Trimesh(vertices, surface.faces, process=False)
    if not len(closed.faces):
        raise ValueError("the surface has no triangles")
    if not closed.is_watertight:
        number, first = number_points(vertices)
        closed = trimesh.Trimesh(vertices[first], number[closed.faces], process=False)
        closed.update_faces((closed.faces != np.roll(closed.faces, 1, axis=1)).all(axis=1))
    closed.remove_unreferenced_vertices()
    if len(closed.vertices) > _MAX_NODES:
        raise ValueError(f"too many vertices: {len(closed.vertices):,}, and the limit is {_MAX_NODES:,}")
    if faulty := (np.bincount(closed.edges_unique_inverse) != 2).sum():
        raise ValueError(f"it is an open surface in 3-D (edges without exactly two triangles: {faulty:,})")
    if not closed.is_winding_consistent:
        raise ValueError("the surface's triangles do not all face the same way: try Trimesh.fix_normals()")
    if not _enclosed_volume(closed) > 1e-12 * closed.area**1.5:
        raise ValueError("the surface encloses no volume")
    return closed


def _enclosed_volume(closed: Any) -> float:
    return abs(float(np.linalg.det(closed.triangles - closed.vertices[0]).sum())) / 6


def _sample(closed: Any, enclosed: float, is_inside: _InsideTest, count: int) -> Floats:
    """About `count` evenly spaced points: the vertices, then on creases, on faces, and inside."""

    # The spacing at which a body-centred lattice and the surface together have that many points.
    roots = np.roots([2 * enclosed, 0.5 * closed.area, 0, -count])
    spacing = 1 / roots.real.max()

    ends = closed.vertices[closed.face_adjacency_edges[closed.face_adjacency_angles > 1e-4]]
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    pieces = np.rint(lengths / spacing).astype(np.int64).clip(1)
    edge = np.repeat(np.arange(len(ends)), pieces - 1)
    share = (np.arange(len(edge)) - np.searchsorted(edge, edge) + 1) / pieces[edge]
    points = np.vstack([closed.vertices, ends[edge, 0] + share[:, None] * (ends[edge, 1] - ends[edge, 0])])

    skin = sample_surface(closed, int(12 * closed.area / spacing**2) + 1, seed=0)[0]
    candidates = skin[KDTree(points).query(skin)[0] > 0.7 * spacing]
    crowded = np.zeros(len(candidates), dtype=bool)
    for at, near in enumerate(KDTree(candidates).query_ball_point(candidates, 0.75 * spacing)):
        if not crowded[at]:
            crowded[near], crowded[at] = True, False
    return np.vstack(
        [points, candidates[~crowded], _lattice(closed, is_inside, spacing, np.vstack([points, skin]))]
    )


def _lattice(closed: Any, is_inside: _InsideTest, spacing: float, skin: Floats) -> Floats:
    """Points of a body-centred lattice that are inside, and clear of the points on the skin."""

    # Halve boxes only where the solid may be, so that a thin one in a large box costs little.
    size = spacing * 2.0 ** np.ceil(np.log2(closed.extents.max() / spacing + 2))
    centres, tree = closed.bounds.mean(axis=0)[None], KDTree(skin)
    octants = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
    while size > 1.5 * spacing:
        size /= 2
        centres = (centres[:, None] + size * octants).reshape(-1, 3)
        near = tree.query(centres, distance_upper_bound=size + spacing)[0] < np.inf
        centres = centres[near | is_inside(centres)]
    points = np.vstack([centres, centres + spacing / 2])
    points = points[tree.query(points, distance_upper_bound=0.55 * spacing)[0] == np.inf]
    return points[is_inside(points)]


class _InsideTest:
    """Whether a closed surface winds round points [m, 3], from the signed crossings of a ray upward."""

    def __init__(self, closed: Any) -> None:

        self.origin = closed.vertices[0]
        self.triangles = self._sheared(np.asarray(closed.triangles))
        self.shadows = shapely.STRtree(shapely.linestrings(self.triangles[..., :2]))

    def _sheared(self, xyz: Floats) -> Floats:
        moved = xyz - self.origin
        moved[..., :2] -= _SLANT * moved[..., 2:]
        return moved

    def __call__(self, points: Floats) -> np.ndarray:

        winding = np.zeros(len(points))
        for start in range(0, len(points), _RAYS_AT_ONCE):
            batch = self._sheared(points[start : start + _RAYS_AT_ONCE])
            ray, face = self.shadows.query(shapely.points(batch[:, :2]))
            x, y, z = (self.triangles[face] - batch[ray, None]).transpose(2, 1, 0)
            areas = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
            facing = (areas > 0).all(axis=0) * 1 - (areas < 0).all(axis=0)
            above = (areas * z).sum(axis=0) * facing > 0
            winding[start : start + len(batch)] = np.bincount(ray, facing * above, len(batch))
        return winding != 0
