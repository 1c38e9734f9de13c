"""The data, the clock and the judge."""

import math
import statistics
import time
import warnings

import numpy as np

from convexsv.certificates.bracket import Bound, GapRule
from convexsv.certificates.pair import DeclaredPair
from convexsv.certificates.repair import evaluate, repair
from convexsv.cvxpy_tree.variables import assign


def two_classes(m, n, seed=0):
    """Unit Gaussians whose means are 2 apart, so that the best error rate is 16%."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.resize([1.0, -1.0], m))
    return rng.standard_normal((m, n)) + y[:, None] / np.sqrt(n), y


def one_cloud(m, n, seed=0):
    """A rotated Gaussian, off the origin, whose axes run from 1 to 0.1."""
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.standard_normal((n, n))).Q
    return rng.standard_normal((m, n)) * np.geomspace(1, 0.1, n) @ rotation + 1


def data_for(formulation, m, n):
    if "y" in formulation.data:
        return dict(zip("Xy", two_classes(m, n), strict=True))
    return {"X": one_cloud(m, n)}


def timed(function, budget=1.5, most=9):
    """The median wall time and the result. A call within the budget is a warm-up, and repeated."""
    times = []
    with warnings.catch_warnings(action="ignore"):
        while not times or (len(times) <= most and sum(times[1:]) < budget > times[0] / 4):
            start = time.perf_counter()
            result = function()
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


class Judge:
    """The gap of anybody's answer, from the two declared problems and from no solver.

    The lower bound is the dual's objective at the given multipliers, once they are feasible. An
    answer is a w, a centre or an ellipsoid; it gets the best bias, radius and slacks for free.
    """

    def __init__(self, formulation, data, multipliers):
        arguments = formulation.hyperparameters | data
        self.pair = DeclaredPair(formulation, arguments)
        self.rule = GapRule.of(formulation, arguments, tol=0.0)
        assign(self.pair.dual, multipliers)
        self.lower = Bound(repair(self.pair.dual).value)

    def gap(self, answer):
        found = answer and self.pair.assign_completed(answer) and evaluate(self.pair.primal)
        return self.rule.gap(self.lower, Bound(found.value)) if found else math.inf


def seconds(value):
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s"


def ratio(value):
    if value == math.inf:
        return "no peer"
    return f"{value:.2g}x" if value < 10 else f"{value:,.0f}x"


def size(X):
    return f"{X.shape[0]:,} x {X.shape[1]}"
