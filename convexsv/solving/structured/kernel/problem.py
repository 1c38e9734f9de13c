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
from convexsv.solving.structured.polytope import Polytope


@dataclass(frozen=True)
class KernelQP:
    """min ½‖w‖² + ½‖Zᵀx‖² + ½Σdⱼxⱼ² − qᵀx over a polytope. G is minus its gradient.

    w = Σ cᵢφ(xᵢ), where cᵢ is an offset plus the entries of x that belong to sample i.
    """

    samples: Indices  # of each entry; m for one that has none
    offsets: Array | None
    Z: Array | None
    d: Array | None
    q: Array
    feasible: Polytope
    group: Indices | None  # if each equality is a plain sum of its own entries: that of each entry
    m: int
    K_fixed: Array | None = None  # K times the part of c that no entry moves, once that is known

    @cached_property
    def box(self) -> Box:
        assert self.group is not None
        return Box(self.feasible.lower, self.feasible.upper, self.group, len(self.feasible.b))

    @cached_property
    def is_plain(self) -> bool:
        """Whether its matrix is K itself."""
        in_order = len(self.q) == self.m and np.array_equal(self.samples, np.arange(self.m))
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
        are_plain = self.is_plain and other.is_plain
        return are_plain or np.array_equal(self.samples, other.samples)

    def has_matrix_of(self, other: "KernelQP") -> bool:
        """Entries with no bounds count too, since they are eliminated from it."""
        if self is other or all(p.is_plain and not p.has_unbounded for p in (self, other)):
            return True
        mine, theirs = ((p.samples, p.Z, p.d, p.group, p.is_unbounded) for p in (self, other))
        return all(map(np.array_equal, mine, theirs))  # type: ignore[arg-type]

    def by_sample(self, x: Array, chosen: Indices | slice = slice(None)) -> Array:
        """The sum, for each sample, of these entries."""
        return np.bincount(self.samples[chosen], x, self.m + 1)[:-1].astype(float, copy=False)

    def coefficients(self, x: Array) -> Array:
        c = x.copy() if self.is_plain else self.by_sample(x)
        return c if self.offsets is None else c + self.offsets

    def with_fixed_part(self, gram: Gram) -> Self:
        """Samples with an offset and no entry, as in a class's mean, add the same to every Kc."""
        if self.offsets is None or not (fixed := self.offsets * ~self._has_entry).any():
            return self
        return replace(self, K_fixed=gram.times(fixed)[0])

    @cached_property
    def _has_entry(self) -> Mask:
        return np.bincount(self.samples, minlength=self.m + 1)[:-1] > 0

    def moving(self, c: Array) -> Array:
        """The part of c that `K_fixed` does not cover."""
        return c if self.K_fixed is None else c * self._has_entry

    def plus_fixed(self, K_moving: Array) -> Array:
        return K_moving if self.K_fixed is None else K_moving + self.K_fixed

    def by_entry(self, f: Array) -> Array:
        return f if self.is_plain else np.append(f, 0.0)[self.samples]

    def beside_kernel(self, x: Array) -> Array | float:
        """The rest of the matrix, times x."""
        product = 0.0 if self.d is None else self.d * x
        return product if self.Z is None else product + self.Z @ (x @ self.Z)

    def descent(self, x: Array, Kc: Array) -> Array:
        G = self.q - self.by_entry(Kc)
        return np.asarray(G if self.is_plain else G - self.beside_kernel(x))

    def completed(self, K: Array, rows: Indices, columns: Indices) -> Array:
        """A block of the matrix, from the kernel's values there, which it overwrites."""
        if self.is_plain:
            return K
        K[self.samples[rows] == self.m], K[:, self.samples[columns] == self.m] = 0.0, 0.0
        if self.Z is not None:  # in place, since a second block would take longer to allocate
            K = blas.dgemm(1.0, self.Z[columns], self.Z[rows].T, 1.0, K.T, overwrite_c=True).T
        if self.d is not None:
            both, i, j = np.intersect1d(rows, columns, assume_unique=True, return_indices=True)
            K[i, j] += self.d[both]
        return K

    def samples_at(self, chosen: Indices) -> Indices:
        """Any sample will do for an entry that has none."""
        return np.minimum(self.samples[chosen], self.m - 1)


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
    Kc, errors = gram.times(qp.moving(c), exact or qp.K_fixed is not None)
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
        is_close = pressure > -2 * qp.by_entry(errors)
        if not len(close := np.flatnonzero(qp.by_sample(1.0 * is_close) * errors)):
            break
        Kc[close], errors[close] = gram.expansion(c).at(gram.rows, close), 0.0

    step, d = np.empty(len(x)), qp.curvatures
    gap, unbounded_slope, reach, is_inside = _gap(
        slopes, x, feasible.lower, feasible.upper, d, step
    )
    price = 0.0
    if unbounded_slope:  # a hard constraint is broken, which only rounding can excuse
        allowed = max(1e-9 * max(abs(qp.q).max(), abs(Kc).max()), 4 * gram.rounding(c))
        price = unbounded_slope * reach
        gap += price if unbounded_slope <= allowed else math.inf
    value = c.dot(Kc) / 2 + x.dot(qp.beside_kernel(x) / 2 - qp.q)
    residual = feasible.residual(x)
    rounding = _rounding(c, gram.roots, gram.kernel.precision, x, qp.q) + abs(best.dot(residual))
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
