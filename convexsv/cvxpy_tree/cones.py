"""A product of cones, as the rows of a compiled problem list them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from convexsv.arrays import Array, Indices, Mask

# Inside the exponential cone, and inside its dual.
_EXPONENTIAL_CENTRE = (-1.0, 0.5, 1.25)


@dataclass(frozen=True)
class Cones:
    """In this order. A semidefinite cone lists one triangle, with √2 off the diagonal."""

    zero: int
    nonneg: int
    second_order: list[int] = field(default_factory=list)
    semidefinite: list[int] = field(default_factory=list)
    exponential: int = 0
    power: list[list[float]] = field(default_factory=list)  # the exponents of each
    is_upper: bool = True  # which triangle, column by column
    is_ordered: bool = True  # whether an exponential cone's rows are (x, y, z), for y·exp(x/y) ≤ z
    may_shear: bool = True  # whether its z may have a unit of its own: see `Scaling`
    # The first rows of those second-order cones that are written 2pq ≥ ‖x‖², for (p, q, x).
    rotated: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))

    @property
    def linear(self) -> int:
        return self.zero + self.nonneg

    @cached_property
    def _starts(self) -> list[Indices]:
        """For each of the four curved kinds, the first row of each cone and then the end."""
        sizes = (
            self.second_order,
            [side * (side + 1) // 2 for side in self.semidefinite],
            [3] * self.exponential,
            [len(exponents) + 1 for exponents in self.power],
        )
        starts = [np.array([self.linear])]
        for kind in sizes:
            starts.append(np.cumsum([starts[-1][-1], *kind]))
        return starts[1:]

    @property
    def size(self) -> int:
        return int(self._starts[3][-1])

    @property
    def is_polyhedral(self) -> bool:
        return self.size == self.linear

    @property
    def heads(self) -> Indices:
        """The first row of each second-order cone that has a second."""
        return self._starts[0][:-1][np.diff(self._starts[0]) > 1]

    @cached_property
    def _is_rotated(self) -> Mask:
        return np.bincount(self.rotated, minlength=self.size) > 0

    @property
    def sheared(self) -> Indices:
        """The first row of each exponential cone whose last row may have a unit of its own."""
        return self._starts[2][: self.exponential * (self.is_ordered and self.may_shear)]

    def _triangles(self) -> Iterator[tuple[Indices, Indices, Indices]]:
        """For each side k: the rows of its cones, a cone in each line, and each row's (i, j)."""
        sides = np.array(self.semidefinite, dtype=int)
        for side in np.unique(sides):
            j, i = np.tril_indices(side) if self.is_upper else np.triu_indices(side)
            yield self._starts[1][:-1][sides == side, None] + np.arange(len(i)), i, j

    @cached_property
    def scale_groups(self) -> tuple[Indices, Indices]:
        """Two rows f and g for each row. For any u > 0, the factors √(u[f]·u[g]) keep the cones,
        given the shear of `Scaling`."""
        first = np.arange(self.size)
        for starts in self._starts:
            first[starts[0] : starts[-1]] = np.repeat(starts[:-1], np.diff(starts))
        first[self.sheared + 2] += 2
        second = first + self._is_rotated[first]
        second[self.rotated], first[self.rotated + 1] = self.rotated, self.rotated + 1
        for rows, i, j in self._triangles():
            diagonal = rows[:, i == j]
            first[rows], second[rows] = diagonal[:, i], diagonal[:, j]
        return first, second

    @cached_property
    def centre(self) -> Array:
        """A point inside every curved cone and its dual, with zeros in the linear rows."""
        e = np.zeros(self.size)
        e[self._starts[0][:-1]] = e[self.rotated + 1] = 1.0
        for rows, i, j in self._triangles():
            e[rows[:, i == j]] = 1.0
        e[self._starts[2][0] : self._starts[2][-1]] = np.tile(_EXPONENTIAL_CENTRE, self.exponential)
        e[self._starts[3][0] :] = 1.0
        e[self._starts[3][1:] - 1] = 0.0
        return e

    def hold(self, v: Array, dual: bool = False) -> bool:
        """Whether the curved rows are in their cones, or in the dual cones. No error is allowed."""
        if self.is_polyhedral:
            return True
        tests: tuple[Callable[[Array, Indices, bool], Mask | bool], ...] = (
            self._in_second_order,
            self._in_semidefinite,
            self._in_exponential,
            self._in_power,
        )
        return bool(np.isfinite(v).all()) and all(
            np.all(test(v, starts, dual))
            for test, starts in zip(tests, self._starts, strict=True)
            if len(starts) > 1
        )

    def _in_second_order(self, v: Array, starts: Indices, dual: bool) -> Mask:
        heads, squares = starts[:-1], v[: starts[-1]] ** 2
        squares[heads] = squares[self.rotated + 1] = 0.0
        is_rotated = self._is_rotated[heads]
        p, q = v[heads], v[heads + is_rotated]
        return (p >= 0) & (q >= 0) & ((1 + is_rotated) * p * q >= np.add.reduceat(squares, heads))

    def _in_semidefinite(self, v: Array, starts: Indices, dual: bool) -> bool:
        for rows, i, j in self._triangles():
            root = np.sqrt(v[rows[:, i == j]])  # NaN for a negative diagonal
            entries = v[rows] / np.where(i == j, 1.0, np.sqrt(2))
            scaled = np.where(entries == 0, 1.0 * (i == j), entries / root[:, i] / root[:, j])
            S = np.empty((len(rows), *2 * root.shape[1:]))
            S[:, i, j] = S[:, j, i] = scaled
            if not np.isfinite(S).all() or np.linalg.eigvalsh(S).min() < 0:
                return False
        return True

    def _in_exponential(self, v: Array, starts: Indices, dual: bool) -> Mask:
        x, y, z = v[starts[0] : starts[-1]].reshape(-1, 3).T
        if dual:
            x, y, z = -y, -x, np.e * z
        return (y >= 0) & (z >= 0) & (x <= np.where(y > 0, y * np.log(z / y), 0.0))

    def _in_power(self, v: Array, starts: Indices, dual: bool) -> Mask:
        exponents = np.concatenate([[*each, 0.0] for each in self.power])
        bases = v[starts[0] :] / (exponents if dual else 1.0)
        logs = np.where(exponents > 0, exponents * np.log(bases), 0.0)
        means = np.exp(np.add.reduceat(logs, starts[:-1] - starts[0]))
        return np.asarray(abs(v[starts[1:] - 1]) <= means)
