"""The classifier behind every labelled model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from convexsv.arrays import Array, Indices, Named
from convexsv.catalogue.loading import load
from convexsv.data import Classes, as_signs
from convexsv.data.labels import listed
from convexsv.errors import DataError, InputError
from convexsv.estimators.base import Estimator, Setup
from convexsv.estimators.fitting import Fit, Training, constrained_rows
from convexsv.estimators.hard_limits import fit_at_limits
from convexsv.estimators.multiclass import scores_each_class, votes
from convexsv.estimators.rules import rows_of
from convexsv.estimators.sharing import Shared
from convexsv.model.declarations import is_number
from convexsv.model.formulation import Formulation
from convexsv.model.values import as_weights, label_kind


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Of two classes, `classes_[1]` is +1. Where each class has a rule, the highest score wins."""

    class_weight: Mapping[Any, float] | str | None = None

    _takes_pairs = False  # whether several classes are taken one against one

    def _per_class(self, formulation: Formulation) -> Formulation:
        """The formulation that models one of several classes against the rest."""
        return formulation

    def _priced(self, model: Formulation, given: Named, own: float, others: float) -> Named:
        """The hyperparameters, where class +1 and the rest have these class weights.

        Only a model that divides by the size of each class needs this: it would not notice them.
        """
        return given

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A sample of weight k counts as k copies of itself."""
        return self._fit(X, y, sample_weight, {})

    def _fit_with(self, shared: Shared, X: Any, y: Any, sample_weight: Any, data: Named) -> None:
        X, y = self._to_fit(shared, X, y)
        counts, prices = shared.of_fold.once("weights", lambda: self._weights(y, sample_weight))
        setup = shared.of_setting.once("setup", lambda: self._setup(len(y), data))
        # Sorted by class, most folds have the same labels. A user's model may notice the order.
        sorts = shared.is_brief and self.kernel != "linear" and setup.models[0].is_proved
        training = self._training(shared, X, setup, counts, prices, y if sorts else None)
        codes = self._once(shared.of_kernel, "classes", lambda: self._coded(y, training.rows))
        fits, support = zip(*self._fit_rules(setup, training, codes, counts), strict=True)
        self._keep(list(fits), X, training)
        self._keep_support(support, X)

    def _weights(self, y: Any, sample_weight: Any) -> tuple[Array | None, Array | None]:
        """Those of the samples, and those of their classes."""
        if y.dtype.kind not in "bif" or (y.dtype.kind == "f" and np.any(y % 1)):
            check_classification_targets(y)
        counts = None if sample_weight is None else as_weights(sample_weight, len(y))
        return counts, self._class_weights(y, counts)

    def _coded(self, y: Any, rows: Indices) -> Indices:
        """The class of each of these rows, as a place in `classes_`."""
        self.classes_, codes = np.unique(y[rows], return_inverse=True)
        if len(self.classes_) < 2:
            cause = "" if len(rows) == len(y) else " of nonzero weight"
            raise DataError(
                f"y has only one class{cause}, {self.classes_[0]}, but a classifier needs two"
            )
        self._rows, self._codes = rows, codes.astype(np.min_scalar_type(codes.max()))
        return np.asarray(codes)

    def _class_weights(self, y: Any, counts: Array | None) -> Array | None:
        """That of each sample's class."""
        if self.class_weight is None:
            return None
        classes, codes = np.unique(y, return_inverse=True)
        if self.class_weight == "balanced":
            sizes = np.bincount(codes, counts)
            share = sizes.sum() / np.count_nonzero(sizes)
            return np.asarray(share / np.where(sizes > 0, sizes, np.inf))[codes]
        given, labels = self.class_weight, classes.tolist()
        if not isinstance(given, Mapping) or not all(
            is_number(weight) and 0 <= weight < np.inf for weight in given.values()
        ):
            raise InputError(
                f'class_weight must be "balanced", or a dict of numbers >= 0, not {given!r}'
            )
        # A fold may lack a class, so a stray key is a mistake only if some class has no weight.
        if (stray := [key for key in given if key not in labels]) and not {*labels} <= {*given}:
            raise InputError(
                f"class_weight names {stray[0]!r}, but the classes are {listed(labels)}"
            )
        weights = np.array([given.get(label, 1.0) for label in labels], dtype=float)[codes]
        return as_weights(weights * (1 if counts is None else counts > 0), len(y))

    def _fit_rules(
        self, setup: Setup, training: Training, codes: Indices, counts: Array | None
    ) -> list[tuple[Fit, Indices | None]]:
        """Each fit, with its support vectors if it has any to show."""
        first, k, shared = setup.models[0], len(self.classes_), training.shared
        self._pairs: list[tuple[int, int]] = []
        if len(setup.models) == 1 and shared.of_fold.once(
            "scores each class", lambda: scores_each_class(training, first, setup.given, codes)
        ):
            model = load(first, {"y": "classes m"})
            training = shared.of_kernel.once("all classes", lambda: replace(training, columns=k))
            return [self._fit_rule(training, model, setup.given | {"y": codes}, None)]
        # A model, the class that is +1, and the one that is −1 unless all the others are.
        tasks: list[tuple[Formulation, int, int | None]]
        if k == 2:
            tasks = [(model, 1, None) for model in setup.models]
        elif self._takes_pairs:
            self._pairs = list(combinations(range(k), 2))
            tasks = [(first, j, i) for i, j in self._pairs]
        else:
            tasks = [(self._per_class(first), j, None) for j in range(k)]

        fits = []
        for model, positive, negative in tasks:
            task = model.name, positive, negative
            labelled = partial(self._labelled, model, codes, positive, negative)
            rows, y, coding, classes = shared.of_kernel.once(("labels", task), labelled)
            part, own = training, codes[rows]
            if negative is not None:
                part = (
                    shared.of_kernel.once(task, partial(training.at, rows))
                    if shared.is_search
                    else training.at(rows)
                )
            if k > 2:
                self._restart_clock(part)
            given = setup.given
            if isinstance(self.class_weight, Mapping):
                weights = np.array([self.class_weight.get(c, 1) for c in self.classes_.tolist()])
                copies = None if counts is None else counts[part.rows][y < 0]
                others = float(np.average(weights[own[y < 0]], weights=copies))
                given = self._priced(model, given, float(weights[positive]), others)
            fit, support = self._fit_rule(part, model, given | {"y": coding}, y)
            fits.append((replace(fit, solution=replace(fit.solution, classes=classes)), support))
        return fits

    def _labelled(
        self, model: Formulation, codes: Indices, positive: int, negative: int | None
    ) -> tuple[Indices, Array, Any, Classes]:
        """The rows of two classes, their signs, those as the model takes them, and their names."""
        rows = np.flatnonzero((negative is None) | (codes == positive) | (codes == negative))
        among = self.classes_ if negative is None else self.classes_[[negative, positive]]
        is_positive = codes[rows] == positive
        y, count = np.where(is_positive, 1.0, -1.0), int(np.count_nonzero(is_positive))
        classes = as_signs(among, len(among), self.classes_[positive])[1]
        classes = replace(classes, positive_count=count, negative_count=len(rows) - count)
        coding = {"classes": is_positive.astype(int), "mask": is_positive}.get(
            label_kind(model) or "", y
        )
        return rows, y, coding, classes

    def _fit_rule(
        self, training: Training, model: Formulation, given: Named, signs: Array | None
    ) -> tuple[Fit, Indices | None]:
        fit = fit_at_limits(partial(training.fit, model), model, given, training)
        if training.shared.is_brief:
            return fit, None
        return fit, fit.support(training.rows[constrained_rows(model, signs, len(training.rows))])

    def decision_function(self, X: Any, diagonal: Any = None) -> Array:
        """Positive for `classes_[1]`; with more than two classes, a column for each.

        `diagonal` is k(x, x) for each sample, for a model of spheres with a precomputed kernel.
        """
        X, own = self._new_samples(X, diagonal)
        scores = self._by_class([rule.scores(X, own) for rule in self.rules_])
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any, diagonal: Any = None) -> Any:
        """The class with the highest score. Scores are worked out only as finely as that takes."""
        X, own = self._new_samples(X, diagonal)
        if self._pairs or "_search" in vars(self):  # a search holds the kernel's exact values
            scores = self._by_class([rule.scores(X, own) for rule in self.rules_])
            return self.classes_[scores.argmax(axis=1)]
        estimates = zip(*(rule.estimates(X, own) for rule in self.rules_), strict=True)
        scores, errors = (self._by_class(list(columns)) for columns in estimates)
        if errors.any():
            beaten = scores + errors < (scores - errors).max(axis=1, keepdims=True)
            if len(close := np.flatnonzero(np.sum(~beaten, axis=1) > 1)):
                samples = rows_of(X, own, close)
                scores[close] = self._by_class([rule.scores(*samples) for rule in self.rules_])
        return self.classes_[scores.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, diagonal: Any = None) -> float:
        """The share of the samples that `predict` gets right."""
        return float(accuracy_score(y, self.predict(X, diagonal), sample_weight=sample_weight))

    def _by_class(self, columns: list[Array]) -> Array:
        if self._pairs:
            return votes(columns, self._pairs, len(self.classes_))
        if len(columns) == 1 and columns[0].ndim == 1:
            return np.array([np.zeros(len(columns[0])), columns[0]]).T
        return np.column_stack(columns[::-1] if len(columns) == 2 else columns)

    def _in_class_order(self, *names: str) -> Array:
        """The variables of each plane or sphere. Of twins, that of +1 is solved first."""
        rows = self._variables(*names)
        return rows[::-1] if len(self.classes_) == 2 else rows
