import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import convexsv as sv
from convexsv.catalogue import CATALOGUE
from convexsv.cvxpy_tree.copies import drop_copies
from convexsv.errors import TooLargeError
from convexsv.estimators import FormulationClassifier

rng = np.random.default_rng(0)
y = rng.choice([-1.0, 1.0], size=60_000)


def solve_and_measure(name, X):
    sv.solve(name, rng.normal(size=(9, 2)), y[:9])  # imports are no part of a solve
    tracemalloc.start()
    try:
        solution = sv.solve(name, X, y)
        return solution, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", CATALOGUE)
def test_peak_memory_is_under_five_times_the_data(name):
    X = rng.normal(size=(len(y), 20)) + y[:, None] / 4
    solution, peak = solve_and_measure(name, X)
    assert (solution.status, solution.notes) == ("optimal", ())
    assert X.nbytes + peak < 5 * X.nbytes


@pytest.mark.parametrize("name", ["svm", "twsvm-1", "svdd", "nsvdd", "thsvm-2"])
def test_large_sparse_data_are_not_made_dense(name):
    X = sp.random_array((len(y), 300), density=0.01, rng=rng, format="csr")
    offset = 0 if name == "twsvm-1" else 5e3  # twin SVM's ridge depends on the origin
    X = sp.hstack([X, (offset + y + rng.normal(size=len(y)))[:, None]], format="csr")
    solution, peak = solve_and_measure(name, X)
    assert (solution.status, solution.solver) == ("optimal", "BOXQP")
    assert peak < 8 * X.shape[0] * X.shape[1] / 2


def test_sparse_data_too_wide_for_an_ellipsoid_are_refused():
    with pytest.raises(TooLargeError, match="dense"):
        sv.solve("mvce", sp.eye_array(1_000_000))


@pytest.mark.parametrize("solver", ["auto", "CLARABEL", "SCS"])
def test_sparse_data_that_would_fill_in_are_refused(solver, monkeypatch):
    monkeypatch.setenv("CONVEXSV_MEMORY_GB", "8")
    X = sp.random_array((len(y), 50_000), density=2e-4, rng=0, format="csr")
    with pytest.raises(TooLargeError):
        sv.solve("svm", X, y, solver=solver)


def one_norm_svm(X, y):
    w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(len(y))
    rows = [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0]
    return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(xi) / 100), rows)


def test_a_users_model_with_slacks_stays_under_five_times_data_of_ten_features():
    X = rng.normal(size=(len(y), 10)) + y[:, None] / 4
    solution, peak = solve_and_measure(one_norm_svm, X)
    assert (solution.status, solution.solver) == ("optimal", "TALL")
    assert peak < 4 * (X.nbytes + y.nbytes)


def test_sparse_data_stay_sparse_for_a_users_model_that_takes_them():
    X = sp.random_array((len(y), 150), density=0.01, rng=rng, format="csr")
    X = sp.hstack([X, (y + rng.normal(size=len(y)))[:, None]], format="csr")
    solution, peak = solve_and_measure(one_norm_svm, X)
    assert solution.status == "optimal" and peak < 8 * X.shape[0] * X.shape[1] / 2


@pytest.mark.parametrize(
    ("prepared", "stays_sparse"),
    [
        (lambda X: X * X + 2 * X, True),
        (lambda X: X - X.mean(axis=0), True),
        (lambda X: X / len(X), False),
        (lambda X: np.hstack([X, np.ones((X.shape[0], 1))]), False),
        (lambda X: X * 100 / X.size, False),  # a sparse array counts only its nonzero entries
    ],
)
def test_a_users_model_gives_the_dense_answer_on_sparse_data(prepared, stays_sparse, monkeypatch):
    X = sp.random_array((100, 4), density=0.5, rng=np.random.default_rng(1), format="csr")
    seen = []

    def model(X, y):
        seen.append(X)
        return one_norm_svm(300 * prepared(X), y)

    expected = sv.solve(model, X.toarray(), y[:100]).value
    monkeypatch.setattr("convexsv.model.values._SMALL", 300)
    assert sv.solve(model, X, list(y[:100])).value == pytest.approx(expected, rel=2e-6)
    assert seen[-1].shape == X.shape and sp.issparse(seen[-1]) == stays_sparse


