"""What a problem requires, as g(x) ≤ 0, g(x) = 0 or g(x) ⪯ 0 with a g that has a gradient."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import cvxpy as cp

from convexsv.cvxpy_tree import constraints as kinds
from convexsv.cvxpy_tree.atoms import (
    SPECTRAL,
    AddExpression,
    DivExpression,
    NegExpression,
    own_domain,
)
from convexsv.cvxpy_tree.constraints import RSOC
from convexsv.cvxpy_tree.evaluation import is_symmetric
from convexsv.errors import ModelError

_ARITHMETIC: dict[type, Callable[..., cp.Expression]] = {
    AddExpression: lambda *terms: reduce(operator.add, terms),
    NegExpression: operator.neg,
    cp.multiply: cp.multiply,
    DivExpression: operator.truediv,
}


@dataclass(frozen=True)
class Requirement:
    g: cp.Expression
    relation: Literal["<=", "==", "<<"] = "<="
    # The domain of an atom: its value or its gradient may be undefined on the boundary.
    open: bool = False


def requirements(problem: cp.Problem) -> list[Requirement]:
    """The constraints, the variables' attributes and the atoms' domains."""
    stated = [c for variable in problem.variables() for c in variable.domain]
    stated += problem.constraints
    found = [requirement for constraint in stated for requirement in _scalar_form(constraint)]
    for expression in (problem.objective.expr, *(requirement.g for requirement in tuple(found))):
        found += [
            Requirement(requirement.g, requirement.relation, open=True)
            for constraint in _domains(expression)
            for requirement in _scalar_form(constraint)
        ]
    return [requirement for requirement in found if requirement.g.size]


def _domains(expression: cp.Expression) -> list[cp.Constraint]:
    """As `expression.domain`, less the variables' attributes and what holds for every point."""
    if expression.is_affine():
        return []
    is_met = type(expression) in SPECTRAL and is_symmetric(expression.args[0])
    own = [c for c in own_domain(expression) if not (is_met and isinstance(c, kinds.Equality))]
    return own + [c for argument in expression.args for c in _domains(argument)]


def _scalar_form(constraint: cp.Constraint) -> list[Requirement]:
    match constraint:
        case kinds.Equality() | kinds.Zero():
            return [Requirement(constraint.expr, "==")]
        case kinds.Inequality():
            return [Requirement(_differentiable(each_entry(constraint)))]
        case kinds.NonPos():
            return [Requirement(_differentiable(constraint.expr))]
        case kinds.NonNeg():
            return [Requirement(_differentiable(-constraint.expr))]
        case kinds.PSD():
            return [Requirement(-constraint.expr, "<<")]
        case kinds.SOC():
            t, X = constraint.args
            return [Requirement(_lengths(X, constraint.axis) - t)]
        case RSOC():  # 2tu ≥ ‖x‖² is 2‖x‖² + (t − u)² ≤ (t + u)²
            t, u, X = constraint.args
            squares = 2 * cp.square(_lengths(X, constraint.axis)) + cp.square(t - u)
            return [Requirement(cp.sqrt(squares) - t - u)]
        case kinds.ExpCone():
            x, y, z = constraint.args
            return [Requirement(x + cp.rel_entr(y, z))]
        case kinds.PowCone3D():
            (x, y, z), a = constraint.args, constraint.alpha
            log_mean = cp.multiply(a, cp.log(x)) + cp.multiply(1 - a, cp.log(y))
            return [Requirement(cp.abs(z) - cp.exp(log_mean))]
        case kinds.PowConeND():
            W, z = constraint.args
            log_mean = cp.sum(cp.multiply(constraint.alpha, cp.log(W)), axis=constraint.axis)
            return [Requirement(cp.abs(z) - cp.exp(log_mean))]
    raise ModelError(f"a {type(constraint).__name__} constraint cannot be certified")


def _lengths(X: cp.Expression, axis: int) -> cp.Expression:
    return cp.pnorm(X, 2, axis=axis if X.ndim == 2 else None)


def each_entry(constraint: kinds.Inequality) -> cp.Expression:
    """max(x) ≤ t as x ≤ t: one linearisation then sees every facet, not just the worst."""
    entries = _under_extreme(constraint.expr) if constraint.size == 1 else None
    return constraint.expr if entries is None else entries


def _under_extreme(g: cp.Expression) -> cp.Expression | None:
    """The entries of which a scalar is the largest or the least, as C·|x| for C·‖x‖∞."""
    if isinstance(g, cp.max | cp.min | cp.norm_inf):
        return cp.abs(g.args[0]) if isinstance(g, cp.norm_inf) else g.args[0]
    for place, arg in enumerate(g.args if type(g) in _ARITHMETIC else ()):
        if not arg.is_affine() and (entries := _under_extreme(arg)) is not None:
            args = (entries if k == place else cp.sum(other) for k, other in enumerate(g.args))
            return _ARITHMETIC[type(g)](*args)
    return None


def _differentiable(g: cp.Expression) -> cp.Expression:
    """Respell the two atoms for which CVXPY has no gradient."""
    if g.is_affine() or not g.args:
        return g
    arguments = [_differentiable(argument) for argument in g.args]
    if isinstance(g, cp.norm_inf):
        return cp.max(cp.abs(arguments[0]), axis=g.axis, keepdims=g.keepdims)
    if isinstance(g, cp.quad_over_lin) and g.axis is not None and arguments[1].is_constant():
        return cp.sum(cp.square(arguments[0]), axis=g.axis, keepdims=g.keepdims) / arguments[1]
    return g.copy(arguments)
