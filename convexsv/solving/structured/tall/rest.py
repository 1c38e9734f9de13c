"""The short rest of a problem: compiled once, and then solved with each model of the rows."""

import time
from dataclasses import dataclass, replace
from typing import Any

import clarabel  # type: ignore[import-untyped]
import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Indices, Matrix, by_columns, dense
from convexsv.cvxpy_tree.clarabel_input import clarabel_answer
from convexsv.cvxpy_tree.cones import Cones
from convexsv.cvxpy_tree.conic import compiled
from convexsv.cvxpy_tree.equilibration import around, equilibrated
from convexsv.cvxpy_tree.standard_form import Scaling, StandardForm, rotated
from convexsv.solving.structured.recognition.affine import Layout, require
from convexsv.solving.structured.tall.reading import Reading


@dataclass(frozen=True)
class ExactRows:
    """Σ max of a·(residual + Z·step) over 0 ≤ a ≤ upper, for a step in θ."""

    Z: Array
    residual: Array
    upper: Array
    unit: Array  # the size of each residual
    slacks: Indices  # rows with the same number share a cap, and have the same unit


@dataclass(frozen=True)
class Step:
    dx: Array
    z: Array  # the multipliers of the rest
    a: Array  # and of the exact rows


class Rest:
    """θ holds the leaves that the rows read. An atom among them is a variable on its epigraph."""

    def __init__(self, reading: Reading, layout: Layout) -> None:
        constraints, terms = list(reading.constraints), []
        stand_ins = {id(leaf): _stand_in(leaf, constraints) for leaf in layout.leaves}
        idle = {id(leaf): (leaf, np.zeros(leaf.size)) for leaf in layout.leaves}
        for key, (leaf, weights) in (idle | reading.weights).items():
            term = cp.vec(stand_ins.get(key, leaf), order="F")
            terms.append(weights.item() * term[0] if leaf.size == 1 else weights @ term)
        self.problem = cp.Problem(cp.Minimize(sum(terms)), constraints)
        self.theta = cp.hstack([cp.vec(each, order="F") for each in stand_ins.values()])

        # CVXPY lays out a symmetric variable in its own way. An equality shows where θ is.
        probe = cp.Variable(layout.size)
        probed = cp.Problem(self.problem.objective, [probe == self.theta, *constraints])
        require(probed.is_dcp())
        self._program = program = compiled(probed, cp.CLARABEL, {})
        require((form := program.form) is not None)
        assert form is not None
        places = np.arange(len(form.c), dtype=float)
        at = np.ravel(program.by_id(places).primal_vars[probe.id]).astype(np.intp)
        self._columns = np.setdiff1d(np.arange(len(form.c)), at)
        A, on_probe = form.A[:, self._columns], form.A[:, at]
        self._rows = np.flatnonzero(np.diff(on_probe.indptr) == 0)
        self.selection = sp.csr_array(-on_probe.T @ A)
        self.form = StandardForm(
            form.P[self._columns][:, self._columns],
            form.c[self._columns],
            A[self._rows],
            form.b[self._rows],
            # The steps and the multipliers here take a change of units to be diagonal.
            replace(_with_more(form.cones, zero=-layout.size), may_shear=False),
        )
        self.offset = program.offset + reading.constant

    def set_units(self, theta: Array, pull: Array) -> None:
        """From the size that each entry of θ may be expected to have, and the rows' slope in it."""
        form, count = self.form, len(theta)
        # What is left of a sum over the rows that cancels says nothing of the units.
        c = np.where(abs(form.c) < 1e-10 * (abs(self.selection).T @ pull), 0.0, form.c)
        A = sp.vstack([sp.diags_array(1 / theta) @ self.selection, form.A], format="csr")
        b, cones = np.concatenate([np.ones(count), form.b]), _with_more(form.cones, zero=count)
        found = equilibrated(replace(form, c=c, A=A, b=b, cones=cones))
        self._first = Scaling(found.columns, found.rows[count:], 1.0)
        self._scale(self._first)

    def fit_units(self, x: Array, pull: Array, size: float) -> None:
        """To a point near the solution. No unit may be worth more than the objective's `size`.

        `pull` bounds the slope of the rows' losses in each entry of θ.
        """
        form, first = self.form, self._first
        worth = abs(form.c) + np.sqrt(size * form.P.diagonal()) + abs(self.selection).T @ pull
        columns = np.minimum(first.columns, 2.0 ** np.ceil(np.log2(size / worth)))
        self._scale(around(form, replace(first, columns=columns), x))

    def _scale(self, scaling: Scaling) -> None:
        self.scaling = replace(scaling, objective=1.0)
        self.scaled = form = self.form.scaled(self.scaling)
        self.scaled_selection = dense(self.selection) * scaling.columns
        self._P, self._A = dense(form.P), sp.csc_array(-rotated(form.A, form.cones.rotated))

    def step(
        self,
        x: Array,
        hessian: Array,
        gradient: Array,
        size: float,
        accuracy: float,
        deadline: float,
        rows: ExactRows | None = None,
        inside: float = 0.0,
    ) -> Step | None:
        """The best step from x, with a quadratic in θ and some rows added. None if there is none.

        `size` is that of the objective. The point and multipliers stay `inside` the curved cones.
        """
        form, S, columns = self.scaled, self.scaled_selection, self.scaling.columns
        cones, start, margin = form.cones, x / columns, inside * form.cones.centre
        P = by_columns(np.triu(self._P + S.T @ hessian @ S) / size)
        c = (form.P @ start + form.c + gradient @ S) / size - form.A.T @ margin
        A, b = self._A, rotated(form.A @ start + form.b - margin, cones.rotated)
        kinds = _clarabel_cones(cones)
        if rows is not None:
            # Each capped row has a slack, which is at least its residual and at least 0.
            capped, height = np.flatnonzero(np.isfinite(rows.upper)), len(rows.upper)
            _, first, own = np.unique(rows.slacks[capped], return_index=True, return_inverse=True)
            count, Z = len(first), sp.csc_array(rows.Z @ S / rows.unit[:, None])
            slacks = sp.csc_array((-np.ones(len(own)), (capped, own)), shape=(height, count))
            P.resize(len(c) + count, len(c) + count)
            c = np.concatenate([c, (rows.upper * rows.unit)[capped[first]] / size])
            A = sp.block_array([[A, None], [Z, slacks], [None, -sp.eye_array(count)]], format="csc")
            b = np.concatenate([b, -rows.residual / rows.unit, np.zeros(count)])
            kinds.append(clarabel.NonnegativeConeT(height + count))
        found = _solved(P, c, A, b, kinds, accuracy, deadline)
        if found is None and len(b) == cones.zero:
            found = _on_equalities(P, c, A, b)
        if found is None:
            return None
        dx, z = found
        own = (rotated(z[: cones.size], cones.rotated) + margin) * self.scaling.rows * size
        a = z[:0] if rows is None else z[cones.size :][: len(rows.unit)] * size / rows.unit
        return Step(dx[: len(x)] * columns, own, a)

    def store(self, x: Array, z: Array) -> None:
        """Into the variables and constraints of the problem."""
        form = self._program.form
        assert form is not None
        whole_x, whole_z = np.zeros(len(form.c)), np.zeros(len(form.b))
        whole_x[self._columns], whole_z[self._rows] = x, z
        self._program.store(whole_x, whole_z)


