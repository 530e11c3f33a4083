"""Mathit-2D: random expressions in two variables, drawn and evaluated a batch at a time.

An expression is a row of tokens in postfix order. Unlike the authors', they are not simplified with SymPy. So
constants go only on variables and on exp, sin and cos, and the split between training and test goes by an
expression's values, not its spelling.
"""

from functools import cache
from typing import Any

import numpy as np
import torch

from .._inputs import Floats, Ints, as_size
from .tasks import Tasks

X1, X2, SQUARE, CUBE, EXP, SIN, COS, ADD, MULTIPLY, SUBTRACT = range(10)
_END, _LENGTH = -1, 13
_CHOICES = (
    ([X1, X2], [1, 1]),
    ([SQUARE, CUBE, EXP, SIN, COS], [4, 2, 4, 4, 4]),
    ([ADD, MULTIPLY, SUBTRACT], [10, 10, 5]),
)
_UNARY: dict[int, Any] = {SQUARE: np.square, CUBE: lambda v: v * v * v, EXP: np.exp, SIN: np.sin, COS: np.cos}
_BINARY = {ADD: np.add, MULTIPLY: np.multiply, SUBTRACT: np.subtract}
_SIDE = 16
_GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, _SIDE)] * 2), axis=-1).reshape(-1, 2)
_PROBES = np.sin([[1.0, 2.0], [3.0, 4.0], [5.0, 6.5]])
_MOST_OBSERVED, _TEST_SHARE = 50, 8


@cache
def _shapes(operators: int) -> list[tuple[int, ...]]:
    """The arities, in postfix order, of every tree with so many unary and binary operators."""
    if operators == 0:
        return [(0,)]
    pairs = (a + b for left in range(operators) for a in _shapes(left) for b in _shapes(operators - 1 - left))
    return [(*tree, 1) for tree in _shapes(operators - 1)] + [(*pair, 2) for pair in pairs]


@cache
def _shape_table() -> tuple[Ints, Floats]:
    """All shapes [k, 13] of 4 to 6 operators, and their chances."""
    trees = [(tree, 1 / (3 * len(_shapes(size)))) for size in (4, 5, 6) for tree in _shapes(size)]
    shapes = np.array([tree + (_END,) * (_LENGTH - len(tree)) for tree, _ in trees])
    return shapes, np.array([chance for _, chance in trees])


def skeletons(rng: np.random.Generator, count: int, test: bool) -> Ints:
    """Of `count` draws, the allowed expressions [k, 13] of the training or the test set."""
    shapes, chances = _shape_table()
    arities = shapes[rng.choice(len(shapes), count, p=chances)]
    tokens = np.full_like(arities, _END)
    for arity, (options, weights) in enumerate(_CHOICES):
        tokens[arities == arity] = rng.choice(
            options, (arities == arity).sum(), p=np.divide(weights, sum(weights))
        )
    tokens[:, 0] = X1
    repeats = np.max([(tokens == function).sum(axis=1) for function in (EXP, SIN, COS)], axis=0)
    tokens = tokens[(tokens == X2).any(axis=1) & (repeats <= 1)]
    with np.errstate(all="ignore"):
        values = evaluate(
            tokens, np.ones(tokens.shape), np.zeros(tokens.shape), np.tile(_PROBES, (len(tokens), 1, 1))
        )
        # The ratio is the same for an outer factor or term, which the scaling removes.
        marks = np.arctan((values[:, 0] - values[:, 1]) / (values[:, 2] - values[:, 1])) * 1e5
        return tokens[(marks % _TEST_SHARE < 1) == test]


def _constants(rng: np.random.Generator, tokens: Ints, factors: tuple[float, float]) -> tuple[Floats, Floats]:
    """a and b [k, 13] of each a (b + value). Up to three in an expression differ from 1 and 0."""
    has_slots = np.isin(tokens, (X1, X2, EXP, SIN, COS))
    ranks = np.where(np.tile(has_slots, 2), rng.random((len(tokens), 2 * _LENGTH)), 2).argsort().argsort()
    has_a, has_b = np.hsplit(ranks < rng.integers(4, size=(len(tokens), 1)), 2)
    a, b = rng.uniform(*factors, tokens.shape), rng.uniform(-2, 2, tokens.shape)
    return np.where(has_a, a, 1), np.where(has_b, b, 0)


