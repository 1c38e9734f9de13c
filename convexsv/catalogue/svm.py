"""The soft-margin support vector machine."""

import cvxpy as cp
import numpy as np

from convexsv.arrays import EPS, Array, Matrix, Named
from convexsv.catalogue.hinge import best_thresholds
from convexsv.catalogue.weights import Counts, count, each, lightest, takes_weights, total
from convexsv.model.arguments import POSITIVE
from convexsv.model.expressions import constant, transposed
from convexsv.model.formulation import Formulation
from convexsv.model.geometry import PlaneGeometry
from convexsv.model.units import CAP_HEADROOM, Conditioned, centred, largest_product


@takes_weights
def primal(X: Matrix, y: Array, C: float = 1.0, *, sample_weight: Counts = None) -> cp.Problem:
    """Soft-margin support vector machine."""
    m, n = X.shape
    w, b, xi = cp.Variable(n, name="w"), cp.Variable(name="b"), cp.Variable(m, name="xi")
    margins = cp.multiply(y, constant(X) @ w + b)
    return cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + C * total(xi, sample_weight)),
        [(margins >= 1 - xi).set_label("alpha"), (xi >= 0).set_label("beta")],
    )


@takes_weights
def dual(X: Matrix, y: Array, C: float = 1.0, *, sample_weight: Counts = None) -> cp.Problem:
    """The dual of the soft-margin support vector machine."""
    alpha = cp.Variable(len(y), name="alpha")
    w = transposed(constant(X)) @ cp.multiply(y, alpha)
    u = each(C, sample_weight)
    return cp.Problem(
        cp.Maximize(cp.sum(alpha) - cp.sum_squares(w) / 2),
        [alpha >= 0, (alpha <= u).set_label("xi"), (y @ alpha == 0).set_label("b")],
    )


def recover(X: Matrix, y: Array, alpha: Array) -> Named:
    """The normal vector (2.27)."""
    return {"w": X.T @ (y * alpha)}


def complete(X: Matrix, y: Array, C: float, w: Array, sample_weight: Counts = None) -> Named:
    """The best bias and slacks for w, or the hard margin along w if that costs less."""

    def point(w: Array, f: Array) -> Named:
        b = np.add(*best_thresholds(y - f, y, each(C, sample_weight), slope=0.0)) / 2
        return {"w": w, "b": b, "xi": np.maximum(0, 1 - y * (f + b))}

    def cost(point: Named) -> float:
        return float(point["w"] @ point["w"] / 2 + C * total(point["xi"], sample_weight))

    f = X @ w
    soft, half_gap = point(w, f), (f[y > 0].min() - f[y < 0].max()) / 2
    # Margins end slightly above 1, since a huge C would magnify a slack caused by rounding.
    if half_gap <= 0 or half_gap <= (rounding := 8 * EPS * largest_product(X, w)):
        return soft
    hard = point(w / (half_gap - rounding), f / (half_gap - rounding))
    return hard if cost(hard) <= cost(soft) + np.max(each(C, sample_weight)) * rounding else soft


def decide(X: Matrix, w: Array, b: float) -> Array:
    """wᵀx + b (2.24)."""
    return np.asarray(X @ w + b)


def condition(
    X: Matrix, y: Array, C: float, estimate: float | None, sample_weight: Counts = None
) -> Conditioned:
    """A shift moves only b, and (sX, C/s²) has the value p/s²: choose s to bring that near 1."""
    fewer = min(count(y > 0, sample_weight), count(y < 0, sample_weight))
    value = estimate or 2 * C * fewer  # the cost of w = 0
    s = np.sqrt(value)
    Z, _ = centred(X)
    Z *= s
    return Conditioned(
        {"X": Z, "y": y, "C": C / value, "sample_weight": sample_weight},
        scale=value,
        restore=lambda point: {"w": s * point["w"]},
        multiplier_scale=value,
        eased={"C": min(C / value, CAP_HEADROOM / lightest(sample_weight))},  # since Σα ≤ 2p
    )


SVM = Formulation(
    "svm",
    primal,
    dual,
    recover,
    complete,
    decide=decide,
    condition=condition,
    floor=lambda: 0.0,
    domains={"C": POSITIVE},
    hard_limits={"C": np.inf},
    equations=("2.25",),
    dual_equations=("2.26",),
    takes_sparse=True,
    draw={"y": "signs"},
    geometry=PlaneGeometry("w", "b", ("alpha",)),
).proved()
