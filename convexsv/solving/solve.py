"""`solve` and `certify`: check the input, search, and report what the bracket shows."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import cvxpy as cp

from convexsv.arrays import Named
from convexsv.catalogue.loading import Loadable, load
from convexsv.certificates.bracket import Bracket, GapRule
from convexsv.certificates.pair import Pair, conditioned_pair, pair_of
from convexsv.certificates.thresholds import DEFAULT_TOL
from convexsv.cvxpy_tree.solvers import Options
from convexsv.cvxpy_tree.variables import dual_values, values
from convexsv.errors import InputError, ModelError
from convexsv.model.calls import call, named_parameters
from convexsv.model.formulation import Formulation
from convexsv.model.values import checked_arguments, named
from convexsv.solving.bare import left_as_it_is, store_solution
from convexsv.solving.budget import Budget
from convexsv.solving.given import FunctionSolver
from convexsv.solving.routes import checked_route, routes
from convexsv.solving.search import Search, stoppable_search
from convexsv.solving.solution import Solution, solution_of
from convexsv.solving.solver import Solver

_OPTIONS = {"solver", "side", "tol", "time_limit", "positive", "condition", "solver_options"}
# With this many entries in the data, one call to NumPy may take a noticeable time.
_MANY_ENTRIES = 1e6


def solve(
    formulation: Loadable,
    *data: Any,
    solver: str | Callable[..., Any] = "auto",
    side: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    positive: Any = None,
    condition: bool = True,
    solver_options: Options | None = None,
    draw: Any = None,
    start: Any = None,
    **arguments: Any,
) -> Solution:
    """Solve a formulation, and certify the answer.

    Parameters
    ----------
    formulation : name, equation number, file, function, Formulation or cp.Problem
        A bare problem is left holding the solution, as after its own `solve`.
    *data, **arguments
        The model's arguments, in its own order or by name. X has one sample per row.
    solver : str or function
        "auto" takes a structured solver where the model has its shape, and else Clarabel. "BOXQP",
        "LOGDET", "TALL" or any CVXPY solver finds the optimum alone. A function takes the model's
        arguments by name, and `tol` and `start` if it names them. It returns variables of either
        side by name, or yields ever better ones.
    side : {"auto", "primal", "dual"}
        The side to solve. Only "auto" goes on to the other after falling short.
    tol : float
        The widest relative gap that counts as optimal.
    time_limit : float, optional
        In seconds, certification included. The best bracket found by then is returned.
    positive : label, optional
        The class of y that is +1, against the rest. By default the larger of two.
    condition : bool
        Whether to change units first, by the formulation's symmetry or by equilibration.
    solver_options : dict, optional
        For a conic solver, or as further keywords for a function.
    draw : dict, optional
        Declarations of the arguments, such as {"y": "m"} for real targets.
    start : Solution or dict, optional
        A point to start from, such as the solution for a nearby hyperparameter. Conic
        solvers ignore it.

    Returns
    -------
    Solution
        Its status is "optimal" only if a feasible point of each side brackets the value.

    Examples
    --------
    >>> import convexsv as sv
    >>> round(sv.solve("svm", [[0.0], [2.0]], [-1, 1], C=10).value, 6)
    0.5
    """
    budget = Budget.checked(tol, time_limit)
    model, given, options = _loaded(formulation, data, arguments, draw=draw, start=start)
    route: str | FunctionSolver
    if callable(solver):
        name = getattr(getattr(solver, "func", solver), "__name__", type(solver).__name__)
        route = FunctionSolver(solver, name, solver_options or {})
    else:
        route = checked_route(solver, side)
    checked, classes = checked_arguments(model, given, positive)
    first = _as_point(options["start"], "start")
    solution = solve_checked(model, checked, budget, route, side, solver_options, condition, first)
    if isinstance(formulation, cp.Problem):
        best = budget.bracket.upper.candidate
        store_solution(formulation, solution, best.pair if best else None)
    return replace(solution, classes=classes)


def certify(
    formulation: Loadable,
    *data: Any,
    point: Any = None,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    positive: Any = None,
    draw: Any = None,
    **arguments: Any,
) -> Solution:
    """How near the optimum a point is, whoever found it.

    The point is made feasible, and variables that it leaves out get their best values, but it is
    never improved. From a dual point, the primal one is that which follows from it.

    Parameters
    ----------
    formulation, *data, tol, time_limit, positive, draw, **arguments
        As for `solve`.
    point : dict or Solution
        Variables of either side, by name. For a bare cp.Problem the default is its variables'
        current values, which stay as they are.

    Returns
    -------
    Solution
        Its status is "optimal" only if the point is within `tol` of the optimum.

    Examples
    --------
    >>> import convexsv as sv
    >>> sv.certify("svm", [[0.0], [2.0]], [-1, 1], C=10, point={"alpha": [0.5, 0.5]}).status
    'optimal'
    """
    budget = Budget.checked(tol, time_limit)
    model, given, _ = _loaded(formulation, data, arguments, draw=draw)
    checked, classes = checked_arguments(model, given, positive)
    is_current = isinstance(formulation, cp.Problem) and point is None
    found = values(formulation) if is_current else _as_point(point, "point")
    if not found:
        how = (
            "solve it, or set its variables' values" if is_current else 'pass point={"name": value}'
        )
        raise InputError(f"there is no point to certify; {how}")
    multipliers = dual_values(formulation) if is_current else ()
    has_all = all(part is not None for parts in multipliers for part in parts)
    solver = FunctionSolver(lambda: found, "the given point", {}, multipliers if has_all else ())
    with left_as_it_is(formulation):
        solution = solve_checked(model, checked, budget, solver)
    return replace(solution, classes=classes, solver=None)


def solve_checked(
    formulation: Formulation,
    arguments: Named,
    budget: Budget,
    solver: str | FunctionSolver = "auto",
    side: str = "auto",
    options: Options | None = None,
    condition: bool = True,
    start: Named | None = None,
) -> Solution:
    """`solve` for a loaded formulation, and arguments that need no more checking."""
    budget.started = time.perf_counter()
    if formulation.unbounded and (cause := call(formulation.unbounded, arguments)):
        bracket = Bracket(GapRule(budget.tol), no_optimum=("unbounded", cause))
        return solution_of(formulation, arguments, Search(bracket))
    is_given = isinstance(solver, FunctionSolver)  # which knows the user's units alone
    make_pair = conditioned_pair if condition and not is_given else pair_of

    def solvers(pair: Pair) -> list[Solver]:
        if isinstance(solver, FunctionSolver):
            return [solver]
        return routes(pair, solver, side, options, condition)

    sizes = (getattr(value, "size", 0) for value in arguments.values())
    is_long = sum(size for size in sizes if isinstance(size, int)) > _MANY_ENTRIES
    found = stoppable_search(
        lambda: make_pair(formulation, arguments), solvers, budget, start, is_long
    )
    advice = "" if is_given else "; try another solver or side, or rescale the data"
    return solution_of(formulation, arguments, found, advice)


def _loaded(
    source: Loadable, data: tuple[Any, ...], arguments: Named, **options: Any
) -> tuple[Formulation, Named, Named]:
    """The formulation, its arguments by name, and those options that are not among them."""
    takes = named_parameters((formulation := load(source)).primal)
    if taken := _OPTIONS & takes.keys():
        raise ModelError(f"{min(taken)} is an option of solve; rename it in {formulation.name}")
    for name in options.keys() & takes.keys():
        value, options[name] = options[name], None
        arguments = arguments if value is None else arguments | {name: value}
    return load(formulation, options["draw"]), named(formulation, data, arguments), options


def _as_point(given: Any, option: str) -> Named | None:
    if isinstance(given, Solution):
        return given.multipliers | given.variables
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{option} must be a Solution, or a dict of variables by name")
    return dict(given) if given else None
