"""Users' own models reach the kernel solver however they are spelt, and no other model does."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning

import convexsv as sv
from convexsv.backends import memory
from convexsv.cvxpy_tree.variables import assign
from convexsv.errors import TooLargeError
from convexsv.estimators import (
    FormulationClassifier,
    FormulationDetector,
    FormulationRegressor,
    kernel_fitting,
    span_fitting,
)
from convexsv.solving.structured.kernel import decomposition
from convexsv.solving.structured.kernel.opaque import only_multiplies
from convexsv.solving.structured.kernel.pivoting import Pivoting
from convexsv.solving.structured.kernel.stand_in import StandIn
from tests.cases.published import npsvm
from tests.estimators.estimator_data import gaussian, two_clouds
from tests.structured import tall_models
from tests.structured.tall_models import LOSSES

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

X, Y = two_clouds(70, 3, apart=1.5)
X = X[np.r_[:66, :4]]  # with repeats
Y, T = Y[np.r_[:66, :4]], np.sin(X[:, 0]) + X[:, 1] / 3
NEW = np.random.default_rng(1).normal(size=(15, 3))


def plane(X):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    return w, b, cp.sum_squares(w) / 2, X @ w + b


def minimise(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


def hinge(X, y, C=2.0):
    _, _, ridge, f = plane(X)
    return cp.Problem(cp.Maximize(-ridge / C - cp.sum(cp.pos(1 - cp.multiply(y, f)))))


def hard_margin(X, y):
    _, _, ridge, f = plane(X)
    return minimise(ridge, cp.multiply(y, f) >= 1)


def looped(X, y):
    w, b, ridge, _ = plane(X)
    xi = cp.Variable(len(y), nonneg=True)
    return minimise(ridge + sum(xi), *(y[i] * (X[i] @ w + b) >= 1 - xi[i] for i in range(len(y))))


def nu_svm(X, y, nu=0.4):
    _, _, ridge, f = plane(X)
    rho, xi = cp.Variable(nonneg=True), cp.Variable(len(y))
    return minimise(ridge - nu * rho + cp.mean(xi), cp.multiply(y, f) >= rho - xi, xi >= 0)


def bounded_margin(X, y):
    """Its constraint on ρ is active."""
    _, _, ridge, f = plane(X)
    rho = cp.Variable()
    return minimise(ridge - 9 * rho + cp.sum(cp.pos(rho - cp.multiply(y, f))), rho >= 3)


def squared_hinge(X, y):
    _, _, ridge, f = plane(X)
    xi = cp.Variable(len(y))
    return minimise(ridge + 3 * cp.sum_squares(xi), cp.multiply(y, f) >= 1 - xi, xi >= 0)


def pinball(X, y, tau=0.3):
    _, _, ridge, f = plane(X)
    xi, miss = cp.Variable(len(y)), 1 - cp.multiply(y, f)
    return minimise(ridge + cp.sum(xi), miss <= xi, -tau * miss <= xi)


def regularised_bias(X, y):
    z = cp.Variable(X.shape[1] + 1, name="z")
    f = np.hstack([X, np.ones((len(X), 1))]) @ z
    return minimise(cp.norm(z) ** 2 + cp.sum(cp.pos(1 - cp.multiply(y, f))))


def least_squares(X, y):
    _, _, ridge, f = plane(X)
    e = cp.Variable(len(y))
    return minimise(ridge + 5 * cp.sum_squares(e), cp.multiply(y, f) == 1 - e)


def parametric_margin(X, y, nu=0.4):
    A, B = X[y == 1], X[y == -1]
    w, b, ridge, f = plane(A)
    return minimise(ridge + nu * (B.mean(axis=0) @ w + b) + cp.sum(cp.neg(f)) / len(A))


def twin(X, y):
    w, b, ridge, f = plane(X[y == 1])
    return minimise(1e-2 * ridge + cp.sum_squares(f) + cp.sum(cp.pos(1 + X[y == -1] @ w + b)))


def rare_class(X, y):
    """Three of its slacks are fewer than a plane has entries."""
    w, b, ridge, f = plane(X[y == 1])
    xi = cp.Variable(3, nonneg=True)
    others = X[y == -1][:3] @ w + b
    return minimise(ridge + cp.sum(cp.pos(1 - f)) + 2 * cp.sum(xi), others <= xi - 1)


def two_planes(X, y):
    """The level of its largest hinges is held at 0."""
    _, _, ridge, f = plane(X)
    v = cp.Variable(X.shape[1], name="v")
    other = cp.sum_squares(v) + cp.sum(cp.pos(1 - cp.multiply(y, X @ v)))
    return minimise(ridge + cp.sum_largest(cp.pos(1 - cp.multiply(y, f)), 65) + other)


def tube(X, t, eps=0.1):
    _, _, ridge, f = plane(X)
    over, under = cp.Variable(len(t), nonneg=True), cp.Variable(len(t), nonneg=True)
    return minimise(ridge + cp.sum(over + under), f - t <= eps + over, t - f <= eps + under)


def tube_by_abs(X, t, eps=0.1):
    _, _, ridge, f = plane(X)
    xi = cp.Variable(len(t), nonneg=True)
    return minimise(ridge + 4 * cp.sum(xi), cp.abs(f - t) <= eps + xi)


def nu_svr(X, t, nu=0.4):
    _, _, ridge, f = plane(X)
    eps, xi = cp.Variable(nonneg=True), cp.Variable((2, len(t)), nonneg=True)
    cost = ridge + nu * len(t) * eps + cp.sum(xi)
    return minimise(cost, f - t <= eps + xi[0], t - f <= eps + xi[1])


def huber(X, t):
    _, _, ridge, f = plane(X)
    return minimise(ridge + cp.sum(cp.huber(f - t, 0.1)))


def with_trend(X, t):
    """Its two equalities are no sums over separate groups."""
    _, _, ridge, f = plane(X)
    return minimise(ridge + cp.norm1(f + cp.Variable() * np.linspace(0, 1, len(t)) - t))


def one_class(X, nu=0.3):
    _, b, ridge, f = plane(X)
    return minimise(ridge + b + cp.sum(cp.neg(f)) / (nu * len(X)))


def ball(X, C=0.1):
    c, R2 = cp.Variable(X.shape[1], name="c"), cp.Variable(nonneg=True, name="R2")
    xi = cp.Variable(len(X), nonneg=True)
    return minimise(R2 + C * cp.sum(xi), cp.sum(cp.square(X - c[None]), axis=1) <= R2 + xi)


def ball_with_squared_losses(X):
    c, R2 = cp.Variable(X.shape[1], name="c"), cp.Variable(name="R2")
    return minimise(R2 + cp.sum_squares(cp.pos(cp.sum_squares(X - c[None], axis=1) - R2)))


def ball_of_the_farthest(X):
    c = cp.Variable(X.shape[1], name="c")
    return minimise(cp.cvar(cp.sum_squares(X - c[None], axis=1), 0.8))


def looped_ball(X):
    c, R2 = cp.Variable(X.shape[1], name="c"), cp.Variable(name="R2")
    return minimise(R2, *(cp.sum_squares(x - c) <= R2 for x in X))


def small_sphere_large_margin(X, y):
    c, rho, margin = cp.Variable(X.shape[1], name="c"), cp.Variable(name="rho"), cp.Variable()
    excess = np.sum(X**2, axis=1) - 2 * X @ c - rho
    losses = cp.sum(cp.pos(excess[y == 1])) + cp.sum(cp.pos(margin - excess[y == -1]))
    return minimise(rho + cp.sum_squares(c) - 0.5 * margin + 0.2 * losses)


RULES = {
    regularised_bias: lambda X, z: X @ z[:-1] + z[-1],
    ball: lambda X, c, R2: R2 - np.sum((X - c) ** 2, axis=1),
    ball_with_squared_losses: lambda X, c, R2: R2 - np.sum((X - c) ** 2, axis=1),
    ball_of_the_farthest: lambda X, c: 1 - np.sum((X - c) ** 2, axis=1),
    looped_ball: lambda X, c, R2: R2 - np.sum((X - c) ** 2, axis=1),
    small_sphere_large_margin: lambda X, c, rho: rho + 2 * X @ c - np.sum(X**2, axis=1),
}
MODELS = [
    *(hinge, hard_margin, looped, nu_svm, bounded_margin, squared_hinge, pinball, least_squares),
    *(parametric_margin, twin, rare_class, npsvm.primal, tube, tube_by_abs, nu_svr, huber),
    *(with_trend, two_planes, one_class, *RULES),
]


def fitted(primal, dual=None, decide=None, **options):
    decide = decide or RULES.get(primal, lambda X, w, b: X @ w + b)
    model = sv.Formulation(primal.__name__, primal, dual, decide=decide)
    kind, labels = {"y": (FormulationClassifier, Y), "t": (FormulationRegressor, T)}.get(
        model.data[-1], (FormulationDetector, None)
    )
    return kind(model, **{"kernel": "rbf", "gamma": 0.5} | options).fit(X, labels)


def by_cvxpy(primal, K):
    """The optimum and the scores of the new samples, on explicit features."""
    squares, axes = np.linalg.eigh(K)
    Z = axes * np.sqrt(np.maximum(squares, 0))
    data = {"X": Z[: len(X)], "y": Y, "t": T}
    problem = primal(**{name: data[name] for name in sv.load(primal).data})
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    decide = RULES.get(primal, lambda X, w, b: X @ w + b)
    names = decide.__code__.co_varnames[1 : decide.__code__.co_argcount]
    return problem.value, decide(Z[len(X) :], *(problem.var_dict[name].value for name in names))


def scores(fit):
    return fit.rules_[0].scores(NEW)


@pytest.mark.parametrize("primal", MODELS, ids=lambda primal: primal.__name__)
def test_it_finds_what_cvxpy_does_on_the_features(primal, monkeypatch):
    both = np.vstack([X, NEW])
    value, expected = by_cvxpy(primal, gaussian(both, both, 0.5))
    fits = [fitted(primal)]
    monkeypatch.setattr(decomposition, "ONE_BLOCK", 10)
    monkeypatch.setattr(decomposition, "WORKING_SET", 16)
    for fit in [*fits, fitted(primal)]:
        assert (fit.solution_.status, fit.solution_.solver) == ("optimal", "KERNELQP")
        assert fit.solution_.value == pytest.approx(value, rel=1e-7)
        assert scores(fit) == pytest.approx(expected, abs=2e-4)


SMOOTH = {"logistic", "log_sum_exp", "softmax", "exponential", "poisson", "barrier"}
SMOOTH |= {"logistic_of_a_bound", "soft_maximum"}


@pytest.mark.parametrize("loss", [name for name in LOSSES if name not in SMOOTH])
@pytest.mark.parametrize("counts", [1, np.arange(70) % 7 < 6], ids=["all", "weights of zero"])
def test_every_spelling_of_a_loss_gets_multipliers_that_hold_on_the_features(loss, counts):
    def primal(X, y):
        return tall_models.model(loss, "ridge", X, y, C=1.0, counts=counts)

    solution = fitted(primal).solution_
    is_box = loss != "a_piece_that_never_counts"
    assert (solution.status, solution.solver == "KERNELQP") == ("optimal", is_box)
    squares, axes = np.linalg.eigh(gaussian(X, X, 0.5))
    problem = primal(axes * np.sqrt(np.maximum(squares, 0)), Y)
    assert assign(dual := sv.dualize(problem), solution.multipliers)
    assert dual.objective.value == pytest.approx(solution.value, rel=1e-7)
    assert all(np.max(c.violation()) < 1e-7 for c in dual.constraints)
    assert solution.value == pytest.approx(problem.solve(cp.CLARABEL), rel=1e-6)


def test_a_hard_margin_so_thin_that_rounding_breaks_its_constraints():
    samples, labels = two_clouds(1500, 10, apart=1)
    model = sv.Formulation("hard", hard_margin, decide=lambda X, w, b: X @ w + b)
    fit = FormulationClassifier(model, kernel="rbf", gamma=0.02).fit(samples, labels)
    solution, K = fit.solution_, gaussian(samples, samples, 0.02).astype(np.longdouble)
    assert (solution.status, solution.solver) == ("optimal", "KERNELQP")
    assert solution.value > 1e6
    c, b = solution.variables["w_coef"], solution.variables["b"]
    feasible = c @ K @ c / 2 / np.min(labels * (K @ c + b)) ** 2
    assert solution.certificate.lower <= feasible <= solution.certificate.upper


def slack_budget(X, y):
    _, _, ridge, f = plane(X)
    xi = cp.Variable(len(y), nonneg=True, name="xi")
    budget = (cp.sum(xi) <= 20).set_label("budget")
    return minimise(ridge, cp.multiply(y, f) >= 1 - xi, budget)


def test_a_large_model_of_another_shape_is_told_why(monkeypatch):
    assert not any("kernel solver" in note for note in fitted(slack_budget).solution_.notes)
    monkeypatch.setattr(kernel_fitting, "MANY_ROWS", 50)
    causes = {
        slack_budget: "the constraint budget in xi",
        logistic: "a logistic, exp or log loss",
        by_distance: "more of the samples than their norms",
    }
    for primal, cause in causes.items():
        assert cause in fitted(primal).solution_.notes[-1]
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e5)
    with pytest.raises(TooLargeError, match=r"whole kernel matrix.*the constraint budget"):
        fitted(slack_budget)


def test_pivoting_finds_the_same_or_gives_way(monkeypatch):
    expected = {primal: fitted(primal).solution_.value for primal in MODELS}
    for name, value in {"ONE_BLOCK": 10, "WORKING_SET": 16, "_MANY_FREE": 2, "_THIN": 0}.items():
        monkeypatch.setattr(decomposition, name, value)
    monkeypatch.setattr(decomposition, "_FEW_STEPS", 0.5)
    solve, settled = Pivoting.solve, []

    def recorded(*arguments):
        settled.append(solve(*arguments))
        return settled[-1]

    monkeypatch.setattr(Pivoting, "solve", recorded)
    for primal, value in expected.items():
        solution = fitted(primal).solution_
        assert (solution.status, solution.solver) == ("optimal", "KERNELQP"), primal.__name__
        assert solution.value == pytest.approx(value, rel=1e-6), primal.__name__
    assert settled.count(True) >= len(MODELS) // 3
    assert False in settled


@pytest.mark.parametrize("primal", [nu_svm, parametric_margin, tube, ball])
def test_with_samples_of_unequal_norms(primal):
    both = np.vstack([X, NEW])
    value, expected = by_cvxpy(primal, (0.5 * both @ both.T + 1) ** 3)
    fit = fitted(primal, kernel="poly", coef0=1.0)
    assert (fit.solution_.status, fit.solution_.solver) == ("optimal", "KERNELQP")
    assert fit.solution_.value == pytest.approx(value, rel=1e-6)
    assert scores(fit) == pytest.approx(expected, abs=1e-3 * abs(expected).max())


def by_distance(X, y):
    _, _, ridge, f = plane(X)
    weights = 1 / (1 + np.linalg.norm(X - X.mean(axis=0), axis=1))
    return minimise(ridge + weights @ cp.pos(1 - cp.multiply(y, f)))


def by_neighbours(X, y):
    _, _, ridge, f = plane(X)
    repeats = np.sum(np.linalg.norm(X[:, None] - X, axis=2) < 1e-4, axis=1)
    return minimise(ridge + 0.1 / repeats @ cp.pos(1 - cp.multiply(y, f)))


def toward_the_longest(X, y):
    w, _, ridge, f = plane(X)
    pull = X[np.argmax(X @ X.sum(axis=0))] @ w
    return minimise(ridge + pull + cp.sum(cp.pos(1 - cp.multiply(y, f))))


def logistic(X, y):
    _, _, ridge, f = plane(X)
    return minimise(ridge + cp.sum(cp.logistic(-cp.multiply(y, f))))


@pytest.mark.parametrize("primal", [by_distance, by_neighbours, toward_the_longest, logistic])
def test_a_model_of_another_shape_is_solved_on_its_features(primal):
    fit = fitted(primal)
    assert fit.solution_.solver != "KERNELQP"
    assert fit.solution_.value == pytest.approx(by_cvxpy(primal, gaussian(X, X, 0.5))[0], rel=1e-6)


def nearest(X):
    return np.sort(np.linalg.norm(X[:, None] - X, axis=2), axis=1)[:, 1]


# Each is the same for all the samples in a space of few dimensions, but not in the feature space.
WEIGHTS = {
    "has a neighbour": lambda X: nearest(X) < 1,
    "clipped": lambda X: np.maximum(nearest(X), 0.7),
    "capped": lambda X: np.minimum(1, 0.95 / np.linalg.norm(X - X.mean(axis=0), axis=1)),
    "has a far sample": lambda X: np.linalg.norm(X[:, None] - X, axis=2).max(axis=1) > 1.41,
    "lone direction": lambda X: nearest(X / np.linalg.norm(X, axis=1)[:, None]) > 1.1,
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_weights_by_a_threshold_on_distances_are_those_of_the_feature_space(name):
    def primal(X, y):
        _, _, ridge, f = plane(X)
        return minimise(ridge + (0.2 + WEIGHTS[name](X)) @ cp.pos(1 - cp.multiply(y, f)))

    expected = by_cvxpy(primal, gaussian(X, X, 0.5))[0]
    assert fitted(primal).solution_.value == pytest.approx(expected, rel=1e-6)


def or_one(weight):
    try:
        return weight()
    except Exception:
        return 1.0


def by_first_stage(X):
    u = cp.Variable(X.shape[1])
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ u - 1))).solve(cp.CLARABEL)


LOOKS = {
    "solves a first problem": by_first_stage,
    "hides that it does": lambda X: or_one(lambda: by_first_stage(X)),
    "evaluates a product": lambda X: (X @ cp.Variable(3, value=np.ones(3))).value.max(),
    "converts": lambda X: np.asarray(X).sum(),
    "is a function's argument": lambda X: np.linalg.norm(X),
    "calls a method": lambda X: X.std(),
    "multiplies by numbers": lambda X: np.sum(X @ np.ones(X.shape[1])),
    "multiplies by a constant": lambda X: cp.sum(X @ cp.Constant(np.ones(X.shape[1]))),
    "is on the right": lambda X: np.sum(np.ones(len(X)) @ X),
    "compares": lambda X: np.mean(X > 0),
    "loops over entries": lambda X: max(entry for row in X for entry in row),
    "takes an entry": lambda X: X[0, 0],
    "asks for the type": lambda X: 1 + isinstance(X, np.ndarray),
    "goes into an atom": lambda X: cp.norm(X, "fro"),
    "goes to compiled code": lambda X: pdist(X).min(),
    "changes them": lambda X: X.__setitem__(0, 0.0) or 1.0,
    "hides the error": lambda X: or_one(lambda: X[:5].max()),
}


@pytest.mark.parametrize("name", LOOKS)
def test_any_look_at_the_samples_is_noticed(name):
    def primal(X, y):
        _, _, ridge, f = plane(X)
        return minimise(ridge + LOOKS[name](X) * cp.sum(cp.pos(1 - cp.multiply(y, f))))

    assert isinstance(primal(X.copy(), Y), cp.Problem)
    assert not only_multiplies(primal, {"X": X, "y": Y})


def class_by_class(X, y):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    own, others = X[y == 1], X[y == -1]
    losses = cp.sum(cp.pos(1 - own @ w - b)) + sum(cp.pos(1 + x @ w + b) for x in others)
    return minimise(cp.sum_squares(w) + losses / len(own))


@pytest.mark.parametrize("primal", [hinge, class_by_class])
def test_a_model_that_only_multiplies_its_samples_is_not_tried_on_extremes(primal, monkeypatch):
    monkeypatch.setattr(StandIn, "extremes", None)
    solution = fitted(primal).solution_
    assert (solution.status, solution.solver) == ("optimal", "KERNELQP")


def test_a_rule_that_depends_on_the_axes_is_refused():
    with pytest.raises(sv.InputError, match="depends on the axes"):
        fitted(hinge, decide=lambda X, w, b: (X @ w + b) / abs(w).sum() + X[:, 0])


def gram_dual(X, y, C=2.0):
    a = cp.Variable(len(y), name="a")
    Q = np.outer(y, y) * (X @ X.T)
    gain = cp.sum(a) - C / 2 * cp.quad_form(a, cp.psd_wrap(Q))
    return cp.Problem(cp.Minimize(-gain), [a >= 0, a <= 1, y @ a == 0])


@pytest.mark.parametrize(("primal", "dual"), [(npsvm.primal, npsvm.dual), (hinge, gram_dual)])
def test_the_multipliers_are_the_variables_of_the_users_dual(primal, dual):
    fast, plain = (fitted(primal, dual, solver=solver).solution_ for solver in ("auto", "CLARABEL"))
    assert (fast.solver, list(fast.multipliers)) == ("KERNELQP", list(plain.multipliers))
    for name, value in plain.multipliers.items():  # those of repeated samples are not unique
        assert fast.multipliers[name].sum() == pytest.approx(value.sum(), abs=1e-4)


def test_a_wrong_dual_is_still_reported():
    with pytest.warns(ConvergenceWarning, match="the dual is wrong"):
        fitted(npsvm.primal, npsvm.wrong_eps_difference)


def test_a_dual_with_a_whole_gram_matrix_is_not_built_on_many_samples(monkeypatch):
    monkeypatch.setattr(span_fitting, "AFFORDABLE", 10)
    sizes = []

    def dual(X, y, C=2.0):
        sizes.append(len(X))
        return gram_dual(X, y, C)

    assert "the declared one was not used" in fitted(hinge, dual).solution_.notes[0]
    assert max(sizes) < len(X)


def test_two_planes_that_a_constraint_ties_are_not_called_unbounded(monkeypatch):
    monkeypatch.setattr(span_fitting, "AFFORDABLE", 10)

    def primal(X, y):
        _, b, ridge, f = plane(X)
        v, d = cp.Variable(X.shape[1], name="v"), cp.Variable(name="d")
        losses = cp.pos(1 - cp.multiply(y, f)) + cp.pos(1 - cp.multiply(y, X @ v + d))
        return minimise(ridge + cp.sum_squares(v) + cp.sum(losses), b + d >= 3)

    expected = by_cvxpy(primal, gaussian(X, X, 0.5))[0]
    assert fitted(primal).solution_.value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("affordable", [10, 4000])
def test_an_unbounded_model_is_refused(affordable, monkeypatch):
    monkeypatch.setattr(span_fitting, "AFFORDABLE", affordable)
    with pytest.raises(sv.InputError, match="unbounded"):
        fitted(nu_svm, nu=1.5)


def test_no_multiplier_is_given_in_the_coordinates_of_the_span():
    def under_a_total(X, t):
        _, _, ridge, f = plane(X)
        total = cp.Variable(name="total")
        return minimise(total, ridge + cp.norm1(f - t) <= total)

    solution = fitted(under_a_total).solution_
    assert (solution.status, solution.solver) == ("optimal", "KERNELQP")
    assert sorted(np.size(each) for each in solution.multipliers.values()) == [1, len(X)]
    assert solution.multipliers["alpha"] == 1
