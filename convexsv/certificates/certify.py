"""From a candidate to bounds. Solvers are not trusted: points are repaired and evaluated."""

import math
from dataclasses import replace

import cvxpy as cp

from convexsv.arrays import EPS, Named
from convexsv.certificates.bracket import (
    NO_LOWER,
    NO_UPPER,
    Bound,
    Bracket,
    GapRule,
    better_upper,
    wrong_dual,
)
from convexsv.certificates.candidate import Candidate
from convexsv.certificates.pair import DeclaredPair, Pair
from convexsv.certificates.rays import (
    RunSolver,
    is_shown_feasible,
    is_shown_infeasible,
    is_shown_slowly_unbounded,
)
from convexsv.certificates.repair import evaluate, is_repaired, objective_value, repair
from convexsv.certificates.thresholds import RESTORED_ROUNDINGS, RESTORED_SHARE
from convexsv.cvxpy_tree.definite import as_written
from convexsv.cvxpy_tree.nodes import sense
from convexsv.cvxpy_tree.unchecked import rounds_an_exponent
from convexsv.cvxpy_tree.variables import assign, multipliers, store_dual_values, values

# For a side that got a point, but one that could not be made feasible.
_INFEASIBLE_UPPER, _INFEASIBLE_LOWER = replace(NO_UPPER), replace(NO_LOWER)
_POLISHING_ROUNDS = 4


def empty_bracket(pair: Pair, rule: GapRule) -> Bracket:
    """What is known before any point."""
    if pair.right is pair:
        return Bracket(rule, pair.sense)
    direction = "it must maximise where the primal minimises, and the reverse"
    fault = wrong_dual(direction) if sense(pair.dual) == pair.sense else None
    return Bracket(rule, pair.sense, declared=NO_LOWER, fault=fault)


def final_bracket(pair: Pair, bracket: Bracket) -> Bracket:
    """Once no more points will come."""
    if not pair.is_proved and (written := as_written(pair.primal)):
        is_known = not pair.is_conditioned and assign(written, bracket.upper.point)
        value = bracket.sense * objective_value(written) if is_known else bracket.upper.value
        bracket = replace(bracket, as_written=value)
    if bracket.is_settled or pair.is_proved or not rounds_an_exponent(pair.primal):
        return bracket
    fault = (
        "CVXPY solves with a fraction in place of an exponent, so the dual bounds another "
        "problem; pass approx=False to that atom"
    )
    return replace(bracket, fault=fault)


def certify(candidate: Candidate, rule: GapRule, deadline: float = math.inf) -> Bracket:
    """The bounds that one candidate gives. A side that gets no point from it keeps `NO_UPPER` or
    `NO_LOWER` itself."""
    certification = _Certification(candidate, rule, deadline)
    if candidate.find_rays:
        certification.from_rays(candidate.find_rays)
    elif candidate.on_shape and not candidate.has_problems:
        certification.from_shape_alone(*candidate.on_shape)
    elif candidate.point is not None:
        store_dual_values(candidate.pair.side(candidate.side), candidate.dual_values)
        if candidate.side == "primal":
            certification.from_primal(candidate.point)
        elif assign(candidate.pair.dual, candidate.point):
            certification.from_dual()
    elif candidate.limit and candidate.side == "primal":
        certification.from_limit(candidate.limit, candidate.limit.point)
    if candidate.limit and candidate.side == "dual" and certification.bracket.declared:
        certification.from_declared_limit(candidate.limit)
    return certification.bracket


