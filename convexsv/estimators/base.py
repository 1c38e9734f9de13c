"""What all estimators share: parameters, checks and fitted attributes."""

import math
import numbers
import pickle
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import cloudpickle
import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted, validate_data

from convexsv.arrays import Array, Indices, Matrix, Named
from convexsv.backends.memory import memory_limit, require_memory
from convexsv.backends.threads import one_blas_thread
from convexsv.catalogue.loading import Loadable, load, twin_of
from convexsv.data import as_samples
from convexsv.errors import DataError, InputError, ModelError, suggestion
from convexsv.estimators.fitting import Fit, Training, combined, with_notes
from convexsv.estimators.kernel_fitting import KernelTraining
from convexsv.estimators.precomputed import checked_diagonal, missing_diagonal, require_constant
from convexsv.estimators.roles import FurtherData, Roles
from convexsv.estimators.rules import decision_rule
from convexsv.estimators.sharing import Memo, Shared, Value
from convexsv.kernels import kernel_for
from convexsv.model.calls import named_parameters
from convexsv.model.declarations import is_number
from convexsv.model.formulation import Formulation
from convexsv.model.values import is_weighted
from convexsv.solving.budget import Budget
from convexsv.solving.routes import checked_route

# The square of anything larger overflows, once a few are added up.
_LARGEST = 1e150
# Up to this many samples and features, waking BLAS's threads takes longer than their work.
_SMALL_ORDER = 800


class DegenerateFitWarning(UserWarning):
    """The optimum has radius 0 or w = 0.

    A sphere of radius 0 holds only its centre, and loses to any sphere that has a radius. Between
    two of radius 0, the nearer wins. An SVM with w = 0 predicts one class, and a twin with w = 0
    counts as far from every sample.

    Examples
    --------
    >>> from convexsv.estimators import SVDD
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = SVDD().fit([[1.0], [1.0]])
    >>> caught[0].category.__name__
    'DegenerateFitWarning'
    """


