"""The format of a locator: one array of 64-bit words, a header and then sections.

It is typed int64 so that casting a module to another precision leaves it alone. lagtri never stores it,
but a graph from `torch.export` does: after a release, a change here needs new names for the operators.
"""

from ..._inputs import MAX_DIM

# Header words that give the start of a section.
RECORDS = 0  # cells, then boundary faces (factors.py)
SEEDS = 1  # int32 buckets (grid.py)
CELL_NODES = 2  # this and the next: cell_tree.py
CELL_ORDER = 3
SENSITIVITY = 4  # of each cell (factors.py)
FACE_BOXES = 5  # face_tree.py
POINTS = 6
COVER = 7  # int32 counts (cover.py)
PLANES = 8  # hull.py

# Integer header words.
N_CELLS = 9
FACE_LEAVES = 10  # a power of two, or 0 if the mesh fills its box or no rule needs the faces
FACES_PER_LEAF = 11
COVER_SIDE = 12

# float64 header words, one per axis.
LOW = 18  # so that sections start on multiples of 64 bytes
HIGH = LOW + MAX_DIM
BUCKETS = HIGH + MAX_DIM  # of the top grid
BUCKETS_PER_UNIT = BUCKETS + MAX_DIM  # rounded down, so that HIGH is in the last bucket
ROUNDING = BUCKETS_PER_UNIT + MAX_DIM  # of a float64 coordinate that was computed from the nodes
HEADER = ROUNDING + MAX_DIM

# A negative bucket is ~(start << LEVEL_BITS | level): a grid with 2^level buckets a side lies at `start`.
LEVEL_BITS = 3

# The link through a boundary facet is -1 or, if the facet has a plane, FIRST_PLANE less the plane's number.
FIRST_PLANE = -2

# A query's place is -1, or record << PLACE_BITS | the axes along which it was moved into the bounding box.
PLACE_BITS = MAX_DIM

# What a query outside the mesh gets.
NEAREST, ZERO, NAN, RAISE, LINEAR = range(5)  # the kernels treat RAISE as NAN
WITH_FACES = NEAREST, LINEAR  # the rules that search the boundary

# The rows of an element's table (element.py).
FACTORS = 3
SLOTS, SCALES, OFFSETS, DIVISOR = range(0, 4 * FACTORS, FACTORS)
FIRST_PLACE = 15  # a multiple of three, with room before it for a split triangle's three rows of -1
MAX_WIDTH = 84  # cubics in six dimensions

# Infinite queries count as this far away.
FAR = 1e120


def walk_limit(dim: int) -> int:
    """Steps after which a walk hands over to the cell tree: about the cost of a search there."""
    return 8 + 4 * dim * (dim - 1)
