"""A compiled problem as arrays, and its exact rescaling by powers of two."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Indices, Matrix
from convexsv.cvxpy_tree.cones import Cones


@dataclass(frozen=True)
class Scaling:
    """Powers of two. In the new units x is x/columns, a row is row·rows, and f is f/objective.

    An exponential cone holds (r + s·ln k, s, k·t) if it holds (r, s, t), so t has its own unit.
    """

    columns: Array
    rows: Array
    objective: float
    sheared: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))  # the rows r

    @cached_property
    def shear(self) -> Matrix:
        """What is added to the scaled rows, as a map of them."""
        r, size = self.sheared, len(self.rows)
        return sp.csr_array((np.log(self.rows[r + 2] / self.rows[r + 1]), (r, r + 1)), (size, size))

    def applied(self, x: Array, z: Array) -> tuple[Array, Array]:
        z = z / self.rows / self.objective
        return x / self.columns, z - z @ self.shear

    def undone(self, x: Array, z: Array) -> tuple[Array, Array]:
        return x * self.columns, (z + z @ self.shear) * self.rows * self.objective


@dataclass(frozen=True)
class StandardForm:
    """Minimise ½xᵀPx + cᵀx subject to Ax + b ∈ K.

    The dual maximises −½xᵀPx − bᵀz subject to Px + c = Aᵀz and z ∈ K*.
    """

    P: Matrix
    c: Array
    A: Matrix
    b: Array
    cones: Cones

    @classmethod
    def of(cls, P: Matrix, c: Array, A: Matrix, b: Array, cones: Cones) -> Self:
        """CVXPY writes ‖x‖² ≤ t with rows 1 + t and 1 − t. Rotated, 1 and t scale separately."""
        P, A = sp.csr_array(P), sp.csr_array(A)
        P.eliminate_zeros()
        A.eliminate_zeros()
        # Two rows can get shorter only if most of their terms cancel.
        counts, heads = _counts(A, b), cones.heads
        upper, lower = counts[heads], counts[heads + 1]
        if not len(heads := heads[np.minimum(upper, lower) > abs(upper - lower)]):
            return cls(P, c, A, b, cones)
        first, second = A[heads], A[heads + 1]
        p, q = b[heads], b[heads + 1]
        before = counts[heads] + counts[heads + 1]
        heads = heads[_counts(first + second, p + q) + _counts(first - second, p - q) < before]
        return cls(P, c, rotated(A, heads), rotated(b, heads), replace(cones, rotated=heads))

    @cached_property
    def magnitudes(self) -> Matrix:
        return abs(self.A)

    def scaled(self, scaling: Scaling | None) -> Self:
        if scaling is None:
            return self
        columns, rows = scaling.columns, scaling.rows
        A, b = rescaled(self.A, rows, columns), self.b * rows
        if len(scaling.sheared):
            A, b = A + scaling.shear @ A, b + scaling.shear @ b
        return replace(
            self,
            P=rescaled(self.P, columns / scaling.objective, columns),
            c=self.c * columns / scaling.objective,
            A=A,
            b=b,
        )

    def primal_value(self, x: Array) -> float:
        return float(x @ (self.P @ x) / 2 + self.c @ x)

    def dual_value(self, x: Array, z: Array) -> float:
        return float(-x @ (self.P @ x) / 2 - self.b @ z)


def _counts(rows: Matrix, constants: Array) -> Indices:
    """Of the nonzero terms in each row."""
    return np.asarray(np.diff(rows.indptr) + (constants != 0))


def rescaled(M: Matrix, rows: Array, columns: Array) -> Matrix:
    """diag(rows)·M·diag(columns), for M by rows."""
    data = M.data * np.repeat(rows, np.diff(M.indptr)) * columns[M.indices]
    # SciPy sorts indices in place, even in `abs`, which would scramble a matrix that shared them.
    return sp.csr_array((data, M.indices.copy(), M.indptr.copy()), shape=M.shape)


def rotated(rows: Matrix, heads: Indices) -> Matrix:
    """Each of these rows and the next, (r, s), as (r + s, r − s)/√2. It is its own inverse."""
    if not len(heads):
        return rows
    diagonal, beside = np.ones(rows.shape[0]), np.zeros(rows.shape[0] - 1)
    diagonal[heads + 1], beside[heads] = -1.0, 1.0
    sums = sp.diags_array([beside, diagonal, beside], offsets=[-1, 0, 1], format="csr") @ rows
    factors = np.ones(len(diagonal))
    factors[heads] = factors[heads + 1] = np.sqrt(0.5)
    return rescaled(sums, factors, np.ones(rows.shape[1])) if sp.issparse(rows) else sums * factors
