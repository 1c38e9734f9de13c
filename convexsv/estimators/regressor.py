"""The regressor behind a model of real targets."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from convexsv.arrays import Array, Named
from convexsv.catalogue.loading import load
from convexsv.errors import ModelError
from convexsv.estimators.base import Estimator, Setup
from convexsv.estimators.hard_limits import fit_at_limits
from convexsv.estimators.sharing import Shared
from convexsv.model.values import as_weights, label_kind


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """`decide` is the prediction. That of twins is the mean of their two."""

    def _fit_with(self, shared: Shared, X: Any, y: Any, sample_weight: Any, data: Named) -> None:
        X, y = self._to_fit(shared, X, y, y_numeric=True)
        counts = None if sample_weight is None else as_weights(sample_weight, len(y))
        setup = shared.of_setting.once("setup", lambda: self._setup_with_targets(y, data))
        training = self._training(shared, X, setup, counts)
        fits = [
            fit_at_limits(partial(training.fit, model), model, setup.given, training)
            for model in setup.models
        ]
        self._keep(fits, X, training)
        self._keep_support([fit.support(training.rows) for fit in fits], X)

    def _setup_with_targets(self, y: Array, data: Named) -> Setup:
        setup = self._setup(len(y), data)
        if label_kind(first := setup.models[0], setup.targets) in ("signs", "classes", "mask"):
            raise ModelError(f"{first.name} takes classes, not targets; use FormulationClassifier")
        models = [load(model, {setup.targets: "m"}) for model in setup.models]
        further = setup.data.with_vector(setup.targets, y.astype(float))
        return replace(setup, models=models, data=further)

    def predict(self, X: Any, diagonal: Any = None) -> Array:
        """`diagonal` is k(x, x) for each sample, if a precomputed kernel's rule needs that."""
        X, own = self._new_samples(X, diagonal)
        return np.asarray(np.mean([rule.scores(X, own) for rule in self.rules_], axis=0))
