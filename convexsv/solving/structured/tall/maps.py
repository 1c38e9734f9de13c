"""Long affine expressions as linear maps that refer to the user's matrices. None is formed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import BLOCK, EPS, Array, Indices, Matrix, dense
from convexsv.solving.structured.recognition.affine import Affine, Entries, Layout, Pick, spread
from convexsv.solving.structured.rows import DENSE_ENOUGH, Rows, gram_of, parts_of


@dataclass(frozen=True, eq=False)
class Image:
    """matrix @ inner, for a tall matrix and a short vector or matrix, column by column.

    It stands as a leaf, so that scaling and choosing its rows copies no data.
    """

    matrix: Matrix  # an array, or CSR
    inner: Affine

    @cached_property
    def copies(self) -> int:
        return int(self.inner.size // self.matrix.shape[1])

    @cached_property
    def size(self) -> int:
        return int(self.matrix.shape[0] * self.copies)

    def times(self, inner: Array) -> Array:
        columns = inner if self.copies == 1 else inner.reshape(-1, self.copies, order="F")
        return np.asarray(self.matrix @ columns).ravel(order="F")

    def before(self, left: Matrix) -> Matrix:
        """The matrix of left @ self, as a map of `inner`."""
        m = self.matrix.shape[0]
        parts = [dense(left[:, k * m : (k + 1) * m] @ self.matrix) for k in range(self.copies)]
        return parts[0] if self.copies == 1 else np.hstack(parts)


def scattered(pick: Pick, loads: Array) -> Array:
    """For each entry of the leaf, the sum of the loads of the rows that read it.

    Long sums are taken in short runs: added one by one, equal numbers lose several digits.
    """
    size, count = pick.leaf.size, len(loads)
    if pick.index is None:
        return loads
    if size == 1:
        return np.array([loads.sum()])
    runs = min(count // 16, 2 * count // size) if count > 16 * size else 1
    places = pick.index if runs == 1 else pick.index * runs + np.arange(count) * runs // count
    return np.asarray(np.bincount(places, loads, size * runs).reshape(size, runs).sum(axis=1))


def layout_of(affines: Iterable[Affine]) -> Layout:
    """The short leaves that they read."""
    leaves = (leaf for affine in affines for leaf in affine.leaves())
    short = (each for leaf in leaves for each in _short_leaves(leaf))
    return Layout({id(leaf): leaf for leaf in short}.values())


def _short_leaves(leaf: Any) -> list[Any]:
    return leaf.inner.leaves() if type(leaf) is Image else [leaf]


@dataclass(frozen=True)
class _Term:
    """The sum of the picks from an image, whose `inner` is columns·θ + a constant."""

    image: Image
    picks: list[Pick]
    columns: Array

    def pulled(self, a: Array, power: int | None = None) -> Array:
        """The transpose times a, as a map of `inner`. With a power, of the entries' magnitudes."""
        image, X = self.image, self.image.matrix
        total: Any = 0.0
        for pick in self.picks:
            load = a * (pick.weight if power is None else abs(pick.weight) ** power)
            total += scattered(pick, load)
        loads = total.reshape(image.copies, -1)
        if power is None:
            return np.ravel(loads @ X)
        return np.ravel(sum(loads[:, rows] @ part for rows, part in _magnitudes(X, power)))

    def picked(self, values: Array) -> Iterator[tuple[Entries, Array]]:
        return ((p.weight, values if p.index is None else values[p.index]) for p in self.picks)

    def gather(self, chosen: Indices, factor: Array) -> Matrix:
        """The chosen rows, each times its factor, as a map of `inner`."""
        (m, n), copies, total = self.image.matrix.shape, self.image.copies, None
        for pick in (pick.selected(chosen) for pick in self.picks):
            column, row = np.divmod(pick.positions(), m) if copies > 1 else (0, pick.positions())
            block = Rows(self.image.matrix).gather(row, factor * pick.weight)
            if copies > 1 and not sp.issparse(block):
                total = np.zeros((len(chosen), copies * n)) if total is None else total
                total.reshape(-1, copies, n)[np.arange(len(chosen)), column] += block
                continue
            if copies > 1:
                places = block.indices + np.repeat(column * n, np.diff(block.indptr))
                block = sp.csr_array((block.data, places, block.indptr), (len(chosen), copies * n))
            total = block if total is None else total + block
        return total


