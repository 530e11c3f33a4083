"""Check degrees 2 and 3, their matrices and `griddata`'s other methods against peers, then time them.

python kernels/elements.py [--quick] [--only queries griddata matrices transfer]
"""

import argparse
import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import skfem
from samples import sample
from scipy.interpolate import griddata
from scipy.spatial import KDTree
from skfem.models import laplace, mass
from timing import best_time, print_row
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkSMPTools
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData, vtkStaticCellLocator, vtkUnstructuredGrid
from vtkmodules.vtkFiltersCore import vtkProbeFilter

import lagtri
from lagtri import Basis, meshing

VTK_TRIANGLES = {
    2: (22, [0, 1, 2, 3, 5, 4]),
    3: (69, [0, 1, 2, 3, 4, 7, 8, 6, 5, 9]),
}  # type, and order of nodes
SKFEM_ELEMENTS = {(2, 1): "TriP1", (2, 2): "TriP2", (2, 3): "TriP3", (3, 1): "TetP1", (3, 2): "TetP2"}
VTK_QUERIES, SKFEM_QUERIES = 100_000, 400  # their times are in proportion to the queries
SKFEM_BATCHES = 5, 20, 100  # its search takes the square of a batch, so it gets its best size


def vtk_points(points: np.ndarray) -> vtkPoints:
    (result := vtkPoints()).SetData(numpy_to_vtk(np.pad(points, ((0, 0), (0, 1))), deep=True))
    return result


def probe_filter(basis: Basis, values: np.ndarray, x: np.ndarray) -> Callable[[], np.ndarray]:
    """On all threads, with a cell locator that is built beforehand."""
    vtkSMPTools.SetBackend("STDThread")
    (kind, order), grid, cells = VTK_TRIANGLES[basis.degree], vtkUnstructuredGrid(), vtkCellArray()
    cells.SetData(len(order), numpy_to_vtk(basis.cells[:, order].ravel(), deep=True))
    grid.SetPoints(vtk_points(basis.points))
    grid.SetCells(kind, cells)
    (array := numpy_to_vtk(values, deep=True)).SetName("values")
    grid.GetPointData().AddArray(array)
    locator, probe, queries = vtkStaticCellLocator(), vtkProbeFilter(), vtkPolyData()
    locator.SetDataSet(grid)
    locator.BuildLocator()
    locator.UseExistingSearchStructureOn()
    queries.SetPoints(vtk_points(x))
    probe.SetInputData(queries)
    probe.SetSourceData(grid)
    probe.SetCellLocator(locator)

    def call() -> np.ndarray:
        probe.Modified()
        probe.Update()
        return vtk_to_numpy(probe.GetOutput().GetPointData().GetArray("values"))

    return call


def scikit_fem(mesh: lagtri.Mesh, degree: int) -> skfem.Basis:
    kind = skfem.MeshTri1 if mesh.dim == 2 else skfem.MeshTet1
    element = getattr(skfem, "Element" + SKFEM_ELEMENTS[mesh.dim, degree])()
    return skfem.Basis(kind(mesh.points.T.copy(), mesh.simplices.T.copy()), element)


