"""A primal as arrays: min ½ΣPₖθₖ² + pᵀθ + constant + Σⱼ lossⱼ(mⱼᵀθ + hⱼ).

θ holds the variables that are not slacks, and then the levels. A loss is the largest of
a·r − ½·softness·a² over lower ≤ a ≤ upper, so a constraint is one with an infinite bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import EPS, Array, Indices, Matrix
from convexsv.cvxpy_tree.atoms import HuberAtom
from convexsv.cvxpy_tree.constraints import EQUALITIES, INEQUALITIES, paired
from convexsv.cvxpy_tree.nodes import attributes_of, children_first
from convexsv.cvxpy_tree.variables import by_name
from convexsv.solving.structured.kernel.combinations import MOST_LONG_ROWS
from convexsv.solving.structured.recognition.affine import (
    MAX_NEW_ENTRIES,
    Affine,
    Layout,
    Pick,
    Unrecognised,
    require,
    spread,
)
from convexsv.solving.structured.recognition.squares import Squares
from convexsv.solving.structured.tall.loss_rows import LossRows, Piece
from convexsv.solving.structured.tall.maps import AffineMap, Image, gathered, layout_of
from convexsv.solving.structured.tall.multipliers import by_source
from convexsv.solving.structured.tall.points import store_slacks
from convexsv.solving.structured.tall.recognition import read
from convexsv.solving.structured.tall.terms import OpenWalk, part_sizes

_KINKED = (cp.abs, cp.maximum, cp.minimum, cp.max, cp.min, cp.norm1, cp.norm_inf, HuberAtom)
_MOST_ROW_SUMS = 8


@dataclass(frozen=True)
class Centre:
    """A term ½ΣPₖ(θₖ − μₖ)²."""

    P: Array
    mu: Array


@dataclass
class Quadratic:
    """½ΣPₖθₖ² + pᵀθ + constant, and squared losses for the squares that mix entries of θ."""

    P: Array
    p: Array
    constant: float = 0.0
    centres: list[Centre] = field(default_factory=list)
    rows: list[LossRows] = field(default_factory=list)

    def add(self, P: Array, p: Array, constant: float) -> None:
        self.P, self.p, self.constant = self.P + P, self.p + p, self.constant + float(constant)
        if p.any():
            self.centres.append(Centre(P, -p / np.where(P, P, 1.0)))

    def add_half_square(self, term: Affine, layout: Layout) -> None:
        Z, offset = layout.coefficients(term), spread(term.constant, term.size)
        if np.count_nonzero(Z, axis=0).max() <= 1:
            self.add(np.sum(Z**2, axis=1), Z @ offset, float(offset @ offset) / 2)
        else:
            self.rows.append(LossRows(Piece(term), -np.inf, np.inf, 1.0))


class _RowWalk(OpenWalk):
    """No conic solver takes a rest here, so a loss counts as long even if it has a single row."""

    def __init__(self, limit: int, wide: Sequence[int]) -> None:
        super().__init__(max([limit, *wide]))
        self._is_many = lambda size: size > limit and size not in wide
        self.row_sums: list[tuple[Matrix, Matrix]] = []  # the first few: weights, and their matrix

    def _counts_as_long(self, term: Any) -> bool:
        if type(term) in EQUALITIES:  # which either defines a slack, or is rows as it stands
            return any(map(self.is_long, term.variables()))
        nodes = children_first(term.args if isinstance(term, cp.Constraint) else [term])
        return any(map(self._is_many, part_sizes(term))) or any(type(n) in _KINKED for n in nodes)

    def _row_sums(self, weights: Matrix, image: Image) -> Affine:
        if weights.shape[0] == image.copies == 1 and len(self.row_sums) < _MOST_ROW_SUMS:
            self.row_sums.append((weights, image.matrix))
        return super()._row_sums(weights, image)


class Primal:
    def __init__(self, problem: cp.Problem, limit: int, wide: Sequence[int] = ()) -> None:
        """Terms of over `limit` entries must be losses on rows. Raises Obstacle or Unrecognised.

        Those whose size is among the `wide` ones stand for vectors, and are short all the same.
        """
        self.problem, self.walk = problem, _RowWalk(limit, wide)
        self.reading = reading = read(problem, self.walk)
        self.variables = {
            name: v
            for name, v in by_name(problem).items()
            if not (self.walk.is_long(v) or v.id in reading.defined)
        }
        self.layout = Layout([*self.variables.values(), *reading.levels])
        if any(block.smooth for block in reading.blocks):
            raise Unrecognised("it has a logistic, exp or log loss")
        objective = self._quadratic(list(reading.weights.values()))
        self.P, self.p, self.centres = objective.P, objective.p, objective.centres
        self.constant = reading.constant + objective.constant
        self.blocks = [*reading.blocks, *objective.rows, *self._short_constraints()]
        affines = [block.residual.affine for block in self.blocks]
        ends = np.cumsum([0, *(affine.size for affine in affines)]).tolist()
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.first_short = ends[len(reading.blocks) + len(objective.rows)]

        # A row may also hold squares of θ, as a distance does.
        atoms = [leaf for leaf in layout_of(affines).leaves if type(leaf) is not cp.Variable]
        layout = Layout([*self.layout.leaves, *atoms])
        require(affines and ends[-1] * layout.size <= MAX_NEW_ENTRIES)
        self._maps = [AffineMap(affine, layout) for affine in affines]
        self.curvatures = [self._curvature(atom) for atom in atoms]
        self.h = self._joined([each.constant for each in self._maps])
        self.lower, self.upper, self.softness = (
            self._joined([getattr(block, name) for block in self.blocks])
            for name in ("lower", "upper", "softness")
        )
        require(np.isfinite(self.h.sum() + self.P @ self.p + self.constant))

    @cached_property
    def _whole(self) -> Array:
        whole = np.concatenate([each.gather(np.arange(each.count)) for each in self._maps])
        require(np.isfinite(whole.sum()))
        # Weights that sum to 0 leave a bias only their rounding, which it must not make use of.
        for block, span, each in zip(self.blocks, self.spans, self._maps, strict=True):
            if block.residual.affine.products and each.count <= MOST_LONG_ROWS:
                sizes = np.array([each.combine(row, 1) for row in np.eye(each.count)])
                whole[span] *= abs(whole[span]) > 16 * EPS * sizes
        return whole

    @property
    def M(self) -> Array:
        return self._whole[:, : self.layout.size]

    @property
    def squares(self) -> Array:
        """Each row's load on each of the `curvatures`."""
        return self._whole[:, self.layout.size :]

    def rows_at(self, chosen: Indices) -> Array:
        """Of M, which goes on with p and then with the centres' μ. The positions must rise."""
        maps, count = zip(self.spans, self._maps, strict=True), len(self.h)
        rows = gathered(maps, chosen, self._maps[0].width)[:, : self.layout.size]
        further = np.array([self.p, *(centre.mu for centre in self.centres)])
        return np.vstack([rows, further[chosen[chosen >= count] - count]])

    def _short_constraints(self) -> list[LossRows]:
        constraints = list(self.reading.constraints)
        for variable in self.variables.values():
            if attributes := attributes_of(variable):
                require(attributes <= {"nonneg", "nonpos", "bounds"})
                constraints += variable.domain
        return [self._linear(constraint) for constraint in constraints]

    def _linear(self, constraint: cp.Constraint) -> LossRows:
        require(type(constraint) in (*EQUALITIES, *INEQUALITIES))
        affine = self.walk.read(*paired(constraint))
        require(affine.leaves() and all(type(x) in (cp.Variable, Image) for x in affine.leaves()))
        lower = -np.inf if type(constraint) in EQUALITIES else 0.0
        return LossRows(Piece(affine, (Pick(constraint),)), lower, np.inf)

    def _joined(self, parts: list[Any]) -> Array:
        joined = np.empty(self.spans[-1].stop)
        for span, part in zip(self.spans, parts, strict=True):
            joined[span] = part
        return joined

    def _quadratic(self, terms: list[tuple[Any, Array]]) -> Quadratic:
        """A weighted sum of variables and atoms."""
        layout = self.layout
        total = Quadratic(np.zeros(layout.size), np.zeros(layout.size))
        for leaf, weights in terms:
            if type(leaf) is cp.Variable:
                total.p[layout.span(leaf)] += weights
            elif weights.any():
                squares = Squares(layout, np.zeros(layout.size), self.walk)
                squares.add(leaf, weights)
                if squares.d is not None:
                    total.add(squares.d, -squares.q, squares.constant)
                for term in squares.all_terms():
                    total.add_half_square(term, layout)
        return total

    def _curvature(self, atom: Any) -> Array:
        require(atom.size == 1)
        found = self._quadratic([(atom, np.ones(1))])
        require(not (found.p.any() or found.constant or found.rows))
        return found.P

    def multipliers(self, a: Array) -> list[tuple[Any, Array]]:
        return by_source(self.reading, self.blocks, self.spans, a)

    def store(self, theta: Array) -> None:
        """Give the problem's variables θ, and the best slacks for that."""
        for variable in self.variables.values():
            own = theta[self.layout.span(variable)]
            variable.save_value(own.reshape(variable.shape, order="F"))
        store_slacks(self.problem, self.reading, list(self.variables.values()))
