"""The prior of the trend and the broad field, as a covariance function with learned parameters.

It is the sum of a constant, a slope along each input, a smooth field (rational quadratic, of power 8) and a
rough one (Matérn 3/2) that share a metric, and a smooth curve along each input.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from .._jit import address, kernel, shift, subroutine
from ..kernels.cpu.threads import over_rows
from . import constants
from .axes import Axes


class Layout(NamedTuple):
    """Where each kind of parameter is in the vector. All but the shears are logarithms."""

    noise: slice  # its variance
    slopes: slice  # their variances
    variances: slice  # of the smooth field and the rough one
    rates: slice  # one over the smooth field's length along each input
    roughness: slice  # the rough field's rates over those
    shears: slice  # that turn the metric
    warps: slice  # the strengths of `Axes`
    curves: slice  # their variances
    curve_rates: slice


@cache
def layout(dim: int, has_fields: bool) -> Layout:
    curves = dim
    counts = [
        1,
        dim,
        *(has_fields * count for count in (2, dim, 1, dim * (dim - 1) // 2, dim, curves, curves)),
    ]
    stops = np.cumsum(counts).tolist()
    return Layout(*(slice(stop - count, stop) for stop, count in zip(stops, counts, strict=True)))


class Component(NamedTuple):
    variance_at: int  # the number of its parameter
    is_rough: bool
    positions: Floats  # [a, m], in units of its length
    moves: Floats | None  # [p, a, m]: their derivatives by each parameter


class Covariance(NamedTuple):
    axes: Axes
    parameters: Floats  # [p]
    has_fields: bool  # False leaves the trend alone

    @property
    def at(self) -> Layout:
        return layout(len(self.axes.means), self.has_fields)

    @property
    def noise(self) -> float:
        return float(np.exp(self.parameters[0]))

    @property
    def metric(self) -> Floats:
        """[d, d]: takes warped inputs to units of the smooth field's length."""
        dim = len(self.axes.means)
        shear = np.eye(dim)
        shear[_below(dim)] = self.parameters[self.at.shears]
        return shear * np.exp(self.parameters[self.at.rates])

    @property
    def lengths(self) -> Floats:
        """The smooth field's [d], in the inputs' units; for a warped input, those of its bulk."""
        return self.axes.spreads / self.metric.diagonal()

    def with_noise(self, variance: float) -> Covariance:
        return self._replace(parameters=np.r_[np.log(variance), self.parameters[1:]])

    def scaled(self, factor: float) -> Covariance:
        """With all variances times a factor."""
        parameters, at = self.parameters.copy(), self.at
        for place in (at.noise, at.slopes, at.variances, at.curves):
            parameters[place] += np.log(factor)
        return self._replace(parameters=parameters)

    def components(self, x: Floats, with_moves: bool = False) -> Iterator[Component]:
        if not self.has_fields:
            return
        at, parameters, dim = self.at, self.parameters, x.shape[1]
        (warped, changes), metric = self.axes.warped(x, parameters[at.warps]), self.metric
        positions, moves, roughness = metric @ warped, None, np.exp(parameters[at.roughness])
        if with_moves:
            moves = np.zeros((len(parameters), *positions.shape))
            moves[at.rates], moves[at.warps] = (
                metric.T[:, :, None] * part[:, None] for part in (warped, changes)
            )
            rows, columns = _below(dim)
            moves[at.shears][np.arange(len(rows)), rows] = (metric.diagonal()[:, None] * warped)[columns]
        yield Component(at.variances.start, False, positions, moves)
        if moves is not None:
            moves = moves * roughness
            moves[at.roughness] = positions * roughness
        yield Component(at.variances.start + 1, True, positions * roughness, moves)
        for axis, rate in enumerate(np.exp(parameters[at.curve_rates])):
            if with_moves:
                moves = np.zeros((len(parameters), 1, len(x)))
                moves[at.curve_rates][axis], moves[at.warps][axis] = rate * warped[axis], rate * changes[axis]
            yield Component(at.curves.start + axis, False, rate * warped[axis, None], moves)

    def trend(self, x: Floats) -> Floats:
        """Rows [1 + d, m] whose products are the trend's covariance."""
        slopes = self.axes.standard(x) * np.exp(self.parameters[self.at.slopes, None] / 2)
        return np.vstack([np.full(len(x), constants.MEAN_DEVIATION), slopes])

    def between(self, x: Floats, knots: Floats) -> Floats:
        """[m, k] for x [m, d] and knots [k, d]."""
        total = self.trend(x).T @ self.trend(knots)
        for one, other in zip(self.components(x), self.components(knots), strict=True):
            self.add(one, other, total)
        return total

    def variances(self, x: Floats) -> Floats:
        """[m] at x [m, d]."""
        fields = np.exp(np.r_[self.parameters[self.at.variances], self.parameters[self.at.curves]]).sum()
        return (self.trend(x) ** 2).sum(axis=0) + fields

    def add(self, one: Component, other: Component, total: Floats, decays: Floats | None = None) -> None:
        """Add a component to [m, k]. `decays` gets its derivative by minus half the squared distance."""
        variance, decays = (
            float(np.exp(self.parameters[one.variance_at])),
            total[:0] if decays is None else decays,
        )
        positions = np.ascontiguousarray(one.positions), np.ascontiguousarray(other.positions)
        over_rows(_add_rows, len(total), total.shape[1], *positions, variance, one.is_rough, total, decays)


