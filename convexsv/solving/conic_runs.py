"""Runs of one conic solver on one problem, each made into points that can be certified."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cvxpy as cp

from convexsv.arrays import EPS, Array
from convexsv.backends.memory import require_memory
from convexsv.backends.threads import quietly
from convexsv.certificates.bracket import Bound
from convexsv.certificates.compiled import CompiledPoints
from convexsv.certificates.thresholds import ZERO_SHARE
from convexsv.cvxpy_tree import conic
from convexsv.cvxpy_tree.conic import ConicRun
from convexsv.cvxpy_tree.equilibration import around, equilibrated, is_balanced
from convexsv.cvxpy_tree.program import Program
from convexsv.cvxpy_tree.size import conic_bytes
from convexsv.cvxpy_tree.solvers import Options, dialect
from convexsv.cvxpy_tree.standard_form import Scaling, StandardForm
from convexsv.duality.exposure import Exposure
from convexsv.solving.budget import Budget

# An objective's terms may differ by this factor and still be of one size.
_SPREAD = 1e2
# Over so many exponential cones, digits that the tolerance does not need may triple the iterations.
_MANY_EXPONENTIALS = 1000
_SHARE_OF_DEPTH = 1e-2


@dataclass(frozen=True)
class Setting:
    accuracy: float
    options: Options
    sufficient: float = 0.0  # a lower accuracy, for a first run in which digits are dear


class Runs:
    """The problem is compiled once. After each run it holds the point and the multipliers.

    With an `exposure`, `subgradients` then holds further variables of the derived dual.
    """

    def __init__(
        self,
        problem: cp.Problem,
        solver: str,
        options: Options,
        is_scaled: bool = True,
        exposure: Exposure | None = None,
    ) -> None:
        self.problem, self.solver, self.options = problem, solver, options
        self.is_scaled, self.exposure = is_scaled, exposure
        self.subgradients: dict[int, Array] = {}
        self.scaling: Scaling | None = None
        self.points: CompiledPoints | None = None  # from the last run, under its scaling
        self._program: Program | None = None
        self._last = ConicRun("failed")
        # The scalings still to try. "solution" scales around the last solution. "data" switches
        # between the units as written and the equilibrated ones.
        self._units_left = ["solution", "data", "solution"]
        self._is_magnified = False
        self._too_deep: set[float] = set()  # for the cones' interior

    def program(self, budget: Budget) -> Program:
        if self._program is None:
            needed = conic_bytes(self.problem, interior_point=self.solver != "SCS")
            require_memory(needed, f"solving this problem with {self.solver}")
            with budget.timing("compile"):
                problem = self.exposure.problem if self.exposure else self.problem
                shifts = self.exposure.shifts if self.exposure else []
                self._program = conic.compiled(problem, self.solver, self.options, shifts)
                self.scaling = conic.first_scaling(self._program.form) if self.is_scaled else None
        return self._program

    def run(self, setting: Setting, budget: Budget, is_mended: bool = True) -> ConicRun:
        self.points = None
        if not self.problem.variables():
            return conic.constant_run(self.problem)
        if budget.is_spent:
            return ConicRun("failed")
        is_first, program = self._program is None, self.program(budget)
        if is_first and program.form and program.form.cones.exponential > _MANY_EXPONENTIALS:
            setting = replace(setting, accuracy=max(setting.accuracy, setting.sufficient))
        self._last = run = self._solved(setting, budget, self.scaling)
        if run.x is None:
            return run
        if is_mended and program.form and program.has_known_cones and run.z is not None:
            with quietly():
                form = program.form.scaled(self.scaling)
                x, z = self.scaling.applied(run.x, run.z) if self.scaling else (run.x, run.z)
                self.points = CompiledPoints(form, x, z, budget.last_call)
            x, z = self._unscaled(self.points)
            # Moved onto the rows alone, good multipliers are further from their cones than before.
            dual = self.points.dual
            self._store(x, z if dual.is_feasible or dual.was_far else run.z)
        else:
            self._store(run.x, run.z)
        return run

    def go_inside(self, depth: float, setting: Setting, budget: Budget) -> bool:
        """One more run, for the certificate's sake. False if no further side became feasible."""
        # Its point need only be inside, so digits far below the depth would be wasted.
        accuracy = max(setting.accuracy, _SHARE_OF_DEPTH * depth)
        setting = Setting(accuracy, setting.options | dialect(self.solver).impatient)

        def solve(variant: StandardForm) -> tuple[Array, Array] | None:
            run = self._solved(setting, budget.renewed(), None, variant)
            if run.denies_optimum:
                self._too_deep.add(depth)
            return None if run.x is None or run.z is None else (run.x, run.z)

        with quietly():
            if depth in self._too_deep or not (self.points and self.points.go_inside(depth, solve)):
                return False
        self._store(*self._unscaled(self.points))
        return True

    def change_units(self) -> bool:
        """Take the next units, if any are left to try."""
        form = self._program.form if self._program and self.is_scaled else None
        while form and self._units_left:
            kind, x = self._units_left.pop(0), self._last.x
            self._is_magnified = kind == "solution" and x is not None
            with quietly():
                if kind == "data":
                    self.scaling = self._equilibration if is_balanced(form) else None
                elif x is not None:
                    self.scaling = around(form, self.scaling, x)
                else:
                    continue
            return True
        return False

    @cached_property
    def _equilibration(self) -> Scaling:
        assert self._program is not None
        assert self._program.form is not None
        return equilibrated(self._program.form)

    @property
    def price(self) -> float:
        """The effect of the constraints' rounding on the objective, in the problem's own units."""
        return self.points.price * self._objective_unit if self.points else 0.0

    def limit(self, is_last: bool) -> Bound | None:
        """The bound on the optimum that the conic dual's point gives.

        A solver cannot tell a small optimum from zero. So a value counts as zero only after the
        objective was magnified around it, or if no such run is to come.
        """
        if not (self._program and self.points and (lower := self.points.lower)):
            return None
        program, unit = self._program, self._objective_unit
        value = program.sense * (unit * lower.value + program.offset)
        rounding = unit * lower.rounding + EPS * (abs(program.offset) + abs(value))
        found = replace(lower, value=value, rounding=rounding)
        if (is_last or self._is_magnified) and program.sense * value <= rounding:
            found = replace(found, zero=ZERO_SHARE * self._least_term)
        return found if math.isfinite(value + rounding) else None

    @cached_property
    def _least_term(self) -> float:
        """The objective's scale, capped near its least term so that a huge penalty hides none."""
        assert self._program is not None
        assert self._program.form is not None
        form, columns = self._program.form, self._equilibration.columns
        terms = abs(form.c) * columns + form.P.diagonal() * columns**2
        return float(
            min(self._equilibration.objective, _SPREAD * terms[terms > 0].min(initial=math.inf))
        )

    @property
    def _objective_unit(self) -> float:
        return self.scaling.objective if self.scaling else 1.0

    def _solved(
        self,
        setting: Setting,
        budget: Budget,
        scaling: Scaling | None,
        variant: StandardForm | None = None,
    ) -> ConicRun:
        program, options = self.program(budget), setting.options | self.options
        with budget.timing("solve"):
            return conic.run_program(
                program, setting.accuracy, budget.deadline, options, scaling, variant
            )

    def _unscaled(self, points: CompiledPoints) -> tuple[Array, Array]:
        return self.scaling.undone(points.x, points.z) if self.scaling else (points.x, points.z)

    def _store(self, x: Array, z: Array | None) -> None:
        assert self._program is not None
        self._program.store(x, z)
        self.subgradients = {}
        if self.exposure and z is not None:
            self.subgradients = self.exposure.known(self._program.reduced_costs(x, z))
