"""One Clarabel run on a problem of a few dozen unknowns, without CVXPY's chain of reductions.

At that size the chain costs many times the solve. CVXPY's own rules still turn curved atoms into
cones. An affine expression is a dense array with one more axis: its constant, then its
coefficient of each unknown.
"""

import math
from collections import defaultdict
from typing import Any

import clarabel  # type: ignore[import-untyped]
import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, by_columns, dense
from convexsv.cvxpy_tree import atoms
from convexsv.cvxpy_tree import constraints as kinds
from convexsv.cvxpy_tree.clarabel_input import clarabel_answer
from convexsv.cvxpy_tree.conic import ConicRun
from convexsv.cvxpy_tree.definite import as_squares
from convexsv.cvxpy_tree.equilibration import is_moderate
from convexsv.cvxpy_tree.nodes import attributes_of, sense
from convexsv.cvxpy_tree.solvers import Options

_WIDTH = 400  # one more than the most unknowns
_MOST_ENTRIES = 2500  # of one expression
_CONTEXT = atoms.SolverInfo("CLARABEL", frozenset([kinds.SOC, kinds.PSD, kinds.ExpCone]))
_OTHER_LINEAR = {atoms.Trace, cp.cumsum, cp.kron, cp.convolve}
_SIGNS = {"nonneg": 1, "pos": 1, "nonpos": -1, "neg": -1, "PSD": 1, "NSD": -1}
_CLAIMS = {
    "Solved": "optimal",
    **dict.fromkeys(("AlmostSolved", "MaxIterations", "InsufficientProgress"), "inaccurate"),
    **dict.fromkeys(("PrimalInfeasible", "AlmostPrimalInfeasible"), "infeasible"),
    **dict.fromkeys(("DualInfeasible", "AlmostDualInfeasible"), "unbounded"),
}


class _NoRuleError(Exception):
    """The problem is left to CVXPY."""


def run_tiny(
    problem: cp.Problem, accuracy: float, options: Options, unit: float = 1.0, as_is: bool = False
) -> ConicRun | None:
    """As `conic.run`, for an objective of about the size `unit`.

    None if the problem is too large, has a part with no rule here, or needs equilibration and is
    not to be solved `as_is`.
    """
    form, sign = _Form(), sense(problem)
    try:
        cost = form.affine(problem.objective.expr, in_objective=True).ravel() * (sign / unit)
        places = [form.own_constraint(constraint) for constraint in problem.constraints]
    except (_NoRuleError, ValueError, TypeError):
        return None
    P, n = form.hessian(cost), form.used
    blocks = [block for cone in form.cones.values() for block, _ in cone]
    rows = np.concatenate([np.zeros((0, n)), *(block[:, :n] for block in blocks)])
    A, b, c = -rows[:, 1:], rows[:, 0], cost[1:n]
    curvature = abs(P).max(axis=0, initial=0)
    sizes = (
        abs(A).max(axis=1, initial=0),
        np.maximum(abs(A).max(axis=0, initial=0), curvature),
        [abs(b).max(initial=0), np.maximum(abs(c), curvature).max(initial=0)],
    )
    if n == 1 or not (as_is or is_moderate(np.concatenate(sizes))):
        return None
    settings = clarabel.DefaultSettings()
    tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy)
    for name, value in ({"verbose": False} | tolerances | options).items():
        setattr(settings, name, value)
    cones = [made for cone in form.cones.values() for _, made in cone]
    answer = clarabel_answer(by_columns(np.triu(P)), c, by_columns(A), b, cones, settings)
    if answer is None:
        return ConicRun("failed")
    if not (found := ConicRun(_CLAIMS.get(str(answer.status), "failed"))).has_point:
        return found
    x = np.array([1.0, *answer.x])
    for variable in problem.variables():
        value = form.affine(variable)[..., :n] @ x
        is_confined = attributes_of(variable) - {"symmetric"}
        variable.save_value(variable.project(value) if is_confined else value)
    ends = np.cumsum([len(block) for block in blocks], dtype=int)
    parts = dict(zip(map(id, blocks), np.split(np.array(answer.z) * unit, ends), strict=False))
    for constraint, place in zip(problem.constraints, places, strict=True):
        z = parts[id(place)]
        z = _unpacked(z, constraint.shape[0]) if type(constraint) is kinds.PSD else z
        constraint.dual_variables[0].save_value(z.reshape(constraint.shape)[()])
    return ConicRun(found.claim, sign * unit * float(answer.obj_val + cost[0]))


