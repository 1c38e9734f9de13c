"""One run: refused at once, or measured inside the process that can be killed."""

import contextlib
import functools
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace

from convexsv.arrays import Named
from convexsv.backends.worker import leave_note
from convexsv.catalogue.loading import load
from convexsv.certificates.bracket import GapRule
from convexsv.certificates.candidate import MIRRORED, Claim
from convexsv.certificates.pair import conditioned_pair, pair_of
from convexsv.cvxpy_tree.reposing import as_given_to
from convexsv.cvxpy_tree.solvers import Options, require
from convexsv.duality.dualize import DerivedDual
from convexsv.errors import SolverUnavailableError
from convexsv.model.calls import call
from convexsv.model.formulation import Formulation
from convexsv.model.units import Conditioned
from convexsv.model.values import checked_arguments
from convexsv.solving.budget import Budget
from convexsv.solving.routes import OWN_SOLVERS
from convexsv.solving.search import search
from convexsv.solving.solution import Solution, solution_of
from convexsv.solving.solve import solve_checked
from convexsv.studies import machine
from convexsv.studies.clocks import ClockedFunction
from convexsv.studies.executor import Executor, setting_of
from convexsv.studies.generated import Gaussians
from convexsv.studies.measurement import CurvePoint, Measurement
from convexsv.studies.runs import FUNCTION, REFEREE, Run


def measure(executor: Executor, run: Run) -> tuple[Measurement, dict[str, str]]:
    """The measurement, and the digests of the files that the run read."""
    found, files = _refusal(run), {}
    if found is None:
        attempt = executor.attempt(run, _prepare)
        found, files = attempt.result, attempt.files
        if found is None:  # what it had sent by then is kept
            begun = [note for note in attempt.notes if isinstance(note, Measurement)]
            curve = tuple(note for note in attempt.notes if isinstance(note, CurvePoint))
            start = begun[0] if begun else Measurement(attempt.ending)
            found = replace(start, ending=attempt.ending, reason=attempt.reason, curve=curve)
    code = run.solver.code
    version = code.digest[:8] if code else machine.solver_version(run.solver.solver)
    setting = setting_of(run) | {"solver_version": version}
    return replace(found, problem=run.problem, time_limit=run.time_limit, setting=setting), files


def _refusal(run: Run) -> Measurement | None:
    """The ending of a run that need not start."""
    solver = run.solver.solver
    if solver not in (REFEREE.solver, FUNCTION, *OWN_SOLVERS):
        try:
            require(solver)
        except SolverUnavailableError as error:
            return Measurement("unavailable", str(error))
    if unfit := run.instance.data.unfit:
        return Measurement("unsupported", unfit)
    return None


def _prepare(run: Run) -> Callable[[], Measurement]:
    os.environ["CONVEXSV_MEMORY_GB"] = "inf"  # the measured cap decides, not an estimate
    _free_threads_of_highs()
    _warm_up(REFEREE.solver if run.solver.code else run.solver.solver, run.threads)
    _free_threads_of_highs()
    instance = run.instance
    formulation = instance.model.load()
    given = instance.data.arguments() | instance.hyperparameters
    arguments = checked_arguments(formulation, given)[0]
    if run.data_of:
        return functools.partial(_bound_compiled, run, formulation, arguments)
    own = run.solver.code.load() if run.solver.code else None
    return functools.partial(_measure, run, formulation, arguments, own)


def _measure(
    run: Run, formulation: Formulation, arguments: Named, own: Named | None
) -> Measurement:
    rule = GapRule.of(formulation, arguments, run.tol)
    is_raw = formulation.condition is not None and not run.conditioning
    begun = Measurement("finished", is_raw=is_raw, gap_unit=rule.unit, floor=rule.floor)
    leave_note(begun)
    solver = run.solver.solver
    options = _with_threads(solver, run.threads, run.solver.options)
    start, cpu_start = time.perf_counter(), time.process_time()
    budget = Budget(time.monotonic() + run.time_limit, run.tol, is_exact=run.is_exact)

    posed, units = _posed(run, formulation, arguments)
    side = "primal" if run.solves_declared_dual else run.side  # of what is posed
    clocked = own and ClockedFunction(
        own["function"], run.solver.name, own["options"], run.time_limit
    )
    if clocked and not (posed.unbounded and call(posed.unbounded, arguments)):
        solution = solution_of(
            posed, arguments, search(pair_of(posed, arguments), [clocked], budget)
        )
        clocked.record(budget)
    else:
        solution = solve_checked(
            posed, units.arguments, budget, solver, side, options, run.conditioning
        )
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start

    def in_user_units(value: float) -> float:
        return float(units.scale * value + units.shift)

    of_side = [claim for claim in solution.claims if side in ("auto", claim.side)]
    claims = [_valued(claim, posed, units.arguments) for claim in of_side]
    reason = solution.reason or ""
    if run.solves_declared_dual:
        claims = [replace(c, status=MIRRORED.get(c.status, c.status), side="dual") for c in claims]
        reason = reason and f"of the declared dual as a problem by itself: {reason}"
    stages = {stage: spent for stage, spent in solution.seconds.items() if stage != "certify"}
    stages |= {"solve": clocked.seconds} if clocked and stages else {}
    # Where a solver keeps its own time, that leaves out CVXPY's handling of the call.
    reported = [claim.seconds or 0.0 for claim in claims]
    counts = [claim.iterations for claim in claims if claim.iterations is not None]
    lower, upper = map(in_user_units, _bounds(solution))
    measured = replace(
        begun,
        floor=max(rule.floor, -lower, upper) if solution.certificate.floor else rule.floor,
        ending="time limit" if solution.status == "time limit" else "finished",
        reason=reason,
        value=in_user_units(solution.value),
        lower=lower,
        upper=upper,
        certified=solution.status in ("optimal", "unbounded", "infeasible"),
        claims=tuple(replace(claim, value=in_user_units(claim.value)) for claim in claims),
        other_side_calls=len(solution.claims) - len(claims),
        seconds=seconds,
        cpu_seconds=cpu_seconds,
        stages=stages and stages | {"certify": max(0.0, seconds - sum(stages.values()))},
        own_seconds=sum(reported) if reported and all(reported) else stages.get("solve", math.nan),
        iterations=sum(counts) if counts else budget.iterations if claims else None,
    )
    if not clocked:
        return measured
    return replace(
        measured,
        iterations=clocked.iterations or None,
        chosen_side=solution.side,
        curve=tuple(clocked.curve),
    )


