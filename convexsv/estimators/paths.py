"""The candidates of a grid on one fold, in an order in which each fit can start from the last."""

import time
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from convexsv.arrays import Indices, Named
from convexsv.estimators.base import Estimator
from convexsv.estimators.classifier import Classifier
from convexsv.estimators.sharing import Memo, Shared
from convexsv.model.declarations import is_number

_OF_KERNEL = ("kernel", "gamma", "degree", "coef0")
_OF_ESTIMATOR = {each.name for each in fields(Estimator)}


@dataclass(frozen=True)
class Step:
    """One candidate."""

    number: int  # in the grid
    estimator: Any  # with its parameters set; of a pipeline that ends in ours, only that end
    setting: Hashable = None  # the model's hyperparameters


@dataclass
class Route:
    """Candidates that differ only in their kernel and their model's hyperparameters."""

    pipeline: Pipeline | None  # whose earlier steps they share
    paths: list[list[Step]]  # one for each kernel
    memo: Memo = field(default_factory=Memo)  # for all folds


def routes(estimator: Any, candidates: list[Named], splits_pipeline: bool) -> list[Route]:
    found: dict[Hashable, tuple[Pipeline | None, dict[Hashable, list[Step]]]] = {}
    for number, parameters in enumerate(candidates):
        whole = clone(estimator).set_params(**clone(parameters, safe=False))
        is_split = splits_pipeline and type(whole) is Pipeline and len(whole) > 1
        is_split = is_split and isinstance(whole[-1], Estimator)
        last, prefix = (whole[-1], f"{whole.steps[-1][0]}__") if is_split else (whole, "")
        kernel, setting, rest = [], [], []
        for name, value in sorted(parameters.items()):
            own = name.removeprefix(prefix) if name.startswith(prefix) else ""
            if own.partition("__")[0] in _OF_KERNEL:
                kernel.append((name, _identity(value)))
            elif own and is_number(value) and own not in _OF_ESTIMATOR:
                setting.append((name, value))
            else:
                rest.append((name, _identity(value)))
        _, paths = found.setdefault(tuple(rest), (whole if is_split else None, defaultdict(list)))
        paths[tuple(kernel)].append(Step(number, last, tuple(setting)))
    return [
        Route(pipeline, [sorted(path, key=_setting_of) for path in paths.values()])
        for pipeline, paths in found.values()
    ]


def _identity(value: Any) -> Hashable:
    return repr(value) if is_number(value) or isinstance(value, str) else id(value)


def _setting_of(step: Step) -> Any:
    return step.setting


Scores: TypeAlias = float | dict[str, float]


@dataclass
class Outcome:
    """Of one candidate on one fold."""

    number: int
    seconds: dict[str, float] = field(default_factory=lambda: {"fit": 0.0, "score": 0.0})
    scores: dict[str, Scores] = field(default_factory=dict)  # "test" and "train", unless it failed
    error: str | None = None
    is_uncertified: bool = False


@dataclass(frozen=True)
class Trial:
    """How each candidate is fitted and scored."""

    X: Any
    y: Any
    fit_params: Named
    score_params: Named
    scorer: Callable[..., Scores]
    # Whether the scorer only calls the estimator's methods, and so needs no earlier steps.
    is_standard: bool
    scoring: Any  # as the user gave it
    scores_train: bool
    raises: bool

    def outcomes(self, route: Route, train: Indices, test: Indices) -> Iterator[Outcome]:
        fold = _Fold(self, route, train, test)
        for path in route.paths:
            fold.shared.next_kernel()
            for step in path:
                fold.shared.next_setting(step.setting)
                yield fold.outcome(step)
        fold.shared.release()


