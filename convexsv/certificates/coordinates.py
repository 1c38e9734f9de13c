"""A problem's variables as one vector, with values, derivatives and rounding error at a point."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain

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
        step, x, largest = 1e-9, self.read(), np.zeros(np.shape(base))
        for direction in chain([np.sign(x).astype(np.int8)], noise(2, len(x))):
            np.maximum(largest, abs(self._change(evaluate, x, step, direction, base)), out=largest)
        self.write(x)
        return np.asarray(2 * EPS / step * largest)

    def scatter(self, evaluate: Callable[[], Array], base: Array) -> Array:
        """The rounding inside `evaluate`, as in the determinant of a Gram matrix.

        Opposite short steps cancel the slope, and leave only what the arithmetic adds.
        """
        x, largest = self.read(), np.zeros(np.shape(base))
        for direction in noise(2, len(x)):
            forth, back = (self._change(evaluate, x, s, direction, base) for s in (1e-13, -1e-13))
            np.maximum(largest, abs(forth + back), out=largest)
        self.write(x)
        return largest

    def _change(
        self, evaluate: Callable[[], Array], x: Array, step: float, direction: Matrix, base: Array
    ) -> Array:
        """From `base`, the value at x, for a relative step. 0 if that leaves the domain."""
        self.write(x + self.structured(step * direction * abs(x)))
        change = evaluate() - base
        return np.where(np.isfinite(change), change, 0.0)


def noise(count: int, size: int) -> Iterator[Array]:
    """The same normal vectors every time."""
    if count * size <= len(_NOISE):  # making a generator takes longer than a small evaluation
        return (_NOISE[k * size : (k + 1) * size] for k in range(count))
    random = np.random.default_rng(0)
    return (random.standard_normal(size) for _ in range(count))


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