@pytest.mark.parametrize("product", [lambda X, w: X @ w, lambda X, w: np.einsum("ij,j", X, w)])
def test_a_decision_rule_that_needs_dense_samples_gets_them(product, monkeypatch):
    monkeypatch.setattr("convexsv.model.values._SMALL", 300)
    X = sp.random_array((100, 4), density=0.5, rng=np.random.default_rng(1), format="csr") * 30
    labels = X @ [1, -1, 1, -1] > 0
    model = sv.Formulation("mine", one_norm_svm, decide=lambda X, w, b: product(X, w) + b)
    scores = [
        FormulationClassifier(model).fit(each, labels).decision_function(each)
        for each in (X, X.toarray())
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_a_sparse_elastic_net_takes_under_five_times_the_data():
    def elastic_net(X, y):
        w = cp.Variable(X.shape[1])
        hinges = cp.sum(cp.pos(1 - cp.multiply(y, X @ w)))
        return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum_squares(w) + hinges))

    X = sp.random_array((len(y), 100), density=0.15, rng=0, format="csr")
    solution, peak = solve_and_measure(elastic_net, X)
    size = X.data.nbytes + X.indices.nbytes
    assert (solution.status, solution.solver) == ("optimal", "BOXQP")
    assert size + peak < 5 * size


@pytest.mark.parametrize("stored", [np.array, np.asfortranarray, sp.csr_array, sp.csc_array])
def test_only_exact_copies_of_the_data_are_dropped(stored):
    rows = rng.normal(size=(300, 300))
    X, changed = stored(rows), rows.copy()
    changed[-1, -1] += 1e-9
    matrices = [X, X.T, stored(changed)]
    constants = [cp.Constant(M) for M in matrices]
    drop_copies(cp.Problem(cp.Minimize(0), [M @ cp.Variable(300) <= 1 for M in constants]), [1, X])

    def entries(M):
        return M.data if sp.issparse(M) else M

    shared = [np.shares_memory(entries(M.value), entries(X)) for M in constants]
    assert shared == [True, True, False]
    assert all(abs(M.value - own).max() == 0 for M, own in zip(constants, matrices, strict=True))


@pytest.mark.parametrize("stored", [np.asfortranarray, sp.csr_array])
def test_a_conic_solver_takes_the_data_in_place_of_their_copy(stored):
    def least_squares(A, t):
        w = cp.Variable(A.shape[1])
        return cp.Problem(cp.Minimize(cp.norm(A @ w - t)))

    A, t = rng.normal(size=(7000, 10)), rng.normal(size=7000)
    model = sv.Formulation("least squares", least_squares, takes_sparse=True)
    solution = sv.solve(model, stored(A), t, solver="CLARABEL")
    assert solution.value**2 == pytest.approx(np.linalg.lstsq(A, t)[1].item(), rel=1e-6)


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize("form", ["tidy", "unsorted", "with zeros"])
@pytest.mark.parametrize("is_read_only", [False, True])
def test_sparse_arguments_are_left_as_they_are(solver, form, is_read_only):
    def two_tables(A, B, t):
        u, v = cp.Variable(A.shape[1]), cp.Variable(B.shape[1])
        return cp.Problem(cp.Minimize(cp.norm(A @ u + B @ v - t)))

    A = sp.random_array((7000, 20), density=0.5, rng=0, format="csr")
    A = A[:, ::-1] if form == "unsorted" else A
    A.data[::9] *= form != "with zeros"
    B, t = sp.csr_array((np.sin(9 * A.data), A.indices, A.indptr)), y[:7000]
    least = np.linalg.lstsq(np.hstack([A.toarray(), B.toarray()]), t)[1].item()
    arrays = [A.data, A.indices, A.indptr, B.data]
    before = [each.copy() for each in arrays]
    for each in (*arrays, B.indices, B.indptr):
        each.flags.writeable = not is_read_only
    assert sv.solve(two_tables, A, B, t, solver=solver).value ** 2 == pytest.approx(least, rel=1e-6)
    assert all(map(np.array_equal, arrays, before))
