"""Attention over listed neighbours, and its backward pass.

Shapes: queries [B, T, H, w], keys and values [B, n, H, w], and index [B, T, K] into the n. A row of the index
ends at its first -1, and one that starts with -1 gives zeros. The width w is a power of two. Threads share
out the heads of the tasks, so no sum depends on their number.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._jit import Pointer, address, inline, pointer_to, shift, stack, summing_kernel, view
from .memory import Operand, location, stored_as
from .threads import over_rows
from .vectors import Size, Vector, dot, filled, load, plus_scaled, store

_ROOM = 16  # scores are padded to a multiple of this, so that their loops need no scalar tail
_LOG2_E, _LN_2_HIGH, _LN_2_LOW = np.float32(1.442695041), np.float32(0.693359375), np.float32(-2.12194440e-4)
_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(7, -1, -1))


@inline
def _exponentiate(scores: Pointer, count: int, top: Any, single: bool) -> None:
    """exp(score - top) in place. The library's exp takes one number at a time, and this takes sixteen."""
    if not single:
        for j in range(count):
            scores[j] = np.exp(scores[j] - top)
        return
    bits, powers = stack(_ROOM, np.int32), stack(_ROOM, np.float32)
    for first in range(0, count, _ROOM):
        for j in range(_ROOM):
            exponent = np.float32(scores[first + j] - top)
            exponent = np.float32(-87) if exponent < np.float32(-87) else exponent
            twos = np.rint(exponent * _LOG2_E)
            rest, power = exponent - twos * _LN_2_HIGH - twos * _LN_2_LOW, _SERIES[0]
            for k in range(1, len(_SERIES)):
                power = power * rest + _SERIES[k]
            bits[j], powers[j] = np.int32(np.int32(twos) + 127) << 23, power
        for j in range(_ROOM):
            scores[first + j] = powers[j] * view(bits, np.float32)[j]


@inline
def _weigh(
    size: Size,
    query: Vector,
    keys: Pointer,
    pitch: int,
    row: Pointer,
    most: int,
    scale: float,
    single: bool,
    weights: Pointer,
) -> int:
    """Fill the softmax weights of one query, and return their number."""
    count, top = 0, np.float32(-np.inf)
    while count < most and row[count] >= 0:
        weights[count] = scale * dot(query, load(size, shift(keys, row[count] * pitch)))
        top, count = max(top, weights[count]), count + 1
    _exponentiate(weights, count, top, single)
    total = np.float32(0)
    for j in range(count):
        total += weights[j]
    for j in range(count):
        weights[j] /= total
    return count


@summing_kernel
def _attend_heads(
    start: int, stop: int, size: Size, operands: tuple, n: int, most: int, scale: float, out: NDArray
) -> None:
    _, tokens, heads, width = out.shape
    pitch, room = heads * width, np.zeros(most + 2 * _ROOM, out.dtype)
    factor, single = out.dtype.type(scale), out.itemsize == 4
    queries = pointer_to(operands[0], out.dtype)
    keys = pointer_to(operands[1], out.dtype)
    values = pointer_to(operands[2], out.dtype)
    for unit in range(start, stop):
        task, head = unit // heads, unit % heads
        own, weights = task * n * pitch + head * width, address(room)
        for token in range(task * tokens, (task + 1) * tokens):
            at, row = token * pitch + head * width, shift(pointer_to(operands[3], np.int32), token * most)
            query, total = load(size, shift(queries, at)), filled(size, out.dtype.type(0))
            count = _weigh(size, query, shift(keys, own), pitch, row, most, factor, single, weights)
            for j in range(count):
                total = plus_scaled(total, weights[j], load(size, shift(values, own + row[j] * pitch)))
            store(shift(address(out), at), total)


@summing_kernel
def _backward_heads(
    start: int,
    stop: int,
    size: Size,
    operands: tuple,
    most: int,
    scale: float,
    to_queries: NDArray,
    to_keys: NDArray,
    to_values: NDArray,
) -> None:
    (_, tokens, heads, width), n, dtype = to_queries.shape, to_keys.shape[1], to_keys.dtype
    pitch, room, factor = heads * width, np.zeros(2 * most + 2 * _ROOM, dtype), dtype.type(scale)
    queries = pointer_to(operands[0], dtype)
    keys = pointer_to(operands[1], dtype)
    values = pointer_to(operands[2], dtype)
    for unit in range(start, stop):
        task, head = unit // heads, unit % heads
        own, pulls, weights = task * n * pitch + head * width, address(room), shift(address(room), most)
        for token in range(task * tokens, (task + 1) * tokens):
            at, row = token * pitch + head * width, shift(pointer_to(operands[3], np.int32), token * most)
            query = load(size, shift(queries, at))
            grad = load(size, shift(pointer_to(operands[4], dtype), at))
            count = _weigh(
                size, query, shift(keys, own), pitch, row, most, factor, to_keys.itemsize == 4, weights
            )
            mean, total = dtype.type(0), filled(size, dtype.type(0))
            for j in range(count):
                pulls[j] = dot(grad, load(size, shift(values, own + row[j] * pitch)))
                mean += weights[j] * pulls[j]
            for j in range(count):
                other, pull = own + row[j] * pitch, factor * weights[j] * (pulls[j] - mean)
                total = plus_scaled(total, pull, load(size, shift(keys, other)))
                key, value = shift(address(to_keys), other), shift(address(to_values), other)
                store(key, plus_scaled(load(size, key), pull, query))
                store(value, plus_scaled(load(size, value), weights[j], grad))
            store(shift(address(to_queries), at), total)


def _split(queries: Operand, index: Operand) -> tuple[int, int, Size]:
    """The heads of all tasks, the work for each, and the size of a vector."""
    tasks, tokens, heads, width = queries.shape
    return tasks * heads, tokens * index.shape[2] * (1 + width // 32), (0,) * width.bit_length()


def attend(queries: Operand, keys: Operand, values: Operand, index: Operand, scale: float) -> NDArray:
    """out[b, t, h] = the sum over j in index[b, t] of softmax(scale * query . key[j]) * value[j]."""
    out = np.empty(queries.shape, stored_as(queries.dtype))
    operands = tuple(map(location, (queries, keys, values, index)))
    over_rows(_attend_heads, *_split(queries, index), operands, keys.shape[1], index.shape[2], scale, out)
    return out


def attend_backward(
    queries: Operand, keys: Operand, values: Operand, index: Operand, scale: float, grad: Operand
) -> tuple[NDArray, ...]:
    """The gradients to queries, keys and values."""
    dtype, operands = stored_as(queries.dtype), tuple(map(location, (queries, keys, values, index, grad)))
    results = np.empty(queries.shape, dtype), np.zeros(keys.shape, dtype), np.zeros(keys.shape, dtype)
    over_rows(_backward_heads, *_split(queries, index), operands, index.shape[2], scale, *results)
    return results
