"""Sequential minimal optimisation of ½xᵀHx − qᵀx on a box, where G = q − Hx.

Each group of entries keeps its sum. The entries of the group `LOOSE` are in no sum.
"""

import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.backends.compiling import compiled, part_of_compiled

LOOSE = -1

# The last bits of a number hold its place, so that one integer maximum finds both.
_PLACE = 2**20 - 1


@part_of_compiled
def _with_place(value: float, k: int) -> int:
    """Positive floats are in the order of their bits, and negative ones are under 0."""
    return (np.float64(value).view(np.int64) & ~_PLACE) | k  # type: ignore[return-value]


@compiled
def descend(
    H: Array,
    slots: Indices,
    diagonal: Array,
    G: Array,
    x: Array,
    lower: Array,
    upper: Array,
    group: Indices,
    goal: float,
    most: int,
) -> int:
    """Move x and G until the violation is at most `goal`. Returns the number of steps.

    Row k of the matrix is H[slots[k]]. An entry whose slot is −1 stays where it is.
    """
    first, last, largest = group[0], group[0], 0.0
    for k in range(len(x)):
        first, last, largest = min(first, group[k]), max(last, group[k]), max(largest, diagonal[k])
    flattest, turn = 1e-14 * largest + 1e-300, 32 if first == last else 8
    cannot_rise, cannot_fall = np.empty(len(x)), np.empty(len(x))
    steps, before, matrix = 0, -1, (H, slots, diagonal)
    while before < steps < most:
        before = steps
        for g in range(first, last + 1):
            top, bottom = -np.inf, np.inf
            for k in range(len(x)):
                moves = (group[k] == g) & (slots[k] >= 0)
                cannot_rise[k] = 0.0 if moves & (x[k] < upper[k]) else -np.inf
                cannot_fall[k] = 0.0 if moves & (x[k] > lower[k]) else np.inf
            for k in range(len(x)):
                top, bottom = max(top, G[k] + cannot_rise[k]), min(bottom, G[k] + cannot_fall[k])
            box = lower, upper, cannot_rise, cannot_fall
            if g == LOOSE and max(top, -bottom) > goal:
                steps += _single_steps(matrix, G, x, box, max(top, -bottom), flattest, turn)
            elif g != LOOSE and top - bottom > goal:
                steps += _pair_steps(matrix, G, x, box, top, bottom, flattest, turn)
    return steps


@part_of_compiled
def _move(x: Array, box: tuple[Array, Array, Array, Array], k: int, step: float) -> None:
    lower, upper, cannot_rise, cannot_fall = box
    if step >= upper[k] - x[k]:
        x[k] = upper[k]
    elif step <= lower[k] - x[k]:
        x[k] = lower[k]
    else:
        x[k] = min(max(x[k] + step, lower[k]), upper[k])
    cannot_rise[k] = 0.0 if x[k] < upper[k] else -np.inf
    cannot_fall[k] = 0.0 if x[k] > lower[k] else np.inf


@part_of_compiled
def _pair_steps(
    matrix: tuple[Array, Indices, Array],
    G: Array,
    x: Array,
    box: tuple[Array, Array, Array, Array],
    top: float,
    bottom: float,
    flattest: float,
    most: int,
) -> int:
    """Each pair is the steepest entry that can rise, and the partner that gains most with it."""
    (H, slots, diagonal), (lower, upper, cannot_rise, cannot_fall) = matrix, box
    steepest, unit = 0, 1 / (top - bottom)
    for k in range(len(x)):
        steepest = max(steepest, _with_place((G[k] - bottom) + cannot_rise[k], k))
    for steps in range(most):
        i, best = steepest & _PLACE, 0
        Hi, Gi, Hii = H[slots[i]], G[i], diagonal[i]
        for k in range(len(x)):
            lead = max(Gi - G[k] - cannot_fall[k], 0.0) * unit
            curvature = max(Hii + diagonal[k] - 2 * Hi[k], flattest)
            best = max(best, _with_place(lead * lead / curvature, k))
        if steepest <= _PLACE or best <= _PLACE:
            return steps
        j = best & _PLACE
        step = (Gi - G[j]) / max(Hii + diagonal[j] - 2 * Hi[j], flattest)
        step = min(step, upper[i] - x[i], x[j] - lower[j])
        _move(x, box, i, step)
        _move(x, box, j, -step)
        Hj, steepest = H[slots[j]], 0
        for k in range(len(x)):
            G[k] -= step * (np.float64(Hi[k]) - Hj[k])
            steepest = max(steepest, _with_place((G[k] - bottom) + cannot_rise[k], k))
    return most


