"""Move a point onto the constraints, so that its objective is a bound on the optimum.

Small residuals do not bound the error of a value; a feasible point does. Each row is judged in
its own units, and what rounding leaves of its violation is priced into the bound.
"""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Mask, Matrix, numbered
from convexsv.backends.threads import quietly
from convexsv.certificates.bracket import Bound
from convexsv.certificates.coordinates import Coordinates, noise
from convexsv.certificates.projection import Projector
from convexsv.certificates.thresholds import PRICE_MARGIN, ZERO_ROUNDINGS
from convexsv.cvxpy_tree.equilibration import column_maxima, column_units, is_moderate, row_maxima
from convexsv.cvxpy_tree.evaluation import Evaluator, value_or_nan
from convexsv.cvxpy_tree.requirements import Requirement, requirements

ROUNDS = 30
# Repair gives up if this many rounds do not halve the worst violation.
_PATIENCE = 6
_RELATIVE_ROUNDS = 4  # of the second try, whose steps are in proportion to the point's entries
# A rounding-sized step is multiplied by this, so that its effect exceeds the objective's rounding.
_MAGNIFICATION = 1e4
# A diagonal entry under the first share of the largest is set to zero, with its row and column, if
# the matrix scaled to a unit diagonal violates its cone by more than the second number.
_FAINT_DIAGONAL, _GROSS_EIGENVALUE = 1e-8, 1e-6
_BREAKDOWNS = (np.linalg.LinAlgError, RuntimeError)  # no eigenvalues, or no factorisation

# J, g and whether they are equalities, for the rows g + Jd ≤ 0.
_Rows: TypeAlias = tuple[Matrix, Array, bool]


def repair(
    problem: cp.Problem, is_priced: bool = False, rounds: int = ROUNDS, deadline: float = math.inf
) -> Bound | None:
    """Make the variables' current values feasible to rounding, and evaluate the objective there.

    None if a value is missing, the point cannot be made feasible, or the objective is not finite.
    `is_priced` says that the caller accounts for the effect of rounding in the constraints.
    """
    with quietly(), suppress(*_BREAKDOWNS):
        residual = (repaired := _Repair(problem, is_priced)).run(rounds, deadline)
        if residual is None and rounds and (start := repaired.start).size and start.all():
            # An interior point has entries so small that only steps in proportion to them are safe.
            repaired.coordinates.write(start)
            repaired = _Repair(problem, is_priced, units=abs(start))
            residual = repaired.run(min(rounds, _RELATIVE_ROUNDS), deadline)
            repaired.units = None  # they would hide what the small entries' rounding is worth
        price = 0.0 if is_priced or residual is None else repaired.price()
        del repaired  # it holds several numbers for each row
        found = None if residual is None else evaluate(problem, residual)
        return None if found is None else replace(found, rounding=found.rounding + price)
    return None


def is_repaired(problem: cp.Problem, rounds: int, deadline: float) -> bool:
    """`repair` for the point's own sake, with no bound."""
    with quietly(), suppress(*_BREAKDOWNS):
        return _Repair(problem, True).run(rounds, deadline) is not None
    return False


def is_repaired_in_proportion(problem: cp.Problem, keeps_bounds: bool = False) -> bool:
    """By steps in proportion to the point's entries. If they fail, the point stays as it was.

    With `keeps_bounds`, no step is out of proportion to an entry's distance from its bounds either.
    """
    coordinates = Coordinates(problem.variables())
    start = coordinates.read()
    with quietly(), suppress(*_BREAKDOWNS):
        repaired = _Repair(problem, True, abs(start), keeps_bounds)
        if repaired.run(_RELATIVE_ROUNDS, math.inf) is not None:
            return True
    coordinates.write(start)
    return False


