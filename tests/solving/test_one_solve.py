"""One conic solve gives the derived dual's variables too, whichever atoms the model has."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import assume, given, settings

import convexsv as sv
from convexsv.cvxpy_tree import conic
from convexsv.cvxpy_tree.evaluation import value_or_nan
from convexsv.cvxpy_tree.requirements import requirements
from convexsv.cvxpy_tree.rolling import rolled
from convexsv.cvxpy_tree.variables import assign
from tests.duality.test_atoms import NONLINEAR, as_convex, variable_and_target, weights
from tests.duality.test_random_problems import problems

pytestmark = pytest.mark.filterwarnings("ignore")

# `solve` refuses the first two, and CVXPY solves an approximation in place of the others.
UNCERTIFIED = ("partial minimum", "perspective", "power 2.718", "quantum_rel_entr", "loggamma")


def in_the_objective(x, target, image):
    cost = cp.sum_squares(x - target) + cp.sum(cp.multiply(weights(image.shape), image))
    return cp.Problem(cp.Maximize(-cost))


def in_a_constraint(x, target, image):
    slack = cp.Variable(image.shape, name="slack")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - target) + cp.sum(slack) / 3), [image <= slack])


def in_both(x, target, image):
    slack = cp.Variable(name="slack")
    cost = cp.sum_squares(x - target) + cp.sum(image) / 5 + slack / 7
    return cp.Problem(cp.Minimize(cost), [image <= slack])


def assert_optimal_in_the_dual(problem, solution):
    dual = sv.dualize(problem)
    assert solution.status == "optimal" and assign(dual, solution.multipliers)
    assert dual.objective.value == pytest.approx(solution.value, rel=2e-6, abs=1e-6)
    # CVXPY's own `violation` of an exponential cone calls a solver.
    for each in requirements(dual):
        g = value_or_nan(each.g)
        excess = {"<=": lambda g: g, "==": abs, "<<": lambda g: np.linalg.eigvalsh(g + g.mT)}
        assert np.max(excess[each.relation](g)) < 1e-6


@pytest.mark.parametrize("place", [in_the_objective, in_a_constraint, in_both])
@pytest.mark.parametrize("name", [name for name in NONLINEAR if not name.startswith(UNCERTIFIED)])
def test_the_multipliers_solve_the_derived_dual(name, place):
    shape, atom = NONLINEAR[name]
    x, target = variable_and_target(shape)
    problem = place(x, target, as_convex(atom(x)))
    assert_optimal_in_the_dual(problem, sv.solve(problem, solver="CLARABEL"))


@settings(max_examples=4 * settings().max_examples)
@given(problems())
def test_so_they_do_for_nested_and_shared_atoms(problem):
    problem = rolled(problem)  # as `solve` does, which renames the multipliers of a loop
    solution = sv.solve(problem, solver="CLARABEL")
    assume(solution.status == "optimal")
    assert_optimal_in_the_dual(problem, solution)


def test_another_solver_gets_them_through_an_affine_atom_that_compiles_to_variables():
    x = cp.Variable(4, name="x")
    cost = cp.sum_squares(x - np.array([1, -2, 0.5, 0.1])) + cp.norm1(cp.cumsum(x))
    problem = cp.Problem(cp.Minimize(cost))
    assert_optimal_in_the_dual(problem, sv.solve(problem, solver="SCS"))


def geometric_programme(A):
    x = cp.Variable(A.shape[1], name="x")
    return cp.Problem(cp.Minimize(cp.log_sum_exp(A @ x)), [cp.log_sum_exp(x - 2) <= -1])


def e_optimal_design(A):
    share = cp.Variable(len(A), name="share")
    least = cp.lambda_min(A.T @ cp.diag(share) @ A)
    return cp.Problem(cp.Maximize(least), [share >= 0, cp.sum(share) == 1])


def denoising(A):
    x = cp.Variable(len(A), name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - A[:, 0]) + cp.tv(x)))


@pytest.mark.parametrize("model", [geometric_programme, e_optimal_design, denoising])
def test_an_atom_with_no_gradient_or_no_conjugate_costs_no_second_solve(model):
    A = np.random.default_rng(0).normal(size=(30, 3))
    solution = sv.solve(model, A=A, solver="CLARABEL")
    assert [claim.side for claim in solution.claims] == ["primal"]
    assert_optimal_in_the_dual(model(A), solution)


@pytest.fixture
def runs(monkeypatch):
    """The accuracy asked of each run, those that only serve the certificate included."""
    asked, run = [], conic.run_program

    def counted(program, accuracy, *others):
        asked.append(accuracy)
        return run(program, accuracy, *others)

    monkeypatch.setattr(conic, "run_program", counted)
    return asked


@pytest.mark.parametrize("seed", range(12))
def test_marginals_of_very_different_sizes_cost_no_second_run(seed, runs):
    random = np.random.default_rng(seed)
    supply, demand = 10 ** random.uniform(-7, 0, 150), random.dirichlet(np.ones(5))
    plan = cp.Variable((150, 5), name="plan")
    cost = cp.sum(cp.multiply(random.uniform(0, 2, plan.shape), plan) - cp.entr(plan) / 2)
    marginals = [cp.sum(plan, axis=1) == supply / supply.sum(), cp.sum(plan, axis=0) == demand]
    assert sv.solve(cp.Problem(cp.Minimize(cost), marginals), side="primal").status == "optimal"
    assert len(runs) == 1


def test_many_slack_cones_cost_no_second_run(runs):
    A = np.random.default_rng(0).normal(size=(300, 6))
    B, centre = cp.Variable((6, 6), PSD=True, name="B"), cp.Variable(6, name="centre")
    inside = cp.norm(A @ B, axis=1) + A @ centre <= 1
    solution = sv.solve(cp.Problem(cp.Maximize(cp.log_det(B)), [inside]), solver="CLARABEL")
    assert solution.status == "optimal"
    assert len(runs) == 1


@pytest.mark.parametrize(("m", "accuracy"), [(100, 1e-11), (1200, 1e-8)])
def test_many_exponential_cones_are_first_solved_to_fewer_digits(m, accuracy, runs):
    A = np.random.default_rng(0).normal(size=(m, 3))
    assert sv.solve(geometric_programme, A=A, solver="CLARABEL").status == "optimal"
    assert runs == [pytest.approx(accuracy, rel=1e-9, abs=0)]
