"""One solve's deadline and tolerance, the time that it has used, and its bounds so far."""

import math
import numbers
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from convexsv.certificates.bracket import Bracket, GapRule
from convexsv.certificates.thresholds import DEFAULT_TOL
from convexsv.errors import InputError

_NO_BRACKET = Bracket(GapRule(DEFAULT_TOL))

# After the deadline, the last point has this long to be made feasible.
_GRACE_SECONDS = 0.6
# After this long, whatever is still running is abandoned.
_CUTOFF_SECONDS = 0.8


class OutOfTime(Exception):
    """Raised to leave a solver at any depth. Its point survives, as it is updated in place."""


@dataclass
class Budget:
    deadline: float = math.inf  # a value of time.monotonic()
    tol: float = DEFAULT_TOL
    iterations: int = 0
    timed_out: bool = False
    started: float = field(default_factory=time.perf_counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by stage
    notes: list[str] = field(default_factory=list)  # that a solver adds while it runs
    # For a solver to see what is still missing: from all candidates, and from the last alone.
    bracket: Bracket = _NO_BRACKET
    last: Bracket = _NO_BRACKET
    # Whether the last run to finish on a user's dual found no optimum, or one beyond the primal's.
    # The primal's multipliers are then not tried in it, since they could hide that it is wrong.
    doubts_dual: bool = False
    # To measure a solver: it runs once, and is asked for `tol` itself in place of more digits.
    is_exact: bool = False
    # When a stoppable search is abandoned, in any step. A renewed budget has no such time.
    cutoff: float = math.inf

    @classmethod
    def checked(cls, tol: Any, time_limit: Any) -> Self:
        """From a user's options, starting now."""
        for name, value in {
            "tol": tol,
            "time_limit": 1 if time_limit is None else time_limit,
        }.items():
            if not isinstance(value, numbers.Real) or not float(value) > 0:
                raise InputError(f"{name} must be a positive number, not {value!r}")
        deadline = time.monotonic() + (time_limit or math.inf)
        return cls(deadline, tol, cutoff=deadline + _CUTOFF_SECONDS)

    def renewed(self) -> Self:
        """For another solve by the same deadline."""
        return type(self)(self.deadline, self.tol)

    @property
    def is_spent(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def last_call(self) -> float:
        """The deadline for certifying."""
        end = self.deadline if self.cutoff == math.inf else self.cutoff - _CUTOFF_SECONDS
        return end + _GRACE_SECONDS

    def reserve(self) -> None:
        """Stop the solvers early if certifying, which costs about two builds, would be cut off."""
        if self.cutoff < math.inf:
            needed = 2 * self.seconds["build"] - (self.cutoff - self.deadline)
            self.deadline -= max(0.0, min(needed, (self.deadline - time.monotonic()) / 4))

    def step(self) -> None:
        """Count one iteration, unless the deadline has passed."""
        if self.is_spent:
            self.timed_out = True
            raise OutOfTime
        self.iterations += 1

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - start
