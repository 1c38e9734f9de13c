"""Any solver that CVXPY can call, run again in better units and to more digits while that helps."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import cvxpy as cp

from convexsv.arrays import Named
from convexsv.certificates.bracket import NO_LOWER, NO_UPPER
from convexsv.certificates.candidate import MIRRORED, Candidate, Claim
from convexsv.certificates.certify import certify
from convexsv.certificates.matching import known_multipliers
from convexsv.certificates.pair import DeclaredPair, DerivedPair, Pair, Side, conditioned_pair
from convexsv.certificates.rays import slow_atoms
from convexsv.certificates.repair import ROUNDS
from convexsv.cvxpy_tree.conic import ConicRun
from convexsv.cvxpy_tree.solvers import Options, dialect
from convexsv.cvxpy_tree.variables import dual_values, values
from convexsv.duality.exposure import Exposure
from convexsv.errors import SolverUnavailableError, TooLargeError
from convexsv.solving.budget import Budget
from convexsv.solving.conic_runs import Runs, Setting
from convexsv.solving.lax_duals import is_better, refutations, with_boxed_dual

DEFAULT_SOLVER = "CLARABEL"

_RESCALINGS = 8
_POLISHING_STEPS = 2
# In the solver's units, a value in this range is near enough to 1.
_WELL_SCALED = (0.05, 20)
# How far inside the cones to aim, relative to their entries. The second is for thin feasible sets.
_DEPTHS = (1e-5, 1e-8)
# Past this many rounds of repair, a run that aims inside the cones is cheaper.
_FEW_ROUNDS = 4
_MOST_MATCHES = 3


@dataclass(frozen=True)
class ConicSolver:
    name: str
    side: Side
    options: Options = field(default_factory=dict)  # the user's, over ours
    condition: bool = True  # whether to equilibrate

    def prepare(self, pair: Pair) -> "_Attempts":
        return _Attempts(self, pair)


class _Attempts:
    def __init__(self, solver: ConicSolver, pair: Pair) -> None:
        self.solver, self.name, self.side, self.pair = solver, solver.name, solver.side, pair
        # A proved pair's own symmetries and rules do better than anything general.
        self._is_scaled = solver.condition and not pair.is_proved
        self._runs: dict[tuple[Pair, Side], Runs] = {}
        self._rescalings, self._sought_rays, self._has_boxed = 0, False, False
        self._run = ConicRun("failed")  # the last of the declared pair

    def candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        """Change units while that helps, then tighten the solver, then vary its settings."""
        if budget.is_exact:
            # Any run after the first only serves the certificate, so it makes no claim.
            for number, candidate in enumerate(self._attempt(Setting(budget.tol, {}), budget)):
                yield replace(candidate, claim=None) if number else candidate
            return
        accuracies = dialect(self.name).accuracies(budget.tol)
        rungs = [Setting(accuracy, {}, max(accuracies)) for accuracy in accuracies]
        rungs += [Setting(accuracies[0], variation) for variation in dialect(self.name).variations]
        self._rescale(budget)
        exhausted_at = 0.0
        for setting in rungs:
            if setting.accuracy < exhausted_at and not setting.options:
                continue
            while True:
                yield from self._attempt(setting, budget)
                if budget.is_spent:
                    return
                if not (self._rescale(budget) or self._change_units()):
                    break
            if self._run.claim != "optimal":  # it cannot reach this accuracy, let alone a higher
                exhausted_at = setting.accuracy

    def _attempt(self, setting: Setting, budget: Budget) -> Iterator[Candidate]:
        pair = self.pair
        yield from self._both_sides(pair, self.side, setting, budget)
        run = self._run
        is_polished = run.has_point and pair.formulation.polish and not budget.is_exact
        for _ in range(_POLISHING_STEPS if is_polished else 0):
            point = values(pair.dual)
            if polished := pair.apply(pair.formulation.polish, point):
                yield Candidate(pair, "dual", polished, dual_values(pair.dual))
        if budget.is_spent:
            return
        if run.has_point and pair.right is not pair and not budget.bracket.is_closed:
            yield from self._both_sides(pair.right, "dual", setting, budget)
            self._run = run
        # A solver seldom notices an objective that improves only as a logarithm does.
        may_be_endless = budget.bracket.lower.value == -math.inf and not pair.is_proved
        is_doubtful = run.denies_optimum or (may_be_endless and slow_atoms(pair.primal))
        if is_doubtful and not self._sought_rays:
            self._sought_rays = True

            def solve(problem: cp.Problem) -> ConicRun:
                runs = Runs(problem, self.name, self.solver.options)
                return runs.run(setting, self._charged(budget))

            yield Candidate(pair, self.side, find_rays=solve)

    def _charged(self, budget: Budget) -> Budget:
        """The time of a measured solver is that of its one run."""
        return budget.renewed() if budget.is_exact and self._runs else budget

    def _both_sides(
        self, pair: Pair, side: Side, setting: Setting, budget: Budget
    ) -> Iterator[Candidate]:
        """Solve one side. If its point gives none of the other, solve that too."""
        if side == "primal" and pair.right is not pair:
            yield from self._with_declared_dual(pair, setting, budget)
            return
        for solved in self._one_side(pair, side, setting, budget):
            yield solved
            if is_closed := side == "primal" and _closes(solved, budget):
                break
        last = budget.last
        if not (self._run.has_point and (last.upper is NO_UPPER or last.dual is NO_LOWER)):
            return
        if side == "dual" and budget.bracket.is_closed:  # only a user's dual is still short
            return
        if is_closed and solved.limit:
            # The dual is solved only to report multipliers. The bound does not depend on them.
            dual = next(self._one_side(pair, "dual", setting, budget))
            scale = pair.units.multiplier_scale
            point = {name: scale * value for name, value in (dual.point or {}).items()}
            limit = replace(solved.limit, point=point)
            yield replace(solved, point=None, claim=dual.claim if point else None, limit=limit)
        else:
            if not budget.is_spent:
                other: Side = "dual" if side == "primal" else "primal"
                yield from self._one_side(pair, other, setting, budget)
            if solved.limit:
                yield replace(solved, point=None, claim=None)

    def _with_declared_dual(
        self, pair: Pair, setting: Setting, budget: Budget
    ) -> Iterator[Candidate]:
        """Solve both sides, and then try the primal's multipliers as a point of the user's dual.

        That dual is always solved, since one that lacks a constraint still agrees with the primal
        at those multipliers. Once the optimum is known it goes first, as that may settle all.
        """
        if is_known := budget.bracket.is_closed:
            yield from self._declared_dual(pair, setting, budget)
        of_dual = self._run
        for solved in self._one_side(pair.right, "primal", setting, budget):
            yield solved
            if _closes(solved, budget):
                break
        if not (of_primal := self._run).has_point:
            return
        if not is_known:
            yield from self._declared_dual(pair, setting, budget)
            of_dual = self._run
        self._run = of_dual if budget.doubts_dual else of_primal
        if not budget.doubts_dual:
            yield replace(solved, pair=pair, bounds=("dual",), claim=None)

    def _declared_dual(self, pair: Pair, setting: Setting, budget: Budget) -> Iterator[Candidate]:
        with suppress(SolverUnavailableError, TooLargeError):
            if not budget.is_spent:
                yield from self._one_side(pair, "dual", setting, budget)

    def _one_side(
        self, pair: Pair, side: Side, setting: Setting, budget: Budget
    ) -> Iterator[Candidate]:
        units, charged = pair.units, self._charged(budget)
        is_eased = isinstance(pair, DeclaredPair) and any(
            value != pair.arguments[name] for name, value in units.eased.items()
        )
        if (pair, side) not in self._runs:
            with budget.timing("build"):
                eased = pair.arguments | units.eased
                problem = (DeclaredPair(pair.formulation, eased) if is_eased else pair).side(side)
                exposure = self._exposure(pair, budget) if side == "primal" else None
            options = self.solver.options, self._is_scaled, exposure
            self._runs[pair, side] = Runs(problem, self.name, *options)
        runs = self._runs[pair, side]
        is_mended = not is_eased and not (pair.is_proved and pair.is_conditioned)
        self._run = run = runs.run(setting, charged, is_mended)
        status = MIRRORED.get(run.claim, run.claim) if side == "dual" else run.claim
        value = math.nan if is_eased else units.scale * run.value + units.shift
        claim = Claim(status, value, side, **run.report)
        is_declared = side == "dual" and pair.right is not pair
        if is_declared and (run.denies_optimum or run.claim == "optimal"):
            budget.doubts_dual = run.denies_optimum or is_better(value, budget.bracket)
        if not run.has_point:
            yield Candidate(pair, side, claim=claim)
            if is_declared and run.claim != "infeasible":
                yield from refutations(pair, self._boxed(pair, setting, budget), budget.bracket)
            return
        is_last = budget.is_exact or not self._is_scaled
        found = _candidate(pair, side, runs, is_last)
        if is_declared and _broke_down(run, value, budget):
            yield Candidate(pair, side, claim=claim)
            for point in islice(known_multipliers(pair, budget.bracket), _MOST_MATCHES):
                yield Candidate(pair, "dual", point, bounds=("dual",), rounds=_FEW_ROUNDS)
            # A long repair would not bring a point that is far off to the optimum.
            known = budget.bracket.certificate
            is_far = not known.floor and abs(value - known.upper) > 0.01 * abs(known.upper)
            yield replace(found, rounds=0) if is_far else found
        else:
            yield replace(found, claim=claim)
        for depth in _DEPTHS:
            may_gain = runs.points and runs.points.may_gain_inside and not budget.is_spent
            if may_gain and runs.go_inside(depth, setting, budget):
                yield _candidate(pair, side, runs, is_last)

    def _boxed(self, pair: Pair, setting: Setting, budget: Budget) -> Iterator[Candidate]:
        """One run on a user's dual that gave no point, once there is a value to set it against."""
        if self._has_boxed or budget.is_spent or not budget.bracket.is_closed:
            return
        self._has_boxed, boxed = True, with_boxed_dual(pair, budget.bracket)
        runs = Runs(boxed.dual, self.name, self.solver.options, self._is_scaled)
        if (run := runs.run(setting, self._charged(budget))).has_point:
            claim = Claim(run.claim, pair.units.scale * run.value + pair.units.shift, "dual")
            yield replace(_candidate(boxed, "dual", runs, is_last=True), claim=claim)

    def _exposure(self, pair: Pair, budget: Budget) -> Exposure | None:
        """Another solver may lack a graph's cones, and a measured one gets the problem as it is."""
        is_free = self.name == DEFAULT_SOLVER and not budget.is_exact
        return pair.derivation.exposure if is_free and isinstance(pair, DerivedPair) else None

    def _change_units(self) -> bool:
        changes = [runs.change_units() for runs in self._runs.values()]
        return any(changes)

    def _rescale(self, budget: Budget) -> bool:
        """Condition again if the value, as now estimated, is far from 1 in the solver's units."""
        sizes = (abs(bound.value) for bound in (budget.bracket.upper, budget.bracket.dual))
        estimate, old = next((size for size in sizes if 0 < size < math.inf), None), self.pair
        if estimate is None or not old.is_conditioned or self._rescalings == _RESCALINGS:
            return False
        if _WELL_SCALED[0] <= estimate / old.units.scale <= _WELL_SCALED[1]:
            return False
        pair = conditioned_pair(old.model, old.given, estimate)
        if (pair.units.scale, pair.units.eased) == (old.units.scale, old.units.eased):
            return False
        self.pair, self._rescalings, self._runs = pair, self._rescalings + 1, {}
        return True


