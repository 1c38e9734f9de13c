"""The call into a solver's own code, which Ctrl-C and a deadline must be able to stop."""

import time
from functools import partial
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

from convexsv.backends.stopping import Overdue, Watch, in_process, stoppable, watch
from convexsv.backends.threads import quietly
from convexsv.backends.worker import WorkerError
from convexsv.cvxpy_tree.clarabel_input import clarabel_solver
from convexsv.cvxpy_tree.size import LONG_BYTES
from convexsv.cvxpy_tree.solvers import DIALECTS, Options, dialect, options_for, raise_if_refused
from convexsv.errors import SolverUnavailableError

# After the deadline a solver has this long to hand back its last point.
_GRACE_SECONDS = 0.4
# With this many steps to order its matrix, Clarabel's set-up holds Python's lock for a second.
_SLOW_ORDERING = 2e8
_MANY_CONES = 100

# CVXPY's `Solution`, and the solver's own primal and dual residual.
Answer: TypeAlias = tuple[Any, tuple[float | None, float | None]]


def call_solver(
    interface: Any,
    data: dict[str, Any],
    key: Any,
    accuracy: float,
    own: Options,
    size: float,
    deadline: float,
) -> Answer | None:
    """None if the solver broke down, or the time ran out first.

    `own` are options over those for the accuracy, and `size` is the problem's `conic_bytes`.
    """
    name, call = interface.name(), partial(_answer, interface, data, key, accuracy, own, deadline)
    # A child's output is lost, and an unknown solver's options may be objects that cannot be sent.
    is_local = name not in DIALECTS or {"verbose", "write_model_file"} & own.keys()
    is_slow = name == cp.CLARABEL and size > LONG_BYTES and _is_slow_to_order(data)
    if (size > dialect(name).most_in_thread or is_slow) and not is_local:
        arrays = {part: value for part, value in data.items() if part != cp.settings.PARAM_PROB}
        call = partial(in_process, _answer, interface, arrays, key, accuracy, own, deadline)
    try:
        return stoppable(call, deadline + _GRACE_SECONDS) if size > LONG_BYTES else call()
    except Overdue:
        return None
    except WorkerError as error:
        raise SolverUnavailableError(f"{name} did not finish: {error}") from error


def _is_slow_to_order(data: dict[str, Any]) -> bool:
    """Over many second-order cones, a minimum-degree ordering is quadratic in each column's length.

    Columns that it finds dense are set aside, and cost nothing.
    """
    if len(data["dims"].soc) < _MANY_CONES:
        return False
    lengths = np.diff(sp.csc_array(data["A"]).indptr).astype(float)
    is_sparse = lengths <= 15 * np.sqrt(sum(data["A"].shape))
    return bool(np.sum(lengths[is_sparse] ** 2) > _SLOW_ORDERING)


def _answer(
    interface: Any, data: dict[str, Any], key: Any, accuracy: float, own: Options, deadline: float
) -> Answer | None:
    name, watched = interface.name(), watch.get()
    # Only now, since a child takes a while to start.
    settings = options_for(name, accuracy, max(deadline - time.monotonic(), 1e-3), own)
    with quietly():
        try:
            if name == cp.CLARABEL:
                answer = _clarabel(interface, data, settings, watched)
            else:
                answer = interface.solve_via_data(data, False, False, settings, {})
            if dialect(name).was_interrupted(answer):
                raise KeyboardInterrupt
            solution = interface.invert(answer, key)
        except (KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # a panic in Clarabel is not an Exception
            raise_if_refused(name, error, own)
            return None
    solution.attr.pop(cp.settings.EXTRA_STATS, None)  # the solver's own objects
    try:
        return solution, dialect(name).residuals(answer)
    except (AttributeError, KeyError):  # another version of the solver
        return solution, (None, None)


def _clarabel(
    interface: Any, data: dict[str, Any], settings: Options, watched: Watch | None
) -> Any:
    """As CVXPY calls it, but a run that has been left ends at its next iteration."""
    P = sp.triu(data["P"], format="csc") if "P" in data else sp.csc_array(2 * data["c"].shape)
    cones, parsed = dims_to_solver_cones(data["dims"]), interface.parse_solver_opts(False, settings)
    solver = clarabel_solver(P, data["c"], data["A"], data["b"], cones, parsed)
    if watched:
        # It runs no Python code, in which the thread's interruption would be raised and swallowed.
        solver.set_termination_callback(partial(getattr, watched, "is_left"))
    return solver.solve()
