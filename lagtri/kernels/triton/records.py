"""Read a locator (locator/layout.py) and solve with its records (locator/factors.py)."""

import triton
import triton.language as tl

from ..locator import cell_tree, layout, rounding

# As constexpr, the values are part of Triton's cache key.
RECORDS = tl.constexpr(layout.RECORDS)
SEEDS = tl.constexpr(layout.SEEDS)
CELL_NODES = tl.constexpr(layout.CELL_NODES)
CELL_ORDER = tl.constexpr(layout.CELL_ORDER)
SENSITIVITY = tl.constexpr(layout.SENSITIVITY)
FACE_BOXES = tl.constexpr(layout.FACE_BOXES)
POINTS = tl.constexpr(layout.POINTS)
COVER = tl.constexpr(layout.COVER)
PLANES = tl.constexpr(layout.PLANES)
FIRST_PLANE = tl.constexpr(layout.FIRST_PLANE)
COVER_SIDE = tl.constexpr(layout.COVER_SIDE)
N_CELLS = tl.constexpr(layout.N_CELLS)
FACE_LEAVES = tl.constexpr(layout.FACE_LEAVES)
FACES_PER_LEAF = tl.constexpr(layout.FACES_PER_LEAF)
LOW = tl.constexpr(layout.LOW)
HIGH = tl.constexpr(layout.HIGH)
BUCKETS = tl.constexpr(layout.BUCKETS)
BUCKETS_PER_UNIT = tl.constexpr(layout.BUCKETS_PER_UNIT)
ROUNDING = tl.constexpr(layout.ROUNDING)
LEVEL_BITS = tl.constexpr(layout.LEVEL_BITS)
PLACE_BITS = tl.constexpr(layout.PLACE_BITS)
NEAREST = tl.constexpr(layout.NEAREST)
ZERO = tl.constexpr(layout.ZERO)
FAR = tl.constexpr(layout.FAR)
SLACK = tl.constexpr(cell_tree.SLACK)
ON_FACET = tl.constexpr(rounding.ON_FACET)
MESH_STEPS = tl.constexpr(rounding.MESH_STEPS)
OWN_STEPS = tl.constexpr(rounding.OWN_STEPS)
DRIFT_ROUNDINGS = tl.constexpr(rounding.DRIFT_ROUNDINGS)
DRIFT_SHARE = tl.constexpr(rounding.DRIFT_SHARE)


@triton.jit
def any_lane(mask: tl.tensor) -> tl.tensor:
    return tl.max(mask.to(tl.int32)) > 0


@triton.jit
def choose(mask: tl.tensor, chosen: tl.tuple, other: tl.tuple, N: tl.constexpr) -> tl.tuple:
    result = ()
    for k in tl.static_range(N):
        result += (tl.where(mask, chosen[k], other[k]),)
    return result


@triton.jit
def repeat(value: tl.tensor, N: tl.constexpr) -> tl.tuple:
    result = ()
    for _ in tl.static_range(N):
        result += (value,)
    return result


@triton.jit
def as_int32(pointer: tl.tensor) -> tl.tensor:
    return pointer.to(tl.pointer_type(tl.int32))


@triton.jit
def header_float(locator: tl.tensor, word: tl.constexpr) -> tl.tensor:
    return tl.load(locator.to(tl.pointer_type(tl.float64)) + word)


@triton.jit
def section(locator: tl.tensor, name: tl.constexpr) -> tl.tensor:
    """A section as float64."""
    return locator.to(tl.pointer_type(tl.float64)) + tl.multiple_of(tl.load(locator + name), 8)


