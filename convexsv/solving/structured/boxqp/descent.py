"""The outer loop of the box QP solver: how long the steps are, and which rows take part."""

from dataclasses import replace

import numpy as np

from convexsv.arrays import BLOCK, EPS, Array, Indices, row_squares
from convexsv.solving.budget import Budget
from convexsv.solving.structured.boxqp.newton import NewtonSystem
from convexsv.solving.structured.boxqp.problem import BoxQP
from convexsv.solving.structured.boxqp.proximal import Outcome, WorkingSet
from convexsv.solving.structured.linalg import least_squares, rms, sample, smallest
from convexsv.solving.structured.polytope import Polytope

MAX_PROXIMAL_STEPS = 120
GROWTH = 4.0
_RARE = 20  # rows of a kind are rare if the others are so many times more


class Descent:
    """Row i takes proximal steps of σᵢ = step_scale · widthᵢ/band, where band is a typical slope.

    So a row is free, and costs work, only while its slope is within band/step_scale of zero.
    Every threshold is a ratio of the problem's own scales.
    """

    def __init__(self, qp: BoxQP, accuracy: float, budget: Budget) -> None:
        self.qp, self.accuracy, self.budget = qp, accuracy, budget
        self.n, box = qp.Z.width, qp.feasible
        W = replace(qp.Z, border=box.A)
        if len(W) * W.width <= 4 * BLOCK:
            W = W.take(np.arange(len(W)))

        self.a = box.shortest()
        w = qp.Z.combine(self.a) - qp.v
        r = qp.q - qp.Z.times(w) if w.any() else qp.q
        nu = least_squares(box.A, r)
        self.u, self.r = np.concatenate([w, nu]), r - box.A.dot(nu)
        self.mismatch = np.concatenate([np.zeros(self.n), -box.residual(self.a)])

        curvature = qp.spread + (0.0 if qp.d is None else qp.d.mean()) or 1.0
        # The second term is how slopes would scatter if a were shuffled. It counts when q is flat.
        scatter = curvature * np.linalg.norm(self.a) / np.sqrt(max(self.n, 1))
        self.band = float(max(2 * rms(self.r), scatter, 1e-8 * rms(r))) or 1.0
        self.negligible = max(accuracy * self.band, 4 * EPS * rms(qp.q))
        self.widths, self.step_scale = self._first_step_sizes(curvature)
        sigma = self.step_scale * self.widths.mean() / self.band
        self.system = NewtonSystem(W, box.A, curvature, trace=1e-10 * min(sigma, 1 / curvature))
        self.fewest_rows = max(10 * W.width, 200)
        self.steps = 0

    def _first_step_sizes(self, curvature: float) -> tuple[Array, float]:
        """A box far wider than the solution would make the first steps violent, so start gently."""
        box = self.qp.feasible
        lower, upper = box.implied
        widths = np.minimum(box.upper - box.lower, np.maximum(upper - lower, np.abs(self.a).max()))
        ordinary = self.band / curvature  # an aᵢ that moves the slopes by one band
        usable = np.isfinite(widths) & (widths > 0)
        if not usable.all():
            widths = np.where(
                usable, widths, widths[usable].mean() if usable.any() else 1e6 * ordinary
            )
            unbounded = np.flatnonzero(np.isinf(upper - lower))
            if 0 < _RARE * len(unbounded) < usable.sum():
                # Together they must balance all the samples, as the multipliers of w ≥ 0 do.
                lengths = np.sqrt(row_squares(self.qp.Z.gather(unbounded)) / curvature)
                widths[unbounded] *= usable.sum() / len(unbounded) / (lengths + (lengths == 0))
        return widths, min(1.0, 1e5 * ordinary / widths.mean())

    def run(self, rough: float = np.inf) -> bool:
        """Descend to the solution, or until the step_scale reaches `rough`. False if infeasible."""
        chosen = self._choose_rows()
        while self.steps < MAX_PROXIMAL_STEPS and self.step_scale < rough:
            outcome, converged = self._descend_on(chosen, rough)
            if chosen is None:
                if converged or outcome is Outcome.BLOCKED:
                    return converged
            else:
                self.r = self.qp.q - self.system.W.times(self.u)
                pressure = self._pressure()
                pressure[chosen] = 0.0
                wrongly_held = np.count_nonzero(pressure > self.negligible)
                if converged and not wrongly_held:
                    break
                if outcome is Outcome.BLOCKED or wrongly_held > len(chosen) // 8:
                    self.fewest_rows = 2 * len(chosen)
                    self.step_scale /= GROWTH
            chosen = self._choose_rows()
        return True

    def start_from(self, a: Array) -> None:
        """Near the solution few rows are free, so the short early steps can be left out."""
        qp, box = self.qp, self.qp.feasible
        inside = box.clip(a)
        free = (box.lower < inside) & (inside < box.upper)
        w = qp.Z.combine(inside) - qp.v
        r = qp.q - qp.Z.times(w)
        slopes, rows = r if qp.d is None else r - qp.d * inside, free if free.any() else slice(None)
        nu = least_squares(box.A[rows], slopes[rows])
        self.a, self.u, self.r = inside, np.concatenate([w, nu]), r - box.A.dot(nu)
        self.mismatch = np.concatenate([np.zeros(self.n), -box.residual(inside)])
        # A step is short enough if the slopes that the start gets wrong stay within its band.
        wrong = rms((slopes - box.A.dot(nu))[rows])
        self.step_scale *= float(np.clip(self.band / max(wrong, self.negligible) / GROWTH, 1, 1e4))

    def start_from_sample(self) -> None:
        """Take the early steps, in which most rows are free, on a sample of the rows."""
        qp, box, m, N = self.qp, self.qp.feasible, len(self.a), len(self.u)
        count = max(m // 12, 20 * N, 500)
        if m < 3 * count or not N:
            return
        # A sample cannot stand in for the slack of an inequality, or for other rare wide rows.
        rare = np.flatnonzero(self.widths > 20 * self.widths.mean())
        chosen = np.union1d(sample(m, count), rare)
        weight = np.where(np.isin(chosen, rare), 1.0, m / count)
        A = box.A[chosen]
        small_box = Polytope(box.lower[chosen] * weight, box.upper[chosen] * weight, A, box.b)
        if small_box.is_plainly_empty():
            return
        d = None if qp.d is None else qp.d[chosen] / weight
        small_qp = BoxQP(qp.Z.take(chosen), qp.v, d, qp.q[chosen], small_box, qp.has_slack)
        small = Descent(small_qp, self.accuracy, self.budget)
        small.start_from_sample()
        # Finer steps than this would fit the sample's noise.
        if not small.run(rough=np.sqrt(count / N)):
            return

        free = (small_box.lower < small.a) & (small.a < small_box.upper)
        sigma = small.step_scale * np.mean(small.widths / weight) / small.band / GROWTH
        self.step_scale = sigma * self.band / self.widths.mean()
        self.u = small.u
        self.r = qp.q - self.system.W.times(self.u)
        if free.any():
            share = np.mean((small.a / weight / self.widths[chosen])[free])
            self.a = box.clip(share * self.widths)
        reached = np.concatenate([self.u[: self.n] + qp.v, box.b])
        self.mismatch = reached - self.system.W.combine(self.a)

    def _pressure(self) -> Array:
        """How hard each slope pushes a row off its bound: negative if it holds the row there."""
        box, a = self.qp.feasible, self.a
        slopes = self.r if self.qp.d is None else self.r - self.qp.d * a
        up, down = (
            np.where(a < box.upper, slopes, -np.inf),
            np.where(a > box.lower, -slopes, -np.inf),
        )
        return np.maximum(up, down)

    def _choose_rows(self) -> Indices | None:
        """The rows that are free or about to be, and three times as many more; None for all."""
        if 3 * self.fewest_rows > len(self.a):
            return None
        pressure = self._pressure()
        count = max(self.fewest_rows, 4 * int(np.count_nonzero(pressure >= 0)))
        return None if 3 * count > len(self.a) else smallest(-pressure, count)

    def _descend_on(self, chosen: Indices | None, rough: float) -> tuple[Outcome, bool]:
        """Take proximal steps until they converge or the choice of rows is out of date."""
        rows = slice(None) if chosen is None else chosen
        work = self._working_set(chosen)
        widths, first_r, reach = self.widths[rows], work.r, rms(work.r)
        try:
            while True:
                before, iterations = work.a, self.budget.iterations
                sigma = widths * (self.step_scale / self.band)
                outcome = work.proximal_step(sigma, self.budget)
                self.steps += 1
                slope = (abs(work.a - before) / sigma).max()  # bounds every row's pressure
                if slope <= self.negligible and outcome is not Outcome.BLOCKED:
                    return outcome, True
                self._adapt_step_scale(outcome, slope, self.budget.iterations - iterations)

                too_many_rows = len(widths) > 3 * max(self.fewest_rows, 4 * work.free())
                drifted = chosen is not None and rms(work.r - first_r) > reach
                over = self.steps >= MAX_PROXIMAL_STEPS or self.step_scale >= rough
                if too_many_rows or drifted or over or outcome is Outcome.BLOCKED:
                    return outcome, False
        finally:
            self.a[rows] = work.a
            if chosen is None:
                self.r = work.r

    def _working_set(self, chosen: Indices | None) -> WorkingSet:
        qp, system = self.qp, self.system
        rows = slice(None) if chosen is None else chosen
        if chosen is not None:
            W, A = system.W.take(chosen), system.A[chosen]
            system = NewtonSystem(W, A, system.curvature, system.trace)
        return WorkingSet(
            system,
            lower=qp.feasible.lower[rows],
            upper=qp.feasible.upper[rows],
            d=None if qp.d is None else qp.d[rows],
            a=self.a[rows],
            r=self.r[rows],
            u=self.u,
            mismatch=self.mismatch,
            rounding=qp.feasible.rounding(self.a) / 4,
            magnitudes=np.abs(system.A),
            band=self.band,
            negligible=self.negligible,
        )

    def _adapt_step_scale(self, outcome: Outcome, slope: float, newton_steps: int) -> None:
        """Longer steps converge faster but are harder to solve, so go by how the last one went."""
        if outcome is Outcome.STUCK:
            self.step_scale /= GROWTH
            self.steps += MAX_PROXIMAL_STEPS // 8  # it cost as much, and a few mean giving up
        elif self.step_scale < 1 and slope > 0.1 * self.band:  # a is still growing into its box
            self.step_scale = min(1.0, 30 * self.step_scale)
        else:
            self.step_scale *= GROWTH**2 if newton_steps <= 2 else GROWTH