class _Certification:
    def __init__(self, candidate: Candidate, rule: GapRule, deadline: float) -> None:
        self.candidate, self.pair, self.rule = candidate, candidate.pair, rule
        self.bracket, self.deadline = empty_bracket(self.pair, rule), deadline

    def _repaired(self, problem: cp.Problem, is_given: bool = False) -> Bound | None:
        """`is_given` says that the problem holds the candidate's own point.

        A proved pair in conditioned units is well scaled, so its residuals need no pricing.
        """
        is_priced = (self.pair.is_proved and self.pair.is_conditioned) or (
            is_given and self.candidate.is_priced
        )
        is_priced |= math.isfinite(self.candidate.ceiling)
        found = repair(problem, is_priced, self.candidate.rounds, self.deadline)
        # Far enough out, any value is within rounding of zero.
        return replace(found, zero=0.0) if found and self._may_have_diverged(problem) else found

    def _may_have_diverged(self, problem: cp.Problem) -> bool:
        candidate = self.candidate
        is_unfinished = candidate.claim is not None and candidate.claim.status != "optimal"
        return candidate.is_users or (is_unfinished and problem is self.pair.side(candidate.side))

    def from_limit(self, limit: Bound, point: Named) -> None:
        self.bracket = replace(self.bracket, lower=self._in_users_units(limit, point))

    def from_declared_limit(self, limit: Bound) -> None:
        self.bracket = replace(self.bracket, declared_limit=self._in_users_units(limit, {}))

    def from_dual(self) -> None:
        pair, on_shape = self.pair, self.candidate.on_shape
        self._set_lower(on_shape[0] if on_shape else self._repaired(pair.dual, is_given=True))
        if "primal" not in self.candidate.bounds:
            return
        if on_shape and pair.is_proved:
            # The shape's other bound is the primal objective at the recovered point.
            upper = self._in_users_units(Bound(on_shape[1]), pair.recovered(multipliers(pair.dual)))
            if self.rule.meet(self.bracket.lower, upper):
                pair.forget_dual()
                self._offer_upper(self._restored(upper))
                return
        if pair.carry_to_primal():
            self._offer_primal(self._repaired(pair.primal))

    def from_primal(self, point: Named) -> None:
        pair, candidate = self.pair, self.candidate
        is_whole = assign(pair.primal, point)
        is_carried = "dual" in candidate.bounds and is_whole
        is_carried = is_carried and pair.carry_to_dual(candidate.subgradients)
        if candidate.limit and self.bracket.declared:
            self.from_limit(candidate.limit, {})
        if is_carried and candidate.limit and not self.bracket.declared:
            self.from_limit(candidate.limit, self._carried_multipliers())
        elif is_carried:
            self._set_lower(self._repaired(pair.dual))
        if "primal" not in candidate.bounds:
            return
        if candidate.is_final:
            if pair.assign_as_given(point):
                self._offer_primal(self._repaired(pair.primal))
            return
        if (
            is_whole
            and not pair.is_proved
            and (self.bracket.declared or not pair.formulation.complete)
        ):
            self._offer_primal(self._repaired(pair.primal, is_given=True))
        is_open = (pair.is_proved and self.bracket.upper is NO_UPPER) or pair.formulation.complete
        if is_open and pair.assign_completed(point):
            is_feasible = pair.is_proved and not is_whole  # all from `complete`
            raw, self.bracket = self.bracket.upper, replace(self.bracket, upper=NO_UPPER)
            self._offer_primal(
                evaluate(pair.primal) if is_feasible else self._repaired(pair.primal)
            )
            # The completed point has further quantities, so it stays unless it is clearly worse.
            if (
                raw.point
                and self.rule.gap(raw, self.bracket.upper) > RESTORED_SHARE * self.rule.tol
            ):
                self._offer_upper(raw)
        # The point recovered from the multipliers may be better than the solver's own.
        if is_carried and pair.is_proved and pair.carry_to_primal(known=point):
            self._offer_primal(self._repaired(pair.primal))

    def _carried_multipliers(self) -> Named:
        """The derived dual's point. The bound does not rest on it, but users read it."""
        dual = self.pair.dual
        point = values(dual)
        is_rough = not self.candidate.has_feasible_dual
        if is_rough and is_repaired(dual, _POLISHING_ROUNDS, self.deadline):
            point = values(dual)
        return {name: self.pair.units.multiplier_scale * value for name, value in point.items()}

    def from_shape_alone(self, attained: Bound, limit: float) -> None:
        lower = self._in_users_units(attained, self.candidate.point or {})
        self.bracket = replace(
            self.bracket, lower=lower, upper=self._in_users_units(Bound(limit), {})
        )

    def from_rays(self, solver: RunSolver) -> None:
        pair = self.pair.right
        if is_shown_feasible(pair.primal, solver):
            if is_shown_slowly_unbounded(pair.primal, solver) or is_shown_infeasible(
                pair.dual, solver
            ):
                checked = (
                    "the objective improves without end: a feasible point and a ray were checked"
                )
                self.bracket = replace(
                    self.bracket, no_optimum=("unbounded", pair.model.ray_means or checked)
                )
        elif is_shown_infeasible(pair.primal, solver):
            checked = "the constraints contradict each other: a ray that shows it was checked"
            self.bracket = replace(self.bracket, no_optimum=("infeasible", checked))

    def _in_users_units(self, found: Bound, point: Named) -> Bound:
        """The value and its rounding. The point is taken as it is."""
        units = self.pair.units
        value = self.bracket.sense * (units.scale * found.value + units.shift)
        rounding = units.scale * (found.rounding + self.candidate.rounding)
        rounding += units.rounding + (EPS * abs(units.shift) if math.isfinite(value) else 0.0)
        zero = 0.0 if self.pair.is_proved else units.scale * found.zero
        return Bound(value, rounding, found.residual, point, self.candidate, zero)

    def _set_lower(self, found: Bound | None) -> None:
        scale, bound = self.pair.units.multiplier_scale, _INFEASIBLE_LOWER
        if found and math.isfinite(found.value):
            point = {name: scale * value for name, value in values(self.pair.dual).items()}
            bound = self._in_users_units(found, point)
        if self.bracket.declared:
            self.bracket = replace(self.bracket, declared=bound)
        else:
            self.bracket = replace(self.bracket, lower=bound)

    def _offer_primal(self, found: Bound | None) -> None:
        """The point that is in the primal, with its objective if it is feasible."""
        bound = self._in_users_units(found, self.pair.primal_values()) if found else None
        if bound and bound.value + bound.rounding < self.candidate.ceiling < math.inf:
            bound = replace(bound, rounding=self.candidate.ceiling - bound.value)
        self._offer_upper(self._restored(bound) if bound and self.pair.is_conditioned else bound)

    def _offer_upper(self, bound: Bound | None) -> None:
        upper = better_upper(bound or _INFEASIBLE_UPPER, self.bracket.upper)
        self.bracket = replace(self.bracket, upper=upper)

    def _restored(self, bound: Bound) -> Bound | None:
        """With its point in the user's units, where it has to attain its value again.

        The bound rises if the point does worse there, and is lost if it is not feasible there.
        """
        pair, sign = DeclaredPair(self.pair.model, self.pair.given), self.bracket.sense
        if not pair.assign_completed(self.pair.units.restore(bound.point)):
            return None
        value = sign * objective_value(pair.primal)
        is_attained = value - bound.value <= RESTORED_SHARE * self.rule.tol * abs(value) < math.inf
        if not (is_attained and pair.is_proved):
            found = evaluate(pair.primal) if pair.is_proved else self._repaired(pair.primal)
            if found is None:
                return None
            if sign * found.value - RESTORED_ROUNDINGS * found.rounding > bound.value:
                bound = replace(bound, value=sign * found.value)
        return replace(bound, point=pair.primal_values())
