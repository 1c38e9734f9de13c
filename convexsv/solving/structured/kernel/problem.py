"""The kernel box QP and its certificate."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas

from convexsv.arrays import EPS, Array, Indices, Mask
from convexsv.backends.compiling import compiled
from convexsv.kernels.gram import Gram
from convexsv.solving.structured.kernel import smo
from convexsv.solving.structured.kernel.block import Box
from convexsv.solving.structured.kernel.combinations import (
    Block,
    Border,
    Combinations,
    LongRows,
    OneEach,
)
from convexsv.solving.structured.polytope import Polytope


@dataclass(frozen=True)
class KernelQP:
    """min ½‖w‖² + ½‖Zᵀx‖² + ½Σdⱼxⱼ² − qᵀx over a polytope. G is minus its gradient.

    w = Σ cᵢφ(xᵢ), where c = Bᵀx + offsets. What `long` rows add to w is held apart from c.
    """

    B: Combinations
    offsets: Array | None
    Z: Array | None
    d: Array | None
    q: Array
    feasible: Polytope
    group: Indices | None  # if each equality is a plain sum of its own entries: that of each entry
    long: LongRows | None = None  # which are zero in B
    border: Border | None = None  # those, once the kernel is known
    K_fixed: Array | None = None  # K times the part of c that no entry moves, once that is known

    @cached_property
    def box(self) -> Box:
        assert self.group is not None
        return Box(self.feasible.lower, self.feasible.upper, self.group, len(self.feasible.b))

    @cached_property
    def is_plain(self) -> bool:
        """Whether its matrix is K itself."""
        m = self.B.m
        in_order = len(self.q) == m and self.B.equals(OneEach(np.arange(m), m))
        return in_order and self.Z is None and self.d is None

    @cached_property
    def curvatures(self) -> Array:
        return np.zeros(len(self.q)) if self.d is None else self.d

    @cached_property
    def is_unbounded(self) -> Mask:
        return np.asarray(np.isinf(self.feasible.lower) & np.isinf(self.feasible.upper))

    @cached_property
    def has_unbounded(self) -> bool:
        return bool(self.is_unbounded.any())

    def has_samples_of(self, other: "KernelQP") -> bool:
        return (self.is_plain and other.is_plain) or self.B.equals(other.B)

    def has_matrix_of(self, other: "KernelQP") -> bool:
        """Entries with no bounds count too, since they are eliminated from it."""
        if self is other or all(p.is_plain and not p.has_unbounded for p in (self, other)):
            return True
        mine, theirs = (
            (p.Z, p.d, p.group, p.is_unbounded, p.border and p.border.H) for p in (self, other)
        )
        return self.B.equals(other.B) and all(map(np.array_equal, mine, theirs))  # type: ignore[arg-type]

    def coefficients(self, x: Array) -> Array:
        c = x.copy() if self.is_plain else self.B.sums(x)
        return c if self.offsets is None else c + self.offsets

    def sizes(self, x: Array, c: Array) -> Array:
        """c, or with a border the magnitudes of both parts of w, which may cancel."""
        return abs(c) + abs(x[self.border.entries]) @ abs(self.border.D) if self.border else c

    def on(self, gram: Gram) -> Self:
        """With the kernel sums that are needed only once."""
        qp = self
        if self.long:
            border, q = self.long.on(gram, self.B), self.q.copy()
            q[border.entries] -= 0.0 if self.offsets is None else border.DK @ self.offsets
            qp = replace(self, q=q, border=border)
        # Samples with an offset and no entry, as in a class's mean, add the same to every Kc.
        if self.offsets is None or not (fixed := self.offsets * ~self._has_entry).any():
            return qp
        return replace(qp, K_fixed=gram.times(fixed)[0])

    @cached_property
    def _has_entry(self) -> Mask:
        return self.B.magnitudes.sums(np.ones(len(self.q))) > 0

    def moving(self, c: Array) -> Array:
        """The part of c that `K_fixed` does not cover."""
        return c if self.K_fixed is None else c * self._has_entry

    def plus_fixed(self, K_moving: Array) -> Array:
        return K_moving if self.K_fixed is None else K_moving + self.K_fixed

    def beside_kernel(self, x: Array) -> Array | float:
        """The rest of the matrix, times x."""
        product: Array | float = 0.0 if self.d is None else self.d * x
        product = product + self.border.times(x) if self.border else product
        return product if self.Z is None else product + self.Z @ (x @ self.Z)

    def descent(self, x: Array, Kc: Array) -> Array:
        return self.q - Kc if self.is_plain else self.q - self.B.times(Kc) - self.beside_kernel(x)

    def block(self, kernel: Block, rows: Indices, columns: Indices) -> Array:
        """Of the matrix, from blocks of the kernel's, which it overwrites."""
        if self.is_plain:
            return kernel(rows, columns)
        K = self.B.block(kernel, rows, columns)
        if self.border or self.Z is not None or self.d is not None:
            K = K.astype(float, copy=False)
        if self.border:
            self.border.fill(K, rows, columns)
        if self.Z is not None:  # in place, since a second block would take longer to allocate
            K = blas.dgemm(1.0, self.Z[columns], self.Z[rows].T, 1.0, K.T, overwrite_c=True).T
        if self.d is not None:
            both, i, j = np.intersect1d(rows, columns, assume_unique=True, return_indices=True)
            K[i, j] += self.d[both]
        return K


