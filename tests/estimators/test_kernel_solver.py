"""The kernel box QP solver past one block: working sets, cache, threads and single precision."""

import gc
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from convexsv.backends.compiling import compiled
from convexsv.estimators import ELPDD, NSVDD, SVDD, SVM, THSVM, TwoSphereSVDD
from convexsv.kernels import kernel_for, tiles
from convexsv.kernels.gram import Gram
from convexsv.kernels.held import HeldRows
from convexsv.kernels.loops import exponentiate, exponentiate_single, squared_distances
from convexsv.solving.structured.kernel import decomposition, pivoting, smo
from convexsv.solving.structured.kernel.bordered import BorderedFactor
from convexsv.solving.structured.kernel.cache import RowCache
from convexsv.solving.structured.kernel.combinations import OneEach
from convexsv.solving.structured.kernel.problem import KernelQP, certificate
from convexsv.solving.structured.polytope import summing_to
from tests.estimators.estimator_data import gaussian, two_clouds


def gram_of(X, gamma):
    return Gram(kernel_for(X, "rbf", gamma, 3, 0.0), X, 1e9)


@pytest.fixture
def as_if_large(monkeypatch):
    """Threads and single precision, for small data."""
    monkeypatch.setattr(tiles, "WORTHWHILE", 1)
    monkeypatch.setenv("CONVEXSV_THREADS", "3")


def svm_bounds(fit, K, y):
    """Both objectives, from the whole matrix."""
    alpha, point = fit.solution_.multipliers["alpha"], fit.solution_.variables
    f = K @ point["w_coef"]
    primal = point["w_coef"] @ f / 2 + fit.C * np.maximum(0, 1 - y * (f + point["b"])).sum()
    return alpha.sum() - (y * alpha) @ K @ (y * alpha) / 2, primal


@pytest.mark.parametrize(
    ("m", "n", "C", "gamma", "cache_size"),
    [
        (1200, 20, 1.0, 0.05, 2000),  # single precision, then Newton's method
        (900, 20, 1.0, 0.2, 2000),  # nearly every row is free
        (900, 20, 1.0, 0.2, 1),  # more are free than a block holds, and the cache overflows
        (700, 2, 1e3, 0.5, 2000),  # ill conditioned
        (300, 5, 1.0, 0.2, 0.001),  # no cache at all
        pytest.param(3500, 10, 10.0, 0.1, 2000, marks=pytest.mark.long),  # compiled
        pytest.param(5000, 2, 1e4, 1.0, 2000, marks=pytest.mark.long),
    ],
)
def test_the_certificate_is_that_of_the_whole_matrix(as_if_large, m, n, C, gamma, cache_size):
    X, y = two_clouds(m, n)
    fit = SVM(kernel="rbf", gamma=gamma, C=C, cache_size=cache_size).fit(X, y)
    certificate = fit.solution_.certificate
    lower, upper = svm_bounds(fit, gaussian(X, X, gamma), y)
    assert fit.solution_.status == "optimal"
    assert upper - lower <= 1e-6 * upper
    # Its bounds are widened by their rounding, which grows with C.
    expected = pytest.approx((lower, upper), abs=1e-9 * upper + certificate.rounding / 2)
    assert (certificate.lower, certificate.upper) == expected
    assert certificate.gap <= 1e-6


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("model", [SVDD, NSVDD, THSVM, TwoSphereSVDD])
def test_working_sets_agree_with_one_block(model, kernel, as_if_large, monkeypatch):
    X, y = two_clouds(400, 4)
    whole = model(kernel=kernel).fit(X, y)
    monkeypatch.setattr(decomposition, "ONE_BLOCK", 10)
    monkeypatch.setattr(decomposition, "WORKING_SET", 32)
    parts = model(kernel=kernel).fit(X, y)
    assert parts.solution_.status == "optimal"
    assert parts.solution_.value == pytest.approx(whole.solution_.value, rel=1e-9)
    assert parts.decision_function(X) == pytest.approx(whole.decision_function(X), abs=1e-6)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_bordered_factor_gives_newtons_step_as_entries_come_and_go(count):
    rng = np.random.default_rng(count)
    X, sums = rng.normal(size=(60, 5)), 1.0 * (np.arange(60)[:, None] % 3 == np.arange(count))
    H, is_free = gaussian(X, X, 0.5), np.arange(60) < 40
    factor = BorderedFactor(lambda i, j: H[np.ix_(i, j)], np.arange(40), sums, 60)
    for _ in range(6):
        G, shortfall = rng.normal(size=60), rng.normal(size=count)
        d, nu = factor.step(is_free, G, shortfall)
        assert not d[~is_free].any() and d @ sums == pytest.approx(shortfall)
        assert (H @ d + sums @ nu)[is_free] == pytest.approx(G[is_free], abs=1e-7)
        is_free ^= rng.random(60) < 0.15


