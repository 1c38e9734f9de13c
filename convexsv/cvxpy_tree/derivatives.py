"""The Jacobian of an expression at its variables' values, by the chain rule from the leaves up.

CVXPY's own `grad` compiles a small problem for each affine atom, and loops over a norm's columns.
"""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Matrix, by_columns, dense, numbered
from convexsv.cvxpy_tree import atoms
from convexsv.cvxpy_tree.evaluation import Point, current_value
from convexsv.cvxpy_tree.nodes import Shape, children_first
from convexsv.cvxpy_tree.standard_form import rescaled

# Up to so many entries, a dense Jacobian takes less time than SciPy needs to set up a sparse one.
_FEW_ENTRIES = 20_000


def jacobian(expression: cp.Expression, variables: list[cp.Variable]) -> Matrix | None:
    """A row for each entry and a column for each of the variables' entries, both down the columns.

    None where an atom has no gradient.
    """
    sizes = [variable.size for variable in variables]
    starts = dict(zip((v.id for v in variables), np.cumsum([0, *sizes]), strict=False))
    held = ((v.id, current_value(v)) for v in expression.variables())
    nodes, width = list(children_first([expression])), sum(sizes)
    is_dense = width * max(node.size for node in (expression, *nodes)) <= _FEW_ENTRIES
    chain = _Chain(Point({key: value for key, value in held if value is not None}), width, is_dense)
    for node in nodes:
        if isinstance(node, cp.Variable):
            found = chain.identity(node.size, starts[node.id])
        elif (found := chain.of(node)) is None:
            return None
        chain.known[id(node)] = found
    return by_columns(chain.rows(expression).T).T


class _Chain:
    def __init__(self, point: Point, width: int, is_dense: bool) -> None:
        self.point, self.width, self.is_dense = point, width, is_dense
        self.known: dict[int, Matrix] = {}
        self._values: dict[int, Matrix] = {}

    def identity(self, size: int, start: int) -> Matrix:
        eye = np.eye if self.is_dense else partial(sp.eye_array, format="csr")
        return eye(size, self.width, k=start)

    def rows(self, node: cp.Expression, shape: Shape | None = None) -> Matrix:
        """The Jacobian of a visited or constant node, broadcast to the shape."""
        zeros = np.zeros if self.is_dense else sp.csr_array
        J = self.known[id(node)] if id(node) in self.known else zeros((node.size, self.width))
        if shape is None or node.size == np.prod(shape):
            return J
        return J[_spread(numbered(node.shape), shape)]

    def value(self, node: cp.Expression) -> Matrix:
        return self.point.matrix(node, self._values)

    def of(self, atom: cp.Expression) -> Matrix | None:
        kind, varying = type(atom), [arg for arg in atom.args if id(arg) in self.known]
        if atom.size == 0 or not varying:
            return self.rows(atom)
        x, *others = varying
        if kind is atoms.AddExpression:
            return sum((self.rows(arg, atom.shape) for arg in others), self.rows(x, atom.shape))
        if kind is atoms.NegExpression:
            return -self.rows(x)
        if kind in atoms.REARRANGING or kind in atoms.IDENTITIES:
            return self._rearranged(atom)
        if kind is atoms.Sum:
            return self._times(_gathering(atom, np.ones(x.size)), x)
        if kind in atoms.PNORMS and atom.p == 2:
            entries = dense(self.value(x))
            lengths = np.sqrt(np.sum(entries**2, axis=atom.axis, keepdims=True))
            slopes = entries / np.where(lengths > 0, lengths, 1.0)
            return self._times(_gathering(atom, slopes.ravel("F")), x)
        if kind in (cp.multiply, atoms.DivExpression, atoms.MulExpression) and not others:
            is_left = x is atom.args[0]
            if kind is cp.multiply or (kind is atoms.DivExpression and is_left):
                factors = _spread(dense(self.value(atom.args[is_left])), atom.shape)
                return self._scaled(factors if kind is cp.multiply else 1 / factors, x, atom.shape)
            if kind is atoms.MulExpression and all(arg.ndim in (1, 2) for arg in atom.args):
                return self._times(_product(self.value(atom.args[is_left]), x.shape, is_left), x)
        return self._by_cvxpy(atom)

    def _scaled(self, factors: Array, x: cp.Expression, shape: Shape) -> Matrix:
        J = self.rows(x, shape)
        return factors[:, None] * J if self.is_dense else rescaled(J, factors, np.ones(self.width))

    def _times(self, M: Matrix, x: cp.Expression) -> Matrix:
        return (M if self.is_dense else by_columns(M.T).T) @ self.rows(x)

    def _rearranged(self, atom: cp.Expression) -> Matrix:
        """The atom is applied to the entries' numbers, from 1."""
        ends = np.cumsum([arg.size for arg in atom.args])
        numbers = [
            numbered(arg.shape) + (end - arg.size + 1.0)
            for arg, end in zip(atom.args, ends, strict=True)
        ]
        chosen = dense(atom.numeric(numbers)).reshape(atom.shape).ravel("F").astype(int)
        parts = [self.rows(arg) for arg in atom.args]
        stacked = np.vstack if self.is_dense else partial(sp.vstack, format="csr")
        J = parts[0] if len(parts) == 1 else stacked(parts)
        if np.array_equal(chosen, np.arange(1, ends[-1] + 1)):
            return J
        starts = np.append(0, np.cumsum(chosen > 0))
        picks = np.ones(starts[-1]), chosen[chosen > 0] - 1, starts
        return sp.csr_array(picks, shape=(atom.size, ends[-1])) @ J

    def _by_cvxpy(self, atom: cp.Expression) -> Matrix | None:
        try:
            gradients = atom._grad([self.value(arg) for arg in atom.args])
        except (NotImplementedError, ValueError):
            return None
        terms = []
        for place, arg in enumerate(atom.args):
            if id(arg) in self.known:
                if (G := gradients[place]) is None:
                    return None
                G = G if sp.issparse(G) else np.reshape(G, (arg.size, atom.size))
                terms.append(sp.csr_array(G.T) @ self.rows(arg))
        return sum(terms[1:], terms[0])


def _spread(entries: Matrix, shape: Shape) -> Matrix:
    same = entries.size == np.prod(shape)
    return (entries if same else np.broadcast_to(entries, shape)).ravel("F")


def _gathering(atom: cp.Expression, weights: Array) -> Matrix:
    """Adds the weighted entries of an atom's argument along its axis."""
    if atom.size == 1:
        return weights[None]
    shape = atom.args[0].shape
    kept = np.sum(np.broadcast_to(False, shape), axis=atom.axis, keepdims=True).shape
    places = _spread(numbered(kept), shape), np.arange(len(weights))
    return sp.csr_array((weights, places), shape=(atom.size, len(weights)))


def _product(M: Matrix, shape: Shape, is_left: bool) -> Matrix:
    """The matrix of X ↦ XM if X is the left factor, and else of X ↦ MX."""
    M = M.reshape(1, -1) if M.ndim == 1 else M.T if is_left else M
    if len(shape) == 1:
        return M
    identity = sp.eye_array(shape[not is_left], format="csr")
    return sp.kron(M, identity, format="csr") if is_left else sp.kron(identity, M, format="csr")
