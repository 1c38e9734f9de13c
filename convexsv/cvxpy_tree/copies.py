"""CVXPY copies a matrix each time that a model uses it. Large copies are given up again."""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import BLOCK, Matrix, read_only
from convexsv.cvxpy_tree.nodes import nodes_of

_PARTS = ("indptr", "indices", "data")  # of a sparse matrix


def drop_copies(problem: cp.Problem, data: Iterable[Any]) -> None:
    """Each constant that equals one of these matrices, or its transpose, gets it as its value.

    The matrices must not change while the problem is in use.
    """
    originals = [read_only(each) for M in data if _is_worth_sharing(M) for each in (M, M.T)]
    for node in nodes_of(problem) if originals else ():
        if type(node) is cp.Constant and node.ndim == 2:
            node._value = next((M for M in originals if _equal(node.value, M)), node.value)


def _is_worth_sharing(M: Any) -> bool:
    """Whether it is large, and can take the place of CVXPY's copy as it is stored."""
    is_sparse = isinstance(M, sp.csr_array | sp.csc_array)
    if not (is_sparse or type(M) is np.ndarray) or M.ndim != 2 or M.dtype != float:
        return False
    if M.size <= BLOCK:
        return False
    if not is_sparse:
        return bool(M.flags.forc)
    # CVXPY tidies a sparse matrix in place. That must be possible, and change nothing.
    is_writeable = all(getattr(M, part).flags.writeable for part in _PARTS)
    return bool(is_writeable and M.has_canonical_format and M.data.all())


def _equal(copy: Matrix, M: Matrix) -> bool:
    if copy.shape != M.shape or sp.issparse(copy) != sp.issparse(M):
        return False
    if not sp.issparse(M):
        return np.array_equal(copy[0], M[0]) and np.array_equal(copy, M)
    M = M.asformat(copy.format)
    return all(np.array_equal(getattr(copy, part), getattr(M, part)) for part in _PARTS)
