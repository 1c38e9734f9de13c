"""Hinges that share a slack, as a sample's do in the Crammer-Singer SVM, and rows of a softmax.

Their multipliers add up to at most their cap. Once they reach it, one grows only as others shrink.
"""

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Indices, Mask, Matrix
from convexsv.certificates.losses import Losses, TiedRows
from convexsv.solving.structured.tall.residuals import Residuals


def lower_to_caps(losses: Losses, trial: Array) -> None:
    """Shift each sample's trial multipliers, so that clipping projects them on their simplex."""
    for tie in losses.tied_hinges:
        each, caps = tie.of(trial), tie.of(losses.upper)[0]
        over = np.flatnonzero(np.maximum(each, 0.0).sum(axis=0) > caps)
        t, counts = each[:, over], np.arange(1, tie.count + 1)[:, None]
        shifted = t - np.max(
            (np.cumsum(-np.sort(-t, axis=0), axis=0) - caps[over]) / counts, axis=0
        )
        # A multiplier that has the cap to itself is left past it, as that of a plain hinge is.
        is_alone = (shifted > 0) & (np.count_nonzero(shifted > 0, axis=0) == 1)
        each[:, over] = np.where(is_alone, t, shifted)


def clipped(losses: Losses, a: Array) -> Array:
    """Multipliers that are nearly feasible, made so."""
    a = np.clip(a, losses.lower, losses.upper)
    for tie in losses.ties:
        sums, caps = tie.of(a).sum(axis=0), tie.of(losses.upper)[0]
        tie.of(a)[:] *= np.where(sums > caps, caps / sums * (1 - 4 * EPS), 1.0)
    return a


def _pooled(losses: Losses, tie: TiedRows, a: Array, curvature: Array) -> Array:
    """For each sample, the D for which its Hessian is diag(c) − ccᵀ/D with the curvatures c."""
    caps, total = tie.of(losses.upper)[0], tie.of(curvature).sum(axis=0)
    if tie.is_softmax:
        return np.where(total > 0, caps, np.inf)
    return np.where((tie.of(a).sum(axis=0) > (1 - 1e-9) * caps) & (total > 0), total, np.inf)


def response(losses: Losses, a: Array, curvature: Array, dr: Array) -> Array:
    """How the multipliers of the smoothed losses change with the residuals."""
    da = curvature * dr
    for tie in losses.ties:
        mean = tie.of(da).sum(axis=0) / _pooled(losses, tie, a, curvature)
        tie.of(da)[:] -= tie.of(curvature) * mean
    return da


def hessian(rows: Residuals, a: Array, curvature: Array) -> Array:
    """Of the smoothed losses in θ."""
    losses = rows.losses
    return rows.gram(curvature, [_pooled(losses, tie, a, curvature) for tie in losses.ties])


def with_partners(losses: Losses, near: Mask, a: Array) -> Mask:
    """These rows, and those that hold a part of the same caps."""
    near = near.copy()
    for tie in losses.ties:
        tie.of(near)[:] |= tie.of(near).any(axis=0) & (tie.of(a) > 0)
    return near


def slacks_of(losses: Losses, chosen: Indices) -> tuple[Indices, Mask]:
    """For each row a number that those with the same slack share, and whether it is tied."""
    numbers, is_tied = chosen.copy(), np.zeros(len(chosen), dtype=bool)
    for tie in losses.ties:
        start, stop = tie.span.start, tie.span.stop
        is_tied |= (within := (start <= chosen) & (chosen < stop))
        numbers[within] = start + (chosen[within] - start) % ((stop - start) // tie.count)
    return numbers, is_tied


def room(losses: Losses, a: Array, chosen: Indices) -> Matrix:
    """Changes of the chosen multipliers, as columns, of which a small share keeps them feasible."""
    (numbers, is_tied), own, caps = slacks_of(losses, chosen), a[chosen], losses.upper[chosen]
    plain = sp.diags_array(
        np.where(is_tied, own, np.minimum(own - losses.lower[chosen], caps - own))
    )
    if not is_tied.any():
        return plain
    places = np.arange(len(chosen)), np.unique(numbers, return_inverse=True)[1]
    shared = sp.csr_array((np.where(is_tied, own / np.sqrt(caps), 0.0), places))
    return plain - shared @ shared.T
