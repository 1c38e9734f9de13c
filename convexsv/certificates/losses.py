"""A convex loss for each of many rows, held by its conjugate.

    lossᵢ(r) = max of a·r − conjugateᵢ(a) over lowerᵢ ≤ a ≤ upperᵢ

The conjugate is ½·softnessᵢ·a². With no softness that gives the hinge, the absolute value and,
without an upper bound, the constraint r ≤ 0. With softness it gives the square, the squared hinge
and Huber's loss. Other rows have a weight times a smooth function, which has its own conjugate.
Tied hinges share a slack, so only their largest counts, and their multipliers share one cap.
So do those of tied logistic rows, whose loss together is the softmax loss log(1 + Σ exp rₖ).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr, expit, rel_entr

from convexsv.arrays import Array, Mask


@dataclass(frozen=True)
class Smooth:
    """An increasing function, whose slopes run from 0 to `steepest`."""

    value: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    # These two are functions of the slope.
    curvature: Callable[[Array], Array]
    conjugate: Callable[[Array], Array]
    steepest: float = np.inf


LOGISTIC = Smooth(
    value=lambda r: np.logaddexp(0, r),
    slope=expit,
    curvature=lambda s: s * (1 - s),
    conjugate=lambda s: -entr(s) - entr(1 - s),
    steepest=1.0,
)
EXPONENTIAL = Smooth(np.exp, np.exp, curvature=lambda s: s, conjugate=lambda s: -entr(s) - s)
BARRIER = Smooth(
    value=lambda r: -np.log(np.maximum(-r, 0.0)),
    slope=lambda r: -1 / r,
    curvature=np.square,
    conjugate=lambda s: -1 - np.log(s),
)


@dataclass(frozen=True)
class SmoothRows:
    function: Smooth
    span: slice
    weight: Array | float  # not negative

    def weighted(self, values: Array) -> Array:
        return np.where(self.weight > 0, self.weight * values, 0.0)


@dataclass(frozen=True)
class TiedRows:
    """`count` runs of rows. Those at the same place in each run are one sample's."""

    span: slice
    count: int
    is_softmax: bool = False  # or else they are hinges

    def of(self, entries: Any) -> Any:
        """A view with a column for each sample."""
        return entries[self.span].reshape(self.count, -1)

    def log_partition(self, r: Array) -> Array:
        """log(1 + Σ exp rₖ) for each sample."""
        top = self.of(r).max(axis=0, initial=0.0)
        return np.asarray(top + np.log(np.exp(-top) + np.exp(self.of(r) - top).sum(axis=0)))


@dataclass(frozen=True)
class Losses:
    lower: Array
    upper: Array
    softness: Array
    smooth: list[SmoothRows]
    ties: list[TiedRows]

    @cached_property
    def is_kinked(self) -> Mask:
        kinked = (self.softness == 0) & (self.lower < self.upper)
        for rows in self.smooth:
            kinked[rows.span] = False
        return np.asarray(kinked)

    @cached_property
    def is_hard(self) -> Mask:
        return np.asarray(self.is_kinked & np.isinf(self.upper))

    @property
    def tied_hinges(self) -> list[TiedRows]:
        return [tie for tie in self.ties if not tie.is_softmax]

    @property
    def softmaxes(self) -> list[TiedRows]:
        return [tie for tie in self.ties if tie.is_softmax]

    def allow(self, a: Array) -> bool:
        """Whether the multipliers are feasible."""
        return bool(np.all((self.lower <= a) & (a <= self.upper))) and all(
            np.all(tie.of(a).sum(axis=0) <= tie.of(self.upper)[0]) for tie in self.ties
        )

    def values(self, r: Array) -> Array:
        """Of each row by itself, or its share of a softmax. Infinite for a broken hard row."""
        best = np.clip(np.where(r == 0, 0.0, r / self.softness), self.lower, self.upper)
        values = np.where(self.is_kinked, r, r - best * self.softness / 2)
        values *= best
        for rows in self.smooth:
            values[rows.span] = rows.weighted(rows.function.value(r[rows.span]))
        for tie in self.softmaxes:
            tie.of(values)[:] = tie.of(self.upper) * tie.log_partition(r) / tie.count
        return np.asarray(values)

    def conjugates(self, a: Array) -> Array:
        """For multipliers within their bounds."""
        values = self.softness * a**2 / 2
        for rows in self.smooth:
            values[rows.span] = rows.weighted(rows.function.conjugate(a[rows.span] / rows.weight))
        for tie in self.softmaxes:
            weight, own = tie.of(self.upper)[0], tie.of(a)
            left = np.maximum(weight - own.sum(axis=0), 0.0)
            tie.of(values)[:] = rel_entr(own, weight) + rel_entr(left, weight) / tie.count
        return np.asarray(values)
