"""A problem's expressions as affine functions of variables and atoms, each either short or long.

What is short stays in the rest, for the conic solver. What is long has an entry for each row.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Indices, Matrix, numbered
from convexsv.cvxpy_tree.atoms import STACKING, MulExpression, Sum
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.cvxpy_tree.nodes import children_first, nodes_of, roots_of
from convexsv.cvxpy_tree.variables import holds, is_unnamed
from convexsv.solving.structured.recognition.affine import (
    MAX_NEW_ENTRIES,
    Affine,
    Pick,
    Unrecognised,
    is_vector,
    require,
    spread,
)
from convexsv.solving.structured.recognition.tree import Walk, value_of
from convexsv.solving.structured.tall.maps import Image, image_of

MOST_BOUNDS = 60  # of one slack variable


class Obstacle(Exception):
    """A variable, atom or constraint that is neither short nor a loss on rows."""

    def __init__(self, term: Any, why: str) -> None:
        self.term, self.why = term, why
        # Were terms of this size short, it would be no obstacle.
        self.size: int = length(term)

    def __str__(self) -> str:
        return f"{self.what} {self.why}"

    @property
    def what(self) -> str:
        names = [v.name() for v in self.term.variables() if not is_unnamed(v)]
        holds = f" in {', '.join(names[:4])}" if names else ""
        if isinstance(self.term, cp.Variable):
            what = f"the variable {names[0]}" if names else "a variable"
        elif isinstance(self.term, cp.Constraint):
            what = f"the constraint {self.term.label or ''}".strip() + holds
            curved = (
                n for n in children_first(self.term.args) if n.args and not n.is_atom_affine()
            )
            if (atom := max(curved, key=length, default=None)) is not None:
                what += f" with the term {_name(atom)}"
        else:
            what = f"the term {_name(self.term)}{holds}"
        return f"{what} ({self.size:,} entries)"


def _name(atom: cp.Expression) -> str:
    if type(atom) is cp.quad_over_lin and atom.args[1].is_constant():
        return "sum_squares"
    return type(atom).__name__.removesuffix("Approx").removesuffix("Atom").lower()


def length(term: Any) -> int:
    return int(max(part_sizes(term)))


def part_sizes(term: Any) -> list[int]:
    """The entries that a conic solver would hold for each part of an atom or a constraint."""
    sizes = [term.size]
    for node in children_first(term.args if isinstance(term, cp.Constraint) else [term]):
        if not node.args:
            sizes.append(node.size)
        elif not node.is_atom_affine():
            sizes += [arg.size for arg in node.args if not arg.is_constant()]
    return sizes


def sizes_of(problem: cp.Problem) -> tuple[int, int]:
    """The entries of its longest term, and of the largest variable that many entries read."""
    roots = roots_of(problem)
    nodes = list(children_first(roots))
    reach: dict[int, int] = {}
    for node in reversed(nodes):
        own = max(reach.get(id(node), 0), 0 if type(node) in STACKING else node.size)
        for arg in node.args:
            reach[id(arg)] = max(reach.get(id(arg), 0), own)
    # A variable with an entry for each sample is a slack, even if several rows read each entry.
    samples = {arg.shape[0] for node in nodes for arg in node.args if _is_tall(arg)}
    shared = (
        v.size
        for v in nodes
        if type(v) is cp.Variable and reach.get(id(v), 0) >= 2 * v.size and v.size not in samples
    )
    return max((node.size for node in nodes), default=0), max(shared, default=0)


def largest_factor(problem: cp.Problem, few: int) -> int:
    """The entries of the largest variable that data multiply. Any of up to `few` counts too."""
    products = (n for n in nodes_of(problem) if type(n) is MulExpression)
    factors = (n for n in products if any(map(_is_data, n.args)))
    sizes = [v.size for product in factors for v in product.variables()]
    return max([*sizes, *(v.size for v in problem.variables() if v.size <= few)], default=0)


def _is_data(factor: cp.Expression) -> bool:
    """A matrix with one entry in each row only chooses or repeats, as in a rolled loop."""
    stored = factor.value.size if type(factor) is cp.Constant else factor.size
    return bool(factor.ndim == 2 and factor.is_constant() and stored > max(factor.shape))


def _is_tall(leaf: cp.Expression) -> bool:
    return bool(leaf.ndim == 2 and leaf.is_constant() and leaf.shape[0] > 5 * leaf.shape[1] > 5)


class OpenWalk(Walk):
    """It also reads products and sums of matrices, and takes any other atom as a leaf.

    Terms of over `limit` entries are long. A tall matrix times a short term becomes an `Image`.
    """

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit
        self._long: dict[int, tuple[Any, bool]] = {}

    def is_long(self, term: Any) -> bool:
        """An image counts as its short leaves do."""
        if type(term) is Image:
            return False
        if id(term) not in self._long:
            self._long[id(term)] = term, self._counts_as_long(term)  # so that none takes its id
        return self._long[id(term)][1]

    def _counts_as_long(self, term: Any) -> bool:
        return length(term) > self.limit

    def times(self, matrix: Matrix, affine: Affine) -> Affine:
        """matrix @ affine."""
        count = matrix.shape[0]
        if count > self.limit and self._is_short(affine):
            return _whole(image_of(matrix, affine))
        if sp.issparse(matrix):
            matrix = sp.csr_array(matrix)
            most = np.diff(matrix.indptr).max()
            if 0 < most <= min(count, self.limit) and count * most <= 2 * matrix.nnz:
                return summed(count, (at(affine, pick) for pick in _layers(matrix)))
        others = tuple(pick for pick in affine.picks if type(pick.leaf) is not Image)
        terms = [replace(affine, picks=others).after(matrix)]
        for pick in affine.picks:
            if type(image := pick.leaf) is Image:
                require(count * image.inner.size <= MAX_NEW_ENTRIES)
                terms.append(self._row_sums(_after(matrix, pick), image))
        return Affine.total(count, terms)

    def _row_sums(self, weights: Matrix, image: Image) -> Affine:
        return self.times(image.before(weights), image.inner)

    def _is_short(self, affine: Affine) -> bool:
        leaves = affine.leaves()
        return affine.size <= self.limit and not any(
            type(leaf) is Image or self.is_long(leaf) for leaf in leaves
        )

    def _read(self, expr: Any) -> Affine:
        with suppress(Unrecognised):
            if type(expr) is Sum and expr.size < expr.args[0].size and not expr.is_constant():
                return self._sums(expr)
            return super()._read(expr)
        require(not expr.is_constant())
        return _whole(expr)

    def _sums(self, expr: Any) -> Affine:
        (arg,) = expr.args
        if expr.size == 1:
            return self.times(np.ones((1, arg.size)), self.read(arg))
        kept = np.sum(np.broadcast_to(0, arg.shape), axis=expr.axis, keepdims=True).shape
        places = np.broadcast_to(numbered(kept), arg.shape).ravel(order="F")
        sums = sp.csr_array((np.ones(arg.size), (places, np.arange(arg.size))))
        return self.times(sums, self.read(arg))

    def _rearranged(self, expr: Any) -> Affine:
        """A number that is repeated for each row takes no memory."""
        if expr.args[0].size > 1 or expr.size <= self.limit:
            return super()._rearranged(expr)
        number = self.read(expr.args[0])
        if number.products and self._is_short(number):
            number = _whole(Image(np.ones((1, 1)), number))
        return number.selected(np.broadcast_to(np.intp(0), expr.size))

    def _stacked(self, expr: Any) -> Affine:
        """Each part has picks as long as the whole, so they are merged."""
        return summed(expr.size, [super()._stacked(expr)])

    def _matrix_product(self, left: cp.Expression, right: cp.Expression) -> Affine:
        known, unknown = (left, right) if left.is_constant() else (right, left)
        require(known.ndim in (1, 2) and unknown.ndim in (1, 2))
        matrix = value_of(known) if known is left else value_of(known).T
        matrix, inner = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix, self.read(unknown)
        count, copies = matrix.shape[0], unknown.size // matrix.shape[1]
        if matrix.shape[1] == 1 < copies:  # a row or a column that is broadcast
            return super()._matrix_product(left, right)
        if copies == 1:
            return self.times(matrix, inner)
        if count * copies > self.limit and self._is_short(inner):
            if known is left:
                return _whole(image_of(matrix, inner))
            image = image_of(matrix, inner.selected(numbered(unknown.shape).ravel()))
            return _whole(image).selected(numbered((count, copies)).ravel())
        require(matrix.size * copies <= MAX_NEW_ENTRIES)
        factors = (sp.eye_array(copies), sp.csr_array(matrix))[:: 1 if known is left else -1]
        return self.times(sp.kron(*factors, format="csr"), inner)


def _whole(leaf: Any) -> Affine:
    return Affine(leaf.size, picks=(Pick(leaf),))


def _layers(matrix: Matrix) -> Iterator[Pick]:
    """A sparse matrix as a sum of those with one entry in each row."""
    counts = np.diff(matrix.indptr)
    for k in range(counts.max()):
        places = np.where(k < counts, matrix.indptr[:-1] + k, 0)
        yield Pick(None, matrix.indices[places], matrix.data[places] * (k < counts))


def summed(size: int, terms: Iterable[Affine]) -> Affine:
    """Picks of a leaf become one if in no row they read two entries, as under a one-hot mask."""
    total, picks = Affine.total(size, list(terms)), list[Pick]()
    for pick in total.picks:
        for place, other in enumerate(picks):
            if pick.leaf is not other.leaf or pick.index is None or other.index is None:
                continue
            index = pick.index
            if not np.array_equal(index, other.index):
                index = np.where(pick.weight == 0, other.index, index)
            if not np.any((index != other.index) & (other.weight != 0)):
                picks[place] = Pick(pick.leaf, index, uniform(pick.weight + other.weight))
                break
        else:
            picks.append(pick)
    return replace(total, picks=tuple(picks))


def _after(matrix: Matrix, pick: Pick) -> Matrix:
    """matrix @ pick, as a map of the pick's leaf."""
    size = matrix.shape[1]
    if pick.index is None and not sp.issparse(matrix):
        return matrix * pick.weight
    places = np.arange(size), pick.positions()
    return matrix @ sp.csr_array((spread(pick.weight, size), places), (size, pick.leaf.size))