@dataclass(frozen=True)
class Setup:
    """What an estimator is to solve."""

    models: list[Formulation]  # one, or that of +1 and its twin. Each calls the samples X
    given: Named  # the hyperparameters of them all
    data: FurtherData
    targets: str  # what the models call the labels or targets


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    kernel: Any = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    diagonal: Any = None
    solver: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    cache_size: float = 2000

    @classmethod
    @cache
    def _get_param_names(cls) -> Any:
        """scikit-learn would read the signature again for each clone."""
        return super()._get_param_names()

    def sharing(self, shared: Shared) -> Self:
        """A copy whose fit takes what it can from other fits on the same samples."""
        copy = object.__new__(type(self))
        copy.__dict__ = vars(self) | {"_search": shared}
        return copy

    def _fit(self, X: Any, y: Any, sample_weight: Any, data: Named) -> Self:
        """`data` holds the further keywords of `fit`."""
        shared = vars(self).get("_search") or Shared()
        is_small = max(getattr(X, "shape", None) or [math.inf]) <= _SMALL_ORDER
        try:
            with one_blas_thread() if is_small else nullcontext():
                self._fit_with(shared, X, y, sample_weight, data)
        finally:
            if not shared.is_search:
                shared.release()
        return self

    def _fit_with(self, shared: Shared, X: Any, y: Any, sample_weight: Any, data: Named) -> None:
        raise NotImplementedError

    def _source(self) -> Loadable:
        """The formulation, as `load` takes it."""
        raise NotImplementedError

    def _hyperparameters(self, models: list[Formulation]) -> Named:
        return {name: getattr(self, name) for name in models[0].hyperparameters}

    def _setup(self, m: int, data: Named) -> Setup:
        """`data` holds the further keywords of `fit`, and m is the number of samples."""
        formulation, kind = load(self._source()), self.__sklearn_tags__().estimator_type
        decision_rule(formulation)  # refuses a formulation that has none, before any solve
        models = [formulation, *filter(None, [twin_of(formulation)])]
        given = self._hyperparameters(models)
        takes = [name for model in models for name in named_parameters(model.primal)]
        for name in data.keys() - takes:
            raise InputError(f"{formulation.name} takes no {name!r}; {suggestion(name, takes)}")
        data = {name: value for name, value in given.items() if np.ndim(value)} | data
        roles = Roles(formulation, {*given, *data}, kind in ("classifier", "regressor"))
        if self.kernel != "linear":
            roles.require_no_coordinates(data)
        if formulation.twin is formulation.primal:
            if kind != "classifier":
                raise ModelError(f"{formulation.name} has no classes to exchange for its twin")
            models[1:] = filter(None, [twin_of(formulation, roles.targets)])
        models = [roles.in_usual_names(model, kind == "classifier") for model in models]
        further = roles.further(data, m)
        for name in named_parameters(decision_rule(formulation)).keys() & {
            *further.axes,
            roles.targets,
        }:
            raise ModelError(f"decide cannot take {name}, which only the training samples have")
        return Setup(
            models[::-1] if formulation.models == -1 else models,
            {name: value for name, value in given.items() if name not in data},
            further,
            "y" if kind == "classifier" else roles.targets,
        )

    def _validated(self, X: Any, y: Any = "no_validation", reset: bool = False, **more: Any) -> Any:
        if not reset and not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        # scikit-learn's checks of an array take as long as a small fit.
        has_y = not (isinstance(y, str) and y == "no_validation")
        is_clean = _is_clean(X, 2) and X.dtype == np.float64
        is_clean = is_clean and (not has_y or (_is_clean(y, 1) and len(y) == len(X)))
        if is_clean and reset:
            self.n_features_in_ = X.shape[1]
            return (X, y) if has_y else X
        options = {"accept_sparse": "csr", "dtype": np.float64} | more
        return validate_data(self, X, y, reset=reset, skip_check_array=is_clean, **options)

    def _to_fit(self, shared: Shared, X: Any, y: Any = "no_validation", **more: Any) -> Any:
        """X and y, validated. What an earlier fit left is forgotten."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        return self._once(shared.of_fold, "data", lambda: self._validated(X, y, True, **more))

    def _once(self, memo: Memo, key: str, make: Callable[[], Value]) -> Value:
        """The attributes that `make` sets come back with its value."""

        def made() -> tuple[Value, Named]:
            before, value = dict(vars(self)), make()
            return value, {n: v for n, v in vars(self).items() if before.get(n, memo) is not v}

        value, attributes = memo.once(key, made)
        self.__dict__ |= attributes
        return value

    def _new_samples(self, X: Any, diagonal: Any) -> tuple[Matrix, Array | None]:
        def checked() -> Matrix:
            return as_samples(found) if sp.issparse(found := self._validated(X)) else found

        search = vars(self).get("_search")
        X = (
            search.of_fold.once("held out", checked)
            if search and X is search.held_out
            else checked()
        )
        if diagonal is not None:
            self._require_precomputed()
        elif self.kernel != "precomputed" or not any(r.space.needs_own for r in self.rules_):
            return X, None
        elif self._is_training_set(X):
            return X, self._training_diagonal
        elif (diagonal := self.diagonal) is None:
            raise missing_diagonal(self._training_diagonal)
        return X, checked_diagonal(diagonal, X.shape[0])

    def _require_precomputed(self) -> None:
        if self.kernel != "precomputed":
            raise DataError('diagonal is only for kernel="precomputed"')

    def _is_training_set(self, X: Matrix) -> bool:
        rows, sums = self._fingerprint
        return X.shape[0] == rows and np.allclose(_fingerprint(X), sums, rtol=1e-13, atol=0)

    def _training(
        self,
        shared: Shared,
        X: Matrix,
        setup: Setup,
        counts: Array | None,
        prices: Array | None = None,
        order: Array | None = None,
    ) -> Training:
        """`counts` are the samples' weights. `prices` multiply them, but leave the kernel alone.

        The samples are sorted by `order`.
        """
        make = partial(self._new_training, shared, X, setup, counts, prices, order)
        training = self._once(shared.of_kernel, "training", make)
        self._restart_clock(training)
        return training

    def _restart_clock(self, training: Training) -> None:
        training.budget.deadline = time.monotonic() + (self.time_limit or math.inf)

    def _new_training(
        self,
        shared: Shared,
        X: Matrix,
        setup: Setup,
        counts: Array | None,
        prices: Array | None,
        order: Array | None,
    ) -> Training:
        budget = Budget.checked(self.tol, self.time_limit)
        solver = checked_route(self.solver, "auto")
        if not (isinstance(self.cache_size, numbers.Real) and self.cache_size > 0):
            raise InputError(f"cache_size must be a positive number, not {self.cache_size!r}")
        X = as_samples(X) if sp.issparse(X) else X
        if (largest := max(X.max(), -X.min())) > _LARGEST:
            raise DataError(f"X has the entry {largest:.3g}, too large to square; rescale it")
        self._fingerprint: tuple[int, Array] = X.shape[0], _fingerprint(X)
        weights = counts if prices is None else prices * (1 if counts is None else counts)
        rows, weights = self._counted(np.arange(X.shape[0]), weights, setup.models)

        kept = rows if weights is None and counts is None else np.unique(rows)
        is_whole = len(kept) == X.shape[0] or self.kernel == "precomputed"
        parameters = (self.kernel, self.gamma, self.degree, self.coef0)
        kernel = kernel_for(
            X if is_whole else X[kept], *parameters, None if counts is None else counts[kept]
        )
        if self.kernel == "precomputed":
            self._training_diagonal: Array = np.array(X.diagonal())
        if self.diagonal is not None:
            self._require_precomputed()
            if is_number(self.diagonal):
                require_constant(self.diagonal, self._training_diagonal)
        if order is not None:
            rows = rows[np.argsort(order[rows], kind="stable")]
        whole: Any = {"rows": np.arange(X.shape[0]), "weights": weights, "data": setup.data}
        whole["shared"] = shared
        if kernel is None:
            return Training(X, solver, budget, **whole).at(rows)
        cache_bytes = min(self.cache_size * 2**20, memory_limit() / 2)
        return KernelTraining(X, solver, budget, kernel, cache_bytes, **whole).at(rows)

    def _counted(
        self, rows: Indices, weights: Array | None, models: Sequence[Formulation]
    ) -> tuple[Indices, Array | None]:
        """The rows that count, and the weights of all. A model that takes none gets copies."""
        if weights is None or np.isin(weights, (0, 1)).all():
            return rows if weights is None else rows[weights > 0], None
        if all(map(is_weighted, models)):
            return rows[weights > 0], weights
        if not np.array_equal(weights, weights.round()):
            raise ModelError(
                f"{models[0].name} takes no weights, so only whole numbers will do, which repeat a "
                "sample. For others, give its problems a parameter sample_weight=None and weigh "
                "each sample's loss by it"
            )
        require_memory(8 * weights.sum() * (self.n_features_in_ + 100), "repeating the samples")
        return rows.repeat(weights.astype(int)), None

    def _keep(self, fits: list[Fit], X: Matrix, training: Training) -> None:
        for fit in fits:
            solution = fit.solution
            if solution.status != "optimal":
                message = f"{solution.formulation} is not solved ({solution.status}): "
                warnings.warn(f"{message}{solution.reason}", ConvergenceWarning, stacklevel=4)
            for message in fit.warnings:
                warnings.warn(message, DegenerateFitWarning, stacklevel=4)
        self.rules_ = [fit.rule for fit in fits]
        self.solutions_ = [fit.solution for fit in fits]
        if (rows := len(training.rows)) != X.shape[0] or training.has_repeats:
            how = (
                "repeated as their weights say" if training.has_repeats else "left out at weight 0"
            )
            note = f"this is the solution for {rows:,} rows: samples are {how}"
            self.solutions_ = [with_notes(solution, note) for solution in self.solutions_]
        self.solution_ = combined(self.solutions_)
        if len(getattr(self, "classes_", ())) > 2:
            self.solution_ = replace(self.solution_, classes=None)

    def _keep_support(self, rows: Sequence[Indices | None], X: Matrix) -> None:
        """From the support vectors of each solve, if all have any to show."""
        if len(known := [part for part in rows if part is not None]) == len(rows):
            self.support_ = np.bincount(np.concatenate(known)).nonzero()[0]
            if self.kernel != "precomputed":
                self.support_vectors_ = (as_samples(X) if sp.issparse(X) else X)[self.support_]

    def _variables(self, *names: str) -> Array:
        """One row for each solve, and each of these variables that it has."""
        check_is_fitted(self)
        points = [solution.variables for solution in self.solutions_]
        return np.array([point[name] for point in points for name in names if name in point])

    def _require_linear(self, attribute: str) -> None:
        if not (isinstance(self.kernel, str) and self.kernel == "linear"):
            raise AttributeError(f"{attribute} exists only for the linear kernel")

    def __sklearn_is_fitted__(self) -> bool:
        return "solution_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def __getstate__(self) -> Named:
        # A user's formulation or kernel may be made of functions that have no importable name.
        # A routing request refers back to its estimator, so it stays in the outer pickle.
        state = dict(super().__getstate__())
        requests = {name: v for name, v in state.items() if isinstance(v, MetadataRequest)}
        inner = {name: value for name, value in state.items() if name not in requests}
        return requests | {"state": cloudpickle.dumps(inner)}

    def __setstate__(self, state: Named) -> None:
        requests = {name: value for name, value in state.items() if name != "state"}
        super().__setstate__(pickle.loads(state["state"]) | requests)


def _is_clean(values: Any, ndim: int) -> bool:
    """Whether they are a plain array of finite numbers."""
    if type(values) is not np.ndarray or values.ndim != ndim or values.dtype.kind not in "bif":
        return False
    return values.size > 0 and math.isfinite(values.max()) and math.isfinite(values.min())


def _fingerprint(X: Matrix) -> Array:
    """Sums over a few rows, by which the training set is known again."""
    rows = abs(X[:: X.shape[0] // 64 + 1])
    return np.asarray(rows @ (2 + np.cos(np.arange(X.shape[1]))))