@pytest.mark.parametrize("fails", [False, True])
def test_pivoting_finishes_a_large_free_set_or_leaves_it_to_blocks(fails, as_if_large, monkeypatch):
    outcomes, solve = [], pivoting.Pivoting.solve
    monkeypatch.setattr(
        pivoting.Pivoting, "solve", lambda *a: outcomes.append(solve(*a)) or outcomes[-1]
    )
    monkeypatch.setattr(pivoting, "_MOST_STEPS", 1 if fails else 40)
    monkeypatch.setattr(decomposition, "ONE_BLOCK", 10)
    monkeypatch.setattr(decomposition, "_MANY_FREE", 100)
    monkeypatch.setattr(decomposition, "WORKING_SET", 32)
    X, y = two_clouds(900, 10)
    fit = SVM(kernel="rbf", gamma=0.1, C=100).fit(X, y)
    lower, upper = svm_bounds(fit, gaussian(X, X, 0.1), y)
    assert upper - lower <= 1e-6 * upper and outcomes[0] is not fails


@pytest.mark.parametrize("model", [SVM, SVDD])
def test_an_easy_fit_works_out_few_rows_of_the_kernel(model, monkeypatch):
    rows, hold = [], HeldRows.hold
    monkeypatch.setattr(
        HeldRows, "hold", lambda held, k: (hold(held, k), rows.append(held.count))[0]
    )
    X, y = two_clouds(1000, 5)
    X += 2 * y[:, None]
    lazy = model(kernel="rbf", gamma=0.02).fit(X, y).solution_
    assert lazy.status == "optimal" and 0 < max(rows) < 500
    monkeypatch.setattr("convexsv.kernels.gram._QUICK_TO_FILL", 1000)
    assert model(kernel="rbf", gamma=0.02).fit(X, y).solution_.value == pytest.approx(lazy.value)


def test_a_fit_frees_its_kernel_matrix_without_the_garbage_collector():
    X, y = two_clouds(500, 5)
    fit = SVM(kernel="rbf").fit(X, y)
    gc.disable()
    try:
        assert peak_bytes(lambda: [fit.fit(X, y) for _ in range(10)]) < 3 * 8 * 500**2
    finally:
        gc.enable()


def test_it_solves_as_libsvm_does():
    X, y = two_clouds(700, 5)
    expected = SVC(tol=1e-8).fit(X, y).decision_function(X)
    assert SVM(kernel="rbf").fit(X, y).decision_function(X) == pytest.approx(expected, abs=1e-4)


def test_the_number_of_threads_changes_no_digit(as_if_large, monkeypatch):
    X, y = two_clouds(1100, 10)
    threaded = SVM(kernel="rbf").fit(X, y).decision_function(X)
    monkeypatch.setenv("CONVEXSV_THREADS", "1")
    assert list(SVM(kernel="rbf").fit(X, y).decision_function(X)) == list(threaded)


