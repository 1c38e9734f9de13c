"""What a primal is read as: losses on rows, a short rest, and the way back to its own terms."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import cvxpy as cp
import numpy as np

from convexsv.arrays import EPS, Array, Indices
from convexsv.certificates.losses import LOGISTIC
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.solving.structured.recognition.affine import (
    Affine,
    Entries,
    Pick,
    require,
    select,
    spread,
)
from convexsv.solving.structured.tall.loss_rows import LossRows, Piece
from convexsv.solving.structured.tall.maps import Image, scattered
from convexsv.solving.structured.tall.terms import OpenWalk


@dataclass(frozen=True)
class Cost:
    """linear·ξ + square·ξ², where beyond the slope `steepest` the square goes on straight."""

    linear: Entries = 0.0
    square: Entries = 0.0
    steepest: Entries = np.inf
    sources: tuple[Pick, ...] = ()  # the atom that squares

    def selected(self, chosen: Indices) -> "Cost":
        parts = (self.linear, self.square, self.steepest)
        return Cost(*(select(part, chosen) for part in parts))

    def plus(self, other: "Cost") -> "Cost":
        """A linear cost and a square one."""
        plain, curved = (other, self) if np.any(self.square) else (self, other)
        require(not (np.any(plain.square) or np.any(curved.linear)))
        return replace(curved, linear=plain.linear)


class Eliminated(Protocol):
    """A variable that has left the rows. Its values follow from the others in a point."""

    @property
    def variable(self) -> cp.Variable: ...

    def best(self, point: Point) -> Array: ...

    def at_base(self, point: Point) -> Array:
        """Those at which a merged hinge's residual is the one that was written."""
        ...


@dataclass
class Reading:
    """min constant + Σ weightᵀleaf + the losses, subject to the constraints."""

    walk: OpenWalk
    constant: float = 0.0
    weights: dict[int, tuple[Any, Array]] = field(default_factory=dict)  # by id, with the leaf
    constraints: list[cp.Constraint] = field(default_factory=list)
    blocks: list[LossRows] = field(default_factory=list)
    levels: list[cp.Variable] = field(default_factory=list)  # such as the largest of many rows
    # The way back. These variables have their best values, the last first,
    convolutions: list[Eliminated] = field(default_factory=list)
    # these entries of a slack are the largest of these functions,
    slacks: list[tuple[cp.Variable, Indices | slice, list[Affine]]] = field(default_factory=list)
    # these constraints fall as these entries of a slack rise,
    bounding: list[tuple[cp.Constraint, Pick]] = field(default_factory=list)
    # these variables follow from equalities, the last first,
    definitions: list[tuple[cp.Variable, Affine]] = field(default_factory=list)
    # but stay where these functions of one of them alone are at most 0,
    limits: list[Affine] = field(default_factory=list)
    # these sources have a multiplier beside that of the rows,
    fixed: list[tuple[Pick, Entries]] = field(default_factory=list)
    # and these `sum_largest` of hinges, of this weight, give what is left of it to hinges at 0.
    sums_of_hinges: list[tuple[Any, float]] = field(default_factory=list)

    @property
    def limit(self) -> int:
        """The most entries of a short term."""
        return self.walk.limit

    @property
    def defined(self) -> set[int]:
        """The ids of the variables that have `definitions`."""
        return {variable.id for variable, _ in self.definitions}

    def add(self, affine: Affine, weights: Entries) -> None:
        """Add weightsᵀaffine."""
        weights = spread(weights, affine.size)
        if any(type(pick.leaf) is Image for pick in affine.picks):
            affine, weights = self.walk.times(weights[None], affine), np.ones(1)
        self.constant += float(np.sum(weights * affine.constant))
        loads = [(pick, weights) for pick in affine.picks]
        loads += [(product.pick, product.matrix.T @ weights) for product in affine.products]
        for pick, load in loads:
            leaf = pick.leaf
            _, total = self.weights.setdefault(id(leaf), (leaf, np.zeros(leaf.size)))
            terms = load * pick.weight
            sums = scattered(pick, terms)
            # Where terms cancel, as a bias's do on equal classes, no multiplier can balance noise.
            total += np.where(abs(sums) > 4 * EPS * scattered(pick, abs(terms)), sums, 0.0)

    def add_base(self, base: Piece, weight: Entries, multiplier: Entries) -> None:
        """A piece that counts in full, while the rows hold what others exceed it by."""
        self.add(base.affine, weight)
        self.fixed += [(source, multiplier) for source in base.sources]

    def softmax(self, scores: list[Piece], weight: Entries) -> list[LossRows]:
        """weight·log Σ exp(scoreₖ). The first score is added here, and the rows hold the rest."""
        first, *others = scores
        self.add_base(first, weight, weight)
        tied = len(others) if len(others) > 1 else 0
        return [
            LossRows.of_smooth(LOGISTIC, other.minus(first), weight, 0 if k else tied)
            for k, other in enumerate(others)
        ]

    def add_at_multiplier(self, rows: LossRows, a: Entries) -> None:
        """Add a·r − ½·softness·a², which `rows.beyond(a)` leaves out."""
        if np.any(a):
            self.add(rows.residual.affine, a)
            self.constant -= float(spread(rows.softness * a**2, rows.size).sum()) / 2
        self.fixed += [(source, a) for source in rows.residual.sources]