def _broke_down(run: ConicRun, value: float, budget: Budget) -> bool:
    """Whether a run on a user's dual shows nothing for or against it, with the optimum known."""
    is_unfinished = run.claim != "optimal" and not budget.doubts_dual
    is_closed = budget.bracket.is_closed
    return is_closed and is_unfinished and not (is_better(value, budget.bracket) or budget.is_exact)


def _closes(primal: Candidate, budget: Budget) -> bool:
    """Whether the optimum is known, given the bound that comes with this point."""
    limit = certify(replace(primal, point=None), budget.bracket.rule)
    return (budget.bracket & limit).is_closed


def _candidate(pair: Pair, side: Side, runs: Runs, is_last: bool) -> Candidate:
    point, multipliers = values(runs.problem), dual_values(runs.problem)
    found = Candidate(pair, side, point, multipliers, subgradients=runs.subgradients)
    if runs.points is None:
        return found
    is_complete = bool(runs.exposure and runs.exposure.is_complete and runs.points.dual.is_feasible)
    return replace(
        found,
        rounding=runs.price,
        limit=runs.limit(is_last),
        is_priced=runs.points.primal.is_feasible,
        has_feasible_dual=is_complete or runs.points.form.cones.is_polyhedral,
        rounds=_FEW_ROUNDS if runs.points.may_gain_inside and side == "primal" else ROUNDS,
    )
