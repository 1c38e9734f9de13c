"""A problem's variables and multipliers by name, which is how a formulation's rules know them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, Named, dense

# For each constraint of a problem in turn, the value of each part of its multiplier.
DualValues: TypeAlias = tuple[tuple[Array | None, ...], ...]


def in_order(variables: Iterable[cp.Variable]) -> list[cp.Variable]:
    """In the order in which they were made, which is the same in every run of a model."""
    return sorted({variable.id: variable for variable in variables}.values(), key=lambda v: v.id)


def is_unnamed(variable: cp.Variable) -> bool:
    return bool(variable.name() == f"var{variable.id}")


def holds(term: cp.Expression | cp.Constraint, variable: cp.Variable) -> bool:
    return any(each is variable for each in term.variables())


def variable_ids(term: cp.Expression | cp.Constraint | cp.Problem) -> set[int]:
    return {variable.id for variable in term.variables()}


def by_name(problem: cp.Problem) -> dict[str, cp.Variable]:
    """The variables under distinct names. Those without one are var1, var2 and so on."""
    named: dict[str, cp.Variable] = {}
    for number, variable in enumerate(in_order(problem.variables()), start=1):
        name = f"var{number}" if is_unnamed(variable) else variable.name()
        named[f"{name}_{number}" if name in named else name] = variable
    return named


def values(problem: cp.Problem) -> Named:
    return {
        name: dense(variable.value)[()]
        for name, variable in by_name(problem).items()
        if variable.value is not None
    }


def multipliers(problem: cp.Problem) -> Named:
    """The multipliers of the labelled constraints. A label used in a loop gives one array."""
    labelled = defaultdict(list)
    for constraint in problem.constraints:
        value = constraint.dual_value if constraint.label else None
        if value is not None and not isinstance(value, list):
            labelled[constraint.label].append(dense(value).reshape(constraint.shape, order="F"))
    return {
        label: parts[0][()] if len(parts) == 1 else np.concatenate([p.ravel() for p in parts])
        for label, parts in labelled.items()
    }


def fits(value: Array, variable: cp.Variable) -> bool:
    return bool(value.size == variable.size and np.isfinite(value).all())


def assign(problem: cp.Problem, point: Named) -> bool:
    """Set every variable from the value of its name, if each has a finite one of its size."""
    by_id = {v.id: point[name] for name, v in by_name(problem).items() if name in point}
    return assign_by_id(problem, by_id)


def assign_by_id(problem: cp.Problem, point: dict[int, Array]) -> bool:
    variables = problem.variables()
    found = {v.id: dense(point[v.id]) for v in variables if v.id in point}
    if not all(v.id in found and fits(found[v.id], v) for v in variables):
        return False
    for variable in variables:
        variable.save_value(found[variable.id].reshape(variable.shape))
    return True


def dual_values(problem: cp.Problem) -> DualValues:
    return tuple(tuple(part.value for part in c.dual_variables) for c in problem.constraints)


def store_dual_values(problem: cp.Problem, found: DualValues) -> None:
    """Set the multipliers, or clear them all if none were found."""
    for number, constraint in enumerate(problem.constraints):
        for place, part in enumerate(constraint.dual_variables):
            part.save_value(found[number][place] if found else None)
