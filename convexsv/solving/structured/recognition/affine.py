"""Affine expressions that keep the user's matrices by reference.

An expression is flattened in CVXPY's column-major order. A vector of weights or constants may be
a single number, which stands for every entry.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Indices, Matrix, dense

Entries: TypeAlias = Any  # a number or a vector

# A matrix that the problem does not hold already is formed only up to this many entries.
MAX_NEW_ENTRIES = 2 * 10**7


class Unrecognised(Exception):
    """The problem is not exactly one of the shapes."""


def require(condition: object) -> None:
    if not condition:
        raise Unrecognised


@dataclass(frozen=True)
class Pick:
    """Entry j is weightⱼ · leaf[indexⱼ]. The leaf is a variable or a nonlinear atom."""

    leaf: Any
    index: Indices | None = None  # None for every entry, in order
    weight: Entries = 1.0

    def positions(self) -> Indices:
        return np.arange(self.leaf.size) if self.index is None else self.index

    def scaled(self, factor: Entries) -> "Pick":
        return Pick(self.leaf, self.index, self.weight * factor)

    def selected(self, chosen: Indices) -> "Pick":
        if self.index is None:
            index = chosen
        elif self.index.strides == (0,):  # one entry for all rows, which takes no memory
            index = np.broadcast_to(self.index[:1], len(chosen))
        else:
            index = self.index[chosen]
        return Pick(self.leaf, index, select(self.weight, chosen))


@dataclass(frozen=True)
class Product:
    """matrix @ pick."""

    matrix: Matrix
    pick: Pick


@dataclass(frozen=True)
class Affine:
    size: int
    constant: Entries = 0.0
    picks: tuple[Pick, ...] = ()
    products: tuple[Product, ...] = ()

    @classmethod
    def total(cls, size: int, terms: list["Affine"]) -> "Affine":
        whole: dict[int, Pick] = {}
        partial = []
        for pick in (pick for term in terms for pick in term.picks):
            if pick.index is not None:
                partial.append(pick)
            elif same := whole.get(id(pick.leaf)):
                whole[id(pick.leaf)] = replace(same, weight=same.weight + pick.weight)
            else:
                whole[id(pick.leaf)] = pick
        products = tuple(product for term in terms for product in term.products)
        return cls(
            size, sum(term.constant for term in terms), (*whole.values(), *partial), products
        )

    def leaves(self) -> list[Any]:
        return [pick.leaf for pick in (*self.picks, *(p.pick for p in self.products))]

    def scaled(self, factor: Entries) -> "Affine":
        """Each entry times its factor."""
        if is_vector(factor):
            products = [Product(sp.diags_array(factor) @ p.matrix, p.pick) for p in self.products]
        elif factor == 1:
            return self
        else:
            products = [Product(p.matrix, p.pick.scaled(factor)) for p in self.products]
        picks = tuple(pick.scaled(factor) for pick in self.picks)
        return Affine(self.size, self.constant * factor, picks, tuple(products))

    def selected(self, chosen: Indices) -> "Affine":
        """The chosen entries, in that order and with any repeats."""
        if len(chosen) == self.size and np.array_equal(chosen, np.arange(self.size)):
            return self
        for product in self.products:
            require(
                len(chosen) <= self.size or len(chosen) * product.matrix.shape[1] <= MAX_NEW_ENTRIES
            )
        return Affine(
            len(chosen),
            select(self.constant, chosen),
            tuple(pick.selected(chosen) for pick in self.picks),
            tuple(Product(_rows_of(p.matrix)[chosen], p.pick) for p in self.products),
        )

    def after(self, matrix: Matrix) -> "Affine":
        """matrix @ self."""
        size = matrix.shape[0]
        products = [Product(matrix, pick) for pick in self.picks]
        for inner in self.products:
            require(size <= self.size or size * inner.matrix.shape[1] <= MAX_NEW_ENTRIES)
            products.append(Product(matrix @ inner.matrix, inner.pick))
        constant = matrix @ spread(self.constant, self.size) if np.any(self.constant) else 0.0
        return Affine(size, constant, (), tuple(products))


class Layout:
    """The entries of some leaves, laid end to end, and then `spare` more."""

    def __init__(self, leaves: Iterable[Any], spare: int = 0) -> None:
        self.leaves = list(leaves)
        self.spans: dict[int, slice] = {}
        end = 0
        for leaf in self.leaves:
            self.spans[id(leaf)] = slice(end, end + leaf.size)
            end += leaf.size
        self.size = end + spare

    def span(self, leaf: Any) -> slice:
        return self.spans[id(leaf)]

    def positions(self, pick: Pick) -> Indices:
        return np.asarray(self.span(pick.leaf).start + pick.positions())

    def vector(self, entries: dict[int, Array]) -> Array | None:
        """The leaves' entries, by their ids, laid end to end. None if a leaf has none."""
        if any(leaf.id not in entries for leaf in self.leaves):
            return None
        x = np.concatenate([entries[leaf.id] for leaf in self.leaves])
        return np.pad(x, (0, self.size - len(x)))

    def where(self, pick: Pick) -> Indices | slice:
        return self.span(pick.leaf) if pick.index is None else self.positions(pick)

    def add(self, total: Array, pick: Pick, values: Entries) -> None:
        """Add the values to the entries of `total` that the pick reads, repeats included."""
        if pick.index is None:
            total[self.span(pick.leaf)] += values
        else:
            np.add.at(total, self.positions(pick), values)

    def coefficients(self, affine: Affine) -> Array:
        """The dense Z with affine = Zᵀx + constant."""
        Z = np.zeros((self.size, affine.size))
        for pick in affine.picks:
            Z[self.positions(pick), np.arange(affine.size)] += pick.weight
        for product in affine.products:
            weight = np.reshape(product.pick.weight, (-1, 1))
            self.add(Z, product.pick, dense(product.matrix).T * weight)
        return Z

    def sparse_coefficients(self, affine: Affine) -> Matrix:
        """The same Z, in CSR format."""
        blocks = [(sp.eye_array(affine.size), pick) for pick in affine.picks]
        blocks += [(product.matrix, product.pick) for product in affine.products]
        first, *others = (self._placing(pick) @ sp.csr_array(M.T) for M, pick in blocks)
        return sum(others, first)

    def _placing(self, pick: Pick) -> Matrix:
        """The transpose of the pick, as a map of all the entries."""
        places = self.positions(pick).astype(sp.get_index_dtype(maxval=self.size))
        entries = (
            spread(pick.weight, len(places)),
            (places, np.arange(len(places), dtype=places.dtype)),
        )
        return sp.csr_array(entries, (self.size, len(places)))


def is_vector(entries: Entries) -> bool:
    """`np.ndim` would first make an array of a number."""
    return getattr(entries, "ndim", 0) > 0


def spread(entries: Entries, size: int) -> Array:
    """The entries as a vector, which must not be written to."""
    return np.asarray(entries) if is_vector(entries) else np.full(size, entries)


def select(entries: Entries, chosen: Indices) -> Entries:
    return entries[chosen] if is_vector(entries) else entries


def _rows_of(matrix: Matrix) -> Matrix:
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix
