"""A primal, respelt so that one conic solve also gives the variables of its dual.

A solver returns the multipliers of constraints, but the dual also has a subgradient for each atom.
So the atom's argument gets a shift that stays at 0, whose reduced cost is that subgradient. An atom
with no conjugate gives way to the graph that the derivation took for it, which has constraints.
"""

from collections import Counter, defaultdict
from typing import Any

import cvxpy as cp

from convexsv.arrays import Array
from convexsv.cvxpy_tree.atoms import IMPLICIT, QuadForm, wraps
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.cvxpy_tree.nodes import children_first, has_symmetric_values, roots_of
from convexsv.duality.lagrangian import Lagrangian, Unknown
from convexsv.duality.sweep import is_square


class Exposure:
    """`problem` is the primal itself while each of the `shifts` is 0."""

    def __init__(self, primal: cp.Problem, lagrangian: Lagrangian) -> None:
        self._multipliers = lagrangian.multipliers
        # The gradient of a square is linear, and so as accurate as the point.
        wanted = [u for u in lagrangian.unknowns if u.atom is not None and not _is_plain_square(u)]
        # A shift shows the sum over all uses of an atom, which the derivation may have taken apart.
        uses = Counter((id(u.atom), u.slot) for u in wanted)
        uses.update((id(graph.atom), None) for graph in lagrangian.graphs)
        shared = _shared_within_atoms(primal) if uses else set()
        whole = {key for key, count in uses.items() if count == 1 and key[0] not in shared}
        # Formulas for some of an atom's variables agree only with the formulas for its others.
        partly = {id(u.atom) for u in wanted if u.slot is None or _is_quadratic(u.atom)}
        self._graphs = {id(g.atom): g for g in lagrangian.graphs if (id(g.atom), None) in whole}
        self._waiting: dict[int, list[Unknown]] = defaultdict(list)
        for u in wanted:
            if (id(u.atom), u.slot) in whole and id(u.atom) not in partly:
                self._waiting[id(u.atom)].append(u)

        self._shifted: list[tuple[cp.Variable, Unknown]] = []
        self._added: list[cp.Constraint] = []
        self._copies: dict[int, Any] = {}
        self.problem = primal
        if self._waiting or self._graphs:
            objective, *constraints = map(self._respelt, [primal.objective, *primal.constraints])
            added = [self._respelt(constraint) for constraint in self._added]  # which may grow
            self.problem = cp.Problem(objective, constraints + added)
        self.shifts = [shift for shift, _ in self._shifted]
        # Whether the dual's point is then as feasible as the solver's own multipliers are.
        self.is_complete = len(self.shifts) == len(wanted) and not lagrangian.relations

    def _respelt(self, node: Any) -> Any:
        if id(node) not in self._copies:
            self._copies[id(node)] = self._copy(node)
        return self._copies[id(node)]

    def _copy(self, node: Any) -> Any:
        if graph := self._graphs.get(id(node)):
            self._added += graph.constraints
            return self._respelt(graph.value)
        if type(node) in IMPLICIT or (isinstance(node, cp.Expression) and node.is_affine()):
            return node
        args = [self._respelt(arg) for arg in node.args]
        for u in self._waiting.get(id(node), ()):
            assert u.slot is not None
            args[u.slot[0]] = self._with_shift(args[u.slot[0]], u)
        if all(new is old for new, old in zip(args, node.args, strict=True)):
            return node
        copy = node.copy(args)
        if isinstance(node, cp.Constraint):
            copy.dual_variables = node.dual_variables
        return copy

    def _with_shift(self, argument: cp.Expression, u: Unknown) -> cp.Expression:
        self._shifted.append((shift := cp.Variable(argument.shape), u))
        moved = argument + ((shift + shift.T) / 2 if has_symmetric_values(u.variable) else shift)
        # The rules of convexity may rest on the argument's sign.
        if argument.is_nonneg():
            return wraps.nonneg_wrap(moved)
        return wraps.nonpos_wrap(moved) if argument.is_nonpos() else moved

    def known(self, reduced_costs: list[Array]) -> dict[int, Array]:
        """By id, the dual's variables that a solve of `problem` shows, and the graphs' own."""
        point = Point.current(self.problem) if self._added else Point()
        for constraint in self._added:
            parts = self._multipliers.get(constraint, ()), point.multipliers.get(constraint.id, ())
            point.values |= {u.variable.id: value for u, value in zip(*parts, strict=False)}
        for (_, u), cost in zip(self._shifted, reduced_costs, strict=True):
            assert u.slot is not None
            point.values[u.variable.id] = u.slot[1] * cost
        return point.values


def _shared_within_atoms(problem: cp.Problem) -> set[int]:
    """The nodes that have several uses, one of them inside a nonlinear atom, by `id`."""
    roots = roots_of(problem)
    paths, inner = Counter(map(id, roots)), set[int]()
    for node in reversed(list(children_first(roots))):
        for arg in node.args:
            paths[id(arg)] += paths[id(node)]
            if id(node) in inner or not node.is_atom_affine():
                inner.add(id(arg))
    return {key for key in inner if paths[key] > 1}


def _is_quadratic(atom: Any) -> bool:
    return type(atom) is QuadForm or is_square(atom)


def _is_plain_square(u: Unknown) -> bool:
    return _is_quadratic(u.atom) and u.weight is not None and u.weight.is_constant()