def test_the_certificate_refutes_a_point_that_is_not_optimal(as_if_large):
    X, y = two_clouds(200, 4)
    best = SVM(kernel="rbf", gamma=0.5).fit(X, y).solution_
    box = summing_to(0.0, np.minimum(y, 0.0), np.maximum(y, 0.0))
    qp = KernelQP(OneEach(np.arange(200), 200), None, None, None, y * 1.0, box, np.zeros(200, int))
    found = certificate(qp, gram_of(X, 0.5), 0.9 * y * best.multipliers["alpha"])
    assert found.value - found.gap < -best.value < found.value
    assert found.gap > 0.01 * best.value


@given(st.integers(0, 10**6), st.sampled_from([1e-6, 0.02, 1.0, 20.0]), st.sampled_from([1, 7, 50]))
def test_single_precision_stays_within_its_bound(seed, gamma, n):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(4, size=(750, n)) + 1e3
    new = np.vstack([X[:740] + 0.01, X[:10] * 1e25])
    weights = rng.normal(size=750) * 10.0 ** rng.integers(-50, 50)
    gram = gram_of(X, gamma)
    values, errors = gram.expansion(weights).estimate(gram.kernel.rows(new))
    exact = gaussian(new, X, gamma) @ weights
    assert np.all(abs(values - exact) <= errors + 1e-12 * abs(weights).max())


def test_a_few_far_samples_do_not_widen_the_bound_of_the_others():
    X, y = two_clouds(800, 50)
    bounds = []
    for stretch in (1, 8):
        gram = gram_of(np.vstack([stretch * X[:3], X[3:]]), 0.01)
        values, errors = gram.expansion(y * 1.0).estimate(gram.rows)
        assert np.all(abs(values - gram.whole @ y) <= errors)
        bounds.append(np.median(errors))
    assert 0 < bounds[1] < 2 * bounds[0]


@pytest.mark.parametrize("model", [SVM, THSVM, TwoSphereSVDD, SVDD])
def test_predict_is_exact_at_the_boundary(model, as_if_large):
    X, y = two_clouds(300, 10, apart=2)
    fit = model(kernel="rbf").fit(X, y)
    scores = fit.decision_function(X)
    inner, outer = X[np.argsort(scores)[-20:]], X[np.argsort(scores)[:20]]
    for _ in range(32):
        middle = (inner + outer) / 2
        is_inner = (fit.decision_function(middle) > 0)[:, None]
        inner, outer = np.where(is_inner, middle, inner), np.where(is_inner, outer, middle)
    close = np.vstack([inner + 3 * (inner - outer), outer + 3 * (outer - inner)])
    assert any(rule.estimates(close)[1].max() > 1e-7 for rule in fit.rules_)
    assert list(fit.predict(close)) == [1] * 20 + [-1] * 20


def test_the_cache_is_right_while_it_overflows():
    X, _ = two_clouds(1500, 3)
    cache = RowCache(gram_of(X, 0.5), single=False, budget=8 * 1500 * 50)
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 70, size=40):
        chosen, weights = rng.choice(100, count, replace=False), rng.normal(size=count)
        expected = gaussian(X, X[chosen]) @ weights
        np.testing.assert_allclose(cache.times(chosen, weights), expected, atol=1e-12)


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_stays_within_the_budget(monkeypatch):
    monkeypatch.setenv("CONVEXSV_THREADS", "2")
    X, y = two_clouds(2500, 8)  # the whole matrix takes 50 MB
    fit = SVM(kernel="rbf", cache_size=8).fit(X[:20], y[:20])
    assert peak_bytes(lambda: fit.fit(X, y)) < 13e6
    assert fit.solution_.status == "optimal"
    new = np.tile(X, (8, 1))  # and its values at the support vectors 200 MB
    assert peak_bytes(lambda: fit.predict(new)) < 13e6