def evaluate(problem: cp.Problem, residual: float = 0.0) -> Bound | None:
    """The objective at the current point, which the caller knows to be feasible."""
    expression, coordinates = problem.objective.expr, Coordinates(problem.objective.variables())
    with quietly():
        objective = Evaluator([expression])
        if not np.isfinite(value := (base := objective()).item()):
            return None
        rounding = max(coordinates.rounding(objective, base).item(), EPS * abs(value))
        if not expression.is_affine():
            rounding = max(rounding, coordinates.scatter(objective, base).item())
    return Bound(value, rounding, residual, zero=ZERO_ROUNDINGS * rounding)


def objective_value(problem: cp.Problem) -> float:
    with quietly():
        return float(value_or_nan(problem.objective.expr).item())


@dataclass
class _Reading:
    """One requirement at one point. A matrix is read by its eigenvalues, on a unit diagonal."""

    requirement: Requirement
    g: Array
    rounding: Array
    vectors: Array | None = None  # for a matrix G: columns V, for which VᵀGV = diag(g)
    matrices: Array | None = None

    @classmethod
    def of(
        cls, requirement: Requirement, entries: Array, rounding: Array, zeros: Mask | None
    ) -> "_Reading":
        """`zeros` marks the entries of a matrix that are being held at zero."""
        if requirement.relation != "<<" or not np.isfinite(entries).all():
            return cls(requirement, entries, rounding)
        shape = requirement.g.shape
        G, R = (v.reshape(shape, order="F").reshape(-1, *shape[-2:]) for v in (entries, rounding))
        G = (G + G.mT) / 2
        root = np.sqrt(np.diagonal(abs(G) + R / EPS, axis1=1, axis2=2))
        # Beside a diagonal entry that is exactly zero, any entry at all is a gross violation.
        beside = np.where(root[:, None] > 0, abs(G) / root[:, None], np.sqrt(abs(G))).max(axis=2)
        root = np.where(root > 0, root, np.where(beside > 0, beside, 1.0))
        outer = root[:, :, None] * root[:, None]
        apart = 0.0 if zeros is None else (zeros & (G == 0)) * np.eye(shape[-1])
        eigenvalues, V = np.linalg.eigh(G / outer - apart)
        error = np.linalg.norm((R + EPS * abs(G)) / outer, axis=(1, 2))
        return cls(
            requirement, eigenvalues.ravel(), error.repeat(shape[-1]), V / root[:, :, None], G
        )

    @property
    def is_equal(self) -> bool:
        return self.requirement.relation == "=="

    @property
    def violation(self) -> Array:
        return abs(self.g) if self.is_equal else self.g


def _holds_by_underflow(reading: _Reading) -> bool:
    """As exp(−y) ≤ 0 does for a large y, though no y meets it."""
    if reading.g.all() or reading.requirement.g.is_affine():
        return False
    try:
        with np.errstate(under="raise"):
            value_or_nan(reading.requirement.g)
    except FloatingPointError:
        return True
    return False


