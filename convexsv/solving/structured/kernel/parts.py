"""The dual of the rows that share one vector w of the feature space, as a kernel box QP.

With the samples as the rows of Φ, row j is sⱼBⱼΦw + Uⱼu + hⱼ, and the objective is ½c‖w‖² + oᵀΦw
plus a separable quadratic in the scalars u. Stationarity gives w = Φᵀ(Bᵀx − o/c), where the QP's
entries are xⱼ = −aⱼsⱼ/c. A scalar with a square adds a column to Z, and one without an equality.
"""

from functools import cached_property

import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.solving.structured.kernel.combinations import Several
from convexsv.solving.structured.kernel.contradictions import has_ray
from convexsv.solving.structured.kernel.primal import Primal
from convexsv.solving.structured.kernel.problem import Certified, KernelQP
from convexsv.solving.structured.kernel.smo import LOOSE
from convexsv.solving.structured.kernel.vectors import Vector
from convexsv.solving.structured.linalg import least_squares, pseudo_solve
from convexsv.solving.structured.polytope import Polytope
from convexsv.solving.structured.recognition.affine import require


class Part:
    """Each takes c·(its QP's optimum + `constant`) off the primal's constant."""

    def __init__(self, primal: Primal, vector: Vector, rows: Indices, scalars: Indices) -> None:
        self.vector, self.rows, self.scalars = vector, rows, scalars
        U, p, e = primal.M[rows][:, scalars], primal.p[scalars], primal.P[scalars]
        self.is_free = is_free = e == 0
        c = self._curvature(primal, U, p)
        shares = vector.shares[rows]
        self.c, self.kappa = c, -c / np.where(shares, shares, abs(shares).max() or 1.0)
        kappa, U = self.kappa, U * (self.kappa / c)[:, None]
        self.B = vector.B.at(rows)  # with its long rows, which the QP holds apart
        B, long = self.B.split()
        q, Z, self.constant = kappa * primal.h[rows] / c, None, 0.0
        if not is_free.all():
            self.root = np.sqrt(c / e[~is_free])
            Z, self.z = U[:, ~is_free] * self.root, p[~is_free] * self.root / c
            q, self.constant = q - Z @ self.z, float(self.z @ self.z / 2)
        d = primal.softness[rows] * kappa**2 / c
        ends = primal.lower[rows] / kappa + 0.0, primal.upper[rows] / kappa + 0.0
        A, b = U[:, is_free], -p[is_free] / c
        self.to_scalars: Array = np.eye(len(b))
        group, self.is_consistent = None, True
        if grouped := _groups(A):
            group, T = grouped
            self.to_scalars = pseudo_solve(T @ T.T, T)
            A, sums = 1.0 * (group[:, None] == np.arange(len(T))), self.to_scalars @ b
            self.is_consistent = bool((abs(sums @ T - b) <= 1e-13 * abs(b).max(initial=0.0)).all())
            b = sums
        feasible = Polytope(np.minimum(*ends), np.maximum(*ends), A, b)
        offsets = None if vector.offsets is None else -vector.offsets / c
        self.qp = KernelQP(B, offsets, Z, d if d.any() else None, q, feasible, group, long)

    def _curvature(self, primal: Primal, U: Array, p: Array) -> float:
        """c. A scalar takes in the ‖w‖² of the rows, as ρ = r² − ‖centre‖² does."""
        columns = self.vector.columns
        P, self.shift = primal.P[columns], np.zeros(len(p))
        for loads, curvature in zip(primal.squares[self.rows].T, primal.curvatures, strict=True):
            if loads.any():
                own, free = curvature[columns], U[:, self.is_free]
                require(np.count_nonzero(curvature) == len(own) and np.ptp(own) == 0 and free.size)
                shift = least_squares(free, loads)
                require(abs(free @ shift - loads).max() <= 1e-13 * abs(loads).max())
                self.shift[self.is_free] += shift * own[0] / 2
        require(P.max() - P.min() <= 1e-15 * P.max() and (c := P[0] - 2 * p @ self.shift) > 0)
        return float(c)

    @cached_property
    def has_no_optimum(self) -> bool:
        """As far as that shows without the kernel."""
        if not self.is_consistent or self.qp.feasible.is_plainly_empty():
            return True
        return isinstance(self.B, Several) and has_ray(self.qp, self.B)

    def values(self, found: Certified) -> Array:
        """Of the scalars."""
        u = np.empty(len(self.scalars))
        u[self.is_free] = -found.nu @ self.to_scalars
        if self.qp.Z is not None:
            u[~self.is_free] = -(found.x @ self.qp.Z + self.z) * self.root
        return np.asarray(u - self.shift * (found.c @ found.Kc))


def _groups(A: Array) -> tuple[Indices, Array] | None:
    """The group of each row, and independent rows T, if each row of A is zero or one of T."""
    patterns: list[Array] = []
    group, left = np.full(len(A), LOOSE), np.asarray(A.any(axis=1))
    while left.any():
        if len(patterns) == A.shape[1]:
            return None
        patterns.append(pattern := A[left.argmax()])
        is_same = (abs(A - pattern) <= 1e-14 * abs(pattern)).all(axis=1)
        group[is_same], left = len(patterns) - 1, left & ~is_same
    T = np.reshape(patterns, (len(patterns), A.shape[1]))
    return (
        (group, T)
        if len(T) < 2 or np.linalg.matrix_rank(T, 1e-9 * abs(T).max()) == len(T)
        else None
    )
