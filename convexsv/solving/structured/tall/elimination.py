"""Variables for each row that are no plain slacks leave a reading one by one, by convolution."""

from contextlib import suppress
from itertools import combinations, count

import cvxpy as cp
import numpy as np

from convexsv.solving.structured.recognition.affine import Affine, Entries, Unrecognised, require
from convexsv.solving.structured.tall.convolution import Convolution, Use
from convexsv.solving.structured.tall.exponentials import Exponentials
from convexsv.solving.structured.tall.loss_rows import LossRows
from convexsv.solving.structured.tall.maps import constant_of
from convexsv.solving.structured.tall.reading import Reading
from convexsv.solving.structured.tall.terms import uniform


def eliminate(reading: Reading, variables: list[cp.Variable], pairs: list[list[int]]) -> None:
    """Raises Unrecognised unless the rows that are left have exactly the same least loss.

    Each of the `pairs` numbers blocks that stand for their largest, as in max(0, r − v, −r − v).
    """
    blocks, waiting, changed = dict(enumerate(reading.blocks)), list(variables), set[int]()
    fresh = count(len(blocks))
    while waiting:
        found, uses = _next(reading, blocks, waiting, {k for pair in pairs for k in pair})
        waiting = [variable for variable in waiting if variable is not found.variable]
        reading.weights.pop(id(found.variable), None)
        reading.convolutions.append(found)
        if isinstance(found, Exponentials):
            merged = {next(fresh): rows for rows in found.merged_into(reading)}
            blocks = {
                k: rows for k, rows in blocks.items() if not rows.holds(found.variable)
            } | merged
            changed |= merged.keys()
            continue
        numbers = [k for other in found.others for k, use in uses.items() if use is other]
        for k, use in uses.items():
            if np.any(use.weight) and k not in numbers:
                del blocks[k]
            else:
                blocks[k] = found.merged[numbers.index(k)] if k in numbers else use.rows
        changed |= uses.keys()
        pairs = [*pairs, numbers] if found.is_paired else pairs
        reading.add_at_multiplier(found.pivot.rows, found.base)
        reading.fixed += [(s, 0.0) for use in found.idle for s in use.rows.residual.sources]
    require(all(blocks[k].residual.affine.leaves() for k in changed & blocks.keys()))
    require(all(p == q or set(p).isdisjoint(q) for p, q in combinations(pairs, 2)))
    require(all(_are_exclusive([blocks[k] for k in pair]) for pair in pairs))
    reading.blocks = [
        _in_usual_form(reading, rows) if k in changed else rows for k, rows in blocks.items()
    ]


def _next(
    reading: Reading, blocks: dict[int, LossRows], waiting: list[cp.Variable], paired: set[int]
) -> tuple[Convolution | Exponentials, dict[int, Use]]:
    """The next variable to eliminate, and its uses. One in few blocks goes first.

    One in a smooth loss goes before all: that merges with a constraint, but not with a hinge.
    """
    holding = [(v, {k: rows for k, rows in blocks.items() if rows.holds(v)}) for v in waiting]
    holding.sort(key=lambda each: (not any(r.smooth for r in each[1].values()), len(each[1])))
    for variable, own in holding:
        cost = uniform(reading.weights.get(id(variable), (variable, 0.0))[1])
        with suppress(Unrecognised):
            return Exponentials.of(variable, cost, list(own.values())), {}
        with suppress(Unrecognised):
            uses = {k: Use.of(rows, variable) for k, rows in own.items()}
            return _convolution(variable, cost, uses, paired), uses
    raise Unrecognised


def _convolution(
    variable: cp.Variable, cost: Entries, uses: dict[int, Use], paired: set[int]
) -> Convolution:
    """The best pivot is an equality, which can merge with any number of blocks.

    Any other merges with one block or a like pair, so the next best is the only block with data, or
    the only one without.
    """
    held = {k: use for k, use in uses.items() if np.any(use.weight)}
    kinds = [use.is_alone for use in held.values()]
    ranks = {
        k: (not use.rows.is_equality, kinds.count(use.is_alone), not use.is_alone)
        for k, use in held.items()
        if k not in paired
    }
    for pivot in sorted(ranks, key=ranks.__getitem__):
        others = [use for k, use in held.items() if k != pivot]
        with suppress(Unrecognised):
            found = Convolution.of(variable, cost, held[pivot], others)
            require(not any(uses[k] in found.idle for k in paired & uses.keys()))
            return found
    raise Unrecognised


def _are_exclusive(blocks: list[LossRows]) -> bool:
    """Whether they are two hinges whose residuals never add up to more than zero."""
    if len(blocks) != 2 or any(np.any(rows.lower) for rows in blocks):
        return False
    affines = [rows.residual.affine for rows in blocks]
    total = constant_of(Affine.total(affines[0].size, affines))
    return total is not None and bool(np.all(total <= 0))


def _in_usual_form(reading: Reading, rows: LossRows) -> LossRows:
    """As the solvers take them: a multiplier may be zero, and a constraint reads r ≤ 0."""
    if np.any(rows.forbids_negative):
        rows = rows.per_unit(-1.0)
        require(not np.any(rows.forbids_negative))
    is_hard = (rows.softness == 0) & np.isinf(rows.upper)
    base = uniform(np.where(is_hard, rows.lower, np.clip(0.0, rows.lower, rows.upper)))
    if not np.any(base):
        return rows
    reading.add_at_multiplier(rows, base)
    return rows.beyond(base)
