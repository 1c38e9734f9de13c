"""Deadlines, interrupts, sizes, memory and passes over the data. Nothing here reads the clock."""

import itertools
import signal
import tracemalloc
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_info, threadpool_limits

from convexsv.errors import TooLargeError
from convexsv.solving import budget
from convexsv.solving.structured import read
from convexsv.solving.structured.rows import Rows
from tests.structured.support import (
    assert_tight,
    ellipsoid,
    lifted,
    point,
    solve,
    sphere,
    svm,
    svm_primal_value,
    two_classes,
)

MODELS = {
    "svm": svm,
    "sphere": lambda X, y: sphere(X, 10 / len(y)),
    "ellipsoid": lambda X, y: ellipsoid(X),
    "capped ellipsoid": lambda X, y: ellipsoid(X, 10 / len(y)),
}


def use_clock(monkeypatch, clock):
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=clock))


def peak_memory(function, *arguments):
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", MODELS)
def test_a_deadline_at_any_step_leaves_a_feasible_point_and_true_bounds(model, monkeypatch):
    problem = MODELS[model](*two_classes(3000, 4))
    full = solve(problem)
    assert not full.timed_out
    for deadline in range(full.iterations):
        use_clock(monkeypatch, itertools.count().__next__)
        cut = read(problem).solve(1e-6, deadline)
        assert (cut.timed_out, cut.iterations) == (True, deadline)
        assert -np.inf < cut.lower <= full.upper and full.lower <= cut.upper < np.inf
        assert problem.objective.value == pytest.approx(cut.lower)
        assert cut.residual < 1e-10


@pytest.mark.parametrize("model", MODELS)
def test_ctrl_c_gets_through_and_the_threads_are_given_back(model, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during = []

    def clock():
        during.append(threads())
        if len(during) == 3:
            signal.raise_signal(signal.SIGINT)
        return 0.0

    use_clock(monkeypatch, clock)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with threadpool_limits(2, "blas"):
            before = threads()
            with pytest.raises(KeyboardInterrupt):
                solve(MODELS[model](*two_classes(300, 4)))
            assert threads() == before
    finally:
        signal.signal(signal.SIGINT, previous)
    assert during == [{1}] * 3


@pytest.mark.parametrize("model", MODELS)
def test_the_data_are_not_copied(model):
    X, y = two_classes(60_000, 30)
    bracket, peak = peak_memory(solve, MODELS[model](X, y))
    assert_tight(bracket, unit=max(abs(bracket.upper), 30))
    assert peak < X.nbytes


@pytest.mark.parametrize(("model", "most"), [("svm", 25), ("sphere", 25), ("ellipsoid", 5)])
@pytest.mark.parametrize("m", [20_000, 200_000])
def test_passes_over_the_data_do_not_grow_with_the_rows(model, most, m, monkeypatch):
    visited = []

    def counted(method):
        return lambda rows, argument: visited.append(len(rows)) or method(rows, argument)

    for name in ("times", "combine", "squared_norms_after"):
        monkeypatch.setattr(Rows, name, counted(getattr(Rows, name)))
    assert_tight(solve(MODELS[model](*two_classes(m, 10))))
    assert sum(visited) <= most * m


def test_a_diagonal_matrix_of_weights_is_never_formed():
    Z = lifted(two_classes(100_000, 3)[0])
    a = cp.Variable(len(Z), nonneg=True)
    problem = cp.Problem(cp.Maximize(cp.log_det(Z.T @ cp.diag(a) @ Z)), [cp.sum(a) == 1])
    bracket, peak = peak_memory(solve, problem)
    assert_tight(bracket, unit=3)
    assert peak < 10 * Z.nbytes


@pytest.mark.parametrize(("m", "n", "density"), [(30_000, 300, 0.01), (300, 100_000, 0.0005)])
@pytest.mark.parametrize("offset", [0.0, 1000.0])
def test_sparse_data_stay_sparse(m, n, density, offset):
    rng = np.random.default_rng(0)
    X = sp.random_array((m, n), density=density, rng=rng, format="csr")
    y = np.where(X @ rng.normal(size=n) + rng.normal(size=m) > 0, 1.0, -1.0)
    column = rng.normal(size=(m, 1))
    centred, X = (sp.hstack([X, column + shift], format="csr") for shift in (0.0, offset))
    problem = svm(X, y)
    bracket, peak = peak_memory(solve, problem)
    assert_tight(bracket)
    assert svm_primal_value(centred, y, 1.0, point(problem)) == pytest.approx(
        bracket.lower, rel=1e-9
    )
    assert peak < m * n * 8 / 4
    bracket, peak = peak_memory(solve, sphere(X, 10 / m))
    assert_tight(bracket, 1e-8)
    assert peak < m * n * 8 / 4


def test_few_rows_of_many_features_need_no_square_of_the_features():
    X, y = two_classes(60, 50_000)
    bracket, peak = peak_memory(solve, svm(X, y))
    assert_tight(bracket)
    assert peak < 1.5 * X.nbytes


def test_sizes_past_the_limits_are_refused_by_the_reader():
    with pytest.raises(TooLargeError, match="6,000 variables and 5,001 features"):
        read(svm(sp.random_array((6000, 5001), density=2e-3, rng=0, format="csr"), np.ones(6000)))
    assert read(svm(sp.eye_array(6000, 5001, format="csr"), np.ones(6000))) is None
    a = cp.Variable(5001, nonneg=True)
    with pytest.raises(TooLargeError, match="order 5,001"):
        read(cp.Problem(cp.Minimize(cp.quad_form(a, np.ones((5001, 5001)), assume_PSD=True))))
    with pytest.raises(TooLargeError, match="501 × 501"):
        read(ellipsoid(np.ones((600, 500))))
