"""The largest of 0 and a few lines in one residual, as a sum of hinges: one for each kink."""

from itertools import pairwise

import numpy as np

from convexsv.arrays import EPS
from convexsv.solving.structured.recognition.affine import Affine, Entries
from convexsv.solving.structured.rows import parts_of
from convexsv.solving.structured.tall.maps import AffineMap, layout_of


def neighbours(pieces: list[Affine]) -> list[int | None] | None:
    """For each piece, the one that it overtakes on the way out from 0, or None for 0 itself.

    Then max(0, pieces) = Σ (piece − neighbour)₊. None unless that holds in every row.
    """
    if len(pieces) < 2:
        return [None] * len(pieces)
    if (lines := _lines(pieces)) is None:
        return None
    # Line 0 is zero itself, and line k the piece k − 1.
    slopes, heights = ([0.0, *each] for each in zip(*lines, strict=True))
    if len(set(slopes)) < len(slopes):
        return None
    order = sorted(range(len(slopes)), key=slopes.__getitem__)
    kinks = [(heights[j] - heights[k]) / (slopes[k] - slopes[j]) for j, k in pairwise(order)]
    # Two kinks may coincide only around 0. Elsewhere a piece could get a negative multiplier.
    for k, (left, right) in zip(order[1:], pairwise(kinks), strict=False):
        if not np.all(left < right if k else left <= right):
            return None
    inner = [order[order.index(k) - int(np.sign(slopes[k]))] for k in range(1, len(slopes))]
    return [k - 1 if k else None for k in inner]


def _lines(pieces: list[Affine]) -> list[tuple[float, Entries]] | None:
    """λ and c with piece = λr + c, where r is the part of the first one that varies."""
    layout = layout_of(pieces)
    first, *others = (AffineMap(piece, layout) for piece in pieces)
    slopes = np.full(len(others), np.nan)  # until some row of r is not zero
    for part in parts_of(np.arange(first.count), first.width, is_sparse=False):
        R = first.gather(part)
        largest = abs(R).argmax()
        for k, other in enumerate(others):
            Z = other.gather(part)
            if np.isnan(slopes[k]) and R.flat[largest]:
                slopes[k] = Z.flat[largest] / R.flat[largest]
            if not np.all(abs(Z - np.nan_to_num(slopes[k]) * R) <= 8 * EPS * abs(Z)):
                return None
    return [
        (1.0, first.constant),
        *zip(np.nan_to_num(slopes), (o.constant for o in others), strict=True),
    ]
