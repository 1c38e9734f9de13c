"""One formulation solved on one training set, and turned into a decision rule."""

import math
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Indices, Mask, Matrix, Named
from convexsv.certificates.bracket import GapRule
from convexsv.certificates.candidate import Candidate
from convexsv.certificates.certify import certify
from convexsv.certificates.pair import DeclaredPair, DerivedPair, pair_of
from convexsv.certificates.repair import evaluate, repair
from convexsv.cvxpy_tree.constraints import is_bound
from convexsv.cvxpy_tree.solvers import SOLVER_NAMES
from convexsv.cvxpy_tree.variables import assign
from convexsv.errors import InputError
from convexsv.estimators.roles import FurtherData
from convexsv.estimators.rules import Rule, Space, SparseSpace
from convexsv.estimators.sharing import Shared
from convexsv.model.calls import call, missing_arguments, named_parameters
from convexsv.model.formulation import Formulation
from convexsv.model.geometry import PlaneGeometry, has_radius_zero
from convexsv.model.units import centred, mean_square
from convexsv.model.values import WEIGHT, checked_arguments, is_weighted
from convexsv.solving.budget import Budget
from convexsv.solving.completion import completed
from convexsv.solving.solution import Solution
from convexsv.solving.solve import solve_checked

# The samples on which a model is tried out.
_TRIAL_ROWS = 40


@dataclass(frozen=True)
class Fit:
    solution: Solution
    rule: Rule
    scores: Array  # of the training samples; none if nobody will read them
    supported: Mask | None  # for each constrained row, whether its multiplier is nonzero
    warnings: tuple[str, ...] = ()

    def support(self, rows: Indices) -> Indices | None:
        """Which of the constrained rows are support vectors, if the multipliers tell."""
        is_known = self.supported is not None and len(self.supported) == len(rows)
        return rows[self.supported] if is_known else None


