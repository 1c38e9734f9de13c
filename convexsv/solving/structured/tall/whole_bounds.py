"""Bounds on a variable's parts, or on its largest entry, as one vector for each side.

In the dual, each would have a slack of its own. Together they have one for each row.
"""

from collections import defaultdict
from contextlib import suppress

import cvxpy as cp
import numpy as np

from convexsv.cvxpy_tree.constraints import Inequality
from convexsv.cvxpy_tree.requirements import each_entry
from convexsv.solving.structured.recognition.affine import Affine, Unrecognised, require
from convexsv.solving.structured.recognition.tree import Walk


def with_whole_bounds(problem: cp.Problem) -> cp.Problem:
    """The same feasible set, in the same variables. The multipliers are others."""
    sides: dict[tuple[int, float], list[tuple[cp.Constraint, Affine]]] = defaultdict(list)
    for constraint in (c for c in problem.constraints if type(c) is Inequality):
        with suppress(Unrecognised):
            row = Walk().read(each_entry(constraint))
            require(len(row.picks) == 1 and not row.products)
            pick, signs = row.picks[0], np.unique(np.sign(row.picks[0].weight))
            require(type(pick.leaf) is cp.Variable and len(signs) == 1 and signs[0])
            sides[pick.leaf.id, signs[0]].append((constraint, row))

    constraints = {id(constraint): constraint for constraint in problem.constraints}
    for (_, sign), bounds in sides.items():
        x = bounds[0][1].picks[0].leaf
        limits = np.full(x.size, np.inf)  # of sign·x
        for _, row in bounds:
            np.minimum.at(
                limits, row.picks[0].positions(), -row.constant / abs(row.picks[0].weight)
            )
        if np.isfinite(limits).all() and [c.shape for c, _ in bounds] != [x.shape]:
            for constraint, _ in bounds:
                constraints.pop(id(constraint), None)
            ends = sign * limits.reshape(x.shape, order="F")
            whole = x <= ends if sign > 0 else x >= ends
            constraints[id(whole)] = whole
    return cp.Problem(problem.objective, list(constraints.values()))
