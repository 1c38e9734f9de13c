"""Objectives that improve without end but at no linear rate, and duals that allow too much."""

import cvxpy as cp
import numpy as np
import pytest

import convexsv as sv
from convexsv.cvxpy_tree.conic import ConicRun
from convexsv.model.formulation import Formulation
from convexsv.solving.conic_runs import Runs

rng = np.random.default_rng(0)
FULL = rng.normal(size=(12, 3))
FLAT = FULL * [1, 1, 0]
TILTED = np.column_stack([FULL[:, :2], FULL[:, 0]])


def enclosing(X):
    A, b = cp.Variable((3, 3), PSD=True), cp.Variable(3)
    return cp.Problem(cp.Maximize(cp.log_det(A)), [cp.norm(X @ A + b, axis=1) <= 1])


def centred(X):
    E = cp.Variable((3, 3), symmetric=True)
    return cp.Problem(cp.Minimize(-cp.log_det(E)), [cp.sum(cp.multiply(X @ E, X), axis=1) <= 1])


def precision(X):
    K = cp.Variable((3, 3), PSD=True)
    return cp.Problem(cp.Minimize(cp.trace(X.T @ X @ K) - cp.log_det(K)))


def epigraph(X):
    E, t = cp.Variable((3, 3), PSD=True), cp.Variable()
    return cp.Problem(cp.Maximize(t), [t <= cp.log_det(E), cp.trace(X.T @ X @ E) <= 1])


def utility(X, atom=cp.log):
    x = cp.Variable(3)
    return cp.Problem(cp.Maximize(cp.sum(atom(x)) - cp.sum_squares(X @ x)))


@pytest.mark.parametrize(
    ("primal", "X"),
    [
        *((primal, FLAT) for primal in (enclosing, centred, precision, epigraph, utility)),
        (precision, TILTED),
        (lambda X: utility(X, cp.sqrt), FLAT),
    ],
)
def test_a_logarithm_that_grows_without_end_is_unbounded(primal, X):
    assert sv.solve(primal(X)).status == "unbounded"


@pytest.mark.parametrize("thin", [FULL * [1, 1, 1e-9], TILTED + FULL * [0, 0, 1e-6]])
@pytest.mark.parametrize("primal", [centred, precision, epigraph, utility])
def test_thin_data_are_not_unbounded(primal, thin):
    solution = sv.solve(
        primal(thin), solver="CLARABEL", side="primal", solver_options={"max_iter": 8}
    )
    assert solution.status != "unbounded"


def test_a_slight_cost_bounds_a_logarithm():
    x = cp.Variable()
    solution = sv.solve(cp.Problem(cp.Maximize(cp.log(x) - 1e-18 * x)))
    assert solution.certificate.lower <= np.log(1e18) - 1 <= solution.certificate.upper
    assert solution.status != "unbounded"


y = np.resize([1.0, 1.0, -1.0], 12)


def lasso_svm(X, y):
    w, b, xi = cp.Variable(3, name="w"), cp.Variable(name="b"), cp.Variable(12, nonneg=True)
    margins = (cp.multiply(y, X @ w + b) >= 1 - xi).set_label("alpha")
    return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(xi)), [margins])


@pytest.mark.parametrize("side", ["auto", "primal"])
@pytest.mark.parametrize("kept", [(0, 1, 2, 3), (0, 1, 2), (0, 2, 3), (0,)])
def test_a_dual_that_lacks_a_constraint_is_not_optimal(kept, side):
    def dual(X, y):
        alpha = cp.Variable(12, name="alpha")
        rows = [alpha >= 0, alpha <= 1, cp.abs(X.T @ cp.multiply(y, alpha)) <= 1, y @ alpha == 0]
        return cp.Problem(cp.Maximize(cp.sum(alpha)), [rows[place] for place in kept])

    solution = sv.solve(Formulation("own", lasso_svm, dual), FULL, y, side=side)
    assert (solution.status == "optimal") == (len(kept) == 4)
    assert solution.value == pytest.approx(lasso_svm(FULL, y).solve("CLARABEL"))


def test_a_run_that_fails_does_not_clear_a_dual_that_was_found_unbounded(monkeypatch):
    def uncapped(X, y):
        alpha = cp.Variable(12, name="alpha")
        return cp.Problem(cp.Maximize(cp.sum(alpha)), [alpha >= 0])

    run, of_dual = Runs.run, []

    def failing_after_the_first(self, *arguments):
        found = run(self, *arguments)
        if [variable.name() for variable in self.problem.variables()] == ["alpha"]:
            of_dual.append(found)
            return found if len(of_dual) == 1 else ConicRun("failed")
        return found

    monkeypatch.setattr(Runs, "run", failing_after_the_first)
    solution = sv.solve(Formulation("own", lasso_svm, uncapped), FULL, y)
    assert len(of_dual) > 1 and of_dual[0].denies_optimum
    assert solution.status == "inaccurate"
