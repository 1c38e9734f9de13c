"""The kernel box QP solver, for any model whose dual has its shape.

The model is read on a stand-in for X. Once it is solved, the samples get coordinates in the span
of the solution's few vectors, where the model's own functions can run.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexsv.arrays import EPS, Array, Mask, Named
from convexsv.backends.threads import one_blas_thread
from convexsv.certificates.bracket import Bound, GapRule
from convexsv.certificates.candidate import Candidate
from convexsv.certificates.certify import certify
from convexsv.certificates.pair import Pair, Side, keeps, pair_of
from convexsv.certificates.repair import objective_value
from convexsv.certificates.thresholds import ZERO_ROUNDINGS
from convexsv.cvxpy_tree.variables import values
from convexsv.errors import SolverUnavailableError
from convexsv.kernels.gram import BLUR, Gram
from convexsv.model.arguments import SAMPLES
from convexsv.model.geometry import SphereGeometry
from convexsv.solving.budget import Budget
from convexsv.solving.search import Search, search
from convexsv.solving.structured.kernel import equalities
from convexsv.solving.structured.kernel.combinations import Several
from convexsv.solving.structured.kernel.decomposition import Workspace
from convexsv.solving.structured.kernel.parts import Part
from convexsv.solving.structured.kernel.primal import Primal
from convexsv.solving.structured.kernel.problem import Certified
from convexsv.solving.structured.kernel.recognition import OTHER_USES, KernelModel
from convexsv.solving.structured.kernel.span import Span
from convexsv.solving.structured.kernel.stand_in import TRACE

# Past this relative gap, the multipliers at hand say nothing of the optimal ones.
_FAR = 1e-3
_SLIGHT = 1e-8


@dataclass
class InSpan:
    """A solution in the span of its vectors, each Σcᵢφ(xᵢ)."""

    model: KernelModel
    gram: Gram
    parts: list[Part]
    found: list[Certified]

    def __post_init__(self) -> None:
        self.coefficients = A = np.array([found.c for found in self.found])
        products = np.array([found.Kc for found in self.found]).T
        self.span = Span.of(A @ products, max(found.rounding for found in self.found))
        self.Z = self.span.coordinates(products, self.gram.diagonal)
        self.theta = np.zeros(self.model.primal.layout.size)  # but for its vectors
        for part, found in zip(self.parts, self.found, strict=True):
            self.theta[part.scalars] = part.values(found)
        self.point = self.model.point(self.theta, list(self.span.vectors))

    @cached_property
    def pair(self) -> Pair:
        given = self.model.pair.given | {SAMPLES.name: self.Z}
        return pair_of(self.model.pair.model, given).right

    @cached_property
    def primal(self) -> Primal | None:
        """The model on Z, holding the point and its slacks. None if it is another model there."""
        if primal := self.model.on(self.pair):
            primal.store(self.model.with_vectors(self.theta, list(self.span.vectors)))
        return primal

    def described(self, point: Named, pair: Pair | None = None) -> Named:
        """With what the model's own rules make of it, on Z or on the samples of another pair."""
        pair = pair or self.pair
        completed = pair.apply(pair.model.complete, point)
        point = point | (completed if pair.is_proved or keeps(completed, point) else {})
        return point | pair.apply(pair.model.describe, point)

    def offsets(self, point: Named) -> Named:
        """The one further entry of each variable that has one beside its vector, as in [w, b]."""
        return {
            f"{v.name}_offset": np.ravel(point[v.name])[v.before - 1]
            for v in self.model.vectors
            if np.size(point[v.name]) > self.Z.shape[1]
        }

    @property
    def is_supported(self) -> Mask:
        """Whether each sample has a multiplier that is not zero."""
        both = zip(self.parts, self.found, strict=True)
        return np.asarray(sum(part.qp.B.magnitudes.sums(abs(found.x)) for part, found in both) > 0)

    @property
    def multipliers(self) -> Array:
        """Of all the model's rows."""
        a = np.zeros(len(self.model.primal.h))
        for part, found in zip(self.parts, self.found, strict=True):
            a[part.rows] = part.kappa * found.x + 0.0
        return a

    @cached_property
    def meets_constraints(self) -> bool:
        """Those that were left out in the hope that it would."""
        primal, rows = self.model.primal, self.model.is_optional
        if sum(len(part.rows) for part in self.parts) == len(rows):
            return True
        r = primal.M[rows] @ self.theta + primal.h[rows]
        return bool(np.all((r <= 0) & ((r == 0) | (primal.lower[rows] == 0))))

    @property
    def price(self) -> float:
        """What the upper bound adds to the objective for the rounding in hard constraints."""
        return sum(part.c * found.price for part, found in zip(self.parts, self.found, strict=True))

    @cached_property
    def of_centres(self) -> float:
        return self.model.of_centres(self.gram)

    @property
    def zero(self) -> float:
        """The size under which the optimum counts as zero.

        The rounding grows as the square of the multipliers, so far enough out it covers any value.
        It must therefore also be slight beside the dual's linear terms, if there are any.
        """
        both = list(zip(self.parts, self.found, strict=True))
        linear = sum(part.c * float(abs(part.qp.q) @ abs(found.x)) for part, found in both)
        rounding = sum(part.c * found.rounding for part, found in both)
        rounding += 2 * EPS * abs(self.model.constant)
        return min(ZERO_ROUNDINGS * rounding, _SLIGHT * linear or math.inf)

    def dual_value(self, costs: list[float], of_centres: float) -> float:
        """Of the model as a minimisation, from the values of its parts' QPs."""
        both = zip(self.parts, costs, strict=True)
        return self.model.constant + of_centres - sum(p.c * (v + p.constant) for p, v in both)

    def value_on(self, X: Array) -> float:
        """That of the dual at these multipliers, on other samples, in the model's own sense."""
        costs = [f.value + float(np.sum((f.c @ X) ** 2) - f.c @ f.Kc) / 2 for f in self.found]
        return self.model.pair.sense * self.dual_value(costs, self.model.of_centres(X))


