"""A total that is written as min t subject to Σ losses ≤ t."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import cvxpy as cp

from convexsv.cvxpy_tree.constraints import EQUALITIES, INEQUALITIES, Inequality, paired
from convexsv.cvxpy_tree.nodes import attributes_of, sense
from convexsv.cvxpy_tree.variables import holds
from convexsv.solving.structured.recognition.affine import Affine, Unrecognised
from convexsv.solving.structured.tall.maps import layout_of
from convexsv.solving.structured.tall.terms import OpenWalk, uniform, without


@dataclass(frozen=True)
class Epigraph:
    """The constraint is tight, so it defines the variable, and its multiplier is known."""

    variable: cp.Variable
    definition: Affine
    multipliers: list[tuple[cp.Constraint, float]]  # also of t ≥ 0, if the total is never negative


def as_epigraph(constraint: Any, problem: cp.Problem, walk: OpenWalk) -> Epigraph | None:
    """None unless the constraint bounds a number that is otherwise only a cost."""
    if type(constraint) not in (*EQUALITIES, *INEQUALITIES) or constraint.size > 1:
        return None
    with suppress(Unrecognised):
        row = walk.read(*paired(constraint))
        objective = walk.read(problem.objective.expr).scaled(sense(problem))
        for pick, cost in product(row.picks, objective.picks):
            t, weight = pick.leaf, uniform(pick.weight)
            if cost.leaf is not t or type(t) is not cp.Variable or t.size > 1 or not weight:
                continue
            multiplier = -uniform(cost.weight) / weight
            if multiplier <= 0 and type(constraint) in INEQUALITIES:
                continue
            rest = layout_of([without(row, pick), without(objective, cost)]).leaves
            others = [*problem.constraints, *t.domain, *rest]
            uses = [each for each in others if each is not constraint and holds(each, t)]
            is_nonneg = (total := _bound_below(constraint, t)) is not None and total.is_nonneg()
            are_idle = all(is_nonneg and _is_sign_constraint(each, t) for each in uses)
            if are_idle and attributes_of(t) <= {"nonneg"}:
                multipliers = [(constraint, multiplier), *((c, 0.0) for c in uses)]
                return Epigraph(t, without(row, pick).scaled(-1 / weight), multipliers)
    return None


def _bound_below(constraint: cp.Constraint, t: cp.Variable) -> cp.Expression | None:
    """The f of a constraint that reads f ≤ t."""
    is_bound = type(constraint) is Inequality and constraint.args[1] is t
    return constraint.args[0] if is_bound else None


def _is_sign_constraint(constraint: cp.Constraint, t: cp.Variable) -> bool:
    return (floor := _bound_below(constraint, t)) is not None and floor.is_zero()
