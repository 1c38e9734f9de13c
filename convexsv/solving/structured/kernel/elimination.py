"""Entries with no bounds leave a box QP by one Cholesky factorisation.

They belong to squared losses, such as a twin plane's distances from its own class. For a step d of
the bounded entries, let y = Lᵀd′ + Wd, where d′ is the step of the others and LLᵀ their matrix.
The best y is g + Q(Yd − Qᵀg), where Q spans the sums that d′ has to restore.
"""

import numpy as np
import scipy.linalg

from convexsv.arrays import Array, Indices
from convexsv.solving.structured.kernel.block import Box, DenseQP
from convexsv.solving.structured.kernel.smo import LOOSE


class Elimination:
    def __init__(self, H: Array, box: Box) -> None:
        """Raises LinAlgError if rounding leaves the unbounded entries' matrix singular."""
        is_open = np.isinf(box.lower) & np.isinf(box.upper)
        self.open, self.rest = np.flatnonzero(is_open), np.flatnonzero(~is_open)
        self.sums: Indices = np.setdiff1d(box.group[self.open], LOOSE)
        E = (box.group[:, None] == self.sums).astype(float)
        own = H[np.ix_(self.open, self.open)].T
        self.L = scipy.linalg.cholesky(own, lower=True, overwrite_a=True, check_finite=False)
        self.W = self._forward(H[np.ix_(self.rest, self.open)].T)
        self.Q, T = np.linalg.qr(self._forward(E[self.open]))
        self.Y = self.Q.T @ self.W - np.linalg.solve(T.T, E[self.rest].T)
        self.H = H[np.ix_(self.rest, self.rest)]
        self.H -= self.W.T @ self.W
        self.H += self.Y.T @ self.Y if len(self.sums) else 0.0

    def _forward(self, B: Array, trans: str = "N") -> Array:
        solve = scipy.linalg.solve_triangular
        return np.asarray(solve(self.L, B, trans, lower=True, check_finite=False))

    def reduced(self, G: Array, x: Array, box: Box) -> DenseQP:
        """The problem in the bounded entries, where the others are always at their best."""
        g, rest = self._forward(G[self.open]), box.at(self.rest)
        rest.group[np.isin(rest.group, self.sums)] = LOOSE
        reduced = G[self.rest] - g @ self.W + g @ self.Q @ self.Y
        return DenseQP.of(self.H, reduced, x[self.rest], rest)

    def point(self, G: Array, x: Array, rest: Array) -> Array:
        """All the entries, once the bounded ones have moved from x to `rest`."""
        g, d, found = self._forward(G[self.open]), rest - x[self.rest], x.copy()
        y = g + self.Q @ (self.Y @ d - g @ self.Q)
        found[self.rest] = rest
        found[self.open] += self._forward(y - self.W @ d, "T")
        return found
