"""One nonlinear atom under one weight, and the steps that all conjugate rules share.

For g ≥ 0 and convex f, g·f(a) = sup over u of ⟨u, a⟩ − g·f*(u/g). A rule makes u, which passes on
to the argument as its weight, and charges the dual objective the cost g·f*(u/g).
"""

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array
from convexsv.cvxpy_tree.atoms import AxisAtom, NegExpression
from convexsv.cvxpy_tree.evaluation import Point, UndeterminedError, is_symmetric
from convexsv.cvxpy_tree.nodes import has_symmetric_values
from convexsv.duality.lagrangian import Lagrangian, Unknown
from convexsv.duality.terms import ONE, ZERO, Term, along_axis, inner, reshaped, summed

# A solver leaves about this much in place of a zero, so nothing smaller can be divided by.
NOISE = 1e-6


class Summand:
    """The term outer × weight × atom, or minus that for a concave atom.

    A rule may divide by a constant `weight`. A constant that may be zero is `outer` instead, which
    multiplies all that the rule adds.
    """

    def __init__(
        self, lagrangian: Lagrangian, atom: cp.Expression, weight: Term, outer: Term = ONE
    ) -> None:
        self.lagrangian, self.atom, self.weight, self.outer = lagrangian, atom, weight, outer

    def entrywise(self, term: Term) -> Term:
        """A term of the atom's shape, in the shape of its argument."""
        return along_axis(term, self.atom) if isinstance(self.atom, AxisAtom) else term

    def conjugate(
        self, argument: cp.Expression, stem: str = "u", symmetric: bool = False
    ) -> Unknown:
        """The variable u, with ⟨u, argument⟩ added to the Lagrangian."""
        unknown = self.unknown(argument, stem, symmetric or self._keeps_symmetry(argument))
        self.lagrangian.push(argument, self.entrywise(self.outer) * unknown.term)
        if self.outer is ONE:
            own = self.atom.args[0]
            is_opposite = type(argument) is NegExpression and argument.args[0] is own
            unknown.slot = (0, 1) if argument is own else (0, -1) if is_opposite else None
        # The atom is monotone in an argument that is not affine, so u has one sign.
        if not argument.is_concave():
            unknown.lower = ZERO
        elif not argument.is_convex():
            unknown.upper = ZERO
        return unknown

    def unknown(self, argument: cp.Expression, stem: str, symmetric: bool = False) -> Unknown:
        unknown = self.lagrangian.unknown(argument.shape, stem, symmetric=symmetric)
        unknown.argument, unknown.atom, unknown.weight = argument, self.atom, self.weight
        unknown.outer = None if self.outer is ONE else self.entrywise(self.outer)
        return unknown

    def even_conjugate(self) -> tuple[Unknown, cp.Expression]:
        """u and the argument a, for an f that ignores signs: f(|z|) and f(z₊) need one variable."""
        a = self.atom.args[0]
        if type(a) is cp.abs and a.args[0].is_affine():
            a = a.args[0]
        if (z := inside_pos(a)) is None:
            return self.conjugate(a), a
        unknown = self.conjugate(z, "alpha")
        unknown.lower = ZERO
        return unknown, a

    def charge(self, factor: Term, cost: cp.Expression) -> None:
        """Subtract the sum of factor × cost from the dual objective."""
        outer = self.outer if cost.size == self.atom.size else self.entrywise(self.outer)
        self.lagrangian.objective.append(-inner(outer * factor, cost))

    def charge_constant(self, factor: Term) -> None:
        self.lagrangian.objective.append(-summed(self.outer * factor, self.atom.shape))

    def keep_between(self, unknown: Unknown, lower: Term | None, upper: Term | None) -> None:
        """Bounds from the domain of f*, which are never tighter than a sign that u already has."""
        unknown.lower, unknown.upper = unknown.lower or lower, unknown.upper or upper

    def sums_to(self, unknown: Unknown, amount: Term) -> None:
        """Σu = amount along the atom's axis. The multiplier adds to each entry of the slope."""
        atom = self.atom
        sums = reshaped(cp.sum(unknown.variable, axis=atom.axis), atom.shape)
        condition = sums == amount.expression(None if amount.is_uniform() else atom.shape)
        unknown.conditions.append(condition)
        slope, unknown.slope = unknown.slope or (lambda: ZERO), None
        unknown.slope_at = lambda point: (
            point(slope().expression()) + self.multiplier(point, condition)
        )

    def multiplier(self, point: Point, condition: cp.Constraint) -> Array:
        """The multiplier of a condition with the atom's shape, in the shape of its argument."""
        values = cp.Constant(point.multiplier(condition).reshape(self.atom.shape))
        return point(self.entrywise(Term.of(values)).expression())

    def _keeps_symmetry(self, argument: cp.Expression) -> bool:
        """Whether u may as well be symmetric: f(a') = f(a) for these atoms, and here a' = a."""
        if argument.ndim != 2 or argument.size == 1 or getattr(self.atom, "axis", None) is not None:
            return False
        weights = [term.body for term in (self.weight, self.outer) if term.body is not None]
        return (
            any(map(has_symmetric_values, argument.variables()))
            and argument.is_affine()
            and all(map(is_symmetric, [argument, *weights]))
        )


def inside_pos(expression: cp.Expression) -> cp.Expression | None:
    """z, if the expression is max(z, 0) or −min(−z, 0)."""
    term = Term.of(expression)
    atom = term.body
    sign = {cp.maximum: 1, cp.minimum: -1}.get(type(atom))
    if atom is None or term.ratio != sign or term.factors or len(atom.args) != 2:
        return None
    for z, other in (atom.args, atom.args[::-1]):
        if other.is_constant() and other.is_zero() and z.shape == expression.shape:
            return z if sign == 1 else -z
    return None


def sharing_order(atom: cp.Expression) -> list[int]:
    """The places of a maximum's arguments, constants last. All but the last get a dual variable."""
    return sorted(range(len(atom.args)), key=lambda k: atom.args[k].is_constant())


def clear_of_zero(values: Array) -> Array:
    if np.any(np.abs(values) < NOISE):
        raise UndeterminedError("a division by what may be zero")
    return values
