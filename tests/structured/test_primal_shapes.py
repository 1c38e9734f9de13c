"""BOXQP and LOGDET on a user's primal."""

import cvxpy as cp
import numpy as np
import pytest

import convexsv as sv
from tests.structured.primal_shapes import MODELS, kernel_svm, linear_svm, random_box_qp
from tests.structured.support import two_classes

X, y = two_classes(120, 4)


@pytest.mark.parametrize("primal", MODELS)
def test_the_value_is_that_of_cvxpy(primal):
    solution = sv.solve(primal, X, y)
    assert solution.solver in ("BOXQP", "LOGDET")
    assert (solution.side, solution.status) == ("primal", "optimal")
    assert solution.value == pytest.approx(primal(X, y).solve(cp.CLARABEL), rel=1e-6)


@pytest.mark.parametrize("primal", MODELS)
def test_the_multipliers_are_optimal_in_the_derived_dual(primal):
    solution = sv.solve(primal, X, y)
    both = solution.variables | solution.multipliers
    assert sv.certify(primal, X, y, point=both).status == "optimal"


def test_a_bare_problem_gets_the_multipliers_of_cvxpy():
    ours, theirs = kernel_svm(X, y), kernel_svm(X, y)
    assert sv.solve(ours).solver == "BOXQP"
    theirs.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    for found, expected in zip(ours.constraints, theirs.constraints, strict=True):
        assert found.dual_value == pytest.approx(expected.dual_value, abs=1e-5)


def test_a_start_at_the_optimum_saves_steps():
    cold = sv.solve(linear_svm, X, y, solver="BOXQP", side="primal")
    warm = sv.solve(linear_svm, X, y, solver="BOXQP", side="primal", start=cold)
    assert warm.status == "optimal"
    assert warm.claims[0].iterations < cold.claims[0].iterations


def test_a_banded_quad_form_goes_to_the_sparse_solver():
    x, D = cp.Variable(600, bounds=[0, 1]), np.diff(np.eye(600), axis=0)
    cost = cp.quad_form(x, cp.psd_wrap(D.T @ D)) - np.sin(np.arange(600) / 9) @ x
    solution = sv.solve(cp.Problem(cp.Minimize(cost)))
    assert (solution.solver, solution.status) == ("CLARABEL", "optimal")


# On 425, BOXQP ends far out along a ray.
@pytest.mark.parametrize("seed", [*range(40), 425])
def test_random_problems_agree_with_the_conic_solver(seed):
    ours = sv.solve(random_box_qp(seed))
    conic = sv.solve(random_box_qp(seed), solver="CLARABEL")
    assert ours.status == conic.status
    assert ours.certificate.lower <= conic.certificate.upper
    assert conic.certificate.lower <= ours.certificate.upper
