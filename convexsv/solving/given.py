"""Points that come from outside: from a user's own solver, or from a call to `certify`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convexsv.arrays import Named, copied, dense
from convexsv.certificates.bracket import NO_LOWER, Bracket, ends
from convexsv.certificates.candidate import Candidate
from convexsv.certificates.pair import SIDES, Pair, Side, conditioned_pair, keeps
from convexsv.certificates.thresholds import ZERO_ROUNDINGS
from convexsv.cvxpy_tree.variables import DualValues, assign, by_name
from convexsv.errors import (
    InputError,
    ModelError,
    SolverUnavailableError,
    TooLargeError,
    suggestion,
)
from convexsv.model.calls import call, named_parameters, placing_errors
from convexsv.solving.budget import Budget
from convexsv.solving.completion import completed, nearest_feasible
from convexsv.solving.routes import routes
from convexsv.solving.search import search

# Yielded points are certified each time that their count grows by this factor, and at the end.
_GROWTH = 1.25


@dataclass(frozen=True)
class FunctionSolver:
    """A function that takes a model's arguments by name, and `tol` and `start` if it names them.

    It returns variables of either side by name, or yields ever better ones.
    """

    function: Callable[..., Any]
    name: str
    options: Named = field(default_factory=dict)  # further keywords for it
    dual_values: DualValues = ()  # the multipliers of the primal's constraints, if they are known

    def prepare(self, pair: Pair) -> "_Points":
        return _Points(self, pair)


class _Points:
    """A point may be made feasible, and its missing variables found, but it is never improved.

    From a dual point, the primal one is the point that follows from it. A primal point is measured
    against the best dual point that our own solvers find.
    """

    def __init__(self, solver: FunctionSolver, pair: Pair) -> None:
        self.solver, self.name, self.pair = solver, solver.name, pair
        self.side: Side = "primal"
        self._is_measured = False

    def candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        return (replace(found, is_users=True) for found in self._candidates(start, budget))

    def _candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        for point in self._points(start, budget):
            primal, dual = self._by_side(point)
            self.side = "primal" if primal else "dual"
            if dual:
                yield from self._of_dual(dual, alone=not primal, budget=budget)
            if primal:
                yield self._of_primal(primal, alone=not dual, budget=budget)
            yield from self._measures(bool(dual), budget)

    def _points(self, start: Named | None, budget: Budget) -> Iterator[Any]:
        function, options = self.solver.function, self.solver.options
        offered = {"tol": budget.tol, "start": start and copied(start)}
        takes = named_parameters(function)
        known = {name: value for name, value in offered.items() if name in takes}
        with budget.timing("solve"):
            answer = call(function, known | copied(self.pair.given) | options)
        if not isinstance(answer, Iterator):
            yield answer
            return
        count, due, waiting = 0, 1.0, None
        while not budget.is_spent or not count:
            with budget.timing("solve"), placing_errors(function):
                point = next(answer, _END)
            if point is _END:
                break
            # A solver goes on changing the arrays that it has yielded.
            count, waiting = count + 1, copied(dict(point)) if isinstance(point, Mapping) else point
            if count >= due:
                yield waiting
                due, waiting = count * _GROWTH, None
        if waiting is not None or not count:
            yield waiting

    def _by_side(self, point: Any) -> tuple[Named, Named]:
        """The primal's variables and the dual's. A name that both have goes with the others."""
        if not isinstance(point, Mapping) or not point:
            raise ModelError(
                f"{self.name} must give a dict of variables by name, such as "
                f"{{{next(iter(by_name(self.pair.primal)), 'x')!r}: ...}}, not {point!r:.40}"
            )
        variables = {side: by_name(self.pair.side(side)) for side in SIDES}
        only_dual = point.keys() <= variables["dual"].keys() and point.keys() - variables["primal"]
        parts: dict[Side, Named] = {"primal": {}, "dual": {}}
        others = []
        for name, value in point.items():
            side: Side = "dual" if only_dual or name not in variables["primal"] else "primal"
            if name in variables[side]:
                parts[side][name] = _shaped(name, value, variables[side][name].shape)
            else:
                others.append(name)
        self._require_harmless(others, parts["primal"], [*variables["primal"], *variables["dual"]])
        if not any(parts.values()):
            raise InputError(
                f"{self.name} gives only {', '.join(others)}, and no variable of either side"
            )
        return parts["primal"], parts["dual"]

    def _require_harmless(self, names: list[str], primal: Named, choices: list[str]) -> None:
        """Refuse unknown names, or a misspelt variable would be solved for as if it were absent."""
        if not names:
            return
        pair = self.pair
        further = pair.apply(pair.formulation.complete, primal)
        further |= pair.apply(pair.formulation.describe, primal | further)
        labels = {constraint.label for constraint in pair.primal.constraints}
        for name in names:
            if name not in further and name not in labels:
                hint = suggestion(str(name), choices)
                raise InputError(
                    f"{pair.model.name} has no variable {name!r} on either side; {hint}"
                )

    def _of_dual(self, given: Named, alone: bool, budget: Budget) -> Iterator[Candidate]:
        pair = self.pair
        point = completed(pair.dual, given, budget) or nearest_feasible(pair.dual, given, budget)
        yield Candidate(pair, "dual", point, bounds=SIDES if alone else ("dual",))
        is_complete = pair.formulation.complete and budget.last.upper.point
        if (
            alone
            and point
            and not is_complete
            and assign(pair.dual, budget.last.dual.point or point)
        ):
            yield self._of_primal(pair.recovered({}), alone=False, budget=budget)

    def _of_primal(self, given: Named, alone: bool, budget: Budget) -> Candidate:
        pair = self.pair
        by_rule = pair.apply(pair.formulation.complete, given)
        known = by_rule | given if keeps(by_rule, given) else given
        point = completed(pair.primal, known, budget) or nearest_feasible(
            pair.primal, given, budget
        )
        is_unrolled = len(self.solver.dual_values) == len(pair.primal.constraints)
        multipliers = self.solver.dual_values if is_unrolled else ()
        bounds: tuple[Side, ...] = SIDES if alone and multipliers else ("primal",)
        return Candidate(pair, "primal", point, multipliers, bounds=bounds, is_final=True)

    def _measures(self, has_dual: bool, budget: Budget) -> Iterator[Candidate]:
        """From one solve of our own: what counts as zero, and a point of each dual given none."""
        pair = self.pair
        lacks_dual = not has_dual or pair.right is not pair
        if self._is_measured or not (lacks_dual or _may_be_zero(budget.bracket)):
            return
        self._is_measured = True
        own = conditioned_pair(pair.model, pair.given)
        try:
            best = search(own, routes(own), budget.renewed()).bracket
        except (TooLargeError, SolverUnavailableError):
            return
        # What counts as zero is a fact about the problem, which no given point shows.
        zero = max(best.lower.zero, best.upper.zero)
        budget.bracket &= replace(budget.bracket, lower=replace(NO_LOWER, zero=zero))
        bounds = [best.lower] if has_dual else [best.lower, best.declared]
        for bound in bounds if lacks_dual else []:
            if bound and bound.candidate:
                yield replace(bound.candidate, bounds=("dual",), claim=None)


_END = object()


def _may_be_zero(bracket: Bracket) -> bool:
    low, high = ends(bracket.lower, bracket.upper)
    floor = ZERO_ROUNDINGS * max(bracket.lower.rounding, bracket.upper.rounding)
    return not bracket.is_closed and -floor <= low <= 0 <= high <= floor


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    try:
        entries = dense(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if entries.squeeze().shape != np.empty(shape, dtype=bool).squeeze().shape:
        raise InputError(f"{name} has the shape {entries.shape}, but the model's has {shape}")
    if not np.isfinite(entries).all():
        raise InputError(f"{name} has an entry that is not finite")
    return entries.reshape(shape)
