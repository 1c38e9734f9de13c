"""Points from a user's solver, points to certify, bare problems and warm starts."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC

import convexsv as sv
from convexsv.catalogue import CATALOGUE, svm
from convexsv.certificates.pair import conditioned_pair
from convexsv.data import read_data
from convexsv.solving.budget import Budget
from convexsv.solving.routes import routes
from convexsv.solving.search import search

X, y = read_data("heart_scale", {"X", "y"}).arguments.values()
X = X.toarray() if hasattr(X, "toarray") else X
OPTIMUM = 92.4733746202


def sweeps(X, y, C):
    """Coordinate descent on the dual, with a multiplier for yᵀα = 0."""
    Z, alpha, b = np.c_[X, np.ones(len(y))] * y[:, None], np.zeros(len(y)), 0.0
    w, squares = np.zeros(Z.shape[1]), np.sum(Z**2, axis=1)
    while True:
        for i in np.flatnonzero((alpha > 0) | (Z @ w + b * y < 1)):
            step = np.clip(alpha[i] + (1 - Z[i] @ w - b * y[i]) / squares[i], 0, C) - alpha[i]
            alpha[i] += step
            w += step * Z[i]
        b += w[-1]
        yield {"alpha": alpha}


def own_svm(X, y, C=1.0):
    w, b, xi = (
        cp.Variable(X.shape[1], name="w"),
        cp.Variable(name="b"),
        cp.Variable(len(y), name="xi"),
    )
    cost = cp.sum_squares(w) / 2 + C * cp.sum(xi)
    return cp.Problem(cp.Minimize(cost), [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0])


MODELS = pytest.mark.parametrize(
    "model", ["svm", own_svm, sv.Formulation("f", own_svm, svm.dual, svm.recover)]
)


@pytest.fixture(scope="module")
def best():
    return sv.solve("svm", X, y)


def test_coordinate_descent_prints_the_optimum():
    def descent(X, y, C):
        return next(point for k, point in enumerate(sweeps(X, y, C)) if k == 4000)

    solution = sv.solve("svm", X, y, C=1, solver=descent)
    assert (solution.status, solution.solver, solution.side) == ("optimal", "descent", "dual")
    assert dict(solution.rows())["value"] == "92.4733746"


@MODELS
def test_a_solver_that_yields_is_stopped_once_it_is_certified(model):
    solution = sv.solve(model, X, y, solver=sweeps, tol=1e-3)
    assert solution.status == "optimal"
    assert solution.certificate.lower <= OPTIMUM <= solution.certificate.upper
    assert solution.certificate.gap > 1e-7


def test_a_solver_that_never_arrives_meets_the_time_limit():
    def stuck(y):
        while True:
            yield {"alpha": 0 * y}

    solution = sv.solve("svm", X, y, solver=stuck, time_limit=0.2)
    assert (solution.status, solution.certificate.lower) == ("time limit", 0)


def test_a_solver_gets_what_it_names_and_cannot_change_the_data(best):
    def solver(X, tol, start, rho):
        X *= 0
        assert (tol, rho) == (1e-5, 3)
        return {"alpha": start["alpha"]}

    options = {"tol": 1e-5, "start": best, "solver_options": {"rho": 3}}
    assert sv.solve("svm", X, y, solver=solver, **options).value == pytest.approx(OPTIMUM)


@MODELS
@pytest.mark.parametrize("names", ["alpha", "w", "w b", "w b xi", "w b alpha"])
def test_any_part_of_an_optimum_is_certified(model, names, best):
    point = {name: (best.variables | best.multipliers)[name] for name in names.split()}
    solution = sv.certify(model, X, y, point=point)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(OPTIMUM))


@MODELS
def test_a_primal_point_is_never_improved(model, best):
    w, b = best.variables["w"], best.variables["b"] + 0.5
    solution = sv.certify(model, X, y, point={"w": w, "b": b})
    expected = w @ w / 2 + np.maximum(0, 1 - y * (X @ w + b)).sum()
    assert (solution.status, solution.variables["b"]) == ("inaccurate", b)
    assert solution.value == pytest.approx(expected)
    assert solution.certificate.lower == pytest.approx(OPTIMUM)


@MODELS
def test_a_dual_point_is_never_improved(model):
    fitted, alpha = SVC(kernel="linear", tol=0.3).fit(X, y), np.zeros(len(y))
    alpha[fitted.support_] = abs(fitted.dual_coef_[0])
    solution, w = sv.certify(model, X, y, point={"alpha": alpha}), fitted.coef_[0]
    assert solution.status == "inaccurate"
    assert "wrong" not in solution.reason
    assert solution.certificate.lower == pytest.approx(alpha.sum() - w @ w / 2, rel=1e-10)
    assert solution.variables["w"] == pytest.approx(w)


def test_an_infeasible_point_is_mended_before_it_bounds_anything():
    certificate = sv.certify("svm", X, y, point={"alpha": np.full(len(y), 3.0)}).certificate
    assert -np.inf < certificate.lower <= OPTIMUM <= certificate.upper


def test_a_hard_margin_that_is_just_missed_is_mended():
    def hard(X, y):
        w, b = cp.Variable(1, name="w"), cp.Variable(name="b")
        return cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(y, X @ w + b) >= 1])

    solution = sv.certify(hard, [[0], [2]], [-1, 1], point={"w": [0.999]})
    assert (solution.status, solution.value) == ("optimal", pytest.approx(1))


@pytest.mark.parametrize("name", CATALOGUE)
def test_each_entrys_own_solution_is_certified(name):
    solution = sv.solve(name, X[:, :4], y)
    for point in (solution, solution.variables, solution.multipliers):
        again = sv.certify(name, X[:, :4], y, point=point)
        assert (again.status, again.value) == ("optimal", pytest.approx(solution.value))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"alpah": y}, "no variable 'alpah' on either side; did you mean 'alpha'"),
        ({"w": X[0], "bias": 0}, "no variable 'bias'"),
        ({"w": X[0, :5]}, r"w has the shape \(5,\), but the model's has \(13,\)"),
        ({"w": X[0] * np.nan}, "w has an entry that is not finite"),
        (y, "must give a dict of variables by name"),
        (iter([]), "must give a dict of variables by name"),
    ],
)
def test_a_bad_answer_names_its_fault(answer, message):
    with pytest.raises(sv.InputError, match=message):
        sv.solve("svm", X, y, solver=lambda: answer)


def test_an_error_in_a_solver_is_placed():
    def broken():
        yield {"alpha": 0 * y}
        raise RuntimeError("here")

    with pytest.raises(sv.InputError, match=r"test_given_points.py, line \d+: RuntimeError: here"):
        sv.solve("svm", X, y, solver=broken)


def test_a_bare_problem_is_left_holding_its_solution():
    price = cp.Parameter(nonneg=True, name="C", value=1.0)
    problem = own_svm(X, y, price)
    solution = sv.solve(problem)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(OPTIMUM))
    assert (problem.status, problem.value) == ("optimal", solution.value)
    assert sv.kkt(problem).holds()
    price.value = 2.0
    assert sv.solve(problem).value == pytest.approx(sv.solve("svm", X, y, C=2).value)


@pytest.mark.parametrize(
    ("solver", "options", "status"),
    [("CLARABEL", {}, "optimal"), ("SCS", {"eps": 1e-1}, "inaccurate")],
)
def test_certify_judges_a_bare_problem_and_leaves_it_as_it_is(solver, options, status):
    problem = own_svm(X, y)
    with pytest.raises(sv.InputError, match="no point to certify"):
        sv.certify(problem)
    problem.solve(solver, **options)
    parts = [*problem.variables(), *(c.dual_variables[0] for c in problem.constraints)]
    before = [np.copy(part.value) for part in parts]
    solution = sv.certify(problem)
    assert solution.status == status
    assert solution.certificate.lower - 1e-9 <= OPTIMUM <= solution.certificate.upper + 1e-9
    assert all(np.array_equal(part.value, old) for part, old in zip(parts, before, strict=True))


@pytest.mark.parametrize("name", ["svm", "svdd", "twsvm-1", "elpdd"])
@pytest.mark.parametrize("is_other_problem", [False, True])
def test_a_start_changes_no_value_and_a_good_one_saves_steps(name, is_other_problem):
    random = np.random.default_rng(0)
    labels = random.choice([-1.0, 1.0], 3000)
    data = {"X": random.normal(size=(3000, 6)) + labels[:, None] / 2, "y": labels}
    model, earlier = sv.load(name), sv.solve(name, **data)
    arguments = {key: data[key] for key in model.data} | model.hyperparameters
    if is_other_problem:
        arguments[next(iter(model.hyperparameters))] *= 1.5
    runs = []
    for start in (None, earlier.multipliers, {"alpha": -5 * earlier.multipliers["alpha"][::-1]}):
        pair, budget = conditioned_pair(model, arguments), Budget()
        bracket = search(pair, routes(pair), budget, start).bracket
        assert bracket.is_optimal
        runs.append((bracket.upper.value, budget.iterations))
    assert runs[1][0] == pytest.approx(runs[0][0]) == runs[2][0]
    assert is_other_problem or runs[1][1] < runs[0][1] / 4


@pytest.mark.parametrize("least", [0.0, 9.0])
def test_a_bare_problem_of_loops_gets_each_multiplier_and_its_status(least):
    x = cp.Variable(12)
    rows = [x[i] >= i for i in range(12)]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x)), [*rows, x[11] <= 20 - 2 * least])
    assert sv.solve(problem).status == problem.status == ("infeasible" if least else "optimal")
    expected = [None if least else pytest.approx(2 * i, abs=1e-4) for i in range(12)]
    assert [row.dual_value for row in rows] == expected
    assert least or sv.certify(problem).status == "optimal"


def test_a_loop_of_vector_constraints_gets_cvxpys_multipliers():
    W = cp.Variable((4, 3))
    rows = [W[i] >= X[i, :3] for i in range(4)]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(W)), rows)
    assert sv.solve(problem).status == "optimal"
    expected = 2 * np.maximum(X[:4, :3], 0)
    assert np.array([row.dual_value for row in rows]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("is_linear", [True, False])
def test_a_point_at_an_optimum_of_zero_is_certified_and_its_neighbour_is_not(is_linear):
    A, x = np.random.default_rng(0).standard_normal((8, 3)), cp.Variable(3, name="x")
    linear = cp.Problem(cp.Minimize(abs(A[0]) @ x), [x >= 0, A @ x <= 1])
    problem = linear if is_linear else cp.Problem(cp.Minimize(cp.norm2(A @ x)), [x <= 1])
    assert sv.solve(problem).status == "optimal"
    assert sv.certify(problem).status == "optimal"
    x.value = x.value + 1e-6
    assert sv.certify(problem).status == "inaccurate"


@pytest.mark.parametrize("far", [1e3, 1e17, 1e100])
@pytest.mark.parametrize("optimum", [-5.0, 0.0])
@pytest.mark.parametrize("has_dual", [False, True])
def test_a_diverged_point_does_not_decide_what_counts_as_zero(far, optimum, has_dual):
    def primal():
        x = cp.Variable(3, name="x")
        return cp.Problem(cp.Minimize(cp.square(x[0] - x[1]) + cp.square(x[2] - 1) + optimum))

    multipliers = sv.solve(primal).multipliers if has_dual else {}
    point = {"x": [far, far, 100.0], **multipliers}
    assert sv.certify(primal, point=point).status == "inaccurate"
    assert sv.solve(primal, solver=lambda: point).status == "inaccurate"


def test_both_sides_of_an_optimum_of_zero_are_certified():
    def primal(A):
        x = cp.Variable(A.shape[1], name="x")
        return cp.Problem(cp.Minimize(cp.norm1(A @ x - A.sum(axis=1))))

    A = np.random.default_rng(0).standard_normal((8, 3))
    multipliers = {name: 0 * value for name, value in sv.solve(primal, A).multipliers.items()}
    assert sv.certify(primal, A, point={"x": np.ones(3), **multipliers}).status == "optimal"
    assert sv.certify(primal, A, point={"x": np.full(3, 1.001), **multipliers}).status != "optimal"
