"""The array types, constants and small helpers that the whole package uses."""

import math
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.linalg import lapack

Array: TypeAlias = NDArray[np.floating[Any]]

# A dense array or a SciPy sparse array, which has no annotations of its own.
Matrix: TypeAlias = Any

# The arguments of a formulation, or a point of one of its problems, by name.
Named: TypeAlias = dict[str, Any]

Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

EPS = float(np.finfo(float).eps)

# The entries of a block that stays in the processor's cache.
BLOCK = 2**16


def dense(value: Matrix) -> Array:
    """As a float64 array, with no copy if it is one."""
    return np.asarray(value.toarray() if sp.issparse(value) else value, dtype=float)


def by_columns(M: Matrix) -> Matrix:
    """In CSC format. SciPy's own way from a small dense matrix takes twice as long."""
    if sp.issparse(M):
        return sp.csc_array(M)
    columns, rows = M.T.nonzero()
    starts = np.searchsorted(columns, np.arange(M.shape[1] + 1))
    return sp.csc_array((M[rows, columns], rows, starts), M.shape)


def numbered(shape: tuple[int, ...]) -> Indices:
    """The entries of an array, numbered in CVXPY's order: down its columns."""
    return np.arange(math.prod(shape)).reshape(shape, order="F")


def read_only(value: Any) -> Any:
    """A view of an array through which it cannot be changed. Anything else stays as it is."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def rows_at(X: Matrix, chosen: Any) -> Matrix:
    """X[chosen], for an array of row numbers. Plain indexing copies short rows slowly."""
    return X.take(chosen, axis=0) if type(X) is np.ndarray and X.flags.c_contiguous else X[chosen]


def row_squares(X: Matrix) -> Array:
    """‖xᵢ‖² for each row, with no copy of a dense X."""
    return np.asarray(X.power(2).sum(axis=1) if sp.issparse(X) else np.einsum("ij,ij->i", X, X))


def is_diagonal(P: Matrix) -> bool:
    count = P.count_nonzero() if sp.issparse(P) else np.count_nonzero(P)
    return bool(count == np.count_nonzero(P.diagonal()))


def pivoted_cholesky(S: Array, tol: float) -> tuple[Array, Indices]:
    """L with LLᵀ ≈ S, up to the first pivot under `tol`, and the rows that make it a triangle."""
    triangle, order, rank, _ = lapack.dpstrf(S, tol=tol, lower=True)
    L = np.empty((len(S), rank))
    L[order - 1] = np.tril(triangle[:, :rank])
    return L, order[:rank] - 1


def copied(arguments: Named) -> Named:
    """The arguments with their arrays copied, since a user's function may work in place."""

    def copy(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(copy, value))
        return value.copy() if isinstance(value, np.ndarray) or sp.issparse(value) else value

    return {name: copy(value) for name, value in arguments.items()}
