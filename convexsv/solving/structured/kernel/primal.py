"""A primal as arrays: min ½ΣPₖθₖ² + pᵀθ + constant + Σⱼ lossⱼ(mⱼᵀθ + hⱼ).

θ holds the variables that are not slacks, and then the levels. A loss is the largest of
a·r − ½·softness·a² over lower ≤ a ≤ upper, so a constraint is one with an infinite bound.
"""

from itertools import pairwise
from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array
from convexsv.cvxpy_tree.nodes import attributes_of
from convexsv.cvxpy_tree.variables import by_name
from convexsv.solving.structured.recognition.affine import (
    MAX_NEW_ENTRIES,
    Layout,
    Pick,
    Unrecognised,
    require,
    spread,
)
from convexsv.solving.structured.recognition.constraints import Linear
from convexsv.solving.structured.recognition.squares import Squares
from convexsv.solving.structured.recognition.tree import Walk
from convexsv.solving.structured.tall.maps import AffineMap, layout_of
from convexsv.solving.structured.tall.multipliers import by_source
from convexsv.solving.structured.tall.points import store_slacks
from convexsv.solving.structured.tall.reading import LossRows, Piece
from convexsv.solving.structured.tall.recognition import read


class Primal:
    def __init__(self, problem: cp.Problem, limit: int) -> None:
        """Terms of over `limit` entries must be losses on rows. Raises Obstacle or Unrecognised."""
        self.problem, self.reading = problem, read(problem, limit)
        self.variables = {n: v for n, v in by_name(problem).items() if v.size <= limit}
        self.layout, self._walk = Layout([*self.variables.values(), *self.reading.levels]), Walk()
        if any(block.smooth for block in self.reading.blocks):
            raise Unrecognised("it has a logistic, exp or log loss")
        self.blocks = [*self.reading.blocks, *self._short_constraints()]
        affines = [block.residual.affine for block in self.blocks]
        ends = np.cumsum([0, *(affine.size for affine in affines)]).tolist()
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.first_short = ends[len(self.reading.blocks)]

        # A row may also hold squares of θ, as a distance does.
        atoms = [leaf for leaf in layout_of(affines).leaves if type(leaf) is not cp.Variable]
        layout = Layout([*self.layout.leaves, *atoms])
        require(affines and ends[-1] * layout.size <= MAX_NEW_ENTRIES)
        maps = [AffineMap(affine, layout) for affine in affines]
        whole = np.concatenate([each.gather(np.arange(each.count)) for each in maps])
        self.M, self.squares = whole[:, : self.layout.size], whole[:, self.layout.size :]
        self.curvatures = [self._curvature(atom) for atom in atoms]
        self.h = self._joined([each.constant for each in maps])
        self.lower, self.upper, self.softness = (
            self._joined([getattr(block, name) for block in self.blocks])
            for name in ("lower", "upper", "softness")
        )
        self.P, self.p, constant = self._quadratic(list(self.reading.weights.values()))
        self.constant = self.reading.constant + constant
        require(np.isfinite(whole.sum() + self.h.sum() + self.P @ self.p + self.constant))

    def _short_constraints(self) -> list[LossRows]:
        constraints = list(self.reading.constraints)
        for variable in self.variables.values():
            if attributes := attributes_of(variable):
                require(attributes <= {"nonneg", "nonpos", "bounds"})
                constraints += variable.domain
        return [
            LossRows(
                Piece(each.expr, (Pick(each.source),)), -np.inf if each.is_equality else 0.0, np.inf
            )
            for each in (Linear.read(constraint, self._walk) for constraint in constraints)
        ]

    def _joined(self, parts: list[Any]) -> Array:
        joined = np.empty(self.spans[-1].stop)
        for span, part in zip(self.spans, parts, strict=True):
            joined[span] = part
        return joined

    def _quadratic(self, terms: list[tuple[Any, Array]]) -> tuple[Array, Array, float]:
        """P, p and the constant of a weighted sum of variables and atoms."""
        layout = self.layout
        squares = Squares(layout, np.zeros(layout.size), self._walk)
        for leaf, weights in terms:
            if type(leaf) is cp.Variable:
                squares.q[layout.span(leaf)] -= weights
            elif weights.any():
                squares.add(leaf, weights)
        P, p = np.zeros(layout.size) if squares.d is None else squares.d, -squares.q
        constant: Any = squares.constant
        for term in squares.terms:
            Z, offset = layout.coefficients(term), spread(term.constant, term.size)
            require(np.count_nonzero(Z, axis=0).max() <= 1)
            P, p, constant = (
                P + np.sum(Z**2, axis=1),
                p + Z @ offset,
                constant + offset @ offset / 2,
            )
        return P, p, float(constant)

    def _curvature(self, atom: Any) -> Array:
        require(atom.size == 1)
        P, p, constant = self._quadratic([(atom, np.ones(1))])
        require(not p.any() and not constant)
        return P

    def multipliers(self, a: Array) -> list[tuple[Any, Array]]:
        return by_source(self.reading, self.blocks, self.spans, a)

    def store(self, theta: Array) -> None:
        """Give the problem's variables θ, and the best slacks for that."""
        for variable in self.variables.values():
            own = theta[self.layout.span(variable)]
            variable.save_value(own.reshape(variable.shape, order="F"))
        store_slacks(self.problem, self.reading, list(self.variables.values()))
