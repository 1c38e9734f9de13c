"""A fit by the kernel box QP solver, whose rule works in the span of the solution's vectors."""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from convexsv.arrays import Array, Named
from convexsv.backends.stopping import Overdue
from convexsv.certificates.pair import DerivedPair, pair_of
from convexsv.cvxpy_tree.variables import values
from convexsv.errors import InputError, SolverUnavailableError, TooLargeError
from convexsv.estimators.fitting import Fit, constrained_rows, fit_of, no_worse_than_flat
from convexsv.estimators.rotations import rotation
from convexsv.estimators.rules import Rule, Space, decision_rule
from convexsv.estimators.spaces import HeldOutSpan, VectorSpan, depends_on_residual
from convexsv.model.calls import build, call, missing_arguments
from convexsv.model.formulation import Formulation
from convexsv.model.geometry import PlaneGeometry, variables_of
from convexsv.solving.solution import Solution, solution_of
from convexsv.solving.solver import Refusal
from convexsv.solving.structured.kernel import naming
from convexsv.solving.structured.kernel.decomposition import Workspace
from convexsv.solving.structured.kernel.recognition import OTHER_USES, KernelModel, read
from convexsv.solving.structured.kernel.solver import InSpan, KernelSolver, NoMultipliersError

if TYPE_CHECKING:
    from convexsv.estimators.kernel_fitting import KernelTraining

# Up to this many samples, the feature map is cheap enough to be asked for a second opinion.
AFFORDABLE = 4000


