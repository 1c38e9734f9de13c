"""The feasible set of every shape: a box cut by a few equalities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexsv.arrays import EPS, Array
from convexsv.solving.structured.linalg import pseudo_solve

# A sum is taken as right if it is off by no more than this share of its terms' magnitudes.
ROUNDING = 16 * EPS


@dataclass(frozen=True)
class Side:
    """One equality times ±1, as cᵀa = β."""

    equality: int
    sign: float
    headroom: float  # the greatest cᵀa on the box, less β
    noise: float  # the rounding in that


@dataclass(frozen=True)
class Polytope:
    """lower ≤ a ≤ upper and Aᵀa = b. Bounds may be infinite."""

    lower: Array
    upper: Array
    A: Array
    b: Array

    def clip(self, a: Array) -> Array:
        return np.minimum(np.maximum(a, self.lower), self.upper)

    def residual(self, a: Array) -> Array:
        """Aᵀa − b. NumPy's pairwise sum, unlike BLAS, stays at rounding level however long."""
        return np.subtract([np.add.reduce(c * a) for c in self.A.T], self.b)

    def rounding(self, a: Array) -> Array:
        """The residual that rounding alone explains."""
        return np.asarray(ROUNDING * (abs(a).dot(abs(self.A)) + abs(self.b)))

    def holds(self, a: Array) -> bool:
        """Whether a is in the box exactly and on the equalities to rounding."""
        return bool(((self.lower <= a) & (a <= self.upper)).all()) and self.meets_equalities(a)

    def meets_equalities(self, a: Array) -> bool:
        """To rounding."""
        return bool((abs(self.residual(a)) <= self.rounding(a)).all())

    def restore(self, a: Array) -> Array:
        """A nearby point that holds, if one is found. Entries leave a bound only if they must."""
        a = self.clip(a)
        for attempt in range(30):
            excess = self.residual(a)
            if np.all(np.abs(excess) <= self.rounding(a)):
                break
            above, below = self.upper - a, a - self.lower
            if attempt < 3:
                room = np.minimum(above, below)
            else:
                room = np.where(self.A @ excess > 0, below, above)
            room = np.minimum(room, np.abs(a).max() + np.abs(excess).max())
            movable = np.flatnonzero(room > 0)
            A, room = self.A[movable], room[movable]
            pull = pseudo_solve((A.T * room) @ A, excess)
            a[movable] -= room * (A @ pull)
            a = self.clip(a)
        return a

    def shortest(self) -> Array:
        """A point of the box that is close to the origin and roughly on the equalities."""
        a = self.clip(np.zeros(len(self.lower)))
        excess = a @ self.A - self.b
        if not excess.any():
            return a
        return self.clip(a - self.A @ pseudo_solve(self.A.T @ self.A, excess))

    def corner(self, direction: Array) -> Array:
        """A point of the box that maximises directionᵀa, with 0 where the direction is 0."""
        return np.where(direction > 0, self.upper, np.where(direction < 0, self.lower, 0.0))

    @cached_property
    def sides(self) -> list[Side]:
        sides = []
        for j, (column, b) in enumerate(zip(self.A.T, self.b, strict=True)):
            for sign in (1.0, -1.0):
                c = sign * column
                terms = c * self.corner(c)
                noise = ROUNDING * (np.abs(terms).sum() + abs(b))
                headroom = terms.sum() - sign * b
                sides.append(Side(j, sign, headroom, noise if np.isfinite(noise) else 0.0))
        return sides

    def normal(self, side: Side) -> Array:
        return side.sign * self.A[:, side.equality]

    def is_plainly_empty(self) -> bool:
        """Whether the box is empty or one equality alone misses it."""
        missed = any(side.headroom < -side.noise for side in self.sides)
        return missed or bool(np.any(self.lower > self.upper))

    @cached_property
    def forcing(self) -> list[Side]:
        """The sides that the box only just reaches: they hold their entries at a corner."""
        return [s for s in self.sides if s.headroom <= s.noise and self.normal(s).any()]

    def pinned(self) -> "Polytope":
        """The same set, with the box closed on every entry that an equality forces."""
        box = self
        for c in map(self.normal, self.forcing):
            corner = box.corner(c)
            lower, upper = np.where(c, corner, box.lower), np.where(c, corner, box.upper)
            box = replace(box, lower=lower, upper=upper)
        return box

    def unpinned(self, nu: Array, slopes: Array) -> tuple[Array, Array]:
        """The multipliers and slopes, shifted until every forced entry just pushes on its bound."""
        nu = nu.copy()
        for side in self.forcing:
            c = self.normal(side)
            shift = np.min(slopes[c != 0] / c[c != 0])
            nu[side.equality] += side.sign * shift
            slopes = slopes - shift * c
        return nu, slopes

    @cached_property
    def implied(self) -> tuple[Array, Array]:
        """Bounds that take the equalities in: a ≥ 0 and Σa = 1 give a ≤ 1."""
        lower, upper = self.lower, self.upper
        widest = np.max(upper - lower)
        for side in self.sides:
            c = self.normal(side)
            if side.headroom < widest * np.abs(c).max():
                with np.errstate(divide="ignore", invalid="ignore"):
                    reach = (max(side.headroom, 0.0) + side.noise) / np.abs(c)
                    lower = np.where(c > 0, np.maximum(lower, self.upper - reach), lower)
                    upper = np.where(c < 0, np.minimum(upper, self.lower + reach), upper)
        return lower, upper


def summing_to(total: float, lower: Array, upper: Array) -> Polytope:
    return Polytope(lower, upper, np.ones((len(lower), 1)), np.array([total]))