class _Fold:
    def __init__(self, trial: Trial, route: Route, train: Indices, test: Indices) -> None:
        self.trial, self.pipeline, has_many = trial, route.pipeline, len(route.paths) > 2
        self.shared = Shared(route.memo, is_brief=trial.is_standard, has_many_kernels=has_many)
        self.front = None if route.pipeline is None else clone(route.pipeline[:-1])
        first = route.paths[0][0].estimator if route.pipeline is None else route.pipeline
        columns = train if get_tags(first).input_tags.pairwise else None
        self.X, self.y, self.score_params = {}, {}, {}
        for part, rows in {"test": test, "train": train}.items():
            self.X[part] = _taken(trial.X, rows, columns)
            self.y[part] = None if trial.y is None else _safe_indexing(trial.y, rows)
            self.score_params[part] = _of_samples(trial.score_params, rows, trial.X)
        self.fit_params = _of_samples(trial.fit_params, train, trial.X)

    def outcome(self, step: Step) -> Outcome:
        outcome, start = Outcome(step.number), time.perf_counter()
        try:
            estimator = self._fitted(step.estimator)
        except Exception:
            if self.trial.raises:
                raise
            outcome.error = traceback.format_exc()
            return outcome
        finally:
            outcome.seconds["fit"] = time.perf_counter() - start
        outcome.is_uncertified = is_uncertified(estimator)
        self._record(estimator, "test", outcome)
        outcome.seconds["score"] = time.perf_counter() - start - outcome.seconds["fit"]
        if self.trial.scores_train:
            self._record(estimator, "train", outcome)
        return outcome

    def _fitted(self, template: Any) -> Any:
        X, params = self.shared.of_fold.once("front", self._after_front)
        if isinstance(template, Estimator):
            self.shared.held_out = self._samples("test")
            estimator = template.sharing(self.shared)
        else:
            estimator = clone(template)
        estimator.fit(*([X] if self.trial.y is None else [X, self.y["train"]]), **params)
        return estimator

    def _after_front(self) -> tuple[Any, Named]:
        """What the last step is fitted on, once the earlier ones are fitted."""
        if self.front is None or self.pipeline is None:
            return self.X["train"], self.fit_params
        prefix, params = f"{self.pipeline.steps[-1][0]}__", self.fit_params
        own = {
            name.removeprefix(prefix): v for name, v in params.items() if name.startswith(prefix)
        }
        earlier = {name: v for name, v in params.items() if not name.startswith(prefix)}
        return self.front.fit_transform(self.X["train"], self.y["train"], **earlier), own

    def _samples(self, part: str) -> Any:
        if (front := self.front) is None:
            return self.X[part]
        return self.shared.of_fold.once(("front", part), lambda: front.transform(self.X[part]))

    def _record(self, estimator: Any, part: str, outcome: Outcome) -> None:
        try:
            outcome.scores[part] = self._score(estimator, part)
        except Exception:
            if self.trial.raises:
                raise
            warnings.warn(f"Scoring failed:\n{traceback.format_exc()}", stacklevel=2)

    def _score(self, estimator: Any, part: str) -> Scores:
        X, y, params = self._samples(part), self.y[part], self.score_params[part]
        if y is not None and self._is_accuracy(estimator):
            # scikit-learn's checks of the labels would take longer than the fit.
            hits = estimator.predict(X) == np.ravel(y)
            if (weights := params.get("sample_weight")) is None:
                return int(np.count_nonzero(hits)) / len(hits)
            return float(np.average(hits, weights=weights))
        if self.front is not None and self.pipeline is not None and not self.trial.is_standard:
            steps = [*self.front.steps, (self.pipeline.steps[-1][0], estimator)]
            estimator, X = Pipeline(steps), self.X[part]
        return self.trial.scorer(estimator, *([X] if y is None else [X, y]), **params)

    def _is_accuracy(self, estimator: Any) -> bool:
        if not isinstance(estimator, Classifier):
            return False
        is_default = self.trial.scoring is None and type(estimator).score is Classifier.score
        is_plain = self.trial.score_params.keys() <= {"sample_weight"}
        return is_plain and (is_default or self.trial.scoring == "accuracy")


def is_uncertified(estimator: Any) -> bool:
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    return isinstance(last, Estimator) and last.solution_.status != "optimal"


def _taken(X: Any, rows: Indices, columns: Indices | None) -> Any:
    X = _safe_indexing(X, rows)
    return X if columns is None else _safe_indexing(X, columns, axis=1)


def _of_samples(params: Named, rows: Indices, X: Any) -> Named:
    """As in scikit-learn, a value with an entry for each sample is split with the samples."""

    def length(value: Any) -> int | None:
        if shape := getattr(value, "shape", None):
            return int(shape[0])
        return len(value) if isinstance(value, list | tuple) else None

    return {
        name: _safe_indexing(value.tocsr() if sp.issparse(value) else value, rows)
        if length(value) == length(X)
        else value
        for name, value in params.items()
    }
