"""One walk that reads a CVXPY expression as affine in its variables and nonlinear atoms."""

from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import Matrix, dense, numbered
from convexsv.cvxpy_tree.atoms import (
    BROADCASTING,
    IDENTITIES,
    INDEXING,
    POWERS,
    STACKING,
    AddExpression,
    DivExpression,
    MulExpression,
    NegExpression,
    Promote,
    QuadForm,
    Sum,
)
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.solving.structured.recognition.affine import (
    MAX_NEW_ENTRIES,
    Affine,
    Entries,
    Pick,
    Unrecognised,
    require,
)

# Classes are matched exactly: a subclass may mean anything.
NONLINEAR = (cp.quad_over_lin, QuadForm, cp.log_det, *POWERS)
REARRANGED = (cp.reshape, cp.transpose, *INDEXING, *BROADCASTING)


def value_of(expr: cp.Expression) -> Matrix:
    """The real value of a constant expression, with no more copies than it needs."""
    if type(expr) is cp.Constant and type(expr.value) is np.ndarray and expr.value.dtype == float:
        return expr.value
    leaves = [*expr.constants(), *expr.parameters()]
    require(
        not expr.variables()
        and all(leaf.value is not None and not np.iscomplexobj(leaf.value) for leaf in leaves)
    )
    return Point().matrix(expr)


def entries_of(expr: cp.Expression, shape: tuple[int, ...]) -> Entries:
    """A constant expression broadcast to the shape and flattened; a number if it is one."""
    value = dense(value_of(expr.args[0] if type(expr) is Promote else expr))
    if value.size == 1 or not any(value.strides):
        return float(value.flat[0])
    return np.broadcast_to(value, shape).ravel(order="F")


class Walk:
    def __init__(self) -> None:
        # Each expression is kept, so that no other can take its id.
        self._seen: dict[int, tuple[cp.Expression, Affine]] = {}

    def affine(self, expr: cp.Expression) -> Affine:
        """The expression, which must be affine in its variables alone."""
        found = self.read(expr)
        require(all(type(leaf) is cp.Variable for leaf in found.leaves()))
        return found

    def read(self, expr: cp.Expression) -> Affine:
        if id(expr) not in self._seen:
            require(expr.size > 0)
            self._seen[id(expr)] = expr, self._read(expr)
        return self._seen[id(expr)][1]

    def _read(self, expr: Any) -> Affine:
        kind, args = type(expr), expr.args
        if expr.is_constant():
            return Affine(expr.size, entries_of(expr, expr.shape))
        if kind is cp.Variable or kind in NONLINEAR:
            return Affine(expr.size, picks=(Pick(expr),))
        if kind in IDENTITIES:
            return self.read(args[0])
        if kind is NegExpression:
            return self.read(args[0]).scaled(-1.0)
        if kind is AddExpression:
            return Affine.total(expr.size, [self._broadcast(arg, expr.shape) for arg in args])
        if kind is cp.multiply:
            factor, other = args if args[0].is_constant() else args[::-1]
            require(factor.is_constant())
            return self._broadcast(other, expr.shape).scaled(entries_of(factor, expr.shape))
        if kind is DivExpression:
            require(args[1].is_constant())
            divisor = entries_of(args[1], expr.shape)
            require(np.all(divisor))
            return self._broadcast(args[0], expr.shape).scaled(1 / divisor)
        if kind is MulExpression:
            return self._matrix_product(*args)
        if kind is Sum:
            require(expr.size in (1, args[0].size))
            summed = self.read(args[0])
            return summed if summed.size == expr.size else summed.after(np.ones((1, summed.size)))
        if kind in REARRANGED:
            return self._rearranged(expr)
        if kind in STACKING:
            return self._stacked(expr)
        raise Unrecognised

    def _broadcast(self, expr: cp.Expression, shape: tuple[int, ...]) -> Affine:
        if expr.shape == shape:
            return self.read(expr)
        chosen = np.broadcast_to(numbered(expr.shape), shape)
        return self.read(expr).selected(chosen.ravel(order="F"))

    def _matrix_product(self, left: cp.Expression, right: cp.Expression) -> Affine:
        """A constant matrix or vector times one column, or one row times such a constant."""
        require(left.ndim in (1, 2) and right.ndim in (1, 2))
        if left.is_constant():
            matrix, vector = value_of(left), right
        else:
            require(right.is_constant())
            matrix, vector = value_of(right).T, left
        if matrix.ndim == 1:
            matrix = matrix.reshape(1, -1)
        if matrix.shape[1] == vector.size:
            return self.read(vector).after(matrix)
        # CVXPY broadcasts a column or a row by an outer product.
        require(left.shape[-1] == 1 and matrix.shape[0] * vector.size <= MAX_NEW_ENTRIES)
        rows, columns = np.indices((left.size, right.size)).reshape(2, -1, order="F")
        chosen, factors = (rows, columns) if vector is left else (columns, rows)
        return self.read(vector).selected(chosen).scaled(dense(matrix)[factors, 0])

    def _rearranged(self, expr: Any) -> Affine:
        """The atom itself says where each entry goes, when it is run on the entries' numbers."""
        (arg,) = expr.args
        chosen = np.asarray(expr.numeric([numbered(arg.shape)]), dtype=np.intp)
        return self.read(arg).selected(chosen.ravel(order="F"))

    def _stacked(self, expr: Any) -> Affine:
        require(expr.size * len(expr.args) <= MAX_NEW_ENTRIES)
        owners = expr.numeric([np.full(arg.shape, k) for k, arg in enumerate(expr.args)])
        numbers = expr.numeric([numbered(arg.shape) for arg in expr.args])
        owners, numbers = np.ravel(owners, order="F"), np.ravel(numbers, order="F").astype(np.intp)
        terms = [
            self.read(arg).selected(np.where(owners == k, numbers, 0)).scaled(1.0 * (owners == k))
            for k, arg in enumerate(expr.args)
        ]
        return Affine.total(expr.size, terms)
