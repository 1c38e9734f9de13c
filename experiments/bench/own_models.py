"""Researchers' own linear models, as plain CVXPY primals, against CVXPY with Clarabel."""

import functools
import math
import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np

import convexsv as sv
from bench.measure import seconds, size, timed
from bench.races import Worst, fault_of
from bench.samples import classes, standardised, widened

PUBLISHED = Path(__file__).parents[2] / "tests" / "cases" / "published"
QUADRATIC = ("sdp",)  # its `sample` makes matrices of m² entries


def _plane(X):
    return cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")


def one_norm_svm(X, y, C=0.05):
    (w, b), xi = _plane(X), cp.Variable(len(y), name="xi")
    constraints = [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0]
    return cp.Problem(cp.Minimize(cp.norm1(w) + C * cp.sum(xi)), constraints)


def sparse_logistic(X, y, C=0.05):
    w, b = _plane(X)
    return cp.Problem(
        cp.Minimize(cp.norm1(w) + C * cp.sum(cp.logistic(-cp.multiply(y, X @ w + b))))
    )


def robust_svm(X, y, C=1.0, delta=0.1):
    (w, b), xi = _plane(X), cp.Variable(len(y), nonneg=True, name="xi")
    margins = cp.multiply(y, X @ w + b) - delta * cp.norm(w)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [margins >= 1 - xi])


def _as_matrix(w):
    """Each sample is a matrix of about five rows."""
    rows = max(k for k in range(1, 6) if w.size % k == 0)
    return cp.reshape(w, (rows, w.size // rows), order="F")


def nuclear_norm_svm(X, y, C=0.05):
    w, b = _plane(X)
    hinges = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.normNuc(_as_matrix(w)) + C * cp.sum(hinges)))


def grouped_squared_hinge(X, y, C=0.05):
    w, b = _plane(X)
    groups = sum(cp.norm(w[start : start + 5]) for start in range(0, w.size, 5))
    return cp.Problem(
        cp.Minimize(groups + C * cp.sum_squares(cp.pos(1 - cp.multiply(y, X @ w + b))))
    )


def _multipliers(X, y, cap):
    """α, the combination of the samples that it gives, and what the bias and the loss require."""
    alpha = cp.Variable(len(y), nonneg=True, name="alpha")
    return alpha, X.T @ cp.multiply(y, alpha), [y @ alpha == 0, *([alpha <= cap] if cap else [])]


def one_norm_dual(X, y, C=0.05):
    alpha, v, box = _multipliers(X, y, C)
    return cp.Problem(cp.Maximize(cp.sum(alpha)), [*box, cp.norm_inf(v) <= 1])


def logistic_dual(X, y, C=0.05):
    alpha, v, box = _multipliers(X, y, C)
    entropy = cp.sum(cp.entr(alpha) + cp.entr(C - alpha)) + len(y) * C * math.log(C)
    return cp.Problem(cp.Maximize(entropy), [*box, cp.norm_inf(v) <= 1])


def robust_dual(X, y, C=1.0, delta=0.1):
    alpha, v, box = _multipliers(X, y, C)
    length = cp.pos(cp.norm(v) - delta * cp.sum(alpha))
    return cp.Problem(cp.Maximize(cp.sum(alpha) - cp.square(length) / 2), box)


def nuclear_dual(X, y, C=0.05):
    alpha, v, box = _multipliers(X, y, C)
    return cp.Problem(cp.Maximize(cp.sum(alpha)), [*box, cp.sigma_max(_as_matrix(v)) <= 1])


def grouped_dual(X, y, C=0.05):
    alpha, v, box = _multipliers(X, y, None)
    balls = [cp.norm(v[start : start + 5]) <= 1 for start in range(0, v.size, 5)]
    return cp.Problem(cp.Maximize(cp.sum(alpha) - cp.sum_squares(alpha) / (4 * C)), box + balls)


DUALS = {
    one_norm_svm: one_norm_dual,
    sparse_logistic: logistic_dual,
    robust_svm: robust_dual,
    nuclear_norm_svm: nuclear_dual,
    grouped_squared_hinge: grouped_dual,
}
MODELS = tuple(DUALS)


def _plain(primal, arguments, limit):
    """Clarabel's time, and its value or else why it has none."""

    def solve():
        problem = primal(**arguments)
        try:
            problem.solve(cp.CLARABEL, time_limit=limit)
        except cp.SolverError:
            return "fails"
        if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            return problem.value
        return "stopped" if problem.status == cp.USER_LIMIT else problem.status

    return timed(solve, budget=0.3)


def _ours(model, arguments, limit, budget):
    """A time limit is no default and costs a thread, so a solve that proves quick goes without."""
    solve = functools.partial(sv.solve, model, **arguments)
    first = timed(functools.partial(solve, time_limit=limit), budget=0.0)
    return timed(solve, budget) if first[0] < 4 * budget else first