def evaluate(tokens: Ints, a: Floats, b: Floats, x: Floats) -> Floats:
    """[k, N] at x [k, N, 2], in its dtype; NaN for an expression whose sine or cosine gets more than 4π."""
    stack, depth = np.empty((len(x), _LENGTH // 2 + 1, x.shape[1]), x.dtype), np.zeros(len(x), np.intp)
    a, b = a.astype(x.dtype), b.astype(x.dtype)
    for step, column in enumerate(tokens.T):
        for token in np.unique(column[column != _END]):
            rows = np.flatnonzero(column == token)
            depth[rows] += (token <= X2) * 1 - (token >= ADD)
            top = depth[rows] - 1
            if token in _BINARY:
                stack[rows, top] = _BINARY[token](stack[rows, top], stack[rows, top + 1])
                continue
            value = x[rows, :, token] if token <= X2 else stack[rows, top]
            if token in (SIN, COS):
                value[np.abs(value).max(axis=1) > 4 * np.pi] = np.nan
            value = value if token <= X2 else _UNARY[token](value)
            stack[rows, top] = a[rows, step, None] * (b[rows, step, None] + value)
    return stack[:, 0]


def mathit(
    count: int,
    seed: int = 0,
    *,
    observed: int | None = None,
    targets: int = 462,
    test: bool = False,
    factors: tuple[float, float] | None = None,
) -> Tasks:
    """Functions scaled to about [0, 1], with 10 to 49 observed points each unless `observed` is given.

    `test` draws from the eighth of the skeletons that training never sees, and takes factors from (0.1, 5) in
    place of (-2, 2), as the authors do; `factors` overrides that. In training, all tasks of a batch have as
    many observed points, which spares the padding.
    """
    rng, found = np.random.default_rng(seed), list[Floats]()
    room = _MOST_OBSERVED if observed is None else as_size(observed, "observed", 1, 2**16)
    while (missing := count - sum(map(len, found))) > 0 or not found:
        tokens = skeletons(rng, (missing + 8) * (24 if test else 3), test)[: missing + missing // 4 + 2]
        x = rng.uniform(-1, 1, (len(tokens), room + targets, 2)).astype(np.float32)
        with np.errstate(all="ignore"):
            places = np.concatenate(
                [x, np.broadcast_to(_GRID.astype(np.float32), (len(x), *_GRID.shape))], axis=1
            )
            y = evaluate(tokens, *_constants(rng, tokens, factors or ((0.1, 5) if test else (-2, 2))), places)
            grid, (low, high) = y[:, -len(_GRID) :].reshape(-1, _SIDE, _SIDE), (y.min(axis=1), y.max(axis=1))
            least_change = np.minimum(*(np.ptp(grid, axis=axis).max(axis=1) for axis in (1, 2)))
            varies = least_change > 1e-5 * np.abs(grid).max(axis=(1, 2))
            scales = rng.uniform(0.9, 1, len(x)) / (high - low + 0.01)
            scaled = (y[:, : x.shape[1]] - low[:, None]) * scales[:, None]
        found.append(np.dstack([x, scaled])[varies & (np.maximum(high, -low) <= 5e4)])
    points = torch.from_numpy(np.concatenate(found)[:count])
    seen, rest = points[:, :room], points[:, room:]
    if observed is None:
        sizes = 10 ** rng.uniform(1, np.log10(room), (count if test else 1, 1))
        seen[torch.from_numpy(np.arange(room) >= sizes.astype(int)).expand(count, -1)] = torch.nan
    return Tasks(seen[..., :2], seen[..., 2:], rest[..., :2], rest[..., 2:])
