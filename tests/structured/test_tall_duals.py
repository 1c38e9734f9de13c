"""A problem with a variable for each row is solved through its dual, be it a primal or a dual."""

import cvxpy as cp
import numpy as np
import pytest

import convexsv as sv
from convexsv.cvxpy_tree.variables import assign
from convexsv.errors import SolverUnavailableError
from convexsv.solving.conic import ConicSolver
from tests.structured.paper_duals import DECLARED, PRIMALS, C, box_and_norm, one_norm_svm
from tests.structured.tall_models import samples
from tests.structured.test_tall import assert_certified, assert_solved, reference

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.fixture
def no_conic_solve(monkeypatch):
    monkeypatch.delattr(ConicSolver, "prepare")


@pytest.mark.parametrize("dual", PRIMALS)
def test_a_dual_that_is_written_as_the_primal(dual):
    assert_solved(lambda: dual(*samples("plain", 90, 4, 0)))


@pytest.mark.parametrize("dual", DECLARED)
@pytest.mark.parametrize("kind", ["plain", "heavy"])
def test_a_declared_dual_needs_no_conic_solve(dual, kind, no_conic_solve):
    X, y = samples(kind, 1200, 4, 1)
    solution, problem = sv.solve(sv.Formulation("own", DECLARED[dual], dual), X, y), dual(X, y)
    assert_certified(solution, reference(DECLARED[dual](X, y)))
    assert assign(problem, solution.multipliers)
    assert problem.objective.value == pytest.approx(solution.value, rel=1e-6)
    assert all(np.max(c.violation()) < 1e-9 for c in problem.constraints)


def test_the_side_is_reported_and_can_be_chosen():
    X, y = samples("plain", 1000, 3, 0)
    for options in ({}, {"side": "dual"}, {"side": "dual", "solver": "TALL"}):
        solution = sv.solve(box_and_norm, X, y, **options)
        assert (solution.solver, solution.side, solution.notes) == ("TALL", "dual", ())
    with pytest.raises(SolverUnavailableError, match="does not take this model"):
        sv.solve(box_and_norm, X, y, solver="TALL", side="primal")
    with pytest.raises(SolverUnavailableError, match="does not take the dual"):
        sv.solve(one_norm_svm, X, y, solver="TALL", side="dual")


def test_a_bare_problem_gets_the_multipliers_of_its_constraints():
    X, y = samples("plain", 1000, 3, 0)
    ours, plain = box_and_norm(X, y), box_and_norm(X, y)
    assert sv.solve(ours).solver == "TALL"
    reference(plain)
    for own, other in zip(ours.constraints, plain.constraints, strict=True):
        assert own.dual_value == pytest.approx(other.dual_value, abs=1e-5)


def without(number):
    def dual(X, y):
        right = box_and_norm(X, y)
        return cp.Problem(right.objective, np.delete(right.constraints, number).tolist())

    return dual


def only_a_sign(X, y):
    alpha = cp.Variable(len(y), nonneg=True, name="alpha")
    return cp.Problem(cp.Maximize(cp.sum(alpha)), [cp.abs(X.T @ cp.multiply(y, alpha)) <= 1])


def with_a_wide_cap_on_one_row(X, y):
    alpha, caps = cp.Variable(len(y), nonneg=True, name="alpha"), np.full(len(y), C)
    caps[np.argmin(y * X.sum(axis=1))] *= 2
    bound = cp.norm_inf(X.T @ cp.multiply(y, alpha)) <= 1
    return cp.Problem(cp.Maximize(cp.sum(alpha)), [alpha <= caps, y @ alpha == 0, bound])


LAX = [*map(without, range(4)), only_a_sign, with_a_wide_cap_on_one_row]


@pytest.mark.parametrize("dual", LAX)
@pytest.mark.parametrize(("rows", "solver"), [(1000, "TALL"), (60, "CLARABEL")])
def test_a_dual_that_is_too_lax_is_refuted(dual, rows, solver):
    """Each holds the primal's multipliers, and has the right value at them. Some are unbounded."""
    X, y = samples("plain", rows, 3, 0)
    solution = sv.solve(sv.Formulation("own", one_norm_svm, dual), X, y)
    assert (solution.status, solution.solver) == ("inaccurate", solver)
    assert "a feasible point of the dual is better" in solution.reason
    assert solution.value == pytest.approx(reference(one_norm_svm(X, y)), rel=1e-6)


