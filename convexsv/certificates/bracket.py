"""The best bounds on an optimum. A solution's status is decided here and nowhere else."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from convexsv.arrays import Named
from convexsv.certificates.thresholds import CROSSING_ROUNDINGS, MENDED_SHARE
from convexsv.model.calls import call
from convexsv.model.formulation import Formulation

if TYPE_CHECKING:
    from convexsv.certificates.candidate import Candidate

Status: TypeAlias = Literal["optimal", "inaccurate", "unbounded", "infeasible", "time limit"]

_RUN_CHECK = "`convexsv check` or `sv.check` finds out where"
_MENDED = (
    "a matrix in quad_form is semidefinite only to its digits, so its eigenvalues of the wrong "
    "sign were set to zero; the bracket is widened by what that does to the objective"
)


@dataclass(frozen=True)
class Bound:
    """An objective at a feasible point. In a bracket it is negated if the primal maximises."""

    value: float
    rounding: float = 0.0  # how far rounding, and the violation that is left, may move the value
    residual: float = 0.0  # the largest violation that is left
    point: Named = field(default_factory=dict)
    candidate: "Candidate | None" = None  # that it was made from
    zero: float = 0.0  # a value under this counts as zero, relative to the objective's terms


NO_UPPER, NO_LOWER = Bound(math.inf, residual=math.inf), Bound(-math.inf, residual=math.inf)


def better_upper(first: Bound, second: Bound) -> Bound:
    return min(first, second, key=lambda bound: bound.value + bound.rounding)


def better_lower(first: Bound, second: Bound) -> Bound:
    return max(first, second, key=lambda bound: bound.value - bound.rounding)


def ends(lower: Bound, upper: Bound) -> tuple[float, float]:
    """The interval, widened by rounding. If the bounds cross, it contains both of them."""
    low, high = lower.value - lower.rounding, upper.value + upper.rounding
    if lower.value > upper.value:
        return min(low, upper.value - upper.rounding), max(high, lower.value + lower.rounding)
    return low, high


@dataclass(frozen=True)
class GapRule:
    """How far apart two bounds are, against `tol`."""

    tol: float
    unit: float | None = None  # what a width is divided by, where that is not the value itself
    # The size below which the model says that an optimum is zero. It may take a pass over the data.
    find_floor: Callable[[], float] = lambda: 0.0

    @classmethod
    def of(cls, formulation: Formulation, arguments: Named, tol: float) -> Self:
        unit, floor = formulation.gap_unit, formulation.floor or cls.find_floor
        return cls(
            tol, float(call(unit, arguments)) if unit else None, lambda: call(floor, arguments)
        )

    @cached_property
    def floor(self) -> float:
        return float(self.find_floor())

    def gap(self, lower: Bound, upper: Bound) -> float:
        width = abs(upper.value - lower.value) + upper.rounding + lower.rounding
        size = max(abs(lower.value), abs(upper.value))
        if width == 0 or not math.isfinite(width):
            return width
        if self.unit:
            return width / self.unit
        if width > self.tol * size and self._is_zero(lower, upper):
            return 0.0
        return width / size if size else math.inf

    def _is_zero(self, lower: Bound, upper: Bound) -> bool:
        low, high = ends(lower, upper)
        if low <= 0 <= high and max(-low, high) <= max(lower.zero, upper.zero):
            return True
        return max(abs(lower.value), abs(upper.value)) <= self.floor and self.floor > 0

    def meet(self, lower: Bound, upper: Bound) -> bool:
        return self.gap(lower, upper) <= self.tol

    def cross(self, lower: Bound, upper: Bound) -> bool:
        """Whether the "lower" bound is above the upper one by more than any error explains."""
        errors = CROSSING_ROUNDINGS * (lower.rounding + upper.rounding)
        return lower.value - upper.value > errors and not self.meet(lower, upper)


@dataclass(frozen=True)
class Certificate:
    """The objectives of a feasible primal point and a feasible dual point bracket the optimum.

    `lower` and `upper` are widened by `rounding`, which is a first-order estimate and no interval
    arithmetic. The residuals are the largest violations left at the points, in conditioned units.
    """

    lower: float = -math.inf
    upper: float = math.inf
    gap: float = math.inf  # the bracket's width in the units of `tol`
    primal_residual: float = math.inf
    dual_residual: float = math.inf
    tol: float = math.nan
    rounding: float = 0.0  # what rounding and the residuals are worth, at both ends together
    floor: float = 0.0  # if the bounds meet only because both count as zero: what they are within


@dataclass(frozen=True)
class Bracket:
    """In the user's units. `upper` is from a primal point, and `lower` from a right dual's.

    A user's dual may be wrong, and a wrong dual can agree with the point recovered from it. So its
    bound is kept apart, as `declared`, and counts only if a right dual gives the same value.
    """

    rule: GapRule
    sense: int = 1  # −1 if the primal maximises
    lower: Bound = NO_LOWER
    upper: Bound = NO_UPPER
    declared: Bound | None = None  # None if the user declares no dual of their own
    declared_limit: Bound = NO_UPPER  # an upper bound on the declared dual's optimum
    no_optimum: tuple[Literal["unbounded", "infeasible"], str] | None = None  # and the evidence
    fault: str | None = None  # of the model, which no further point can mend
    # If a `quad_form` had to be made semidefinite: the objective at the point, as it was written.
    as_written: float | None = None

    def __and__(self, other: Self) -> Self:
        """The better of each bound."""
        lower = better_lower(self.lower, other.lower)
        point = lower.point or self.lower.point or other.lower.point
        zero = max(self.lower.zero, other.lower.zero)
        if zero != lower.zero or bool(point) != bool(lower.point):
            lower = replace(lower, point=point, zero=zero)
        # A ray that contradicts a feasible point shows only that it is within rounding of one.
        known = {"unbounded": self.lower.value, "infeasible": self.upper.value}
        is_refuted = other.no_optimum and math.isfinite(known[other.no_optimum[0]])
        return replace(
            self,
            lower=lower,
            upper=better_upper(self.upper, other.upper),
            declared=self.declared and better_lower(self.declared, other.declared or NO_LOWER),
            declared_limit=better_upper(self.declared_limit, other.declared_limit),
            no_optimum=self.no_optimum or (None if is_refuted else other.no_optimum),
            fault=self.fault or other.fault,
        )

    @property
    def dual(self) -> Bound:
        """From the dual whose variables the user gets."""
        if not self.declared:
            return self.lower
        # However large its own rounding, it is not zero where the optimum is known not to be.
        low, high = ends(self.lower, self.upper)
        zero = (self.lower.zero or self.declared.zero) if low <= 0 <= high else 0.0
        return self.declared if zero == self.declared.zero else replace(self.declared, zero=zero)

    @cached_property
    def is_closed(self) -> bool:
        """Whether the optimum is known, be the declared dual right or not."""
        return self.rule.meet(self.lower, self.upper)

    @property
    def is_optimal(self) -> bool:
        return (
            not self.fault
            and self.is_closed
            and (not self.declared or self.rule.meet(self.dual, self.upper))
        )

    @property
    def dual_is_wrong(self) -> bool:
        return self._is_dual_too_good or self.rule.cross(self.lower, self.declared_limit)

    @property
    def _is_dual_too_good(self) -> bool:
        return self.declared is not None and self.rule.cross(self.declared, self.upper)

    @property
    def is_settled(self) -> bool:
        """Whether no further point could change the status."""
        return bool(self.no_optimum or self.fault) or self.is_optimal or self.dual_is_wrong

    @cached_property
    def certificate(self) -> Certificate:
        """The bracket as the user sees it."""
        lower, upper = self._sound_lower(), self.upper
        low, high = ends(lower, upper)
        if self.as_written is not None and math.isfinite(self.as_written - upper.value):
            low += min(0.0, self.as_written - upper.value)
        low, high = (self.sense * low, self.sense * high)[:: self.sense]
        gap, rounding = self.rule.gap(lower, upper), lower.rounding + upper.rounding
        floor = max(abs(low), abs(high)) if gap == 0 and low != high else 0.0
        return Certificate(
            low, high, gap, upper.residual, lower.residual, self.rule.tol, rounding, floor
        )

    def _sound_lower(self) -> Bound:
        if self.fault or self.rule.cross(self.lower, self.upper):
            return NO_LOWER
        is_weaker = -math.inf < self.dual.value < self.lower.value
        return self.dual if is_weaker else self.lower

    @property
    def _rests_on_mending(self) -> bool:
        change = 0.0 if self.as_written is None else abs(self.as_written - self.upper.value)
        return change > MENDED_SHARE * abs(self.upper.value) + self.upper.rounding

    @property
    def notes(self) -> tuple[str, ...]:
        """Says so if the bounds meet only because both count as zero, or for a mended matrix."""
        floor = self.certificate.floor
        notes = (f"both bounds are within {floor:.1e} of zero",) if floor else ()
        return notes if self.as_written is None else (*notes, _MENDED)

    def status(self, is_out_of_time: bool = False, advice: str = "") -> tuple[Status, str | None]:
        """The status and its reason. `advice` follows a shortfall that is not the model's."""
        if self.is_optimal and self._rests_on_mending:
            return "inaccurate", (
                "the optimum depends on digits that the matrix in quad_form lacks; give the matrix "
                "in full precision, or write sum_squares(L.T @ x)"
            )
        if self.is_optimal:
            return "optimal", None
        if self.no_optimum:
            return self.no_optimum
        if self.fault:
            return "inaccurate", self.fault
        if self._is_dual_too_good:
            better = "a feasible point of the dual is better than one of the primal"
            return "inaccurate", wrong_dual(better)
        if self.dual_is_wrong:
            return "inaccurate", wrong_dual("no point of it reaches the primal's optimum")
        if self.rule.cross(self.lower, self.upper):
            return (
                "inaccurate",
                "rounding put the lower bound above the upper one; rescale the data",
            )
        if is_out_of_time:
            return "time limit", f"when the time ran out, {self._shortfall('was')}"
        if self.declared and self.is_closed:
            return "inaccurate", (
                "the derived dual certifies the value, but for the declared one "
                f"{self._shortfall('is')}{advice}; `convexsv check` or `sv.check` tests a dual"
            )
        return "inaccurate", self._shortfall("is") + advice

    def _shortfall(self, verb: str) -> str:
        gap, tol = self.rule.gap(self.dual, self.upper), self.rule.tol
        if not math.isfinite(gap):
            side = "dual" if math.isfinite(self.upper.value) else "primal"
            return f"no feasible point of the {side} was found"
        if gap <= tol:
            return "the derived dual does not confirm the declared one"
        return f"the gap {verb} {gap:.1e}, over the tolerance {tol:g}"


def wrong_dual(why: str) -> str:
    return f"the dual is wrong: {why}; {_RUN_CHECK}"