class _Form:
    """The cones that affine expressions must lie in, and the squares in the objective."""

    def __init__(self) -> None:
        self.used = 1
        # By the type of cone, its rows and Clarabel's description of it.
        self.cones: dict[Any, list[tuple[Array, Any]]] = defaultdict(list)
        # A column that stands for xᵀMx in the objective, the columns of x, and M.
        self._squares: list[tuple[int, slice, Array]] = []
        self._known: dict[tuple[int, bool], tuple[Any, Array]] = {}

    def affine(self, node: Any, in_objective: bool = False) -> Array:
        """The node's coefficients. A nonlinear atom is replaced by its epigraph variable.

        `in_objective` says that only affine atoms lie between the node and the objective.
        """
        key = id(node), in_objective and not node.is_affine()
        if key not in self._known:
            if not 0 < math.prod(node.shape) <= _MOST_ENTRIES:
                raise _NoRuleError
            found = self._of(node, key[1])
            self._known[key] = node, found.reshape(*node.shape, _WIDTH)  # the node keeps its id
        return self._known[key][1]

    def _of(self, node: Any, in_objective: bool) -> Array:
        kind, args = type(node), node.args
        if kind is cp.Variable:
            return self._variable(node)
        if node.is_constant():
            return _constant(node.value)
        if kind in atoms.CANON_METHODS and kind not in _OTHER_LINEAR:
            return self._curved(node, in_objective)
        if kind is cp.multiply or kind is atoms.DivExpression or kind is atoms.MulExpression:
            is_left = args[0].is_constant()
            factor, other = dense(args[not is_left].value), self.affine(args[is_left], in_objective)
            if kind is atoms.MulExpression:
                return _product(factor, other, is_left)
            return other * factor[..., None] if kind is cp.multiply else other / factor[..., None]
        maps = [self.affine(arg, in_objective) for arg in args]
        if kind is atoms.AddExpression:
            return sum(maps[1:], maps[0])
        if kind is atoms.NegExpression:
            return -maps[0]
        if kind in atoms.IDENTITIES:
            return maps[0]
        if kind is atoms.Sum:
            axes = np.arange(args[0].ndim)
            return np.asarray(
                maps[0].sum(tuple(axes if node.axis is None else axes[np.ravel(node.axis)]))
            )
        if kind in atoms.REARRANGING:
            table = np.concatenate([np.zeros((1, _WIDTH)), *(m.reshape(-1, _WIDTH) for m in maps)])
            ends = np.cumsum([1, *(arg.size for arg in args)])
            numbers = [np.arange(*ends[k : k + 2]).reshape(a.shape) for k, a in enumerate(args)]
            return np.take(table, dense(node.numeric(numbers)).astype(int), axis=0)
        if kind in _OTHER_LINEAR:
            found = np.zeros((*node.shape, _WIDTH))
            for k in range(self.used):
                values = [
                    m[..., k * (not a.is_constant())] for a, m in zip(args, maps, strict=True)
                ]
                found[..., k] = dense(node.numeric(values)).reshape(node.shape)
            return found
        raise _NoRuleError

    def _unknowns(self, count: int) -> Array:
        if self.used + count > _WIDTH:
            raise _NoRuleError
        self.used += count
        return np.eye(count, _WIDTH, self.used - count)

    def _variable(self, variable: cp.Variable) -> Array:
        stated = attributes_of(variable)
        if stated - {*_SIGNS, "symmetric"}:
            raise _NoRuleError
        if not stated & {"symmetric", "PSD", "NSD"}:
            found = self._unknowns(variable.size)
        elif variable.ndim == 2:
            i, j = np.tril_indices(variable.shape[0])
            found = np.zeros((*variable.shape, _WIDTH))
            found[i, j] = found[j, i] = self._unknowns(len(i))
        else:
            raise _NoRuleError
        for name in sorted(stated & _SIGNS.keys()):
            if name in ("PSD", "NSD"):
                self._semidefinite(_SIGNS[name] * found)
            else:
                self._require(clarabel.NonnegativeConeT, _SIGNS[name] * found)
        return found

    def _curved(self, node: Any, in_objective: bool) -> Array:
        kind, args = type(node), node.args
        if in_objective and (square := self._square(node)) is not None:
            return square
        if kind is atoms.QuadForm:
            return self.affine(as_squares(node))
        standing = []
        for arg in args:
            standing.append(arg if arg.is_affine() else cp.Variable(arg.shape))
            self._known[id(standing[-1]), False] = standing[-1], self.affine(arg)
        bound, constraints = atoms.CANON_METHODS[kind](node, standing, solver_context=_CONTEXT)
        for constraint in constraints:
            self._constraint(constraint)
        return self.affine(bound)

    def _square(self, node: Any) -> Array | None:
        """Clarabel gets more digits from a quadratic objective than from a cone."""
        kind, args = type(node), node.args
        if kind is atoms.QuadForm:
            M = dense(args[1].value)
        elif kind is cp.quad_over_lin and node.size == 1 and args[1].is_constant():
            M = np.eye(args[0].size) / dense(args[1].value)
        elif kind in atoms.POWERS and node.p.value == 2:
            M = None
        else:
            return None
        argument, start = self.affine(args[0]).reshape(-1, _WIDTH), self.used
        self._require(clarabel.ZeroConeT, self._unknowns(len(argument)) - argument)
        middle = self.used
        if M is None:
            self._squares += [
                (middle + k, slice(start + k, start + k + 1), np.ones((1, 1)))
                for k in range(node.size)
            ]
        else:
            self._squares.append((middle, slice(start, middle), M))
        return self._unknowns(node.size)

    def hessian(self, cost: Array) -> Array:
        """The squares leave `cost`, and their columns are held at 0."""
        P = np.zeros((self.used, self.used))
        for column, x, M in self._squares:
            P[x, x], cost[column] = cost[column] * (M + M.T), 0.0
            self._require(clarabel.ZeroConeT, np.eye(1, _WIDTH, column))
        return P[1:, 1:]

    def own_constraint(self, constraint: Any) -> Array:
        """Its rows, whose multiplier is CVXPY's."""
        if type(constraint) not in (kinds.Inequality, kinds.Equality, kinds.PSD):
            raise _NoRuleError
        return self._constraint(constraint)

    def _constraint(self, constraint: Any) -> Array:
        kind, maps = type(constraint), [self.affine(arg) for arg in constraint.args]
        if kind is kinds.Inequality or kind is kinds.Equality:
            cone = clarabel.ZeroConeT if kind is kinds.Equality else clarabel.NonnegativeConeT
            return self._require(cone, maps[1] - maps[0])
        if kind is kinds.PSD and maps[0].ndim == 3:
            return self._semidefinite(maps[0])
        if kind is kinds.SOC and maps[1].ndim <= 3:
            heads = maps[0].reshape(-1, 1, _WIDTH)
            tails = maps[1].swapaxes(0, 1) if maps[1].ndim == 3 and not constraint.axis else maps[1]
            for rows in np.hstack([heads, tails.reshape(len(heads), -1, _WIDTH)]):
                self._require(clarabel.SecondOrderConeT, rows)
        elif kind is kinds.ExpCone:
            for rows in np.stack(maps, axis=-2).reshape(-1, 3, _WIDTH):
                self._require(clarabel.ExponentialConeT, rows, ())
        else:
            raise _NoRuleError
        return maps[0]

    def _semidefinite(self, matrix: Array) -> Array:
        i, j = np.tril_indices(len(matrix))
        rows = (matrix[i, j] + matrix[j, i]) * np.where(i == j, 0.5, np.sqrt(0.5))[:, None]
        return self._require(clarabel.PSDTriangleConeT, rows, (len(matrix),))

    def _require(self, cone: Any, rows: Array, size: tuple[int, ...] | None = None) -> Array:
        rows = rows.reshape(-1, _WIDTH)
        self.cones[cone].append((rows, cone(len(rows)) if size is None else cone(*size)))
        return rows


def _constant(value: Any) -> Array:
    found = np.zeros((*np.shape(value), _WIDTH))
    found[..., 0] = dense(value)
    return found


def _product(factor: Array, other: Array, is_left: bool) -> Array:
    """factor @ other, or other @ factor."""
    if not (0 < factor.ndim <= 2 and 1 < other.ndim <= 3):
        raise _NoRuleError
    return np.tensordot(factor, other, 1) if is_left else np.asarray(factor.T @ other)


def _unpacked(triangle: Array, side: int) -> Array:
    i, j = np.tril_indices(side)
    matrix = np.zeros((side, side))
    matrix[i, j] = matrix[j, i] = triangle * np.where(i == j, 1.0, np.sqrt(0.5))
    return matrix
