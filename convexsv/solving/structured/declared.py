"""A user's own dual, once a structured solver has found the optimum by other means.

It is solved too, since one that lacks a constraint still agrees at the known multipliers.
"""

import math
from collections.abc import Iterator

from convexsv.certificates.candidate import Candidate
from convexsv.certificates.matching import known_multipliers
from convexsv.certificates.pair import Pair
from convexsv.solving.budget import Budget
from convexsv.solving.conic import DEFAULT_SOLVER, ConicSolver
from convexsv.solving.lax_duals import refutations, with_boxed_dual
from convexsv.solving.solver import Refusal
from convexsv.solving.structured.tall.duals import prepared_dual
from convexsv.solving.structured.tall.primal import TALL


def for_declared_dual(pair: Pair, budget: Budget, at_any_size: bool = False) -> Iterator[Candidate]:
    """By TALL if it takes that dual, and else by Clarabel."""
    if pair.right is pair or not budget.bracket.is_closed:
        return
    with budget.timing("build"):
        tall = prepared_dual(pair, at_any_size)
    if isinstance(tall, Refusal):
        if tall.is_noted:
            budget.notes.append(
                f"{TALL} does not take the declared dual, so that went to {DEFAULT_SOLVER}"
            )
    else:
        known = next(known_multipliers(pair, budget.bracket), None)
        yield from tall.candidates(known, budget)
        bracket = budget.bracket
        if known and bracket.rule.meet(bracket.lower, bracket.declared_limit):
            yield Candidate(pair, "dual", known, bounds=("dual",))
        if bracket.declared_limit.value == math.inf and not budget.is_spent:
            boxed = prepared_dual(with_boxed_dual(pair, bracket), at_any_size)
            if not isinstance(boxed, Refusal):
                yield from refutations(pair, boxed.candidates(None, budget), bracket)
    yield from ConicSolver(DEFAULT_SOLVER, "dual").prepare(pair).candidates(None, budget)
