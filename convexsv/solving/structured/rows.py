"""A tall matrix that is never formed: scaled rows of the user's data, dense or sparse."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import BLOCK, Array, Indices, Matrix, dense, row_squares, rows_at

# From this share of nonzeros on, dense products of a block beat sparse ones.
DENSE_ENOUGH = 0.05


@dataclass(frozen=True)
class Rows:
    """Row i is [scaleᵢ · data[indexᵢ], borderᵢ]. A part that is None plays no role."""

    data: Matrix  # an array in either memory order, or CSR
    scale: Array | None = None
    index: Indices | None = None
    border: Array | None = None

    def __len__(self) -> int:
        return int(self.data.shape[0] if self.index is None else len(self.index))

    @cached_property
    def width(self) -> int:
        return int(self.data.shape[1] + (0 if self.border is None else self.border.shape[1]))

    @cached_property
    def is_sparse(self) -> bool:
        return bool(sp.issparse(self.data))

    @cached_property
    def _by_columns(self) -> bool:
        return not self.is_sparse and bool(self.data.flags.f_contiguous)

    def times(self, w: Array) -> Array:
        """Zw."""
        n = self.data.shape[1]
        product: Array = self.data @ w[:n]
        if self.index is not None:
            product = product[self.index]
        if self.scale is not None:
            product *= self.scale
        if self.border is not None:
            product += self.border.dot(w[n:])
        return product

    def combine(self, a: Array) -> Array:
        """Zᵀa. A few nonzeros in a save the pass over the data."""
        if len(a) * self.width > 4 * BLOCK and 16 * len(used := np.flatnonzero(a != 0)) < len(a):
            total = np.zeros(self.width)
            for part in self.parts(used):
                total += self.gather(part).T @ a[part]
            return total
        weights = a if self.scale is None else a * self.scale
        if self.index is not None:
            weights = np.bincount(self.index, weights, self.data.shape[0]).astype(float)
        total = self.data.T @ weights
        return total if self.border is None else np.concatenate([total, a @ self.border])

    def squared_norms_after(self, T: Array) -> Array:
        """‖Tᵀzᵢ‖² for each row, in one pass. There must be no border."""
        count, step = self.data.shape[0], max(BLOCK // (2 * self.width), 256)
        norms = np.empty(count)
        for start in range(0, count, step):
            block = self.data[start : start + step]
            # Keep the data's own memory order, so that BLAS has nothing to rearrange.
            Y = (T.T @ block.T).T if self._by_columns else block @ T
            norms[start : start + step] = row_squares(Y)
        if self.index is not None:
            norms = norms[self.index]
        return norms if self.scale is None else norms * self.scale**2

    def gram(self, chosen: Indices, weights: Array) -> Array:
        """Σ weightᵢ zᵢzᵢᵀ over the chosen rows. There is a weight, not negative, for every row."""
        if len(chosen) * self.width <= BLOCK:
            return gram_of(self.gather(chosen, np.sqrt(weights[chosen])))
        total = np.zeros((self.width, self.width))
        for part in self.parts(chosen):
            total += gram_of(self.gather(part, np.sqrt(weights[part])))
        return total

    def gather(self, chosen: Indices, factor: Array | None = None) -> Matrix:
        """A copy of the chosen rows, each times its factor."""
        source = chosen if self.index is None else self.index[chosen]
        block = (
            self.data.T.take(source, axis=1).T if self._by_columns else rows_at(self.data, source)
        )
        if self.scale is not None:
            _scale_rows(block, self.scale[chosen])
        if self.border is not None:
            beside = [block, self.border[chosen]]
            block = sp.hstack(beside, format="csr") if self.is_sparse else np.hstack(beside)
        if factor is not None:
            _scale_rows(block, factor)
        return block

    def take(self, chosen: Indices) -> "Rows":
        """The chosen rows, formed; dense if they are few."""
        block = self.gather(chosen)
        return Rows(dense(block) if len(chosen) * self.width <= 4 * BLOCK else block)

    def parts(self, chosen: Indices) -> Iterator[Indices]:
        return parts_of(chosen, self.width, self.is_sparse)


def parts_of(chosen: Indices, width: int, is_sparse: bool) -> Iterator[Indices]:
    """The chosen rows, a block at a time."""
    entries = 16 * BLOCK if is_sparse else BLOCK
    step = max(entries // max(width, 1), min(width, 2048), 1)
    return (chosen[start : start + step] for start in range(0, len(chosen), step))


def gram_of(block: Matrix) -> Array:
    """blockᵀblock."""
    if isinstance(block, np.ndarray):
        return np.asarray(block.T.dot(block), dtype=float)
    if block.nnz > DENSE_ENOUGH * np.prod(block.shape):
        return gram_of(block.toarray())
    return dense(block.T @ block)


def _scale_rows(block: Matrix, factor: Array) -> None:
    if isinstance(block, np.ndarray):
        block *= factor[:, None]
    else:
        block.data *= np.repeat(factor, np.diff(block.indptr))