def _error(value, solution):
    if isinstance(value, str):
        return value
    return "" if fault_of(solution) else f"{abs(value / solution.value - 1):.0e}"


def own(choice):
    """The whole certified call at 20,000 x 50. A table gets products of its features.

    The peer always solves the primal, also beside our times with a dual.
    """
    header = (
        *("model", "data", "convexsv", "solver", "gap", "Clarabel", "its error"),
        *("with a declared dual", "its ratio", "the dual as primal", "its ratio", "ratio"),
    )
    yield header
    models, worst = {model.__name__: model for model in MODELS}, Worst()
    with_duals = Worst()
    for kind in choice.data("heavy_tailed", "unbalanced", "letter"):
        X, y = classes(kind, choice.rows(20_000), 50)
        arguments = {"X": widened(X, 50), "y": y}
        for name in choice.among(models):
            ours, found = _ours(models[name], arguments, choice.time_limit, budget=1.0)
            theirs, value = _plain(models[name], arguments, choice.time_limit)
            cells, dual = [], DUALS[models[name]]
            both = sv.Formulation(name, models[name], dual)
            for label, model in {"with a declared dual": both, "the dual as primal": dual}.items():
                time, other = _ours(model, arguments, choice.time_limit, budget=1.0)
                cells += [seconds(time), with_duals.cell(label, theirs / time, fault_of(other))]
            yield (
                *(name, f"{kind}, {size(arguments['X'])}", seconds(ours), found.solver),
                *(f"{found.certificate.gap:.0e}", seconds(theirs), _error(value, found)),
                *cells,
                worst.cell(name, theirs / ours, fault_of(found)),
            )
    yield from worst.rows(header)
    yield from with_duals.rows(header)


class _Drawing(np.random.Generator):
    """Gives a model's `sample` these rows in place of its first Gaussian matrix of their shape."""

    def __init__(self, X):
        super().__init__(np.random.PCG64(0))
        self.unused = X

    def normal(self, *arguments, size=None):
        if self.unused is None or size not in (self.unused.shape, self.unused.shape[::-1]):
            return super().normal(*arguments, size=size)
        X, self.unused = self.unused, None
        return X if size == X.shape else np.ascontiguousarray(X.T)


def published(choice):
    """Ten features. Each model makes its labels or targets around the data, as it does for tests.

    A model that takes no such matrix runs once. A ratio must be at least 0.33. With a declared dual
    we solve both sides, so that time is also set against the peer's for both. Where the peer fails,
    it has no time to compare with, and our answer need only be certified.
    """
    header = (
        *("model", "data", "Clarabel", "its error", "solver", "convexsv"),
        *("with the declared dual", "its ratio", "its ratio to both sides", "ratio"),
    )
    yield header
    paths, worst = {path.stem: path for path in sorted(PUBLISHED.glob("*.py"))}, Worst()
    declared, both_sides = Worst(), Worst()
    for m in choice.among((300, 5000)):
        tables = {
            kind: standardised(widened(classes(kind, choice.rows(m), 10)[0], 10)[:, :10])
            for kind in choice.data("correlated", "heavy_tailed", "magic")
        }
        for name in choice.among(paths):
            module = runpy.run_path(str(paths[name]))
            for kind, X in tables.items():
                rows, random = math.isqrt(len(X)) if name in QUADRATIC else len(X), _Drawing(X)
                arguments = module["sample"](rows, X.shape[1], random)
                theirs, value = _plain(module["primal"], arguments, choice.time_limit)
                of_dual = _plain(module["dual"], arguments, choice.time_limit)[0]
                if len(np.unique(arguments.get("y", ()))) > 2:
                    arguments |= {"draw": {"y": "m"}}
                limit = max(choice.time_limit, 3 * (theirs + of_dual))
                ours, found = _ours(module["primal"], arguments, limit, budget=0.3)
                both, judged = _ours(paths[name], arguments, limit, budget=0.3)
                peer = math.inf if value == "fails" else theirs
                yield (
                    *(name, f"{kind if random.unused is None else 'its own'}, {size(X)}"),
                    *(seconds(theirs), _error(value, found), str(found.solver), seconds(ours)),
                    seconds(both),
                    declared.cell(f"declared dual, {m:,} rows", peer / both, fault_of(judged)),
                    both_sides.cell(
                        f"both sides, {m:,} rows", (peer + of_dual) / both, fault_of(judged)
                    ),
                    worst.cell(f"primal alone, {m:,} rows", peer / ours, fault_of(found)),
                )
                if random.unused is not None:
                    break
    yield from worst.rows(header)
    yield from declared.rows(header)
    yield from both_sides.rows(header)