@part_of_compiled
def _single_steps(
    matrix: tuple[Array, Indices, Array],
    G: Array,
    x: Array,
    box: tuple[Array, Array, Array, Array],
    violation: float,
    flattest: float,
    most: int,
) -> int:
    """Each moves the steepest entry alone."""
    (H, slots, diagonal), (lower, upper, cannot_rise, cannot_fall) = matrix, box
    Hi, step = H[0], 0.0
    for steps in range(most + 1):
        steepest = 0
        for k in range(len(x)):
            G[k] -= step * Hi[k]
            slope = max(G[k] + cannot_rise[k], -G[k] - cannot_fall[k])
            steepest = max(steepest, _with_place(slope / violation, k))
        if steepest <= _PLACE or steps == most:
            return steps
        i = steepest & _PLACE
        step = min(max(G[i] / max(diagonal[i], flattest), lower[i] - x[i]), upper[i] - x[i])
        _move(x, box, i, step)
        Hi = H[slots[i]]
    return most


@part_of_compiled
def _extremes(
    G: Array, x: Array, lower: Array, upper: Array, group: Indices, g: int
) -> tuple[float, float]:
    """In one group, the largest G that can rise and the least that can fall."""
    top, bottom = (0.0, 0.0) if g == LOOSE else (-np.inf, np.inf)
    for k in range(len(x)):
        top = max(top, G[k] if (group[k] == g) & (x[k] < upper[k]) else -np.inf)
        bottom = min(bottom, G[k] if (group[k] == g) & (x[k] > lower[k]) else np.inf)
    return top, bottom


@compiled
def violation(G: Array, x: Array, lower: Array, upper: Array, group: Indices, count: int) -> float:
    """The most by which a G that can rise is above one of its group that can fall."""
    most = 0.0
    for g in range(LOOSE, count):
        top, bottom = _extremes(G, x, lower, upper, group, g)
        most = max(most, top - bottom)
    return most


@compiled
def pressures(G: Array, x: Array, lower: Array, upper: Array, group: Indices, count: int) -> Array:
    """How hard G pushes each entry up, and down, from the middle of its group's extremes."""
    middles, found = np.zeros(count + 1), np.empty((2, len(x)))
    for g in range(count):
        middles[g] = _middle(*_extremes(G, x, lower, upper, group, g))
    for k in range(len(x)):
        slope = G[k] - middles[group[k]]
        found[0, k] = slope if x[k] < upper[k] else -np.inf
        found[1, k] = -slope if x[k] > lower[k] else -np.inf
    return found


@part_of_compiled
def _middle(top: float, bottom: float) -> float:
    """Of an interval, or else its one finite end."""
    if np.isfinite(top) and np.isfinite(bottom):
        return (top + bottom) / 2
    return top if np.isfinite(top) else bottom if np.isfinite(bottom) else 0.0


@part_of_compiled
def reach(x: Array) -> float:
    """The room where there is no bound. It prices a violation of rounding size by x itself."""
    total = 0.0
    for value in x:
        total += abs(value)
    return 4 * total if total else 1.0


@compiled
def levels(G: Array, x: Array, lower: Array, upper: Array, group: Indices, count: int) -> Array:
    """Each sum's multiplier ν. Of an interval it is the middle.

    With the room above and below each entry, it minimises Σ aboveₖ(Gₖ − ν)₊ + belowₖ(ν − Gₖ)₊.
    """
    nu, near = np.zeros(count), np.empty(len(G), np.intp)
    above, below, far = np.empty(len(G)), np.empty(len(G)), reach(x)
    for k in range(len(G)):
        above[k] = far if np.isinf(upper[k]) else upper[k] - x[k]
        below[k] = far if np.isinf(lower[k]) else x[k] - lower[k]
    for g in range(count):
        top, bottom, size = -np.inf, np.inf, 0
        for k in range(len(G)):
            if group[k] == g:
                # Rounding alone must not free an entry, as that would pick one end of the interval.
                least = 1e-12 * min(above[k] + below[k], 1e300)
                top = max(top, G[k] if above[k] > least else -np.inf)
                bottom = min(bottom, G[k] if below[k] > least else np.inf)
        if np.isinf(top) or np.isinf(bottom):
            nu[g] = _middle(top, bottom)
            continue
        for k in range(len(G)):
            near[size] = k
            size += (group[k] == g) & (bottom <= G[k] <= top)
        while size:  # a weighted median, by halving around one entry after another
            pivot, slope_below, slope_above = G[near[size // 2]], 0.0, 0.0
            for k in range(len(G)):
                if group[k] == g:
                    slope_below += below[k] if G[k] < pivot else -above[k]
                    slope_above += below[k] if G[k] <= pivot else -above[k]
            bottom = pivot if slope_below < 0 else bottom
            top = pivot if slope_above > 0 else top
            left = 0
            for k in near[:size]:
                near[left] = k
                left += bottom <= G[k] <= top and G[k] != pivot
            size = left
        nu[g] = (top + bottom) / 2
    return nu
