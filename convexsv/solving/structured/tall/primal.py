"""Which primals TALL takes, and its iterates as candidates."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, Indices, Named
from convexsv.backends.threads import one_blas_thread, quietly
from convexsv.certificates.candidate import Candidate, Claim
from convexsv.certificates.pair import DerivedPair, Pair, Side
from convexsv.certificates.separable import Separable, lower_bound, price
from convexsv.cvxpy_tree.nodes import holds_any
from convexsv.cvxpy_tree.size import conic_coefficients
from convexsv.cvxpy_tree.unchecked import rounds_an_exponent
from convexsv.cvxpy_tree.variables import (
    by_name,
    dual_values,
    multipliers,
    store_dual_values,
    values,
)
from convexsv.duality.dualize import dualization
from convexsv.solving.budget import Budget, OutOfTime
from convexsv.solving.solver import Refusal
from convexsv.solving.structured.recognition.affine import Unrecognised
from convexsv.solving.structured.tall.maps import layout_of
from convexsv.solving.structured.tall.multipliers import from_labels, named, of_rows, stationary
from convexsv.solving.structured.tall.newton import Iterate, Newton
from convexsv.solving.structured.tall.points import repair_rest, store_slacks
from convexsv.solving.structured.tall.reading import Reading
from convexsv.solving.structured.tall.recognition import SMOOTH, read
from convexsv.solving.structured.tall.residuals import Residuals
from convexsv.solving.structured.tall.rest import Rest
from convexsv.solving.structured.tall.terms import Obstacle, OpenWalk, largest_factor, sizes_of

TALL = "TALL"

# Under "auto", a problem needs this many rows, and this many for each unknown that they share.
MANY_ROWS, ROWS_PER_UNKNOWN = 1000, 5
# Fewer rows will do with a smooth loss, for which Clarabel needs an exponential cone in each row.
_MANY_SMOOTH_ROWS = 100
# The most entries of a term of the rest, and of all its variables and constraints once compiled.
LONGEST_IN_REST, LARGEST_REST = 1000, 8000
_MOST_CANDIDATES = 6
# A variable may hold a slack for each group of rows. With no more groups, it joins the rest.
_MANY_GROUPS = 300
# Groups of each size k make k blocks of rows. With more in all, Clarabel is quicker.
_MOST_BLOCKS = 60


def prepared(pair: Pair, is_named: bool = False) -> "TallPrimal | Refusal":
    """Unless it `is_named`, TALL takes only what it is likely to solve sooner."""
    problem = pair.primal
    longest, shared = sizes_of(problem)
    count = max(len(problem.constraints), len(problem.variables()))
    loop = f"a loop makes {count:,} constraints or variables; write them as one vector"
    if longest < MANY_ROWS <= count:
        return Refusal(loop, is_noted=True)
    if not is_named and is_small(problem, longest, SMOOTH):
        return Refusal("it is small")
    try:
        with quietly():
            return TallPrimal(pair, _read(problem, shared, longest), is_named)
    except Obstacle as obstacle:
        why = str(obstacle)
    except Unrecognised as error:
        why = str(error) or "it has a term that is empty, or not finite and real"
    return Refusal(
        why if count < MANY_ROWS else f"{why}, and {loop}", is_noted=longest >= MANY_ROWS
    )


def is_small(problem: cp.Problem, rows: int, smooth: Collection[type]) -> bool:
    """Whether Clarabel is as quick on so few rows. It is slower with any of the `smooth` atoms."""
    return rows < MANY_ROWS and (rows < _MANY_SMOOTH_ROWS or not holds_any(problem, smooth))


def is_lighter(pair: Pair, order: int) -> bool:
    """Whether TALL takes the primal, with far smaller matrices than those of this order."""
    if order < MANY_ROWS or order < ROWS_PER_UNKNOWN * sizes_of(pair.primal)[1]:
        return False
    return not isinstance(prepared(pair), Refusal)


def with_best_slacks(pair: Pair) -> Named | None:
    """The primal point of a solved dual, if it has slacks on many rows.

    Set by their formulas, they need no repair, which would cost more than the solve.
    """
    problem = pair.primal
    longest, shared = sizes_of(problem)
    if longest < MANY_ROWS or all(v.size <= 2 * shared for v in problem.variables()):
        return None
    with quietly():
        try:
            reading = _read(problem, shared, longest)
        except (Obstacle, Unrecognised):
            return None
        if not pair.carry_to_primal():
            return None
        store_slacks(problem, reading, [v for v in problem.variables() if v.size <= reading.limit])
    return values(problem)


def _read(problem: cp.Problem, shared: int, longest: int) -> Reading:
    """A term that is no loss on rows joins the rest, with all that is no longer than it."""
    if shared > _MANY_GROUPS and (fewer := largest_factor(problem, _MANY_GROUPS)) < shared:
        with suppress(Obstacle, Unrecognised):  # the largest may be a slack for each group of rows
            if len((found := _read(problem, fewer, longest)).blocks) <= _MOST_BLOCKS:
                return found
    if shared > LONGEST_IN_REST:
        raise Unrecognised(f"its rows share a variable of {shared:,} entries")
    limit = min(max(2 * shared, 8), LONGEST_IN_REST, max(longest - 1, shared))
    last: Exception = Unrecognised("it has no loss or constraint on many rows")
    while True:
        try:
            reading = read(problem, OpenWalk(limit), takes_ties=True)
            break
        except Obstacle as obstacle:
            if not limit < obstacle.size <= min(LONGEST_IN_REST, longest - 1):
                raise
            limit, last = obstacle.size, obstacle
    if not reading.blocks:
        raise last
    return reading


def _is_too_sparse(problem: cp.Problem, unknowns: int, reading: Reading) -> bool:
    """Each step hands Clarabel a dense matrix in the unknowns, which may outweigh all the rows."""
    is_smooth = any(block.smooth for block in reading.blocks)
    return conic_coefficients(problem) < (0.3 if is_smooth else 1.5) * unknowns**2


class TallPrimal:
    name = TALL
    side: Side = "primal"

    def __init__(self, pair: Pair, reading: Reading, is_named: bool) -> None:
        self.declared, self.pair, self.reading = pair, pair.right, reading
        right = pair.right
        self.derivation = (
            right.derivation if isinstance(right, DerivedPair) else dualization(pair.primal)
        )
        affines = [block.residual.affine for block in reading.blocks]
        layout = layout_of(affines)
        count = sum(each.size for each in affines)
        if layout.size > LONGEST_IN_REST or (
            count < ROWS_PER_UNKNOWN * layout.size and not is_named
        ):
            raise Unrecognised(f"its {count:,} rows share {layout.size:,} unknowns")
        if not is_named and _is_too_sparse(pair.primal, layout.size, reading):
            raise Unrecognised(f"its {count:,} rows are too sparse for {layout.size:,} unknowns")
        if rounds_an_exponent(pair.primal):
            raise Unrecognised("CVXPY would round one of its exponents")
        entries = sum(c.size for c in reading.constraints)
        if entries <= LARGEST_REST:
            self.rest = rest = Rest(reading, layout)
            entries = sum(rest.form.A.shape)
        if entries > LARGEST_REST:
            raise Unrecognised(f"beside the rows it has {entries:,} unknowns and constraints")
        self.rows = Residuals(reading.blocks, layout)
        self.problem = Separable(
            rest.form, rest.selection, self.rows, self.rows.losses, rest.offset
        )

    def prepare(self, pair: Pair) -> "TallPrimal":
        """As a solver of the pair that it has already read."""
        return self

    def candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        before = budget.seconds["solve"]
        with budget.timing("solve"), quietly():
            self.newton = Newton(self.rest, self.rows, budget)
        iterates = self.newton.iterates(
            from_labels(self.reading, self.rows.spans, start) if start else None
        )
        for _ in range(1 if budget.is_exact else _MOST_CANDIDATES):
            # More threads only slow these small products down.
            with one_blas_thread(), quietly():
                with budget.timing("solve"):
                    try:
                        iterate = next(iterates, None)
                    except OutOfTime:
                        iterate = None
                claim = Claim(
                    "optimal" if iterate else "failed",
                    math.nan,
                    self.side,
                    self.newton.steps,
                    budget.seconds["solve"] - before,
                )
                found = (
                    self._of_iterate(iterate, claim, budget) if iterate else [self._of_last(claim)]
                )
            yield from found
            if iterate is None or budget.bracket.is_closed:
                return

    def _of_iterate(self, iterate: Iterate, claim: Claim, budget: Budget) -> list[Candidate]:
        pair, problem, units = self.pair, self.problem, self.pair.units
        x, z, a = stationary(problem, self.rest, self.rows, iterate)
        if (limit := lower_bound(problem, x, z, a, pair.sense)) is None:
            # Where every loss can vanish, the only feasible multipliers may be exactly zero:
            # those of the rows, or all.
            idle = stationary(problem, self.rest, self.rows, replace(iterate, a=0 * a))
            for point_and_multipliers in (idle, (0 * x, 0 * z, 0 * a)):
                if limit := lower_bound(problem, *point_and_multipliers, pair.sense):
                    x, z, a = point_and_multipliers
                    break
        primal = self._of_point(iterate.x, z, iterate.exact)
        primal = replace(primal, rounding=price(problem, iterate.x, z, a), is_priced=True)
        if limit is None:
            return [replace(primal, claim=replace(claim, status="inaccurate"))]
        known = of_rows(self.derivation, self.reading, self.reading.blocks, self.rows.spans, a)
        point = named(self.derivation, known, self.reading.limit, budget, limit.value, iterate.size)
        point = point if isinstance(pair, DerivedPair) else self._by_label()
        if units.multiplier_scale != 1:
            point = {name: units.multiplier_scale * value for name, value in point.items()}
        claim = replace(claim, value=units.scale * limit.value + units.shift)
        return [
            replace(primal, claim=claim, dual_values=dual_values(pair.primal)),
            Candidate(pair, "primal", limit=replace(limit, point=point)),
        ]

    def _of_last(self, claim: Claim) -> Candidate:
        """Wherever the method stopped. It may still be a feasible point."""
        x, z = self.newton.x, np.zeros(len(self.rest.form.b))
        if not x.any():
            return Candidate(self.pair, "primal", claim=claim)
        return replace(self._of_point(x, z, np.zeros(0, dtype=np.intp)), claim=claim)

    def _of_point(self, x: Array, z: Array, exact: Indices) -> Candidate:
        primal = self.pair.primal
        store_dual_values(primal, ())
        self.rest.store(x, z)
        repair_rest(self.rest, self.rows, self.problem.losses.is_hard, x, exact)
        store_slacks(primal, self.reading, self.rest.problem.variables())
        return Candidate(self.pair, "primal", values(primal), bounds=("primal",), rounds=0)

    def _by_label(self) -> Named:
        labelled = multipliers(self.pair.primal)
        return {name: labelled[name] for name in by_name(self.declared.dual) if name in labelled}
