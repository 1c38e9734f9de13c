"""Feasible points of a compiled problem and of its conic dual, made from a solver's answer.

The dual point bounds the optimum by weak duality. What rounding leaves of each side's residuals
is priced with the other side's point, in the manner of Jansson and of Neumaier and Shcherbina.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Mask, Matrix
from convexsv.certificates.bracket import Bound
from convexsv.certificates.projection import Projector
from convexsv.certificates.thresholds import PRICE_MARGIN
from convexsv.cvxpy_tree.standard_form import StandardForm

_ROUNDS = 12
# A row holds if it is within this many roundings of its own terms.
_ROUNDINGS = 4
# A slack this small, relative to the point, is an interior-point method's approximation of zero.
_REACH = 1e-8
# A solver broke down if its point had to move by this share of its size to meet the rows.
_FAR = 1e-4
_PUSHES = (1e-10, 1e-8)
_SHARES_OF_INSIDE = 10.0 ** np.arange(-7, 0.1, 0.5)


class _Side:
    """Points v with Gv + h ≥ 0, or = 0 in the rows marked `equal`, that are also `in_cones`."""

    def __init__(
        self, G: Matrix, h: Array, equal: Mask, in_cones: Callable[[Array], bool], deadline: float
    ) -> None:
        self.G, self.h, self.equal, self.in_cones, self.deadline = G, h, equal, in_cones, deadline
        self.magnitudes = abs(G)
        self.point: Array = np.zeros(0)  # the nearest to feasible that was found
        self.is_on_rows = self.is_feasible = self.was_far = False

    @cached_property
    def _projector(self) -> Projector:
        return Projector(self.G, self.equal)  # for the step's negative

    def residuals(self, v: Array) -> tuple[Array, Array]:
        """Each row's value, and one rounding of its terms."""
        return self.G @ v + self.h, EPS * (self.magnitudes @ abs(v) + abs(self.h))

    def violations(self, values: Array) -> Array:
        return np.where(self.equal, abs(values), np.maximum(-values, 0.0))

    def start(self, v: Array) -> None:
        found = self._on_rows(v)
        self.point, self.is_on_rows = v if found is None else found, found is not None
        self.is_feasible = self.is_on_rows and self.in_cones(self.point)
        self.was_far = abs(self.point - v).max(initial=0) > _FAR * abs(v).max(initial=0)

    def mix(self, inside: Array) -> None:
        """Move towards an interior point, just far enough to enter the cones."""
        if self.is_feasible or (found := self._on_rows(inside)) is None:
            return
        if self.in_cones(found):
            start = self.point if self.is_on_rows else found
            self.point, shares = found, _SHARES_OF_INSIDE
            while len(shares):  # a bisection, since the cones are convex
                middle = len(shares) // 2
                if self.in_cones(mixed := start + shares[middle] * (found - start)):
                    self.point, shares = mixed, shares[:middle]
                else:
                    shares = shares[middle + 1 :]
            self.is_on_rows = self.is_feasible = True

    def _on_rows(self, v: Array) -> Array | None:
        with suppress(RuntimeError):  # no factorisation
            for _ in range(_ROUNDS):
                values, rounding = self.residuals(v)
                if not np.isfinite(values).all():
                    break
                is_broken = self.violations(values) > _ROUNDINGS * rounding
                if not is_broken.any():
                    return v
                if time.monotonic() > self.deadline:
                    break
                # What holds to rounding counts as exact, or its noise would swamp smaller rows.
                g = np.where(is_broken, -values, np.where(self.equal, 0, np.minimum(-values, 0)))
                moved = v - (step := self._projector.step(g, _REACH * abs(v).max()))
                # An entry was on its way to 0, or was 0 and has only the noise of the step.
                v = np.where(abs(moved) < 1e-3 * np.where(v, abs(v), abs(step).max()), 0.0, moved)
        return None


