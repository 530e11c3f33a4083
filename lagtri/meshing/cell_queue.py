"""A binary heap of cells, on an array. Numba's `heapq` on tuples takes a second longer to compile.

An entry is three float64: the rank, a second rank for ties, and the cell. Higher ranks come first, and then
lower cells.
"""

from .._jit import Pointer, inline, shift, subroutine


@inline
def _precedes(one: Pointer, other: Pointer) -> bool:
    if one[0] != other[0]:
        return one[0] > other[0]
    return one[1] > other[1] if one[1] != other[1] else one[2] < other[2]


@inline
def _copy(source: Pointer, target: Pointer) -> None:
    target[0], target[1], target[2] = source[0], source[1], source[2]


@subroutine
def sift_up(heap: Pointer, at: int, entry: Pointer) -> None:
    """Add an entry, which lies outside the heap, through the free place `at`."""
    while at > 0 and _precedes(entry, shift(heap, 3 * ((at - 1) >> 1))):
        _copy(shift(heap, 3 * ((at - 1) >> 1)), shift(heap, 3 * at))
        at = (at - 1) >> 1
    _copy(entry, shift(heap, 3 * at))


@inline
def drop_first(heap: Pointer, left: int) -> None:
    """Remove the first entry, after which `left` remain."""
    at = 0
    while 2 * at + 1 < left:
        child = 2 * at + 1
        child += child + 1 < left and _precedes(shift(heap, 3 * child + 3), shift(heap, 3 * child))
        _copy(shift(heap, 3 * child), shift(heap, 3 * at))
        at = child
    sift_up(heap, at, shift(heap, 3 * left))
