"""Models whose matrices are mostly zeros go to a solver that gains from that."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.neighbors import kneighbors_graph

import convexsv as sv
from convexsv.bands import band_width, sparse_if_banded
from convexsv.certificates.repair import evaluate, objective_value

M = 900
RANDOM = np.random.default_rng(0)
SIGNAL = np.cumsum(RANDOM.normal(size=M)) / 10
WIDE = RANDOM.normal(size=(8, M))
SCATTERED = sp.random_array((3 * M, M), density=10 / M, rng=RANDOM, format="csr")


def blur(m, reach=5):
    offsets = np.arange(-reach, reach + 1)
    return sp.diags_array(np.exp(-(offsets**2) / 8), offsets=offsets, shape=(m, m), format="csr")


def edges():
    graph = kneighbors_graph(np.random.default_rng(1).random((M, 2)), 4).tocoo()
    return graph.row, graph.col


def incidence():
    start, end = edges()
    return np.eye(M)[start] - np.eye(M)[end]


@pytest.mark.parametrize("stored", [sp.csr_array, sp.coo_matrix, np.asarray, np.asfortranarray])
@pytest.mark.parametrize(
    ("matrix", "least", "most"),
    [
        (np.eye(M), 0, 0),
        (np.diff(np.eye(M), 2, axis=0), 1.9, 2),
        (blur(M).toarray(), 9, 10),
        (np.vstack([WIDE, np.eye(M)]), 8, 8),
        (incidence(), 2, 60),
    ],
    ids=["identity", "differences", "blur", "bordered", "mesh"],
)
def test_a_band_is_found_in_any_order_and_storage(matrix, least, most, stored):
    random = np.random.default_rng(2)
    shuffled = random.permutation(random.permutation(matrix, axis=0), axis=1)
    for each in (shuffled, shuffled.T):
        assert least <= band_width(stored(each)) <= most
    assert np.array_equal(sparse_if_banded(shuffled).toarray(), shuffled)


@pytest.mark.parametrize("matrix", [SCATTERED.toarray(), np.ones((M, M)), np.eye(50), np.ones(M)])
def test_other_arrays_stay_as_they_are(matrix):
    assert band_width(matrix) is None
    assert sparse_if_banded(matrix) is matrix


def denoising(penalty, signal=SIGNAL):
    x = cp.Variable(len(signal), name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - signal) / 2 + penalty(x)))


@pytest.mark.parametrize(
    "penalty",
    [
        lambda x: 5 * cp.norm1(np.diff(np.eye(M), 2, axis=0) @ x),
        lambda x: cp.norm1(x @ blur(M).toarray()) / 10,
        lambda x: cp.norm1(x[edges()[0]] - x[edges()[1]]) / 10,
        lambda x: cp.norm1(incidence() @ x) / 10,
        lambda x: cp.sum_squares(WIDE @ x - 1) + cp.norm1(x),
        lambda x: cp.quad_form(x, (incidence().T @ incidence()) + np.eye(M)) + cp.tv(x),
    ],
    ids=["trend", "blur", "graph by indices", "graph by matrix", "wide elastic net", "laplacian"],
)
def test_banded_models_go_to_the_sparse_solver(penalty):
    solution = sv.solve(denoising(penalty))
    assert (solution.status, solution.solver) == ("optimal", "CLARABEL")
    assert solution.value == pytest.approx(denoising(penalty).solve(cp.CLARABEL), rel=1e-6)


def test_scattered_data_still_go_to_boxqp():
    w, y = cp.Variable(M), np.resize([1.0, -1.0], 3 * M)
    loss = cp.sum(cp.pos(1 - cp.multiply(y, SCATTERED @ w)))
    solution = sv.solve(cp.Problem(cp.Minimize(cp.sum_squares(w) + loss / 100)))
    assert (solution.status, solution.solver) == ("optimal", "BOXQP")


@pytest.mark.parametrize(("rows", "solver"), [(1500, "CLARABEL"), (30_000, "TALL")])
@pytest.mark.parametrize("stored", [sp.csr_array, sp.csr_array.toarray])
def test_tall_takes_sparse_rows_only_if_they_outweigh_its_dense_steps(rows, solver, stored):
    random = np.random.default_rng(3)
    X = sp.random_array((rows, 150), density=0.02, rng=random, format="csr")
    w, y = cp.Variable(150), np.sign(X @ random.normal(size=150) + random.normal(size=rows))
    loss = cp.sum(cp.pos(1 - cp.multiply(y, stored(X) @ w)))
    solution = sv.solve(cp.Problem(cp.Minimize(cp.norm1(w) + loss)))
    assert (solution.status, solution.solver) == ("optimal", solver)


def test_the_memory_guard_counts_no_zeros_and_no_fill_outside_a_band(monkeypatch):
    monkeypatch.setenv("CONVEXSV_MEMORY_GB", "0.1")
    written_out = denoising(lambda x: cp.norm1(np.diff(np.eye(M), axis=0) @ x))
    long = denoising(lambda x: cp.norm1(blur(6000) @ x) / 10, np.resize(SIGNAL, 6000))
    assert sv.solve(written_out).status == sv.solve(long).status == "optimal"


def test_a_declared_dual_with_a_long_band_is_not_refused():
    def primal(signal):
        return denoising(cp.tv, signal)

    def dual(signal):
        u, m = cp.Variable(len(signal) - 1, bounds=[-1, 1], name="u"), len(signal)
        D = sp.eye_array(m - 1, m, k=1) - sp.eye_array(m - 1, m)
        return cp.Problem(cp.Maximize(signal @ signal / 2 - cp.sum_squares(signal - D.T @ u) / 2))

    solution = sv.solve(sv.Formulation("tv", primal, dual), np.resize(SIGNAL, 5200))
    assert (solution.status, solution.solver) == ("optimal", "CLARABEL")


def test_a_bare_problem_with_a_dense_band_keeps_its_multipliers():
    x = cp.Variable(M)
    rising = np.diff(np.eye(M), axis=0) @ x >= 0
    sv.solve(cp.Problem(cp.Minimize(cp.sum_squares(x - SIGNAL) / 2), [rising]))
    assert rising.dual_value == pytest.approx(np.cumsum(SIGNAL - x.value)[:-1], abs=1e-5)


def test_the_derived_dual_is_evaluated_without_a_dense_copy_of_sparse_data():
    X = sp.random_array((20_000, 500), density=0.002, rng=0, format="csr")
    w = cp.Variable(500)
    dual = sv.dualize(cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.norm1(X @ w - 1))))
    for variable in dual.variables():
        variable.value = np.full(variable.shape, 0.5)
    tracemalloc.start()
    found = [objective_value(dual), evaluate(dual).value]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 500
    assert found == pytest.approx([dual.objective.value] * 2)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    "penalty",
    [cp.norm1, cp.normNuc, cp.sum_squares, lambda A: cp.sum_largest(cp.hstack([A, A]), 3)],
)
def test_an_atom_of_a_sparse_mask_times_a_variable(penalty, is_transposed):
    def problem(mask):
        W = cp.Variable((5, 4), name="W")
        masked = cp.multiply(mask, W)
        fit = cp.sum_squares(W - WIDE[:5, :4])
        return cp.Problem(cp.Minimize(fit + penalty(masked.T if is_transposed else masked)))

    mask = sp.random_array((5, 4), density=0.5, rng=0, format="csr")
    solution = sv.solve(lambda: problem(mask))  # CVXPY could not store a value in a bare problem
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(problem(mask.toarray()).solve(cp.CLARABEL), rel=1e-6)
