"""TALL as a solver: on the side that has many rows, and then on a user's own dual."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from convexsv.arrays import Named
from convexsv.certificates.candidate import Candidate
from convexsv.certificates.pair import SIDES, Pair, Side
from convexsv.solving.budget import Budget
from convexsv.solving.solver import Prepared, Refusal
from convexsv.solving.structured.declared import for_declared_dual
from convexsv.solving.structured.tall.duals import prepared_dual
from convexsv.solving.structured.tall.primal import TALL, prepared


@dataclass(frozen=True)
class TallSolver:
    is_named: bool = False  # if not, it takes only what it is likely to solve sooner
    sides: tuple[Side, ...] = SIDES

    def prepare(self, pair: Pair) -> "_Tall | Refusal":
        if pair.is_proved and not self.is_named:
            return Refusal("the catalogue has solvers of its own")
        refusals = []
        for side in self.sides:
            if not isinstance(found := self._on(pair, side), Refusal):
                return _Tall(pair, found, side, self.is_named)
            refusals.append(found)
        who = f"{TALL} does not take" if self.is_named else "no structured solver took"
        if "primal" not in self.sides:
            return Refusal(f"{who} the dual of this model: {refusals[0].reason}")
        return Refusal(f"{who} this model: {refusals[0].reason}", refusals[0].is_noted)

    def _on(self, pair: Pair, side: Side) -> Prepared | Refusal:
        if side == "primal":
            return prepared(pair, self.is_named)
        if pair.is_proved:
            return Refusal("it solves only the primal side of the catalogue's")
        return prepared_dual(pair.right, self.is_named)


@dataclass(frozen=True)
class _Tall:
    pair: Pair
    for_optimum: Prepared
    side: Side
    is_named: bool
    name: ClassVar[str] = TALL

    def candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        if not budget.bracket.is_closed:
            yield from self.for_optimum.candidates(None, budget)
        yield from for_declared_dual(self.pair, budget, self.is_named)