class SpanFitting:
    """One formulation with one setting of its hyperparameters, for any kernel with one diagonal."""

    def __init__(
        self, training: "KernelTraining", formulation: Formulation, given: Named, setting: Hashable
    ) -> None:
        self.formulation, self.given, self.key = formulation, given, ("needs own", setting)
        self.arguments = arguments = training.checked(formulation, given)
        unbounded = formulation.unbounded
        is_asked = unbounded and not missing_arguments(unbounded, arguments)
        if unbounded and is_asked and (cause := call(unbounded, arguments)):
            raise InputError(f"{formulation.name} cannot be fitted (unbounded): {cause}")
        try:
            self.model = read(formulation, arguments, training.own, training.budget.deadline)
        except Overdue:
            raise TooLargeError(f"the time ran out while {formulation.name} was read") from None
        self.constrained = constrained_rows(formulation, arguments.get("y"), len(training.own))
        # Whether the rule depends on k(x, x). None until it is known to need nothing else.
        self.needs_own: bool | None = training.shared.of_search.get(self.key)
        if formulation.is_proved:
            self.needs_own = has_sphere(formulation)
        elif isinstance(self.model, KernelModel):
            # Another fold may have shown what it depends on.
            self.model.is_confirmed = self.needs_own is not None
            if not (self.model.is_confirmed or self.model.ignores_distances()):
                self.model = OTHER_USES

    def fit(self, training: "KernelTraining", spaces: list[Workspace]) -> Fit | Refusal:
        if isinstance(model := self.model, Refusal):
            return model
        formulation, solver = self.formulation, KernelSolver(model, training.gram, spaces)
        try:
            found = solver.search(training.budget.renewed())
        except NoMultipliersError as error:
            if len(training.own) <= AFFORDABLE:  # the conic solver can show the ray
                return Refusal(str(error))
            raise InputError(f"{formulation.name} cannot be fitted: {error}") from None
        except SolverUnavailableError as error:
            self.model = Refusal(str(error))
            return self.model
        solved, arguments = solver.solved, self.arguments | {"X": solver.solved.Z}
        solution = solution_of(formulation, arguments, found, training.advice(found.bracket))
        is_brief = training.shared.is_brief and self.needs_own is not None
        point = solution.variables or self._variables(solved, is_brief)
        if self.needs_own is None and not self._ignores_axes(solved, point):
            self.model = Refusal(
                "its rules use more of the samples than their norms and their products with w"
            )
            return self.model
        if model.is_confirmed:
            training.shared.of_search[self.key] = self.needs_own
        solution = replace(solution, variables=point)
        if not training.shared.is_brief:
            if (named := self._with_multipliers(training, solved, solution)) is None:
                return Refusal("the variables of its declared dual are not its multipliers")
            solution = named
        if not model.has_centres:
            solution = no_worse_than_flat(formulation, arguments, solution)
        return self._fit_of(training, solved, solution, arguments)

    def _variables(self, solved: InSpan, is_brief: bool) -> Named:
        """If `is_brief`, only as many as the rule and the geometry need."""
        formulation, point = self.formulation, solved.point
        available = {"X": None} | self.arguments | point
        named = {name for figure in formulation.figures for name in variables_of(figure)}
        lacks = missing_arguments(decision_rule(formulation), available) or named - point.keys()
        if is_brief and not lacks:
            return point
        if not formulation.is_proved and solved.primal:
            point = values(solved.primal.problem)
        return solved.described(point)

    def _ignores_residuals(self, solved: InSpan, point: Named) -> bool:
        """Whether `complete` and `describe` ignore which way each sample points outside the span.

        A change of sign there leaves every norm and every product with w as it is, to the last bit.
        """
        if not (self.formulation.complete or self.formulation.describe):
            return True

        def found(signs: Array | float) -> list[Named]:
            Z = solved.Z.copy()
            Z[:, -1] *= signs
            pair = pair_of(self.formulation, self.arguments | {"X": Z})
            return [pair.apply(rule, point) for rule in (pair.model.complete, pair.model.describe)]

        # The second kind of sign takes the classes as far apart as they can be.
        splits = [np.random.default_rng(0).random(len(solved.Z)) < 0.5]
        splits += [y == y[0]] if (y := self.arguments.get("y")) is not None and y.ndim == 1 else []
        try:
            np.testing.assert_equal(
                [found(2.0 * s - 1) for s in splits], [found(1.0)] * len(splits)
            )
        except AssertionError:
            return False
        return True

    def _ignores_axes(self, solved: InSpan, point: Named) -> bool:
        """Whether the scores stay as they are when the span is turned in a larger space."""
        point = solved.described(point | solved.point)  # without what repair did to it
        if not self._ignores_residuals(solved, point):
            return False
        turn = rotation(solved.Z.shape[1] + 2)[:-2]
        Z, vectors = solved.Z @ turn, list(solved.span.vectors @ turn)
        pair = pair_of(self.formulation, self.arguments | {"X": Z})
        turned = solved.described(point | solved.model.point(solved.theta, vectors), pair)
        rule = Rule.of(self.formulation, self.arguments | point, Space())
        scores = rule.at(solved.Z)
        try:
            again = Rule.of(self.formulation, self.arguments | turned, Space()).at(Z)
        except InputError:
            return False
        if not np.allclose(again, scores, 1e-9, 1e-9 * abs(scores).max(), equal_nan=True):
            return False
        self.needs_own = depends_on_residual(rule, solved.Z, scores)
        return True

    def _with_multipliers(
        self, training: "KernelTraining", solved: InSpan, solution: Solution
    ) -> Solution | None:
        """None if they are the variables of the user's own dual, which only a solve can give."""
        formulation, model, a = self.formulation, solved.model, solved.multipliers
        if formulation.is_proved or solved.primal is None:
            names = [name for figure in formulation.figures for name in figure.multipliers]
            found = naming.labelled(model.primal, a)
            return replace(solution, multipliers={n: found[n] for n in names or found})
        derived = naming.derived(
            model, solved.primal, a, training.budget.renewed(), solved.value_on(solved.Z)
        )
        if isinstance(model.pair, DerivedPair):
            return replace(solution, multipliers=derived)
        is_small = len(training.own) <= AFFORDABLE
        if (is_small or not self._dual_is_dense(training)) and (
            own := naming.declared(model, a, derived, solved.value_on(model.stand_in.X))
        ):
            return replace(solution, multipliers=own)
        note = "the multipliers are the derived dual's; the declared one was not used"
        return None if is_small else replace(solution, multipliers=derived, notes=(note,))

    def _dual_is_dense(self, training: "KernelTraining") -> bool:
        """Whether the user's dual holds a matrix with an entry for each pair of samples."""
        trial, few = training.trial(self.given)
        assert self.formulation.dual is not None
        dual = build(self.formulation.dual, trial.arguments(self.formulation, few | {"X": trial.X}))
        return any(min(c.shape) > 2 * trial.X.shape[1] for c in dual.constants() if c.ndim == 2)

    def _fit_of(
        self, training: "KernelTraining", solved: InSpan, solution: Solution, arguments: Named
    ) -> Fit:
        point, gram, span = solution.variables, training.gram, solved.span
        needs_own = bool(self.needs_own)
        space: Space
        if training.shared.is_brief:
            space = HeldOutSpan(gram, solved.coefficients, span, needs_own, training.held_out)
        else:
            space = VectorSpan.of(gram, solved.coefficients, span, needs_own)
            names = [vector.name for vector in solved.model.vectors]
            own = dict(zip(names, solved.coefficients, strict=True))
            variables = with_coefficients(point, solved.point, own) | solved.offsets(point)
            solution = replace(solution, variables=variables)
        # The objective grows by ½c‖w − w*‖², so w = 0 is as good only if w is that short.
        width = solution.certificate.upper - solution.certificate.lower
        may_be_flat = any(
            not part.c * (found.c @ found.Kc) > 16 * width
            for part, found in zip(solved.parts, solved.found, strict=True)
        )
        # A detector places its boundary by the training samples.
        is_scored = not (training.shared.is_brief and "y" in arguments)
        supported = solved.is_supported[self.constrained] if is_scored else np.zeros(0, bool)
        options = point, gram.resolution, 1, supported, may_be_flat, is_scored
        return fit_of(self.formulation, arguments, solution, space, *options)


def with_coefficients(point: Named, vectors: Named, coefficients: dict[str, Array]) -> Named:
    """The point with each vector v of the feature space given as v_coef, and under no other name.

    The coefficients are those of `vectors`, which `complete` may have stretched since.
    """
    stretched = {
        f"{name}_coef": c * _multiple(point[name], vectors[name])
        for name, c in coefficients.items()
    }
    own = [point[name] for name in coefficients]
    return stretched | {
        name: value
        for name, value in point.items()
        if not any(np.array_equal(value, w) for w in own)
    }


def _multiple(a: Array, x: Array) -> float:
    return 1.0 if a is x else float(np.vdot(a, x) / np.vdot(x, x)) if x.any() else 0.0


def has_sphere(formulation: Formulation) -> bool:
    """A plane has no use for k(x, x), which a precomputed kernel would have to be asked for."""
    return not all(isinstance(figure, PlaneGeometry) for figure in formulation.figures)
