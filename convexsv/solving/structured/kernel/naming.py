"""The multipliers of a kernel model's rows, under the names that its dual has for them."""

from collections import defaultdict

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, Named
from convexsv.certificates.matching import matching_points
from convexsv.certificates.pair import keeps
from convexsv.certificates.repair import repair
from convexsv.cvxpy_tree.variables import assign, by_name, holds, values, variable_ids
from convexsv.duality.dualize import dualization
from convexsv.solving.budget import Budget
from convexsv.solving.structured.kernel.primal import Primal
from convexsv.solving.structured.kernel.recognition import KernelModel
from convexsv.solving.structured.tall.multipliers import named, of_rows


def labelled(primal: Primal, a: Array) -> Named:
    """Those of the constraints that have a label. A label used twice gives one array."""
    found = defaultdict(list)
    by_source = {id(source): value for source, value in primal.multipliers(a)}
    for constraint in primal.problem.constraints:
        if constraint.label and id(constraint) in by_source:
            found[constraint.label].append(_shaped(by_source[id(constraint)], constraint))
    return {
        label: parts[0][()] if len(parts) == 1 else np.concatenate([p.ravel() for p in parts])
        for label, parts in found.items()
    }


def derived(model: KernelModel, primal: Primal, a: Array, budget: Budget, value: float) -> Named:
    """The variables of the derived dual, whose objective is `value`. The primal holds its point.

    If one is a vector of the feature space, it and all that rest on it would be in the span's
    coordinates, so only those of the rows are given.
    """
    for source, entries in primal.multipliers(a):
        if isinstance(source, cp.Constraint):
            source.save_dual_value(_shaped(entries, source))
    derivation, reading = dualization(primal.problem), primal.reading
    known = of_rows(derivation, reading, primal.blocks, primal.spans, a)
    # A subgradient that is found from the samples' few coordinates need not suit the samples.
    for u in derivation.conjugates:
        is_open = u.gradient is None and u.variable.id not in known
        if is_open and any(v.size <= reading.limit < u.variable.size for v in u.atom.variables()):
            return labelled(primal, a)
    vectors = [primal.variables[vector.name] for vector in model.vectors]
    unknown = variable_ids(derivation.problem) - known.keys()
    if any(
        u.variable.id in unknown and any(holds(u.atom, w) for w in vectors)
        for u in derivation.conjugates
        if 1 < u.variable.size <= reading.limit
    ):
        own = by_name(derivation.problem).items()
        return {name: known[v.id][()] for name, v in own if v.id in known}
    size = max(abs(value), abs(float(a @ primal.h)))
    return named(derivation, known, reading.limit, budget, value, size)


def declared(model: KernelModel, a: Array, known: Named, value: float) -> Named | None:
    """The variables of the user's own dual, if they are these multipliers in some order and sign.

    They are if that dual, on the stand-in, is feasible there and has the derived dual's `value`.
    """
    dual = model.pair.dual
    pool = labelled(model.primal, a) | known
    pool |= {f"#{k}": each for k, (_, each) in enumerate(model.primal.multipliers(a))}
    for point in matching_points(dual, pool, value, 1e-9):
        if repair(dual, is_priced=True, rounds=2) and keeps(values(dual), point):
            assign(dual, point)  # whose zeros are exact
            return values(dual)
    return None


def _shaped(entries: Array, constraint: cp.Constraint) -> Array:
    return entries.reshape(constraint.shape, order="F")
