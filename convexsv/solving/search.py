"""The loop of every solve: for each solver that accepts, narrow the bracket until it closes."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from convexsv.arrays import Named
from convexsv.backends.stopping import Overdue, stoppable
from convexsv.certificates.bracket import Bracket, GapRule
from convexsv.certificates.candidate import Claim
from convexsv.certificates.certify import certify, empty_bracket, final_bracket
from convexsv.certificates.pair import Pair
from convexsv.cvxpy_tree.size import LONG_BYTES, conic_bytes
from convexsv.errors import InputError, SolverUnavailableError, TooLargeError
from convexsv.solving.budget import Budget
from convexsv.solving.solver import Refusal, Solver


@dataclass
class Search:
    """What a solve found, and by which means."""

    bracket: Bracket
    solver: str | None = None  # the last that ran, and its side
    side: str | None = None
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    is_out_of_time: bool = False


def search(
    pair: Pair,
    solvers: Iterable[Solver],
    budget: Budget,
    start: Named | None = None,
    rule: GapRule | None = None,
) -> Search:
    """Raises if no solver takes the problem. `rule` takes the place of the model's own."""
    found = Search(budget.bracket)
    _narrow(found, pair, solvers, budget, start, rule)
    return _ended(found, pair, budget)


def stoppable_search(
    make_pair: Callable[[], Pair],
    solvers: Callable[[Pair], Iterable[Solver]],
    budget: Budget,
    start: Named | None,
    is_long: bool,
) -> Search:
    """`search`, which Ctrl-C or the deadline leaves at any step, with the bounds found so far.

    `is_long` says that even to condition and to build the problem may take more than a moment.
    """
    budget.bracket = Bracket(GapRule(budget.tol))
    found, pair = Search(budget.bracket), None
    try:
        pair = stoppable(make_pair, budget.cutoff, is_long)
        if not (is_long or pair.is_proved or budget.cutoff < math.inf):
            is_long = conic_bytes(pair.primal) > LONG_BYTES
        narrow = partial(_narrow, found, pair, solvers(pair), budget, start, None)
        stoppable(narrow, budget.cutoff, is_long)
    except Overdue:
        # The bracket is empty unless the problem was built, and that must not be done now.
        pair = pair if budget.bracket.upper.point or budget.bracket.lower.candidate else None
    return _ended(found, pair, budget)


def _narrow(
    found: Search,
    pair: Pair,
    solvers: Iterable[Solver],
    budget: Budget,
    start: Named | None,
    rule: GapRule | None,
) -> None:
    rule = rule or GapRule.of(pair.model, pair.given, budget.tol)
    budget.bracket = empty_bracket(pair, rule)
    budget.seconds["build"] += time.perf_counter() - budget.started
    refusals: list[Refusal] = []
    failures: list[InputError] = []
    for solver in solvers:
        if budget.bracket.is_settled or (found.solver and (budget.is_spent or budget.is_exact)):
            break
        with budget.timing("build"):
            prepared = solver.prepare(pair)
        if isinstance(prepared, Refusal):
            refusals.append(prepared)
            found.notes += [prepared.reason] if prepared.is_noted and not found.solver else []
            continue
        budget.reserve()
        try:
            for candidate in prepared.candidates(start, budget):
                if found.solver not in (None, prepared.name):
                    took_over = (
                        f"{found.solver} did not close the bracket, so {prepared.name} took over"
                    )
                    found.notes.append(took_over)
                found.solver, found.side = prepared.name, prepared.side
                found.claims += [candidate.claim] if candidate.claim else []
                budget.last = certify(candidate, rule, budget.last_call)
                budget.bracket &= budget.last
                if budget.bracket.is_settled:
                    break
        except (TooLargeError, SolverUnavailableError) as error:
            failures.append(error)
    if found.solver is None and (failures or refusals) and not budget.bracket.is_settled:
        raise failures[0] if failures else SolverUnavailableError(refusals[0].reason)
    found.notes += [] if budget.bracket.is_settled else map(str, failures)


def _ended(found: Search, pair: Pair | None, budget: Budget) -> Search:
    found.bracket = final_bracket(pair, budget.bracket) if pair else budget.bracket
    found.is_out_of_time = budget.is_spent
    found.notes += dict.fromkeys(budget.notes)
    found.seconds = {stage: budget.seconds[stage] for stage in ("build", "compile", "solve")}
    found.seconds["certify"] = time.perf_counter() - budget.started - sum(found.seconds.values())
    return found