def _magnitudes(X: Matrix, power: int) -> Iterator[tuple[slice, Matrix]]:
    """|X| or its square, in pieces that stay in the cache."""
    step = max(BLOCK // 2 * X.shape[0] // max(X.size, 1), 64)
    for start in range(0, X.shape[0], step):
        part = X[start : start + step]
        yield slice(start, start + step), abs(part) if power == 1 else part * part


class AffineMap:
    """θ ↦ Zθ + constant, for an affine expression of images and short leaves."""

    def __init__(self, affine: Affine, layout: Layout, beside: Iterable["AffineMap"] = ()) -> None:
        """It shares what it can with the maps `beside` it, as there may be one for each class."""
        self.count, self.width, self.constant = affine.size, layout.size, affine.constant
        picks = list(affine.picks)
        for product in affine.products:
            inner = Affine(product.matrix.shape[1], picks=(product.pick,))
            picks.append(Pick(image_of(product.matrix, inner)))
        by_leaf: dict[int, list[Pick]] = {}
        for pick in picks:
            by_leaf.setdefault(id(pick.leaf), []).append(pick)
        known = {id(term.picks[0].leaf): term for other in beside for term in other._terms}
        terms = []
        for key, same in by_leaf.items():
            image = same[0].leaf
            if type(image) is not Image:
                image = Image(np.eye(image.size), Affine(image.size, picks=(Pick(image),)))
            columns = known[key].columns if key in known else layout.coefficients(image.inner).T
            terms.append(term := _Term(image, same, columns))
            if np.any(offset := image.inner.constant):
                values = image.times(spread(offset, image.inner.size))
                self.constant = self.constant + sum(w * v for w, v in term.picked(values))
        self._terms: list[_Term] = sorted(terms, key=lambda term: -len(term.columns))

    def picks(self) -> Iterator[tuple[Pick, Array]]:
        """Each with the map from θ to its leaf, or to the `inner` of an image."""
        return ((pick, term.columns) for term in self._terms for pick in term.picks)

    def add_times(self, theta: Array, total: Array) -> None:
        """total += Zθ."""
        for term in self._terms:
            for weight, values in term.picked(term.image.times(term.columns @ theta)):
                total += weight * values

    def combine(self, a: Array, power: int | None = None) -> Array:
        """Zᵀa. With a power of 1 or 2, each term of Z counts by that power of its magnitude."""
        total = np.zeros(self.width)
        for term in self._terms:
            columns = term.columns if power is None else abs(term.columns) ** power
            total += term.pulled(a, power) @ columns
        return total

    def add_squares(self, weights: Array, total: Array) -> None:
        """total += about (Z ∘ Z)·weights. Products of different terms are left out."""
        for term in self._terms:
            own = (term.columns**2 @ weights).reshape(-1, term.image.copies, order="F")
            squares = np.concatenate([part @ own for _, part in _magnitudes(term.image.matrix, 2)])
            for weight, values in term.picked(squares.ravel(order="F")):
                total += weight**2 * values

    def gram(self, weights: Array) -> Array:
        """Σ weightᵢ zᵢzᵢᵀ. The widest term is not copied to stand beside the others."""
        columns = np.vstack([term.columns for term in self._terms])
        n, size = len(self._terms[0].columns), len(columns)
        total, X = np.zeros((size, size)), self._terms[0].image.matrix
        stays_sparse = sp.issparse(X) and X.nnz < DENSE_ENOUGH * np.prod(X.shape) and size < 2 * n
        for part in parts_of(np.flatnonzero(weights), size, stays_sparse):
            root = np.sqrt(weights[part])
            widest, *others = (term.gather(part, root) for term in self._terms)
            total[:n, :n] += gram_of(widest)
            if others:
                border = np.hstack([dense(other) for other in others])
                total[:n, n:] += widest.T @ border
                total[n:, n:] += border.T @ border
        total[n:, :n] = total[:n, n:].T
        return np.asarray(columns.T @ total @ columns)

    def gather(self, chosen: Indices) -> Array:
        ones = np.ones(len(chosen))
        return np.asarray(sum(term.gather(chosen, ones) @ term.columns for term in self._terms))


def gathered(maps: Iterable[tuple[slice, AffineMap]], chosen: Indices, width: int) -> Array:
    """The rows at these rising positions, of maps that each take up a span of them."""
    parts: list[Array] = [np.zeros((0, width))]
    for span, each in maps:
        first, last = np.searchsorted(chosen, [span.start, span.stop])
        if first < last:
            parts.append(each.gather(chosen[first:last] - span.start))
    return np.vstack(parts)


def image_of(matrix: Matrix, inner: Affine) -> Image:
    return Image(sp.csr_array(matrix) if sp.issparse(matrix) else matrix, inner)


def sums_to_zero(affine: Affine) -> bool:
    """Whether its entries do, to rounding, for every θ."""
    found, ones = AffineMap(affine, layout_of([affine])), np.ones(affine.size)
    constant = spread(found.constant, affine.size)
    sums = np.append(found.combine(ones), constant.sum())
    return bool(
        np.all(abs(sums) <= 64 * EPS * np.append(found.combine(ones, 1), abs(constant).sum()))
    )


def constant_of(affine: Affine) -> Entries | None:
    """Its value, if its coefficients cancel exactly."""
    found = AffineMap(affine, layout_of([affine]))
    parts = parts_of(np.arange(affine.size), found.width, is_sparse=False)
    return None if any(found.gather(part).any() for part in parts) else found.constant
