"""The mesh of eight nodes, and the contours of each basis function."""

import page

from lagtri import Mesh, viz

# The paper prints the cells, but no coordinates.
points = [[0, 0.1], [2.1, 0], [3, 0.9], [2.1, 1], [1.9, 2], [0.3, 1.7], [0.5, 0.5], [1.2, 0.7]]
cells = [[6, 7, 5], [0, 6, 5], [3, 7, 1], [2, 3, 1], [7, 4, 5], [3, 4, 7], [4, 3, 2]]
mesh, figure = Mesh(points, cells), page.new(10, 4.6)
left, right = figure.subfigures(1, 2, width_ratios=(1, 1.7))
viz.plot_mesh(mesh, numbers=True, ax=left.subplots())
axes = right.subplots(3, 3, sharex=True, sharey=True).ravel()
for node, ax in enumerate(axes):
    viz.plot_basis(mesh, node if node < 8 else range(8), colorbar=False, ax=ax)
    ax.set_title(f"node {node}" if node < 8 else "all")
    ax.label_outer()
right.colorbar(axes[0].collections[0], ax=axes, label="value of the basis function", shrink=0.8)
page.save(figure, "figure_2")
