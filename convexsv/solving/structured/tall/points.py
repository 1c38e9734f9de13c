"""From an iterate to a feasible point of the user's problem. Only short parts are repaired."""

import cvxpy as cp
import numpy as np

from convexsv.arrays import EPS, Array, Indices, Mask
from convexsv.certificates.repair import is_repaired_in_proportion, repair
from convexsv.cvxpy_tree.constraints import paired
from convexsv.cvxpy_tree.evaluation import Point, current_value
from convexsv.solving.structured.tall.reading import Reading
from convexsv.solving.structured.tall.residuals import Residuals
from convexsv.solving.structured.tall.rest import Rest
from convexsv.solving.structured.tall.terms import value_at

_MOST_BROKEN_ROWS = 5000


def repair_rest(rest: Rest, rows: Residuals, is_hard: Mask, x: Array, exact: Indices) -> None:
    """The rest's variables hold x. Move them onto its constraints, and onto broken hard rows."""
    constraints = list(rest.problem.constraints)
    if is_hard.any():
        broken = np.flatnonzero(is_hard & (rows.times(rest.selection @ x) + rows.constant > 0))
        if 0 < len(broken) <= _MOST_BROKEN_ROWS:
            tight = np.union1d(broken, exact[is_hard[exact]])
            constraints.append(rows.gather(tight) @ rest.theta + rows.constant[tight] <= 0)
    if constraints or any(variable.domain for variable in rest.problem.variables()):
        problem = cp.Problem(rest.problem.objective, constraints)
        # The constraints alone do not show a variable's unit, as when a bias all but cancels.
        if not is_repaired_in_proportion(problem):
            repair(problem, is_priced=True)


def store_slacks(primal: cp.Problem, reading: Reading, short: list[cp.Variable]) -> None:
    """Give each long variable its best value for those that the short ones hold."""
    point = Point({variable.id: np.zeros(variable.shape) for variable in primal.variables()})
    for variable in short:
        if (value := current_value(variable)) is not None:
            point.values[variable.id] = value
    for each in reversed(reading.convolutions):
        point.values[each.variable.id] = each.best(point).reshape(each.variable.shape, order="F")
    found = {slack.id: np.zeros(slack.size) for slack, _, _ in reading.slacks}
    for slack, entries, pieces in reading.slacks:
        found[slack.id][entries] = np.max([value_at(piece, point) for piece in pieces], axis=0)
        point.values[slack.id] = found[slack.id].reshape(slack.shape, order="F")
    for _ in range(2 if reading.definitions else 1):  # a definition follows a slack that was raised
        for variable, formula in reversed(reading.definitions):
            point.values[variable.id] = value_at(formula, point).reshape(variable.shape, order="F")
        # As the user wrote it, a row may round otherwise, as (f + 1) − 1 − f does.
        for constraint, pick in reading.bounding:
            excess = point(*paired(constraint)).ravel(order="F") / -pick.weight
            if pick.leaf.id in found and len(broken := np.flatnonzero(excess > 0)):
                entries, places = found[pick.leaf.id], pick.positions()[broken]
                np.add.at(entries, places, 2 * excess[broken] + EPS * abs(entries[places]))
    # Rounding excuses a small error in an equality, but none in v ≥ 0.
    for bound in reading.limits:
        (pick,) = bound.picks
        v = point.values[pick.leaf.id].ravel(order="F")
        v = np.where(pick.weight * v + bound.constant > 0, -bound.constant / pick.weight, v)
        point.values[pick.leaf.id] = v.reshape(pick.leaf.shape, order="F")
    for variable in primal.variables():
        variable.save_value(point.values[variable.id])
