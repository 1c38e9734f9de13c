"""Small dense linear algebra. LAPACK is called directly: SciPy's checks cost more than the work."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from convexsv.arrays import Array, Indices

Inverse: TypeAlias = Callable[[Array], Array]


def inverse(S: Array, diagonal: Array | float = 0.0) -> Inverse:
    """b ↦ (S + diag)⁻¹b, overwriting S. If it is singular to rounding, the diagonal is raised."""
    if not len(S):
        return lambda b: b
    S = np.ascontiguousarray(S)
    entries = S.ravel()[:: len(S) + 1]  # a view of the diagonal
    entries += diagonal
    for raised_by in (1e-14, 1e-11, 1e-8, 0.0):
        factor, failed = lapack.dpotrf(S.T, lower=True, clean=False)
        if not failed:
            return lambda b: lapack.dpotrs(factor, b, lower=True)[0]
        entries *= 1 + raised_by
    raise np.linalg.LinAlgError("the Newton system is not positive definite")


def least_squares(A: Array, b: Array) -> Array:
    """A minimiser of ‖Ax − b‖ for a tall A of few columns, by the normal equations."""
    return pseudo_solve(A.T @ A, A.T @ b)


def pseudo_solve(S: Array, b: Array) -> Array:
    """S⁺b for a small semidefinite S. Most problems have one equality, and so one entry here."""
    if S.size == 1 and S.item() > 0:
        return np.asarray(b / S.item())
    return np.asarray(np.linalg.pinv(S, hermitian=True) @ b)


def rms(x: Array) -> float:
    """The root mean square of a vector."""
    return float(np.sqrt(x.dot(x) / max(len(x), 1)))


def smallest(scores: Array, count: int) -> Indices:
    """Where the `count` smallest scores are, in order of position."""
    if count >= len(scores):
        return np.arange(len(scores))
    return np.sort(np.argpartition(scores, count)[:count])


def sample(m: int, count: int) -> Indices:
    """One row from each of `count` equal runs of m rows: sorted or periodic data do no harm."""
    if count >= m:
        return np.arange(m)
    edges = np.arange(count + 1) * m // count
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
