"""Proximal-point steps on some rows of a box QP, with the other rows held where they are.

A step replaces a by the minimiser of f(x) + Σ (xᵢ − aᵢ)²/2σᵢ. For multipliers u = (w, ν) and
r = q − Wu, the best x is the clipped trial point t = (a + σr)/(1 + σd), and Newton's method finds
the u at which w = Zᵀx − v and Aᵀx = b. Clipping puts x on its bounds exactly.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from convexsv.arrays import EPS, Array
from convexsv.solving.budget import Budget
from convexsv.solving.structured.boxqp.newton import NewtonSystem, step_length

MAX_NEWTON_STEPS = 50


class Outcome(Enum):
    EXACT = auto()  # the step is solved to rounding
    ROUGH = auto()  # it is solved well enough to take the next
    STUCK = auto()  # Newton's method ran out of steps
    BLOCKED = auto()  # these rows cannot meet the equalities


@dataclass
class WorkingSet:
    """The rows in play. `u` and `mismatch` belong to the whole problem and change in place."""

    system: NewtonSystem
    lower: Array
    upper: Array
    d: Array | None
    a: Array
    r: Array
    u: Array
    mismatch: Array  # (w + v − Zᵀa, b − Aᵀa), the gradient in u
    rounding: Array  # in the equalities, so far
    magnitudes: Array  # |A|
    band: float  # a typical slope
    negligible: float  # a slope that counts as zero

    def __post_init__(self) -> None:
        self.bounds = np.array([self.lower, self.upper])

    def free(self) -> int:
        return int(np.count_nonzero((self.lower < self.a) & (self.a < self.upper)))

    def proximal_step(self, sigma: Array, budget: Budget) -> Outcome:
        W, n = self.system.W, self.system.n
        centre = self.a
        if self.d is None:
            s, t = sigma, centre + sigma * self.r
        else:
            s = sigma / (1 + sigma * self.d)
            t = centre + s * (self.r - self.d * centre)
        self._move_to(self._clip(t))
        self.rounding = np.maximum(self.rounding, 4 * EPS * np.abs(self.a).dot(self.magnitudes))

        last_decrement, one_piece = np.inf, False
        for _ in range(MAX_NEWTON_STEPS):
            gradient = self._gradient()
            if self._is_negligible(gradient):
                return Outcome.EXACT
            budget.step()
            free = (self.lower < t) & (t < self.upper)
            du = self.system.direction(free.nonzero()[0], s, gradient)
            decrement = -float(gradient.dot(du))
            # On one quadratic piece, only rounding can keep the decrement from collapsing.
            if not decrement > 0 or (one_piece and decrement > last_decrement / 2):
                return Outcome.EXACT
            last_decrement = decrement

            e = W.times(du)
            if (shortened := self._shortening(du[n:], e, decrement)) < 1:
                du, e = shortened * du, shortened * e
            slope, fall, curvature = -shortened * decrement, s * e, float(du[:n].dot(du[:n]))
            length, trial = 1.0, t - fall
            x = self._clip(trial)
            slope_at_end = slope + curvature + e.dot(self.a - x)
            if slope_at_end > -0.1 * slope:
                length = step_length(t, fall, e, self.bounds, slope, curvature)
                du, e, trial = length * du, length * e, t - length * fall
                x = self._clip(trial)
            elif slope_at_end < 0.5 * slope and self._is_blocked(du[n:]):
                return Outcome.BLOCKED

            # With no row changing sides, the function was one quadratic all the way.
            full_step = length == 1 and shortened == 1
            one_piece = full_step and not np.count_nonzero(x != np.where(free, trial, self.a))
            t = trial
            self.u += du
            self.r = self.r - e
            self.mismatch[:n] += du[:n]
            self._move_to(x)
            if one_piece and abs(slope_at_end) < 0.1 * decrement:
                return Outcome.EXACT
            moved = x - centre
            slopes = moved / sigma
            if decrement < 0.05 * moved.dot(slopes) and np.abs(slopes).max() > self.negligible:
                return Outcome.ROUGH
        return Outcome.STUCK

    def _shortening(self, d_nu: Array, e: Array, decrement: float) -> float:
        """Where only the trace limits a step, keep it to the size of the slopes. It may lead onto
        a plateau, and multipliers that run far along one lose their digits."""
        if self.system.trace * d_nu.dot(d_nu) < 0.1 * decrement:
            return 1.0
        return float(min(1.0, 2 * (self.band + np.abs(self.r).max()) / np.abs(e).max()))

    def _clip(self, t: Array) -> Array:
        return np.minimum(np.maximum(t, self.lower), self.upper)

    def _move_to(self, x: Array) -> None:
        self.mismatch -= self.system.W.combine(x - self.a)
        self.a = x

    def _gradient(self) -> Array:
        """The mismatch, less rounding in the equalities: chasing that would free a row by 1e-17."""
        gradient = self.mismatch.copy()
        of_equalities = gradient[self.system.n :]
        of_equalities[np.abs(of_equalities) <= self.rounding] = 0.0
        return gradient

    def _is_negligible(self, gradient: Array) -> bool:
        n = self.system.n
        effect_on_slopes = math.sqrt(self.system.curvature * gradient[:n].dot(gradient[:n]))
        return effect_on_slopes <= self.negligible and not gradient[n:].any()

    def _is_blocked(self, d_nu: Array) -> bool:
        """Farkas: along dν, even the best corner of the box leaves the equalities unmet."""
        n = self.system.n
        e = self.system.W.times(np.concatenate([np.zeros(n), d_nu]))
        corner = np.where(e < 0, self.upper, np.where(e > 0, self.lower, self.a))
        best = d_nu @ self.mismatch[n:] + e @ (self.a - corner)
        return bool(best < -1e4 * np.abs(d_nu) @ self.rounding)
