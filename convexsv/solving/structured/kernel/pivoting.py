"""The primal-dual active set method, for thousands of free entries and an ill-conditioned kernel.

Each step solves for the free entries as if they had no bounds. Those that cross one are then held
at it, and held ones that press inwards are freed, all at once. A few steps mostly settle the set.
Nothing guarantees that, so the point stays as it was unless they do.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from convexsv.arrays import Array, Mask
from convexsv.solving.structured.kernel.bordered import BorderedFactor
from convexsv.solving.structured.linalg import smallest

if TYPE_CHECKING:
    from convexsv.solving.structured.kernel.decomposition import Decomposition

_MOST_STEPS, _PATIENCE = 40, 3
_JOINING = 0.08  # the most entries that are freed in a step, beside those that are free
_SETTLING = 0.01  # once fewer than this share change sides, G is worked out exactly


class Pivoting:
    """It keeps its factor, since a later call mostly finds the same free set."""

    def __init__(self, most_free: int) -> None:
        self.most_free = most_free
        self._factor: BorderedFactor | None = None

    def solve(self, state: "Decomposition", goal: float) -> bool:
        """Whether it has moved x to the optimum: within `goal`, or as near as rounding lets it."""
        before, is_solved = (state.x.copy(), state.G.copy()), False
        try:
            with suppress(np.linalg.LinAlgError):
                is_solved = self._settle(state, goal)
        finally:
            if not is_solved:
                (state.x, state.G), self._factor = before, None
        return is_solved

    def _settle(self, state: "Decomposition", goal: float) -> bool:
        box, x = state.box, state.x
        is_free, fewest, waited = (box.lower < x) & (x < box.upper), len(x), 0
        is_exact = self._factor is not None
        for _ in range(_MOST_STEPS):
            state.budget.step()
            slopes = self._step(state, is_free, is_exact)
            leaving = np.flatnonzero((x < box.lower) | (x > box.upper))
            pressure = np.where(x < box.upper, slopes, -slopes)
            joining = np.flatnonzero((pressure > goal / 2) & ~is_free & (box.lower < box.upper))
            free, wrong = np.count_nonzero(is_free), len(leaving) + len(joining)
            fewest, waited = (wrong, 0) if wrong < fewest else (fewest, waited + 1)
            if is_exact and not wrong and (waited > 1 or state.violation() <= goal):
                return True
            if not is_exact and wrong < _SETTLING * free:  # exact values may show a few more
                is_exact, fewest = True, len(x)
            # Entries that press are alike, and most would only leave again.
            joining = joining[smallest(-pressure[joining], int(_JOINING * free) + 1)]
            is_lost = waited > _PATIENCE or 3 * len(leaving) > free
            if is_lost or free - len(leaving) + len(joining) > self.most_free:
                return False
            state.move(leaving, np.clip(x[leaving], box.lower[leaving], box.upper[leaving]))
            is_free[leaving], is_free[joining] = False, True
        return False

    def _step(self, state: "Decomposition", is_free: Mask, is_exact: bool) -> Array:
        """Move the free entries. Returns the slopes of all, less the sums' multipliers."""
        feasible, free = state.qp.feasible, np.flatnonzero(is_free)
        if self._factor is None or not self._factor.has_room_for(is_free):
            self._factor = None  # before another takes as much memory
            self._factor = BorderedFactor(state.matrix, free, feasible.A, len(free) // 3)
        d, nu = self._factor.step(is_free, state.G, -feasible.residual(state.x))
        (state.move_exactly if is_exact else state.move)(free, state.x[free] + d[free])
        return np.asarray(state.G - feasible.A @ nu)