def _stand_in(leaf: Any, constraints: list[cp.Constraint]) -> cp.Variable:
    if isinstance(leaf, cp.Variable):
        return leaf
    t = cp.Variable(leaf.shape)
    constraints.append(
        leaf == t if leaf.is_affine() else leaf <= t if leaf.is_convex() else t <= leaf
    )
    return t


def _with_more(cones: Cones, zero: int) -> Cones:
    return replace(cones, zero=cones.zero + zero, rotated=cones.rotated + zero)


def _clarabel_cones(cones: Cones) -> list[Any]:
    return [
        clarabel.ZeroConeT(cones.zero),
        clarabel.NonnegativeConeT(cones.nonneg),
        *map(clarabel.SecondOrderConeT, cones.second_order),
        *map(clarabel.PSDTriangleConeT, cones.semidefinite),
        *(clarabel.ExponentialConeT() for _ in range(cones.exponential)),
        *(
            clarabel.PowerConeT(each[0]) if len(each) == 2 else clarabel.GenPowerConeT(each, 1)
            for each in cones.power
        ),
    ]


def _solved(
    P: Matrix, c: Array, A: Matrix, b: Array, cones: list[Any], accuracy: float, deadline: float
) -> tuple[Array, Array] | None:
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.chordal_decomposition_enable = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = accuracy
    settings.time_limit, settings.max_threads = max(deadline - time.monotonic(), 0.0), 1
    if not all(np.isfinite(part).all() for part in (P.data, c, A.data, b)):
        return None
    if (found := clarabel_answer(P, c, A, b, cones, settings)) is None:
        return None
    x, z = np.array(found.x), np.array(found.z)
    has_point = str(found.status) in ("Solved", "AlmostSolved", "InsufficientProgress")
    # Clarabel can cycle on a small semidefinite cone. A feasible point still gives a direction.
    has_point |= str(found.status) == "MaxIterations" and found.r_prim <= accuracy
    return (x, z) if has_point and np.isfinite(x).all() and np.isfinite(z).all() else None


def _on_equalities(P: Matrix, c: Array, A: Matrix, b: Array) -> tuple[Array, Array] | None:
    """With no inequality Clarabel takes one step, and breaks down if that is not exact enough."""
    upper, rows = dense(P), dense(A)
    K = np.block([[upper + np.triu(upper, 1).T, rows.T], [rows, np.zeros((len(b), len(b)))]])
    if not (np.isfinite(K).all() and np.isfinite(right := np.concatenate([-c, b])).all()):
        return None
    both = np.linalg.lstsq(K, right)[0]
    is_solved = np.linalg.norm(K @ both - right) <= 1e-6 * np.linalg.norm(right)
    return (both[: len(c)], both[len(c) :]) if is_solved else None
