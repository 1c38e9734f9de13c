"""The matrix B whose row j makes the combination Σᵢ Bⱼᵢφ(xᵢ) of the samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Indices, Matrix, rows_at
from convexsv.kernels.gram import Gram
from convexsv.kernels.tiles import spans

Block: TypeAlias = Callable[[Indices, Indices], Array]

# A row of more samples than this has its kernel sums worked out once, if such rows are few.
_LONG, MOST_LONG_ROWS = 32, 64
_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class OneEach:
    """Each row is one sample, or is zero."""

    samples: Indices  # m for a row of zeros
    m: int

    @property
    def magnitudes(self) -> Self:
        return self

    def equals(self, other: "Combinations") -> bool:
        return isinstance(other, OneEach) and np.array_equal(self.samples, other.samples)

    def at(self, rows: Indices) -> Self:
        return type(self)(self.samples[rows], self.m)

    def times(self, F: Array) -> Array:
        """BF, for a vector or a matrix."""
        return np.asarray(rows_at(np.concatenate([F, np.zeros_like(F[:1])]), self.samples))

    def sums(self, x: Array, rows: Indices | slice = slice(None)) -> Array:
        """B[rows]ᵀx."""
        return np.bincount(self.samples[rows], x, self.m + 1)[:-1].astype(float, copy=False)

    def used_by(self, rows: Indices) -> Indices:
        return np.unique(np.minimum(self.samples[rows], self.m - 1))

    def block(self, K: Block, rows: Indices, columns: Indices) -> Array:
        """Of BKBᵀ."""
        left, right = self.samples[rows], self.samples[columns]
        H = K(np.minimum(left, self.m - 1), np.minimum(right, self.m - 1))
        H[left == self.m], H[:, right == self.m] = 0.0, 0.0
        return H

    def split(self) -> tuple[Self, None]:
        return self, None


@dataclass(frozen=True)
class Several:
    """Rows may hold several samples, as the pairs of a ranking do. See `OneEach`."""

    B: Matrix  # CSR

    @property
    def m(self) -> int:
        return int(self.B.shape[1])

    @property
    def magnitudes(self) -> Self:
        return type(self)(abs(self.B))

    def equals(self, other: "Combinations") -> bool:
        if not (isinstance(other, Several) and self.B.shape == other.B.shape):
            return False
        return not (self.B != other.B).nnz

    def at(self, rows: Indices) -> Self:
        return type(self)(self.B[rows])

    def times(self, F: Array) -> Array:
        return np.asarray(self.B @ F)

    def sums(self, x: Array, rows: Indices | slice = slice(None)) -> Array:
        return np.asarray(x @ (self.B if isinstance(rows, slice) else self.B[rows]))

    def used_by(self, rows: Indices) -> Indices:
        return np.unique(self.B[rows].indices).astype(np.intp)

    def block(self, K: Block, rows: Indices, columns: Indices) -> Array:
        (left, above), (right, beside) = self._narrowed(rows), self._narrowed(columns)
        KB = np.empty((len(above), len(columns)))
        for part in spans(len(above), max(_VALUES_AT_ONCE // max(len(beside), 1), 1)):
            KB[part] = (right @ K(beside, above[part])).T
        return np.asarray(left @ KB)

    def _narrowed(self, rows: Indices) -> tuple[Matrix, Indices]:
        """These rows, in the columns that they use, and those."""
        B = self.B[rows]
        used, places = np.unique(np.append(B.indices, 0), return_inverse=True)
        narrow = sp.csr_array((B.data, places[:-1], B.indptr), (len(rows), len(used)))
        return narrow, used.astype(np.intp)

    def split(self) -> tuple["Combinations", "LongRows | None"]:
        """Itself with its long rows set to zero, and those."""
        counts = np.diff(self.B.indptr)
        longest = np.sort(np.argsort(-counts, kind="stable")[:MOST_LONG_ROWS])
        long, is_short = longest[counts[longest] > _LONG], np.ones(len(counts))
        is_short[long] = 0.0
        short = sp.csr_array(sp.diags_array(is_short) @ self.B)
        apart = LongRows(long, self.B[long].toarray()) if len(long) else None
        if (counts := np.diff(short.indptr)).max(initial=0) > 1 or np.any(short.data != 1):
            return Several(short), apart
        samples = np.full(len(counts), self.m)
        samples[counts == 1] = short.indices
        return OneEach(samples, self.m), apart


Combinations: TypeAlias = OneEach | Several


@dataclass(frozen=True)
class LongRows:
    """A few rows D of many samples, such as a weighted mean."""

    entries: Indices
    D: Array

    def on(self, gram: Gram, others: Combinations) -> "Border":
        DK = np.empty_like(self.D)
        for k, row in enumerate(self.D):
            # The two sides of a bound on an absolute value differ at most in sign.
            signs = ((j, s) for j in range(k) for s in (1, -1) if np.all(s * self.D[j] == row))
            j, sign = next(signs, (k, 0))
            DK[k] = sign * DK[j] if sign else gram.times(row)[0]
        H, corner = others.times(DK.T).T.copy(), DK @ self.D.T
        H[:, self.entries] = (corner + corner.T) / 2
        return Border(self.entries, self.D, DK, H)


@dataclass(frozen=True)
class Border(LongRows):
    """With their rows H of the matrix BKBᵀ, which are also its columns."""

    DK: Array
    H: Array

    def times(self, x: Array) -> Array:
        product = x[self.entries] @ self.H
        product[self.entries] = self.H @ x
        return np.asarray(product)

    def fill(self, block: Array, rows: Indices, columns: Indices) -> None:
        for view, own, across in ((block, rows, columns), (block.T, columns, rows)):
            _, k, places = np.intersect1d(self.entries, own, True, return_indices=True)
            view[places] = self.H[k][:, across]