def probes(basis: skfem.Basis, values: np.ndarray, x: np.ndarray, batch: int) -> np.ndarray:
    return np.concatenate([basis.probes(part.T) @ values for part in np.array_split(x, -(-len(x) // batch))])


def queries(sizes: tuple[int, ...], count: int) -> None:
    """Nanoseconds a query, in float64."""
    names = "Degree 1", "lagtri", "Beside degree 1", "VTK", "scikit-fem", "Fastest peer / lagtri"
    print_row("Mesh", *names, header=True)
    for kind, n_nodes, degree in itertools.product(("uniform", "jittered grid"), sizes, (2, 3)):
        nodes, x = sample("uniform", 2, n_nodes, count)
        if kind != "uniform":  # without slivers, which slow the peers down
            nodes = meshing.grid(*[np.linspace(0, 1, round(n_nodes**0.5))] * 2).points
            nodes = (
                nodes + (nodes % 1 > 0) * np.random.default_rng(0).random(nodes.shape) * 0.3 / n_nodes**0.5
            )
        basis = Basis(mesh := meshing.delaunay(nodes), degree)
        values, peer = np.sin(basis.points @ [5, 3]), scikit_fem(mesh, degree)
        calls = [partial(lagtri.interpolate, each, values[: each.n_nodes], x) for each in (mesh, basis)]
        vtk = probe_filter(basis, values, x[:VTK_QUERIES])
        same = values[KDTree(basis.points).query(peer.doflocs.T)[1]]
        fems = [partial(probes, peer, same, x[:SKFEM_QUERIES], batch) for batch in SKFEM_BATCHES]
        for answer in (vtk(), fems[0]()):
            assert np.isclose(answer, calls[1]()[: len(answer)], atol=1e-3).mean() > 0.98  # VTK is inexact
        rounds = [[best_time(call, 3) / count for call in calls] for _ in range(5)]
        linear, ours = 1e9 * np.min(rounds, axis=0)
        theirs = [
            1e9 * best_time(vtk, 3) / min(count, VTK_QUERIES),
            1e9 * min(best_time(call, 1) for call in fems) / min(count, SKFEM_QUERIES),
        ]
        cells = f"{linear:.1f}", f"{ours:.1f}", f"{ours / linear:.2f}x", *(f"{t:,.0f}" for t in theirs)
        print_row(f"{kind}, {n_nodes:,} nodes, degree {degree}", *cells, f"{min(theirs) / ours:.0f}x")


def one_off(sizes: tuple[int, ...], count: int) -> None:
    """Seconds, the triangulation included; and the RMS error on Franke's function."""

    def franke(points: np.ndarray) -> np.ndarray:
        x, y = 9 * points.T[[0, -1]]
        peaks = 3 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4) + 2 * np.exp(
            -((x - 7) ** 2 + (y - 3) ** 2) / 4
        )
        return (peaks + 3 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)) / 4 - np.exp(
            -((x - 4) ** 2) - (y - 7) ** 2
        ) / 5

    print_row("`griddata`", "lagtri", "SciPy", "SciPy / lagtri", "Error", "SciPy's error", header=True)
    for (method, dim), n_points, order in itertools.product(
        [("cubic", 2), ("cubic", 1), ("nearest", 2)], sizes, ("random", "gridded")
    ):
        points, x = sample("scattered", dim, n_points, count)
        if order == "gridded":
            side = round(count ** (1 / dim))
            x = np.indices([side] * dim).reshape(dim, -1).T.copy() / side
        inputs = points, franke(points), x if dim == 2 else x[:, 0], method
        results = []
        lagtri.griddata(*inputs)  # compiles
        ours, theirs = (
            best_time(lambda f=f, r=results, i=inputs: r.append(f(*i))) for f in (lagtri.griddata, griddata)
        )
        errors = [
            f"{np.nanmean((result - franke(x)) ** 2) ** 0.5:.3e}" for result in (results[0], results[-1])
        ]
        print_row(
            f"{method}, {dim}-D, {n_points:,} points, {order} queries",
            f"{ours:.3f}",
            f"{theirs:.3f}",
            f"{theirs / ours:.1f}x",
            *errors,
        )


def matrices(n_nodes: int) -> None:
    """Seconds from a mesh's arrays to both matrices."""
    print_row("Mesh", "lagtri", "scikit-fem", "scikit-fem / lagtri", header=True)
    for (dim, degree), size in itertools.product(SKFEM_ELEMENTS, (n_nodes // 100, n_nodes)):
        mesh = meshing.delaunay(sample("uniform", dim, size if dim == 2 else size // 5, 0)[0])

        def ours(mesh: lagtri.Mesh = mesh, degree: int = degree) -> tuple:
            basis = Basis(lagtri.Mesh(mesh.points, mesh.simplices), degree)
            return basis.mass(), basis.stiffness()

        def theirs(mesh: lagtri.Mesh = mesh, degree: int = degree) -> tuple:
            basis = scikit_fem(mesh, degree)
            return mass.assemble(basis), laplace.assemble(basis)

        assert np.allclose(*([matrix.trace() for matrix in call()] for call in (ours, theirs)))
        times = best_time(ours), best_time(theirs)
        print_row(
            f"{dim}-D, {mesh.n_nodes:,} nodes, degree {degree}",
            *(f"{t:.4f}" for t in times),
            f"{times[1] / times[0]:.1f}x",
        )


def transfer(n_nodes: int) -> None:
    """Seconds between two unrelated meshes of equal size."""
    print_row("Meshes", "At the nodes", "Conservative", "Change of the integral", header=True)
    for (dim, degree), size in itertools.product([(2, 1), (2, 2), (3, 1)], (n_nodes // 10, n_nodes)):
        size = size if dim == 2 else size // 10
        nodes = sample("uniform", dim, size, 0)[0]
        one, other = (Basis(meshing.delaunay(each), degree) for each in (nodes, nodes[:, ::-1]))
        values = np.random.default_rng(0).random(one.n_nodes)
        calls = [partial(one.transfer, values, other, conservative=how) for how in (False, True)]
        change = (other.mass() @ calls[1]()).sum() / (one.mass() @ values).sum() - 1
        print_row(
            f"{dim}-D, {size:,} nodes, degree {degree}",
            *(f"{best_time(call):.3f}" for call in calls),
            f"{change:.0e}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    parser.add_argument("--only", nargs="+", default=["queries", "griddata", "matrices", "transfer"])
    options = parser.parse_args()
    sizes, count = ((100,), 400) if options.quick else ((1000, 10_000, 100_000), 1_000_000)
    tables = {
        "queries": partial(queries, sizes, count),
        "griddata": partial(one_off, sizes, count),
        "matrices": partial(matrices, 2000 if options.quick else 100_000),
        "transfer": partial(transfer, 2000 if options.quick else 100_000),
    }
    for name in options.only:
        tables[name]()
