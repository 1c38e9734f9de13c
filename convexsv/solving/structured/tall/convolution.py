"""The infimal convolution of losses that share a variable v with an entry for each row.

    min over v of  cost·v + Σₖ lossₖ(rₖ + weightₖ·v)

Stationarity, cost + Σ weightₖaₖ = 0, gives the multiplier of one loss, the pivot, from the others'.
They take over its bounds and its softness, and v is gone. So (r − v)² + 2|v| becomes Huber's loss.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cvxpy as cp
import numpy as np

from convexsv.arrays import EPS, Array
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.solving.structured.recognition.affine import Entries, require
from convexsv.solving.structured.tall.loss_rows import LossRows
from convexsv.solving.structured.tall.terms import uniform, value_at


@dataclass(frozen=True, eq=False)
class Use:
    """Rows that held weight·v beside their residual."""

    rows: LossRows
    weight: Entries

    @classmethod
    def of(cls, rows: LossRows, variable: cp.Variable) -> Self:
        affine = rows.residual.affine
        own = [pick for pick in affine.picks if pick.leaf is variable]
        require(all(pick.index is None for pick in own))
        require(not any(product.pick.leaf is variable for product in affine.products))
        rest = replace(affine, picks=tuple(p for p in affine.picks if p.leaf is not variable))
        weight = uniform(sum(pick.weight for pick in own))
        return cls(replace(rows, residual=replace(rows.residual, affine=rest)), weight)

    @property
    def is_alone(self) -> bool:
        """Whether the residual holds no other unknown."""
        return not self.rows.residual.affine.leaves()

    @property
    def is_bound(self) -> bool:
        return self.is_alone and self.rows.is_constraint

    def at_multiplier(self, a: Entries, point: Point) -> Array:
        """The v at which a is a slope of the loss, if a is within its bounds."""
        excess = np.where(self.rows.softness > 0, self.rows.softness * a, 0.0)
        return np.asarray((excess - value_at(self.rows.residual.affine, point)) / self.weight)


@dataclass(frozen=True)
class Convolution:
    variable: cp.Variable
    cost: Entries
    pivot: Use
    others: list[Use]
    idle: list[Use]  # bounds on v that its best value obeys in any case

    @classmethod
    def of(cls, variable: cp.Variable, cost: Entries, pivot: Use, others: list[Use]) -> Self:
        """Raises Unrecognised unless the merged rows have the same least loss.

        If it `is_paired`, the caller must also show that the two are never both above zero.
        """
        bounds = [use for use in others if use.is_bound] if pivot.is_alone else []
        found = cls(variable, cost, pivot, [use for use in others if use not in bounds], bounds)
        require(not pivot.rows.smooth and all(np.all(use.weight) for use in (pivot, *others)))
        if len(found.others) != 1:
            require(np.all((pivot.rows.lower <= found.base) & (found.base <= pivot.rows.upper)))
        if found.is_paired:
            first, second, *more = found.others
            require(not more and np.all(abs(first.weight) == abs(second.weight)))
            if first.is_alone and second.is_alone:  # on one side of v, both could be above zero
                require(np.all(first.weight == -second.weight))
            require(not any(use.rows.smooth or np.any(use.rows.lower) for use in found.others))
        for rows in found.merged:
            require(np.all(rows.lower <= rows.upper))
            require(not rows.smooth or (found._is_pivot_free and not np.any(rows.softness)))
        require(all(map(found._is_obeyed, bounds)))
        return found

    @cached_property
    def base(self) -> Entries:
        """The pivot's multiplier where the others' are zero."""
        return -self.cost / self.pivot.weight

    @property
    def is_paired(self) -> bool:
        """Whether the merged rows are exact only if at most one of them is ever above zero."""
        return len(self.others) > 1 and not self.pivot.rows.is_equality

    @cached_property
    def merged(self) -> list[LossRows]:
        """One for each of the others. What `base` adds to the objective is not in them."""
        pivot, merged = self.pivot.rows.beyond(self.base), []
        for use in self.others:
            own, share = use.rows, pivot.per_unit(self._ratio(use))
            lower, upper = np.maximum(own.lower, share.lower), np.minimum(own.upper, share.upper)
            if own.smooth:  # a bound that is tighter only by rounding does not bind its slopes
                noise = 8 * EPS * np.where(np.isfinite(own.upper), own.upper, 0.0)
                lower = np.where(lower <= own.lower + noise, own.lower, lower)
                upper = np.where(upper >= own.upper - noise, own.upper, upper)
            residual, softness = own.residual.plus(share.residual), own.softness + share.softness
            merged.append(
                replace(own, residual=residual, lower=lower, upper=upper, softness=softness)
            )
        return merged

    def _ratio(self, use: Use) -> Entries:
        """By how much the pivot's multiplier moves with this one."""
        return -use.weight / self.pivot.weight

    @property
    def _is_pivot_free(self) -> bool:
        """Whether the bounds of its multiplier never bind, so that it always fixes v."""
        return all(
            np.all((rows.lower == use.rows.lower) & (rows.upper == use.rows.upper))
            for use, rows in zip(self.others, self.merged, strict=True)
        )

    def _is_obeyed(self, bound: Use) -> bool:
        """Whether the best v is within the bound for every residual, so that it can be dropped.

        A free pivot makes v linear in the multipliers, so their ends decide. If the pivot is a
        bound on the same side, v is on it or further inside.
        """
        is_same_side = self.pivot.is_bound and np.all(self.pivot.weight * bound.weight > 0)
        if not (is_same_side or self._is_pivot_free):
            return False
        ends = [(use, end) for use in self.others for end in (use.rows.lower, use.rows.upper)]
        extremes = [self.base + self._ratio(use) * end for use, end in ends] or [self.base]
        limit = -bound.rows.residual.affine.constant
        reached = (bound.weight * self.pivot.at_multiplier(a, Point()) for a in extremes)
        return all(np.all(each <= limit + 8 * EPS * abs(limit)) for each in reached)

    def at_base(self, point: Point) -> Array:
        return self.pivot.at_multiplier(self.base, point)

    @np.errstate(all="ignore")
    def best(self, point: Point) -> Array:
        """v, where the point has all other variables of the residuals."""
        own, a = [], []
        for use, rows in zip(self.others, self.merged, strict=True):
            r = value_at(rows.residual.affine, point)
            free = np.where(r == 0, 0.0, r / rows.softness)
            own.append(np.clip(free, use.rows.lower, use.rows.upper))
            a.append(np.clip(free, rows.lower, rows.upper))
        moves = (self._ratio(use) * each for use, each in zip(self.others, a, strict=True))
        v = self.pivot.at_multiplier(self.base + sum(moves), point)
        # Where the pivot's multiplier is on a bound, its residual is not fixed, but the other's is.
        for use, wanted, held in zip(self.others, own, a, strict=True):
            v = np.where(wanted == held, v, use.at_multiplier(held, point))
        for use in (self.pivot, *self.others, *self.idle):
            if use.is_bound:  # so that it holds exactly, and not only to rounding
                limit = use.at_multiplier(0.0, point)
                v = np.where((v - limit) * use.weight > 0, limit, v)
        return v
