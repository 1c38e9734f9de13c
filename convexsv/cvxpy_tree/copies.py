"""CVXPY copies a matrix each time that a model uses it. Large copies are given up again."""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import BLOCK, Matrix, read_only
from convexsv.cvxpy_tree.nodes import nodes_of


def drop_copies(problem: cp.Problem, data: Iterable[Any]) -> None:
    """Each constant that equals one of these matrices, or its transpose, gets it as its value.

    The matrices must not change while the problem is in use.
    """
    originals = [read_only(each) for M in data if _is_large(M) for each in (M, M.T)]
    for node in nodes_of(problem) if originals else ():
        if type(node) is cp.Constant and _is_large(node.value):
            node._value = next((M for M in originals if _equal(node.value, M)), node.value)


def _is_large(M: Any) -> bool:
    """And stored in a way that is as quick to multiply as CVXPY's copy."""
    is_plain = isinstance(M, sp.csr_array | sp.csc_array) or (
        type(M) is np.ndarray and M.flags.forc
    )
    return is_plain and M.ndim == 2 and M.size > BLOCK and M.dtype == float


def _equal(copy: Matrix, M: Matrix) -> bool:
    if copy.shape != M.shape or sp.issparse(copy) != sp.issparse(M):
        return False
    if not sp.issparse(M):
        return np.array_equal(copy[0], M[0]) and np.array_equal(copy, M)
    M, parts = M.asformat(copy.format), ("indptr", "indices", "data")
    return all(np.array_equal(getattr(copy, part), getattr(M, part)) for part in parts)
