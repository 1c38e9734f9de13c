"""max log det(S(α) + γI) over a capped simplex, from the kernel matrix alone.

With w = α/Σα, A = diag(α) and the kernel centred on μ = Σwᵢφ(xᵢ), let B = A^½KA^½ and κ = A^½k(x).
Then log det(S + γI) = log det(I + B/γ) + n ln γ in n dimensions, and the squared distance of x is

    d(x) = (‖φ(x) − μ‖² − κᵀ(B + γI)⁻¹κ)/γ.

Only the samples with weight take part, so the work goes with their number and not with n.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from convexsv.arrays import EPS, Array, Indices, row_squares
from convexsv.solving.budget import Budget, OutOfTime
from convexsv.solving.structured.kernel.block import Box, DenseQP
from convexsv.solving.structured.linalg import sample, smallest
from convexsv.solving.structured.polytope import Polytope

_MAX_STEPS = 100


@dataclass(frozen=True)
class Scatter:
    """S(α) + γI. `cross` is always k(x, xⱼ) for the samples xⱼ of `support`."""

    support: Indices
    alpha: Array  # on the support
    ridge: float
    to_mean: Array  # φ(xⱼ)ᵀμ
    root: Array  # L with LLᵀ = B + γI

    @classmethod
    def of(cls, K: Array, alpha: Array, ridge: float) -> Self:
        support = np.flatnonzero(alpha)
        alpha, B = alpha[support], K[np.ix_(support, support)]
        to_mean = B @ alpha / alpha.sum()
        B -= to_mean
        B -= (to_mean - to_mean @ alpha / alpha.sum())[:, None]
        B *= np.sqrt(alpha)
        B *= np.sqrt(alpha)[:, None]
        B[np.diag_indices_from(B)] += ridge
        root = scipy.linalg.cholesky(B.T, lower=True, overwrite_a=True, check_finite=False)
        return cls(support, alpha, ridge, to_mean, root)

    @property
    def w(self) -> Array:
        return np.asarray(self.alpha / self.alpha.sum())

    @property
    def log_det(self) -> float:
        """log det(I + B/γ)."""
        return float(np.log(self.root.diagonal() ** 2 / self.ridge).sum())

    def explained(self, cross: Array) -> Array:
        """L⁻¹κ, as a row for each sample."""
        kappa = cross - self.to_mean
        kappa -= (kappa @ self.w)[:, None]
        kappa *= np.sqrt(self.alpha)
        solve = scipy.linalg.solve_triangular
        return np.asarray(solve(self.root, kappa.T, lower=True, check_finite=False).T)

    def distances(self, cross: Array, own: Array, explained: Array | None = None) -> Array:
        explained = self.explained(cross) if explained is None else explained
        from_mean = own - 2 * cross @ self.w + self.w @ self.to_mean
        return np.asarray(np.maximum(from_mean - row_squares(explained), 0.0) / self.ridge)


def rounding(K: Array, ridge: float, precision: float) -> float:
    """Of a distance: it is a difference of kernel values, over the ridge."""
    return float(8 * precision * K.diagonal().max() / ridge)


def solve(
    K: Array, feasible: Polytope, ridge: float, budget: Budget, start: Array | None = None
) -> Array:
    """Newton's method. Each step is a kernel box QP on the support and the worst other samples."""
    alpha = _start(K, feasible, ridge) if start is None else feasible.restore(start)
    scatter, least, stalls = Scatter.of(K, alpha, ridge), np.inf, 0
    box = Box(feasible.lower, feasible.upper, np.zeros(len(K), dtype=np.intp), 1)
    with suppress(OutOfTime):
        for _ in range(_MAX_STEPS):
            budget.step()
            cross = K[:, scatter.support]
            explained = scatter.explained(cross)
            d = scatter.distances(cross, K.diagonal(), explained)
            free, off = box.free(alpha), box.violation(d, alpha)
            nu = np.median(d[free]) if len(free) else d[alpha > box.lower].min(initial=np.inf)
            goal = 1e-11 * nu + rounding(K, ridge, EPS)
            stalls += bool(least / 2 < off < 1e3 * goal)
            if off <= goal or stalls == 2:
                break
            least = min(least, off)

            newcomers = 3 * len(free) + 100
            worst = smallest(np.where(alpha > 0, np.inf, -d), int(newcomers))
            chosen = np.union1d(scatter.support, worst[d[worst] > nu - 0.02 * off])
            H = _hessian(K, scatter, chosen, explained[chosen])
            block = DenseQP.of(H, d[chosen], alpha[chosen], box.at(chosen))
            # The step need only be as good as the quadratic model is.
            accuracy = max(min(0.02, off / abs(block.G).max()) * off, goal / 4)
            block.solve(0.05 * off, float(accuracy), EPS, budget)
            target = alpha.copy()
            target[chosen] = block.x
            alpha, scatter = _line_search(K, scatter, alpha, target, d - nu)
    return feasible.restore(alpha)


def _start(K: Array, feasible: Polytope, ridge: float) -> Array:
    """A like share of each cap, for the samples that are farthest by the scatter of a few."""
    m, mass = len(K), feasible.b[0]
    alpha, few = np.zeros(m), sample(m, 200)
    alpha[few] = mass / len(few)
    scatter = Scatter.of(K, alpha, ridge)
    d = scatter.distances(K[:, few], K.diagonal())
    order = np.argsort(-d)
    farthest = order[: max(np.searchsorted(np.cumsum(feasible.upper[order]), 1.5 * mass) + 1, 100)]
    alpha, caps = np.zeros(m), feasible.upper[farthest]
    alpha[farthest] = mass * caps / caps.sum()
    return feasible.restore(alpha)


def _hessian(K: Array, scatter: Scatter, chosen: Indices, explained: Array) -> Array:
    """P∘P + 2P/Σα, where Pᵢⱼ = (φᵢ − μ)ᵀ(S + γI)⁻¹(φⱼ − μ). The second term is from moving μ."""
    to_mean = K[np.ix_(chosen, scatter.support)] @ scatter.w
    P = K[np.ix_(chosen, chosen)]
    P -= to_mean
    P -= (to_mean - scatter.w @ scatter.to_mean)[:, None]
    P -= explained @ explained.T
    P /= scatter.ridge
    P *= P + 2 / scatter.alpha.sum()
    return P


def _line_search(
    K: Array, scatter: Scatter, alpha: Array, target: Array, slopes: Array
) -> tuple[Array, Scatter]:
    gain = slopes @ (target - alpha)
    noise = rounding(K, scatter.ridge, EPS) * alpha.sum() + 1e-13 * abs(scatter.log_det)
    for length in 0.5 ** np.arange(20):
        trial = target if length == 1 else alpha + length * (target - alpha)
        found = Scatter.of(K, trial, scatter.ridge)
        if found.log_det >= scatter.log_det + 0.01 * length * gain - noise:
            return trial, found
    return alpha, scatter