@dataclass(frozen=True)
class Certified:
    """A point, and what the kernel's values say of it."""

    x: Array
    c: Array
    Kc: Array
    nu: Array  # the multipliers of the equalities
    value: float  # infinite unless x is feasible
    gap: float  # the value plus the primal's at w and ν
    price: float  # the part of the gap that is for hard constraints which rounding breaks
    rounding: float  # priced by x, which is right if x is near the optimal multipliers
    step: Array  # from x to the slopes of the losses at w and ν


def certificate(
    qp: KernelQP, gram: Gram, x: Array, exact: bool = False, nu: Array | None = None
) -> Certified:
    """From kernel values that are worked out afresh, and from the best ν unless it is given.

    Unless `exact`, single precision serves for a sample that has no weight and that it shows to be
    well on the right side of the margin: such a sample adds nothing to either bound.
    """
    c, feasible = qp.coefficients(x), qp.feasible
    exact = exact or qp.K_fixed is not None or bool(qp.long) or not isinstance(qp.B, OneEach)
    Kc, errors = gram.times(qp.moving(c), exact)
    Kc = qp.plus_fixed(Kc)
    while True:
        G = qp.descent(x, Kc)
        best = qp.box.levels(G, x) if nu is None else nu
        slopes = G - feasible.A.dot(best)
        if errors is None:
            break
        pressure = np.maximum(
            np.where(x < feasible.upper, slopes, -np.inf),
            np.where(x > feasible.lower, -slopes, -np.inf),
        )
        is_close = pressure > -2 * qp.B.times(errors)
        if not len(close := np.flatnonzero(qp.B.sums(1.0 * is_close) * errors)):
            break
        Kc[close], errors[close] = gram.expansion(c).at(gram.rows, close), 0.0

    step, d = np.empty(len(x)), qp.curvatures
    gap, unbounded_slope, reach, is_inside = _gap(
        slopes, x, feasible.lower, feasible.upper, d, step
    )
    price, sizes = 0.0, qp.sizes(x, c)
    if unbounded_slope:  # a hard constraint is broken, which only rounding can excuse
        allowed = max(1e-9 * max(abs(qp.q).max(), abs(Kc).max()), 4 * gram.rounding(sizes))
        price = unbounded_slope * reach
        gap += price if unbounded_slope <= allowed else math.inf
    value = c.dot(Kc) / 2 + x.dot(qp.beside_kernel(x) / 2 - qp.q)
    residual = feasible.residual(x)
    rounding = _rounding(sizes, gram.roots, gram.kernel.precision, x, qp.q)
    rounding += abs(best.dot(residual))
    is_feasible = is_inside and math.isfinite(value) and all(abs(residual) <= feasible.rounding(x))
    gap = math.inf if math.isnan(gap) else max(gap, 0.0)
    value = float(value) if is_feasible else math.inf
    return Certified(x, c, Kc, best, value, gap, price, float(rounding), step)


@compiled
def _gap(
    slopes: Array, x: Array, lower: Array, upper: Array, d: Array, step: Array
) -> tuple[float, float, float, bool]:
    """Σ max(slopeₖ·stepₖ − ½dₖ·stepₖ²) over steps that stay in the box.

    Steps towards no bound are left out. Also returns their steepest slope, how long they may be
    in all, and whether x is in the box.
    """
    gap, steepest, is_inside, reach = 0.0, 0.0, True, smo.reach(x)
    for k in range(len(x)):
        is_inside &= lower[k] <= x[k] <= upper[k]
        room = upper[k] - x[k] if slopes[k] > 0 else lower[k] - x[k]
        if d[k] > 0:
            step[k] = min(max(slopes[k] / d[k], lower[k] - x[k]), upper[k] - x[k])
        elif np.isinf(room):
            step[k], steepest = np.sign(room) * reach, max(steepest, abs(slopes[k]))
            continue
        else:
            step[k] = room
        gap += (slopes[k] - d[k] * step[k] / 2) * step[k]
    return gap, steepest, reach, is_inside


@compiled
def _rounding(c: Array, roots: Array, precision: float, x: Array, q: Array) -> float:
    """Of the value. Each sample's sum has its own error, and those add up as random ones do."""
    total, squares, linear = 0.0, 0.0, 0.0
    for i in range(len(c)):
        total, squares = total + abs(c[i]) * roots[i], squares + (c[i] * roots[i]) ** 2
    for k in range(len(x)):
        linear += abs(q[k] * x[k])
    return 2 * precision * total * math.sqrt(squares) + 2 * EPS * linear
