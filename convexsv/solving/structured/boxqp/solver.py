"""The box QP solver from end to end: centre, descend, polish, certify."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from convexsv.arrays import EPS, Array
from convexsv.solving.budget import Budget, OutOfTime
from convexsv.solving.structured.bounds import BoundedPoint
from convexsv.solving.structured.boxqp.descent import Descent
from convexsv.solving.structured.boxqp.newton import NewtonSystem
from convexsv.solving.structured.boxqp.problem import BoxQP
from convexsv.solving.structured.linalg import rms
from convexsv.solving.structured.polytope import Polytope


def solve(qp: BoxQP, tol: float, budget: Budget, start: Array | None = None) -> BoundedPoint:
    """The best certificate found. `tol` is the relative gap to aim below."""
    box = qp.feasible
    if box.is_plainly_empty():
        return BoundedPoint.empty(box)
    if box.forcing:
        found = _solve(replace(qp, feasible=box.pinned()), tol, budget, start)
        nu, slopes = box.unpinned(found.nu, found.slopes)
        return replace(found, nu=nu, slopes=slopes)
    return _with_middle_multipliers(box, _solve(qp, tol, budget, start))


def _with_middle_multipliers(box: Polytope, found: BoundedPoint) -> BoundedPoint:
    """An equality with no free entry has an interval of multipliers. Take the middle, as the
    kernel solver does, so that a model's bias does not depend on the start."""
    if not np.isfinite(found.upper):
        return found
    nu, slopes = found.nu.copy(), found.slopes
    can_rise, can_fall = found.point < box.upper, found.point > box.lower
    for j, c in enumerate(box.A.T):
        from_below, from_above = (
            (c * sign > 0) & can_rise | (c * sign < 0) & can_fall for sign in (1, -1)
        )
        low = np.max(slopes[from_below] / c[from_below], initial=-np.inf)
        high = np.min(slopes[from_above] / c[from_above], initial=np.inf)
        if -np.inf < low < high < np.inf:
            nu[j] += (shift := (low + high) / 2)
            slopes = slopes - shift * c
    return replace(found, nu=nu, slopes=slopes)


def _solve(qp: BoxQP, tol: float, budget: Budget, start: Array | None) -> BoundedPoint:
    centred, G = qp.centred()
    descent = Descent(centred, max(1e-3 * tol, 1e-14), budget)
    with suppress(OutOfTime, np.linalg.LinAlgError):
        if start is None:
            descent.start_from_sample()
        else:
            descent.start_from(start)
        if not descent.run():
            return BoundedPoint.empty(qp.feasible)

    a = qp.feasible.restore(_snapped(descent.a, qp.feasible))
    best = centred.certificate(a, descent.u[descent.n :])
    with suppress(OutOfTime, np.linalg.LinAlgError):
        for _ in range(4):
            if best.gap <= 1e-2 * tol * abs(best.upper) < np.inf:
                break
            budget.step()
            polished = _polished(centred, descent.system, best)
            if polished.gap >= best.gap < np.inf:
                break
            best = polished
    if centred is qp:
        return best
    return replace(best, nu=best.nu - G @ (centred.Z.combine(best.point) - centred.v))


def _snapped(a: Array, box: Polytope) -> Array:
    """a with the entries that only rounding keeps off a bound put on it."""
    near = 1e-13 * np.minimum(np.abs(a).max(), box.upper - box.lower)
    return np.where(a - box.lower <= near, box.lower, np.where(box.upper - a <= near, box.upper, a))


def _polished(qp: BoxQP, system: NewtonSystem, certificate: BoundedPoint) -> BoundedPoint:
    """One Newton step on the free rows, from the slopes that the point itself gives.

    A free row's slope is zero only to rounding, and the gap multiplies it by the distance to the
    bound that it points at. So the step aims just beside zero, away from a distant bound.
    """
    box, a = qp.feasible, certificate.point
    free = np.flatnonzero((box.lower < a) & (a < box.upper))
    if not len(free):
        return certificate
    lower, upper = box.implied
    above, below = np.sum(upper[free] - a[free]), np.sum(a[free] - lower[free])
    noise = EPS * (rms(qp.q[free]) + system.curvature * np.linalg.norm(a))
    aim = -4 * noise if above > 100 * below else 4 * noise if below > 100 * above else 0.0

    # The proximal term is slight, but keeps the step defined when the free rows are dependent.
    s = np.full(len(a), 1e12 / system.curvature)
    if (
        len(free) > system.W.width
    ):  # then their rounding cannot be fitted, and must not move them far
        room = np.median(np.minimum(upper - a, a - lower)[free])
        s[:] = min(1e7 / system.curvature, 1e-4 * room / noise)
    if qp.d is not None:
        s /= 1 + s * qp.d
    da, d_nu = system.correction(free, s, certificate.slopes - aim, -box.residual(a))
    a = a.copy()
    a[free] += da
    return qp.certificate(box.restore(a), certificate.nu + d_nu)
