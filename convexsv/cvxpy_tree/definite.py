"""The matrix of a `quad_form`, judged and factored with its diagonal scaled to 1.

CVXPY's own test has an absolute tolerance, and its factor drops pivots under 2e-10 of the largest.
"""

from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np
import qdldl
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Matrix, dense, pivoted_cholesky
from convexsv.bands import sparse_if_banded
from convexsv.cvxpy_tree.atoms import DEFINITE_WRAPS, QuadForm, wraps
from convexsv.cvxpy_tree.nodes import holds_any, nodes_of
from convexsv.cvxpy_tree.rewriting import with_replaced
from convexsv.errors import NotConvexError

# The error of an entry, relative to the diagonal: in double precision, and if saved to six digits.
_ARITHMETIC, _SIX_DIGITS = 1e-13, 5e-6
# Past this order a sparse matrix stays sparse.
_DENSE_ORDER = 200


def with_definite_forms(problem: cp.Problem) -> cp.Problem:
    """Declare each matrix semidefinite that is so to its own precision, and refuse any other.

    Eigenvalues that have the wrong sign by more than full precision explains are set to zero.
    """
    return with_replaced(problem, _declared) if holds_any(problem, [QuadForm]) else problem


def with_doubtful_forms_settled(problem: cp.Problem) -> cp.Problem:
    """The same for those matrices alone that CVXPY finds indefinite, or takes for zero."""
    if not any(map(_is_doubtful, nodes_of(problem))):
        return problem
    return with_replaced(problem, lambda node: _declared(node) if _is_doubtful(node) else node)


def _is_doubtful(node: Any) -> bool:
    return type(node) is QuadForm and node.is_atom_convex() == node.is_atom_concave()


def _declared(node: Any) -> Any:
    if type(node) is not QuadForm or node.args[1].parameters() or node.args[1].is_complex():
        return node
    x, P = node.args
    if not np.isfinite(P.value.data if sp.issparse(P.value) else P.value).all():
        return node
    is_wrapped, diagonal = type(P) in DEFINITE_WRAPS, P.value.diagonal()
    sign = DEFINITE_WRAPS.get(type(P), 1 if diagonal.max() >= -diagonal.min() else -1)
    wrap = wraps.psd_wrap if sign == 1 else wraps.nsd_wrap
    unit, root = _with_unit_diagonal(sign * P.value)
    if _is_definite(unit, _ARITHMETIC * len(root)):
        return node.copy([x, wrap(P)]) if _is_doubtful(node) and diagonal.any() else node
    eigenvalues, V = np.linalg.eigh(dense(unit))
    is_short = is_wrapped or _has_few_digits(dense(P.value))
    error = _SIX_DIGITS if is_short else 1e3 * _ARITHMETIC
    if eigenvalues[0] < -error * np.sqrt(len(root)):
        raise NotConvexError(
            f"the matrix in {type(P).__name__ if is_wrapped else 'quad_form'} has the eigenvalue "
            f"{sign * eigenvalues[0]:.3g} once its diagonal is scaled to 1, which is more than "
            "rounding explains, so the problem is not convex"
        )
    L = root[:, None] * V * np.sqrt(np.maximum(eigenvalues, 0))
    mended = cp.Constant(sign * (L @ L.T))
    mended.as_written = P
    return node.copy([x, wrap(mended)])


def as_written(problem: cp.Problem) -> cp.Problem | None:
    """With the matrices whose eigenvalues were set to zero as they were. None if there are none."""
    if not any(hasattr(constant, "as_written") for constant in nodes_of(problem)):
        return None

    def restored(node: Any) -> Any:
        return getattr(node.args[0], "as_written", node) if type(node) in DEFINITE_WRAPS else node

    return with_replaced(problem, restored)


def _has_few_digits(P: Array) -> bool:
    """Whether it was held in single precision, or written with at most nine digits."""
    entries = P[np.triu_indices(len(P), 1)]
    entries = entries[entries != 0]
    entries = entries[:: len(entries) // 100 + 1]
    written = np.array([float(f"{entry:.9g}") for entry in entries])
    is_written = np.allclose(written, entries, rtol=8 * EPS, atol=0)
    return bool(is_written or np.all(entries.astype(np.float32) == entries))


def _with_unit_diagonal(P: Matrix) -> tuple[Matrix, Array]:
    """The symmetric part divided by root·rootᵀ, and root."""
    P = sparse_if_banded(P)
    diagonal = P.diagonal()
    largest = abs(diagonal).max() or 1.0
    # A row whose diagonal entry is not positive has no unit of its own, and must be all rounding.
    root = np.sqrt(np.where(diagonal > 0, diagonal, np.maximum(-diagonal, 1e-3 * largest)))
    if sp.issparse(P) and len(root) > _DENSE_ORDER:
        D = sp.diags_array(1 / root)
        return D @ (P + P.T) @ D / 2, root
    P = dense(P)
    return (P + P.T) / 2 / root / root[:, None], root


def _is_definite(unit: Matrix, shift: float) -> bool:
    with suppress(np.linalg.LinAlgError, RuntimeError):
        if sp.issparse(unit):
            return bool(_ldl(unit + shift * sp.eye_array(unit.shape[0]))[1].min() > 0)
        np.linalg.cholesky(unit + shift * np.eye(len(unit)))
        return True
    return False


def _ldl(S: Matrix) -> tuple[Matrix, Array]:
    """L and d with S = L·diag(d)·Lᵀ."""
    L, d, order = qdldl.Solver(sp.csc_array(S)).factors()
    return sp.csr_array(L + sp.eye_array(len(d)))[np.argsort(order)], d


def factor(P: Matrix) -> Matrix:
    """L with LLᵀ = P, each entry to the rounding of its own row and column. P is semidefinite."""
    unit, root = _with_unit_diagonal(P)
    if sp.issparse(unit):
        with suppress(RuntimeError):
            [used] = P.diagonal().nonzero()
            L, d = _ldl(sp.csr_array(unit)[used][:, used])
            if d.min() > np.sqrt(EPS):  # else only pivoting can tell the rank
                return sp.diags_array(root, format="csc")[:, used] @ L @ sp.diags_array(np.sqrt(d))
    return root[:, None] * pivoted_cholesky(dense(unit), 8 * EPS * np.sqrt(len(root)))[0]


def as_squares(form: cp.Expression) -> cp.Expression:
    """A `quad_form` as ±‖Lᵀa‖², at the matrix's current value."""
    (a, P), sign = form.args, 1 if form.is_atom_convex() else -1
    L = factor(sign * P.value)
    if L.shape[1] == 0:
        return cp.Constant(0.0)
    return sign * cp.sum_squares(L.T @ (a if a.ndim == 1 else cp.vec(a, order="F")))