@pytest.mark.parametrize("solver", ["auto", "BOXQP"])
@pytest.mark.parametrize(("radius", "status"), [(1.0, "optimal"), (2.0, "inaccurate")])
def test_the_dual_of_a_box_qp_is_solved_too(solver, radius, status):
    def primal(X):
        x = cp.Variable(X.shape[1], name="x")
        bounds = [(x <= 0.01).set_label("above"), (x >= -0.01).set_label("below")]
        return cp.Problem(cp.Minimize(cp.sum_squares(x - X[0]) / 2), bounds)

    def dual(X):
        above, below = (cp.Variable(X.shape[1], name=name) for name in ("above", "below"))
        gain = X[0] @ (above - below) - cp.sum_squares(above - below) / 2
        floor = cp.min(cp.hstack([above, below])) >= 1 - radius
        return cp.Problem(cp.Maximize(gain - 0.01 * cp.sum(above + below)), [floor])

    solution = sv.solve(sv.Formulation("own", primal, dual), [[1.0, -2.0, 3.0]], solver=solver)
    assert (solution.solver, solution.status) == ("BOXQP", status)


def test_known_multipliers_leave_a_right_dual_two_steps():
    solution = sv.solve(
        sv.Formulation("own", one_norm_svm, box_and_norm), *samples("plain", 2000, 4, 0)
    )
    of_primal, of_dual = (claim.iterations for claim in solution.claims)
    assert of_dual == 2 < of_primal


def test_shares_far_under_rounding_stay_feasible(no_conic_solve):
    random, plan = np.random.default_rng(0), cp.Variable((300, 10), name="plan")
    supply, demand = (random.dirichlet(np.ones(size)) for size in plan.shape)
    cost = cp.sum(cp.multiply(random.uniform(0, 2, plan.shape), plan) - 0.02 * cp.entr(plan))
    marginals = [cp.sum(plan, axis=1) == supply, cp.sum(plan, axis=0) == demand]
    assert sv.solve(cp.Problem(cp.Minimize(cost), marginals)).status == "optimal"
    assert plan.value.min() >= 0


def test_a_note_says_that_a_large_dual_went_to_clarabel():
    def dual(X, y):
        right = box_and_norm(X, y)
        idle = cp.norm(*right.variables(), 4) <= 99
        return cp.Problem(right.objective, [*right.constraints, idle])

    solution = sv.solve(sv.Formulation("own", one_norm_svm, dual), *samples("plain", 1000, 3, 0))
    assert solution.status == "optimal"
    assert solution.notes == ("TALL does not take the declared dual, so that went to CLARABEL",)


def test_the_box_around_an_unbounded_dual_is_in_the_conditioned_units():
    def primal(X, y, C=1.0):
        w = cp.Variable(X.shape[1], name="w")
        return cp.Problem(cp.Minimize(C * cp.sum(cp.pos(1 - cp.multiply(y, 1e3 * X @ w)))))

    def uncapped(X, y, C=1.0):
        alpha = cp.Variable(len(y), nonneg=True, name="alpha")
        return cp.Problem(cp.Maximize(cp.sum(alpha)), [X.T @ cp.multiply(y, alpha) == 0])

    def condition(X, y, C):
        return sv.Conditioned({"X": X, "y": y, "C": 1.0}, scale=C, multiplier_scale=C)

    model = sv.Formulation("own", primal, uncapped, condition=condition)
    assert "the dual is wrong" in sv.solve(model, *samples("plain", 60, 3, 0), C=1e-4).reason


def test_a_degenerate_design_is_certified_to_the_digits_that_clarabel_has(no_conic_solve):
    V, weights = samples("heavy", 1500, 10, 0)[0], cp.Variable(1500, nonneg=True)
    V = V / V.std(axis=0)
    information = V.T @ cp.diag(weights) @ V
    problem = cp.Problem(cp.Maximize(cp.lambda_min(information)), [cp.sum(weights) == 1])
    solution = sv.solve(problem)
    assert (solution.status, solution.claims[-1].iterations < 30) == ("optimal", True)
