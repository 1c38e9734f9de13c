"""The novelty detector behind every model without labels."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from convexsv.arrays import Array, Named
from convexsv.errors import DataError, InputError
from convexsv.estimators.base import Estimator
from convexsv.estimators.coverage import (
    SupportVectorBound,
    conformal_rank,
    largest_risk,
    require_share,
)
from convexsv.estimators.false_alarms import (
    FalseAlarmBound,
    rademacher_bound,
    require_fixed_kernel,
)
from convexsv.estimators.fitting import Fit, Training
from convexsv.estimators.hard_limits import fit_at_limits
from convexsv.estimators.hull import Hull
from convexsv.estimators.rules import rows_of
from convexsv.estimators.sharing import Shared
from convexsv.model.formulation import Formulation
from convexsv.model.geometry import EllipsoidGeometry
from convexsv.model.values import as_weights
from convexsv.solving.structured.linalg import smallest

_PROBES = 64


class Detector(OutlierMixin, Estimator):  # type: ignore[misc]
    """Inside is +1, and the boundary belongs to the inside."""

    def _fit_rule(self, training: Training, formulation: Formulation, given: Named) -> Fit:
        return training.fit(formulation, given)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """y is ignored. A sample of weight k counts as k copies of itself."""
        return self._fit(X, y, sample_weight, {})

    def _fit_with(self, shared: Shared, X: Any, y: Any, sample_weight: Any, data: Named) -> None:
        X = self._to_fit(shared, X)
        counts = None if sample_weight is None else as_weights(sample_weight, X.shape[0])
        setup = shared.of_setting.once("setup", lambda: self._setup(X.shape[0], data))
        training, model = self._training(shared, X, setup, counts), setup.models[0]
        fit = fit_at_limits(partial(self._fit_rule, training, model), model, setup.given, training)
        self._keep([fit], X, training)
        self._keep_support([fit.support(training.rows)], X)
        self.allowance_ = self._allowance(fit, training)
        self.offset_ = -(self._squared_radius() + self.allowance_)
        self._as_fitted = fit.rule, self.allowance_

        # With no sample on the boundary, the least optimal radius would put one more there.
        band = max(self.allowance_, self.tol * self._squared_radius())
        counted = np.union1d(training.rows[fit.scores <= band], getattr(self, "support_", []))
        self._count = len(counted) + bool(abs(fit.scores).min() > band), len(training.rows)
        is_uneven = counts is not None and bool(np.ptp(counts[counts > 0]) or counts.max() > 1)
        self._obstacle = "the samples have weights" if is_uneven else self._find_obstacle(model)

    def _find_obstacle(self, formulation: Formulation) -> str | None:
        """Why this is no optimum of a problem that was fixed before the samples were drawn."""
        if not formulation.is_proved:
            return f"{formulation.name} is not known to price each slack alike and linearly"
        if self.solution_.status != "optimal":
            return "the fit is not optimal"
        if isinstance(self.rules_[0].space, Hull):
            return "the samples are flat, and their hull was chosen from them; set ridge > 0"
        is_ellipsoid = isinstance(formulation.geometry, EllipsoidGeometry)
        if is_ellipsoid and self.kernel != "linear" and not formulation.hard_limits:
            return "with a kernel, the problem of MVCE depends on the rank of the samples"
        return None

    def _squared_radius(self) -> float:
        return self.rules_[0].squared_radius

    def _allowance(self, fit: Fit, training: Training) -> float:
        """How far below 0 the score of a point on the boundary may fall.

        The solver's tolerance scatters the free support vectors about the boundary, and rounding
        moves each score a little, and differently in each batch.
        """
        depth, r2 = max(fit.scores.max(), 0.0), self._squared_radius()
        width = fit.solution.certificate.upper - fit.solution.certificate.lower
        on_boundary = abs(fit.scores) <= max(self.tol * depth, min(10 * width, self.tol * r2))
        scatter = -fit.scores[on_boundary].min(initial=0.0)

        nearest = np.resize(smallest(abs(fit.scores), _PROBES), _PROBES)
        again, noise = fit.rule.with_noise(*rows_of(training.X, training.own, nearest))
        drift = abs(again - fit.scores[nearest])[on_boundary[nearest]].max(initial=0.0)
        return float(scatter + 8 * max(noise, drift) + 1e-11 * max(depth, r2))

    def decision_function(self, X: Any, diagonal: Any = None) -> Array:
        """Not negative inside: r² − d(x) for a sphere or an ellipsoid, plus `allowance_`.

        `diagonal` is k(x, x) for each sample, for a precomputed kernel.
        """
        return self.score_samples(X, diagonal) - self.offset_

    def score_samples(self, X: Any, diagonal: Any = None) -> Array:
        """Higher for more usual samples: minus the squared distance d(x) from the centre."""
        samples = self._new_samples(X, diagonal)
        return self.rules_[0].scores(*samples) - self._squared_radius()

    def predict(self, X: Any, diagonal: Any = None) -> Any:
        """+1 inside and −1 outside. Scores are worked out only as finely as that takes."""
        X, own = self._new_samples(X, diagonal)
        scores, errors = self.rules_[0].estimates(X, own)
        if len(close := np.flatnonzero(~(abs(scores + self.allowance_) >= errors))):
            scores[close] = self.rules_[0].scores(*rows_of(X, own, close))
        return np.where(scores - self._squared_radius() >= self.offset_, 1, -1)

    def false_alarm_bound(self, X: Any, delta: float = 0.05) -> FalseAlarmBound:
        """A Rademacher bound on how often `predict` rejects normal samples.

        Neither the kernel nor the scaling of X may have been chosen from X.

        Parameters
        ----------
        X : array
            Independent normal samples: usually the whole training set, rejected rows included.
            With a precomputed kernel, the training matrix.
        delta : float, default 0.05
            The bound fails for at most this share of such sets.

        Returns
        -------
        FalseAlarmBound
            Its `value` is the sum of `margin_loss`, `complexity` and `confidence`, or 1 if that is
            less, and then it is `vacuous`. `margin` is the ρ that gave the lowest sum, in the units
            of `decision_function`. `obstacle` is why the theorem says nothing of this fit, or None.

        Examples
        --------
        >>> from convexsv.estimators import ELPDD
        >>> X = np.random.default_rng(0).normal(size=(5000, 2))
        >>> round(ELPDD(nu=0.05).fit(X).false_alarm_bound(X).value, 2)
        0.19
        """
        if self.kernel == "precomputed" and not self._is_training_set(self._validated(X)):
            raise DataError("with a precomputed kernel, this bound needs the training matrix")
        depths = self.decision_function(X)
        samples, _ = self._new_samples(X, None)
        return rademacher_bound(self.rules_[0], samples, depths, self.gamma, delta)

    def support_vector_bound(self, delta: float = 0.05) -> SupportVectorBound:
        """Campi and Garatti's bound on false alarms, from the number of support vectors.

        The training samples must be independent draws from one continuous distribution, and no
        parameter or scaling may have been chosen from them.

        Parameters
        ----------
        delta : float
            The bound fails for at most this share of training sets.

        Examples
        --------
        >>> from convexsv.estimators import SVDD
        >>> X = np.random.default_rng(0).normal(size=(1000, 2))
        >>> round(SVDD(nu=0.05).fit(X).support_vector_bound().value, 2)
        0.08
        """
        check_is_fitted(self)
        require_share("delta", delta)
        require_fixed_kernel(self.rules_[0].space, self.gamma)
        if self._obstacle:
            raise InputError(
                f"the bound from the support vectors does not hold, as {self._obstacle}. "
                "calibrate gives a guarantee for any detector"
            )
        return SupportVectorBound(largest_risk(*self._count, delta), delta, *self._count)

    def calibrate(
        self, X: Any, rate: float = 0.05, delta: float | None = None, diagonal: Any = None
    ) -> Self:
        """Move the boundary so that false alarms have at most this rate: a split-conformal test.

        Parameters
        ----------
        X : array
            Normal samples that had no part in the fit, nor in the choice of any parameter.
        rate : float
        delta : float, optional
            By default the rate holds on average over X. With `delta`, it holds for this very X
            with probability 1 − delta.
        diagonal : array or float, optional
            k(x, x), for a precomputed kernel.

        Examples
        --------
        >>> from convexsv.estimators import SVDD
        >>> X = np.random.default_rng(0).normal(size=(299, 2))
        >>> detector = SVDD(kernel="rbf").fit(X[:200]).calibrate(X[200:], rate=0.05)
        >>> int(np.sum(detector.predict(X[200:]) == -1))
        4
        """
        require_share("rate", rate)
        if delta is not None:
            require_share("delta", delta)
        X, own = self._new_samples(X, diagonal)
        if self._is_training_set(X):
            raise DataError("these are the training samples; calibrate needs others")
        rule, allowance = self._as_fitted
        scores = np.sort(rule.scores(X, own))
        lowest = scores[conformal_rank(len(scores), rate, delta) - 1]
        self.rules_ = [rule.widened(-lowest)]
        self.allowance_ = allowance + 1e-11 * abs(lowest)
        self.offset_ = -(self._squared_radius() + self.allowance_)
        self._obstacle = "the boundary was moved"
        return self


class RoundDetector(Detector):
    """One whose boundary is a sphere or an ellipsoid."""

    @property
    def radius_(self) -> float:
        """Of an ellipsoid, R in the metric of Q."""
        check_is_fitted(self)
        return float(np.sqrt(self._squared_radius()))