class CompiledPoints:
    """`primal.point` is x. `dual.point` is z, followed by the dual's own x if P is not zero."""

    def __init__(self, form: StandardForm, x: Array, z: Array, deadline: float) -> None:
        self.form, cones, (m, n) = form, form.cones, form.A.shape
        linear = np.arange(cones.linear)
        self.primal = _Side(
            form.A if cones.is_polyhedral else form.A[: cones.linear],
            form.b[linear],
            linear < cones.zero,
            lambda x: cones.is_polyhedral or cones.hold(form.A @ x + form.b),
            deadline,
        )
        self.dual = _Side(
            _dual_rows(form),
            np.concatenate([form.c, np.zeros(cones.nonneg)]),
            np.arange(n + cones.nonneg) < n,
            lambda v: cones.hold(v[:m], dual=True),
            deadline,
        )
        self.primal.start(x)
        self.dual.start(self._joined(x, z))
        # Projection onto the rows often leaves a tight cone. A small step inwards may restore it.
        for depth in _PUSHES if self.dual.is_on_rows else ():
            if not self.dual.is_feasible:
                e = cones.centre
                push = depth * abs(self.z[e != 0]).mean() * e
                push[cones.linear :] -= depth * self.z[cones.linear :]  # a row may fix the head
                self.dual.mix(self.dual.point + self._joined(0 * x, push))

    def _joined(self, x: Array, z: Array) -> Array:
        return np.concatenate([z, x]) if self.form.P.nnz else z

    @property
    def x(self) -> Array:
        return self.primal.point

    @property
    def z(self) -> Array:
        return self.dual.point[: len(self.form.b)]

    @property
    def may_gain_inside(self) -> bool:
        is_done = self.primal.is_feasible and self.dual.is_feasible
        return not (is_done or self.dual.was_far or self.form.cones.is_polyhedral)

    def go_inside(
        self, depth: float, solve: Callable[[StandardForm], tuple[Array, Array] | None]
    ) -> bool:
        """Solve with the curved cones of each side that is not yet feasible shrunk by `depth`."""
        form, e = self.form, self.form.cones.centre
        primal, dual = (
            0.0 if side.is_feasible else depth * (abs(v[e != 0]).mean() or 1.0)
            for side, v in ((self.primal, form.A @ self.x + form.b), (self.dual, self.z))
        )
        found = solve(replace(form, b=form.b - primal * e, c=form.c - dual * (form.A.T @ e)))
        before = self.primal.is_feasible, self.dual.is_feasible
        if found:
            self.primal.mix(found[0])
            self.dual.mix(self._joined(found[0], found[1] + dual * e))
        return before != (self.primal.is_feasible, self.dual.is_feasible)

    @property
    def price(self) -> float:
        """How far the optimum may be above the objective at x, for what x leaves unmet."""
        form, z = self.form, abs(self.z)
        price = EPS * z @ (form.magnitudes @ abs(self.x) + abs(form.b))
        if self.primal.is_on_rows:
            unmet = self.primal.violations(self.primal.residuals(self.x)[0])
            price += z[: len(unmet)] @ unmet
        return PRICE_MARGIN * float(price)

    @property
    def lower(self) -> Bound | None:
        if not self.dual.is_feasible:
            return None
        form, z, n = self.form, self.z, len(self.x)
        w = self.dual.point[len(z) :] if form.P.nnz else np.zeros(n)
        values, rounding = self.dual.residuals(self.dual.point)
        unmet = self.dual.violations(values)
        # Coefficients were themselves rounded as they were compiled, which `rounding` covers.
        price = abs(self.x) @ (unmet + rounding)[:n] + EPS * abs(form.b) @ abs(z)
        return Bound(form.dual_value(w, z), PRICE_MARGIN * float(price), float(unmet.max()))


def _dual_rows(form: StandardForm) -> Matrix:
    """Px − Aᵀz, and then the entries of z that must not be negative."""
    # The columns of A over P are the rows of (Aᵀ, P).
    M = (sp.vstack([form.A, form.P], format="csr") if form.P.nnz else form.A).tocsc()
    entries = np.where(M.indices < len(form.b), -M.data, M.data)
    signs = np.arange(form.cones.zero, form.cones.linear)
    data, indices = np.append(entries, np.ones(len(signs))), np.append(M.indices, signs)
    starts = np.append(M.indptr, M.nnz + 1 + np.arange(len(signs)))
    return sp.csr_array((data, indices, starts), shape=(len(starts) - 1, M.shape[0]))
