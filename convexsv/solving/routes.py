"""From the names of a solver and a side to the solvers that are tried, in order."""

from convexsv.certificates.pair import SIDES, Pair, Side
from convexsv.cvxpy_tree.solvers import Options, known_solver, require
from convexsv.errors import InputError, suggestion
from convexsv.solving.conic import DEFAULT_SOLVER, ConicSolver
from convexsv.solving.solver import Solver
from convexsv.solving.structured.solver import STRUCTURED_SOLVERS, StructuredSolver
from convexsv.solving.structured.tall.primal import TALL
from convexsv.solving.structured.tall.solver import TallSolver

OWN_SOLVERS = (*STRUCTURED_SOLVERS, TALL)  # those that are not CVXPY's


def checked_route(solver: str, side: str) -> str:
    """The solver's proper name, once it is known to be available."""
    if side not in (choices := ("auto", *SIDES)):
        raise InputError(f"there is no side {side!r}; {suggestion(str(side), choices)}")
    solver = known_solver(solver, also=("auto", *OWN_SOLVERS))
    if solver not in ("auto", *OWN_SOLVERS):
        require(solver)
    return solver


def routes(
    pair: Pair,
    solver: str = "auto",
    side: str = "auto",
    options: Options | None = None,
    condition: bool = True,
) -> list[Solver]:
    only = None if solver == "auto" else solver
    shapes: list[Solver] = [StructuredSolver(only, s) for s in SIDES[::-1] if side in ("auto", s)]
    if solver in STRUCTURED_SOLVERS:
        return shapes
    tall = TallSolver(solver == TALL, tuple(s for s in SIDES if side in ("auto", s)))
    if solver == TALL:
        return [tall]
    # A proved dual comes with rules that make a good primal point of its solution.
    sides: tuple[Side, ...] = SIDES[::-1] if pair.is_proved else SIDES
    conic: list[Solver] = [
        ConicSolver(only or DEFAULT_SOLVER, chosen, options or {}, condition)
        for chosen in sides
        if side in ("auto", chosen)
    ]
    return conic if only else [*shapes, tall, *conic]
