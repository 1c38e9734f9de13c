"""One semismooth Newton step on the multipliers u = (w, ν) of a box QP.

With W = [Z A], each aᵢ is the clipped value of a trial point tᵢ that falls by sᵢ(W du)ᵢ when u
moves by du. The function to minimise is convex and piecewise quadratic in u, and its Hessian
diag(I, 0) + Σ sᵢWᵢWᵢᵀ sums over the free rows only.
"""

from functools import cached_property

import numpy as np

from convexsv.arrays import Array, Indices, dense
from convexsv.solving.structured.linalg import inverse
from convexsv.solving.structured.rows import Rows


class NewtonSystem:
    """Solves with the Hessian, by factoring a matrix of the smaller of its two possible sizes."""

    def __init__(self, W: Rows, A: Array, curvature: float, trace: float) -> None:
        self.W, self.A, self.n, self.curvature = W, A, W.width - A.shape[1], curvature
        # With no free row in an equality its multiplier has no curvature. A trace of it gives a
        # long step in that multiplier, which the line search cuts to size.
        self.trace = trace
        self.diagonal = np.where(np.arange(W.width) < self.n, 1.0, trace)

    def direction(self, free: Indices, s: Array, gradient: Array) -> Array:
        """du = −Hessian⁻¹·gradient."""
        n = self.n
        if n > 64 and len(free) < 0.7 * n:
            slopes = self.W.times(np.concatenate([gradient[:n], np.zeros(len(gradient) - n)]))
            da = np.zeros(len(s))
            da[free], d_nu = self._by_rows(free, s, slopes, gradient[n:])
            return np.concatenate([self.W.combine(da)[:n] - gradient[:n], d_nu])
        return inverse(self.W.gram(free, s), self.diagonal)(-gradient)

    def correction(
        self, free: Indices, s: Array, slopes: Array, shortfall: Array
    ) -> tuple[Array, Array]:
        """(da, dν) on the free rows with (S⁻¹ + ZZᵀ)da + A dν = slopes and Aᵀda = shortfall."""
        if len(free) <= self.W.width:
            return self._by_rows(free, s, slopes, shortfall)
        pushed = np.zeros(len(s))
        pushed[free] = s[free] * slopes[free]
        gradient = np.concatenate([np.zeros(self.n), shortfall]) - self.W.combine(pushed)
        du = self.direction(free, s, gradient)
        return (pushed - s * self.W.times(du))[free], du[self.n :]

    def _by_rows(
        self, free: Indices, s: Array, slopes: Array, shortfall: Array
    ) -> tuple[Array, Array]:
        """The system of `correction`, factored as it stands."""
        if len(self.W) <= self.n:
            products = self._products[np.ix_(free, free)]
        else:
            Z = self.W.gather(free)[:, : self.n]
            products = dense(Z @ Z.T)
        A = self.A[free]
        solved = inverse(products, 1 / s[free])(np.column_stack([slopes[free], A]))
        from_slopes, from_nu = solved[:, 0], solved[:, 1:]
        d_nu = inverse(A.T @ from_nu, self.trace)(A.T @ from_slopes - shortfall)
        return from_slopes - from_nu @ d_nu, d_nu

    @cached_property
    def _products(self) -> Array:
        """ZZᵀ, which for wide data is worth keeping."""
        W = self.W
        data = W.data if W.border is not None else W.data[:, : self.n]
        products = dense(data @ data.T)
        if W.index is not None:
            products = products[np.ix_(W.index, W.index)]
        if W.scale is not None:
            products *= W.scale
            products *= W.scale[:, None]
        return products


def step_length(
    t: Array, fall: Array, e: Array, bounds: Array, slope: float, curvature: float
) -> float:
    """The root in (0, 1] of slope + curvature·τ + Σ eᵢ(clip(tᵢ) − clip(tᵢ − τ·fallᵢ)).

    That is the derivative along the direction: increasing, piecewise linear, negative at 0.
    Row i adds eᵢ·fallᵢ to its rate of increase while its trial point crosses the box.
    `bounds` has the lower bounds in one row and the upper ones in the other.
    """
    kinks, change = (t - bounds) / fall, e * abs(fall)
    ahead = kinks > 0
    rate = curvature + abs(change).dot(ahead[0] != ahead[1])
    met = (ahead & (kinks < 1)).ravel().nonzero()[0]
    met = met[kinks.take(met).argsort()]

    ends = np.concatenate([[0.0], kinks.take(met), [1.0]])
    rates = np.concatenate([[rate], np.concatenate([-change, change])[met]]).cumsum()
    derivative = slope + (rates * (ends[1:] - ends[:-1])).cumsum()  # at ends[1:]
    # The margin stops at the start of a plateau, where rounding decides the sign.
    is_past = derivative >= 1e-7 * slope
    if not is_past[k := is_past.argmax()]:
        return 1.0
    before = derivative[k - 1] if k else slope
    return float(min(ends[k] - before / rates[k], ends[k + 1]))