@cache
def _below(dim: int) -> tuple[np.ndarray, ...]:
    return np.tril_indices(dim, -1)


@partial(subroutine, forceinline=True, fastmath={"contract"})
def vector_exp(x: float) -> float:
    """For x <= 0, to rounding. Unlike the C library's, it vectorises."""
    x = x if x > -150.0 else -150.0  # products of the results must not be subnormal, which is slow
    # Adding 1.5 * 2^52 rounds to an integer, and leaves that in the lowest bits.
    shifted = x * 1.4426950408889634 + 6755399441055744.0
    power = shifted - 6755399441055744.0
    r = x - power * 0.6931471803691238 - power * 1.9082149292705877e-10
    square = r * r
    fourth = square * square
    low = 1 + r + square * (1 / 2 + r * (1 / 6))
    middle = 1 / 24 + r * (1 / 120) + square * (1 / 720 + r * (1 / 5040))
    high = (
        1 / 40320 + r * (1 / 362880) + square * (1 / 3628800 + r * (1 / 39916800)) + fourth * (1 / 479001600)
    )
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return (low + fourth * (middle + fourth * high)) * scale


@partial(kernel, fastmath={"contract"})
def _add_rows(
    start: int,
    stop: int,
    one: Floats,
    other: Floats,
    variance: float,
    is_rough: bool,
    total: Floats,
    decays: Floats,
) -> None:
    (dim, count), room = other.shape, np.empty(other.shape[1])
    for row in range(start, stop):
        squares, into = address(room), shift(address(total), row * count)
        for j in range(count):
            squares[j] = 0.0
        for axis in range(dim):
            at, others = one[axis, row], shift(address(other), axis * count)
            for j in range(count):
                squares[j] += (others[j] - at) * (others[j] - at)
        if is_rough:
            for j in range(count):
                distance = np.sqrt(3 * squares[j])
                squares[j] = 3 * variance * vector_exp(-distance)
                into[j] += squares[j] * (1 + distance) * (1 / 3)
        else:
            for j in range(count):
                base = 1 / (1 + squares[j] * (1 / 16))
                value = (base * base) * (base * base)
                into[j] += variance * value * value
                squares[j] = variance * value * value * base
        for j in range(count if len(decays) else 0):
            address(decays)[row * count + j] = room[j]
