"""From an iterate's multipliers to ones that are feasible, and to their names in the dual."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.linalg as sl

from convexsv.arrays import EPS, Array, Named, dense
from convexsv.certificates.repair import is_repaired, objective_value, repair
from convexsv.certificates.separable import ROUNDINGS, Separable
from convexsv.cvxpy_tree.constraints import EQUALITIES
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.cvxpy_tree.folding import folded
from convexsv.cvxpy_tree.rewriting import summands
from convexsv.cvxpy_tree.variables import assign_by_id, by_name
from convexsv.duality.dualize import Dualization
from convexsv.duality.guesses import Guess, fill_in
from convexsv.solving.budget import Budget
from convexsv.solving.completion import completed
from convexsv.solving.structured.recognition.affine import Pick, spread
from convexsv.solving.structured.tall import ties
from convexsv.solving.structured.tall.loss_rows import LossRows
from convexsv.solving.structured.tall.newton import Iterate
from convexsv.solving.structured.tall.reading import Reading
from convexsv.solving.structured.tall.residuals import Residuals
from convexsv.solving.structured.tall.rest import Rest
from convexsv.solving.structured.tall.terms import value_at

# For each correction, its ridge and the share under which an entry is set to zero. Where the
# equations are dependent, as with a bias for each class, a small ridge magnifies their rounding, so
# it is tried last. Zeros may unbalance an equation that holds only noise, so the last two set none.
_CORRECTIONS = (
    *((1e-9, EPS), (1e-9, EPS), (1e-11, EPS)),
    *((1e-13, EPS), (1e-13, EPS), (1e-13, EPS)),
    *((1e-13, 0.0), (1e-13, 0.0)),
)
_REPAIRS = 4


def stationary(
    problem: Separable, rest: Rest, rows: Residuals, found: Iterate
) -> tuple[Array, Array, Array]:
    """x, z and a after the least change that makes the Lagrangian stationary to rounding.

    Each multiplier moves in proportion to its distance from its bounds, so that it stays inside.
    """
    form, losses, scaling, S = rest.scaled, problem.losses, rest.scaling, rest.scaled_selection
    x, z, a, exact, size = found.x.copy(), found.z.copy(), found.a.copy(), found.exact, found.size
    cones, Z = form.cones, rows.gather(exact) @ S / size
    errors = problem.imbalance_rounding(x, z, a)

    curvature, hessian = found.curvature, found.hessian
    z_room, signed = np.full(len(z), max(found.inside, 1e-12)), slice(cones.zero, cones.linear)
    z_room[: cones.zero] = 1.0

    for ridge, noise in _CORRECTIONS:
        left = problem.imbalance(x, z, a)
        if np.all(abs(left) <= ROUNDINGS / 2 * errors):
            break
        # A change of x takes the smooth rows' multipliers with it, at the cost of this quadratic.
        Q = (dense(form.P) + S.T @ hessian @ S) / size
        directions = _whitening(Q)
        z_room[signed] = (z / scaling.rows / size)[signed]
        a_room = ties.room(losses, a, exact)
        B = np.hstack([Q @ directions, -dense(form.A).T * z_room, Z.T @ a_room])
        change = _least_norm(B, -left * scaling.columns / size, ridge)
        along, dz, da = np.split(change, np.cumsum([directions.shape[1], len(z)]))
        dx = directions @ along * scaling.columns
        x = _without_noise(x + dx, scaling.columns, noise)
        moved = z + dz * z_room * scaling.rows * size
        z = np.where(abs(moved) < 1e-6 * abs(z), 0.0, moved)  # stationarity may call for exactly 0
        z = _without_noise(z, scaling.rows, noise)
        z[signed] = np.maximum(z[signed], 0.0)
        moved = a + ties.response(losses, a, curvature, rows.times(rest.selection @ dx))
        moved[exact] += a_room @ da
        a = ties.clipped(losses, moved)
        if curvature[a != moved].any():  # from now on, rows near their bounds move less
            room = np.minimum(a - losses.lower, losses.upper - a)
            curvature = curvature * np.minimum(room / (abs(a).max() or 1.0), 1.0)
            hessian = ties.hessian(rows, a, curvature)
    return x, z, a


def _without_noise(v: Array, units: Array, noise: float) -> Array:
    """An equation whose terms should all be 0, as for a feature of zeros, must get exact zeros."""
    sizes = abs(v / units)
    return np.where(sizes < noise * sizes.max(initial=0), 0.0, v)


def _whitening(Q: Array) -> Array:
    """Columns V with VᵀQV = I, in the directions in which Q is clear of rounding."""
    root = np.sqrt(np.where(np.diag(Q) > 0, np.diag(Q), np.inf))
    values, V = np.linalg.eigh(Q / root / root[:, None])
    is_clear = values > 1e-14 * values[-1]
    return np.asarray(V[:, is_clear] / root[:, None] / np.sqrt(values[is_clear]))


def _least_norm(B: Array, b: Array, ridge: float) -> Array:
    """Nearly the shortest v with Bv = b, also if the rows of B are dependent."""
    lengths = np.linalg.norm(B, axis=1)
    lengths[lengths == 0] = 1.0
    stacked = np.hstack([B / lengths[:, None], ridge * np.eye(len(b))]).T
    Q, R = sl.qr(stacked, overwrite_a=True, mode="economic", check_finite=False)
    v = Q @ sl.solve_triangular(R, b / lengths, trans="T", check_finite=False)
    return np.asarray(v[: B.shape[1]])


def by_source(
    reading: Reading, blocks: list[LossRows], spans: list[slice], a: Array
) -> list[tuple[Any, Array]]:
    """The multiplier of each constraint and atom that gave rise to rows, from the rows' own."""
    shares = list(reading.fixed)
    for block, span in zip(blocks, spans, strict=True):
        shares += [(source, a[span]) for source in block.residual.sources]
    by_leaf = defaultdict(list)
    for source, share in shares:
        by_leaf[id(source.leaf)].append((source, share))

    def total(parts: list[tuple[Pick, Any]]) -> Array:
        if all(source.index is None for source, _ in parts):
            return np.asarray(
                spread(sum(share * s.weight for s, share in parts), parts[0][0].leaf.size)
            )
        places = [source.positions() for source, _ in parts]
        size = max(parts[0][0].leaf.size, *(each.max() + 1 for each in places))
        loads = (share * source.weight for source, share in parts)
        both = zip(places, loads, strict=True)
        return np.asarray(sum(np.bincount(k, spread(load, len(k)), size) for k, load in both))

    found = {key: (parts[0][0].leaf, total(parts)) for key, parts in by_leaf.items()}
    for atom, cap in reading.sums_of_hinges:
        u = found[id(atom)][1]
        found[id(atom)] = atom, u + (cap - u) * max(atom.k * cap - u.sum(), 0.0) / (cap - u).sum()
    return list(found.values())


