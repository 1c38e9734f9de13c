"""Newton steps on a large free set that changes by many entries at a time, from one factorisation.

The factor LLᵀ is that of the first free set F. An entry that joins borders the matrix with its
column, one that leaves with a constraint dₖ = 0, and so does each sum. With W = L⁻¹B for the border
B and its corner C, a step needs only the small Schur complement C − WᵀW.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from convexsv.arrays import Array, Indices, Mask
from convexsv.backends.threads import all_blas_threads

# Relative to the diagonal. Each step starts from the true gradient, and so corrects the last.
_RIDGE = 1e-11


class BorderedFactor:
    def __init__(
        self, entries: Callable[[Indices, Indices], Array], base: Indices, sums: Array, room: int
    ) -> None:
        """`entries` gives a block of the matrix, and `sums` has a column for each equality.

        `room` is the most entries that may join or leave. Raises LinAlgError if there is no factor.
        """
        self.entries, self.base, self.sums = entries, base, sums
        self.is_base = np.zeros(len(sums), dtype=bool)
        self.is_base[base] = True
        H = entries(base, base)
        self.ridge = _RIDGE * H.diagonal().max()
        H.flat[:: len(H) + 1] += self.ridge
        with all_blas_threads(len(base)):
            self.L, failed = lapack.dpotrf(H.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        size = sums.shape[1] + room
        self.Wt, self.S, self.used = np.empty((size, len(base))), np.empty((size, size)), 0
        self.slots = np.full(len(sums), -1)
        self.changed: Indices = np.zeros(0, dtype=np.intp)  # in the order of their slots
        self._extend(sums[base].T, np.zeros((sums.shape[1],) * 2))

    def has_room_for(self, is_free: Mask) -> bool:
        new = np.count_nonzero((is_free != self.is_base) & (self.slots < 0))
        return bool(self.used + new <= len(self.S))

    def step(self, is_free: Mask, G: Array, shortfall: Array) -> tuple[Array, Array]:
        """d, ν with Hd + sums·ν = G on the free entries, d = 0 elsewhere, sumsᵀd = shortfall."""
        differ = np.flatnonzero(is_free != self.is_base)
        self._take_in(differ[self.slots[differ] < 0])
        joined, count = ~self.is_base[differ], len(shortfall)
        slots, Wt = np.concatenate([np.arange(count), self.slots[differ]]), self.Wt[: self.used]
        # What a held entry has in G goes to its own multiplier.
        r = blas.dtrsv(self.L, np.where(is_free, G, 0.0)[self.base], lower=True)
        right = np.concatenate([shortfall, G[differ] * joined]) - (Wt @ r)[slots]
        border, d = np.zeros(self.used), np.zeros(len(G))
        border[slots] = np.linalg.solve(self.S[np.ix_(slots, slots)], right)
        d[self.base] = blas.dtrsv(self.L, r - border @ Wt, lower=True, trans=True)
        d[differ] = border[slots[count:]] * joined
        return d, border[:count]

    def _take_in(self, new: Indices) -> None:
        if not len(new):
            return
        self.slots[new] = self.used + np.arange(len(new))
        self.changed = np.concatenate([self.changed, new])
        count, leaves = self.sums.shape[1], self.is_base[new]
        Bt, Ct = np.zeros((len(new), len(self.base))), np.zeros((len(new), self.used + len(new)))
        Bt[leaves, np.searchsorted(self.base, new[leaves])] = 1.0
        if len(joining := new[~leaves]):
            outer = self.changed[~self.is_base[self.changed]]
            Bt[~leaves], Ct[~leaves, :count] = self.entries(joining, self.base), self.sums[joining]
            Ct[np.ix_(~leaves, self.slots[outer])] = self.entries(joining, outer)
            Ct[~leaves, self.slots[joining]] += self.ridge
        self._extend(Bt, Ct)

    def _extend(self, Bt: Array, Ct: Array) -> None:
        new, self.used = slice(self.used, self.used + len(Bt)), self.used + len(Bt)
        if len(Bt):
            # SciPy's BLAS alone, since NumPy's has threads of its own, which would compete.
            with all_blas_threads(len(self.base) if len(Bt) > 20 else 0):
                W = blas.dtrsm(1.0, self.L, Bt.T, lower=True, overwrite_b=True)
                self.Wt[new] = W.T
                products = blas.dgemm(1.0, W, self.Wt[: self.used].T, trans_a=True)
            self.S[new, : self.used] = Ct - products
            self.S[: new.start, new] = self.S[new, : new.start].T
