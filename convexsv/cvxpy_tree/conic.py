"""One run of one conic solver. What it reports is a claim, for the caller to check."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, dense
from convexsv.backends.threads import quietly
from convexsv.cvxpy_tree.equilibration import equilibrated, is_balanced
from convexsv.cvxpy_tree.native import call_solver
from convexsv.cvxpy_tree.program import Program
from convexsv.cvxpy_tree.size import conic_bytes
from convexsv.cvxpy_tree.solvers import Options, options_for, require
from convexsv.cvxpy_tree.standard_form import Scaling, StandardForm

_CLAIMS = {
    cp.OPTIMAL: "optimal",
    cp.OPTIMAL_INACCURATE: "inaccurate",
    cp.USER_LIMIT: "inaccurate",
    cp.INFEASIBLE: "infeasible",
    cp.INFEASIBLE_INACCURATE: "infeasible",
    cp.UNBOUNDED: "unbounded",
    cp.UNBOUNDED_INACCURATE: "unbounded",
    cp.settings.INFEASIBLE_OR_UNBOUNDED: "infeasible or unbounded",
}


@dataclass(frozen=True)
class ConicRun:
    claim: str  # a value of _CLAIMS, or "failed"
    value: float = math.nan
    report: dict[str, Any] = field(default_factory=dict)  # the solver's own figures, by name
    # The variables and multipliers of the program's `form`, with no scaling.
    x: Array | None = None
    z: Array | None = None
    scaling: Scaling | None = None  # under which it was solved

    @property
    def has_point(self) -> bool:
        return self.claim in ("optimal", "inaccurate")

    @property
    def denies_optimum(self) -> bool:
        return not self.has_point and self.claim != "failed"


def run(
    problem: cp.Problem,
    solver: str = "CLARABEL",
    accuracy: float = 1e-10,
    deadline: float = math.inf,
    options: Options | None = None,
) -> ConicRun:
    """Solve from a cold start, and leave the point and the multipliers in the problem.

    `deadline` is a value of `time.monotonic()`.
    """
    if not problem.variables():
        return constant_run(problem)
    program = compiled(problem, solver, options or {})
    found = run_program(program, accuracy, deadline, options or {}, first_scaling(program.form))
    if found.x is not None:
        program.store(found.x, found.z)
    return found


def constant_run(problem: cp.Problem) -> ConicRun:
    with quietly():
        return ConicRun("optimal" if all(c.value(0) for c in problem.constraints) else "infeasible")


def compiled(
    problem: cp.Problem, solver: str, options: Options, shifts: Sequence[cp.Variable] = ()
) -> Program:
    require(solver)
    with quietly():
        return Program(problem, solver, options, shifts)


def first_scaling(form: StandardForm | None) -> Scaling | None:
    """A problem in reasonable units goes to the solver as it was written."""
    return None if form is None or is_balanced(form) else equilibrated(form)


def natural_units(problem: cp.Problem, solver: str = "CLARABEL") -> tuple[dict[int, Array], float]:
    """The unit of each variable's entries by id, and the objective's, once it is equilibrated."""
    units = {variable.id: np.ones(variable.shape) for variable in problem.variables()}
    if not units or (form := (program := compiled(problem, solver, {})).form) is None:
        return units, 1.0
    scaling = equilibrated(form)
    # On the way back CVXPY projects a value onto the variable's sign.
    ends = [program.by_id(sign * scaling.columns).primal_vars for sign in (1, -1)]
    for key in units.keys() & ends[0].keys():
        sizes = np.maximum(*(abs(dense(end[key])) for end in ends)).reshape(units[key].shape)
        units[key] = np.where(sizes > 0, sizes, sizes.max(initial=0) or 1.0)
    return units, scaling.objective


def run_program(
    program: Program,
    accuracy: float,
    deadline: float,
    options: Options,
    scaling: Scaling | None = None,
    variant: StandardForm | None = None,
) -> ConicRun:
    """`variant` takes the place of the program's own form. Either is posed under `scaling`."""
    solver, seconds = program.solver, deadline - time.monotonic()
    if seconds <= 0:
        return ConicRun("failed")
    form = variant or (scaling and program.form)
    settings = options_for(solver, accuracy, seconds, options)
    report = {"settings": _as_json(settings)}
    with quietly():
        data, key = program.data(form.scaled(scaling) if form else None, dict(settings))
        size = conic_bytes(program.problem, interior_point=solver != "SCS")
        answer = call_solver(program.interface, data, key, accuracy, options, size, deadline)
        if answer is None:
            return ConicRun("failed", report=report)
        solution, residuals = answer
        report |= _figures(*residuals, solution.attr)
        if not (found := ConicRun(_CLAIMS.get(solution.status, "failed"), report=report)).has_point:
            return found
        (x, z), value = program.vectors(solution), float(solution.opt_val)
        if form and scaling:
            x, z = (x * scaling.columns, None) if z is None else scaling.undone(x, z)
            value *= scaling.objective
    return ConicRun(found.claim, program.sense * (value + program.offset), report, x, z, scaling)


def _as_json(settings: Any) -> Any:
    if isinstance(settings, dict):
        return {str(name): _as_json(value) for name, value in settings.items()}
    try:
        return json.loads(json.dumps(settings, allow_nan=False, default=lambda x: x.tolist()))
    except (AttributeError, TypeError, ValueError):
        return str(settings)


def _figures(
    primal: float | None, dual: float | None, attributes: dict[str, Any]
) -> dict[str, Any]:
    seconds = attributes.get(cp.settings.SOLVE_TIME)
    if seconds is not None:
        seconds += attributes.get(cp.settings.SETUP_TIME) or 0.0
    numbers = {"seconds": seconds, "primal_residual": primal, "dual_residual": dual}
    found = {k: float(v) for k, v in numbers.items() if v is not None and math.isfinite(v)}
    iterations = attributes.get(cp.settings.NUM_ITERS)
    return found | {"iterations": None if iterations is None else int(iterations)}
