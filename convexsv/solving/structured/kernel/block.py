"""A box QP whose matrix is at hand."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.kernels.held import HeldRows
from convexsv.kernels.loops import subtract_rows
from convexsv.solving.budget import Budget
from convexsv.solving.structured.kernel import smo
from convexsv.solving.structured.kernel.newton import newton_point
from convexsv.solving.structured.linalg import smallest

_MOST_ROUNDS, _PATIENCE = 3000, 12
# The fewest rows that are taken in at first, and beside the last few entries that press.
_FIRST_ROWS, _SPARE_ROWS = 128, 16


@dataclass(frozen=True)
class Box:
    """Bounds, and groups of entries that each keep their sum."""

    lower: Array
    upper: Array
    group: Indices  # from 0, or `LOOSE`
    count: int  # of the sums

    def at(self, chosen: Indices) -> Self:
        return type(self)(self.lower[chosen], self.upper[chosen], self.group[chosen], self.count)

    @cached_property
    def members(self) -> list[Indices]:
        parts = ((self.group == g).nonzero()[0] for g in range(smo.LOOSE, self.count))
        return [part for part in parts if len(part)]

    def free(self, x: Array) -> Indices:
        return ((self.lower < x) & (x < self.upper)).nonzero()[0]

    def violation(self, G: Array, x: Array) -> float:
        return smo.violation(G, x, self.lower, self.upper, self.group, self.count)

    def pressures(self, G: Array, x: Array) -> Array:
        return smo.pressures(G, x, self.lower, self.upper, self.group, self.count)

    def levels(self, G: Array, x: Array) -> Array:
        return smo.levels(G, x, self.lower, self.upper, self.group, self.count)

    def most_pressing(self, pressures: Array, count: int) -> Indices:
        """As many that would rise as would fall, from each group."""
        each, is_chosen = max(count // (2 * len(self.members)), 1), np.zeros(len(self.group), bool)
        for part in self.members:
            for pressure in pressures:
                own = pressure if len(part) == len(pressure) else pressure[part]
                able = (own > -np.inf).nonzero()[0]  # many ties would slow the selection down
                is_chosen[part[able[smallest(-own[able], each)]]] = True
        return is_chosen.nonzero()[0]


@dataclass
class DenseQP:
    """min ½dᵀHd − Gᵀd over steps d from x that stay in the box. G and x follow the steps."""

    H: HeldRows
    G: Array
    x: Array
    box: Box

    @classmethod
    def of(cls, H: Array, G: Array, x: Array, box: Box) -> Self:
        return cls(HeldRows.of(H), G, x, box)

    def descend(self, goal: float, most: int) -> int:
        H, box = self.H, self.box
        bounds = box.lower, box.upper, box.group
        return smo.descend(H.values, H.slots, H.diagonal, self.G, self.x, *bounds, goal, most)

    def newton(self, free: Indices) -> None:
        H, box, x = self.H, self.box, self.x
        found = newton_point(H, self.G, x, box.lower, box.upper, box.group, free)
        subtract_rows(self.G, H.values, H.slots[free], found - x[free])
        x[free] = found

    def _take_in(self) -> bool:
        """Hold the rows of the entries that press most. False once few are left that press."""
        H, pressures = self.H, self.box.pressures(self.G, self.x)
        np.copyto(pressures, -np.inf, where=H.slots >= 0)
        pressure = np.maximum(*pressures)
        count, most = int(np.count_nonzero(pressure >= 0)), max(_FIRST_ROWS, H.count // 2)
        if count > most:
            H.hold(self.box.most_pressing(pressures, most))
        elif count:
            H.hold(smallest(-pressure, count + _SPARE_ROWS))
        return bool(count > most)

    def solve(self, rough: float, goal: float, precision: float, budget: Budget) -> None:
        """SMO finds which entries are free, and Newton's method their values.

        It stops at a violation of `goal`, or where that is lost in the `precision` of H.
        """
        size, x, G = len(self.x), self.x, self.G
        burst, noise = size // 2 + 32, precision * self.H.diagonal.max()
        credit = allowance = 1.5 * size + 200
        least, waited, gained, before = np.inf, 0, 0.0, (x.copy(), G.copy())
        for _ in range(_MOST_ROUNDS if self.box.violation(G, x) > goal else 0):
            budget.step()
            if not self.H.is_whole and self._take_in():
                self.descend(max(rough, goal, 0.3 * self.box.violation(G, x)), self.H.count)
                continue
            steps = self.descend(max(rough, goal), burst)
            credit += steps
            # A factorisation is worth it once SMO has cost as much.
            if len(free := self.box.free(x)) and (cost := _as_steps(len(free), size)) <= credit:
                self.newton(free)
                credit = max(credit - cost, allowance / 2)
            violation = self.box.violation(G, x)
            if not violation > (goal := max(goal, noise * abs(x).sum())):
                return
            if steps < burst:
                rough = 0.1 * min(rough, violation)
            if violation < least / 2:
                least, waited = violation, 0
            elif (waited := waited + 1) == _PATIENCE:
                gain = float((x - before[0]) @ (G + before[1]) / 2)
                if not gain > 1e-13 * (gained := gained + gain):
                    return
                waited, before = 0, (x.copy(), G.copy())


def _as_steps(free: int, size: int) -> float:
    """What a Newton step costs, in steps of SMO."""
    return (free**3 / 100 + 4 * free**2) / size + free / 3
