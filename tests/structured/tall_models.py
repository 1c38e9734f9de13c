"""Linear models in many spellings: any loss, on any residual, beside any rest."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp


def _slack(r, **attributes):
    return cp.Variable(r.shape, name="xi", **attributes)


def hinge_by_slack(r, c):
    xi = _slack(r)
    return c @ xi, [(r <= xi).set_label("alpha"), xi >= 0]


def hinge_by_attribute(r, c):
    xi = _slack(r, nonneg=True)
    return cp.sum(cp.multiply(c, xi)), [2 * xi - 2 * r >= 0]


def hinge_by_class(r, c):
    xi, few = _slack(r), np.arange(r.size) % 3 == 0
    return c @ xi, [r[few] <= xi[few], r[~few] <= xi[~few], xi >= 0]


def hinge_by_norm(r, c):
    xi = _slack(r)
    return c[0] * cp.norm1(xi), [r <= xi]


def pinball_by_parts(r, c):
    above, below = _slack(r, nonneg=True), cp.Variable(r.shape, nonneg=True, name="eta")
    return c @ (0.3 * above + 0.7 * below), [r == above - below]


def total_margin(r, c):
    """Without its last term, the reward could grow without bound."""
    short, spare = _slack(r, nonneg=True), cp.Variable(r.shape, nonneg=True)
    return c @ short - 0.2 * c @ spare + 0.3 * c @ cp.neg(r), [r + spare <= short]


def total_margin_with_squares(r, c):
    short, spare = _slack(r, nonneg=True), cp.Variable(r.shape, nonneg=True)
    cost = c @ (cp.square(short) + short) - 0.2 * c @ spare + 0.3 * c @ cp.neg(r)
    return cost, [r + spare <= short]


def pinball_by_slack(r, c):
    xi = _slack(r)
    return c @ xi, [xi >= 0.3 * r, xi >= -0.7 * r]


def tube_by_two_slacks(r, c):
    xi, eta = _slack(r, nonneg=True), cp.Variable(r.shape, name="eta")
    return c @ (xi + eta), [r <= 0.2 + xi, -r <= 0.2 + eta, eta >= 0]


def tube_by_one_slack(r, c):
    xi = _slack(r, nonneg=True)
    return c @ xi, [r <= 0.2 + xi, -r <= 0.2 + xi]


def tube_by_abs(r, c):
    xi = _slack(r, nonneg=True)
    return c @ xi, [cp.abs(r) <= 0.2 + xi]


def square_by_equality(r, c):
    xi = _slack(r)
    return c @ cp.square(xi), [xi == r]


def squared_hinge_by_slack(r, c):
    xi = _slack(r)
    return c[0] * cp.sum_squares(xi), [r <= xi]


def elastic_hinge(r, c):
    xi = _slack(r)
    return c @ xi + c[0] * cp.norm(xi) ** 2, [r <= xi, xi >= 0]


def elastic_hinge_by_norms(r, c):
    xi = _slack(r)
    return c[0] * cp.norm1(xi) + c[1] * cp.sum_squares(xi), [r <= xi]


def generalised_hinge_by_slack(r, c):
    xi = _slack(r, nonneg=True)
    return c @ xi, [3 * r - 2 <= xi, r <= xi]


def bounded_largest(r, c):
    top = cp.Variable(name="top")
    return c.sum() * top, [2 * cp.max(r + c / c[0]) - 1 <= top]


def one_hinge_used_thrice(r, c):
    hinges = cp.pos(r)
    return c[0] * cp.sum_largest(hinges, 20) + c @ cp.square(hinges) + cp.norm1(hinges), []


def huber_of_slack(r, c):
    xi = _slack(r, nonneg=True)
    return c @ cp.huber(xi, 0.5), [r <= xi]


def three_pieces_by_slack(r, c):
    xi = _slack(r)
    return c @ xi, [r <= xi, -0.5 * r - 0.3 <= xi, 3 * r - 2 <= xi, xi >= 0]


def one_slack_for_a_row_of_pieces(r, c):
    xi = _slack(r)
    return c @ xi, [xi[:, None] >= cp.vstack([r, 0.2 - r, 2 * r - 1]).T]


def square_by_form(r, c):
    xi = _slack(r)
    return cp.quad_form(xi, sp.diags_array(c)), [r <= xi]


def clipped_margins(r, c):
    margin = _slack(r)
    return -c @ margin, [margin <= 1 - r, margin <= 1]


def elastic_hinge_from_below(r, c):
    xi = _slack(r, nonpos=True)
    return c @ cp.square(xi) + c[0] * cp.norm1(xi), [xi + r <= 0]


def pinball_from_below(r, c):
    t = _slack(r)
    return -c @ t, [t <= -cp.pos(r) + 0.3 * r]


def capped_hinge(r, c):
    xi = _slack(r, bounds=[0, 1.1])
    return c @ xi, [r <= xi]


def capped_squared_tube(r, c):
    xi = _slack(r)
    return c @ cp.square(xi), [cp.abs(r) <= 0.2 + xi, 2 * xi <= 1.7 + np.arange(r.size) % 2]


def capped_from_below(r, c):
    margin = _slack(r, nonneg=True)
    return -c @ margin, [margin <= 1.1 - r, margin <= 0.5]


def _second(r, **attributes):
    return cp.Variable(r.shape, name="v", **attributes)


def huber_by_outliers(r, c):
    v = _second(r)
    return c @ cp.square(r + 2 * v) + c @ cp.abs(v), []


def huber_by_equality(r, c):
    xi, v = _slack(r), _second(r)
    return c[0] * cp.sum_squares(xi) + c[1] * cp.norm1(v), [r == xi + v]


def huber_by_a_band(r, c):
    xi, v = _slack(r), _second(r)
    return c @ (cp.square(v) / 2 + 0.7 * xi), [v - xi <= r, r <= v + xi]


def huber_by_parts(r, c):
    xi, above, below = _slack(r), _second(r, nonneg=True), cp.Variable(r.shape, name="eta")
    return c @ (cp.square(xi) + above + below), [r - xi == above - below, below >= 0]


def huber_by_two_slacks(r, c):
    xi, v = _slack(r), _second(r)
    bounds = [xi >= 0, xi <= 0.7, v >= 0]
    return c @ (cp.square(xi) + 1.4 * v), [-xi - v <= r, r <= xi + v, *bounds]


def huber_tube_by_a_shift(r, c):
    v = _second(r)
    return c @ cp.square(v) + c @ cp.pos(cp.abs(r - v) - 0.2), []


def huber_hinge_by_two_slacks(r, c):
    xi, v = _slack(r, nonneg=True), _second(r, nonneg=True)
    return c @ (cp.square(xi) + v), [r <= xi + v]


def squared_tube_by_a_shift(r, c):
    v = _second(r)
    return c @ cp.square(r - v), [cp.abs(v) <= 0.2]


def tube_by_nested_slacks(r, c):
    xi, v = _slack(r), _second(r)
    return c @ xi, [v >= r, v >= -r, xi >= v - 0.2, xi >= 0]


def hinge_of_bounded_margins(r, c):
    margin = _slack(r)
    return c @ cp.pos(1 - margin), [margin <= 1 - r]


def logistic_of_a_bound(r, c):
    xi = _slack(r)
    return c @ cp.logistic(xi), [r <= xi]


def hinges_under_a_total(r, c):
    xi, total = _slack(r, nonneg=True), cp.Variable(name="total")
    return 2 * total, [r <= xi, c @ xi + 1 <= 3 * total]


def squares_under_a_total(r, c):
    xi, total = _slack(r), cp.Variable(name="total")
    return c[0] * total, [cp.sum_squares(xi) <= total, xi == r]


def a_total_with_a_sign(r, c):
    total = cp.Variable(name="total", nonneg=True)
    return c[0] * total, [cp.sum(cp.pos(r)) <= total, total >= 0]


def a_total_by_equality(r, c):
    xi, total = _slack(r, nonneg=True), cp.Variable(name="total")
    return total, [r <= xi, total == c @ xi]


def _beside_zero(r):
    return cp.vstack([np.zeros(r.size), r])


LOSSES = {
    "pos": lambda r, c: (c @ cp.pos(r), []),
    "neg": lambda r, c: (c @ cp.neg(-r), []),
    "maximum": lambda r, c: (c @ cp.maximum(0, r), []),
    "abs": lambda r, c: (c @ cp.abs(r), []),
    "norm1": lambda r, c: (cp.norm1(cp.multiply(c, r)), []),
    "pinball": lambda r, c: (c @ cp.maximum(0.3 * r, -0.7 * r), []),
    "pinball_by_pos": lambda r, c: (c @ (0.3 * cp.pos(r) + 0.7 * cp.neg(r)), []),
    "tube": lambda r, c: (c @ cp.pos(cp.abs(r) - 0.2), []),
    "square": lambda r, c: (c[0] * cp.sum_squares(r), []),
    "squared_hinge": lambda r, c: (c @ cp.square(cp.pos(r)), []),
    "squared_tube": lambda r, c: (c @ cp.pos(cp.abs(r) - 0.2) ** 2, []),
    "hinge_and_its_square": lambda r, c: (c @ cp.pos(r) + cp.sum_squares(cp.pos(r)) / r.size, []),
    "huber": lambda r, c: (c @ cp.huber(r, 0.5), []),
    "huber_hinge": lambda r, c: (c @ cp.huber(cp.pos(r), 0.5), []),
    "logistic": lambda r, c: (c @ cp.logistic(r), []),
    "log_sum_exp": lambda r, c: (c @ cp.log_sum_exp(_beside_zero(r), axis=0), []),
    "softmax": lambda r, c: (c @ cp.log_sum_exp(cp.vstack([r, 0.2 - r, 2 * r - 1]), axis=0), []),
    "exponential": lambda r, c: (c @ cp.exp(r), []),
    "soft_maximum": lambda r, c: (c.sum() * cp.log_sum_exp(r + c / c[0]), []),
    "poisson": lambda r, c: (c @ (cp.exp(r) - cp.multiply(np.arange(r.size) % 40, r)), []),
    "barrier": lambda r, c: (c @ (-cp.log(1.5 - r) - 3 * r), []),
    "max_of_a_stack": lambda r, c: (c @ cp.max(_beside_zero(r), axis=0), []),
    "three_pieces": lambda r, c: (c @ cp.maximum(r, 0.1 - r, 2 * r - 1), []),
    "largest": lambda r, c: (c.sum() * cp.max(r + c / c[0]), []),
    "chebyshev": lambda r, c: (c.sum() * cp.norm_inf(r + c / c[0]), []),
    "pinball_tube": lambda r, c: (c @ cp.maximum(0, r - 0.1, -0.3 * r - 0.1), []),
    "generalised_hinge": lambda r, c: (c @ cp.maximum(0, r, 3 * r - 2), []),
    "largest_hinge": lambda r, c: (c.sum() * cp.max(cp.pos(r + c / c[0])), []),
    "value_at_risk": lambda r, c: (c.sum() * cp.cvar(cp.multiply(c / c[0], r), 0.963), []),
    "smallest_margins": lambda r, c: (-c[0] * cp.sum_smallest(-r, r.size // 15), []),
    "largest_hinges": lambda r, c: (c[0] * cp.sum_largest(cp.pos(r), r.size // 2), []),
    "variance": lambda r, c: (c @ cp.pos(r) + c.sum() * cp.var(r), []),
    "hard_norm": lambda r, c: (c @ cp.pos(r), [cp.norm_inf(r) <= 1.1]),
    "hard_least": lambda r, c: (c @ r, [cp.min(r) >= -0.1]),
    "hard_pieces": lambda r, c: (c @ cp.pos(r), [cp.maximum(r - 1.1, -r - 0.2, 2 * r - 2.1) <= 0]),
    "three_by_minimum": lambda r, c: (-c @ cp.minimum(-r, 0.3 * r, 2 - 3 * r), []),
    "two_floors": lambda r, c: (c @ cp.maximum(r, 0, c / c[0] / 5, 3 * r - 2), []),
    "a_piece_that_never_counts": lambda r, c: (c @ cp.maximum(0, r, 0.5 * r - 2), []),
    "range": lambda r, c: (c.sum() * cp.ptp(r + c / c[0]), []),
    "nearly_a_variance": lambda r, c: (c[0] * cp.sum_squares(r - 0.9 * cp.mean(r)), []),
    "hard": lambda r, c: (c @ r, [r >= -abs(r.value) - 0.1]),
    "hard_tube": lambda r, c: (c @ cp.pos(r), [cp.abs(r) <= abs(r.value) + 0.1]),
} | {
    spelt.__name__: spelt
    for spelt in (
        *(hinge_by_slack, hinge_by_attribute, hinge_by_class, hinge_by_norm, pinball_by_parts),
        *(pinball_by_slack, total_margin, tube_by_two_slacks, tube_by_one_slack, tube_by_abs),
        *(square_by_equality, squared_hinge_by_slack, elastic_hinge, huber_of_slack),
        *(three_pieces_by_slack, one_slack_for_a_row_of_pieces, square_by_form),
        *(elastic_hinge_by_norms, generalised_hinge_by_slack, bounded_largest),
        *(one_hinge_used_thrice, clipped_margins, elastic_hinge_from_below, pinball_from_below),
        *(capped_hinge, capped_squared_tube, capped_from_below),
        *(huber_by_outliers, huber_by_equality, huber_by_a_band, huber_by_parts),
        *(huber_by_two_slacks, huber_tube_by_a_shift, huber_hinge_by_two_slacks),
        *(squared_tube_by_a_shift, tube_by_nested_slacks, hinge_of_bounded_margins),
        *(logistic_of_a_bound, hinges_under_a_total, squares_under_a_total),
        *(a_total_with_a_sign, a_total_by_equality, total_margin_with_squares),
    )
}


def _square(w):
    return cp.reshape(w[:4], (2, 2), order="F")


def semidefinite(w):
    M = cp.Variable((2, 2), PSD=True, name="M")
    return cp.trace(M) + cp.sum_squares(w), [M - (_square(w) + _square(w).T) >> 0]


def log_det(w):
    M = cp.Variable((2, 2), symmetric=True, name="M")
    return cp.trace(M) - cp.log_det(M) + cp.sum_squares(w), [M[0, 1] == w[0]]


RESTS = {
    "ridge": lambda w: (cp.sum_squares(w) / 2, []),
    "lasso": lambda w: (cp.norm1(w), []),
    "elastic_net": lambda w: (cp.norm1(w) + cp.sum_squares(w), []),
    "groups": lambda w: (cp.norm(w[:2]) + 3 * cp.norm(w[2:]), []),
    "nuclear": lambda w: (cp.normNuc(_square(w)) + cp.norm_inf(w), []),
    "ball": lambda w: (0, [cp.sum_squares(w) <= 0.25]),
    "polytope": lambda w: (0, [w >= -0.1, w <= 1, w[0] == 2 * w[1]]),
    "exponential": lambda w: (cp.log_sum_exp(cp.hstack([w, -w])), []),
    "power": lambda w: (cp.sum(cp.power(cp.abs(w), 1.5, approx=False)), []),
    "semidefinite": semidefinite,
    "log_det": log_det,
}
KINDS = ("plain", "correlated", "heavy", "unbalanced", "duplicated")


def samples(kind, m, n, seed):
    random = np.random.default_rng(seed)
    y = np.where(np.arange(m) % (20 if kind == "unbalanced" else 2), -1.0, 1.0)
    X = random.standard_t(2.5 if kind == "heavy" else 100, (m, n)) + y[:, None] / np.sqrt(n)
    if kind == "correlated":
        X = np.cumsum(X * 0.2 ** (np.arange(n) > 0), axis=1)
    chosen = np.arange(m) % (m // 10 if kind == "duplicated" else m)
    return X[chosen], y[chosen]


def model(loss, rest, X, y, C=0.1, units=1.0, factor=1.0, counts=1):
    """The optimum is proportional to `factor`, and does not depend on the `units` of w."""
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    w.value, b.value = np.zeros(w.size), 0.0  # which hard constraints are built to allow
    r = 1 - cp.multiply(y, (X * units) @ w + b)
    on_rows, row_constraints = LOSSES[loss](r, C * counts * (1 + np.arange(len(y)) % 3))
    own, constraints = RESTS[rest](cp.multiply(units, w))
    objective = factor * (own + on_rows)
    sense = cp.Minimize if factor > 0 else cp.Maximize
    return cp.Problem(sense(objective), row_constraints + constraints)
