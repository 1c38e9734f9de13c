"""Linear models with their duals, each spelt as some paper spells it. X and y are the arguments."""

import cvxpy as cp
import numpy as np

C, EPSILON = 0.7, 0.1


def _plane(X):
    return cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")


def _margins(X, y):
    w, b = _plane(X)
    return w, cp.multiply(y, X @ w + b)


def _residuals(X, y):
    w, b = _plane(X)
    return w, X @ w + b - _targets(X, y)


def _targets(X, y):
    return X[:, 0] + y + np.sin(7 * X[:, 1])


def _classes(X, y):
    return np.eye(3)[(y > 0) + 1 * (np.sin(9 * X[:, 1]) > 0)]


def _alpha(y, **attributes):
    return cp.Variable(len(y), name="alpha", **attributes)


def _least(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


def _most(gain, *constraints):
    return cp.Problem(cp.Maximize(gain), list(constraints))


def one_norm_svm(X, y):
    (w, margins), xi = _margins(X, y), cp.Variable(len(y), name="xi")
    return _least(cp.norm1(w) + C * cp.sum(xi), (margins >= 1 - xi).set_label("alpha"), xi >= 0)


def box_and_norm(X, y):
    return _in_box(X, y, lambda a: [a >= 0, a <= C])


def _in_box(X, y, box):
    a = _alpha(y)
    return _most(cp.sum(a), *box(a), y @ a == 0, cp.norm_inf(X.T @ cp.multiply(y, a)) <= 1)


def box_by_extremes(X, y):
    return _in_box(X, y, lambda a: [cp.min(a) >= 0, 2 * cp.max(a) <= 2 * C])


def box_by_class(X, y):
    return _in_box(X, y, lambda a: [a >= 0, a[y > 0] <= C, a[y < 0] / C <= 1, a[:9] <= 2 * C])


def with_both_multipliers(X, y):
    a, beta = _alpha(y, nonneg=True), cp.Variable(len(y), nonneg=True)
    return _most(cp.sum(a), a + beta == C, y @ a == 0, cp.abs(X.T @ cp.multiply(y, a)) <= 1)


def grouped_squared_hinge(X, y):
    w, margins = _margins(X, y)
    return _least(cp.norm(w[:2]) + cp.norm(w[2:]) + C * cp.sum_squares(cp.pos(1 - margins)))


def balls(X, y):
    a = _alpha(y, nonneg=True)
    v = X.T @ cp.multiply(y, a)
    gain = cp.sum(a) - cp.sum_squares(a) / (4 * C)
    return _most(gain, y @ a == 0, cp.norm(v[:2]) <= 1, cp.norm(v[2:]) <= 1)


def sparse_logistic(X, y):
    w, margins = _margins(X, y)
    return _least(cp.norm1(w) + C * cp.sum(cp.logistic(-margins)))


def entropy_of_shares(X, y):
    a = _alpha(y)
    bound = C * cp.norm_inf(X.T @ cp.multiply(y, a)) <= 1
    return _most(C * cp.sum(cp.entr(a) + cp.entr(1 - a)), y @ a == 0, bound, a >= 0, a <= 1)


def entropy_up_to_the_cap(X, y):
    a = _alpha(y, bounds=[0, C])
    gain = cp.sum(cp.entr(a) + cp.entr(C - a)) + len(y) * C * np.log(C)
    return _most(gain, y @ a == 0, cp.norm_inf(X.T @ cp.multiply(y, a)) <= 1)


def relative_entropy(X, y):
    a = _alpha(y)
    gain = -cp.sum(cp.rel_entr(a, C) + cp.kl_div(C - a, C) - a)
    return _most(gain, y @ a == 0, cp.norm_inf(X.T @ cp.multiply(y, a)) <= 1)


def boosting(X, y):
    w = cp.Variable(X.shape[1], name="w")
    return _least(cp.log_sum_exp(-cp.multiply(y, X @ w)) + 0.05 * cp.norm1(w))


def maximum_entropy(X, y):
    p = cp.Variable(len(y), nonneg=True, name="p")
    return _most(cp.sum(cp.entr(p)), cp.sum(p) == 1, cp.abs(X.T @ cp.multiply(y, p)) <= 0.05)


def softmax(X, y):
    W = cp.Variable((X.shape[1], 3), name="W")
    losses = cp.sum(cp.log_sum_exp(X @ W, axis=1)) - cp.sum(cp.multiply(_classes(X, y), X @ W))
    return _least(cp.sum_squares(W) / 2 + C * losses)


def entropy_of_each_sample(X, y):
    P = cp.Variable((len(y), 3), nonneg=True, name="P")
    gain = C * cp.sum(cp.entr(P)) - C**2 * cp.sum_squares(X.T @ (_classes(X, y) - P)) / 2
    return _most(gain, cp.sum(P, axis=1) == 1)


def sparse_svr(X, y):
    w, r = _residuals(X, y)
    return _least(cp.norm1(w) + C * cp.sum(cp.pos(cp.abs(r) - EPSILON)))


def _of_differences(X, y, bounds, epsilon=EPSILON):
    a = _alpha(y)
    gain = _targets(X, y) @ a - epsilon * cp.norm1(a) if epsilon else _targets(X, y) @ a
    return _most(gain, *bounds(a), cp.sum(a) == 0, cp.norm_inf(X.T @ a) <= 1)


def differences_by_abs(X, y):
    return _of_differences(X, y, lambda a: [cp.abs(a) <= C])


def differences_in_a_box(X, y):
    return _of_differences(X, y, lambda a: [a >= -C, a <= C])


def least_deviations(X, y):
    w, r = _residuals(X, y)
    return _least(cp.norm1(w) + C * cp.norm1(r))


def differences_by_norm(X, y):
    return _of_differences(X, y, lambda a: [cp.norm_inf(a) <= C], epsilon=0)


PRIMALS = {
    box_and_norm: one_norm_svm,
    with_both_multipliers: one_norm_svm,
    balls: grouped_squared_hinge,
    entropy_of_shares: sparse_logistic,
    entropy_up_to_the_cap: sparse_logistic,
    relative_entropy: sparse_logistic,
    maximum_entropy: boosting,
    entropy_of_each_sample: softmax,
    differences_by_abs: sparse_svr,
    differences_in_a_box: sparse_svr,
    differences_by_norm: least_deviations,
}
# TALL takes these only as declared duals.
DECLARED = PRIMALS | {box_by_extremes: one_norm_svm, box_by_class: one_norm_svm}