class _Repair:
    def __init__(
        self,
        problem: cp.Problem,
        is_priced: bool,
        units: Array | None = None,
        keeps_bounds: bool = False,
    ) -> None:
        self.is_priced, self.units, self.keeps_bounds = is_priced, units, keeps_bounds
        self.start: Array = np.zeros(0)
        self.problem, self.coordinates = problem, Coordinates(problem.variables())
        self.requirements = requirements(problem)
        self.evaluator = Evaluator([requirement.g for requirement in self.requirements])
        self.jacobians: dict[int, Matrix] = {}  # of the affine requirements, which never change
        # Tangents to curved requirements, as (J, g, x). By convexity they stay valid, and old
        # ones keep the next step from crossing a kink that it has met before.
        self.tangents: list[tuple[Matrix, Array, Array]] = []
        self.readings: list[_Reading] = []
        self.zeros: dict[int, Mask] = {}  # for a matrix: the rows and columns that are held at zero

    def run(self, rounds: int, deadline: float) -> float | None:
        """The largest violation that is left."""
        if any(variable.value is None for variable in self.coordinates.variables):
            return None
        self.start = x = self.coordinates.structured(self.coordinates.read())
        peaks = np.zeros(())  # the largest that each entry has been, once there is a step
        worst: list[float] = []
        for steps_left in range(rounds, -1, -1):
            if not np.isfinite(x).all():
                break
            self.coordinates.write(x)
            self.read()
            broken = [self.broken(reading, len(x)) for reading in self.readings]
            if not any(rows.any() for rows in broken):
                if any(map(_holds_by_underflow, self.readings)):
                    break
                return max((float(r.violation.max(initial=0)) for r in self.readings), default=0.0)
            worst.append(
                max(
                    r.violation[b].max(initial=0)
                    for r, b in zip(self.readings, broken, strict=True)
                )
            )
            is_stalled = min(worst[-_PATIENCE:]) > min(worst[:-_PATIENCE], default=math.inf) / 2
            if is_stalled or not steps_left or time.monotonic() > deadline:
                break
            peaks = np.maximum(peaks, abs(x))
            x = self.step(x, broken)
            # Damped steps never reach 0 exactly, so entries that are nearly there are set to it.
            x[abs(x) < (1e-2 if self.zeros else 1e-13) * peaks] = 0.0
        return None

    def entries(self) -> Array:
        """Outside an atom's domain they are infinite."""
        found = self.evaluator()
        found[np.isnan(found)] = np.inf
        return found

    def read(self) -> None:
        entries = self.entries()
        ends = np.cumsum([requirement.g.size for requirement in self.requirements])
        # Rounding only excuses a violation, or is priced.
        is_plain = all(requirement.relation == "<=" for requirement in self.requirements)
        if not entries.size or (self.is_priced and is_plain and entries.max() <= 0):
            rounding = np.broadcast_to(0.0, entries.shape)
        else:
            rounding = self.coordinates.rounding(self.entries, entries)
        self.readings = [
            _Reading.of(
                r,
                entries[end - r.g.size : end],
                rounding[end - r.g.size : end],
                self.zeros.get(id(r)),
            )
            for r, end in zip(self.requirements, ends, strict=True)
        ]

    @staticmethod
    def broken(reading: _Reading, unknowns: int) -> Mask:
        """By more than rounding explains. The error of a sum grows as the root of its length."""
        is_strict = reading.requirement.open and reading.requirement.relation == "<="
        return reading.violation > (0 if is_strict else (8 + np.sqrt(unknowns)) * reading.rounding)

    def step(self, x: Array, broken_rows: list[Mask]) -> Array:
        rows: list[_Rows] = []
        for reading, broken in zip(self.readings, broken_rows, strict=True):
            requirement, equal = reading.requirement, reading.is_equal
            # What holds to rounding counts as exact, or its noise would swamp smaller entries.
            g = np.where(broken, reading.g, 0.0 if equal else np.minimum(reading.g, 0.0))
            if requirement.relation == "<<":
                rows += self.matrix_rows(reading, bool(broken.any()))
            elif requirement.g.is_affine():
                overshoot = np.where(broken & requirement.open, g, 0.0)
                rows.append((self.jacobian(requirement), g + overshoot, equal))
            elif np.isfinite(g).any() and (J := self.jacobian(requirement)) is not None:
                # A tangent lies outside a curved set, so aim as far inside as the point is outside.
                aim, defined = np.where(broken, 2 * g, g), np.isfinite(g)
                self.tangents.append((J if defined.all() else J[defined], aim[defined], x))
        rows += [(J, g + J @ (x - at), False) for J, g, at in self.tangents]
        if not rows:
            return np.full_like(x, np.nan)
        projector, g = self.projector(rows)
        return self.coordinates.structured(x + projector.step(g))

    def matrix_rows(self, reading: _Reading, is_broken: bool) -> list[_Rows]:
        key, G, worst, rows = id(reading.requirement), reading.matrices, reading.g.max(), []
        if G is None:
            return []
        diagonal = abs(np.diagonal(G, axis1=1, axis2=2))
        faint = (diagonal < _FAINT_DIAGONAL * diagonal.max(axis=1, keepdims=True)) & (diagonal > 0)
        if key not in self.zeros and worst > _GROSS_EIGENVALUE and faint.any():
            self.zeros[key] = faint[:, :, None] | faint[:, None]
        elif is_broken and not (key in self.zeros and G[self.zeros[key]].any()):
            rows = self.eigenvalue_rows(reading, reading.g > -10 * worst, reading.g + worst)
        if (zeros := self.zeros.get(key)) is not None:
            J, places = self.jacobian(reading.requirement), numbered(reading.requirement.g.shape)
            places = places.reshape(G.shape)
            rows.append(((J[places[zeros]] + J[places.mT[zeros]]) / 2, G[zeros], True))
        return rows

    def price(self) -> float:
        """The change in the objective from a step that would remove the tight rows' rounding."""
        rows: list[_Rows] = []
        for reading in self.readings:
            leftover = reading.violation + reading.rounding
            if reading.requirement.open or not (tight := leftover > 0).any():
                continue
            if reading.vectors is not None:
                rows += [(J, g, True) for J, g, _ in self.eigenvalue_rows(reading, tight, leftover)]
            elif (J := self.jacobian(reading.requirement)) is not None:
                rows.append((J[tight], leftover[tight], True))
        if not rows:
            return 0.0
        (projector, g), x = self.projector(rows), self.coordinates.read()
        value, changes = objective_value(self.problem), [0.0]
        for factors in (np.ones(1), -np.ones(1), *noise(2, len(g))):
            step = projector.step(_MAGNIFICATION * factors * g)
            self.coordinates.write(self.coordinates.structured(x + step))
            changes.append(abs(objective_value(self.problem) - value) / _MAGNIFICATION)
        self.coordinates.write(x)
        return PRICE_MARGIN * max(filter(math.isfinite, changes))

    def projector(self, rows: list[_Rows]) -> tuple[Projector, Array]:
        J = sp.vstack([J for J, _, _ in rows], format="csr")
        J.eliminate_zeros()
        if self.units is None:
            is_plain = is_moderate(row_maxima(J)) and is_moderate(column_maxima(J))
            self.units = np.ones(J.shape[1]) if is_plain else column_units(J)
        equal = np.concatenate([np.full(len(g), equal) for _, g, equal in rows])
        g, units = np.concatenate([g for _, g, _ in rows]), self.units
        if self.keeps_bounds:
            [bounds] = np.nonzero(np.diff(J.indptr) == 1)
            places, units = J.indptr[bounds], units.copy()
            np.minimum.at(units, J.indices[places], abs(g[bounds] / J.data[places]))
        return Projector(J, equal, units), g

    def jacobian(self, requirement: Requirement) -> Matrix:
        if not requirement.g.is_affine():
            return self.coordinates.jacobian(requirement.g)
        if id(requirement) not in self.jacobians:
            self.jacobians[id(requirement)] = self.coordinates.jacobian(requirement.g)
        return self.jacobians[id(requirement)]

    def eigenvalue_rows(self, reading: _Reading, near: Mask, aim: Array) -> list[_Rows]:
        """For G ⪯ 0, with V the vectors marked `near`: VᵀGV stays diagonal, and falls by `aim`."""
        if reading.vectors is None or not near.any():
            return []
        J, shape = self.jacobian(reading.requirement), reading.requirement.g.shape
        places, rows = numbered(shape).reshape(len(reading.vectors), -1), []
        each = near.reshape(len(places), -1), aim.reshape(len(places), -1)
        for V, entries, chosen, g in zip(reading.vectors, places, *each, strict=True):
            if not chosen.any():
                continue
            i, j = np.triu_indices(int(chosen.sum()))
            outer = V[:, chosen].T[i, :, None] * V[:, chosen].T[j, None, :]
            own = J if len(places) == 1 else J[entries]  # `outer + outer.mT` has no order
            along = (outer + outer.mT).reshape(len(i), len(entries)) / 2 @ own
            rows.append((sp.csr_array(along[i == j]), g[chosen], False))
            if (i != j).any():
                rows.append((sp.csr_array(along[i != j]), np.zeros(sum(i != j)), True))
        return rows
