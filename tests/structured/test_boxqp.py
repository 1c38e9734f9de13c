from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

import convexsv
import convexsv as sv
from convexsv.solving.structured.boxqp.newton import step_length
from tests.structured.support import (
    AWKWARD,
    assert_agrees_with_clarabel,
    assert_multipliers_are_optimal,
    assert_tight,
    awkward_data,
    clarabel,
    point,
    solve,
    sphere,
    svm,
    svm_primal_value,
    two_classes,
)

seeds = st.integers(0, 2**32 - 1)


def random_box_qp(seed, m, n):
    """Offsets, uneven and one-sided boxes, a diagonal and a few general rows; always feasible."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(m, n))
    if rng.random() < 0.3:
        Z = np.round(Z)
    lower = rng.normal(size=m) * rng.integers(2)
    upper = lower + rng.exponential(size=m) * (rng.random(m) < 0.95)
    inside = lower + rng.random(m) * (upper - lower)
    a = cp.Variable(m)
    data = sp.csr_array(Z) if rng.random() < 0.3 else Z
    cost = cp.sum_squares(data.T @ a - rng.normal(size=n)) * rng.exponential()
    cost += rng.normal(size=m) @ a + rng.normal()
    constraints = [a >= lower, a <= upper]
    if rng.random() < 0.4:
        cost += rng.exponential(size=m) @ cp.square(a - 1)
        constraints = constraints[: rng.integers(1, 3)]
    for _ in range(rng.integers(4)):
        c = [np.ones(m), rng.choice([-1.0, 1.0], m), rng.normal(size=m)][rng.integers(3)]
        constraints.append([c @ a == c @ inside, c @ a <= c @ inside][rng.integers(2)])
    return cp.Problem(cp.Minimize(cost) if rng.random() < 0.5 else cp.Maximize(-cost), constraints)


@given(seeds, st.integers(1, 60), st.integers(1, 8))
def test_random_problems_agree_with_clarabel(seed, m, n):
    problem = random_box_qp(seed, m, n)
    solve(problem)
    assert_multipliers_are_optimal(problem)
    assert_agrees_with_clarabel(problem, "BOXQP")


@given(seeds, st.integers(700, 3000), st.integers(1, 4))
def test_problems_large_enough_for_working_sets(seed, m, n):
    assert_agrees_with_clarabel(random_box_qp(seed, m, n), "BOXQP")


@given(seeds, st.integers(2, 40), st.integers(65, 150))
def test_wide_problems(seed, m, n):
    assert_agrees_with_clarabel(random_box_qp(seed, m, n), "BOXQP")


@pytest.mark.parametrize("seed", [12, 3039, 3066, 3115, 3270, 3711, 3977])
def test_constraints_that_leave_no_interior(seed):
    problem = random_box_qp(seed, 1 + seed % 7, 1 + seed % 3)
    bracket = solve(problem)
    assert_tight(bracket)
    assert_multipliers_are_optimal(problem)


def test_multipliers_equal_those_of_clarabel():
    problem = svm(*two_classes(40, 3), C=2.0)
    solve(problem)
    ours = [constraint.dual_value for constraint in problem.constraints]
    clarabel(problem)
    for constraint, multiplier in zip(problem.constraints, ours, strict=True):
        assert multiplier == pytest.approx(constraint.dual_value, abs=1e-6)


def test_heart_scale_to_nine_digits():
    X, y = load_svmlight_file(Path(convexsv.__file__).parent / "data" / "heart_scale")
    problem = svm(sp.csr_array(X), y)
    bracket = solve(problem)
    primal = svm_primal_value(X, y, 1.0, point(problem))
    assert {f"{value:.7f}" for value in (bracket.lower, bracket.upper, primal)} == {"92.4733746"}


@pytest.mark.parametrize("m", [300, 6000])
@pytest.mark.parametrize("C", [1e-6, 1.0, 100.0])
@pytest.mark.parametrize("kind", AWKWARD)
def test_the_primal_point_rebuilt_from_alpha_attains_the_value(kind, C, m):
    X, y = awkward_data(kind, m)
    problem = svm(X, y, C)
    bracket = solve(problem)
    assert_tight(bracket, 1e-8)
    assert svm_primal_value(X, y, C, point(problem)) == pytest.approx(bracket.lower, rel=1e-8)
    assert bracket.iterations < 150


@pytest.mark.parametrize("m", [300, 6000])
@pytest.mark.parametrize("outside", [1e-9, 0.1, 0.999])
@pytest.mark.parametrize("kind", AWKWARD)
def test_spheres_around_awkward_data(kind, outside, m):
    X, _ = awkward_data(kind, m)
    cap = 1 / (outside * m)
    problem = sphere(X, cap)
    bracket = solve(problem)
    assert_tight(bracket)
    distances = np.sum((X - point(problem) @ X) ** 2, axis=1)
    radius = np.sort(distances)[::-1][int(1 / cap)]
    primal = radius + cap * np.maximum(distances - radius, 0).sum()
    assert primal == pytest.approx(bracket.lower, rel=1e-9)
    assert bracket.iterations < 150


@pytest.mark.parametrize("C", [1e-6, 1e-3, 1.0, 1e4])
def test_multipliers_at_a_bound_are_exactly_there(C):
    X, y = two_classes(500, 4)
    problem = svm(X, y, C)
    solve(problem)
    alpha = point(problem)
    margins = y * (X @ (X.T @ (y * alpha)) + problem.constraints[2].dual_value)
    assert np.all(alpha[margins > 1 + 1e-7] == 0)
    assert np.all(alpha[margins < 1 - 1e-7] == C)
    assert np.count_nonzero((alpha > 0) & (alpha < C)) <= 5


def test_no_free_support_vector():
    problem = svm(np.array([[1.0], [-1.0]]), np.array([1.0, -1.0]), C=0.25)
    assert solve(problem).lower == pytest.approx(0.375, rel=1e-14)
    assert list(point(problem)) == [0.25, 0.25]
    assert abs(problem.constraints[2].dual_value) <= 0.5


@pytest.mark.parametrize("m", [1, 7, 49, 5000])
def test_a_feasible_set_of_one_point(m):
    X, _ = two_classes(m, 3)
    problem = sphere(X, cap=1 / m)
    bracket = solve(problem)
    assert np.all(point(problem) == 1 / m)
    assert bracket.lower == pytest.approx(X.var(axis=0).sum(), abs=1e-12)
    assert_tight(bracket, unit=1.0)
    assert_multipliers_are_optimal(problem)


@pytest.mark.parametrize("scale", [1e-8, 1e6])
@pytest.mark.parametrize("weight", [1e-12, 1e9])
def test_the_scales_of_objective_variables_and_data_do_not_matter(scale, weight):
    X, y = two_classes(200, 4)
    plain = solve(svm(X, y))
    problem = svm(scale * X, y, C=1 / scale**2)
    bracket = solve(cp.Problem(weight * problem.objective, problem.constraints))
    assert_tight(bracket)
    assert bracket.lower == pytest.approx(weight * plain.lower / scale**2, rel=1e-10, abs=0)
    assert abs(bracket.iterations - plain.iterations) <= 3


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_data_far_from_the_origin(store):
    X, y = two_classes(400, 4)
    X = np.round(64 * X) / 64  # so that the shift is exact
    shift = np.array([2.0**24, 0, 0, -1000])
    near, far = svm(X, y), svm(store(X + shift), y)
    assert solve(far).lower == pytest.approx(solve(near).lower, rel=1e-10)
    w = X.T @ (y * point(near))
    bias = near.constraints[2].dual_value - shift @ w
    assert far.constraints[2].dual_value == pytest.approx(bias, rel=1e-9)


@pytest.mark.parametrize("C", [1e8, np.inf])
def test_a_hard_margin(C):
    X, y = two_classes(300, 5, separation=8.0)
    bracket = solve(svm(X, y, C))
    assert_tight(bracket)
    assert bracket.lower == pytest.approx(clarabel(svm(X, y, 1e3)), rel=1e-7)


def test_squared_norms_that_have_lost_their_digits_widen_the_bracket():
    X, _ = two_classes(50, 2)
    X = np.round(64 * X) / 64
    bracket = solve(sphere(X + 5e6, 0.1))
    assert bracket.lower <= solve(sphere(X, 0.1)).lower <= bracket.upper


def nu_svm(X, y, nu):
    a = cp.Variable(len(y), bounds=[0, 1 / len(y)])
    objective = cp.sum_squares(X.T @ cp.multiply(y, a))
    return cp.Problem(cp.Minimize(objective), [y @ a == 0, cp.sum(a) >= nu])


@pytest.mark.parametrize("m", [40, 8000])
def test_nu_svm_from_a_zero_value_to_the_largest_nu(m):
    y = np.where(np.arange(m) % 4, -1.0, 1.0)
    X = np.random.default_rng(0).normal(size=(m, 3)) + 0.6 * y[:, None]
    assert_tight(solve(nu_svm(X, y, 0.01)), 1e-12, unit=1.0)
    assert_tight(solve(nu_svm(X, y, 0.49)))
    assert_tight(solve(nu_svm(X, y, 0.5)))
    infeasible = solve(nu_svm(X, y, 0.51))
    assert infeasible.upper == np.inf
    assert infeasible.iterations < 100


@pytest.mark.parametrize(
    "problem",
    [sphere(two_classes(20, 2)[0], cap=0.04), svm(*two_classes(20, 2), C=-1.0)],
    ids=["equality misses the box", "empty box"],
)
def test_an_infeasible_problem_gets_no_claim(problem):
    bracket = solve(problem)
    assert (bracket.lower, bracket.upper, bracket.iterations) == (-np.inf, np.inf, 0)
    assert bracket.residual > 0


def test_an_unbounded_problem_is_given_up():
    bracket = solve(svm(*two_classes(200, 2), C=np.inf))
    assert bracket.upper == np.inf
    assert bracket.iterations < 300


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_data_that_are_not_finite_get_no_claim(bad):
    X, y = two_classes(30, 2)
    X[3, 1] = bad
    bracket = solve(svm(X, y))
    assert (bracket.lower, bracket.upper) == (-np.inf, np.inf)


def test_identical_rows():
    y = np.array([1.0, 1.0, -1.0])
    assert solve(svm(np.ones((3, 2)), y)).lower == pytest.approx(2.0, rel=1e-12)
    assert_tight(solve(sphere(np.full((5, 2), 3.0))), 1e-12, unit=1.0)


def test_a_bias_that_is_not_unique_does_not_depend_on_the_start():
    y = np.tile([1.0, -1.0], 40)
    X = np.random.default_rng(0).normal(size=(80, 3)) + y[:, None]

    def svm(X, y, C=1e-3):
        w, b = cp.Variable(3, name="w"), cp.Variable(name="b")
        loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss))

    for start in (None, sv.solve(svm, X, y, C=1e-4), sv.solve(svm, X, y, C=1.0)):
        solution = sv.solve(svm, X, y, start=start)
        assert (solution.status, solution.solver) == ("optimal", "BOXQP")
        # Every sample is inside the margin for any b between −1 − min f₋ and 1 − max f₊.
        f = X @ solution.variables["w"]
        middle = -(f[y < 0].min() + f[y > 0].max()) / 2
        assert solution.variables["b"] == pytest.approx(middle, abs=1e-9)


@pytest.mark.parametrize("lower", [-np.inf, 0.0])
def test_many_separate_squares(lower):
    target = np.random.default_rng(0).normal(size=10_000)
    x = cp.Variable(len(target), bounds=[lower, np.inf])
    found = solve(cp.Problem(cp.Minimize(cp.sum_squares(x - target) + 1)))
    assert found.upper == pytest.approx(1 + np.sum(target[target < lower] ** 2))
    assert x.value == pytest.approx(np.maximum(target, lower))


@given(seeds, st.integers(1, 40))
def test_the_line_search_stops_where_the_derivative_is_zero(seed, m):
    rng = np.random.default_rng(seed)
    # Whole numbers put trial points exactly on their bounds, and close some boxes.
    lower, t, e = rng.integers(-2, 3, (3, m)).astype(float)
    upper = lower + rng.choice([0.0, 1.0, 2.0, np.inf], m)
    lower[rng.random(m) < 0.2] = -np.inf
    fall, slope, curvature = e * rng.exponential(size=m), -rng.exponential(), rng.random()

    with np.errstate(all="ignore"):
        length = step_length(t, fall, e, np.array([lower, upper]), slope, curvature)
    moved = np.clip(t, lower, upper) - np.clip(t - length * fall, lower, upper)
    derivative = slope + curvature * length + e @ moved
    assert 0 < length <= 1
    assert derivative < 0 if length == 1 else derivative == pytest.approx(0, abs=1e-6)