@pytest.mark.parametrize("model", [SVM, ELPDD])
def test_a_time_limit_leaves_true_bounds_and_a_warning(model):
    X, y = two_clouds(300, 5)
    with pytest.warns(ConvergenceWarning, match="time limit"):
        stopped = model(kernel="rbf", time_limit=1e-9).fit(X, y).solution_.certificate
    assert stopped.lower < model(kernel="rbf").fit(X, y).solution_.value < stopped.upper


def test_a_thin_factor_is_given_only_if_it_reproduces_the_matrix():
    X, _ = two_clouds(300, 2)
    Z = gram_of(X, 0.1).thin_factor(150)
    assert Z.shape[1] < 150
    np.testing.assert_allclose(Z @ Z.T, gaussian(X, X, 0.1), atol=1e-12)
    assert gram_of(X, 50.0).thin_factor(150) is None


def test_the_loop_is_compiled_where_no_cache_can_be_written(monkeypatch):
    import numba

    def njit(cache=False, **options):
        if cache:
            raise RuntimeError("cannot cache function 'abs': no locator available")
        return lambda function: function

    monkeypatch.setattr(numba, "njit", njit)
    assert compiled(abs)(-2) == 2


@given(st.lists(st.floats(-699, 5), min_size=1, max_size=40))
def test_the_compiled_exponential_is_right_to_its_last_digit(exponents):
    exponentiate(values := np.array([*exponents, 0.0, -701, -np.inf]))
    np.testing.assert_array_max_ulp(values[:-3], np.exp(exponents), 1)
    assert list(values[-3:]) == [1, 0, 0]


def test_the_exponential_in_single_precision_is_right_to_two_units():
    exponents = np.linspace(-79.9, 1, 10**6).astype(np.float32)
    exponentiate_single(values := np.array([*exponents, 0.0, -81, -np.inf], np.float32))
    exact = np.exp(exponents.astype(float)).astype(np.float32)
    np.testing.assert_array_max_ulp(values[:-3], exact, 2)
    assert list(values[-3:]) == [1, 0, 0]


@pytest.mark.parametrize("n", [1, 4, 7])
def test_squared_distances_keep_their_digits_far_from_the_origin(n):
    A, B = (np.random.default_rng(m).integers(9, size=(m, n)) for m in (5, 300))
    exact = np.sum((A[:, None] - B) ** 2, axis=2)
    assert np.array_equal(squared_distances(A + 1e15, B + 1e15), exact)


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_the_multiplier_of_a_sum_minimises_the_gap(seed, size):
    rng = np.random.default_rng(seed)
    G, (above, below) = rng.integers(5, size=size) * 1.0, rng.integers(3, size=(2, size)) * 1.0

    def gap(nu):
        return above @ np.maximum(G - nu, 0) + below @ np.maximum(nu - G, 0)

    nu = smo.levels(G, np.zeros(size), -below, above, np.zeros(size, int), 1)[0]
    best = [each for each in range(5) if gap(each) == min(map(gap, range(5)))]
    assert gap(nu) == gap(best[0])
    if above.any() and below.any():
        assert nu == (best[0] + best[-1]) / 2


@pytest.mark.parametrize("far", [20.0, 2000.0])
def test_outliers_keep_their_digits_and_leave_the_others_in_single_precision(far, as_if_large):
    X, y = two_clouds(1300, 3)
    X[:12] = far + X[:12] / 3
    gram = gram_of(X, 0.5)
    assert gram.kernel.has_outliers
    assert abs(gram.whole - gaussian(X, X, 0.5)).max() <= gram.kernel.precision
    values, errors = gram.expansion(y * 1.0).estimate(gram.rows)
    assert errors.any() and np.all(abs(values - gram.whole @ y) <= errors + 1e-11)
    fit = SVM(kernel="rbf", gamma=0.5).fit(X, y)
    lower, upper = svm_bounds(fit, gaussian(X, X, 0.5), y)
    assert upper - lower <= 1e-6 * upper
