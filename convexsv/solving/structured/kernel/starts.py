"""Where the kernel box QP solver starts."""

import math

import numpy as np

from convexsv.arrays import Array
from convexsv.backends.compiling import compiled
from convexsv.kernels.gram import Gram
from convexsv.solving.structured.kernel.problem import KernelQP
from convexsv.solving.structured.linalg import sample
from convexsv.solving.structured.logdet.problem import best_vertex


def cold_start(qp: KernelQP, gram: Gram) -> Array:
    """The point nearest 0 or, if a sum asks for more, the weight put where samples are rare."""
    box, polytope = qp.box, qp.feasible
    x = polytope.clip(np.zeros(len(qp.q)))
    if not (lacking := -polytope.residual(x)).any():
        return x
    room = np.where(np.append(lacking, 0.0)[box.group] > 0, box.upper - x, x - box.lower)
    able = [np.flatnonzero((box.group == g) & (room > 0)) for g in range(box.count)]
    # A few entries of each group stand for an even spread over all of them.
    even = x.copy()
    for entries, mass in zip(able, lacking, strict=True):
        few = entries[sample(len(entries), 64)]
        even[few] += mass / max(len(few), 1)
    expansion = gram.expansion(qp.moving(qp.coefficients(even)))
    G = qp.descent(even, qp.plus_fixed(expansion.estimate(gram.rows)[0]))
    for entries, mass in zip(able, lacking, strict=True):
        if mass and len(entries):
            sign, caps = np.sign(mass), np.minimum(room[entries], abs(mass))
            filled, weights = best_vertex(sign * G[entries], caps, abs(mass))
            x[entries[filled]] += sign * weights
    return polytope.restore(x)


def warm_start(qp: KernelQP, earlier: KernelQP, x: Array) -> Array | None:
    """From the solution x of a problem with other hyperparameters.

    Where many entries were at a cap they mostly stay there, so x follows the caps.
    """
    old, new = earlier.feasible, qp.feasible
    if earlier is not qp:
        if not qp.has_samples_of(earlier):
            return None
        x = _following_caps(x, old.lower, old.upper, new.lower, new.upper)
    x = new.clip(x)
    if math.isfinite(x.sum()) and (new.meets_equalities(x) or new.holds(x := new.restore(x))):
        return x
    return None


@compiled
def _following_caps(
    x: Array, lower: Array, upper: Array, new_lower: Array, new_upper: Array
) -> Array:
    moved, used, capped, growth = np.empty(len(x)), 0, 0, 1.0
    for k in range(len(x)):
        moved[k] = (
            new_upper[k] if x[k] == upper[k] else new_lower[k] if x[k] == lower[k] else np.nan
        )
        used += x[k] != 0
        if x[k] != 0 and not np.isnan(moved[k]):
            capped, growth = capped + 1, growth if capped else moved[k] / x[k]
    for k in range(len(x)):
        moved[k] = growth * x[k] if x[k] == 0 or np.isnan(moved[k]) else moved[k]
    return moved if capped > 0.3 * used else x
