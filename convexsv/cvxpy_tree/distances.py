"""Squared distances from many points to one centre, multiplied out: ‖xᵢ‖² − 2xᵢᵀc + ‖c‖².

The rows then share one quadratic, where each had a cone of its own.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import EPS, Array, row_squares
from convexsv.cvxpy_tree.atoms import PNORMS, POWERS, Sum
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.cvxpy_tree.nodes import children_first, nodes_of
from convexsv.cvxpy_tree.rewriting import with_replaced


def with_expanded_distances(
    problem: cp.Problem, fewest: int = 2, is_centred: bool = False
) -> cp.Problem:
    """Wherever there are `fewest` points or more.

    If `is_centred`, x and c are measured from the points' median, so that no digits cancel.
    """
    nodes = nodes_of(problem)
    sums = {id(node): found for node in nodes if (found := _summed_squares(node, fewest))}
    if not sums:
        return problem
    # Multiplied out, a distance no longer shows that it is nonnegative, as a curved atom may need.
    arguments = (arg for node in nodes if _is_curved(node) for arg in node.args)
    hinges = {id(node) for node in nodes if _is_hinge(node)}
    inside = set(map(id, children_first(arguments, skip=hinges)))
    # One origin and one atom for each centre.
    shared: dict[int, tuple[Array, cp.Expression, cp.Expression]] = {}

    def expanded(node: Any) -> Any:
        if id(node) not in sums or id(node) in inside:
            return node
        offsets, axis, divisor = sums[id(node)]
        if (found := _points_and_centre(offsets, axis)) is None or len(found[0]) < fewest:
            return node
        points, factor, centre = found
        if centre.id not in shared:
            origin, c = np.zeros(centre.size), cp.vec(centre, order="F")
            if is_centred:
                origin = np.median(points, axis=0)
                c = c - origin
            shared[centre.id] = origin, c, cp.sum_squares(c)
        origin, c, square = shared[centre.id]
        points = points - origin
        distances = factor**2 / divisor * (row_squares(points) - 2 * points @ c + square)
        total = cp.sum(distances) if axis is None else distances
        return total if total.shape == node.shape else cp.reshape(total, node.shape, order="F")

    return with_replaced(problem, expanded)


def _summed_squares(node: Any, fewest: int) -> tuple[Any, int | None, float] | None:
    """The matrix that is squared, the axis of the sum, and what that is divided by."""
    if type(node) not in (cp.quad_over_lin, Sum, *POWERS):
        return None
    inner = node.args[0]
    matrix = inner if type(node) is cp.quad_over_lin or not inner.args else inner.args[0]
    if matrix.ndim != 2 or max(matrix.shape) < fewest:
        return None
    if type(node) is cp.quad_over_lin:
        divisor = node.args[1]
        is_number = type(divisor) is cp.Constant and divisor.value > 0
        return (matrix, node.axis, divisor.value.item()) if is_number else None
    if type(node) is Sum and _is_square(inner):
        return matrix, node.axis, 1.0
    if _is_square(node) and type(inner) in PNORMS and inner.p == 2:
        return matrix, inner.axis, 1.0
    return None


def _is_curved(node: Any) -> bool:
    """Whether it is an atom that is neither affine nor a maximum."""
    is_atom = isinstance(node, cp.Expression) and bool(node.args)
    is_maximum = type(node) in (cp.max, cp.maximum, cp.sum_largest)
    return is_atom and not node.is_atom_affine() and not is_maximum


def _is_hinge(node: Any) -> bool:
    """Whether it is nonnegative whatever its other arguments are."""
    return type(node) is cp.maximum and any(a.is_constant() and a.is_nonneg() for a in node.args)


def _is_square(node: Any) -> bool:
    return type(node) in POWERS and node.p_used == 2


def _points_and_centre(offsets: Any, axis: Any) -> tuple[Array, float, cp.Variable] | None:
    """X, k and c, if the offsets along the axis are k(c − xᵢ)."""
    variables = offsets.variables()
    if len(variables) != 1 or not offsets.is_affine() or offsets.parameters():
        return None
    (centre,) = variables
    if centre.size not in offsets.shape or offsets.is_complex():
        return None
    at_zero = Point({centre.id: np.zeros(centre.shape)})(offsets)
    # An affine map is known by one random step. This one is so long that the points vanish in it.
    length = 2.0**80 * (abs(at_zero).max() or 1.0)
    step = length * np.random.default_rng(0).uniform(1, 2, centre.size)
    slopes = Point({centre.id: step.reshape(centre.shape, order="F")})(offsets)
    for own, X, moved in ((1, at_zero, slopes), (0, at_zero.T, slopes.T)):
        if axis in (None, own, own - 2) and X.shape[1] == centre.size:
            k = float(moved[0, 0] / step[0])
            if k and np.all(abs(moved - k * step) <= 4 * EPS * abs(k) * step):
                return -X / k, k, centre
    return None
