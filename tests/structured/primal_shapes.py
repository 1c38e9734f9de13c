"""Models whose primal is a box QP or a design, as when a user writes down only a paper's dual."""

import cvxpy as cp
import numpy as np

from tests.estimators.estimator_data import gaussian


def gram(X):
    return gaussian(X, X, gamma=1 / X.shape[1])


def linear_svm(X, y):
    load = cp.Variable(len(y), name="load")
    gain = cp.sum(load) - cp.sum_squares(X.T @ cp.multiply(y, load)) / 2
    return cp.Problem(cp.Maximize(gain), [load >= 0, load <= 1, y @ load == 0])


def kernel_svm(X, y):
    load = cp.Variable(len(y), name="load")
    cost = cp.quad_form(cp.multiply(y, load), cp.psd_wrap(gram(X))) / 2 - cp.sum(load)
    return cp.Problem(cp.Minimize(cost), [load >= 0, load <= 1, y @ load == 0])


def kernel_sphere(X, y):
    share, K = cp.Variable(len(X), name="share", nonneg=True), gram(X)
    spread = np.diag(K) @ share - cp.quad_form(share, cp.psd_wrap(K))
    return cp.Problem(cp.Maximize(spread), [share <= 10 / len(X), cp.sum(share) == 1])


def kernel_regression(X, y):
    up, down = (cp.Variable(len(X), name=name, bounds=[0, 1]) for name in ("up", "down"))
    fit = cp.quad_form(up - down, cp.psd_wrap(gram(X))) / 2 - X[:, 0] @ (up - down)
    return cp.Problem(cp.Minimize(fit + 0.1 * cp.sum(up + down)), [cp.sum(up - down) == 0])


def mean_matching(X, y):
    weight, K, m = cp.Variable(len(X), name="weight"), gram(X), len(X)
    distance = cp.quad_form(weight, cp.psd_wrap(K)) / 2 - 2 * K[:, y > 0].sum(axis=1) @ weight
    mass = [cp.sum(weight) <= 1.1 * m, cp.sum(weight) >= 0.9 * m]
    return cp.Problem(cp.Minimize(distance), [weight >= 0, weight <= 10, *mass])


def portfolio(X, y):
    held = cp.Variable(len(X), name="held", nonneg=True)
    risk = cp.sum_squares(X.T @ held) + cp.sum_squares(held) / 10
    return cp.Problem(cp.Maximize(X[:, 0] @ held - risk), [cp.sum(held) == 1])


def design(X, y):
    share = cp.Variable(len(X), name="share", nonneg=True)
    return cp.Problem(cp.Maximize(cp.log_det(X.T @ cp.diag(share) @ X)), [cp.sum(share) == 1])


MODELS = [
    linear_svm,
    kernel_svm,
    kernel_sphere,
    kernel_regression,
    mean_matching,
    portfolio,
    design,
]


def random_box_qp(seed):
    """In any units, with mixed signs and bounds. Some are infeasible or unbounded."""
    rng = np.random.default_rng(seed)
    m, n = rng.integers(2, 40), rng.integers(1, 50)
    unit, size = 10.0 ** rng.integers(-3, 4, size=2)
    Z = unit * (rng.normal(size=(m, n)) + rng.choice([0, 0, 3, 100]))
    x = cp.Variable(m, name="x")
    squares = [
        cp.sum_squares(Z.T @ x),
        cp.quad_form(x, cp.psd_wrap(Z @ Z.T)),
        cp.sum_squares(Z.T @ x - unit * size * rng.normal(size=n)),
        cp.sum_squares(Z.T @ x) + unit**2 * cp.sum_squares(x),
        cp.sum_squares(Z[:, :1].T @ x) + 3 * cp.sum_squares(Z.T @ x),
    ][rng.integers(5)]
    cost = squares + rng.choice([0, 1, 1]) * unit**2 * size * rng.normal(size=m) @ x
    bounds = [[x >= 0], [x >= 0, x <= size], [x >= -size, x <= size * rng.random(m)]]
    rows = [
        cp.sum(x) == size,
        rng.choice([-1.0, 1.0], m) @ x == 0,
        rng.normal(size=m) @ x <= size,
        rng.normal(size=(2, m)) @ x >= -size,
    ]
    constraints = bounds[rng.integers(3)] + [row for row in rows if rng.random() < 0.35]
    return cp.Problem(cp.Minimize(cost) if rng.random() < 0.5 else cp.Maximize(-cost), constraints)
