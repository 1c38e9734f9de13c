"""The shortest step onto a polyhedron. It calls no solver, so a named solver still runs alone."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import qdldl
import scipy.sparse as sp
from scipy.linalg import lapack

from convexsv.arrays import Array, Indices, Mask, Matrix
from convexsv.backends.threads import all_blas_threads, one_blas_thread
from convexsv.cvxpy_tree.standard_form import rescaled

_DAMPING = 1e-6
_NEWTON_STEPS = 40
# A face is guessed from the rows whose slack is under this many times the worst violation.
_NEAR, _GUESSES = 1e4, 4
# Past so many rows and columns, with this share of them nonzero, a dense factorisation is quicker.
_FEW, _DENSE = 100, 0.1

Solve: TypeAlias = Callable[[Array], Array]


class Projector:
    """For the rows g + Jd ≤ 0, and = 0 in those marked `equal`. Steps are measured in `units`."""

    def __init__(self, J: Matrix, equal: Mask, units: Array | None = None) -> None:
        self.units = np.ones(J.shape[1]) if units is None else units
        counts = np.diff(J.indptr)
        owners = np.repeat(np.arange(len(equal)), counts)
        lengths = np.sqrt(np.bincount(owners, (J.data * self.units[J.indices]) ** 2, len(equal)))
        self.weights = np.divide(1.0, lengths, out=np.zeros(len(equal)), where=lengths > 0)
        self.J, self.equal = rescaled(J, self.weights, self.units), equal & (lengths > 0)
        self._counts, self._owners = counts, owners
        [self._bounds] = np.nonzero((counts == 1) & (lengths > 0))
        places = J.indptr[self._bounds]
        self._bounded, self._slopes = J.indices[places], J.data[places]
        self._factored: tuple[Mask, Solve] | None = None

    def step(self, g: Array, reach: float = 0.0) -> Array:
        """Nearly the shortest d. It is clipped to rows with one entry, so α ≥ 0 holds exactly.

        If rows within `reach` may as well be made tight, one factorisation is mostly enough.
        """
        d = self._onto_face(g * self.weights, reach) if reach else None
        d = self.units * (self._newton(g * self.weights) if d is None else d)
        limits, equal = -g[self._bounds] / self._slopes, self.equal[self._bounds]
        above, below = equal | (self._slopes > 0), equal | (self._slopes < 0)
        np.minimum.at(d, self._bounded[above], limits[above])
        np.maximum.at(d, self._bounded[below], limits[below])
        return d

    def _onto_face(self, g: Array, reach: float) -> Array | None:
        """None if the rows that are nearly tight cannot all be."""
        floor = np.where(self.equal, -np.inf, 0.0)
        worst = abs(np.maximum(g, floor)).max()
        active = self.equal | ((g >= -min(_NEAR * worst, reach)) & (self.weights > 0))
        for _ in range(_GUESSES):
            d = self._least_norm(active, -g[active])
            rows = g + self.J @ d
            if not (crossed := ~active & (rows > 0)).any():
                break
            active = active | crossed
        return d if abs(np.maximum(rows, floor)).max() < 1e-2 * worst else None

    def _newton(self, g: Array) -> Array:
        """On the squared violation plus a trace of ‖d‖², so that there is also an answer when
        rounding has made the rows inconsistent."""
        floor = np.where(self.equal, -np.inf, 0.0)

        def cost(t: float) -> float:
            violation, moved = np.maximum(rows + t * change, floor), d + t * direction
            return float(violation @ violation + _DAMPING**2 * (moved @ moved))

        d, rows, active = np.zeros(self.J.shape[1]), g, self.equal | (g > 0)
        for _ in range(_NEWTON_STEPS if active.any() else 0):
            direction = self._least_norm(active, -g[active]) - d
            change = self.J @ direction
            before = cost(0.0)
            step = next((t for t in 0.5 ** np.arange(30) if cost(t) < before), 0.0)
            d, rows = d + step * direction, rows + step * change
            # A row that a short step did not reach, but the full step would cross, blocks the way.
            reached = self.equal | (rows + (step < 1) * max(step, 1e-9) * change > 0)
            if np.array_equal(reached, active) or not reached.any():
                break
            active = reached
        return d

    def _least_norm(self, active: Mask, b: Array) -> Array:
        """The minimiser of ‖J[active]d − b‖² + damping²‖d‖²."""
        if self._factored is None or not np.array_equal(self._factored[0], active):
            self._factored = active, self._dense(active) or self._sparse(active)
        return self._factored[1](b)

    def _dense(self, active: Mask) -> Solve | None:
        """LAPACK is far quicker on full rows, such as a kernel's or a large semidefinite cone's."""
        count, n = np.count_nonzero(active), self.J.shape[1]
        if count > max(n, _FEW) and self._counts[active].sum() > _DENSE * count * n:
            J = self.J[active].toarray()
            solve = _damped_solver(J.T, J)
            return solve and (lambda b: solve(b @ J))
        is_long = active & (self._counts > _FEW)
        if np.count_nonzero(is_long) <= _FEW:
            return None
        long = self.J[is_long]
        used = np.flatnonzero(np.bincount(long.indices))
        if long.shape[0] > len(used) or long.nnz < _DENSE * long.shape[0] * len(used):
            return None
        return self._by_schur_complement(active, is_long, used)

    def _by_schur_complement(self, active: Mask, is_long: Mask, used: Indices) -> Solve | None:
        """Meet the short rows, and then the long ones by a step that the short ones do not see.

        The long rows have entries only in the columns `used`.
        """
        H, short, n = self.J[is_long][:, used].toarray(), active & ~is_long, self.J.shape[1]
        system, zeros = self._augmented(short), np.zeros(np.count_nonzero(short))

        def projected(entries: Array) -> Array:
            """Onto the null space of the short rows, but for the damping."""
            v = np.zeros(n)
            v[used] = entries
            return _DAMPING * system(np.concatenate([v, zeros]))[:n] if len(zeros) else v

        solve = _damped_solver(H, np.array([projected(row)[used] for row in H]).T)
        if solve is None:
            return None

        def least_norm(b: Array) -> Array:
            d = system(np.concatenate([np.zeros(n), b[short[active]]]))[:n]
            d += projected(solve(b[is_long[active]] - H @ d[used]) @ H)
            return d

        return least_norm

    def _sparse(self, active: Mask) -> Solve:
        system, n = self._augmented(active), self.J.shape[1]
        return lambda b: system(np.concatenate([np.zeros(n), b]))[:n]

    def _augmented(self, active: Mask) -> Solve:
        # The upper triangle of [[δI, Jᵀ], [J, −δI]]: each row of J, and then its diagonal.
        n = self.J.shape[1]
        ends = np.cumsum(np.concatenate([np.ones(n, dtype=int), self._counts[active] + 1]))
        data, indices = np.empty(ends[-1]), np.empty(ends[-1], dtype=int)
        is_off, kept = np.ones(ends[-1], dtype=bool), active[self._owners]
        is_off[ends - 1] = False
        data[is_off], indices[is_off] = self.J.data[kept], self.J.indices[kept]
        places = np.arange(len(ends))
        data[ends - 1], indices[ends - 1] = np.where(places < n, _DAMPING, -_DAMPING), places
        upper = sp.csc_array((data, indices, np.append(0, ends)), shape=(len(ends),) * 2)
        solve: Solve = qdldl.Solver(upper, upper=True).solve
        return solve


def _damped_solver(A: Array, B: Array) -> Solve | None:
    """With AB + damping²·I, for a semidefinite AB. None if that is singular to rounding."""
    # NumPy and SciPy each have a BLAS, and the idle threads of one slow the other down.
    with one_blas_thread(), all_blas_threads(len(A)):
        S = A @ B
        S.flat[:: len(S) + 1] += _DAMPING**2
        factor, failed = lapack.dpotrf(S.T, overwrite_a=True)
    return None if failed else lambda b: lapack.dpotrs(factor, b)[0]
