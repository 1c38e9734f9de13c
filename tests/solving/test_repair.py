import cvxpy as cp
import numpy as np
import pytest
from cvxpy.constraints.second_order import RSOC

from convexsv.certificates.repair import repair
from convexsv.cvxpy_tree import conic

rng = np.random.default_rng(0)
A, target, square = rng.normal(size=(40, 12)), 3 * rng.normal(size=12), rng.normal(size=(4, 4))


def nearest(constrain, **attributes):
    x = cp.Variable(12, **attributes)
    return cp.Problem(cp.Minimize(cp.sum_squares(x - target)), constrain(x))


def nearest_matrix(constrain, **attributes):
    S = cp.Variable((4, 4), **attributes)
    return cp.Problem(cp.Minimize(cp.sum_squares(S - square)), constrain(S))


def entropy():
    p = cp.Variable(12)
    return cp.Problem(cp.Minimize(30 * target @ p - cp.sum(cp.entr(p))), [cp.sum(p) == 1])


PROBLEMS = {
    "box and sum": lambda: nearest(lambda x: [x >= 0, x <= 0.3, cp.sum(x) == 1]),
    "a single point": lambda: nearest(lambda x: [x >= 0, x <= 1 / 12, cp.sum(x) == 1]),
    "attributes": lambda: nearest(lambda x: [cp.sum(x) == 1], bounds=[0, 0.3]),
    "polytope": lambda: nearest(lambda x: [A @ x <= 1]),
    "largest entry": lambda: nearest(lambda x: [cp.norm_inf(A @ x) <= 1]),
    "1-norm": lambda: nearest(lambda x: [cp.norm1(x) <= 1]),
    "balls": lambda: nearest(lambda x: [cp.sum_squares(A - x[None, :], axis=1) <= 40]),
    "second order": lambda: nearest(lambda x: [cp.SOC(x[0], x[1:])]),
    "rotated": lambda: nearest(lambda x: [RSOC(x[0], x[1], x[2:])]),
    "exponential": lambda: nearest(lambda x: [cp.ExpCone(x[:4], x[4:8] + 9, x[8:] + 5)]),
    "power": lambda: nearest(lambda x: [cp.PowCone3D(x[0] + 2, x[1] + 2, x[6] + 20, 0.3)]),
    "semidefinite": lambda: nearest_matrix(lambda S: [cp.trace(S) == 1], PSD=True),
    "symmetric part": lambda: nearest_matrix(lambda S: [S >> 0]),
    "diagonal": lambda: nearest_matrix(lambda S: [cp.sum(S) == 1], diag=True),
    "spectral norm": lambda: nearest_matrix(lambda S: [cp.sigma_max(S) <= 0.5]),
    "domain": entropy,
}


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("seed", range(3))
def test_a_repaired_point_is_feasible_so_its_value_is_a_bound(name, seed):
    problem = PROBLEMS[name]()
    optimum = conic.run(problem).value
    for variable in problem.variables():
        noise = 1e-6 * np.random.default_rng(seed).normal(size=variable.shape)
        variable.save_value(np.asarray(variable.value + noise))
    found = repair(problem)
    assert found.residual <= 1e-13
    assert optimum - 1e-8 * abs(optimum) <= found.value <= optimum + 1e-4 * abs(optimum)
    # CVXPY measures the distance to these cones with a solver, to that solver's accuracy.
    if name not in ("exponential", "power"):
        assert all(np.max(constraint.violation()) <= 1e-13 for constraint in problem.constraints)


def test_a_point_that_cannot_be_made_feasible_gives_no_bound():
    problem = nearest(lambda x: [x >= 0, x <= 0.1, cp.sum(x) == 1.2 + 1e-9])
    problem.variables()[0].value = np.full(12, 0.1)
    assert repair(problem) is None


def test_cancellation_in_the_objective_counts_as_rounding():
    x, z = cp.Variable(value=1e12), cp.Variable(value=1e12 - 1)
    assert repair(cp.Problem(cp.Minimize(x - z))).rounding > 1e-5


@pytest.mark.parametrize("spelt", [lambda n: 3 * n, lambda n: n / (1 / 3), lambda n: 4 * n - 1])
def test_a_scaled_maximum_is_repaired_on_all_its_facets_at_once(spelt):
    x = cp.Variable(200, value=1 + 1e-3 * np.random.default_rng(0).random(200))
    problem = cp.Problem(cp.Maximize(cp.sum(x)), [spelt(cp.norm_inf(x)) <= 3])
    assert repair(problem, rounds=2).value == pytest.approx(200, rel=2e-3)
    assert x.value.max() <= 1 + 1e-12
