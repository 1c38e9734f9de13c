"""Filling in a point where a kink leaves no formula, by least squares on linear conditions.

At a kink the subgradient is whichever one makes the Lagrangian stationary. With the rest of the
point known that is a linear system, far cheaper than the other side's problem. The result is a
guess: it is dropped unless it meets the conditions, and it need not be the only one that does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsmr

from convexsv.arrays import Array
from convexsv.cvxpy_tree.derivatives import jacobian
from convexsv.cvxpy_tree.evaluation import Point, UndeterminedError, value_or_nan
from convexsv.cvxpy_tree.nodes import has_symmetric_values

# Relative to the size of the equations' terms: what a solver's error can explain.
_RESIDUAL = 1e-3
_DAMPING = 1e-6
_ROUNDS = 20
_ITERATIONS = 2000


@dataclass(frozen=True)
class Guess:
    """A variable's likely value, how freely each entry may move from it (0 to 1), and its box."""

    variable: cp.Variable
    start: Array
    freedom: Array | float = 1.0
    lower: Array | float = -np.inf
    upper: Array | float = np.inf


def fill_in(point: Point, guesses: Sequence[Guess], zeros: Sequence[cp.Expression]) -> None:
    """Add the values nearest the guesses at which these affine expressions vanish, if any do.

    Raises `UndeterminedError` if the expressions hold some other variable that has no value.
    """
    A, b = _system(point, [guess.variable for guess in guesses], zeros)
    x, freedom, lower, upper = (
        np.concatenate([_flat(getattr(guess, part), guess.variable) for guess in guesses])
        for part in ("start", "freedom", "lower", "upper")
    )
    if not all(np.isfinite(values).all() for values in (A.data, b, x, freedom)):
        return
    for _ in range(_ROUNDS):  # an entry that leaves its box stays at the edge from then on
        moved = x + freedom * _least_norm(A @ sp.diags_array(freedom), b - A @ x)
        x = np.clip(moved, lower, upper)
        if np.abs(moved - x).max() <= 1e-9 * np.abs(x).max():
            break
        freedom = np.where(moved == x, freedom, 0.0)
    if np.abs(A @ x - b).max() > _RESIDUAL * (abs(A) @ np.abs(x) + np.abs(b)).max() + 1e-7:
        return
    ends = np.cumsum([guess.variable.size for guess in guesses])
    for guess, entries in zip(guesses, np.split(x, ends[:-1]), strict=True):
        point.values[guess.variable.id] = entries.reshape(guess.variable.shape, order="F")


def _flat(values: Array | float, variable: cp.Variable) -> Array:
    return np.broadcast_to(np.asarray(values, dtype=float), variable.shape).ravel(order="F")


def _least_norm(A: Any, b: Array) -> Array:
    damping = _DAMPING * abs(A).max()
    return np.asarray(lsmr(A, b, damping, atol=1e-13, btol=1e-13, maxiter=_ITERATIONS)[0])


def _system(
    point: Point, variables: Sequence[cp.Variable], zeros: Sequence[cp.Expression]
) -> tuple[Any, Array]:
    """The expressions as a sparse Ax − b, where x holds the variables' columns end to end."""
    x = cp.Variable(sum(variable.size for variable in variables))
    parts, start = {}, 0
    for variable in variables:
        part = cp.reshape(x[start : start + variable.size], variable.shape, order="F")
        is_symmetric = has_symmetric_values(variable) and variable.ndim > 1
        parts[variable.id] = (part + cp.swapaxes(part, -1, -2)) / 2 if is_symmetric else part
        start += variable.size

    def in_x(node: cp.Expression) -> cp.Expression:
        if not any(variable.id in parts for variable in node.variables()):
            return cp.Constant(point(node)) if node.variables() or node.parameters() else node
        return node.copy(list(map(in_x, node.args))) if node.args else parts[node.id]

    rows = [row for row in map(in_x, zeros) if not row.is_constant()]
    if not rows or not all(row.is_affine() for row in rows):
        raise UndeterminedError("no linear conditions")
    x.save_value(np.zeros(x.size))
    blocks = [jacobian(row, [x]) for row in rows]
    if any(block is None for block in blocks):
        raise UndeterminedError("no linear conditions")
    constants = np.concatenate([value_or_nan(row).ravel(order="F") for row in rows])
    return sp.vstack(blocks, format="csr"), -constants
