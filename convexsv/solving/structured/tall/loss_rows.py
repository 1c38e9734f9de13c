"""Rows with one kind of loss, and the constraints and atoms that their multipliers belong to."""

from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np

from convexsv.certificates.losses import Smooth
from convexsv.solving.structured.recognition.affine import Affine, Entries, Pick, require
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

    @classmethod
    def of_smooth(cls, function: Smooth, residual: Piece, weight: Entries, tied: int = 0) -> Self:
        require(np.all(weight >= 0))
        upper = np.where(weight > 0, weight * function.steepest, 0.0)
        return cls(residual, 0.0, upper, smooth=function, weight=weight, tied=tied)

    @property
    def size(self) -> int:
        return self.residual.affine.size

    @property
    def is_constraint(self) -> bool:
        """Whether they say that the residual is at most 0."""
        is_hard = (self.softness == 0) & (self.lower == 0) & (self.upper == np.inf)
        return not self.smooth and bool(np.all(is_hard))

    @property
    def forbids_negative(self) -> Entries:
        """Where a residual below 0 has an infinite loss."""
        return (self.softness == 0) & (self.lower == -np.inf)

    @property
    def is_equality(self) -> bool:
        return bool(np.all(self.forbids_negative & (self.upper == np.inf)))

    def holds(self, variable: cp.Variable) -> bool:
        return any(leaf is variable for leaf in self.residual.affine.leaves())

    def beyond(self, base: Entries) -> "LossRows":
        """The loss less base·r − ½·softness·base², whose multiplier is a − base."""
        residual = self.residual.plus(Piece(Affine(self.size, -self.softness * base)))
        return replace(self, residual=residual, lower=self.lower - base, upper=self.upper - base)

    def per_unit(self, unit: Entries) -> "LossRows":
        """The same loss, with the multiplier a/unit."""
        ends = self.lower / unit, self.upper / unit
        residual = self.residual.at(Pick(None, weight=unit))
        return LossRows(residual, np.minimum(*ends), np.maximum(*ends), self.softness * unit**2)