def without(affine: Affine, pick: Pick) -> Affine:
    picks = tuple(other for other in affine.picks if other is not pick)
    return Affine(affine.size, affine.constant, picks, affine.products)


def without_repeats(index: Indices | None) -> list[Indices | None]:
    """Its places, parted so that no part has an entry twice."""
    if index is None or (counts := np.bincount(index)).max() == 1:
        return [None]
    require(counts.max() <= MOST_BOUNDS)
    order, starts = np.argsort(index, kind="stable"), np.cumsum(counts) - counts
    return [order[starts[counts > k] + k] for k in range(counts.max())]


def never_rises(affine: Affine, variable: cp.Variable) -> bool:
    """Whether it is linear in the variable, with no coefficient above 0."""
    atoms = (leaf for leaf in affine.leaves() if type(leaf) not in (cp.Variable, Image))
    if any(holds(atom, variable) for atom in atoms):
        return False
    slopes = [pick.weight for pick in affine.picks if pick.leaf is variable]
    products = (p for p in affine.products if p.pick.leaf is variable)
    slopes += [(p.matrix * p.pick.weight).max() for p in products]
    return all(np.all(slope <= 0) for slope in slopes)


def at(affine: Affine, pick: Pick) -> Affine:
    """What the pick reads, if its leaf is this affine function."""
    chosen = affine if pick.index is None else affine.selected(pick.index)
    return chosen.scaled(uniform(pick.weight))


def uniform(entries: Any) -> Any:
    """Equal entries as one number, by which a matrix can be scaled without a copy."""
    return entries[0] if is_vector(entries) and (entries == entries[0]).all() else entries


def value_at(affine: Affine, point: Point) -> Array:
    """Where its terms cancel to rounding it is exactly 0, which a sign constraint may call for."""

    def read(pick: Pick) -> Array:
        leaf = pick.leaf
        is_image = type(leaf) is Image
        values = leaf.times(value_at(leaf.inner, point)) if is_image else point(leaf).ravel("F")
        return np.asarray((values if pick.index is None else values[pick.index]) * pick.weight)

    total = np.zeros(affine.size) + affine.constant
    sizes = abs(total)
    for term in chain(map(read, affine.picks), (p.matrix @ read(p.pick) for p in affine.products)):
        total += term
        sizes += abs(term)
    return np.where(abs(total) <= 2 * EPS * sizes, 0.0, total)
