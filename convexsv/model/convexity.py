"""Why CVXPY's rules do not show a problem to be convex, in words."""

from typing import Any

import cvxpy as cp

from convexsv.cvxpy_tree.atoms import POWERS, AddExpression, DivExpression, MulExpression
from convexsv.cvxpy_tree.constraints import Equality, Inequality
from convexsv.cvxpy_tree.nodes import every_node
from convexsv.cvxpy_tree.variables import by_name, variable_ids


def why_not_dcp(problem: cp.Problem) -> str:
    """Names the first part that breaks the rules, and the innermost step in it that does."""
    parts = [("the objective", problem.objective)] + [
        (f"constraint {constraint.label or number}", constraint)
        for number, constraint in enumerate(problem.constraints, start=1)
    ]
    place, part = next((place, part) for place, part in parts if not part.is_dcp())
    node = next(node for node in every_node(part, set()) if not node.is_dcp())
    held = variable_ids(node)
    names = [name for name, variable in by_name(problem).items() if variable.id in held]
    listed = ", ".join(names[:4]) + ", …" * (len(names) > 4)
    return f"CVXPY cannot see that {place} is convex in {listed}: it {_step(node)}"


def _step(node: Any) -> str:
    varying = [arg for arg in node.args if not arg.is_constant()]
    curved = next((arg for arg in varying if not arg.is_affine()), None)
    if isinstance(node, cp.Minimize | cp.Maximize):
        return f"{'minimises' if isinstance(node, cp.Minimize) else 'maximises'} {_term(curved)}"
    if type(node) is Inequality:
        lesser, greater = node.args
        if lesser.is_convex():
            return f"has {_term(greater)} on its greater side"
        return f"has {_term(lesser)} on its lesser side"
    if isinstance(node, cp.Constraint):
        what = "an equation" if type(node) is Equality else "a cone"
        return f"is {what}, which must be affine" + (f", with {_term(curved)}" if curved else "")
    if type(node) is DivExpression and not node.args[1].is_constant():
        return "divides by an expression that holds a variable"
    if isinstance(node, MulExpression | DivExpression):
        if len(varying) > 1:
            return "multiplies two expressions that hold variables"
        return f"multiplies {_term(curved)} by numbers of both signs"
    if type(node) is AddExpression:
        convex = next(arg for arg in varying if not arg.is_concave())
        return f"adds {_term(convex)} and {_term(next(a for a in varying if not a.is_convex()))}"
    if curved is None:
        return f"has {_name(node)}, which is neither convex nor concave for these arguments"
    return f"applies {_name(node)} to {_term(curved)}"


def _term(node: Any) -> str:
    atom = node
    while atom.is_atom_affine() and (inner := [a for a in atom.args if not a.is_affine()]):
        atom = inner[0]
    return f"a {'convex' if node.is_convex() else 'concave'} term (from {_name(atom)})"


def _name(atom: Any) -> str:
    if type(atom) in POWERS:
        return f"the power {float(atom.p.value):g}"
    name = type(atom).__name__.removesuffix("Approx").removesuffix("Atom")
    spoken = {"Pnorm": "a norm", "QuadForm": "quad_form", "quad_over_lin": "a sum of squares"}
    return spoken.get(name, name)