def from_labels(reading: Reading, spans: list[slice], labelled: Named) -> Array | None:
    """The rows' multipliers, if each block has a constraint whose own are known by its label."""
    found = np.zeros(spans[-1].stop)
    at_zero = {id(leaf): m for leaf, m in by_source(reading, reading.blocks, spans, found)}
    for block, span in zip(reading.blocks, spans, strict=True):
        for source in block.residual.sources:
            own = np.ravel(labelled.get(getattr(source.leaf, "label", None) or "", ()), order="F")
            if own.size == at_zero[id(source.leaf)].size and np.all(source.weight):
                found[span] = (own - at_zero[id(source.leaf)])[source.positions()] / source.weight
                break
        else:
            return None
    return found


def of_rows(
    derivation: Dualization, reading: Reading, blocks: list[LossRows], spans: list[slice], a: Array
) -> dict[int, Array]:
    """Those of the dual's variables that the rows' multipliers give, by id."""
    stated = set(map(id, derivation.primal.constraints))
    totals: dict[object, Any] = defaultdict(float)
    for source, total in by_source(reading, blocks, spans, a):
        totals[_key(source, stated)] += total
    wanted = [(each.variables[0], _key(each.constraint, stated)) for each in derivation.multipliers]
    wanted += [(u.variable, id(derivation.as_written(u.atom))) for u in derivation.conjugates]
    known = {}
    for v, key in wanted:
        if key in totals:  # a maximum has a variable for each argument but one, end to end
            own, totals[key] = np.split(totals[key], [v.size])
            known[v.id] = np.pad(own, (0, v.size - len(own))).reshape(v.shape, order="F")
    for u in (u for u in derivation.conjugates if u.variable.id in known):
        if type(u.atom) is cp.log_sum_exp:  # the first class has what the others leave, to rounding
            known[u.variable.id] = np.maximum(known[u.variable.id], 0.0)
        if u.outer is not None:
            # A row of weight 0 has no multiplier, but its variable must still be a slope.
            point = Point.current(derivation.primal)
            weight, slope = point(u.outer), 0.0 if u.gradient is None else point(u.gradient)
            share = known[u.variable.id] / np.where(weight > 0, weight, 1.0)
            known[u.variable.id] = np.where(weight > 0, share, slope)
    return known | _of_rewritten_hinges(derivation, reading, spans, a, known)


