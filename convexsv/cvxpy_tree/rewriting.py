"""Problems made from others. They share the variables and constraints that they leave alone."""

from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, dense
from convexsv.bands import sparse_if_banded
from convexsv.cvxpy_tree.atoms import (
    IMPLICIT,
    AddExpression,
    MulExpression,
    NegExpression,
    diag_mat,
    diag_vec,
)
from convexsv.cvxpy_tree.constraints import INEQUALITIES, paired, restated
from convexsv.cvxpy_tree.nodes import every_node, holds_any, nodes_of


def with_replaced(
    problem: cp.Problem,
    rule: Callable[[Any], Any],
    in_objective: Callable[[Any], Any] | None = None,
) -> cp.Problem:
    """Each node as the rule gives it back, leaves first. Constraints keep their multipliers."""

    def rewritten(roots: list[Any], rule: Callable[[Any], Any]) -> list[Any]:
        changed: dict[int, Any] = {}
        seen: set[int] = set()
        for node in (node for root in roots for node in every_node(root, seen)):
            if not node.args or type(node) in IMPLICIT or isinstance(node, cp.Problem):
                continue
            new = node
            if changed and any(id(arg) in changed for arg in node.args):
                new = node.copy([changed.get(id(arg), arg) for arg in node.args])
                if isinstance(node, cp.Constraint):
                    new.dual_variables = node.dual_variables
            if (new := rule(new)) is not node:
                changed[id(node)] = new
        return [changed.get(id(root), root) for root in roots]

    old = [problem.objective, *problem.constraints]
    if in_objective:
        new = rewritten(old[:1], in_objective) + rewritten(old[1:], rule)
    else:
        new = rewritten(old, rule)
    is_same = all(one is other for one, other in zip(old, new, strict=True))
    return problem if is_same else cp.Problem(new[0], new[1:])


def substituted(node: Any, instead: dict[int, cp.Expression]) -> Any:
    """A copy, with other expressions for the nodes of these `id`s. A constraint gets a new id."""
    if id(node) in instead or not node.args:
        return instead.get(id(node), node)
    args = [substituted(arg, instead) for arg in node.args]
    return restated(node, args) if isinstance(node, cp.Constraint) else node.copy(args)


def with_fixed(problem: cp.Problem, fixed: dict[int, Array]) -> cp.Problem:
    """The problem in its other variables. A constraint that holds none of them is left out."""

    def copy(node: Any) -> Any:
        if isinstance(node, cp.Variable) and node.id in fixed:
            return cp.Constant(np.reshape(fixed[node.id], node.shape))
        is_changed = any(variable.id in fixed for variable in node.variables())
        return node.copy([copy(arg) for arg in node.args]) if is_changed else node

    constraints = [c for c in map(copy, problem.constraints) if c.variables()]
    return cp.Problem(copy(problem.objective), constraints)


def without_infinite_bounds(problem: cp.Problem) -> cp.Problem:
    """Each row such as x ≤ ∞ as −1 ≤ 0, which keeps the shape of its multiplier."""
    constraints = [
        _finite(c) if type(c) in INEQUALITIES and any(map(_adds_infinity, c.args)) else c
        for c in problem.constraints
    ]
    if all(new is old for new, old in zip(constraints, problem.constraints, strict=True)):
        return problem
    return cp.Problem(problem.objective, constraints)


def _adds_infinity(expression: cp.Expression) -> bool:
    if expression.is_constant():
        return (value := expression.value) is not None and bool(np.isinf(dense(value)).any())
    is_sum = type(expression) in (AddExpression, NegExpression)
    return is_sum and any(map(_adds_infinity, expression.args))


def _finite(constraint: cp.Constraint) -> cp.Constraint:
    terms = list(summands(*paired(constraint)))
    constants = [term.value for term in terms if term.is_constant()]
    if any(value is None for value in constants):  # a Parameter that is yet to be set
        return constraint
    offset = np.broadcast_to(sum(map(dense, constants)), constraint.shape)
    if not (is_infinite := np.isinf(offset)).any():
        return constraint
    rest = sum(term for term in terms if not term.is_constant())
    rows = cp.multiply(1.0 - is_infinite, rest) + np.where(is_infinite, np.sign(offset), offset)
    return (rows <= 0).set_label(constraint.label)


def with_sparse_factors(problem: cp.Problem) -> cp.Problem:
    """A factor such as `np.diff(np.eye(m))` as the sparse matrix that it is.

    Choices of a solver, and estimates of memory, go by the entries that are stored.
    """
    leaves = (node for node in nodes_of(problem) if type(node) is cp.Constant and node.ndim == 2)
    stored = ((leaf, sparse_if_banded(leaf.value)) for leaf in leaves)
    sparse = {id(leaf): cp.Constant(M) for leaf, M in stored if M is not leaf.value}

    def with_sparse(node: Any) -> Any:
        is_product = type(node) is MulExpression and all(arg.ndim <= 2 for arg in node.args)
        if not is_product or node.is_constant() or sparse.keys().isdisjoint(map(id, node.args)):
            return node
        return node.copy([sparse.get(id(arg), arg) for arg in node.args])

    return with_replaced(problem, with_sparse) if sparse else problem


def without_diagonal_matrices(problem: cp.Problem) -> cp.Problem:
    """Xᵀ diag(a) X and diag(XMXᵀ) entry by entry, since CVXPY would form them as m × m."""
    has_diagonal = holds_any(problem, [diag_mat, diag_vec])
    return with_replaced(problem, _by_entries) if has_diagonal else problem


def _by_entries(node: Any) -> Any:
    is_diagonal = type(node) is diag_mat and node.k == 0
    product = node.args[0] if is_diagonal else node
    if type(product) is not MulExpression or product.is_constant():
        return node
    left, right = product.args
    if is_diagonal:
        is_thin = left.ndim == right.ndim == 2 and left.shape[1] < node.size
        return cp.sum(cp.multiply(left, right.T), axis=1) if is_thin else node
    if type(right) is diag_vec and right.k == 0 and left.ndim <= 2 and left.size < right.size:
        return cp.multiply(left, right.args[0] if left.ndim == 1 else right.args[0][None, :])
    if type(left) is diag_vec and left.k == 0 and right.ndim <= 2 and right.size < left.size:
        return cp.multiply(left.args[0] if right.ndim == 1 else left.args[0][:, None], right)
    return node


def with_vector_logarithms(problem: cp.Problem) -> cp.Problem:
    """CVXPY cannot compile log(1 − ‖x‖²), whose argument gains an axis. So it gets one first."""
    kinds = (cp.log, cp.log1p, cp.xexp)

    def of_vector(node: Any) -> Any:
        if type(node) not in kinds or node.ndim or node.args[0].is_affine():
            return node
        return type(node)(cp.vec(node.args[0], order="F"))[0]

    return with_replaced(problem, of_vector) if holds_any(problem, kinds) else problem


def summands(expression: cp.Expression) -> Iterator[cp.Expression]:
    """Terms that add up to the expression, none of them a sum or minus a sum."""
    if type(expression) is AddExpression:
        for argument in expression.args:
            yield from summands(argument)
    elif type(expression) is NegExpression:
        yield from (-term for term in summands(expression.args[0]))
    else:
        yield expression
