"""A matrix expression as Σ aᵢzᵢzᵢᵀ plus a small affine rest. The sum is never evaluated."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Matrix, dense, is_diagonal
from convexsv.cvxpy_tree.atoms import (
    IDENTITIES,
    AddExpression,
    DivExpression,
    MulExpression,
    NegExpression,
    diag_vec,
)
from convexsv.errors import TooLargeError
from convexsv.model.units import row_blocks
from convexsv.solving.structured.recognition.affine import Affine, require, spread
from convexsv.solving.structured.recognition.tree import Walk, entries_of, value_of
from convexsv.solving.structured.rows import Rows

MAX_DIMENSION = 500


@dataclass(frozen=True)
class Moments:
    """The symmetric part of an expression: Σ weightsᵢ·zᵢzᵢᵀ + rest."""

    Z: Rows
    weights: cp.Variable
    rest: Affine

    @classmethod
    def read(cls, expr: cp.Expression, walk: Walk) -> "Moments":
        require(expr.ndim == 2)
        terms = _terms(expr, 1.0)
        products = {id(term): term for term, _ in terms if _is_product(term)}
        require(len(products) == 1)
        (product,) = products.values()
        left, diagonal, right = _three_factors(product)
        if (N := expr.shape[0]) > MAX_DIMENSION:
            raise TooLargeError(
                f"the log-determinant is of a {N:,} × {N:,} matrix, and the limit is "
                f"{MAX_DIMENSION}; use fewer features"
            )

        a = walk.affine(diagonal).scaled(sum(factor for term, factor in terms if term is product))
        require(len(a.picks) == 1 and not a.products and not np.any(a.constant))
        (pick,) = a.picks
        require(pick.index is None and np.all(pick.weight >= 0))
        Z = value_of(right)
        require(_are_equal(value_of(left).T, Z))
        scale = None if np.all(pick.weight == 1) else spread(np.sqrt(pick.weight), a.size)
        others = [walk.affine(term).scaled(factor) for term, factor in terms if term is not product]
        rows = Rows(sp.csr_array(Z) if sp.issparse(Z) else Z, scale)
        return cls(rows, pick.leaf, Affine.total(expr.size, others))

    def root_of_constant(self) -> Array:
        """B with BᵀB equal to the constant part, which must be symmetric and semidefinite."""
        N = self.Z.width
        M0 = spread(self.rest.constant, N * N).reshape(N, N)
        diagonal = np.diag(M0)
        require(np.isfinite(M0).all() and np.all(diagonal >= 0))
        root = np.sqrt(diagonal)
        if is_diagonal(M0):
            return np.diag(root)[diagonal > 0]
        # Only a clearly definite block has a root that is exact enough for a logarithm.
        used = diagonal > 0
        require(not M0[~used].any() and not M0[:, ~used].any())
        block = M0[np.ix_(used, used)] / root[used] / root[used, None]
        require(np.abs(block - block.T).max() <= 8 * EPS and np.linalg.eigvalsh(block)[0] > 1e-5)
        B = np.zeros((len(block), N))
        B[:, used] = np.linalg.cholesky(block).T * root[used]
        return B


def _terms(expr: Any, factor: float) -> list[tuple[Any, float]]:
    """The expression as a sum of terms, each with a number as its factor."""
    kind, args = type(expr), expr.args
    if expr.is_constant():
        return [(expr, factor)]
    if kind is AddExpression:
        require(all(arg.shape == expr.shape for arg in args))
        return [term for arg in args for term in _terms(arg, factor)]
    if kind is NegExpression:
        return _terms(args[0], -factor)
    if kind in IDENTITIES:
        return _terms(args[0], factor)
    if kind is cp.transpose and expr.axes is None:
        # Transposing changes nothing that is accepted: each kind of term is symmetric.
        return _terms(args[0], factor)
    if kind in (cp.multiply, DivExpression):
        other, number = args if args[1].is_constant() or kind is DivExpression else args[::-1]
        require(number.is_constant() and other.shape == expr.shape)
        value = entries_of(number, expr.shape)
        require(np.ndim(value) == 0 and value != 0)
        return _terms(other, factor * value if kind is cp.multiply else factor / value)
    return [(expr, factor)]


def _is_product(expr: Any) -> bool:
    return type(expr) is MulExpression and not expr.is_constant()


def _three_factors(product: Any) -> tuple[Any, Any, Any]:
    """L, a and R of a product that equals L·diag(a)·R, with L and R constant."""
    left, right = product.args
    inner = right if left.is_constant() else left
    if type(inner) is MulExpression:
        factors = [left, *right.args] if inner is right else [*left.args, right]
        require(type(factors[1]) is diag_vec and factors[1].k == 0)
        factors[1] = factors[1].args[0]
    else:
        require(type(inner) is cp.multiply)
        data, repeated = inner.args if inner.args[0].is_constant() else inner.args[::-1]
        require(data.shape == inner.shape and inner.ndim == 2)
        if inner is right:
            factors = [left, _repeated_vector(repeated, (inner.shape[0], 1)), data]
        else:
            factors = [data, _repeated_vector(repeated, (1, inner.shape[1])), right]
    require(all(side.is_constant() and side.ndim == 2 for side in factors[::2]))
    return factors[0], factors[1], factors[2]


def _repeated_vector(expr: Any, shape: tuple[int, int]) -> Any:
    """The column or row of this shape that the expression repeats."""
    if type(expr) is MulExpression and expr.shape != shape:
        vector, ones = expr.args if expr.args[1].is_constant() else expr.args[::-1]
        require(expr.args[0].shape[-1] == 1 and ones.is_constant())
        require(np.all(dense(value_of(ones)) == 1))
    else:
        vector = expr.args[0] if type(expr) is cp.broadcast_to else expr
    require((1,) * (2 - vector.ndim) + vector.shape == shape)
    return vector


def _are_equal(first: Matrix, second: Matrix) -> bool:
    if first.shape != second.shape:
        return False
    if sp.issparse(first) or sp.issparse(second):
        return bool((sp.csr_array(first) != sp.csr_array(second)).nnz == 0)
    if first.__array_interface__ == second.__array_interface__:  # one array, seen twice
        return True
    return all(np.array_equal(first[block], second[block]) for block in row_blocks(first))
