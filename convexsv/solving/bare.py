"""A cp.Problem that is passed as it is, and so shares its variables with the user."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cvxpy as cp

from convexsv.certificates.pair import DerivedPair, Pair
from convexsv.cvxpy_tree.definite import with_definite_forms
from convexsv.cvxpy_tree.evaluation import UndeterminedError
from convexsv.cvxpy_tree.outcome import record_outcome
from convexsv.cvxpy_tree.rewriting import without_infinite_bounds
from convexsv.cvxpy_tree.rolling import rolled_with_groups
from convexsv.cvxpy_tree.variables import assign, dual_values, store_dual_values
from convexsv.duality.dualize import dualization
from convexsv.solving.solution import Solution


@contextmanager
def left_as_it_is(source: Any) -> Iterator[None]:
    """Put back the values and multipliers of a problem, which certifying overwrites."""
    problems = [source] if isinstance(source, cp.Problem) else []
    variables = [(v, v.value) for problem in problems for v in problem.variables()]
    multipliers = [(problem, dual_values(problem)) for problem in problems]
    try:
        yield
    finally:
        for variable, value in variables:
            variable.save_value(value)
        for problem, found in multipliers:
            store_dual_values(problem, found)


def store_solution(problem: cp.Problem, solution: Solution, pair: Pair | None) -> None:
    """Leave the certified point and its multipliers in the problem, and nothing of any other.

    `pair` is the one that gave the point.
    """
    store_dual_values(problem, ())
    if not (has_point := assign(problem, solution.variables)):
        for variable in problem.variables():
            variable.save_value(None)
    record_outcome(problem, solution.status, solution.value)
    if not (has_point and solution.multipliers):
        return
    if isinstance(pair, DerivedPair) and pair.primal is problem:
        stated = posed = problem
        groups, derivation = [[constraint] for constraint in problem.constraints], pair.derivation
    else:
        stated = with_definite_forms(without_infinite_bounds(problem))
        posed, groups = rolled_with_groups(stated)
        derivation = dualization(posed)
    # A solver may leave out the dual's auxiliary variables.
    point = derivation.completed(solution.multipliers)
    own = {id(new): old for new, old in zip(stated.constraints, problem.constraints, strict=True)}
    group_of = {id(new): group for new, group in zip(posed.constraints, groups, strict=True)}
    for multiplier in derivation.multipliers:
        group = [own[id(constraint)] for constraint in group_of.get(id(multiplier.constraint), ())]
        if not group or (len(group) > 1 and len(group[0].shape) > 1):
            continue  # that of an attribute, or of matrices whose entries were rearranged
        for place, variable in enumerate(multiplier.variables):
            with suppress(UndeterminedError):
                parts = point(variable).reshape(len(group), -1)
                for constraint, part in zip(group, parts, strict=True):
                    target = constraint.dual_variables[place]
                    target.save_value(part.reshape(target.shape))
