"""Large matrices that a sparse factorisation handles with little fill-in.

Differences, convolutions and the edges of a mesh are such, and so is a diagonal beside a few dense
columns. They are told by their nonzeros, however they are stored and ordered.
"""

import math

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Matrix

# A band is at most this share of the smaller side. A dense factorisation is quicker past that.
_WIDEST = 0.1
# What a nonzero costs a conic solver, in units of a dense method's cost over the order cubed.
_COST_OF_NONZERO = 3000


def sparse_if_banded(M: Matrix) -> Matrix:
    S = _if_sparse(M) if isinstance(M, np.ndarray) else None
    return M if S is None or band_width(S) is None else S


def band_width(M: Matrix) -> float | None:
    """About the entries in a row of a sparse factor. None if a dense one would do as well."""
    if (S := _if_sparse(M)) is None:
        return None
    S = sp.csr_array(S.T) if S.shape[0] < S.shape[1] else S
    order, long = S.shape[1], 10 * math.sqrt(sum(S.shape))
    # Long rows and columns come last in an ordering, where each adds one to the width.
    is_long_column = np.bincount(S.indices, minlength=order) > long
    S = S[:, ~is_long_column]
    counts = np.diff(S.indptr)
    links = S[(counts > 1) & (counts <= long)]
    width = is_long_column.sum() + np.sum(counts > long) + min(_mean_span(links), links.shape[0])
    return float(width) if width < _WIDEST * order else None


def nonzeros(M: Matrix) -> int:
    """An array that a few of its rows show to be mostly full counts as full, to spare a pass."""
    if sp.issparse(M):
        return int(M.nnz)
    some = M[:: len(M) // 32 + 1]
    return int(M.size if np.count_nonzero(some) > some.size / 2 else np.count_nonzero(M != 0))


def _if_sparse(M: Matrix) -> Matrix | None:
    if M.ndim != 2 or min(M.shape) <= 100:
        return None
    most = min(_WIDEST * math.prod(M.shape), min(M.shape) ** 3 / _COST_OF_NONZERO)
    if nonzeros(M) > most:
        return None
    if sp.issparse(M):
        return sp.csr_array(M)
    rows, columns = np.divmod(np.flatnonzero(M != 0), M.shape[1])  # quicker than SciPy's way
    return sp.csr_array((M[rows, columns], (rows, columns)), M.shape)


def _mean_span(S: Matrix) -> float:
    """From a row's first entry to its last, once the columns are in Cuthill and McKee's order."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if not (m := S.shape[0]):
        return 0.0
    nodes = reverse_cuthill_mckee(sp.block_array([[None, S], [S.T, None]], format="csr"), True)
    places, starts = np.argsort(nodes[nodes >= m])[S.indices], S.indptr[:-1]
    return float(np.mean(np.maximum.reduceat(places, starts) - np.minimum.reduceat(places, starts)))
