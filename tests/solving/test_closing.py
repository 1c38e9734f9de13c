"""Certificates close where the solver has the right value, and a right dual is not blamed."""

from dataclasses import replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import convexsv as sv
from convexsv.cvxpy_tree import conic
from convexsv.solving.conic_runs import Runs
from convexsv.solving.solver import Refusal
from convexsv.solving.structured import declared

PUBLISHED = Path(__file__).parents[1] / "cases" / "published"


@pytest.mark.parametrize("declares_dual", [True, False])
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 12))]
)
@pytest.mark.parametrize("name", ["e_optimal", "dro_logistic"])
def test_semidefinite_and_exponential_models_close(name, seed, declares_dual):
    module = sv.load_module(PUBLISHED / f"{name}.py")
    data = module.sample(30, 3, seed)
    solution = sv.solve(module if declares_dual else module.primal, **data)
    assert solution.reason is None
    assert solution.value == pytest.approx(module.dual(**data).solve("CLARABEL"), rel=1e-6)
    assert solution.multipliers


@pytest.mark.parametrize("unit", [2.0**-14, 2.0**14])
def test_a_log_determinant_closes_in_awkward_units(unit):
    module = sv.load_module(PUBLISHED / "mve_negative.py")
    data = module.sample(12, 2, 1)
    solution = sv.solve(module.primal, **data | {"X": unit * data["X"]})
    expected = sv.solve(module.primal, **data).value + 4 * np.log(unit)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(expected, rel=2e-6))


def test_a_quad_form_of_a_product_is_a_box_qp():
    module = sv.load_module(PUBLISHED / "tbsvm.py")
    data = module.sample(40, 3, 0)
    solution = sv.solve(module, **data, solver="BOXQP")
    assert solution.reason is None
    assert solution.value == pytest.approx(module.dual(**data).solve("CLARABEL"), rel=1e-6)


def test_a_declared_dual_of_no_known_shape_is_solved_itself():
    module = sv.load_module(PUBLISHED / "tbsvm.py")

    def dual(X, y):
        problem = module.dual(X, y)
        return cp.Problem(
            problem.objective, [*problem.constraints, cp.norm(*problem.variables()) <= 99]
        )

    model, data = sv.Formulation("with a norm", module.primal, dual), module.sample(40, 3, 0)
    for solver in ("auto", "BOXQP"):
        solution = sv.solve(model, **data, solver=solver)
        assert (solution.solver, solution.reason) == ("BOXQP", None)
        assert solution.multipliers.keys() == {"alpha"}


def test_a_solver_that_falls_short_does_not_blame_the_dual():
    module = sv.load_module(PUBLISHED / "e_optimal.py")
    solution = sv.solve(
        module, **module.sample(10, 3, 0), solver_options={"max_iter": 2}, side="primal"
    )
    assert solution.status == "inaccurate"
    assert "wrong" not in solution.reason


def test_a_linear_programme_takes_one_compilation_and_one_run(monkeypatch):
    calls = []
    for name in ("compiled", "run_program"):
        function = getattr(conic, name)
        monkeypatch.setattr(conic, name, lambda *a, f=function: calls.append(f.__name__) or f(*a))
    A = np.random.default_rng(0).uniform(size=(8, 20))
    x = cp.Variable(20)
    rows = [(A @ x == A.sum(axis=1)).set_label("nu"), x >= 0]
    solution = sv.solve(lambda: cp.Problem(cp.Minimize(np.arange(20) @ x), rows))
    assert (solution.status, calls) == ("optimal", ["compiled", "run_program"])
    nu = solution.multipliers["nu"]
    assert np.min(np.arange(20) + A.T @ nu) >= -1e-13
    assert -A.sum(axis=1) @ nu == pytest.approx(solution.certificate.lower, rel=1e-12)


@pytest.mark.parametrize(("cap", "status"), [(0.1, "optimal"), (0.05, "inaccurate")])
def test_known_multipliers_serve_a_declared_dual_that_the_solver_gives_up_on(
    cap, status, monkeypatch
):
    def primal(X, y):
        w, xi = cp.Variable(X.shape[1]), cp.Variable(len(y), nonneg=True)
        objective = cp.norm1(w) + 0.1 * cp.sum(xi)
        return cp.Problem(cp.Minimize(objective), [cp.multiply(y, X @ w) >= 1 - xi])

    def dual(X, y):
        a = cp.Variable(len(y), name="a")
        return cp.Problem(cp.Maximize(cp.sum(a)), [a >= 0, a <= cap, cp.abs(X.T * y @ a) <= 1])

    def gives_up(runs, setting, *arguments):
        if isinstance(runs.problem.objective, cp.Maximize):
            setting = replace(setting, options={"max_iter": 2})
        found = run(runs, setting, *arguments)
        stops.append(found.claim)
        return replace(found, value=0.0) if found.claim != "optimal" else found

    run, stops, y = Runs.run, [], np.tile([1.0, -1.0], 600)
    monkeypatch.setattr(declared, "prepared_dual", lambda *_: Refusal("so that Clarabel gets it"))
    monkeypatch.setattr(Runs, "run", gives_up)
    X = np.random.default_rng(0).normal(size=(1200, 3)) + 0.3 * y[:, None]
    solution = sv.solve(sv.Formulation("unlabelled", primal, dual), X, y)
    assert (solution.status, set(stops) - {"optimal"} != set()) == (status, True)
    if status == "optimal":
        assert solution.multipliers["a"].sum() == pytest.approx(solution.value, rel=1e-6)
