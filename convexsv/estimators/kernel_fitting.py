"""A formulation fitted with a kernel: by the kernel box QP solver, or on a feature map."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Indices, Matrix, Named
from convexsv.backends.memory import require_memory
from convexsv.backends.stopping import Overdue, stoppable
from convexsv.certificates.bracket import Bracket
from convexsv.errors import TooLargeError
from convexsv.estimators.fitting import Fit, Training, fit_of, with_notes
from convexsv.estimators.rotations import require_no_axes
from convexsv.estimators.sharing import Memo
from convexsv.estimators.spaces import Monomials, SampleSpan, VectorSpan, depends_on_residual
from convexsv.estimators.span_fitting import AFFORDABLE, SpanFitting, has_sphere, with_coefficients
from convexsv.estimators.volumes import require_least_volume
from convexsv.kernels import Kernel
from convexsv.kernels.functions import Gaussian, Polynomial, Precomputed
from convexsv.kernels.gram import Factor, Gram
from convexsv.kernels.loops import squared_distances
from convexsv.kernels.tiles import matrix
from convexsv.model.declarations import is_number
from convexsv.model.formulation import Formulation
from convexsv.model.geometry import EllipsoidGeometry
from convexsv.model.units import column_units
from convexsv.solving.solver import Refusal
from convexsv.solving.structured.kernel.decomposition import Workspace
from convexsv.solving.structured.kernel.span import Span
from convexsv.solving.structured.tall.primal import MANY_ROWS

Features: TypeAlias = Callable[[], tuple[Array, SampleSpan | Monomials]]

# Readings of a model are kept up to this many rows in all: by a search, and between other fits.
_MOST_ROWS_READ, _MOST_ROWS_KEPT = 500_000, 50_000
# Those of the catalogue's models, which depend on nothing but their arguments. Reading takes half
# of a small fit, and cross-validation repeats each one for every kernel.
_recent_readings = Memo()

_QUICK_TO_FACTOR = 2000

# The most entries of a polynomial kernel's own features that are held.
_MOST_MONOMIALS = 2 * AFFORDABLE**2


@dataclass(frozen=True)
class KernelTraining(Training):
    kernel: Kernel
    cache_bytes: float  # for kernel values

    @cached_property
    def gram(self) -> Gram:
        shortcut = self._by_distances("own", self.X)
        return Gram(self.kernel, self.X, self.cache_bytes, self.shared.is_search, shortcut)

    def _by_distances(self, name: str, X: Matrix) -> Callable[[], Array] | None:
        """The kernel's values between X and the samples, from distances that a search keeps."""
        kernel, memo, samples = self.kernel, self.shared.of_fold, self.X
        if not (self.shared.has_many_kernels and isinstance(kernel, Gaussian)):
            return None
        if sp.issparse(X) or sp.issparse(samples) or 64 * len(X) * len(samples) > self.cache_bytes:
            return None
        key = "distances", name, self._rows_bytes
        return lambda: kernel.at_distances(memo.once(key, lambda: squared_distances(X, samples)))

    @property
    def own(self) -> Array:
        return self.gram.diagonal

    @property
    def spread(self) -> float:
        first = self.kernel.tile(self.gram.rows[:1], self.gram.columns)[0]
        return float(max(np.mean(self.own - 2 * first + self.own[0]), 0.0))

    def at(self, rows: Indices) -> Self:
        part = super().at(rows)
        if part is self or not isinstance(self.kernel, Precomputed):
            return part
        return replace(part, kernel=Precomputed(part.rows))

    def fit(self, formulation: Formulation, given: Named) -> Fit:
        may_have_shape = self.solver == "auto" and self.columns == 1
        is_ellipsoid = any(isinstance(each, EllipsoidGeometry) for each in formulation.figures)
        if is_ellipsoid or not may_have_shape:
            return self.noted(self._by_feature_map(formulation, given, lambda: self.features))
        if isinstance(fit := self._by_kernel_solver(formulation, given), Refusal):
            return self._after_refusal(formulation, given, fit)
        if fit.solution.status == "inaccurate" and (features := self._second_try(formulation)):
            with suppress(TooLargeError):
                other = self._by_feature_map(formulation, given, features)
                fit = min(other, fit, key=lambda fit: fit.solution.certificate.gap)
        return self.noted(fit)

    def _after_refusal(self, formulation: Formulation, given: Named, refusal: Refusal) -> Fit:
        """The feature map is slow on many samples, so the fit or its error says why it was used."""
        is_noted = len(self.own) >= MANY_ROWS and not formulation.is_proved
        notes = [f"the kernel solver did not take this model: {refusal.reason}"] if is_noted else []
        try:
            fit = self._by_feature_map(formulation, given, lambda: self.features)
        except TooLargeError as error:
            raise TooLargeError("; ".join([str(error), *notes])) from None
        return self.noted(fit, *notes)

    def _second_try(self, formulation: Formulation) -> Features | None:
        """Monomials have more digits than K. With its factor, a solver can condition the model."""
        if self.has_monomials:
            return lambda: self.monomials
        is_twin = formulation.constrains is not None or formulation.twin is not None
        gains = bool(formulation.constrains) or not formulation.is_proved
        return (
            (lambda: self.features) if gains and (is_twin or len(self.own) <= AFFORDABLE) else None
        )

    def _by_kernel_solver(self, formulation: Formulation, given: Named) -> Fit | Refusal:
        shared, task = self.shared, self.task(formulation, given)
        fitting = self._reading(formulation, given, task)
        if spaces := shared.of_kernel.get(task):
            return fitting.fit(self, spaces)
        # The first fit with a kernel starts from the first with the kernel before.
        earlier = shared.of_fold.get(task, ())
        spaces = shared.of_kernel[task] = [Workspace(self.gram, *each) for each in earlier]
        fit = fitting.fit(self, spaces)
        shared.of_fold[task] = [(space.qp, space.x) for space in spaces]
        return fit

    def _reading(
        self, formulation: Formulation, given: Named, task: tuple[Hashable, ...]
    ) -> SpanFitting:
        """One serves any samples with the same labels and norms, if there are no other data."""
        shared, m, most = self.shared, len(self.own), _MOST_ROWS_READ
        setting = formulation.name, *((n, v) for n, v in given.items() if is_number(v))
        key: Hashable = setting, self._own_bytes, task[-1]
        if self.weights is not None or self.data.values:
            memo, key = shared.of_setting, (key, task)
        elif formulation.is_proved and not shared.is_search and m <= _MOST_ROWS_KEPT / 25:
            # A reading holds its formulation, so no other can take that id.
            memo, key, most = _recent_readings, (key, id(formulation)), _MOST_ROWS_KEPT
        else:
            memo = shared.of_search
        if key not in memo and len(memo) * max(m, 200) > most:
            memo.clear()
        return memo.once(key, lambda: SpanFitting(self, formulation, given, setting))

    @cached_property
    def _own_bytes(self) -> bytes:
        return self.own.tobytes()

    def held_out(self, X: Matrix) -> Array | None:
        """The kernel's values between X and the samples, if a search will ask for them again."""
        fits_cache = 32 * X.shape[0] * len(self.own) <= self.cache_bytes
        if not (fits_cache and X is self.shared.of_fold.get("held out")):
            return None
        return self.shared.of_kernel.once(
            ("held out", id(self)),
            self._by_distances("held out", X)
            or (lambda: matrix(self.kernel, self.kernel.rows(X), self.gram.columns)),
        )

    def advice(self, bracket: Bracket) -> str:
        """Why a bracket may have stayed open."""
        found = bracket.certificate
        if found.rounding < abs(found.upper - found.lower) / 100:
            return ""
        return (
            ", as the kernel's values have too few digits for these hyperparameters; "
            "standardise X, or regularise more"
        )

    def checked(self, formulation: Formulation, given: Named) -> Named:
        """The arguments but for X."""
        arguments = self.arguments(formulation, given | {"X": np.zeros((self.X.shape[0], 1))})
        return {name: value for name, value in arguments.items() if name != "X"}

    def noted(self, fit: Fit, *notes: str) -> Fit:
        notes = (*notes, *self.gram.notes)
        return replace(fit, solution=with_notes(fit.solution, *notes)) if notes else fit

    def require_room(self, name: str) -> None:
        """For the whole kernel matrix, its factor and a solver's copies of that."""
        m = self.X.shape[0]
        require_memory(12 * 8 * m**2, f"{name} with the whole kernel matrix of {m:,} samples")

    @property
    def has_monomials(self) -> bool:
        """Whether the kernel is a polynomial whose own features are few enough to hold."""
        if not isinstance(self.kernel, Polynomial):
            return False
        m, dimension = self.X.shape[0], self.kernel.dimension(self.X.shape[1])
        return m * dimension <= _MOST_MONOMIALS and dimension <= 100_000 and not self.kernel.sparse

    @cached_property
    def monomials(self) -> tuple[Array, Monomials]:
        """`features`, with twice the digits."""
        assert isinstance(self.kernel, Polynomial)
        self.kernel.diagonal(self.X)  # refuses an overflow
        space = Monomials.of(self.kernel, self.X)
        Z = space.coordinates(self.X, None)
        Z[:, -1] = 0.0
        return Z, space

    def _loses_digits(self) -> bool:
        """Whether a polynomial kernel's matrix may have lost a direction, or half its digits."""
        assert isinstance(self.kernel, Polynomial)
        factor, (m, n) = self.factor, self.X.shape
        if len(factor.pivots) < min(m, self.kernel.dimension(n)):
            return True
        kept = factor.Z[factor.pivots].diagonal() ** 2 / self.own[factor.pivots]
        return bool(kept.min() < np.sqrt(EPS))

    @cached_property
    def features(self) -> tuple[Array, SampleSpan | Monomials]:
        """The samples in a space that holds them, and that space."""
        if self.has_monomials and (self.X.shape[0] > AFFORDABLE or self._loses_digits()):
            return self.monomials
        return self.factored()

    @property
    def factor(self) -> Factor:
        if len(self.own) <= _QUICK_TO_FACTOR:
            return self.gram.factor
        try:
            return stoppable(lambda: self.gram.factor, self.budget.deadline)
        except Overdue:
            raise TooLargeError("the time ran out while the kernel matrix was factored") from None

    def factored(self, needs_own: bool = True) -> tuple[Array, SampleSpan]:
        """The training samples in a space of their span, and that space.

        Their last coordinate is 0. It is there so that the solution says what to do with the part
        of a new sample that lies outside the span.
        """
        factor = self.factor
        columns = self.gram.columns[factor.pivots]
        space = SampleSpan(self.kernel, columns, needs_own, factor.projector())
        return np.pad(factor.Z, ((0, 0), (0, 1))), space

    def _by_feature_map(
        self,
        formulation: Formulation,
        given: Named,
        features: Features,
    ) -> Fit:
        """All that can refuse the model comes before the features, which are dear."""
        if not self.has_monomials:
            self.require_room(formulation.name)
        self.checked(formulation, given)
        if not formulation.is_proved:
            require_least_volume(self, formulation, given)
            require_no_axes(self, formulation, given, lambda: features()[0])
        Z, space = features()
        arguments, solution = self.solved(formulation, given | {"X": Z})
        note = (
            f"solved on Z with K = ZZᵀ: {Z.shape[1] - 1:,} columns, and one of zeros for what "
            "lies outside the samples' span"
        )
        solution, resolution = with_notes(solution, note), self.gram.resolution
        resolution **= 2 if isinstance(space, Monomials) else 1
        fit = fit_of(formulation, arguments, solution, space, None, resolution, self.columns)
        if isinstance(space, Monomials):
            return _with_coefficients(formulation, fit, Z) if has_vectors(formulation) else fit
        if formulation.is_proved and has_vectors(formulation):
            return self._in_span_of_vectors(formulation, fit, space)
        space = replace(space, needs_own=depends_on_residual(fit.rule, Z, fit.scores))
        return replace(fit, rule=replace(fit.rule, space=space))

    def _in_span_of_vectors(self, formulation: Formulation, fit: Fit, space: SampleSpan) -> Fit:
        """A rule of planes or spheres needs one sum of kernel values for each, and no map."""
        known, names = fit.rule.known, [figure.vector for figure in formulation.figures]
        V = np.column_stack([known[name][:-1] for name in names])
        A = np.zeros((len(self.gram), len(names)))
        A[self.gram.factor.pivots] = space.projector @ V
        span = Span.of(V.T @ V, 0.0)
        small = VectorSpan.of(self.gram, A.T, span, has_sphere(formulation))
        rule = replace(
            fit.rule, known=known | dict(zip(names, span.vectors, strict=True)), space=small
        )
        variables = with_coefficients(
            fit.solution.variables, known, dict(zip(names, A.T, strict=True))
        )
        return replace(fit, rule=rule, solution=replace(fit.solution, variables=variables))


def _with_coefficients(formulation: Formulation, fit: Fit, Z: Array) -> Fit:
    """Each vector of the solution as a sum over the samples. The rule keeps its coordinates."""
    point, units = fit.solution.variables, column_units(Z)
    vectors = {figure.vector: point[figure.vector] for figure in formulation.figures}
    sums = {name: np.linalg.lstsq((Z / units).T, v / units)[0] for name, v in vectors.items()}
    variables = with_coefficients(point, vectors, sums)
    return replace(fit, solution=replace(fit.solution, variables=variables))


def has_vectors(formulation: Formulation) -> bool:
    """Whether it sees a sample only through its norm and its products with a few vectors."""
    figures = formulation.figures
    return bool(figures) and not any(isinstance(figure, EllipsoidGeometry) for figure in figures)