def named(
    derivation: Dualization,
    known: dict[int, Array],
    limit: int,
    budget: Budget,
    bound: float,
    size: float,
) -> Named:
    """All the dual's variables. The primal holds its point, and the multipliers of the rest.

    If they do not attain the `bound` of the rows' own multipliers, to a share of the objective's
    `size`, the derivation has split some term in another way. Then only the constraints' are given.
    """
    for each in derivation.multipliers:
        if each.variables[0].id in known:
            each.constraint.save_dual_value(known[each.variables[0].id])
    found = derivation.dual_point(known)
    found |= _of_the_rest(derivation.problem, found, known, limit, budget)
    if assign_by_id(derivation.problem, found):
        error = abs(objective_value(derivation.problem) - bound)
        if max(100 * budget.tol, 1e-4) * size < error < np.inf:
            own = {v.id for each in derivation.multipliers for v in each.variables}
            found = {key: value for key, value in found.items() if key in own}
    return {
        name: found[v.id][()] for name, v in by_name(derivation.problem).items() if v.id in found
    }


def _of_the_rest(
    dual: cp.Problem, found: dict[int, Array], known: Container[int], limit: int, budget: Budget
) -> dict[int, Array]:
    """The short variables, if formulas left one out or gave a point that is clearly infeasible."""
    short = [v for v in dual.variables() if v.size <= limit and v.id not in known]
    long = {v.id: found.get(v.id) for v in dual.variables() if v.size > limit or v.id in known}
    if not short or any(value is None for value in long.values()):
        return {}
    small = folded(dual, {key: found[key] for key in long})
    if not assign_by_id(small, found):
        is_found = completed(small, {}, budget) is not None
        return Point.current(small).values if is_found else {}
    if not any(_is_broken(constraint, budget.tol) for constraint in small.constraints):
        return {}
    # Once folded, an equation whose long terms cancel seems broken by their rounding.
    if assign_by_id(dual, found) and is_repaired(dual, 0, budget.deadline):
        return {}
    # A gradient has only half the digits of the value. Stationarity gives the others.
    equalities = [c for c in small.constraints if type(c) in EQUALITIES]
    if any(_is_broken(constraint, budget.tol) for constraint in equalities):
        point = Point()
        fill_in(point, [Guess(v, found[v.id]) for v in short], [c.expr for c in equalities])
        assign_by_id(small, point.values)
    is_broken = any(_is_broken(constraint, budget.tol) for constraint in small.constraints)
    if is_broken and repair(small, is_priced=True, rounds=_REPAIRS) is None:
        return {}
    return Point.current(small).values


def _is_broken(constraint: cp.Constraint, tol: float) -> bool:
    size = max(np.max(np.abs(term.value)) for arg in constraint.args for term in summands(arg))
    return bool(np.max(constraint.violation()) > tol * size)


def _key(source: cp.Constraint | cp.Expression, stated: set[int]) -> object:
    """The constraints that stand for a variable's attributes are made anew for each who asks."""
    if not isinstance(source, cp.Constraint) or id(source) in stated:
        return id(source)
    return source.variables()[0].id, source.args[0].is_constant()


def _of_rewritten_hinges(
    derivation: Dualization, reading: Reading, spans: list[slice], a: Array, known: dict[int, Array]
) -> dict[int, Array]:
    """The derivation respells some hinges. Each is known again by its values at a random point."""
    sizes = {block.residual.affine.size for block in reading.blocks}
    waiting = [
        (u.variable, u.argument)
        for u in derivation.conjugates
        if type(u.atom) is cp.maximum and u.variable.id not in known and u.variable.size in sizes
    ]
    if not waiting:
        return {}
    random, found = np.random.default_rng(0), {}
    variables = [*derivation.primal.variables(), *reading.levels]
    point = Point({v.id: random.uniform(1, 2, v.shape) for v in variables})
    for each in reversed(reading.convolutions):
        point.values[each.variable.id] = each.at_base(point).reshape(each.variable.shape, order="F")
    unused = {
        span.start: (value_at(block.residual.affine, point), a[span])
        for block, span in zip(reading.blocks, spans, strict=False)
    }
    for variable, argument in waiting:
        values = point(argument).ravel(order="F")
        for key, (r, _) in unused.items():
            if r.shape == values.shape and abs(r - values).max() <= 1e-10 * abs(r).max():
                found[variable.id] = unused.pop(key)[1].reshape(variable.shape, order="F")
                break
    return found
