"""The order in which files list the nodes of quadratic and cubic simplices.

A node is named by the corners whose mean it is, as in elements/shapes.py.
"""

from ..._inputs import Ints
from ...elements import Basis
from ...elements.shapes import lagrange
from ..surface import is_inverted

type Orders = dict[tuple[int, int], str]  # by dimension and degree

VTK: Orders = {
    (1, 1): "0 1",
    (2, 1): "0 1 2",
    (3, 1): "0 1 2 3",
    (1, 2): "00 11 01",
    (2, 2): "00 11 22 01 12 02",
    (3, 2): "00 11 22 33 01 12 02 03 13 23",
    (1, 3): "000 111 001 011",
    (2, 3): "000 111 222 001 011 112 122 022 002 012",
    (3, 3): "000 111 222 333 001 011 112 122 022 002 003 033 113 133 223 233 013 123 023 012",
}
GMSH: Orders = VTK | {
    (3, 2): "00 11 22 33 01 12 02 03 23 13",
    (3, 3): "000 111 222 333 001 011 112 122 022 002 033 003 233 223 133 113 012 013 023 123",
}


def columns(wanted: str, given: str) -> list[int]:
    """Where the nodes of one order stand in another."""
    names = [sorted(name) for name in given.split()]
    return [names.index(sorted(name)) for name in wanted.split()]


def own_order(dim: int, degree: int) -> str:
    """That of `Basis.cells`."""
    return " ".join("".join(map(str, corners)) for corners in lagrange(dim, degree).corners)


def file_cells(basis: Basis, orders: Orders) -> Ints:
    """The cells [t, k] in a file's order, and all of positive orientation, as solvers and ParaView expect."""
    wanted, given = orders[basis.dim, basis.degree], own_order(basis.dim, basis.degree)
    cells, inverted = basis.cells.take(columns(wanted, given), axis=1), is_inverted(basis.mesh)
    cells[inverted] = cells[inverted][:, columns(wanted.translate(str.maketrans("01", "10")), wanted)]
    return cells
