"""A problem's variables as one vector, with values, derivatives and rounding error at a point."""

from collections.abc import Callable
from functools import cached_property

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Matrix, dense, numbered, read_only
from convexsv.cvxpy_tree.derivatives import jacobian
from convexsv.cvxpy_tree.nodes import has_symmetric_values

_NOISE = read_only(np.random.default_rng(0).standard_normal(4096))


def flat(value: Matrix) -> Array:
    """In CVXPY's order, column by column."""
    return dense(value).ravel(order="F")


class Coordinates:
    def __init__(self, variables: list[cp.Variable]) -> None:
        self.variables = variables
        self._ends = np.cumsum([variable.size for variable in variables], dtype=int)
        self._has_structure = any(
            has_symmetric_values(v) or v.sparse_idx is not None for v in variables if v.ndim > 1
        )

    def read(self) -> Array:
        return np.concatenate([np.zeros(0), *(flat(variable.value) for variable in self.variables)])

    def write(self, x: Array) -> None:
        for variable, end in zip(self.variables, self._ends, strict=True):
            variable.save_value(x[end - variable.size : end].reshape(variable.shape, order="F"))

    @cached_property
    def projector(self) -> Matrix:
        """Onto the symmetric, diagonal or sparse matrices that attributes ask for."""
        return sp.block_diag([_projector(variable) for variable in self.variables], format="csr")

    def structured(self, x: Array) -> Array:
        return self.projector @ x if self._has_structure else x

    def jacobian(self, g: cp.Expression) -> Matrix | None:
        """One row for each entry of g, or None where CVXPY has no gradient."""
        J = jacobian(g, self.variables)
        return J @ self.projector if J is not None and self._has_structure else J

    def rounding(self, evaluate: Callable[[], Array], base: Array) -> Array:
        """How much `evaluate` changes if each coordinate changes in its last digit.

        Unlike the size of the result, this sees cancellation, as in ρ + ‖c‖² or yᵀα.
        """
        step, x = 1e-9, self.read()
        changes = self._changes(evaluate, step * np.array([np.sign(x), *noise(2, len(x))]), base)
        return np.asarray(2 * EPS / step * np.fmax.reduce(abs(changes), initial=0.0))

    def scatter(self, evaluate: Callable[[], Array], base: Array) -> Array:
        """The rounding inside `evaluate`, as in the determinant of a Gram matrix.

        Opposite short steps cancel the slope, and leave only what the arithmetic adds.
        """
        steps = 1e-13 * noise(2, len(self.read()))
        forth, back = np.split(self._changes(evaluate, np.vstack([steps, -steps]), base), 2)
        return np.asarray(abs(np.nansum([forth, back], axis=0)).max(axis=0))

    def _changes(self, evaluate: Callable[[], Array], relative_steps: Array, base: Array) -> Array:
        """From `base`, the value at the point. NaN for a step that leaves the domain."""
        x, changes = self.read(), []
        for step in relative_steps:
            self.write(x + self.structured(abs(x) * step))
            changes.append(evaluate() - base)
        self.write(x)
        return np.where(np.isfinite(changes), changes, np.nan)


def noise(count: int, size: int) -> Array:
    if count * size <= len(_NOISE):  # making a generator takes longer than a small evaluation
        return np.reshape(_NOISE[: count * size], (count, size))
    return np.random.default_rng(0).standard_normal((count, size))


def _projector(variable: cp.Variable) -> Matrix:
    identity = sp.eye_array(variable.size, format="csr")
    if variable.attributes["diag"]:
        return sp.diags_array(flat(np.eye(variable.shape[0])))
    if variable.sparse_idx is not None:
        pattern = np.zeros(variable.shape)
        pattern[variable.sparse_idx] = 1
        return sp.diags_array(flat(pattern))
    if has_symmetric_values(variable):
        places = numbered(variable.shape)
        return (identity + identity[places.swapaxes(-1, -2).ravel(order="F")]) / 2
    return identity
