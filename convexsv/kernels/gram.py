"""The kernel matrix of a training set: its blocks, whether it is one, and its factor K = ZZᵀ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from convexsv.arrays import EPS, Array, Indices, Matrix, pivoted_cholesky
from convexsv.errors import DataError
from convexsv.kernels.choice import WHY_DEFINITE
from convexsv.kernels.functions import Kernel, Precomputed, Supplied
from convexsv.kernels.held import HeldRows
from convexsv.kernels.tiles import Expansion, matrix, spans

# The largest order of a block that the kernel box QP solver takes at once.
LARGEST_BLOCK = 4000
# Up to this order, the whole matrix costs less than finding out which rows are needed.
_QUICK_TO_FILL = 600
_PIVOT_CANDIDATES = 300

# Negative eigenvalues pass as rounding down to the last of these, times √m, once K has a unit
# diagonal. That is what single precision leaves.
_NOISE_LEVELS = (16 * EPS, 1e-12, 1e-10, 2e-7)

# Such a matrix counts as exact while its errors move an optimum by less than this share.
BLUR = 1e-2


@dataclass(frozen=True)
class Factor:
    """K = ZZᵀ to rounding. The rows of Z at `pivots` make a lower triangle."""

    Z: Array
    pivots: Any

    def projector(self) -> Array:
        """T such that k(x, pivots) @ T is the part of φ(x) in the span of the samples."""
        if not len(self.pivots):
            return np.zeros((0, 0))
        return np.asarray(lapack.dtrtri(self.Z[self.pivots], lower=True)[0].T)


class Gram:
    """`budget` is the number of bytes that may be spent on holding kernel values.

    `is_shared` if several fits will use it, so that holding it whole pays sooner. `shortcut` may
    know a quicker way to the whole.
    """

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        budget: float,
        is_shared: bool = False,
        shortcut: Callable[[], Array] | None = None,
    ) -> None:
        self.kernel, self.budget, self.is_shared = kernel, budget, is_shared
        self._shortcut = shortcut
        self.rows, self.columns = kernel.sides(X)
        self.diagonal = kernel.diagonal(X)
        self.roots, self.noise = np.sqrt(abs(self.diagonal)), 0.0
        self.checked_in_blocks_of = 0  # 0 if the matrix is known or shown to be semidefinite
        self._held: HeldRows | None = None
        if isinstance(kernel, Precomputed | Supplied):
            self._require_definite()

    def __len__(self) -> int:
        return len(self.diagonal)

    @property
    def largest_block(self) -> int:
        """The order of a block that can be factored, copies included, in half of the budget."""
        return int(min(max((self.budget / 64) ** 0.5, 16), LARGEST_BLOCK))

    @property
    def resolution(self) -> float:
        """Squared distances in the feature space are known to this share of the squared norms."""
        return 16 * self.kernel.precision

    def rounding(self, c: Array) -> float:
        """The most that an entry of Kc may be off."""
        return float(self.kernel.precision * self.roots.max() * (abs(c) @ self.roots))

    def block(self, rows: Indices, columns: Indices) -> Array:
        if self._held and self._held.is_whole:
            return self._held.block(rows, columns)
        if isinstance(self.kernel, Precomputed) and isinstance(self.rows, np.ndarray):
            return np.asarray(self.rows[np.ix_(rows, self.columns[columns])])
        return matrix(self.kernel, self.rows[rows], self.columns[columns])

    def expansion(self, weights: Array) -> Expansion:
        return Expansion.of(self.kernel, self.columns, weights)

    def times(self, c: Array, exact: bool = True) -> tuple[Array, Array | None]:
        """Kc. Unless `exact` it may be estimated where c is 0, and then comes with error bounds."""
        if self._held:
            return self._held.times(used := c.nonzero()[0], c[used]), None
        expansion, others, Kc = self.expansion(c), np.flatnonzero(c == 0), np.empty(len(c))
        Kc[expansion.chosen] = expansion.at_own(self.rows)
        if exact:
            Kc[others] = expansion.at(self.rows, others)
            return Kc, None
        errors = np.zeros(len(c))
        Kc[others], errors[others] = expansion.estimate(self.rows, others)
        return Kc, errors

    @cached_property
    def whole(self) -> Array:
        K = self._shortcut() if self._shortcut else self.block(*[np.arange(len(self))] * 2)
        if self.checked_in_blocks_of:
            self.noise, self.checked_in_blocks_of = _noise_of(K), 0
        self._held = HeldRows.of(K)
        return K

    def held_rows(self) -> HeldRows:
        """From now on, every row that is worked out is kept. A search will need them all."""
        if self._held is None:
            kernel, rows, columns = self.kernel, self.rows, self.columns
            self._held = (
                HeldRows.of(self.whole)
                if self.is_shared or len(self) <= _QUICK_TO_FILL
                else HeldRows.none_yet(
                    self.diagonal, lambda chosen, out: matrix(kernel, rows[chosen], columns, out)
                )
            )
        return self._held

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.noise > _NOISE_LEVELS[-1]:
            notes.append(f"the kernel is semidefinite only to its saved digits, {self.noise:.0e}")
        elif self.noise > 1e-10:
            notes.append("the kernel is semidefinite only to single precision")
        if size := self.checked_in_blocks_of:
            notes.append(f"the kernel was checked to be semidefinite in blocks of {size:,} only")
        return notes

    @cached_property
    def factor(self) -> Factor:
        return factored(self.whole, max(self.noise, 4 * self.kernel.precision))

    def thin_factor(self, most: int) -> Array | None:
        """Z with K ≈ ZZᵀ and at most `most` columns, made from only that many rows of K.

        None if more than a millionth of the diagonal is left over.
        """
        Zt, left, k = np.empty((most, len(self))), self.diagonal.copy(), 0
        largest = self.diagonal.max()
        while k < most:
            # The pivots fall no faster than geometrically, so a failure shows early.
            if k >= 50 and left.max() > 10 * 1e-6 ** (k / most) * largest:
                return None
            if left.max() <= self.resolution * largest:
                return Zt[:k].T
            # Of the samples that are explained worst, as many as do not explain each other.
            worst = np.argsort(-left)[:_PIVOT_CANDIDATES]
            known = Zt[:k, worst]
            L, own = pivoted_cholesky(self.block(worst, worst) - known.T @ known, left.max() / 30)
            if not len(own := own[: most - k]):
                return Zt[:k].T
            rest = (
                matrix(self.kernel, self.rows[worst[own]], self.columns) - known[:, own].T @ Zt[:k]
            )
            new = Zt[k : (k := k + len(own))]
            new[:] = scipy.linalg.solve_triangular(
                L[own, : len(own)], rest, lower=True, check_finite=False
            )
            left -= np.einsum("ij,ij->j", new, new)
        return Zt.T if left.max() <= 1e-6 * self.diagonal.max() else None

    def _require_definite(self) -> None:
        """Check the whole matrix or, if it is too large, blocks that together hold every sample."""
        if self.diagonal.min() < 0:
            row = int(self.diagonal.argmin())
            raise DataError(
                f"the kernel is indefinite: k(x, x) = {self.diagonal[row]:.3g} for sample {row}, "
                f"{WHY_DEFINITE}"
            )
        m, order = len(self), np.arange(len(self))
        size = m if m <= self.largest_block else min(self.largest_block, 2000)
        if size < m:
            order = np.random.default_rng(0).permutation(m)
            self.checked_in_blocks_of = size
        self.noise = max(_noise_of(self.block(order[part], order[part])) for part in spans(m, size))


def factored(K: Array, noise: float) -> Factor:
    """Cholesky's method with pivoting, stopped where only rounding is left."""
    root = _roots(K)
    Z, pivots = pivoted_cholesky(K / root / root[:, None], noise * np.sqrt(len(K)))
    return Factor(Z * root[:, None], pivots)