@triton.jit
def record_at(records: tl.tensor, index: tl.tensor, D: tl.constexpr) -> tl.tensor:
    return records + index.to(tl.int64) * (((D + 1) * (D + 1) + 1) // 2 * 2)


@triton.jit
def words_of(record: tl.tensor, mask: tl.tensor, START: tl.constexpr, STOP: tl.constexpr) -> tl.tuple:
    """A record's words from START, which is even, and 1 in masked lanes, which divide by them.

    Each lane reads another cache line, so a load of 16 bytes costs no more than one of 8.
    """
    words = ()
    addresses, present = record[:, None] + tl.arange(0, 2)[None, :], mask[:, None]
    for at in tl.static_range(START, STOP, 2):
        even, odd = tl.split(tl.load(addresses + at, present, other=1.0))
        words += (even, odd)
    return words


@triton.jit
def nodes_of(record: tl.tensor, mask: tl.tensor, D: tl.constexpr) -> tl.tuple:
    """The d + 1 nodes, and -1 in masked lanes."""
    nodes = ()
    addresses = as_int32(record + D * (D + 1))[:, None] + tl.arange(0, 4)[None, :]
    for at in tl.static_range(0, D + 1, 4):
        four = tl.load(addresses + at, mask[:, None], other=-1)
        evens, odds = tl.split(tl.reshape(four, (mask.shape[0], 2, 2)))
        first, third = tl.split(evens)
        second, fourth = tl.split(odds)
        nodes += (first, second, third, fourth)
    return nodes[: D + 1]


@triton.jit
def link_of(
    record: tl.tensor, slot: tl.tensor, mask: tl.tensor, other: tl.tensor, D: tl.constexpr
) -> tl.tensor:
    return tl.load(as_int32(record + D * (D + 1)) + (D + 1) + slot, mask, other=other)


@triton.jit
def factors_of(record: tl.tensor, mask: tl.tensor, D: tl.constexpr) -> tl.tuple:
    """The origin and the factors. Compiling takes time in proportion to loads times operations: load once."""
    words = words_of(record, mask, 0, D * (D + 1))
    return words[:D], words[D:]


@triton.jit
def solve(factors: tl.tuple, vector: tl.tuple, D: tl.constexpr, TRANSPOSED: tl.constexpr) -> tl.tuple:
    """`solve` or `solve_transposed` of locator/factors.py, with the same order of operations."""
    forward = ()
    for j in tl.static_range(D):
        value = vector[j]
        for k in tl.static_range(j):
            value -= factors[k * D + j if TRANSPOSED else j * D + k] * forward[k]
        if not TRANSPOSED:
            value /= factors[j * D + j]
        forward += (value,)
    result = ()
    for j in tl.static_range(D - 1, -1, -1):
        value = forward[j]
        for k in tl.static_range(j + 1, D):
            value -= factors[k * D + j if TRANSPOSED else j * D + k] * result[k - j - 1]
        if TRANSPOSED:
            value /= factors[j * D + j]
        result = (value,) + result  # noqa: RUF005 (Triton cannot unpack into a tuple)
    return result


@triton.jit
def with_rest(weights: tl.tuple, total: tl.constexpr, D: tl.constexpr) -> tl.tuple:
    """Weights of slots 1 to d, led by the one of slot 0 that makes them sum to `total`."""
    rest = total - weights[0]
    for k in tl.static_range(1, D):
        rest -= weights[k]
    return (rest,) + weights  # noqa: RUF005


@triton.jit
def real_slots(weights: tl.tuple, nodes: tl.tuple, D: tl.constexpr) -> tl.tuple:
    """Weights of slots 1 to d, with 0 in those that hold a normal."""
    result = ()
    for k in tl.static_range(D):
        result += (tl.where(nodes[k + 1] >= 0, weights[k], 0.0),)
    return result


@triton.jit
def pick(items: tl.tuple, at: tl.tensor, N: tl.constexpr) -> tl.tensor:
    """`items[at]`, for a loop that is not unrolled."""
    item = items[0]
    for k in tl.static_range(1, N):
        item = tl.where(at == k, items[k], item)
    return item


@triton.jit
def less(point: tl.tuple, origin: tl.tuple, D: tl.constexpr) -> tl.tuple:
    offset = ()
    for j in tl.static_range(D):
        offset += (point[j] - origin[j],)
    return offset


@triton.jit
def barycentric(factors: tl.tuple, offset: tl.tuple, D: tl.constexpr) -> tl.tuple:
    """The d + 1 weights of an offset from the origin, the smallest of them, and its slot."""
    weights = with_rest(solve(factors, offset, D, False), 1.0, D)
    least = weights[0]
    slot = tl.zeros(least.shape, tl.int32)
    for k in tl.static_range(1, D + 1):
        slot = tl.where(weights[k] < least, k, slot)
        least = tl.where(weights[k] < least, weights[k], least)
    return weights, least, slot


@triton.jit
def non_negative(weights: tl.tuple, D: tl.constexpr) -> tl.tuple:
    """By the sign bit, which takes no float64 operation."""
    result = ()
    for k in tl.static_range(D + 1):
        result += (tl.where(weights[k].to(tl.int64, bitcast=True) > 0, weights[k], 0.0),)
    return result
