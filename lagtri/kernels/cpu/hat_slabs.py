"""How the fused hat layer and its backward pass go through rows, features and channels.

Shapes are those of hat_search.py, with table [F, n, c] and rows [q, c]. A block of rows is searched once. It
then meets the table a slab at a time: a vector of channels, of as many features as fit in the cache. The last
vector overlaps the one before it, since masked stores are slow on most processors.
"""

from functools import lru_cache
from typing import NamedTuple

from numpy.typing import NDArray

from ..._jit import Pointer, address, inline, shift
from .hat_search import CHUNK, search
from .memory import Strided
from .vectors import Size, load, store

_VECTOR_BYTES = 256  # half of AVX2's registers
_SLAB_BYTES = 2**15
_MIN_GROUP, _MAX_GROUP = 4, 32
_MIN_BLOCK, _MAX_BLOCK, _BLOCK_ITEMS = 256, 4096, 2**19  # a larger slab needs more rows to pay for loading it
PACK_FROM = 4  # rows of a block for each knot, from which it pays to copy a slab to aligned memory
PAD = 16  # keeps the features' columns of a block off each other's cache sets


class _Plan(NamedTuple):
    size: Size
    block: int  # rows
    group: int  # features of a slab
    work: int  # for each row


@lru_cache(256)
def plan(rows: int, features: int, n: int, channels: int, itemsize: int) -> _Plan:
    itemsize = max(itemsize, 4)
    bits = min(channels, _VECTOR_BYTES // itemsize).bit_length()
    lanes = 1 << bits - 1
    group = min(max(_SLAB_BYTES // (n * lanes * itemsize), _MIN_GROUP), _MAX_GROUP)
    block = min(max(_MIN_BLOCK, n * lanes // 4), _MAX_BLOCK, max(_BLOCK_ITEMS // features, CHUNK))
    chunks = min(block // CHUNK, -(-rows // CHUNK) or 1)
    return _Plan((0,) * bits, chunks * CHUNK, group, features * (1 + channels // 64))


@inline
def aligned(room: NDArray) -> Pointer:
    return shift(address(room), (-int(room.ctypes.data) & 63) // room.itemsize)


@inline
def search_block(
    x: Strided,
    first: int,
    count: int,
    low: int,
    high: int,
    knots: Pointer,
    n: int,
    rule: int,
    step: int,
    cells: Pointer,
    shares: Pointer,
    widths: Pointer,
) -> None:
    """Fill cells, shares and widths [high - low, step] for the features from `low` to `high`."""
    for done in range(0, count, CHUNK):
        for f in range(low, high):
            at, rows = (f - low) * step + done, min(CHUNK, count - done)
            search(
                x,
                first + done,
                rows,
                f,
                knots,
                n,
                rule,
                shift(cells, at),
                shift(shares, at),
                shift(widths, at),
            )


@inline
def pack(size: Size, table: Pointer, channels: int, low: int, high: int, room: Pointer) -> Pointer:
    """Copy a vector of each row from `low` to `high`. Returns where row 0 would be."""
    lanes = 1 << len(size) - 1
    for node in range(low, high):
        store(shift(room, (node - low) * lanes), load(size, shift(table, node * channels)))
    return shift(room, -low * lanes)
