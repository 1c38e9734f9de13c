"""TALL through duality. A problem with a variable for each row has a dual with a loss for each.

So a primal of that kind is solved by way of its dual, and so is a user's dual of a tall primal.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import cvxpy as cp

from convexsv.arrays import Named
from convexsv.certificates.bracket import Bound
from convexsv.certificates.candidate import Candidate
from convexsv.certificates.pair import DerivedPair, Pair, Side
from convexsv.certificates.repair import is_repaired_in_proportion
from convexsv.cvxpy_tree.variables import assign, assign_by_id, values
from convexsv.duality.dualize import Dualization
from convexsv.duality.support import supported
from convexsv.errors import ModelError
from convexsv.model.formulation import Formulation
from convexsv.solving.budget import Budget
from convexsv.solving.search import search
from convexsv.solving.solver import Refusal
from convexsv.solving.structured.tall.maps import Image
from convexsv.solving.structured.tall.primal import TALL, TallPrimal, is_small, prepared
from convexsv.solving.structured.tall.whole_bounds import with_whole_bounds

# Their conjugates are smooth losses.
_ENTROPIES = (cp.entr, cp.rel_entr, cp.kl_div, cp.log)
# Unknowns that rows read singly, as in a transport plan's dual. TALL holds such rows dense.
_MOST_PICKED = 300


def prepared_dual(pair: Pair, is_named: bool) -> "TallDual | Refusal":
    """For the optimum of a derived pair, or else for that of the user's own dual."""
    is_derived = isinstance(pair, DerivedPair)
    if not is_derived and isinstance(tall := _prepared(pair.dual, is_named), TallPrimal):
        return TallDual(pair, tall)
    problem = pair.primal if is_derived else pair.dual
    longest = max((variable.size for variable in problem.variables()), default=0)
    if not is_named and is_small(problem, longest, _ENTROPIES):
        return Refusal("it is small")
    try:
        # A primal's multipliers are reported, so its constraints must stay as they are.
        problem = problem if is_derived else with_whole_bounds(problem)
        derivation = Dualization(supported(problem), keeps_conjugates=True)
    except ModelError as error:
        return Refusal(str(error))
    tall = _prepared(derivation.problem, is_named)
    return tall if isinstance(tall, Refusal) else TallDual(pair, tall, derivation)


def _prepared(problem: cp.Problem, is_named: bool) -> TallPrimal | Refusal:
    pair = DerivedPair(Formulation("a dual", lambda: problem), {})
    pair.primal = problem
    tall = prepared(pair, is_named)
    if isinstance(tall, Refusal) or is_named:
        return tall
    picks = (pick for rows in tall.reading.blocks for pick in rows.residual.affine.picks)
    picked = {id(pick.leaf): pick.leaf.size for pick in picks if type(pick.leaf) is not Image}
    return tall if sum(picked.values()) <= _MOST_PICKED else Refusal("its rows are too sparse")


@dataclass(frozen=True)
class TallDual:
    """`tall` runs in a bracket of its own. Its points and bounds are only candidates for `pair`."""

    pair: Pair
    tall: TallPrimal
    derivation: Dualization | None = None  # of what `tall` solves, unless the user wrote that
    name: ClassVar[str] = TALL
    side: ClassVar[Side] = "dual"

    def candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        own = replace(budget.renewed(), is_exact=budget.is_exact)
        inner = search(self.tall.pair, [self.tall], own, start)
        budget.seconds["solve"] += own.seconds["solve"]
        budget.iterations += own.iterations

        pair, units, bracket = self.pair, self.pair.units, inner.bracket
        point, limit = bracket.upper.point, bracket.lower
        if self.derivation:
            point, limit = self._multipliers(self.derivation, point, limit.point), bracket.upper
        bound = None
        if math.isfinite(limit.value):
            bound = Bound(
                bracket.sense * limit.value, limit.rounding, limit.residual, zero=limit.zero
            )
        claim = inner.claims[-1]
        claim = replace(claim, value=units.scale * claim.value + units.shift, side="dual")
        side: Side = "primal" if isinstance(pair, DerivedPair) else "dual"
        found = Candidate(pair, side, point or None, claim=claim, bounds=(side,), rounds=0)
        if bracket.is_closed:
            found = replace(found, rounding=bracket.certificate.rounding, is_priced=True)

        if not isinstance(pair, DerivedPair):
            # Unless it is the dual's optimum, a point that agrees with the primal shows nothing.
            yield replace(found, point=found.point if bracket.is_closed else None, limit=bound)
            return
        yield found
        if bound and self.derivation:
            named = pair.derivation.translated(self.derivation, limit.point)
            named = {name: units.multiplier_scale * value for name, value in named.items()}
            yield Candidate(pair, "primal", limit=replace(bound, point=named))

    def _multipliers(self, derivation: Dualization, point: Named, named: Named) -> Named:
        """Those of the solved problem's constraints, as the variables that they stand for."""
        if not (named and assign(derivation.problem, point)):
            return {}
        known = self.tall.derivation.completed(named).values
        for each in self.tall.derivation.multipliers:
            for part, u in zip(each.constraint.dual_variables, each.variables, strict=False):
                part.save_value(known.get(u.id))
        if not assign_by_id(derivation.primal, derivation.primal_point()):
            return {}
        # They miss by a few roundings at most. A plain step would push thousands off their bounds.
        is_repaired_in_proportion(derivation.primal, keeps_bounds=True)
        return values(derivation.primal)
