"""Ways in which two bounds could meet at a wrong value."""

from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize

import convexsv as sv
from convexsv.catalogue import svm

y = np.tile([-1.0, 1.0], 10)
X = np.random.default_rng(0).normal(size=(20, 3)) + (y[:, None] > 0)


@pytest.mark.parametrize("distance", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("spread", [1.0, 1e-3])
@pytest.mark.parametrize(
    ("name", "setting", "enclosed"),
    [
        ("nsvdd", {"C": 20}, [1]),
        ("nsvdd-weighted", {}, [1]),
        ("thsvm-1", {"nu": 0}, [1]),
        ("two-sphere-svdd", {}, [1, -1]),
    ],
)
def test_a_far_class_does_not_set_the_scale(name, setting, enclosed, spread, distance):
    far = spread * (X + distance * (y[:, None] < 0))
    expected = sum(sv.solve("svdd", far[y == label], C=10).value for label in enclosed)
    solution = sv.solve(name, far, y, **setting)
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(expected, rel=2e-6, abs=0)


def test_a_solvers_word_does_not_confirm_a_wrong_dual():
    """HiGHS calls a wrong point of this primal optimal, and the dual is that of b = 0."""

    def primal(X, y):
        w, b = cp.Variable(2, name="w"), cp.Variable(name="b")
        hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + hinge))

    def dual(X, y):
        problem = svm.dual(X, y)
        return cp.Problem(problem.objective, problem.constraints[:2])

    wrong = sv.Formulation(
        "f", primal, dual, lambda X, y, alpha: svm.recover(X, y, alpha) | {"b": 0}
    )
    points = np.array([[1, 2], [2, -1], [-1, -1], [-2, 1.5]]) + 3
    assert sv.solve(wrong, points, [1, 1, -1, -1], solver="HIGHS").status == "inaccurate"


@pytest.mark.parametrize("k", [1.0, 1e-9])
def test_an_objective_that_falls_slowly_has_no_lower_bound(k):
    solution = sv.solve(lambda: cp.Problem(cp.Minimize(1 - k * cp.log(cp.Variable()))))
    assert solution.status != "optimal"
    assert solution.certificate.lower == -np.inf


@pytest.mark.parametrize("seed", range(28, 33))
def test_a_determinant_that_is_all_rounding_bounds_nothing(seed):
    patch = np.random.default_rng(seed).normal(size=(12, 2)) * 1e-3 + 1e6
    raw = sv.solve("elpdd", patch, condition=False, time_limit=1).certificate
    assert raw.lower - 100 * raw.rounding <= sv.solve("elpdd", patch).value + 1e-6


def test_a_users_complete_cannot_return_an_infeasible_point():
    faulty = sv.Formulation("f", svm.primal, complete=lambda w, y: {"w": w / 2, "xi": 0 * y})
    point = sv.solve(faulty, X, y).variables
    assert np.all(y * (X @ point["w"] + point["b"]) >= 1 - point["xi"] - 1e-12)


def test_with_a_huge_price_the_point_attains_the_value_in_exact_arithmetic():
    apart = X + 2 * y[:, None] + 1e6
    solution = sv.solve("svm", apart, y, C=1e8)
    exact = np.vectorize(Fraction, otypes=[object])
    margins = exact(y) * (
        exact(apart) @ exact(solution.variables["w"]) + Fraction(solution.variables["b"])
    )
    assert solution.status == "optimal"
    assert min(margins) >= 1


@pytest.mark.parametrize("name", ["svm", "twsvm-1", "nsvdd"])
def test_an_entry_whose_dual_is_replaced_is_no_longer_trusted(name):
    entry = sv.load(name)
    wrong = replace(entry, dual=lambda X, y, C: entry.dual(X, y, C / 2))
    assert sv.solve(wrong, X, y, C=3).status == "inaccurate"


def test_a_matrix_that_is_only_declared_semidefinite_is_refused():
    def primal():
        x = cp.Variable(3, bounds=[-1, 1])
        return cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(np.diag([1.0, 1.0, -1.0])))))

    with pytest.raises(sv.InputError, match="eigenvalue -1"):
        sv.solve(primal)


def test_a_function_that_only_a_solver_can_evaluate_is_refused():
    def primal():
        x, t = cp.Variable(), cp.Variable()
        inner = cp.Problem(cp.Minimize(t), [t >= x, t >= -x])
        return cp.Problem(cp.Minimize(partial_optimize(inner, [t], solver="CLARABEL")), [x >= 2])

    with pytest.raises(sv.InputError, match="partial_optimize cannot be certified"):
        sv.solve(primal)


def test_an_indicator_is_refused():
    def primal():
        x = cp.Variable()
        return cp.Problem(cp.Minimize(cp.square(x) + cp.transforms.indicator([x >= 2])))

    with pytest.raises(sv.InputError, match="indicator cannot be certified"):
        sv.solve(primal)


@pytest.mark.parametrize(("approx", "status"), [(True, "inaccurate"), (False, "optimal")])
def test_a_rounded_exponent_is_named(approx, status):
    def primal(X):
        misfit = cp.abs(X @ cp.Variable(3) - 100 * np.arange(20))
        return cp.Problem(cp.Minimize(cp.sum(cp.power(misfit, 1.2345, approx=approx))))

    solution = sv.solve(primal, X)
    assert solution.status == status
    assert not approx or "approx=False" in solution.reason


def test_a_hyperparameter_cannot_be_mistaken_for_an_option():
    with pytest.raises(sv.InputError, match="tol is an option of solve"):
        sv.solve(lambda X, y, tol=0.5: svm.primal(X, y, tol), X, y, tol=2.0)


@pytest.mark.parametrize("cost", [cp.square, lambda y: 1 + 0 * y, lambda y: 1 + cp.exp(-y)])
def test_a_constraint_is_not_met_by_underflow(cost):
    y = cp.Variable()
    assert sv.solve(cp.Problem(cp.Minimize(cost(y)), [cp.exp(-y) <= 0])).status != "optimal"


def test_an_optimum_that_rests_on_digits_that_a_matrix_lacks_is_not_optimal():
    random = np.random.default_rng(0)
    Z, q, a = random.normal(size=(30, 3)), random.normal(size=30), cp.Variable(30)
    K = np.vectorize(lambda entry: float(f"{entry:.6g}"))(Z @ Z.T)

    def solved(bound):
        return sv.solve(cp.Problem(cp.Minimize(cp.quad_form(a, K) + q @ a), [cp.abs(a) <= bound]))

    assert solved(1).status == "optimal"
    assert solved(1e6).status == "inaccurate"
    assert "full precision" in solved(1e6).reason


@pytest.mark.parametrize("cap", [0.5, 2])
def test_the_rounding_of_a_wrong_dual_does_not_make_the_optimum_zero(cap):
    def primal(X, y):
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        hinges = cp.pos(1 - cp.multiply(y, X @ w + b))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(hinges)))

    def dual(X, y):
        a, Z = cp.Variable(len(y), name="a"), X * y[:, None]
        gain = cp.sum(a) - cp.quad_form(a, cp.psd_wrap(Z @ Z.T)) / 2
        return cp.Problem(cp.Maximize(gain), [a >= 0, a <= cap, y @ a == 0])

    y = np.tile([1.0, -1.0], 40)
    X = (np.random.default_rng(0).normal(size=(80, 4)) + 0.3 * y[:, None]) * [1, 3e4, 1e9, 1e9]
    assert sv.solve(sv.Formulation("svm", primal, dual), X, y).status == "inaccurate"
