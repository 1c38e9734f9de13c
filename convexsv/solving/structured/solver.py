"""The solvers of recognised shapes, as one solver that takes whichever shape it finds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from convexsv.arrays import Array, Named, dense
from convexsv.certificates.bracket import Bound
from convexsv.certificates.candidate import Candidate, Claim
from convexsv.certificates.pair import DerivedPair, Pair, Side
from convexsv.cvxpy_tree.variables import by_name, dual_values, values
from convexsv.errors import TooLargeError
from convexsv.solving.budget import Budget
from convexsv.solving.solver import Refusal
from convexsv.solving.structured.declared import for_declared_dual
from convexsv.solving.structured.shape import Shape, aimed_gap, has_banded_form, read
from convexsv.solving.structured.tall.primal import is_lighter, with_best_slacks

STRUCTURED_SOLVERS = ("BOXQP", "LOGDET")


@dataclass(frozen=True)
class StructuredSolver:
    only: str | None = None  # the one shape to take
    side: Side = "dual"

    def prepare(self, pair: Pair) -> "_Shapes | Refusal":
        wanted, name = self.only or " or ".join(STRUCTURED_SOLVERS), pair.model.name
        if self.side == "primal" and pair.is_proved:
            return Refusal(f"{wanted} solves only the dual side of {name}")
        pairs = pair.with_right if self.side == "dual" else [pair.right]
        read_all = ((p, self._shape(p)) for p in pairs)
        shapes = [(each, s) for each, s in read_all if s and self.only in (None, s.solver)]
        if not (self.only or pair.is_proved):
            is_slow = any(s.is_banded or is_lighter(pair, s.order) for _, s in shapes)
            shapes = [] if is_slow else shapes
        if not shapes:
            return Refusal(f"the {self.side} of {name} is not of the shape that {wanted} solves")
        return _Shapes(pair, shapes[-1][1].solver, self.side, shapes, bool(self.only))

    def _shape(self, pair: Pair) -> Shape | None:
        problem, is_declared = pair.side(self.side), pair.right is not pair
        # No shape is linear, and a band suits Clarabel. For a proved pair, asking does not pay.
        if not pair.is_proved and (
            problem.objective.expr.is_affine() or (not self.only and has_banded_form(problem))
        ):
            return None
        try:
            # TALL is lighter on a derived dual in a matrix, but cannot judge a declared one.
            return read(problem, matrices=is_declared)
        except TooLargeError:
            # The size of a dual that nobody wrote says nothing of how hard the primal is.
            if self.only or not isinstance(pair, DerivedPair):
                raise
            return None


@dataclass
class _Shapes:
    pair: Pair
    name: str
    side: Side
    waiting: list[tuple[Pair, Shape]]
    is_named: bool  # so that no other solver will follow

    def candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        while self.waiting:  # a shape may hold a copy of the data, so none is kept once solved
            found = self._solved(*self.waiting.pop(0), start, budget)
            pair = found.pair
            gives_primal = self.side == "dual" and found.point and "primal" in found.bounds
            is_users = isinstance(pair, DerivedPair) and gives_primal
            if not is_users or pair.formulation.complete or not (point := with_best_slacks(pair)):
                yield found
                continue
            yield replace(found, bounds=("dual",))
            yield Candidate(pair, "primal", point, bounds=("primal",), ceiling=found.ceiling)
        yield from for_declared_dual(self.pair, budget)

    def _solved(self, pair: Pair, shape: Shape, start: Named | None, budget: Budget) -> Candidate:
        problem, units = pair.side(self.side), pair.units
        before = budget.seconds["solve"]
        with budget.timing("solve"):
            first = _start(pair, self.side, start)
            found = shape.solve(budget.tol, budget.deadline, first, budget.is_exact)
        budget.iterations += found.iterations
        attained, limit = (found.upper, found.lower)[:: int(shape.sense)]
        ends = [Bound(units.scale * end + units.shift) for end in (attained, limit)]
        status = "optimal" if budget.bracket.rule.meet(*ends) else "inaccurate"
        known = budget.bracket
        ceiling = (
            known.upper.value + known.upper.rounding
            if known.declared and known.is_closed
            else math.inf
        )
        if self.side == "primal":
            ceiling = known.sense * ends[0].value
        elif status == "optimal" and pair.right is pair:
            ceiling = known.sense * ends[1].value
        claim = Claim(
            status,
            ends[0].value,
            self.side,
            found.iterations,
            budget.seconds["solve"] - before,
            primal_residual=found.residual,
            settings={"tol": aimed_gap(budget.tol, budget.is_exact)},
        )
        point = values(problem) if math.isfinite(attained) else None
        solved = Candidate(pair, self.side, point, dual_values(problem), claim, ceiling=ceiling)
        if self.side == "primal":
            return replace(solved, limit=Bound(limit) if point else None, has_feasible_dual=True)
        if math.isinf(limit) and not (pair.is_proved or self.is_named or budget.is_spent):
            # It may have run off, to where rounding excuses any violation in the primal.
            solved = replace(solved, bounds=("dual",))
        return replace(solved, on_shape=(Bound(attained, residual=found.residual), limit))


def _start(pair: Pair, side: Side, start: Named | None) -> dict[int, Array]:
    """That side's variables by id, in the pair's units, as far as the start has them."""
    if not start or (side == "primal" and pair.is_conditioned):
        return {}
    return {
        variable.id: dense(start[name]).ravel(order="F") / pair.units.multiplier_scale
        for name, variable in by_name(pair.side(side)).items()
        if name in start
        and np.size(start[name]) == variable.size
        and np.isfinite(start[name]).all()
    }
