"""The conic solvers: which can run here, and how each spells accuracy and time."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp

from convexsv.errors import InputError, SolverUnavailableError, suggestion

Options = dict[str, Any]

SOLVER_NAMES: tuple[str, ...] = tuple(cp.settings.SOLVERS)


@dataclass(frozen=True)
class Dialect:
    accuracy: Callable[[float], Options] = lambda _: {}
    time_limit: Callable[[float], Options] = lambda _: {}
    # The accuracies to ask for in turn: a fraction of the user's tolerance, and the least.
    ladder: tuple[tuple[float, float], ...] = ((1.0, 0.0),)
    # Options to try last, each at the first accuracy.
    variations: tuple[Options, ...] = ()
    # The primal and the dual residual that the solver reports, from its raw answer.
    residuals: Callable[[Any], tuple[float | None, float | None]] = lambda _: (None, None)
    # For a run on a problem that may have no optimum, where Clarabel would go on to overflow.
    impatient: Options = field(default_factory=dict)
    # Some solvers catch Ctrl-C, and return it as a status.
    was_interrupted: Callable[[Any], bool] = lambda _: False
    # A problem of more `conic_bytes` is solved in a process. In a thread its set-up would hold
    # Python's lock for too long, or a run that has been left would go on for many seconds.
    most_in_thread: float = 3e8

    def accuracies(self, tol: float) -> list[float]:
        return [max(fraction * tol, least) for fraction, least in self.ladder]


def _keys(*names: str, **fixed: Any) -> Callable[[float], Options]:
    return lambda value: dict.fromkeys(names, value) | fixed


def _mosek(*names: str, **fixed: Any) -> Callable[[float], Options]:
    return lambda value: {"mosek_params": {f"MSK_DPAR_{name}": value for name in names}} | fixed


# Five more digits cost an interior-point method only an iteration or two.
_INTERIOR_POINT = ((1e-5, 1e-11), (1e-7, 1e-14), (1e-2, 1e-9))
_FIRST_ORDER = ((1e-1, 1e-10), (1e-3, 1e-12), (1e-6, 1e-14))

DIALECTS = {
    "CLARABEL": Dialect(
        _keys("tol_gap_abs", "tol_gap_rel", "tol_feas", accept_unknown=True),
        _keys("time_limit"),
        _INTERIOR_POINT,
        (
            {"max_step_fraction": 0.8},
            {"equilibrate_enable": False, "static_regularization_constant": 1e-12},
        ),
        lambda answer: (answer.r_prim, answer.r_dual),
        impatient={"max_iter": 80},
    ),
    "MOSEK": Dialect(
        _mosek(
            *(
                f"INTPNT_{kind}TOL_{measure}"
                for kind in ("CO_", "")  # with cones, and for linear programmes
                for measure in ("PFEAS", "DFEAS", "REL_GAP")
            ),
            accept_unknown=True,
        ),
        _mosek("OPTIMIZER_MAX_TIME"),
        _INTERIOR_POINT,
    ),
    "ECOS": Dialect(_keys("abstol", "reltol", "feastol"), ladder=_INTERIOR_POINT),
    "PIQP": Dialect(
        _keys("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"),
        ladder=_INTERIOR_POINT,
        residuals=lambda answer: (answer.info.primal_res, answer.info.dual_res),
    ),
    "SCS": Dialect(
        _keys("eps_abs", "eps_rel"),
        _keys("time_limit_secs"),
        _FIRST_ORDER,
        residuals=lambda answer: (answer["info"]["res_pri"], answer["info"]["res_dual"]),
        was_interrupted=lambda answer: "interrupted" in answer["info"]["status"],
    ),
    "OSQP": Dialect(
        _keys("eps_abs", "eps_rel", max_iter=100_000),
        _keys("time_limit"),
        _FIRST_ORDER,
        residuals=lambda answer: (answer.info.prim_res, answer.info.dual_res),
        was_interrupted=lambda answer: "interrupted" in answer.info.status,
    ),
    "HIGHS": Dialect(
        _keys("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        _keys("time_limit"),
        ((1e-1, 1e-9), (1e-4, 1e-10)),
        residuals=lambda answer: (
            answer["info"].max_primal_infeasibility,
            answer["info"].max_dual_infeasibility,
        ),
        most_in_thread=2e7,  # the simplex method may be slow on a small problem too
    ),
}


def dialect(solver: str) -> Dialect:
    """Any other solver runs once, at its own defaults."""
    return DIALECTS.get(solver, Dialect())


def options_for(solver: str, accuracy: float, seconds: float, extra: Options) -> Options:
    parts = [dialect(solver).accuracy(accuracy)]
    if solver == "MOSEK" and "eps" in extra:  # CVXPY applies it only to what is not set by name
        del parts[0]["mosek_params"]
    if math.isfinite(seconds):
        parts.append(dialect(solver).time_limit(seconds))
    merged: Options = {}
    for part in (*parts, extra):
        for key, value in part.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return merged


def known_solver(name: str, also: Iterable[str] = ()) -> str:
    """The solver's name in capitals. It need not be installed."""
    choices = [*also, *SOLVER_NAMES]
    for choice in choices:
        if choice.upper() == str(name).upper():
            return str(choice)
    raise InputError(f"there is no solver {name!r}; {suggestion(str(name), choices)}")


@functools.cache
def require(solver: str) -> None:
    """Raise unless the solver is installed and, if it needs one, has a licence."""
    if solver not in cp.reductions.solvers.defines.INSTALLED_SOLVERS:
        hint = "install the `mosek` extra" if solver == "MOSEK" else "see CVXPY's install guide"
        raise SolverUnavailableError(f"{solver} is not installed; {hint}")
    if solver == "MOSEK":
        import mosek

        try:
            with mosek.Env() as environment:
                environment.checkoutlicense(mosek.feature.pts)
        except mosek.Error as error:
            raise _without_licence(error) from error


def raise_if_refused(solver: str, error: BaseException, options: Options) -> None:
    """Raise if what a solver raised is about its licence or its options, and not the problem."""
    causes = [error, error.__context__]  # CVXPY wraps some of them
    code = str(getattr(error, "errno", "")) if solver == "MOSEK" else ""
    if any(word in code for word in ("license", "flexlm")):
        raise _without_licence(error) from error
    is_invalid = any(isinstance(cause, (TypeError, ValueError, AttributeError)) for cause in causes)
    if options and (is_invalid or "param" in code or type(causes[1]).__name__ == "OSQPException"):
        raise InputError(f"{solver} refused its options: {error}") from error


def _without_licence(error: Any) -> SolverUnavailableError:
    code = str(error.errno)
    if any(word in code for word in ("license_max", "server", "connect", "allocate")):
        return SolverUnavailableError(f"MOSEK's licence server is busy or out of reach: {error}")
    if "feature" in code:
        return SolverUnavailableError(
            f"MOSEK's licence lacks a feature (cones need PTON, besides PTS): {error}"
        )
    return SolverUnavailableError(
        "MOSEK has no valid licence: get one (free for academics) at "
        "https://www.mosek.com/products/academic-licenses and save it as ~/mosek/mosek.lic"
    )