class KernelSolver:
    """`spaces` holds what earlier solves left for each part, and `solved` what this one leaves."""

    name = "KERNELQP"
    side: Side = "dual"
    solved: InSpan

    def __init__(self, model: KernelModel, gram: Gram, spaces: list[Workspace]) -> None:
        self.model, self.gram, self.spaces = model, gram, spaces

    def search(self, budget: Budget) -> Search:
        """Raises SolverUnavailableError if the model turns out to have another shape."""
        pair, gram = self.model.pair.right, self.gram
        rule = GapRule.of(pair.model, pair.given, budget.tol)
        if any(isinstance(figure, SphereGeometry) for figure in pair.model.figures):
            # The samples in a sphere may coincide, as far as the kernel can tell.
            rule = replace(
                rule, find_floor=lambda: max(gram.resolution * gram.diagonal.max(), 4 * TRACE)
            )
        return search(pair, [self], budget, rule=rule)

    def prepare(self, pair: Pair) -> "KernelSolver":
        return self

    def candidates(self, start: Named | None, budget: Budget) -> Iterator[Candidate]:
        model, solved = self.model, self._solved(budget)
        self.solved, pair, sense = solved, model.pair.right, model.pair.sense
        lower, upper, rounding = self._bounds(solved)
        if not model.is_confirmed:
            if solved.primal is None:
                raise SolverUnavailableError(OTHER_USES.reason)
            on_span = sense * objective_value(solved.primal.problem) - model.of_centres(solved.Z)
            error = abs(on_span + solved.of_centres + solved.price - upper)
            model.is_confirmed = error <= 0.01 * budget.tol * abs(upper) + 4 * rounding
            upper = upper if model.is_confirmed else math.inf
        upper += self._loss_rounding(solved) if upper - lower > _FAR * abs(lower) else 0.0
        attained = Bound(sense * lower, residual=0.0, zero=solved.zero)
        shape = attained, sense * upper
        yield Candidate(pair, "dual", on_shape=shape, has_problems=False, rounding=rounding)
        # The model's own rules may know a better point, as for a hard margin.
        if not model.has_centres and (pair.is_proved or solved.primal):
            point = solved.point if pair.is_proved else values(solved.pair.primal)
            point = {v.name: point[v.name] for v in model.vectors} if pair.is_proved else point
            better = Candidate(solved.pair, "primal", point, bounds=("primal",), rounding=rounding)
            if certify(better, budget.bracket.rule).upper.value - lower > _FAR * abs(lower):
                better = replace(better, rounding=rounding + self._loss_rounding(solved))
            yield better

    def _solved(self, budget: Budget) -> InSpan:
        for parts in self.model.attempts():
            if any(part.has_no_optimum for part in parts):
                continue
            self.spaces += [Workspace(self.gram) for _ in parts[len(self.spaces) :]]
            with budget.timing("solve"), one_blas_thread(), np.errstate(all="ignore"):
                # Products between two vectors need each sum exactly at the other's samples.
                found = [
                    equalities.solve(part.qp, space, budget.tol, budget, exact=len(parts) > 1)
                    for part, space in zip(parts, self.spaces, strict=False)
                ]
                if not all(math.isfinite(each.value) for each in found):
                    continue
                solved = InSpan(self.model, self.gram, parts, found)
            if solved.meets_constraints or budget.timed_out:
                return solved
        if not self.model.has_whole:
            raise SolverUnavailableError("a constraint on its scalars ties its vectors together")
        raise NoMultipliersError(
            "its dual has no feasible point or no optimum, so it seems unbounded or infeasible"
        )

    def _bounds(self, solved: InSpan) -> tuple[float, float, float]:
        """On the minimum, and their rounding."""
        gram, costs = self.gram, [found.value for found in solved.found]
        lower = solved.dual_value(costs, solved.of_centres)
        gap = rounding = blur = 0.0
        for part, found in zip(solved.parts, solved.found, strict=True):
            gap, rounding = gap + part.c * found.gap, rounding + part.c * found.rounding
            if gram.noise:  # how far cᵀKc may be from that of the matrix of which K is a rounding
                blur += part.c * gram.noise * float(found.c**2 @ gram.diagonal)
            rounding += self._weight_rounding(part, found)
        rounding += 2 * EPS * (abs(self.model.primal.constant) + abs(lower))
        # A kernel of few digits is taken as it is, unless the optimum rests on its errors.
        rounding += blur if blur > BLUR * abs(lower) else 0.0
        return lower, lower + gap if solved.meets_constraints else math.inf, float(rounding)

    def _weight_rounding(self, part: Part, found: Certified) -> float:
        """What the errors in the weights of combinations of samples can add to the value."""
        vector, roots = part.vector, self.gram.roots
        if not vector.error:
            return 0.0
        sizes = np.zeros(len(roots)) if vector.offsets is None else abs(vector.offsets)
        if isinstance(part.B, Several):
            sizes = sizes + part.c * part.B.magnitudes.sums(abs(found.x))
        length = math.sqrt(abs(found.c @ found.Kc))
        of_centres = sum(P * float(abs(c) @ roots) ** 2 for P, c in vector.centres)
        precision = vector.error + self.gram.kernel.precision
        return vector.error * float(sizes @ roots) * length + precision * of_centres

    def _loss_rounding(self, solved: InSpan) -> float:
        """What the errors in the samples' products with w can add to their losses."""
        gram, total = self.gram, 0.0
        for part, found in zip(solved.parts, solved.found, strict=True):
            errors = 2 * gram.kernel.precision * np.linalg.norm(found.c * gram.roots) * gram.roots
            # An error may carry a sample across its kink, so the steepest slope counts.
            room = np.maximum(part.qp.feasible.upper - found.x, found.x - part.qp.feasible.lower)
            steepest = np.where(np.isinf(room), abs(found.step), room)
            total += part.c * float(part.B.magnitudes.sums(steepest) @ errors)
        return total


class NoMultipliersError(SolverUnavailableError):
    """The primal is likely to be unbounded or infeasible."""
