"""A user's dual that lacks a constraint is often unbounded, so that no solver gives a point of it.

Within a box it has an optimum. If that is beyond the primal's, it shows that the dual is wrong.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace

import cvxpy as cp
import numpy as np

from convexsv.certificates.bracket import Bound, Bracket
from convexsv.certificates.candidate import Candidate
from convexsv.certificates.pair import Pair

# How many times the largest entry of the known optimal points the box reaches.
_REACH = 10


def with_boxed_dual(pair: Pair, bracket: Bracket) -> Pair:
    known = [each / pair.units.multiplier_scale for each in bracket.lower.point.values()]
    if best := bracket.upper.candidate:  # whose point is in the pair's units
        known += (best.point or {}).values()
    radius = _REACH * max((np.max(np.abs(each), initial=0.0) for each in known), default=0.0) or 1.0
    box = [c for v in pair.dual.variables() for c in (v >= -radius, v <= radius)]
    boxed = copy(pair)
    vars(boxed)["dual"] = cp.Problem(pair.dual.objective, pair.dual.constraints + box)
    return boxed


def refutations(pair: Pair, of_boxed: Iterable[Candidate], bracket: Bracket) -> Iterator[Candidate]:
    """Those that claim too good a value, for the dual itself. The others show nothing about it."""
    for found in of_boxed:
        if found.claim and is_better(found.claim.value, bracket):
            yield replace(
                found, pair=pair, dual_values=(), claim=None, bounds=("dual",), limit=None
            )


def is_better(value: float, bracket: Bracket) -> bool:
    """Whether a dual's value is beyond that of a feasible primal point."""
    return bracket.rule.cross(Bound(bracket.sense * value), bracket.upper)