@dataclass(frozen=True)
class Training:
    """The samples, and how formulations are to be solved on them. One serves many fits."""

    X: Matrix
    solver: str
    budget: Budget
    _: KW_ONLY
    rows: Indices  # where each sample is among those that the user gave
    weights: Array | None = None
    data: FurtherData = field(default_factory=FurtherData)
    columns: int = 1  # that the decision rule has
    shared: Shared = field(default_factory=Shared)

    def fit(self, formulation: Formulation, given: Named) -> Fit:
        """`given` holds the hyperparameters, and y where there are labels."""
        arguments, solution = self.solved(formulation, given | {"X": self.X})
        space = SparseSpace() if sp.issparse(arguments["X"]) else Space()
        return fit_of(formulation, arguments, solution, space, columns=self.columns)

    @property
    def own(self) -> Array | None:
        """k(x, x) for each sample, if there is a kernel."""
        return None

    @property
    def spread(self) -> float:
        """About the mean squared distance between two samples."""
        return mean_square(centred(self.X)[0])

    def at(self, rows: Indices) -> Self:
        """The same for these of its samples."""
        if np.array_equal(rows, np.arange(len(self.rows))):
            return self
        weights = None if self.weights is None else self.weights[rows]
        data = self.data.at(rows)
        return replace(self, X=self.X[rows], rows=self.rows[rows], weights=weights, data=data)

    def trial(self, given: Named, features: int = 3) -> tuple["Training", Named]:
        """A few made-up samples, with the labels and further data of real ones of every class."""
        m = len(self.rows)
        codes = np.unique(given.get("y", np.zeros(m)), return_inverse=True)[1]
        share = max(2, _TRIAL_ROWS // (codes.max() + 1))
        rows = np.concatenate(
            [np.resize(np.flatnonzero(codes == k), share) for k in range(codes.max() + 1)]
        )
        X = np.random.default_rng(0).normal(1, 1, (len(rows), features)) + codes[rows, None]
        weights = None if self.weights is None else self.weights[rows]
        budget, data = self.budget.renewed(), self.data.at(rows)
        trial = Training(X, "auto", budget, rows=rows, weights=weights, data=data)
        return trial, given | ({"y": given["y"][rows]} if "y" in given else {})

    def arguments(self, formulation: Formulation, given: Named) -> Named:
        """Those that the formulation takes, checked. `given` holds X."""
        takes = named_parameters(formulation.primal)
        given = {name: v for name, v in (self.data.values | given).items() if name in takes}
        if self.weights is not None and is_weighted(formulation):
            given[WEIGHT] = self.weights
        return checked_arguments(formulation, given)[0]

    def task(self, formulation: Formulation, given: Named) -> tuple[Hashable, ...]:
        """What the fits of one model on these samples share, whatever its hyperparameters."""
        return formulation.name, self._rows_bytes, given["y"].tobytes() if "y" in given else None

    @cached_property
    def has_repeats(self) -> bool:
        return bool(np.bincount(self.rows).max() > 1)

    @cached_property
    def _rows_bytes(self) -> bytes:
        return self.rows.tobytes()

    def solved(self, formulation: Formulation, given: Named) -> tuple[Named, Solution]:
        """Within a search it starts from the multipliers of the fit before."""
        arguments, budget = self.arguments(formulation, given), self.budget.renewed()
        starts, key = self.shared.of_kernel, ("start", self.task(formulation, given))
        start = starts.get(key) if self.shared.is_search else None
        solution = solve_checked(formulation, arguments, budget, self.solver, start=start)
        starts[key] = solution.multipliers
        return arguments, no_worse_than_flat(formulation, arguments, solution)


def no_worse_than_flat(formulation: Formulation, arguments: Named, solution: Solution) -> Solution:
    """A model of planes that was not solved gets the best point with w = 0, if that is better."""
    planes = [figure for figure in formulation.figures if isinstance(figure, PlaneGeometry)]
    if solution.status not in ("inaccurate", "time limit") or not planes:
        return solution
    pair, found = pair_of(formulation, arguments).right, solution.certificate
    flat = {plane.normal: np.zeros(arguments["X"].shape[1]) for plane in planes}
    if solution.status == "time limit":  # so the other variables are not solved for
        flat = solution.variables | flat
    point = flat | pair.apply(formulation.complete, flat)
    if solution.status == "inaccurate":
        point = completed(pair.primal, point, Budget()) or point
    candidate = Candidate(pair, "primal", point, bounds=("primal",), is_final=True)
    bracket = certify(candidate, GapRule.of(formulation, arguments, found.tol))
    best = bracket.upper
    if not math.isfinite(best.value) or pair.sense * solution.value <= best.value:
        return solution
    variables, describe = dict(best.point), formulation.describe
    if describe and not missing_arguments(describe, variables | arguments):
        variables |= call(describe, variables | arguments)
    lower = max(found.lower, bracket.certificate.lower)
    upper = min(found.upper, bracket.certificate.upper)
    gap = (
        (upper - lower) / max(abs(lower), abs(upper)) if math.isfinite(upper - lower) else math.inf
    )
    found = replace(found, lower=lower, upper=upper, gap=gap, primal_residual=best.residual)
    solution = replace(
        solution, value=pair.sense * best.value, variables=variables, certificate=found
    )
    return with_notes(solution, f"no point was found that is better than {planes[0].normal} = 0")


def fit_of(
    formulation: Formulation,
    arguments: Named,
    solution: Solution,
    space: Space,
    point: Named | None = None,
    resolution: float = (16 * EPS) ** 2,
    columns: int = 1,
    supported: Mask | None = None,
    may_be_flat: bool = True,
    is_scored: bool = True,
) -> Fit:
    """The rule of a solution. X in `arguments`, and `point` if given, are in the space's terms.

    Squared distances are known to `resolution` times the squared norms of the points.
    """
    require_point(solution)
    point = solution.variables if point is None else point
    # A rule may take any argument but the samples and the labels.
    known = {name: value for name, value in arguments.items() if name not in ("X", "y")}
    rule, as_solved = Rule.of(formulation, known | point, space, columns), point
    is_optimal = solution.status == "optimal"
    warnings = list(formulation.remarks(point, resolution) if is_optimal else ())
    for figure in formulation.figures if is_optimal else ():
        if isinstance(figure, PlaneGeometry):
            if may_be_flat and (
                flat := _without_normal(formulation, arguments, point, solution, figure.normal)
            ):
                point = flat
                warnings.append(_no_plane(formulation.name, figure.normal))
        elif "y" in arguments and has_radius_zero(figure, point, resolution):
            # Or else rounding would decide between two such spheres.
            point = point | {figure.squared_radius: 0.0}
    if point is not as_solved:
        rule = Rule.of(formulation, known | point, space, columns)
    if supported is None:
        supported = _supported(formulation, arguments, point, solution)
    scores = rule.at(arguments["X"]) if is_scored else np.zeros(0)
    return Fit(solution, rule, scores, supported, tuple(warnings))


def require_point(solution: Solution) -> None:
    if not solution.variables:
        raise InputError(
            f"{solution.formulation} cannot be fitted ({solution.status}): {solution.reason}"
        )


def with_notes(solution: Solution, *notes: str) -> Solution:
    return replace(solution, notes=(*solution.notes, *notes))


def constrained_rows(formulation: Formulation, y: Array | None, m: int) -> Indices:
    """The samples that have a multiplier: for a twin those of one class, and else all m."""
    return np.flatnonzero(y == formulation.constrains) if formulation.constrains else np.arange(m)


def _no_plane(name: str, normal: str) -> str:
    return (
        f"{name} has no plane, as {normal} = 0 is optimal, and scores all samples alike: "
        "the mean of one class lies among the samples of the other; try another C or a kernel"
    )


def _without_normal(
    formulation: Formulation, arguments: Named, point: Named, solution: Solution, normal: str
) -> Named | None:
    """The point with w = 0, if that is as good. The direction of such a w is only noise."""
    X = arguments["X"]
    if np.ptp(X @ point[normal]) > 1e-3:
        return None
    pair = DeclaredPair(formulation, arguments)
    flat = point | {normal: np.zeros(X.shape[1])}
    found = (
        (evaluate if pair.is_proved else repair)(pair.primal)
        if pair.assign_completed(flat)
        else None
    )
    width = solution.certificate.upper - solution.certificate.lower
    if found is None or not abs(found.value - solution.value) <= width + found.rounding < math.inf:
        return None
    return flat | pair.primal_values()


def _supported(
    formulation: Formulation, arguments: Named, point: Named, solution: Solution
) -> Mask | None:
    names = [name for figure in formulation.figures for name in figure.multipliers]
    names = names or _multipliers_of_samples(formulation, arguments, solution)
    # That of an equality may be negative.
    weights = {
        name: np.abs(solution.multipliers[name]) for name in names if name in solution.multipliers
    }
    masks = []
    for name, alpha in weights.items():
        slack: Array | float = 0.0
        if solution.solver in SOLVER_NAMES:
            # A conic solver leaves no multiplier at exactly 0, but far below its row's slack.
            slack = _relative_slack(formulation, arguments, point, name, len(alpha))
        masks.append(alpha > slack * alpha.max())
    return np.logical_or.reduce(masks) if masks else None


def _multipliers_of_samples(
    formulation: Formulation, arguments: Named, solution: Solution
) -> list[str]:
    """The dual's vectors with an entry for each constrained sample, but for those of bounds."""
    count = len(constrained_rows(formulation, arguments.get("y"), arguments["X"].shape[0]))
    names = [name for name, value in solution.multipliers.items() if np.shape(value) == (count,)]
    if len(names) < 2:
        return names
    pair = pair_of(formulation, arguments)
    if isinstance(pair, DerivedPair):
        owners = {v.name(): m.constraint for m in pair.derivation.multipliers for v in m.variables}
    else:
        owners = {constraint.label: constraint for constraint in pair.primal.constraints}
    of_data = [name for name in names if name in owners and not is_bound(owners[name])]
    return of_data or [name for name in names if name not in owners]


def _relative_slack(
    formulation: Formulation, arguments: Named, point: Named, label: str, count: int
) -> Array | float:
    primal = DeclaredPair(formulation, arguments).primal
    rows = [c for c in primal.constraints if c.label == label]
    if sum(c.size for c in rows) != count or not assign(primal, point):
        return 1e-5
    sides = [np.concatenate([_entries(c, side) for c in rows]) for side in (0, 1)]
    slack = abs(sides[0] - sides[1])
    size = max(slack.mean(), 1e-3 * abs(sides[0]).mean()) or 1.0
    return np.asarray(np.clip(slack / size, 1e-9, 1e-3))


def _entries(constraint: Matrix, side: int) -> Array:
    return np.broadcast_to(constraint.args[side].value, constraint.shape).ravel()


def combined(solutions: list[Solution]) -> Solution:
    """Independent problems as one, whose objective is their sum. Names get _1, _2 and so on."""
    if len(solutions) == 1:
        return solutions[0]
    worst = next((s for s in solutions if s.status != "optimal"), solutions[0])
    certificates = [s.certificate for s in solutions]

    def numbered(points: list[Named]) -> Named:
        pairs = enumerate(points, start=1)
        return {f"{name}_{k}": value for k, point in pairs for name, value in point.items()}

    def each(names: list[str | None]) -> str:
        return " + ".join(dict.fromkeys(filter(None, names)))

    return replace(
        worst,
        formulation=each([s.formulation for s in solutions]),
        value=sum(s.value for s in solutions),
        variables=numbered([s.variables for s in solutions]),
        multipliers=numbered([s.multipliers for s in solutions]),
        certificate=replace(
            worst.certificate,
            lower=sum(c.lower for c in certificates),
            upper=sum(c.upper for c in certificates),
            rounding=sum(c.rounding for c in certificates),
            gap=max(c.gap for c in certificates),
            primal_residual=max(c.primal_residual for c in certificates),
            dual_residual=max(c.dual_residual for c in certificates),
        ),
        solver=each([s.solver for s in solutions]),
        side=each([s.side for s in solutions]),
        notes=(
            f"the sum of {len(solutions)} separate problems; the gap is the largest of theirs",
            *dict.fromkeys(note for s in solutions for note in s.notes),
        ),
        claims=tuple(claim for s in solutions for claim in s.claims),
        seconds={step: sum(s.seconds.get(step, 0.0) for s in solutions) for step in worst.seconds},
    )