def _bound_compiled(run: Run, formulation: Formulation, arguments: Named) -> Measurement:
    """Bounds on the optimum of the matrices that CVXPY makes of the model for this solver."""
    budget = Budget(time.monotonic() + run.time_limit, run.tol)
    posed, units = _posed(run, formulation, arguments)
    pair = (conditioned_pair if run.conditioning else pair_of)(posed, units.arguments)
    is_dual = run.side == "dual" and not run.solves_declared_dual
    compiled = as_given_to(str(run.data_of), pair.dual if is_dual else pair.primal)
    solution = solve_checked(load(compiled), {}, budget)
    lower, upper = (
        float(units.scale * (pair.units.scale * end + pair.units.shift) + units.shift)
        for end in _bounds(solution)
    )
    return Measurement("finished", lower=lower, upper=upper)


def _posed(run: Run, formulation: Formulation, arguments: Named) -> tuple[Formulation, Conditioned]:
    """What to solve so that only the run's own side is solved, and in which units.

    `solve` believes a user's dual only after a second solve, which would be charged to the run.
    So each of the user's sides is certified by its own derived dual, and they are compared later.
    """
    units = Conditioned(arguments)
    if not run.instance.has_unverified_dual or run.solver.code:
        return formulation, units
    if not run.solves_declared_dual:
        return load(replace(formulation, dual=None, polish=None)), units
    if run.conditioning and formulation.condition:
        units = call(formulation.condition, arguments | {"estimate": None})
    pair = units.pair or formulation
    dual = pair.dual or DerivedDual(pair.primal)
    posed = Formulation(formulation.name, dual, gap_unit=pair.gap_unit, floor=pair.floor)
    return load(posed), units


def _valued(claim: Claim, posed: Formulation, arguments: Named) -> Claim:
    """To call a problem infeasible or unbounded is to claim an infinite optimum."""
    if claim.status not in MIRRORED:
        return claim
    sign = pair_of(posed, arguments).sense
    return replace(claim, value=sign * (math.inf if claim.status == "infeasible" else -math.inf))


def _bounds(solution: Solution) -> tuple[float, float]:
    if solution.status in ("unbounded", "infeasible"):
        return solution.value, solution.value
    certificate = solution.certificate
    lower, upper = sorted((certificate.lower, certificate.upper))
    return lower, upper


def _with_threads(solver: str, threads: int, options: Options) -> Options:
    """The worker pins BLAS and OpenMP. These solvers have threads of their own."""
    if solver == "MOSEK":
        pinned = {"MSK_IPAR_NUM_THREADS": threads}
        return options | {"mosek_params": pinned | options.get("mosek_params", {})}
    key = {"CLARABEL": "max_threads", "HIGHS": "threads", "GUROBI": "Threads"}.get(solver)
    return {key: threads} | options if key else options


@functools.cache
def _warm_up(solver: str, threads: int) -> None:
    """Pay for imports and first calls on other problems, so that no run is charged for them."""
    data = Gaussians(samples=6, features=2).arguments(("X", "y"))
    options = _with_threads(solver, threads, {})
    for name, side in (("svm", "primal"), ("svm", "dual"), ("mvce", "dual")):
        formulation = load(name)
        arguments, _ = checked_arguments(formulation, data)
        with contextlib.suppress(SolverUnavailableError):
            solve_checked(formulation, arguments, Budget(tol=1e-3), solver, side, options)


def _free_threads_of_highs() -> None:
    """HiGHS keeps the threads of its first run in a process, and fails with any other count."""
    if highspy := sys.modules.get("highspy"):
        highspy.Highs.resetGlobalScheduler(True)
