"""Equalities that are not plain sums over separate groups, by the method of multipliers."""

from dataclasses import replace

import numpy as np

from convexsv.solving.budget import Budget
from convexsv.solving.structured.kernel import decomposition
from convexsv.solving.structured.kernel.problem import Certified, KernelQP, certificate
from convexsv.solving.structured.kernel.smo import LOOSE
from convexsv.solving.structured.linalg import least_squares
from convexsv.solving.structured.polytope import Polytope

_MOST_ROUNDS = 40


def solve(
    qp: KernelQP, space: decomposition.Workspace, tol: float, budget: Budget, exact: bool = False
) -> Certified:
    """Any kernel box QP."""
    qp = qp.on(space.gram)
    method = _by_multipliers if qp.group is None else decomposition.solve
    found = method(qp, space, tol, budget, exact)
    if border := qp.border:
        x = found.x[border.entries]
        return replace(found, c=found.c + x @ border.D, Kc=found.Kc + x @ border.DK)
    return found


def _by_multipliers(
    qp: KernelQP, space: decomposition.Workspace, tol: float, budget: Budget, exact: bool
) -> Certified:
    polytope, size = qp.feasible, len(qp.q)
    U, singular, Vt = np.linalg.svd(polytope.A, full_matrices=False)
    rank = np.count_nonzero(singular > 1e-13 * singular[0])
    A, b = (
        U[:, :rank],
        Vt[:rank] @ polytope.b / singular[:rank],
    )  # the same, with orthonormal columns
    box = Polytope(polytope.lower, polytope.upper, np.zeros((size, 0)), np.zeros(0))
    # At first the penalty adds about as much to the diagonal as is there already.
    rho = size * (space.gram.diagonal.mean() + qp.curvatures.mean()) or 1.0
    nu, before = np.zeros(rank), np.inf
    most = 1e6 * rho
    for _ in range(_MOST_ROUNDS):
        Z = np.sqrt(rho) * A if qp.Z is None else np.hstack([qp.Z, np.sqrt(rho) * A])
        q, loose = qp.q + A @ (rho * b - nu), np.full(size, LOOSE)
        penalised = replace(qp, Z=Z, q=q, feasible=box, group=loose)
        x = decomposition.solve(penalised, space, 1e-11, budget).x
        residual = float(np.linalg.norm(x @ A - b))
        nu = nu + rho * (x @ A - b)
        size_of_x = np.linalg.norm(x)
        is_stuck = before / 2 < residual <= 1e-9 * size_of_x  # at what rounding allows
        if residual <= 1e-13 * size_of_x or is_stuck or budget.timed_out:
            break
        rho, before = min(rho * (4 if residual > before / 10 else 1), most), residual
    return certificate(
        qp, space.gram, polytope.restore(x), exact, least_squares(polytope.A, A @ nu)
    )
