"""Exponential losses that share a variable v with an entry for each sample, as a softmax.

    min over v of  cost·v + Σₖ Wₖ exp(rₖ + s·v)  =  T log Σₖ Wₖ exp rₖ + T − T log T,  T = −cost/s

The dual of an entropy has this form. With two terms it is the logistic loss.
"""

from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np
from scipy.special import entr, logsumexp

from convexsv.arrays import EPS, Array
from convexsv.certificates.losses import EXPONENTIAL
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.solving.structured.recognition.affine import (
    Affine,
    Entries,
    Pick,
    require,
    select,
    spread,
)
from convexsv.solving.structured.tall.convolution import Use
from convexsv.solving.structured.tall.loss_rows import LossRows, Piece
from convexsv.solving.structured.tall.reading import Reading
from convexsv.solving.structured.tall.terms import uniform, value_at, without_repeats


@dataclass(frozen=True)
class Exponentials:
    variable: cp.Variable
    s: Entries
    T: Entries
    scores: list[Piece]  # rₖ + log Wₖ

    @classmethod
    def of(cls, variable: cp.Variable, cost: Entries, blocks: list[LossRows]) -> Self:
        """Raises Unrecognised unless the blocks that hold the variable have this form."""
        require(all(rows.smooth is EXPONENTIAL and np.all(rows.weight > 0) for rows in blocks))
        uses = [Use.of(part, variable) for rows in blocks for part in _by_entry(rows, variable)]
        require(len(uses) > 1 and np.all(s := uses[0].weight))
        require(all(np.all(abs(use.weight - s) <= 8 * EPS * abs(s)) for use in uses))
        require(np.all((T := -cost / s) > 0))
        logs = (Piece(Affine(variable.size, np.log(use.rows.weight))) for use in uses)
        return cls(
            variable, s, T, [u.rows.residual.plus(log) for u, log in zip(uses, logs, strict=True)]
        )

    def merged_into(self, reading: Reading) -> list[LossRows]:
        """The rows that are left. The reading gets the linear and constant terms."""
        reading.constant += float(spread(self.T + entr(self.T), self.variable.size).sum())
        return reading.softmax(self.scores, self.T)

    def best(self, point: Point) -> Array:
        scores = [value_at(score.affine, point) for score in self.scores]
        return np.asarray((np.log(self.T) - logsumexp(scores, axis=0)) / self.s)

    at_base = best  # no hinge was merged, so any value would do


def _by_entry(rows: LossRows, variable: cp.Variable) -> list[LossRows]:
    """The rows in parts, each of which reads the variable's entries in order."""
    picks = [pick for pick in rows.residual.affine.picks if pick.leaf is variable]
    if len(picks) != 1 or (index := picks[0].index) is None:
        return [rows]
    parts = []
    for chosen in without_repeats(index):
        chosen = np.argsort(index) if chosen is None else chosen
        require(len(chosen) == variable.size)
        piece = rows.residual.at(Pick(None, chosen))
        ordered = (
            Pick(variable, None, uniform(p.weight)) if p.leaf is variable else p
            for p in piece.affine.picks
        )
        piece = replace(piece, affine=replace(piece.affine, picks=tuple(ordered)))
        parts.append(replace(rows, residual=piece, weight=select(rows.weight, chosen)))
    return parts
