"""Known multipliers as the variables of a user's dual, where no label says which is which."""

from collections.abc import Iterator
from itertools import islice, product

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, Named
from convexsv.certificates.bracket import Bracket
from convexsv.certificates.pair import Pair
from convexsv.certificates.repair import objective_value
from convexsv.cvxpy_tree.variables import assign, by_name

_MOST_GUESSES = 200


def known_multipliers(pair: Pair, bracket: Bracket) -> Iterator[Named]:
    """Those of the primal and of the derived dual, as points of the user's dual."""
    found = (constraint.dual_value for constraint in pair.primal.constraints)
    pool = {
        f"#{k}": value for k, value in enumerate(found) if isinstance(value, np.ndarray | float)
    }
    pool |= bracket.lower.point
    return matching_points(pair.dual, pool, bracket.sense * bracket.upper.value, bracket.rule.tol)


def matching_points(dual: cp.Problem, pool: Named, value: float, tol: float) -> Iterator[Named]:
    """The choices from the pool at which the dual's objective is that value.

    An array with a negative entry is also tried negated. The dual holds each choice while it is
    yielded, and it need not be feasible.
    """
    variables = by_name(dual)

    def choices(name: str, size: int) -> list[Array]:
        ordered = sorted(pool, key=lambda other: other != name)
        fitting = {
            np.ravel(pool[n]).tobytes(): pool[n] for n in ordered if np.size(pool[n]) == size
        }
        return [*fitting.values(), *(-each for each in fitting.values() if np.min(each) < 0)]

    options = [choices(name, variable.size) for name, variable in variables.items()]
    for guess in islice(product(*options), _MOST_GUESSES):
        point = dict(zip(variables, guess, strict=True))
        if assign(dual, point) and abs(objective_value(dual) - value) <= tol * abs(value):
            yield point
