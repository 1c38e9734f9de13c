"""Which way the constraints and the objective push a variable that has an entry for each row."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.cvxpy_tree.constraints import INEQUALITIES, paired
from convexsv.cvxpy_tree.nodes import sense
from convexsv.cvxpy_tree.variables import holds
from convexsv.solving.structured.recognition.affine import Affine, Pick, Unrecognised, require
from convexsv.solving.structured.tall.terms import OpenWalk, never_rises


@dataclass(frozen=True)
class Slacks:
    problem: cp.Problem
    constraints: list[cp.Constraint]  # the long ones, with those that attributes stand for
    walk: OpenWalk
    is_long: Callable[[Any], bool]

    def is_tight(self, constraint: cp.Constraint) -> bool:
        """An equality is. So is an inequality that alone holds back one of its two slacks, like a
        reward for a wide margin."""
        if not is_inequality(constraint):
            return True
        if sum(map(self.is_long, constraint.variables())) < 2:
            return False
        with suppress(Unrecognised):
            picks = long_picks(self.walk.read(*paired(constraint)), self.is_long)
            are_whole = all(type(p.leaf) is cp.Variable and p.index is None for p in picks)
            held = (p.leaf for p in picks if np.all(p.weight > 0))
            return are_whole and any(self._rises_freely(slack, constraint) for slack in held)
        return False

    def _rises_freely(self, slack: cp.Variable, but_for: cp.Constraint) -> bool:
        """Were it tied to other variables elsewhere, its rise could loosen their rows."""
        bounds = [c for c in self._holding(slack) if c is not but_for]
        if not all(is_inequality(c) and len(c.variables()) == 1 for c in bounds):
            return False
        cost = self.walk.read(self.problem.objective.expr).scaled(sense(self.problem))
        uses = [cost, *(self.walk.read(*paired(c)) for c in bounds)]
        return all(never_rises(use, slack) for use in uses)

    def is_below_rows(self, slack: cp.Variable) -> bool:
        """As t is in t ≤ margin, where a slack would be above them."""
        rows = [c for c in self._holding(slack) if len(c.variables()) > 1 or not is_inequality(c)]
        if not all(is_inequality(c) and sum(map(self.is_long, c.variables())) == 1 for c in rows):
            return False
        with suppress(Unrecognised):
            bounds = (self.walk.read(*paired(c)).scaled(-1.0) for c in rows)
            return bool(rows) and all(never_rises(bound, slack) for bound in bounds)
        return False

    def limits(self, ids: set[int]) -> Iterator[Affine]:
        """weight·v + constant ≤ 0, for each constant bound on one of these variables."""
        for constraint in filter(is_inequality, self.constraints):
            if len(held := constraint.variables()) == 1 and held[0].id in ids:
                with suppress(Unrecognised):
                    bound = self.walk.read(*paired(constraint))
                    require(len(bound.picks) == 1 and not bound.products)
                    pick = bound.picks[0]
                    if pick.leaf is held[0] and pick.index is None and np.all(pick.weight):
                        yield bound

    def _holding(self, slack: cp.Variable) -> list[cp.Constraint]:
        return [c for c in self.constraints if holds(c, slack)]


def long_picks(affine: Affine, is_long: Callable[[Any], bool]) -> list[Pick]:
    require(not any(is_long(product.pick.leaf) for product in affine.products))
    return [pick for pick in affine.picks if is_long(pick.leaf)]


def is_inequality(constraint: cp.Constraint) -> bool:
    return type(constraint) in INEQUALITIES
