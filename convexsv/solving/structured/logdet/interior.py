"""Mehrotra's interior-point method on a working set, finished by Newton's method."""

import numpy as np

from convexsv.arrays import Array, row_squares
from convexsv.solving.budget import Budget
from convexsv.solving.structured.linalg import Inverse, inverse
from convexsv.solving.structured.logdet.design import Design, inverse_root
from convexsv.solving.structured.polytope import Polytope, summing_to

MAX_STEPS = 60


def solve_working_set(design: Design, tol: float | None, budget: Budget) -> Array:
    """Feasible weights whose gap is about `tol` or less, exactly on their bounds where it can.

    With no `tol` they are only good enough to show which rows matter.
    """
    if design.cap.sum() <= design.mass * (1 + 1e-13):
        return design.cap
    if not design.cap.all():  # a row that is capped at 0 has no interior
        p: Array = np.zeros(len(design.cap))
        usable = np.flatnonzero(design.cap)
        p[usable] = solve_working_set(design.restricted(p, usable), tol, budget)
        return p
    path = CentralPath(design)
    # Newton's method usually finishes from a rough point, so try it early and then more often.
    next_try = (1e-4 if tol is None else 1e-5) * design.mass * path.gain_spread
    for _ in range(MAX_STEPS):
        if path.complementarity() < next_try and design.gap(path.p, path.d) < 10 * next_try:
            p = path.snapped()
            if tol is None:
                return p
            p, gap = _newton_on_free_rows(design, p, tol, budget)
            if gap < tol:
                return p
            if next_try < 1e-2 * tol:
                break
            next_try = 1e-2 * min(next_try, path.complementarity())
        budget.step()
        path.step()
    return path.p


class CentralPath:
    """The iterate. Row 0 of `slacks` is p itself; row 1, if any cap can bind, is cap − p."""

    def __init__(self, design: Design) -> None:
        self.design = design
        cap = np.minimum(design.cap, 2 * design.mass)
        p = cap * (design.mass / cap.sum())
        self.capped = bool(np.any(cap < 2 * design.mass))
        self.slacks = np.array([p, cap - p] if self.capped else [p])
        self.signs = np.array([[1.0], [-1.0]])[: len(self.slacks)]
        self._evaluate()
        self.level = float(self.d.mean())  # the multiplier of Σp = mass
        self.gain_spread = float(self.d.std() + 1e-3 * self.level)
        margin = self.gain_spread / 2
        self.multipliers = np.maximum(self.signs * (self.level - self.d), 0.0) + margin

    @property
    def p(self) -> Array:
        return np.asarray(self.slacks[0])

    def complementarity(self) -> float:
        return float(np.vdot(self.slacks, self.multipliers))

    def step(self) -> None:
        products, signed_inverse = self.slacks * self.multipliers, self.signs / self.slacks
        # The second term keeps the system solvable where the optimal weights are not unique.
        barrier = (self.multipliers / self.slacks).sum(axis=0) + 1e-8 * self.d**2
        solve = hessian_inverse(self.Y, barrier)
        along_mass = solve(np.ones(len(self.d)))
        gain, shortfall = self.d - self.level, self.design.mass - self.p.sum()
        mass_per_level = along_mass.sum()

        def direction(push: Array) -> tuple[Array, float]:
            """Newton's change in each slack, as a share of it, and in the level."""
            dp = solve(push)
            d_level = (dp.sum() - shortfall) / mass_per_level
            return signed_inverse * (dp - d_level * along_mass), d_level

        # The predictor aims at products of zero, so a multiplier changes by the share −1 − growth.
        growth, _ = direction(gain)
        length = 1 / max(-growth.min(), 1 + growth.max(), 1.0)
        second_order, now = products * growth * (-1 - growth), products.sum()
        then = (1 - length) * now + length**2 * second_order.sum()
        mu = now / products.size * (then / now) ** 3
        # The second-order term of a predictor that was cut very short would throw the step off.
        aim = mu - min(2 * length, 1.0) ** 2 * second_order

        growth, d_level = direction(gain + (aim * signed_inverse).sum(axis=0))
        of_multipliers = aim / products - 1 - growth
        length = 0.99 / max(-growth.min(), -of_multipliers.min(), 0.99)
        self.slacks = self.slacks * (1 + length * growth)
        self.multipliers = self.multipliers * (1 + length * of_multipliers)
        self.level += length * d_level
        self._evaluate()

    def snapped(self) -> Array:
        """p with every row on its bound whose slack, in its own units, is under its multiplier."""
        design = self.design
        typical = np.minimum(design.cap, design.mass / len(self.d))
        binding = self.slacks / typical < 10 * self.multipliers / self.level
        p = np.where(binding[0], 0.0, self.p)
        if self.capped:
            p = np.where(binding[1], design.cap, p)
        return _simplex(design).restore(p)

    def _evaluate(self) -> None:
        self.Y = _whitened(self.design, self.p)
        self.d = row_squares(self.Y)


def hessian_inverse(Y: Array, diagonal: Array) -> Inverse:
    """Solves with (YYᵀ)∘(YYᵀ) + diag, whose first term has rank at most N(N + 1)/2."""
    count, N = Y.shape
    if count < 0.8 * N * (N + 1):
        products = Y @ Y.T.copy()  # the copy selects the faster of BLAS's two routines
        return inverse(np.square(products, out=products), diagonal)
    # Woodbury's identity, with row i of F holding the upper triangle of yᵢyᵢᵀ.
    i, j = np.triu_indices(N)
    root = diagonal**-0.5
    F = Y[:, i] * Y[:, j]
    F *= np.where(i == j, 1.0, np.sqrt(2))
    F *= root[:, None]
    solve = inverse(F.T @ F, 1.0)
    return lambda b: root * (root * b - F @ solve((root * b) @ F))


def _newton_on_free_rows(
    design: Design, p: Array, tol: float, budget: Budget
) -> tuple[Array, float]:
    """Equalise d over the free rows. Returns the best weights met, and their gap."""
    best, best_gap = p, np.inf
    for _ in range(6):
        Y = _whitened(design, p)
        d = row_squares(Y)
        gap = design.gap(p, d)
        if gap > best_gap / 2 and best_gap < 1e-6:
            break
        if gap < best_gap:
            best, best_gap = p, gap
        free = np.flatnonzero((p > 0) & (p < design.cap))
        if gap < 1e-3 * tol or not len(free):
            break
        budget.step()
        # The slight diagonal picks, among equally good steps, one that spares the light rows.
        room = np.minimum(p[free], design.cap[free] - p[free])
        solve = hessian_inverse(Y[free], 1e-7 * d[free] ** 2 * room.mean() / room)
        dp, along_mass = solve(d[free] - d[free].mean()), solve(np.ones(len(free)))
        p = p.copy()
        p[free] += dp - along_mass * (dp.sum() / along_mass.sum())
        p = _simplex(design).restore(p)
    return best, best_gap


def _whitened(design: Design, p: Array) -> Array:
    Y = design.Z.data
    return np.asarray(Y @ inverse_root(design.M0 + (Y.T * p) @ Y))


def _simplex(design: Design) -> Polytope:
    return summing_to(design.mass, np.zeros(len(design.cap)), design.cap)
