"""Kernel models whose rows hold several samples: pairs, bags and weighted means."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import convexsv as sv
from convexsv.cvxpy_tree.variables import assign
from convexsv.errors import TooLargeError
from convexsv.estimators import FormulationClassifier, PathSearchCV, kernel_fitting, span_fitting
from convexsv.kernels.gram import Gram
from convexsv.solving.structured.kernel import decomposition, vectors
from tests.cases.published import rank_svm
from tests.estimators.estimator_data import gaussian, two_clouds
from tests.estimators.test_kernel_shapes import T, X, Y, fitted, minimise, plane

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def hinges(y, f):
    return cp.sum(cp.pos(1 - cp.multiply(y, f)))


def attribute(y):
    return np.sin(np.arange(len(y))) + y


def class_gap(X, y):
    return X[y == 1].mean(axis=0) - X[y == -1].mean(axis=0)


def rank(X, t):
    return rank_svm.primal(X, np.round(3 * t))


def rank_by_scores(X, t):
    w, _, ridge, _ = plane(X)
    order, f = np.argsort(t), X @ w  # repeated samples make pairs of length 0
    return minimise(ridge + cp.sum_squares(cp.pos(0.1 - cp.diff(f[order]))))


def every_pair(X, y):
    w, _, ridge, _ = plane(X)
    pairs = (X[y == 1][:, None] - X[y == -1][::4]).reshape(-1, X.shape[1])
    return minimise(ridge + 0.1 * cp.sum(cp.pos(1 - pairs @ w)))


def covariance_bound(X, y, C=1.0):
    _, _, ridge, f = plane(X)
    z = attribute(y) - attribute(y).mean()
    return minimise(ridge + C * hinges(y, f), cp.abs(z @ f) / len(y) <= 0.1)


def covariance_by_numpy(X, y):
    w, _, ridge, f = plane(X)
    return minimise(ridge + hinges(y, f), attribute(y) @ X @ w <= 7)


def equal_opportunity(X, y):
    w, _, ridge, f = plane(X)
    group = np.arange(len(y)) % 2 == 0
    gap = X[group & (y == 1)].mean(axis=0) - X[~group & (y == 1)].mean(axis=0)
    return minimise(ridge + hinges(y, f), gap @ w == 0)


def penalised_means(X, y):
    _, _, ridge, f = plane(X)
    penalties = cp.square(attribute(y) @ f) / 70 + cp.pos(2 - cp.mean(f[y == 1]))
    return minimise(ridge + hinges(y, f) + penalties)


def balanced(X, y):
    _, _, ridge, f = plane(X)
    return minimise(ridge + hinges(y, f), cp.mean(f) == 0.3)


def pulled_and_bounded(X, y):
    w, _, ridge, f = plane(X)
    pull = np.cos(np.arange(len(y))) @ X @ w / 3
    return minimise(ridge + pull + hinges(y, f), cp.mean(f[::2]) >= 0.5)


def with_prior(X, y):
    w, _, _, f = plane(X)
    prior = 9 * class_gap(X, y)
    return minimise(cp.sum_squares(w - prior) + 0.1 * cp.sum_squares(w) + hinges(y, f))


def bags(X, y):
    w, b, ridge, _ = plane(X)
    members = np.argsort(y, kind="stable").reshape(-1, 5)
    return minimise(ridge + 9 * hinges(y[members[:, 0]], X[members].mean(axis=1) @ w + b))


def between_samples(X, y):
    """The bias comes first in its variable."""
    w, A = cp.Variable(X.shape[1] + 1, name="w"), np.c_[np.ones(len(y)), X]
    own, share = A[y == 1], np.linspace(0, 1, np.sum(y == 1))[:, None]
    mixed = share * own + (1 - share) * own[::-1]
    return minimise(cp.sum_squares(w) + hinges(y, A @ w) + cp.sum(cp.pos(1 - mixed @ w)))


def anchored(X, t):
    _, _, ridge, f = plane(X)
    return minimise(ridge + cp.norm1(f - t), f[5:60:4] == t[5:60:4] + 0.1)


def correlated_intercepts(X, y):
    _, _, ridge, f = plane(X)
    u = cp.Variable(2)
    prior = cp.quad_form(u, np.array([[2.0, 1.0], [1.0, 2.0]]))
    return minimise(ridge + prior + hinges(y, f + u[np.arange(len(y)) % 2]))


def capped_reward(X, y):
    """Its inequality need not be tight, since the reward has a limit."""
    _, _, ridge, f = plane(X)
    short, spare = cp.Variable(len(y), nonneg=True), cp.Variable(len(y), bounds=[0, 0.01])
    cost = ridge + cp.sum(short) - 0.05 * cp.sum(spare)
    return minimise(cost, cp.multiply(y, f) >= 1 - short + spare)


MODELS = [
    *(rank, rank_by_scores, every_pair, covariance_bound, covariance_by_numpy, equal_opportunity),
    *(penalised_means, balanced, pulled_and_bounded, with_prior, bags, between_samples, anchored),
    *(correlated_intercepts, capped_reward),
]
AS_IF_LARGE = {
    "one block": {},
    "working sets": {"ONE_BLOCK": 10, "WORKING_SET": 16},
    "pivoting": {"ONE_BLOCK": 10, "WORKING_SET": 16, "_MANY_FREE": 2, "_FEW_STEPS": 0.5},
}


def solved(primal, **options):
    rule = (lambda X, w: X @ w[1:]) if primal is between_samples else (lambda X, w: X @ w)
    return fitted(primal, decide=rule, **options).solution_


def on_features(primal, K):
    squares, axes = np.linalg.eigh(K)
    return primal(axes * np.sqrt(np.maximum(squares, 0)), T if "t" in sv.load(primal).data else Y)


@pytest.mark.parametrize("way", AS_IF_LARGE)
@pytest.mark.parametrize("primal", MODELS, ids=lambda primal: primal.__name__)
def test_it_finds_what_cvxpy_does_on_the_features(primal, way, monkeypatch):
    for name, value in AS_IF_LARGE[way].items():
        monkeypatch.setattr(decomposition, name, value)
        monkeypatch.setattr(vectors, "_WIDEST_PROBE", 20)
    solution, K = solved(primal), gaussian(X, X, 0.5)
    assert (solution.status, solution.solver) == ("optimal", "KERNELQP")
    problem = on_features(primal, K)
    assert solution.value == pytest.approx(problem.solve(cp.CLARABEL), rel=1e-6)
    length = np.sum(problem.var_dict["w"].value[-len(X) :] ** 2)
    c = solution.variables["w_coef"]
    assert c @ K @ c == pytest.approx(length, rel=1e-3)
    assert assign(dual := sv.dualize(problem), solution.multipliers)
    assert dual.objective.value == pytest.approx(solution.value, rel=1e-6)
    assert all(np.max(each.violation()) < 1e-7 for each in dual.constraints)


@pytest.mark.parametrize("primal", MODELS, ids=lambda primal: primal.__name__)
def test_with_samples_of_unequal_norms(primal, monkeypatch):
    monkeypatch.setattr(vectors, "_WIDEST_PROBE", 20)
    solution = solved(primal, kernel="poly", coef0=1.0)
    assert (solution.status, solution.solver) == ("optimal", "KERNELQP")
    expected = on_features(primal, (0.5 * X @ X.T + 1) ** 3).solve(cp.CLARABEL)
    assert solution.value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("primal", [rank, covariance_bound, pulled_and_bounded])
def test_a_thin_factor_holds_the_combinations_too(primal, monkeypatch):
    expected, used = solved(primal, gamma=0.01).value, []
    thin_factor = Gram.thin_factor
    monkeypatch.setattr(Gram, "thin_factor", lambda *a: used.append(thin_factor(*a)) or used[-1])
    monkeypatch.setattr(decomposition, "ONE_BLOCK", 10)
    monkeypatch.setattr(decomposition.Decomposition, "_descend", lambda *_: False)
    monkeypatch.setattr(decomposition.Decomposition, "_finish", lambda *_: None)
    assert solved(primal, gamma=0.01).value == pytest.approx(expected, rel=1e-6)
    assert used[0] is not None


def test_the_published_ranking_dual_gets_its_multipliers():
    solution = fitted(rank_svm.primal, rank_svm.dual, lambda X, w: X @ w).solution_
    assert (solution.solver, list(solution.multipliers)) == ("KERNELQP", ["alpha"])


def nearest_pairs(X, y):
    w, _, ridge, f = plane(X)
    nearest = np.argsort(np.linalg.norm(X[:, None] - X, axis=2).round(6), kind="stable")[:, 3]
    return minimise(ridge + hinges(y, f) + cp.norm1((X - X[nearest]) @ w))


def weighted_by_distance(X, y):
    _, _, ridge, f = plane(X)
    return minimise(ridge + hinges(y, f), np.linalg.norm(X - X.mean(axis=0), axis=1) @ f >= 30)


def by_covariance(X, y):
    w, _, ridge, f = plane(X)
    return minimise(ridge + cp.quad_form(w, cp.psd_wrap(X.T @ X)) + hinges(y, f))


def slacks_that_loosen_each_other(X, t):
    _, _, ridge, f = plane(X)
    a, e = cp.Variable(len(t), nonneg=True), cp.Variable(len(t), nonneg=True)
    return minimise(ridge + cp.norm1(f - t), a - 2 * e <= f, e - 2 * a <= f)


@pytest.mark.parametrize(
    "primal",
    [
        nearest_pairs,
        weighted_by_distance,
        by_covariance,
        slacks_that_loosen_each_other,
    ],
)
def test_a_model_of_another_shape_is_solved_on_its_features(primal):
    solution = solved(primal)
    assert solution.solver != "KERNELQP"
    expected = on_features(primal, gaussian(X, X, 0.5)).solve(cp.CLARABEL)
    assert solution.value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_weights_that_sum_to_zero_keep_their_multiplier(seed):
    z = 1.0 * (np.random.default_rng(seed).normal(size=len(Y)) + X[:, 0] > 0)

    def primal(X, y):
        _, _, ridge, f = plane(X)
        penalty = cp.square((z[::-1] - z.mean()) @ f) if seed % 2 else 0
        return minimise(ridge + hinges(y, f) + penalty, ((z - z.mean()) @ f <= 0.1).set_label("mu"))

    solution, problem = solved(primal), on_features(primal, gaussian(X, X, 0.5))
    problem.solve(cp.CLARABEL)
    assert solution.solver == "KERNELQP"
    assert solution.multipliers["mu"] == pytest.approx(problem.constraints[0].dual_value, rel=1e-4)
    assert assign(dual := sv.dualize(problem), solution.multipliers)
    assert dual.objective.value == pytest.approx(solution.value, rel=1e-6)


@pytest.mark.parametrize("period", range(2, 8))
def test_a_bias_that_cancels_everywhere_gains_nothing_from_rounding(period):
    def primal(X, t):
        _, _, ridge, f = plane(X)
        group = np.arange(len(t)) % period == 0
        ranking = cp.sum(cp.pos(1 - cp.diff(f[np.argsort(t)])))
        return minimise(ridge + ranking, cp.mean(f[group]) - cp.mean(f[~group]) == 1)

    solution = solved(primal)
    expected = on_features(primal, gaussian(X, X, 0.5)).solve(cp.CLARABEL)
    assert (solution.solver, solution.value) == ("KERNELQP", pytest.approx(expected, rel=1e-6))


CONTRADICTIONS = {
    "bounds": lambda f: [cp.mean(f) >= 1, cp.mean(f) <= 0.999],
    "equalities": lambda f: [cp.mean(f) == 1, cp.sum(f) == 0],
    "groups": lambda f: [cp.mean(f[::2]) >= 0.5, cp.mean(f[1::2]) >= 0.5, cp.mean(f) <= 0],
    "cycle": lambda f: [f[[0, 1, 2]] - f[[1, 2, 0]] >= 1],
}


@pytest.mark.parametrize("affordable", [10, 4000])
@pytest.mark.parametrize("name", CONTRADICTIONS)
def test_contradictory_rows_are_called_infeasible(name, affordable, monkeypatch):
    monkeypatch.setattr(span_fitting, "AFFORDABLE", affordable)

    def primal(X, y):
        _, _, ridge, f = plane(X)
        return minimise(ridge + hinges(y, f), *CONTRADICTIONS[name](f))

    with pytest.raises(sv.InputError, match="infeasible"):
        solved(primal)


@pytest.mark.parametrize("strength", [1e14, 1e16])
def test_the_rounding_of_a_strong_prior_does_not_make_the_optimum_zero(strength):
    def primal(X, y):
        w, _, _, f = plane(X)
        return minimise(strength * cp.sum_squares(w - class_gap(X, y)) + hinges(y, f))

    b, K = cp.Variable(), (0.5 * X @ X.T + 1) ** 3
    at_prior = minimise(hinges(Y, class_gap(K, Y) + b)).solve(cp.CLARABEL)
    assert solved(primal, kernel="poly", coef0=1.0).value == pytest.approx(at_prior, rel=1e-6)


DESCRIPTIONS = {
    "length": (lambda X, y, w: np.linalg.norm(class_gap(X, y)), False),
    "threshold": (lambda X, y, w: bool(np.linalg.norm(class_gap(X, y)) > 0.6), False),
    "mask": (lambda X, y, w: np.linalg.norm(X - X[0], axis=1) < 1, False),
    "margins": (lambda X, y, w: np.where(y > 0, X @ w, np.nan), True),
    "zero": (lambda X, y, w: np.sum(X @ w - np.mean(X @ w)), True),
}


@pytest.mark.parametrize("name", DESCRIPTIONS)
@pytest.mark.parametrize("primal", [with_prior, covariance_bound])
def test_described_values_are_those_of_the_feature_space(primal, name):
    function, is_in_span = DESCRIPTIONS[name]
    rules = {"decide": lambda X, w: X @ w, "describe": lambda X, y, w: {name: function(X, y, w)}}
    model = sv.Formulation("own", primal, **rules)
    fast, plain = (
        FormulationClassifier(model, kernel="rbf", gamma=0.5, solver=solver).fit(X, Y).solution_
        for solver in ("auto", "CLARABEL")
    )
    assert fast.solver == "KERNELQP" or not is_in_span
    assert fast.variables[name] == pytest.approx(plain.variables[name], abs=1e-3, nan_ok=True)


def test_rounding_in_the_constants_of_redundant_rows_is_no_contradiction():
    def primal(X, t):
        _, _, ridge, f = plane(X)
        t = t - t.mean()
        return minimise(ridge + cp.norm1(f - t), cp.mean(f) >= 1e-17, cp.sum(f) <= -1e-17)

    assert (solved(primal).solver, solved(primal).status) == ("KERNELQP", "optimal")


def test_a_run_that_diverges_is_no_optimum_of_zero(monkeypatch):
    """The rows contradict each other only because samples repeat, as no weight shows."""
    monkeypatch.setattr(kernel_fitting, "AFFORDABLE", 10)

    def primal(X, y):
        _, _, ridge, f = plane(X)
        return minimise(ridge + hinges(y, f), cp.sum(f[:4]) >= cp.sum(f[-4:]) + 1)

    with pytest.raises((sv.InputError, ConvergenceWarning)):
        solved(primal)


def test_too_many_long_rows_are_refused_after_a_few_builds(monkeypatch):
    monkeypatch.setattr(vectors, "_WIDEST_PROBE", 12)
    monkeypatch.setattr(kernel_fitting, "MANY_ROWS", 50)
    widths = []

    def centred(X, y):
        widths.append(X.shape[1])
        _, _, ridge, f = plane(X - X.mean(axis=0))
        return minimise(ridge + hinges(y, f))

    assert "combinations of samples" in solved(centred).notes[-1]
    assert 0 < widths.count(12) < 10


def test_reading_ends_at_the_time_limit():
    with pytest.raises(TooLargeError, match="time ran out while rank was read"):
        solved(rank, time_limit=1e-9)


def test_a_grid_has_the_scores_of_separate_fits():
    samples, labels = two_clouds(150, 3, apart=1.5)
    model = sv.Formulation("fair", covariance_bound, decide=lambda X, w, b: X @ w + b)
    estimator = FormulationClassifier(model, kernel="rbf")
    grid = {"C": [0.3, 1, 9], "gamma": [0.1, 1]}
    path, plain = (
        search(estimator, grid, cv=2, scoring="roc_auc").fit(samples, labels).cv_results_
        for search in (PathSearchCV, GridSearchCV)
    )
    assert path["mean_test_score"] == pytest.approx(plain["mean_test_score"], abs=1e-9)
