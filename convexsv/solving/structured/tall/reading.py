"""What a primal is read as: losses on rows, a short rest, and the way back to its own terms."""

from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.certificates.losses import Smooth
from convexsv.solving.structured.recognition.affine import Affine, Entries, Pick, require, select
from convexsv.solving.structured.tall.terms import at, summed, uniform


@dataclass(frozen=True)
class Piece:
    """One of the functions of which the largest counts.

    Each source is a constraint or an atom, whose multiplier is this piece's times a weight.
    """

    affine: Affine
    sources: tuple[Pick, ...] = ()

    def at(self, pick: Pick) -> "Piece":
        sources = (s if pick.index is None else s.selected(pick.index) for s in self.sources)
        weight = uniform(pick.weight)
        return Piece(at(self.affine, pick), tuple(s.scaled(weight) for s in sources))

    def plus(self, other: "Piece") -> "Piece":
        total = summed(self.affine.size, [self.affine, other.affine])
        return Piece(total, self.sources + other.sources)

    def minus(self, other: "Piece") -> "Piece":
        return self.plus(other.at(Pick(None, weight=-1.0)))


@dataclass(frozen=True)
class LossRows:
    """Rows with one kind of loss, in the terms of `Losses`."""

    residual: Piece
    lower: Entries
    upper: Entries
    softness: Entries = 0.0
    smooth: Smooth | None = None
    weight: Entries = 1.0  # of the smooth function
    tied: int = 0  # so many blocks, from this one on, share their slacks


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


@dataclass
class Reading:
    """min constant + Σ weightᵀleaf + the losses, subject to the constraints."""

    limit: int  # the most entries of a short term
    constant: float = 0.0
    weights: dict[int, tuple[Any, Array]] = field(default_factory=dict)  # by id, with the leaf
    constraints: list[cp.Constraint] = field(default_factory=list)
    blocks: list[LossRows] = field(default_factory=list)
    levels: list[cp.Variable] = field(default_factory=list)  # such as the largest of many rows
    # The way back. These entries of a slack are the largest of these functions,
    slacks: list[tuple[cp.Variable, Indices | slice, list[Affine]]] = field(default_factory=list)
    # these constraints fall as these entries of a slack rise,
    bounding: list[tuple[cp.Constraint, Pick]] = field(default_factory=list)
    # these variables follow from equalities, the last first,
    definitions: list[tuple[cp.Variable, Affine]] = field(default_factory=list)
    # these sources have a multiplier beside that of the rows,
    fixed: list[tuple[Pick, Entries]] = field(default_factory=list)
    # and these `sum_largest` of hinges, of this weight, give what is left of it to hinges at 0.
    sums_of_hinges: list[tuple[Any, float]] = field(default_factory=list)
