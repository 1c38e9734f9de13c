"""The quadratic atoms of a block as ½‖Zᵀx − v‖² + ½Σ dᵢxᵢ² − qᵀx + constant."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Matrix, dense, is_diagonal, pivoted_cholesky
from convexsv.bands import band_width
from convexsv.cvxpy_tree.atoms import PNORMS, POWERS, QuadForm
from convexsv.errors import TooLargeError
from convexsv.solving.structured.recognition.affine import Affine, Entries, Layout, require, spread
from convexsv.solving.structured.recognition.tree import Walk, value_of
from convexsv.solving.structured.rows import DENSE_ENOUGH, Rows

# Each Newton step may factor a dense matrix whose order is the smaller side of Z.
MAX_ORDER = 5000


class Squares:
    def __init__(self, layout: Layout, q: Array, walk: Walk) -> None:
        self.layout, self.q, self.walk = layout, q, walk
        self.constant = 0.0
        self.d: Array | None = None
        self.blur: Array | None = None
        self.terms: list[Affine] = []  # each adds half its squared norm
        self._forms: list[tuple[Affine, Matrix, float]] = []  # dear to factor, so left to the last

    def add(self, atom: Any, weights: Array) -> None:
        """Add Σ weightⱼ·atomⱼ."""
        arg = atom.args[0]
        if type(atom) is QuadForm:
            require(atom.args[1].is_constant())
            self._add_form(self.walk.affine(arg), value_of(atom.args[1]), weights.item())
            return
        if type(atom) is cp.quad_over_lin:
            require(atom.size == 1 and atom.args[1].is_constant())
            divisor = dense(value_of(atom.args[1])).item()
            require(divisor > 0)
            weights = weights / divisor
        else:
            require(type(atom) in POWERS and atom.p_used == 2)
            if type(arg) in PNORMS:
                require(arg.p == 2 and arg.size == 1)
                arg = arg.args[0]
        self._add_squares(self.walk.affine(arg), weights if np.ptp(weights) else weights[0])

    def _add_squares(self, expr: Affine, weights: Entries) -> None:
        require(np.all(weights >= 0))
        if expr.products or len(expr.picks) > 1:
            self.terms.append(expr.scaled(np.sqrt(2 * weights)))
            return
        (pick,) = expr.picks
        if self.d is None:
            self.d = np.zeros(self.layout.size)
        self.layout.add(self.d, pick, 2 * weights * pick.weight**2)
        self.layout.add(self.q, pick, -2 * weights * pick.weight * expr.constant)
        self.constant += spread(weights * expr.constant**2, expr.size).sum()

    def _add_form(self, expr: Affine, P: Matrix, weight: float) -> None:
        """weight·exprᵀP·expr, for a P that is diagonal or that pivoted Cholesky reproduces."""
        diagonal = weight * P.diagonal()
        require(np.all(diagonal >= 0))
        if is_diagonal(P):
            self._add_squares(expr, diagonal)
            return
        require(not np.any(expr.constant))
        self._forms.append((expr, P, weight))

    def _factor(self, expr: Affine, P: Matrix, weight: float) -> None:
        diagonal = weight * P.diagonal()
        require(expr.size <= MAX_ORDER or not sp.issparse(P))
        if expr.size > MAX_ORDER:
            raise TooLargeError(
                f"quad_form has a matrix of order {expr.size:,}, and the limit is {MAX_ORDER:,}; "
                "write a Gram matrix XXᵀ as sum_squares(X.T @ alpha)"
            )
        root = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        unit = weight * dense(P) / root / root[:, None]
        factor = pivoted_cholesky(unit, 64 * EPS)[0]
        error = float(np.linalg.norm(unit - factor @ factor.T))
        require(error <= 1e-13 * expr.size)
        self.terms.append(expr.after(np.sqrt(2) * factor.T * root))
        if self.blur is None:
            self.blur = np.zeros(self.layout.size)
        if expr.products:  # ‖Mx‖² ≤ ‖M‖²‖x‖², by the Frobenius norm
            self.blur += error * np.sum(self.layout.coefficients(expr) ** 2 @ diagonal)
            return
        for pick in expr.picks:
            self.layout.add(self.blur, pick, error * len(expr.picks) * diagonal * pick.weight**2)

    def all_terms(self) -> list[Affine]:
        """With the quadratic forms, which are factored now."""
        while self._forms:
            self._factor(*self._forms.pop(0))
        return self.terms

    def low_rank(self) -> tuple[Rows, Array]:
        """Z and v. Z shares the user's matrix if that is the only one."""
        size, width = self.layout.size, sum(term.size for term in self.all_terms())
        # Dense data are no smaller than that matrix.
        if min(size, width) ** 2 > max(MAX_ORDER**2, sum(map(_stored_entries, self.terms))):
            matrices = (product.matrix for term in self.terms for product in term.products)
            require(any(band_width(M) is None for M in matrices))  # else it is easy for Clarabel
            raise TooLargeError(
                f"the dual has {size:,} variables and {width:,} features, and the limit on the "
                f"smaller of the two is {MAX_ORDER:,}; use fewer features or fewer samples"
            )
        v = -np.concatenate([[], *(spread(term.constant, term.size) for term in self.terms)])
        require(np.isfinite(v).all())
        if len(self.terms) == 1 and (shared := self._shared(self.terms[0])) is not None:
            return shared, v
        if sum(map(_stored_entries, self.terms)) < 4 * DENSE_ENOUGH * size * width:
            blocks = [self.layout.sparse_coefficients(term) for term in self.terms]
            return Rows(blocks[0] if len(blocks) == 1 else sp.hstack(blocks, format="csr")), v
        blocks = [self.layout.coefficients(term) for term in self.terms]
        return Rows(blocks[0] if len(blocks) == 1 else np.hstack([np.zeros((size, 0)), *blocks])), v

    def _shared(self, term: Affine) -> Rows | None:
        """Z as scaled rows of one matrix, if each variable weights at most one of them."""
        if term.picks or any(p.matrix is not term.products[0].matrix for p in term.products):
            return None
        data, size = term.products[0].matrix.T, self.layout.size
        data = sp.csr_array(data) if sp.issparse(data) else data
        picks = [product.pick for product in term.products]
        if len(picks) == 1 and picks[0].index is None and len(picks[0].positions()) == size:
            return Rows(data, spread(picks[0].weight, size))
        scale, index, uses = np.zeros(size), np.zeros(size, dtype=np.intp), np.zeros(size)
        for pick in picks:
            weight = spread(pick.weight, data.shape[0])
            used = np.flatnonzero(weight)
            where = self.layout.positions(pick)[used]
            scale[where], index[where] = weight[used], used
            uses += np.bincount(where, minlength=size)
        return Rows(data, scale, index) if uses.max() <= 1 else None


def _stored_entries(term: Affine) -> int:
    return term.size * len(term.picks) + sum(int(p.matrix.size) for p in term.products)