def _roots(K: Array) -> Array:
    diagonal = K.diagonal()
    return np.asarray(np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0)))


def _last_digit(K: Array) -> float:
    """If K was saved with a few digits, the unit of the last, as a share of the diagonal."""
    entries = K[:: len(K) // 100 + 1].ravel()
    entries = entries[abs(entries) > 1e-290]
    leading = 10.0 ** np.floor(np.log10(abs(entries)))

    def unit(values: Array, fewest: int) -> float:
        whole = (np.allclose(values, values.round(d), 1e-14, 0) for d in range(fewest, 10))
        return next((10.0**-d for d, holds in enumerate(whole, fewest) if holds), 0.0)

    # Four or more decimals, as "%f" writes them, or five or more digits, as "%g" does.
    decimals = unit(entries, 4) / _roots(K).min() ** 2
    return float(max(min(decimals, 1e-3), unit(entries / leading, 4)))


def _noise_of(K: Array) -> float:
    """The level of rounding at which K is symmetric and semidefinite."""
    root = _roots(K)
    unit = K / root / root[:, None]
    asymmetry = abs(unit - unit.T).max()
    if asymmetry > 1e-6 and asymmetry > 1.5 * _last_digit(K):
        raise DataError(
            f"the kernel matrix is not symmetric: k(x, y) and k(y, x) differ by {asymmetry:.1e} of "
            "their scale, so it is no inner product"
        )
    diagonal = unit.diagonal().copy()
    for level in (*_NOISE_LEVELS, None):
        noise = level or _last_digit(K)
        np.fill_diagonal(unit, diagonal + noise * np.sqrt(len(K)))
        if not lapack.dpotrf(unit.T, clean=False)[1]:
            return noise
    least = scipy.linalg.eigvalsh(K, subset_by_index=[0, 0])[0]
    raise DataError(
        f"the kernel is indefinite: its matrix on {len(K):,} samples has the negative eigenvalue "
        f"{least:.3g}, {WHY_DEFINITE}"
    )
