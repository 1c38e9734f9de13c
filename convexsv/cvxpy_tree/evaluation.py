"""The value of an expression, at its variables' own values or at a point that is kept apart."""

from collections import defaultdict
from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Matrix, dense, row_squares
from convexsv.cvxpy_tree.atoms import (
    SELF_EVALUATING,
    AddExpression,
    AffAtom,
    MulExpression,
    NegExpression,
    Promote,
    QuadForm,
    Sum,
)
from convexsv.cvxpy_tree.nodes import children_first, has_symmetric_values

_TAKE_SPARSE = (MulExpression, AddExpression, NegExpression, Sum, QuadForm)


def current_value(variable: cp.Variable) -> Array | None:
    value = variable.value_sparse if variable.attributes["sparsity"] else variable.value
    return None if value is None else dense(value)


def value_or_nan(expression: cp.Expression) -> Array:
    """The expression at its variables' own values.

    `value` itself would refuse the eigenvalues of a matrix that is asymmetric by rounding.
    """
    return dense(_own_value(expression)).reshape(expression.shape)


class Evaluator:
    """`value_or_nan` for the same expressions at many points.

    Their constant parts are evaluated once, and a part that they share once at each point.
    """

    def __init__(self, expressions: list[cp.Expression]) -> None:
        self._expressions, self._nodes = expressions, list(children_first(expressions))
        parts = [*expressions, *(arg for node in self._nodes for arg in node.args)]
        varying = set(map(id, self._nodes))
        # A value is dropped after its last use, since each may be as long as the data.
        last_use = {id(arg): id(node) for node in self._nodes for arg in node.args}
        self._ending: dict[int, list[int]] = defaultdict(list)
        for key in last_use.keys() - map(id, expressions):
            self._ending[last_use[key]].append(key)
        self._whole = {id(node) for node in self._nodes if _evaluates_itself(node)}
        self._constants = {id(p): _own_value(p) for p in parts if id(p) not in varying}

    def __call__(self) -> Array:
        """All their entries in one vector, each expression down its columns."""
        known = dict(self._constants)
        for node in self._nodes:
            if id(node) in self._whole:
                known[id(node)] = _own_value(node)
                continue
            try:
                known[id(node)] = _numeric(node, [known[id(arg)] for arg in node.args])
            except ValueError:
                known[id(node)] = np.full(node.shape, np.nan)
            for key in self._ending.get(id(node), ()):
                del known[key]
        found = [dense(known[id(e)]).reshape(e.shape).ravel("F") for e in self._expressions]
        return np.concatenate([[], *found])


def _own_value(expression: cp.Expression) -> Matrix:
    def value(node: cp.Expression) -> Matrix:
        if _evaluates_itself(node):
            return node._value_impl()
        values = [value(arg) for arg in node.args]
        return None if any(each is None for each in values) else _numeric(node, values)

    try:
        return value(expression)
    except ValueError:
        return np.full(expression.shape, np.nan)


def _evaluates_itself(node: cp.Expression) -> bool:
    return not node.args or not node.size or type(node) in SELF_EVALUATING


def _numeric(atom: cp.Expression, values: list[Matrix]) -> Matrix:
    """CVXPY's own rules for these two would copy large data, or make them dense."""
    if type(atom) is Promote:
        return np.broadcast_to(dense(values[0]).item(), atom.shape)
    if type(atom) is cp.transpose and atom.axes is None and atom.ndim == 2:
        return values[0].T
    if any(map(sp.issparse, values)) and not isinstance(atom, _TAKE_SPARSE):
        values = [dense(each) for each in values]
    value = atom.numeric(values)
    return sp.coo_array(value) if isinstance(value, sp.spmatrix) else value


class UndeterminedError(LookupError):
    """A value was asked for that the point does not determine."""


@dataclass
class Point:
    """Values of variables and parameters, and of constraints' multipliers, each by id."""

    values: dict[int, Array] = field(default_factory=dict)
    multipliers: dict[int, list[Array]] = field(default_factory=dict)

    @classmethod
    def current(cls, problem: cp.Problem) -> "Point":
        point = cls()
        for variable in problem.variables():
            if (value := current_value(variable)) is not None:
                point.values[variable.id] = value
        for constraint in problem.constraints:
            parts = constraint.dual_variables
            if all(part.value is not None for part in parts):
                point.multipliers[constraint.id] = [
                    dense(part.value).reshape(part.shape) for part in parts
                ]
        return point

    def multiplier(self, constraint: cp.Constraint, part: int = 0) -> Array:
        if constraint.id not in self.multipliers:
            raise UndeterminedError(constraint.id)
        return self.multipliers[constraint.id][part]

    def __call__(self, expression: cp.Expression) -> Array:
        with np.errstate(all="ignore"):
            return dense(self.matrix(expression)).reshape(expression.shape)

    def matrix(self, node: cp.Expression, known: dict[int, Matrix] | None = None) -> Matrix:
        """The value, which may be sparse or a view of a leaf's."""
        if isinstance(node, cp.Variable | cp.Parameter) and node.id in self.values:
            return self.values[node.id]
        if node.size == 0:
            return np.zeros(node.shape)
        if not node.args:
            if isinstance(node, cp.Variable) or node.value is None:
                raise UndeterminedError(node.name())
            return node.value if sp.issparse(node.value) else dense(node.value)
        known = {} if known is None else known
        if id(node) not in known:
            known[id(node)] = _applied(node, [self.matrix(arg, known) for arg in node.args])
        return known[id(node)]


def _applied(atom: cp.Expression, values: list[Matrix]) -> Matrix:
    """CVXPY's own rule for squared norms would copy large data, or make them dense."""
    if type(atom) is cp.quad_over_lin and values[0].ndim == 2 and atom.axis in (0, 1):
        X = values[0] if atom.axis else values[0].T
        return np.reshape(row_squares(X) / dense(values[1]).item(), atom.shape)
    value = _numeric(atom, values)
    return value if sp.issparse(value) else dense(value).reshape(atom.shape)


def is_symmetric(expression: cp.Expression) -> bool:
    """Whether an affine expression is a symmetric matrix, whatever its leaves hold.

    CVXPY's own test misses X' diag(α) X. A polynomial identity can be tested at one generic point.
    """
    if expression.size == 1:
        return True
    if expression.ndim < 2 or expression.shape[-1] != expression.shape[-2]:
        return False
    if expression.parameters() and not all(issubclass(a, AffAtom) for a in expression.atoms()):
        return False
    random = np.random.default_rng(0)
    point = Point()
    for leaf in expression.variables() + expression.parameters():
        value = random.uniform(1, 2, leaf.shape)
        point.values[leaf.id] = value + value.mT if has_symmetric_values(leaf) else value
    matrix = point(expression)
    root = np.sqrt(np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    size = np.abs(matrix) + root[..., :, None] * root[..., None, :]
    return bool(np.all(np.abs(matrix - matrix.mT) <= 1e-13 * size))
