"""Clarabel reads arrays entry by entry, and from memory views in half the time."""

from types import SimpleNamespace
from typing import Any

import clarabel  # type: ignore[import-untyped]
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Matrix


def clarabel_solver(
    P: Matrix, c: Array, A: Matrix, b: Array, cones: list[Any], settings: Any
) -> Any:
    """For min ½xᵀPx + cᵀx with b − Ax in the cones. P holds only its upper triangle."""
    return clarabel.DefaultSolver(_columns(P), _view(c), _columns(A), _view(b), cones, settings)


def clarabel_answer(
    P: Matrix, c: Array, A: Matrix, b: Array, cones: list[Any], settings: Any
) -> Any:
    """The solution of `clarabel_solver`, or None if it breaks down."""
    try:
        return clarabel_solver(P, c, A, b, cones, settings).solve()
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException:  # a panic in Clarabel is not an Exception
        return None


def _columns(M: Matrix) -> SimpleNamespace:
    M = M if M.format == "csc" else sp.csc_array(M)
    if not M.has_canonical_format:
        (M := M.copy()).sum_duplicates()
    parts = {name: _view(getattr(M, name)) for name in ("data", "indices", "indptr")}
    return SimpleNamespace(**parts, shape=M.shape, has_canonical_format=True)


def _view(entries: Array) -> memoryview:
    return np.ascontiguousarray(entries).data
